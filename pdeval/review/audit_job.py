"""What an audit is about: a matcher's scored pairs, their scale, and the clusterings to judge."""

import numbers
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Floats, Ints
from pdeval.arrays.ids import Ids
from pdeval.convert.labels import read_labels
from pdeval.convert.pair_table import Links, Sources, read_tuples, to_links
from pdeval.errors import DataError, Option
from pdeval.linking import constraints
from pdeval.linking.merge_tree import MergeTree
from pdeval.linking.pairs import read_inputs
from pdeval.model.encode import encode, encode_labels
from pdeval.model.most_probable import most_probable_world
from pdeval.model.result import Result
from pdeval.review.audit_design import masses
from pdeval.review.candidates import Candidates


class _Default(float):
    """A default that suits probabilities only, unlike the same number when it is typed in."""


THRESHOLD, FLOOR = _Default(0.5), _Default(0.01)


@dataclass(frozen=True, eq=False)
class Job:
    """Scored pairs as codes. `score` has one entry for each row of the table's `column`.

    `source` is each record's source if only pairs that cross sources count, and `bits` marks it
    for a one-to-one job. `closed` says that `tuple_ids` are all the records that there are.
    """

    tuple_ids: Ids
    closed: bool
    score: Floats
    column: Hashable
    links: Links
    bits: Ints
    source: Ints | None
    has_probabilities: bool
    threshold: float
    floor: float
    tree: MergeTree

    @classmethod
    def of(
        cls,
        pairs: Any,
        columns: tuple[Hashable, Hashable, Hashable],
        results: Sequence[Result | float],
        records: pd.DataFrame | None,
        sources: Sources,
        threshold: float,
        floor: float | None,
        one_to_one: bool,
        link_only: bool | None,
    ) -> "Job":
        """Read and check the options of `Audit`."""
        if records is not None and not isinstance(records, pd.DataFrame):
            raise DataError("records must be a table", "Load a file with pdeval.read_table.")
        table, _, tuple_ids = read_inputs(pairs, columns, None, records, sources)
        if table.score is None:
            raise DataError(
                "An audit needs a score for each pair",
                "Name its column with {}. For pairs without one, use review_sheet on their result.",
                [Option("prob")],
            )
        if records is not None:
            _require_known(tuple_ids, read_tuples(records, ids.has_sources(tuple_ids)))
        if len(more := _add_records(tuple_ids, results, records is not None)) > len(tuple_ids):
            # In the order of their text, as ever, so that passing the records changes no draw.
            tuple_ids = more.take(ids.order(more.cast(ids.TEXT)))
        has_probabilities = bool(((table.score >= 0) & (table.score <= 1)).all())
        if not has_probabilities and isinstance(threshold, _Default):
            raise DataError(
                f"The scores run from {table.score.min():g} to {table.score.max():g}, so they are "
                "no probabilities, and the default threshold of 0.5 means nothing",
                "Set {} to the lowest one that you would consider.",
                [Option("threshold")],
            )
        if floor is None or (isinstance(floor, _Default) and not has_probabilities):
            floor = -np.inf
        links = to_links(table, tuple_ids)
        # Infinite scores would be taken for sure decisions.
        links = replace(links, score=np.nan_to_num(links.score))

        bits = np.zeros(len(tuple_ids), dtype=np.int64)
        if one_to_one:
            bits = constraints.source_bits(tuple_ids, table)
        if link_only is None:
            link_only = one_to_one or constraints.all_cross_sources(tuple_ids, links)
        source = (
            _own_sources(tuple_ids, constraints.sources_of(tuple_ids, table)) if link_only else None
        )
        tree = MergeTree.of(constraints.accepted(links, threshold, bits), len(tuple_ids))
        job = cls(
            tuple_ids,
            records is not None,
            table.score,
            table.column,
            links,
            bits,
            source,
            has_probabilities,
            float(threshold),
            float(floor),
            tree,
        )
        job.check_threshold(threshold)
        job.check_threshold(max(floor, 0), "floor")
        return job

    @property
    def options(self) -> str:
        """The options that shape a draw."""
        return (
            f"threshold={self.threshold} floor={self.floor} one_to_one={bool(self.bits.any())} "
            f"link_only={self.source is not None}"
        )

    def check_threshold(self, threshold: float, name: str = "threshold") -> float:
        """Refuse a threshold that is not on the scale of the scores."""
        if np.isnan(threshold) or (self.has_probabilities and not 0 <= threshold <= 1):
            raise DataError(
                f"A {name} must be on the scale of the scores in {self.column!r}, and {threshold} "
                "is not",
                "For one on another scale, such as match_weight, name that column with {}.",
                [Option("prob")],
            )
        return threshold

    def masses(self, candidates: Candidates) -> Ints:
        """Weigh the listed candidates by how doubtful they are."""
        # An unscored pair counts as half as likely as the link that joins it.
        joined_at = np.append(candidates.tree.level, -np.inf)[candidates.merge]
        unscored = np.isnan(candidates.score)
        prob = np.where(unscored, joined_at, candidates.score)
        if not self.has_probabilities:
            # Put the threshold at 0.5, and spread the scores on each side of it evenly.
            scores = np.sort(candidates.score[~unscored])
            marks = np.array([-1, np.searchsorted(scores, self.threshold), len(scores) + 1])
            prob = np.asarray(np.interp(np.searchsorted(scores, prob), marks, [0, 0.5, 1]))
        return masses(prob / (1 + unscored))

    def fade_below_floor(self) -> Floats:
        """Return what scales each pair's probability down from that at the floor.

        No label lies below the floor. A probability keeps its ratio to the floor, and any other
        score falls with its rank.
        """
        below = self.score < self.floor
        fade = np.ones(len(below))
        if self.has_probabilities:
            fade[below] = self.score[below] / self.floor
        else:
            fade[below] = (pd.Series(self.score[below]).rank() / (below.sum() + 1)) ** 4
        return fade

    def with_results(self, results: Sequence[Result | float]) -> tuple["Job", list[Ints]]:
        """Turn thresholds and clusterings into labels of the records.

        Records that only those name are added at the end, in the job that is returned.
        """
        tuple_ids = _add_records(self.tuple_ids, results, self.closed)
        source = self.source
        if source is not None and len(tuple_ids) > len(source):
            source = _own_sources(
                tuple_ids, np.append(source, [-1] * (len(tuple_ids) - len(source)))
            )
        clusterings = []
        for result in results:
            # Whoever is left out keeps a label of its own.
            labels = len(tuple_ids) + np.arange(len(tuple_ids))
            if isinstance(result, Result):
                labels[ids.find(result.tuple_ids, tuple_ids)] = result.row_cluster
            else:
                labels[: len(self.tuple_ids)] = self._closure(self.check_threshold(result))
            clusterings.append(groups.dense_codes(labels)[0])
        return replace(self, tuple_ids=tuple_ids, source=source), clusterings

    def _closure(self, threshold: float) -> Ints:
        if threshold >= self.threshold:
            return self.tree.clusters(threshold)
        links = constraints.accepted(self.links, threshold, self.bits)
        return groups.components(links.a, links.b, len(self.bits))


