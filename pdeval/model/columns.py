"""The columns of the long format, checked one row at a time."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from pdeval.arrays import ids
from pdeval.arrays.groups import Bools, Floats
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError
from pdeval.model.rules import Rule

ID_COLUMNS = ("tuple_id", "factor_id", "world_id", "cluster_id")
COLUMNS = (*ID_COLUMNS, "prob", "sampled")
_UNCERTAINTY = ("factor_id", "world_id", "prob")
SUM_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Columns:
    """A frame's ids by column name; `prob` is None in a deterministic frame."""

    ids: dict[str, Ids]
    prob: Floats | None
    sampled: Bools | None


def format_columns(names: Iterable[object]) -> list[str]:
    """Return the columns that count, or refuse a set that is none of the three forms."""
    names = list(names)
    present = [name for name in COLUMNS if name in names]
    if absent := [name for name in ("tuple_id", "cluster_id") if name not in names]:
        raise DataError(
            f"The frame needs the column {' and '.join(absent)}, and has {names[:20]}. Convert "
            "cluster labels with pdeval.from_labels, or pairs with pdeval.from_pairs."
        )
    if repeated := [name for name in present if names.count(name) > 1]:
        raise DataError(f"The frame has several columns named {repeated[0]}. Keep one.")
    uncertainty = tuple(name for name in _UNCERTAINTY if name in names)
    if uncertainty not in ((), _UNCERTAINTY[1:], _UNCERTAINTY):
        lacking = [name for name in _UNCERTAINTY[1:] if name not in names]
        raise DataError(
            f"The frame has {' and '.join(uncertainty)} but no {' and no '.join(lacking)}. An "
            "uncertain result needs world_id and prob, and factor_id if it has several factors. "
            "Add what is missing, or keep only tuple_id and cluster_id for a deterministic one."
        )
    return present if uncertainty else ["tuple_id", "cluster_id"]


def require_rows(count: int) -> None:
    """Refuse an empty frame."""
    if count == 0:
        raise DataError("The frame is empty. Give it a row for each tuple.")


def read_columns(frame: pd.DataFrame, *, weights: bool = False) -> Columns:
    """Check types, nulls and ranges. With `weights`, prob may be above 1."""
    names = format_columns(frame.columns)
    found = {name: ids.as_ids(frame[name], name) for name in names if name in ID_COLUMNS}
    tuples = found["tuple_id"]
    if tuples.null_count:
        labels = found["cluster_id"].filter(tuples.is_null()).cast(ids.TEXT)
        raise Rule.NULL_TUPLE.broken_by_rows(labels.fill_null(""))
    for name in names[1:]:
        null = found[name].is_null() if name in found else pa.array(frame[name].isna().to_numpy())
        if null.true_count:
            raise Rule.NULL.broken_by_rows(tuples.filter(null), name)
    return Columns(
        ids=found,
        prob=_read_prob(frame["prob"], weights) if "prob" in names else None,
        sampled=_read_flag(frame["sampled"]) if "sampled" in names else None,
    )


def _read_prob(column: pd.Series, weights: bool) -> Floats:
    if not pd.api.types.is_numeric_dtype(column):
        objects = column.astype(object)
        column = pd.to_numeric(objects, errors="coerce")
        if column.hasnans:
            raise Rule.NUMBER.broken_by_rows(objects[column.isna()].astype(str))
    prob = column.to_numpy(dtype=np.float64)
    # A sum of probabilities that should be 1 can land a rounding step above it.
    top = np.finfo(np.float64).max if weights else 1 + 1e-12
    valid = (prob >= 0) & (prob <= top)
    if not valid.all():
        raise (Rule.WEIGHT if weights else Rule.RANGE).broken_by_rows(prob[~valid])
    return prob


def _read_flag(column: pd.Series) -> Bools:
    if not pd.api.types.is_bool_dtype(column):
        valid = column.astype(object).isin([0, 1])
        if not valid.all():
            raise Rule.FLAG.broken_by_rows(column[~valid].astype(str))
    return column.to_numpy(dtype=bool)
