"""The wrong pairs and wrong clusters of the most probable world."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdeval import limits
from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Ints
from pdeval.arrays.ids import Ids
from pdeval.errors import refuse_above
from pdeval.model import marginals
from pdeval.model.gold import Joined

KINDS = ("false", "missed", "unreachable")
_SHOWN_PARTS, _SHOWN_MEMBERS = 6, 4


def pair_errors(joined: Joined) -> pd.DataFrame:
    """List the false pairs and then the missed ones, each with the most confident first."""
    result = joined.result
    cluster, gold = joined.most_probable.row_cluster, joined.tuple_gold
    sides = _Pieces(cluster, gold), _Pieces(gold, cluster)
    refuse_above(
        limits.OUTPUT_ROWS,
        sum(side.wrong_pairs.sum() for side in sides),
        "This would list {} wrong pairs",
        "Use cluster_errors(gold), which has one row for each wrong cluster.",
    )
    false, missed = (side.pairs() for side in sides)
    a, b = np.concatenate([false, missed], axis=1)
    prob = marginals.pair_prob(result, a, b)
    kind = np.where(np.arange(len(a)) < false.shape[1], 0, np.where(prob > 0, 1, 2))
    table = marginals.pair_frame(result, a, b, kind=kind, prob=prob)
    doubt = np.where(table["kind"] == 0, -table["prob"], table["prob"]).round(12)
    table = table.iloc[np.lexsort((doubt, table["kind"]))].reset_index(drop=True)
    return table.assign(kind=ids.to_series(pa.array(KINDS).take(table["kind"].to_numpy())))


def cluster_errors(joined: Joined) -> pd.DataFrame:
    """List the merged and the split clusters, by falling number of wrong pairs."""
    by_id = ids.order(joined.result.tuple_ids)
    tuple_ids = joined.result.tuple_ids.take(by_id)
    cluster, gold = (
        pd.factorize(codes[by_id])[0]
        for codes in (joined.most_probable.row_cluster, joined.tuple_gold)
    )
    parts = [
        _Pieces(cluster, gold).describe("merge", tuple_ids),
        _Pieces(gold, cluster).describe("split", tuple_ids),
    ]
    table = pd.concat(parts)
    return table.sort_values("wrong_pairs", ascending=False, kind="stable", ignore_index=True)


class _Pieces:
    """The clusters of one side, cut into pieces by the other."""

    def __init__(self, whole: Ints, other: Ints) -> None:
        piece, self.piece_whole, _ = groups.nested_codes(whole, other)
        self.piece, self.members = groups.sort_with_order(piece)
        self.size, self.piece_size = np.bincount(whole), np.bincount(piece)
        kept = groups.sum_by(self.piece_whole, groups.choose2(self.piece_size), len(self.size))
        self.wrong_pairs = groups.choose2(self.size) - kept

    def pairs(self) -> Ints:
        """List the pairs between different pieces of a cluster, as two rows of tuples."""
        # Members are sorted by piece, so each pairs with the rest of its cluster after its piece.
        piece_end = groups.offsets(self.piece_size)[1:][self.piece]
        later = groups.offsets(self.size)[1:][self.piece_whole[self.piece]] - piece_end
        return self.members[np.array([groups.owners(later), groups.ranges(piece_end, later)])]

    def describe(self, kind: str, tuple_ids: Ids) -> pd.DataFrame:
        """Give each cluster of several pieces a row, with its largest pieces spelled out."""
        wrong = np.flatnonzero(self.wrong_pairs)
        parts = np.bincount(self.piece_whole)
        start = groups.offsets(self.piece_size)[:-1]
        by_size = np.lexsort((-self.piece_size, self.piece_whole))
        shown = by_size[
            groups.ranges(groups.offsets(parts)[wrong], parts[wrong].clip(max=_SHOWN_PARTS))
        ]
        members = self.members[
            groups.ranges(start[shown], self.piece_size[shown].clip(max=_SHOWN_MEMBERS))
        ]
        pieces = _join(tuple_ids.take(members), self.piece_size[shown], _SHOWN_MEMBERS, ", ")
        lowest = groups.min_by(self.piece_whole, self.members[start], len(self.size))
        return pd.DataFrame(
            {
                "kind": ids.to_series(pa.repeat(kind, len(wrong))),
                "tuple_id": ids.to_series(tuple_ids.take(lowest[wrong])),
                "size": self.size[wrong],
                "parts": parts[wrong],
                "wrong_pairs": self.wrong_pairs[wrong],
                "members": ids.to_series(_join(pieces, parts[wrong], _SHOWN_PARTS, " | ")),
            }
        )


def _join(words: Ids, sizes: Ints, shown: int, separator: str) -> Ids:
    """Join the first `shown` words of each group, and mark the groups that have more."""
    lists = pa.LargeListArray.from_arrays(
        groups.offsets(sizes.clip(max=shown)), words.cast(ids.TEXT)
    )
    joined = pc.binary_join(lists, pa.scalar(separator, ids.TEXT))
    longer = pc.binary_join_element_wise(
        joined, *(pa.scalar(s, ids.TEXT) for s in ("...", separator))
    )
    return pc.if_else(sizes > shown, longer, joined)
