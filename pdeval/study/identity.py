"""Telling whether an id still means the same record in a later run.

An answer is about two records, but names only their ids. If an id has gone to another record, the
answer is void. Yet records also change for harmless reasons: fields are cleaned, filled in, split,
renamed or dropped. So fields are not compared by name. A value is *found* if the record's other
version has something like it anywhere. Each field is weighed by how rarely its value is found in
an unrelated record, as in Fellegi and Sunter's model::

    before   Ann Lee | 1981-03-28 | Leeds        weights 9, 9 and 3 bits
    after    LEE, Ann | 19810328 | York          18 of 21 bits are found: the same record
    after    Bo Ward | 1954-11-02 | Leeds        3 of 21 bits are found: another record

A record *has become another* if less than 40% of the weight is found, whichever version is
looked for in the other. It also has if it has plainly moved: its old text is now under another id,
and its new text was under another id before. That catches ids which shifted among near duplicates.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz import fuzz, process

from pdeval.arrays import ids
from pdeval.arrays.groups import Bools, Floats, Ints
from pdeval.review.lookalikes.text import informative_fields

_LEAST_SHARE_FOUND = 0.4
# A value is found if RapidFuzz gives it at least this similarity, of 100.
_LEAST_SIMILARITY = 75
# The fields' weights are measured on this many records.
_SAMPLE_SIZE = 1000
# The start of a long value is enough to look for.
_SOUGHT_CHARACTERS = 60


@dataclass(frozen=True, eq=False)
class RecordTexts:
    """Each field of some records, in lower case and without accents or punctuation."""

    fields: list[pa.Array]
    n_records: int

    @classmethod
    def of(cls, table: pd.DataFrame) -> "RecordTexts":
        """Take the fields of a table that can tell records apart. A missing value is ""."""
        fields = []
        for codes, texts in informative_fields(table):
            letters = pc.replace_substring_regex(pc.utf8_normalize(texts, "NFKD"), r"\pM", "")
            words = pc.replace_substring_regex(pc.utf8_lower(letters), r"[^\pL\pN]+", " ")
            rows = pa.array(codes, mask=codes < 0)
            fields.append(pc.utf8_trim_whitespace(words).cast(ids.TEXT).take(rows).fill_null(""))
        return cls(fields, len(table))

    @cached_property
    def whole(self) -> pa.Array:
        """Each record's fields, one after the other."""
        space = pa.scalar(" ", ids.TEXT)
        if not self.fields:
            return pa.repeat(pa.scalar("", ids.TEXT), self.n_records)
        return pc.utf8_trim_whitespace(pc.binary_join_element_wise(*self.fields, space))

    def take(self, rows: Ints) -> "RecordTexts":
        """Keep some records."""
        return RecordTexts([field.take(rows) for field in self.fields], len(rows))


def have_become_others(old: RecordTexts, new: RecordTexts) -> Bools:
    """Mark the records that have become others. Both arguments have the same ids, row by row."""
    is_other = np.zeros(old.n_records, dtype=bool)
    is_comparable = _is_filled(old.whole) & _is_filled(new.whole)
    changed = np.flatnonzero(is_comparable & ~_are_equal(old.whole, new.whole))
    if not len(changed):
        return is_other

    rows = changed
    directions = [(old, new, _weights(old, new)), (new, old, _weights(new, old))]
    # Equal values settle most records, so the slow search for similar ones sees only a few.
    for is_exact in (True, False):
        for sought, searched, weights in directions:
            share = _share_found(sought.take(rows), searched.take(rows), weights, is_exact)
            rows = rows[share < _LEAST_SHARE_FOUND]
    is_other[rows] = True

    old_texts, new_texts = old.whole.take(changed), new.whole.take(changed)
    has_moved = (ids.find(old_texts, new_texts) >= 0) & (ids.find(new_texts, old_texts) >= 0)
    is_other[changed[has_moved]] = True
    return is_other


def _weights(sought: RecordTexts, searched: RecordTexts) -> Floats:
    """Return, for each field, the information in bits that finding its value gives."""
    rows = np.random.default_rng(0).permutation(sought.n_records)[:_SAMPLE_SIZE]
    sample = sought.take(rows)
    unrelated = sought.take(np.roll(rows, 1))
    other_version = searched.take(rows)
    by_chance = np.array([_rate_found(field, unrelated) for field in sample.fields])
    under_same_id = np.array([_rate_found(field, other_version) for field in sample.fields])
    bits = -np.log2(by_chance)

    # A field that was rewritten or dropped for most records says nothing about any one of them.
    # But if that goes for nearly all the information, the records are others.
    bits_if_kept = np.where(under_same_id > (1 + by_chance) / 2, bits, 0)
    return bits_if_kept if bits_if_kept.sum() >= _LEAST_SHARE_FOUND * bits.sum() else bits


def _rate_found(field: pa.Array, searched: RecordTexts) -> float:
    """Return the share of a field's values that are found. It is kept away from 0 and 1."""
    n_found = np.count_nonzero(_are_found(field, searched, is_exact=False))
    return (n_found + 0.5) / (np.count_nonzero(_is_filled(field)) + 1)


def _share_found(
    sought: RecordTexts, searched: RecordTexts, weights: Floats, is_exact: bool
) -> Floats:
    """Return, for each record, the share of the weight of its values that is found."""
    found_weight = np.zeros(sought.n_records)
    total_weight = np.zeros(sought.n_records)
    for field, weight in zip(sought.fields, weights, strict=True):
        if weight:
            found_weight += weight * _are_found(field, searched, is_exact)
            total_weight += weight * _is_filled(field)
    return found_weight / np.where(total_weight > 0, total_weight, 1)


def _are_found(field: pa.Array, searched: RecordTexts, is_exact: bool) -> Bools:
    """Mark the values that equal a field of their row in `searched`, or resemble a part of it."""
    is_found = np.zeros(len(field), dtype=bool)
    for other_field in searched.fields:
        is_found |= _are_equal(field, other_field)
    is_filled = _is_filled(field)
    # The first scorer allows for words in another order, and the second for typing errors.
    for scorer in () if is_exact else (fuzz.token_set_ratio, fuzz.partial_ratio):
        rows = np.flatnonzero(is_filled & ~is_found)
        values = pc.utf8_slice_codeunits(field.take(rows), 0, _SOUGHT_CHARACTERS).to_pylist()
        texts = searched.whole.take(rows).to_pylist()
        similarity = process.cpdist(
            values, texts, scorer=scorer, score_cutoff=_LEAST_SIMILARITY, workers=-1
        )
        is_found[rows] = similarity > 0
    return is_found & is_filled


def _is_filled(texts: pa.Array) -> Bools:
    return pc.binary_length(texts).to_numpy() > 0


def _are_equal(a: pa.Array, b: pa.Array) -> Bools:
    return pc.equal(a, b).to_numpy(zero_copy_only=False)
