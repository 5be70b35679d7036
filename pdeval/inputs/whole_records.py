"""The records as one table for the user's own computations, with every column that was given.

pdeval reads the fields of a text file as text, so that it shows them as they were written. To sum
or average them, columns of numbers and of True and False need their types.
"""

from collections.abc import Hashable
from itertools import accumulate, pairwise

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdeval.arrays import ids
from pdeval.inputs.records import GivenTable, Records
from pdeval.io import names
from pdeval.io.numbers import parse_numbers

SOURCE = "source_dataset"
# A number with a leading zero is a code, and a float cannot hold more than 15 digits.
_WHOLE = r"[+-]?(0|[1-9]\d{0,14})"
_WITH_POINT = rf"^({_WHOLE}(\.\d*)?|[+-]?\.\d+|{_WHOLE}(\.\d+[eE][+-]?|[eE][+-])\d+)$"
_WITH_COMMA = rf"^{_WHOLE}(,\d+)?$"
# In 9,500 and in 9.500, the mark may separate the thousands or start the decimals.
_MAY_BE_THOUSANDS = r"^[+-]?(\d+|[1-9]\d{0,2}[,.]\d{3})$"
_BLANKS = ["NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "."]
_FLAGS = {"true": True, "false": False}
_FIRST_CELLS = 100


def whole_table(records: Records) -> pd.DataFrame:
    """Stack the user's tables of records, with their ids and, if there are several, sources."""
    given_tables = records.given or [GivenTable(records.fields.reset_index(drop=True))]
    index_holds_ids = records.roles.get("id") == "the index"
    tables = [_with_index(given.table, index_holds_ids) for given in given_tables]

    untyped = [table for table, given in zip(tables, given_tables, strict=True) if given.from_text]
    key_names = records.roles.get("id"), records.roles.get("source")
    for name in dict.fromkeys(name for table in untyped for name in table):
        if name not in key_names and names.usual(name) not in (*names.IDENTIFIERS, *names.SOURCE):
            _retype([table for table in untyped if name in table], name)
    if records.container is None:
        return tables[0]

    for table, given, rows in zip(tables, given_tables, _row_ranges(tables), strict=True):
        if SOURCE in table:
            continue
        # A dict names each table's source. For a list, the ids have the sources that were found.
        sources = ids.sources(records.tuple_ids[rows]) if records.container is list else None
        if sources is None:
            table[SOURCE] = given.key
        else:
            table[SOURCE] = pa.array(sources[1]).take(sources[0]).to_pandas()
    shared_names = set.intersection(*(set(table) for table in tables))
    return pd.concat([_nullable(table, shared_names) for table in tables], ignore_index=True)


def _row_ranges(tables: list[pd.DataFrame]) -> list[slice]:
    """Return the rows that each table has when they are stacked."""
    bounds = accumulate(map(len, tables), initial=0)
    return [slice(start, stop) for start, stop in pairwise(bounds)]


def _with_index(table: pd.DataFrame, holds_ids: bool) -> pd.DataFrame:
    """Return a new frame, in which an index that has a name or holds the ids is a column."""
    flat = table.copy(deep=False)
    flat.index = pd.RangeIndex(len(flat))
    for level, name in enumerate(table.index.names):
        name = "tuple_id" if name is None and holds_ids else name
        if name is not None and name not in flat:
            flat[name] = table.index.get_level_values(level)
    return flat


def _retype(tables: list[pd.DataFrame], name: Hashable) -> None:
    """Give a column one type in all files: 12345 is text if another file has 01234."""
    columns = [table[name] for table in tables]
    if all(map(pd.api.types.is_numeric_dtype, columns)):
        return
    texts = [pa.array(column, from_pandas=True).cast(pa.string()) for column in columns]
    values = _parsed(pa.chunked_array(texts))
    for table, text, rows in zip(tables, texts, _row_ranges(tables), strict=True):
        if values is not None:
            table[name] = values.array[rows]
        elif pd.api.types.is_numeric_dtype(table[name]):
            table[name] = text.to_pandas()


def _parsed(text: pa.ChunkedArray) -> pd.Series | None:
    """Read cells that are all numbers, or all True and False; None for any others."""
    head = text[:_FIRST_CELLS]
    # The first cells rule out a column of words. Commas and points may need all cells to be clear.
    if len(text) > len(head) and not ids.holds_any(head, b",.") and _parsed(head) is None:
        return None
    text = pc.utf8_trim_whitespace(text)
    text = pc.if_else(pc.is_in(text, pa.array(_BLANKS)), None, text)

    def all_match(pattern: str) -> bool:
        return pc.all(pc.match_substring_regex(text, pattern), min_count=0).as_py()

    is_ambiguous = all_match(_MAY_BE_THOUSANDS) and not all_match(f"^{_WHOLE}$")
    if not is_ambiguous and (all_match(_WITH_POINT) or all_match(_WITH_COMMA)):
        return pd.Series(parse_numbers(text.to_pandas()), dtype=np.float64)
    if all_match("(?i)^(true|false)$"):
        return pc.utf8_lower(text).to_pandas().map(_FLAGS).astype("boolean")
    return None


def _nullable(table: pd.DataFrame, shared: set[Hashable]) -> pd.DataFrame:
    """Give nullable types to columns that other tables lack, or stacking would make floats."""
    for name in table.columns.difference(list(shared), sort=False):
        if table[name].dtype.kind in "iub":
            table[name] = table[name].convert_dtypes()
    return table
