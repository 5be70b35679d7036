"""The columns of the long format, checked one row at a time."""

from collections.abc import Iterable

import pandas as pd
import pyarrow as pa

from pdeval.arrays import ids
from pdeval.errors import DataError
from pdeval.model import rules
from pdeval.model.rows import Rows
from pdeval.model.rules import COLUMNS, ID_COLUMNS

_UNCERTAINTY = ("factor_id", "world_id", "prob")


def format_columns(names: Iterable[object]) -> list[str]:
    """Return the columns that count, or refuse a set that is none of the three forms."""
    names = list(names)
    present = [name for name in COLUMNS if name in names]
    if absent := [name for name in ("tuple_id", "cluster_id") if name not in names]:
        raise DataError(
            f"The frame needs the column {' and '.join(absent)}, and has {names[:20]}",
            "Convert cluster labels with pdeval.from_labels, or pairs with pdeval.from_pairs.",
        )
    if repeated := [name for name in present if names.count(name) > 1]:
        raise DataError(f"The frame has several columns named {repeated[0]}", "Keep one.")
    uncertainty = tuple(name for name in _UNCERTAINTY if name in names)
    if uncertainty not in ((), _UNCERTAINTY[1:], _UNCERTAINTY):
        lacking = [name for name in _UNCERTAINTY[1:] if name not in names]
        raise DataError(
            f"The frame has {' and '.join(uncertainty)} but no {' and no '.join(lacking)}",
            "An uncertain result needs world_id and prob, and factor_id if it has several "
            "factors. Add what is missing, or keep only tuple_id and cluster_id for a "
            "deterministic one.",
        )
    return present if uncertainty else ["tuple_id", "cluster_id"]


def require_rows(count: int) -> None:
    """Refuse an empty frame."""
    if count == 0:
        raise DataError("The frame is empty", "Give it a row for each tuple.")


def read_columns(frame: pd.DataFrame, *, weights: bool = False) -> Rows:
    """Apply the rules on single cells. With `weights`, prob may be above 1."""
    names = format_columns(frame.columns)
    # Converting a column applies the rule on the type of ids, and turns blanks into nulls.
    found = {name: ids.as_ids(frame[name], name) for name in names if name in ID_COLUMNS}
    tuples = found["tuple_id"]
    if tuples.null_count:
        labels = found["cluster_id"].filter(tuples.is_null()).cast(ids.TEXT)
        raise rules.NULL_TUPLE.broken_by(labels.fill_null(""))
    for name in names[1:]:
        null = found[name].is_null() if name in found else pa.array(frame[name].isna().to_numpy())
        if null.true_count:
            raise rules.NULL.broken_by(tuples.filter(null), name)
    if "prob" not in names:
        return Rows(found)
    prob = rules.as_numbers(frame["prob"])
    for rule in (rules.NUMBER, rules.WEIGHT if weights else rules.RANGE, rules.FLAG):
        [name] = rule.columns
        if name in names and (broken := rule.test(frame[name])).any():
            raise rule.broken_by(frame[name][broken].astype(str) if rule.is_type else prob[broken])
    return Rows(found, prob, frame["sampled"].to_numpy(dtype=bool) if "sampled" in names else None)
