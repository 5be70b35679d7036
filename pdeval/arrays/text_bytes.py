"""Columns of text without nulls, as NumPy sees them: one run of bytes, and each cell's bounds."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pdeval.arrays import groups, threads
from pdeval.arrays.groups import Array, Hashes, Ints

_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], dtype=np.uint64)
_WAITING_PARTS = 16


class TextBytes(NamedTuple):
    """Cell i is ``content[bounds[i]:bounds[i + 1]]``."""

    content: Array
    bounds: Ints

    @classmethod
    def of(cls, text: pa.LargeStringArray) -> "TextBytes":
        """View a column, without a copy."""
        if not len(text):
            return cls(np.zeros(0, np.uint8), np.zeros(1, np.int64))
        _, bounds, content = text.buffers()
        bounds = np.frombuffer(bounds, np.int64, len(text) + 1, 8 * text.offset)
        return cls(np.frombuffer(content or b"", np.uint8), bounds)

    def to_arrow(self) -> pa.LargeStringArray:
        """Undo `of`."""
        buffers = map(pa.py_buffer, (self.bounds, self.content))
        return pa.LargeStringArray.from_buffers(len(self.bounds) - 1, *buffers)

    def words(self, start: Ints, length: Ints) -> Hashes:
        """Read eight bytes from each start. Those past its `length` are 0."""
        content = self.content if len(self.content) >= 8 else np.pad(self.content, (0, 8))
        last = len(content) - 8
        # A view of the eight bytes that start at every byte.
        word_at = np.ndarray(last + 1, "<u8", content, strides=(1,))
        if start.max() <= last:
            words = word_at[start]
        else:
            inside = np.minimum(start, last)
            words = word_at[inside] >> (8 * (start - inside).clip(max=7)).view(np.uint64)
        if length.min() < 8:
            words &= _LOW_BYTES.take(length, mode="clip")
        return words

    def as_rows(self) -> Array | None:
        """View the cells as items of one size, which NumPy moves fast, if they have one."""
        first, count = self.bounds[0], len(self.bounds) - 1
        width = (self.bounds[-1] - first) // max(count, 1)

        def fits(part: slice) -> bool:
            return bool((self.bounds[1:][part] - self.bounds[part] == width).all())

        if not width or not fits(slice(min(count, 100))) or not all(threads.in_parts(fits, count)):
            return None
        return self.content[first : self.bounds[-1]].view(f"V{width}")


class Picker:
    """Copies some cells of a column, a part at a time. Cells of one width move fastest."""

    def __init__(self, text: pa.LargeStringArray) -> None:
        self._text, self._whole = text, TextBytes.of(text)
        self.cells = self._whole.as_rows()

    def _spans(self, rows: Ints) -> tuple[Ints, Ints]:
        """Return where some cells start, and their lengths."""
        start = self._whole.bounds.take(rows)
        return start, self._whole.bounds[1:].take(rows) - start

    def pick(self, rows: Ints) -> pa.LargeStringArray:
        """Return some cells, of which there is at least one."""
        if self.cells is not None:
            return _of_one_width(self.cells.take(rows))
        few = self._spans(rows[:20])[1]
        if (width := few[0]) and (few == width).all():
            start, length = self._spans(rows)
            if (length == width).all():
                content = self._whole.content
                cell_at = np.ndarray(len(content) - width + 1, f"V{width}", content, strides=(1,))
                return _of_one_width(cell_at[start])
        return self._text.take(rows)


def _of_one_width(cells: Array) -> pa.LargeStringArray:
    bounds = np.arange(0, cells.nbytes + 1, cells.itemsize)
    return TextBytes(cells.view(np.uint8), bounds).to_arrow()


def written(store: Array, at: int, values: Array) -> Array:
    """Write at a place, in a larger array if need be."""
    store = _with_room(store, at, at + len(values), 2 * (at + len(values)))
    # A store of no bytes is Arrow's own, and read-only.
    if len(values):
        store[at : at + len(values)] = values
    return store


def _with_room(store: Array, used: int, needed: int, size: int) -> Array:
    """Move to an array of `size`, if need be. Room that is never written costs nothing."""
    if needed <= len(store):
        return store
    larger = np.empty(size, store.dtype)
    larger[:used] = store[:used]
    return larger


def assemble(count: int, cells: Callable[[slice], pa.LargeStringArray]) -> pa.LargeStringArray:
    """Build a column from its parts, on all cores, and with few of them waiting at a time."""
    whole = TextBytes(np.zeros(0, np.uint8), np.zeros(count + 1, dtype=np.int64))

    def copy(work: tuple[slice, TextBytes, int]) -> None:
        part, own, start = work
        whole.content[start : start + own.bounds[-1]] = own.content[: own.bounds[-1]]
        np.add(own.bounds[1:], start, out=whole.bounds[1:][part])

    parts = threads.parts(count)
    for first in range(0, len(parts), _WAITING_PARTS):
        some = parts[first : first + _WAITING_PARTS]
        made = threads.each(lambda part: TextBytes.of(cells(part)), some)
        starts = np.cumsum([whole.bounds[some[0].start], *(one.bounds[-1] for one in made)])
        likely = int(starts[-1] * (1 + 1.25 * (count / some[-1].stop - 1)))
        whole = whole._replace(content=_with_room(whole.content, starts[0], starts[-1], likely))
        threads.each(copy, zip(some, made, starts, strict=False))
    return whole._replace(content=whole.content[: whole.bounds[-1]]).to_arrow()


def take_text(text: pa.LargeStringArray, rows: Ints) -> pa.LargeStringArray:
    """Do what Arrow's `take` does."""
    picker = Picker(text)
    if (cells := picker.cells) is not None:
        return _of_one_width(groups.take(cells, rows))
    return assemble(len(rows), lambda part: picker.pick(rows[part]))
