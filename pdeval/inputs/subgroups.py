"""Reading the argument `by`, which puts each record in a subgroup, such as its region."""

import os
from collections.abc import Hashable, Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Ints
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError, Option, Rule
from pdeval.inputs.columns import known_columns
from pdeval.inputs.job import Job
from pdeval.inputs.naming import UNNAMED, record_ids
from pdeval.inputs.records import Records
from pdeval.io import names
from pdeval.io.tables import as_frame
from pdeval.model.joined import index_ids

# `by` is a Series or dict from id to subgroup, a table of both, or the name of a field.
Subgroups: TypeAlias = pd.Series | Mapping[Any, Any] | pd.DataFrame | str | None
_BY_ID = (
    "Index it by the records' ids, as in records.set_index('unique_id')['region']. With several "
    "sources, index it by ['source_dataset', 'unique_id']."
)
NO_GROUP = Rule(
    "has_group",
    "by needs a group for every record",
    "record",
    f"{_BY_ID} Give blank values a group of their own, as in by.fillna('unknown').",
)


def not_by_id() -> DataError:
    """Build the error for a `by` that does not give each id one group."""
    return DataError("by must be a Series from record id to group, with each id once", _BY_ID)


def as_subgroups(by: Any, job: Job | None = None) -> Any:
    """Turn `by` into a Series from id to subgroup. What cannot be one is returned as it is."""
    records = None if job is None else job.records
    if isinstance(by, str | int):
        if records is not None and known_columns(records.fields, [str(by)]):
            return _field_by_id(records, by)
        if not os.path.exists(str(by)):
            raise _no_such_field(by, records)
    if isinstance(by, Mapping):
        return pd.Series(by)
    if isinstance(by, pd.Series):
        _refuse_row_numbers(by, records)
        return by
    table = as_frame(by)
    if not isinstance(table, pd.DataFrame):
        return by

    naming = (UNNAMED if job is None else job.naming).shared_with(table)
    named_by_user = [str(name) for name in (naming.id, naming.source) if name]
    id_names = known_columns(table, (*names.ID, *names.SOURCE, *named_by_user))
    others = table.columns.drop(id_names).tolist()
    if len(others) != 1:
        rule = (
            "If by is a table, it needs the ids and one more column, but its other columns are "
            f"{others[:20]}"
        )
        raise DataError(rule, _BY_ID)
    subgroups = table[others[0]]
    if not id_names:
        _refuse_row_numbers(subgroups, records)
        return subgroups
    tuple_ids = record_ids(table, naming, None if job is None else job.tuple_ids)
    return subgroups.set_axis(pd.Index(ids.to_series(tuple_ids)))


def _field_by_id(records: Records, name: Any) -> pd.Series:
    if name not in records.fields:
        name = known_columns(records.fields, [name])[0]
    values = records.fields[name].set_axis(pd.Index(ids.to_series(records.tuple_ids)))
    # Records that lack a field are often linked worst, so they form a subgroup of their own.
    is_blank = values.isna() | (values.astype(object) == "")
    return values.astype(object).mask(is_blank, "(blank)") if is_blank.any() else values


def _no_such_field(name: object, records: Records | None) -> DataError:
    if records is None:
        fix = (
            f"{_BY_ID} In a report or an audit, by may instead name a column of the records, if "
            f"you also pass {{}}."
        )
        return replace(not_by_id(), fix=fix, options=[Option("records")])
    rule = f"The records have no column {name!r}"
    return DataError(rule, f"Their fields are {list(records.fields)[:30]}.")


def _refuse_row_numbers(by: pd.Series, records: Records | None) -> None:
    """Refuse a Series whose index may be just the numbers of its rows, as in records["region"]."""
    index = by.index
    if any(index.names) or index.nlevels > 1 or index.inferred_type == "string":
        return
    if records is not None and index.isin(records.fields.index).all():
        # It may be a column of the records, which is safe only if their index equals their ids.
        row_labels = records.fields.index
        are_the_ids = pa.Array.equals(*ids.unify(index_ids(row_labels), records.tuple_ids))
        are_integers = pd.api.types.is_integer_dtype(row_labels) and index.dtype == row_labels.dtype
        is_unclear = are_integers and not are_the_ids
    else:
        # A column taken from a table has a name, and keeps the numbers of its rows when sorted.
        is_numbered = index.dtype.kind == "i" and index.isin(range(len(by))).all()
        is_unclear = by.name is not None and (is_numbered or isinstance(index, pd.RangeIndex))
    if is_unclear:
        raise DataError(
            "The index of by may be the numbers of its rows, and not the records' ids",
            f"{_BY_ID} If the index already holds the ids, give it a name, as in "
            "by.rename_axis('tuple_id').",
        )


def read_subgroups(by: Any, tuple_ids: Ids) -> tuple[Ints, pd.Index]:
    """Return each record's subgroup as a code from 0 up, and the subgroups' names in order."""
    if not isinstance(by, pd.Series):
        raise not_by_id()
    by_ids = index_ids(by.index)
    if ids.has_repeats(by_ids):
        raise not_by_id()
    try:
        row_subgroup, subgroup_names = pd.factorize(by, sort=True)
    except TypeError as error:
        raise DataError(
            f"by must give each record one value ({error})", "Convert its values to text."
        ) from None
    # An id that `by` lacks has the position -1, and so gets the appended code of -1.
    subgroup = np.append(row_subgroup, -1)[ids.find(tuple_ids, by_ids)]
    if (subgroup < 0).any():
        raise NO_GROUP.broken_by(tuple_ids.filter(subgroup < 0))
    subgroup, used_codes = groups.dense_codes(subgroup)
    return subgroup, as_keys(subgroup_names[used_codes], by.name)


def as_keys(labels: Any, name: Hashable) -> pd.Index:
    """Make the index of a table with a row or a block for each subgroup."""
    return pd.Index(list(labels), tupleize_cols=False, name="group" if name is None else name)


def stack(tables: list[pd.DataFrame], keys: pd.Index) -> pd.DataFrame:
    """Stack tables of measures below a level that tells them apart."""
    return pd.concat(tables, keys=keys, names=[keys.name, "measure"])
