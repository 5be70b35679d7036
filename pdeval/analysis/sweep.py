"""`threshold_sweep`: precision, recall and F1 of scored pairs at every threshold.

Two things are judged at each threshold. The *links* are the pairs whose score is at or above it.
The *clusters* are the transitive closure of those links, and so may hold further pairs.
`merge_counts.py` counts the pairs within the clusters for all thresholds in one pass.
"""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from pdeval import limits
from pdeval.analysis import merge_counts
from pdeval.analysis.merge_counts import DROPPED, MergeCounts
from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Array, Bools, Floats, Ints
from pdeval.errors import DataWarning, Option, warn
from pdeval.gold import Truth, as_one_table, as_two_tables, join, open_gold, read_unnamed
from pdeval.inputs.job import Job, read_job
from pdeval.inputs.naming import Key, Naming, Sources
from pdeval.inputs.pair_table import Links, PairTable
from pdeval.io.tables import Table, head_of, opened
from pdeval.linking import constraints
from pdeval.model.id_join import Missing
from pdeval.model.joined import Joined
from pdeval.model.scope import Scope
from pdeval.progress import shown
from pdeval.scoring.formula import Shape
from pdeval.scoring.tables import mark
from pdeval.sheets.files import are_several


@shown("Sweeping the thresholds")
def threshold_sweep(
    pairs: Table,
    gold: Table,
    *,
    thresholds: ArrayLike | None = None,
    missing: Missing = "raise",
    one_to_one: bool = False,
    link_only: bool | None = None,
    tuples: Table | None = None,
    left: Hashable = None,
    right: Hashable = None,
    prob: Hashable = None,
    id: Key = None,
    sources: Sources = None,
) -> pd.DataFrame:
    """Score the links at or above each threshold, and the clusters that they form.

    True pairs that the matcher never scored count as missed at every threshold, so recall at the
    lowest threshold shows how good the blocking is.

    Parameters
    ----------
    pairs : pandas.DataFrame or pandas.Series
        Scored pairs, as for `from_pairs`. The score may be on any scale. Pairs without a score give
        a single row, at threshold 1.
    gold : pandas.DataFrame or pandas.Series
        Cluster labels, labelled pairs, or a table of all true pairs with no column of answers. With
        labelled pairs, only those pairs count. The ``link_`` columns use the gold standard's pairs
        as they are given, without their transitive closure.
    thresholds : array-like, optional
        The thresholds to score. By default, every distinct score is a threshold. If there are more
        than 5 million, the sweep uses 5 million evenly spread scores, and the score with the best
        F1.
    missing : {"raise", "singleton", "drop"}, default "raise"
        What to do with ids that are in `pairs` but not in the gold standard's cluster labels, as
        for ``df.dedup.evaluate``. If `gold` is labelled pairs, "drop" leaves out each labelled pair
        with a record that does not occur in `pairs`.
    one_to_one : bool, default False
        Form the clusters as `from_pairs` does with this option. The links are left as they are.
    link_only : bool, optional
        Count only the pairs that cross sources. This is the default if all scored pairs cross
        sources.
    tuples : sequence or pandas.DataFrame, optional
        All records. The reduction ratio is NaN unless they are given or `gold` is cluster labels.
    left, right, prob, id, sources : optional
        As for `from_pairs`. `sources`, and id columns of the same names, apply to `gold` too.

    Returns
    -------
    pandas.DataFrame
        A row for each ``threshold``. ``precision, recall, f1`` score the clusters that the links
        form, and ``link_precision, link_recall, link_f1`` score the links alone. ``links`` is the
        number of links, and ``reduction_ratio`` is the share of all possible pairs that are not
        links.

    Examples
    --------
    >>> import pdeval
    >>> gold = pdeval.from_labels([{"a", "b", "c"}])
    >>> sweep = pdeval.threshold_sweep([("a", "b", 0.9), ("b", "c", 0.6)], gold)
    >>> sweep[["recall", "link_recall"]].round(2)
               recall  link_recall
    threshold
    0.6          1.00         0.67
    0.9          0.33         0.33
    """
    pairs = opened(pairs)
    gold = open_gold(gold) if are_several(gold) else opened(gold)
    naming = Naming.of(id, left=left, right=right, prob=prob, sources=sources)
    naming = as_two_tables(naming, head_of(pairs), head_of(as_one_table(gold)), tuples)
    job = read_job(pairs, tuples, naming, link_only=link_only, fields=False, in_order=one_to_one)
    coded = Sweep.of_job(
        job, read_unnamed(gold, job, unanswered_pairs_are_complete=True), missing, one_to_one
    )
    # This frees the memory of the ids.
    del job
    return coded.table(thresholds, limits.SWEEP_THRESHOLDS)


