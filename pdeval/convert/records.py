"""The user's records, shown beside their ids."""

import pandas as pd

from pdeval.arrays import ids
from pdeval.convert.columns import known_columns, present_index_ids, record_ids
from pdeval.errors import DataError, Option
from pdeval.io import names
from pdeval.io.cells import printable


def with_fields(table: pd.DataFrame, records: pd.DataFrame | None) -> pd.DataFrame:
    """Add the records' fields to a table of tuples, or side by side to a table of pairs."""
    if records is None:
        return table
    sides = {"tuple_id": ""} if "tuple_id" in table else {"tuple_a": "_a", "tuple_b": "_b"}
    wanted = ids.concat(*(ids.as_ids(table[side], side) for side in sides))
    id_columns = known_columns(records, names.ID)
    if len(id_columns) > 1:
        raise DataError(f"records has several id columns: {id_columns}", "Rename all but one.")
    if id_columns:
        known = record_ids(records, qualified=ids.has_sources(wanted))
    else:
        _refuse_unnamed_ids(records, wanted)
        known = present_index_ids(records.index, "The index of records")
    if len(known.unique()) < len(known):
        repeated = ids.to_series(known)[ids.to_series(known).duplicated()].unique().tolist()
        rule = "records may have only one row for an id"
        raise DataError(rule, "Drop the repeats.", noun="id", offenders=repeated)
    rows = {side: ids.find(ids.as_ids(table[side], side), known) for side in sides}
    for side, found in rows.items():
        if len(absent := table[side][found < 0].unique().tolist()):
            raise DataError(
                "records needs a row for every tuple",
                "Its ids are read from a column such as unique_id, or else from its index.",
                noun="id",
                offenders=absent,
            )
    columns = (
        (name, printable(values).array) for name, values in records.drop(columns=id_columns).items()
    )
    fields = {
        f"{name}{suffix}": values.take(rows[side])
        for name, values in columns
        for side, suffix in sides.items()
    }
    if taken := [name for name in fields if name in table]:
        raise DataError(
            f"The fields of records would take the column names {taken}", "Rename them."
        )
    return table.assign(**fields)


def _refuse_unnamed_ids(records: pd.DataFrame, wanted: ids.Ids) -> None:
    """Refuse to take a nameless index for the ids while a column could be them."""
    if any(records.index.names) or len(wanted) == 0:
        return
    shown, index = ids.to_series(wanted).astype(str), records.index.astype(str)
    for name, values in records.astype(str).items():
        if values.is_unique and shown.isin(values).all() and (values.to_numpy() != index).any():
            raise DataError(
                f"The ids of records could be its index or its column {name!r}",
                f"Pass records.set_index({name!r}), or name the index with "
                "rename_axis('tuple_id').",
            )


def require_same_sources(named: ids.Ids, records: ids.Ids, what: str = "records") -> None:
    """Refuse ids whose sources are not those of the pairs: they would pass for other records."""
    if not len(named) or not len(records):
        return
    ours, theirs = ((ids.sources(side) or (None, []))[1] for side in (named, records))
    if (ours or theirs) and set(ours).isdisjoint(theirs):
        raise DataError(
            f"The pairs and the {what} spell their ids differently: the pairs have "
            f"{named[0].as_py()!r}, the {what} {records[0].as_py()!r}",
            "Give both their source columns, with the same names. For pairs that have none, name "
            "the source of their left and of their right side, as in {}.",
            [Option("sources", tuple(theirs) if len(theirs) == 2 else ("a", "b"))],
        )


def require_records(named: ids.Ids, records: ids.Ids) -> None:
    """Refuse ids that are not among what is said to be all records."""
    require_same_sources(named, records)
    if len(unknown := named.filter(ids.find(named, records.unique()) < 0)):
        raise DataError(
            "The records need a row for every record that the other inputs name",
            "Pass the records that the matcher was run on.",
            noun="id",
            offenders=unknown,
        )
