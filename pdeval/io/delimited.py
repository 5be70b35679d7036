"""Split CSV and other delimited text into cells, with Arrow's parser.

The result is a *grid*: an Arrow table of text whose first row is the header. The delimiter and any
title lines above the header are detected. There are two ways in:

- `split_cells` takes a whole file's content, in any form that people save.
- `plain_batches` reads files of any size, some lines at a time. They must be *plain*: UTF-8, with
  no titles, spaces after delimiters, backslash escapes, rows of another width than the header, or
  line breaks in cells. At the first sign of any of these it raises `NeedsWholeFileError`.
"""

import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pyarrow import csv

from pdeval.arrays.ids import holds_any
from pdeval.errors import DataError
from pdeval.io import quotes
from pdeval.io.cells import NeedsWholeFileError, rows_of
from pdeval.io.header import SEARCHED_ROWS, find_header
from pdeval.progress import Step

# The first batch is small, because often only the first rows of a file are needed.
FIRST_BATCH_BYTES = 1 << 20
BATCH_BYTES = 1 << 24
# The header is searched for within this many bytes of a whole file.
_SEARCHED_BYTES = 1 << 24
_DELIMITERS = ",;\t|"
_MAX_ARROW_BLOCK_BYTES = 2**31 - 1
# Before pyarrow 23, the threaded reader can keep the process from ending after a parse error.
_THREADS_ARE_SAFE = int(pa.__version__.partition(".")[0]) >= 23


class _Dialect(NamedTuple):
    """How a file is written. `is_spaced` says that a space follows each delimiter."""

    title_lines: list[bytes]
    n_columns: int
    delimiter: str
    is_spaced: bool


def split_cells(content: bytes, file_name: str = "") -> pa.Table:
    """Split the UTF-8 content of a whole file into a grid."""
    content = _with_final_line_end(content)
    title_lines, n_columns, delimiter, is_spaced = _detect_dialect(content[:_SEARCHED_BYTES])
    # Blank lines in place of the titles keep the line numbers in errors true.
    title_bytes = sum(len(line) for line in title_lines)
    content = b"\n" * len(title_lines) + content[title_bytes:]
    if is_spaced:
        # A quoted cell is matched whole, so that the spaces inside it are kept.
        leading_spaces = rf"(?<![^{delimiter}\r\n])(?: *({quotes.QUOTED_CELL})| +)"
        content = re.sub(leading_spaces.encode(), rb"\1", content)
    content = quotes.without_backslash_escapes(content, delimiter, file_name)

    try:
        grid = _parse(content, delimiter, n_columns)
    except pa.ArrowInvalid:
        quotes.refuse_unclosed(content, delimiter)
        grid = _parse_ragged(content, delimiter, n_columns, refuse_long_rows=True)
    if multiline_columns := _columns_with_line_breaks(grid, content):
        quotes.refuse_unclosed(content, delimiter)
        for column in multiline_columns:
            quotes.refuse_merged_rows(grid, column, delimiter, is_spaced)
    return grid[len(title_lines) :]


def plain_batches(files: list[Path], progress: Step) -> Iterator[pa.Table]:
    """Read plain files with the same header as one grid, a batch of rows at a time.

    Only the first batch starts with the header. `progress` counts the bytes that have been read.
    """
    header = None
    for file in files:
        for number, batch in enumerate(_plain_batches_of(file, progress)):
            if header is None:
                header = rows_of(batch[:1])
                yield batch
            elif number > 0:
                yield batch
            elif rows_of(batch[:1]) == header:
                yield batch[1:]
            else:
                raise NeedsWholeFileError
    if header is None:
        raise NeedsWholeFileError


def plain_head(files: list[Path], n_rows: int) -> tuple[pa.Table, int]:
    """Return the header and first `n_rows` of plain files, and an estimate of their total rows."""
    progress = Step("")
    batches = []
    n_read = 0
    for batch in plain_batches(files, progress):
        batches.append(batch)
        n_read += len(batch)
        if n_read > n_rows:
            break
    total_bytes = sum(file.stat().st_size for file in files)
    return pa.concat_tables(batches)[: n_rows + 1], n_read * total_bytes // progress.done


def _plain_batches_of(file: Path, progress: Step) -> Iterator[pa.Table]:
    dialect = None
    for content in _plain_chunks(file):
        progress.done += len(content)
        try:
            dialect = dialect or _detect_dialect(content[:FIRST_BATCH_BYTES])
            batch = _parse(content, dialect.delimiter, dialect.n_columns)
        except ValueError:
            raise NeedsWholeFileError from None
        if dialect.title_lines or dialect.is_spaced or _columns_with_line_breaks(batch, content):
            raise NeedsWholeFileError
        yield batch


def _plain_chunks(file: Path) -> Iterator[bytes]:
    """Yield the bytes of a file in chunks of whole lines."""
    with file.open("rb") as stream:
        if stream.read(len(BOM_UTF8)) != BOM_UTF8:
            stream.seek(0)
        is_first = True
        while content := stream.read(FIRST_BATCH_BYTES if is_first else BATCH_BYTES):
            content += stream.readline(FIRST_BATCH_BYTES)
            ends_within_line = not content.endswith(b"\n") and stream.peek(1)
            may_escape = b'"' in content and b"\\" in content
            lacks_header = is_first and content.isspace()
            if ends_within_line or may_escape or lacks_header or not _is_plain_utf8(content):
                raise NeedsWholeFileError
            yield _with_final_line_end(content)
            is_first = False


