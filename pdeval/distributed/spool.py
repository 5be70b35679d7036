"""Partitions that wait on disk for their next task, when there is no cluster to hold them."""

import tempfile
import threading
import uuid
import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pdeval.arrays import groups
from pdeval.distributed import packing


class Spool:
    """A file without a name. It is gone once nothing refers to it, even if the process dies."""

    def __init__(self, folder: str | None) -> None:
        self._file, self._lock = tempfile.TemporaryFile(dir=folder), threading.Lock()  # noqa: SIM115
        weakref.finalize(self, self._file.close)

    def append(self, chunks: Sequence[pa.Buffer]) -> int:
        """Write chunks end to end, and return where they start."""
        with self._lock:
            start = self._file.seek(0, 2)
            self._file.writelines(chunks)
            return start

    def read(self, start: int, stop: int) -> bytes:
        """Read what was written."""
        with self._lock:
            self._file.seek(start)
            return self._file.read(stop - start)

    def __reduce__(self) -> tuple[Any, ...]:
        # Another process cannot reach the file, and keeps its chunks in memory.
        return type(None), ()


class Shelf:
    """Chunks of bytes, in a spool if there is one."""

    def __init__(self, chunks: Sequence[pa.Buffer], spool: Spool | None) -> None:
        self._spool, self._chunks = spool, chunks if spool is None else ()
        self._bounds = groups.offsets(np.array([*map(len, chunks)], dtype=np.int64))
        self._bounds += 0 if spool is None else spool.append(chunks)

    def __getitem__(self, at: int) -> pa.Buffer | bytes:
        if self._spool is None:
            return self._chunks[at]
        return self._spool.read(*self._bounds[at : at + 2].tolist())

    def __reduce__(self) -> tuple[Any, ...]:
        return Shelf, ([self[at] for at in range(len(self._bounds) - 1)], None)


class Held:
    """A partition whose rows are chunk `at` of each of some shelves.

    Dask's threads would load all partitions that are ready, long before their turn. This stands in
    for one, and the task that needs the rows loads them.
    """

    def __init__(self, shelves: Sequence[Shelf], at: int, schema: pa.Schema) -> None:
        self._shelves, self._at, self._schema, self._token = shelves, at, schema, uuid.uuid4().hex

    @classmethod
    def of(cls, rows: pd.DataFrame, spool: Spool | None) -> "Held":
        """Put one partition aside."""
        batch = packing.to_batch(rows)
        return cls([Shelf([batch.serialize()], spool)], 0, batch.schema)

    def load(self) -> pd.DataFrame:
        """Return the rows."""
        return packing.join([shelf[self._at] for shelf in self._shelves], self._schema)

    def __dask_tokenize__(self) -> str:
        return self._token
