"""`errors` and `cluster_errors`: what a result's most probable world (clustering) gets wrong.

A wrong pair is *false* if that world joins it and the gold standard does not. A true pair that the
world does not join is *missed*, or *unreachable* if no world of the result joins it. A wrong
cluster is a *merge* of several entities, or an entity that is *split* over several clusters.

There may be tens of millions of wrong pairs. So each is held as one integer key, and the work is
done in batches.
"""

from collections.abc import Iterable, Mapping
from itertools import chain

import numpy as np
import pandas as pd
import pyarrow as pa

from pdeval import limits
from pdeval.analysis.matcher_scores import CAUSES, MatcherScores
from pdeval.analysis.pieces import Pieces
from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Array, Floats, Ints
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError, refuse_above
from pdeval.inputs.pair_table import PairTable
from pdeval.model import marginals
from pdeval.model.joined import Joined
from pdeval.model.pair_keys import PairKeys, take_as_series
from pdeval.model.scope import Scope
from pdeval.scoring.tables import mark

KINDS = ("false", "missed", "unreachable")
_FALSE, _MISSED, _UNREACHABLE = range(len(KINDS))
# Probabilities that agree to this many decimals are equal, so that rounding noise orders no pairs.
_DECIMALS = 12


def pair_errors(
    joined: Joined, pairs: PairTable | None, labels: Mapping[str, tuple[Ids, Ids]]
) -> pd.DataFrame:
    """List the wrong pairs. With the matcher's `pairs`, add each one's score and cause.

    `labels` has some ids and their labels under each name, which becomes a column for each side.
    """
    pair_keys = PairKeys(joined.result.tuple_ids, _wrong_records_by_id(joined))
    scores = None if pairs is None else MatcherScores.of(joined.most_probable, pairs)
    keys, prob, kind = _sorted_wrong_pairs(joined, pair_keys)
    batches = groups.slices(len(keys))
    if scores is not None:
        score = np.empty(len(keys))
        cause = np.empty(len(keys), dtype=np.int8)
        for batch in batches:
            a, b = pair_keys.unpack(keys[batch])
            score[batch], cause[batch] = scores.explain(a, b, kind[batch] == _FALSE)
    columns = pair_keys.columns(keys)
    label_columns = {}
    for name, (labelled_ids, label) in labels.items():
        row = ids.find(joined.result.tuple_ids, labelled_ids)
        tuple_label = label.take(pa.array(row, mask=row < 0))
        for side, suffix in enumerate("ab"):
            records = (pair_keys.unpack(keys[batch])[side] for batch in batches)
            label_columns[f"{name}_{suffix}"] = take_as_series(tuple_label, records)
    del keys
    columns["kind"] = take_as_series(pa.array(KINDS), (kind[batch] for batch in batches))
    columns["prob"] = prob
    if scores is not None:
        columns["score"] = score
        columns["cause"] = take_as_series(pa.array(CAUSES), (cause[batch] for batch in batches))
    return mark(pd.DataFrame(columns | label_columns, copy=False), joined.scope.describe())


def _wrong_records_by_id(joined: Joined) -> Ints:
    """List the records that may be in an error in the order of their ids, and then all others."""
    tuple_ids = joined.result.tuple_ids
    if joined.scope.labelled is not None:
        return ids.order(tuple_ids)
    cluster, gold = joined.most_probable.row_cluster, joined.tuple_gold
    is_wrong = groups.divided(cluster, gold)[cluster] | groups.divided(gold, cluster)[gold]
    wrong = np.flatnonzero(is_wrong)
    return np.append(wrong[ids.order(tuple_ids.take(wrong))], np.flatnonzero(~is_wrong))