def read_result(result: Any) -> Result | float:
    """Read a threshold, or a clustering in any form: of an uncertain one, the likeliest."""
    if isinstance(result, numbers.Real):
        return float(result)
    if isinstance(result, pd.DataFrame) and {"tuple_id", "cluster_id"} <= set(result.columns):
        return most_probable_world(encode(result))
    return encode_labels(*read_labels(result, None, None, None))


def _add_records(tuple_ids: Ids, results: Sequence[Result | float], closed: bool) -> Ids:
    for named in (result.tuple_ids for result in results if isinstance(result, Result)):
        new = named.filter(ids.find(named, tuple_ids) < 0)
        if len(new) == len(named):
            raise DataError(
                f"The result shares no id with the pairs: it has {new[0].as_py()!r}, the pairs "
                f"{tuple_ids[0].as_py()!r}",
                "Spell the ids alike, with their sources if there are several.",
            )
        if closed:
            _require_known(new, tuple_ids)
        tuple_ids = ids.concat(tuple_ids, new) if len(new) else tuple_ids
    return tuple_ids


def _own_sources(tuple_ids: Ids, source: Ints) -> Ints:
    """Give each record of unknown source, -1, one of its own, so that its pairs all count."""
    if (named := constraints.named_sources(tuple_ids)) is not None:
        return named
    return np.where(source < 0, source.max() + 1 + np.arange(len(source)), source)


def _require_known(named: Ids, records: Ids) -> None:
    if len(unknown := named.filter(ids.find(named, records.unique()) < 0)):
        raise DataError(
            "records needs a row for every record of the pairs and the results",
            "Pass the records that the matcher was run on.",
            noun="id",
            offenders=unknown,
        )