def sweep(
    joined: Joined, pairs: PairTable, thresholds: ArrayLike | None, one_to_one: bool
) -> pd.DataFrame:
    """Sweep the thresholds of pairs whose records are already joined to a gold standard."""
    return Sweep.of(joined, pairs, one_to_one).table(thresholds)


@dataclass(frozen=True, eq=False)
class Sweep:
    """Scored pairs and their gold standard as integer codes, without the ids, to save memory."""

    # The table as it was read, which checks that thresholds are on the scale of its scores.
    pairs: PairTable
    # All distinct pairs, and those that may form clusters: under one-to-one, only some may.
    links: Links
    merging_links: Links
    # Each record's true cluster, or DROPPED. Labelled pairs are in the scope instead.
    label: Ints
    scope: Scope
    # If the gold standard is a list of all true pairs, the links are judged by that list.
    matches: Links | None
    # The number of pairs that the records could form, or NaN unless all records are known.
    n_possible_pairs: float

    @classmethod
    def of_job(cls, job: Job, truth: Truth, missing: Missing, one_to_one: bool) -> "Sweep":
        """Join a job's pairs to a gold standard that has been read."""
        job = job.beside(truth.tuple_ids)
        return cls.of(join(job, truth, missing), job.scored, one_to_one, truth.matches)

    @classmethod
    def of(
        cls, joined: Joined, pairs: PairTable, one_to_one: bool, matches: PairTable | None = None
    ) -> "Sweep":
        """Code the pairs by the records of `joined`."""
        # Only under one-to-one does the order of tied links matter.
        links = pairs.links if one_to_one else pairs.bare_links
        merging_links = links.finite()
        if one_to_one:
            bits = constraints.source_bits(pairs, one_to_one)
            merging_links = constraints.accepted(merging_links, -np.inf, bits)

        tuple_ids = joined.result.tuple_ids
        label = joined.tuple_gold
        scope = replace(joined.scope, focus=None)
        n_possible_pairs = 0
        if joined.has_all_records:
            n_possible_pairs = scope.pairs_within(np.zeros_like(label), 1)[0]

        if not pairs.tuple_ids.equals(tuple_ids[: len(pairs.tuple_ids)]):
            record: Array = ids.find(pairs.tuple_ids, tuple_ids).astype(np.int32)
            # Dropped records may still join others into a cluster, so they get the next numbers.
            n_dropped = int(np.count_nonzero(record < 0))
            record[record < 0] = len(tuple_ids) + np.arange(n_dropped)
            label = np.pad(label, (0, n_dropped), constant_values=DROPPED)
            if scope.source is not None:
                scope = replace(scope, source=np.pad(scope.source, (0, n_dropped)))
            links = _renumbered(links, record)
            merging_links = _renumbered(merging_links, record)
        return cls(
            pairs=replace(pairs, tuple_ids=pa.nulls(len(pairs.tuple_ids))),
            links=links,
            merging_links=merging_links,
            label=label,
            scope=scope,
            matches=None if matches is None else matches.among(tuple_ids).links,
            n_possible_pairs=n_possible_pairs or np.nan,
        )

    @shown("Sweeping the thresholds")
    def table(self, thresholds: ArrayLike | None, max_thresholds: float = np.inf) -> pd.DataFrame:
        """Score each threshold. By default those are the distinct scores, up to a maximum."""
        if thresholds is not None:
            cuts = np.atleast_1d(thresholds).astype(float)
            self.pairs.check_threshold(cuts)
        merges, n_gold_pairs = self._count_merges()
        is_thinned = False
        if thresholds is None:
            cuts = np.unique(self.links.score)
            is_thinned = len(cuts) > max_thresholds
            if is_thinned:
                cuts = _thin_out(cuts, int(max_thresholds), _best_level(merges, n_gold_pairs))
            self.pairs.check_threshold(cuts)

        columns = _scores("", *merges.at(cuts), n_gold_pairs)
        del merges
        columns |= self._link_columns(cuts, n_gold_pairs)
        table = pd.DataFrame(columns, index=pd.Index(cuts, name="threshold"), copy=False)
        if is_thinned:
            table.attrs["thinned"] = True
        return mark(table, self.scope.describe())

    def _count_merges(self) -> tuple[MergeCounts, int]:
        """Count the pairs that each merge adds, and all true pairs of the gold standard."""
        links, label, scope = self.merging_links, self.label, self.scope
        if scope.labelled is not None:
            a, b, is_match = scope.labelled
            merges = merge_counts.against_labelled_pairs(links, len(label), scope.labelled, scope)
            return merges, scope.weight(a, b)[is_match].sum()
        kept = slice(self._n_kept_records)
        n_gold_pairs = scope.take(kept).pairs_within(label[kept], label.max() + 1).sum()
        return merge_counts.against_clusters(links, label, scope), n_gold_pairs

    def _link_columns(self, cuts: Floats, n_gold_pairs: int) -> dict[str, Array]:
        """Judge the links by themselves, without their closure."""
        label, scope, matches = self.label, self.scope, self.matches
        n_kept = self._n_kept_records
        is_counted = self._mark_links(
            lambda a, b: (scope.weight(a, b) > 0) & (np.maximum(a, b) < n_kept)
        )
        n_links = self._count_links(is_counted, cuts)
        n_judged = n_links
        if matches is not None:
            n_gold_pairs = scope.weight(matches.a, matches.b).sum()
            is_true = is_counted & self._mark_links_among(matches)
        elif scope.labelled is not None:
            # A link that is no labelled pair is neither true nor false.
            labelled = Links(scope.labelled.a, scope.labelled.b, 1.0 * scope.labelled.is_match)
            labelled = labelled.take(scope.weight(labelled.a, labelled.b) > 0)
            n_judged = self._count_links(self._mark_links_among(labelled), cuts)
            is_true = self._mark_links_among(labelled.take(labelled.score == 1))
        else:
            is_true = is_counted & self._mark_links(lambda a, b: label.take(a) == label.take(b))
        scores = _scores("link_", n_judged, self._count_links(is_true, cuts), n_gold_pairs)
        return scores | {"links": n_links, "reduction_ratio": 1 - n_links / self.n_possible_pairs}

    @property
    def _n_kept_records(self) -> int:
        """The number of records that are not dropped. They come before the dropped records."""
        return int(np.count_nonzero(self.label != DROPPED))

    def _mark_links(self, condition: Callable[[Array, Array], Bools]) -> Bools:
        """Mark the links whose two records meet a condition. Batches keep the memory low."""
        is_marked = np.empty(len(self.links.a), dtype=bool)
        for batch in groups.slices(len(is_marked)):
            is_marked[batch] = condition(self.links.a[batch], self.links.b[batch])
        return is_marked

    def _mark_links_among(self, pairs: Links) -> Bools:
        return self._mark_links(lambda a, b: pairs.find(a, b) >= 0)

    def _count_links(self, is_marked: Bools, cuts: Floats) -> Ints:
        """Count the marked links at or above each threshold."""
        score = self.links.score[is_marked]
        score.sort()
        return len(score) - np.searchsorted(score, cuts)


