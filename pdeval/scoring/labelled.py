"""Counts over labelled pairs, which are few enough to be looked up in every world."""

import numpy as np

from pdeval.arrays import groups
from pdeval.arrays.groups import Bools, Floats
from pdeval.model import marginals
from pdeval.model.result import Result
from pdeval.model.scope import Scope
from pdeval.scoring.certain import Decisions
from pdeval.scoring.tally import GoldTotals


class LabelledCounts:
    """`world_totals` has each world's tp and fp.

    `match` and `non_match` are, for each pair, the mass of the worlds that do and do not join it.
    """

    def __init__(self, result: Result, scope: Scope) -> None:
        assert scope.labelled is not None
        self._result, (self._a, self._b, self._true) = result, scope.labelled
        a, b, self._weight = self._a, self._b, scope.weight(self._a, self._b)
        weights = {"tp": self._weight * self._true, "fp": self._weight * ~self._true}
        self.world_totals = {
            name: np.zeros(result.n_worlds, self._weight.dtype) for name in weights
        }
        factor = result.tuple_factor
        self.match, self.non_match = np.zeros(len(a)), 1.0 * (factor[a] != factor[b])
        for batch in marginals.pair_batches(result, a):
            pair, world, joined = marginals.pair_by_world(result, a[batch], b[batch])
            for name, weight in weights.items():
                np.add.at(self.world_totals[name], world[joined], weight[batch][pair[joined]])
            # Each mass is summed by itself, so that a tiny one is not lost in 1 minus the other.
            for mass, side in ((self.match, joined), (self.non_match, ~joined)):
                mass[batch] += np.bincount(pair, result.world_prob[world] * side, len(a[batch]))

    def gold_totals(self, covered: Bools | None = None) -> GoldTotals:
        """Count the true pairs and all pairs; with `covered`, those among these tuples."""
        weight, tuples = self._weight, self._result.n_tuples
        if covered is not None:
            weight, tuples = weight * (covered[self._a] & covered[self._b]), int(covered.sum())
        return GoldTotals(tuples, (weight @ self._true).item(), 0, 0.0, weight.sum().item(), tuples)

    def true_by_factor(self) -> groups.Array:
        """Count the true pairs within each factor."""
        factor = self._result.tuple_factor
        inside = self._weight * (self._true & (factor[self._a] == factor[self._b]))
        return groups.sum_by(factor[self._a], inside, self._result.n_factors)

    def decisions(self, slack: Floats) -> Decisions:
        """Count the certain and the undecided pairs at each tolerance."""
        certain = self.non_match <= slack[:, None]
        undecided = (self.match > slack[:, None]) & ~certain
        true, false = self._weight * self._true, self._weight * ~self._true
        return Decisions(
            certain @ true, certain @ false, undecided @ true, undecided @ self._weight
        )

    def in_clusters(self, clusters: Bools) -> tuple[GoldTotals, dict[str, float]]:
        """Count the pairs among the tuples of some disjoint clusters, and no others."""
        result, rows = self._result, clusters[self._result.row_cluster]
        cluster = np.full(result.n_tuples, -1)
        cluster[result.row_tuple[rows]] = result.row_cluster[rows]
        joined = self._weight * ((cluster[self._a] == cluster[self._b]) & (cluster[self._a] >= 0))
        totals = {"tp": (joined @ self._true).item(), "fp": (joined @ ~self._true).item()}
        return self.gold_totals(cluster >= 0), totals
