"""Comparing the precision of two systems from one sample, mainly of the items where they differ.

The items that systems a and b found fall into three strata: `only_a`, `only_b` and `shared`. The
difference in precision is a linear combination of the strata's shares of correct items. If a found
1,000 items, b found 1,000, and 980 are shared, it is::

    0.02 * share(only_a) - 0.02 * share(only_b) + 0 * share(shared)

Each stratum is sampled in proportion to the size of its coefficient. So the shared items, which
matter only if the systems found different numbers of items, get few of the reviewers' answers.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pdeval.arrays import ids
from pdeval.arrays.groups import Array, Floats
from pdeval.errors import DataError
from pdeval.inputs.columns import known_columns
from pdeval.inputs.job import read_job
from pdeval.inputs.naming import Key, Naming
from pdeval.inputs.pairs.forms import as_table
from pdeval.inputs.pairs.read import read_pairs
from pdeval.inputs.records import with_fields
from pdeval.inputs.results import read_other
from pdeval.inputs.source_tables import read_records
from pdeval.io import names
from pdeval.io.tables import Table, as_frame
from pdeval.model.marginals import links_of
from pdeval.model.most_probable import most_probable_world
from pdeval.model.worlds import Seed
from pdeval.sampling.comparisons import WeightedEstimate, compare_sum_with_zero
from pdeval.sampling.designs import apportion, as_items, draw_from_strata
from pdeval.sampling.intervals import check_labels, stratified_limits
from pdeval.sampling.results import Alternative, Comparison, Level
from pdeval.sampling.strata import read_strata
from pdeval.sheets.reading import Sheets, read_sheets
from pdeval.sheets.seal import in_order

_STRATA = pd.Index(["only_a", "only_b", "shared"])
_ONLY_A, _ONLY_B, _SHARED = range(3)


def draw_difference(
    a: Table, b: Table, n: int, *, records: Table | None = None, id: Key = None, rng: Seed = None
) -> pd.DataFrame:
    """Draw one sheet that compares two systems' precision.

    The items that both systems found say little about which system is better. So most of the sample
    is drawn from the items that only one system found.

    Parameters
    ----------
    a, b : pandas.DataFrame, pandas.Series or list
        What each system found. These may be two results, of which the pairs in the most probable
        worlds are compared. They may also be tables of pairs, in which every row counts and the
        order of the two ids does not matter, or alignments, or any other items.
    n : int
        How many to draw.
    records : pandas.DataFrame, optional
        If the items are pairs: the records, whose fields are put on the sheet side by side.
    id : str or (str, str), optional
        The records' id column, as for `from_labels`.
    rng : int or numpy.random.Generator, optional
        A random seed, to draw the same sample each time.

    Returns
    -------
    pandas.DataFrame
        A sheet as from `draw`, with the strata ``shared``, ``only_a`` and ``only_b``.

    Examples
    --------
    >>> from pdeval import sampling
    >>> sheet = sampling.draw_difference(range(1000), range(20, 1020), 41, rng=0)
    >>> sheet.groupby("stratum").size().to_dict()
    {'only_a': 20, 'only_b': 20, 'shared': 1}
    """
    items_a, items_b = _identifying_columns(a), _identifying_columns(b)
    if items_a.empty or items_b.empty:
        raise DataError("A system that found nothing has no precision to compare")
    if set(items_a.columns) != set(items_b.columns):
        raise DataError(
            f"Both systems' items need the same columns, and have {list(items_a.columns)} and "
            f"{list(items_b.columns)}",
            "Keep only the columns that identify an item.",
        )
    rows = pd.concat([items_a, items_b], ignore_index=True)
    record_fields = None
    if tuple(rows.columns) == names.PAIRS[0]:
        rows = _lower_id_first(rows)
        record_ids = ids.concat(*(ids.as_ids(rows[side], side) for side in rows)).unique()
        record_fields = read_records(records, Naming.of(id), record_ids, of_result=True)
    elif records is not None:
        raise DataError(
            "The argument records is for pairs, and these items are not pairs", "Leave it out."
        )

    # Equal rows get the same code, and the codes are in the order of the items' first rows.
    item = rows.groupby(list(rows.columns), sort=False, dropna=False, observed=True).ngroup()
    distinct_items = rows[~item.duplicated()].reset_index(drop=True)
    in_a = np.bincount(item.iloc[: len(items_a)], minlength=len(distinct_items)) > 0
    in_b = np.bincount(item.iloc[len(items_a) :], minlength=len(distinct_items)) > 0
    stratum = np.select([in_a & in_b, in_a], [_SHARED, _ONLY_A], _ONLY_B)

    sizes = np.bincount(stratum, minlength=len(_STRATA))
    n_labels = apportion(check_labels(n), np.abs(_coefficients(sizes)), sizes)
    sheet = draw_from_strata(distinct_items, stratum, _STRATA, n_labels, np.random.default_rng(rng))
    return in_order(with_fields(sheet, record_fields))


def estimate_difference(
    sheet: Table, *, confidence_level: float = 0.95, alternative: Alternative = "two-sided"
) -> Comparison:
    """Estimate a's precision minus b's from a filled sheet of `draw_difference`.

    Parameters
    ----------
    sheet : pandas.DataFrame
    confidence_level : float, default 0.95
        The confidence level of the interval.
    alternative : {"two-sided", "less", "greater"}, default "two-sided"
        As in SciPy, "less" gives only an upper limit, and "greater" only a lower limit.

    Returns
    -------
    Comparison
        The difference in precision. To compare recall and F1 too, use `pdeval.Audit`.

    Examples
    --------
    >>> from pdeval import sampling
    >>> sheet = sampling.draw_difference(range(1000), range(20, 1020), 41, rng=0)
    >>> sampling.estimate_difference(sheet.assign(correct=sheet["item"] < 1000)).difference
    0.02
    """
    strata = read_strata(read_sheets(sheet))
    # The sheet lacks any stratum that has no items.
    stratum = _STRATA.get_indexer(strata.names.astype(str))
    sizes = np.bincount(stratum.clip(min=0), weights=strata.size, minlength=len(_STRATA))
    has_other_names = (stratum < 0).any()
    were_swapped = strata.sealed_number is not None and (strata.sealed_number != stratum).any()
    both_have_items = (sizes[[_ONLY_A, _ONLY_B]] + sizes[_SHARED]).all()
    if has_other_names or were_swapped or not both_have_items:
        raise DataError(
            f"The strata must be {_STRATA.tolist()}, as they were drawn, but they are "
            f"{strata.names.tolist()}",
            "Use a sheet from draw_difference.",
        )
    coefficients = _coefficients(sizes)[stratum]
    terms = [
        WeightedEstimate(coefficient, rate, partial(stratified_limits, [counts]))
        for coefficient, rate, counts in zip(coefficients, strata.rate, strata.counts, strict=True)
    ]
    comparison = compare_sum_with_zero(terms, Level(confidence_level, alternative))
    return replace(comparison, measure="precision")


def compares_systems(sheets: Sheets) -> bool:
    """Tell whether sheets come from `draw_difference`."""
    table = sheets.table
    return "stratum" in table and bool(table["stratum"].isin(["only_a", "only_b"]).any())


def _coefficients(sizes: Array) -> Floats:
    """Return the coefficient of each stratum's share in a's precision minus b's."""
    only_a, only_b, shared = sizes
    all_a, all_b = only_a + shared, only_b + shared
    return np.array([only_a / all_a, -only_b / all_b, shared / all_a - shared / all_b])


