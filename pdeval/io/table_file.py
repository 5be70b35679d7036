"""Pick the reader for a file or folder, and read first its head and then the columns in use.

The *head* is the table's first rows. A caller looks at it to decide which columns it needs, and
passes that as a `Wanted` to `TableFile.read`. Parquet and plain CSV are then read in batches, so
that the other columns never fill memory. Any other file is read whole as soon as it is touched.
"""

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
from pdeval.io.cells import NeedsWholeFileError
from pdeval.io.coded import EVERYTHING, Wanted
from pdeval.io.files import FilePath, reading
from pdeval.io.memory import require_room
from pdeval.io.numbers import as_numbers
from pdeval.io.parquet import HEAD_ROWS
from pdeval.progress import step

EXCEL = (".xlsx", ".xlsm")
PARQUET = (".parquet", ".parq", ".pq")
JSON = (".json", ".jsonl", ".ndjson")


def is_parquet(path: Path) -> bool:
    """Tell whether a path is a Parquet file, or a folder that is not one of CSV or JSON."""
    return not _text_files_in(path) and (path.is_dir() or path.suffix.lower() in PARQUET)


def _text_files_in(path: Path) -> list[Path]:
    """List the parts of a folder of CSV or JSON, as Spark writes it. Any other path has none."""
    if not path.is_dir() or any(path.glob("*.parquet")):
        return []
    files = [*path.glob("*.csv"), *path.glob("*.csv.gz")] or path.glob("part-*.json*")
    return sorted(file for file in files if not file.name.startswith(("_", ".")))


class TableFile:
    """A table in a file or folder. Nothing is read until `head` or `read` is used."""

    def __init__(
        self, path: FilePath, sheet: str | None = None, encoding: str | None = None
    ) -> None:
        self.path = Path(path).expanduser()
        self._sheet = sheet
        self._encoding = encoding
        self._files = _text_files_in(self.path) or [self.path]
        self._is_parquet = is_parquet(self.path)
        is_delimited = all(
            file.suffix.lower() not in (*EXCEL, *JSON, ".gz") for file in self._files
        )
        # This turns False if the first rows show that delimited text is not plain.
        self._in_batches = self._is_parquet or (is_delimited and encoding is None)

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def head(self) -> pd.DataFrame:
        """At least the first rows. A column of integers here may be text in the whole table."""
        with reading(self.path):
            head, _ = self._head_and_length
        return head

    def read(self, wanted: Wanted = EVERYTHING) -> pd.DataFrame:
        """Read all rows. A file that is not read in batches may ignore `wanted`."""
        with reading(self.path):
            head, n_rows = self._head_and_length
            if not self._in_batches:
                return head
            require_room(head, n_rows, wanted)
            table = self._read_all_rows(wanted)
        pa.default_memory_pool().release_unused()
        return table

    @cached_property
    def _head_and_length(self) -> tuple[pd.DataFrame, int]:
        """The head and about how many rows there are. A file that is read whole is its own head."""
        if self._in_batches:
            try:
                return self._read_head()
            except NeedsWholeFileError:
                self._in_batches = False
            except DataError:
                self._raise_error_of_all_rows()
                raise
        table = self._read_all_rows(EVERYTHING)
        return table, len(table)

    def _read_head(self) -> tuple[pd.DataFrame, int]:
        if self._is_parquet:
            head, n_rows = parquet.read_head(self.path)
            return _with_known_columns_tidied(head), n_rows
        grid, n_rows = delimited.plain_head(self._files, HEAD_ROWS)
        return cells.typed(grid), n_rows

    def _raise_error_of_all_rows(self) -> None:
        """Read a table whose head is faulty, if it is small, so that its error counts all rows."""
        files = self.path.rglob("*") if self.path.is_dir() else [self.path]
        if sum(file.stat().st_size for file in files) <= limits.TEXT_BYTES:
            with suppress(TooLargeError):
                self._read_all_rows(EVERYTHING)

    def _read_all_rows(self, wanted: Wanted) -> pd.DataFrame:
        if self._is_parquet:
            return _with_known_columns_tidied(parquet.read_frame(self.path, wanted))
        activity = f"Reading {self.path.name}"
        if self._in_batches:
            n_bytes = sum(file.stat().st_size for file in self._files)
            # If a later batch is not plain, the text is read again below, as a whole.
            with suppress(NeedsWholeFileError), step(activity, n_bytes) as progress:
                batches = threads.ahead(delimited.plain_batches(self._files, progress))
                return cells.typed_batches(batches, wanted)
        with step(activity):
            if self.path.suffix.lower() in EXCEL:
                return cells.typed(excel.read_cells(self.path, self._sheet))
            return cells.typed(_read_text_cells(self._files, self._encoding), wanted)


def _read_text_cells(files: list[Path], encoding: str | None) -> pa.Table:
    """Read files of JSON or delimited text whole, as one table of text with the header first."""
    contents = {file: text.read_utf8(file, encoding) for file in files}
    contents = {file: content for file, content in contents.items() if re.search(rb"\S", content)}
    if not contents:
        raise DataError("It is empty", "It needs a header and rows.")
    unpacked_name = files[0].name.lower().removesuffix(".gz")
    if Path(unpacked_name).suffix in JSON:
        return text.json_cells(b"\n".join(contents.values()))

    grids = []
    for file, content in contents.items():
        with within(file.name) if len(files) > 1 else nullcontext():
            grids.append(delimited.split_cells(content, file.name))
    if any(cells.rows_of(grid[:1]) != cells.rows_of(grids[0][:1]) for grid in grids):
        fix = (
            "The folder must hold only one table, and each file must start with the same header. "
            "In Spark, write the table with header=True."
        )
        raise DataError("The files in this folder start with different rows", fix)
    return pa.concat_tables([grids[0], *(grid[1:] for grid in grids[1:])])


def _with_known_columns_tidied(frame: pd.DataFrame) -> pd.DataFrame:
    """Give known columns their usual names, and convert those that hold numbers to float64."""
    frame.columns = cells.with_usual_names(list(frame.columns))
    for name in list(frame.columns):
        if name in names.NUMBERS and frame[name].dtype != "float64":
            frame[name] = as_numbers(frame[name])
    return frame
