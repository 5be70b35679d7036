"""Finding the header below any title rows."""

from collections.abc import Sequence

from pdeval.io import names

SEARCHED_ROWS = 200


def find_header(rows: Sequence[Sequence[str]]) -> tuple[int, int]:
    """Return the header's row, and how many known names it holds.

    It is the row with the most known names among those that are wider than all above them. A row
    that is no wider could be data, so it counts only if it names an id column and one more. With no
    known name, the header is the first row that is more than a title.
    """
    widths = [sum(bool(cell.strip()) for cell in row) for row in rows]
    known = [len({names.usual(cell) for cell in row} - {None}) for row in rows]
    best = None
    # A header may start with a blank, above a saved index.
    ends = [max((at + 1 for at, cell in enumerate(row) if cell.strip()), default=0) for row in rows]
    for at, end in enumerate(ends):
        wider = end > max(ends[:at], default=0)
        to_beat = 0 if best is None else known[best]
        names_ids = known[at] > 1 and any(names.usual(x) in names.IDENTIFIERS for x in rows[at])
        if (wider and known[at] > to_beat) or (best is None and names_ids):
            best = at
    if best is not None:
        return best, known[best]
    least = min(max(widths, default=0), 2)
    return next((at for at, width in enumerate(widths) if width >= least), 0), 0
