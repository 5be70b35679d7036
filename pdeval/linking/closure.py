"""The transitive closure of links, a batch at a time, in memory that follows the records.

Each record points to a lower one of its cluster, and the lowest to itself. For each link between
two clusters, the higher of their lowest records is pointed to the lowest on offer. A cluster that
outlasts two such rounds has taken in another, so the rounds are few.
"""

from collections.abc import Iterable

import numpy as np

from pdeval.arrays import groups
from pdeval.arrays.groups import Array, Ints


def closure(batches: Iterable[tuple[Array, Array]], n_records: int) -> Ints:
    """Return each record's cluster. Clusters are numbered in the order of their first records.

    Examples
    --------
    >>> closure([(np.array([3]), np.array([1])), (np.array([4]), np.array([3]))], 5)
    array([0, 1, 2, 1, 1])
    """
    lower = np.arange(n_records, dtype=np.int32)
    for a, b in batches:
        while len(a):
            a, b = _lowest(lower, a), _lowest(lower, b)
            apart = np.flatnonzero(a != b)
            a, b = np.minimum(a, b).take(apart), np.maximum(a, b).take(apart)
            np.minimum.at(lower, b, a)
    lowest = _lowest(lower, lower.copy())
    number = np.cumsum(lowest == np.arange(n_records, dtype=np.int32), dtype=np.int32)
    return np.subtract(groups.take(number, lowest), 1, dtype=np.int64)


def _lowest(lower: Array, records: Array) -> Array:
    """Follow the pointers to their ends, and halve the paths on the way."""
    found = groups.take(lower, records)
    rows = np.flatnonzero(groups.take(lower, found) != found)
    records = records.take(rows)
    while len(rows):
        above = found.take(rows)
        found[rows] = lower[above] = lower[records] = reached = lower.take(lower.take(above))
        moving = np.flatnonzero(lower.take(reached) != reached)
        rows, records = rows.take(moving), records.take(moving)
    return found
