"""The candidates in runaway clusters, which are too many to list.

One cluster of 50,000 records has over a billion pairs. They are counted instead: a group-by tells
each record how many mates it has in *all* of some clusterings, and inclusion and exclusion turns
that into its mates in *exactly* those. Taking away its listed pairs leaves its unlisted ones. These
counts also number the pairs, so any one of them can be found by its number.
"""

from collections.abc import Callable, Sequence
from itertools import count

import numpy as np

from pdeval.arrays import groups
from pdeval.arrays.groups import Ints
from pdeval.linking.merge_tree import MergeTree


def patterns(clusterings: Sequence[Ints], a: Ints | int, b: Ints) -> Ints:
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
        sizes = {pattern: int(self.mates(pattern).sum()) // 2 for pattern in every}
        self.sizes = {pattern: size for pattern, size in sizes.items() if size}

    def mates(self, pattern: int, labelings: Sequence[Ints] = ()) -> Ints:
        """Count each record's unlisted pairs of a pattern, of those that `labelings` all join."""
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
        before, (a, b) = groups.offsets(self.mates(pattern)), self._listed(pattern)
        first = next(labels for bit, labels in enumerate(self._clusterings) if pattern >> bit & 1)
        drawn: dict[tuple[int, int], None] = {}
        for turn in count():
            if len(drawn) == n:
                break
            # Each pair has two numbers, one at each of its records.
            key = groups.scramble(groups.scramble(np.array([turn]), seed), pattern)
            number = int(key[0]) % int(before[-1])
            record = int(np.searchsorted(before, number, side="right")) - 1
            eligible = first == first[record]
            eligible[np.concatenate([[record], b[a == record], a[b == record]])] = False
            if self._source is not None:
                eligible &= self._source != self._source[record]
            mates = np.flatnonzero(eligible)
            mates = mates[patterns(self._clusterings, record, mates) == pattern]
            mate = int(mates[number - before[record]])
            drawn[min(record, mate), max(record, mate)] = None
        low, high = np.array(list(drawn), dtype=np.int64).reshape(-1, 2).T
        return low, high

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
