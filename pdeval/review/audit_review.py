"""An audit's filled sheets, read once, and the figures that they give."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pdeval import limits
from pdeval.analysis.figures import FigureFunction, Figures
from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Floats, Ints
from pdeval.convert.columns import UNSURE
from pdeval.convert.job import Job
from pdeval.convert.records import Records
from pdeval.convert.subgroups import as_subgroups, read_subgroups, stack
from pdeval.errors import DataError, Option, refuse_above
from pdeval.linking.merge_tree import shortest_thresholds
from pdeval.model.result import Result
from pdeval.review import (
    caveats,
    cluster_estimates,
    fairness,
    pair_estimates,
    recalibration,
    record_estimates,
)
from pdeval.review.audit_design import Sample, as_one_group, halves
from pdeval.review.audit_plan import Plan, source_of
from pdeval.review.audit_sheets import SPLIT, Labelled
from pdeval.review.derivation import Derivation
from pdeval.review.listing import patterns
from pdeval.review.true_clusters import Searches
from pdeval.sampling.replicates import Domains, Replicates, TrueCount
from pdeval.sampling.results import Level
from pdeval.sheets.reading import Sheets
from pdeval.sheets.rechecked import Poll
from pdeval.sheets.seal import read_note

_MOST_THRESHOLDS = 500


class Review:
    """Sheets of pairs, of records or both, with the plan that the pairs were drawn by."""

    def __init__(self, plan: Plan, sheets: Sheets) -> None:
        self.plan, self.sheets, self.poll = plan, sheets, Poll(sheets, plan.job)
        self.has_records = bool(sheets.of_records)
        self.has_pairs = bool(sheets.of_pairs) or not self.has_records

    @cached_property
    def read(self) -> Labelled:
        """All that the sheets of pairs hold."""
        if self.sheets.rechecks and not (self.sheets.of_pairs or self.has_records):
            raise DataError("A recheck is no sample", "Pass the sheets that it asks about with it.")
        if not self.sheets.of_pairs:
            fix = "Draw one, and fill it in. One of records alone judges a given threshold: {}."
            raise DataError("This needs a sheet of pairs", fix, [Option("at", call="estimate()")])
        return self.plan.sampler.read(self.poll)

    @cached_property
    def records(self) -> Records:
        """The audit's records, or else the fields that the reviewers saw."""
        return self.plan.job.records or _records_on(self.sheets.of_pairs.table)

    @property
    def labelled(self) -> tuple[Sample, Floats]:
        """The sample of the matcher's candidates, and its answers."""
        return self.read.sample, self.read.answer

    @property
    def answers(self) -> Floats:
        """The answers on all reviewed pairs, the look-alikes included."""
        return np.append(self.read.answer, self.read.lookalike_answer)

    @property
    def n_lookalikes(self) -> int:
        """The number of look-alikes that the sample stands for."""
        return self.read.lookalikes.count if self.has_pairs else 0

    @property
    def ran_dry(self) -> bool:
        """Whether the search found all that it could, or its last quarter showed no true pair."""
        last = self.read.lookalike_answer[self.read.lookalikes.are_last]
        return self.read.depth == np.inf or not (last == 1).any()

    def offer_subgroups(self, *subgroups: Any) -> None:
        """Keep some subgroups, if a sheet was spread over any: reading it needs those."""
        notes = (note for part in self.sheets.of_pairs.parts for note in part.seals["note"])
        if any(" by=" in note for note in notes):
            for by in (by for by in subgroups if by is not None):
                self.plan.sampler.spreads.add(by)

    def clusterings(self, results: Sequence[Result | float]) -> tuple[Job, list[Ints]]:
        """Label the records of the plan, of the sheets and of some results."""
        return self.plan.clusterings(results, self.read.job if self.has_pairs else None)

    def lost(
        self, level: Level, group: Ints | None = None, results: Sequence[Ints] = ()
    ) -> list[TrueCount]:
        """Count each subgroup's true look-alikes that no result joins; [] if there are none."""
        if not self.n_lookalikes:
            return []

        def share(a: Ints, b: Ints) -> Floats:
            apart = 1.0 * (patterns(results, a, b) == 0)[:, None]
            return apart if group is None else apart * halves(group, a, b)

        drawn, answer = self.read.lookalikes, self.read.lookalike_answer
        count = drawn.true_count(answer, share(drawn.a, drawn.b), level.tail, self.poll.slip_rate)
        # Those of a shallower search stand for no others here, but they are lost all the same.
        return [count.at_least(TrueCount.known(share(*self.read.confirmed).sum(axis=0)))]

    def missed(
        self,
        lost: list[TrueCount],
        level: Level,
        results: Sequence[Ints],
        outside: Floats,
        group: Ints | None = None,
    ) -> list[TrueCount]:
        """Take from `lost` what some results join, with their links `outside` the candidates."""
        if not lost or not outside.any():
            return lost
        # A result that was mended with these answers has the drawn pairs, but not their like.
        return [self.lost(level, group, results)[0].at_least(lost[0], less=outside)]

    @cached_property
    def searches(self) -> Searches:
        """The drawn records, and what was found for each."""
        return Searches.of(self.poll, self.plan.job)

    def replicates(self, level: Level) -> Replicates:
        """Return the sample of pairs, ready for intervals at a level."""
        sample, answer = self.labelled
        design = sample.strata.size, sample.strata.labels, sample.stratum
        return Replicates(*design, answer, level.tail, slip_rate=self.poll.slip_rate)

    def inside(self, result: Result | float, labels: Ints, job: Job) -> Domains:
        """Return a result's links as a domain, if the sample can judge it."""
        sample, answer = self.labelled
        inside = sample.within([labels], source_of(job), as_one_group(labels))
        is_lower = isinstance(result, float) and result < self.plan.threshold
        fairness.refuse_unsampled(inside, self.plan.threshold if is_lower else None)
        if isinstance(result, Result):
            fairness.refuse_mended(result, job, sample, answer, inside)
        return inside

    def estimate(self, result: Result | float, by: Any, level: Level) -> pd.DataFrame:
        """Estimate the quality of a threshold or a clustering, as a whole or by subgroup."""
        self.offer_subgroups(by)
        job, [labels] = self.clusterings([result])
        source, group, keys = source_of(job), as_one_group(labels), None
        if by is not None:
            group, keys = read_subgroups(as_subgroups(by, job), job.tuple_ids)
            what, fix = "There are {} subgroups", "Pool them: a sample says little of a small one."
            refuse_above(limits.AUDIT_SUBGROUPS, len(keys), what, fix)
        tables = [pd.DataFrame(columns=cluster_estimates.COLUMNS, dtype=float)] * (group.max() + 1)
        if self.has_pairs:
            sample, inside = self.labelled[0], self.inside(result, labels, job)
            inside = inside if keys is None else sample.within([labels], source, group)
            candidates, replicates = sample.within([], source, group), self.replicates(level)
            lost = self.lost(level, group)
            missed = self.missed(lost, level, [labels], inside.outside, group)
            found = pair_estimates.estimate(replicates, inside, candidates, missed)
            if lost:
                found["lost"] = replicates.interval(lambda count: count, lost)
            rows = np.stack(list(found.values()))
            tables = [
                pd.DataFrame(rows[..., at], list(found), table.columns)
                for at, table in enumerate(tables)
            ]
        if self.has_records:
            self._refuse_mended_records(result)
            more = record_estimates.by_subgroup(self.searches, labels, source, level, group)
            tables = [*map(_combined, tables, more)]
        table = tables[0].rename_axis("measure") if keys is None else stack(tables, keys)
        if self.has_records:
            table.attrs["caveats"] = caveats.of_records(self.searches)
        if self.n_lookalikes:
            table.attrs |= {
                "lookalikes": self.n_lookalikes,
                "depth": self.read.depth,
                "ran_dry": self.ran_dry,
            }
        return table

    def aggregate(
        self, result: Result | float, figures: FigureFunction, derived: Derivation, level: Level
    ) -> pd.DataFrame:
        """Correct the figures of a threshold or a clustering."""
        if not self.has_records:
            raise DataError(
                "Correcting a figure needs a sheet of records, as pairs do not show whole entities",
                "Draw one with {} and {}, and reuse these answers with {}.",
                [Option("unit", "records"), Option("focus"), Option("known")],
            )
        self._refuse_mended_records(result)
        job, [labels] = self.plan.clusterings([result])
        values = Figures(figures, job).of
        table = record_estimates.aggregate(
            self.searches, labels, values, figures is None, derived, level
        )
        table.attrs["caveats"] = caveats.of_records(self.searches)
        return table

    def sweep(self, thresholds: ArrayLike | None, level: Level) -> pd.DataFrame:
        """Estimate the quality of thresholds from the plan's own up."""
        sample, lowest = self.labelled[0], self.plan.threshold
        cuts = self.thresholds() if thresholds is None else np.ravel(thresholds).astype(float)
        self.plan.job.scored.check_threshold(cuts)
        if not len(cuts) or cuts.min() < lowest:
            raise DataError(
                f"A sweep runs from the audit's threshold, {lowest}, up",
                "Name such thresholds, or make an audit with a lower {}.",
                [Option("threshold")],
            )
        parts, replicates, lost = [], self.replicates(level), self.lost(level)
        for batch in groups.batches(np.ones(len(cuts)), _MOST_THRESHOLDS):
            inside = sample.closures(cuts[batch])
            found = pair_estimates.estimate(replicates, inside, sample.everything(), lost)
            parts.append(np.concatenate([found[name] for name in pair_estimates.MEASURES]).T)
        columns = [name + end for name in pair_estimates.MEASURES for end in ("", "_low", "_high")]
        table = pd.DataFrame(np.concatenate(parts), pd.Index(cuts, name="threshold"), columns)
        if not self.has_records:
            return table
        return record_estimates.sweep(table, self.searches, self.plan.tree, self.plan.source, level)

    def thresholds(self) -> Floats:
        """Return the levels of the labelled pairs, each written with as few digits as will do."""
        merge, level = self.labelled[0].merge, self.plan.tree.level
        levels = np.unique(level)
        # The lowest level is that of the audit's own threshold.
        at = np.setdiff1d(np.searchsorted(levels, level[merge[merge < len(level)]]), [0])
        at = at[np.linspace(0, len(at) - 1, min(len(at), _MOST_THRESHOLDS - 1)).round().astype(int)]
        cuts = shortest_thresholds(levels[at], levels[at - 1])
        # The threshold at which the strata were split is the one that they measure best.
        notes = map(read_note, self.sheets.of_pairs.seals["note"].unique())
        splits = [float(note[SPLIT]) for note in notes if SPLIT in note]
        return np.union1d([self.plan.threshold, *splits], cuts)

    def compare(self, a: Result | float, b: Result | float, level: Level) -> pd.DataFrame:
        """Estimate a's measures minus b's."""
        sample = self.labelled[0]
        job, [first, second] = self.clusterings([a, b])
        source, whole = source_of(job), as_one_group(first)
        own = self.inside(a, first, job), self.inside(b, second, job)
        shared = sample.within([first, second], source, whole)
        missed = self.missed(
            self.lost(level), level, [first, second], own[0].outside + own[1].outside
        )
        replicates, every = self.replicates(level), sample.everything()
        table = pair_estimates.compare(replicates, *own, shared, every, missed)
        if not self.has_records:
            return table
        self._refuse_mended_records(a, b)
        precisions = [
            pair_estimates.precision(replicates, replicates.true_count(one), one.total)[:, 0]
            for one in own
        ]
        return record_estimates.compare(
            table, self.searches, first, second, source, level, precisions
        )

    def probabilities(self) -> Floats:
        """Refit the score in each row of the job's pairs to the answers."""
        (sample, answer), pairs = self.labelled, self.plan.job.scored
        if not ((scored := ~np.isnan(sample.score)) & (answer != UNSURE)).any():
            raise DataError("No scored pair has a sure answer", "Review more pairs.")
        # A pair that only a smaller sheet has stands for no other.
        weight, labels = np.ones(len(answer)), sample.strata.labels
        weight[: labels.sum()] = np.repeat(sample.strata.size / labels, labels)
        known = sample.score[scored], answer[scored], weight[scored]
        return recalibration.refit(pairs, self.plan.floor, *known)

    def _refuse_mended_records(self, *results: Result | float) -> None:
        for result in results:
            if isinstance(result, Result):
                fairness.refuse_mended_records(result, self.searches)


def _combined(of_pairs: pd.DataFrame, of_records: pd.DataFrame) -> pd.DataFrame:
    # The sheet of pairs measures precision far more closely.
    table = pd.concat([of_pairs, of_records.drop(index=of_pairs.index, errors="ignore")])
    if len(of_pairs) and not table.loc["recall"].hasnans:
        # A result misses at least the true candidates that it lacks.
        table.loc["recall"] = np.fmin(table.loc["recall"], table.loc["candidate_recall"])
    return cluster_estimates.add_f1(table)


def _records_on(sheet: pd.DataFrame) -> Records:
    names = [name[:-2] for name in sheet if str(name).endswith("_a") and f"{name[:-2]}_b" in sheet]
    sides = [sheet[[f"{name}_{side}" for name in names]].set_axis(names, axis=1) for side in "ab"]
    fields = pd.concat([side.astype(object) for side in sides])
    tuples = ids.as_ids(fields.pop("tuple"), "tuple_a")
    first = ~ids.to_series(tuples).duplicated().to_numpy()
    return Records(tuples.filter(first), fields[first])
