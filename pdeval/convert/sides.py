"""Whether the two id columns of a table of pairs are of one table, or of two."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Bools, Ints
from pdeval.arrays.ids import Ids
from pdeval.convert.pair_table import PairTable
from pdeval.errors import DataError, Option
from pdeval.model.most_probable import most_probable_world
from pdeval.model.result import Result

_ADD_SOURCES = "Give the pairs that lack them the columns source_dataset_l and source_dataset_r."
# Names of sources that say which side is which.
LEFT_AND_RIGHT = {("a", "b"), ("l", "r"), ("left", "right"), ("ltable", "rtable")}


def refuse_two_tables(table: PairTable, fix: str | None = None) -> None:
    """Refuse pairs that seem to link two tables whose ids collide.

    Read as one table, the left 7 and the right 7 would be one record, and the links would chain.
    """
    if table.origin == "sources" or not len(table.left) or ids.has_sources(table.left):
        return
    if table.origin != "two tables" and _has_one_direction(table):
        return
    codes, distinct = ids.encode(ids.concat(table.left, table.right))
    a, b = codes.reshape(2, -1)
    on_both = np.intersect1d(a, b)
    if len(on_both) and (table.origin == "two tables" or _look_like_two(a, b, len(on_both))):
        options = [] if fix else [Option("sources", ("a", "b")), Option("sources", False)]
        raise DataError(
            "These pairs seem to link two tables that are numbered alike, so an id on both sides "
            "may be two records",
            fix or "If so, pass {}. If both columns are ids of one table, pass {}.",
            options,
            noun="id",
            offenders=distinct.take(on_both).sort(),
        )


def _has_one_direction(table: PairTable) -> bool:
    """Tell whether the lower id always has the same side, as matchers write one table's pairs."""
    for a, b in (
        (table.left, table.right),
        (table.left.cast(ids.TEXT), table.right.cast(ids.TEXT)),
    ):
        lower, higher = pc.less(a, b).true_count, pc.greater(a, b).true_count
        if min(lower, higher) == 0 and lower + higher > len(a) / 2:
            return True
    return False


def _look_like_two(a: Ints, b: Ints, on_both: int) -> bool:
    """In one table, an id of several pairs is as likely to repeat its side as to change it."""
    _, a, b = groups.nested_codes(a, b)
    width = max(a.max(), b.max()) + 1
    repeats = 2 * len(a) - len(np.unique(a)) - len(np.unique(b))
    # Among many pairs, a smaller share on both sides is already no accident.
    if on_both <= 3 * (repeats + 1) or on_both < (0.6 if len(a) < 100 else 0.2) * len(a):
        return False
    # One table's pairs may be listed both ways, or form a single chain.
    both_ways = np.isin(a * width + b, b * width + a) & (a != b)
    one_chain = width == len(a) + 1 and not groups.components(a, b, width).any()
    return not (both_ways.mean() > 0.5 or one_chain)


def in_terms_of(result: Result, table: PairTable) -> PairTable:
    """Give pairs without sources those of a result that links two tables."""

    def are_linked(a: Ints, b: Ints) -> Bools:
        cluster = most_probable_world(result).row_cluster
        return cluster[a] == cluster[b]

    return with_sources(table, result.tuple_ids, are_linked)


def with_sources(
    table: PairTable, tuple_ids: Ids, are_linked: Callable[[Ints, Ints], Bools]
) -> PairTable:
    """Give pairs without sources the two of `tuple_ids`, the way round that the evidence shows."""
    if not len(table.left) or ids.has_sources(table.left):
        return table
    if (found := ids.sources(tuple_ids)) is None:
        return table
    if len(found[1]) != 2:
        raise DataError("The result's ids name their sources, and these pairs do not", _ADD_SOURCES)
    sources, ways = sorted(found[1]), []
    for order in (sources, sources[::-1]):
        left, right = (
            ids.qualify(pa.repeat(name, len(side)), side)
            for name, side in zip(order, (table.left, table.right), strict=True)
        )
        ways.append(replace(table, left=left, right=right, origin="sources"))
    # Each array has a row for each way round.
    a = np.stack([ids.find(way.left, tuple_ids) for way in ways])
    b = np.stack([ids.find(way.right, tuple_ids) for way in ways])
    present = (a >= 0).sum(axis=1) + (b >= 0).sum(axis=1)
    if min(present) == 0:
        return ways[int(np.argmax(present))]
    both = (a >= 0) & (b >= 0)
    joined = np.bincount(np.nonzero(both)[0], are_linked(a[both], b[both]), len(ways))
    # The names and the links each may speak for one way. They must not disagree.
    favoured = {0} if tuple(sources) in LEFT_AND_RIGHT else set()
    if max(joined) >= 10 * min(joined) + 3:
        favoured.add(int(np.argmax(joined)))
    if len(favoured) == 1:
        return ways[favoured.pop()]
    raise DataError(
        f"It is not clear which side of the pairs without sources is which of {sources}",
        _ADD_SOURCES,
    )


def all_cross_sources(table: PairTable) -> bool:
    """Tell whether the ids name their sources, and no pair lies within one."""
    found = ids.sources(ids.concat(table.left, table.right)) if len(table.left) else None
    return found is not None and bool(np.not_equal(*found[0].reshape(2, -1)).all())
