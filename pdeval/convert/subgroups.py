"""The subgroup of each record."""

import os
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Ints
from pdeval.arrays.ids import Ids
from pdeval.convert.columns import known_columns, record_ids
from pdeval.errors import DataError, Rule
from pdeval.io import names
from pdeval.io.tables import as_frame
from pdeval.model.gold import index_ids

_BY_ID = (
    "Index it by the records' ids, as in records.set_index('unique_id')['region'], or with several "
    "sources by ['source_dataset', 'unique_id']."
)
NO_GROUP = Rule(
    "has_group",
    "by needs a group for every tuple",
    "tuple",
    f"{_BY_ID} Name the blanks, as in by.fillna('unknown').",
)


def not_by_id() -> DataError:
    """Word the error for a `by` that does not give each id one group."""
    return DataError("by must be a Series from tuple id to group, with each id once", _BY_ID)


def as_subgroups(by: Any, records: pd.DataFrame | None = None) -> Any:
    """Read `by` as a Series: from a column of `records`, a dict, or a table of ids and groups."""
    is_name = isinstance(by, str | int)
    if is_name and records is not None and (found := known_columns(records, [by])):
        values = _by_id(records, by if by in found else found[0])
        # Records that lack a field are often the ones that are linked worst.
        blank = values.isna() | (values.astype(object) == "")
        return values.astype(object).mask(blank, "(blank)") if blank.any() else values
    if is_name and not os.path.exists(str(by)):
        if records is None:
            raise replace(
                not_by_id(),
                fix=f"{_BY_ID} In a report or an audit, it may name a column of records=.",
            )
        raise DataError(f"The records have no column {by!r}", f"They have {list(records)[:30]}.")
    if isinstance(by, Mapping):
        return pd.Series(by)
    # Another library's bare column has no ids, and stays as it is, to be refused.
    if not isinstance(table := as_frame(by), pd.DataFrame):
        return by
    id_columns = known_columns(table, (*names.ID, *names.SOURCE))
    others = [name for name in table if name not in id_columns]
    if len(others) != 1:
        raise DataError(
            f"As a table, by needs the ids and one more column, not {others[:20]}", _BY_ID
        )
    return _by_id(table, others[0])


def _by_id(table: pd.DataFrame, column: Hashable) -> pd.Series:
    if not known_columns(table, names.ID):
        return table[column]
    return table[column].set_axis(pd.Index(ids.to_series(record_ids(table))))


def read_subgroups(by: Any, tuple_ids: Ids) -> tuple[Ints, pd.Index]:
    """Return each tuple's subgroup as a dense code, and the subgroups' names in order."""
    if not isinstance(by, pd.Series) or by.index.has_duplicates:
        raise not_by_id()
    try:
        codes, labels = pd.factorize(by, sort=True)
    except TypeError as error:
        raise DataError(f"by must give each record one value ({error})", "Make it text.") from None
    group = np.append(codes, -1)[ids.find(tuple_ids, index_ids(by.index))]
    if len(lacking := tuple_ids.filter(group < 0)):
        raise NO_GROUP.broken_by(lacking)
    group, used = groups.dense_codes(group)
    return group, as_keys(labels[used], by.name)


def as_keys(labels: Any, name: Hashable) -> pd.Index:
    """Make the index of a table with a row or a block for each subgroup."""
    return pd.Index(list(labels), tupleize_cols=False, name="group" if name is None else name)


def stack(tables: list[pd.DataFrame], keys: pd.Index) -> pd.DataFrame:
    """Stack tables of measures below a level that tells them apart."""
    return pd.concat(tables, keys=keys, names=[keys.name, "measure"])
