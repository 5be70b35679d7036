"""The marginal probabilities of pairs and of clusters, and a description of a whole result.

An uncertain result consists of independent *factors*, each with several *worlds* (possible
clusterings). The probability of a pair or a cluster is the total probability of the worlds that
have it. The total probability of the other worlds is called `against`. It is computed by itself,
since ``1 - prob`` would round a tiny value to 0. A fact is *certain* if `against` is at most `eps`.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from pdeval import limits
from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Bools, Floats, Ints
from pdeval.arrays.split_sums import SplitProb
from pdeval.errors import refuse_above, warn
from pdeval.model import identical
from pdeval.model.pair_keys import PairKeys
from pdeval.model.pair_probabilities import Atoms, check_eps
from pdeval.model.result import Result, label_frame

# Marks the pairs that are to be listed, given the probabilities for and against each.
PairFilter = Callable[[Floats, Floats], Bools]
# The combinations of a pair and a world that are looked up at a time, which bounds the memory.
_BATCH_LOOKUPS = 4_000_000


def pairs(result: Result) -> pd.DataFrame:
    """List every pair that some world joins."""
    return _list_pairs(result, lambda prob, against: prob > 0)


def links_of(clustering: Result, tuple_source: Ints | None) -> pd.DataFrame:
    """List the pairs of one clustering; given each tuple's source, only those across sources."""
    table = pairs(clustering)
    if tuple_source is None:
        return table
    a = ids.find(ids.as_ids(table["tuple_a"], "tuple_a"), clustering.tuple_ids)
    b = ids.find(ids.as_ids(table["tuple_b"], "tuple_b"), clustering.tuple_ids)
    return table[tuple_source[a] != tuple_source[b]].reset_index(drop=True)


def certain_pairs(result: Result, eps: float) -> pd.DataFrame:
    """List the pairs that are separated with a probability of at most `eps`."""
    slack = check_eps(eps)
    if eps == 0:
        # The answer is then the pairs that no world separates, which needs no probabilities.
        clusters, _ = groups.dense_codes(identical.first_inseparable_tuple(result))
        return pairs(Result.deterministic(result.tuple_ids, clusters))
    return _list_pairs(result, lambda prob, against: against <= slack)


def uncertain_pairs(result: Result, eps: float) -> pd.DataFrame:
    """List the pairs that are neither certain matches nor certain non-matches."""
    slack = check_eps(eps)
    return _list_pairs(result, lambda prob, against: (prob > slack) & (against > slack))


def _list_pairs(result: Result, is_wanted: PairFilter) -> pd.DataFrame:
    """List the wanted pairs among those that some world joins, sorted by id.

    The work is done on *atoms*, which are sets of tuples that no world separates. The pairs are
    counted first, so that a list that is too long is refused before it takes any memory.
    """
    leader = identical.first_inseparable_tuple(result)
    atoms = Atoms.of(result, leader)
    # All pairs within atoms have probability 1, so either all of them are wanted or none.
    listed_size = atoms.size * is_wanted(np.ones(1), np.zeros(1))
    n_between_atoms = atoms.count(is_wanted)
    n_pairs = groups.choose2(listed_size).sum() + n_between_atoms.sum()
    refuse_above(
        limits.OUTPUT_ROWS,
        n_pairs,
        "This would list {} pairs",
        "Use clusters() or most_probable(), which list records instead of pairs. To get only the "
        "counts of pairs, use certain_scores(gold).",
    )
    _, by_atom = groups.sort_with_order(leader)
    atom_start = groups.offsets(atoms.size)

    def batches() -> Iterator[tuple[Ints, Ints, Floats]]:
        """Yield pairs as two positions in `by_atom`, with their probabilities."""
        members = np.arange(listed_size.sum())
        n_later_members = np.repeat(atom_start[1:], listed_size) - members - 1
        for a, b in groups.ranges_in_batches(members + 1, n_later_members):
            yield a, b, np.ones(len(a))
        for atom_a, atom_b, prob, against in atoms.pairs(n_between_atoms > 0):
            # Each member of the first atom is paired with each member of the second.
            n_first_members = atoms.size[atom_a] * is_wanted(prob, against)
            for atom_pair, a in groups.ranges_in_batches(atom_start[atom_a], n_first_members):
                second = atom_b[atom_pair]
                for row, b in groups.ranges_in_batches(atom_start[second], atoms.size[second]):
                    yield a[row], b, prob[atom_pair[row]]

    # Keys need the ids sorted, which is slow for text, so tuples that are always alone get none.
    is_paired = result.members_of(result.cluster_size > 1)
    pair_keys = PairKeys(result.tuple_ids.filter(is_paired))
    position_among_paired = (np.cumsum(is_paired) - 1)[by_atom]
    keys = np.empty(n_pairs, dtype=np.int64)
    prob = np.empty(n_pairs)
    end = 0
    for a, b, batch_prob in batches():
        start, end = end, end + len(a)
        if end > len(keys):
            # At the very edge of eps, counting and listing may round a pair to different sides.
            keys, prob = np.resize(keys, end), np.resize(prob, end)
        keys[start:end] = pair_keys.pack(position_among_paired[a], position_among_paired[b])
        prob[start:end] = batch_prob
    keys, order = groups.sort_with_order(keys[:end])
    prob = groups.take(prob, order)
    del order  # Looking up the ids sets the peak of memory.
    return pd.DataFrame({**pair_keys.columns(keys), "prob": prob}, copy=False)


def pair_prob(result: Result, a: Ints, b: Ints) -> Floats:
    """Return the probability of each pair of tuples (a, b)."""
    prob = np.zeros(len(a))
    for batch in pair_batches(result, a):
        pair, world, is_joined = pair_by_world(result, a[batch], b[batch])
        prob[batch] = np.bincount(pair, result.world_prob[world] * is_joined, len(a[batch]))
    return prob.clip(max=1)


