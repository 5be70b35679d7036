"""Codes for text that arrives in batches, of which only the distinct values are kept.

The book holds each value once, and their hashes in order. A batch is hashed, sorted and looked up
among those, which is several times faster than a hash table once that outgrows the cache. Every
cell is then compared with the value that its code stands for, so equal hashes never merge two ids.
"""

from collections.abc import Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pdeval.arrays import groups, threads
from pdeval.arrays.groups import Array, Bools, Ints
from pdeval.arrays.text_bytes import Picker, TextBytes, take_text, written
from pdeval.arrays.text_hash import hash_text

# The cells that are coded at once, at least, and how many times that if they come together.
BATCH, _TOGETHER = 1_000_000, 8


class Codebook:
    """Gives each new value the next code, from 0 up.

    A batch's new values go in the order of their hashes or, which is faster, `by_row`.

    Examples
    --------
    >>> book = Codebook()
    >>> for batch in (["a", "a"], ["b", "a"]):
    ...     print(book.add(pa.array(batch, pa.large_string())))
    [0 0]
    [1 0]
    >>> book.values.to_pylist()
    ['a', 'b']
    """

    def __init__(self, by_row: bool = False) -> None:
        self._by_row = by_row
        self.values = pa.array([], pa.large_string())
        self._store = TextBytes.of(self.values)
        self._hashes, self._codes = np.zeros(0, np.int64), np.zeros(0, np.int32)
        # The values whose hash another had first.
        self._clashes: dict[str, int] = {}

    def add(self, text: pa.LargeStringArray) -> Ints:
        """Return the codes of text without nulls."""
        hashes, order = groups.sort_with_order(_short_hashes(text))
        starts = groups.run_starts(hashes)
        hashes, example = hashes.compress(starts), order.compress(starts)
        is_stored = np.zeros(len(text), dtype=bool)
        if len(self._hashes):
            at = search(self._hashes, hashes)
            new = np.flatnonzero(self._hashes.take(at, mode="clip") != hashes)
            own = self._codes.take(at, mode="clip")
            own[new] = self._store_examples(text, example.take(new), is_stored)
            self._hashes, self._codes = _inserted(
                (self._hashes, self._codes), at.take(new), (hashes.take(new), own.take(new))
            )
        else:
            self._hashes = hashes
            self._codes = own = self._store_examples(text, example, is_stored)
        codes = np.empty(len(text), dtype=np.int64)
        run = np.cumsum(starts, dtype=np.int32)
        threads.in_parts(lambda part: codes.put(order[part], own.take(run[part] - 1)), len(text))
        if len(wrong := differing(text, self.values, codes, is_stored)):
            codes[wrong] = self._add_clashes(text.take(wrong))
        return codes

    def _store_examples(self, text: pa.LargeStringArray, rows: Ints, is_stored: Bools) -> Array:
        """Store some rows as new values, mark them, and return their codes."""
        is_stored[rows] = True
        if not self._by_row:
            return self._append(text, rows)
        code = np.empty(len(text), dtype=np.int32)
        ascending = np.flatnonzero(is_stored)
        code[ascending] = self._append(text, ascending)
        return groups.take(code, rows)

    def _add_clashes(self, text: pa.LargeStringArray) -> Ints:
        coded = text.dictionary_encode()
        values = coded.dictionary.to_pylist()
        new = np.flatnonzero([value not in self._clashes for value in values])
        for at, code in zip(new, self._append(coded.dictionary, new), strict=True):
            self._clashes[values[at]] = code
        return np.array([self._clashes[value] for value in values])[coded.indices.to_numpy()]

    def _append(self, text: pa.LargeStringArray, rows: Ints) -> Array:
        """Store some rows as new values, and return their codes."""
        count, new = len(self.values), TextBytes.of(take_text(text, rows))
        end = self._store.bounds[count]
        if count:
            content = written(self._store.content, end, new.content)
            new = TextBytes(content, written(self._store.bounds, count + 1, new.bounds[1:] + end))
        bounds = new.bounds[: count + len(rows) + 1]
        self._store, self.values = new, TextBytes(new.content[: bounds[-1]], bounds).to_arrow()
        return np.arange(count, len(self.values), dtype=np.int32)


def _short_hashes(text: pa.LargeStringArray) -> Ints:
    """Hash to 40 bits. That leaves a sort room for the rows' numbers, and clashes stay rare."""
    hashes = hash_text(text)
    return np.right_shift(hashes, 24, out=hashes)


