"""Reading a job whose pairs or records are Dask frames, as `inputs.job.read_job` does in memory.

The in-memory readers run on an `Excerpt` of each table, and return how they read it: `PairColumns`
for the pairs, and an `IdColumn` for each table of records. Every partition is then read in that
way, and `coding` replaces the ids by integers. The checks of the whole table are the in-memory ones
too, which read the coded pairs a batch at a time.
"""

import os
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pdeval import limits
from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Ints
from pdeval.arrays.ids import CommonType, Ids
from pdeval.distributed.coding import Buckets, CodedPairs
from pdeval.distributed.engine import Engine, Task, task
from pdeval.distributed.excerpts import Excerpt, is_lazy
from pdeval.distributed.findings import is_same_fault, refusal
from pdeval.distributed.packing import to_frame
from pdeval.distributed.scan import scan_table
from pdeval.errors import DataError, require
from pdeval.inputs import deciding_rows
from pdeval.inputs.checks.placeholders import refuse_false_ids
from pdeval.inputs.checks.sides import lowest_ids, refuse_two_tables
from pdeval.inputs.columns import known_columns
from pdeval.inputs.job import Job, require_pairs
from pdeval.inputs.naming import IdColumn, Naming, usable_ids
from pdeval.inputs.pair_table import PairTable
from pdeval.inputs.pairs import zingg
from pdeval.inputs.pairs.forms import as_table
from pdeval.inputs.pairs.read import PairColumns, read_uncoded_pairs
from pdeval.inputs.records import Records, require_same_sources, unknown_ids_error
from pdeval.inputs.source_tables import IN_RECORDS, SHARED_IDS, read_records, refuse_swapped
from pdeval.io import names
from pdeval.linking.method import Method
from pdeval.model.marks import Marks

# A row of a partition is known by one integer, which has the partition's number above this bit.
_PARTITION_BIT = 32


@dataclass(frozen=True, eq=False)
class JobParts:
    """The coded pairs and records, and how to link them.

    `excerpt` is a job of just the excerpts, but with the marks and the row counts of the whole.
    """

    coded: CodedPairs
    excerpt: Job
    method: Method


def read_parts(
    pairs: Any, records: Any, naming: Naming, link_only: bool | None, **link_options: Any
) -> JobParts:
    """Read and check a call's pairs and records. The `link_options` are those of `Method`."""
    require("distributed", "dask")
    if is_lazy(pairs) and zingg.is_training_data(pairs._meta):
        # The rows of one of Zingg's pairs may lie in several partitions.
        pairs = pairs.compute()
    if not is_lazy(pairs):
        pairs = as_table(pairs, naming)
    excerpt, scored, columns = _read_pair_excerpt(pairs, naming)
    require_pairs(scored)
    method = Method.choose(scored, naming, **link_options)
    n_pairs = sum(excerpt.sizes)

    all_records = None
    if records is None:
        buckets = Buckets.empty(Engine.for_rows(n_pairs), scored.tuple_ids.type)
    else:
        all_records, buckets = _read_records(records, naming, scored, n_pairs)
        qualified = scored.beside(all_records.tuple_ids)
        if qualified is not scored:
            columns = columns.with_both_sides(source=scored.only_source)
        id_type = CommonType.of(qualified.tuple_ids, all_records.tuple_ids)
        columns = replace(
            columns,
            left=columns.left.converted_to(id_type),
            right=columns.right.converted_to(id_type),
        )
        scored = qualified
    tables = _partitions(pairs, naming, set(excerpt.rows) - set(columns.names))
    coded = CodedPairs.of(tables, excerpt.sizes, columns, scored, buckets, method)

    is_record = None if all_records is None else coded.is_record
    refuse_two_tables(coded)
    refuse_false_ids(coded, is_record)
    if all_records is not None and is_record is not None:
        if not is_record.all():
            record_ids, pair_ids = ids.unify(all_records.tuple_ids, scored.tuple_ids)
            require_same_sources(pair_ids, record_ids)
            unknown_ids = lowest_ids(coded, ~is_record).cast(pair_ids.type)
            raise unknown_ids_error(unknown_ids, int((~is_record).sum()))
        refuse_swapped(excerpt.rows, scored, all_records)

    scored = replace(scored, roles={**scored.roles, "rows": n_pairs}).coded()
    tuple_ids = scored.tuple_ids if all_records is None else id_type.convert(scored.tuple_ids)
    marks = Marks(all_records is not None, coded.all_cross if link_only is None else link_only)
    job = Job(tuple_ids, marks, naming, all_records, replace(scored, tuple_ids=tuple_ids))
    return JobParts(coded, job, method)


