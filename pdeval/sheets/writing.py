"""Writing review sheets, as pages or workbooks, for one reviewer or several."""

from collections.abc import Sequence
from pathlib import Path

from pdeval.io import names
from pdeval.io.files import FilePath, replacing
from pdeval.io.tables import Table, as_frame
from pdeval.sheets.page import as_page
from pdeval.sheets.workbook import as_workbook

_LAYOUTS = {".html": as_page, ".htm": as_page, ".xlsx": as_workbook}


def write_sheet(sheet: Table, path: FilePath, *, reviewers: Sequence[str] = ()) -> list[Path]:
    """Write a review sheet."""
    path, sheet = Path(path).expanduser(), as_frame(sheet)
    if (layout := _LAYOUTS.get(path.suffix.lower())) is None:
        raise ValueError(f"A sheet is written as xlsx, where text stays text. Rename {path}.")
    shares = {
        path.with_stem(f"{path.stem}-{name}"): sheet[at :: len(reviewers)].assign(
            **{names.REVIEWER: name}
        )
        for at, name in enumerate(reviewers)
    }
    contents = {file: layout(share, file) for file, share in (shares or {path: sheet}).items()}
    for file, content in contents.items():
        with replacing(file) as target:
            target.write(content)
    return list(contents)
