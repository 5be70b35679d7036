"""A partition's rows, packed into one Arrow record batch for each partition that they go to.

Dask's shuffle spends its time per row, so moving a few packed rows makes it several times faster.
"""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow as pa

from pdeval.arrays import groups, ids

EMPTY = pd.DataFrame({"to": np.zeros(0, dtype=np.int64), "rows": np.zeros(0, dtype=object)})
_NOTHING = pa.py_buffer(b"")


def to_frame(columns: pa.Table | dict[str, pa.Array | groups.Array]) -> pd.DataFrame:
    """Build a partition whose text stays in Arrow's hands."""
    table = columns if isinstance(columns, pa.Table) else pa.table(columns)
    return table.to_pandas(types_mapper={ids.TEXT: pd.ArrowDtype(ids.TEXT)}.get, split_blocks=True)


def column(rows: pd.DataFrame, name: str) -> pa.Array:
    """Return a partition's column as one Arrow array."""
    values = pa.array(rows[name])
    return values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values


def spread(values: pa.Array) -> groups.Ints:
    """Map ids evenly to numbers that are not negative, the same way in every process."""
    return (groups.scramble(ids.sort_keys(values)) >> np.uint64(32)).view(np.int64)


def to_batch(rows: pd.DataFrame) -> pa.RecordBatch:
    """Hand a partition to Arrow."""
    return pa.record_batch({name: column(rows, name) for name in rows})


def split(rows: pd.DataFrame, on: str, partitions: int, as_text: bool) -> list[pa.Buffer]:
    """Return a chunk for each partition, by a hash of one column or of its text. Some are empty."""
    key = column(rows, on)
    to = (spread(key.cast(ids.TEXT) if as_text else key) * partitions) >> 32
    batch = to_batch(rows).take(
        np.argsort(to.astype(np.min_scalar_type(partitions)), kind="stable")
    )
    bounds = pairwise(groups.offsets(np.bincount(to, minlength=partitions)).tolist())
    return [batch[start:stop].serialize() if start < stop else _NOTHING for start, stop in bounds]


def join(chunks: Iterable[pa.Buffer | bytes], schema: pa.Schema) -> pd.DataFrame:
    """Join the chunks that a partition received."""
    batches = [pa.ipc.read_record_batch(pa.py_buffer(one), schema) for one in chunks if len(one)]
    return to_frame(pa.Table.from_batches(batches, schema).combine_chunks())


def pack(rows: pd.DataFrame, on: str, partitions: int, as_text: bool) -> pd.DataFrame:
    """Make a row of each chunk, for a cluster's shuffle."""
    chunks = split(rows, on, partitions, as_text)
    used = np.flatnonzero([*map(len, chunks)])
    packed = [chunks[at].to_pybytes() for at in used]
    return pd.DataFrame({"to": used, "rows": pd.Series(packed, dtype=object)})


def unpack(packed: pd.DataFrame, schema: pa.Schema) -> pd.DataFrame:
    """Undo `pack`."""
    return join(packed["rows"], schema)


def schema_of(rows: pd.DataFrame) -> pa.Schema:
    """Return the types of a partition's columns."""
    return pa.schema({name: column(rows, name).type for name in rows})
