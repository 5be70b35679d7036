"""The closure of scored pairs at every threshold at once.

Take the links from the highest score down. A link that joins two clusters is a *merge*; the others
change nothing. Records are laid out in a row in which every cluster, at every threshold, is one
unbroken stretch. With a-b at 0.9, c-d at 0.8 and b-c at 0.6::

    row        a   b   c   d
    gap merge    0   2   1

Merge 2 joins the stretch [a b] to [c d], and so adds 2 x 2 pairs. Two records are joined by the
latest merge in the gaps between them, and a threshold keeps the first few merges. So the pairs of a
closure can be counted, or found by number, without being listed.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from pdeval.arrays import groups
from pdeval.arrays.groups import Bools, Floats, Ints
from pdeval.convert.pair_table import Links

_BATCH_RECORDS = 2_000_000


@dataclass(frozen=True, eq=False)
class MergeTree:
    """Merge i, at `level[i]`, joins the places `start[i]` to `middle[i]` with those up to `end[i]`.

    `place` is each record's place in the row, and `row` the record at each place.
    """

    level: Floats
    start: Ints
    middle: Ints
    end: Ints
    place: Ints
    row: Ints

    @classmethod
    def of(cls, links: Links, n_records: int) -> "MergeTree":
        """Build the tree. Links with equal scores enter in the order given."""
        links = links.take(np.argsort(-links.score, kind="stable"))
        links = links.take(spanning_forest(links.a, links.b, n_records))
        parent, shift, left, right, head = _join_stretches(links, n_records)
        # Each record is `shift` places behind its parent. Add that up, all the way to the root.
        while not np.array_equal(parent[parent], parent):
            shift, parent = shift + shift[parent], parent[parent]
        place = groups.offsets(np.bincount(parent, minlength=n_records))[parent] + shift
        start = place[head]
        return cls(links.score, start, start + left, start + left + right, place, np.argsort(place))

    def merges_at(self, threshold: Any) -> Any:
        """Count the merges at or above each threshold."""
        return np.searchsorted(-self.level, np.negative(threshold), side="right")

    def down_to(self, threshold: float) -> "MergeTree":
        """Keep the merges at or above a threshold."""
        kept = slice(self.merges_at(threshold))
        merges = self.level[kept], self.start[kept], self.middle[kept], self.end[kept]
        return MergeTree(*merges, self.place, self.row)

    def clusters(self, threshold: float) -> Ints:
        """Return each record's cluster in the closure at a threshold."""
        opens = np.ones(len(self.row), dtype=bool)
        opens[self.middle[: self.merges_at(threshold)]] = False
        return (np.cumsum(opens) - 1)[self.place]

    def merge_of(self, a: Ints, b: Ints) -> Ints:
        """Return the merge that joins each pair of records; past the last one if none does."""
        low, high = (
            np.minimum(self.place[a], self.place[b]),
            np.maximum(self.place[a], self.place[b]),
        )
        found = np.full(len(a), len(self.level))
        latest = np.full(len(self.row), len(self.level))
        latest[self.middle - 1] = np.arange(len(self.level))
        # latest[p] is the latest merge in `width` gaps from p on. Two such windows cover a pair.
        power = np.frexp(high - low)[1] - 1
        for step in range(power.max(initial=-1) + 1):
            width, now = 1 << step, np.flatnonzero(power == step)
            first, second = low[now], high[now] - width
            found[now] = np.maximum(latest.take(first), latest.take(second))
            latest = np.maximum(latest[:-width], latest[width:])
        return found

    def pairs(self, merges: Bools) -> tuple[Ints, Ints]:
        """List the pairs that some merges add."""
        start, middle, end = self.start[merges], self.middle[merges], self.end[merges]
        a, width = groups.ranges(start, middle - start), np.repeat(end - middle, middle - start)
        b = groups.ranges(np.repeat(middle, middle - start), width)
        return self.row[np.repeat(a, width)], self.row[b]

    def gains(self, labels: Ints | None = None) -> Ints:
        """Count the pairs that each merge adds; with `labels`, those that share one from 0 up."""
        left, right = self.middle - self.start, self.end - self.middle
        if labels is None:
            return left * right
        # Look each record of the smaller side up among those of its label, sorted by place.
        first = np.where(left <= right, self.start, self.middle)
        other, count = np.where(left <= right, self.middle, self.start), np.minimum(left, right)
        key = labels[self.row] * len(self.row)
        by_label = np.sort(key + np.arange(len(self.row)))
        found = np.zeros(len(count), dtype=np.int64)
        for batch in groups.batches(count, _BATCH_RECORDS):
            own, merge = key[groups.ranges(first[batch], count[batch])], groups.owners(count[batch])
            low = own + other[batch][merge]
            high = low + np.maximum(left, right)[batch][merge]
            alike = np.searchsorted(by_label, high) - np.searchsorted(by_label, low)
            found[batch] = groups.sum_by(merge, alike * (own >= 0), len(count[batch]))
        return found


def spanning_forest(a: Ints, b: Ints, n_nodes: int) -> Ints:
    """Return the positions of the distinct edges that close no ring with earlier ones."""
    if not len(a):
        return a
    turns = sparse.csr_matrix((np.arange(1.0, len(a) + 1), (a, b)), (n_nodes, n_nodes))
    return np.sort(csgraph.minimum_spanning_tree(turns).data).astype(np.int64) - 1


def _join_stretches(merges: Links, n_records: int) -> tuple[Ints, ...]:
    """Put the smaller cluster of each merge behind the larger, whose first record is the root.

    Returns each record's parent and its distance behind it, and each merge's two sizes and root.
    Each merge depends on those before it, so this is a loop.
    """
    root, size = list(range(n_records)), [1] * n_records
    steps = []
    for a, b in zip(merges.a.tolist(), merges.b.tolist(), strict=True):
        while root[a] != a:
            a = root[a]
        while root[b] != b:
            b = root[b]
        if size[a] < size[b]:
            a, b = b, a
        steps.append((a, b, size[a], size[b]))
        root[b] = a
        size[a] += size[b]
    head, behind, left, right = np.array(steps, dtype=np.int64).reshape(-1, 4).T
    shift = np.zeros(n_records, dtype=np.int64)
    shift[behind] = left
    return np.array(root, dtype=np.int64), shift, left, right, head


def shortest_thresholds(level: Floats, below: Floats) -> Floats:
    """Return the number with the fewest digits above `below` and up to `level`.

    It links the same pairs as `level` if no score lies between, and is safe to copy by hand.
    """
    short = level.copy()
    with np.errstate(over="ignore", invalid="ignore"):
        for digits in range(15, -1, -1):
            rounded = np.floor(level * 10.0**digits) / 10.0**digits
            short = np.where((below < rounded) & (rounded <= level), rounded, short)
    return short
