"""Delimited text. Arrow parses it, and passes over stray quotes, so those are checked here."""

import re
from codecs import BOM_UTF8
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from pdeval.arrays.ids import holds_any
from pdeval.errors import DataError
from pdeval.io.cells import NeedsCareError, rows_of
from pdeval.io.header import SEARCHED_ROWS, find_header, kind
from pdeval.progress import Step

BLOCK_BYTES = 1 << 24
_BREAK, _CHUNK_BYTES = r"\r\n?|\n", 1 << 20
# A quoted cell, with its own quotes doubled, or behind a backslash as Spark writes them.
_DOUBLED, _ESCAPED = r'"[^"]*(?:""[^"]*)*"', r'"[^"\\]*(?:\\[\s\S][^"\\]*)*"'
# Before pyarrow 23, the threaded reader can keep the process from ending after a parse error.
_THREADS_ARE_SAFE = int(pa.__version__.partition(".")[0]) >= 23
_STRAY = "Remove each stray quote, or double it and put quotes around its cell."


def plain_grids(files: list[Path], progress: Step) -> Iterator[pa.Table]:
    """Cut files into grids, a block of lines at a time. The first grid starts with the header.

    That takes UTF-8 without titles, escapes, ragged rows, or line breaks in cells.
    """
    header = None
    for file in files:
        layout = None
        for content in _blocks(file):
            progress.done += len(content)
            try:
                if is_first := layout is None:
                    layout = _layout(content[:_CHUNK_BYTES])
                titles, width, sep, is_spaced = layout
                grid = _parse(content, sep, width)
            except ValueError:
                raise NeedsCareError from None
            is_broken = b'"' in content and any(holds_any(one, b"\r\n") for one in grid.columns)
            if (
                titles
                or is_spaced
                or is_broken
                or (is_first and header not in (None, rows_of(grid[:1])))
            ):
                raise NeedsCareError
            yield grid[1:] if is_first and header else grid
            header = header or rows_of(grid[:1])
    if header is None:
        raise NeedsCareError


def plain_head(files: list[Path], rows: int) -> tuple[pa.Table, int]:
    """Join `plain_grids` up to more than so many rows. Also return about how many all have."""
    grid = next(grids := plain_grids(files, read := Step("")))
    while len(grid) <= rows and (more := next(grids, None)) is not None:
        grid = pa.concat_tables([grid, more])
    return grid, len(grid) * sum(one.stat().st_size for one in files) // read.done


def _blocks(file: Path) -> Iterator[bytes]:
    """Yield whole lines: few at first, for the head."""
    with file.open("rb") as opened:
        opened.seek(len(BOM_UTF8) if opened.read(len(BOM_UTF8)) == BOM_UTF8 else 0)
        for size in chain([_CHUNK_BYTES], repeat(BLOCK_BYTES)):
            if not (content := opened.read(size) + opened.readline(_CHUNK_BYTES)):
                return
            is_cut = not content.endswith(b"\n") and opened.peek(1)
            is_escaped = b'"' in content and b"\\" in content
            is_empty = size == _CHUNK_BYTES and content.isspace()
            if is_cut or is_escaped or is_empty or b"\0" in content or not _is_utf8(content):
                raise NeedsCareError
            yield content if content.endswith((b"\r", b"\n")) else content + b"\n"


def _is_utf8(content: bytes) -> bool:
    try:
        return content.isascii() or "\ufeff" not in content.decode()
    except UnicodeDecodeError:
        return False


def split_cells(content: bytes, name: str = "") -> pa.Table:
    """Cut the UTF-8 of the file `name` into a grid of text that starts at the header."""
    content += b"" if content.endswith((b"\r", b"\n")) else b"\n"
    titles, width, sep, is_spaced = _layout(content[: 16 * _CHUNK_BYTES])
    # Blank lines in place of the titles keep the line numbers in errors true.
    content = b"\n" * len(titles) + content[sum(map(len, titles)) :]
    if is_spaced:
        content = re.sub(rf"(?<![^{sep}\r\n])(?: *({_DOUBLED})| +)".encode(), rb"\1", content)
    if b'"' in content and b"\\" in content and _is_escaped(content, sep, name):
        content = re.sub(_ESCAPED.encode(), _with_doubled_quotes, content)
    try:
        grid = _parse(content, sep, width)
    except pa.ArrowInvalid:
        _refuse_unclosed(content, sep)
        grid = _parse_ragged(content, sep, width, refuse_long=True)
    if b'"' in content and (broken := [one for one in grid.columns if holds_any(one, b"\r\n")]):
        _refuse_unclosed(content, sep)
        for column in broken:
            _refuse_merged(grid, column, sep, is_spaced)
    return grid[len(titles) :]


def _parse(content: Any, sep: str, width: int, misfit: Any = None) -> pa.Table:
    types = dict.fromkeys(map(str, range(width)), pa.string())
    # Only one thread can number the rows, and only one block is sure to hold the longest.
    block = min(len(content) + 1, 2**31 - 1) if misfit else None
    in_threads = _THREADS_ARE_SAFE and not misfit
    read = csv.ReadOptions(column_names=list(types), use_threads=in_threads, block_size=block)
    parse = csv.ParseOptions(delimiter=sep, ignore_empty_lines=False, invalid_row_handler=misfit)
    if isinstance(content, bytes):
        parse.newlines_in_values, content = b'"' in content, pa.BufferReader(content)
    convert = csv.ConvertOptions(column_types=types, check_utf8=False)
    return csv.read_csv(content, read, parse, convert)


