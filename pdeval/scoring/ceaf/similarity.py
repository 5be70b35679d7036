"""The total similarity of CEAF's best matching, in every overall world."""

from dataclasses import replace

import numpy as np

from pdeval.arrays import groups
from pdeval.arrays.groups import Floats, Ints
from pdeval.scoring.ceaf.bounds import price_out
from pdeval.scoring.ceaf.edges import CERTAIN, SIMILARITY, Edges, factor_of
from pdeval.scoring.ceaf.joint import affordable, joint_tally, linked_groups, match_jointly
from pdeval.scoring.ceaf.matching import fold_leaves, matching_gains
from pdeval.scoring.tally import Tally


class Ceaf:
    """The total similarity of the best matching, for every overall world.

    It is `tally`, which adds up over factors, plus a matching of the edges that are left at gold
    clusters which several factors compete for. `linked` names those factors.
    """

    def __init__(self, tally: Tally, edges: Edges) -> None:
        cluster, gold = groups.dense_codes(edges.cluster)[0], groups.dense_codes(edges.gold)[0]
        edges = replace(edges, cluster=cluster, gold=gold)
        gain = np.zeros(len(tally.prob) + 1)
        # Edges that are settled can leave a gold cluster uncontested, so go on while that helps.
        while len(edges.gold):
            before = len(edges.gold)
            banked, edges = _settle(tally, edges)
            gain += banked
            if len(edges.gold) > 0.9 * before:
                break
        self.tally = _with_similarity(tally, gain)
        self.edges = edges
        self.linked = np.unique(tally.world_factor[edges.world[edges.world != CERTAIN]])

    def joint_similarity(self, choices: Ints) -> Floats:
        """Match the edges that are left, given a world for each linked factor in each row."""
        count = len(choices)
        parts = np.column_stack([np.zeros(count, dtype=np.int64), choices + 1])
        sizes = np.full(count, parts.shape[1])
        return match_jointly(self.edges, self.edges.world + 1, parts.ravel(), sizes)

    def bounds(self, prob: Floats) -> tuple[Tally, Tally]:
        """Return tallies whose similarity is at most and at least the true one in every world.

        Linked factors become one factor with their joint worlds, and if all do, the two tallies
        are the same object. Groups with too many joint worlds are bounded instead.
        """
        worlds = np.flatnonzero(prob > 0)
        sizes = np.bincount(self.tally.world_factor[worlds])
        edges = self.edges.take(np.append(prob, 1)[self.edges.world] > 0)
        if len(edges.gold) == 0:
            exact = self.tally.reweigh(prob)
            return exact, exact
        factor_group, edge_group = linked_groups(self.tally, edges)
        n_groups = max(factor_group.max(), edge_group.max()) + 1
        # A group costs its number of joint worlds, times the edges and factors of an average one.
        log_worlds = np.bincount(factor_group, np.log(sizes), n_groups).clip(max=100)
        share = 1 / np.append(sizes, 1)[factor_of(edges.world, self.tally)]
        width = np.bincount(edge_group, share, n_groups)
        cost = np.exp(log_worlds) * (width + np.bincount(factor_group, minlength=n_groups))
        listed = (width > 0) & affordable(np.round(cost) * (width > 0), np.log(sizes).sum())

        joint = joint_tally(
            self.tally,
            edges.take(listed[edge_group]),
            edge_group[listed[edge_group]],
            worlds[listed[factor_group[self.tally.world_factor[worlds]]]],
            factor_group,
            prob,
        )
        # The listed factors are in `joint` now, and a probability of 0 removes them here.
        prob = prob * ~listed[factor_group[self.tally.world_factor]]
        low, high = price_out(self.tally, edges.take(~listed[edge_group]), prob)
        lower = Tally.combine([joint, _with_similarity(self.tally, low).reweigh(prob)])
        if listed[edge_group].all():
            return lower, lower
        return lower, Tally.combine([joint, _with_similarity(self.tally, high).reweigh(prob)])


def _settle(tally: Tally, edges: Edges) -> tuple[Floats, Edges]:
    """Bank, by world, all that a world can decide without knowing the other factors."""
    owner = factor_of(edges.world, tally)
    # A gold cluster is contested if its edges do not all belong to one factor.
    some_owner = np.empty(edges.gold.max() + 1, dtype=np.int64)
    some_owner[edges.gold] = owner
    contested = np.zeros(len(some_owner), dtype=bool)
    contested[edges.gold[some_owner[edges.gold] != owner]] = True
    contested = contested[edges.gold]
    # The worlds of one factor exclude each other, so each gets its own copy of an uncontested one.
    gold = groups.nested_codes(edges.gold, (edges.world + 1) * ~contested)[0]
    # An edge at a contested one can be banked only if every overall world has that edge.
    foldable = ~contested | (edges.world == CERTAIN)
    gain, weight = fold_leaves(edges.cluster, gold, edges.weight, foldable)

    # Of what is left, components without a contested edge are matched now. The others wait.
    live = np.flatnonzero(weight > 0)
    rows = edges.cluster.max() + 1
    cluster, gold = edges.cluster[live], gold[live]
    component = groups.components(cluster, rows + gold, rows + gold.max(initial=0) + 1)[cluster]
    waits = np.isin(component, component[~foldable[live]])
    gain[live[~waits]] += matching_gains(cluster[~waits], gold[~waits], weight[live[~waits]])
    return edges.sum_by_world(gain, tally), replace(edges, weight=weight).take(live[waits])


def _with_similarity(tally: Tally, gain: Floats) -> Tally:
    """Keep the two totals that CEAF reads, and add a gain for each world and then for CERTAIN."""
    return replace(
        tally,
        constant={
            "clusters": tally.constant["clusters"],
            SIMILARITY: tally.constant[SIMILARITY] + gain[CERTAIN],
        },
        totals={
            "clusters": tally.totals["clusters"],
            SIMILARITY: tally.totals.get(SIMILARITY, 0) + gain[:CERTAIN],
        },
    )
