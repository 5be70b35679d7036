"""Scores the ontology alignment that a matcher found against a reference alignment.

Each row of an alignment is a *correspondence*: two entities and their relation. The two sets of
correspondences are compared as they stand, once their spelling is normalized.
"""

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from pdeval.alignments.files import KEY, read
from pdeval.alignments.normalization import UNKNOWN, normalized_keys
from pdeval.errors import DataError, warn
from pdeval.io.numbers import numbers
from pdeval.io.tables import Table, as_frame
from pdeval.scoring.formula import Shape


def score(found: Table, reference: Table, *, by: Any = None, weights: Any = None) -> pd.DataFrame:
    """Score an alignment against a reference.

    A correspondence is right if the reference has the same entities, in the same direction, with
    the same relation. No transitive closure is taken. Prefixes are expanded first. If the reference
    gives two entities the relation ``?``, their correspondences are left out of both alignments.

    Parameters
    ----------
    found, reference : pandas.DataFrame, str or path-like
        Columns ``entity1, entity2, relation``, as from `read`; or a file for it to read.
    by : str, pandas.Series, dict or callable, optional
        Each correspondence's group, to score each group separately. It may be the name of a column,
        such as ``"relation"``. If both alignments have a value there, the reference's value counts.
        It may be a Series or dict whose keys are ``entity1``, (entity1, entity2), or (entity1,
        entity2, relation). Or it may be a function that takes the table of all correspondences.
    weights : str, pandas.Series, dict or callable, optional
        Each correspondence's relevance to the application, in any form that `by` takes.

    Returns
    -------
    pandas.DataFrame
        Columns ``tp, fp, fn, precision, recall, f1``, in one row or one for each group.

    Warns
    -----
    UserWarning
        If the two seem to spell their entities or relations differently.

    Examples
    --------
    >>> import pdeval
    >>> reference = pdeval.alignments.read("data/reference.sssom.tsv")
    >>> pdeval.alignments.score(reference.head(3), reference).round(2)
         tp  fp  fn  precision  recall    f1
    all   3   0   1        1.0    0.75  0.86
    """
    found = _read_alignment(found, "found")
    reference = _read_alignment(reference, "reference")
    found_keys, reference_keys = normalized_keys(found, reference)
    _warn_of_different_spelling(found_keys, reference_keys)

    # These arrays have an entry for each row of the reference, and then for each row of `found`.
    rows = _stack(reference, found)
    keys = _stack(reference_keys, found_keys)
    is_reference_row = np.arange(len(rows)) < len(reference)
    correspondence = keys.groupby(KEY, sort=False).ngroup().to_numpy()
    entity_pair = keys.groupby(["entity1", "entity2"], sort=False).ngroup().to_numpy()
    is_unknown = (keys["relation"] == UNKNOWN).to_numpy()
    is_true = np.isin(correspondence, correspondence[is_reference_row & ~is_unknown])
    is_found = np.isin(correspondence, correspondence[~is_reference_row])
    # Of two entities that the reference marks with "?", only what it also states as true counts.
    is_counted = is_true | ~np.isin(entity_pair, entity_pair[is_reference_row & is_unknown])

    # These tables have a row for each distinct correspondence that counts.
    outcomes = {"tp": is_true & is_found, "fp": ~is_true, "fn": is_true & ~is_found}
    is_first = is_counted & ~keys.duplicated().to_numpy()
    counts = pd.DataFrame(outcomes)[is_first].astype(np.int64).reset_index(drop=True)
    # `first` skips missing values, so a column has the reference's value, or else the matcher's.
    table = rows[is_counted].groupby(correspondence[is_counted], sort=False).first()
    table = table.reset_index(drop=True)

    if weights is not None:
        weight = numbers(_value_of_each(table, weights, "weights"))
        if not (np.isfinite(weight) & (weight >= 0)).all():
            raise DataError("weights must be finite and not negative")
        counts = counts.mul(weight, axis=0)
    if by is None:
        totals = counts.sum().to_frame("all").T
    else:
        totals = counts.groupby(_value_of_each(table, by, "by"), observed=True).sum()
    tp, fp, fn = totals.to_numpy(dtype=float).T
    ratio = Shape.RATIO.score
    return totals.assign(
        precision=ratio(tp, tp + fp), recall=ratio(tp, tp + fn), f1=ratio(2 * tp, 2 * tp + fp + fn)
    )


def _stack(reference: pd.DataFrame, found: pd.DataFrame) -> pd.DataFrame:
    # An empty table is left out, as pandas would let it change the types of the columns.
    parts = [part for part in (reference, found) if len(part)]
    return pd.concat(parts or [reference], ignore_index=True)


def _read_alignment(source: Table, argument: str) -> pd.DataFrame:
    """Return a table or file as a checked table, whose entities and relations are text."""
    table = read(source) if isinstance(source, str | os.PathLike) else as_frame(source)
    if not isinstance(table, pd.DataFrame) or not set(KEY) <= set(table.columns):
        rule = f"{argument} must be a table with the columns {KEY}, as from alignments.read"
        raise DataError(rule)
    if table[KEY].isna().any(axis=None):
        rule = f"{argument} has a blank entity or relation"
        raise DataError(rule, "Complete or remove those rows.")
    alignment = table.astype(dict.fromkeys(KEY, str))
    alignment.attrs = table.attrs
    return alignment


def _value_of_each(table: pd.DataFrame, source: Any, argument: str) -> pd.Series:
    """Return each correspondence's group or weight, from any form that `score` takes."""
    if callable(source):
        values = pd.Series(source(table), index=table.index)
    elif isinstance(source, pd.Series | Mapping):
        lookup = pd.Series(source)
        keys = table.set_index(KEY[: lookup.index.nlevels]).index
        values = lookup.reindex(keys).set_axis(table.index)
    elif isinstance(source, str) and source in table.columns:
        values = table[source]
    else:
        raise DataError(
            f"{argument} must be one of the columns {list(table.columns)}, a Series or dict to "
            "look values up in, or a function"
        )
    without_value = table.loc[values.isna(), KEY]
    if len(without_value):
        raise DataError(
            f"{argument} needs a value for each correspondence, found or in the reference",
            "Add the missing values, or pass a function that computes them from the table of "
            "correspondences.",
            noun="correspondence",
            offenders=pd.MultiIndex.from_frame(without_value),
        )
    return values


def _warn_of_different_spelling(found: pd.DataFrame, reference: pd.DataFrame) -> None:
    """Warn once if a column has no value in common, or has namespaces that differ only in case."""
    if found.empty or reference.empty:
        return
    for column in KEY:
        found_names, reference_names = found[column], reference[column]
        found_spaces, reference_spaces = _namespaces(found_names), _namespaces(reference_names)
        matches_ignoring_case = found_spaces.str.lower().isin(reference_spaces.str.lower())
        differs_in_case = matches_ignoring_case & ~found_spaces.isin(reference_spaces)
        if differs_in_case.any():
            example = found_names[differs_in_case].min()
        elif not found_names.isin(reference_names).any():
            example = found_names.min()
        else:
            continue
        counterparts = reference_names[reference_names.str.lower() == example.lower()]
        counterpart = counterparts.min() if len(counterparts) else reference_names.min()
        warn(
            f"The alignments seem to write {column} differently, so those correspondences cannot "
            f"match: found has {example!r}, the reference {counterpart!r}. Write them the same way "
            "in both alignments, and check that both run in the same direction."
        )
        return


def _namespaces(iris: pd.Series) -> pd.Series:
    """Cut each IRI after its last #, / or colon."""
    return iris.str.replace(r"[^#/:]*$", "", regex=True)
