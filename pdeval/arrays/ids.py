"""Users' ids, held as Arrow arrays of int64 or text, and matched by value."""

import math
import numbers
import uuid
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdeval.arrays import groups, threads
from pdeval.arrays.codebook import Codebook, differing, search
from pdeval.arrays.groups import Bools, Ints
from pdeval.arrays.text_bytes import assemble, take_text
from pdeval.arrays.text_hash import hash_text
from pdeval.arrays.text_order import order_text
from pdeval.errors import DataError, Rule

Ids: TypeAlias = pa.Array
TEXT = pa.large_string()
SOURCE_SEPARATOR = "-__-"
# Text that an integer prints back as.
WHOLE = r"^(0|-?[1-9]\d{0,17})$"
WHOLE_FLOAT = r"^(0|-?[1-9]\d{0,14})\.0$"
_ROUNDED = r"^\d([.,]\d+)?[eE]\+\d\d$"
# The ASCII spaces, and the first bytes in UTF-8 of all others.
_SPACES = b" \t\n\v\f\r\x1c\x1d\x1e\x1f\xc2\xe1\xe2\xe3"
_FEW_SOURCES = 8
_HASHED_IDS = 1 << 14
# Up to this many ids, a hash table stays in the processor's cache, and beats sorting.
_CACHED_IDS = 100_000
_CACHED_BYTES = 1 << 18
_FOUND_AT_ONCE = 8_000_000

FLOAT_ID = Rule(
    "whole_float_id",
    "Floats in {column} must be whole and below 2^53 (2^24 in float32)",
    "row",
    "Floats may already have merged distinct ids: load the column as text or integers.",
)
ID_TYPE = Rule(
    "id_type",
    "{column} must hold integers or text",
    "row",
    "A tuple or a list is several ids: give each a column or a row of its own. Spell any other "
    "value as text, in the same way in every table.",
)


def as_ids(values: Any, column: str) -> Ids:
    """Turn a column of any dtype into int64 or text. Nulls and blank text become null."""
    try:
        return _as_ids(values if isinstance(values, pd.Series) else pd.Series(values), column)
    except UnicodeEncodeError as error:
        raise DataError(
            f"{column} must be valid text, and {error.object!a} holds a lone surrogate",
            "That stands for a byte that was not decoded. Load the data with its right encoding.",
        ) from None


def _as_ids(values: pd.Series, column: str) -> Ids:
    if isinstance(values.dtype, pd.CategoricalDtype):
        used = values.cat.remove_unused_categories()
        codes = used.cat.codes.to_numpy()
        return as_ids(used.cat.categories, column).take(pa.array(codes, mask=codes < 0))
    if values.dtype == np.int64:
        return pa.array(values.to_numpy())
    ids = _to_arrow(values, column)
    kind = ids.type
    if pa.types.is_floating(kind):
        return _whole_floats(ids, column)
    if pa.types.is_integer(kind) or pa.types.is_null(kind):
        too_big = kind == pa.uint64() and (pc.max(ids).as_py() or 0) >= 2**63
        return ids.cast(TEXT if too_big else pa.int64())
    if kind not in (pa.string(), TEXT, pa.string_view()):
        return _from_objects(ids.to_pylist(), column)
    ids = ids.cast(TEXT)
    return blanked(ids, are_blank(ids))


def are_blank(text: Ids) -> pa.BooleanArray:
    """Mark the text that is empty, or all spaces."""
    return pc.or_(pc.equal(text, ""), pc.ascii_is_space(text))


def blanked(text: Ids, marks: pa.Array) -> Ids:
    """Make the marked cells null."""
    if not pc.any(marks).as_py():
        return text
    # With a plain None in place of the nulls, pyarrow 17 garbles an array that is a slice.
    return pc.if_else(marks, pa.nulls(len(text), text.type), text)


def unusable(values: pd.Series) -> Bools:
    """Mark the cells for which `as_ids` refuses a column."""
    try:
        as_ids(values, "")
    except DataError:
        return np.array([isinstance(_plain_id(value), float | tuple) for value in values.array])
    return np.zeros(len(values), dtype=bool)


