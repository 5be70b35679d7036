"""Refusing a file that cannot fit in memory, before it is loaded."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

import pandas as pd
import psutil

from pdeval import limits
from pdeval.errors import Option, TooLargeError
from pdeval.io.coded import EVERYTHING, Wanted

# Where each version of Linux's control groups keeps a group's limit.
_QUOTAS = [
    (Path("/sys/fs/cgroup"), "memory.max"),
    (Path("/sys/fs/cgroup/memory"), "memory.limit_in_bytes"),
]
_OWN_GROUPS = Path("/proc/self/cgroup")
_IN_PARTS = Option("dask", call="the Dask frames of pdeval.scan_parquet")
# Two codes, and the copies and keys that working with them takes.
_CODED_PAIR = 24


def memory_bytes() -> int:
    """Return how much memory this process may use."""
    if limits.MEMORY_BYTES is not None:
        return limits.MEMORY_BYTES
    return min([psutil.virtual_memory().total, *_quotas()])


def _quotas() -> Iterator[int]:
    """Yield the limits of the process's control groups, which psutil does not know.

    A container has its limit at the root, and a job of Slurm some levels below.
    """
    lines = _OWN_GROUPS.read_text(encoding="utf-8").splitlines() if _OWN_GROUPS.exists() else []
    for group in (Path(line.split(":", 2)[2].lstrip("/")) for line in lines):
        for folder, (mount, name) in product([group, *group.parents], _QUOTAS):
            with suppress(ValueError, OSError):
                yield int((mount / folder / name).read_text(encoding="ascii"))


def require_room(head: pd.DataFrame, rows: int, wanted: Wanted = EVERYTHING) -> None:
    """Refuse a table of about so many rows, whose first ones are `head`, if it cannot fit."""
    if head.empty:
        return
    room = memory_bytes()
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
