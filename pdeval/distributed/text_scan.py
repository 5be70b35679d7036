"""Delimited text as a Dask frame, with the cells and types that `read_table` would give.

The file is cut at line ends outside quotes, and each block is read as a file of its own, under the
header. A column's type depends on all its cells: one 007 keeps every 7 as text. So a first pass
collects the rows that decide the types, and each block is then typed together with those.
"""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdeval import limits
from pdeval.arrays import ids
from pdeval.distributed.engine import Engine, keeping_objects
from pdeval.errors import DataError, within
from pdeval.io import cells, delimited, names

_CHUNK_BYTES = 1 << 20
# Past this many lines, an open quote is a stray one.
_MOST_LINES_IN_A_CELL = 1000
_ANYTHING, _WHOLE_FLOAT = r"\S", r"^(0|-?[1-9]\d{0,14})\.0$"
_DOTTED = r"^-?\d+\.\d+$", r"^[1-9]\d*\.\d*[1-9]\d*$"
_KEYS = {*names.IDENTIFIERS, *names.LABELS, *names.SOURCE}


class _NeedsWholeFileError(Exception):
    """The right reading of a block depends on the others."""


@dataclass(frozen=True)
class _Block:
    """Some whole lines of a file, and its first line."""

    file: Path
    header: bytes
    start: int
    stop: int
    encoding: str = "utf-8"

    def grid(self) -> pa.Table:
        """Cut the header and the lines into cells."""
        with self.file.open("rb") as opened:
            opened.seek(self.start)
            content = self.header + opened.read(self.stop - self.start)
        # Whether backslashes escape is seen only in the whole, but for Spark's parts.
        if b"\0" in content or (b'"' in content and b'\\"' in content and not self._is_sparks):
            raise _NeedsWholeFileError
        if not content.isascii():
            text = content.decode(self.encoding)
            content = text.removeprefix("\ufeff").replace("\n\ufeff", "\n").encode()
        return delimited.split_cells(content, self.file.name)

    @property
    def _is_sparks(self) -> bool:
        return self.file.name.startswith("part-") and self.file.name[5:10].isdigit()


def scan_text(files: list[Path]) -> Any:
    """Open files with one header as a Dask frame; return None if they must be read whole."""
    import dask.dataframe as dd

    try:
        blocks, found = zip(*(_survey(file) for file in files), strict=True)
        deciding = _stack([grid for own in found for grid in own])
        if any(map(ids.were_floats, deciding[1:].columns)):
            every = [block for own in blocks for block in own]
            deciding = _stack([deciding, *_each(_dotted_rows, every)])
        meta = cells.typed(deciding)
    except (_NeedsWholeFileError, UnicodeDecodeError):
        return None
    except DataError:
        # Read whole, the error has the right lines and counts.
        if sum(file.stat().st_size for file in files) <= limits.TEXT_BYTES:
            return None
        raise
    with keeping_objects():
        return dd.from_map(
            _read,
            [block for own in blocks for block in own],
            args=[deciding.to_pydict(), len(meta)],
            meta=meta.iloc[:0],
            enforce_metadata=False,
            label=f"scan-{uuid.uuid4().hex}",
        )


def _each(function: Any, blocks: list[_Block]) -> list[Any]:
    return Engine.for_rows(0).each(f"Reading {blocks[0].file.name}", function, blocks)


def _survey(file: Path) -> tuple[list[_Block], list[pa.Table]]:
    blocks = list(_cut(file.resolve()))
    try:
        return blocks, _each(_deciding_rows, blocks)
    except UnicodeDecodeError:
        blocks = [replace(block, encoding="cp1252") for block in blocks]
        return blocks, _each(_deciding_rows, blocks)


def _cut(file: Path) -> Iterator[_Block]:
    with file.open("rb") as opened:
        head = opened.read(_CHUNK_BYTES)
        header = head[: head.find(b"\n") + 1]
        if not header.strip() or b"\r" in header.rstrip() or header.count(b'"') % 2:
            raise _NeedsWholeFileError
        size = limits.PARTITION_ROWS * len(head) // head.count(b"\n")
        start, end = opened.seek(len(header)), file.stat().st_size
        while True:
            wanted = (min(_CHUNK_BYTES, size - done) for done in range(0, size, _CHUNK_BYTES))
            quotes = sum(one.count(b'"') for one in map(opened.read, wanted) if b'"' in one)
            for _ in range(_MOST_LINES_IN_A_CELL):
                if (quotes := quotes + opened.readline().count(b'"')) % 2 == 0:
                    break
            yield _Block(file, header, start, start := opened.tell())
            if start >= end:
                return


def _stack(grids: list[pa.Table]) -> pa.Table:
    if any(cells.rows_of(grid[:1]) != cells.rows_of(grids[0][:1]) for grid in grids):
        raise _NeedsWholeFileError
    return pa.concat_tables([grids[0], *(grid[1:] for grid in grids[1:])])


def _deciding_rows(block: _Block) -> pa.Table:
    """Check a block, and return its header and the rows that show what its columns hold."""
    with within(f"In the lines from byte {block.start:,}"):
        grid = block.grid()
        cells.typed(grid)
    # The header was found below a title.
    _stack([grid[:1], replace(block, stop=block.start).grid()])
    for column in grid.columns:
        is_key = names.usual(column[0].as_py()) in _KEYS
        # Two ids that differ only in their spaces are refused, wherever they are.
        if is_key and not pc.utf8_trim_whitespace(column[1:]).equals(column[1:]):
            raise _NeedsWholeFileError
    return _first_rows(grid, {_ANYTHING: True, ids.WHOLE: False, _WHOLE_FLOAT: False})


def _dotted_rows(block: _Block) -> pa.Table:
    return _first_rows(block.grid(), dict.fromkeys(_DOTTED, True))


def _first_rows(grid: pa.Table, patterns: dict[str, bool]) -> pa.Table:
    """Keep the header, and each column's first filled cell that fits each pattern, or does not."""
    rows = {0}
    for column in grid.columns:
        for pattern, fits in patterns.items():
            # The first cells usually settle it.
            for some in (column[:100], column):
                found = pc.equal(pc.match_substring_regex(some, pattern), fits)
                filled = pc.invert(pc.or_(pc.equal(some, ""), pc.utf8_is_space(some)))
                marks = pc.and_(found, filled).fill_null(False).to_numpy()
                # A cell that reads as the header may be in a repeat of it.
                other = marks & pc.not_equal(some, column[0]).fill_null(False).to_numpy()
                rows |= {*np.flatnonzero(marks[1:])[:1] + 1, *np.flatnonzero(other)[:1]}
                if other.any():
                    break
    return grid.take(sorted(rows))


def _read(block: _Block, deciding: dict[str, list[str]], skipped: int) -> pd.DataFrame:
    grid = block.grid()
    with within(block.file):
        table = cells.typed(pa.concat_tables([pa.table(deciding, grid.schema), grid[1:]]))
    return table.iloc[skipped:].reset_index(drop=True)
