"""Group-by kernels over integer codes.

A *code* is a number from 0 up that stands for an id or a group, so it can index an array.
Consecutive groups are given by their sizes: ``[2, 3]`` means positions 0 and 1, then 2, 3 and 4.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse import csgraph

from pdeval.arrays import threads

Ints = NDArray[np.int64]
Floats = NDArray[np.float64]
Bools = NDArray[np.bool_]
Hashes = NDArray[np.uint64]
Array = NDArray[Any]
Count = int | np.integer[Any]

# A lookup table of up to this many slots per value is faster than a sort.
_TABLE_SLOTS = 4
# Long lists are built in parts of this size, so that the temporary arrays stay small.
BATCH = 1_000_000
# Shorter work is done before threads have paid for their start.
_THREADED = 300_000


def _in_parts(work: Callable[[slice], object], count: int) -> None:
    if count > _THREADED:
        threads.in_parts(work, count)
    else:
        work(slice(0, count))


def take(values: Array, rows: Array) -> Array:
    """Return ``values[rows]``, on all cores."""
    if len(rows) <= _THREADED:
        return values.take(rows)
    taken = np.empty(len(rows), dtype=values.dtype)
    threads.in_parts(lambda part: np.copyto(taken[part], values.take(rows[part])), len(rows))
    return taken


def sort_in_place(values: Array) -> None:
    """Sort the lower and the upper half on a core each."""
    if len(values) <= _THREADED:
        values.sort()
        return
    values.partition(middle := len(values) // 2)
    threads.each(np.ndarray.sort, [values[:middle], values[middle:]])


def sort_with_order(values: Ints) -> tuple[Ints, Ints]:
    """Return the sorted values and the stable order that sorts them."""
    if all((some[1:] >= some[:-1]).all() for some in (values[:100], values)):
        return values, np.arange(len(values))
    low, bits = int(values.min()), len(values).bit_length()
    dropped = max((int(values.max()) - low).bit_length() + bits - 63, 0)
    packed, order = np.empty(len(values), dtype=np.int64), np.empty(len(values), dtype=np.int64)

    # Sorting values that carry their position is several times faster than argsort.
    def pack(part: slice) -> None:
        own = np.right_shift(values[part], dropped, out=packed[part])
        own -= low >> dropped
        own <<= bits
        own |= np.arange(part.start, part.stop)

    def unpack(part: slice) -> None:
        own = packed[part]
        np.bitwise_and(own, (1 << bits) - 1, out=order[part])
        own >>= bits
        own += low >> dropped

    _in_parts(pack, len(values))
    sort_in_place(packed.view(np.uint64))
    _in_parts(unpack, len(values))
    if not dropped:
        return packed, order
    # Their last bits had to make room, so a few runs that tie in the others may be out of order.
    values = take(values, order)
    tied = packed[1:][values[1:] < values[:-1]]
    tied = tied[run_starts(tied)]
    first = np.searchsorted(packed, tied)
    sizes = np.searchsorted(packed, tied, side="right") - first
    loose = ranges(first, sizes)
    last_bits = values[loose].astype(np.int64) & ((1 << dropped) - 1)
    settled = loose[sort_with_order(owners(sizes) << dropped | last_bits)[1]]
    values[loose], order[loose] = values[settled], order[settled]
    return values, order


def run_starts(values: Array) -> Bools:
    """Mark each value that differs from the one before it."""
    starts = np.ones(len(values), dtype=bool)
    np.not_equal(values[1:], values[:-1], out=starts[1:])
    return starts


def dense_codes(values: Ints) -> tuple[Ints, Ints]:
    """Return codes from 0 up in order of value, and the distinct values."""
    if len(values) == 0:
        return values, values
    low, high = int(values.min()), int(values.max())
    if high - low < _TABLE_SLOTS * len(values):
        shifted = values - low if low else values
        present = np.zeros(high - low + 1, dtype=bool)
        present[shifted] = True
        distinct = np.flatnonzero(present)
        if len(distinct) == len(present):
            return shifted, distinct + low
        table = np.empty(len(present), dtype=np.int64)
        table[distinct] = np.arange(len(distinct))
        return take(table, shifted), distinct + low
    ordered, order = sort_with_order(values)
    starts = run_starts(ordered)
    codes = np.empty(len(values), dtype=np.int64)
    distinct = ordered.compress(starts)
    starts[0] = False
    codes[order] = np.cumsum(starts)
    return codes, distinct


def nested_codes(outer: Ints, inner: Ints) -> tuple[Ints, Ints, Ints]:
    """Code the distinct (outer, inner) pairs in order; also return each pair's two parts.

    Examples
    --------
    >>> nested_codes(np.array([1, 0, 1]), np.array([5, 7, 5]))
    (array([1, 0, 1]), array([0, 1]), array([7, 5]))
    """
    width = int(inner.max(initial=0)) + 1
    keys = outer * width
    keys += inner
    codes, keys = dense_codes(keys)
    key_outer = keys // width
    return codes, key_outer, keys - key_outer * width


def joint_codes(labelings: Sequence[Ints]) -> Ints:
    """Give items the same code if they agree in all of several arrays of codes."""
    return reduce(lambda joint, labels: nested_codes(joint, labels)[0], labelings)


def count_pairs(outer: Ints, inner: Ints) -> tuple[Ints, Ints, Ints]:
    """Return the distinct (outer, inner) pairs in order, and how often each occurs."""
    bits = int(inner.max(initial=0)).bit_length()
    keys = outer << bits
    keys |= inner
    sort_in_place(keys)
    starts = np.flatnonzero(run_starts(keys))
    distinct = keys[starts]
    return distinct >> bits, distinct & ((1 << bits) - 1), np.diff(starts, append=len(keys))


def offsets(sizes: Ints) -> Ints:
    """Return where each of these consecutive groups starts, and then the total.

    Examples
    --------
    >>> offsets(np.array([2, 3]))
    array([0, 2, 5])
    """
    starts = np.zeros(len(sizes) + 1, dtype=np.int64)
    np.cumsum(sizes, out=starts[1:])
    return starts


def owners(sizes: Ints) -> Ints:
    """Return the group of each member of consecutive groups.

    Examples
    --------
    >>> owners(np.array([2, 3]))
    array([0, 0, 1, 1, 1])
    """
    return np.repeat(np.arange(len(sizes)), sizes)


def ranges(starts: Ints | int, sizes: Ints) -> Ints:
    """Concatenate ``arange(start, start + size)`` for each group.

    Examples
    --------
    >>> ranges(np.array([10, 20]), np.array([2, 3]))
    array([10, 11, 20, 21, 22])
    """
    bounds = offsets(sizes)
    members = np.repeat(starts - bounds[:-1], sizes)
    members += np.arange(bounds[-1])
    return members


def places(group: Ints) -> Ints:
    """Return each member's place within its group.

    Examples
    --------
    >>> places(np.array([1, 0, 1]))
    array([0, 0, 1])
    """
    place = np.empty(len(group), dtype=np.int64)
    place[sort_with_order(group)[1]] = ranges(0, np.bincount(group))
    return place


def sum_by(group: Ints, values: Array, count: Count) -> Array:
    """Sum by group in the values' own type, so that integers stay exact."""
    sums = np.zeros(count, dtype=values.dtype)
    np.add.at(sums, group, values)
    return sums


