"""Reading the columns of a frame in the long format, and checking each cell by itself.

The *long format* has a row for each tuple (record) in each world (possible clustering). It comes in
three forms:

    one clustering                       tuple_id, cluster_id
    several worlds                       also world_id and prob
    several independent sets of worlds   also factor_id

The last two may have a column ``sampled``. Rules that compare rows are applied later, in `encode`.
"""

from collections.abc import Iterable

import pandas as pd
import pyarrow as pa

from pdeval.arrays import ids
from pdeval.errors import DataError
from pdeval.model import rules
from pdeval.model.rows import Rows
from pdeval.model.rules import COLUMNS, ID_COLUMNS

_WORLD_COLUMNS = ("world_id", "prob")
_FACTOR_COLUMNS = ("factor_id", *_WORLD_COLUMNS)


def format_columns(names: Iterable[object]) -> list[str]:
    """Return the columns that belong to the format, or raise if they fit none of its forms."""
    names = list(names)
    present = [name for name in COLUMNS if name in names]
    if absent := [name for name in ("tuple_id", "cluster_id") if name not in names]:
        raise DataError(
            f"The frame needs the column {' and '.join(absent)}, but its columns are {names[:20]}",
            "Convert cluster labels with pdeval.from_labels, or pairs with pdeval.from_pairs.",
        )
    if repeated := [name for name in present if names.count(name) > 1]:
        raise DataError(f"The frame has several columns named {repeated[0]}", "Keep one.")
    uncertainty = tuple(name for name in _FACTOR_COLUMNS if name in names)
    if uncertainty not in ((), _WORLD_COLUMNS, _FACTOR_COLUMNS):
        lacking = [name for name in _WORLD_COLUMNS if name not in names]
        raise DataError(
            f"The frame has {' and '.join(uncertainty)} but no {' and no '.join(lacking)}",
            "An uncertain result needs world_id and prob, and also factor_id if it has several "
            "factors. Add the missing columns. If the frame is a single clustering, keep only "
            "tuple_id and cluster_id.",
        )
    return present if uncertainty else ["tuple_id", "cluster_id"]


def require_rows(n_rows: int) -> None:
    """Refuse an empty frame."""
    if n_rows == 0:
        raise DataError("The frame is empty", "Give it a row for each record.")


def read_columns(frame: pd.DataFrame, *, weights: bool = False) -> Rows:
    """Convert the columns, and apply the rules on cells. With `weights`, prob may be above 1."""
    names = format_columns(frame.columns)
    # The conversion refuses values that cannot be ids, and turns blank text into nulls.
    id_columns = {name: ids.as_ids(frame[name], name) for name in names if name in ID_COLUMNS}
    tuple_ids = id_columns["tuple_id"]
    if tuple_ids.null_count:
        labels = id_columns["cluster_id"].filter(tuple_ids.is_null()).cast(ids.TEXT)
        raise rules.NULL_TUPLE.broken_by(labels.fill_null(""))
    for name in names:
        if name in id_columns:
            is_null = id_columns[name].is_null()
        else:
            is_null = pa.array(frame[name].isna().to_numpy())
        if is_null.true_count:
            raise rules.NULL.broken_by(tuple_ids.filter(is_null), name)
    if "prob" not in names:
        return Rows(id_columns)

    prob = rules.as_numbers(frame["prob"])
    range_rule = rules.WEIGHT if weights else rules.RANGE
    for rule in (rules.NUMBER, range_rule, rules.FLAG):
        [name] = rule.columns
        if name not in names:
            continue
        is_broken = rule.test(frame[name])
        if is_broken.any():
            offenders = frame[name][is_broken].astype(str) if rule.is_type else prob[is_broken]
            raise rule.broken_by(offenders)
    sampled = frame["sampled"].to_numpy(dtype=bool) if "sampled" in names else None
    return Rows(id_columns, prob, sampled)
