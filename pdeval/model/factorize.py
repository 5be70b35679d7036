"""The complete factorization of a result."""

import numpy as np
import pyarrow as pa

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Bools, Floats, Hashes, Ints
from pdeval.model import identical
from pdeval.model.result import Result

_TOLERANCE = 1e-9


def factorize(result: Result) -> Result:
    """Split every factor into its smallest independent parts."""
    # Tuples that some world joins cannot be parted, so the parts are unions of such blocks.
    leader = result.row_tuple[groups.first_by(result.row_cluster, result.n_clusters)]
    block = groups.components(result.row_tuple, leader[result.row_cluster], result.n_tuples)
    n_blocks = int(block.max()) + 1
    block_factor = result.tuple_factor[groups.first_by(block, n_blocks)]

    # One entry for each block and each world of its factor: the block's partition there.
    worlds = result.factor_worlds[block_factor]
    start = groups.offsets(worlds)
    world_rank = groups.ranges(0, result.factor_worlds)
    entry = start[block[leader]] + world_rank[result.cluster_world]
    cluster_hash = identical.cluster_hashes(result, groups.scramble(np.arange(result.n_tuples)))
    state = groups.sum_by(entry, cluster_hash, start[-1])
    varies = np.logical_or.reduceat(state != np.repeat(state[start[:-1]], worlds), start[:-1])

    part = _join_dependent(result, block_factor, np.flatnonzero(varies), start, state)
    return _split(result, part[block], start, state)


def _join_dependent(
    result: Result, block_factor: Ints, varying: Ints, start: Ints, state: Hashes
) -> Ints:
    """Name each block's part by one of its blocks, and add up each part's `state` there.

    Blocks are added one at a time, in all factors at once. A part stays on its own only if it is
    independent of everything else so far, taken together; testing it against the new block alone
    would miss a dependence like XOR.
    """
    varying = varying[groups.sort_with_order(block_factor[varying])[1]]
    turn = groups.ranges(0, np.bincount(block_factor[varying]))
    turn, by_turn = groups.sort_with_order(turn)
    first_world = groups.offsets(result.factor_worlds)
    so_far = np.zeros(result.n_worlds, dtype=np.uint64)
    newest = np.full(result.n_factors, -1)
    absorbed_by = np.arange(len(block_factor))
    parts = varying[:0]

    def cells(blocks: Ints) -> tuple[Ints, Ints, Ints]:
        factor = block_factor[blocks]
        sizes = result.factor_worlds[factor]
        return groups.ranges(start[blocks], sizes), groups.ranges(first_world[factor], sizes), sizes

    for added in np.split(varying[by_turn], np.flatnonzero(np.diff(turn)) + 1):
        entries, worlds, _ = cells(added)
        so_far[worlds] += state[entries]
        newest[block_factor[added]] = added
        parts = parts[np.isin(block_factor[parts], block_factor[added])]
        entries, worlds, sizes = cells(parts)
        own = state[entries]
        free = _independent(sizes, own, so_far[worlds] - own, result.world_prob[worlds])
        bound = parts[~free]
        absorbed_by[bound] = newest[block_factor[bound]]
        np.add.at(state, cells(absorbed_by[bound])[0], state[cells(bound)[0]])
        parts = np.concatenate([parts[free], added])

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
    distance = np.bincount(a_test[joint_a], np.abs(np.bincount(joint, prob) - product)) / 2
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

    copies = result.factor_worlds[parent]
    factor = groups.owners(copies)
    source = groups.ranges(groups.offsets(result.factor_worlds)[parent], copies)
    states = state[groups.ranges(start[tuple_part[order[first_tuple]]], copies)]
    world, world_factor, _ = groups.nested_codes(factor, groups.hash_codes(states)[0])
    shown_by = groups.first_by(world, len(world_factor))
    by_appearance = np.argsort(shown_by)
    prob = np.bincount(world, result.world_prob[source])[by_appearance]

    rows = sizes[world_factor]
    shift = np.repeat(result.world_shift[source[shown_by[by_appearance]]], rows)
    old_cluster = result.row_cluster[shift + order[groups.ranges(first_tuple[world_factor], rows)]]
    row_cluster, cluster_world, _ = groups.nested_codes(groups.owners(rows), old_cluster)
    worlds = np.bincount(world_factor)
    return Result(
        tuple_ids=result.tuple_ids.take(order),
        factor_ids=pa.array(np.arange(len(sizes))),
        factor_tuples=sizes,
        factor_worlds=worlds,
        factor_sampled=result.factor_sampled[parent],
        world_ids=pa.array(groups.ranges(0, worlds)),
        world_prob=prob / np.bincount(world_factor, prob)[world_factor],
        world_clusters=np.bincount(cluster_world),
        row_cluster=row_cluster,
    )
