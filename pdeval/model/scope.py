"""Which pairs count, and for how much.

    job                  pairs that count         field
    deduplication        all
    linking tables       those across sources     `source`
    a test split         the labelled ones        `labelled`
    one subgroup         half for each member     `focus`

The fields combine. A pair's weight does not depend on the world, so its counts add up over factors
as before, and every semantics applies.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Array, Bools, Ints
from pdeval.errors import DataError, Option
from pdeval.model.result import Result

ALL_PAIRS = "all pairs"
CROSSING_PAIRS = "pairs that cross sources"


class LabelledPairs(NamedTuple):
    """Distinct pairs of tuples, and whether each is a true match."""

    a: Ints
    b: Ints
    is_match: Bools


@dataclass(frozen=True, eq=False)
class Scope:
    """`source` and `focus` have an entry for each tuple, and are None where they do not apply."""

    source: Ints | None = None
    focus: Bools | None = None
    labelled: LabelledPairs | None = None

    @property
    def is_everything(self) -> bool:
        """Whether every pair counts in full."""
        return self.source is None and self.focus is None and self.labelled is None

    def describe(self) -> str:
        """Say which pairs count."""
        pairs = "pairs" if self.source is None else CROSSING_PAIRS
        if self.labelled is None:
            return ALL_PAIRS if self.source is None else pairs
        counted = replace(self, focus=None).weight(self.labelled.a, self.labelled.b).sum()
        return (
            f"{counted:,} labelled {pairs}"
            if counted != 1 or self.source is not None
            else "1 labelled pair"
        )

    def take(self, tuples: slice | Bools | Ints) -> "Scope":
        """Keep some tuples. Labelled pairs are not carried along."""
        source = None if self.source is None else self.source[tuples]
        return Scope(source, None if self.focus is None else self.focus[tuples])

    def weight(self, a: Ints, b: Ints) -> Array:
        """Return how much each of these pairs counts, if it is labelled or need not be."""
        weight = np.ones(len(a), dtype=np.int64)
        if self.source is not None:
            weight *= self.source[a] != self.source[b]
        return (
            weight if self.focus is None else weight * (0.5 * self.focus[a] + 0.5 * self.focus[b])
        )

    def pairs_within(self, codes: Ints, count: groups.Count) -> Array:
        """Count the pairs within each of `count` sets, given each tuple's set.

        Examples
        --------
        >>> Scope(source=np.array([0, 1, 1, 0])).pairs_within(np.array([0, 0, 0, 1]), 2)
        array([2, 0])
        """
        size = np.bincount(codes, minlength=count)
        if self.source is None:
            return (
                groups.choose2(size)
                if self.focus is None
                else self.members(codes, count) * (size - 1) / 2
            )
        if self.focus is None and self.source.max(initial=0) <= 1:
            second = np.bincount(codes.compress(self.source == 1), minlength=count)
            return second * (size - second)
        # A tuple pairs with all of its set but those of its own source.
        cell, cell_set, _ = groups.nested_codes(codes, self.source)
        alike = np.bincount(cell)
        members = alike if self.focus is None else self.members(cell, len(alike))
        ends = groups.sum_by(cell_set, members * (size[cell_set] - alike), count)
        return ends >> 1 if self.focus is None else ends / 2

    def members(self, codes: Ints, count: groups.Count) -> Ints:
        """Count the tuples in focus in each set."""
        return np.bincount(codes if self.focus is None else codes[self.focus], minlength=count)

    def share_of_all_pairs(self, tuples: int, source_sizes: Ints) -> float:
        """Count half of each pair that our `tuples` tuples form, among sources of these sizes."""
        if self.source is None:
            return (
                (tuples if self.focus is None else int(self.focus.sum()))
                * (int(source_sizes.sum()) - 1)
                / 2
            )
        members = self.members(self.source, len(source_sizes))
        return float(members @ (source_sizes.sum() - source_sizes)) / 2

    def as_plain_results(self, result: Result) -> Iterator[tuple[int, Result]]:
        """Write the pairs across sources as a signed sum of results in which all pairs count.

        They are all pairs, less those that remain once every cluster is cut along the sources.
        """
        yield 1, result
        if self.source is not None:
            yield -1, result.split_by(self.source)


def require_sources(found: tuple[Ints, list[str]] | None) -> Ints:
    """Return each tuple's source, from `ids.sources`, for counting only the pairs across those."""
    if found is None or len(found[1]) < 2:
        raise no_sources()
    return found[0]


def no_sources() -> DataError:
    """Word the error for ids that do not come from several named sources."""
    return DataError(
        "Pairs that cross sources can be counted only if the ids name several sources, as in "
        f"'a{ids.SOURCE_SEPARATOR}7'",
        "Give the tables their source_dataset columns, or read pairs with {}.",
        [Option("sources", ("a", "b"))],
    )
