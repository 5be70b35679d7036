"""Sums of probabilities whose differences keep their digits.

The mass against a fact is the difference of two sums near 1, in which plain floats would lose a
world of probability 1e-20. So each probability is held in two parts: a multiple of 2^-40, whose
sums and differences are exact, and the small rest.
"""

from typing import NamedTuple

import numpy as np

from pdeval.arrays.groups import Count, Floats, Ints

_GRID = 2.0**40


class SplitProb(NamedTuple):
    """Probabilities as ``coarse + fine``.

    Examples
    --------
    >>> prob = SplitProb.of(np.array([1 - 1e-20, 1e-20]))
    >>> prob.sum_by(np.array([0, 0]), 1).minus(prob.take(np.array([0]))).value().tolist()
    [1e-20]
    """

    coarse: Floats
    fine: Floats

    @classmethod
    def of(cls, prob: Floats) -> "SplitProb":
        """Split probabilities."""
        coarse = np.round(prob * _GRID) / _GRID
        return cls(coarse, prob - coarse)

    def take(self, which: Ints) -> "SplitProb":
        """Pick by position."""
        return SplitProb(self.coarse[which], self.fine[which])

    def sum_by(self, group: Ints, count: Count) -> "SplitProb":
        """Sum by group."""
        return SplitProb(*(np.bincount(group, part, count) for part in self))

    def minus(self, other: "SplitProb") -> "SplitProb":
        """Subtract part by part."""
        return SplitProb(self.coarse - other.coarse, self.fine - other.fine)

    def value(self) -> Floats:
        """Add the parts up again, for masses that are known to be above 0."""
        return np.clip(self.coarse + self.fine, np.finfo(float).smallest_subnormal, 1)
