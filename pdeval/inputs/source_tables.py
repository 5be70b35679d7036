"""Reading the records from one table, or from a list or dict with a table for each source.

In a link job, the ids of the pairs name their *source*, as in ``census-__-7``. A table of records
without a source column must be given the right source, so that its ids match those of the pairs.
"""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from pdeval.arrays import ids
from pdeval.arrays.ids import CommonType, Ids
from pdeval.errors import DataError, Option, within
from pdeval.inputs.checks.sides import LEFT_AND_RIGHT
from pdeval.inputs.columns import known_columns
from pdeval.inputs.naming import Naming
from pdeval.inputs.pair_table import PairTable
from pdeval.inputs.records import GivenTable, Records
from pdeval.io import names
from pdeval.io.coded import Wanted
from pdeval.io.tables import SUFFIXES, Table, are_tables, as_frame, is_parquet, opened

IN_RECORDS = "In the records"
# This is the code of the error for tables without sources that have an id in common.
SHARED_IDS = "tables_share_ids"
# Splink calls tables that were given no names __splink__input_table_0, and so on.
_SPLINKS_PREFIX = "__splink__input_table"
# Every way of matching tables to sources is tried, which is too slow for more sources than this.
_MOST_MATCHED_SOURCES = 6
# A longer list of text is a list of ids, and not of files.
_MOST_FILES = 1000
_COMPARED_PAIRS = 200
# Two tables count as swapped if that raises the share of agreeing fields by more than this.
_CLEARLY_BETTER = 0.25


def read_records(
    records: Table,
    naming: Naming,
    other_ids: Ids | None,
    of_result: bool = False,
    fields: list[str] | None = None,
    originals: Sequence[Any] = (),
) -> Records | None:
    """Read the records, or return None if the call has none.

    `other_ids` and `of_result` are as in `Records.of`. If only some `fields` are needed, a file's
    other fields may be left out. If the tables are excerpts of files, `originals` are those files,
    whose names may say which source each one is.
    """
    if records is None:
        return None
    members = _member_tables(records, other_ids)
    if members is None:
        table = _as_frame(records, naming, fields)
        with within(IN_RECORDS):
            read = Records.of(table, naming, other_ids, of_result)
        if not isinstance(table, pd.DataFrame):
            table = ids.to_series(read.tuple_ids).to_frame("tuple_id")
        return replace(read, given=[GivenTable(table, 0, _is_text_file(records))])

    is_dict = isinstance(records, Mapping)
    keys = list(records) if isinstance(records, Mapping) else range(len(members))
    tables = [_as_frame(member, naming, fields) for member in members]
    if all(known_columns(table, _source_column_names(naming)) for table in tables):
        with within(IN_RECORDS):
            read = Records.of(_stack(tables), naming, other_ids, of_result)
        read = replace(read, id_columns=list(read.id_columns) * len(tables))
    else:
        table_names = [str(key) for key in keys] if is_dict else []
        read = _read_separately(tables, table_names, originals or members, naming, other_ids)
    given = list(map(GivenTable, tables, keys, map(_is_text_file, members)))
    return replace(read, given=given, container=dict if is_dict else list)


def _member_tables(records: Table, other_ids: Ids | None) -> list[Table] | None:
    """Return the members of a list or dict of tables, files or Series of ids, or else None."""
    members = list(records.values()) if isinstance(records, Mapping) else records
    if not isinstance(members, list | tuple) or not members:
        return None
    if all(isinstance(member, pd.Series) for member in members):
        return [member.to_frame("tuple_id").reset_index(drop=True) for member in members]
    if len(members) <= _MOST_FILES and all(isinstance(member, str) for member in members):
        if not all(Path(member).suffix.lower() in SUFFIXES for member in members):
            return None
        # Ids may be the names of files too, but then some of them are among the other ids.
        if other_ids is not None and (ids.find(ids.as_ids(members, ""), other_ids) >= 0).any():
            return None
        return list(members)
    return list(members) if are_tables(members) else None


