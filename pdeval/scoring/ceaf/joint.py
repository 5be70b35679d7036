"""Exact CEAF for linked factors, over every combination of their worlds."""

import math

import numpy as np

from pdeval import limits
from pdeval.arrays import groups
from pdeval.arrays.groups import Bools, Floats, Ints
from pdeval.scoring.ceaf.edges import CERTAIN, SIMILARITY, Edges, factor_of
from pdeval.scoring.ceaf.matching import matching_gains
from pdeval.scoring.tally import Tally

_BATCH_EDGES = 2_000_000


def linked_groups(tally: Tally, edges: Edges) -> tuple[Ints, Ints]:
    """Return the group of linked factors that each factor and each edge belongs to."""
    count = len(tally.factor_worlds)
    # A factor is one node of this graph. Certain clusters link nothing, so each is its own node.
    node = np.where(edges.world == CERTAIN, count + edges.cluster, factor_of(edges.world, tally))
    gold = node.max(initial=count - 1) + 1 + edges.gold
    component = groups.components(node, gold, gold.max() + 1)
    group = groups.dense_codes(np.append(component[:count], component[node]))[0]
    return group[:count], group[count:]


def affordable(cost: Floats, log_worlds: float) -> Bools:
    """Mark the cheapest groups that together stay within the limit."""
    if log_worlds <= math.log(limits.CEAF_EXACT_WORLDS) + 1e-9:
        return np.ones(len(cost), dtype=bool)
    ascending = np.sort(cost)
    return cost < ascending[np.cumsum(ascending) > limits.CEAF_OVERLAPS].min(initial=np.inf)


def joint_tally(
    tally: Tally, edges: Edges, edge_group: Ints, worlds: Ints, factor_group: Ints, prob: Floats
) -> Tally:
    """Tally every combination of these worlds within each group that has an edge."""
    edge_group, names = groups.dense_codes(edge_group)
    # A combination is a number with one digit for each factor: with 2 and 3 worlds, 0 to 5.
    # `radix` is a factor's number of worlds, and `stride` the place value of its digit.
    worlds = worlds[np.argsort(factor_group[factor_of(worlds, tally)], kind="stable")]
    first = np.flatnonzero(groups.run_starts(factor_of(worlds, tally)))
    radix = np.diff(first, append=len(worlds))
    member_group = np.searchsorted(names, factor_group[factor_of(worlds[first], tally)])
    members = np.bincount(member_group, minlength=len(names))
    combinations, stride = np.ones(len(names), dtype=np.int64), np.ones_like(radix)
    turn = groups.ranges(0, members)
    for rank in range(members.max(initial=0)):
        now = np.flatnonzero(turn == rank)
        stride[now] = combinations[member_group[now]]
        combinations[member_group[now]] *= radix[now]

    # One entry for each combination (`joint`) and each factor of its group (`member`).
    group = groups.owners(combinations)
    joint = groups.owners(members[group])
    member = groups.ranges(groups.offsets(members)[group], members[group])
    digit = groups.ranges(0, combinations)[joint] // stride[member] % radix[member]
    chosen = worlds[first[member] + digit]
    totals = {
        name: groups.sum_by(joint, values[chosen], len(group))
        for name, values in tally.totals.items()
    }
    # The certain edges of a group are one more part of each of its joint worlds.
    edge_part = np.where(edges.world == CERTAIN, len(prob) + edge_group, edges.world)
    parts = np.insert(chosen, groups.offsets(members[group])[:-1], len(prob) + group)
    totals[SIMILARITY] += match_jointly(edges, edge_part, parts, members[group] + 1)
    joint_prob = np.exp(groups.sum_by(joint, np.log(prob[chosen]), len(group)))
    return Tally.fold(group, joint_prob.clip(min=np.finfo(float).tiny), totals)


def match_jointly(edges: Edges, edge_part: Ints, parts: Ints, sizes: Ints) -> Floats:
    """Match the edges of each of several lists of parts, which have `sizes` entries."""
    _, by_part = groups.sort_with_order(edge_part)
    part_edges = np.bincount(edge_part, minlength=parts.max(initial=0) + 1)
    first_edge, first_part = groups.offsets(part_edges), groups.offsets(sizes)
    counts = groups.sum_by(groups.owners(sizes), part_edges[parts], len(sizes))
    similarity = np.zeros(len(sizes))
    for batch in groups.batches(counts, _BATCH_EDGES):
        used = parts[first_part[batch.start] : first_part[batch.stop]]
        picked = edges.take(by_part[groups.ranges(first_edge[used], part_edges[used])])
        # Each list gets its own copy of the nodes, so that one call matches them all.
        copy = groups.owners(counts[batch])
        a, b = (groups.nested_codes(copy, side)[0] for side in (picked.cluster, picked.gold))
        gains = matching_gains(a, b, picked.weight)
        similarity[batch] = np.bincount(copy, gains, len(counts[batch]))
    return similarity
