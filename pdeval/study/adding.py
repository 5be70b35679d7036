"""Adding a run to a study, or changing its options. The caller holds the lock.

Nothing counts until the caller saves the state, so refused input leaves the study as it was.
"""

import datetime
import os
import shutil
import uuid
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pdeval.arrays import ids
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError, Option
from pdeval.inputs.columns import known_columns
from pdeval.inputs.job import Job, read_job
from pdeval.inputs.naming import Naming
from pdeval.inputs.pairs.forms import as_table
from pdeval.inputs.records import Records, fields_on
from pdeval.io import origin
from pdeval.io.tables import as_frame
from pdeval.model.marks import Marks
from pdeval.progress import shown
from pdeval.review.audit import Audit
from pdeval.review.design.audit_design import AuditDesign
from pdeval.study import copies
from pdeval.study.folder import Folder
from pdeval.study.ledger import REPLACED, sheet_name
from pdeval.study.lineage import Lineage
from pdeval.study.options import StudyOptions
from pdeval.study.state import Baseline, Run, StudyState

_PAIRS, _RECORDS = "Scored pairs", "Records"
_DESIGN_OPTIONS = ("prob", "one_to_one", "link_only", "floor")


@dataclass(frozen=True, eq=False)
class RunInput:
    """The pairs and the records of a run that is to be added, and their names for the report."""

    pairs: Any
    records: Any
    descriptions: dict[str, str]
    options: StudyOptions
    inherits_records: bool

    @classmethod
    def of(
        cls, pairs: Any, records: Any, options: StudyOptions, folder: Folder, state: StudyState
    ) -> "RunInput":
        """Take the user's arguments. In the place of one that is None, the latest run's stays."""
        if not state.runs and (pairs is None or records is None):
            raise DataError(
                "The first run of a study needs the matcher's pairs, and all records with their "
                "fields",
                "Pass them with {} and {}.",
                [Option("add", call="study.add(pairs)"), Option("records")],
            )
        descriptions = origin.describe_inputs({_PAIRS: pairs, _RECORDS: records})
        if pairs is None:
            pairs = copies.stored_pairs(folder, state.run)
        elif not isinstance(pairs, str | os.PathLike):
            pairs = as_frame(pairs)
            pairs = (
                pairs.rename(columns=str) if isinstance(pairs, pd.DataFrame) else as_table(pairs)
            )
        inherits_records = records is None
        if inherits_records:
            records = copies.stored_records(folder, state.run)
        inherited = state.run.inputs if state.runs else {}
        return cls(pairs, records, inherited | descriptions, options, inherits_records)

    @cached_property
    def job(self) -> Job:
        """The input as read. Reading refuses it, if need be, in terms of the user's own files."""
        reading = self.options.reading
        columns = {name: reading.get(name) for name in ("left", "right", "prob", "sources")}
        try:
            job = read_job(self.pairs, self.records, Naming.of(reading.get("id"), **columns))
        except DataError as error:
            if not self.inherits_records or error.check != "has_record":
                raise
            fix = "These are the records of the run before. Pass those of the new run with {}."
            raise replace(error, fix=fix, options=[Option("records")]) from None
        assert job.records is not None
        job.records.require_distinct()
        return job


def fits_latest_run(state: StudyState, options: StudyOptions, audit: Audit | None) -> bool:
    """Tell whether the latest run's sheets serve under new options, if its input stays the same."""
    lowest = state.run.reading["threshold"]
    if options.threshold is not None and options.threshold < lowest:
        return False
    old, new = state.options.reading, options.reading
    if audit is None:
        return old == new
    # The columns of the ids do not matter here, as the caller compares what was read from them.
    in_force = audit.design.options | {"prob": audit.design.score_column}
    return all(new.get(name) in (old.get(name), in_force[name]) for name in _DESIGN_OPTIONS)


def check_options(options: StudyOptions, job: Job) -> None:
    """Refuse options that do not suit the input now, and not only once the answers are in."""
    assert job.records is not None
    if options.threshold is not None:
        job.scored.check_threshold(options.threshold)
    for column in options.by:
        if not known_columns(job.records.fields, [column]):
            rule = f"The records have no column {column!r} to take subgroups from"
            fix = "Add it to them, or name another with {}."
            raise DataError(rule, fix, [Option("by")])


