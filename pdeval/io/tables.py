"""One reader for tables in any supported file format."""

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
    """What Splink's calls return."""

    def as_pandas_dataframe(self) -> pd.DataFrame:
        """Load it."""


# Whatever `as_frame` reads. Lists, sets, arrays and dicts may hold rows, ids or several tables.
Table: TypeAlias = pd.DataFrame | pd.Series | FilePath | ArrowStream | SplinkFrame | Iterable[Any]
SUFFIXES = (".csv", ".tsv", ".gz", *JSON, *EXCEL, *PARQUET)
_MOST_COLUMNS, _MOST_SOURCES = 10_000, 20


def read_table(
    path: FilePath, *, sheet: str | None = None, encoding: str | None = None
) -> pd.DataFrame:
    """Read a CSV, TSV, JSON, xlsx or Parquet table without altering its ids.

    Known column names get their usual spelling, and probabilities become numbers. In text files
    and workbooks, title rows and empty rows are passed over, and a column becomes integers only
    if they print back as the same text: ``007`` and ``NA`` stay as they are.

    Parameters
    ----------
    path : str or path-like
        The format follows from the ending: ``.parquet`` (or a folder), ``.xlsx``, ``.json`` or
        ``.jsonl`` with an object for each row, and otherwise text that is delimited by commas,
        semicolons, tabs or bars. Text may end in ``.gz``, and Spark's folder of it is one table.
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
    """Do what `as_frame` does, but turn a path into a `TableFile`, which has read nothing yet."""
    if isinstance(table, str | os.PathLike):
        return table if isinstance(table, TableFile) else TableFile(table)
    return as_frame(table)


def head_of(table: Any) -> Any:
    """Return the first rows of a `TableFile`, and anything else as it is."""
    return table.head if isinstance(table, TableFile) else table


def as_frame(table: Any) -> Any:
    """Turn a path, another library's table, or a list of tables into one pandas frame.

    Anything else is returned as it is. Nothing is imported for this: Arrow, Polars and DuckDB
    offer Arrow's stream interface, and Splink's frames a method.
    """
    if isinstance(table, pd.DataFrame | pd.Series):
        return table
    if isinstance(table, str | os.PathLike):
        return opened(table).read()
    if are_tables(table):
        return pd.concat(map(as_frame, table))
    if is_plain_table(table):
        return pd.DataFrame(table)
    if isinstance(table, np.ndarray) and (named := table.dtype.names):
        fields = [table[name] for name in named]
        fields = [np.char.decode(one) if one.dtype.kind == "S" else one for one in fields]
        if any(field.ndim > 1 for field in fields):
            return list(zip(*fields, strict=True))  # dedupe's scores, as ((a, b), score).
        return pd.DataFrame(dict(zip(named, fields, strict=True)))
    if isinstance(table, pa.Array):
        table = pa.chunked_array([table])
    elif hasattr(type(table), "collect_schema") and hasattr(type(table), "collect"):
        table = table.collect()  # A lazy frame of Polars.
    elif hasattr(type(table), "as_pyarrow_table"):
        table = table.as_pyarrow_table()
    elif hasattr(type(table), "as_pandas_dataframe"):
        return table.as_pandas_dataframe()
    if hasattr(type(table), "get_columns"):
        # One by one, since Arrow refuses a whole frame of Polars for a type that it lacks.
        return pd.DataFrame({one.name: parquet.to_series(one) for one in table.get_columns()})
    if hasattr(type(table), "__arrow_c_stream__"):
        if pa.types.is_struct((stream := pa.chunked_array(table)).type):
            return parquet.to_pandas(pa.Table.from_struct_array(stream))
        return parquet.to_series(stream)
    return table


def is_plain_table(table: Any) -> bool:
    """Tell a list of rows as dicts, or a dict of columns, by a key that names ids."""
    is_rows = isinstance(table, list) and bool(table) and isinstance(table[0], Mapping)
    first = table[0] if is_rows else table
    if not isinstance(first, Mapping) or len(first) > _MOST_COLUMNS:
        return False
    named = [key for key in first if names.usual(key) in names.IDENTIFIERS]
    return is_rows or (bool(named) and pd.api.types.is_list_like(first[named[0]]))


def are_tables(values: Any) -> bool:
    """Tell a list of tables from one of ids, which may be text, or of clusters or pairs."""
    if not isinstance(values, list | tuple) or not values:
        return False
    return all(isinstance(one, os.PathLike) or hasattr(type(one), "columns") for one in values)


def as_frames(tables: Any) -> list[Any]:
    """Read one or several tables, in a list or a dict, and keep them apart."""
    if isinstance(tables, Mapping) and not is_plain_table(tables):
        tables = tables.values()
    elif not isinstance(tables, list | tuple | Iterator | ValuesView):
        tables = [tables]
    return [as_frame(table) for table in tables]


def may_name_sources(head: pd.Series) -> bool:
    """Tell whether a column starts with a few distinct texts or integers, and no blank."""
    is_plain = pd.api.types.infer_dtype(head) in ("string", "integer", "categorical")
    return is_plain and not head.hasnans and head.nunique() <= _MOST_SOURCES
