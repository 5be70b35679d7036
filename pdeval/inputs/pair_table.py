"""Pairs of records as integers: row by row in a `PairTable`, and without repeats as `Links`.

A record's *code* is its position in an array of ids.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd
import pyarrow as pa

from pdeval.arrays import groups, ids, threads
from pdeval.arrays.groups import Array, Bools, Floats, Ints
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError, Option
from pdeval.io import names
from pdeval.model.result import Roles

# This is the code of the error for a pair that is listed with different scores.
TWO_SCORES = "one_score_per_pair"
# Rows are sorted about this many at a time, so that the temporary arrays stay small.
SORTED_AT_ONCE = 8_000_000
# A matcher that scores a pair from either end may differ in the last digits.
_SAME_SCORE = 1e-12


@dataclass(frozen=True, eq=False)
class Links:
    """Distinct pairs of different records, as codes with ``a < b``, sorted by `a` and then `b`."""

    a: Ints
    b: Ints
    score: Floats

    def take(self, rows: Bools | Ints) -> "Links":
        """Keep some pairs."""
        return Links(self.a[rows], self.b[rows], self.score[rows])

    def finite(self) -> "Links":
        """Replace infinite scores by the largest floats, as infinity stands for a sure decision."""
        if not np.isinf(self.score).any():
            return self
        return replace(self, score=np.nan_to_num(self.score))

    def find(self, a: Ints, b: Ints) -> Ints:
        """Return the position of each of these pairs, whichever way round it is, or -1."""
        wanted_keys = pair_keys(a, b)
        positions = np.searchsorted(self._keys, wanted_keys)
        return np.where(self._keys[positions] == wanted_keys, positions, -1)

    @cached_property
    def _keys(self) -> Ints:
        # The extra key at the end gives every search a position to land on.
        return np.append(self.a << 32 | self.b, np.iinfo(np.int64).max)

    def ids_of(self, tuple_ids: Ids, rows: Ints) -> pd.MultiIndex:
        """Return the ids of some pairs, for a message."""
        return ids.name_pairs(tuple_ids, self.a[rows], self.b[rows])


class PairRows(NamedTuple):
    """Some rows of a table of pairs: the codes of the left and the right record, and the score."""

    left: Array
    right: Array
    score: Floats


class PairBatches(Protocol):
    """A table of pairs that can be read in batches, several times over.

    The checks of a whole table are written for this interface. A `PairTable` in memory is one
    batch, and on Dask each partition is one.
    """

    @property
    def excerpt(self) -> "PairTable":
        """Rows that show the type of the ids and the range of the scores."""

    @property
    def n_ids(self) -> int:
        """The number of codes."""

    def row_batches(self) -> Iterator[PairRows]:
        """Yield the rows. All rows of one pair, whichever way round, are in the same batch."""

    def id_batches(self) -> Iterator[Ids]:
        """Yield the ids, in the order of their codes."""

    def side_batches(self) -> Iterator[tuple[Ids, Ids]]:
        """Yield the rows' left and right ids themselves."""


