"""The records' fields as plain text, for the search for similar records.

A column of any type is written as text. Columns whose similarity means nothing are left out: those
that are empty or constant, and those that hold hashes or row numbers.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdeval.arrays.groups import Ints

# The start of a long text tells enough, and one essay must not cost as much as a table.
_MAX_CHARACTERS = 1000
# The tests for hashes and row numbers look at about this many of a column's distinct texts.
_SAMPLE_SIZE = 1000
_MIDNIGHT_AND_ZONE = r"( 00:00:00)?(\.0+)?(Z|[+-]\d{4})?$"
_MAX_STRAY_SHARE = 0.25

_LONG_INTEGER = r"^-?\d{17,}$"
# A hexadecimal digest or a UUID, perhaps after a short prefix such as "md5:".
_DIGEST = r"(?i)^(\w{1,8}[:_-])?\{?((0x)?[0-9a-f]{17,}|[0-9a-f]{8}(-[0-9a-f]{4}){4}[0-9a-f]{8})\}?$"
_SHORT_DIGEST = r"(?i)^[0-9a-f]{8,}$"
# Base64 and the like.
_TOKEN = r"^[\w+/$.-]{20,}=*$"
_DIGITS_AMONG_LETTERS = r"\d[a-zA-Z]+\d+[a-zA-Z]"
_NEARLY_ALL = 0.9
_MIN_MIXED_SHARE = 0.3

_NUMBERED = r"^(?P<prefix>\D*)(?P<number>\d{1,15})$"
# Row numbers have at least this many texts for each prefix, and at most this median step.
_MIN_TEXTS_PER_PREFIX = 10
_MAX_MEDIAN_STEP = 10


class Field(NamedTuple):
    """A column as its distinct texts, and each record's place among them, or -1 if missing."""

    codes: Ints
    texts: pa.Array


def informative_fields(fields: pd.DataFrame) -> Iterator[Field]:
    """Yield the columns that are not empty, constant, hashes or row numbers."""
    for _, column in fields.items():
        encoded = pc.dictionary_encode(as_text(column))
        texts = encoded.dictionary
        codes = encoded.indices.fill_null(-1).to_numpy().astype(np.int64)
        non_empty = texts.filter(pc.not_equal(texts, ""))
        if len(non_empty) < 2 or _are_hashes(non_empty):
            continue
        has_no_repeats = len(texts) == np.count_nonzero(codes >= 0)
        if has_no_repeats and _are_row_numbers(non_empty):
            continue
        yield Field(codes, pc.utf8_slice_codeunits(texts, 0, _MAX_CHARACTERS))


def as_text(column: pd.Series) -> pa.Array:
    """Write a column as trimmed text, with nulls where it is missing."""
    try:
        values = pa.array(column, from_pandas=True)
        if isinstance(values, pa.ChunkedArray):
            values = values.combine_chunks()
        texts = _cast_to_text(values)
    except (pa.ArrowException, OverflowError, TypeError, ValueError):
        # Arrow has no text for mixed types, mappings or bytes that are not UTF-8.
        written = column.astype(object).map(_value_as_text, na_action="ignore")
        texts = pa.array(written.to_numpy(object), pa.large_string(), from_pandas=True)
    return pc.utf8_trim_whitespace(texts)


def _cast_to_text(values: pa.Array) -> pa.Array:
    """Cast with Arrow. Lists become words, and timestamps lose what nearly all would share."""
    if pa.types.is_dictionary(values.type):
        return _cast_to_text(values.dictionary).take(values.indices)
    if pa.types.is_list(values.type) or pa.types.is_large_list(values.type):
        items = _cast_to_text(values.values).fill_null("")
        lists = pa.LargeListArray.from_arrays(values.offsets.cast(pa.int64()), items)
        joined = pc.binary_join(lists, pa.scalar(" ", items.type))
        return pc.if_else(values.is_valid(), joined, None)
    if pa.types.is_timestamp(values.type):
        return pc.replace_substring_regex(values.cast(pa.large_string()), _MIDNIGHT_AND_ZONE, "")
    return values.cast(pa.large_string())


def _value_as_text(value: object) -> str:
    """Write any Python object as valid text."""
    if isinstance(value, bytes):
        text = value.decode(errors="replace")
        # Text in another encoding has a few stray bytes; a digest has little else.
        is_text = text.count("\ufffd") <= _MAX_STRAY_SHARE * len(text) and text.isprintable()
        return text if is_text else value.hex()
    if isinstance(value, set | frozenset):
        value = sorted(map(str, value))
    elif isinstance(value, dict):
        value = [item for item in value.values() if item is not None]
    return str(value).encode(errors="replace").decode()


def _are_hashes(texts: pa.Array) -> bool:
    """Tell whether distinct texts look like hashes or random tokens."""
    sample = texts.take(np.arange(0, len(texts), len(texts) // _SAMPLE_SIZE + 1))

    def share_matching(pattern: str) -> float:
        return pc.mean(pc.match_substring_regex(sample, pattern)).as_py()

    have_one_length = len(pc.unique(pc.utf8_length(sample))) == 1
    if share_matching(_LONG_INTEGER) >= _NEARLY_ALL:
        # Hashes of 64 bits differ in length. Long account and identity numbers do not.
        return not have_one_length
    if share_matching(_DIGEST) >= _NEARLY_ALL:
        return True
    # Other hashes are of one length, and mix digits with letters all along.
    are_mixed = share_matching(_DIGITS_AMONG_LETTERS) >= _MIN_MIXED_SHARE
    are_encoded = share_matching(_SHORT_DIGEST) == 1 or share_matching(_TOKEN) == 1
    return have_one_length and are_mixed and are_encoded


def _are_row_numbers(texts: pa.Array) -> bool:
    """Tell whether distinct texts count up, with few gaps, after one of a few prefixes."""
    # The first texts usually settle it.
    if pc.extract_regex(texts[:_SAMPLE_SIZE], _NUMBERED).null_count:
        return False
    parts = pc.extract_regex(texts, _NUMBERED)
    max_prefixes = max(len(texts) // _MIN_TEXTS_PER_PREFIX, 1)
    if parts.null_count or len(pc.unique(parts.field("prefix"))) > max_prefixes:
        return False
    numbers = np.sort(parts.field("number").cast(pa.int64()).to_numpy())
    return bool(np.median(np.diff(numbers)) <= _MAX_MEDIAN_STEP)
