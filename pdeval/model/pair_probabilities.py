"""How probable it is that two tuples share a cluster, without looking at every pair.

A pair's probability is the mass of the worlds that join it. Listing pairs is too slow, since one
cluster of 100,000 tuples has five billion. So tuples that no world separates are first collapsed
into one *atom*: all pairs within an atom are certain, and all pairs between two atoms are alike.

Take a factor with the worlds {1 2 3}{4} at 0.7 and {1 2}{3 4} at 0.3. Its atoms are A = {1 2},
B = {3} and C = {4}. Write a row for each atom and a column for each cluster of several atoms,
holding the probability of the cluster's world where the atom is a member::

         {1 2 3}  {3 4}
    A      0.7      0
    B      0.7     0.3
    C       0      0.3

Multiplying this matrix by its own transposed 0/1 pattern gives A-B 0.7 (two pairs), B-C 0.3 (one
pair), and no entry for A-C. The product is sparse, or dense for a factor with large clusters.

With many atoms and few worlds even that is too slow. Then pairs are only counted, for each subset
of the worlds that joins them: see `Atoms._by_subsets`.
"""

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
from pdeval.arrays.split_sums import SplitProb
from pdeval.errors import refuse_above
from pdeval.model.result import Result

ANYWHERE = -1
_BATCH_STEPS = 4_000_000
# What one more subset of worlds costs before any atom is touched.
_SUBSET_OVERHEAD = 3000
_MAX_SUBSET_WORLDS = 40
# A dense product does this many steps in the time of a sparse one, after a fixed cost per factor.
_DENSE_SPEEDUP, _DENSE_OVERHEAD, _DENSE_CELLS = 50, 100_000, 20_000_000