def _identifying_columns(output: Any) -> pd.DataFrame:
    """Return a system's output with a row for each item, and only the columns that identify it."""
    output = as_frame(output)
    table = as_items(output)
    if isinstance(output, pd.MultiIndex) or known_columns(table, names.LEFT):
        pairs = read_pairs(as_table(output), Naming(prob=False))
        return pairs.ids_of(pairs.a != pairs.b).to_frame(index=False, name=list(names.PAIRS[0]))
    if isinstance(output, pd.DataFrame) and known_columns(table, names.CLUSTER):
        # The items of a clustering are the pairs within its clusters.
        job = read_job(result=read_other(table))
        return links_of(most_probable_world(job.clusters), job.source).drop(columns="prob")
    if {"entity1", "entity2"} <= set(table.columns):
        return table[[name for name in names.CORRESPONDENCE if name in table.columns]]
    return table


def _lower_id_first(pairs: pd.DataFrame) -> pd.DataFrame:
    """Order the two ids of each pair, so that (x, y) and (y, x) become the same item."""
    both_sides = ids.concat(*(ids.as_ids(pairs[side], side) for side in pairs))
    codes, sorted_ids = ids.encode_sorted(both_sides)
    lower, higher = np.sort(codes.reshape(2, -1), axis=0)
    return pd.DataFrame(
        {
            "tuple_a": ids.to_series(sorted_ids.take(lower)),
            "tuple_b": ids.to_series(sorted_ids.take(higher)),
        }
    )
