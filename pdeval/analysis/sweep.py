"""Scores at every threshold."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Ints
from pdeval.convert.pair_table import Sources, read_pairs, to_links
from pdeval.errors import DataError, Option
from pdeval.linking.merge_tree import MergeTree
from pdeval.model.gold import Gold, encode_gold
from pdeval.model.unmatched import IdJoin, Missing
from pdeval.scoring.formula import Shape

_UNKNOWN = -1


def threshold_sweep(
    pairs: Any,
    gold: Gold,
    *,
    thresholds: ArrayLike | None = None,
    missing: Missing = "raise",
    left: Hashable = None,
    right: Hashable = None,
    prob: Hashable = None,
    sources: Sources = None,
) -> pd.DataFrame:
    """Score the links at or above each threshold, and the clusters that they form.

    True pairs that the matcher never scored count as missed at every threshold.

    Parameters
    ----------
    pairs : pandas.DataFrame or pandas.Series
        Scored pairs, as for `from_pairs`. The score may be on any scale.
    gold : pandas.DataFrame or pandas.Series
        The gold standard. Its records that are in no pair are alone in the result.
    thresholds : array-like, optional
        By default, every distinct score.
    missing : {"raise", "singleton", "drop"}, default "raise"
        What to do with ids of `pairs` that `gold` lacks.
    left, right, prob, sources : optional
        As for `from_pairs`.

    Returns
    -------
    pandas.DataFrame
        Index ``threshold``; ``precision, recall, f1`` of the transitive closure, and
        ``link_precision, link_recall, link_f1`` of the links alone.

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
    truth = encode_gold(gold)
    table = read_pairs(pairs, left, right, prob, sources, ids.has_sources(truth.tuple_ids))
    if table.score is None:
        raise DataError(
            "A sweep needs a score for each pair", "Name its column with {}.", [Option("prob")]
        )
    paired = ids.concat(table.left, table.right).unique()
    join = IdJoin.of(paired, truth.tuple_ids, missing).enforce(pairs_only=True)
    label = np.where(join.scored, join.look_up(truth.row_cluster, truth.n_clusters), _UNKNOWN)

    links = to_links(table, paired)
    links = links.take(np.argsort(-links.score))
    cuts = np.unique(links.score) if thresholds is None else np.atleast_1d(thresholds).astype(float)
    if np.isnan(cuts).any():
        raise ValueError("thresholds must be numbers, not NaN.")
    entered = np.searchsorted(-links.score, -cuts, side="right")
    scored = (label[links.a] != _UNKNOWN) & (label[links.b] != _UNKNOWN)
    tree = MergeTree.of(links, len(label))
    known = None if join.scored.all() else label.clip(max=0)
    gains: dict[str, tuple[Any, Any, Ints]] = {
        "": (tree.gains(label), tree.gains(known), tree.merges_at(cuts)),
        "link_": (scored & (label[links.a] == label[links.b]), scored, entered),
    }
    true_pairs = groups.choose2(truth.cluster_size).sum()
    columns = {}
    for prefix, (*gain, count) in gains.items():
        tp, proposed = (groups.offsets(step)[count] for step in gain)
        columns[f"{prefix}precision"] = Shape.RATIO.score(tp, proposed)
        columns[f"{prefix}recall"] = Shape.RATIO.score(tp, true_pairs)
        columns[f"{prefix}f1"] = Shape.RATIO.score(2 * tp, proposed + true_pairs)
    return pd.DataFrame(columns, index=pd.Index(cuts, name="threshold"))
