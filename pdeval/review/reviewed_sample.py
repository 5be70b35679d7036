"""The answers to an audit's sheets, and the figures that they give.

A `ReviewedSample` takes filled sheets of any kind, along with the design that drew them. It reads
each kind once, and only when a figure needs it. Each public method of `Audit` that takes sheets has
its counterpart here, which hands the answers to the estimators, and adds the caveats.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pdeval import limits
from pdeval.analysis.figures import COUNT, FigureFunction, Figures
from pdeval.arrays.groups import Floats
from pdeval.errors import DataError, Option, refuse_above
from pdeval.inputs.columns import UNSURE
from pdeval.inputs.pairs.direction import refuse_distances
from pdeval.inputs.records import Records, fields_on
from pdeval.inputs.subgroups import as_subgroups, read_subgroups, stack
from pdeval.model.result import Result
from pdeval.report import caveats
from pdeval.report.wording import count
from pdeval.review.answers.entities import ReviewedEntities, read_entity_sheets
from pdeval.review.answers.pairs import ReviewedPairs, read_pair_sheets
from pdeval.review.answers.record_reading import read_record_sheets
from pdeval.review.answers.records import ReviewedRecords
from pdeval.review.design.audit_design import AuditDesign
from pdeval.review.design.results import JudgedResult
from pdeval.review.estimators import combining, intervals, leakage, unlisted_duplicates
from pdeval.review.estimators.calibration import calibrated_probabilities
from pdeval.review.estimators.delta_method import Derivation
from pdeval.review.estimators.entities import estimate_entities
from pdeval.review.estimators.pairs import PairEstimator, default_thresholds
from pdeval.review.estimators.patterns import SampledPatterns
from pdeval.review.estimators.records import RecordEstimator
from pdeval.review.estimators.reviewer_errors import with_provisional_error_rate
from pdeval.review.reviewers.agreement import agreement
from pdeval.review.reviewers.recheck import RecheckPlan
from pdeval.sampling.replicates import Domains
from pdeval.sampling.results import Level
from pdeval.sheets.reading import Sheets
from pdeval.sheets.rechecks import PairVotes

_AT_MOST = "at most, where low is NaN"


class ReviewedSample:
    """Filled `sheets` of pairs, records or entities, and their rechecks, under a `design`."""

    def __init__(self, design: AuditDesign, sheets: Sheets) -> None:
        self.design = design
        self.sheets = sheets
        self.has_records = bool(sheets.of_records)
        self.has_entities = bool(sheets.of_entities)
        # Without any sheet that will do, reading the pairs is what raises the error.
        has_other_sheets = self.has_records or self.has_entities or sheets.worklists
        self.has_pairs = bool(sheets.of_pairs) or not has_other_sheets
        self._poll = PairVotes(sheets, design.job)

    @cached_property
    def pairs(self) -> ReviewedPairs:
        """The answers on the sheets of pairs."""
        has_a_sample = self.sheets.of_pairs or self.has_records or self.has_entities
        if self.sheets.rechecks and not has_a_sample:
            raise DataError(
                "A recheck is not a sample by itself",
                "Pass it together with the sheets that it was drawn from.",
            )
        if not self.sheets.of_pairs:
            fix = (
                "Draw a sheet of pairs, and fill it in. A sheet of records alone can only judge a "
                "threshold that you name, with {}."
            )
            if self.has_entities and not self.has_records:
                fix = (
                    "Draw a sheet of pairs, and fill it in. A sheet of entities alone gives just "
                    "the count of entities, with {}."
                )
            raise DataError("This needs a sheet of pairs", fix, [Option("at", call="estimate()")])
        return read_pair_sheets(self.design, self._poll)

    @cached_property
    def records(self) -> ReviewedRecords:
        """The answers on the sheets of records, with what they imply, ready for estimates."""
        records = self._records_as_answered
        if self.is_provisional:
            records = with_provisional_error_rate(records, self.design.source_bits)
        return unlisted_duplicates.add_implied_duplicates(records)

    @cached_property
    def entities(self) -> ReviewedEntities:
        """The answers on the sheet of entities."""
        return read_entity_sheets(self.design, self._poll)

    @cached_property
    def rechecks(self) -> RecheckPlan:
        """The votes on each pair, and the pairs that are due for a recheck."""
        # Reading the sheets refuses any that are not whole, or that are not this audit's.
        job = self.pairs.job if self.has_pairs else self.design.job
        self._poll.require_finished()
        records = self._records_as_answered if self.has_records else None
        entities = self.entities if self.has_entities else None
        return RecheckPlan(self.design, self._poll, job, records, entities)

    @cached_property
    def fields(self) -> Records:
        """The audit's records or, if it has none, the fields that the sheets show."""
        job = self.design.job
        sheets = self.sheets.of_pairs or self.sheets.worklists
        return job.records or fields_on(sheets.table)

    @property
    def is_provisional(self) -> bool:
        """Whether some answers have yet to be rechecked."""
        return not self.rechecks.due.empty

    @cached_property
    def record_summary(self) -> caveats.RecordSummary:
        """What a reader must know about the sheets of records."""
        records = self.records
        return caveats.RecordSummary(
            n_drawn=len(records.drawn),
            n_searched=int(records.is_searched.sum()),
            n_cut=int(records.is_cut.sum()),
            n_unsure_searches=int(np.count_nonzero(records.search_answer == UNSURE)),
            n_contradicted=len(records.contradicted),
            are_upper_bounds=unlisted_duplicates.are_lists_short(records),
        )

    @cached_property
    def entity_summary(self) -> caveats.EntitySummary:
        """What a reader must know about the sheet of entities."""
        entities = self.entities
        return caveats.EntitySummary(
            n_drawn=int(entities.n_drawn.sum()),
            n_answers=int(np.count_nonzero(~np.isnan(entities.verdict))),
            n_strata=len(entities.size),
            n_late=int(entities.draws["is_late"].sum()),
            n_unsure=int((entities.draws["outcome"] == UNSURE).sum()),
            is_upper_bound=not entities.were_fields_searched,
            n_other_sheets=entities.n_other_sheets,
        )

    def offer_subgroups(self, subgroupings: Sequence[Any]) -> None:
        """Pass some ``by=`` arguments to the design, in case a sheet was spread over one."""
        pair_sheets = self.sheets.of_pairs
        if any(" by=" in note for part in pair_sheets.parts for note in part.seals["note"]):
            for by in subgroupings:
                if by is not None:
                    self.design.subgroups.add(by)

    def label(self, *results: Result | float) -> list[JudgedResult]:
        """Label the records of the design, of the sheets of pairs and of some results."""
        return self.design.label(results, self.pairs.job if self.has_pairs else None)

    def links_of(self, judged: JudgedResult) -> Domains:
        """Return a result's links as a domain of the sample of pairs, if that can judge it."""
        sample = self.pairs.sample
        links = sample.joined_by([judged.labels], judged.source)
        leakage.refuse_unsampled(links, judged.threshold, self.design.threshold)
        leakage.refuse_leaked_pairs(judged, links, sample, self.pairs.answer)
        return links

    def pair_estimator(self, level: Level) -> PairEstimator:
        """Return the estimator for the sheets of pairs."""
        return PairEstimator(self.pairs, level, self._poll.verdict_error_rate)

    def default_thresholds(self) -> Floats:
        """Return the audit's lowest threshold, and each that joins a reviewed pair."""
        design = self.design
        return default_thresholds(self.pairs, design.tree.level, design.threshold)

    def agreement(self, level: Level) -> pd.DataFrame:
        """Measure how well the reviewers agree."""
        table = agreement(self.rechecks.comparisons(), level)
        summary = self.rechecks.summary()
        table.attrs |= {"caveats": caveats.of_rechecks(summary, table), "due": summary.n_due}
        return table

    def estimate(self, result: Result | float | None, by: Any, level: Level) -> pd.DataFrame:
        """Estimate the quality of a threshold or a clustering, and the number of entities."""
        if self.has_pairs or self.has_records:
            table = self._estimate_links(result, by, level)
        elif by is None:
            index = pd.Index([], name="measure", dtype=str)
            table = self._with_caveats(
                pd.DataFrame(index=index, columns=intervals.COLUMNS, dtype=float)
            )
        else:
            raise DataError(
                "A sheet of entities gives one count for all records, and none by subgroup",
                "Leave out {}, or review a sheet with {}.",
                [Option("by"), Option("unit", "records")],
            )
        if not self.has_entities or by is not None:
            return table

        # This count replaces any from a sheet of records, as it does not rest on whole clusters.
        attrs = table.attrs
        table.loc[COUNT] = estimate_entities(self.entities, level, self._poll.verdict_error_rate)
        table.attrs = {
            **attrs,
            "caveats": attrs["caveats"] + caveats.of_entities(self.entity_summary),
        }
        if self.entity_summary.is_upper_bound and _AT_MOST not in str(table.columns.name):
            table.columns.name = "; ".join(filter(None, [table.columns.name, _AT_MOST]))
        return table

    def _estimate_links(self, result: Result | float | None, by: Any, level: Level) -> pd.DataFrame:
        """Estimate the quality of a threshold or a clustering, as a whole or by subgroup."""
        if result is None:
            raise DataError(
                "Precision and recall need a threshold or a clustering to judge",
                "Pass the threshold or clustering after the sheets, as in estimate(sheets, 0.9).",
            )
        self.offer_subgroups([by])
        [judged] = self.label(result)
        job, labels, source = judged.job, judged.labels, judged.source
        subgroup = subgroup_names = None
        if by is not None:
            subgroup, subgroup_names = read_subgroups(as_subgroups(by, job), job.tuple_ids)
            fix = "Merge some subgroups. A sample says little about a small subgroup."
            refuse_above(limits.AUDIT_SUBGROUPS, len(subgroup_names), "There are {} subgroups", fix)

        tables = []
        if self.has_pairs:
            links = self.links_of(judged)
            tables = self.pair_estimator(level).estimate(labels, links, source, subgroup)
        if self.has_records:
            leakage.refuse_leaked_records(result, self.records)
            of_records = RecordEstimator(self.records, source, level).scores(labels, subgroup)
            tables = [
                combining.combine_estimates(of_pairs, table)
                for of_pairs, table in zip_longest(tables, of_records)
            ]
        if subgroup_names is None:
            table = tables[0].rename_axis("measure")
        else:
            table = stack(tables, subgroup_names)

        table = self._with_caveats(table, judged.n_left_out)
        if self.has_pairs and self.pairs.n_lookalikes:
            table.attrs |= {
                "lookalikes": self.pairs.n_lookalikes,
                "depth": self.pairs.depth,
                "ran_dry": self.pairs.ran_dry,
            }
        return table

    def aggregate(
        self, result: Result | float, figures: FigureFunction, derivation: Derivation, level: Level
    ) -> pd.DataFrame:
        """Correct the user's figures for the errors of a threshold or a clustering."""
        if not self.has_records:
            raise DataError(
                "Correcting a figure needs a sheet of records, as pairs do not show whole entities",
                "Draw a sheet with {} and {}, and reuse these answers with {}.",
                [Option("unit", "records"), Option("focus"), Option("known")],
            )
        leakage.refuse_leaked_records(result, self.records)
        [judged] = self.design.label([result])
        values = Figures(figures, judged.job, derivation.per).of
        # An entity has all its records, whichever pairs count, so the sources do not matter here.
        estimator = RecordEstimator(self.records, None, level)
        table = estimator.aggregate(judged.labels, values, figures is None, derivation)
        return self._with_caveats(table, judged.n_left_out)

    def sweep(self, thresholds: ArrayLike | None, level: Level) -> pd.DataFrame:
        """Estimate the quality of thresholds from the design's own up."""
        design = self.design
        estimator = self.pair_estimator(level)
        if thresholds is None:
            thresholds = self.default_thresholds()
        thresholds = np.ravel(thresholds).astype(float)
        scored = design.job.scored
        scored.check_threshold(thresholds)
        if not len(thresholds) or thresholds.min() < design.threshold:
            raise DataError(
                "A sweep needs one or more thresholds, and none may be below the audit's "
                f"threshold, {design.threshold}",
                "Name thresholds in that range, or make an audit with a lower {}.",
                [Option("threshold")],
            )
        table = estimator.sweep(thresholds)
        if self.has_records:
            record_estimator = RecordEstimator(self.records, design.source, level)
            recall = record_estimator.recall_by_threshold(design.tree, thresholds)
            table = combining.add_recall_to_sweep(table, recall)
        return self._with_caveats(table)

    def compare(self, a: Result | float, b: Result | float, level: Level) -> pd.DataFrame:
        """Estimate a's measures minus b's, on the records that both results were made from."""
        estimator = self.pair_estimator(level)
        results = self.label(a, b)
        source = results[0].source
        links = [self.links_of(judged) for judged in results]
        labels = [judged.labels for judged in results]
        is_shared = results[0].has_record & results[1].has_record
        if not is_shared.all():
            labels = [self.design.labels_among(judged, is_shared) for judged in results]
            sample = self.pairs.sample
            links = [sample.joined_by([clustering], source) for clustering in labels]

        table = estimator.compare(labels, links, source, is_shared)
        if self.has_records:
            for result in (a, b):
                leakage.refuse_leaked_records(result, self.records)
            record_estimator = RecordEstimator(self.records.among(is_shared), source, level)
            table = combining.add_recall_to_comparison(
                table,
                precisions=np.array([estimator.precision(domain) for domain in links]),
                recalls=np.array([record_estimator.recall(clustering) for clustering in labels]),
                recall_difference=record_estimator.recall_difference(*labels),
            )
        n_left_out = int(np.count_nonzero(~is_shared))
        return self._with_caveats(table, n_left_out, caveats.not_compared, are_totals=False)

    def error_patterns(self, result: Result | float, level: Level) -> pd.DataFrame:
        """Estimate how the fields compare in a result's errors, and in its right links."""
        pairs = self.pairs
        [judged] = self.label(result)
        # This refuses a result that the sample cannot judge.
        n_unsampled = int(self.links_of(judged).outside.item())
        table = SampledPatterns(pairs, judged.labels).frame(level.tail)
        table = self._with_caveats(table, judged.n_left_out, are_totals=False)
        if n_unsampled:
            table.attrs["caveats"].append(caveats.unsampled_links(n_unsampled))
        return table

    def calibrate(self) -> Floats:
        """Return a probability for each row of the scored pairs, fitted to the answers."""
        design, pairs = self.design, self.pairs
        return calibrated_probabilities(design.job.scored, design.floor, pairs.sample, pairs.answer)

    @cached_property
    def _records_as_answered(self) -> ReviewedRecords:
        design = self.design
        records = read_record_sheets(self._poll, design.job)
        # A sheet of pairs makes this check when it is read, and has the better sample for it.
        if not self.has_pairs:
            score = design.scores_of(records.drawn[records.draw], records.member)
            refuse_distances(score, records.answer, design.score_column)
        return records

    def _with_caveats(
        self,
        table: pd.DataFrame,
        n_left_out: int = 0,
        explain_left_out: Callable[[int], str] = caveats.counted_as_alone,
        are_totals: bool = True,
    ) -> pd.DataFrame:
        """Add what a reader must know: as sentences in `attrs`, and as a few words in the corner.

        The corner is the name of the columns, which pandas prints with the table. Only figures that
        `are_totals`, and no differences or shares of errors, can be upper bounds.
        """
        sentences = []
        corner = []
        if self.is_provisional:
            sentences.append(caveats.provisional(len(self.rechecks.due)))
            corner.append("provisional")
        if self.has_records and self.record_summary.are_upper_bounds and are_totals:
            table = unlisted_duplicates.as_upper_bounds(table)
            corner.append(_AT_MOST)
        if n_left_out:
            sentences.append(explain_left_out(n_left_out))
            corner.append(f"{count(n_left_out, 'record')} left out")
            table.attrs["left_out"] = n_left_out
        if self.sheets.set_aside:
            sentences.append(caveats.set_aside(self.sheets.set_aside))
        if self.has_records:
            sentences += caveats.of_records(self.record_summary)
        table.columns.name = "; ".join(corner) or None
        table.attrs |= {"provisional": self.is_provisional, "caveats": sentences}
        return table
