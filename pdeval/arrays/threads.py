"""Work in parts, on all cores. NumPy and Arrow release Python's lock while they compute."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import pyarrow as pa

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

# Small enough that a part's temporary arrays stay in the processor's cache.
PART = 1 << 16
# With more rows, two steps at the same time would set the peak of memory.
_SIDE_BY_SIDE = 10_000_000


def each(work: Callable[[Item], Outcome], items: Iterable[Item]) -> list[Outcome]:
    """Do some work for each item. `pyarrow.set_cpu_count` limits the threads."""
    items = list(items)
    if len(items) < 2 or pa.cpu_count() < 2:
        return [*map(work, items)]
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        return [*pool.map(work, items)]


def parts(count: int) -> list[slice]:
    """Cut `count` positions into slices of PART."""
    return [slice(start, min(start + PART, count)) for start in range(0, count, PART)]


def in_parts(work: Callable[[slice], Outcome], count: int) -> list[Outcome]:
    """Do some work for each slice of `count` positions."""
    return each(work, parts(count))


def side_by_side(rows: int, *steps: Callable[[], Any]) -> list[Any]:
    """Do some steps on so many rows, at once where that pays. The first step's error wins."""
    run = each if PART < rows < _SIDE_BY_SIDE else map
    return [*run(lambda step: step(), steps)]


def ahead(items: Iterator[Item]) -> Iterator[Item]:
    """Fetch the next item while the caller works on this one. No item may be None."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item