def _to_arrow(values: pd.Series, column: str) -> pa.Array:
    if values.dtype == object and pd.api.types.infer_dtype(values) != "string":
        return _from_objects(values.tolist(), column)
    array = pa.array(values, from_pandas=True)
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    return array.dictionary_decode() if pa.types.is_dictionary(array.type) else array


def _exact(floats: groups.Array) -> Bools:
    """Mark the floats that are small enough to tell neighbouring integers apart."""
    return np.abs(floats) < 2.0 ** (np.finfo(floats.dtype).nmant + 1)


def _whole_floats(ids: pa.Array, column: str) -> Ids:
    floats = ids.to_numpy(zero_copy_only=False)
    absent = np.isnan(floats)
    damaged = ~absent & ((floats != np.floor(floats)) | ~_exact(floats))
    if damaged.any():
        raise FLOAT_ID.broken_by(floats[damaged], column=column)
    return pa.array(np.where(absent, 0, floats).astype(np.int64), mask=absent)


def _from_objects(values: list[Any], column: str) -> Ids:
    ids = [_plain_id(value) for value in values]
    for kind, rule in ((float, FLOAT_ID), (tuple, ID_TYPE)):
        if bad := [value for value in ids if isinstance(value, kind)]:
            raise rule.broken_by(np.ravel(bad), column=column)
    if all(value is None or (isinstance(value, int) and abs(value) < 2**63) for value in ids):
        return pa.array(ids, pa.int64())
    return pa.array([None if value is None else str(value) for value in ids], TEXT)


def _plain_id(value: Any) -> int | str | float | tuple[str] | None:
    """Return an id, None for a null, a float if damaged, or its text in a tuple if no id."""
    if isinstance(value, str | uuid.UUID):
        return str(value)
    if isinstance(value, numbers.Integral) and not isinstance(value, bool):
        return int(value)
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return None
    if isinstance(value, float | np.floating | Decimal):
        exact = math.isfinite(value) and (isinstance(value, Decimal) or _exact(np.array(value)))
        return int(value) if exact and int(value) == value else float(value)
    return (str(value),)


def is_text(ids: Ids) -> bool:
    """Tell text ids from integer ones."""
    return bool(ids.type == TEXT)


def unify(*columns: Ids) -> list[Ids]:
    """Give several id columns one type: 7 becomes "7" if any column is text.

    Text that is all 7.0, 8.0, ... stands for integers where it meets some.
    """
    texts = [column for column in columns if is_text(column)]
    if not texts:
        return list(columns)
    if any(len(one) and not is_text(one) for one in columns) and all(map(were_floats, texts)):
        columns = tuple(without_point(one) if is_text(one) else one for one in columns)
    return [column.cast(TEXT) for column in columns]


def all_match(text: Ids, pattern: str) -> bool:
    """Tell whether there is some text, and all of it matches."""
    # The first cells usually settle it.
    found = (pc.all(pc.match_substring_regex(some, pattern)) for some in (text[:100], text))
    return text.null_count < len(text) and all(one.as_py() is not False for one in found)


def were_floats(text: Ids) -> bool:
    """Tell whether text reads 1.0, 2.0, ..., as integers do that passed through floats."""
    return all_match(text, WHOLE_FLOAT)


def without_point(text: Ids) -> Ids:
    """Cut the .0 off text that `were_floats`."""
    return pc.utf8_slice_codeunits(text, 0, -2)


def holds_any(text: pa.ChunkedArray | Ids, signs: bytes) -> bool:
    """Tell whether some cell may hold one of these bytes, far faster than a look at each cell."""
    buffers = (memoryview(chunk.buffers()[2] or b"") for chunk in getattr(text, "chunks", [text]))
    parts = (
        bytes(one[at : at + _CACHED_BYTES])
        for one in buffers
        for at in range(0, len(one), _CACHED_BYTES)
    )
    return any(sign in part for part in parts for sign in signs)