def _sorted_wrong_pairs(joined: Joined, pair_keys: PairKeys) -> tuple[Ints, Floats, Array]:
    """Return each wrong pair's key, probability and kind.

    False pairs come first, from the most probable down. Missed pairs follow, from the least
    probable up, and then unreachable pairs. Equally probable pairs are in the order of their ids.
    """
    batches, n_false, n_missed = _wrong_pairs(joined)
    keys = np.empty(n_false + n_missed, dtype=np.int64)
    n_filled = 0
    for a, b in batches:
        is_counted = joined.scope.weight(a, b) > 0
        batch_keys = pair_keys.pack(a[is_counted], b[is_counted])
        keys[n_filled : n_filled + len(batch_keys)] = batch_keys
        n_filled += len(batch_keys)

    prob = np.empty(len(keys))
    for rows, direction in ((slice(n_false), -1), (slice(n_false, None), 1)):
        # These are views, so the two kinds are sorted in place.
        kind_keys, kind_prob = keys[rows], prob[rows]
        kind_keys.sort()
        for batch in groups.slices(len(kind_keys)):
            a, b = pair_keys.unpack(kind_keys[batch])
            kind_prob[batch] = marginals.pair_prob(joined.result, a, b)
        sort_value = (direction * kind_prob).round(_DECIMALS)
        sort_value[kind_prob == 0] = np.inf
        order = np.argsort(sort_value, kind="stable")
        del sort_value
        kind_keys[:] = kind_keys[order]
        kind_prob[:] = kind_prob[order]

    kind = np.full(len(keys), _MISSED, dtype=np.int8)
    kind[prob == 0] = _UNREACHABLE
    kind[:n_false] = _FALSE
    return keys, prob, kind


def _wrong_pairs(joined: Joined) -> tuple[Iterable[tuple[Ints, Ints]], int, int]:
    """Return batches of the false and then the missed pairs, and how many of each are in scope.

    The batches may also hold pairs that are not in the scope.
    """
    cluster, gold, scope = joined.most_probable.row_cluster, joined.tuple_gold, joined.scope
    if scope.labelled is not None:
        a, b, is_match = scope.labelled
        is_counted = scope.weight(a, b) > 0
        is_joined = cluster[a] == cluster[b]
        false = np.flatnonzero(is_counted & is_joined & ~is_match)
        missed = np.flatnonzero(is_counted & is_match & ~is_joined)
        return [(a[false], b[false]), (a[missed], b[missed])], len(false), len(missed)
    merged, split = Pieces(cluster, gold), Pieces(gold, cluster)
    refuse_above(
        limits.OUTPUT_ROWS,
        merged.pairs_between(Scope()).sum() + split.pairs_between(Scope()).sum(),
        "This would list {} wrong pairs",
        "Use cluster_errors(gold), which has one row for each wrong cluster.",
    )
    n_false = int(merged.pairs_between(scope).sum())
    n_missed = int(split.pairs_between(scope).sum())
    return chain(merged.pairs(), split.pairs()), n_false, n_missed


def cluster_errors(joined: Joined) -> pd.DataFrame:
    """List the merged and the split clusters, by falling number of wrong pairs."""
    if joined.scope.labelled is not None:
        raise DataError(
            "The gold standard is labelled pairs, which give no true clusters",
            "Use errors(gold), which lists pairs.",
        )
    # Numbering records and clusters in the order of the ids makes the order of the rows irrelevant.
    by_id = _wrong_records_by_id(joined)
    tuple_ids = joined.result.tuple_ids.take(by_id)
    cluster = pd.factorize(joined.most_probable.row_cluster[by_id])[0]
    gold = pd.factorize(joined.tuple_gold[by_id])[0]
    scope = joined.scope.take(by_id)

    tables = []
    for kind, pieces in (("merge", Pieces(cluster, gold)), ("split", Pieces(gold, cluster))):
        n_wrong_pairs = pieces.pairs_between(scope)
        wrong = np.flatnonzero(n_wrong_pairs)
        columns = {
            "kind": ids.to_series(pa.repeat(kind, len(wrong))),
            "tuple_id": ids.to_series(tuple_ids.take(pieces.first_member[wrong])),
            "size": pieces.size[wrong],
            "parts": pieces.n_pieces[wrong],
            "wrong_pairs": n_wrong_pairs[wrong],
            "members": pieces.describe(wrong, tuple_ids),
        }
        tables.append(pd.DataFrame(columns))
    table = pd.concat(tables).sort_values("wrong_pairs", ascending=False, kind="stable")
    return mark(table.reset_index(drop=True), joined.scope.describe())
