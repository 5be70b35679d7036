"""Quotes in delimited text: Spark's way of escaping them, and stray ones that swallow rows.

A quoted cell may hold delimiters and line breaks. So one stray quote can turn all rows up to the
next quote into a single cell, and Arrow reads that without complaint:

    id,name,cluster
    1,"Bo,1
    2,Al",2

Here record 2 would be lost. `refuse_unclosed` and `refuse_merged_rows` raise an error instead.
"""

import re

import pyarrow as pa
import pyarrow.compute as pc

from pdeval.errors import DataError
from pdeval.io.cells import rows_of
from pdeval.io.header import SEARCHED_ROWS, cell_shape

LINE_BREAK = r"\r\n?|\n"
# A quoted cell whose own quotes are doubled, as is usual: "5"" disc".
QUOTED_CELL = r'"[^"]*(?:""[^"]*)*"'
# A quoted cell whose own quotes follow a backslash, as Spark writes it: "5\" disc".
_ESCAPED_CELL = r'"[^"\\]*(?:\\[\s\S][^"\\]*)*"'
_STRAY_QUOTE_FIX = "Remove each stray quote, or double it and put quotes around its cell."
_SHOWN_CHARACTERS = 60


def is_spark_part(file_name: str) -> bool:
    """Tell whether a file is named as Spark names the parts of a table."""
    return bool(re.match(r"part-\d{5}-", file_name))


def without_backslash_escapes(content: bytes, delimiter: str, file_name: str) -> bytes:
    """If the file escapes quotes with backslashes, rewrite it to double them instead."""
    if b'"' not in content or b"\\" not in content:
        return content

    def all_cells_fit(quoted_cell: str) -> bool:
        return not _from_first_misfit(content, rf'{quoted_cell}|[^"{delimiter}\r\n]*', delimiter)

    if not all_cells_fit(_ESCAPED_CELL):
        return content
    # Where both readings fit, a backslash is ordinary text, unless Spark wrote the file.
    if is_spark_part(file_name) or not all_cells_fit(QUOTED_CELL):
        return re.sub(_ESCAPED_CELL.encode(), _with_doubled_quotes, content)
    return content


def _with_doubled_quotes(cell: re.Match[bytes]) -> bytes:
    # Splitting at the escaped backslashes first keeps them from escaping a quote that follows.
    pieces = cell[0].split(b"\\\\")
    return b"\\".join(piece.replace(b'\\"', b'""') for piece in pieces)


def _from_first_misfit(content: bytes, cell_pattern: str, delimiter: str) -> bytes:
    """Return the content from the first cell that does not fit a pattern. It is empty if all do."""
    fitting_cells = rf"^(?:(?:{cell_pattern})[{delimiter}\r\n])*"
    return pc.replace_substring_regex(content, fitting_cells, "").as_py()


def refuse_unclosed(content: bytes, delimiter: str) -> None:
    """Refuse a quote that opens a cell, if no quote at the end of a cell closes it."""
    # A misplaced quote is harmless if its cell stays within one line, as in 5" disc or "Bo" Li.
    one_line_cell = rf'(?:"(?:[^"\r\n]|"")*")?(?:[^"{delimiter}\r\n][^{delimiter}\r\n]*)?'
    rest = _from_first_misfit(content, f"{QUOTED_CELL}|{one_line_cell}", delimiter)
    if rest:
        up_to_quote = content[: len(content) - len(rest) + 1]
        line = len(up_to_quote.splitlines())
        raise DataError(
            f"A quote opens a cell in line {line}, and is never closed", _STRAY_QUOTE_FIX
        )


def refuse_merged_rows(
    grid: pa.Table, column: pa.ChunkedArray, delimiter: str, is_spaced: bool
) -> None:
    """Refuse a cell of `column` whose lines would be rows, but for the two quotes around them.

    `grid` has all cells of the file. `is_spaced` says that a space follows each of its delimiters.
    """
    # A cell is suspect if it holds a line break and a delimiter. A delimiter that comes before a
    # space or a line break is just punctuation, unless the whole file is written that way.
    if grid.num_columns == 1:
        delimiter_pattern = ""
    elif is_spaced:
        delimiter_pattern = f"[{delimiter}]"
    else:
        delimiter_pattern = rf"[{delimiter}](?:[^ \r\n]|$)"
    is_suspect = pc.and_(
        pc.match_substring_regex(column, LINE_BREAK),
        pc.match_substring_regex(column, delimiter_pattern),
    )

    first_cells = grid[0][1:SEARCHED_ROWS].to_pylist() + grid[0].filter(is_suspect).to_pylist()
    first_cell_shapes = {
        cell_shape(re.split(rf"[{delimiter}\r\n]", cell)[0]) for cell in first_cells if cell
    }
    positions = pc.indices_nonzero(is_suspect).to_pylist()
    for position, row in zip(positions, rows_of(grid.filter(is_suspect)), strict=True):
        if _reads_as_several_rows(row, delimiter, grid.num_columns, first_cell_shapes):
            shown = str(column[position])[:_SHOWN_CHARACTERS]
            line = _line_of(grid, position)
            raise DataError(
                f"A quote in line {line} seems to be stray, because it turns several rows into one "
                f"cell: {shown!r}",
                f"{_STRAY_QUOTE_FIX} If this really is one cell, save the table as xlsx or "
                "Parquet.",
            )


def _reads_as_several_rows(
    row: list[str], delimiter: str, width: int, first_cell_shapes: set[tuple[bool, ...]]
) -> bool:
    """Tell whether a row, written without its quotes, looks like several rows of the table."""
    unquoted = delimiter.join(row + [""] * (width - len(row)))
    lines = [line.split(delimiter) for line in re.split(LINE_BREAK, unquoted) if line.strip()]
    is_full_width = [len(line) >= width for line in lines]
    later_shapes = {cell_shape(line[0]) for line in lines[1:] if len(line) >= min(width, 2)}

    # With three or more columns, it is no accident if every line is as wide as the table.
    if later_shapes and all(is_full_width) and width > 2:
        return True
    # Otherwise a later line must start as the table's rows do, and the widths must support that.
    starts_like_a_row = not later_shapes.isdisjoint(first_cell_shapes)
    return starts_like_a_row and (any(is_full_width) or len(row) < width)


def _line_of(grid: pa.Table, position: int) -> int:
    """Return the line of the file, counted from 1, in which a row starts."""
    n_breaks_in_cells = sum(
        pc.sum(pc.count_substring_regex(column[:position], LINE_BREAK)).as_py() or 0
        for column in grid.columns
    )
    return position + n_breaks_in_cells + 1
