"""Long lists of pairs, held as one integer for each pair until they become a frame."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Ints
from pdeval.arrays.ids import Ids


class PairKeys:
    """Keys for the pairs of some tuples. They sort by the lower id, and then by the higher."""

    def __init__(self, tuple_ids: Ids) -> None:
        self._tuple_ids = tuple_ids
        self._by_id = ids.order(tuple_ids)
        self._place = ids.inverse(self._by_id)

    def pack(self, a: Ints, b: Ints) -> Ints:
        """Return each pair's key, whichever way round it is."""
        a, b = self._place[a], self._place[b]
        return np.minimum(a, b) * len(self._place) + np.maximum(a, b)

    def unpack(self, keys: Ints) -> tuple[Ints, Ints]:
        """Return the tuples of each pair, the one with the lower id first."""
        a, b = np.divmod(keys, len(self._place))
        return self._by_id[a], self._by_id[b]

    def columns(self, keys: Ints) -> dict[str, pd.Series]:
        """Spell keys as the columns ``tuple_a`` and ``tuple_b``."""
        return {
            name: spell(
                self._tuple_ids,
                (self.unpack(keys[part])[side] for part in groups.slices(len(keys))),
            )
            for side, name in enumerate(["tuple_a", "tuple_b"])
        }


def spell(words: Ids, codes: Iterable[Ints]) -> pd.Series:
    """Look up codes, a batch at a time: text is then never held twice."""
    if ids.to_series(words[:0]).dtype == object:
        # Before pandas 3, equal cells can share one Python string.
        known = ids.to_series(words).array
        return pd.concat([pd.Series(known.take(batch)) for batch in codes], ignore_index=True)
    return pd.concat([ids.to_series(ids.take(words, batch)) for batch in codes], ignore_index=True)
