"""Scores at every threshold."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.sparse import csgraph

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Ints
from pdeval.convert.pair_table import Links, Sources, read_pairs, to_links
from pdeval.errors import DataError, Option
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
    gains: dict[str, tuple[Any, Any]] = {
        "": _closure_gains(links, label),
        "link_": (scored & (label[links.a] == label[links.b]), scored),
    }
    true_pairs = groups.choose2(truth.cluster_size).sum()
    columns = {}
    for prefix, gain in gains.items():
        tp, proposed = (groups.offsets(step)[entered] for step in gain)
        columns[f"{prefix}precision"] = Shape.RATIO.score(tp, proposed)
        columns[f"{prefix}recall"] = Shape.RATIO.score(tp, true_pairs)
        columns[f"{prefix}f1"] = Shape.RATIO.score(2 * tp, proposed + true_pairs)
    return pd.DataFrame(columns, index=pd.Index(cuts, name="threshold"))


def _closure_gains(links: Links, label: Ints) -> tuple[Ints, Ints]:
    """Return the true pairs and all pairs that each link adds to the closure of those before."""
    true, proposed = np.zeros((2, len(links.a)), dtype=np.int64)
    if len(links.a) == 0:
        return true, proposed
    # Only the links of the spanning forest merge anything: fewer than there are records.
    turn = np.arange(1.0, len(links.a) + 1)
    graph = sparse.csr_matrix((turn, (links.a, links.b)), shape=(len(label), len(label)))
    merges = np.sort(csgraph.minimum_spanning_tree(graph).data).astype(np.int64) - 1

    # Each merge depends on those before it, so this is the one pass that is a loop.
    parent, size = list(range(len(label))), (label != _UNKNOWN).astype(int).tolist()
    entities = [{} if entity == _UNKNOWN else {entity: 1} for entity in label.tolist()]
    gains = []
    for a, b in zip(links.a[merges].tolist(), links.b[merges].tolist(), strict=True):
        while parent[a] != a:
            parent[a] = parent[parent[a]]
            a = parent[a]
        while parent[b] != b:
            parent[b] = parent[parent[b]]
            b = parent[b]
        if size[a] < size[b]:
            a, b = b, a
        joined, larger = 0, entities[a]
        for entity, count in entities[b].items():
            there = larger.get(entity, 0)
            joined += there * count
            larger[entity] = there + count
        gains.append((joined, size[a] * size[b]))
        parent[b] = a
        size[a] += size[b]
    true[merges], proposed[merges] = np.array(gains).T
    return true, proposed
