"""What a result says about single pairs and clusters, and about itself."""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from pdeval import limits
from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Bools, Floats, Ints
from pdeval.arrays.split_sums import SplitProb
from pdeval.errors import refuse_above, warn
from pdeval.model import identical, pair_probabilities
from pdeval.model.pair_keys import PairKeys
from pdeval.model.result import Result, label_frame


def _list_pairs(result: Result, wanted: Callable[[Floats, Floats], Bools]) -> pd.DataFrame:
    """List the pairs that some world joins and whose masses for and against are wanted."""
    leader = identical.first_inseparable_tuple(result)
    atoms = pair_probabilities.Atoms.of(result, leader)
    # Pairs within an atom are certain, so either all of them are wanted or none.
    inside = atoms.size * wanted(np.ones(1), np.zeros(1))
    between = atoms.count(wanted)
    total = groups.choose2(inside).sum() + between.sum()
    refuse_above(
        limits.OUTPUT_ROWS,
        total,
        "This would list {} pairs",
        "Use clusters() or most_probable(), which list tuples, or certain_scores(gold) for counts.",
    )
    coder, members = PairKeys(result.tuple_ids), groups.sort_with_order(leader)[1]
    start = groups.offsets(atoms.size)

    def parts() -> Iterator[tuple[Ints, Ints, Floats]]:
        own = np.arange(inside.sum())
        for a, b in groups.ranges_in_batches(own + 1, np.repeat(start[1:], inside) - own - 1):
            yield a, b, np.ones(len(a))
        for left, right, prob, against in atoms.pairs(between > 0):
            # Two atoms stand for a rectangle of pairs: each member of one, with all of the other.
            height = atoms.size[left] * wanted(prob, against)
            for pair, a in groups.ranges_in_batches(start[left], height):
                other = right[pair]
                for row, b in groups.ranges_in_batches(start[other], atoms.size[other]):
                    yield a[row], b, prob[pair[row]]

    keys, prob, filled = np.empty(total, dtype=np.int64), np.empty(total), 0
    for a, b, mass in parts():
        rows = slice(filled, filled := filled + len(a))
        if filled > len(keys):
            # At the very edge of eps, counting and listing may round a pair to different sides.
            keys, prob = np.resize(keys, filled), np.resize(prob, filled)
        keys[rows], prob[rows] = coder.pack(members[a], members[b]), mass
    keys, order = groups.sort_with_order(keys[:filled])
    prob = groups.take(prob, order)
    del order
    return pd.DataFrame({**coder.columns(keys), "prob": prob}, copy=False)


def pairs(result: Result) -> pd.DataFrame:
    """List every pair that some world joins."""
    return _pairs(result, lambda prob, against: prob > 0)


def links_of(world: Result, source: Ints | None) -> pd.DataFrame:
    """List a clustering's pairs; with each tuple's `source`, only those that cross sources."""
    table = pairs(world)
    if source is None:
        return table
    a, b = (ids.find(ids.as_ids(table[side], side), world.tuple_ids) for side in table.columns[:2])
    return table[source[a] != source[b]].reset_index(drop=True)


def certain_pairs(result: Result, eps: float) -> pd.DataFrame:
    """List the pairs that worlds of mass at most `eps` separate."""
    slack = pair_probabilities.check_eps(eps)
    return _pairs(result, lambda prob, against: against <= slack, inseparable_only=eps == 0)


def uncertain_pairs(result: Result, eps: float) -> pd.DataFrame:
    """List the pairs that are neither certain matches nor certain non-matches."""
    slack = pair_probabilities.check_eps(eps)
    return _pairs(result, lambda prob, against: (prob > slack) & (against > slack))


def _pairs(
    result: Result, wanted: Callable[[Floats, Floats], Bools], inseparable_only: bool = False
) -> pd.DataFrame:
    if inseparable_only:
        # The atoms are then the answer, and no probability between them is needed.
        atom, _ = groups.dense_codes(identical.first_inseparable_tuple(result))
        result = Result.deterministic(result.tuple_ids, atom)
    return _list_pairs(result, wanted)


def pair_prob(result: Result, a: Ints, b: Ints) -> Floats:
    """Return the probability of each given pair."""
    prob = np.zeros(len(a))
    for batch in pair_batches(result, a):
        pair, world, joined = pair_by_world(result, a[batch], b[batch])
        prob[batch] = np.bincount(pair, result.world_prob[world] * joined, len(a[batch]))
    return prob.clip(max=1)


def pair_batches(result: Result, a: Ints) -> Iterator[slice]:
    """Cut pairs, given one tuple of each, into batches small enough for `pair_by_world`."""
    return groups.batches(result.factor_worlds[result.tuple_factor[a]], 4_000_000)


