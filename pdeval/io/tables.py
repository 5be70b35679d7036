"""Turn whatever a user passes as a table into a pandas frame.

That may be a path, a table of Arrow, Polars, DuckDB or Splink, a NumPy record array, a list of
dicts, a dict of columns, or a list of tables. `table_file` reads the files.
"""

import os
from collections.abc import Iterable, Iterator, Mapping, ValuesView
from typing import Any, Protocol, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa

from pdeval.io import names, parquet
from pdeval.io.files import FilePath
from pdeval.io.parquet import HEAD_ROWS as HEAD_ROWS
from pdeval.io.table_file import EXCEL, JSON, PARQUET, TableFile
from pdeval.io.table_file import is_parquet as is_parquet


class ArrowStream(Protocol):
    """A table of Arrow, Polars, DuckDB, or any library that offers Arrow's stream interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class SplinkFrame(Protocol):
    """The table that Splink's calls return, which may still be in its database."""

    def as_pandas_dataframe(self) -> pd.DataFrame:
        """Load the table into memory."""


# Whatever `as_frame` reads. Lists, sets, arrays and dicts may hold rows, ids or several tables.
Table: TypeAlias = pd.DataFrame | pd.Series | FilePath | ArrowStream | SplinkFrame | Iterable[Any]
SUFFIXES = (".csv", ".tsv", ".gz", *JSON, *EXCEL, *PARQUET)
# A dict with more keys than this maps ids to values, and is not searched for column names.
_MAX_COLUMNS = 10_000
# A column with more distinct values than this does not say which table each record comes from.
_MAX_SOURCES = 20


def read_table(
    path: FilePath, *, sheet: str | None = None, encoding: str | None = None
) -> pd.DataFrame:
    """Read a CSV, TSV, JSON, xlsx or Parquet table without altering its ids.

    Known column names get their usual spelling, so "Unique ID" becomes ``unique_id``. Probabilities
    become numbers. In text files and workbooks, title rows and empty rows are skipped, and a column
    becomes integers only if that changes none of its text. For example, ``007`` and ``NA`` stay as
    they are.

    Parameters
    ----------
    path : str or path-like
        The format follows from the ending: ``.parquet`` (or a folder), ``.xlsx``, ``.json`` or
        ``.jsonl`` with an object for each row, and otherwise text that is delimited by commas,
        semicolons, tabs or bars. A text file may be compressed, with the further ending ``.gz``. A
        folder of text files that Spark wrote is read as one table.
    sheet : str, optional
        The sheet of a workbook that has several tables.
    encoding : str, optional
        The encoding of text that is not UTF-8, UTF-16 with a byte order mark, or Windows-1252.

    Returns
    -------
    pandas.DataFrame

    Examples
    --------
    >>> import pdeval
    >>> pdeval.read_table("data/gold.csv").columns.tolist()
    ['unique_id', 'entity_id']
    """
    return TableFile(path, sheet, encoding).read()


def opened(table: Any) -> Any:
    """Turn a path into a `TableFile`, which has read nothing yet, and other tables into frames."""
    if isinstance(table, TableFile):
        return table
    if isinstance(table, str | os.PathLike):
        return TableFile(table)
    return as_frame(table)


def head_of(table: Any) -> Any:
    """Return the first rows of a `TableFile`, and anything else as it is."""
    return table.head if isinstance(table, TableFile) else table


def as_frame(table: Any) -> Any:
    """Turn a path, another library's table, or a list of tables into one pandas frame.

    Another library's single column becomes a Series. Anything else is returned as it is.
    """
    if isinstance(table, pd.DataFrame | pd.Series):
        return table
    if isinstance(table, str | os.PathLike):
        return opened(table).read()
    if are_tables(table):
        return pd.concat([as_frame(part) for part in table])
    if is_plain_table(table):
        return pd.DataFrame(table)
    if isinstance(table, np.ndarray) and table.dtype.names:
        return _from_record_array(table)
    return _from_other_library(table)


def _from_record_array(array: Any) -> pd.DataFrame | list[tuple[Any, ...]]:
    columns = {name: array[name] for name in array.dtype.names}
    for name, column in columns.items():
        if column.dtype.kind == "S":
            columns[name] = np.char.decode(column)
    # dedupe's scores have both ids in one field. They become a list of ((a, b), score).
    if any(column.ndim > 1 for column in columns.values()):
        return list(zip(*columns.values(), strict=True))
    return pd.DataFrame(columns)


def _from_other_library(table: Any) -> Any:
    """Convert a table that is recognized by its methods, so that no library has to be imported."""
    if isinstance(table, pa.Array):
        table = pa.chunked_array([table])
    elif _class_has(table, "collect_schema") and _class_has(table, "collect"):  # Lazy Polars.
        table = table.collect()
    elif _class_has(table, "as_pyarrow_table"):  # Splink, where it offers Arrow.
        table = table.as_pyarrow_table()
    elif _class_has(table, "as_pandas_dataframe"):  # Splink otherwise.
        return table.as_pandas_dataframe()

    if _class_has(table, "get_columns"):
        # Polars is converted column by column, or one type that Arrow lacks would fail the frame.
        columns = table.get_columns()
        return pd.DataFrame({column.name: parquet.to_series(column) for column in columns})
    if _class_has(table, "__arrow_c_stream__"):
        stream = pa.chunked_array(table)
        if pa.types.is_struct(stream.type):
            return parquet.to_pandas(pa.Table.from_struct_array(stream))
        return parquet.to_series(stream)
    return table


def _class_has(value: object, attribute: str) -> bool:
    """Look in the class, because many tables also offer each of their columns as an attribute."""
    return hasattr(type(value), attribute)


def is_plain_table(table: Any) -> bool:
    """Tell whether this is a list of rows as dicts, or a dict of columns that has an id column."""
    if isinstance(table, list):
        return bool(table) and isinstance(table[0], Mapping) and len(table[0]) <= _MAX_COLUMNS
    if not isinstance(table, Mapping) or len(table) > _MAX_COLUMNS:
        return False
    id_keys = [key for key in table if names.usual(key) in names.IDENTIFIERS]
    return bool(id_keys) and pd.api.types.is_list_like(table[id_keys[0]])


def are_tables(values: Any) -> bool:
    """Tell whether this is a list of tables or path objects. Text in a list is taken for ids."""
    if not isinstance(values, list | tuple) or not values:
        return False
    return all(isinstance(value, os.PathLike) or _class_has(value, "columns") for value in values)


def as_frames(tables: Any) -> list[Any]:
    """Read one table, or a list or dict of tables, into a list with a frame for each."""
    if isinstance(tables, Mapping) and not is_plain_table(tables):
        tables = tables.values()
    elif not isinstance(tables, list | tuple | Iterator | ValuesView):
        tables = [tables]
    return [as_frame(table) for table in tables]


def may_name_sources(head: pd.Series) -> bool:
    """Tell from a column's first cells whether it may say which table each record comes from."""
    is_text_or_integer = pd.api.types.infer_dtype(head) in ("string", "integer", "categorical")
    return is_text_or_integer and not head.hasnans and head.nunique() <= _MAX_SOURCES
