"""A validated result as integer codes."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from pdeval.arrays import groups, ids, threads
from pdeval.arrays.groups import Bools, Floats, Ints
from pdeval.arrays.ids import Ids
from pdeval.arrays.threads import Outcome
from pdeval.model.marks import Marks

# Chunks of this size keep temporaries in the processor's cache, and memory small.
CHUNK_ROWS = 100_000
# How a table was read, to be told to the user: its "rows", and the columns in each role.
Roles = Mapping[str, object]
# The key under which roles have the number of clusters, and the size of the largest.
CLUSTERS = "clusters"


@dataclass(frozen=True, eq=False)
class Result:
    """A factorized distribution over clusterings.

    Tuples and worlds are numbered factor by factor, and clusters world by world. Each world
    has one row for each tuple of its factor, in the tuples' order, so a factor's rows are a
    worlds-by-tuples matrix. A deterministic result is one factor with one world.

    An array is named ``x_y`` for "the y of each x": `factor_worlds` counts each factor's worlds,
    and `row_cluster` is each row's cluster. The worlds {a b}, {a}{b} of one factor, and the world
    {c} of another, have ``factor_tuples = [2, 1]``, ``factor_worlds = [2, 1]``,
    ``world_clusters = [1, 2, 1]`` and ``row_cluster = [0, 0, 1, 2, 3]``.
    """

    tuple_ids: Ids
    factor_ids: Ids
    factor_tuples: Ints
    factor_worlds: Ints
    factor_sampled: Bools
    world_ids: Ids
    world_prob: Floats
    world_clusters: Ints
    row_cluster: Ints
    marks: Marks = field(default_factory=Marks)
    roles: Roles = field(default_factory=dict)

    @classmethod
    def deterministic(cls, tuple_ids: Ids, clusters: Ints) -> "Result":
        """Build a result with one world from dense cluster codes."""
        return cls(
            tuple_ids=tuple_ids,
            factor_ids=pa.array([0]),
            factor_tuples=np.array([len(clusters)]),
            factor_worlds=np.array([1]),
            factor_sampled=np.array([False]),
            world_ids=pa.array([0]),
            world_prob=np.array([1.0]),
            world_clusters=np.array([clusters.max(initial=-1) + 1]),
            row_cluster=clusters,
        )

    @property
    def n_tuples(self) -> int:
        """Number of tuples."""
        return len(self.tuple_ids)

    @property
    def n_factors(self) -> int:
        """Number of factors."""
        return len(self.factor_tuples)

    @property
    def n_worlds(self) -> int:
        """Number of worlds, summed over the factors."""
        return len(self.world_prob)

    @cached_property
    def n_clusters(self) -> int:
        """Number of clusters, summed over the worlds."""
        return int(self.world_clusters.sum())

    @property
    def is_certain(self) -> bool:
        """Whether there is one overall world."""
        return self.n_worlds == self.n_factors

    @property
    def is_small(self) -> bool:
        """Whether its rows fit in one chunk."""
        return len(self.row_cluster) <= CHUNK_ROWS

    @cached_property
    def tuple_factor(self) -> Ints:
        """Each tuple's factor."""
        return groups.owners(self.factor_tuples)

    @cached_property
    def world_factor(self) -> Ints:
        """Each world's factor."""
        return groups.owners(self.factor_worlds)

    @cached_property
    def cluster_world(self) -> Ints:
        """Each cluster's world."""
        return groups.owners(self.world_clusters)

    @cached_property
    def cluster_size(self) -> Ints:
        """Each cluster's number of tuples."""
        return np.bincount(self.row_cluster, minlength=self.n_clusters)

    @cached_property
    def cluster_leader(self) -> Ints:
        """Each cluster's first tuple."""
        return self.row_tuple[groups.first_by(self.row_cluster, self.n_clusters)]

    @cached_property
    def world_rows(self) -> Ints:
        """Each world's number of rows."""
        return self.factor_tuples[self.world_factor]

    @cached_property
    def world_shift(self) -> Ints:
        """What to add to a tuple to get its row in this world."""
        first_tuple = groups.offsets(self.factor_tuples)[self.world_factor]
        return groups.offsets(self.world_rows)[:-1] - first_tuple

    @cached_property
    def row_world(self) -> Ints:
        """Each row's world."""
        return groups.owners(self.world_rows)

    @cached_property
    def row_tuple(self) -> Ints:
        """Each row's tuple."""
        first_tuple = groups.offsets(self.factor_tuples)[self.world_factor]
        return groups.ranges(first_tuple, self.world_rows)

    def clusters_in(self, chosen: Ints) -> Ints:
        """Return each tuple's cluster in the overall world that takes one world per factor."""
        rows = np.repeat(self.world_shift[chosen], self.factor_tuples) + np.arange(self.n_tuples)
        return self.row_cluster[rows]

    def members_of(self, clusters: Bools) -> Bools:
        """Mark the tuples that are in any of the marked clusters."""
        marked = np.zeros(self.n_tuples, dtype=bool)
        marked[self.row_tuple[clusters[self.row_cluster]]] = True
        return marked

    def with_prob(self, prob: Floats) -> "Result":
        """Reweigh the worlds: each factor is rescaled to 1, and worlds of weight 0 are removed."""
        prob = prob / np.bincount(self.world_factor, prob)[self.world_factor]
        keep = prob > 0
        if keep.all():
            return replace(self, world_prob=prob)
        new_cluster = np.cumsum(np.repeat(keep, self.world_clusters)) - 1
        return replace(
            self,
            factor_worlds=np.bincount(self.world_factor[keep]),
            world_ids=self.world_ids.filter(keep),
            world_prob=prob[keep],
            world_clusters=self.world_clusters[keep],
            row_cluster=new_cluster[self.row_cluster[np.repeat(keep, self.world_rows)]],
        )

    def select(self, keep: Bools) -> "Result":
        """Keep some tuples. Worlds that become identical stay apart."""
        if keep.all():
            return self
        sizes = np.bincount(self.tuple_factor[keep], minlength=self.n_factors)
        factors = sizes > 0
        worlds = factors[self.world_factor]
        rows = np.flatnonzero(keep[self.row_tuple])
        row_cluster, survivors = groups.dense_codes(self.row_cluster[rows])
        world_clusters = np.bincount(self.cluster_world[survivors], minlength=self.n_worlds)
        return Result(
            tuple_ids=self.tuple_ids.filter(keep),
            factor_ids=self.factor_ids.filter(factors),
            factor_tuples=sizes[factors],
            factor_worlds=self.factor_worlds[factors],
            factor_sampled=self.factor_sampled[factors],
            world_ids=self.world_ids.filter(worlds),
            world_prob=self.world_prob[worlds],
            world_clusters=world_clusters[worlds],
            row_cluster=row_cluster,
            marks=self.marks,
        )

    def with_singletons(self, tuple_ids: Ids) -> "Result":
        """Add tuples at the end, each a factor and a cluster of its own."""
        if not len(tuple_ids):
            return self
        place, one = np.arange(len(tuple_ids)), np.ones(len(tuple_ids), dtype=np.int64)
        factors, worlds = pa.array(place), pa.array(one - 1)
        alone = Result(tuple_ids, factors, one, one, one < 0, worlds, one * 1.0, one, place)
        return replace(product(self, alone), marks=self.marks, roles=self.roles)

    def chunks(self, runs: Iterable[slice]) -> Iterator[tuple["Result", slice, int]]:
        """Yield these runs of factors, each with its tuples and its first cluster."""
        return map(self._cutter(), runs)

    def _cutter(self) -> Callable[[slice], tuple["Result", slice, int]]:
        sizes = self.factor_tuples, self.factor_worlds, self.factor_tuples * self.factor_worlds
        starts, first_cluster = [*map(groups.offsets, sizes)], groups.offsets(self.world_clusters)

        def cut(factors: slice) -> tuple[Result, slice, int]:
            tuples, worlds, own = (slice(at[factors.start], at[factors.stop]) for at in starts)
            first = int(first_cluster[worlds.start])
            chunk = Result(
                tuple_ids=self.tuple_ids[tuples],
                factor_ids=self.factor_ids[factors],
                factor_tuples=self.factor_tuples[factors],
                factor_worlds=self.factor_worlds[factors],
                factor_sampled=self.factor_sampled[factors],
                world_ids=self.world_ids[worlds],
                world_prob=self.world_prob[worlds],
                world_clusters=self.world_clusters[worlds],
                row_cluster=self.row_cluster[own] - first if first else self.row_cluster[own],
            )
            return chunk, tuples, first

        return cut

    def each_chunk(self, work: Callable[["Result", slice, int], Outcome]) -> list[Outcome]:
        """Do some work on `chunks` of about CHUNK_ROWS rows, on all cores."""
        # A chunk is made only when its turn comes, and its cached arrays go with it.
        runs, cut = list(factor_runs(self.factor_tuples * self.factor_worlds)), self._cutter()
        return threads.each(lambda factors: work(*cut(factors)), runs)

    def split_by(self, tuple_group: Ints) -> "Result":
        """Cut every cluster along a grouping of the tuples."""
        row_cluster, parent, _ = groups.nested_codes(self.row_cluster, tuple_group[self.row_tuple])
        world_clusters = np.bincount(self.cluster_world[parent], minlength=self.n_worlds)
        return replace(self, row_cluster=row_cluster, world_clusters=world_clusters)

    def by_cluster(self) -> tuple["Result", Ints]:
        """Sort a certain result's tuples by cluster, into factors of about CHUNK_ROWS.

        Also returns each tuple's old place. Tuples lose their ids.
        """
        clusters, order = groups.sort_with_order(self.row_cluster)
        first = np.unique(clusters[::CHUNK_ROWS])
        sizes = np.diff(np.searchsorted(clusters, first), append=len(order))
        one, nameless = np.ones(len(first), dtype=np.int64), pa.nulls(len(first))
        counts = np.diff(first, append=self.n_clusters)
        tuples = pa.nulls(len(order))
        return Result(
            tuples, nameless, sizes, one, one < 0, nameless, one * 1.0, counts, clusters
        ), order

    def regroup(self, tuple_group: Ints) -> tuple["Result", Ints, Ints]:
        """Cut every factor along a grouping of the tuples, and sort the pieces by group.

        Also returns each new tuple's old place, and each new factor's group. Tuples lose their
        ids, and worlds that become identical stay apart.
        """
        group, order = groups.sort_with_order(tuple_group)
        factor = self.tuple_factor[order]
        starts = np.flatnonzero(groups.run_starts(group) | groups.run_starts(factor))
        parent = factor[starts]
        sizes = self.factor_worlds[parent]
        worlds = groups.ranges(groups.offsets(self.factor_worlds)[parent], sizes)
        cut = replace(
            self,
            tuple_ids=pa.nulls(self.n_tuples),
            factor_ids=pa.array(parent),
            factor_tuples=np.diff(starts, append=self.n_tuples),
            factor_worlds=sizes,
            factor_sampled=self.factor_sampled[parent],
            world_ids=self.world_ids.take(worlds),
            world_prob=self.world_prob[worlds],
        )
        rows = order[cut.row_tuple] + np.repeat(self.world_shift[worlds], cut.world_rows)
        # Counted from each world's first cluster, the codes stay small.
        first = np.repeat(groups.offsets(self.world_clusters)[worlds], cut.world_rows)
        clusters = groups.take(self.row_cluster, rows) - first
        row_cluster, cluster_world, _ = groups.nested_codes(cut.row_world, clusters)
        cut = replace(cut, world_clusters=np.bincount(cluster_world), row_cluster=row_cluster)
        return cut, order, group[starts]

    def to_frame(self) -> pd.DataFrame:
        """Write the long format, in an order that the input's row order does not affect."""
        tuples, cluster = (np.empty_like(self.row_cluster, np.int64) for _ in range(2))
        first_row = groups.offsets(self.factor_tuples * self.factor_worlds)
        first_tuple = groups.offsets(self.factor_tuples)

        def fill(chunk: Result, own: slice, _: int) -> None:
            by_id = ids.order(chunk.tuple_ids)
            by_id = by_id[groups.sort_with_order(chunk.tuple_factor[by_id])[1]][chunk.row_tuple]
            rows = slice(*first_row[np.searchsorted(first_tuple, [own.start, own.stop])])
            shift = np.repeat(chunk.world_shift, chunk.world_rows)
            first = np.repeat(groups.offsets(chunk.world_clusters)[:-1], chunk.world_rows)
            cluster[rows] = pd.factorize(chunk.row_cluster[by_id + shift])[0] - first
            tuples[rows] = own.start + by_id

        self.each_chunk(fill)
        factor, rows = self.world_factor, self.world_rows
        columns = {
            "tuple_id": ids.to_series(ids.take(self.tuple_ids, tuples)),
            "factor_id": ids.repeated(self.factor_ids.take(factor), rows),
            "world_id": ids.repeated(self.world_ids, rows),
            "cluster_id": cluster,
            "prob": np.repeat(self.world_prob, rows),
        }
        frame = pd.DataFrame(columns, copy=False)
        if self.factor_sampled.any():
            frame["sampled"] = np.repeat(self.factor_sampled[factor], rows)
        return self.marks.on(frame)


