"""How probable it is that two tuples share a cluster, without looking at every pair."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse

from pdeval import limits
from pdeval.arrays import groups
from pdeval.arrays.groups import Array, Bools, Floats, Ints
from pdeval.errors import refuse_above
from pdeval.model.result import Result

ANYWHERE = -1
_BLOCK_STEPS = 4_000_000
# What one more subset of worlds costs before any atom is touched.
_SUBSET_OVERHEAD = 3000
_MAX_SUBSET_WORLDS = 40
_DENSE_SPEEDUP, _DENSE_OVERHEAD, _DENSE_CELLS = 50, 100_000, 20_000_000


class Masses(NamedTuple):
    """Sets of tuple pairs: their number, and the mass of the worlds for and against them.

    They lie between the atoms `a` and `b`, or anywhere in the factor of `a` if `b` is ANYWHERE.
    """

    a: Ints
    b: Ints
    pairs: Ints
    together: Floats
    apart: Floats

    @classmethod
    def within(cls, atom: Ints, size: Ints) -> "Masses":
        """Describe the pairs within atoms, which every world joins."""
        return cls(atom, atom, groups.choose2(size), np.ones(len(atom)), np.zeros(len(atom)))

    def named(self, names: Ints) -> "Masses":
        """Call each atom by another number."""
        return self._replace(
            a=names[self.a], b=np.where(self.b == ANYWHERE, ANYWHERE, names[self.b])
        )


def check_eps(eps: float) -> float:
    """Return the largest mass that may speak against a certain fact."""
    if not 0 <= eps < 0.5:
        raise ValueError(
            f"eps must be at least 0 and below 0.5, not {eps}: from 0.5 on, a pair could be "
            "both a certain match and a certain non-match."
        )
    # The margin absorbs rounding in sums such as 0.2 + 0.4, but must not reach one half.
    return min(eps * (1 + 1e-6), (eps + 0.5) / 2)


def split_prob(prob: Floats) -> Array:
    """Split probabilities into a coarse real part, whose sums are exact, and the imaginary rest.

    The mass against a fact is a difference of two sums near 1, which would otherwise lose a
    world of probability 1e-20.
    """
    coarse = np.round(prob * 2.0**40) / 2.0**40
    return coarse + 1j * (prob - coarse)


def join_prob(split: Array) -> Floats:
    """Undo `split_prob` for a mass that is known to be above 0."""
    return np.clip(split.real + split.imag, np.finfo(float).smallest_subnormal, 1)


@dataclass(frozen=True, eq=False)
class Atoms:
    """A result whose tuples are atoms: sets of `size` tuples that no world separates."""

    result: Result
    size: Ints

    @classmethod
    def of(cls, result: Result, leader: Ints) -> "Atoms":
        """Collapse a result, given the first tuple of each tuple's atom."""
        size = np.bincount(leader, minlength=result.n_tuples)
        return cls(result.select(size > 0), size[size > 0])

    def select(self, keep: Bools) -> "Atoms":
        """Keep some atoms."""
        return Atoms(self.result.select(keep), self.size[keep])

    def all_masses(self) -> Iterator[Masses]:
        """Cover once each pair of tuples that some world joins."""
        yield Masses.within(np.arange(len(self.size)), self.size)
        yield from self.masses()

    def masses(self) -> Iterator[Masses]:
        """Cover once each pair of tuples in different atoms that some world joins."""
        result = self.result
        worlds = result.factor_worlds
        by_pairs = np.minimum(*self._costs)
        by_subsets = 2.0 ** worlds.clip(max=_MAX_SUBSET_WORLDS)
        by_subsets *= result.factor_tuples + _SUBSET_OVERHEAD
        _refuse_steps(np.minimum(by_pairs, by_subsets))
        few_worlds = by_subsets < by_pairs
        for count in np.unique(worlds[few_worlds]).tolist():
            yield self._by_subsets(few_worlds & (worlds == count), count)
        for a, b, together, apart in self.pairs(~few_worlds):
            yield Masses(a, b, self.size[a] * self.size[b], together, apart)

    def count(self, wanted: Callable[[Floats, Floats], Bools]) -> Ints:
        """Count, by factor, the pairs of `masses` whose masses for and against are wanted."""
        counts = np.zeros(self.result.n_factors, dtype=np.int64)
        for masses in self.masses():
            factor = self.result.tuple_factor[masses.a]
            np.add.at(counts, factor, masses.pairs * wanted(masses.together, masses.apart))
        return counts

    def pairs(self, factors: Bools) -> Iterator[tuple[Ints, Ints, Floats, Floats]]:
        """Yield in blocks the atom pairs that some world joins, with the mass for and against."""
        result = self.result
        _refuse_steps(np.minimum(*self._costs) * factors)
        if not self._steps[factors[result.tuple_factor]].any():
            return
        prob = split_prob(result.world_prob)
        whole = groups.sum_by(result.world_factor, prob, result.n_factors)
        rows = np.flatnonzero(result.cluster_size[result.row_cluster] > 1)
        cluster = result.row_cluster[rows]
        member = sparse.csr_matrix(
            (prob[result.cluster_world[cluster]], (result.row_tuple[rows], cluster)),
            shape=(result.n_tuples, result.n_clusters),
        )
        dense = factors & np.greater(*self._costs)
        starts = groups.offsets(result.factor_tuples)
        for a, b, mass in chain(
            _sparse_products(member, self._steps * (factors & ~dense)[result.tuple_factor]),
            *(_dense_products(member, *starts[at : at + 2]) for at in np.flatnonzero(dense)),
        ):
            yield a, b, join_prob(mass), join_prob(whole[result.tuple_factor[a]] - mass)

    @cached_property
    def _costs(self) -> tuple[Floats, Floats]:
        """Each factor's steps by sparse and by dense matrices."""
        result = self.result
        shared = result.world_factor[result.cluster_world[result.cluster_size > 1]]
        cells = 1.0 * result.factor_tuples * np.bincount(shared, minlength=result.n_factors)
        dense = result.factor_tuples * (cells / _DENSE_SPEEDUP + 2.0 * result.factor_tuples)
        return (
            np.bincount(result.tuple_factor, self._steps, result.n_factors),
            np.where(cells <= _DENSE_CELLS, dense + _DENSE_OVERHEAD, np.inf),
        )

    @cached_property
    def _steps(self) -> Floats:
        """How many cluster mates each atom has, over all worlds."""
        result = self.result
        mates = (result.cluster_size - 1.0)[result.row_cluster]
        return np.bincount(result.row_tuple, mates, result.n_tuples)

    def _by_subsets(self, factors: Bools, worlds: int) -> Masses:
        """Count the pairs joined by exactly each subset of worlds, by inclusion and exclusion."""
        atoms = self.select(factors[self.result.tuple_factor])
        result = atoms.result
        first = groups.offsets(result.factor_worlds)[:-1]
        clusters = [result.clusters_in(first + rank) for rank in range(worlds)]
        counts = np.zeros((2**worlds, result.n_factors), dtype=np.int64)

        def refine(subset: int, members: Ints, block: Ints) -> None:
            for rank in range(subset.bit_length(), worlds):
                codes, parents, _ = groups.nested_codes(block, clusters[rank][members])
                size = atoms.size[members]
                mates = groups.sum_by(codes, size, len(parents))[codes] - size
                np.add.at(counts[subset | 1 << rank], result.tuple_factor[members], size * mates)
                if mates.any():
                    refine(subset | 1 << rank, members[mates > 0], codes[mates > 0])

        refine(0, np.arange(result.n_tuples), result.tuple_factor)
        mass = np.zeros(counts.shape)
        for rank in range(worlds):
            halves = counts.reshape(-1, 2, 1 << rank, result.n_factors)
            halves[:, 0] -= halves[:, 1]
            mass.reshape(halves.shape)[:, 1] += result.world_prob[first + rank]
        counts[0] = 0
        subset, factor = np.nonzero(counts)
        return Masses(
            groups.offsets(self.result.factor_tuples)[:-1][factors][factor],
            np.full(len(factor), ANYWHERE),
            counts[subset, factor] // 2,
            mass[subset, factor],
            mass[::-1][subset, factor],
        )


