"""Gathering a table from its batches, with ids as codes, so that a pair takes 16 bytes."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from pdeval.arrays import ids
from pdeval.arrays.codebook import CodedColumns
from pdeval.errors import DataError
from pdeval.io.numbers import as_floats, numbers


class Wanted(NamedTuple):
    """The columns to `skip`, two columns of text `ids` and two of `sources`, and `scores`."""

    skip: Collection[str] = ()
    ids: Sequence[str] = ()
    sources: Sequence[str] = ()
    scores: Collection[str] = ()

    def renamed(self, name: Mapping[str, str]) -> "Wanted":
        """Say the same with other names."""
        return Wanted(*([name.get(one, one) for one in some] for some in self))


EVERYTHING = Wanted()


class CodedArray(pd.arrays.ArrowExtensionArray):
    """A whole column, whose dictionary has just the distinct values of it and its other side."""


def as_series(column: pa.ChunkedArray) -> pd.Series:
    """Hand a column of codes or of floats to pandas."""
    if pa.types.is_dictionary(column.type):
        return pd.Series(CodedArray(column), copy=False)
    # Arrow's own memory is read-only.
    chunks = (one.to_numpy(zero_copy_only=False) for one in column.chunks)
    return pd.Series(np.concatenate([np.zeros(0), *chunks]), copy=False)


def as_coded(columns: Sequence[pd.Series]) -> list[pa.DictionaryArray] | None:
    """Return the codes of columns that were coded together; None for any others."""
    if not all(isinstance(one.array, CodedArray) for one in columns):
        return None
    return [one.array.__arrow_array__().chunk(0) for one in columns]


class Gathering:
    """The columns of a table so far. `is_coded` tells those that end as dictionaries."""

    def __init__(self, header: Sequence[str], wanted: Wanted) -> None:
        self._header = [name for name in header if name not in wanted.skip]
        self._coders = {
            tuple(both): CodedColumns(len(both), are_few)
            for both, are_few in ((wanted.ids, False), (wanted.sources, True))
            if both and set(both) <= set(header)
        }
        self._chunks: dict[str, list[pa.Array]] = {
            name: [] for name in self._header if not self.is_coded(name)
        }
        self._types: dict[str, pa.DataType] = {}
        self._unread: dict[str, list[pa.ChunkedArray]] = {name: [] for name in wanted.scores}

    def is_coded(self, name: str) -> bool:
        """Tell whether a column is coded."""
        return any(name in both for both in self._coders)

    def add(self, batch: Mapping[str, pa.ChunkedArray]) -> None:
        """Take the next rows."""
        for both, coder in self._coders.items():
            coder.add(ids.with_uuids_spelled(batch[name]) for name in both)
        for name, chunks in self._chunks.items():
            column = batch[name]
            if name in self._unread:
                try:
                    column = as_floats(column, name)
                except DataError:
                    self._unread[name].append(column)
                    continue
            chunks += column.chunks
            self._types[name] = column.type

    def finish(self) -> dict[str, pa.ChunkedArray]:
        """Return the whole columns."""
        for name, batches in self._unread.items():
            if batches:
                # All the batches that failed, so that the error counts every cell.
                numbers(pd.concat([one.to_pandas() for one in batches]).rename(name))
        columns: dict[str, pa.ChunkedArray] = {}
        for both, coder in self._coders.items():
            columns |= {
                name: pa.chunked_array([one])
                for name, one in zip(both, coder.finish(), strict=True)
            }
        for name in list(self._chunks):
            column = pa.chunked_array(self._chunks.pop(name), self._types[name])
            if column.type in (pa.string(), ids.TEXT) and column.num_chunks > 1:
                # In one piece, a column needs no copy later, and holds no freed memory in place.
                column = pa.chunked_array([column.cast(ids.TEXT).combine_chunks()])
            columns[name] = column
        return {name: columns[name] for name in self._header}
