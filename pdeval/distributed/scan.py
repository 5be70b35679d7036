"""Open a Parquet or CSV table as a Dask frame, in partitions that a worker can hold.

`io.parquet_slices` and `io.text_blocks` cut the files and read the pieces. Each piece becomes one
partition.
"""

import uuid
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from pdeval import limits
from pdeval.distributed.engine import Engine, keeping_objects
from pdeval.errors import DataError, require
from pdeval.io import parquet, parquet_slices, text_blocks
from pdeval.io.cells import NeedsWholeFileError
from pdeval.io.files import FilePath, reading
from pdeval.io.tables import is_parquet

_DELIMITED_SUFFIXES = (".csv", ".tsv", ".txt")


def scan_parquet(path: FilePath) -> Any:
    """Open a Parquet file or folder of any size as a Dask frame, without reading it yet.

    The format version is checked at once. Checksums and the rules of the format are checked when
    the frame is used.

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
        return _scan_parquet(source)


def scan_table(path: FilePath) -> Any:
    """Open Parquet or delimited text as a Dask frame. Return None if it must be read whole."""
    with reading(path) as source:
        if is_parquet(source):
            return _scan_parquet(source)
        files = sorted(source.glob("[!_.]*.csv*")) if source.is_dir() else [source]
        if files and all(file.suffix.lower() in _DELIMITED_SUFFIXES for file in files):
            return _scan_text(files)
        return None


def _scan_parquet(path: Path) -> Any:
    dataset = parquet.open_dataset(path.resolve())
    slices = list(parquet_slices.cut(dataset))
    empty = parquet_slices.empty_frame(dataset.schema, slices)
    return _dask_frame(parquet_slices.read_slice, slices, empty, schema=dataset.schema)


def _scan_text(files: list[Path]) -> Any:
    map_blocks = partial(Engine.for_rows(0).each, f"Reading {files[0].name}")
    try:
        blocks, layout = text_blocks.describe_blocks(files, map_blocks)
    except NeedsWholeFileError:
        return None
    except DataError:
        # Reading the file whole gives the same error, with the right line numbers and counts.
        if sum(file.stat().st_size for file in files) <= limits.TEXT_BYTES:
            return None
        raise
    empty = text_blocks.read_block(blocks[0].header_only(), layout)
    return _dask_frame(text_blocks.read_block, blocks, empty, layout=layout)


def _dask_frame(
    read: Callable[..., pd.DataFrame], pieces: Sequence[Any], empty: pd.DataFrame, **options: Any
) -> Any:
    """Make a Dask frame with the columns of `empty`, and a partition for each piece of a table."""
    import dask.dataframe as dd

    with keeping_objects():
        if not pieces:
            return dd.from_pandas(empty, npartitions=1)
        # Dask would reuse an earlier scan of the same path, though the file may have changed since.
        label = f"scan-{uuid.uuid4().hex}"
        return dd.from_map(read, pieces, meta=empty, enforce_metadata=False, label=label, **options)