class PairMasses(NamedTuple):
    """Sets of alike pairs: their number, and their probability as a match and as a non-match.

    They lie between the atoms `a` and `b`, or anywhere in the factor of `a` if `b` is ANYWHERE.
    """

    a: Ints
    b: Ints
    pairs: Array
    match: Floats
    non_match: Floats

    @classmethod
    def within(cls, atom: Ints, size: Ints) -> "PairMasses":
        """Describe the pairs within atoms, which every world joins."""
        return cls(atom, atom, groups.choose2(size), np.ones(len(atom)), np.zeros(len(atom)))

    def named(self, names: Ints) -> "PairMasses":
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

    def all_masses(self, by_atom: bool = False) -> Iterator[PairMasses]:
        """Cover once each pair of tuples that some world joins."""
        yield PairMasses.within(np.arange(len(self.size)), self.size)
        yield from self.masses(by_atom)

    def masses(self, by_atom: bool = False) -> Iterator[PairMasses]:
        """Cover once each pair of tuples in different atoms that some world joins.

        With `by_atom`, no pair lies ANYWHERE: half of it is then put within each of its atoms.
        """
        result = self.result
        worlds = result.factor_worlds
        # Each factor takes the route with the fewer steps.
        by_pairs = np.minimum(*self._costs)
        by_subsets = 2.0 ** worlds.clip(max=_MAX_SUBSET_WORLDS)
        by_subsets *= result.factor_tuples + _SUBSET_OVERHEAD
        _refuse_steps(np.minimum(by_pairs, by_subsets))
        few_worlds = by_subsets < by_pairs
        for count in np.unique(worlds[few_worlds]).tolist():
            yield from self._by_subsets(few_worlds & (worlds == count), count, by_atom)
        for a, b, match, non_match in self.pairs(~few_worlds):
            yield PairMasses(a, b, self.size[a] * self.size[b], match, non_match)

    def count(self, wanted: Callable[[Floats, Floats], Bools]) -> Ints:
        """Count, by factor, the pairs of `masses` whose masses for and against are wanted."""
        counts = np.zeros(self.result.n_factors, dtype=np.int64)
        for masses in self.masses():
            factor = self.result.tuple_factor[masses.a]
            np.add.at(counts, factor, masses.pairs * wanted(masses.match, masses.non_match))
        return counts

    def pairs(self, factors: Bools) -> Iterator[tuple[Ints, Ints, Floats, Floats]]:
        """Yield in batches the atom pairs that some world joins, with the mass for and against."""
        result = self.result
        _refuse_steps(np.minimum(*self._costs) * factors)
        if not self._steps[factors[result.tuple_factor]].any():
            return
        prob = SplitProb.of(result.world_prob)
        whole = prob.sum_by(result.world_factor, result.n_factors)
        rows = np.flatnonzero(result.cluster_size[result.row_cluster] > 1)
        cluster = result.row_cluster[rows]
        # Both parts ride in one complex matrix. Two real products each drop their own zeros, and
        # were measured at 2.5 times as long once their entries are lined up again.
        weight = (prob.coarse + 1j * prob.fine)[result.cluster_world[cluster]]
        member = sparse.csr_matrix(
            (weight, (result.row_tuple[rows], cluster)), shape=(result.n_tuples, result.n_clusters)
        )
        dense = factors & np.greater(*self._costs)
        starts = groups.offsets(result.factor_tuples)
        for a, b, mass in chain(
            _sparse_products(member, self._steps * (factors & ~dense)[result.tuple_factor]),
            *(_dense_products(member, *starts[at : at + 2]) for at in np.flatnonzero(dense)),
        ):
            yield a, b, mass.value(), whole.take(result.tuple_factor[a]).minus(mass).value()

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

    def _by_subsets(self, factors: Bools, worlds: int, by_atom: bool) -> Iterator[PairMasses]:
        """Count the pairs of factors with so many worlds, for each factor or for each atom."""
        chosen = factors[self.result.tuple_factor]
        atoms, names = self.select(chosen), np.flatnonzero(chosen)
        if not by_atom:
            first = groups.offsets(atoms.result.factor_tuples)[:-1]
            a, ends, *masses = atoms._count_ends(worlds, atoms.result.tuple_factor, first)
            yield PairMasses(names[a], np.full(len(a), ANYWHERE), ends // 2, *masses)
            return
        for batch in groups.batches(np.full(len(names), 2**worlds), _DENSE_CELLS):
            own, column = np.arange(batch.start, batch.stop), np.full(len(names), -1)
            column[own] = np.arange(len(own))
            a, ends, *masses = atoms._count_ends(worlds, column, own)
            yield PairMasses(names[a], names[a], ends / 2, *masses)

    def _count_ends(
        self, worlds: int, column: Ints, first: Ints
    ) -> tuple[Ints, Ints, Floats, Floats]:
        """Count the pairs joined by exactly each subset of worlds, by inclusion and exclusion.

        The pairs that *all* worlds of a subset join are those within the intersections of their
        clusters, which a group-by counts. With two worlds that join 10 and 7 pairs, and 4 in
        common, 6 are joined by just the first, 3 by just the second, and 4 by both. A subset is
        written as a number with one bit for each world.

        A pair is counted at both ends, in the `column` of each end's atom, unless that is -1.
        Returns the `first` atom of a column, a count, and the masses for and against.
        """
        result = self.result
        first_world = groups.offsets(result.factor_worlds)[:-1]
        clusters = [result.clusters_in(first_world + rank) for rank in range(worlds)]
        counts = np.zeros((2**worlds, len(first) + 1), dtype=np.int64)

        def refine(subset: int, members: Ints, cell: Ints) -> None:
            """Cut the intersections of a subset, named by `cell`, along each later world."""
            for rank in range(subset.bit_length(), worlds):
                codes, parents, _ = groups.nested_codes(cell, clusters[rank][members])
                size = self.size[members]
                mates = groups.sum_by(codes, size, len(parents))[codes] - size
                np.add.at(counts[subset | 1 << rank], column[members], size * mates)
                if mates.any():
                    refine(subset | 1 << rank, members[mates > 0], codes[mates > 0])

        refine(0, np.arange(result.n_tuples), result.tuple_factor)
        mass, own_world = np.zeros((2**worlds, len(first))), first_world[result.tuple_factor[first]]
        # One world at a time, "at least these worlds" becomes "exactly these".
        for rank in range(worlds):
            halves = counts.reshape(-1, 2, 1 << rank, len(first) + 1)
            halves[:, 0] -= halves[:, 1]
            mass.reshape(-1, 2, 1 << rank, len(first))[:, 1] += result.world_prob[own_world + rank]
        counts[0] = 0
        subset, at = np.nonzero(counts[:, :-1])
        # Reversed, the table holds each subset's complement.
        return first[at], counts[subset, at], mass[subset, at], mass[::-1][subset, at]


def _sparse_products(
    member: sparse.csr_matrix, steps: Floats
) -> Iterator[tuple[Ints, Ints, SplitProb]]:
    """Multiply the atoms' weighted memberships, for the atoms that have `steps`."""
    active = np.flatnonzero(steps)
    # For each cluster, its members as ones.
    roster = member.T.tocsr()
    roster.data[:] = 1
    for batch in groups.batches(steps[active], _BATCH_STEPS):
        joined = (member[active[batch]] @ roster).tocoo()
        a = active[batch][joined.row]
        upper = a < joined.col
        mass = joined.data[upper]
        yield a[upper], joined.col[upper].astype(np.int64), SplitProb(mass.real, mass.imag)


def _dense_products(
    member: sparse.csr_matrix, first: int, end: int
) -> Iterator[tuple[Ints, Ints, SplitProb]]:
    """Do the same for one factor with large clusters."""
    own = member[first:end]
    weights = own[:, np.unique(own.indices)].toarray()
    roster = 1.0 * (weights != 0).T
    for batch in groups.batches(np.full(end - first, end - first), _BATCH_STEPS):
        coarse, fine = (part[batch].copy() @ roster for part in (weights.real, weights.imag))
        a, b = np.nonzero(np.triu((coarse != 0) | (fine != 0), batch.start + 1))
        yield first + batch.start + a, first + b, SplitProb(coarse[a, b], fine[a, b])


def _refuse_steps(factor_steps: Floats) -> None:
    refuse_above(
        limits.CERTAIN_STEPS,
        factor_steps.max(initial=0),
        "One factor has so many tuples and worlds that its pair probabilities take {} steps",
        "Split it with factorize(), keep its likeliest worlds with worlds(k), or use "
        "evaluate(gold, eps=0) or certain_clusters().",
    )
