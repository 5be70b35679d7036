"""Hashes of text, computed eight bytes at a time for a whole column.

Stored results and sheets hold sums of these hashes, so their values must not change.
"""

import numpy as np
import pyarrow as pa

from pdeval.arrays import threads
from pdeval.arrays.groups import Ints
from pdeval.arrays.text_bytes import TextBytes

# Of longer text, only this many bytes from each end count.
_END = 64
_ODD = np.uint64(0xBF58476D1CE4E5B9)


def hash_text(text: pa.LargeStringArray) -> Ints:
    """Hash text that has no null. Different text may, rarely, hash alike."""
    cells, hashes = TextBytes.of(text), np.empty(len(text), dtype=np.uint64)

    def fill(part: slice) -> None:
        start = cells.bounds[part]
        length = cells.bounds[1:][part] - start
        shortest, longest = int(length.min()), int(length.max())
        total, spare = np.multiply(length.view(np.uint64), _ODD, out=hashes[part]), None
        for done in range(0, min(longest, 2 * _END), 8):
            if done == _END:
                start = start + (length - 2 * _END).clip(min=0)
            if shortest == longest and start[-1] + done + 8 <= len(cells.content):
                word = np.ndarray(len(start), "<u8", cells.content, start[0] + done, (longest,))
                word = word & np.uint64((1 << 8 * min(longest - done, 8)) - 1)
            else:
                # A word past the end is 0 and adds 0, so a hash does not depend on its neighbours.
                word = cells.words(start + done, length - done)
            for multiplier in (_ODD + np.uint64(2 * done), _ODD):
                word *= multiplier
                word ^= (spare := np.right_shift(word, np.uint64(29), out=spare))
            total += word

    threads.in_parts(fill, len(text))
    return hashes.view(np.int64)
