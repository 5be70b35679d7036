"""The probability that two tuples (records) share a cluster, without looking at every pair.

A result consists of independent *factors*, each with several *worlds* (possible clusterings). A
pair's probability, or *mass*, is the total probability of the worlds that join it. Listing the
pairs is too slow, since one cluster of 100,000 tuples has five billion. So tuples that no world
separates are first collapsed into one *atom*. All pairs within an atom are certain, and all pairs
between the same two atoms have the same probability.

Take a factor with the worlds {1 2 3}{4} at 0.7 and {1 2}{3 4} at 0.3. Its atoms are A = {1 2},
B = {3} and C = {4}. The *membership matrix* has a row for each atom, and a column for each cluster
of several atoms. Where the atom is in the cluster, it holds the probability of that world::

         {1 2 3}  {3 4}
    A      0.7      0
    B      0.7     0.3
    C       0      0.3

Multiplying this matrix by the transpose of its own 0/1 pattern gives 0.7 for A-B (two pairs of
tuples), 0.3 for B-C (one pair), and no entry for A-C.

Each factor takes the cheapest of three methods:

1. a sparse matrix product;
2. a dense matrix product, for a factor with large clusters;
3. for many atoms and few worlds, counting the pairs that each subset of the worlds joins. This
   method does not say which pairs those are. `Atoms._count_by_subset` explains it.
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

# In `PairMasses.b`, for pairs that were only counted, so that their atoms are not known.
ANYWHERE = -1

# Costs are measured in *steps*: one step is one multiplication in a sparse product.
_BATCH_STEPS = 4_000_000
# The fixed cost of each subset of worlds, and a cap on the worlds that keeps 2 ** worlds finite.
_SUBSET_OVERHEAD = 3000
_MAX_SUBSET_WORLDS = 40
# The multiplications that a dense product does in the time of one step, and its fixed cost.
_DENSE_SPEEDUP = 50
_DENSE_OVERHEAD = 100_000
# The size of the largest dense table that is built.
_DENSE_CELLS = 20_000_000


class PairMasses(NamedTuple):
    """Sets of equally probable pairs of tuples, with one entry for each set.

    A set has `pairs` pairs, which lie between the atoms `a` and `b`. If `b` is ANYWHERE, they lie
    somewhere in the factor of `a`. `match` is the probability that such a pair is joined, and
    `non_match` the probability that it is not. `Atoms.masses` explains the sets with ``a == b``
    that it gives `by_atom`.
    """

    a: Ints
    b: Ints
    pairs: Array
    match: Floats
    non_match: Floats

    @classmethod
    def within(cls, atom: Ints, size: Ints) -> "PairMasses":
        """Describe the pairs within atoms of these sizes, which every world joins."""
        return cls(atom, atom, groups.choose2(size), np.ones(len(atom)), np.zeros(len(atom)))

    def renumbered(self, new_number: Ints) -> "PairMasses":
        """Renumber the atoms: atom i becomes ``new_number[i]``."""
        b = np.where(self.b == ANYWHERE, ANYWHERE, new_number[self.b])
        return self._replace(a=new_number[self.a], b=b)


def check_eps(eps: float) -> float:
    """Validate `eps`, and return the *slack*: the most doubt that still counts as certain."""
    if not 0 <= eps < 0.5:
        raise ValueError(
            f"eps must be at least 0 and below 0.5, not {eps}: from 0.5 on, a pair could be "
            "both a certain match and a certain non-match."
        )
    # The margin absorbs rounding in sums such as 0.2 + 0.4, but must not reach one half.
    return min(eps * (1 + 1e-6), (eps + 0.5) / 2)


@dataclass(frozen=True, eq=False)
class Atoms:
    """A collapsed result: each tuple of `result` stands for an atom of `size` real tuples."""

    result: Result
    size: Ints

    @classmethod
    def of(cls, result: Result, leader: Ints) -> "Atoms":
        """Collapse a result, given the first tuple of each tuple's atom."""
        size = np.bincount(leader, minlength=result.n_tuples)
        is_leader = size > 0
        return cls(result.select(is_leader), size[is_leader])

    def all_masses(self, by_atom: bool = False) -> Iterator[PairMasses]:
        """Yield the pairs within atoms, and then `masses`: every pair that some world joins."""
        yield PairMasses.within(np.arange(len(self.size)), self.size)
        yield from self.masses(by_atom)

    def masses(self, by_atom: bool = False) -> Iterator[PairMasses]:
        """Yield sets that hold, once each, the pairs between atoms that some world joins.

        With `by_atom`, no pair lies ANYWHERE. A pair that was only counted is then reported as
        half a pair within each of its two atoms, so that each atom still gets its right share.
        """
        factor_worlds = self.result.factor_worlds
        n_subsets = 2.0 ** factor_worlds.clip(max=_MAX_SUBSET_WORLDS)
        subset_cost = n_subsets * (self.result.factor_tuples + _SUBSET_OVERHEAD)
        _refuse_steps(np.minimum(self._product_cost, subset_cost))
        uses_subsets = subset_cost < self._product_cost
        for n_worlds in np.unique(factor_worlds[uses_subsets]).tolist():
            factors = uses_subsets & (factor_worlds == n_worlds)
            yield from self._masses_by_subset(factors, n_worlds, by_atom)
        for a, b, match, non_match in self.pairs(~uses_subsets):
            yield PairMasses(a, b, self.size[a] * self.size[b], match, non_match)

    def count(self, is_wanted: Callable[[Floats, Floats], Bools]) -> Ints:
        """Count, by factor, the pairs of `masses` for which ``is_wanted(match, non_match)``."""
        counts = np.zeros(self.result.n_factors, dtype=np.int64)
        for masses in self.masses():
            factor = self.result.tuple_factor[masses.a]
            np.add.at(counts, factor, masses.pairs * is_wanted(masses.match, masses.non_match))
        return counts

    def pairs(self, factors: Bools) -> Iterator[tuple[Ints, Ints, Floats, Floats]]:
        """List the pairs of atoms that some world of the marked factors joins, by matrix products.

        Yields batches of (a, b, match, non_match), as in `PairMasses`.
        """
        result = self.result
        _refuse_steps(self._product_cost * factors)
        if not self._sparse_cost[factors].any():
            return
        world_prob = SplitProb.of(result.world_prob)
        factor_prob = world_prob.sum_by(result.world_factor, result.n_factors)
        rows = np.flatnonzero(result.cluster_size[result.row_cluster] > 1)
        cluster = result.row_cluster[rows]
        # A SplitProb holds a coarse and a fine part, so that sums lose no precision. Both go into
        # one complex matrix. Two real products would each drop their own zeros, and lining their
        # entries up again takes 2.5 times as long.
        weight = (world_prob.coarse + 1j * world_prob.fine)[result.cluster_world[cluster]]
        membership = sparse.csr_matrix(
            (weight, (result.row_tuple[rows], cluster)), shape=(result.n_tuples, result.n_clusters)
        )
        is_dense = factors & (self._dense_cost < self._sparse_cost)
        is_sparse = factors & ~is_dense
        products = [_sparse_products(membership, self._atom_steps * is_sparse[result.tuple_factor])]
        bounds = groups.offsets(result.factor_tuples)
        for factor in np.flatnonzero(is_dense):
            products.append(_dense_products(membership, bounds[factor], bounds[factor + 1]))
        for a, b, match in chain.from_iterable(products):
            non_match = factor_prob.take(result.tuple_factor[a]).minus(match)
            yield a, b, match.value(), non_match.value()

    @cached_property
    def _atom_steps(self) -> Floats:
        """The number of other atoms in each atom's cluster, summed over the worlds."""
        result = self.result
        n_others = (result.cluster_size - 1.0)[result.row_cluster]
        return np.bincount(result.row_tuple, n_others, result.n_tuples)

    @cached_property
    def _sparse_cost(self) -> Floats:
        """Each factor's steps in a sparse product."""
        return np.bincount(self.result.tuple_factor, self._atom_steps, self.result.n_factors)

    @cached_property
    def _dense_cost(self) -> Floats:
        """Each factor's steps in a dense product; infinite if its matrix would be too large."""
        result = self.result
        n_atoms = result.factor_tuples.astype(float)
        column_factor = result.world_factor[result.cluster_world[result.cluster_size > 1]]
        n_cells = n_atoms * np.bincount(column_factor, minlength=result.n_factors)
        # Each atom's row is multiplied with the matrix, and the output row is then scanned twice.
        steps = n_atoms * (n_cells / _DENSE_SPEEDUP + 2 * n_atoms) + _DENSE_OVERHEAD
        return np.where(n_cells <= _DENSE_CELLS, steps, np.inf)

    @cached_property
    def _product_cost(self) -> Floats:
        """Each factor's steps in the cheaper kind of product."""
        return np.minimum(self._sparse_cost, self._dense_cost)

    def _masses_by_subset(
        self, factors: Bools, n_worlds: int, by_atom: bool
    ) -> Iterator[PairMasses]:
        """Do what `masses` does by counting, for the marked factors, which have `n_worlds` each."""
        keep = factors[self.result.tuple_factor]
        atoms = Atoms(self.result.select(keep), self.size[keep])
        old_number = np.flatnonzero(keep)
        if not by_atom:
            first_atom = groups.offsets(atoms.result.factor_tuples)[:-1]
            masses = atoms._count_by_subset(n_worlds, atoms.result.tuple_factor, first_atom)
            anywhere = np.full(len(masses.a), ANYWHERE)
            yield masses._replace(b=anywhere, pairs=masses.pairs // 2).renumbered(old_number)
            return
        # Each atom needs a column of counts of its own, so only some are counted at a time.
        for batch in groups.batches(np.full(len(old_number), 2**n_worlds), _DENSE_CELLS):
            counted = np.arange(batch.start, batch.stop)
            atom_column = np.full(len(old_number), -1)
            atom_column[counted] = np.arange(len(counted))
            masses = atoms._count_by_subset(n_worlds, atom_column, counted)
            yield masses._replace(pairs=masses.pairs / 2).renumbered(old_number)

    def _count_by_subset(self, n_worlds: int, atom_column: Ints, column_atom: Ints) -> PairMasses:
        """Count the pairs that exactly each subset of worlds joins, by inclusion and exclusion.

        The pairs that *all* worlds of a subset join lie within the intersections of the worlds'
        clusters, so a group-by counts them. If two worlds join 10 and 7 pairs, and have 4 in
        common, then 6 are joined by only the first, 3 by only the second, and 4 by both.

        The table of counts has a row for each subset, whose number has one bit for each world. A
        pair is counted *twice*, once in the `atom_column` of each of its two atoms; the column -1
        is thrown away. A column's counts are returned under its `column_atom`.
        """
        result = self.result
        n_subsets = 2**n_worlds
        n_columns = len(column_atom)
        first_world = result.factor_first_world
        clusterings = [result.clusters_in(first_world + bit) for bit in range(n_worlds)]
        counts = np.zeros((n_subsets, n_columns + 1), dtype=np.int64)

        def add_later_worlds(subset: int, atoms: Ints, intersection: Ints) -> None:
            """Count the extensions of `subset`, given each atom's intersection of clusters."""
            size = self.size[atoms]
            for bit in range(subset.bit_length(), n_worlds):
                extended = subset | 1 << bit
                finer, coarser, _ = groups.nested_codes(intersection, clusterings[bit][atoms])
                n_partners = groups.sum_by(finer, size, len(coarser))[finer] - size
                np.add.at(counts[extended], atom_column[atoms], size * n_partners)
                # An atom that is alone here is also alone in every larger subset.
                has_partner = n_partners > 0
                if has_partner.any():
                    add_later_worlds(extended, atoms[has_partner], finer[has_partner])

        add_later_worlds(0, np.arange(result.n_tuples), result.tuple_factor)

        # One world at a time, "joined by at least these worlds" becomes "by exactly these". After
        # the reshaping, the second axis is 0 for subsets without the world, and 1 for the others.
        subset_prob = np.zeros((n_subsets, n_columns))
        column_first_world = first_world[result.tuple_factor[column_atom]]
        for bit in range(n_worlds):
            counts_by_bit = counts.reshape(-1, 2, 1 << bit, n_columns + 1)
            counts_by_bit[:, 0] -= counts_by_bit[:, 1]
            prob_by_bit = subset_prob.reshape(-1, 2, 1 << bit, n_columns)
            prob_by_bit[:, 1] += result.world_prob[column_first_world + bit]
        # The pairs that no world joins are not reported.
        counts[0] = 0
        subset, column = np.nonzero(counts[:, :-1])
        complement = n_subsets - 1 - subset
        return PairMasses(
            a=column_atom[column],
            b=column_atom[column],
            pairs=counts[subset, column],
            match=subset_prob[subset, column],
            non_match=subset_prob[complement, column],
        )


def _sparse_products(
    membership: sparse.csr_matrix, atom_steps: Floats
) -> Iterator[tuple[Ints, Ints, SplitProb]]:
    """Yield the pairs of atoms a < b with their probabilities, for the atoms with any steps."""
    atoms = np.flatnonzero(atom_steps)
    pattern = membership.T.tocsr()
    pattern.data[:] = 1
    for batch in groups.batches(atom_steps[atoms], _BATCH_STEPS):
        product = (membership[atoms[batch]] @ pattern).tocoo()
        a = atoms[batch][product.row]
        is_upper = a < product.col
        prob = product.data[is_upper]
        yield a[is_upper], product.col[is_upper].astype(np.int64), SplitProb(prob.real, prob.imag)


def _dense_products(
    membership: sparse.csr_matrix, first_atom: int, end_atom: int
) -> Iterator[tuple[Ints, Ints, SplitProb]]:
    """Yield the pairs of atoms a < b with their probabilities, for the atoms of one factor."""
    n_atoms = end_atom - first_atom
    factor_rows = membership[first_atom:end_atom]
    weights = factor_rows[:, np.unique(factor_rows.indices)].toarray()
    pattern = (weights != 0).T.astype(float)
    for batch in groups.batches(np.full(n_atoms, n_atoms), _BATCH_STEPS):
        # The copies are contiguous, which the fast matrix product needs.
        coarse = weights.real[batch].copy() @ pattern
        fine = weights.imag[batch].copy() @ pattern
        a, b = np.nonzero(np.triu((coarse != 0) | (fine != 0), batch.start + 1))
        yield first_atom + batch.start + a, first_atom + b, SplitProb(coarse[a, b], fine[a, b])


def _refuse_steps(factor_steps: Floats) -> None:
    refuse_above(
        limits.CERTAIN_STEPS,
        factor_steps.max(initial=0),
        "One factor has so many records and worlds that computing its pair probabilities would "
        "take {} steps",
        "Split the factor with factorize(), or keep only the most probable worlds with worlds(k). "
        "Or use evaluate(gold, eps=0) or certain_clusters(), which do not need these "
        "probabilities.",
    )
