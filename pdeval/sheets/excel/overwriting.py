"""Refusing to overwrite a workbook that holds a reviewer's work.

Reviewers answer wherever they like: under a renamed header, in a column of their own, in a comment,
or with a colour. So a workbook is broken down into *entries*: each cell's text, fill, font and
comment. It may be overwritten only if the new workbook has all its entries too, apart from the
sampling design and the formatting that pdeval itself added.

That rule alone would also protect a workbook that nobody has touched. So pdeval *signs* each
workbook, by storing a fingerprint of its entries in its properties. If the fingerprint still
matches, only the answers and notes must survive, and any columns that the user added to the sheet
before writing it. The signature is not the *seal*, which is the column that records how the sheet
was drawn. The sampled items are shown before that column, and added columns follow it.

The fingerprints in existing files must stay valid, so the form of an entry may never change.
"""

import datetime
import io
import re
import zipfile
from collections import Counter
from pathlib import Path
from typing import Any

from pdeval.errors import require
from pdeval.inputs.columns import VERDICTS
from pdeval.io import names
from pdeval.sheets.excel.cell_writer import MARK_COLOUR
from pdeval.sheets.seal import fingerprint

_SIGNATURE_PROPERTY = "pdeval.written"
# How pdeval marks the characters that differ, in the form that `_emphasis` returns.
_MARK_EMPHASIS = f"b u {MARK_COLOUR}"
# Earlier releases marked the fields that differ with this yellow fill.
_OLD_MARK_FILL = "FFE9B3"
_ANSWERS_AND_NOTE = (*names.ANSWERS, names.NOTE)
_DESIGN_COLUMNS = (*names.DESIGN, "draw")
_AUDIT_SEAL = re.compile(r"pdeval\d+:(audit|candidates|entities):")
_DRAWING_FILE = re.compile(r"xl/drawings/[^/]*\.xml")
# No sheet that people fill in is this large, and loading it would take minutes.
_MOST_BYTES = 50_000_000

# The number of a row's worksheet, and the row's ids, which sorting leaves alone. () is the header.
RowKey = tuple[str, ...]
# A cell's row, its column's header, an aspect such as "text" or "fill", and that aspect's value.
Entry = tuple[RowKey, str, str, str]
CellTexts = dict[tuple[RowKey, str], str]


def check_and_sign(new_workbook: Any, path: Path) -> None:
    """Raise FileExistsError if the file at `path` has work that a workbook lacks. Else sign it."""
    new_entries = _entries(new_workbook)
    if path.is_file() and path.stat().st_size:
        lost = _reviewers_work(_load(path)) - new_entries
        lost_cells = list(dict.fromkeys((row, header) for row, header, _, _ in lost))
        if lost_cells:
            _, header = lost_cells[-1]
            raise FileExistsError(
                f"{path} holds answers or other work that the new sheet lacks. Of the entries in "
                f"that file, {len(lost_cells):,} would be lost, such as a cell under {header!r}. "
                "Choose another name."
            )
    custom = require("openpyxl.packaging.custom", "excel")
    signature = custom.StringProperty(_SIGNATURE_PROPERTY, _signature(new_entries))
    new_workbook.custom_doc_props.append(signature)


def _load(path: Path) -> Any:
    """Open a workbook. A file that cannot be fully checked is assumed to hold work."""
    openpyxl = require("openpyxl", "excel")
    try:
        if path.stat().st_size > _MOST_BYTES:
            raise ValueError("It is too large to check")
        content = io.BytesIO(path.read_bytes())
        with zipfile.ZipFile(content) as archive:
            drawings = filter(_DRAWING_FILE.fullmatch, archive.namelist())
            if any(b"Anchor" in archive.read(name) for name in drawings):
                raise ValueError("It has a picture, a chart or a text box")
        return openpyxl.load_workbook(content, rich_text=True)
    except Exception as error:
        raise FileExistsError(f"{path} may hold answers. Choose another name. ({error})") from None


def _reviewers_work(workbook: Any) -> Counter[Entry]:
    """Return the entries that must not be lost."""
    entries = _entries(workbook)
    texts = {(row, header): value for row, header, aspect, value in entries if aspect == "text"}
    headers = _headers(workbook.worksheets[0])
    signatures = {
        prop.value for prop in workbook.custom_doc_props if prop.name == _SIGNATURE_PROPERTY
    }
    is_untouched = names.SEAL in headers and _signature(entries) in signatures
    if not is_untouched:
        return Counter(
            {entry: n for entry, n in entries.items() if not _is_generated(entry, texts)}
        )

    work_columns = (
        set(headers) - _sampled_columns(headers, texts) - {*_DESIGN_COLUMNS, names.REVIEWER}
    )
    rows_with_work = {row for row, header in texts if row and header in work_columns}
    # A reviewer's name counts as work only in a row in which that reviewer wrote something.
    work_columns.add(names.REVIEWER)
    work: Counter[Entry] = Counter()
    for (row, header, aspect, value), n in entries.items():
        if row in rows_with_work and header in work_columns and aspect == "text":
            work[row, header, aspect, value] = n
    return work


