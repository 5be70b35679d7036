"""Long lists of pairs of tuples (records), held as one integer for each pair.

With n tuples, the pair whose ids have the ranks i < j gets the *key* i * n + j. Sorting the keys
sorts the pairs by their lower id and then by their higher id. The ids themselves, which may be long
text, are looked up only at the end, when the list becomes a frame.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Ints
from pdeval.arrays.ids import Ids


class PairKeys:
    """Converts between pairs of positions in `tuple_ids` and their keys.

    `by_id` lists the tuples in the order of their ids, for a caller that can sort them faster.
    """

    def __init__(self, tuple_ids: Ids, by_id: Ints | None = None) -> None:
        self._tuple_ids = tuple_ids
        self._tuple_by_rank = ids.order(tuple_ids) if by_id is None else by_id
        self._rank = ids.inverse(self._tuple_by_rank)

    def pack(self, a: Ints, b: Ints) -> Ints:
        """Return each pair's key. The pairs (a, b) and (b, a) get the same key."""
        rank_a, rank_b = self._rank[a], self._rank[b]
        return np.minimum(rank_a, rank_b) * len(self._rank) + np.maximum(rank_a, rank_b)

    def unpack(self, keys: Ints) -> tuple[Ints, Ints]:
        """Return the two tuples of each pair, the one with the lower id first."""
        rank_a, rank_b = np.divmod(keys, len(self._rank))
        return self._tuple_by_rank[rank_a], self._tuple_by_rank[rank_b]

    def columns(self, keys: Ints) -> dict[str, pd.Series]:
        """Return the ids of the pairs, as the columns ``tuple_a`` and ``tuple_b``."""
        columns = {}
        for side, name in enumerate(["tuple_a", "tuple_b"]):
            batches = (self.unpack(keys[batch])[side] for batch in groups.slices(len(keys)))
            columns[name] = take_as_series(self._tuple_ids, batches)
        return columns


def take_as_series(values: Ids, code_batches: Iterable[Ints]) -> pd.Series:
    """Return ``values[codes]`` as a Series. Working in batches avoids holding the text twice."""
    if values.null_count and not ids.is_text(values):
        # pandas would turn integers with gaps into floats, which rounds the large ones.
        integers = pd.arrays.ArrowExtensionArray(values).astype("Int64")
        parts = [pd.Series(integers.take(codes)) for codes in code_batches]
    elif ids.to_series(values[:0]).dtype == object:
        # Before pandas 3, text is Python strings. Converting first lets equal cells share one.
        strings = ids.to_series(values).array
        parts = [pd.Series(strings.take(codes)) for codes in code_batches]
    else:
        parts = [ids.to_series(values.take(codes)) for codes in code_batches]
    return pd.concat(parts, ignore_index=True)