def _as_frame(table: Table, naming: Naming, fields: list[str] | None) -> Any:
    """Do what `as_frame` does, but skip a file's columns that are neither known nor in `fields`."""
    if fields is None or not isinstance(table, str | os.PathLike):
        return as_frame(table)
    file = opened(table)
    # Without a known id column, or with one that is just called id, any column may be the key.
    if not known_columns(file.head, [name for name in names.ID if name != "id"]):
        return file.read()
    needed = known_columns(file.head, [*fields, str(naming.key), str(naming.source)])
    skipped = [name for name in file.head if name not in needed and not names.usual(name)]
    return file.read(Wanted(skip=skipped))


def _is_text_file(table: Table) -> bool:
    return isinstance(table, str | os.PathLike) and not is_parquet(Path(table).expanduser())


def _source_column_names(naming: Naming) -> Sequence[str]:
    return [str(naming.source)] if naming.source else names.SOURCE


def _stack(tables: list[pd.DataFrame]) -> pd.DataFrame:
    if any(set(table) != set(tables[0]) for table in tables):
        # The gaps would turn a column of integers into floats.
        tables = [table.astype(object) for table in tables]
    return pd.concat(tables)


def _read_separately(
    tables: list[pd.DataFrame],
    table_names: list[str],
    originals: Sequence[Any],
    naming: Naming,
    other_ids: Ids | None,
) -> Records:
    """Read tables of which some have no source column, and give those a source if one is needed."""
    if other_ids is not None and not ids.has_sources(other_ids):
        other_ids = None
    with within(IN_RECORDS):
        parts = [Records.of(table, naming, other_ids, of_result=False) for table in tables]
    table_ids = [part.tuple_ids for part in parts]
    id_columns = [part.id_columns[0] for part in parts]

    if other_ids is not None and not all(map(ids.has_sources, table_ids)):
        # If Splink made up the sources' names, a dict's own keys cannot be those names.
        if other_ids[0].as_py().startswith(_SPLINKS_PREFIX):
            table_names = [name for name in table_names if name.startswith(_SPLINKS_PREFIX)]
        sources = table_names or _match_sources(table_ids, other_ids, originals, naming)
        for number, (table, source) in enumerate(zip(tables, sources, strict=True)):
            if not ids.has_sources(table_ids[number]):
                id_columns[number] = replace(id_columns[number], source=source)
                table_ids[number] = id_columns[number].qualify(table_ids[number], table)

    distinct_ids = ids.concat(*map(ids.distinct, table_ids))
    if ids.has_repeats(distinct_ids):
        all_ids = ids.to_series(distinct_ids)
        raise DataError(
            "The tables of records share ids, so the result must say which table each id is from",
            "If the result is cluster labels, add a column source_dataset. If it is pairs, add "
            "source_dataset_l and source_dataset_r, or name the tables of the left and right side, "
            "as in {}.",
            [Option("sources", tuple(table_names) if len(table_names) == 2 else ("a", "b"))],
            noun="id",
            offenders=all_ids[all_ids.duplicated()],
            check=SHARED_IDS,
        )

    source_names = _source_column_names(naming)
    fields = [part.fields.drop(columns=known_columns(part.fields, source_names)) for part in parts]
    id_type = CommonType.of(*table_ids)
    return Records(
        ids.concat(*table_ids),
        _stack(fields),
        roles={**parts[0].roles, "rows": len(distinct_ids)},
        id_columns=[column.converted_to(id_type) for column in id_columns],
    )