@shown("Adding the run")
def add_run(folder: Folder, state: StudyState, new: RunInput, latest_audit: Audit | None) -> Audit:
    """Store a new run, append it to the state, and return its audit."""
    number = len(state.runs) + 1
    run_folder = folder.of_run(number)
    # A folder of this number can only be what an interrupted or a refused call left behind.
    shutil.rmtree(run_folder, ignore_errors=True)
    run_folder.mkdir(parents=True)
    baseline = None
    if latest_audit is not None:
        baseline = _relate_to_earlier_runs(folder, state, new, latest_audit)

    assert new.job.records is not None
    run = Run(
        number,
        uuid.uuid4().hex,
        datetime.date.today().isoformat(),
        copies.copy_pairs(new.pairs, run_folder),
        copies.copy_records(new.records, new.job.records, run_folder),
        new.descriptions,
        new.options.reading | {"threshold": _lowest_threshold(new)},
        n_records=len(new.job.tuple_ids),
        baseline=baseline,
    )
    audit = copies.open_audit(folder, run)
    fixed = new.options.threshold
    if fixed is not None and fixed < audit.threshold:
        run.reading["threshold"] = fixed
        audit = copies.open_audit(folder, run)
    # The defaults are stored as they came out, since a later release may have other defaults.
    run.reading |= audit.design.options
    run.reading["floor"] = audit.floor if np.isfinite(audit.floor) else None
    state.runs.append(run)
    return audit


def _lowest_threshold(new: RunInput) -> float | None:
    """Return None for probabilities, whose range of thresholds the audit chooses."""
    scored, options = new.job.scored, new.options
    if scored.has_probabilities or scored.score is None:
        return None
    lowest = options.reading.get("floor") if options.threshold is None else options.threshold
    if lowest is None:
        raise DataError(
            f"The scores run from {scored.score.min():g} to {scored.score.max():g}, so they are no "
            "probabilities, and it is not known which thresholds to consider",
            "Set {} to the lowest score that may be a match: the study then chooses the best "
            "threshold from there up. Or fix the {}.",
            [Option("floor"), Option("threshold")],
        )
    return float(lowest)


@shown("Comparing the records with earlier runs")
def _relate_to_earlier_runs(
    folder: Folder, state: StudyState, new: RunInput, latest_audit: Audit
) -> Baseline:
    """Store the tables `REPLACED` and `BASELINE` of a new run, and describe its baseline."""

    def design_of(run: Run) -> AuditDesign:
        return (latest_audit if run is state.run else copies.open_audit(folder, run)).design

    # A run that nobody reviewed was probably a mistake, and is passed over if there is another.
    baseline_run = next((run for run in reversed(state.runs) if run.figures), state.run)
    design = design_of(baseline_run)
    assert design.job.records is not None
    job = new.job
    lineage = Lineage(job)
    lineage.refuse_renumbered(design.job.records, baseline_run.number)

    replaced: dict[int, Ids] = {}
    for run in state.runs:
        records: Records | None
        if run is baseline_run:
            records = design.job.records
        elif state.deliveries[-1:] == [run.number]:
            records = design_of(run).job.records
        else:
            # Of any other run only the answers are still used, and its sheets have their fields.
            sheets = [folder.read_table(run.number, sheet_name(sheet)) for sheet in run.sheets]
            records = fields_on(pd.concat(sheets))
        assert records is not None
        replaced[run.number] = lineage.replaced(records)
    number = len(state.runs) + 1
    tables = [
        pd.DataFrame({"run": run_number, "tuple_id": ids.to_series(tuple_ids.cast(ids.TEXT))})
        for run_number, tuple_ids in replaced.items()
    ]
    folder.write_table(number, REPLACED, pd.concat(tables))

    old_ids, lost_ids = design.job.tuple_ids, replaced[baseline_run.number]
    is_shared = ids.find(old_ids, lost_ids) < 0
    threshold = _threshold_of(baseline_run, design)
    labels = design.labels_among(design.label([threshold])[0], is_shared)
    columns = {
        "tuple_id": ids.to_series(old_ids.filter(is_shared)),
        "cluster_id": labels[is_shared],
    }
    clusters = Marks(all_records=True).on(pd.DataFrame(columns))
    folder.write_table(number, copies.BASELINE, clusters)
    n_replaced = int(np.count_nonzero(ids.find(lost_ids, job.tuple_ids) >= 0))
    links = lineage.shared_links(design.job, is_shared)
    # Under another constraint, the same scores give other clusters.
    links_alike = design.options["one_to_one"] == bool(new.options.reading.get("one_to_one"))
    return Baseline(
        baseline_run.number,
        threshold,
        baseline_run.rule,
        was_reviewed=bool(baseline_run.figures),
        has_same_scores=links_alike and links.are_equal(),
        are_alike=links_alike and links.are_alike(threshold),
        n_gone=len(lost_ids) - n_replaced,
        n_replaced=n_replaced,
    )


def _threshold_of(run: Run, design: AuditDesign) -> float:
    """Return a run's threshold. If it is not fixed and no review chose one, that is even odds."""
    fixed, *_ = run.rule
    return next(t for t in (fixed, run.threshold, design.likely_threshold) if t is not None)
