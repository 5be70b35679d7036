"""The order of a long column of text, found by sorting integers.

Read two bytes at a time, and give each value that occurs at that place its rank. These ranks are
the digits of a number that sorts as the text does, and that wastes no bit on what ids share::

    A-07   0 1
    A-03   0 0
    B-07   1 1

Once the numbers are full, they are sorted. Long runs of ties start again from the next byte, and
Arrow settles the short ones.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pdeval.arrays import groups, threads
from pdeval.arrays.groups import Bools, Ints
from pdeval.arrays.text_bytes import TextBytes

# Up to this many cells, comparing the text is as fast.
FEW = 20_000
_SAMPLE, _FEW_PREFIXES = 1000, 8


def order_text(text: pa.LargeStringArray) -> Ints:
    """Return the stable order that sorts text without nulls by its bytes."""
    if len(text) <= FEW:
        return _by_arrow(text)
    if _is_sorted(text[:_SAMPLE]) and _is_sorted(text):
        return np.arange(len(text))
    return _order(text, np.arange(len(text)), 0)


def _by_arrow(text: pa.LargeStringArray) -> Ints:
    return pc.sort_indices(text).to_numpy().astype(np.int64)


def _is_sorted(text: pa.LargeStringArray) -> bool:
    return not pc.any(pc.less(text[1:], text[:-1])).as_py()


def _order(text: pa.LargeStringArray, rows: Ints, depth: int) -> Ints:
    """Order some rows, which agree in their first `depth` bytes."""
    keys, depth, has_more = _keys(TextBytes.of(text), rows, depth)
    keys, order = groups.sort_with_order(keys)
    rows = groups.take(rows, order)
    del order
    tied = ~groups.run_starts(keys)
    tied[:-1] |= tied[1:]
    long = np.unique(keys[FEW::FEW][keys[FEW::FEW] == keys[:-FEW:FEW]]) if has_more else keys[:0]
    for run in map(slice, np.searchsorted(keys, long), np.searchsorted(keys, long, side="right")):
        rows[run], tied[run] = _order(text, rows[run], depth), False
    # The keys already agree with the text, so one sort serves all the short runs.
    loose = rows[tied]
    rows[tied] = loose[_by_arrow(text.take(loose))]
    return rows


def _keys(cells: TextBytes, rows: Ints, depth: int) -> tuple[Ints, int, bool]:
    """Return numbers for the bytes from `depth` on, where those end, and whether more follow."""
    start = cells.bounds.take(rows)
    length = cells.bounds[1:].take(rows)
    length -= start
    shortest, longest = length.min(), length.max()
    keys, words = np.zeros(len(rows), dtype=np.int64), np.empty(len(rows), dtype="<u8")
    digits = words.view(">u2").reshape(-1, 4)
    # What the sort leaves for keys, beside their positions.
    room = 1 << (63 - len(rows).bit_length())
    present: Bools = np.zeros((4, 1 << 16), dtype=bool)
    ranks: list[tuple[int, int, Ints]] = []

    def read(part: slice) -> None:
        words[part] = own = cells.words(start[part] + depth, length[part] - depth)
        varying = int(np.bitwise_or.reduce(own ^ own[0]))
        for at in range(4):
            seen = digits[part, at] if varying >> 16 * at & 0xFFFF else digits[part, at][:1]
            present[at][seen.astype(np.intp)] = True

    def extend(part: slice) -> None:
        own = keys[part]
        for at, base, rank in ranks:
            own *= base
            own += rank.take(digits[part, at])

    while depth < longest:
        present[:], ranks = False, []
        threads.in_parts(read, len(rows))
        for at, base in enumerate(present.sum(axis=1).tolist()):
            if not (room := room // base):
                break
            ranks += [(at, base, np.cumsum(present[at]) - 1)] if base > 1 else []
            depth += 2
        threads.in_parts(extend, len(rows))
        # After prefixes of different lengths, such as sources, the digits no longer line up.
        prefixes = len(np.unique(keys[:: len(keys) // _SAMPLE + 1]))
        if not room or (shortest < longest and 1 < prefixes <= _FEW_PREFIXES):
            break
    return keys, depth, bool(depth < longest)
