"""A table in a file or folder: first its head, and then the columns in use, in batches."""

import re
from contextlib import nullcontext, suppress
from functools import cached_property
from pathlib import Path

import pandas as pd
import pyarrow as pa

from pdeval import limits
from pdeval.arrays import threads
from pdeval.errors import DataError, TooLargeError, within
from pdeval.io import cells, delimited, excel, names, parquet, text
from pdeval.io.cells import NeedsCareError
from pdeval.io.coded import EVERYTHING, Wanted
from pdeval.io.files import FilePath, reading
from pdeval.io.memory import require_room
from pdeval.io.parquet import HEAD_ROWS
from pdeval.progress import step

EXCEL, PARQUET = (".xlsx", ".xlsm"), (".parquet", ".parq", ".pq")
JSON = (".json", ".jsonl", ".ndjson")


def is_parquet(path: Path) -> bool:
    """Tell a Parquet file or folder from other tables."""
    return not _text_parts(path) and (path.is_dir() or path.suffix.lower() in PARQUET)


def _text_parts(path: Path) -> list[Path]:
    """Return the files of a folder of CSV or JSON, as Spark writes it."""
    if not path.is_dir() or any(path.glob("*.parquet")):
        return []
    files = [*path.glob("*.csv"), *path.glob("*.csv.gz")] or path.glob("part-*.json*")
    return sorted(file for file in files if not file.name.startswith(("_", ".")))


class TableFile:
    """Parquet and plain text are read in batches. Any other file is one batch."""

    def __init__(
        self, path: FilePath, sheet: str | None = None, encoding: str | None = None
    ) -> None:
        self.path, self._sheet, self._encoding = Path(path).expanduser(), sheet, encoding
        self._files, self._is_parquet = _text_parts(self.path) or [self.path], is_parquet(self.path)
        is_delimited = all(one.suffix.lower() not in (*EXCEL, *JSON, ".gz") for one in self._files)
        self._in_batches = self._is_parquet or (is_delimited and encoding is None)

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def head(self) -> pd.DataFrame:
        """At least the first rows, whose types may be narrower than those of all."""
        with reading(self.path):
            return self._start[0]

    def read(self, wanted: Wanted = EVERYTHING) -> pd.DataFrame:
        """Read all rows. A file that is one batch may come with nothing skipped or coded."""
        with reading(self.path):
            head, rows = self._start
            if not self._in_batches:
                return head
            require_room(head, rows, wanted)
            table = self._read(wanted)
        pa.default_memory_pool().release_unused()
        return table

    @cached_property
    def _start(self) -> tuple[pd.DataFrame, int]:
        """The head, and about how many rows there are."""
        try:
            if self._is_parquet:
                head, rows = parquet.read_head(self.path)
                return _spelled(head), rows
            with suppress(NeedsCareError):
                if self._in_batches:
                    grid, rows = delimited.plain_head(self._files, HEAD_ROWS)
                    return cells.typed(grid[: HEAD_ROWS + 1]), rows
        except DataError:
            # All rows show how many break the rule, if there is room to look.
            files = self.path.rglob("*") if self.path.is_dir() else [self.path]
            if sum(one.stat().st_size for one in files) <= limits.TEXT_BYTES:
                with suppress(TooLargeError):
                    self._read(EVERYTHING)
            raise
        self._in_batches = False
        return (table := self._read(EVERYTHING)), len(table)

    def _read(self, wanted: Wanted) -> pd.DataFrame:
        doing = f"Reading {self.path.name}"
        if self._is_parquet:
            return _spelled(parquet.read_frame(self.path, wanted))
        if self._in_batches:
            size = sum(one.stat().st_size for one in self._files)
            with suppress(NeedsCareError), step(doing, size) as progress:
                grids = threads.ahead(delimited.plain_grids(self._files, progress))
                return cells.typed_batches(grids, wanted)
        with step(doing):
            if self.path.suffix.lower() in EXCEL:
                return cells.typed(excel.read_cells(self.path, self._sheet))
            return cells.typed(_text_cells(self._files, self._encoding), wanted)


def _text_cells(files: list[Path], encoding: str | None) -> pa.Table:
    read = ((file, text.read_utf8(file, encoding)) for file in files)
    if not (parts := {file: content for file, content in read if re.search(rb"\S", content)}):
        raise DataError("It is empty", "It needs a header and rows.")
    if Path(files[0].name.lower().removesuffix(".gz")).suffix in JSON:
        return text.json_cells(b"\n".join(parts.values()))
    grids = []
    for file, content in parts.items():
        with within(file.name) if len(files) > 1 else nullcontext():
            grids.append(delimited.split_cells(content, file.name))
    if any(cells.rows_of(grid[:1]) != cells.rows_of(grids[0][:1]) for grid in grids):
        fix = "Keep one table in a folder, with the header in each file: Spark needs header=True."
        raise DataError("Its parts start with different rows", fix)
    return pa.concat_tables([grids[0], *(grid[1:] for grid in grids[1:])])


def _spelled(frame: pd.DataFrame) -> pd.DataFrame:
    frame.columns = cells.spell_usually(list(frame.columns))
    for name in [name for name in frame if name in names.NUMBERS]:
        if frame[name].dtype != "float64":
            frame[name] = cells.as_numbers(frame[name])
    return frame
