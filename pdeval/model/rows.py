"""A frame's rows as integer codes, before it is known that they form worlds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Bools, Floats, Ints
from pdeval.arrays.ids import Ids

SUM_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Rows:
    """Rows whose cells are valid. `prob` is None in a deterministic frame.

    The methods mark the rows that break a rule of `rules.ROW_RULES`. Codes are worked out once,
    when a rule or the encoding first asks for them.
    """

    ids: dict[str, Ids]
    prob: Floats | None = None
    sampled: Bools | None = None

    def __len__(self) -> int:
        return len(self.ids["tuple_id"])

    def column(self, name: str) -> Ids:
        """Return an id column. Without factor_id or world_id, there is one factor or world."""
        return self.ids[name] if name in self.ids else pa.array(np.zeros(len(self), dtype=np.int64))

    def take(self, rows: slice | Ints, factors: Ints) -> "Rows":
        """Keep some rows, with other ids for their factors."""
        found = {
            name: column[rows] if isinstance(rows, slice) else column.take(rows)
            for name, column in self.ids.items()
            if name != "factor_id"
        }
        prob = None if self.prob is None else self.prob[rows]
        sampled = None if self.sampled is None else self.sampled[rows]
        return Rows({**found, "factor_id": pa.array(factors)}, prob, sampled)

    @cached_property
    def tuples(self) -> tuple[Ints, Ids]:
        """Each row's tuple, and each tuple's id."""
        return ids.encode(self.column("tuple_id"))

    @cached_property
    def factors(self) -> tuple[Ints, Ids]:
        """Each row's factor, and each factor's id."""
        return ids.encode_sorted(self.column("factor_id"))

    @cached_property
    def worlds(self) -> tuple[Ints, Ints, Ids]:
        """Each row's world, and each world's factor and id."""
        names, world_ids = ids.encode_sorted(self.column("world_id"))
        worlds, world_factor, world_name = groups.nested_codes(self.factors[0], names)
        return worlds, world_factor, world_ids.take(world_name)

    @cached_property
    def tuple_factor(self) -> groups.Array:
        """The factor of one of each tuple's rows."""
        (tuples, tuple_ids), (factors, factor_ids) = self.tuples, self.factors
        # Random access is the cost here, and a narrow table stays in the cache.
        narrow = np.min_scalar_type(len(factor_ids))
        return _one_of(tuples, factors.astype(narrow), len(tuple_ids))

    @cached_property
    def world_prob(self) -> Floats:
        """The probability on one of each world's rows."""
        worlds, world_factor, _ = self.worlds
        return np.ones(1) if self.prob is None else _one_of(worlds, self.prob, len(world_factor))

    @cached_property
    def _appearances(self) -> tuple[Ints, Ints, Ints]:
        """Code each row by its tuple and world; return the codes, and their tuples and worlds."""
        return groups.nested_codes(self.tuples[0], self.worlds[0])

    def in_two_factors(self) -> Bools:
        """Mark all rows of the tuples that are in several factors."""
        tuples = self.tuples[0]
        return _whole_groups(tuples, self.tuple_factor.take(tuples) != self.factors[0])

    def twice_in_a_world(self) -> Bools:
        """Mark the rows whose tuple has another row in their world."""
        appearance = self._appearances[0]
        return np.bincount(appearance)[appearance] > 1

    def absent_from_a_world(self) -> Bools:
        """Mark the rows of the tuples that some world of their factor lacks."""
        listed, wanted = np.bincount(self._appearances[1]), np.bincount(self.worlds[1])
        return listed[self.tuples[0]] < wanted[self.factors[0]]

    def with_varying_prob(self) -> Bools:
        """Mark all rows of the worlds that have several probabilities."""
        if self.prob is None:
            return np.zeros(len(self), dtype=bool)
        worlds = self.worlds[0]
        return _whole_groups(worlds, self.world_prob.take(worlds) != self.prob)

    def not_summing_to_one(self) -> Bools:
        """Mark all rows of the factors whose worlds do not sum to 1."""
        sums = np.bincount(self.worlds[1], self.world_prob)
        off = np.abs(sums - 1) > SUM_TOLERANCE * (1 + 1e-9)
        return off[self.factors[0]] if off.any() else np.zeros(len(self), dtype=bool)

    def with_repeated_minus_one(self) -> Bools:
        """Mark a -1 on several rows of one clustering; many tools write it for "in no cluster"."""
        marked = ids.equal_to(self.column("cluster_id"), -1)
        return marked if self.prob is None and marked.sum() > 1 else np.zeros_like(marked)


def _one_of(group: Ints, values: groups.Array, count: int) -> groups.Array:
    picked = np.empty(count, dtype=values.dtype)
    picked[group] = values
    return picked


def _whole_groups(group: Ints, marked: Bools) -> Bools:
    return np.isin(group, group[marked]) if marked.any() else marked
