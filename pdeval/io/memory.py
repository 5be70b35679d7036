"""Refusing a file that cannot fit in memory, before it is loaded."""

import os
from contextlib import suppress
from pathlib import Path

import pandas as pd

from pdeval import limits
from pdeval.errors import Option, TooLargeError
from pdeval.io.coded import EVERYTHING, Wanted

# What a container may use, under either version of Linux's control groups.
_QUOTAS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")
_IN_PARTS = Option("dask", call="the Dask frames of pdeval.scan_parquet")
# Two codes, and the copies and keys that working with them takes.
_CODED_PAIR = 24


def memory_bytes() -> int | None:
    """Return how much memory there is, if the limit or the system says."""
    if limits.MEMORY_BYTES is not None:
        return limits.MEMORY_BYTES
    found = []
    with suppress(AttributeError, ValueError, OSError):
        found.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for quota in _QUOTAS:
        with suppress(ValueError, OSError):
            found.append(int(Path(quota).read_text(encoding="ascii")))
    return min((size for size in found if size > 0), default=None)


def require_room(head: pd.DataFrame, rows: int, wanted: Wanted = EVERYTHING) -> None:
    """Refuse a table of about so many rows, whose first ones are `head`, if it cannot fit."""
    if (room := memory_bytes()) is None or head.empty:
        return
    width = head.memory_usage(index=False, deep=True) / len(head)
    width[width.index.isin(wanted.scores)] = 8
    # A column is held twice while it is converted.
    each = 2 * width[~width.index.isin([*wanted.skip, *wanted.ids, *wanted.sources])].sum()
    if wanted.ids:
        # There may be a record for every four pairs, whose id is held four times.
        each += _CODED_PAIR + 8 * bool(wanted.sources) + head[wanted.ids[0]].str.len().mean()
    if rows * each > room:
        raise TooLargeError(
            f"Its {rows:,} rows or so need about {_spell(rows * each)} of memory, and there is "
            f"{_spell(room)}",
            "Clustering and evaluating can work through it in parts, with {}. To load it all the "
            "same, raise pdeval.limits.MEMORY_BYTES in Python.",
            [_IN_PARTS],
        )


def _spell(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e8 else f"{size:,.0f} bytes"
