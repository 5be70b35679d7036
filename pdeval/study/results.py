"""A run's report, and the copies of the latest run's results at the top of the study's folder."""

from dataclasses import replace

import numpy as np
import pandas as pd

from pdeval.io.files import replacing
from pdeval.progress import shown
from pdeval.report import study as study_report
from pdeval.report.blocks import Figure
from pdeval.report.page import Report
from pdeval.report.study import CorrectionSummary, RunSummary
from pdeval.report.wording import count
from pdeval.review.reviewers.corrections import Corrections
from pdeval.study.delivery import delivered_changes, delivered_clusters
from pdeval.study.evaluation import Evaluation
from pdeval.study.folder import REPORT, RESULTS, Folder, write_bytes, write_parquet
from pdeval.study.state import StudyState

# A spreadsheet opens no more rows than this below a header, and drops the others.
_MOST_CSV_ROWS = 1_048_575
# A spreadsheet would run a cell of a CSV file that starts like this as a formula.
_FORMULA = r"\s*([=@]|[+-].*[^\d.])"


def write_report(folder: Folder, state: StudyState, evaluation: Evaluation) -> None:
    """Write the latest run's report into its folder."""
    page = make_report(folder, state, evaluation).html
    write_bytes(folder.of_run(state.run.number) / REPORT, page.encode())


def make_report(folder: Folder, state: StudyState, evaluation: Evaluation) -> Report:
    """Add the study's own sections to the audit's report on the latest run."""
    run, options = state.run, state.options
    report = evaluation.audit.report(
        evaluation.sheets,
        evaluation.threshold,
        by=options.by or None,
        title=options.title,
        hide_records=options.hide_records,
    )
    sections = []
    if run.is_done:
        changes = delivered_changes(folder, state) if state.deliveries[0] != run.number else None
        sections.append(study_report.delivery_section(_summary(evaluation.corrections), changes))
    if baseline := run.baseline:
        sections.append(
            study_report.comparison_section(
                evaluation.compare(),
                evaluation.baseline_threshold,
                baseline.has_same_scores,
                baseline.was_reviewed,
            )
        )
        summaries = [
            RunSummary(r.number, r.date, r.n_records, r.threshold, r.figures, r.is_done)
            for r in state.runs
        ]
        sections.append(study_report.runs_section(summaries))

    # The audit read the study's copies, and the report should name the files that were copied.
    sheets = f"{count(len(evaluation.ledger.samples), 'sheet')} of run {run.number} of the study"
    notice = report.notice or ("" if run.is_done else study_report.NOT_DONE)
    if not run.is_done and not evaluation.ledger.is_anything_owed:
        notice = f"{evaluation.imprecision_error().rule}."
    return replace(
        report,
        notice=notice,
        figures=[_as_uncorrected(figure) for figure in report.figures],
        limits=[study_report.BEFORE_CORRECTIONS, *report.limits],
        sections=[*sections, *report.sections],
        inputs={**report.inputs, **run.inputs, "Reviewed sheets": sheets},
        method={
            **report.method,
            "Threshold": _how_chosen(state, evaluation),
        },
    )


@shown("Writing the results")
def publish(folder: Folder, state: StudyState) -> list[str]:
    """Copy the latest run's results to the top, remove any others, and return the files' names."""
    run = state.run
    tables = {}
    if run.is_done:
        clusters, changes = delivered_clusters(folder, state), delivered_changes(folder, state)
        suits_csv = max(len(clusters), len(changes)) <= _MOST_CSV_ROWS and not _has_formula(
            clusters
        )
        suffix = "csv" if suits_csv else "parquet"
        tables = {f"clusters.{suffix}": clusters, f"changes.{suffix}": changes}
    published = [REPORT, *tables] if run.figures else []

    # Results that are out of date go first, so that none is left beside a newer one.
    for name in RESULTS:
        if name not in published:
            (folder.path / name).unlink(missing_ok=True)
    for name, table in tables.items():
        if name.endswith(".csv"):
            with replacing(folder.path / name) as file:
                table.to_csv(file, index=False, lineterminator="\n")
        else:
            write_parquet(folder.path / name, table)
    if run.figures:
        write_bytes(folder.path / REPORT, (folder.of_run(run.number) / REPORT).read_bytes())
    return published


def figures_of(estimate: pd.DataFrame) -> dict[str, list[float | None]]:
    """Return each measure's value and limits as JSON can hold them, with None for NaN."""
    return {
        str(measure): [None if np.isnan(number) else float(number) for number in row]
        for measure, row in estimate.iterrows()
    }


def _as_uncorrected(figure: Figure) -> Figure:
    """Keep the matcher's number of clusters from being taken for that of the delivered ones."""
    if figure.name != "Entities":
        return figure
    return replace(figure, meaning="the matcher's clusters, before the reviewers' corrections")


def _summary(corrections: Corrections) -> CorrectionSummary:
    return CorrectionSummary(
        n_clusters=int(corrections.labels.max()) + 1,
        n_applied=int((corrections.was_contradicted & ~corrections.is_contradicted).sum()),
        n_unapplied=int(corrections.is_contradicted.sum()),
    )


def _how_chosen(state: StudyState, evaluation: Evaluation) -> str:
    options = state.options
    reason = "the best by candidate F1"
    if options.threshold is not None:
        reason = "as fixed for the study"
    elif evaluation.kept_threshold is not None:
        reason = "kept from the earlier run, as the review gives no reason to change it"
    elif not evaluation.reaches_precision:
        reason = "the one with the highest lower limit of precision"
    elif options.min_precision is not None:
        reason = f"the best by recall whose precision is at least {options.min_precision:g}"
    return f"{evaluation.threshold}, {reason}"


def _has_formula(table: pd.DataFrame) -> bool:
    texts = table.select_dtypes(exclude="number")
    return any(column.astype(str).str.match(_FORMULA).any() for _, column in texts.items())
