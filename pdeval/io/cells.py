"""Turn the cells of a text file or a workbook into a pandas table.

The readers of CSV, JSON and xlsx all produce a *grid*: an Arrow table of text whose first row is
the header. Its own column names are just "0", "1", ..., and a cell that a short row lacks is null.
This module names the columns, drops the rows that hold no data, and refuses damaged ids. The
columns get their types from `column_types`.

At the end are three helpers for column names and text cells, whatever table they come from.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import reduce
from itertools import chain, zip_longest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdeval.arrays import ids
from pdeval.errors import DataError
from pdeval.io import column_types, names
from pdeval.io.coded import EVERYTHING, Gathering, Wanted
from pdeval.io.column_types import Columns
from pdeval.io.numbers import parse_numbers

# The columns whose values are matched as ids. All columns of record ids hold ids of the same
# records, so they are checked together. Each other column is checked by itself.
ID_COLUMN_GROUPS = [
    names.IDENTIFIERS,
    *((name,) for name in (*names.LABELS, *names.SOURCE, "stratum")),
]


class NeedsWholeFileError(Exception):
    """A file cannot be read in parts, because the meaning of one part depends on the others."""


class HeaderRow(NamedTuple):
    """The first row of a grid as it is `written`, and the `column_names` that it gives.

    Files that were joined end to end repeat their header among the rows of data. Such a row is
    called a *repeat* here.
    """

    written: list[str]
    column_names: list[str]

    @classmethod
    def of(cls, grid: pa.Table) -> "HeaderRow":
        """Read the header of a grid, and refuse it if two columns have the same name."""
        written = [column[0].as_py() or "" for column in grid.columns]
        stripped = [cell.strip() or f"Unnamed: {index}" for index, cell in enumerate(written)]
        column_names = with_usual_names(stripped)
        if repeated := [name for name, count in Counter(column_names).items() if count > 1]:
            raise DataError(f"Several columns are named {repeated[0]!r}", "Rename all but one.")
        return cls(written, column_names)

    @property
    def unnamed(self) -> list[str]:
        """The names that were made up for columns whose header is blank."""
        pairs = zip(self.column_names, self.written, strict=True)
        return [name for name, cell in pairs if not cell.strip()]

    @property
    def has_known_name(self) -> bool:
        """Whether it holds a column name that pdeval knows, and so cannot be a row of data."""
        return any(names.usual(cell) for cell in self.written)

    def without_repeats(self, rows: pa.Table) -> pa.Table:
        """Drop the rows that equal the header."""
        if not _any(pc.equal(rows[0], self.written[0])):
            return rows
        differs = (
            pc.not_equal(column.fill_null(""), cell)
            for column, cell in zip(rows.columns, self.written, strict=True)
        )
        return rows.filter(reduce(pc.or_, differs))

    def could_be_data(self, other_rows: pa.Table) -> bool:
        """Tell whether a repeat could be a row of data, given rows that are not repeats.

        Under the header 1,2,3, a row may give three records the labels 1, 2 and 3. Under the header
        a,b, a row may pair the records a and b, if other rows show that these are ids.
        """
        if self.has_known_name:
            return False
        words = pa.array([cell for cell in self.written if cell], pa.string())
        is_among_data = any(_any(pc.is_in(column, words)) for column in other_rows.columns)
        return is_among_data or not np.isnan(parse_numbers(pd.Series(self.written))).all()

    def text_columns(self, rows: pa.Table, skip: Collection[str] = ()) -> Columns:
        """Name the columns of some rows, drop the empty rows, and make blank cells null."""
        rows = _without_empty_rows(rows)
        return {
            name: ids.blanked(column, _is_blank(column))
            for name, column in zip(self.column_names, rows.columns, strict=True)
            if name not in skip
        }


def as_grid(rows: Sequence[Sequence[str]]) -> pa.Table:
    """Turn rows of text into a grid."""
    columns = zip_longest(*rows)
    return pa.table({str(index): pa.array(column) for index, column in enumerate(columns)})


def rows_of(grid: pa.Table) -> list[list[str]]:
    """Turn a grid into rows of text, which may differ in length."""
    rows = zip(*(column.to_pylist() for column in grid.columns), strict=True)
    return [[cell for cell in row if cell is not None] for row in rows]


def typed(grid: pa.Table, wanted: Wanted = EVERYTHING) -> pd.DataFrame:
    """Turn a whole grid into a table with named and typed columns."""
    return typed_batches(iter([grid]), wanted, is_one_batch=True)


def typed_batches(
    batches: Iterator[pa.Table], wanted: Wanted, is_one_batch: bool = False
) -> pd.DataFrame:
    """Turn a grid that arrives some rows at a time into a table with named and typed columns.

    Only the first batch starts with the header.
    """
    first_batch = next(batches)
    header = HeaderRow.of(first_batch)
    # Scores become floats batch by batch, which takes less memory than their text.
    scores = [name for name in header.column_names if name in (*names.PROBABILITY, *wanted.scores)]
    gathering = Gathering(header.column_names, wanted._replace(scores=scores))
    for batch in chain([first_batch[1:]], batches):
        rows = header.without_repeats(batch)
        if len(rows) < len(batch) and not header.has_known_name:
            if not is_one_batch:
                raise NeedsWholeFileError
            if header.could_be_data(rows):
                rows = batch
        gathering.add(header.text_columns(rows, wanted.skip))

    columns = column_types.with_numbers(gathering.finish())
    refuse_damaged_ids(columns)
    summaries = column_types.summarize(columns, is_whole_table=True)
    return column_types.apply_types(columns, column_types.choose_types(summaries, header.unnamed))


def refuse_damaged_ids(columns: Columns) -> None:
    """Refuse ids that a spreadsheet has rounded, or that differ only in the spaces around them."""
    # A review sheet has a checksum, its seal, which tells for certain whether its ids are damaged.
    if names.SEAL in columns:
        return
    for group in ID_COLUMN_GROUPS:
        ids.refuse_damaged({name: columns[name] for name in group if name in columns})


def _without_empty_rows(rows: pa.Table) -> pa.Table:
    is_empty = _is_blank(rows[0])
    for column in rows.columns[1:]:
        if not _any(is_empty):
            return rows
        is_empty = pc.and_(is_empty, _is_blank(column))
    return rows.filter(pc.invert(is_empty)) if _any(is_empty) else rows


def _is_blank(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.or_(pc.equal(column, ""), pc.utf8_is_space(column)).fill_null(True)


def _any(mask: pa.ChunkedArray) -> bool:
    return bool(pc.any(mask).as_py())


def with_usual_names(columns: Sequence[Any], only: Sequence[str] = ()) -> list[Any]:
    """Give known column names their usual spelling, so that "Unique ID" becomes "unique_id".

    A name is left alone if two columns would end up with the same name, or if `only` is given and
    does not list its usual spelling.
    """
    usual_names = [names.usual(name) or name for name in columns]
    counts = Counter(usual_names)
    return [
        usual if counts[usual] == 1 and (not only or usual in only) else name
        for name, usual in zip(columns, usual_names, strict=True)
    ]


def shapes(values: pd.Series) -> pd.Series:
    """Replace each run of letters by a and of digits by 0, so rec-7 and id-12 both give a-0."""
    without_words = values.astype(str).str.replace(r"[A-Za-z]+", "a", regex=True)
    return without_words.str.replace(r"[0-9]+", "0", regex=True)


def printable(column: pd.Series) -> pd.Series:
    """Escape lone surrogates, which stand for undecodable bytes and which no file can hold."""
    holds_python_text = column.dtype == object or getattr(column.dtype, "storage", None) == "python"
    if not holds_python_text:
        return column

    def escape(value: Any) -> Any:
        if isinstance(value, str) and not value.isascii():
            return value.encode(errors="backslashreplace").decode()
        return value

    return pd.Series([escape(value) for value in column], column.index, column.dtype, column.name)
