"""Parquet as a Dask frame with partitions of a size that workers can hold."""

import uuid
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from pdeval import limits
from pdeval.distributed.engine import keeping_objects
from pdeval.distributed.text_scan import scan_text
from pdeval.errors import require
from pdeval.io import names, parquet
from pdeval.io.cells import spell_usually
from pdeval.io.files import FilePath, reading
from pdeval.io.tables import is_parquet

_DELIMITED = (".csv", ".tsv", ".txt")


@dataclass(frozen=True)
class _Piece:
    """Some rows of some row groups, with their part of any range index."""

    file: ds.ParquetFileFragment
    start: int
    stop: int
    index_name: str | None
    index: range


def scan_parquet(path: FilePath) -> Any:
    """Open a Parquet file or folder of any size as a Dask frame, without reading it yet.

    Format versions are checked now; checksums and the rules of the format when it is used.

    Parameters
    ----------
    path : str or path-like
        A result or a gold standard. With a ``Client``, the workers must see it at this path.

    Returns
    -------
    dask.dataframe.DataFrame

    Examples
    --------
    >>> import pdeval
    >>> int(pdeval.scan_parquet("data/paper_example.parquet").dedup.describe()["tuples"])
    10
    """
    require("dask.dataframe", "dask")
    with reading(path) as source:
        return _scan(source)


def scan_table(path: FilePath) -> Any:
    """Open Parquet or delimited text as a Dask frame; return None for what must be read whole."""
    with reading(path) as source:
        if is_parquet(source):
            return _scan(source)
        files = sorted(source.glob("[!_.]*.csv*")) if source.is_dir() else [source]
        is_text = bool(files) and all(file.suffix.lower() in _DELIMITED for file in files)
        return scan_text(files) if is_text else None


def _scan(path: Path) -> Any:
    """Cut a file or folder into partitions, along row groups where those are small enough."""
    import dask.dataframe as dd

    dataset = parquet.open_dataset(path.resolve())
    pieces = []
    for file in dataset.get_fragments():
        rows, row_groups, before = 0, [], 0
        name, numbered = _range_index(file)
        for row_group in file.row_groups:
            row_groups.append(row_group.id)
            rows += row_group.num_rows
            if rows >= limits.PARTITION_ROWS // 2 or row_group.id == file.num_row_groups - 1:
                count = max(round(rows / limits.PARTITION_ROWS), 1)
                edges = [rows * at // count for at in range(count + 1)]
                subset = file.subset(row_group_ids=row_groups)
                pieces += [
                    _Piece(subset, start, stop, name, numbered[before + start : before + stop])
                    for start, stop in pairwise(edges)
                ]
                rows, row_groups, before = 0, [], before + rows
    meta = _to_frame(dataset.schema.empty_table())
    if pieces and pieces[0].index_name:
        meta[pieces[0].index_name] = np.zeros(0, dtype=np.int64)
    with keeping_objects():
        if not pieces:
            return dd.from_pandas(meta, npartitions=1)
        # Dask takes equal arguments for the same frame, and a path may have been written anew.
        label = f"scan-{uuid.uuid4().hex}"
        return dd.from_map(
            _read, pieces, schema=dataset.schema, meta=meta, enforce_metadata=False, label=label
        )


def _range_index(file: ds.ParquetFileFragment) -> tuple[str | None, range]:
    """Find ids that pandas stored as a named range, which is in the footer and in no column."""
    schema = file.physical_schema
    for index in (schema.pandas_metadata or {}).get("index_columns", []):
        if isinstance(index, dict) and (name := names.usual(index["name"])):
            numbered = range(index["start"], index["stop"], index["step"])
            # As for pandas, the range is void in a copy that has other rows.
            if name not in spell_usually(schema.names) and len(numbered) == file.metadata.num_rows:
                return name, numbered
    return None, range(0)


def _read(piece: _Piece, schema: pa.Schema, columns: list[str] | None = None) -> pd.DataFrame:
    """Read rows `start` to `stop` of some row groups, holding little else at a time."""
    file, start, stop = piece.file, piece.start, piece.stop
    stored = dict(zip(spell_usually(schema.names), schema.names, strict=True))
    wanted = None if columns is None else [stored[name] for name in columns if name in stored]
    with reading(file.path), parquet.undamaged():
        scanner = file.scanner(schema, columns=wanted, batch_readahead=1, use_threads=False)
        batches, seen = [], 0
        for batch in scanner.to_batches():
            if seen + len(batch) > start:
                batches.append(batch[max(start - seen, 0) : stop - seen])
            seen += len(batch)
            if seen >= stop:
                break
        if seen < stop:
            raise ValueError(f"{seen:,} rows where its footer says {stop:,}")
        frame = _to_frame(pa.Table.from_batches(batches, scanner.projected_schema))
    if piece.index_name:
        frame[piece.index_name] = np.arange(piece.index.start, piece.index.stop, piece.index.step)
    return frame if columns is None else frame[columns]


def _to_frame(table: pa.Table) -> pd.DataFrame:
    # An index without a name means nothing to the long format, and is not read.
    index = (table.schema.pandas_metadata or {}).get("index_columns", [])
    unnamed = [name for name in table.column_names if name in index and name.startswith("__index")]
    table = table.drop_columns(unnamed).replace_schema_metadata()
    return parquet.to_pandas(table.rename_columns(spell_usually(table.column_names)))
