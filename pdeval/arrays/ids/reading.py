"""From a user's column of any type to ids, and from ids back to pandas."""

import math
import numbers
import uuid
from decimal import Decimal
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdeval.arrays import groups, text
from pdeval.arrays.groups import Bools, Ints
from pdeval.arrays.text import TEXT
from pdeval.errors import DataError, Rule

Ids: TypeAlias = pa.Array

FLOAT_ID = Rule(
    "whole_float_id",
    "Ids that are floats in {column} must be whole numbers below 2^53 (2^24 in float32)",
    "row",
    "Rounding to floats may already have merged distinct ids. Load the column from its source "
    "again, as text or integers.",
)
ID_TYPE = Rule(
    "id_type",
    "{column} must hold integers or text",
    "row",
    "If a cell holds several ids in a Python tuple or list, give each id its own column or row. "
    "Convert any other value to text, in the same way in every table.",
)


class _DamagedFloat(NamedTuple):
    """A float that is not whole, or that is too large to tell neighbouring integers apart."""

    value: float


class _NotAnId(NamedTuple):
    """A value such as a date or a list, as text."""

    value: str


def as_ids(values: Any, column: str) -> Ids:
    """Turn a column of any dtype into int64 or text. Nulls and blank text become null.

    `column` is its name, for messages.
    """
    series = values if isinstance(values, pd.Series) else pd.Series(values)
    try:
        return _from_series(series, column)
    except UnicodeEncodeError as error:
        raise DataError(
            f"{column} must be valid text, and {error.object!a} holds a lone surrogate",
            "A lone surrogate stands for a byte that could not be decoded. Load the data again "
            "with the right encoding.",
        ) from None


def unusable(values: pd.Series) -> Bools:
    """Mark the cells for which `as_ids` refuses a column."""
    try:
        as_ids(values, "")
    except DataError:
        cells = map(_from_object, values.array)
        return np.array([isinstance(cell, _DamagedFloat | _NotAnId) for cell in cells])
    return np.zeros(len(values), dtype=bool)


def _from_series(values: pd.Series, column: str) -> Ids:
    if isinstance(values.dtype, pd.CategoricalDtype):
        used = values.cat.remove_unused_categories()
        codes = used.cat.codes.to_numpy()
        return as_ids(used.cat.categories, column).take(pa.array(codes, mask=codes < 0))
    if values.dtype == np.int64:
        return pa.array(values.to_numpy())
    array = _to_arrow(values, column)
    if pa.types.is_floating(array.type):
        return _from_floats(array, column)
    if pa.types.is_integer(array.type) or pa.types.is_null(array.type):
        is_too_large = array.type == pa.uint64() and (pc.max(array).as_py() or 0) >= 2**63
        return array.cast(TEXT if is_too_large else pa.int64())
    if array.type not in (pa.string(), TEXT, pa.string_view()):
        return _from_objects(array.to_pylist(), column)
    array = array.cast(TEXT)
    return text.blanked(array, text.are_blank(array))


def _to_arrow(values: pd.Series, column: str) -> pa.Array:
    if values.dtype == object and pd.api.types.infer_dtype(values) != "string":
        return _from_objects(values.tolist(), column)
    array = pa.array(values, from_pandas=True)
    if isinstance(array, pa.ChunkedArray):
        # One array of Arrow's plain text type can hold only 2 GB.
        array = array.cast(TEXT) if array.type == pa.string() else array
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def _are_exact(floats: groups.Array) -> Bools:
    """Mark the floats that are small enough to tell neighbouring integers apart."""
    return np.abs(floats) < 2.0 ** (np.finfo(floats.dtype).nmant + 1)


def _from_floats(array: pa.Array, column: str) -> Ids:
    floats = array.to_numpy(zero_copy_only=False)
    is_null = np.isnan(floats)
    is_damaged = ~is_null & ((floats != np.floor(floats)) | ~_are_exact(floats))
    if is_damaged.any():
        raise FLOAT_ID.broken_by(floats[is_damaged], column=column)
    return pa.array(np.where(is_null, 0, floats).astype(np.int64), mask=is_null)


