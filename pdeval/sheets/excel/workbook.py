"""Laying out a review sheet as an xlsx workbook.

The columns for the answers come first, and stay in view. Each field of a pair has two columns,
such as ``name_a`` and ``name_b``, in which the characters that differ are marked. The columns that
record the sampling design are hidden. Widths and heights are chosen so that all text can be read.
"""

import errno
import io
import re
import tempfile
import unicodedata
import zipfile
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lxml import etree

from pdeval.arrays.groups import Bools
from pdeval.errors import refuse_above, require
from pdeval.inputs.columns import known_columns
from pdeval.io import names
from pdeval.io.cells import printable
from pdeval.sheets.excel import overwriting
from pdeval.sheets.excel.cell_writer import CellStyle, CellWriter, is_native
from pdeval.sheets.record_answers import OPTIONAL_SEARCH
from pdeval.sheets.seal import is_of_entities
from pdeval.sheets.text_diff import Spans, differing

# These are shown as comments on the headers.
_INSTRUCTIONS = {
    "correct": "yes, no, or ? if you cannot tell. Answer all but the grey cells; delete no row.",
    "duplicates": "Search for this record. List the ids of the duplicates that are not already "
    "marked yes, with ; between them. Write none if there are none, and ? if you cannot tell.",
    names.NOTE: "Optional: anything worth saying about this row. A note is not an answer.",
}
_INSTRUCTION_IF_SEARCH_IS_OPTIONAL = (
    "Optional: leave it blank unless you search for this record. If you do, list the ids of the "
    "duplicates that are not already marked yes, with ; between them, or write none."
)
_INSTRUCTION_FOR_ENTITIES = (
    "yes, no, or ? if you cannot tell. Answer the rows of each draw from the top, and stop at the "
    "first yes: its other rows then turn grey, and may stay blank. Delete no row."
)
_QUESTION = "Are these two records the same person or thing? Write yes, no, or ? if unsure."
_HEADER_FILL, _ANSWER_FILL, _UNUSED_FILL = "DDE6F0", "EAF6EA", "D9D9D9"
_HIDDEN_COLUMNS = (*names.DESIGN, names.REVIEWER)
_TEXT_COLUMNS = (*names.IDENTIFIERS, "duplicates", names.NOTE)
# Widths are in characters. A column is wider than usual only to keep its texts to a few lines.
_LEAST_WIDTHS = {"correct": 10, "duplicates": 16, names.NOTE: 16}
_USUAL_WIDTH, _GREATEST_WIDTH, _FEW_LINES = 20, 60, 5
# Capitals and marked characters are wide, and the filter's button covers the end of the header.
_WIDTH_PADDING = 3
_WIDTH_OF_A_CAPITAL = 1.2
_POINTS_PER_LINE = 15
# These two are Excel's limits.
_GREATEST_ROW_HEIGHT, _MOST_ROWS = 409, 1_048_575
_AFTER_A_SPACE = re.compile(r"(?<= )")


def as_workbook(sheet: pd.DataFrame, path: Path) -> bytes:
    """Return a sheet as an xlsx file. Raise an error if it would overwrite work at `path`."""
    openpyxl = require("openpyxl", "excel")
    refuse_above(_MOST_ROWS, len(sheet), "The sheet has {} rows", "Draw a smaller sample.")
    sheet = _with_answers_first(sheet)
    for name in sheet:
        sheet[name] = printable(sheet[name])
    texts = {name: _texts(values) for name, values in sheet.items()}
    marks = _mark_differences(texts)
    widths = {name: _column_width(name, values, texts[name]) for name, values in sheet.items()}
    for name in marks:
        field = name[:-2]
        widths[name] = max(widths[f"{field}_a"], widths[f"{field}_b"])

    workbook = openpyxl.Workbook()
    worksheet = workbook.active
    worksheet.title = "review"
    worksheet.print_title_rows = "1:1"
    n_answer_columns = len(known_columns(sheet, names.ANSWERS))
    worksheet.freeze_panes = worksheet.cell(2, n_answer_columns + 1).coordinate
    _write_columns(worksheet, sheet, marks, widths)
    _add_instructions(worksheet, sheet)
    _set_row_heights(worksheet, texts, widths)
    # The filter spans the hidden columns, so that sorting moves them along.
    worksheet.auto_filter.ref = worksheet.dimensions
    overwriting.check_and_sign(workbook, path)
    return _as_bytes(workbook)


