"""Parquet files: written atomically with checksums and a format version, and read with both."""

import json
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from pdeval import limits
from pdeval.arrays import ids
from pdeval.errors import DataError, refuse_above
from pdeval.io import footer
from pdeval.io.files import FilePath, replacing
from pdeval.model.rules import ID_COLUMNS

FORMAT_VERSION = 1
_KEY = b"pdeval"
_FORMAT = ds.ParquetFileFormat(
    default_fragment_scan_options=ds.ParquetFragmentScanOptions(page_checksum_verification=True)
)


@contextmanager
def undamaged() -> Iterator[None]:
    """Turn whatever Arrow raises on a broken file into a DataError."""
    try:
        yield
    except (DataError, MemoryError, PermissionError):
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        raise DataError(
            f"It is truncated, corrupted or not Parquet ({str(error).strip()[:200]})",
            "Restore it from a copy, or write it again.",
        ) from None


def open_dataset(path: Path) -> ds.FileSystemDataset:
    """Open a file or folder, and check each file's format version."""
    with undamaged():
        dataset = ds.dataset(path, format=_FORMAT, partitioning="hive")
        if not dataset.files:
            raise DataError("The folder holds no file")
        columns = set(next(dataset.get_fragments()).physical_schema.names)
        for file in dataset.get_fragments():
            _check_footer(file.path, file.metadata.metadata or {})
            if set(file.physical_schema.names) != columns:
                raise DataError(
                    f"{file.path} has other columns than {dataset.files[0]}",
                    "Keep the files of one table in a folder.",
                )
    return dataset


def count_rows(dataset: ds.FileSystemDataset) -> int:
    """Count rows from the footers."""
    return sum(file.metadata.num_rows for file in dataset.get_fragments())


def read_frame(path: Path, choose: Callable[[list[str]], list[str]] = list) -> pd.DataFrame:
    """Read any Parquet table, or the columns that `choose` picks from its own."""
    dataset = open_dataset(path)
    columns = choose(dataset.schema.names)
    with undamaged():
        rows = count_rows(dataset)
        refuse_above(
            limits.PARQUET_CELLS,
            rows * len(columns),
            "It holds {} cells",
            "Use pdeval.scan_parquet, which works through it in parts.",
        )
        table = dataset.to_table(None if columns == dataset.schema.names else columns)
        if table.num_rows != rows:
            raise ValueError(f"{table.num_rows:,} rows where its footer says {rows:,}")
        frame = to_pandas(table)
        if _KEY in (table.schema.metadata or {}):
            frame = frame.astype(_lost_dtypes(table.schema, frame))
    return frame


def to_pandas(table: pa.Table) -> pd.DataFrame:
    """Convert a table. Integers with nulls do not pass through floats, which would round ids."""
    return table.to_pandas(integer_object_nulls=True)


def write_parts(parts: Iterable[pd.DataFrame], path: FilePath) -> None:
    """Write frames with the same columns as one file."""
    tables = map(_to_arrow, parts)
    first = next(tables)
    stamp = json.dumps({"format_version": FORMAT_VERSION})
    schema = first.schema.with_metadata({**first.schema.metadata, _KEY: stamp})
    with replacing(path) as file:
        with pq.ParquetWriter(file, schema, write_page_checksum=True) as writer:
            for table in chain([first], tables):
                writer.write_table(table.cast(schema), row_group_size=1_000_000)
            writer.add_key_value_metadata({footer.KEY: footer.BLANK})
        footer.seal(file)


def _check_footer(path: str, keys: dict[bytes, bytes]) -> None:
    """Check the version and the checksum. Other tools write neither."""
    version = json.loads(keys[_KEY])["format_version"] if _KEY in keys else FORMAT_VERSION
    if version > FORMAT_VERSION:
        raise DataError(
            f"It has format version {version}, and this pdeval reads up to {FORMAT_VERSION}",
            "Upgrade pdeval.",
        )
    if footer.KEY in keys:
        with open(path, "rb") as file:
            if not footer.is_intact(file, keys[footer.KEY]):
                raise ValueError(f"the footer of {Path(path).name} fails its checksum")


def _to_arrow(frame: pd.DataFrame) -> pa.Table:
    # Parquet has one type for a column, so ids that mix integers and text are stored as text.
    plain = {
        name: ids.to_series(ids.as_ids(frame[name], name)).to_numpy(dtype=object)
        for name in ID_COLUMNS
        if name in frame and frame[name].dtype == object
    }
    frame = frame.assign(**{k: pd.Series(v, frame.index, dtype=object) for k, v in plain.items()})
    try:
        return pa.Table.from_pandas(frame)
    except (pa.ArrowException, OverflowError) as error:
        raise DataError(
            f"A column cannot be stored in Parquet: {error.args[-1]}",
            "Give it one type, or drop it.",
        ) from None


def _lost_dtypes(schema: pa.Schema, frame: pd.DataFrame) -> dict[str, str]:
    """Name the dtypes that Arrow does not restore by itself."""
    stored = {
        column["name"]: "category"
        if column["pandas_type"] == "categorical"
        else column["numpy_type"]
        for column in (schema.pandas_metadata or {}).get("columns", [])
    }
    return {name: stored[name] for name in frame if stored.get(name) in ("category", "object")}
