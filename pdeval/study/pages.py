"""Each reviewer's work: the rows that they still owe, and the one page that has all their rows.

A page keeps its rows for as long as its round lasts, since the browser stores answers under the
rows that the page has. The answers that have come back are filled in, so the reviewer can go on
with the page on any computer.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from pdeval.io import names
from pdeval.sheets import seal
from pdeval.sheets.page.content import content_of
from pdeval.sheets.page.html import is_review_page, render_page
from pdeval.study.folder import TO_REVIEW, Folder, write_bytes
from pdeval.study.ledger import Ledger, SheetProgress
from pdeval.study.state import ENTITIES, Run


def page_name(reviewer: str) -> str:
    """Return the path of a reviewer's page, from the study's folder."""
    return f"{TO_REVIEW}/review-{reviewer}.html" if reviewer else f"{TO_REVIEW}/review.html"


def owed_rows(ledger: Ledger) -> dict[str, pd.DataFrame]:
    """Return, for each reviewer who owes any, the rows that wait for an answer as one sheet."""
    owed = [(sheet, sheet.rows[sheet.is_owed]) for sheet in ledger.sheets]
    reviewers = sorted({name for _, rows in owed for name in rows[names.REVIEWER]})
    return {
        name: _as_one_sheet(
            [
                (sheet, rows[rows[names.REVIEWER] == name].assign(correct=None))
                for sheet, rows in owed
            ]
        )
        for name in reviewers
    }


def write_pages(folder: Folder, run: Run, ledger: Ledger, reviewers: list[str]) -> None:
    """Write the pages of these reviewers, and remove all other pages."""
    in_round = [
        sheet for sheet in ledger.sheets if sheet.sheet.round == run.round or sheet.is_owed.any()
    ]
    paths = [folder.path / page_name(reviewer) for reviewer in reviewers]
    for reviewer, path in zip(reviewers, paths, strict=True):
        rows = _as_one_sheet([(sheet, _rows_on_page(sheet, reviewer)) for sheet in in_round])
        content = content_of(rows) | {
            "isOfStudy": True,
            # The study waits for the whole page, even if it starts with a worklist.
            "isWorklist": False,
            "isOneToOne": bool(run.reading["one_to_one"]),
        }
        # The page's place is left out of its key, so that moving the study loses no answer.
        write_bytes(path, render_page(content, path.stem, place=""))
    for path in _pages_in(folder.path / TO_REVIEW):
        if path not in paths:
            path.unlink()


def _pages_in(to_review: Path) -> list[Path]:
    return [path for path in to_review.glob("review*.html") if is_review_page(path)]


def _rows_on_page(sheet: SheetProgress, reviewer: str) -> pd.DataFrame:
    """Return a reviewer's rows with their own answers, less the rows that others have answered."""
    rows = sheet.rows[sheet.is_asked & (sheet.rows[names.REVIEWER] == reviewer)]
    is_own = sheet.answers[names.REVIEWER].map(str.casefold) == reviewer.casefold()
    own_answers = sheet.answers[is_own].drop(columns=names.REVIEWER)
    rows = rows.merge(own_answers, on=names.SEAL, how="left")
    is_answered = rows[names.SEAL].isin(sheet.answers[names.SEAL])
    return rows[rows["correct"].notna() | ~is_answered]


def _as_one_sheet(parts: list[tuple[SheetProgress, pd.DataFrame]]) -> pd.DataFrame:
    """Put rows of several sheets end to end. Beside draws of entities, each pair is a draw too."""
    parts = [(sheet, rows) for sheet, rows in parts if len(rows)]
    table = pd.concat([rows.drop(columns="draw", errors="ignore") for _, rows in parts])
    if any(sheet.sheet.kind == ENTITIES for sheet, _ in parts):
        starts_draw = [
            rows["draw"].diff() != 0 if "draw" in rows else np.ones(len(rows), dtype=bool)
            for _, rows in parts
        ]
        table.insert(0, "draw", np.cumsum(np.concatenate(starts_draw)))
    return seal.in_order(table.reset_index(drop=True))
