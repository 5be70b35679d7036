"""Columns of text without nulls, as NumPy sees them: one run of bytes, and each cell's bounds."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pdeval.arrays import threads
from pdeval.arrays.groups import Array, Hashes, Ints

_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], dtype=np.uint64)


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


def take_text(text: pa.LargeStringArray, rows: Ints) -> pa.LargeStringArray:
    """Do what Arrow's `take` does, on all cores, and with no buffer to outgrow."""
    whole = TextBytes.of(text)
    if (cells := whole.as_rows()) is not None:
        taken = np.empty(len(rows), cells.dtype)
        threads.in_parts(lambda part: np.copyto(taken[part], cells.take(rows[part])), len(rows))
        bounds = np.arange(0, taken.nbytes + 1, cells.itemsize)
        return TextBytes(taken.view(np.uint8), bounds).to_arrow()
    bounds = np.zeros(len(rows) + 1, dtype=np.int64)

    def measure(part: slice) -> None:
        bounds[1:][part] = whole.bounds[1:].take(rows[part]) - whole.bounds.take(rows[part])

    def copy(part: slice) -> None:
        own = TextBytes.of(text.take(rows[part]))
        content[bounds[part.start] : bounds[part.stop]] = own.content[: own.bounds[-1]]

    threads.in_parts(measure, len(rows))
    content = np.empty(np.cumsum(bounds, out=bounds)[-1], np.uint8)
    threads.in_parts(copy, len(rows))
    return TextBytes(content, bounds).to_arrow()
