"""Delimited text files."""

import csv
import gzip
import io
import math
import re
import zlib
from contextlib import suppress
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
    # Files that were joined end to end each bring their byte order mark.
    text = text.replace("\n\ufeff", "\n")
    lines = list(islice(io.StringIO(text[: 1 << 24], newline=""), SEARCHED_ROWS))
    _, at, delimiter = max((_try(lines, one) for one in _DELIMITERS), key=lambda found: found[0])
    is_spaced = f"{delimiter} " in lines[at]
    try:
        cells = pd.read_csv(
            # Blank lines in place of the titles keep the line numbers in errors true.
            io.StringIO("\n" * at + text[sum(map(len, lines[:at])) :]),
            sep=delimiter,
            header=None,
            dtype=str,
            na_filter=False,
            skipinitialspace=is_spaced,
        )
    except pd.errors.ParserError as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise DataError(
            f"Its rows do not fit its header: {cause}",
            f"Quote the cells that hold {delimiter!r}, and close every quote. Give each column a "
            "name in the header, and remove any title above it.",
        ) from None
    if '"' in text:
        _refuse_swallowed_rows(cells, delimiter, is_spaced)
    return cells


def _refuse_swallowed_rows(cells: pd.DataFrame, delimiter: str, is_spaced: bool) -> None:
    """Refuse a cell that holds whole rows, as it does between two stray quotes.

    Such a cell has as many delimiters as its lines need, and its second line starts as rows do. A
    comma with a space after it is prose, unless the file puts one after every comma.
    """
    mark = re.escape(delimiter)
    for _, column in cells.items():
        long = column[column.str.contains("\n", regex=False, na=False)].astype(object)
        long = long.str.replace(r"\s*\n", "\n", regex=True)
        rows = long.str.count("\n") * (cells.shape[1] - 1)
        fitting = long[long.str.count(mark if is_spaced else f"{mark}(?! )") == rows]
        if fitting.empty:
            continue
        starts = shapes(fitting.str.extract(rf"\n([^\n{mark}]*)")[0])
        firsts = cells[0].iloc[1:].str.extract(rf"^([^\n{mark}]*)")[0]
        if len(swallowed := fitting[starts.isin(shapes(firsts))]):
            raise DataError(
                f"A quote seems to swallow whole rows, from {swallowed.iloc[0][:60]!r} on",
                "Close every quote; if this really is one cell, save the table as xlsx or Parquet.",
            )


def _try(lines: list[str], delimiter: str) -> tuple[tuple[int, ...], int, str]:
    """Find the header's line under a delimiter, and rate that by how many rows fit the header."""
    reader, rows, starts = csv.reader(lines, delimiter=delimiter), [], [0]
    # A cell past the reader's size limit ends the search.
    with suppress(csv.Error):
        for row in reader:
            rows.append(row)
            starts.append(reader.line_num)
    at, known, is_sure = find_header(rows or [[]])
    fitting = sum(len(row) == len(rows[at]) > 1 for row in rows[at:])
    return (is_sure, fitting, known, -at), starts[at], delimiter
