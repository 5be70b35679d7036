"""What a study adds to an audit's report: its delivered clusters, and its earlier runs."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdeval.report.audit import with_limits
from pdeval.report.blocks import Block, Grid, Section, Text
from pdeval.report.wording import count, percent

# Each measure's value, lower limit and upper limit, with None for NaN.
StoredFigures = Mapping[str, Sequence[float | None]]

BEFORE_CORRECTIONS = (
    "The figures describe the matcher's clusters before they were corrected. The delivered "
    "clusters also obey the reviewers' answers, and no figure here counts that gain."
)
NOT_DONE = "These figures are provisional: the review of this run is not finished."
_NAMES = {
    "precision": "Precision",
    "candidate_recall": "Candidate recall",
    "candidate_f1": "Candidate F1",
    "n_clusters": "True entities",
}
_HEADLINE = ("precision", "candidate_recall", "n_clusters")


class CorrectionSummary(NamedTuple):
    """Counts of the delivered clusters, and of the verdicts that went against the matcher."""

    n_clusters: int
    n_applied: int
    n_unapplied: int  # These contradict each other, or no second answer confirmed them.


class RunSummary(NamedTuple):
    """One run of a study. It has no threshold and no figures if its sample was not answered."""

    number: int
    date: str
    n_records: int
    threshold: float | None
    figures: StoredFigures
    is_done: bool


def headline(figures: StoredFigures, separator: str = " ") -> dict[str, str]:
    """Write the main figures with their ranges, under their names."""
    return {
        _NAMES[measure]: with_limits(
            np.array(figures[measure], dtype=float),
            count if measure == "n_clusters" else percent,
            separator,
        )
        for measure in _HEADLINE
        if measure in figures
    }


def delivery_section(corrections: CorrectionSummary, changes: pd.DataFrame | None) -> Section:
    """Describe the delivered clusters, and their `changes` if an earlier run delivered any."""
    text = (
        f"The study delivers {count(corrections.n_clusters, 'cluster')}. They are the matcher's "
        f"clusters, corrected by {count(corrections.n_applied, 'reviewed pair')} on which the "
        "reviewers and the matcher disagreed. Each of those pairs was asked at least twice."
    )
    text += " They may still hold duplicates, so their number is no estimate of the true entities."
    if corrections.n_unapplied:
        text += (
            f" The answers on {count(corrections.n_unapplied, 'further pair')} were not applied, "
            "because they contradict each other or were not confirmed."
        )
    blocks: list[Block] = [Text(text)]
    if changes is not None:
        blocks.append(Text(changes_remark(changes)))
    return Section("The delivered clusters", blocks)


def changes_remark(changes: pd.DataFrame) -> str:
    """Sum up the table of `Study.changes` in a sentence."""
    n_changes = changes["change"].value_counts()
    n_moved = changes["n_records"][changes["change"].isin(["merged", "split"])].sum()
    return (
        f"Since the run before, {count(n_changes.get('added', 0), 'cluster id')} came into use and "
        f"{n_changes.get('retired', 0):,} went out of use, and {count(n_moved, 'record')} moved to "
        "another cluster. New records that joined an existing cluster are not counted here."
    )


def comparison_section(
    table: pd.DataFrame, old_threshold: float, has_same_scores: bool, was_reviewed: bool
) -> Section:
    """Lay out the table of `Study.compare`."""
    old_run = table.attrs["old_run"]
    if table.attrs["is_same_matcher"]:
        return Section(f"Compared with run {old_run}", [Text(comparison_remark(table))])
    text = f"Both runs are judged by this run's review, and run {old_run} at a threshold of "
    text += f"{old_threshold}."
    if has_same_scores:
        text += " They gave the same scores to the records that both have."
    elif not was_reviewed:
        text += f" The review of run {old_run} was not finished, so it chose no threshold."
    if n_left_out := table.attrs["left_out"]:
        text += f" This leaves out {count(n_left_out, 'record')} that only one of the runs has."
    verdicts = {"new": "this run", "old": f"run {old_run}"}
    rows = [
        [
            _NAMES[measure],
            with_limits(row.iloc[:3].to_numpy(float), _points),
            verdicts.get(row["better"], "neither clearly"),
        ]
        for measure, row in table.iterrows()
    ]
    columns = ["Measure", "Change, in percentage points", "Better"]
    return Section(f"Compared with run {old_run}", [Text(text), Grid(columns, rows)])


def comparison_remark(table: pd.DataFrame) -> str:
    """Sum up the table of `Study.compare` in a sentence."""
    if table.attrs["is_same_matcher"]:
        return (
            f"The matcher is unchanged: it gave the same scores as in run {table.attrs['old_run']} "
            "to the records that both runs have. So any change in the figures comes from the other "
            "records, the threshold, or the chance of the sample."
        )
    findings = [
        f"{_NAMES[measure].lower().replace('f1', 'F1')} is {'better' if side == 'new' else 'worse'}"
        for measure, side in table["better"].dropna().items()
    ]
    scope = f"Compared with run {table.attrs['old_run']}"
    if n_left_out := table.attrs["left_out"]:
        scope += f", and without {count(n_left_out, 'record')} that only one run has"
    return f"{scope}: {'; '.join(findings) or 'the review shows no difference'}."


def runs_section(runs: Sequence[RunSummary]) -> Section:
    """Lay out the figures of all runs."""
    figures = [headline(run.figures, "\n") for run in runs]
    measures = list(dict.fromkeys(name for of_run in figures for name in of_run))
    rows = [
        [
            f"{run.number}, {run.date}" + ("" if run.is_done else " (not finished)"),
            count(run.n_records),
            "none" if run.threshold is None else f"{run.threshold}",
            *(of_run.get(name, "not measured") for name in measures),
        ]
        for run, of_run in zip(runs, figures, strict=True)
    ]
    text = (
        "Each run was judged on its own records and candidates, so these figures also move when "
        "the data changes. Each run also has its own sample, so a figure can rise or fall by "
        "chance. The section above says whether the matcher itself has changed."
    )
    return Section("All runs", [Grid(["Run", "Records", "Threshold", *measures], rows), Text(text)])


def _points(difference: float) -> str:
    points = round(100 * difference, 1)
    if np.isnan(points):
        return "n/a"
    return f"{points:+.1f}" if points else "0"
