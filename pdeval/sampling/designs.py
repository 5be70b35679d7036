"""Drawing a simple or stratified random sample of any items, as a review sheet.

A *label* is a sampled item that a reviewer is to answer. The *allocation* shares the n labels out
among the strata (Brus, Spatial Sampling with R, section 4.3). A stratum of N_h items gets labels in
proportion to N_h ("proportional"), to 1 ("equal"), or to N_h sqrt(p_h (1 - p_h)) ("neyman"), where
p_h is the share of its items that the matcher expects to be correct.

The sheet records each row's stratum and that stratum's size, so that an estimate needs nothing but
the filled sheet. Its *seal* (see sheets/seal.py) shows whether rows were later changed or deleted.
"""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Floats, Ints
from pdeval.errors import DataError
from pdeval.inputs.columns import known_columns
from pdeval.io import names
from pdeval.io.numbers import numbers
from pdeval.io.tables import Table, as_frame
from pdeval.model.worlds import Seed
from pdeval.sampling.intervals import check_labels
from pdeval.sampling.results import check_choice
from pdeval.sheets.seal import fingerprint, seal

Allocation = str | Mapping[Any, int]
# The name of the only stratum of a simple random sample.
ONE_STRATUM = "all"
# The fingerprint of a population covers about this many of its items, and every item's stratum.
_FINGERPRINTED_ROWS = 1000
# Neyman allocation keeps p_h within these bounds, so that a stratum of which the matcher is sure is
# still checked.
_NEYMAN_BOUNDS = (0.02, 0.98)


def draw(
    items: Table,
    n: int,
    *,
    strata: Hashable | ArrayLike = None,
    allocation: Allocation = "proportional",
    rng: Seed = None,
) -> pd.DataFrame:
    """Draw items at random, without replacement, as a sheet for review.

    Parameters
    ----------
    items : pandas.DataFrame, pandas.Series or list
        The items to draw from. To estimate precision, pass the items that a system found. To
        estimate recall, pass true items.
    n : int
        How many to draw. If there are fewer items, all are taken.
    strata : str, pandas.Series or array, optional
        A column of `items`, or each item's stratum. Every stratum gets at least one label.
    allocation : {"proportional", "equal", "neyman"} or dict, default "proportional"
        How to divide `n` among the strata: in proportion to their sizes, equally, or by Neyman
        allocation. "neyman" favours the strata that are doubtful according to the items'
        ``confidence`` or probability column. A dict gives each stratum's number of labels.
    rng : int or numpy.random.Generator, optional
        A random seed, to draw the same sample each time.

    Returns
    -------
    pandas.DataFrame
        The drawn rows in random order, with the columns ``stratum``, ``stratum_size`` and an empty
        ``correct`` for the answers. With several strata there is also ``population_size``. The
        column ``pdeval_design`` lets pdeval detect rows that are later deleted, added or repeated.

    Examples
    --------
    >>> import pandas as pd
    >>> from pdeval import sampling
    >>> items = pd.DataFrame({"item": range(100), "topic": ["law"] * 80 + ["art"] * 20})
    >>> sampling.draw(items, 10, strata="topic", rng=0)["stratum"].value_counts().to_dict()
    {'law': 8, 'art': 2}
    """
    table = as_items(items)
    n = check_labels(n)
    if table.empty:
        raise DataError("There are no items to draw from")
    stratum, stratum_names = _code_strata(table, strata)
    if isinstance(strata, str) and strata == "stratum":
        # The sheet gets a column of this name, with the same values.
        table = table.drop(columns="stratum")
    sizes = np.bincount(stratum)
    if isinstance(allocation, Mapping):
        n_labels = _explicit_allocation(allocation, stratum_names, sizes, n)
    else:
        n_labels = apportion(n, _allocation_weights(allocation, table, stratum, sizes), sizes)
    return draw_from_strata(table, stratum, stratum_names, n_labels, np.random.default_rng(rng))


def as_items(items: Any) -> pd.DataFrame:
    """Turn items in any form into a table with a row for each."""
    items = as_frame(items)
    if isinstance(items, pd.DataFrame):
        return items
    if isinstance(items, pd.MultiIndex):
        return items.to_frame(index=False)
    if isinstance(items, set):
        # The order of a set changes from run to run, but the same seed must draw the same items.
        items = sorted(items, key=repr)
    if not isinstance(items, pd.Series):
        items = pd.Series(list(items))
    return items.to_frame("item" if items.name is None else items.name)


