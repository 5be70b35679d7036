"""A review sheet as an xlsx workbook."""

import datetime
import errno
import io
import numbers
import tempfile
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lxml import etree

from pdeval.errors import refuse_above, require
from pdeval.io import names
from pdeval.io.cells import printable
from pdeval.io.excel import EXACT_BELOW, escape
from pdeval.sheets import overwriting
from pdeval.sheets.searches import OPTIONAL_SEARCH

_INSTRUCTIONS = {
    "correct": "yes, no, or ? if you cannot tell. Answer all but the grey cells; delete no row.",
    "duplicates": "Search for this record. List the ids of the duplicates that are not already "
    "marked yes, with ; between them. Write none if there are none, and ? if you cannot tell.",
}
_IF_OPTIONAL = {
    "duplicates": "Optional: leave it blank unless you search for this record. If you do, list the "
    "ids of the duplicates that are not already marked yes, with ; between them, or write none.",
}
_HEADER, _DIFFERENT, _ANSWER, _UNUSED = "DDE6F0", "FFE9B3", "EAF6EA", "D9D9D9"
_QUESTION = "Are these two records the same person or thing? Write yes, no, or ? if unsure."
_WIDEST = 40
_EXCEL_ROWS, _EXCEL_CHARACTERS = 1_048_575, 32_767


def as_workbook(sheet: pd.DataFrame, path: Path) -> bytes:
    """Lay out a sheet, unless it would replace work in the file at `path`."""
    openpyxl = require("openpyxl", "excel")
    sheet = sheet.copy()
    for name in sheet:
        sheet[name] = printable(sheet[name])
    refuse_above(_EXCEL_ROWS, len(sheet), "The sheet has {} rows", "Draw fewer.")
    book, styles = openpyxl.Workbook(), openpyxl.styles
    page = book.active
    page.title, page.freeze_panes = "review", "A2"
    page.print_title_rows = "1:1"
    wrapped = styles.Alignment(wrap_text=True, horizontal="left", vertical="top")
    # A fill hides the grid, and the eye needs a line to follow along a long row.
    ruled = styles.Border(bottom=styles.Side("thin", "BBBBBB"))
    fills = {c: styles.PatternFill("solid", c) for c in (_HEADER, _DIFFERENT, _ANSWER, _UNUSED)}
    instructions = _INSTRUCTIONS | (_IF_OPTIONAL if _optional(sheet).any() else {})
    for column, (name, values) in enumerate(sheet.items(), 1):
        as_text = names.usual(name) in (*names.IDENTIFIERS, "duplicates")
        colours = [_HEADER, *_colours(sheet, name)]
        for row, (value, colour) in enumerate(zip([str(name), *values], colours, strict=True), 1):
            cell = page.cell(row, column)
            _put(cell, value, as_text)
            if colour:
                cell.fill = fills[colour]
            if name not in names.DESIGN:
                cell.alignment, cell.border = wrapped, ruled
        header = page.cell(1, column)
        header.font = styles.Font("Calibri", bold=True)
        shape = page.column_dimensions[header.column_letter]
        longest = max(len(str(value)) for value in [name, *values])
        shape.width, shape.hidden = min(longest, _WIDEST) + 4, name in names.DESIGN
        if name in instructions:
            header.comment = openpyxl.comments.Comment(instructions[name], "pdeval", 110, 320)
        if name == "correct":
            choices = openpyxl.worksheet.datavalidation.DataValidation("list", '"yes,no,?"')
            if "tuple_b" in sheet:
                choices.showInputMessage, choices.prompt = True, _QUESTION
            choices.add(f"{header.column_letter}2:{header.column_letter}{max(len(sheet), 1) + 1}")
            page.add_data_validation(choices)
    # The filter spans the hidden columns, so that sorting moves them along.
    page.auto_filter.ref = page.dimensions
    overwriting.refuse_losing_work(book, path)
    overwriting.sign(book)
    return _as_bytes(book)


def _as_bytes(book: Any) -> bytes:
    """Pack a workbook. openpyxl drafts its sheet in a temporary file, and may not notice a loss."""
    content = io.BytesIO()
    with suppress(OSError, etree.SerialisationError):
        book.save(content)
        with zipfile.ZipFile(content) as archive:
            if archive.read(book.active.path.lstrip("/")).rstrip().endswith(b"</worksheet>"):
                return content.getvalue()
    cause = "There is no room to draft the sheet. Free some, or set TMPDIR to another folder."
    raise OSError(errno.ENOSPC, cause, tempfile.gettempdir())


def _optional(sheet: pd.DataFrame) -> np.ndarray:
    """Mark the rows whose search may be left blank."""
    if not {"question", "duplicates"} <= set(sheet.columns):
        return np.zeros(len(sheet), bool)
    return sheet["question"].astype(str).str.startswith(OPTIONAL_SEARCH, na=False).to_numpy(bool)


def _colours(sheet: pd.DataFrame, name: Any) -> list[str]:
    """Choose the fill of each cell of a column, or "" for none."""
    # Among a record's candidates, the row without one asks for further duplicates.
    has_both = {"tuple_b", *names.ANSWERS} <= set(sheet.columns)
    asks_more = sheet["tuple_b"].isna().to_numpy() if has_both else np.zeros(len(sheet), bool)
    if name in names.ANSWERS:
        unused = has_both & (asks_more == (name == "correct"))
        return np.where(unused, _UNUSED, np.where(_optional(sheet), "", _ANSWER)).tolist()
    sides = [f"{str(name)[:-2]}_a", f"{str(name)[:-2]}_b"]
    if name not in sides or name in names.PAIRS[0] or not set(sides) <= set(sheet.columns):
        return [""] * len(sheet)
    a, b = (sheet[side].astype("string").fillna("").to_numpy() for side in sides)
    return np.where((a != b) & ~asks_more, _DIFFERENT, "").tolist()


def _put(cell: Any, value: Any, as_text: bool) -> None:
    if as_text:
        cell.number_format = "@"
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return
    if not as_text and _is_native(value):
        cell.value = value.item() if isinstance(value, np.generic) else value
        return
    text = escape(str(value))
    what = f"The text for cell {cell.coordinate} has {{}} characters"
    refuse_above(_EXCEL_CHARACTERS, len(text), what, "Shorten or drop that column.")
    cell.value, cell.data_type, cell.number_format = text, "s", "@"
    cell.quotePrefix = text.startswith(("=", "+", "-", "@"))


def _is_native(value: Any) -> bool:
    if isinstance(value, datetime.date):
        return getattr(value, "tzinfo", None) is None and value.year > 1900
    return isinstance(value, numbers.Real | np.bool_) and abs(float(value)) < EXACT_BELOW