def pair_by_world(result: Result, a: Ints, b: Ints) -> tuple[Ints, Ints, Bools]:
    """For each pair within a factor and each world of it, tell whether the world joins the pair."""
    factor = result.tuple_factor[a]
    worlds = result.factor_worlds[factor] * (factor == result.tuple_factor[b])
    pair = groups.owners(worlds)
    world = groups.ranges(groups.offsets(result.factor_worlds)[factor], worlds)
    shift = result.world_shift[world]
    return pair, world, result.row_cluster[shift + a[pair]] == result.row_cluster[shift + b[pair]]


def cluster_masses(result: Result, first: Ints | None = None) -> tuple[Floats, Floats]:
    """Return the mass for and against each cluster; its repeats in later worlds get 0 and 1.

    `first` is the result's `first_equal_cluster`, if the caller has it.
    """
    first = identical.first_equal_cluster(result) if first is None else first
    prob = SplitProb.of(result.world_prob)
    factor = result.world_factor[result.cluster_world]
    mass = prob.take(result.cluster_world).sum_by(first, result.n_clusters)
    whole = prob.sum_by(result.world_factor, result.n_factors).take(factor)
    times = np.bincount(first, minlength=result.n_clusters)
    always = times == result.factor_worlds[factor]
    return (
        np.where(always, 1.0, mass.value() * (times > 0)),
        np.where(always, 0.0, whole.minus(mass).value()),
    )


def distinct_clusters(result: Result) -> tuple[Ints, Floats, Floats]:
    """Return each cluster's `first_equal_cluster`, and its `cluster_masses`."""
    if result.is_certain:
        return np.arange(result.n_clusters), np.ones(result.n_clusters), np.zeros(result.n_clusters)

    def of_chunk(chunk: Result, _: slice, start: int) -> tuple[Ints, Floats, Floats]:
        first = identical.first_equal_cluster(chunk)
        return first + start, *cluster_masses(chunk, first)

    parts = result.each_chunk(of_chunk)
    first, prob, against = map(np.concatenate, zip(*parts, strict=True))
    return first, prob, against


def clusters(result: Result) -> pd.DataFrame:
    """List each possible cluster, by lowest member and then by falling probability."""
    _, prob, _ = distinct_clusters(result)
    rows = np.flatnonzero(prob[result.row_cluster] > 0)
    cluster, tuples = result.row_cluster[rows], result.row_tuple[rows]
    place = ids.rank(result.tuple_ids)[tuples]
    lowest = groups.min_by(cluster, place, result.n_clusters)
    listed = np.flatnonzero(prob > 0)
    # Clusters are numbered world by world, so the stable sorts leave ties in that order.
    listed = listed[np.argsort(-prob[listed], kind="stable")]
    number = np.empty(result.n_clusters, dtype=np.int64)
    number[listed[groups.sort_with_order(lowest[listed])[1]]] = np.arange(len(listed))
    order = groups.sort_with_order(number[cluster] * result.n_tuples + place)[1]
    return pd.DataFrame(
        {
            "cluster_id": number[cluster[order]],
            "tuple_id": ids.to_series(ids.take(result.tuple_ids, tuples[order])),
            "cluster_prob": prob[cluster[order]],
        }
    )


def certain_clusters(result: Result, eps: float) -> pd.DataFrame:
    """List the clusters that worlds of mass at most `eps` lack."""
    slack = pair_probabilities.check_eps(eps)
    rows = (distinct_clusters(result)[2] <= slack)[result.row_cluster]
    return label_frame(ids.take(result.tuple_ids, result.row_tuple[rows]), result.row_cluster[rows])


def describe(result: Result) -> pd.Series:
    """Measure a result's size and uncertainty. Every entry adds up over factors."""
    starts = groups.offsets(result.factor_worlds)[:-1]
    prob, counts = result.world_prob, result.world_clusters
    return pd.Series(
        {
            "tuples": result.n_tuples,
            "factors": result.n_factors,
            "uncertain_factors": np.count_nonzero(result.factor_worlds > 1),
            "sampled_factors": np.count_nonzero(result.factor_sampled),
            "log10_worlds": np.log10(result.factor_worlds).sum(),
            "entropy": 0.0 - (prob * np.log(prob)).sum(),
            "min_clusters": np.minimum.reduceat(counts, starts).sum(),
            "expected_clusters": (prob * counts).sum(),
            "max_clusters": np.maximum.reduceat(counts, starts).sum(),
        },
        dtype=float,
    )


def warn_of_sample(sampled_factors: float) -> None:
    """Say what it means for the scores, if some factors have only some of their worlds."""
    if sampled_factors:
        warn(
            f"In {sampled_factors:,.0f} factor(s) the worlds are only some of the possible ones: "
            "min, max and certain hold for those, and error does not cover the rest."
        )
