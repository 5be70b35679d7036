"""Read Parquet files and folders, and write Parquet files that show any damage.

A file that pdeval writes has a checksum on each page of data, and in its footer a format version
and a checksum of the footer itself. Reading verifies whichever of these a file has, so the files
of other tools open too. `to_pandas` and `to_series` also serve for Arrow data from any source.
"""

import base64
import json
import os
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from glob import glob
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq

from pdeval import limits
from pdeval.arrays import ids
from pdeval.errors import DataError, refuse_above
from pdeval.io import names
from pdeval.io.cells import with_usual_names
from pdeval.io.coded import EVERYTHING, Gathering, Wanted, as_series
from pdeval.io.files import FilePath, replacing
from pdeval.io.numbers import parse_numbers
from pdeval.model.rules import ID_COLUMNS
from pdeval.progress import step

FORMAT_VERSION = 1
# How many first rows of a table are looked at to decide how to read all of it.
HEAD_ROWS = 1000
_ROW_GROUP_ROWS = 1_000_000

# Keys in the footer. pandas keeps a frame's attrs under the same key.
_VERSION_KEY = b"pdeval"
_ATTRS_KEY = b"PANDAS_ATTRS"
_CHECKSUM_KEY = b"pdeval.footer"
# The footer's checksum is computed while this placeholder stands in its place.
_CHECKSUM_PLACEHOLDER = b"crc32:00000000"

_OTHER_SUFFIXES = (".csv", ".tsv", ".xlsx", ".txt", ".md", ".json", ".log")
# These mark a table of Delta, Hudi, Iceberg, Paimon or DuckLake. Their folders keep the files of
# overwritten and deleted rows, and only a log says which files count.
_TABLE_LOGS = (
    "_delta_log",
    ".hoodie",
    "metadata/[v0-9]*.metadata.json*",
    "snapshot/snapshot-*",
    "ducklake-*.parquet",
)
_INTEGER_OR_NULL = re.compile(r"0|-?[1-9][0-9]{0,17}|__HIVE_DEFAULT_PARTITION__")
# pandas notes these Arrow types in the footer, under names that it cannot parse again.
_UNPARSABLE_DTYPE = re.compile(r"(dictionary|extension|struct|map|\w*list)<|fixed_size_binary")

_FORMAT = ds.ParquetFileFormat(
    default_fragment_scan_options=ds.ParquetFragmentScanOptions(page_checksum_verification=True)
)
# A buffered stream would read still less for the head, but pyarrow 17 fails on some files then.
_HEAD_OPTIONS = ds.ParquetFragmentScanOptions(pre_buffer=False, page_checksum_verification=True)


@contextmanager
def undamaged() -> Iterator[None]:
    """Turn whatever Arrow raises on a broken file into a DataError."""
    try:
        yield
    except (DataError, MemoryError, PermissionError):
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError, TypeError) as error:
        rule = f"It is truncated, corrupted or not Parquet ({str(error).strip()[:200]})"
        fix = (
            "Restore the file from a copy, or write it again. If it has 128-bit integers, write "
            "them as text."
        )
        raise DataError(rule, fix) from None


def open_dataset(path: Path) -> ds.FileSystemDataset:
    """Open a file or folder, and check the footer of each file."""
    with undamaged():
        if path.is_dir():
            return _open_folder(path)
        dataset = ds.dataset(path, format=_FORMAT)
        _check_footer(next(dataset.get_fragments()))
        # A damaged column name fails only once it is decoded.
        _ = dataset.schema.names
        return dataset


def _open_folder(folder: Path) -> ds.FileSystemDataset:
    # When it is given a schema, Arrow only lists the files, and opens none.
    listing = ds.dataset(folder, pa.schema([]), format=_FORMAT)
    if not listing.files:
        raise DataError(
            "The folder holds no file",
            "Give the path of the table's file, or of the folder that holds its parts.",
        )
    _refuse_table_with_log(listing.files)
    files = list(listing.get_fragments())
    for file in files:
        if Path(file.path).suffix.lower() in _OTHER_SUFFIXES:
            fix = (
                "If this file holds rows of the table, convert it to Parquet. Otherwise, move it "
                "out of the folder."
            )
            raise DataError(f"{file.path} is not a Parquet file", fix)
        _check_footer(file)

    file_schema = _common_schema(files)
    key_schema = _partition_schema(folder, listing.files, set(file_schema.names))
    partitioning = ds.partitioning(key_schema, flavor="hive") if key_schema else None
    schema = pa.schema([*file_schema, *key_schema], file_schema.metadata)
    return ds.dataset(folder, schema, format=_FORMAT, partitioning=partitioning)


