"""The candidates: all pairs that an audit may draw, apart from look-alikes.

A pair is a candidate if its score reaches the floor, or if one of the audit's clusterings puts its
two records together. The first clustering is the closure at the audit's lowest threshold, and the
others are the results that the user wants judged. Most candidates are *listed* one by one (see
`listed_candidates`). Those in runaway clusters are *unlisted*, and are only counted (see
`large_clusters`).

Candidates are sampled in *cells*. A cell holds the pairs that the same clusterings join, and that
are all scored, all unscored or all unlisted. Each listed pair also has a *mass*, which is larger
the more doubtful the pair is. The draws are shared out in proportion to mass.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pdeval import progress
from pdeval.arrays import groups
from pdeval.arrays.groups import Array, Bools, Floats, Hashes, Ints
from pdeval.errors import DataError, Option
from pdeval.inputs.pair_table import Links, pair_keys
from pdeval.linking.merge_tree import MergeTree
from pdeval.review.design.large_clusters import UnlistedPairs, count_unlisted
from pdeval.review.design.listed_candidates import ListedPairs, list_pairs
from pdeval.sampling import permanent
from pdeval.sheets import seal

# Of each clustering, the smallest clusters are listed, up to this many pairs.
LISTED_PAIRS = 3_000_000
# A matcher that is sure must still be checked, so no pair counts as surer than this.
_MAX_CERTAINTY = 0.8
# Masses are whole numbers, because sums of those are the same on every machine.
_MASS_UNIT = 1000


@dataclass(frozen=True, eq=False)
class Candidates:
    """The listed and the unlisted candidates. The first of the `clusterings` is `tree`'s closure.

    `mass` has an entry for each listed pair. So has `subgroup`, once the cells are split by it.
    """

    tree: MergeTree
    clusterings: list[Ints]
    listed: ListedPairs
    unlisted: UnlistedPairs
    mass: Array
    subgroup: Ints | None = None

    @classmethod
    @progress.shown("Finding the candidates")
    def of(
        cls,
        scored: Links,
        floor: float,
        tree: MergeTree,
        results: list[Ints],
        source: Ints | None,
        midpoint: float | None,
    ) -> "Candidates":
        """Gather the candidates, given the cluster labels of the other `results`.

        With `source`, only pairs across sources are candidates. `midpoint` is None if the scores
        are probabilities. Otherwise it is the score that stands for a probability of 0.5.
        """
        clusterings = [tree.clusters(-np.inf), *results]
        unscored, are_all_listed = _unscored_pairs(scored, tree, results)
        listed = list_pairs(scored, unscored, floor, tree, clusterings, source)
        unlisted = UnlistedPairs(clusterings, source, listed, mates_by_pattern={})
        if not are_all_listed:
            unlisted = count_unlisted(clusterings, source, listed)
        if not len(listed) and not unlisted.sizes:
            options = [Option("threshold"), Option("floor")]
            raise DataError(
                "No pair is a candidate for review",
                "Lower {} or {}.",
                options,
            )
        return cls(tree, clusterings, listed, unlisted, _listed_masses(listed, tree, midpoint))

    @property
    def count(self) -> int:
        """The number of candidates."""
        return len(self.listed) + sum(self.unlisted.sizes.values())

    @property
    def n_cells(self) -> int:
        """The number of cells, each of which needs at least one draw."""
        n_listed_cells = np.count_nonzero(groups.run_starts(self.listed.cell))
        return int(n_listed_cells) + len(self.unlisted.sizes)

    @cached_property
    def unlisted_by_merge(self) -> list[Ints]:
        """For each unlisted cell, how many of its pairs the first 0, 1, 2, ... merges join."""
        return [
            groups.offsets(self.unlisted.count_by_merge(pattern, self.tree))
            for pattern in self.unlisted.sizes
        ]

    def fingerprint(self, hashes: Hashes) -> str:
        """Name the candidates and their cells, given the hashes of the records' ids."""
        total = 0
        for span, a, b in self.listed.batches():
            pair_and_cell = permanent.pair_numbers(hashes, a, b) + self.listed.cell[span]
            total += int(groups.scramble(pair_and_cell).sum())
        return seal.fingerprint(total % 2**64, self.unlisted.sizes)

    def split_by(self, subgroup: Ints) -> "Candidates":
        """Split each listed cell by its pairs' subgroups. That changes the order of the pairs."""
        listed = self.listed
        cell = groups.nested_codes(listed.cell.astype(np.int64), subgroup)[0]
        cell, order = groups.sort_with_order(cell)
        listed = replace(listed, row=listed.row[order], merge=listed.merge[order], cell=cell)
        return replace(self, listed=listed, mass=self.mass[order], subgroup=subgroup[order])

    def find(self, a: Ints, b: Ints) -> Ints:
        """Return the positions of some pairs (a < b), with -1 for a pair that is not listed."""
        nearby = self.listed.touching(a)
        nearby_keys = pd.Index(pair_keys(*self.listed.ends(nearby)))
        return np.append(nearby, -1)[nearby_keys.get_indexer(pair_keys(a, b))]