def _parse_ragged(content: bytes, sep: str, width: int, refuse_long: bool = False) -> pa.Table:
    """Parse each row together with those of its own width. The cells that it lacks are null."""
    misfits = defaultdict(list)

    def set_aside(row: csv.InvalidRow) -> str:
        misfits[row.actual_columns].append(row)
        return "skip"

    parts, places = [_parse(content, sep, width, set_aside)], []
    for count, rows in misfits.items():
        if refuse_long and count > width:
            above = re.split(rf"(?<![^\r\n]){re.escape(rows[0].text)}[\r\n]".encode(), content)[0]
            raise DataError(
                f"Its rows do not fit its header: line {len(above.splitlines()) + 1} is longer",
                f"Quote the cells that hold {sep!r}, and close every quote. Give each column a "
                "name in the header, and remove any title above it.",
            )
        lines = "".join(f"{row.text}\n" for row in rows)
        parts.append(_parse(lines.encode(), sep, count, lambda _: "error"))
        places += [row.number - 1 for row in rows]
    grid = pa.concat_tables(parts, promote_options="default")
    return grid.take(np.argsort(np.append(np.delete(np.arange(len(grid)), places), places)))


def _layout(head: bytes) -> tuple[list[bytes], int, str, bool]:
    """Return the lines above the header, its width, its delimiter, and whether spaces follow it."""
    lines, found = head.splitlines(keepends=True)[:SEARCHED_ROWS], []
    for sep in [one for one in ",;\t|" if one == "," or one.encode() in b"".join(lines)]:
        rows = rows_of(_parse_ragged(b"".join(lines), sep, 1))
        at, known, is_sure = find_header(rows)
        fitting = sum(len(row) == len(rows[at]) > 1 for row in rows[at:])
        found.append(((is_sure, fitting, known, -at), rows[:at], rows[at], sep))
    _, above, header, sep = max(found, key=lambda one: one[0])
    line = sum(1 + len(re.findall(_BREAK, sep.join(row))) for row in above)
    return lines[:line], len(header), sep, any(cell.startswith(" ") for cell in header[1:])


def _rest(content: bytes, cell: str, sep: str) -> bytes:
    """Return what is left from the first cell that does not fit a pattern."""
    return pc.replace_substring_regex(content, rf"^(?:(?:{cell})[{sep}\r\n])*", "").as_py()


def _is_escaped(content: bytes, sep: str, name: str) -> bool:
    """Tell whether backslashes escape. Where both readings fit, they do in Spark's own parts."""
    fits = [not _rest(content, rf'{one}|[^"{sep}\r\n]*', sep) for one in (_ESCAPED, _DOUBLED)]
    return fits[0] and (not fits[1] or bool(re.match(r"part-\d{5}-", name)))


def _with_doubled_quotes(cell: re.Match[bytes]) -> bytes:
    return b"\\".join(part.replace(b'\\"', b'""') for part in cell[0].split(b"\\\\"))


def _refuse_unclosed(content: bytes, sep: str) -> None:
    # Within one line, a quote in the wrong place merges no rows.
    in_line = rf'(?:"(?:[^"\r\n]|"")*")?(?:[^"{sep}\r\n][^{sep}\r\n]*)?'
    if rest := _rest(content, f"{_DOUBLED}|{in_line}", sep):
        line = len(content[: len(content) - len(rest) + 1].splitlines())
        raise DataError(f"A quote opens a cell in line {line}, and none closes it", _STRAY)


def _refuse_merged(grid: pa.Table, column: pa.ChunkedArray, sep: str, is_spaced: bool) -> None:
    """Refuse a cell whose lines would be rows, but for the two quotes around them.

    Either all are as wide as the table, or one starts as rows do and the widths bear that out.
    A delimiter before a space or a line break is prose, unless the file puts a space after each.
    """
    width = grid.num_columns
    mark = "" if width == 1 else f"[{sep}]" if is_spaced else rf"[{sep}](?:[^ \r\n]|$)"
    suspect = pc.and_(*(pc.match_substring_regex(column, one) for one in (_BREAK, mark)))
    places = pc.indices_nonzero(suspect).to_pylist()
    firsts = grid[0][1:SEARCHED_ROWS].to_pylist() + grid[0].filter(suspect).to_pylist()
    starts = {kind(re.split(rf"[{sep}\r\n]", cell)[0]) for cell in firsts if cell}
    for at, row in zip(places, rows_of(grid.filter(suspect)), strict=True):
        whole = sep.join(row + [""] * (width - len(row)))
        lines = [line.split(sep) for line in re.split(_BREAK, whole) if line.strip()]
        full = [len(line) >= width for line in lines]
        later = {kind(line[0]) for line in lines[1:] if len(line) >= min(width, 2)}
        borne_out = any(full) or len(row) < width
        if (borne_out and later & starts) or (later and all(full) and width > 2):
            above = (pc.sum(pc.count_substring_regex(one[:at], _BREAK)) for one in grid.columns)
            line = at + 1 + sum(breaks.as_py() or 0 for breaks in above)
            raise DataError(
                f"A quote in line {line} seems to swallow whole rows: {str(column[at])[:60]!r}",
                f"{_STRAY} If this really is one cell, save the table as xlsx or Parquet.",
            )
