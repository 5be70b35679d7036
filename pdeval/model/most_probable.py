"""The most probable world of each factor."""

from dataclasses import replace

import numpy as np

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Bools, Floats, Ints
from pdeval.model import identical
from pdeval.model.result import Result

TIE_TOLERANCE = 1e-9


def tied_for_best(world_factor: Ints, prob: Floats) -> Bools:
    """Mark the worlds that are most probable in their factor."""
    best = groups.max_by(world_factor, prob, int(world_factor.max(initial=-1)) + 1)
    return prob >= best[world_factor] * (1 - TIE_TOLERANCE)


def most_probable_worlds(result: Result) -> Ints:
    """Pick one most probable world per factor.

    Of tied worlds the one with the fewest pairs wins, and then a hash of the ids' text decides,
    so neither row order nor the names of worlds and clusters matter.
    """
    tied = np.flatnonzero(tied_for_best(result.world_factor, result.world_prob))
    if len(tied) == result.n_factors:
        return tied
    factor = result.world_factor[tied]
    is_torn = np.bincount(factor) > 1
    torn = result.select(is_torn[result.tuple_factor])
    worlds = is_torn[result.world_factor]
    hashes, pairs = np.zeros(result.n_worlds, dtype=np.uint64), np.zeros(result.n_worlds)
    hashes[worlds] = identical.world_hashes(torn, ids.stable_hashes(torn.tuple_ids))
    pairs[worlds] = np.bincount(torn.cluster_world, groups.choose2(torn.cluster_size))
    ranked = tied[np.lexsort((hashes[tied], pairs[tied], factor))]
    return ranked[groups.run_starts(result.world_factor[ranked])]


def most_probable_world(result: Result) -> Result:
    """Return the most probable overall world, over the same tuples in the same order."""
    clusters, _ = groups.dense_codes(result.clusters_in(most_probable_worlds(result)))
    return replace(Result.deterministic(result.tuple_ids, clusters), marks=result.marks)
