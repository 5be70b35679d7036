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
from pdeval.convert.pair_table import (
    Links,
    PairTable,
    Sources,
    check_threshold,
    has_probabilities,
    read_tuples,
    to_links,
)
from pdeval.convert.records import require_records
from pdeval.convert.sides import all_cross_sources
from pdeval.convert.source_tables import read_records
from pdeval.errors import DataError, Option, renaming_columns
from pdeval.io.tables import Table, as_frame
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
    """Scored pairs as codes. `score` has one entry for each row of `table`.

    `source` is each record's source if only pairs that cross sources count, and `bits` marks it
    for a one-to-one job.
    """

    tuple_ids: Ids
    records: pd.DataFrame | None
    table: PairTable
    score: Floats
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
        records: Table,
        sources: Sources,
        threshold: float,
        floor: float | None,
        one_to_one: bool,
        link_only: bool | None,
    ) -> "Job":
        """Read and check the options of `Audit`."""
        table, _, tuple_ids, records = read_inputs(pairs, columns, None, records, sources)
        records = read_records(records, tuple_ids)
        if table.score is None:
            raise DataError(
                "An audit needs a score for each pair",
                "Name its column with {}. For pairs without one, draw a sheet with {}.",
                [Option("prob"), Option("sample", call="review_sheet() of their result")],
            )
        if records is not None:
            require_records(tuple_ids, read_tuples(records, ids.has_sources(tuple_ids)))
        if len(more := _add_records(tuple_ids, results, records is not None)) > len(tuple_ids):
            # In the order of their text, as ever, so that passing the records changes no draw.
            tuple_ids = more.take(ids.text_order(more))
        probabilities = has_probabilities(table)
        check_threshold(threshold, table)
        if not probabilities and isinstance(threshold, _Default):
            raise DataError(
                f"The scores run from {table.score.min():g} to {table.score.max():g}, so they are "
                "no probabilities, and the default threshold of 0.5 means nothing",
                "Set {} to the lowest one that you would consider. Set {} too, or most of the "
                "review may go to pairs that are plainly false; for match weights, -6.6 suits.",
                [Option("threshold"), Option("floor")],
            )
        if floor is None or (isinstance(floor, _Default) and not probabilities):
            floor = -np.inf
        check_threshold(floor, table, "floor")
        links = to_links(table, tuple_ids)
        # Infinite scores would be taken for sure decisions.
        links = replace(links, score=np.nan_to_num(links.score))

        bits = constraints.source_bits(tuple_ids, table, one_to_one)
        if link_only is None:
            link_only = one_to_one or all_cross_sources(table)
        source = (
            _own_sources(tuple_ids, constraints.sources_of(tuple_ids, table)) if link_only else None
        )
        tree = MergeTree.of(constraints.accepted(links, threshold, bits), len(tuple_ids))
        return cls(
            tuple_ids,
            records,
            table,
            table.score,
            links,
            bits,
            source,
            probabilities,
            float(threshold),
            float(floor),
            tree,
        )

    @property
    def closed(self) -> bool:
        """Whether `tuple_ids` are all the records that there are."""
        return self.records is not None

    @property
    def options(self) -> str:
        """The options that shape a draw."""
        return (
            f"threshold={self.threshold} floor={self.floor} one_to_one={bool(self.bits.any())} "
            f"link_only={self.source is not None}"
        )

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
                check_threshold(result, self.table)
                labels[: len(self.tuple_ids)] = self._closure(result)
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
    result = as_frame(result)
    if isinstance(result, pd.DataFrame) and {"tuple_id", "cluster_id"} <= set(result.columns):
        return most_probable_world(encode(result))
    with renaming_columns("In the result", "Convert it with pdeval.from_labels, or from_pairs."):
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
            require_records(new, tuple_ids)
        tuple_ids = ids.concat(tuple_ids, new) if len(new) else tuple_ids
    return tuple_ids


def _own_sources(tuple_ids: Ids, source: Ints) -> Ints:
    """Give each record of unknown source, -1, one of its own, so that its pairs all count."""
    if (named := constraints.named_sources(tuple_ids)) is not None:
        return named
    return np.where(source < 0, source.max() + 1 + np.arange(len(source)), source)
