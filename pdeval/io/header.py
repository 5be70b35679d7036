"""Finding the header below any title rows."""

from collections.abc import Sequence

from pdeval.io import names

SEARCHED_ROWS = 200


def find_header(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """Return the header's row, and how many known names it holds.

    One known name may be a cell of data, so it counts only in a row wider than all above it; and
    it may be part of a title, so a wider row with more names goes first. With no known name, the
    header is the first row that is more than a title.
    """
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    known = [len({names.usual(cell) for cell in row} - {None}) for row in rows]
    best = None
    # A header may start with a blank, above a saved index.
    ends = [max((at + 1 for at, cell in enumerate(row) if cell.strip()), default=0) for row in rows]
    for at, end in enumerate(ends):
        wider = end > max(ends[:at], default=0)
        to_beat = 0 if best is None else known[best]
        if (wider and known[at] > to_beat) or (best is None and known[at] > 1):
            best = at
    if best is not None:
        return best, known[best]
    least = min(max(widths, default=0), 2)
    return next((at for at, width in enumerate(widths) if width >= least), 0), 0