def _inserted(arrays: Iterable[Array], at: Ints, values: Iterable[Array]) -> list[Array]:
    """Do what `insert` does to each of some arrays, for places that are in order."""
    arrays, places = list(arrays), at + np.arange(len(at))
    is_old = np.ones(len(arrays[0]) + len(at), dtype=bool)
    is_old[places] = False

    def insert(both: tuple[Array, Array]) -> Array:
        longer = np.empty(len(is_old), dtype=both[0].dtype)
        longer[is_old], longer[places] = both
        return longer

    return threads.each(insert, zip(arrays, values, strict=True)) if len(at) else arrays


def search(known: Ints, wanted: Ints) -> Ints:
    """Do what `searchsorted` does, for values that are about in order, each part in its stretch."""
    places = np.empty(len(wanted), dtype=np.int64)

    def fill(part: slice) -> None:
        low, high = np.searchsorted(known, [wanted[part].min(), wanted[part].max()])
        np.add(np.searchsorted(known[low:high], wanted[part]), low, out=places[part])

    threads.in_parts(fill, len(wanted))
    return places


def differing(
    text: pa.LargeStringArray, among: pa.LargeStringArray, places: Ints, sure: Bools | None = None
) -> Ints:
    """Return the cells that are not the text at their places among other text.

    A place of -1 is passed over, and so may be the cells that are `sure`.
    """
    picker = Picker(among)

    def compare(part: slice) -> Ints:
        own, checked = text[part], places[part] >= 0
        if sure is not None and sure[part].mean() > 0.5:
            checked &= ~sure[part]
        if not len(rows := np.flatnonzero(checked)):
            return rows
        own = own if len(rows) == len(own) else Picker(own).pick(rows)
        if own.equals(others := picker.pick(places[part].take(rows))):
            return rows[:0]
        differs: Bools = pc.not_equal(own, others).to_numpy(zero_copy_only=False)
        return part.start + rows[differs]

    found = threads.in_parts(compare, len(text))
    return np.concatenate([places[:0], *found])


class CodedColumns:
    """Columns of text that share one book, and arrive some rows at a time. A null becomes "".

    With `are_few`, the values are expected to be so few that a hash table beats sorting.
    """

    def __init__(self, count: int, are_few: bool = False) -> None:
        self._book, self._are_few = Codebook(by_row=True), are_few
        self._waiting: list[tuple[int, pa.Array]] = []
        self._cells = 0
        self._codes: list[list[Array]] = [[np.zeros(0, np.int32)] for _ in range(count)]

    def add(self, columns: Iterable[pa.ChunkedArray]) -> None:
        """Take the next rows of each column."""
        for at, column in enumerate(columns):
            for chunk in column.chunks:
                for start in range(0, len(chunk), BATCH):
                    piece = chunk[start : start + BATCH].cast(pa.large_string())
                    self._waiting.append((at, piece.fill_null("") if piece.null_count else piece))
                    self._cells += len(piece)
                    self._code_from(_TOGETHER * BATCH)
        self._code_from(BATCH)

    def finish(self) -> list[pa.DictionaryArray]:
        """Return the columns, which share their dictionary."""
        self._code()
        values, self._book, columns = self._book.values, Codebook(), []
        while self._codes:
            codes = np.concatenate(self._codes.pop(0))
            columns.append(pa.DictionaryArray.from_arrays(codes, values, safe=False))
        return columns

    def _code_from(self, cells: int) -> None:
        # Each batch copies the book's hashes, so batches grow with the book.
        if self._are_few or self._cells >= max(cells, len(self._book.values) // 3):
            self._code()

    def _code(self) -> None:
        if not self._waiting:
            return
        sizes, pieces = [(at, len(one)) for at, one in self._waiting], self._waiting
        text = pa.concat_arrays([one for _, one in pieces]) if pieces[1:] else pieces[0][1]
        pieces.clear()
        codes = self._add_few(text) if self._are_few else self._book.add(text)
        self._cells = start = 0
        for at, size in sizes:
            self._codes[at].append(codes[start : (start := start + size)].astype(np.int32))

    def _add_few(self, text: pa.LargeStringArray) -> Array:
        parts = threads.in_parts(lambda part: text[part].dictionary_encode(), len(text))
        values = [one.dictionary for one in parts]
        own = np.split(
            self._book.add(pa.concat_arrays(values)).astype(np.int32),
            np.cumsum([*map(len, values)]),
        )
        return np.concatenate(
            [x.take(one.indices.to_numpy()) for x, one in zip(own, parts, strict=False)]
        )
