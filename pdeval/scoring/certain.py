"""What is certain within a tolerance: decisions on pairs, and whole clusters."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdeval.model import groups, marginals, together
from pdeval.model.groups import Bools, Floats, Ints, choose2
from pdeval.model.result import Result
from pdeval.model.together import Atoms


@dataclass(frozen=True, eq=False)
class Decisions:
    """Counts of pairs, one entry for each tolerance. All add up over factors.

    `open_pairs` counts the undecided pairs, and `open_true` those of them that are true. When
    only `any_open` was asked for, `open_pairs` is merely above 0 where the count is.
    """

    tp: Ints
    fp: Ints
    open_true: Ints
    open_pairs: Ints

    @classmethod
    def combine(cls, parts: Sequence["Decisions"]) -> "Decisions":
        """Add up the decisions of independent results."""
        return cls(*np.sum([list(vars(part).values()) for part in parts], axis=0))


class Certainty:
    """The certain facts of one result. `slack` is the mass that may speak against a fact."""

    def __init__(self, result: Result, tuple_gold: Ints, slack: Floats) -> None:
        self.result, self.tuple_gold, self.slack = result, tuple_gold, slack
        # Below the lightest world's mass, certain means "in every world".
        self._strict = slack.max() < result.world_prob.min()

    @cached_property
    def _collapsed(self) -> tuple[Atoms, Ints]:
        return together.collapse(self.result)

    def decisions(self, any_open: bool) -> Decisions:
        """Count the certain and the undecided pairs."""
        atoms, tuple_atom = self._collapsed
        true_atoms, always_true = true_pairs(self.result, tuple_atom, self.tuple_gold)
        tp, open_true = self._count(true_atoms)
        tp += always_true.sum()
        if self._strict and any_open:
            matches = np.zeros_like(tp)
            open_pairs = np.full_like(tp, not self.result.is_certain)
        else:
            matches, open_pairs = self._count(atoms)
        return Decisions(tp, matches + choose2(atoms.size).sum() - tp, open_true, open_pairs)

    def clusters(self) -> list[Bools]:
        """Mark each certain cluster, in one of the worlds that have it, for each tolerance."""
        if not self._strict:
            _, against = marginals.cluster_masses(self._collapsed[0].result)
            return [against <= slack for slack in self.slack]
        atoms = self._collapsed[0].result
        alone = np.ones(atoms.n_tuples, dtype=bool)
        alone[atoms.row_tuple[atoms.cluster_size[atoms.row_cluster] > 1]] = False
        certain = np.zeros(atoms.n_clusters, dtype=bool)
        certain[atoms.clusters_in(groups.offsets(atoms.factor_worlds)[:-1])[alone]] = True
        return [certain] * len(self.slack)

    def _count(self, atoms: Atoms) -> tuple[Ints, Ints]:
        """Count the certain matches and the undecided pairs between atoms."""
        matches, possible = np.zeros((2, len(self.slack)), dtype=np.int64)
        for masses in atoms.masses():
            matches += [masses.pairs[masses.apart <= slack].sum() for slack in self.slack]
            possible += [masses.pairs[masses.together > slack].sum() for slack in self.slack]
        return matches, possible - matches


def true_pairs(result: Result, tuple_atom: Ints, tuple_gold: Ints) -> tuple[Atoms, Ints]:
    """Cut atoms and clusters along the gold clusters, so that they join true pairs only.

    Returns the pieces that have kin in their factor, and by factor the true pairs within atoms.
    """
    cell, _, cell_gold = groups.nested_codes(tuple_atom, tuple_gold)
    size = np.bincount(cell)
    member = groups.first_by(cell, len(size))
    factor = result.tuple_factor[member]
    family = groups.nested_codes(factor, cell_gold)[0]
    keep = np.zeros(result.n_tuples, dtype=bool)
    keep[member[np.bincount(family)[family] > 1]] = True
    pieces = Atoms(result.select(keep).split_by(tuple_gold[keep]), size[cell[keep]])
    return pieces, groups.sum_by(factor, choose2(size), result.n_factors)
