"""The matcher's own score for a wrong pair, and what that says of the cause."""

from dataclasses import dataclass

import numpy as np

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Bools, Floats, Ints
from pdeval.convert.pair_table import Links, PairTable, as_table, read_pairs, to_links
from pdeval.convert.sides import in_terms_of
from pdeval.errors import renaming_columns
from pdeval.io.tables import Table
from pdeval.linking import constraints
from pdeval.linking.merge_tree import MergeTree, shortest_thresholds
from pdeval.model.result import Result
from pdeval.model.unmatched import IdJoin

CAUSES = (
    "scored too high",
    "joined through others",
    "never scored",
    "outweighed",
    "scored too low",
)


def read_scored(result: Result, pairs: Table, score: str | None = None) -> PairTable:
    """Read the pairs that a result was built from, by their column `score` if they have it."""
    pairs = as_table(pairs, None)
    with renaming_columns("In pairs", "Name the columns tuple_a, tuple_b and prob, on any scale."):
        table = read_pairs(
            pairs,
            prob=score if score in pairs else None,
            qualified=ids.has_sources(result.tuple_ids),
        )
    return in_terms_of(result, table)


@dataclass(frozen=True, eq=False)
class MatcherScores:
    """Scored pairs of one world's tuples, in order.

    `weakest` is the threshold or, where that is not known, the lowest score that the clusters need.
    """

    links: Links
    keys: Ints
    n_tuples: int
    weakest: float

    @classmethod
    def of(cls, world: Result, table: PairTable, threshold: float | None = None) -> "MatcherScores":
        """Code the pairs, and leave out those with a record that the world lacks."""
        named = ids.concat(table.left, table.right).unique()
        position = IdJoin.of(named, world.tuple_ids, "drop").enforce().position
        links = to_links(table, named)
        ends = np.sort(position[np.array([links.a, links.b])], axis=0)
        links = Links(ends[0], ends[1], links.score).take(ends[0] >= 0)
        keys, order = groups.sort_with_order(links.a * world.n_tuples + links.b)
        if threshold is None:
            inside = links.take(world.row_cluster[links.a] == world.row_cluster[links.b])
            threshold = MergeTree.of(inside, world.n_tuples).level.min(initial=np.inf)
        return cls(links.take(order), keys, world.n_tuples, float(threshold))

    def explain(self, a: Ints, b: Ints, is_false: Bools) -> tuple[Floats, Ints]:
        """Return each wrong pair's score or NaN, and the place of its cause in CAUSES."""
        wanted = np.minimum(a, b) * self.n_tuples + np.maximum(a, b)
        at = np.searchsorted(self.keys, wanted)
        found = np.append(self.keys, -1)[at] == wanted
        score = np.where(found, np.append(self.links.score, np.nan)[at], np.nan)
        high = score >= self.weakest
        return score, np.select([is_false & high, is_false, ~found, high], [0, 1, 2, 3], 4)

    def threshold_of(self, world: Result) -> tuple[float, bool] | None:
        """Find a threshold whose closure is just this world, and whether that takes one-to-one."""
        if not np.isfinite(self.weakest):
            return None
        options = {False: np.zeros(self.n_tuples, dtype=np.int64)}
        source = constraints.named_sources(world.tuple_ids)
        if source is not None and source.max() <= constraints.MOST_SOURCES:
            options[True] = 1 << source
        for one_to_one, bits in options.items():
            links = constraints.accepted(self.links, self.weakest, bits)
            closure = groups.components(links.a, links.b, self.n_tuples)
            joint = groups.joint_codes([closure, world.row_cluster])
            if joint.max() == closure.max() == world.row_cluster.max():
                # Any threshold above the next link that would join two clusters does the same.
                apart = closure[self.links.a] != closure[self.links.b]
                below = self.links.score[apart & (self.links.score < self.weakest)]
                below = np.array([below.max() if len(below) else self.weakest - 0.01])
                return float(shortest_thresholds(np.array([self.weakest]), below)[0]), one_to_one
        return None
