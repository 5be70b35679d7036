"""Writing review sheets."""

import datetime
import numbers
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pdeval.errors import DataError, refuse_above, require
from pdeval.io import names
from pdeval.io.excel import EXACT_BELOW
from pdeval.io.files import FilePath, replacing
from pdeval.io.tables import read_table

_ANSWERS = ("correct", "duplicates")
_EXCEL_ROWS, _EXCEL_CHARACTERS = 1_048_575, 32_767
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_sheet(sheet: pd.DataFrame, path: FilePath) -> None:
    """Write a review sheet as an xlsx file, which `pdeval.read_table` reads back.

    Ids and text are stored as text, so a record that starts with ``=`` is no formula and ``007``
    keeps its zeros. An empty sheet never replaces a file that holds answers.

    Parameters
    ----------
    sheet : pandas.DataFrame
        From `draw`, `draw_difference` or ``df.dedup.review_sheet``. The index is not written.
    path : str or path-like
        Ending in ``.xlsx``.

    Examples
    --------
    >>> import pathlib, tempfile, pdeval
    >>> sheet = pdeval.sampling.draw(["=1+1"], 1)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pdeval.sampling.write_sheet(sheet, pathlib.Path(folder, "review.xlsx"))
    ...     pdeval.read_table(pathlib.Path(folder, "review.xlsx"))["item"].tolist()
    ['=1+1']
    """
    openpyxl = require("openpyxl", "excel")
    if Path(path).suffix.lower() != ".xlsx":
        raise ValueError(f"A sheet is written as xlsx, where text stays text. Rename {path}.")
    refuse_above(_EXCEL_ROWS, len(sheet), "The sheet has {} rows", "Draw fewer.")
    if not _has_answers(sheet) and _holds_answers(Path(path).expanduser()):
        raise FileExistsError(f"{path} holds answers, which would be lost. Choose another name.")
    book = openpyxl.Workbook()
    page = book.active
    page.title, page.freeze_panes = "review", "A2"
    for column, (name, values) in enumerate(sheet.items(), 1):
        as_text = names.usual(name) in (*names.IDENTIFIERS, "duplicates")
        for row, value in enumerate([str(name), *values], 1):
            _put(page.cell(row, column), value, as_text)
        header = page.cell(1, column)
        header.font = openpyxl.styles.Font(bold=True)
        longest = max(len(str(value)) for value in [name, *values])
        page.column_dimensions[header.column_letter].width = min(longest, 40) + 4
        if name == "correct":
            choices = openpyxl.worksheet.datavalidation.DataValidation("list", '"yes,no,?"')
            choices.add(f"{header.column_letter}2:{header.column_letter}{len(sheet) + 2}")
            page.add_data_validation(choices)
    page.auto_filter.ref = page.dimensions
    with replacing(path) as file:
        book.save(file)


def _put(cell: Any, value: Any, as_text: bool) -> None:
    if as_text:
        cell.number_format = "@"
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return
    if not as_text and _is_native(value):
        cell.value = value.item() if isinstance(value, np.generic) else value
        return
    # XML cannot hold control characters; spreadsheets read this escape.
    text = _CONTROL.sub(lambda found: f"_x{ord(found[0]):04X}_", str(value))
    what = f"The text for cell {cell.coordinate} has {{}} characters"
    refuse_above(_EXCEL_CHARACTERS, len(text), what, "Shorten or drop that column.")
    cell.value, cell.data_type, cell.number_format = text, "s", "@"
    cell.quotePrefix = text.startswith(("=", "+", "-", "@"))


def _is_native(value: Any) -> bool:
    if isinstance(value, datetime.date):
        return getattr(value, "tzinfo", None) is None and value.year > 1900
    return isinstance(value, numbers.Real | np.bool_) and abs(float(value)) < EXACT_BELOW


def _has_answers(sheet: pd.DataFrame) -> bool:
    return any(sheet[name].notna().any() for name in _ANSWERS if name in sheet)


def _holds_answers(path: Path) -> bool:
    try:
        return path.is_file() and path.stat().st_size > 0 and _has_answers(read_table(path))
    except DataError as error:
        raise FileExistsError(f"{path} may hold answers. Choose another name. ({error})") from None
