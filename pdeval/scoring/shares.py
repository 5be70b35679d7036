"""The statistics of all subgroups in one pass, from what each record adds to the totals.

A record has half of each of its pairs, so its share of a count of pairs is half the number of its
mates. In the cluster {a b c}, where only a and b are one entity, the shares are:

    record  tp   fp
         a  0.5  0.5
         b  0.5  0.5
         c  0    1

A subgroup's totals in a world are the sums over its records. Its tally needs only the factors in
which it has a record, so all tallies together are no longer than the result.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa

from pdeval.arrays import groups
from pdeval.arrays.groups import Array, Ints
from pdeval.model.gold import Joined
from pdeval.model.result import Result
from pdeval.scoring.certain import Certainty, Decisions
from pdeval.scoring.statistics import ScoreRequest, Statistics, TallyAndEdges
from pdeval.scoring.tally import TOTALS, Contingency, GoldTotals, Tally, whole


def summarize_groups(
    joined: Joined, group: Ints, count: int, request: ScoreRequest
) -> list[Statistics]:
    """Reduce a result as `summarize` would with each of `count` subgroups in focus.

    The gold standard must be clusters, and the measures sums over pairs or records.
    """
    tallies = _tallies(
        joined, group, count, [name for name in request.totals if name != "clusters"]
    )
    is_certain, pairs = joined.result.is_certain, joined.scope.describe()
    decisions, certain = (
        (None, []) if is_certain or not request.eps else _certain(joined, group, count, request)
    )
    return [
        Statistics(
            truth,
            TallyAndEdges(tallies[at], None),
            None if decisions is None else Decisions(*decisions[..., at]),
            [parts[at] for parts in certain],
            pairs,
            has_other_factors=not is_certain,
        )
        for at, truth in enumerate(_truths(joined, group, count))
    ]


def _truths(joined: Joined, group: Ints, count: int) -> list[GoldTotals]:
    truth = GoldTotals.of(joined.gold_size, joined.result.n_tuples)
    true, every = (
        groups.sum_by(group, groups.count_mates([codes], joined.scope.source), count).tolist()
        for codes in (joined.tuple_gold, np.zeros_like(group))
    )
    return [
        replace(truth, pairs=true[at] / 2, all_pairs=whole(every[at] / 2), in_focus=size)
        for at, size in enumerate(np.bincount(group, minlength=count).tolist())
    ]


def _tallies(joined: Joined, group: Ints, count: int, names: list[str]) -> list[Tally]:
    """Sum the shares in each *cell*, which is a subgroup's part of a world."""
    result = joined.result

    def sum_cells(chunk: Result, own: slice, first_cluster: int) -> tuple[Array, ...]:
        tuples = own if chunk.is_certain else own.start + chunk.row_tuple
        shares = _shares(joined, chunk, tuples)
        cell, world, cell_group = groups.nested_codes(chunk.row_world, group[tuples])
        sums = (np.bincount(cell, TOTALS[name](shares), len(world)) for name in names)
        return cell_group, np.searchsorted(starts, first_cluster) + world, *sums

    starts = groups.offsets(result.world_clusters)
    cell_group, world, *totals = map(
        np.concatenate, zip(*result.each_chunk(sum_cells), strict=True)
    )
    order = groups.sort_with_order(cell_group)[1]
    bounds = groups.offsets(np.bincount(cell_group, minlength=count))

    def fold(cells: Ints) -> Tally:
        worlds: Ints = world[cells]
        starts = groups.run_starts(result.world_factor.take(worlds))
        own = {name: values[cells] for name, values in zip(names, totals, strict=True)}
        return Tally.fold(np.cumsum(starts) - 1, result.world_prob.take(worlds), own)

    return [fold(order[start:end]) for start, end in pairwise(bounds)]


def _shares(joined: Joined, chunk: Result, tuples: slice | Ints) -> Contingency:
    """Give each row of some factors an overlap of its own, with just its tuple in focus."""
    cluster, gold = chunk.row_cluster, joined.tuple_gold[tuples]
    source, overlap = joined.scope.take(tuples).source, groups.nested_codes(cluster, gold)[0]
    tp, proposed = (groups.count_mates([codes], source) / 2 for codes in (overlap, cluster))
    return Contingency(
        cluster,
        gold,
        n=np.bincount(overlap)[overlap],
        m=chunk.cluster_size[cluster],
        s=joined.gold_size[gold],
        leads=np.zeros(len(cluster), dtype=bool),
        tuples=joined.result.n_tuples,
        scoped={"tp": tp, "fp": proposed - tp, "in_focus": np.ones(len(cluster), dtype=bool)},
    )


def _certain(
    joined: Joined, group: Ints, count: int, request: ScoreRequest
) -> tuple[Array | None, list[list[Statistics]]]:
    """Return the subgroups' `Decisions` as one array, and their certain clusters' statistics."""
    steps = len(request.eps)
    clusterings = np.full((steps * request.needs_clusters, joined.result.n_tuples), -1)

    def settle(chunk: Result, own: slice, first: int) -> Array:
        certainty = Certainty(chunk, joined.tuple_gold[own], request.slack)
        for at, marked in enumerate(certainty.clusters() if request.needs_clusters else []):
            rows = marked[chunk.row_cluster]
            clusterings[at, own][chunk.row_tuple[rows]] = first + chunk.row_cluster[rows]
        sums = np.zeros((4, steps, count))
        if request.needs_decisions:
            shares = certainty.shares(not request.needs_undecided, joined.scope.take(own))
            np.add.at(sums, (..., group[own]), shares)
        return sums

    decisions = np.sum(joined.result.each_chunk(settle), axis=0)
    certain = [_covered(joined, one, group, count, request) for one in clusterings]
    return decisions if request.needs_decisions else None, certain


def _covered(
    joined: Joined, clusters: Ints, group: Ints, count: int, request: ScoreRequest
) -> list[Statistics]:
    """Reduce the clustering of the tuples whose cluster is not -1, as if there were no others."""
    covered = clusters >= 0
    cluster, gold = (groups.dense_codes(one[covered])[0] for one in (clusters, joined.tuple_gold))
    result = Result.deterministic(pa.nulls(len(cluster)), cluster)
    part = replace(joined, result=result, tuple_gold=gold, scope=joined.scope.take(covered))
    return summarize_groups(part, group[covered], count, request)