def pair_batches(result: Result, a: Ints) -> Iterator[slice]:
    """Cut pairs, given one tuple of each, into batches small enough for `pair_by_world`."""
    return groups.batches(result.factor_worlds[result.tuple_factor[a]], _BATCH_LOOKUPS)


def pair_by_world(result: Result, a: Ints, b: Ints) -> tuple[Ints, Ints, Bools]:
    """Look each pair (a, b) up in each world of its factor. Pairs across factors are skipped.

    Returns, for each look-up, the pair's position, the world, and whether the world joins the pair.
    """
    factor = result.tuple_factor[a]
    n_worlds = result.factor_worlds[factor] * (factor == result.tuple_factor[b])
    pair = groups.owners(n_worlds)
    world = groups.ranges(result.factor_first_world[factor], n_worlds)
    rows = result.world_shift[world] + a[pair]
    cluster_of_a = result.row_cluster[rows]
    # Moving the rows from a to b in place saves an array where the memory peaks.
    rows += (b - a)[pair]
    return pair, world, cluster_of_a == result.row_cluster[rows]


def distinct_clusters(result: Result) -> tuple[Ints, Floats, Floats]:
    """Return each cluster's first occurrence in any world, and its probability for and against.

    A cluster that several worlds have is counted at its first occurrence. The later occurrences
    have 0 for them and 1 against them.
    """
    if result.is_certain:
        return np.arange(result.n_clusters), np.ones(result.n_clusters), np.zeros(result.n_clusters)

    def of_chunk(chunk: Result, _: slice, first_cluster: int) -> tuple[Ints, Floats, Floats]:
        first = identical.first_equal_cluster(chunk)
        cluster_factor = chunk.world_factor[chunk.cluster_world]
        world_prob = SplitProb.of(chunk.world_prob)
        prob = world_prob.take(chunk.cluster_world).sum_by(first, chunk.n_clusters)
        factor_prob = world_prob.sum_by(chunk.world_factor, chunk.n_factors)
        against = factor_prob.take(cluster_factor).minus(prob)
        n_occurrences = np.bincount(first, minlength=chunk.n_clusters)
        in_all_worlds = n_occurrences == chunk.factor_worlds[cluster_factor]
        return (
            first_cluster + first,
            np.where(in_all_worlds, 1.0, prob.value() * (n_occurrences > 0)),
            np.where(in_all_worlds, 0.0, against.value()),
        )

    first, prob, against = zip(*result.each_chunk(of_chunk), strict=True)
    return np.concatenate(first), np.concatenate(prob), np.concatenate(against)


def clusters(result: Result) -> pd.DataFrame:
    """List the members of each possible cluster, by lowest member and then falling probability."""
    _, prob, _ = distinct_clusters(result)
    rows = np.flatnonzero(prob[result.row_cluster] > 0)
    row_cluster = result.row_cluster[rows]
    row_tuple = result.row_tuple[rows]
    row_rank = ids.rank(result.tuple_ids)[row_tuple]
    lowest_member = groups.min_by(row_cluster, row_rank, result.n_clusters)

    # Both sorts are stable, so tied clusters stay in the order of their worlds.
    listed = np.flatnonzero(prob > 0)
    listed = listed[np.argsort(-prob[listed], kind="stable")]
    listed = listed[groups.sort_with_order(lowest_member[listed])[1]]
    cluster_id = np.empty(result.n_clusters, dtype=np.int64)
    cluster_id[listed] = np.arange(len(listed))

    _, order = groups.sort_with_order(cluster_id[row_cluster] * result.n_tuples + row_rank)
    return pd.DataFrame(
        {
            "cluster_id": cluster_id[row_cluster[order]],
            "tuple_id": ids.to_series(result.tuple_ids.take(row_tuple[order])),
            "cluster_prob": prob[row_cluster[order]],
        }
    )


def certain_clusters(result: Result, eps: float) -> pd.DataFrame:
    """List the members of the clusters that are absent with a probability of at most `eps`."""
    slack = check_eps(eps)
    _, _, against = distinct_clusters(result)
    rows = (against <= slack)[result.row_cluster]
    return label_frame(result.tuple_ids.take(result.row_tuple[rows]), result.row_cluster[rows])


def describe(result: Result) -> pd.Series:
    """Measure a result's size and uncertainty. Every entry is a sum over the factors."""
    first_world = result.factor_first_world
    prob = result.world_prob
    return pd.Series(
        {
            "tuples": result.n_tuples,
            "factors": result.n_factors,
            "uncertain_factors": np.count_nonzero(result.factor_worlds > 1),
            "sampled_factors": np.count_nonzero(result.factor_sampled),
            "log10_worlds": np.log10(result.factor_worlds).sum(),
            # Subtracting from 0 gives a certain result the entropy 0, where negating would give -0.
            "entropy": 0.0 - (prob * np.log(prob)).sum(),
            "min_clusters": np.minimum.reduceat(result.world_clusters, first_world).sum(),
            "expected_clusters": (prob * result.world_clusters).sum(),
            "max_clusters": np.maximum.reduceat(result.world_clusters, first_world).sum(),
        },
        dtype=float,
    )


def warn_of_sample(sampled_factors: float) -> None:
    """Warn that the scores are incomplete, if any factors hold only a sample of their worlds."""
    if sampled_factors:
        warn(
            f"In {sampled_factors:,.0f} factor(s) the worlds are only some of the possible ones, "
            "because the factor is marked as sampled. The figures min, max and certain describe "
            "only the worlds that were kept, and error does not account for the other worlds."
        )
