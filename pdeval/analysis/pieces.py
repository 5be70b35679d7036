"""Clusters, cut into pieces by another clustering."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Ints
from pdeval.arrays.ids import Ids
from pdeval.model.scope import Scope

_SHOWN_PARTS, _SHOWN_MEMBERS = 6, 4


class Pieces:
    """The clusters `whole`, cut along `other`. Each has a `size`, `parts` and a `first_member`."""

    def __init__(self, whole: Ints, other: Ints) -> None:
        self._whole = whole
        self._piece, self._piece_whole, _ = groups.nested_codes(whole, other)
        self._piece_size = np.bincount(self._piece)
        self._members = groups.sort_with_order(self._piece)[1]
        self.size, self.parts = np.bincount(whole), np.bincount(self._piece_whole)
        self.first_member = groups.first_by(whole, len(self.size))

    def pairs_between(self, scope: Scope) -> Ints:
        """Count, for each cluster, the pairs of a scope that lie between its pieces."""
        kept = scope.pairs_within(self._piece, len(self._piece_size))
        within = scope.pairs_within(self._whole, len(self.size))
        return within - groups.sum_by(self._piece_whole, kept, len(self.size))

    def pairs(self) -> Iterator[tuple[Ints, Ints]]:
        """List the pairs between different pieces of a cluster, in batches."""
        # Members are sorted by piece, so each pairs with the rest of its cluster after its piece.
        piece = self._piece[self._members]
        piece_end = groups.offsets(self._piece_size)[1:][piece]
        later = groups.offsets(self.size)[1:][self._piece_whole[piece]] - piece_end
        for a, b in groups.ranges_in_batches(piece_end, later):
            yield self._members[a], self._members[b]

    def spell(self, which: Ints, words: Ids) -> pd.Series:
        """Write some clusters as a few words, one for each tuple, from their largest pieces."""
        parts, by_size = self.parts[which], np.lexsort((-self._piece_size, self._piece_whole))
        shown = by_size[
            groups.ranges(groups.offsets(self.parts)[which], parts.clip(max=_SHOWN_PARTS))
        ]
        start, sizes = groups.offsets(self._piece_size)[shown], self._piece_size[shown]
        members = self._members[groups.ranges(start, sizes.clip(max=_SHOWN_MEMBERS))]
        pieces = _join(words.take(members), sizes, _SHOWN_MEMBERS, ", ")
        return ids.to_series(_join(pieces, parts, _SHOWN_PARTS, " | "))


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