def _sampled_columns(headers: list[str], texts: CellTexts) -> set[str]:
    """Return the columns of an untouched workbook that only show the sampled items."""
    before_seal = headers[: headers.index(names.SEAL)]
    fields = {header for header in before_seal if names.usual(header) not in _ANSWERS_AND_NOTE}
    paired_fields = {header for header in fields if _other_side(header) in fields}
    cells = [(header, text) for (row, header), text in texts.items() if row]
    if any(header == names.SEAL and _AUDIT_SEAL.match(text) for header, text in cells):
        return paired_fields | {"question"}

    # The items of other sheets have fields of any name. A user may have renamed a column of answers
    # in Python before writing, so a field that holds only yes, no and ? counts as answers.
    if not any(names.usual(header) in names.ANSWERS for header in headers):
        return paired_fields
    with_other_text = {header for header, text in cells if text.lower() not in ("yes", "no", "?")}
    return paired_fields | (fields & with_other_text)


def _is_generated(entry: Entry, texts: CellTexts) -> bool:
    """Tell whether pdeval made an entry, which a new workbook then need not repeat."""
    row, header, aspect, value = entry
    if header in _DESIGN_COLUMNS:
        if not row:
            return aspect != "comment"
        # The column `draw` is visible, so a reviewer may have typed over its numbers.
        return aspect == "text" and (header != "draw" or value.isdigit())
    other_side = _other_side(header)
    if other_side and aspect == "fill" and value == _OLD_MARK_FILL:
        sides_differ = texts.get((row, header)) != texts.get((row, other_side))
        return sides_differ and header not in names.PAIRS[0]
    return False


def _other_side(header: str) -> str | None:
    """Return name_b for name_a and the reverse, or None."""
    suffix = {"_a": "_b", "_b": "_a"}.get(header[-2:])
    return header[:-2] + suffix if suffix else None


def _entries(workbook: Any) -> Counter[Entry]:
    """Count the entries of all cells of all worksheets."""
    entries: list[Entry] = []
    # openpyxl is slow to look up a style, and the cells share only a few.
    fill_and_font: dict[int, tuple[str, str]] = {}
    for number, worksheet in enumerate(workbook.worksheets):
        headers = _headers(worksheet)
        key_columns = _key_columns(headers)
        for cells in worksheet.iter_rows():
            is_header = cells[0].row == 1
            row_ids = [_text(cells[column].value) for column in key_columns]
            row = () if is_header else (str(number), *row_ids)
            for header, cell in zip(headers, cells, strict=True):
                style = cell.style_id
                if style not in fill_and_font:
                    fill = str(cell.fill.fgColor.value)[-6:] if cell.fill.patternType else ""
                    fill_and_font[style] = fill, _emphasis(cell.font)
                fill, font = fill_and_font[style]
                text = _text(cell.value)
                if header == "correct":
                    # y, yes and TRUE are the same answer.
                    text = _text(VERDICTS.get(text.lower(), text))
                aspects = {
                    "text": text,
                    "fill": fill,
                    "font": "" if is_header else font,
                    "runs": "" if is_header else _emphasised_runs(cell.value),
                    "comment": cell.comment.text if cell.comment else "",
                }
                entries += [(row, header, name, value) for name, value in aspects.items() if value]
    return Counter(entries)


def _headers(worksheet: Any) -> list[str]:
    return [_text(cell.value) for cell in worksheet[1]]


def _key_columns(headers: list[str]) -> list[int]:
    """Return the columns that identify a row: its ids, else its seal, else its first field."""
    for wanted in ((*names.PAIRS[0], "tuple_id"), (names.SEAL,)):
        if columns := [column for column, header in enumerate(headers) if header in wanted]:
            return columns
    fields = [
        column
        for column, header in enumerate(headers)
        if names.usual(header) not in _ANSWERS_AND_NOTE
    ]
    return fields[:1]


def _emphasised_runs(value: object) -> str:
    """Describe the parts of a cell's text that a reviewer has emphasised."""
    # openpyxl gives rich text as a list, of plain strings and of runs with a font.
    if not isinstance(value, list):
        return ""
    runs = ((run.text, _emphasis(run.font)) for run in value if not isinstance(run, str))
    return "".join(f"{text}({emphasis})" for text, emphasis in runs if emphasis)


def _emphasis(font: Any) -> str:
    """Describe a font, as in "b i FF0000". Plain black text and pdeval's own marks give ""."""
    words = [style for style in ("b", "i", "u", "strike") if getattr(font, style)]
    # The value 1 is the theme's colour for ordinary text.
    if font.color and font.color.value != 1:
        colour = str(font.color.value)[-6:]
        is_black = not colour.strip("0")
        if not is_black:
            words.append(colour)
    emphasis = " ".join(words)
    return "" if emphasis == _MARK_EMPHASIS else emphasis


def _text(value: object) -> str:
    """Return a cell's value as a text that is the same before and after the workbook is saved."""
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime.date):
        return value.strftime("%Y-%m-%d %H:%M")
    return "" if value is None else str(value)


def _signature(entries: Counter[Entry]) -> str:
    return fingerprint(sorted(entries.items()))
