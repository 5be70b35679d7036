"""The wrong pairs and wrong clusters of the most probable world."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pdeval import limits
from pdeval.analysis.pieces import Pieces
from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Bools, Ints
from pdeval.convert.pair_table import Links, read_pairs, to_links
from pdeval.convert.sides import in_terms_of
from pdeval.errors import DataError, refuse_above, renaming_columns
from pdeval.linking.merge_tree import MergeTree
from pdeval.model import marginals
from pdeval.model.gold import Joined
from pdeval.model.scope import Scope
from pdeval.model.unmatched import IdJoin
from pdeval.scoring.tables import mark

KINDS = ("false", "missed", "unreachable")
_CAUSES = (
    "scored too high",
    "joined through others",
    "never scored",
    "outweighed",
    "scored too low",
)


def pair_errors(joined: Joined, pairs: Any = None) -> pd.DataFrame:
    """List the false pairs and then the missed ones, each with the most confident first."""
    result = joined.result
    false, missed = (x[:, joined.scope.weight(*x) > 0] for x in _wrong_pairs(joined))
    a, b = np.concatenate([false, missed], axis=1)
    prob = marginals.pair_prob(result, a, b)
    kind = np.where(np.arange(len(a)) < false.shape[1], 0, np.where(prob > 0, 1, 2))
    scores = {} if pairs is None else _matchers_view(joined, pairs, a, b, kind == 0)
    table = marginals.pair_frame(result, a, b, kind=kind, prob=prob, **scores)
    doubt = np.where(table["kind"] == 0, -table["prob"], table["prob"]).round(12)
    table = table.iloc[np.lexsort((doubt, table["kind"]))].reset_index(drop=True)
    for name, words in (("kind", KINDS), ("cause", _CAUSES)):
        if name in table:
            table[name] = ids.to_series(pa.array(words).take(table[name].to_numpy()))
    return mark(table, joined.scope.describe())


def _wrong_pairs(joined: Joined) -> list[Ints]:
    """Return the false and the missed pairs, each as two rows of tuples."""
    cluster, gold = joined.most_probable.row_cluster, joined.tuple_gold
    if joined.scope.labelled is not None:
        a, b, true = joined.scope.labelled
        proposed = cluster[a] == cluster[b]
        return [np.array([a[wrong], b[wrong]]) for wrong in (proposed & ~true, true & ~proposed)]
    sides = Pieces(cluster, gold), Pieces(gold, cluster)
    refuse_above(
        limits.OUTPUT_ROWS,
        sum(side.pairs_between(Scope()).sum() for side in sides),
        "This would list {} wrong pairs",
        "Use cluster_errors(gold), which has one row for each wrong cluster.",
    )
    return [side.pairs() for side in sides]


def _matchers_view(
    joined: Joined, pairs: Any, a: Ints, b: Ints, is_false: Bools
) -> dict[str, groups.Array]:
    """Look up the matcher's score for each wrong pair, and the place of its cause in _CAUSES."""
    result, cluster = joined.result, joined.most_probable.row_cluster
    with renaming_columns("In pairs", "Name the columns tuple_a, tuple_b and prob, on any scale."):
        table = read_pairs(pairs, qualified=ids.has_sources(result.tuple_ids))
    table = in_terms_of(result, table)
    named = ids.concat(table.left, table.right).unique()
    position = IdJoin.of(named, result.tuple_ids, "drop").enforce().position
    links = to_links(table, named)
    ends = np.sort(position[np.array([links.a, links.b])], axis=0)
    links = Links(ends[0], ends[1], links.score).take(ends[0] >= 0)
    score = np.append(links.score, np.nan)[links.find(a, b)]
    # The result does not record its threshold. It is the weakest link that its clusters need.
    inside = links.take(cluster[links.a] == cluster[links.b])
    high = score >= MergeTree.of(inside, result.n_tuples).level.min(initial=np.inf)
    cause = np.select([is_false & high, is_false, np.isnan(score), high], [0, 1, 2, 3], 4)
    return {"score": score, "cause": cause}


def cluster_errors(joined: Joined) -> pd.DataFrame:
    """List the merged and the split clusters, by falling number of wrong pairs."""
    if joined.scope.labelled is not None:
        raise DataError(
            "Labelled pairs give no true clusters", "Use errors(gold), which lists pairs."
        )
    by_id = ids.order(joined.result.tuple_ids)
    tuple_ids = joined.result.tuple_ids.take(by_id)
    cluster, gold = (
        pd.factorize(codes[by_id])[0]
        for codes in (joined.most_probable.row_cluster, joined.tuple_gold)
    )
    scope, parts = joined.scope.take(by_id), []
    for kind, pieces in (("merge", Pieces(cluster, gold)), ("split", Pieces(gold, cluster))):
        wrong_pairs = pieces.pairs_between(scope)
        wrong = np.flatnonzero(wrong_pairs)
        columns = {
            "kind": ids.to_series(pa.repeat(kind, len(wrong))),
            "tuple_id": ids.to_series(tuple_ids.take(pieces.first_member[wrong])),
            "size": pieces.size[wrong],
            "parts": pieces.parts[wrong],
            "wrong_pairs": wrong_pairs[wrong],
            "members": pieces.spell(wrong, tuple_ids),
        }
        parts.append(pd.DataFrame(columns))
    table = pd.concat(parts).sort_values("wrong_pairs", ascending=False, kind="stable")
    return mark(table.reset_index(drop=True), joined.scope.describe())