def _match_sources(
    table_ids: list[Ids], other_ids: Ids, originals: Sequence[Any], naming: Naming
) -> Sequence[str]:
    """Return each table's source. A table must hold all the `other_ids` of its source.

    If the tables are numbered alike, several matchings fit. Then the first hint that fits decides.
    """
    coded_sources = ids.sources(other_ids)
    assert coded_sources is not None
    source_code, source_names = coded_sources
    plain_ids = ids.without_sources(other_ids)

    def complete_sources(tuple_ids: Ids) -> set[str]:
        wanted_ids = other_ids if ids.has_sources(tuple_ids) else plain_ids
        is_missing = ids.find(wanted_ids, ids.distinct(tuple_ids)) < 0
        n_missing = np.bincount(source_code, is_missing)
        return {source_names[code] for code in np.flatnonzero(n_missing == 0)}

    matchings = []
    if len(table_ids) == len(source_names) <= _MOST_MATCHED_SOURCES:
        allowed = [complete_sources(tuple_ids) for tuple_ids in table_ids]
        matchings = [
            list(matching)
            for matching in permutations(source_names)
            if all(source in sources for source, sources in zip(matching, allowed, strict=True))
        ]

    are_splinks = all(re.fullmatch(rf"{_SPLINKS_PREFIX}_\d+", name) for name in source_names)
    hints: list[Sequence[Any]] = [
        [_source_in_name(original, source_names) for original in originals],
        naming.sources or [],
        source_names if tuple(source_names) in LEFT_AND_RIGHT else [],
        # Sorting by length first puts Splink's table 10 after its table 9.
        sorted(source_names, key=lambda name: (len(name), name)) if are_splinks else [],
        matchings[0] if len(matchings) == 1 else [],
    ]
    for hint in hints:
        matching = [str(name) for name in hint]
        if matching in matchings:
            return matching
    raise DataError(
        f"It is not clear which table of records belongs to which of the sources {source_names}",
        "Each table must hold all records of its source. Give each table a column source_dataset "
        "with the name of its source. In Python, you can instead pass a dict from each source's "
        "name to its table.",
    )


def _source_in_name(table: Table, source_names: list[str]) -> str | None:
    """Return the source that a file is named after, or the name that a frame of Splink's has."""
    if not isinstance(table, str | os.PathLike):
        return getattr(table, "dataset_display_name", None)
    words = re.split(r"[\W_]+", Path(table).stem.casefold())
    mentioned = [name for name in source_names if names.letters(name) in (*words, "".join(words))]
    return mentioned[0] if len(mentioned) == 1 else None


def refuse_swapped(first_rows: pd.DataFrame, pairs: PairTable, records: Records) -> None:
    """Refuse two tables of records that were given under each other's names.

    This shows only if the `first_rows` of the pairs have copies of the records' fields, as Splink's
    do. Those copies then agree better with the records if the two sources are exchanged.
    """
    field_names = [
        name for name in records.fields if f"{name}_l" in first_rows and not names.usual(name)
    ]
    if not field_names or not pairs.n_rows:
        return
    sources = ids.sources(records.tuple_ids)
    if sources is None or len(sources[1]) != 2 or ids.has_repeats(records.tuple_ids):
        return
    copies = first_rows[[f"{name}_l" for name in field_names]].head(_COMPARED_PAIRS)
    left_ids = pairs.tuple_ids.take(pairs.left[: len(copies)])

    def agreement(wanted_ids: Ids) -> float:
        rows = ids.find(wanted_ids, records.tuple_ids)
        originals = records.fields[field_names].iloc[rows]
        is_equal = originals.astype(str).to_numpy() == copies.astype(str).to_numpy()
        return float((is_equal & (rows >= 0)[:, None]).mean())

    first_source, second_source = sources[1]
    is_first = pc.starts_with(left_ids, first_source + ids.SOURCE_SEPARATOR)
    other_source = pc.if_else(is_first, second_source, first_source)
    swapped_ids = ids.qualify(other_source, ids.without_sources(left_ids))
    if agreement(swapped_ids) > agreement(left_ids) + _CLEARLY_BETTER:
        raise DataError(
            "The two tables of records seem to be swapped: the fields in the pairs, such as "
            f"{field_names[0]}_l, agree better with the other table",
            "Pass the tables in the same order, or under the same names, as you gave them to the "
            "matcher.",
        )
