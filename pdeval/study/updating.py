"""An update: taking in the answers, and writing whatever is due. The caller holds the lock."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

import pandas as pd

from pdeval.errors import DataError
from pdeval.io import names
from pdeval.report.study import changes_remark, comparison_remark
from pdeval.report.wording import count
from pdeval.review.audit import Audit
from pdeval.sheets import seal
from pdeval.sheets.files import visible_files
from pdeval.study import drawing, pages, results
from pdeval.study.delivery import deliver, delivered_changes
from pdeval.study.evaluation import Evaluation
from pdeval.study.folder import ANSWERS, REPORT, RUNS, TO_REVIEW, Folder
from pdeval.study.inbox import Inbox
from pdeval.study.ledger import Ledger
from pdeval.study.state import StudyState
from pdeval.study.status import Status
from pdeval.version import __version__

_DUE = "due"
_IF_ANSWERS_ARE_REVERSED = (
    " If the scores are right, check whether a file in the folder answers has yes and no reversed, "
    "and remove it."
)
_SAVED_SUFFIXES = (".json", ".xlsx", ".csv")


def update(folder: Folder, state: StudyState, audit_of_run: Callable[[], Audit]) -> Status:
    """Bring the study up to date with its folder of answers, and return where it stands."""
    inbox = Inbox.of(folder.path / ANSWERS)
    status = unchanged_status(folder, state, inbox)
    if status and (status.done or status.due):
        return status
    for name in (ANSWERS, TO_REVIEW):
        (folder.path / name).mkdir(exist_ok=True)
    state.last_update = {}
    state.arrivals = inbox.with_new_arrivals(state.arrivals)
    try:
        evaluation = _settle(folder, state, inbox, audit_of_run)
    except DataError as error:
        # The audit refuses scores that the answers contradict, but the answers may be at fault.
        if not any(option.name == "prob" for option in error.options):
            raise
        raise replace(error, aside=_IF_ANSWERS_ARE_REVERSED) from None
    ledger, run = evaluation.ledger, state.run

    due = pages.owed_rows(ledger)
    pages.write_pages(folder, run, ledger, list(due))
    published = results.publish(folder, state)
    for number, rows in enumerate(due.values()):
        folder.write_table(run.number, f"{_DUE}-{number}", rows)
    summary = {
        "run": run.number,
        "round": ledger.open_round or run.round,
        "done": run.is_done,
        "owed": {name: _count_questions(rows) for name, rows in due.items()},
        "problems": ledger.received.problems,
        "threshold": run.threshold,
        "figures": run.figures,
        "results": published,
        "remarks": _remarks(folder, state, evaluation),
    }
    state.last_update = {"key": _key(inbox), "summary": summary}
    folder.save(state)
    status = _status(folder, summary)
    if not due and not run.is_done:
        unusable = "".join(f" {line}" for line in status.problem_lines())
        raise replace(evaluation.imprecision_error(), aside=unusable)
    return status


def _settle(
    folder: Folder, state: StudyState, inbox: Inbox, audit_of_run: Callable[[], Audit]
) -> Evaluation:
    """Go through the latest run's rounds as far as the answers reach, and save its results."""
    ledger = Ledger(folder, state, inbox)
    if drawing.reassign(folder, state, ledger):
        ledger = Ledger(folder, state, inbox)
    evaluation = Evaluation(folder, state, ledger, audit_of_run)
    # A new round may be answered already: by earlier runs, or by files that were copied in.
    while not ledger.is_anything_owed and drawing.draw_next_round(folder, state, evaluation):
        ledger = Ledger(folder, state, inbox)
        evaluation = evaluation.continued(ledger)
    _record_results(folder, state, evaluation)
    folder.save(state)
    return evaluation


def unchanged_status(folder: Folder, state: StudyState, inbox: Inbox) -> Status | None:
    """Return the status of the last update, if no answer is new and all its files are there."""
    if state.last_update.get("key") != _key(inbox):
        return None
    summary = state.last_update["summary"]
    files = [ANSWERS, *summary["results"], *map(pages.page_name, summary["owed"])]
    files += [f"{RUNS}/{summary['run']}/{_DUE}-{i}.parquet" for i in range(len(summary["owed"]))]
    if not all((folder.path / name).exists() for name in files):
        return None
    return _status(folder, summary)


def _record_results(folder: Folder, state: StudyState, evaluation: Evaluation) -> None:
    """Note the run's figures, deliver its clusters if it is done, and write its report."""
    run, ledger = state.run, evaluation.ledger
    run.is_done = not ledger.is_anything_owed and evaluation.reaches_precision
    if not ledger.samples:
        run.threshold, run.figures, run.figures_key = None, {}, ""
        return
    if run.is_done:
        deliver(folder, state, evaluation)
    # While a round is under way the figures stay the same, and the pairs need not be read. Once no
    # answer is owed, the report also depends on the answers outside the sample.
    all_answers = None if ledger.is_anything_owed else ledger.received.answers.to_numpy().tolist()
    key = seal.fingerprint(
        evaluation.fingerprint, asdict(state.options), all_answers, state.deliveries, __version__
    )
    if key != run.figures_key or not (folder.of_run(run.number) / REPORT).exists():
        run.threshold = evaluation.threshold
        run.figures = results.figures_of(evaluation.estimate())
        results.write_report(folder, state, evaluation)
        run.figures_key = key


def _remarks(folder: Folder, state: StudyState, evaluation: Evaluation) -> list[str]:
    baseline = state.run.baseline
    remarks = []
    if baseline and baseline.n_replaced:
        remarks.append(
            f"Since run {baseline.run}, {count(baseline.n_replaced, 'id')} went to other records. "
            "The earlier answers about them do not count."
        )
    if baseline and state.run.is_done:
        if baseline.was_reviewed and baseline.threshold != state.run.threshold:
            remarks.append(f"Run {baseline.run} had the threshold {baseline.threshold}.")
        remarks.append(comparison_remark(evaluation.compare()))
        if state.deliveries[0] != state.run.number:
            remarks.append(changes_remark(delivered_changes(folder, state)))
    elif state.deliveries and not state.run.is_done:
        remarks.append(
            "The folder has no clusters.csv until this run is done. The last delivered clusters "
            f"are in {RUNS}/{state.deliveries[-1]}/clusters-{len(state.deliveries)}.parquet."
        )
    return remarks


def _status(folder: Folder, summary: dict[str, Any]) -> Status:
    due = [
        folder.read_table(summary["run"], f"{_DUE}-{number}").assign(correct=None)
        for number in range(len(summary["owed"]))
    ]
    misplaced = [
        f"{TO_REVIEW}/{file.name} is not read. If it holds answers, move it to {ANSWERS}."
        for file in visible_files(folder.path / TO_REVIEW)
        if file.suffix.lower() in _SAVED_SUFFIXES
    ]
    return Status(folder.name, **summary | {"remarks": summary["remarks"] + misplaced}, due=due)


def _count_questions(rows: pd.DataFrame) -> int:
    """Count a drawn record as one question, as the page does, since a yes ends its rows."""
    return rows["draw" if "draw" in rows else names.SEAL].nunique()


def _key(inbox: Inbox) -> str:
    return seal.fingerprint(inbox.checksums, __version__)