def _with_answers_first(sheet: pd.DataFrame) -> pd.DataFrame:
    """Return a copy that starts with the answers and the notes. A column for notes is added."""
    answers = known_columns(sheet, names.ANSWERS)
    notes = known_columns(sheet, [names.NOTE])
    order = list(sheet.columns)
    if not notes:
        sheet = sheet.assign(**{names.NOTE: None})
        notes = [names.NOTE]
    elif names.SEAL in order[order.index(notes[0]) :]:
        # This sheet was read from a workbook, so the columns before its notes are answers, perhaps
        # renamed. They move behind the seal, where overwriting.py counts them as a reviewer's work.
        first_note = order.index(notes[0])
        order = order[first_note:] + order[:first_note]

    others = [name for name in order if name not in answers + notes]
    if "question" in others and len(answers) > 1:
        # With two columns for answers, the question says which of them a row needs.
        others.sort(key=lambda name: name != "question")
    columns = answers + notes + others if answers else others + notes
    return sheet[columns].copy()


def _texts(values: pd.Series) -> list[str]:
    return [
        "" if is_blank else str(value)
        for value, is_blank in zip(values, values.isna(), strict=True)
    ]


def _mark_differences(texts: dict[Any, list[str]]) -> dict[Any, list[Spans]]:
    """Return the spans to mark in each row, for all columns that come in twos, as _a and _b."""
    marks: dict[Any, list[Spans]] = {}
    for name_a in texts:
        field = str(name_a)[:-2]
        name_b = f"{field}_b"
        if not str(name_a).endswith("_a") or name_b not in texts:
            continue
        if name_a in names.PAIRS[0] or names.usual(field) in names.SOURCE:
            # The ids and the sources of two records are expected to differ.
            marks[name_a] = marks[name_b] = [[]] * len(texts[name_a])
        else:
            differences = list(map(differing, texts[name_a], texts[name_b]))
            marks[name_a] = [spans_a for spans_a, _ in differences]
            marks[name_b] = [spans_b for _, spans_b in differences]
    return marks


def _write_columns(
    worksheet: Any, sheet: pd.DataFrame, marks: dict[Any, list[Spans]], widths: dict[Any, int]
) -> None:
    writer = CellWriter(worksheet)
    for column, (name, values) in enumerate(sheet.items(), 1):
        is_second_side = name in marks and name.endswith("_b")
        style = CellStyle(is_hidden=name in _HIDDEN_COLUMNS, starts_field=not is_second_side)
        header_style = style._replace(fill=_HEADER_FILL, is_header=True)
        writer.write(1, column, str(name), header_style, as_text=True, marks=[])

        as_text = names.usual(name) in _TEXT_COLUMNS
        fills = _fills(sheet, name)
        style_of_fill = {fill: style._replace(fill=fill) for fill in set(fills)}
        cells = zip(values, fills, marks.get(name, [[]] * len(sheet)), strict=True)
        for row, (value, fill, spans) in enumerate(cells, 2):
            writer.write(row, column, value, style_of_fill[fill], as_text, spans)

        dimension = worksheet.column_dimensions[worksheet.cell(1, column).column_letter]
        dimension.width = widths[name]
        dimension.hidden = style.is_hidden


def _fills(sheet: pd.DataFrame, name: Any) -> list[str]:
    """Return each cell's colour: green if it needs an answer, grey if it takes none, or ""."""
    if name not in names.ANSWERS:
        return [""] * len(sheet)
    fills = np.where(_is_optional_search(sheet), "", _ANSWER_FILL)
    if {"tuple_b", *names.ANSWERS} <= set(sheet.columns):
        # On a sheet of records, a row with a candidate is answered in `correct`. The row without
        # a candidate is the search for further duplicates, and is answered in `duplicates`.
        is_search = sheet["tuple_b"].isna().to_numpy()
        is_unused = is_search if name == "correct" else ~is_search
        fills = np.where(is_unused, _UNUSED_FILL, fills)
    return fills.tolist()


def _is_optional_search(sheet: pd.DataFrame) -> Bools:
    if not {"question", "duplicates"} <= set(sheet.columns):
        return np.zeros(len(sheet), bool)
    return sheet["question"].astype(str).str.startswith(OPTIONAL_SEARCH, na=False).to_numpy(bool)


def _add_instructions(worksheet: Any, sheet: pd.DataFrame) -> None:
    """Put comments on the headers of the answers, and offer yes, no and ? as a drop-down list."""
    openpyxl = require("openpyxl", "excel")
    instructions = dict(_INSTRUCTIONS)
    if _is_optional_search(sheet).any():
        instructions["duplicates"] = _INSTRUCTION_IF_SEARCH_IS_OPTIONAL
    if is_of_entities(sheet) and {"correct", "draw"} <= set(sheet.columns):
        instructions["correct"] = _INSTRUCTION_FOR_ENTITIES
        _grey_out_after_yes(worksheet, sheet)
    for column, name in enumerate(sheet.columns, 1):
        header = worksheet.cell(1, column)
        if name in instructions:
            text = instructions[name]
            header.comment = openpyxl.comments.Comment(text, "pdeval", height=110, width=320)
        if name == "correct":
            choices = openpyxl.worksheet.datavalidation.DataValidation("list", '"yes,no,?"')
            if "tuple_b" in sheet:
                choices.showInputMessage = True
                choices.prompt = _QUESTION
            last_row = max(len(sheet), 1) + 1
            choices.add(f"{header.column_letter}2:{header.column_letter}{last_row}")
            worksheet.add_data_validation(choices)


