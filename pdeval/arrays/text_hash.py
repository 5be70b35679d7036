"""Hashes of text, computed eight bytes at a time for a whole column."""

import numpy as np
import pyarrow as pa

from pdeval.arrays.groups import Ints

# Of longer text, only this many bytes from each end count.
_END = 64
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(9)], dtype=np.uint64)
_ODD = np.uint64(0xBF58476D1CE4E5B9)
# Small enough that the temporaries stay in the processor's cache.
_BATCH = 1 << 16


def hash_text(text: pa.LargeStringArray) -> Ints:
    """Hash text that has no null. Different text may, rarely, hash alike."""
    if len(text) == 0:
        return np.zeros(0, dtype=np.int64)
    _, bounds_buffer, data = text.buffers()
    all_bounds = np.frombuffer(bounds_buffer, np.int64, len(text) + 1, 8 * text.offset)
    hashes = np.diff(all_bounds).view(np.uint64)
    content = np.frombuffer(data, np.uint8)
    for first in range(0, len(text), _BATCH):
        bounds, batch = all_bounds[first : first + _BATCH + 1], hashes[first : first + _BATCH]
        padded = np.concatenate([content[bounds[0] : bounds[-1]], np.zeros(2 * _END + 8, np.uint8)])
        # A view of the eight bytes that start at every byte.
        word_at = np.ndarray(len(padded) - 7, np.uint64, padded, strides=(1,))
        start, length = bounds[:-1] - bounds[0], np.diff(bounds)
        batch *= _ODD
        for done in range(0, min(int(length.max()), 2 * _END), 8):
            if done == _END:
                start += (length - 2 * _END).clip(min=0)
            # A word past the end is 0 and adds 0, so a hash does not depend on its neighbours.
            word = word_at[start + done] & _LOW_BYTES.take(length - done, mode="clip")
            for multiplier in (_ODD + np.uint64(2 * done), _ODD):
                word *= multiplier
                word ^= word >> np.uint64(29)
            batch += word
    return hashes.view(np.int64)
