"""The most probable overall worlds, found without listing the others.

Every overall world is the best one with some factors changed, and each change costs a *loss* in log
probability. If one factor offers changes at losses 1 and 4, and another at 2, then together they
offer 1, 2, 3, 4 and 6. Factors are merged two at a time in this way, and each level keeps only the
k - 1 cheapest entries, since the best world takes one place. The changes behind an entry are read
back down the levels.
"""

import math
from dataclasses import dataclass

import numpy as np

from pdeval import limits
from pdeval.arrays import groups
from pdeval.arrays.groups import Floats, Ints
from pdeval.errors import TooLargeError, refuse_above
from pdeval.model.most_probable import most_probable_worlds
from pdeval.model.result import Result


@dataclass(frozen=True, eq=False)
class Ranking:
    """Overall worlds, most probable first, as changes to the `best` world of each factor.

    Overall world ``changed[i]`` takes ``replacement[i]`` as the world of that world's factor.
    """

    log_prob: Floats
    best: Ints
    changed: Ints
    replacement: Ints

    def choices(self, world_factor: Ints, factors: Ints, batch: slice) -> Ints:
        """Return the world of each of these factors (columns) in some overall worlds (rows)."""
        column = np.full(len(self.best), -1)
        column[factors] = np.arange(len(factors))
        changes = slice(*np.searchsorted(self.changed, [batch.start, batch.stop]))
        row, world = self.changed[changes] - batch.start, self.replacement[changes]
        place = column[world_factor[world]]
        table = np.tile(self.best[factors], (batch.stop - batch.start, 1))
        table[row[place >= 0], place[place >= 0]] = world[place >= 0]
        return table


def count_listed(result: Result, k: int | None) -> int:
    """Return how many overall worlds a request lists, or refuse it."""
    if k is not None and (k != int(k) or k < 1):
        raise ValueError(f"k must be a whole number from 1 up, or None for all worlds, not {k}.")
    instead = "Pass a smaller k, draw worlds with sample(n), or use score_distribution(gold)."
    digits = np.log10(result.factor_worlds).sum()
    if k is None and digits > 15:
        raise TooLargeError(
            f"This would list about 10^{digits:,.0f} worlds, and the limit is "
            f"{limits.LISTED_WORLDS:,}",
            "Pass k for the k most probable, draw worlds with sample(n), or use "
            "score_distribution(gold).",
        )
    total = math.inf if digits > 15 else int(np.prod(result.factor_worlds))
    count = int(min(total, k or math.inf))
    refuse_above(limits.LISTED_WORLDS, count, "This would list {} worlds", instead)
    return count


def rank_worlds(result: Result, count: int) -> Ranking:
    """Find the `count` most probable overall worlds by merging the factors two at a time."""
    best = most_probable_worlds(result)
    log_prob = np.log(result.world_prob)
    loss = (log_prob[best][result.world_factor] - log_prob).clip(min=0)
    others = np.setdiff1d(np.arange(result.n_worlds), best, assume_unique=True)

    # An entry is a way to depart from the best worlds of a node's factors. Each is an overall
    # world of its own, so only the `count - 1` cheapest of all nodes can matter.
    kept = _cheapest(result.world_factor[others], loss[others], count - 1)
    leaves, loss = others[kept], loss[others][kept]
    node = groups.dense_codes(result.world_factor[leaves])[0]
    levels = []
    while node.any():
        node, left, right = _combine(node, count)
        padded = np.append(loss, 0)
        loss = padded[left] + padded[right]
        kept = _cheapest(node, loss, count - 1)
        node, loss = groups.dense_codes(node[kept])[0], loss[kept]
        levels.append((left[kept], right[kept]))

    changed, entry = np.arange(1, len(loss) + 1), np.arange(len(loss))
    for left, right in reversed(levels):
        changed, entry = np.repeat(changed, 2), np.column_stack([left[entry], right[entry]]).ravel()
        changed, entry = changed[entry >= 0], entry[entry >= 0]
    return Ranking(log_prob[best].sum() - np.append(0, loss), best, changed, leaves[entry])


def _cheapest(node: Ints, loss: Floats, count: int) -> Ints:
    """Pick the cheapest entries, ordered by node and then by loss."""
    kept = np.argsort(loss, kind="stable")[:count]
    return kept[groups.sort_with_order(node[kept])[1]]


def _combine(node: Ints, count: int) -> tuple[Ints, Ints, Ints]:
    """Pair the entries of nodes 2i and 2i + 1; -1 stands for no departure."""
    sizes = np.bincount(node, minlength=2 * (int(node[-1]) // 2 + 1))
    start = groups.offsets(sizes)[:-1]
    parent = groups.owners(sizes[::2] + 1)
    left_rank = groups.ranges(0, sizes[::2] + 1)
    # Ranks (i, j) have (i + 1)(j + 1) - 1 combinations ahead of them.
    widths = np.minimum(sizes[1::2][parent] + 1, count // (left_rank + 1))
    parent, left_rank = np.repeat(parent, widths), np.repeat(left_rank, widths)
    right_rank = groups.ranges(0, widths)
    departs = left_rank + right_rank > 0
    left = np.where(left_rank > 0, start[::2][parent] + left_rank - 1, -1)
    right = np.where(right_rank > 0, start[1::2][parent] + right_rank - 1, -1)
    return parent[departs], left[departs], right[departs]
