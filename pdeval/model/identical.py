"""Finding identical worlds, identical clusters, and tuples that no world separates.

Each tuple gets a random number, and a set is hashed as the sum of its members' numbers, which one
group-by computes in any order. Sets with equal hashes are then compared in full. If two ever
differ, the search starts again with other numbers (the next `salt`), so the answer is exact.
"""

from itertools import count

import numpy as np

from pdeval.arrays import groups
from pdeval.arrays.groups import Floats, Hashes, Ints
from pdeval.model.result import Result


def cluster_hashes(result: Result, tuple_hash: Hashes) -> Hashes:
    """Hash each cluster by its members."""
    sums = groups.sum_by(result.row_cluster, tuple_hash[result.row_tuple], result.n_clusters)
    # Without this, all partitions of the same tuples would sum to the same hash.
    return groups.scramble(sums)


def world_hashes(result: Result, tuple_hash: Hashes) -> Hashes:
    """Hash each world by its partition."""
    starts = groups.offsets(result.world_clusters)[:-1]
    return np.add.reduceat(cluster_hashes(result, tuple_hash), starts)


def first_equal_cluster(result: Result) -> Ints:
    """Return, for each cluster, the first one with the same members."""
    for salt in count():
        tuple_hash = groups.scramble(np.arange(result.n_tuples), salt)
        first = _first_equal(cluster_hashes(result, tuple_hash))
        world = result.cluster_world[first]
        alike = (result.cluster_size[first] == result.cluster_size) & (
            result.world_factor[world] == result.world_factor[result.cluster_world]
        )
        if alike.all():
            rows = result.world_shift[world][result.row_cluster] + result.row_tuple
            if np.array_equal(result.row_cluster[rows], first[result.row_cluster]):
                break
    return first


def first_inseparable_tuple(result: Result) -> Ints:
    """Return, for each tuple, the first one that is in its cluster in every world."""
    if result.is_small:
        return _first_inseparable(result)
    return np.concatenate(
        result.each_chunk(lambda one, own, _: own.start + _first_inseparable(one))
    )


def _first_inseparable(result: Result) -> Ints:
    for salt in count():
        row_hash = groups.scramble(np.arange(result.n_clusters), salt)[result.row_cluster]
        first = _first_equal(groups.sum_by(result.row_tuple, row_hash, result.n_tuples))
        if np.array_equal(result.tuple_factor[first], result.tuple_factor):
            rows = first[result.row_tuple] + np.repeat(result.world_shift, result.world_rows)
            if np.array_equal(result.row_cluster[rows], result.row_cluster):
                break
    return first


def merged_prob(result: Result) -> Floats:
    """Move the probability of identical worlds onto the first of them that exists."""
    if result.is_certain:
        return result.world_prob
    first = result.each_chunk(lambda chunk, *_: _first_equal_world(chunk))
    sizes = np.array([len(part) for part in first])
    target = np.concatenate(first) + np.repeat(groups.offsets(sizes)[:-1], sizes)
    return np.bincount(target, result.world_prob, result.n_worlds)


def merge_worlds(result: Result) -> Result:
    """Make one world of those that have the same partition."""
    prob = merged_prob(result)
    return result if prob.all() else result.with_prob(prob)


def _first_equal_world(result: Result) -> Ints:
    for salt in count():
        first = _first_equal(
            world_hashes(result, groups.scramble(np.arange(result.n_tuples), salt))
        )
        if _repeats(result, first):
            break
    return first


def _first_equal(hashes: Hashes) -> Ints:
    """Return, for each hash, the position at which it first occurs."""
    ordered, order = groups.sort_with_order(hashes.view(np.int64))
    starts = np.flatnonzero(groups.run_starts(ordered))
    first = np.empty_like(order)
    first[order] = np.repeat(order[starts], np.diff(starts, append=len(order)))
    return first


def _repeats(result: Result, first: Ints) -> bool:
    """Verify that each world has the partition of world `first`."""
    later = np.flatnonzero(first != np.arange(result.n_worlds))
    if len(later) == 0:
        return True
    if not np.array_equal(result.world_factor[first], result.world_factor):
        return False
    # Two partitions are equal if each tuple's cluster starts with the same tuple in both.
    leader = result.cluster_leader
    start, sizes = groups.offsets(result.world_rows), result.world_rows[later]
    own, other = groups.ranges(start[later], sizes), groups.ranges(start[first[later]], sizes)
    return np.array_equal(leader[result.row_cluster[own]], leader[result.row_cluster[other]])
