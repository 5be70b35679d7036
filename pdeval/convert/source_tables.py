"""The records as one table, when the user has one for each source."""

from collections.abc import Mapping, Sequence
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pdeval.arrays import ids
from pdeval.arrays.ids import Ids
from pdeval.convert.columns import known_columns, record_ids
from pdeval.convert.sides import LEFT_AND_RIGHT
from pdeval.errors import DataError, Option, renaming_columns
from pdeval.io import names
from pdeval.io.tables import SUFFIXES, Table, are_tables, as_frame

_MOST_UNNAMED, _MOST_FILES, _CHECKED_PAIRS = 6, 1000, 200
_UNNAMED = "__splink__input_table"


def read_records(records: Table, named: Ids, sides: Any = None) -> pd.DataFrame | None:
    """Read the records with their fields, if there are any. See `one_table`."""
    table = one_table(records, named, sides)
    if table is not None and not isinstance(table, pd.DataFrame):
        raise DataError(
            f"records must be a table, a path or a list of tables, not {type(table).__name__}",
        )
    return table


def one_table(records: Table, named: Ids, sides: Any = None, id: str | None = None) -> Any:
    """Read a table, or stack a list or dict of source tables. Anything else is left as it is.

    A table with no source column gets the source that its records have among the ids `named`.
    `sides` are the sources' names in order, if the user gave any, and `id` may name the id column.
    """
    given = _source_tables(records, named)
    if given is None:
        return _with_id(as_frame(records), id)
    tables = [_with_id(as_frame(table), id) for table in given]
    with renaming_columns("In the records", "Keep one id column in each, and name it unique_id."):
        if all(known_columns(table, names.SOURCE) for table in tables):
            return _stack(tables)
        own = [record_ids(table, qualified=ids.has_sources(named)) for table in tables]
    keys = [*map(str, records)] if isinstance(records, Mapping) else []
    if ids.has_sources(named) and not all(map(ids.has_sources, own)):
        # The user's names cannot be those that Splink made up, so the tables' order counts.
        if named[0].as_py().startswith(_UNNAMED):
            keys = [key for key in keys if key.startswith(_UNNAMED)]
        # Splink's own frames know their source.
        hints = [sides or [], [getattr(table, "dataset_display_name", None) for table in given]]
        own = [
            one if ids.has_sources(one) else ids.qualify(pa.repeat(source, len(one)), one)
            for source, one in zip(keys or _sources(own, named, hints), own, strict=True)
        ]
    tuples = ids.to_series(ids.concat(*(one.unique() for one in own)))
    if len(shared := tuples[tuples.duplicated()]):
        raise DataError(
            "The tables of records share ids, so the result must say which table each is of",
            "Give labels a column source_dataset. Give pairs source_dataset_l and "
            "source_dataset_r, or name the table of their left and their right side, as in {}.",
            [Option("sources", tuple(keys) if len(keys) == 2 else ("a", "b"))],
            noun="id",
            offenders=shared,
        )
    unwanted = (*names.ID, *names.SOURCE)
    fields = _stack([table.drop(columns=known_columns(table, unwanted)) for table in tables])
    return fields.assign(tuple_id=ids.to_series(ids.concat(*own)).array)


def refuse_swapped(pairs: pd.DataFrame, left: Ids, records: pd.DataFrame, tuples: Ids) -> None:
    """Refuse two tables under each other's names, where the pairs have copies of their fields.

    `left` are the pairs' left ids, and `tuples` those of the records.
    """
    fields = [name for name in records if f"{name}_l" in pairs and not names.usual(name)]
    found = ids.sources(tuples) if fields and len(left) else None
    if found is None or len(found[1]) != 2 or len(tuples.unique()) < len(tuples):
        return
    swapped = ids.qualify(pa.array(found[1][::-1]).take(found[0]), ids.without_sources(tuples))
    shown = pairs[[f"{name}_l" for name in fields]].head(_CHECKED_PAIRS)

    def agreement(named: Ids) -> float:
        rows = ids.find(left[:_CHECKED_PAIRS], named)
        own = records[fields].iloc[rows].astype(str).to_numpy()
        return float(((own == shown.astype(str).to_numpy()) & (rows >= 0)[:, None]).mean())

    if agreement(swapped) > agreement(tuples) + 0.25:
        raise DataError(
            f"The two tables of records seem to be swapped: the pairs' own {fields[0]}_l and other "
            "fields are those of the other table",
            "Give them in the order, or under the names, that the matcher had.",
        )


def _with_id(table: Any, id: str | None) -> Any:
    """Rename the id column that the pairs' own are named after."""
    if not isinstance(table, pd.DataFrame) or id not in table or known_columns(table, names.ID):
        return table
    return table.rename(columns={id: "tuple_id"})


def _source_tables(records: Table, named: Ids) -> list[Table] | None:
    """Return the members of a list or dict of tables, paths or columns of ids; else None."""
    members = list(records.values()) if isinstance(records, Mapping) else records
    if not isinstance(members, list | tuple) or not members:
        return None
    if all(isinstance(one, pd.Series) for one in members):
        return [one.to_frame("tuple_id").reset_index(drop=True) for one in members]
    if len(members) <= _MOST_FILES and all(isinstance(one, str) for one in members):
        # Ids may be the names of files too, but then some of them are in a pair.
        are_ids = (ids.find(ids.as_ids(members, "tuples"), named.unique()) >= 0).any()
        are_files = all(Path(one).suffix.lower() in SUFFIXES for one in members)
        return list(members) if are_files and not are_ids else None
    return list(members) if are_tables(members) else None


def _stack(tables: list[pd.DataFrame]) -> pd.DataFrame:
    if any(set(table) != set(tables[0]) for table in tables):
        # The gaps would turn a column of integers into floats.
        tables = [table.astype(object) for table in tables]
    return pd.concat(tables)


def _sources(tables: list[Ids], named: Ids, hints: list[Sequence[Any]]) -> Sequence[str]:
    """Give each table a source whose ids it holds. Where several ways fit, the names decide."""
    found = ids.sources(named)
    assert found is not None
    (source, sources), plain = found, ids.without_sources(named)
    lacks = [
        np.bincount(
            source, ids.find(named if ids.has_sources(table) else plain, table.unique()) < 0
        )
        for table in tables
    ]
    ways = [
        [sources[at] for at in way]
        for way in (permutations(range(len(sources))) if len(sources) <= _MOST_UNNAMED else [])
        if len(way) == len(tables) and not any(lacks[table][at] for table, at in enumerate(way))
    ]
    in_order = tuple(sources) in LEFT_AND_RIGHT or sources[0].startswith(_UNNAMED)
    for hint in (*hints, sources if in_order else [], ways[0] if len(ways) == 1 else []):
        if (way := [*map(str, hint)]) in ways:
            return way
    raise DataError(
        f"It is not clear which table of records is which of the sources {sources}",
        "Each must hold all records of its source. Give each a column source_dataset with its "
        "name; in Python, a dict from each name to its table will do too.",
    )
