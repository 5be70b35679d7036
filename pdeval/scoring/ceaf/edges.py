"""The graph of clusters and gold clusters that CEAF matches."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np

from pdeval.arrays import groups
from pdeval.arrays.groups import Bools, Floats, Ints
from pdeval.scoring.ceaf.matching import matching_gains
from pdeval.scoring.tally import Contingency, Tally

SIMILARITY = "similarity"
# The "world" of the factors that have only one. As an index, it reads an entry that is appended.
CERTAIN = -1


@dataclass(frozen=True, eq=False)
class Edges:
    """The similarity of overlapping clusters. `world` is a world of the tally, or CERTAIN."""

    cluster: Ints
    gold: Ints
    world: Ints
    weight: Floats

    @classmethod
    def of(cls, overlaps: Contingency, world: Ints) -> tuple["Edges", int]:
        """Weigh overlaps by Dice's coefficient; certain exact matches are only counted."""
        weight = 2 * overlaps.n / (overlaps.m + overlaps.s)
        exact = (weight == 1) & (world == CERTAIN)
        return cls(overlaps.cluster, overlaps.gold, world, weight).take(~exact), int(exact.sum())

    @classmethod
    def combine(cls, parts: Sequence["Edges"]) -> "Edges":
        """Put edges together whose codes mean the same."""
        return cls(*(np.concatenate([getattr(p, f.name) for p in parts]) for f in fields(cls)))

    def take(self, which: Ints | Bools) -> "Edges":
        """Keep some edges."""
        return Edges(self.cluster[which], self.gold[which], self.world[which], self.weight[which])

    def gains_by_world(self) -> Floats:
        """Match every world on its own, as if it shared no gold cluster."""
        gold = groups.nested_codes(self.gold, self.world + 1)[0]
        return matching_gains(self.cluster, gold, self.weight)

    def sum_by_world(self, values: Floats, tally: Tally) -> Floats:
        """Sum a value of each edge for each world of the tally, and then for CERTAIN."""
        return groups.sum_by(self.world, values, len(tally.prob) + 1)


def factor_of(worlds: Ints, tally: Tally) -> Ints:
    """Return the factor of each of these worlds, or CERTAIN."""
    return np.append(tally.world_factor, CERTAIN)[worlds]
