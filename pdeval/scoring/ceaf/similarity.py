"""CEAF's matching of clusters, which ties together the factors that share a gold cluster."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from pdeval import limits
from pdeval.arrays import groups
from pdeval.arrays.groups import Bools, Floats, Ints
from pdeval.scoring.ceaf.matching import fold_leaves, matching_gains
from pdeval.scoring.tally import Overlaps, Tally

SIMILARITY = "similarity"
CERTAIN = -1
_BATCH_EDGES = 2_000_000


@dataclass(frozen=True, eq=False)
class Edges:
    """The similarity of overlapping clusters. `world` is a world of the tally, or CERTAIN."""

    cluster: Ints
    gold: Ints
    world: Ints
    weight: Floats

    @classmethod
    def of(cls, overlaps: Overlaps, world: Ints) -> tuple["Edges", int]:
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


class Ceaf:
    """The total similarity of the best matching, for every overall world.

    It is `tally`, which adds up over factors, plus a matching of the edges that are left at gold
    clusters which several factors compete for. `linked` names those factors.
    """

    def __init__(self, tally: Tally, edges: Edges) -> None:
        # The index CERTAIN reads the entry that is appended here.
        self._owner = np.append(tally.world_factor, CERTAIN)
        cluster, gold = groups.dense_codes(edges.cluster)[0], groups.dense_codes(edges.gold)[0]
        edges = replace(edges, cluster=cluster, gold=gold)
        gain = np.zeros(len(tally.prob) + 1)
        while len(edges.gold):
            before = len(edges.gold)
            banked, edges = self._settle(edges)
            gain += banked
            if len(edges.gold) > 0.9 * before:
                break
        totals = {"clusters": tally.totals["clusters"], SIMILARITY: gain[:CERTAIN]}
        constant = {"clusters": tally.constant["clusters"], SIMILARITY: tally.constant[SIMILARITY]}
        constant[SIMILARITY] += gain[CERTAIN]
        self.tally = replace(tally, constant=constant, totals=totals)
        self.edges = edges
        self.linked = np.unique(self._owner[edges.world[edges.world != CERTAIN]])

    def joint_similarity(self, choices: Ints) -> Floats:
        """Match the edges that are left, given a world for each linked factor in each row."""
        count = len(choices)
        parts = np.column_stack([np.zeros(count, dtype=np.int64), choices + 1])
        sizes = np.full(count, parts.shape[1])
        return _match_jointly(self.edges, self.edges.world + 1, parts.ravel(), sizes)

    def bounds(self, prob: Floats) -> tuple[Tally, Tally]:
        """Return tallies whose similarity is at most and at least the true one in every world.

        Linked factors become one factor with their joint worlds, and if all do, the two tallies
        are the same object. Groups with too many joint worlds are bounded instead.
        """
        worlds = np.flatnonzero(prob > 0)
        sizes = np.bincount(self._owner[worlds])
        edges = self.edges.take(np.append(prob, 1)[self.edges.world] > 0)
        if len(edges.gold) == 0:
            exact = self.tally.reweigh(prob)
            return exact, exact
        factor_group, edge_group = self._groups(edges)
        n_groups = max(factor_group.max(), edge_group.max()) + 1
        log_worlds = np.bincount(factor_group, np.log(sizes), n_groups).clip(max=100)
        share = 1 / np.append(sizes, 1)[self._owner[edges.world]]
        width = np.bincount(edge_group, share, n_groups)
        cost = np.exp(log_worlds) * (width + np.bincount(factor_group, minlength=n_groups))
        listed = (width > 0) & _affordable(np.round(cost) * (width > 0), np.log(sizes).sum())

        joint = self._joint_tally(
            edges.take(listed[edge_group]),
            edge_group[listed[edge_group]],
            worlds[listed[factor_group[self._owner[worlds]]]],
            factor_group,
            prob,
        )
        prob = prob * ~listed[factor_group[self.tally.world_factor]]
        low, high = self._price_out(edges.take(~listed[edge_group]), prob)
        lower = Tally.combine([joint, self._plus(low).reweigh(prob)])
        if listed[edge_group].all():
            return lower, lower
        return lower, Tally.combine([joint, self._plus(high).reweigh(prob)])

    def _settle(self, edges: Edges) -> tuple[Floats, Edges]:
        """Bank, by world, all that a world can decide without knowing the other factors."""
        owner = self._owner[edges.world]
        some_owner = np.empty(edges.gold.max() + 1, dtype=np.int64)
        some_owner[edges.gold] = owner
        contested = np.zeros(len(some_owner), dtype=bool)
        contested[edges.gold[some_owner[edges.gold] != owner]] = True
        contested = contested[edges.gold]
        gold = groups.nested_codes(edges.gold, (edges.world + 1) * ~contested)[0]
        foldable = ~contested | (edges.world == CERTAIN)
        gain, weight = fold_leaves(edges.cluster, gold, edges.weight, foldable)

        live = np.flatnonzero(weight > 0)
        rows = edges.cluster.max() + 1
        cluster, gold = edges.cluster[live], gold[live]
        component = groups.components(cluster, rows + gold, rows + gold.max(initial=0) + 1)[cluster]
        waits = np.isin(component, component[~foldable[live]])
        gain[live[~waits]] += matching_gains(cluster[~waits], gold[~waits], weight[live[~waits]])
        return self._by_world(edges, gain), replace(edges, weight=weight).take(live[waits])

    def _by_world(self, edges: Edges, values: Floats) -> Floats:
        return groups.sum_by(edges.world, values, len(self._owner))

    def _groups(self, edges: Edges) -> tuple[Ints, Ints]:
        """Return the group of linked factors that each factor and each edge belongs to."""
        count = len(self.tally.factor_worlds)
        node = np.where(edges.world == CERTAIN, count + edges.cluster, self._owner[edges.world])
        gold = max(node.max() + 1, count) + edges.gold
        component = groups.components(node, gold, gold.max() + 1)
        group = groups.dense_codes(np.append(component[:count], component[node]))[0]
        return group[:count], group[count:]

    def _joint_tally(
        self, edges: Edges, edge_group: Ints, worlds: Ints, factor_group: Ints, prob: Floats
    ) -> Tally:
        """Tally every combination of these worlds within each group that has an edge."""
        edge_group, names = groups.dense_codes(edge_group)
        worlds = worlds[np.argsort(factor_group[self._owner[worlds]], kind="stable")]
        first = np.flatnonzero(groups.run_starts(self._owner[worlds]))
        radix = np.diff(first, append=len(worlds))
        member_group = np.searchsorted(names, factor_group[self._owner[worlds[first]]])
        members = np.bincount(member_group, minlength=len(names))
        combinations, stride = np.ones(len(names), dtype=np.int64), np.ones_like(radix)
        turn = groups.ranges(0, members)
        for rank in range(members.max(initial=0)):
            now = np.flatnonzero(turn == rank)
            stride[now] = combinations[member_group[now]]
            combinations[member_group[now]] *= radix[now]

        group = groups.owners(combinations)
        joint = groups.owners(members[group])
        member = groups.ranges(groups.offsets(members)[group], members[group])
        digit = groups.ranges(0, combinations)[joint] // stride[member] % radix[member]
        chosen = worlds[first[member] + digit]
        totals = {
            name: groups.sum_by(joint, values[chosen], len(group))
            for name, values in self.tally.totals.items()
        }
        # The certain edges of a group are one more part of each of its joint worlds.
        edge_part = np.where(edges.world == CERTAIN, len(prob) + edge_group, edges.world)
        parts = np.insert(chosen, groups.offsets(members[group])[:-1], len(prob) + group)
        totals[SIMILARITY] += _match_jointly(edges, edge_part, parts, members[group] + 1)
        joint_prob = np.exp(groups.sum_by(joint, np.log(prob[chosen]), len(group)))
        return Tally.fold(group, joint_prob.clip(min=np.finfo(float).tiny), totals)

    def _price_out(self, edges: Edges, prob: Floats) -> tuple[Floats, Floats]:
        """Bound the matching, by world, from both sides.

        Giving each gold cluster to one factor is a matching, so it is a lower bound. Paying for it
        the most that another factor could gain, and charging its holder that, is an upper bound.
        """
        count = edges.gold.max(initial=-1) + 1
        gold, owner = groups.dense_codes(edges.gold)[0], self._owner[edges.world]
        offer, offer_gold, offer_world = groups.nested_codes(gold, edges.world + 1)
        best = groups.max_by(offer, edges.weight, len(offer_gold))
        bid, bid_gold, bidder = groups.nested_codes(offer_gold, self._owner[offer_world - 1] + 1)
        worth = np.round(np.bincount(bid, best * np.append(prob, 1)[offer_world - 1]), 9)
        holder = bidder[groups.argmax_by(bid_gold, worth, gold.max(initial=-1) + 1)] - 1
        held = holder[gold] == owner
        price = groups.max_by(edges.gold[~held], edges.weight[~held], count)
        edges = edges.take(held)
        charged = replace(edges, weight=edges.weight - price[edges.gold])
        charged = charged.take(charged.weight > 0)
        high = self._by_world(charged, charged.gains_by_world())
        high[CERTAIN] += price.sum()
        return self._by_world(edges, edges.gains_by_world()), high

    def _plus(self, gain: Floats) -> Tally:
        constant, totals = dict(self.tally.constant), dict(self.tally.totals)
        constant[SIMILARITY] += gain[CERTAIN]
        totals[SIMILARITY] = totals[SIMILARITY] + gain[:CERTAIN]
        return replace(self.tally, constant=constant, totals=totals)


def _affordable(cost: Floats, log_worlds: float) -> Bools:
    """Mark the cheapest groups that together stay within the limit."""
    if log_worlds <= math.log(limits.CEAF_EXACT_WORLDS) + 1e-9:
        return np.ones(len(cost), dtype=bool)
    ascending = np.sort(cost)
    return cost < ascending[np.cumsum(ascending) > limits.CEAF_OVERLAPS].min(initial=np.inf)


def _match_jointly(edges: Edges, edge_part: Ints, parts: Ints, sizes: Ints) -> Floats:
    """Match the edges of each of several lists of parts, which have `sizes` entries."""
    _, by_part = groups.sort_with_order(edge_part)
    part_edges = np.bincount(edge_part, minlength=parts.max(initial=0) + 1)
    first_edge, first_part = groups.offsets(part_edges), groups.offsets(sizes)
    counts = groups.sum_by(groups.owners(sizes), part_edges[parts], len(sizes))
    similarity = np.zeros(len(sizes))
    for batch in groups.batches(counts, _BATCH_EDGES):
        used = parts[first_part[batch.start] : first_part[batch.stop]]
        picked = edges.take(by_part[groups.ranges(first_edge[used], part_edges[used])])
        copy = groups.owners(counts[batch])
        a, b = (groups.nested_codes(copy, side)[0] for side in (picked.cluster, picked.gold))
        gains = matching_gains(a, b, picked.weight)
        similarity[batch] = np.bincount(copy, gains, len(counts[batch]))
    return similarity
