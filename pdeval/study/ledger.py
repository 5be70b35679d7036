"""Setting the answers against the sheets that were drawn: what is answered, and what is owed.

A row of the latest run gets its answer in one of two ways. A reviewer may answer that very row. Or
its pair is *known* from an earlier run or round, and is filled in with its votes, as ``known=``
does. Both are worked out anew at each update, so an answer counts however late it arrives.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pdeval.arrays import ids
from pdeval.inputs.job import Job
from pdeval.inputs.pair_table import PairTable
from pdeval.io import names
from pdeval.model.marks import Marks
from pdeval.review.worklist import as_worklist
from pdeval.sheets import seal
from pdeval.sheets.known import fill_in
from pdeval.sheets.reading import Sheets, read_any_sheets
from pdeval.study.folder import Folder
from pdeval.study.inbox import Inbox, Received
from pdeval.study.state import ENTITIES, RECHECK, WORKLIST, DrawnSheet, Run, StudyState

REPLACED = "replaced"
_SIDES = ["tuple_a", "tuple_b"]
# A filled-in row is signed with a name that no reviewer can have, as it is no vote by itself.
_FILLED_IN = "<earlier answers>"


def sheet_name(sheet: DrawnSheet) -> str:
    """Return the name under which a sheet's rows are stored."""
    return f"sheet-{sheet.number}"


@dataclass(frozen=True, eq=False)
class SheetProgress:
    """A drawn sheet with its answers.

    `rows` are as stored, with the reviewer to whom each is assigned. `filled_in` has the same rows
    with the known answers, and `answers` has what reviewers gave for these rows, by their seals.
    """

    sheet: DrawnSheet
    rows: pd.DataFrame
    filled_in: pd.DataFrame
    answers: pd.DataFrame

    @cached_property
    def is_asked(self) -> pd.Series:
        """Marks the rows that the known answers leave to the reviewers."""
        known = self.filled_in["correct"]
        return known.isna() & ~self._follows(known == "yes")

    @cached_property
    def is_owed(self) -> pd.Series:
        """Marks the rows that wait for an answer."""
        seals = self.rows[names.SEAL]
        is_yes = seals.isin(self.answers[names.SEAL][self.answers["correct"] == "yes"])
        return self.is_asked & ~seals.isin(self.answers[names.SEAL]) & ~self._follows(is_yes)

    @cached_property
    def filled(self) -> pd.DataFrame:
        """The sheet as `Audit` takes it, with a copy of a row for each answer to it."""
        answered = self.rows.drop(columns=names.REVIEWER).merge(self.answers, on=names.SEAL)
        is_known = self.filled_in["correct"].notna()
        is_unanswered = ~self.rows[names.SEAL].isin(self.answers[names.SEAL])
        others = self.filled_in.assign(**{names.REVIEWER: _FILLED_IN, names.NOTE: ""})
        parts = [part for part in (answered, others[is_known | is_unanswered]) if len(part)]
        return pd.concat(parts, ignore_index=True)

    def _follows(self, is_yes: pd.Series) -> pd.Series:
        """Mark the rows of a sheet of entities that a yes in their draw has made needless."""
        if self.sheet.kind != ENTITIES:
            return pd.Series(False, self.rows.index)
        return is_yes.groupby(self.rows["draw"]).cummax()


