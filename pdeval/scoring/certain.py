"""What is certain within a tolerance: decisions on pairs, and whole clusters."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pdeval.arrays import groups
from pdeval.arrays.groups import Array, Bools, Floats, Ints, choose2
from pdeval.model import identical, marginals
from pdeval.model.pair_probabilities import Atoms, PairMasses
from pdeval.model.result import Result
from pdeval.model.scope import Scope


@dataclass(frozen=True, eq=False)
class Decisions:
    """Counts of pairs, one entry for each tolerance. All add up over factors.

    `open_pairs` counts the undecided pairs, and `open_true` those of them that are true. When
    only `any_open` was asked for, `open_pairs` is merely above 0 where the count is.
    """

    tp: Array
    fp: Array
    open_true: Array
    open_pairs: Array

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
    def _leader(self) -> Ints:
        return identical.first_inseparable_tuple(self.result)

    def decisions(self, any_open: bool, scope: Scope) -> Decisions:
        """Count the certain and the undecided pairs of a scope."""
        if scope.is_everything:
            return self._decisions(any_open)
        terms = []
        for weight, part, kept in scope.as_plain_results(self.result):
            own = (
                self if part is self.result else Certainty(part, self.tuple_gold[kept], self.slack)
            )
            # Every term must count its open pairs in the same way.
            own._strict = self._strict
            terms.append(Decisions(*(weight * x for x in vars(own._decisions(any_open)).values())))
        return Decisions.combine(terms)

    def _decisions(self, any_open: bool) -> Decisions:
        tp, open_true = self._count(true_masses(self.result, self._leader, self.tuple_gold))
        if self._strict and any_open:
            # The certain matches are the pairs within atoms, and the rest need not be counted.
            inside, result = (
                choose2(np.bincount(self._leader, minlength=self.result.n_tuples)),
                self.result,
            )
            matches = np.full_like(tp, inside.sum())
            # This counts an open pair once for each world that joins it.
            always = inside @ result.factor_worlds[result.tuple_factor]
            open_pairs = np.full_like(tp, choose2(result.cluster_size).sum() - always)
        else:
            matches, open_pairs = self._count(Atoms.of(self.result, self._leader).all_masses())
        return Decisions(tp, matches - tp, open_true, open_pairs)

    def clusters(self) -> list[Bools]:
        """Mark each certain cluster, in one of the worlds that have it, for each tolerance."""
        result = self.result
        if not self._strict:
            _, against = marginals.cluster_masses(result)
            return [against <= slack for slack in self.slack]
        # A cluster is in every world if it is one atom, and no world adds to it.
        sizes = result.cluster_size[result.row_cluster]
        largest = groups.max_by(result.row_tuple, sizes, result.n_tuples)
        first_worlds = groups.offsets(result.factor_worlds)[:-1]
        certain = np.zeros(result.n_clusters, dtype=bool)
        certain[result.clusters_in(first_worlds)] = (
            largest == np.bincount(self._leader)[self._leader]
        )
        return [certain] * len(self.slack)

    def _count(self, all_masses: Iterable[PairMasses]) -> tuple[Ints, Ints]:
        """Count the certain matches and the undecided pairs."""
        matches, possible = np.zeros((2, len(self.slack)), dtype=np.int64)
        for masses in all_masses:
            matches += [masses.pairs @ (masses.non_match <= slack) for slack in self.slack]
            possible += [masses.pairs @ (masses.match > slack) for slack in self.slack]
        return matches, possible - matches


def true_masses(result: Result, leader: Ints, tuple_gold: Ints) -> Iterator[PairMasses]:
    """Cover once each true pair that some world joins, naming atoms by one of their tuples."""
    # A piece is what an atom and a gold cluster share, and a family a factor's pieces of one.
    key, order = groups.sort_with_order(tuple_gold * result.n_tuples + leader)
    starts = np.flatnonzero(groups.run_starts(key))
    member, size = order[starts], np.diff(starts, append=len(key))
    factor = result.tuple_factor[member]
    yield PairMasses.within(member, size)
    first = np.flatnonzero(groups.run_starts(tuple_gold[member]) | groups.run_starts(factor))
    family = np.diff(first, append=len(member))

    # While families are small, looking each pair of pieces up in each world is cheapest.
    if choose2(family) @ (1.0 * result.factor_worlds[factor[first]]) <= 2 * len(result.row_cluster):
        a, b = groups.pairs_within(family)
        pair, world, joined = marginals.pair_by_world(result, member[a], member[b])
        prob = result.world_prob[world]
        match, non_match = (np.bincount(pair, prob * side, len(a)) for side in (joined, ~joined))
        yield PairMasses(member[a], member[b], size[a] * size[b] * (match > 0), match, non_match)
        return
    # Large families: cut the clusters along the gold clusters, so that they join true pairs only.
    weight = np.zeros(result.n_tuples, dtype=np.int64)
    weight[member] = size * np.repeat(family > 1, family)
    keep = weight > 0
    pieces = Atoms(result.select(keep).split_by(tuple_gold[keep]), weight[keep])
    names = np.flatnonzero(keep)
    yield from (masses.named(names) for masses in pieces.masses())