def _renumbered(links: Links, record: Array) -> Links:
    return Links(record[links.a], record[links.b], links.score)


def _scores(prefix: str, n_pairs: Ints, n_true: Ints, n_gold_pairs: int) -> dict[str, Array]:
    """Score `n_pairs` proposed pairs, of which `n_true` are among the gold standard's pairs."""
    return {
        f"{prefix}precision": Shape.RATIO.score(n_true, n_pairs),
        f"{prefix}recall": Shape.RATIO.score(n_true, n_gold_pairs),
        f"{prefix}f1": Shape.RATIO.score(2 * n_true, n_pairs + n_gold_pairs),
    }


def _best_level(merges: MergeCounts, n_gold_pairs: int) -> Floats:
    """Return the lowest threshold with the best F1, as an array that is empty without merges."""
    levels = np.unique(merges.level)
    n_pairs, n_true = merges.at(levels)
    f1 = Shape.RATIO.score(2 * n_true, n_pairs + n_gold_pairs)
    return levels[f1 == f1.max(initial=0)][:1]


def _thin_out(scores: Floats, n_kept: int, best: Floats) -> Floats:
    """Keep an even spread of the sorted distinct scores, and the best score. Warn of that."""
    spread = scores[np.linspace(0, len(scores) - 1, n_kept).astype(int)]
    kept = np.union1d(spread, best)
    rule = f"The pairs have {len(scores):,} distinct scores, and the sweep shows {len(kept):,}"
    fix = (
        "The thresholds shown are spread evenly, and include the one with the best F1. To choose "
        "other thresholds, pass {}."
    )
    warn(DataWarning(rule, fix, [Option("thresholds")]))
    return kept
