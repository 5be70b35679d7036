"""The strata of a sheet of pairs.

First, the draws are shared among the cells of candidates (see `allocation`). Then each listed cell
is cut, from its likeliest pair down, into strata of equal mass that get about ten draws each. A
cell with 30 draws thus becomes three strata. Doubtful pairs have more mass, so their strata are
smaller, and they are drawn more often.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from pdeval import limits
from pdeval.arrays import groups
from pdeval.arrays.groups import Array, Ints
from pdeval.errors import DataError, Option, refuse_above
from pdeval.review.design.allocation import Emphasis, cell_bounds, cell_shares
from pdeval.review.design.candidates import Candidates
from pdeval.sampling.designs import apportion

_DRAWS_PER_STRATUM = 10


@dataclass(frozen=True, eq=False)
class PairStrata:
    """Stratum i has `size[i]` candidates, of which `n_drawn[i]` are drawn.

    The first strata are runs of the listed candidates, from `bounds[i]` up to `bounds[i + 1]`.
    After them, each cell of unlisted candidates is one stratum.
    """

    bounds: Ints
    size: Ints
    n_drawn: Ints

    @classmethod
    def of(cls, candidates: Candidates, n: int, emphasis: Emphasis) -> "PairStrata":
        """Cut the candidates into strata for `n` draws."""
        cells = cell_bounds(candidates.listed.cell, emphasis)
        unlisted_sizes = candidates.unlisted.size_array
        cell_sizes = np.append(np.diff(cells), unlisted_sizes)
        if n < len(cell_sizes):
            raise DataError(
                f"The candidates fall into {len(cell_sizes)} groups, and each group needs at "
                f"least one sampled pair, but n is {n}",
                "Raise {}.",
                [Option("n")],
            )
        if n < cell_sizes.sum():
            refuse_above(
                limits.AUDIT_LABELS, n, "The sample would have {} pairs", "Draw a smaller sample."
            )
        refuse_above(
            limits.OUTPUT_ROWS, n, "The sheet would have {} rows", "Draw a smaller sample."
        )

        shares, mass = cell_shares(candidates, cells, emphasis)
        listed_draws, unlisted_draws = np.split(apportion(n, shares, cell_sizes), [len(cells) - 1])
        bounds, n_drawn = cut_cells(cells, mass, listed_draws)
        size = np.append(np.diff(bounds), unlisted_sizes)
        return cls(bounds, size, np.append(n_drawn, unlisted_draws))

    @classmethod
    def from_sizes(cls, candidates: Candidates, size: Ints, n_drawn: Ints) -> "PairStrata":
        """Rebuild the strata that a sheet notes. Its strata of look-alikes, at the end, are cut."""
        starts = groups.offsets(size)
        n_strata = np.searchsorted(starts, candidates.count)
        bounds = starts[starts <= len(candidates.listed)]
        return cls(bounds, size[:n_strata], n_drawn[:n_strata])

    def stratum_at(self, position: Ints) -> Ints:
        """Return the strata of some pairs, given their `PairSample.position`."""
        listed_stratum = np.searchsorted(self.bounds, position, side="right") - 1
        return np.where(position >= 0, listed_stratum, len(self.size) + position)


def cut_cells(cells: Ints, mass: Array, n_drawn: Ints) -> tuple[Ints, Ints]:
    """Cut cells into strata of equal mass, given the cells' bounds and their numbers of draws.

    Return the strata's bounds, and their numbers of draws.
    """
    bounds = [cells[:1]]
    stratum_draws = [np.zeros(0, dtype=np.int64)]
    for (first, end), n in zip(pairwise(cells), n_drawn, strict=True):
        is_census = n >= end - first
        n_strata = 1 if is_census else max(round(n / _DRAWS_PER_STRATUM), 1)
        cuts = first + np.unique(_equal_mass_cuts(mass[first:end], n_strata))
        bounds.append(cuts[1:])
        stratum_draws.append(apportion(n, np.ones(len(cuts) - 1), np.diff(cuts)))
    return np.concatenate(bounds), np.concatenate(stratum_draws)


def _equal_mass_cuts(mass: Array, n_parts: int) -> Ints:
    """Count the first items that it takes to reach 0, 1, ..., `n_parts` parts of a positive mass.

    The cumulative sum is formed a batch at a time, to save memory.
    """
    targets = mass.sum(dtype=np.int64) * np.arange(n_parts + 1) // n_parts
    # The loop counts the items that stay below a target, and one more item reaches it.
    n_items = (targets > 0).astype(np.int64)
    for span in groups.slices(len(mass)):
        n_items += np.searchsorted(np.cumsum(mass[span], dtype=np.int64), targets)
        targets = targets - mass[span].sum(dtype=np.int64)
    return n_items