def matching(text: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    """Return the cells that match, of a column of text or of codes for text."""
    if not pa.types.is_dictionary(text.type):
        return text.filter(pc.match_substring_regex(text, pattern)).cast(TEXT)
    marks = (
        pc.match_substring_regex(one.dictionary, pattern).take(one.indices) for one in text.chunks
    )
    return text.filter(pa.chunked_array(marks, pa.bool_())).cast(TEXT)


def refuse_damaged(columns: dict[str, pa.ChunkedArray]) -> None:
    """Refuse ids that a spreadsheet has rounded, or that differ only in the spaces around them."""
    chunks = (getattr(one, "dictionary", one) for text in columns.values() for one in text.chunks)
    ids = pa.chunked_array([chunk.cast(TEXT) for chunk in chunks], TEXT)
    where = " and ".join(columns)
    suspects = columns.values() if holds_any(ids, b"+") else ()
    found = [chunk for text in suspects for chunk in matching(text, _ROUNDED).chunks]
    if len(rounded := pa.chunked_array(found, TEXT)):
        raise DataError(
            f"Ids in {where} may not be in scientific notation, which has lost their last digits",
            "Export the file again from its source, with the column formatted as text.",
            noun="row",
            offenders=rounded.unique().to_pandas(),
            count=len(rounded),
        )
    if holds_any(ids, _SPACES) and not pc.utf8_trim_whitespace(ids).equals(ids):
        values = ids.unique().drop_null().to_pandas()
        alike = values[values.str.strip().duplicated(keep=False)]
        if len(alike):
            raise DataError(
                f"Ids in {where} may not differ only in the spaces around them",
                "Remove the spaces if they are one id, or rename one if they are two.",
                noun="id",
                offenders=alike.sort_values(key=lambda ids: ids.str.strip()),
            )


def with_uuids_spelled(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Turn values of 16 bytes, as Parquet stores UUIDs, into their usual text."""
    if getattr(column.type, "storage_type", column.type) != pa.binary(16):
        return column
    packed = column.cast(pa.binary(16)).fill_null(bytes(16)).combine_chunks()
    octets = memoryview(packed.buffers()[1] or b"")[16 * packed.offset :][: 16 * len(packed)]
    digits = np.frombuffer(octets.hex().encode(), np.uint8).reshape(-1, 32)
    spelled = np.ascontiguousarray(np.insert(digits, [8, 12, 16, 20], ord("-"), axis=1))
    absent = column.is_null().to_numpy(zero_copy_only=False)
    text = pa.array(spelled.view("S36").ravel(), mask=absent).cast(TEXT)
    return text if isinstance(text, pa.ChunkedArray) else pa.chunked_array([text])


def like(ids: Ids, others: Ids) -> Ids:
    """Turn text back into integers, if the other ids are such and no id changes by it."""
    is_whole = is_text(ids) and all_match(ids, WHOLE)
    return ids.cast(pa.int64()) if is_whole and not is_text(others) else ids


def concat(*columns: Ids) -> Ids:
    """Join id columns end to end."""
    return pa.concat_arrays(unify(*columns))


def qualify(sources: Ids, ids: Ids, codes: groups.Array | None = None) -> Ids:
    """Spell two-part keys as ``source-__-id``. With `codes`, those pick each id's source."""
    separator = pa.scalar(SOURCE_SEPARATOR, TEXT)
    sources, ids = sources.cast(TEXT), ids.cast(TEXT)

    def join(part: slice) -> Ids:
        own = sources[part] if codes is None else sources.take(codes[part])
        return pc.binary_join_element_wise(own, ids[part], separator)

    has_nulls = sources.null_count or ids.null_count
    return join(slice(None)) if has_nulls else assemble(len(ids), join)


def has_sources(ids: Ids) -> bool:
    """Tell whether all ids are two-part keys."""

    def all_have(part: slice) -> bool:
        return pc.all(pc.match_substring(ids[part], SOURCE_SEPARATOR), min_count=0).as_py()

    # The first id usually settles it.
    is_likely = is_text(ids) and len(ids) > 0 and ids[0].is_valid and all_have(slice(1))
    return is_likely and all(threads.in_parts(all_have, len(ids)))


def sources(ids: Ids) -> tuple[Ints, list[str]] | None:
    """Return each id's source as a code, and the sources in order; None unless all have one."""
    if not is_text(ids) or not len(ids):
        return None
    if not has_sources(ids[:1]):
        return None
    parts = threads.in_parts(lambda part: _few_sources(ids[part]), len(ids))
    if len(plain := [one for one in parts if one is not None]) == len(parts):
        names = sorted({name for _, own in plain for name in own})
        place, codes = {name: at for at, name in enumerate(names)}, np.empty(len(ids), np.int64)
        for part, (own_codes, own) in zip(threads.parts(len(ids)), plain, strict=True):
            codes[part] = np.array([place[name] for name in own]).take(own_codes)
        return codes, names
    if not has_sources(ids):
        return None
    parts = pc.split_pattern(ids, SOURCE_SEPARATOR, max_splits=1)
    many, values = encode_sorted(pc.list_element(parts, 0))
    return many, values.to_pylist()


def _few_sources(ids: Ids) -> tuple[groups.Array, list[str]] | None:
    """Code the sources as they appear, if they are few. Testing for one beats splitting each id."""
    codes = np.zeros(len(ids), dtype=np.int8)
    names: list[str] = []
    while not codes[first := codes.argmin()]:
        name, separator, _ = ids[int(first)].as_py().partition(SOURCE_SEPARATOR)
        if not separator or len(names) == _FEW_SOURCES:
            return None
        names.append(name)
        found = pc.starts_with(ids, name + separator).to_numpy(zero_copy_only=False)
        codes = np.maximum(codes, found * np.int8(len(names)))
    return codes - 1, names


def without_sources(ids: Ids) -> Ids:
    """Return the ids as text, without any source."""
    return pc.replace_substring_regex(
        ids.cast(TEXT), f"(?s)^.*?{SOURCE_SEPARATOR}", "", max_replacements=1
    )


def sort_keys(ids: Ids) -> Ints:
    """Return integers that are equal for equal ids: the ids themselves, or hashes of text."""
    return hash_text(ids) if is_text(ids) else ids.to_numpy()


def encode(ids: Ids) -> tuple[Ints, Ids]:
    """Return dense codes and the distinct ids, in no promised order."""
    if not is_text(ids):
        codes, values = groups.dense_codes(ids.to_numpy())
        return codes, pa.array(values)
    if ids.null_count:
        coded = ids.dictionary_encode(null_encoding="encode")
        return coded.indices.to_numpy().astype(np.int64), coded.dictionary
    book = Codebook()
    return book.add(ids), book.values


def take(ids: Ids, rows: Ints) -> Ids:
    """Do what ``ids.take(rows)`` does, but faster for much text."""
    is_much = len(rows) > threads.PART and is_text(ids) and not ids.null_count
    return take_text(ids, rows) if is_much else ids.take(rows)


def distinct(ids: Ids) -> Ids:
    """Drop repeats, and keep the order. Sorting shows far faster than Arrow that there are none."""
    if len(ids) > _CACHED_IDS and not ids.null_count:
        keys = np.sort(sort_keys(ids))
        if not (keys[1:] == keys[:-1]).any():
            return ids
    return ids.unique()


def has_repeats(ids: Ids) -> bool:
    """Tell whether some id occurs twice."""
    return len(distinct(ids)) < len(ids)


def arrange(ids: Ids) -> tuple[Ids, Ints] | None:
    """Put ids in an order in which equal sets line up, and return them with that order.

    Returns None unless it is plain that no id repeats.
    """
    keys, order = groups.sort_with_order(sort_keys(ids))
    if (keys[1:] == keys[:-1]).any():
        return None
    return take(ids, order) if is_text(ids) else pa.array(keys), order


def encode_sorted(ids: Ids) -> tuple[Ints, Ids]:
    """Return dense codes and the distinct ids in ascending order, whatever the row order."""
    codes, values = encode(ids)
    if not is_text(ids):
        return codes, values
    ascending = order(values)
    return inverse(ascending)[codes], take(values, ascending)


def order(ids: Ids) -> Ints:
    """Return the positions of these distinct ids, from the lowest id up."""
    if ids.null_count or ids.type not in (TEXT, pa.int64()):
        return pc.sort_indices(ids).to_numpy().astype(np.int64)
    return order_text(ids) if is_text(ids) else groups.sort_with_order(ids.to_numpy())[1]


def text_order(ids: Ids) -> Ints:
    """Order distinct ids by their text, which is the same for 7 and "7"."""
    return order(ids.cast(TEXT))


def rank(ids: Ids) -> Ints:
    """Return the place of each of these distinct ids in ascending order."""
    return inverse(order(ids))


def inverse(order: Ints) -> Ints:
    """Return the place of each position in an order."""
    place = np.empty(len(order), dtype=np.int64)
    place[order] = np.arange(len(order))
    return place


def find(ids: Ids, among: Ids) -> Ints:
    """Return the position of each id among distinct ids, or -1."""
    ids, among = unify(ids, among)
    if ids.equals(among[: len(ids)]):
        return np.arange(len(ids))
    if len(among) == 0:
        return np.full(len(ids), -1)
    if len(among) > _CACHED_IDS and not (ids.null_count or among.null_count):
        if len(ids) <= _CACHED_IDS // 4:
            return _find_few(ids, among)
        found = _find_keys(ids, among)
        if not is_text(ids) or not len(differing(ids, among, found)):
            return found
    return pc.index_in(ids, among).fill_null(-1).to_numpy().astype(np.int64)


def _find_few(ids: Ids, among: Ids) -> Ints:
    """Pass over the many once, and look only among those that are wanted."""

    def wanted(part: slice) -> Ints:
        return part.start + np.flatnonzero(pc.is_in(among[part], ids))

    rows = np.concatenate(threads.each(wanted, groups.slices(len(among))))
    return np.append(rows, -1)[pc.index_in(ids, among.take(rows)).fill_null(-1).to_numpy()]


def _find_keys(ids: Ids, among: Ids) -> Ints:
    known, position = groups.sort_with_order(sort_keys(among))
    found = np.empty(len(ids), dtype=np.int64)
    for batch in range(0, len(ids), _FOUND_AT_ONCE):
        wanted, rows = groups.sort_with_order(sort_keys(ids[batch : batch + _FOUND_AT_ONCE]))
        _scatter_places(wanted, known, position, rows, found[batch:])
    return found


def _scatter_places(wanted: Ints, known: Ints, position: Ints, rows: Ints, found: Ints) -> None:
    """Look sorted keys up among the `known`, and write their positions at their `rows`."""
    nearest = None if np.array_equal(wanted, known) else search(known, wanted)

    def fill(part: slice) -> None:
        if nearest is None:
            found[rows[part]] = position[part]
        else:
            is_known = known.take(nearest[part], mode="clip") == wanted[part]
            found[rows[part]] = np.where(is_known, position.take(nearest[part], mode="clip"), -1)

    threads.in_parts(fill, len(wanted))


def equal_to(ids: Ids, value: int | str) -> Bools:
    """Mark the ids that match one id."""
    ids, wanted = unify(ids, as_ids([value], "label"))
    return pc.equal(ids, wanted[0]).fill_null(False).to_numpy(zero_copy_only=False)


def to_series(ids: Ids) -> pd.Series:
    """Hand ids back to pandas, as int64 or as its default text type."""
    return ids.to_pandas()


def repeated(ids: Ids, times: Ints) -> pd.Series:
    """Repeat each id, and hand those to pandas."""
    if ids.type == pa.int64():
        return pd.Series(np.repeat(ids.to_numpy(), times), copy=False)
    return to_series(ids.take(groups.owners(times)))


def name_pairs(named: Ids, a: Ints, b: Ints) -> pd.MultiIndex:
    """Spell pairs of places among ids, as the offenders of an error."""
    return pd.MultiIndex.from_arrays([to_series(named.take(side)) for side in (a, b)])


def stable_hashes(ids: Ids) -> groups.Hashes:
    """Hash ids by their text, alike for 7 and "7", on every machine and in every release."""
    hashes = np.empty(len(ids), dtype=np.uint64)
    # pandas hashes Python objects, so few are made at a time. Bytes hash as their text does.
    for start in range(0, len(ids), _HASHED_IDS):
        part = slice(start, start + _HASHED_IDS)
        text = ids[part].cast(TEXT).cast(pa.large_binary()).to_numpy(zero_copy_only=False)
        hashes[part] = pd.util.hash_array(text, categorize=False)
    return hashes
