"""Read the cells of an Excel workbook as text, and escape text that is to be written to one."""

import re
import zipfile
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

import pyarrow as pa

from pdeval import limits
from pdeval.errors import DataError, TooLargeError, refuse_above, require
from pdeval.io.cells import as_grid
from pdeval.io.header import SEARCHED_ROWS, find_header

# Excel keeps 15 digits of a number.
EXACT_BELOW = 10**15
# XML cannot hold control characters, so a workbook writes them as escapes such as _x0001_. Text
# that happens to look like an escape has its first underscore escaped, as _x005F_. The escapes of
# other characters are not decoded, because such text may be an id.
_ESCAPE = r"_x(00[01][0-9A-F]|FFF[EF]|005F)_"
_NEEDS_ESCAPE = re.compile(rf"[\x00-\x08\x0b-\x1f\ufffe\uffff]|(?={_ESCAPE})_")


def escape(text: str) -> str:
    """Escape the characters that a cell cannot hold."""
    return _NEEDS_ESCAPE.sub(lambda match: f"_x{ord(match[0]):04X}_", text)


def read_cells(path: Path, sheet: str | None) -> pa.Table:
    """Read a sheet as a table of text cells whose first row is the header.

    Without the name of a `sheet`, just one sheet of the workbook may hold a table.
    """
    rows_by_sheet, all_sheets = _read_sheets(path, sheet)
    headers = {
        title: find_header(rows[:SEARCHED_ROWS]) for title, rows in rows_by_sheet.items() if rows
    }
    # Beside a sheet with column names that pdeval knows, other sheets are taken to be notes.
    titles = [title for title, header in headers.items() if header.n_known_names] or list(headers)
    if not titles:
        with_name = f"named {sheet!r} " if sheet else ""
        rule = f"It has no sheet {with_name}with any cells"
        raise DataError(rule, f"Its sheets are {all_sheets}.")
    if len(titles) > 1:
        fix = (
            "Keep only one of these sheets, or choose one with pdeval.read_table(path, sheet=...)."
        )
        raise DataError(f"It has several sheets with tables: {titles}", fix)
    [title] = titles
    return as_grid(rows_by_sheet[title][headers[title].row :])


def _read_sheets(path: Path, sheet: str | None) -> tuple[dict[str, list[list[str]]], list[str]]:
    """Return the rows of one `sheet`, or else of every sheet, and the titles of all sheets."""
    openpyxl = require("openpyxl", "excel")
    try:
        with zipfile.ZipFile(path) as archive:
            n_bytes = sum(member.file_size for member in archive.infolist())
        refuse_above(limits.TEXT_BYTES, n_bytes, "It unpacks to {} bytes", "Save it as Parquet.")
        with (
            path.open("rb") as stream,
            closing(openpyxl.load_workbook(stream, read_only=True, data_only=True)) as workbook,
        ):
            rows_by_sheet = {
                worksheet.title: list(_filled_rows(worksheet))
                for worksheet in workbook.worksheets
                if sheet in (None, worksheet.title)
            }
            return rows_by_sheet, workbook.sheetnames
    except (DataError, MemoryError, FileNotFoundError, PermissionError):
        raise
    except Exception as error:
        # A damaged file can raise almost any error of zipfile, zlib, the XML parser or openpyxl.
        raise DataError(
            f"It is damaged, incomplete or not an xlsx file ({error})", "Save it again."
        ) from None


def _filled_rows(worksheet: Any) -> Iterator[list[str]]:
    """Yield the rows that are not empty, each up to its last filled cell."""
    # Some programs state a wrong size for a sheet, and the rows beyond that size would be lost.
    worksheet.reset_dimensions()
    n_rows = 0
    n_columns = 0
    for row in worksheet.iter_rows():
        cells = [_as_text(cell) for cell in row]
        while cells and not cells[-1]:
            cells.pop()
        if not cells:
            continue
        n_rows += 1
        n_columns = max(n_columns, len(cells))
        if n_rows * n_columns > limits.SHEET_CELLS:
            rule = f"A sheet has more than the limit of {limits.SHEET_CELLS:,} cells"
            raise TooLargeError(rule, "Save it as CSV or Parquet.")
        yield cells


def _as_text(cell: Any) -> str:
    value = cell.value
    if value is None or value == "":
        # A cell of the type "e" holds an error, even if the file does not say which one.
        return "#N/A" if cell.data_type == "e" else ""
    if isinstance(value, int | float) and not isinstance(value, bool):
        # A longer number has lost digits. In scientific notation, it is refused if it is an id.
        if abs(value) >= EXACT_BELOW:
            return f"{value:.14E}"
        return str(int(value) if value % 1 == 0 else value)
    return re.sub(_ESCAPE, lambda match: chr(int(match[1], 16)), str(value))