def factor_runs(factor_rows: Ints) -> Iterator[slice]:
    """Cut factors with so many rows into runs of about CHUNK_ROWS rows."""
    return groups.batches(factor_rows, CHUNK_ROWS)


def label_frame(tuple_ids: Ids, clusters: Ints) -> pd.DataFrame:
    """Write a deterministic frame, sorted by id, with clusters numbered as they appear."""
    order = ids.order(tuple_ids)
    return pd.DataFrame(
        {
            "tuple_id": ids.to_series(ids.take(tuple_ids, order)),
            "cluster_id": pd.factorize(clusters[order])[0].astype(np.int64),
        }
    )


def product(*results: Result) -> Result:
    """Put results over different tuples side by side, and number their factors anew."""
    first_cluster = groups.offsets(np.array([part.n_clusters for part in results]))
    return Result(
        tuple_ids=ids.concat(*(part.tuple_ids for part in results)),
        factor_ids=pa.array(np.arange(sum(part.n_factors for part in results))),
        factor_tuples=np.concatenate([part.factor_tuples for part in results]),
        factor_worlds=np.concatenate([part.factor_worlds for part in results]),
        factor_sampled=np.concatenate([part.factor_sampled for part in results]),
        world_ids=ids.concat(*(part.world_ids for part in results)),
        world_prob=np.concatenate([part.world_prob for part in results]),
        world_clusters=np.concatenate([part.world_clusters for part in results]),
        row_cluster=np.concatenate(
            [part.row_cluster + first for part, first in zip(results, first_cluster, strict=False)]
        ),
    )