def _sparse_products(
    member: sparse.csr_matrix, steps: Floats
) -> Iterator[tuple[Ints, Ints, Array]]:
    """Multiply the atoms' weighted memberships, for the atoms that have `steps`."""
    active = np.flatnonzero(steps)
    roster = member.T.tocsr()
    roster.data[:] = 1
    for block in groups.batches(steps[active], _BLOCK_STEPS):
        joined = (member[active[block]] @ roster).tocoo()
        a = active[block][joined.row]
        upper = a < joined.col
        yield a[upper], joined.col[upper].astype(np.int64), joined.data[upper]


def _dense_products(
    member: sparse.csr_matrix, first: int, end: int
) -> Iterator[tuple[Ints, Ints, Array]]:
    """Do the same for one factor with large clusters."""
    own = member[first:end]
    weights = own[:, np.unique(own.indices)].toarray()
    roster = 1.0 * (weights != 0).T
    for block in groups.batches(np.full(end - first, end - first), _BLOCK_STEPS):
        mass = weights[block].real.copy() @ roster + 1j * (weights[block].imag.copy() @ roster)
        a, b = np.nonzero(np.triu(mass, block.start + 1))
        yield first + block.start + a, first + b, mass[a, b]


def _refuse_steps(factor_steps: Floats) -> None:
    refuse_above(
        limits.CERTAIN_STEPS,
        factor_steps.max(initial=0),
        "One factor has so many tuples and worlds that its pair probabilities take {} steps",
        "Split it with factorize(), keep its likeliest worlds with worlds(k), or use "
        "evaluate(gold, eps=0) or certain_clusters().",
    )
