"""The worlds of some factors, over groups of records, and how they become a `Result`.

A *group* is a set of records that are together in every world. A *factor* is a set of groups that
is clustered independently of all others, and a *world* is one clustering of a factor. The three
ways to build worlds (see `link_model.py`) all return `Factors`, and share the helpers here.
"""

from dataclasses import dataclass, fields, replace

import numpy as np
import pyarrow as pa

from pdeval import limits
from pdeval.arrays import groups, ids, threads
from pdeval.arrays.groups import Bools, Floats, Ints
from pdeval.arrays.ids import Ids
from pdeval.errors import Option, refuse_above
from pdeval.model.result import Result

# Worlds whose probabilities agree to this many decimals stay in the order in which they were built,
# so that rounding noise does not order them.
_DECIMALS = 12
# However large a factor is, it may have this many worlds.
_MIN_WORLDS = 20
# The most probable world exceeds the next one by this ratio at least.
_LEAD = 1 + 1e-6
# A result's rows are written about this many at a time, which the processor's cache holds.
_BATCH_ROWS = 1 << 16


@dataclass(frozen=True, eq=False)
class Factors:
    """Factors and their worlds, in flat arrays.

    `group` lists the groups, factor by factor. Each factor has `n_groups` groups and `n_worlds`
    worlds, and is `sampled` if those are only some of its worlds. Each world has a `prob`, and a
    `label` for each group of its factor. The label is the place, within the factor, of one group
    that stands for the cluster. So the worlds ab|c and a|bc have the labels 0 0 2 and 0 1 1.
    """

    group: Ints
    n_groups: Ints
    n_worlds: Ints
    sampled: Bools
    prob: Floats
    label: Ints

    @classmethod
    def certain(cls, group: Ints) -> "Factors":
        """Make each of these groups a factor with one world."""
        return cls(
            group=group,
            n_groups=np.ones_like(group),
            n_worlds=np.ones_like(group),
            sampled=np.zeros(len(group), dtype=bool),
            prob=np.ones(len(group)),
            label=np.zeros_like(group),
        )

    @classmethod
    def from_links(
        cls, group_factor: Ints, world_factor: Ints, prob: Floats, world: Ints, a: Ints, b: Ints
    ) -> "Factors":
        """Build sampled factors, given that each `world` links the groups `a` and `b`.

        `world_factor` and `prob` have an entry for each world, sorted by factor.
        """
        n_groups = np.bincount(group_factor)
        place = groups.places(group_factor)
        # One graph has a node for each group in each world, and its components are the clusters.
        world_width = n_groups[world_factor]
        first_node = groups.offsets(world_width)
        node_a = first_node[world] + place[a]
        node_b = first_node[world] + place[b]
        cluster = groups.components(node_a, node_b, first_node[-1])
        cluster_label = groups.ranges(0, world_width)[groups.first_by(cluster, cluster.max() + 1)]
        return cls(
            group=groups.sort_with_order(group_factor)[1],
            n_groups=n_groups,
            n_worlds=np.bincount(world_factor),
            sampled=np.ones(len(n_groups), dtype=bool),
            prob=prob,
            label=cluster_label[cluster],
        )

    @classmethod
    def concat(cls, parts: list["Factors"]) -> "Factors":
        """Join several sets of factors end to end."""
        names = [field.name for field in fields(cls)]
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in names))

    def renumbered(self, new_number: Ints) -> "Factors":
        """Give the groups other numbers, such as those that they have in a larger graph."""
        return replace(self, group=new_number[self.group])


def check_row_limit(n_rows: float) -> None:
    """Refuse a result of too many rows, before it is built."""
    fix = "Narrow the band of probabilities that are kept as uncertain, as in {}, or lower {}."
    options = [Option("band", (0.1, 0.9)), Option("max_worlds")]
    refuse_above(limits.OUTPUT_ROWS, n_rows, "The worlds would take at least {} rows", fix, options)


