"""Drawing a run's sheets, and assigning their rows to the reviewers.

Each function here changes the state that it is given, and stores the rows of any new sheet. The
caller then saves the state.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from pdeval.errors import DataError, Option
from pdeval.inputs.records import with_fields
from pdeval.io import names
from pdeval.review.audit import Audit
from pdeval.sheets import rechecks, seal
from pdeval.sheets.sharing import share_out
from pdeval.sheets.votes import token
from pdeval.study.evaluation import Evaluation
from pdeval.study.folder import Folder
from pdeval.study.ledger import Ledger, sheet_name
from pdeval.study.state import ENTITIES, PAIRS, RECHECK, WORKLIST, DrawnSheet, Run, StudyState

UNNAMED = ""


def draw_samples(
    folder: Folder,
    state: StudyState,
    read_ledger: Callable[[], Ledger],
    audit_of_run: Callable[[], Audit],
) -> None:
    """Draw the samples that the options ask for, unless the run has them already."""
    run, options = state.run, state.options
    is_round_open = bool(run.sheets) and read_ledger().is_anything_owed
    round = run.round if is_round_open else run.round + 1
    _shorten_worklist(run, options.worklist, read_ledger)

    wanted = []
    by = options.by[0] if options.by else None
    for kind, size, by_of_kind in ((PAIRS, options.n, by), (ENTITIES, options.count, None)):
        if _make_room(run, kind, size, by_of_kind):
            wanted.append(DrawnSheet(0, kind, round, size, by_of_kind))
    for sheet in wanted:
        # The report needs a whole first round, so a sample that replaces one of those joins it.
        if not any(earlier.kind == RECHECK for earlier in run.sheets):
            sheet.round = 1
        _store(folder, state, read_ledger(), sheet, _draw(audit_of_run(), sheet))


def draw_next_round(folder: Folder, state: StudyState, evaluation: Evaluation) -> bool:
    """Draw the rechecks that are due and any worklist, and tell whether there were any."""
    run, audit, ledger = state.run, evaluation.audit, evaluation.ledger
    round = run.round + 1
    threshold = evaluation.threshold
    recheck = evaluation.votes.sheet(audit.design.job.records, threshold)
    if recheck.empty and evaluation.estimate().attrs["provisional"]:
        # The figures rest on the samples alone, among which a conflict may show in other pairs.
        recheck = audit.recheck(evaluation.sheets)
    if len(recheck):
        assignees = _store(folder, state, ledger, DrawnSheet(0, RECHECK, round), recheck)
        repeats = _second_opinions(recheck.assign(**{names.REVIEWER: assignees}), state)
        if len(repeats):
            repeats = with_fields(repeats, audit.design.job.records)
            _store(folder, state, ledger, DrawnSheet(0, RECHECK, round), repeats)

    n_more = state.options.worklist - sum(s.size for s in run.sheets if s.kind == WORKLIST)
    if n_more > 0:
        worklist = audit.worklist(n_more, threshold, known=evaluation.votes.verdicts())
        if len(worklist):
            _store(folder, state, ledger, DrawnSheet(0, WORKLIST, round, n_more), worklist)
    return run.round == round


def reassign(folder: Folder, state: StudyState, ledger: Ledger) -> bool:
    """Give the rows that a former reviewer owes to the others, and tell whether there were any.

    They go to reviewers who have no rows in the open sheets, if there are any. The other
    reviewers' pages then stay as they are.
    """
    reviewers = state.options.reviewers or [UNNAMED]
    open_sheets = [sheet for sheet in ledger.sheets if sheet.is_owed.any()]
    busy = {name for sheet in open_sheets for name in sheet.rows[names.REVIEWER]}
    takers = [name for name in reviewers if name not in busy] or reviewers
    has_changed = False
    for sheet in open_sheets:
        rows = sheet.rows.copy()
        is_orphaned = sheet.is_owed & ~rows[names.REVIEWER].isin(reviewers)
        if is_orphaned.any():
            rows.loc[is_orphaned, names.REVIEWER] = _assignees(rows[is_orphaned], takers)
            folder.write_table(state.run.number, sheet_name(sheet.sheet), rows)
            has_changed = True
    return has_changed


def _draw(audit: Audit, sheet: DrawnSheet) -> pd.DataFrame:
    try:
        return audit.sheet(sheet.size, unit=sheet.kind, by=sheet.by)  # type: ignore[arg-type]
    except DataError as error:
        # A study always searches for look-alikes, so the advice to do without them is of no use.
        if Option("lookalikes", 0) not in error.options:
            raise
        fix = "Raise {}, or merge some of the subgroups."
        raise replace(error, fix=fix, options=[Option("n")]) from None


def _second_opinions(recheck: pd.DataFrame, state: StudyState) -> pd.DataFrame:
    """Return the pairs of a late recheck that another reviewer is to answer in the same round.

    A late round has few pairs, but each could need one more round for its next vote, and a round
    costs days. So a pair without a vote gets two at once from the second recheck on, and a pair
    with one vote from the third.
    """
    run = state.run
    last_sample = max(sheet.round for sheet in run.sheets if sheet.kind in (PAIRS, ENTITIES))
    most_votes = min(run.round - last_sample - 2, 1)
    has_others = len(state.options.reviewers) > 1
    voters = [list(filter(None, tokens)) for tokens in rechecks.earlier_reviewers(recheck)]
    rows = [row for row, tokens in enumerate(voters) if has_others and len(tokens) <= most_votes]
    # A pair goes to whoever has had it least often, so its first reviewer is listed twice.
    avoided = [voters[row] + [token(recheck[names.REVIEWER].iloc[row])] * 2 for row in rows]
    seals = seal.read_seals(recheck)
    return rechecks.as_recheck(
        recheck[["tuple_a", "tuple_b"]].iloc[rows],
        np.where(seals["stratum"] == rechecks.OF_A_WORKLIST, rechecks.OF_A_WORKLIST, 0)[rows],
        avoided,
        round=seal.fingerprint(seals["round"].iloc[0], "second opinions"),
    )


def _make_room(run: Run, kind: str, size: int, by: str | None) -> bool:
    """Withdraw a sample that the options no longer ask for, and tell whether to draw another."""
    latest = next((sheet for sheet in reversed(run.active_sheets) if sheet.kind == kind), None)
    if latest is None:
        return size > 0
    if (latest.size, latest.by) == (size, by):
        return False
    # A recheck can be read only with the sheets that it asks about. Those are finished, and stay.
    if any(sheet.kind == RECHECK and sheet.round > latest.round for sheet in run.sheets):
        return size > latest.size or by not in (None, latest.by)
    latest.is_withdrawn = True
    return _make_room(run, kind, size, by)


def _shorten_worklist(run: Run, size: int, read_ledger: Callable[[], Ledger]) -> None:
    """Withdraw an unfinished worklist, if fewer pairs are wanted than were drawn."""
    if size >= sum(sheet.size for sheet in run.sheets if sheet.kind == WORKLIST):
        return
    for progress in read_ledger().sheets:
        if progress.sheet.kind == WORKLIST and progress.is_owed.any():
            progress.sheet.size = int((~progress.is_owed).sum())
            progress.sheet.is_withdrawn = True


def _store(
    folder: Folder, state: StudyState, ledger: Ledger, sheet: DrawnSheet, rows: pd.DataFrame
) -> pd.Series:
    """Add a new sheet to the run, assign its rows, and return the reviewer of each."""
    run = state.run
    sheet.number = len(run.sheets) + 1
    # With this word, a seal belongs to one sheet, even if two runs draw the same rows.
    rows = seal.extend_notes(rows, [f"study={run.number}.{sheet.number}"] * len(rows))
    rows = rows.drop(columns="correct").reset_index(drop=True)
    assignees = _assignees(ledger.filled_in(rows, sheet), state.options.reviewers or [UNNAMED])
    folder.write_table(run.number, sheet_name(sheet), rows.assign(**{names.REVIEWER: assignees}))
    run.sheets.append(sheet)
    return assignees


def _assignees(rows: pd.DataFrame, reviewers: list[str]) -> pd.Series:
    """Share rows out evenly, and return the reviewer of each."""
    if reviewers == [UNNAMED]:
        return pd.Series(UNNAMED, rows.index)
    shares = share_out(rows.drop(columns=names.REVIEWER, errors="ignore"), reviewers)
    return pd.concat(share[names.REVIEWER] for share in shares.values() if len(share))