def _partitions(pairs: Any, naming: Naming, unused: set[Hashable]) -> list[Task]:
    """Return the pairs as tables from `as_table`, without the unused columns."""
    pairs = pairs[[name for name in pairs.columns if name not in unused]] if unused else pairs
    if is_lazy(pairs):
        return [task(as_table, partition, naming=naming) for partition in pairs.to_delayed()]
    size = limits.PARTITION_ROWS
    starts = range(0, max(len(pairs), 1), size)
    return [task(as_table, pairs=pairs.iloc[start : start + size]) for start in starts]


def _read_pair_excerpt(pairs: Any, naming: Naming) -> tuple[Excerpt, PairTable, PairColumns]:
    """Take an excerpt of the pairs, and return it with what the reader makes of it."""
    find_rows = partial(deciding_rows.of_pairs, naming=naming)
    excerpt = Excerpt.of(_partitions(pairs, naming, set()), find_rows, "Looking through the pairs")
    scored, columns = excerpt.read(partial(read_uncoded_pairs, naming=naming))
    if columns.constant_per_id and excerpt.n_unseen:
        # The excerpt may have missed an id that has two values in what could be its source.
        column_pairs = [(columns.left.column, columns.right.column), *columns.constant_per_id]
        unused = set(excerpt.rows).difference(*column_pairs)
        rows = _rows_with_two_values(excerpt, _partitions(pairs, naming, unused), column_pairs)
        if rows:
            scored, columns = read_uncoded_pairs(pd.concat([excerpt.rows, *rows]), naming)
    return excerpt, scored, columns


def _rows_with_two_values(
    excerpt: Excerpt, tables: list[Task], column_pairs: Sequence[tuple[Hashable, Hashable]]
) -> list[pd.DataFrame]:
    """Find some rows in which one id has different values in another left or right column.

    The first of the `column_pairs` holds the ids. Each end of a pair becomes a row of hashes, and a
    shuffle brings the rows of one id together.
    """
    engine, label = Engine.for_rows(sum(excerpt.sizes)), "Looking for sources"
    hash_ends = partial(_hash_ends, column_pairs=column_pairs)
    ends = [task(hash_ends, table, number) for number, table in enumerate(tables)]
    ends_by_id = engine.shuffle(ends, hash_ends(excerpt.rows.iloc[:0], 0), "0")
    rows = np.concatenate(engine.each(label, _disagreeing_ends, ends_by_id))
    partition, position = np.divmod(rows, 1 << _PARTITION_BIT)
    calls = [
        task(pd.DataFrame.take, excerpt.partitions[number], indices=position[partition == number])
        for number in np.unique(partition)
    ]
    return engine.compute(label, calls)[0]


def _hash_ends(
    table: pd.DataFrame, number: int, column_pairs: Sequence[tuple[Hashable, Hashable]]
) -> pd.DataFrame:
    def hashes(column: pd.Series) -> Ints:
        text = usable_ids(column)
        text = ids.as_ids(column.astype(str), "") if text is None else text
        return ids.sort_keys(text.cast(ids.TEXT).fill_null(""))

    ends = {"row": np.tile(np.arange(len(table)) + (number << _PARTITION_BIT), 2)}
    for place, (left, right) in enumerate(column_pairs):
        ends[str(place)] = np.append(hashes(table[left]), hashes(table[right]))
    return to_frame(ends)


def _disagreeing_ends(ends: pd.DataFrame) -> Ints:
    id_code, id_hashes = groups.dense_codes(ends["0"].to_numpy())
    first_of_id = groups.first_by(id_code, len(id_hashes))[id_code]
    examples = [id_code[:0]]
    for name in ends.columns[2:]:
        values = ends[name].to_numpy()
        # One example could be two ids with the same hash, so a few are taken.
        differing = np.flatnonzero(values != values[first_of_id])[:3]
        examples += [differing, first_of_id[differing]]
    return ends["row"].to_numpy()[np.concatenate(examples)]


