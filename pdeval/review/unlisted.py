"""The candidates in runaway clusters, which are too many to list.

One cluster of 50,000 records has over a billion pairs. They are counted instead: a group-by tells
each record how many mates it has in *all* of some clusterings, and inclusion and exclusion turns
that into its mates in *exactly* those. Taking away its listed pairs leaves its unlisted ones. These
counts also number the pairs, so any one of them can be found by its number.
"""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from pdeval.arrays import groups
from pdeval.arrays.groups import Bools, Ints
from pdeval.linking.merge_tree import MergeTree


def patterns(clusterings: Sequence[Ints], a: Ints, b: Ints) -> Ints:
    """Return, for each pair, a bit for each clustering that joins it."""
    pattern = np.zeros(len(b), dtype=np.int64)
    for bit, labels in enumerate(clusterings):
        pattern[labels[a] == labels[b]] += 1 << bit
    return pattern


class Unlisted:
    """The pairs that some clustering joins, other than the listed pairs (`a`, `b`).

    `sizes` counts them for each pattern that has any.
    """

    def __init__(
        self,
        clusterings: list[Ints],
        source: Ints | None,
        a: Ints,
        b: Ints,
        pattern: Ints,
        empty: bool,
    ) -> None:
        self._clusterings, self._source = clusterings, source
        self._a, self._b, self._pattern = a, b, pattern
        every = () if empty else range(1, 1 << len(clusterings))
        self._mates: dict[int, Ints] = {}
        self._mates = {pattern: mates for pattern in every if (mates := self.mates(pattern)).any()}
        self.sizes = {pattern: int(mates.sum()) // 2 for pattern, mates in self._mates.items()}

    def mates(self, pattern: int, labelings: Sequence[Ints] = ()) -> Ints:
        """Count each record's unlisted pairs of a pattern, of those that `labelings` all join."""
        if not labelings and pattern in self._mates:
            return self._mates[pattern]
        found = self._exactly(
            pattern, lambda chosen: groups.count_mates([*chosen, *labelings], self._source)
        )
        a, b = self._listed(pattern)
        inside = patterns(labelings, a, b) == (1 << len(labelings)) - 1
        return found - np.bincount(np.append(a[inside], b[inside]), minlength=len(found))

    def gains(self, pattern: int, tree: MergeTree) -> Ints:
        """Count the unlisted pairs of a pattern that each merge of the closure adds."""

        def at_least(chosen: list[Ints]) -> Ints:
            # Whatever a merge adds lies within the closure, the first of the clusterings.
            others = chosen[1:]
            pairs = tree.gains(groups.joint_codes(others) if others else None)
            if self._source is None:
                return pairs
            return pairs - tree.gains(groups.joint_codes([*others, self._source]))

        if not pattern & 1:
            return np.zeros(len(tree.level), dtype=np.int64)
        listed = np.bincount(tree.merge_of(*self._listed(pattern)), minlength=len(tree.level))
        return self._exactly(pattern, at_least) - listed

    def draw(self, pattern: int, n: int, seed: int) -> tuple[Ints, Ints]:
        """Draw `n` distinct pairs of a pattern. A larger draw starts with the same pairs."""
        # Each pair has two numbers, one at each of its records.
        before, turns = groups.offsets(self.mates(pattern)), np.arange(n)
        drawn: dict[tuple[int, int], None] = {}
        while len(drawn) < n:
            keys = groups.scramble(groups.scramble(turns, seed), pattern)
            numbers = (keys % np.uint64(before[-1])).astype(np.int64)
            records = np.searchsorted(before, numbers, side="right") - 1
            a, b = self._listed(pattern)
            near = np.isin(a, records) | np.isin(b, records)
            a, b = a[near], b[near]
            for record, rank in zip(records.tolist(), numbers - before[records], strict=True):
                eligible = self._with_pattern(record, pattern)
                eligible[np.concatenate([[record], b[a == record], a[b == record]])] = False
                mate = int(np.flatnonzero(eligible)[rank])
                drawn[min(record, mate), max(record, mate)] = None
            turns = turns + n
        low, high = np.array(list(drawn)[:n], dtype=np.int64).reshape(-1, 2).T
        return low, high

    def _with_pattern(self, record: int, pattern: int) -> Bools:
        marks = [
            labels == labels[record] if pattern >> bit & 1 else labels != labels[record]
            for bit, labels in enumerate(self._clusterings)
        ]
        if self._source is not None:
            marks.append(self._source != self._source[record])
        return reduce(np.logical_and, marks)

    def _listed(self, pattern: int) -> tuple[Ints, Ints]:
        own = slice(*np.searchsorted(self._pattern, [pattern, pattern + 1]))
        return self._a[own], self._b[own]

    def _exactly(self, pattern: int, at_least: Callable[[list[Ints]], Ints]) -> Ints:
        """Turn counts of the pairs that at least some clusterings join into those of a pattern."""
        terms = (
            (-1) ** (more ^ pattern).bit_count()
            * at_least([labels for bit, labels in enumerate(self._clusterings) if more >> bit & 1])
            for more in range(1 << len(self._clusterings))
            if more & pattern == pattern
        )
        return np.sum(list(terms), axis=0)