def _from_objects(values: list[Any], column: str) -> Ids:
    cells = [_from_object(value) for value in values]
    for fault, rule in ((_DamagedFloat, FLOAT_ID), (_NotAnId, ID_TYPE)):
        offenders = [cell.value for cell in cells if isinstance(cell, fault)]
        if offenders:
            raise rule.broken_by(offenders, column=column)
    if all(cell is None or (isinstance(cell, int) and abs(cell) < 2**63) for cell in cells):
        return pa.array(cells, pa.int64())
    return pa.array([None if cell is None else str(cell) for cell in cells], TEXT)


def _from_object(value: Any) -> int | str | _DamagedFloat | _NotAnId | None:
    if isinstance(value, str | uuid.UUID):
        return str(value)
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        return int(value)
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    if not isinstance(value, float | np.floating | Decimal):
        return _NotAnId(str(value))
    is_exact = math.isfinite(value) and (isinstance(value, Decimal) or _are_exact(np.array(value)))
    return int(value) if is_exact and int(value) == value else _DamagedFloat(float(value))


def with_uuids_as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Turn values of 16 bytes, as Parquet stores UUIDs, into their usual text."""
    if getattr(column.type, "storage_type", column.type) != pa.binary(16):
        return column
    packed = column.cast(pa.binary(16)).fill_null(bytes(16)).combine_chunks()
    content = memoryview(packed.buffers()[1] or b"")[16 * packed.offset :][: 16 * len(packed)]
    hex_digits = np.frombuffer(content.hex().encode(), np.uint8).reshape(-1, 32)
    with_dashes = np.ascontiguousarray(np.insert(hex_digits, [8, 12, 16, 20], ord("-"), axis=1))
    is_null = column.is_null().to_numpy(zero_copy_only=False)
    uuids = pa.array(with_dashes.view("S36").ravel(), mask=is_null).cast(TEXT)
    return uuids if isinstance(uuids, pa.ChunkedArray) else pa.chunked_array([uuids])


def is_text(ids: Ids) -> bool:
    """Tell text ids from integer ones."""
    return bool(ids.type == TEXT)


class CommonType(NamedTuple):
    """The type in which several columns of ids can be compared.

    It is text if any column is text, so that 7 becomes "7". If integers meet text that reads 7.0,
    8.0 and so on throughout, that text once was integers too, and so it `drops_point`.
    """

    is_text: bool
    drops_point: bool = False

    @classmethod
    def of(cls, *columns: Ids) -> "CommonType":
        """Find it for some columns."""
        text_columns = [column for column in columns if is_text(column)]
        if not text_columns:
            return cls(is_text=False)
        meets_integers = any(len(column) and not is_text(column) for column in columns)
        return cls(True, drops_point=meets_integers and all(map(text.were_floats, text_columns)))

    def convert(self, ids: Ids) -> Ids:
        """Give this type to one of the columns, or to a part of one."""
        if self.drops_point and is_text(ids):
            return text.without_point(ids)
        return ids.cast(TEXT if self.is_text else pa.int64())


def unify(*columns: Ids) -> list[Ids]:
    """Give several columns of ids their `CommonType`."""
    if not any(map(is_text, columns)):
        return list(columns)
    common_type = CommonType.of(*columns)
    return [common_type.convert(column) for column in columns]


def concat(*columns: Ids) -> Ids:
    """Join columns of ids end to end."""
    return pa.concat_arrays(unify(*columns))


def like(ids: Ids, others: Ids) -> Ids:
    """Turn text back into integers, if the other ids are integers and no id changes by it."""
    if is_text(ids) and not is_text(others) and text.all_match(ids, text.WHOLE):
        return ids.cast(pa.int64())
    return ids


def to_series(ids: Ids) -> pd.Series:
    """Hand ids back to pandas, as int64 or as its default text type."""
    return ids.to_pandas()


def repeated(ids: Ids, n_repeats: Ints) -> pd.Series:
    """Repeat each id so many times, and hand the ids to pandas."""
    if ids.type == pa.int64():
        return pd.Series(np.repeat(ids.to_numpy(), n_repeats), copy=False)
    return to_series(ids.take(groups.owners(n_repeats)))


def name_pairs(ids: Ids, a: Ints, b: Ints) -> pd.MultiIndex:
    """Turn pairs of positions among `ids` into pairs of ids, to show them in a message."""
    return pd.MultiIndex.from_arrays([to_series(ids.take(side)) for side in (a, b)])