def _is_plain_utf8(content: bytes) -> bool:
    """Tell whether bytes are UTF-8 with no zero byte, as UTF-16 has, and no byte order mark."""
    try:
        return b"\0" not in content and (content.isascii() or "\ufeff" not in content.decode())
    except UnicodeDecodeError:
        return False


def _with_final_line_end(content: bytes) -> bytes:
    return content if content.endswith((b"\r", b"\n")) else content + b"\n"


def _columns_with_line_breaks(grid: pa.Table, content: bytes) -> list[pa.ChunkedArray]:
    # Only a quoted cell can hold a line break.
    if b'"' not in content:
        return []
    return [column for column in grid.columns if holds_any(column, b"\r\n")]


def _detect_dialect(head: bytes) -> _Dialect:
    """Try each delimiter on the first lines, and keep the one that gives the best table."""
    lines = head.splitlines(keepends=True)[:SEARCHED_ROWS]
    sample = b"".join(lines)
    candidates = []
    for delimiter in _DELIMITERS:
        # A file with one column has no delimiter, and is read as if it had commas.
        if delimiter != "," and delimiter.encode() not in sample:
            continue
        rows = rows_of(_parse_ragged(sample, delimiter, n_columns=1))
        header = find_header(rows)
        header_cells = rows[header.row]
        n_columns = len(header_cells)
        n_fitting_rows = sum(n_columns > 1 and len(row) == n_columns for row in rows[header.row :])
        # A title may be a quoted cell of several lines.
        n_title_lines = sum(
            1 + len(re.findall(quotes.LINE_BREAK, delimiter.join(row)))
            for row in rows[: header.row]
        )
        is_spaced = any(cell.startswith(" ") for cell in header_cells[1:])
        merit = (header.is_sure, n_fitting_rows, header.n_known_names, -header.row)
        candidates.append((merit, _Dialect(lines[:n_title_lines], n_columns, delimiter, is_spaced)))
    _, dialect = max(candidates, key=lambda candidate: candidate[0])
    return dialect


def _parse(
    content: bytes,
    delimiter: str,
    n_columns: int,
    on_misfit: Callable[[csv.InvalidRow], str] | None = None,
) -> pa.Table:
    """Parse rows of `n_columns` cells as text. Other rows go to `on_misfit`, or are errors."""
    column_names = [str(index) for index in range(n_columns)]
    read_options = csv.ReadOptions(column_names=column_names, use_threads=_THREADS_ARE_SAFE)
    if on_misfit:
        # Only a single thread can number the rows, and only a single block is sure to be large
        # enough for the longest row.
        read_options.use_threads = False
        read_options.block_size = min(len(content) + 1, _MAX_ARROW_BLOCK_BYTES)
    parse_options = csv.ParseOptions(
        delimiter=delimiter,
        newlines_in_values=b'"' in content,
        ignore_empty_lines=False,
        invalid_row_handler=on_misfit,
    )
    all_text = dict.fromkeys(column_names, pa.string())
    convert_options = csv.ConvertOptions(column_types=all_text, check_utf8=False)
    return csv.read_csv(pa.BufferReader(content), read_options, parse_options, convert_options)


def _parse_ragged(
    content: bytes, delimiter: str, n_columns: int, refuse_long_rows: bool = False
) -> pa.Table:
    """Parse rows of any width. The cells that a short row lacks are null.

    Arrow only parses rows of one width. So the other rows are set aside, parsed together with the
    rows of their own width, and put back in their places.
    """
    misfits_by_width = defaultdict(list)

    def set_aside(row: csv.InvalidRow) -> str:
        misfits_by_width[row.actual_columns].append(row)
        return "skip"

    grids = [_parse(content, delimiter, n_columns, set_aside)]
    misfit_positions = []
    for width, rows in misfits_by_width.items():
        if refuse_long_rows and width > n_columns:
            raise _long_row_error(content, rows[0].text, delimiter)
        lines = "".join(f"{row.text}\n" for row in rows)
        grids.append(_parse(lines.encode(), delimiter, width, lambda _: "error"))
        misfit_positions += [row.number - 1 for row in rows]
    grid = pa.concat_tables(grids, promote_options="default")
    fitting_positions = np.delete(np.arange(len(grid)), misfit_positions)
    return grid.take(np.argsort(np.append(fitting_positions, misfit_positions)))


def _long_row_error(content: bytes, row_text: str, delimiter: str) -> DataError:
    whole_line = rf"(?<![^\r\n]){re.escape(row_text)}[\r\n]"
    content_above = re.split(whole_line.encode(), content)[0]
    return DataError(
        f"Its rows do not fit its header: line {len(content_above.splitlines()) + 1} has more "
        "cells than the header",
        f"Quote the cells that hold {delimiter!r}, and close every quote. Give each column a "
        "name in the header, and remove any title above it.",
    )
