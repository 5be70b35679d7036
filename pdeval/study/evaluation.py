"""The figures of a study's latest run: `Audit`'s, on the sheets of its finished rounds."""

import copy
from collections.abc import Callable
from functools import cached_property

import pandas as pd

from pdeval.errors import DataError, Option
from pdeval.inputs.subgroups import Subgroups
from pdeval.io import names
from pdeval.report import caveats
from pdeval.report.study import NOT_DONE
from pdeval.report.wording import count, percent
from pdeval.review.audit import Audit
from pdeval.review.reviewed_sample import ReviewedSample
from pdeval.review.reviewers.corrections import Corrections
from pdeval.review.reviewers.recheck import RecheckPlan
from pdeval.sheets import seal
from pdeval.sheets.reading import Sheets
from pdeval.study.copies import BASELINE
from pdeval.study.folder import Folder
from pdeval.study.ledger import Ledger, read_together
from pdeval.study.state import StudyState

# The best threshold was picked on the same sample, which flatters it. So it replaces the earlier
# run's threshold only if it is better at this level of confidence.
_SURE = 0.99


class Evaluation:
    """The latest run, as far as it is reviewed. `audit_of_run` is called only if it is needed."""

    def __init__(
        self, folder: Folder, state: StudyState, ledger: Ledger, audit_of_run: Callable[[], Audit]
    ) -> None:
        self.ledger = ledger
        self._folder = folder
        self._state = state
        self._run = state.run
        self._options = state.options
        self._audit_of_run = audit_of_run

    @property
    def audit(self) -> Audit:
        """The audit of the run."""
        return self._audit_of_run()

    @cached_property
    def fingerprint(self) -> str:
        """A name for the answers that the figures rest on."""
        columns = [names.SEAL, "correct", names.REVIEWER]
        return seal.fingerprint(
            [sheet[columns].to_numpy().tolist() for sheet in self.ledger.samples]
        )

    def continued(self, ledger: Ledger) -> "Evaluation":
        """Go on once a new round is drawn. Until that is answered, no figure moves."""
        evaluation = Evaluation(self._folder, self._state, ledger, self._audit_of_run)
        if evaluation.fingerprint == self.fingerprint:
            evaluation = copy.copy(self)
            evaluation.ledger = ledger
            vars(evaluation).pop("votes", None)
        return evaluation

    @cached_property
    def sheets(self) -> Sheets:
        """The filled sheets, read once for all of the audit's methods."""
        if not self.ledger.samples:
            raise DataError(
                f"Run {self._run.number} has no figures until its first round is answered",
                "Put the reviewers' files into the folder answers. {} says who owes what.",
                [Option("study", call="study.update()")],
            )
        return read_together(self.ledger.samples)

    @cached_property
    def votes(self) -> RecheckPlan:
        """The votes on all pairs that were ever asked. This needs every sheet to be answered."""
        return ReviewedSample(self.audit.design, read_together(self.ledger.all_answers)).rechecks

    @cached_property
    def corrections(self) -> Corrections:
        """The clusters at the threshold, corrected by the votes."""
        return self.votes.corrections(self.threshold)

    @property
    def threshold(self) -> float:
        """The fixed threshold, or the one that the answers so far choose."""
        if self._options.threshold is not None:
            return self._options.threshold
        return self._best_threshold if self.kept_threshold is None else self.kept_threshold

    @cached_property
    def kept_threshold(self) -> float | None:
        """The earlier run's threshold, if this run is so like that one that it should keep it.

        F1 is often flat over a wide range, in which chance decides the best threshold. Choosing
        anew each month would then split and merge clusters, and make the figures jump, for nothing.
        """
        baseline, options = self._run.baseline, self._options
        if baseline is None or options.threshold is not None or baseline.rule != options.rule:
            return None
        sheets, kept = self.sheets, baseline.threshold
        if not (baseline.was_reviewed and baseline.are_alike) or kept < self.audit.threshold:
            return None
        if options.min_precision is not None:
            low = self.audit.estimate(sheets, kept)["low"]["precision"]
            return kept if low >= options.min_precision else None
        gain = self.audit.compare(sheets, self._best_threshold, kept, confidence_level=_SURE)
        return None if gain["low"]["candidate_f1"] > 0 else kept

    @property
    def reaches_precision(self) -> bool:
        """Whether some threshold is shown to reach `min_precision`, or that option is not set."""
        target = self._options.min_precision
        if target is None or self.kept_threshold is not None:
            return True
        return bool((self._sweep["precision_low"] >= target).any())

    def imprecision_error(self) -> DataError:
        """Build the error for a finished review that does not reach `min_precision`."""
        target = self._options.min_precision
        highest = self._sweep["precision_low"].fillna(0).max()
        return DataError(
            f"The review cannot show a precision of {target:g} at any threshold. The highest lower "
            f"limit is {percent(highest)}, so no clusters are delivered",
            "Narrow the ranges with a larger sample, as with {}, or lower {}, or fix a {}.",
            [
                Option("n", 2 * self._options.n, call="study.add({})"),
                Option("min_precision"),
                Option("threshold"),
            ],
        )

    def estimate(self, by: Subgroups = None, confidence_level: float = 0.95) -> pd.DataFrame:
        """Estimate the figures at the threshold."""
        sheets, threshold = self.sheets, self.threshold
        table = self.audit.estimate(sheets, threshold, by=by, confidence_level=confidence_level)
        return self._provisional_while_owed(table)

    @property
    def baseline_threshold(self) -> float:
        """The threshold at which the earlier run is compared."""
        baseline = self._run.baseline
        assert baseline is not None
        # The same scores under the same rule are the same matcher. It must not beat itself because
        # one of its two samples chose a better threshold, or because one chose none.
        has_same_rule = baseline.rule[:2] == self._options.rule[:2]
        lacks_threshold = not baseline.was_reviewed and baseline.rule[0] is None
        if baseline.has_same_scores and (has_same_rule or lacks_threshold):
            return self.threshold
        return baseline.threshold

    def compare(self, confidence_level: float = 0.95) -> pd.DataFrame:
        """Estimate this run's figures less those of its baseline, on the records that both have."""
        baseline = self._run.baseline
        if baseline is None:
            raise DataError("The study has only one run", "Add another to compare them.")
        sheets, threshold = self.sheets, self.threshold
        old_clusters = self._folder.read_table(self._run.number, BASELINE)
        are_equal = baseline.has_same_scores and self.baseline_threshold == threshold
        old = threshold if are_equal else old_clusters
        table = self.audit.compare(sheets, threshold, old, confidence_level=confidence_level)
        table["better"] = pd.Series(
            [{"a": "new", "b": "old"}.get(side) for side in table["better"]], table.index, object
        )

        # The audit knows only the new run's records, so the count of those left out is made here.
        n_new = self._run.n_records - len(old_clusters)
        n_left_out = n_new + baseline.n_gone + baseline.n_replaced
        sentences = [text for text in table.attrs["caveats"] if text != caveats.not_compared(n_new)]
        corner = ["provisional"] if table.attrs["provisional"] else []
        if n_left_out:
            sentences.append(caveats.not_compared(n_left_out))
            corner.append(f"{count(n_left_out, 'record')} left out")
        table.columns.name = "; ".join(corner) or None
        table.attrs |= {"caveats": sentences, "left_out": n_left_out, "old_run": baseline.run}
        table.attrs["is_same_matcher"] = are_equal
        return self._provisional_while_owed(table)

    def _provisional_while_owed(self, table: pd.DataFrame) -> pd.DataFrame:
        """Mark a table as provisional if the study waits for answers that the audit does not."""
        if self.ledger.is_anything_owed and not table.attrs["provisional"]:
            table.columns.name = "; ".join(filter(None, ["provisional", table.columns.name]))
            table.attrs |= {"provisional": True, "caveats": [NOT_DONE, *table.attrs["caveats"]]}
        return table

    @cached_property
    def _best_threshold(self) -> float:
        sweep, target = self._sweep, self._options.min_precision
        if target is None:
            return _best_by(sweep, "candidate_f1")
        precise = sweep[sweep["precision_low"] >= target]
        # Until the rechecks are done, wrong answers may keep every threshold below the target.
        if precise.empty:
            return _best_by(sweep, "precision_low")
        return _best_by(precise, "candidate_recall")

    @cached_property
    def _sweep(self) -> pd.DataFrame:
        sheets = self.sheets
        return self.audit.sweep(sheets)


def _best_by(sweep: pd.DataFrame, measure: str) -> float:
    """Return the best threshold by a measure or, if that was not measured, by precision."""
    values = sweep[measure] if sweep[measure].notna().any() else sweep["precision"].fillna(0)
    return float(values.idxmax())
