"""The complete factorization of a result.

Tuples that some world joins must stay in one factor, so the connected components of "some world
joins them" are the smallest possible pieces. A component's *state* in a world is a hash of how
that world partitions it. Components then are random variables, and what is left is to group those
that depend on each other.

If {1 2} and {3 4} can each be joined or not, and all four combinations have probability 0.25, they
are two factors. If either is joined only when the other is, they are one.
"""

import numpy as np
import pyarrow as pa

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Bools, Floats, Hashes, Ints
from pdeval.model import identical
from pdeval.model.result import Result

_TOLERANCE = 1e-9


def factorize(result: Result) -> Result:
    """Split every factor into its smallest independent parts."""
    leader = result.cluster_leader
    component = joinable(result)
    n_components = int(component.max()) + 1
    component_factor = result.tuple_factor[groups.first_by(component, n_components)]

    # One entry for each component and each world of its factor: the component's partition there.
    worlds = result.factor_worlds[component_factor]
    start = groups.offsets(worlds)
    world_rank = groups.ranges(0, result.factor_worlds)
    entry = start[component[leader]] + world_rank[result.cluster_world]
    cluster_hash = identical.cluster_hashes(result, groups.scramble(np.arange(result.n_tuples)))
    state = groups.sum_by(entry, cluster_hash, start[-1])
    varies = np.logical_or.reduceat(state != np.repeat(state[start[:-1]], worlds), start[:-1])

    part = _join_dependent(result, component_factor, np.flatnonzero(varies), start, state)
    return _split(result, part[component], start, state)


def joinable(result: Result) -> Ints:
    """Label the connected components of the tuples that some world joins."""
    leader = result.cluster_leader[result.row_cluster]
    return groups.components(result.row_tuple, leader, result.n_tuples)


def _join_dependent(
    result: Result, component_factor: Ints, varying: Ints, start: Ints, state: Hashes
) -> Ints:
    """Name each component's part by one of its components, and add up each part's `state` there.

    Components are added one at a time, in all factors at once. A part stays on its own only if it
    is independent of everything else so far, taken together; testing it against the new component
    alone would miss a dependence like XOR.
    """
    varying = varying[groups.sort_with_order(component_factor[varying])[1]]
    turn = groups.ranges(0, np.bincount(component_factor[varying]))
    turn, by_turn = groups.sort_with_order(turn)
    first_world = groups.offsets(result.factor_worlds)
    so_far = np.zeros(result.n_worlds, dtype=np.uint64)
    newest = np.full(result.n_factors, -1)
    absorbed_by = np.arange(len(component_factor))
    parts = varying[:0]

    def cells(components: Ints) -> tuple[Ints, Ints, Ints]:
        factor = component_factor[components]
        sizes = result.factor_worlds[factor]
        return (
            groups.ranges(start[components], sizes),
            groups.ranges(first_world[factor], sizes),
            sizes,
        )

    for added in np.split(varying[by_turn], np.flatnonzero(np.diff(turn)) + 1):
        entries, worlds, _ = cells(added)
        so_far[worlds] += state[entries]
        newest[component_factor[added]] = added
        parts = parts[np.isin(component_factor[parts], component_factor[added])]
        entries, worlds, sizes = cells(parts)
        # Hashes add up, so the state of everything else is that of the whole minus its own.
        own = state[entries]
        free = _independent(sizes, own, so_far[worlds] - own, result.world_prob[worlds])
        bound = parts[~free]
        absorbed_by[bound] = newest[component_factor[bound]]
        np.add.at(state, cells(absorbed_by[bound])[0], state[cells(bound)[0]])
        parts = np.concatenate([parts[free], added])

    # Follow each chain of absorptions to its end.
    while not np.array_equal(absorbed_by[absorbed_by], absorbed_by):
        absorbed_by = absorbed_by[absorbed_by]
    return absorbed_by


def _independent(sizes: Ints, a: Hashes, b: Hashes, prob: Floats) -> Bools:
    """Test several pairs of variables, each given over `sizes` worlds, for independence."""
    test = groups.owners(sizes)
    a_code, a_test, _ = groups.nested_codes(test, groups.hash_codes(a)[0])
    b_code, b_test, _ = groups.nested_codes(test, groups.hash_codes(b)[0])
    joint, joint_a, joint_b = groups.nested_codes(a_code, b_code)
    product = np.bincount(a_code, prob)[joint_a] * np.bincount(b_code, prob)[joint_b]
    # The total variation distance between the joint distribution and the product of its margins.
    distance = np.bincount(a_test[joint_a], np.abs(np.bincount(joint, prob) - product)) / 2
    # A combination that never occurs is a dependence, however small its probability would be.
    complete = np.bincount(a_test[joint_a]) == np.bincount(a_test) * np.bincount(b_test)
    return complete & (distance <= _TOLERANCE)


def _split(result: Result, tuple_part: Ints, start: Ints, state: Hashes) -> Result:
    """Make each part a factor, numbered by its lowest id, with its marginal distribution."""
    place = ids.rank(result.tuple_ids)
    lowest = groups.min_by(tuple_part, place, len(start))
    tuple_factor = groups.dense_codes(lowest[tuple_part])[0]
    _, order = groups.sort_with_order(tuple_factor)
    sizes = np.bincount(tuple_factor)
    first_tuple = groups.offsets(sizes)[:-1]
    parent = result.tuple_factor[order[first_tuple]]

    # Each new factor starts with a copy of its parent's worlds; those in one state then merge.
    copies = result.factor_worlds[parent]
    factor = groups.owners(copies)
    source = groups.ranges(groups.offsets(result.factor_worlds)[parent], copies)
    states = state[groups.ranges(start[tuple_part[order[first_tuple]]], copies)]
    world, world_factor, _ = groups.nested_codes(factor, groups.hash_codes(states)[0])
    shown_by = groups.first_by(world, len(world_factor))
    by_appearance = np.argsort(shown_by)
    prob = np.bincount(world, result.world_prob[source])[by_appearance]

    rows = sizes[world_factor]
    shown = source[shown_by[by_appearance]]
    shift = np.repeat(result.world_shift[shown], rows)
    old_cluster = result.row_cluster[shift + order[groups.ranges(first_tuple[world_factor], rows)]]
    # Counted from each world's first cluster, the codes stay small.
    old_cluster -= np.repeat(groups.offsets(result.world_clusters)[shown], rows)
    row_cluster, cluster_world, _ = groups.nested_codes(groups.owners(rows), old_cluster)
    worlds = np.bincount(world_factor)
    return Result(
        marks=result.marks,
        tuple_ids=ids.take(result.tuple_ids, order),
        factor_ids=pa.array(np.arange(len(sizes))),
        factor_tuples=sizes,
        factor_worlds=worlds,
        factor_sampled=result.factor_sampled[parent],
        world_ids=pa.array(groups.ranges(0, worlds)),
        world_prob=prob / np.bincount(world_factor, prob)[world_factor],
        world_clusters=np.bincount(cluster_world),
        row_cluster=row_cluster,
    )
