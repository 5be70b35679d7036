"""Everything that is estimated from sheets of records: scores, recall, and the user's figures.

There are two methods. If the reviewer searched the data for every drawn record, the sample shows
whole true clusters, and `whole_clusters` applies. Otherwise only the drawn records' own pairs are
known, and `listed_duplicates` applies. `RecordEstimator` chooses between them. It then widens the
limits in the same way for both: for duplicates that were not listed (see `unlisted_duplicates`),
and for wrong answers (see `reviewer_errors`).
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Protocol

import numpy as np
import pandas as pd

from pdeval.arrays import groups
from pdeval.arrays.groups import Array, Bools, Floats, Ints
from pdeval.errors import DataError, Option
from pdeval.inputs.columns import UNSURE
from pdeval.linking.merge_tree import MergeTree
from pdeval.progress import track
from pdeval.review.answers.records import ReviewedRecords
from pdeval.review.estimators import listed_duplicates, unlisted_duplicates, whole_clusters
from pdeval.review.estimators.delta_method import Derivation
from pdeval.review.estimators.differences import net_share
from pdeval.review.estimators.intervals import COLUMNS, widest
from pdeval.review.estimators.reviewer_errors import with_errors_reversed
from pdeval.review.estimators.totals import Entities, EntityValues, RegressionEstimator
from pdeval.sampling.results import Level


class RecordMethod(Protocol):
    """What each of the two methods offers, as the functions of its module.

    `labels` are a result's cluster labels. With `source`, only the pairs across sources count. A
    *reading* is one way to settle all answers that are in doubt.
    """

    def scores(
        self,
        records: ReviewedRecords,
        labels: Ints,
        source: Ints | None,
        level: Level,
        in_subgroup: Bools,
        n_links: Ints,
    ) -> pd.DataFrame:
        """Estimate all measures over the records `in_subgroup`, given each record's `n_links`."""

    def recall(
        self, records: ReviewedRecords, labels: Ints, source: Ints | None, level: Level
    ) -> Floats:
        """Return the row for recall alone, which is much faster than all measures."""

    def recall_gains(
        self, records: ReviewedRecords, labels_a: Ints, labels_b: Ints, source: Ints | None
    ) -> list[tuple[Floats, Floats]]:
        """For each reading, count by draw the true pairs that a links more than b, and all."""

    def entities(self, records: ReviewedRecords, labels: Ints) -> list[Entities]:
        """Return the drawn entities under each reading."""


