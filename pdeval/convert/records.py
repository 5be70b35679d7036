"""The user's records, shown beside their ids."""

import pandas as pd

from pdeval.convert.columns import known_columns, present_ids, record_ids
from pdeval.errors import DataError, offence
from pdeval.io import names
from pdeval.model import ids
from pdeval.model.gold import index_ids


def with_fields(table: pd.DataFrame, records: pd.DataFrame | None) -> pd.DataFrame:
    """Add the records' fields to a table of tuples, or side by side to a table of pairs."""
    if records is None:
        return table
    id_columns = known_columns(records, names.ID)
    if len(id_columns) > 1:
        raise DataError(f"records has several id columns: {id_columns}. Rename all but one.")
    if id_columns:
        known = record_ids(records)
    else:
        known = present_ids(ids.to_series(index_ids(records.index)), "The index of records")
    if len(known.unique()) < len(known):
        repeated = ids.to_series(known)[ids.to_series(known).duplicated()].unique().tolist()
        rule = "records may have only one row for an id"
        raise offence(rule, len(repeated), "id", map(repr, repeated), "Drop the repeats.")
    sides = {"tuple_id": ""} if "tuple_id" in table else {"tuple_a": "_a", "tuple_b": "_b"}
    rows = {side: ids.find(ids.as_ids(table[side], side), known) for side in sides}
    for side, found in rows.items():
        if len(absent := table[side][found < 0].unique().tolist()):
            raise offence(
                "records needs a row for every tuple",
                len(absent),
                "id",
                map(repr, absent),
                "Its ids are read from a column such as unique_id, or else from its index.",
            )
    fields = {
        f"{name}{suffix}": values.array.take(rows[side])
        for name, values in records.drop(columns=id_columns).items()
        for side, suffix in sides.items()
    }
    if taken := [name for name in fields if name in table]:
        raise DataError(f"The fields of records would take the column names {taken}. Rename them.")
    return table.assign(**fields)