class Ledger:
    """The sheets of a study's latest run, with all the answers that bear on them."""

    def __init__(self, folder: Folder, state: StudyState, inbox: Inbox) -> None:
        self._folder = folder
        self._state = state
        self._inbox = inbox
        self._run = state.run
        self._rows = {
            (run.number, sheet.number): _read_rows(folder, run, sheet)
            for run in state.runs
            for sheet in run.sheets
        }

    @cached_property
    def received(self) -> Received:
        """The answers to the sheets of all runs."""
        assignees: dict[str, str] = {}
        for rows in self._rows.values():
            assignees |= zip(rows[names.SEAL].tolist(), rows[names.REVIEWER].tolist(), strict=True)
        return self._inbox.read(assignees, self._state.arrivals)

    @cached_property
    def sheets(self) -> list[SheetProgress]:
        """The latest run's sheets that are not withdrawn."""
        return [self._progress_of(sheet) for sheet in self._run.active_sheets]

    @property
    def open_round(self) -> int | None:
        """The first round in which some row waits for an answer."""
        open_rounds = [sheet.sheet.round for sheet in self.sheets if sheet.is_owed.any()]
        return min(open_rounds, default=None)

    @property
    def is_anything_owed(self) -> bool:
        """Whether some row waits for an answer."""
        return self.open_round is not None

    @cached_property
    def samples(self) -> list[pd.DataFrame]:
        """The filled samples and rechecks that figures can come from: those of finished rounds."""
        first_open = self.open_round or np.inf
        return [
            sheet.filled
            for sheet in self.sheets
            if sheet.sheet.round < first_open and sheet.sheet.kind != WORKLIST
        ]

    @cached_property
    def all_answers(self) -> list[pd.DataFrame]:
        """All filled sheets, and one more with the known pairs that none of them has."""
        filled = [sheet.filled for sheet in self.sheets]
        known = self._known_before(round=1)
        asked = [_pair_names(sheet.rows) for sheet in self.sheets if sheet.sheet.kind != RECHECK]
        pair_names = _pair_names(known)
        is_elsewhere = pair_names.isin(pd.concat(asked)) | pair_names.duplicated()
        if is_elsewhere.all():
            return filled
        others = as_worklist(known.loc[~is_elsewhere, _SIDES].reset_index(drop=True))
        return [*filled, _fill_in(others, known).assign(**{names.REVIEWER: _FILLED_IN})]

    def filled_in(self, rows: pd.DataFrame, sheet: DrawnSheet) -> pd.DataFrame:
        """Add the column `correct` to a sheet's rows, with the answers known before its round."""
        known = self._known_before(sheet.round)
        if sheet.kind == RECHECK or known.empty:
            return rows.assign(correct=pd.Series(None, rows.index, dtype=object))
        return _fill_in(rows, known)

    def _progress_of(self, sheet: DrawnSheet) -> SheetProgress:
        rows = self._rows[self._run.number, sheet.number]
        answers = self.received.answers
        answers = answers[answers[names.SEAL].isin(rows[names.SEAL])]
        return SheetProgress(sheet, rows, self.filled_in(rows, sheet), answers)

    def _known_before(self, round: int) -> pd.DataFrame:
        """Return the answers to earlier runs, to withdrawn sheets, and to the rounds before one."""
        votes = self._votes[self._votes["round"] < round]
        return votes.drop(columns="round")

    @cached_property
    def _votes(self) -> pd.DataFrame:
        """All answers that still hold, with their pairs, and their `round` or 0 for a past one."""
        tables = [pd.DataFrame(columns=[*_SIDES, names.SEAL, "round"], dtype=object)]
        for run in self._state.runs:
            void_ids = self._void_ids(run)
            for sheet in run.sheets:
                rows = self._rows[run.number, sheet.number][[*_SIDES, names.SEAL]].astype(str)
                is_past = run is not self._run or sheet.is_withdrawn
                rows = rows[~rows[_SIDES].isin(void_ids).any(axis=1)]
                tables.append(rows.assign(round=0 if is_past else sheet.round).astype(object))
        if len(tables) == 1:
            return tables[0]
        votes = pd.concat(tables).merge(self.received.answers, on=names.SEAL)

        # Two runs may draw the very same sheet, and a reviewer has only one vote on a sheet.
        seals = seal.read_seals(votes)
        key = seals[["frame", "round", "rows"]].assign(
            pair=_pair_names(votes),
            reviewer=votes[names.REVIEWER].map(str.casefold),
            study_round=votes["round"],
        )
        is_repeat = key.sort_values("study_round").drop(columns="study_round").duplicated()
        return votes[~is_repeat.sort_index()]

    def _void_ids(self, run: Run) -> list[str]:
        """Return the ids that meant another record in an earlier run than in the latest."""
        if run is self._run:
            return []
        replaced = self._replaced
        sheets = [self._rows[run.number, sheet.number][_SIDES] for sheet in run.sheets]
        asked_ids = pd.concat(sheets).astype(str).to_numpy().ravel()
        void_ids = replaced["tuple_id"][replaced["run"] == run.number]
        return void_ids[void_ids.isin(asked_ids)].tolist()

    @cached_property
    def _replaced(self) -> pd.DataFrame:
        return self._folder.read_table(self._run.number, REPLACED)


def read_together(sheets: list[pd.DataFrame]) -> Sheets:
    """Read filled sheets for the audit. It is quickest to read one table, without the fields."""
    columns = [*_SIDES, names.SEAL, "correct", names.REVIEWER]
    return read_any_sheets(
        pd.concat(sheet.reindex(columns=columns).astype(object) for sheet in sheets)
    )


def _read_rows(folder: Folder, run: Run, sheet: DrawnSheet) -> pd.DataFrame:
    # pandas looks texts up much faster as objects than in its own type for text.
    return folder.read_table(run.number, sheet_name(sheet)).astype({names.SEAL: object})


def _pair_names(rows: pd.DataFrame) -> pd.Series:
    """Return a text for each pair, which is the same whichever way round the pair is."""
    first, second = np.sort(rows[_SIDES].astype(str).to_numpy(object), axis=1).T
    return pd.Series(first + "\0" + second, rows.index, dtype=object)


def _fill_in(rows: pd.DataFrame, known: pd.DataFrame) -> pd.DataFrame:
    """Fill in known answers. That needs only the ids, so the run's pairs need not be read."""
    columns = [ids.as_ids(table[side], side) for table in (rows, known) for side in _SIDES]
    tuple_ids = ids.distinct(ids.concat(*columns))
    no_rows = np.zeros(0, dtype=np.int64)
    return fill_in(
        rows, known, Job(tuple_ids, Marks(), pairs=PairTable(tuple_ids, no_rows, no_rows))
    )