class RecordEstimator:
    """Estimates from some reviewed records. With `source`, only the pairs across sources count.

    A result is passed as `labels`: a cluster label for each record.
    """

    def __init__(self, records: ReviewedRecords, source: Ints | None, level: Level) -> None:
        self._records = records
        self._source = source
        self._level = level
        self._method: RecordMethod = listed_duplicates
        if records.are_whole_clusters:
            self._method = whole_clusters

    def scores(self, labels: Ints, subgroup: Array | None = None) -> list[pd.DataFrame]:
        """Return a table of measures for each subgroup; without `subgroup`, just one table."""
        if subgroup is None:
            subgroup = np.zeros(len(labels), dtype=np.int8)
        n_links = groups.count_mates([labels], self._source)
        tables = []
        for number in track(range(subgroup.max() + 1), "Estimating subgroups"):
            in_subgroup = subgroup == number
            estimate = partial(
                self._method.scores,
                labels=labels,
                source=self._source,
                level=self._level,
                in_subgroup=in_subgroup,
                n_links=n_links,
            )
            tables.append(self._with_allowances(estimate, labels, in_subgroup).clip(lower=0))
        return tables

    def recall(self, labels: Ints) -> Floats:
        """Return the row for recall alone, with the same allowances as in `scores`."""
        estimate = partial(
            self._method.recall, labels=labels, source=self._source, level=self._level
        )
        row = estimate(self._records)
        unaided = unlisted_duplicates.without_lookalikes(self._records)
        if unaided is not None:
            allowance = unlisted_duplicates.allowance(row[0], estimate(unaided)[0])
            row[1:] = (row[1:] + allowance).clip(0, 1)
        corrected = with_errors_reversed(self._records, labels, self._level)
        if corrected is not None:
            row[2] = np.fmax(row[2], estimate(corrected)[2])
        return row

    def recall_by_threshold(self, tree: MergeTree, thresholds: Floats) -> Floats:
        """Return a row for the recall of the closure at each threshold.

        Only a few records bear on recall: the drawn records' mates at the lowest threshold, and the
        records that have a verdict. The closures are formed for these alone.
        """
        records = self._records
        lowest_closure = tree.clusters(thresholds.min())
        is_relevant = np.isin(lowest_closure, lowest_closure[records.drawn])
        is_relevant[records.member] = True
        # In the order of the tree's row, every cluster at every threshold is one run of records.
        relevant = tree.row[is_relevant[tree.row]]
        new_code = np.zeros_like(lowest_closure)
        new_code[relevant] = np.arange(len(relevant))
        recoded = replace(
            records,
            tuple_ids=records.tuple_ids.take(relevant),
            drawn=new_code[records.drawn],
            verdicts=records.verdicts.assign(member=new_code[records.member]),
        )
        source = None if self._source is None else self._source[relevant]
        estimator = RecordEstimator(recoded, source, self._level)

        merge_of_neighbours = tree.merge_of(relevant[:-1], relevant[1:])
        rows = []
        for n_merges in track(tree.merges_at(thresholds), "Estimating recall"):
            starts_cluster = merge_of_neighbours >= n_merges
            rows.append(estimator.recall(np.append(0, np.cumsum(starts_cluster))))
        return np.array(rows)

    def recall_difference(self, labels_a: Ints, labels_b: Ints) -> Floats:
        """Return the row for the recall of result a minus that of result b."""
        readings = self._method.recall_gains(self._records, labels_a, labels_b, self._source)
        # A result that has no link of its own cannot gain, whatever the sample missed.
        n_shared = groups.count_mates([labels_a, labels_b], self._source).sum()
        can_gain = bool(groups.count_mates([labels_a], self._source).sum() > n_shared)
        can_lose = bool(groups.count_mates([labels_b], self._source).sum() > n_shared)
        return widest(
            [net_share(gain, n_true, can_gain, can_lose, self._level) for gain, n_true in readings]
        )

    def aggregate(
        self, labels: Ints, values: EntityValues, is_count: bool, derivation: Derivation
    ) -> pd.DataFrame:
        """Set some figures of a clustering beside their estimates for the true entities.

        `is_count` says that the `values` only count the entities, and so need no record's id.
        """
        records = self._records
        if records.drawn_from is not None:
            raise DataError(
                f"The records were drawn from {records.drawn_from!r} alone, so the sample cannot "
                "show the entities that only the other table has",
                "Draw a sheet from all records, and reuse these answers with {}.",
                [Option("known")],
            )
        are_lists_short = unlisted_duplicates.are_lists_short(records)
        if are_lists_short and not (is_count and derivation == Derivation()):
            raise DataError(
                "The answers show that the lists on the sheet missed many duplicates, so figures "
                "from the listed records alone would be wrong by an unknown amount",
                "Have the reviewer search the data for each drawn record, and write the ids of its "
                "further duplicates in 'duplicates', or none.",
                noun="record",
                offenders=records.tuple_ids.take(records.drawn[~records.is_searched]),
            )
        estimator = RegressionEstimator(labels, values)
        linked = derivation.of(estimator.linked_sums).rename_axis("figure")

        def estimate(variant: ReviewedRecords) -> pd.DataFrame:
            readings = self._method.entities(variant, labels)
            if not is_count:
                _require_all_members(variant, readings)
            rows = [
                estimator.estimate(entities, variant.strata, derivation, self._level.tail)
                for entities in readings
            ]
            return pd.DataFrame(widest(rows), linked.index, COLUMNS)

        table = self._with_allowances(estimate, labels)
        if is_count and derivation.per is None:
            table.iloc[0] = table.iloc[0].clip(1, len(labels))
        table.insert(0, "linked", linked)
        return unlisted_duplicates.as_upper_bounds(table) if are_lists_short else table

    def _with_allowances(
        self,
        estimate: Callable[[ReviewedRecords], pd.DataFrame],
        labels: Ints,
        in_subgroup: Bools | None = None,
    ) -> pd.DataFrame:
        """Make an estimate, and widen its limits for unlisted duplicates and for wrong answers."""
        table = estimate(self._records)
        unaided = unlisted_duplicates.without_lookalikes(self._records)
        if unaided is not None:
            unaided_value = estimate(unaided)["value"].to_numpy()
            allowance = unlisted_duplicates.allowance(table["value"].to_numpy(), unaided_value)
            table[["low", "high"]] += allowance
        corrected = with_errors_reversed(self._records, labels, self._level, in_subgroup)
        if corrected is not None:
            corrected_table = estimate(corrected)
            table["low"] = np.fmin(table["low"], corrected_table["low"])
            table["high"] = np.fmax(table["high"], corrected_table["high"])
        return table


def _require_all_members(records: ReviewedRecords, readings: list[Entities]) -> None:
    """Refuse entities that have members without an id, as their fields are not known."""
    is_unsure = records.search_answer == UNSURE
    if is_unsure.any():
        raise DataError(
            "A figure needs all records of each drawn entity, but a ? in 'duplicates' means that "
            "the entity may have a record that is not known",
            "Replace the ? with the ids that may be duplicates, or with none. A recheck can then "
            "settle those pairs.",
            noun="record",
            offenders=records.tuple_ids.take(records.drawn[is_unsure]),
        )
    has_unnamed = [entities.size > np.bincount(entities.draw) for entities in readings]
    is_incomplete = np.any(has_unnamed, axis=0)
    if is_incomplete.any():
        raise DataError(
            "A figure needs all records of each drawn entity, but for some drawn records the "
            "sheet lists only a part of their duplicates, or of their links in this result",
            "Search the data for the duplicates of these records, and write the further ids in "
            "'duplicates', or none. If the sheet was drawn for another result, draw a new sheet "
            "with this result as its {}, and reuse the answers with {}.",
            [Option("focus"), Option("known")],
            noun="record",
            offenders=records.tuple_ids.take(records.drawn[is_incomplete]),
        )
