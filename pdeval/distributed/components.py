"""The sets of records that links connect, each of which can be linked on its own."""

from collections.abc import Callable, Iterable
from itertools import chain

import numpy as np
import pandas as pd

from pdeval import progress
from pdeval.arrays.groups import Array, Bools
from pdeval.distributed.coding import Coded
from pdeval.linking.closure import closure

_PARTS_AT_ONCE = 8


def components_of(
    coded: Coded,
    joins: Callable[[pd.DataFrame], Bools],
    others: Iterable[tuple[Array, Array]] = (),
    added: int = 0,
) -> Array:
    """Label the records by the pairs that `joins` marks, and by `others`, which may name `added`.

    This is the one step that needs a number for every record in one place. The links pass through
    it, a few partitions at a time.
    """
    pairs, what = coded.pairs, "Joining the links"
    batches = (
        links
        for at in progress.track(range(0, len(pairs), _PARTS_AT_ONCE), what)
        for links in coded.engine.each("", _links, pairs[at : at + _PARTS_AT_ONCE], joins=joins)
    )
    with progress.step(what):
        return closure(chain(batches, others), int(coded.starts[-1]) + added).astype(np.int32)


def _links(pairs: pd.DataFrame, joins: Callable[[pd.DataFrame], Bools]) -> tuple[Array, Array]:
    kept = joins(pairs)
    return pairs["a"].to_numpy()[kept].astype(np.int32), pairs["b"].to_numpy()[kept].astype(
        np.int32
    )