def _grey_out_after_yes(worksheet: Any, sheet: pd.DataFrame) -> None:
    """Have a blank answer turn grey once another row of its draw says yes."""
    openpyxl = require("openpyxl", "excel")
    answer, draw = (
        worksheet.cell(1, list(sheet.columns).index(name) + 1).column_letter
        for name in ("correct", "draw")
    )
    last_row = len(sheet) + 1
    answers, draws = (f"${letter}$2:${letter}${last_row}" for letter in (answer, draw))
    formula = f'AND(${answer}2="",COUNTIFS({draws},${draw}2,{answers},"y*")>0)'
    grey = openpyxl.styles.PatternFill(bgColor=_UNUSED_FILL)
    rule = require("openpyxl.formatting.rule", "excel").FormulaRule([formula], fill=grey)
    worksheet.conditional_formatting.add(f"{answer}2:{answer}{last_row}", rule)


def _column_width(name: Any, values: pd.Series, texts: list[str]) -> int:
    lengths = [len(text) for text in texts] or [0]
    longest = max(lengths)
    # A number or a date that does not fit shows as ###, and an id should not be cut in two.
    may_wrap = names.usual(name) not in names.IDENTIFIERS and not any(
        map(is_native, values.dropna())
    )
    length_to_fit = int(np.quantile(lengths, 0.9)) if may_wrap else longest
    for_usual_texts = min(length_to_fit, _USUAL_WIDTH)
    for_longest_text = min(longest // _FEW_LINES, _GREATEST_WIDTH)
    for_header = min(len(str(name)), _USUAL_WIDTH)
    width = max(for_usual_texts, for_longest_text, for_header) + _WIDTH_PADDING
    return max(width, _LEAST_WIDTHS.get(name, 0))


def _set_row_heights(worksheet: Any, texts: dict[Any, list[str]], widths: dict[Any, int]) -> None:
    """Give the rows their heights, which LibreOffice does not always work out on opening."""
    row_dimension = require("openpyxl.worksheet.dimensions", "excel").RowDimension
    # openpyxl flags every height as set by hand, and such a row would not grow with a long note.
    growing_row = type("GrowingRow", (row_dimension,), {"customHeight": False})
    lines_by_column = [
        [_count_lines(text, widths[name]) for text in (str(name), *column)]
        for name, column in texts.items()
        if name not in _HIDDEN_COLUMNS
    ]
    for row, lines_by_cell in enumerate(zip(*lines_by_column, strict=True), 1):
        height = min(max(lines_by_cell) * _POINTS_PER_LINE, _GREATEST_ROW_HEIGHT)
        worksheet.row_dimensions[row] = growing_row(worksheet, row, height)


def _count_lines(text: str, width: int) -> int:
    """Estimate, on the high side, how many lines a text takes if it is wrapped at spaces."""
    # Most texts are so short that they fit even if every character is of double width.
    if 2 * len(text) < width and "\n" not in text:
        return 1
    n_lines = 0
    for paragraph in text.split("\n"):
        n_lines += 1
        used = 0.0
        for word in _AFTER_A_SPACE.split(paragraph):
            word_width = len(word) * (_WIDTH_OF_A_CAPITAL if word.isupper() else 1)
            if not word.isascii():
                word_width += sum(unicodedata.east_asian_width(letter) in "WF" for letter in word)
            if used and used + word_width > width:
                n_lines += 1
                used = 0
            used += word_width
            # A word that is wider than the column is broken, and leaves the lines not quite full.
            while used > width:
                n_lines += 1
                used -= width - 1
    return n_lines


def _as_bytes(workbook: Any) -> bytes:
    """Save a workbook to memory, and check that its worksheet is complete.

    openpyxl first writes the worksheet to a temporary file, and may not notice a full disk.
    """
    content = io.BytesIO()
    with suppress(OSError, etree.SerialisationError):
        workbook.save(content)
        with zipfile.ZipFile(content) as archive:
            xml = archive.read(workbook.active.path.lstrip("/"))
        if xml.rstrip().endswith(b"</worksheet>"):
            return content.getvalue()
    cause = (
        "There is no room for the workbook's temporary file. Free some disk space, or set TMPDIR "
        "to another folder."
    )
    raise OSError(errno.ENOSPC, cause, tempfile.gettempdir())
