"""Delimited text files."""

import csv
import gzip
import io
import math
import re
import zlib
from itertools import islice
from pathlib import Path

import charset_normalizer
import pandas as pd

from pdeval import limits
from pdeval.errors import DataError, TooLargeError
from pdeval.io.cells import shapes
from pdeval.io.header import SEARCHED_ROWS, find_header

_DELIMITERS = ",;\t|"
_CHUNK_BYTES = 1 << 24
# The first that fits is taken. Guessing among more would misread some files of these.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def read_bytes(path: Path, limit: int) -> bytes:
    """Read a file, unpacking it if its name ends in .gz, but no more than `limit` bytes."""
    packed = path.suffix.lower() == ".gz"
    size = 0 if packed else path.stat().st_size
    try:
        # Measured before it is held, so that a small file cannot unpack into all of memory.
        with gzip.open(path) if packed else path.open("rb") as file:
            while packed and size <= limit and (chunk := file.read(_CHUNK_BYTES)):
                size += len(chunk)
            if size <= limit:
                file.seek(0)
                return file.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DataError(f"It is not a whole gzip file ({error})", "Copy it again.") from None
    raise TooLargeError(
        f"It holds more than the limit of {limit:,} bytes",
        "Split it, or convert a table to Parquet, which pdeval.scan_parquet reads at any size.",
    )


def read_text(path: Path, encoding: str | None = None) -> str:
    """Read a file in UTF-8, Windows-1252, or the encoding that it or the caller names."""
    content = read_bytes(path, limits.TEXT_BYTES)
    if not content:
        return ""
    if encoding is not None:
        try:
            return content.decode(encoding).removeprefix("\ufeff")
        except (LookupError, UnicodeDecodeError) as error:
            raise DataError(f"It cannot be read as {encoding} ({error})", "Name another.") from None
    fitting = charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    text = min(fitting, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if text is None or "\0" in str(text):
        raise DataError(
            "It is not text in UTF-8, UTF-16 or Windows-1252",
            "Save it as CSV (UTF-8), as xlsx or as Parquet, under a name with that ending. In "
            "Python, pdeval.read_table also takes its encoding, as in encoding='cp850'.",
        )
    return str(text).removeprefix("\ufeff")


def split_cells(text: str) -> pd.DataFrame:
    """Cut text into a grid of cells that starts at the header."""
    if not text.strip():
        raise DataError("It is empty", "It needs a header and rows.")
    lines = list(islice(io.StringIO(text[: 1 << 24], newline=""), SEARCHED_ROWS))
    _, at, delimiter = max((_try(lines, one) for one in _DELIMITERS), key=lambda found: found[0])
    try:
        cells = pd.read_csv(
            # Blank lines in place of the titles keep the line numbers in errors true.
            io.StringIO("\n" * at + text[sum(map(len, lines[:at])) :]),
            sep=delimiter,
            header=None,
            dtype=str,
            na_filter=False,
            skipinitialspace=f"{delimiter} " in lines[at],
        )
    except pd.errors.ParserError as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise DataError(
            f"Its rows do not fit its header: {cause}",
            f"Quote the cells that hold {delimiter!r}, and close every quote.",
        ) from None
    if '"' in text:
        _refuse_swallowed_rows(cells, delimiter)
    return cells


def _refuse_swallowed_rows(cells: pd.DataFrame, delimiter: str) -> None:
    """Refuse a cell that holds whole rows, as it does between two stray quotes."""
    for _, column in cells.items():
        long = column[column.str.contains("\n", regex=False, na=False)]
        rows = long.str.count("\n") * (cells.shape[1] - 1)
        fitting = long[long.str.count(re.escape(delimiter)) == rows]
        if fitting.empty:
            continue
        # An address may fit too, but its second line does not start as the rows do.
        starts = shapes(fitting.str.extract(rf"\n([^\n{re.escape(delimiter)}]*)")[0])
        firsts = cells[0].iloc[1:].str.extract(rf"^([^\n{re.escape(delimiter)}]*)")[0]
        if len(swallowed := fitting[starts.isin(shapes(firsts))]):
            raise DataError(
                f"A quote seems to swallow whole rows, from {swallowed.iloc[0][:60]!r} on",
                "Close every quote; if this really is one cell, save the table as xlsx or Parquet.",
            )


def _try(lines: list[str], delimiter: str) -> tuple[tuple[int, bool, int], int, str]:
    """Rate a delimiter, and find the header's line under it."""
    try:
        rows = [next(csv.reader([line], delimiter=delimiter), []) for line in lines]
    except csv.Error:
        return (-1, False, 0), 0, delimiter
    at, known = find_header(rows)
    return (known, len(rows[at]) > 1, -at), at, delimiter