def first_by(group: Ints, count: Count) -> Ints:
    """Return the first position of each group."""
    first = np.full(count, len(group))
    np.minimum.at(first, group, np.arange(len(group)))
    return first


def max_by(group: Ints, values: Array, count: Count) -> Array:
    """Return each group's largest value; an empty group gets the smallest of all, or 0."""
    largest = np.full(count, values.min(initial=0))
    np.maximum.at(largest, group, values)
    return largest


def min_by(group: Ints, values: Array, count: Count) -> Array:
    """Return each group's smallest value; an empty group gets the largest of all, or 0."""
    return -max_by(group, -values, count)


def argmax_by(group: Ints, values: Array, count: Count) -> Ints:
    """Return the first position of each group's largest value. No group may be empty."""
    at_top = np.flatnonzero(values == max_by(group, values, count)[group])
    return at_top[first_by(group[at_top], count)]


def choose2(sizes: Ints) -> Ints:
    """Count the pairs within groups of these sizes."""
    return (sizes * (sizes - 1)) >> 1


def count_mates(labelings: Sequence[Ints], unlike: Ints | None = None) -> Ints:
    """Count, for each item, the others that share all its labels and differ from it in `unlike`.

    Examples
    --------
    >>> count_mates([np.array([0, 0, 0, 1])], unlike=np.array([0, 1, 1, 1]))
    array([2, 1, 1, 0])
    """
    codes = joint_codes(labelings)
    alike = np.bincount(codes)[codes]
    return alike - 1 if unlike is None else alike - 1 - count_mates([codes, unlike])