@dataclass(frozen=True, eq=False)
class PairTable:
    """Pairs row by row. `left` and `right` are positions in `tuple_ids`.

    The scores are from `column`. If `labelled`, they are answers: 1 for a match and 0 for none.

    `origin` is what the table says about its two sides. It is "sources" if it or the user says
    which source each record is from. It is "two tables" if only the columns' names, such as
    ltable_id and rtable_id, show that there are two. Otherwise it is empty. If all records are from
    one source, the ids are written without it, and its name is in `only_source`.

    `left` and `right` may have 32 bits, to save memory. Compute with their copies `a` and `b`.

    Fresh from a table, the pairs are not `is_coded`: `tuple_ids` then lists all left ids and then
    all right ids, with repeats. `coded` and `among` give each id one code, which the other methods
    rely on.
    """

    tuple_ids: Ids
    left: Array
    right: Array
    score: Floats | None = None
    labelled: bool = False
    column: Hashable = None
    origin: str = ""
    only_source: str | None = None
    roles: Roles = field(default_factory=dict)
    is_coded: bool = True

    @classmethod
    def of(cls, left_ids: Ids, right_ids: Ids, **fields: Any) -> "PairTable":
        """Hold pairs of ids, without coding them yet."""
        left, right = np.arange(2 * len(left_ids), dtype=np.int32).reshape(2, -1)
        return cls(ids.concat(left_ids, right_ids), left, right, is_coded=False, **fields)

    def coded(self) -> "PairTable":
        """Code the pairs by their own distinct ids."""
        if self.is_coded:
            return self
        codes, distinct_ids = ids.encode(self.tuple_ids)
        return self.among(distinct_ids, codes)

    def in_text_order(self) -> "PairTable":
        """Code the pairs by their own distinct ids, sorted as text."""
        coded = self.coded()
        order = ids.text_order(coded.tuple_ids)
        return coded.among(coded.tuple_ids.take(order), ids.inverse(order))

    def among(self, tuple_ids: Ids, positions: Ints | None = None) -> "PairTable":
        """Code the pairs by other distinct ids, and leave out pairs with an id that those lack.

        A caller that already has the `positions` of the table's ids among those may pass them.
        """
        if tuple_ids is self.tuple_ids and self.is_coded:
            return self
        if positions is None:
            positions = ids.find(self.tuple_ids, tuple_ids)
        positions = positions.astype(np.int32)
        left = groups.take(positions, self.left)
        right = groups.take(positions, self.right)
        recoded = replace(self, tuple_ids=tuple_ids, left=left, right=right, is_coded=True)
        return recoded if (positions >= 0).all() else recoded.take((left >= 0) & (right >= 0))

    @property
    def a(self) -> Ints:
        """Each row's left record."""
        return self.left.astype(np.int64, copy=False)

    @property
    def b(self) -> Ints:
        """Each row's right record."""
        return self.right.astype(np.int64, copy=False)

    @property
    def n_rows(self) -> int:
        """Number of rows."""
        return len(self.left)

    @property
    def scores(self) -> Floats:
        """Each row's score, which is 1 for pairs that have none."""
        return np.ones(self.n_rows) if self.score is None else self.score

    def take(self, rows: Bools) -> "PairTable":
        """Keep some rows."""
        score = None if self.score is None else self.score[rows]
        return replace(self, left=self.left[rows], right=self.right[rows], score=score)

    def ids_of(self, rows: Ints | Bools) -> pd.MultiIndex:
        """Return the ids of some rows, for a message."""
        return ids.name_pairs(self.tuple_ids, self.left[rows], self.right[rows])

    @property
    def excerpt(self) -> "PairTable":
        """See `PairBatches`."""
        return self

    @property
    def n_ids(self) -> int:
        """See `PairBatches`."""
        return len(self.tuple_ids)

    def row_batches(self) -> Iterator[PairRows]:
        """See `PairBatches`."""
        yield PairRows(self.left, self.right, self.scores)

    def id_batches(self) -> Iterator[Ids]:
        """See `PairBatches`."""
        yield self.tuple_ids

    def side_batches(self) -> Iterator[tuple[Ids, Ids]]:
        """See `PairBatches`."""
        for rows in groups.slices(self.n_rows):
            yield self.tuple_ids.take(self.left[rows]), self.tuple_ids.take(self.right[rows])

    @cached_property
    def links(self) -> Links:
        """The pairs without repeats, and without those of a record with itself."""
        a = np.empty(self.n_rows, dtype=np.int64)
        b = np.empty(self.n_rows, dtype=np.int64)
        score = np.empty(self.n_rows)
        has_two_scores = np.zeros(self.n_rows, dtype=bool)
        code_bits = len(self.tuple_ids).bit_length()
        all_scores = self.scores
        n_links = 0
        for rows in self._rows_by_lower_code():
            keys = pair_keys(self.left[rows], self.right[rows], code_bits)
            keys, highest, disagree = _merge_repeats(keys, all_scores[rows])
            filled = slice(n_links, n_links + len(keys))
            np.right_shift(keys, code_bits, out=a[filled])
            np.bitwise_and(keys, (1 << code_bits) - 1, out=b[filled])
            score[filled] = highest
            has_two_scores[filled] = disagree
            n_links += len(keys)
        links = Links(a[:n_links], b[:n_links], score[:n_links])
        if has_two_scores.any():
            raise DataError(
                f"A pair may have only one {'answer' if self.labelled else 'probability'}",
                "These pairs are in several rows with different values. If the two id columns "
                "refer to different sources, add source_dataset_l and source_dataset_r, or pass "
                "{}. Otherwise, keep one value for each pair. If you keep the highest, a pair is "
                "linked whenever any of its rows would link it.",
                [Option("sources", ("a", "b"))],
                noun="pair",
                offenders=links.ids_of(self.tuple_ids, np.flatnonzero(has_two_scores)),
                check=TWO_SCORES,
            )
        return links

    def _rows_by_lower_code(self) -> Iterator[slice | Ints]:
        """Yield the rows that pair two different records, in batches by their lower code."""
        is_proper = self.left != self.right
        # A batch's number must fit in one byte.
        n_batches = min(self.n_rows // SORTED_AT_ONCE + 1, 255)
        if n_batches == 1:
            yield slice(None) if is_proper.all() else np.flatnonzero(is_proper)
            return
        codes_per_batch = len(self.tuple_ids) // n_batches + 1
        row_batch = (np.minimum(self.left, self.right) // codes_per_batch).astype(np.uint8)
        for batch in range(n_batches):
            yield np.flatnonzero((row_batch == batch) & is_proper)

    @cached_property
    def bare_links(self) -> Links:
        """The same pairs as `links`, but in any order, either way round, and perhaps of 32 bits.

        Most tables repeat no pair, and then these take no memory of their own.
        """
        has_links_already = "links" in vars(self)
        if has_links_already or (self.left == self.right).any():
            return self.links
        if count_distinct_pairs(self.left, self.right) < self.n_rows:
            return self.links
        return Links(self.left, self.right, self.scores)

    @cached_property
    def sources(self) -> tuple[Ints, list[str]] | None:
        """Each id's source as a code, and the sources' names, if the ids have sources."""
        return ids.sources(self.tuple_ids)

    @cached_property
    def all_cross(self) -> bool:
        """Whether the ids have sources, and every pair joins two different sources."""
        if self.sources is None or not self.n_rows:
            return False
        source, source_names = self.sources
        source = source.astype(np.min_scalar_type(len(source_names)))
        return bool((source[self.left] != source[self.right]).all())

    def beside(self, other_ids: Ids) -> "PairTable":
        """Put `only_source` back before the ids, if the ids of another table have their sources."""
        if self.only_source is None or not ids.has_sources(other_ids):
            return self
        qualified = ids.qualify(pa.repeat(self.only_source, len(self.tuple_ids)), self.tuple_ids)
        return replace(self, tuple_ids=qualified, only_source=None)

    def value_by_id(self, left_values: Array | int, right_values: Array | int) -> Array | None:
        """Turn small integers for each row's two ends into one for each id.

        Returns None if some id has different values in different rows.
        """
        highest = max(np.max(left_values, initial=0), np.max(right_values, initial=0))
        values = np.zeros(len(self.tuple_ids), np.min_scalar_type(highest))
        values[self.left] = left_values
        values[self.right] = right_values
        if (values[self.left] != left_values).any() or (values[self.right] != right_values).any():
            return None
        return values

    def with_sources(
        self, left_source: Array | int, right_source: Array | int, source_names: Ids
    ) -> "PairTable":
        """Put each record's source before its id. The sources are positions in `source_names`."""
        end_sources = [np.broadcast_to(side, self.n_rows) for side in (left_source, right_source)]
        if self.is_coded:
            source = self.value_by_id(left_source, right_source)
        else:
            source = np.concatenate(end_sources)
        if source is not None:
            qualified = ids.qualify(source_names, self.tuple_ids, source)
            return replace(self, tuple_ids=qualified, origin="sources")

        # An id that occurs with two sources stands for two records, which need a code each.
        codes, source, old_code = groups.nested_codes(
            np.concatenate(end_sources, dtype=np.int64), np.append(self.left, self.right)
        )
        qualified = ids.qualify(source_names, self.tuple_ids.take(old_code), source)
        left, right = codes.astype(np.int32).reshape(2, -1)
        return replace(self, tuple_ids=qualified, left=left, right=right, origin="sources")

    @property
    def has_probabilities(self) -> bool:
        """Whether the scores lie between 0 and 1, and are not Splink's match weights."""
        if self.score is None or not len(self.score) or names.usual(self.column) == "match_weight":
            return False
        return bool(self.score.min() >= 0 and self.score.max() <= 1)

    def check_threshold(self, threshold: Any, name: str = "threshold") -> None:
        """Refuse a threshold, or several, that is not on the scale of the scores."""
        thresholds = np.ravel(threshold)
        if np.isnan(thresholds).any():
            raise DataError(f"A {name} must be a number, not NaN")
        if not self.has_probabilities:
            if len(thresholds) and ((thresholds > 0) & (thresholds < 1)).all():
                self._refuse_probability_thresholds(thresholds, name)
            return
        outside = thresholds[np.isfinite(thresholds) & ((thresholds < 0) | (thresholds > 1))]
        if len(outside):
            raise DataError(
                f"The scores are probabilities, so a {name} of {outside[0]:g} is on another scale",
                "Use a value from 0 to 1. If your value is a match weight, and the pairs have a "
                "column of match weights, pass {}.",
                [Option("prob", "match_weight")],
            )

    def _refuse_probability_thresholds(self, thresholds: Floats, name: str) -> None:
        """Refuse thresholds between 0 and 1, if they do not divide scores of another scale."""
        if self.score is None or not len(self.score):
            return
        lowest, highest = float(self.score.min()), float(self.score.max())
        is_weight = names.usual(self.column) == "match_weight"
        are_percentages = lowest >= 0 and 50 < highest <= 100 and not is_weight
        if thresholds.min() > highest:
            share = "none"
        elif thresholds.max() < lowest:
            share = "all"
        elif are_percentages:
            # A few percentages may lie below 1, and so below the threshold.
            share = "nearly all"
        else:
            return
        remark = ", as percentages do" if are_percentages else ""
        raise DataError(
            f"The scores run from {lowest:g} to {highest:g}{remark}, so "
            f"a {name} of {thresholds.max():g} would take {share} of the pairs",
            "Give a value on the scale of the scores, or turn the scores into probabilities: "
            "divide percentages by 100, and take the exponential of logarithms. To take all pairs "
            "on purpose, use 0. To take none, use 1.",
        )


def _merge_repeats(keys: Ints, score: Floats) -> tuple[Ints, Floats, Bools]:
    """Return the distinct keys in order, each one's highest score, and if its scores differ."""
    keys, order = groups.sort_with_order(keys)
    score = score.take(order)
    is_first = groups.run_starts(keys)
    if is_first.all():
        return keys, score, ~is_first
    starts = np.flatnonzero(is_first)
    lowest = np.minimum.reduceat(score, starts)
    highest = np.maximum.reduceat(score, starts)
    return keys.take(starts), highest, ~np.isclose(highest, lowest, rtol=_SAME_SCORE, atol=0)


def pair_keys(a: Array, b: Array, code_bits: int = 32) -> Ints:
    """Give each pair of codes one integer, which is the same whichever way round the pair is."""
    return np.minimum(a, b).astype(np.int64) << code_bits | np.maximum(a, b)


def count_distinct_pairs(a: Array, b: Array, directed: bool = False) -> int:
    """Count the distinct pairs. If `directed`, (1, 2) and (2, 1) are two."""
    keys = np.empty(len(a), dtype=np.int64)

    # Filling the keys in parts needs no temporary array of their length.
    def fill(rows: slice) -> None:
        if directed:
            keys[rows] = a[rows].astype(np.int64) << 32 | b[rows]
        else:
            keys[rows] = pair_keys(a[rows], b[rows])

    threads.in_parts(fill, len(a))
    groups.sort_in_place(keys)
    return int(np.count_nonzero(groups.run_starts(keys)))