def draw_from_strata(
    table: pd.DataFrame,
    stratum: Ints,
    stratum_names: pd.Index,
    n_labels: Ints,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Draw ``n_labels[h]`` rows from each stratum h, and return them as a sheet in random order."""
    sizes = np.bincount(stratum, minlength=len(n_labels))
    shuffled = rng.permutation(len(table))
    _, order = groups.sort_with_order(stratum[shuffled])
    shuffled_by_stratum = shuffled[order]
    first_of_each = groups.ranges(groups.offsets(sizes)[:-1], n_labels)
    drawn = rng.permutation(shuffled_by_stratum[first_of_each])

    step = len(table) // _FINGERPRINTED_ROWS + 1
    # Line ends, and the last digits of computed numbers, would differ from machine to machine.
    excerpt = table.iloc[::step].to_csv(index=False, lineterminator="\n", float_format="%.6g")
    frame = fingerprint(stratum, excerpt)
    return as_sheet(table.iloc[drawn], frame, drawn, stratum[drawn], stratum_names, sizes)


def as_sheet(
    rows: pd.DataFrame, frame: str, item: Ints, stratum: Ints, stratum_names: pd.Index, sizes: Ints
) -> pd.DataFrame:
    """Add the columns that record the design, and a blank one for the answers, to drawn rows.

    `frame` is the fingerprint of the population. `item` and `stratum` have each row's number in the
    population and its stratum. `stratum_names` and `sizes` have an entry for each stratum.
    """
    if reserved := known_columns(rows, (*names.DESIGN, "correct")):
        raise DataError(
            f"The column names {reserved} are reserved for the sheet itself",
            "Rename these columns of your items.",
        )
    sheet = rows.assign(stratum=stratum_names.take(stratum), stratum_size=sizes[stratum])
    if np.count_nonzero(sizes) > 1:
        sheet["population_size"] = sizes.sum()
    has_pairs = all(name in rows and not ids.unusable(rows[name]).any() for name in names.PAIRS[0])
    kind = "pairs" if has_pairs else "items"
    sheet = seal(sheet, kind, frame, stratum=stratum, size=sizes[stratum], item=item)
    return sheet.assign(correct=np.full(len(sheet), None))


def apportion(n: int, weights: Floats, sizes: Ints) -> Ints:
    """Share `n` labels out by weight, giving each stratum at least one and at most its size.

    This is the Sainte-Laguë method: the j-th label of a stratum has the priority
    weight / (j - 1/2), and the `n` labels of highest priority are taken.

    Examples
    --------
    >>> apportion(10, np.array([80.0, 19.0, 1.0]), np.array([80, 19, 1]))
    array([7, 2, 1])
    """
    n_strata = np.count_nonzero(sizes)
    if n < n_strata:
        raise DataError(
            f"Each of the {n_strata:,} strata needs at least one sampled item, but n is {n}",
            "Raise n, or merge strata.",
        )
    most_labels = np.minimum(sizes, n)
    stratum = groups.owners(most_labels)
    n_before = groups.ranges(0, most_labels)
    priority = np.where(n_before == 0, np.inf, weights[stratum] / (n_before + 0.5))
    taken = np.argsort(-priority, kind="stable")[:n]
    return np.bincount(stratum[taken], minlength=len(sizes))


def _code_strata(table: pd.DataFrame, strata: Any) -> tuple[Ints, pd.Index]:
    """Return each item's stratum as a code, and the names of the strata in sorted order."""
    if strata is None:
        return np.zeros(len(table), dtype=np.int64), pd.Index([ONE_STRATUM])
    if isinstance(strata, pd.Series):
        values = strata if strata.index.equals(table.index) else strata.reindex(table.index)
    elif isinstance(strata, Hashable) and strata in table.columns:
        values = table[strata]
    elif pd.api.types.is_list_like(strata) and len(strata) == len(table):
        values = pd.Series(strata)
    else:
        raise DataError(f"strata must be one of {list(table.columns)}, or a value for each item")
    blank = table.index[values.isna().to_numpy()]
    if len(blank):
        raise DataError(
            "Every item needs a stratum",
            "Fill in the stratum of these rows.",
            noun="row",
            offenders=blank,
        )
    codes, stratum_names = pd.factorize(values, sort=True)
    return codes.astype(np.int64), pd.Index(stratum_names)


def _allocation_weights(allocation: str, table: pd.DataFrame, stratum: Ints, sizes: Ints) -> Floats:
    check_choice("allocation", allocation, ("proportional", "equal", "neyman"))
    if allocation == "proportional":
        return sizes.astype(float)
    if allocation == "equal":
        return np.ones(len(sizes))
    columns = known_columns(table, ("confidence", *names.PROBABILITY))
    probability = numbers(table[columns[0]]) if len(columns) == 1 else None
    if probability is None or not ((probability >= 0) & (probability <= 1)).all():
        raise DataError(
            "Neyman allocation needs one column, confidence or prob, with a probability for each "
            "item",
            "Add that column, or pass allocation as a dict with each stratum's number of labels.",
        )
    expected_rate = (np.bincount(stratum, weights=probability) / sizes).clip(*_NEYMAN_BOUNDS)
    return sizes * np.sqrt(expected_rate * (1 - expected_rate))


def _explicit_allocation(
    allocation: Mapping[Any, int], stratum_names: pd.Index, sizes: Ints, n: int
) -> Ints:
    """Check the user's number of labels for each stratum, and return these as an array."""
    n_labels = np.array([allocation.get(name, 0) for name in stratum_names])
    is_possible = (n_labels >= 1) & (n_labels <= sizes) & (n_labels % 1 == 0)
    if not is_possible.all() or len(allocation) != len(stratum_names) or n_labels.sum() != n:
        raise DataError(
            "allocation must give each stratum at least 1 label and at most as many as it has "
            f"items, and must add up to {n}",
            f"The sizes are {dict(zip(stratum_names[:20], sizes.tolist(), strict=False))}.",
        )
    return n_labels.astype(np.int64)