def _refuse_table_with_log(paths: list[str]) -> None:
    """Refuse files that lie anywhere below a folder with one of the `_TABLE_LOGS`."""
    folders = {folder for path in paths for folder in Path(os.path.abspath(path)).parents}
    for folder in folders:
        if logs := [log for pattern in _TABLE_LOGS for log in glob(pattern, root_dir=folder)]:
            raise DataError(
                f"{folder / logs[0]} shows that the table has a log of changes, so its Parquet "
                "files may still hold deleted or outdated rows",
                "Load the table with a reader for its format, such as Delta or Iceberg, and pass "
                "the loaded table.",
            )


def _common_schema(files: list[ds.ParquetFileFragment]) -> pa.Schema:
    """Find types that hold every file's values. Arrow would cast them all to those of the first."""
    schema = files[0].physical_schema
    for file in files[1:]:
        if set(file.physical_schema.names) != set(schema.names):
            fix = "All files in the folder must be parts of one table. Move any other files out."
            raise DataError(f"{file.path} has other columns than {files[0].path}", fix)
        if file.physical_schema.equals(schema):
            continue
        try:
            schemas = [_value_types(schema), _value_types(file.physical_schema)]
            schema = pa.unify_schemas(schemas, promote_options="permissive")
        except pa.ArrowException as error:
            rule = f"{file.path} has other types than {files[0].path} ({error})"
            raise DataError(
                rule, "Write the files again, so that each column has the same type in all of them."
            ) from None
    return schema


def _value_types(schema: pa.Schema) -> pa.Schema:
    """Reduce a schema to its types, without dictionary encoding and without pandas' metadata."""
    return pa.schema(
        (field.name, field.type.value_type if pa.types.is_dictionary(field.type) else field.type)
        for field in schema
    )


def _partition_schema(folder: Path, paths: list[str], file_columns: set[str]) -> pa.Schema:
    """Find the columns that are stored only in the names of key=value folders below `folder`."""
    values_by_key: dict[str, list[str]] = {}
    for path in paths:
        for folder_name in Path(os.path.relpath(path, folder)).parent.parts:
            key, equals_sign, value = folder_name.partition("=")
            key = unquote(key)
            if equals_sign and key not in file_columns:
                values_by_key.setdefault(key, []).append(value)
    return pa.schema({key: _partition_type(key, values) for key, values in values_by_key.items()})


def _partition_type(key: str, values: list[str]) -> pa.DataType:
    """Choose the type of a partition column. Left to itself, Arrow would read the id 007 as 7."""
    if names.usual(key) in names.NUMBERS and not np.isnan(parse_numbers(pd.Series(values))).any():
        return pa.float64()
    if key == "sampled" and {value.lower() for value in values} <= {"true", "false"}:
        return pa.bool_()
    if all(_INTEGER_OR_NULL.fullmatch(value) for value in values):
        return pa.int64()
    return pa.string()


def _check_footer(file: ds.ParquetFileFragment) -> None:
    """Check the format version and the footer's checksum, if the file has them."""
    metadata = file.metadata.metadata or {}
    if _VERSION_KEY in metadata:
        version = json.loads(metadata[_VERSION_KEY])["format_version"]
        if version > FORMAT_VERSION:
            rule = (
                f"It has format version {version}, but this release of pdeval only reads versions "
                f"up to {FORMAT_VERSION}"
            )
            raise DataError(rule, "Upgrade pdeval.")

    # When Arrow copies one of our files, the copy has a new footer with the old checksum. It can be
    # recognized because it also has that checksum in its Arrow schema, which our files do not.
    if _CHECKSUM_KEY not in metadata:
        return
    if _CHECKSUM_KEY in base64.b64decode(metadata.get(b"ARROW:schema", b"")):
        return
    checksum = metadata[_CHECKSUM_KEY]
    with open(file.path, "rb") as stream:
        before, _, after = _read_footer(stream).rpartition(checksum or _CHECKSUM_PLACEHOLDER)
    if _checksum_of(before + _CHECKSUM_PLACEHOLDER + after) != checksum:
        raise ValueError(f"the footer of {Path(file.path).name} fails its checksum")


