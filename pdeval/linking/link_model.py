"""The distribution over clusterings that scored pairs imply."""

import warnings
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from pdeval import limits
from pdeval.arrays import groups
from pdeval.arrays.groups import Ints
from pdeval.arrays.ids import Ids
from pdeval.convert.pair_table import Links
from pdeval.errors import Option, refuse_above
from pdeval.linking.band import GroupGraph, cut_below, merge_above
from pdeval.linking.partitions import FORBIDDEN, Factor, all_partitions, probabilities
from pdeval.linking.sampler import sample_worlds
from pdeval.model.result import Result

# Two runs of the sampler that differ by more than this on some pair have not converged.
_RUNS_AGREE = 0.2
_NARROW = (
    "Narrow the band, as in {}, or lower {}.",
    [Option("band", (0.1, 0.9)), Option("max_worlds")],
)


def worlds_of(
    tuple_ids: Ids,
    graph: GroupGraph,
    forced: Ints,
    band: tuple[float, float],
    max_worlds: int,
    rng: np.random.Generator,
) -> Result:
    """Decide what lies outside the band, given in log odds, and keep the rest open."""
    graph = graph.contract(forced)
    merged = merge_above(graph, band[1])
    graph = graph.contract(merged)
    group_factor = cut_below(graph, band[0])
    _, by_factor = groups.sort_with_order(group_factor)
    place = np.argsort(by_factor)
    graph, tuple_group = graph.contract(place), place[merged[forced]]
    factor_groups = np.bincount(group_factor)
    factor_tuples = np.bincount(group_factor[by_factor][tuple_group])
    what = "One factor has {} undecided groups of records"
    refuse_above(limits.FACTOR_GROUPS, factor_groups.max(), what, "Narrow the band.")

    open_factors = np.flatnonzero(factor_groups > 1)
    factor_worlds = np.ones(len(factor_groups), dtype=np.int64)
    sampled = np.zeros(len(factor_groups), dtype=bool)
    labels, probs, gaps, rows = [np.zeros(0, np.int16)], [np.zeros(0)], [0.0], 0
    factors = zip(open_factors, _open_factors(graph, factor_groups), strict=True)
    bar = tqdm(factors, "Building worlds", len(open_factors), False, delay=2, disable=None)
    for at, factor in bar:
        worlds = all_partitions(factor, max_worlds)
        if worlds is None:
            worlds, prob, gap = sample_worlds(factor, max_worlds, rng)
            sampled[at] = True
            gaps.append(gap)
        else:
            prob = probabilities(factor.log_weights(worlds))
        order = np.argsort(-prob, kind="stable")[: np.count_nonzero(prob)]
        factor_worlds[at] = len(order)
        labels.append(worlds[order].ravel())
        probs.append(prob[order])
        rows += len(order) * factor_tuples[at]
        refuse_above(limits.OUTPUT_ROWS, rows, "The worlds would take at least {} rows", *_NARROW)
    _warn_of(np.array(gaps))

    world_factor = groups.owners(factor_worlds)
    is_open, width = factor_groups[world_factor] > 1, factor_groups[world_factor]
    world_prob, label = np.ones(len(world_factor)), np.zeros(width.sum(), dtype=np.int64)
    world_prob[is_open] = np.concatenate(probs)
    label[np.repeat(is_open, width)] = np.concatenate(labels)
    cluster, cluster_world, _ = groups.nested_codes(groups.owners(width), label)
    tuple_group, order = groups.sort_with_order(tuple_group)
    sizes = factor_tuples[world_factor]
    row_group = tuple_group[groups.ranges(groups.offsets(factor_tuples)[world_factor], sizes)]
    shift = groups.offsets(width)[:-1] - groups.offsets(factor_groups)[world_factor]
    return Result(
        tuple_ids=tuple_ids.take(order),
        factor_ids=pa.array(np.arange(len(factor_groups))),
        factor_tuples=factor_tuples,
        factor_worlds=factor_worlds,
        factor_sampled=sampled,
        world_ids=pa.array(groups.ranges(0, factor_worlds)),
        world_prob=world_prob,
        world_clusters=np.bincount(cluster_world),
        row_cluster=cluster[np.repeat(shift, sizes) + row_group],
    )


def _open_factors(graph: GroupGraph, factor_groups: Ints) -> Iterator[Factor]:
    """Yield each factor of several groups, from a graph whose groups are in the factors' order."""
    factor = groups.owners(factor_groups)
    inside: Links = graph.links.take(factor[graph.links.a] == factor[graph.links.b])
    first_group = groups.offsets(factor_groups)
    first_link = np.searchsorted(inside.a, first_group)
    for at in np.flatnonzero(factor_groups > 1).tolist():
        members = slice(first_group[at], first_group[at + 1])
        links = slice(first_link[at], first_link[at + 1])
        a, b = inside.a[links] - members.start, inside.b[links] - members.start
        size, bits = graph.size[members], graph.bits[members]
        gain = np.outer(size * graph.unscored, size)
        gain[a, b] += inside.score[links].clip(min=2 * FORBIDDEN)
        gain[b, a] = gain[a, b]
        if bits.any():
            gain[bits[:, None] & bits > 0] = FORBIDDEN
        np.fill_diagonal(gain, 0)
        linked = np.zeros(gain.shape, dtype=bool)
        linked[a, b] = linked[b, a] = gain[a, b] > FORBIDDEN
        yield Factor(gain, linked)


def _warn_of(gaps: groups.Floats) -> None:
    if gaps.max() > _RUNS_AGREE:
        warnings.warn(
            f"In {np.count_nonzero(gaps > _RUNS_AGREE)} sampled factor(s), two independent runs "
            f"differ by up to {gaps.max():.2f} in a pair's probability, so those probabilities "
            "are rough. A narrower band makes the factors smaller.",
            stacklevel=4,
        )