def mass_of(prob: Floats) -> Ints:
    """Weigh pairs by the standard deviation of their answers, as Neyman allocation does."""
    prob = prob.clip(1 - _MAX_CERTAINTY, _MAX_CERTAINTY)
    return np.round(_MASS_UNIT * np.sqrt(prob * (1 - prob))).astype(np.int64)


def probability_by_rank(score: Floats, sorted_scores: Floats, midpoint: float) -> Floats:
    """Turn scores on an unknown scale into rough probabilities, by their rank among all scores.

    The `midpoint` becomes 0.5, and the scores on each side of it are spread evenly.
    """
    ranks = [-1, int(np.searchsorted(sorted_scores, midpoint)), len(sorted_scores) + 1]
    return np.interp(np.searchsorted(sorted_scores, score), ranks, [0, 0.5, 1])


def _listed_masses(listed: ListedPairs, tree: MergeTree, midpoint: float | None) -> Array:
    sorted_scores = np.zeros(0) if midpoint is None else listed.sorted_scores()
    merge_score = np.append(tree.level, -np.inf)
    mass = np.empty(len(listed), dtype=np.int16)
    for span in groups.slices(len(listed)):
        # An unscored pair counts as half as likely as the link that joins its two records.
        score = listed.scores(span)
        is_unscored = np.isnan(score)
        score[is_unscored] = merge_score[listed.merge[span][is_unscored]]
        prob = score if midpoint is None else probability_by_rank(score, sorted_scores, midpoint)
        prob[is_unscored] /= 2
        mass[span] = mass_of(prob)
    return mass


def _unscored_pairs(scored: Links, tree: MergeTree, results: list[Ints]) -> tuple[Links, bool]:
    """List the unscored pairs within the small clusters, and tell whether all are small."""
    is_small = _fits_in_list(tree.end - tree.start, tree.gains())
    are_all_small = bool(is_small.all())
    pairs = [tree.pairs(is_small)]
    for labels in results:
        sizes = np.bincount(labels)
        is_small = _fits_in_list(sizes, groups.choose2(sizes))
        are_all_small &= bool(is_small.all())
        members = np.flatnonzero(is_small[labels])
        members = members[groups.sort_with_order(labels[members])[1]]
        first, second = groups.pairs_within(sizes[is_small])
        pairs.append((members[first], members[second]))
    a, b = (np.concatenate(side) for side in zip(*pairs, strict=True))
    del pairs  # There may be millions.
    return _without_scored(a, b, scored, len(tree.row)), are_all_small


def _fits_in_list(sizes: Ints, n_pairs: Ints) -> Bools:
    """Mark the clusters up to the largest size at which all their pairs can be listed."""
    pairs_up_to_size = np.cumsum(np.bincount(sizes, n_pairs))
    return (pairs_up_to_size <= LISTED_PAIRS)[sizes]


def _without_scored(a: Ints, b: Ints, scored: Links, n_records: int) -> Links:
    """Return the distinct pairs (a, b) that are not among the `scored`, with NaN for a score."""
    keys = np.sort(pair_keys(a, b))
    keys = keys[groups.run_starts(keys)]
    is_in_a_pair = np.zeros(n_records, dtype=bool)
    is_in_a_pair[a] = is_in_a_pair[b] = True
    is_unscored = np.ones(len(keys), dtype=bool)
    for span in groups.slices(len(scored.a)):
        rows = span.start + np.flatnonzero(is_in_a_pair.take(scored.a[span]))
        scored_keys = np.sort(pair_keys(scored.a[rows], scored.b[rows]))
        position = np.searchsorted(keys, scored_keys).clip(max=len(keys) - 1)
        is_unscored[position[keys[position] == scored_keys]] = False
    # A key has the lower record in its upper 32 bits, and the higher record in its lower 32.
    a, b = np.divmod(keys[is_unscored], 2**32)
    return Links(a, b, np.full(len(a), np.nan))
