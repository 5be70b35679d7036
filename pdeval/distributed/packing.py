"""A partition's rows, packed into one Arrow record batch for each partition that they go to.

Dask's shuffle spends its time per row, so moving a few packed rows makes it several times faster.
"""

import numpy as np
import pandas as pd
import pyarrow as pa

from pdeval.arrays import groups, ids

EMPTY = pd.DataFrame({"to": np.zeros(0, dtype=np.int64), "rows": np.zeros(0, dtype=object)})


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


def pack(rows: pd.DataFrame, on: str, partitions: int, as_text: bool) -> pd.DataFrame:
    """Address rows by a hash of one column, or of its text."""
    key = column(rows, on)
    to = (spread(key.cast(ids.TEXT) if as_text else key) * partitions) >> 32
    order = np.argsort(to.astype(np.min_scalar_type(partitions)), kind="stable")
    batch = pa.record_batch({name: column(rows, name) for name in rows}).take(order)
    start = groups.offsets(np.bincount(to, minlength=partitions))
    used = np.flatnonzero(np.diff(start))
    packed = [batch[start[at] : start[at + 1]].serialize().to_pybytes() for at in used]
    return pd.DataFrame({"to": used, "rows": pd.Series(packed, dtype=object)})


def unpack(packed: pd.DataFrame, schema: pa.Schema) -> pd.DataFrame:
    """Join the batches that a partition received."""
    batches = [pa.ipc.read_record_batch(pa.py_buffer(rows), schema) for rows in packed["rows"]]
    return to_frame(pa.Table.from_batches(batches, schema).combine_chunks())


def schema_of(rows: pd.DataFrame) -> pa.Schema:
    """Return the types of a partition's columns."""
    return pa.schema({name: column(rows, name).type for name in rows})