def divided(group: Ints, values: Array) -> Bools:
    """Mark the groups whose members differ in their values."""
    one_of = np.empty(group.max(initial=-1) + 1, dtype=values.dtype)
    one_of[group] = values
    marks = np.zeros(len(one_of), dtype=bool)

    def mark(part: slice) -> None:
        marks[group[part][one_of.take(group[part]) != values[part]]] = True

    _in_parts(mark, len(group))
    return marks


def pairs_within(sizes: Ints) -> tuple[Ints, Ints]:
    """List the pairs of positions, lower first, within each of consecutive groups."""
    members = np.arange(sizes.sum())
    later = np.repeat(offsets(sizes)[1:], sizes) - members - 1
    return np.repeat(members, later), ranges(members + 1, later)


def components(a: Ints, b: Ints, count: Count) -> Ints:
    """Label the connected components of a graph of `count` nodes with edges (a, b)."""
    graph = sparse.coo_matrix((np.ones(len(a), dtype=bool), (a, b)), shape=(count, count))
    return csgraph.connected_components(graph, directed=False)[1].astype(np.int64)


def batches(costs: Array, budget: float) -> Iterator[slice]:
    """Cut a sequence into slices that each cost about `budget`, or hold one dearer item."""
    starts = np.flatnonzero(run_starts((np.cumsum(costs) - costs) // budget)).tolist()
    return map(slice, starts, [*starts[1:], len(costs)])


def ranges_in_batches(starts: Ints, sizes: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Yield the `owners` and the `ranges` of groups, about BATCH members at a time."""
    for batch in batches(sizes, BATCH):
        yield batch.start + owners(sizes[batch]), ranges(starts[batch], sizes[batch])


def slices(count: int) -> list[slice]:
    """Cut `count` positions into at least one slice of BATCH."""
    return [slice(start, start + BATCH) for start in range(0, max(count, 1), BATCH)]


def scramble(values: Ints | Hashes, salt: int = 0) -> Hashes:
    """Hash integers, so that a sum of hashes can stand for a set."""
    # Multiplying carries low bits up, and shifting brings high bits down, as in SplitMix64.
    hashes = values.view(np.uint64) + np.uint64((salt + 1) * 0x9E3779B97F4A7C15 % 2**64)
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
        hashes ^= hashes >> np.uint64(30)
        hashes *= np.uint64(multiplier)
    hashes ^= hashes >> np.uint64(31)
    return hashes


def hash_codes(hashes: Hashes) -> tuple[Ints, int]:
    """Code equal hashes alike, and count the distinct ones."""
    codes, distinct = dense_codes(hashes.view(np.int64))
    return codes, len(distinct)