def _read_footer(stream: BinaryIO) -> bytes:
    """Read from the start of the footer to the end of the file."""
    # A file ends with its footer, four bytes that give the footer's length, and four fixed bytes.
    stream.seek(-8, os.SEEK_END)
    footer_bytes = int.from_bytes(stream.read(4), "little")
    stream.seek(-8 - footer_bytes, os.SEEK_END)
    return stream.read()


def _checksum_of(footer: bytes) -> bytes:
    return b"crc32:%08x" % zlib.crc32(footer)


def count_rows(dataset: ds.FileSystemDataset) -> int:
    """Count a table's rows from its footers."""
    return sum(file.metadata.num_rows for file in dataset.get_fragments())


def read_head(path: Path) -> tuple[pd.DataFrame, int]:
    """Return the first rows of a table, and how many rows it has in all."""
    dataset = open_dataset(path)
    with undamaged():
        head = dataset.head(
            HEAD_ROWS,
            batch_size=HEAD_ROWS,
            batch_readahead=0,
            fragment_readahead=0,
            fragment_scan_options=_HEAD_OPTIONS,
        )
        return _restore_frame(head), count_rows(dataset)


def read_frame(path: Path, wanted: Wanted = EVERYTHING) -> pd.DataFrame:
    """Read a whole table. `wanted` names known columns by their usual spelling."""
    dataset = open_dataset(path)
    with undamaged():
        schema = dataset.schema
        wanted = wanted.renamed(
            dict(zip(with_usual_names(schema.names), schema.names, strict=True))
        )
        column_names = [name for name in schema.names if name not in wanted.skip]
        n_rows = count_rows(dataset)
        fix = "Use pdeval.scan_parquet, which works through it in parts."
        refuse_above(limits.PARQUET_CELLS, n_rows * len(column_names), "It holds {} cells", fix)

        gathering = Gathering(schema.names, wanted)
        with step(f"Reading {path.name}", n_rows) as progress:
            for batch in _row_groups(dataset, column_names if wanted.skip else None):
                gathering.add(batch)
                progress.done += len(batch)
        if progress.done != n_rows:
            raise ValueError(f"{progress.done:,} rows where its footer says {n_rows:,}")
        columns = gathering.finish()

        # Codes and scores no longer have the types that pandas noted for them in the footer.
        converted = {
            name: as_series(columns.pop(name))
            for name in column_names
            if gathering.is_coded(name) or name in wanted.scores
        }
        frame = _restore_frame(pa.table(columns, metadata=schema.metadata))
    if not converted:
        return frame
    return pd.DataFrame(converted | dict(frame.reset_index(drop=True).items()), copy=False)


def _row_groups(dataset: ds.FileSystemDataset, columns: list[str] | None) -> Iterator[pa.Table]:
    """Yield at least one table, a row group at a time. Arrow's scanner would read far ahead."""
    if not count_rows(dataset):
        yield dataset.schema.empty_table()
        return
    for file in dataset.get_fragments():
        for row_group in file.split_by_row_group():
            yield row_group.to_table(dataset.schema, columns)


def _restore_frame(table: pa.Table) -> pd.DataFrame:
    """Convert a stored table, with its attrs, and with its exact dtypes if pdeval wrote it."""
    metadata = table.schema.metadata or {}
    frame = to_pandas(table)
    if _VERSION_KEY in metadata:
        # Arrow does not always restore these two dtypes by itself.
        dtypes = {}
        for column in (table.schema.pandas_metadata or {}).get("columns", []):
            if column["pandas_type"] == "categorical":
                dtypes[column["name"]] = "category"
            elif column["numpy_type"] == "object":
                dtypes[column["name"]] = "object"
        frame = frame.astype({name: dtypes[name] for name in frame if name in dtypes})
    frame.attrs = frame.attrs or json.loads(metadata.get(_ATTRS_KEY, "{}"))
    return frame