def member_tables(records: Any) -> list[Any]:
    """Return the entries of a list or a dict, which may be tables, or else the one table."""
    if isinstance(records, Mapping):
        return list(records.values())
    return list(records) if isinstance(records, list | tuple) else [records]


def _read_records(
    records: Any, naming: Naming, pairs: PairTable, n_pairs: int, repeated_ids: Ids | None = None
) -> tuple[Records, Buckets]:
    """Return the records of the excerpts, and the ids of all records in buckets."""
    wanted_ids = (
        pairs.tuple_ids if repeated_ids is None else ids.concat(pairs.tuple_ids, repeated_ids)
    )
    excerpts = _record_excerpts(records, naming, wanted_ids)
    read = _read_record_excerpts(records, excerpts, naming, pairs)
    n_records = len(read.tuple_ids) + sum(excerpt.n_unseen for excerpt in excerpts.values())
    id_type = CommonType.of(read.tuple_ids, pairs.beside(read.tuple_ids).tuple_ids)

    tables: list[tuple[Excerpt, IdColumn] | Ids] = []
    start = 0
    for number, (given, id_column) in enumerate(zip(read.given, read.id_columns, strict=True)):
        if number in excerpts:
            tables.append((excerpts[number], id_column.converted_to(id_type)))
        else:
            tables.append(id_type.convert(read.tuple_ids[start : start + len(given.table)]))
        start += len(given.table)
    engine = Engine.for_rows(max(n_pairs, n_records))
    buckets, repeats = Buckets.of(tables, engine, ids.TEXT if id_type.is_text else pa.int64())

    if len(repeats) and excerpts and repeated_ids is None:
        # An id with several rows may be refused, or may show that the ids need their sources.
        return _read_records(records, naming, pairs, n_pairs, repeats)
    return replace(read, roles={**read.roles, "rows": n_records} if read.roles else {}), buckets


def _record_excerpts(records: Any, naming: Naming, wanted_ids: Ids) -> dict[int, Excerpt]:
    """Take an excerpt of each Dask table, and of each file that can be read in partitions."""

    def find_rows(partition: pd.DataFrame | pd.Series) -> Any:
        return deciding_rows.of_records(pd.DataFrame(partition), naming, wanted_ids)

    excerpts = {}
    for number, table in enumerate(member_tables(records)):
        if isinstance(table, os.PathLike) or (table is records and isinstance(table, str)):
            table = scan_table(table)
            # Without a known column, the ids may be in a stored index, which only pandas restores.
            if table is None or not known_columns(table._meta, [*names.ID, str(naming.key)]):
                continue
        if is_lazy(table):
            if isinstance(table._meta, pd.Index):
                table = table.to_frame(index=False, name="tuple_id")
            label = "Looking through the records"
            excerpts[number] = Excerpt.of(table.to_delayed(), find_rows, label)
    return excerpts


def _read_record_excerpts(
    records: Any, excerpts: dict[int, Excerpt], naming: Naming, pairs: PairTable
) -> Records:
    """Run the in-memory reader on the records, with each excerpt in the place of its table."""
    originals = member_tables(records)
    if excerpts:
        tables = [
            excerpts[number].rows if number in excerpts else table
            for number, table in enumerate(originals)
        ]
        if isinstance(records, Mapping):
            records = dict(zip(records, tables, strict=True))
        else:
            records = tables if isinstance(records, list | tuple) else tables[0]
    pair_ids = None if pairs.only_source else pairs.tuple_ids
    try:
        read = read_records(records, naming, pair_ids, originals=originals)
    except DataError as error:
        # The error counts only the offenders in the excerpts.
        if excerpts and error.check == SHARED_IDS:
            rule = f"{error.rule}. One shared id is {error.offenders[0]!r}"
            raise replace(error, rule=rule, offenders=(), count=0) from None
        reader = partial(Records.of, naming=naming, other_ids=pair_ids, of_result=False)
        for excerpt in excerpts.values() if error.check else ():
            counted = refusal(excerpt.read, reader)
            if counted and is_same_fault(counted, error):
                raise counted.within(IN_RECORDS) from None
        raise
    assert read is not None
    return read
