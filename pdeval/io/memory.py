"""Estimate from a file's first rows how much memory it needs, and refuse it if it cannot fit."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

import pandas as pd
import psutil

from pdeval import limits
from pdeval.errors import Option, TooLargeError
from pdeval.io.coded import EVERYTHING, Wanted

# The folder and the file in which versions 2 and 1 of Linux's control groups keep a group's limit.
_QUOTAS = [
    (Path("/sys/fs/cgroup"), "memory.max"),
    (Path("/sys/fs/cgroup/memory"), "memory.limit_in_bytes"),
]
# This file lists the control groups of the process that reads it.
_OWN_GROUPS = Path("/proc/self/cgroup")

_FLOAT_BYTES = 8
# A pair's two ids are held as integer codes. This includes the copies and keys made from them.
_CODED_IDS_BYTES = 24
_CODED_SOURCES_BYTES = 8
# From this size up, a message gives gigabytes, which then round to at least 0.1.
_MIN_BYTES_SHOWN_AS_GB = 1e8


def memory_bytes() -> int:
    """Return how much memory this process may use."""
    if limits.MEMORY_BYTES is not None:
        return limits.MEMORY_BYTES
    return min([psutil.virtual_memory().total, *_control_group_limits()])


def _control_group_limits() -> Iterator[int]:
    """Yield the memory limits of the process's control groups, which psutil does not know.

    A container has its limit at the root of the groups, and a Slurm job some levels below it.
    """
    if not _OWN_GROUPS.exists():
        return
    for line in _OWN_GROUPS.read_text(encoding="utf-8").splitlines():
        _, _, group_path = line.split(":", 2)
        group = Path(group_path.lstrip("/"))
        for folder, (mount, file_name) in product([group, *group.parents], _QUOTAS):
            # Where there is no limit, the file is absent or reads "max".
            with suppress(ValueError, OSError):
                yield int((mount / folder / file_name).read_text(encoding="ascii"))


def require_room(head: pd.DataFrame, n_rows: int, wanted: Wanted = EVERYTHING) -> None:
    """Refuse a table of about `n_rows`, whose first rows are `head`, if it cannot fit in memory."""
    if head.empty:
        return
    needed = n_rows * _bytes_per_row(head, wanted)
    available = memory_bytes()
    if needed > available:
        raise TooLargeError(
            f"Its roughly {n_rows:,} rows need about {_format_bytes(needed)} of memory, but only "
            f"{_format_bytes(available)} is available",
            "To cluster or evaluate the table in parts, use {}. To load the whole table anyway, "
            "raise pdeval.limits.MEMORY_BYTES in Python.",
            [Option("dask", call="the Dask frames of pdeval.scan_parquet")],
        )


def _bytes_per_row(head: pd.DataFrame, wanted: Wanted) -> float:
    """Estimate the memory for a row, if the columns are skipped or coded as `wanted` says."""
    cell_bytes = head.memory_usage(index=False, deep=True) / len(head)
    cell_bytes[cell_bytes.index.isin(wanted.scores)] = _FLOAT_BYTES
    is_kept_as_is = ~cell_bytes.index.isin([*wanted.skip, *wanted.ids, *wanted.sources])
    # A column is held twice while it is converted to pandas.
    n_bytes = 2 * cell_bytes[is_kept_as_is].sum()
    if wanted.ids:
        # This allows for a record to every four pairs, and for holding its id four times.
        id_bytes = head[wanted.ids[0]].str.len().mean()
        n_bytes += _CODED_IDS_BYTES + id_bytes
        if wanted.sources:
            n_bytes += _CODED_SOURCES_BYTES
    return n_bytes


def _format_bytes(n_bytes: float) -> str:
    if n_bytes >= _MIN_BYTES_SHOWN_AS_GB:
        return f"{n_bytes / 1e9:,.1f} GB"
    return f"{n_bytes:,.0f} bytes"