def to_pandas(table: pa.Table) -> pd.DataFrame:
    """Convert a table. Integers with nulls do not pass through floats, which would round ids."""
    table = _without_unparsable_dtypes(table)
    for index, field in enumerate(table.schema):
        column = ids.with_uuids_as_text(table[index])
        if column.type != field.type:
            table = table.set_column(index, field.name, column)
    try:
        return table.to_pandas(integer_object_nulls=True)
    except (pa.ArrowException, ValueError, OverflowError):
        columns = [to_series(column) for column in table.columns]
        return pd.concat(columns, axis=1).set_axis(table.column_names, axis=1)


def _without_unparsable_dtypes(table: pa.Table) -> pa.Table:
    metadata = table.schema.pandas_metadata or {"columns": []}
    unparsable = [
        column
        for column in metadata["columns"]
        if _UNPARSABLE_DTYPE.match(str(column["numpy_type"]))
    ]
    if not unparsable:
        return table
    for column in unparsable:
        column["numpy_type"] = "object"
    return table.replace_schema_metadata({b"pandas": json.dumps(metadata)})


def to_series(column: Any) -> pd.Series:
    """Convert a column of Arrow or Polars. No type is refused, as the column may never be used."""
    try:
        return pa.chunked_array(column).to_pandas(integer_object_nulls=True)
    except pa.ArrowException:
        values = column.to_pylist() if isinstance(column, pa.ChunkedArray) else column.to_list()
        return pd.Series(values, dtype=object)
    except (ValueError, OverflowError):
        # Python cannot hold some values, such as a date past the year 9999, so they stay in Arrow.
        return pd.Series(pd.arrays.ArrowExtensionArray(pa.chunked_array(column)))


def write_parts(parts: Iterable[pd.DataFrame], path: FilePath) -> None:
    """Write one or more frames with the same columns as one file."""
    if Path(path).suffix.lower() in _OTHER_SUFFIXES:
        raise DataError(
            f"The output is Parquet, but the name {path} has the ending of another kind of file",
            "Use a name that ends in .parquet.",
        )
    tables = (_to_arrow(part) for part in parts)
    first_table = next(tables)
    version = json.dumps({"format_version": FORMAT_VERSION})
    schema = first_table.schema.with_metadata(
        {**first_table.schema.metadata, _VERSION_KEY: version}
    )
    with replacing(path) as stream:
        with pq.ParquetWriter(stream, schema, write_page_checksum=True) as writer:
            for table in chain([first_table], tables):
                writer.write_table(table.cast(schema), row_group_size=_ROW_GROUP_ROWS)
            writer.add_key_value_metadata({_CHECKSUM_KEY: _CHECKSUM_PLACEHOLDER})
        # The footer exists only once the writer is closed, so its checksum is filled in afterwards.
        footer = _read_footer(stream)
        stream.seek(footer.rindex(_CHECKSUM_PLACEHOLDER) - len(footer), os.SEEK_END)
        stream.write(_checksum_of(footer))


def _to_arrow(frame: pd.DataFrame) -> pa.Table:
    # A Parquet column has one type, so ids that mix integers and text are all stored as text.
    uniform_ids = {}
    for name in ID_COLUMNS:
        if name in frame and frame[name].dtype == object:
            values = ids.to_series(ids.as_ids(frame[name], name)).to_numpy(object)
            uniform_ids[name] = pd.Series(values, frame.index, dtype=object)
    frame = frame.assign(**uniform_ids)

    # The attrs are stored here and not by Arrow, so that those which are not JSON become text.
    attrs = json.dumps(frame.attrs, default=str)
    frame.attrs = {}
    try:
        table = pa.Table.from_pandas(frame)
        return table.replace_schema_metadata({**table.schema.metadata, _ATTRS_KEY: attrs})
    except (pa.ArrowException, OverflowError, UnicodeEncodeError) as error:
        rule = f"A column cannot be stored in Parquet: {error.args[-1]}"
        raise DataError(
            rule,
            "Convert the column to a single type, and make sure that any text in it is valid. Or "
            "drop the column.",
        ) from None