def allowed_worlds(n_records: Ints, max_worlds: int) -> Ints:
    """Return how many worlds sampled factors of these sizes may have."""
    return np.minimum(max_worlds, (limits.SAMPLED_FACTOR_ROWS // n_records).clip(min=_MIN_WORLDS))


def make_most_probable(world_factor: Ints, prob: Floats, chosen: Ints) -> Floats:
    """Make one chosen world of each factor its most probable, moving as little as that takes.

    The other worlds are capped just below the chosen one, which gets what they lose.

    Examples
    --------
    >>> prob = np.array([0.6, 0.1, 0.3])
    >>> make_most_probable(np.array([0, 0, 0]), prob, chosen=np.array([1])).round(2)
    array([0.35, 0.35, 0.3 ])
    """
    others = prob.copy()
    others[chosen] = 0
    cap = prob[chosen] / _LEAD
    # Each step finds the cap that would be right if just the worlds above the last cap lost
    # anything. So the cap rises to its final value.
    for _ in range(len(prob)):
        is_above = others > cap[world_factor]
        prob_above = np.bincount(world_factor, others * is_above)
        n_above = np.bincount(world_factor, is_above)
        new_cap = np.maximum(cap, (prob[chosen] + prob_above) / (_LEAD + n_above))
        if np.array_equal(new_cap, cap):
            break
        cap = new_cap
    new_prob = np.minimum(others, cap[world_factor])
    new_prob[chosen] = prob[chosen] + np.bincount(world_factor, others - new_prob)
    return new_prob


def to_result(factors: Factors, tuple_ids: Ids, tuple_group: Ints) -> Result:
    """Write the worlds out for records (tuples), given the group of each.

    The factors are ordered by their first records, and their worlds from the most probable down.
    Worlds of probability 0 are left out.
    """
    n_factors = len(factors.n_groups)
    group_factor = np.empty_like(factors.group)
    group_factor[factors.group] = groups.owners(factors.n_groups)
    group_place = np.empty_like(factors.group)
    group_place[factors.group] = groups.ranges(0, factors.n_groups)

    first_tuples = groups.first_by(group_factor[tuple_group], n_factors)
    _, factor_order = groups.sort_with_order(first_tuples)
    new_factor = ids.inverse(factor_order)
    tuple_factor, tuple_order = groups.sort_with_order(new_factor[group_factor[tuple_group]])
    factor_tuples = np.bincount(tuple_factor)

    world_factor = np.repeat(new_factor, factors.n_worlds)
    world_order = np.lexsort((-factors.prob.round(_DECIMALS), world_factor))
    world_order = world_order[factors.prob[world_order] > 0]
    world_factor = world_factor[world_order]
    factor_worlds = np.bincount(world_factor)
    check_row_limit(int(factor_tuples @ factor_worlds))

    n_labels = np.repeat(factors.n_groups, factors.n_worlds)
    row_cluster, world_clusters = _cluster_rows(
        label=factors.label,
        first_label=groups.offsets(n_labels)[world_order],
        n_labels=n_labels[world_order],
        tuple_place=group_place[tuple_group[tuple_order]],
        first_tuple=groups.offsets(factor_tuples)[world_factor],
        n_tuples=factor_tuples[world_factor],
    )
    return Result(
        tuple_ids=tuple_ids.take(tuple_order),
        factor_ids=pa.array(np.arange(n_factors)),
        factor_tuples=factor_tuples,
        factor_worlds=factor_worlds,
        factor_sampled=factors.sampled[factor_order],
        world_ids=pa.array(groups.ranges(0, factor_worlds)),
        world_prob=factors.prob[world_order],
        world_clusters=world_clusters,
        row_cluster=row_cluster,
    )


def _cluster_rows(
    label: Ints,
    first_label: Ints,
    n_labels: Ints,
    tuple_place: Ints,
    first_tuple: Ints,
    n_tuples: Ints,
) -> tuple[Ints, Ints]:
    """Return the cluster of each record in each world, and each world's number of clusters.

    Each world has a range of `label`, and a range of `tuple_place`, which is the place of each
    record's group within its factor. The clusters are numbered consecutively through all worlds.
    """
    first_row = groups.offsets(n_tuples)
    row_cluster = np.empty(first_row[-1], dtype=np.int64)
    n_clusters = np.empty(len(n_tuples), dtype=np.int64)

    def fill(worlds: slice) -> None:
        width = n_labels[worlds]
        labels = label[groups.ranges(first_label[worlds], width)]
        world_start = groups.offsets(width)[:-1]
        stands_for_cluster = labels == groups.ranges(0, width)
        n_clusters[worlds] = np.add.reduceat(stands_for_cluster, world_start, dtype=np.int64)
        cluster_number = np.cumsum(stands_for_cluster) - 1
        group_cluster = cluster_number[np.repeat(world_start, width) + labels]

        places = tuple_place[groups.ranges(first_tuple[worlds], n_tuples[worlds])]
        places += np.repeat(world_start, n_tuples[worlds])
        row_cluster[first_row[worlds.start] : first_row[worlds.stop]] = group_cluster[places]

    batches = list(groups.batches(n_tuples, _BATCH_ROWS))
    threads.each(fill, batches)
    # Each batch has numbered its clusters from 0.
    first_cluster = groups.offsets(n_clusters)
    for worlds in batches:
        row_cluster[first_row[worlds.start] : first_row[worlds.stop]] += first_cluster[worlds.start]
    return row_cluster, n_clusters
