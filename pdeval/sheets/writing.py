"""Writing a review sheet to a file, as a web page or a workbook, or to a file for each reviewer.

A *sheet* is a table of sampled pairs, records or other items, which people are to answer.
"""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from pdeval.io import names
from pdeval.io.files import FilePath, replacing
from pdeval.io.tables import Table, as_frame
from pdeval.sheets.excel.workbook import as_workbook
from pdeval.sheets.page.html import as_page
from pdeval.sheets.sharing import share_out

# Each of these returns the bytes of a file, or raises an error if it would overwrite answers.
_RENDERERS = {".html": as_page, ".htm": as_page, ".xlsx": as_workbook}


def write_sheet(
    sheet: Table, path: FilePath, *, reviewers: Sequence[str] | None = None
) -> list[Path]:
    """Write a review sheet as a web page or as a workbook.

    The web page needs no server, shows one pair at a time, and saves its answers as a JSON file. To
    get the estimates, pass that file, or the filled workbook, wherever a filled sheet is expected.
    Both the page and the workbook mark the characters in which two records differ, hide how the
    sample was drawn, and never turn a record's text into a number or a formula. A file that holds
    answers or other work is never replaced.

    Parameters
    ----------
    sheet : pandas.DataFrame
        From `pdeval.Audit`, `draw`, `draw_difference` or ``df.dedup.review_sheet``. The index is
        not written.
    path : str or path-like
        The file to write. Its name must end in ``.html`` or ``.xlsx``.
    reviewers : list of str, optional
        Divide the sheet evenly among these reviewers. Each gets a file, such as
        ``review-ann.html``. Where possible, each pair of a recheck goes to a reviewer who has not
        answered it before.

    Returns
    -------
    list of pathlib.Path
        The files that were written.

    Examples
    --------
    >>> import pathlib, tempfile, pdeval
    >>> sheet = pdeval.sampling.draw(range(1000), 100)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     path = pathlib.Path(folder, "review.xlsx")
    ...     files = pdeval.sampling.write_sheet(sheet, path, reviewers=["ann", "bo"])
    ...     {file.name: len(pdeval.read_table(file)) for file in files}
    {'review-ann.xlsx': 50, 'review-bo.xlsx': 50}
    """
    return list(write_shares(as_frame(sheet), path, reviewers))


def write_shares(
    sheet: pd.DataFrame, path: FilePath, reviewers: Sequence[str] | None
) -> dict[Path, pd.DataFrame]:
    """Write the sheet or each reviewer's share of it, and return the rows of each file."""
    path = Path(path).expanduser()
    render = _RENDERERS.get(path.suffix.lower())
    if render is None:
        raise ValueError(
            "A sheet must be written as html or xlsx, because a spreadsheet may turn the ids and "
            f"text of other formats into numbers or formulas. Rename {path} so that it ends in "
            ".html or .xlsx."
        )
    # The time of an earlier save says nothing of what is answered in the new file.
    sheet = sheet.drop(columns=names.SAVED, errors="ignore")
    if reviewers is None:
        rows_of_file = {path: sheet}
    else:
        shares = share_out(sheet, reviewers)
        rows_of_file = {path.with_stem(f"{path.stem}-{name}"): shares[name] for name in shares}

    # All files are rendered first, so that none is written if one of them is refused.
    contents = {file: render(rows, file) for file, rows in rows_of_file.items()}
    for file, content in contents.items():
        with replacing(file) as target:
            target.write(content)
    return rows_of_file
