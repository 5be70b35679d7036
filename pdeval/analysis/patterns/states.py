"""The state of a field in a pair of records: equal, similar, different or blank.

Two values are equal if the review page marks no difference between them, so case, spacing and most
punctuation do not count. The page's comparison is too slow for millions of pairs, so it decides
only the few that could go either way. Every value first gets a *key*, which is its letters and
digits alone. Values with different keys are never equal, and how alike their keys are says whether
they are similar::

    (312) 555-1234   312-555-1234   the same key, and the page marks nothing     equal
    1.5              15             the same key, but the page marks the point   similar
    Jon Smith        John SMITH     keys with a similarity of 94                 similar
"""

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz import fuzz, process

from pdeval.arrays import groups
from pdeval.arrays.groups import Array, Ints
from pdeval.sheets.page.cell_texts import shown_texts
from pdeval.sheets.text_diff import differing

STATES = ("equal", "similar", "different", "blank")
_EQUAL, _SIMILAR, _DIFFERENT, _BLANK = range(len(STATES))
# Two keys are similar if RapidFuzz's ratio, from 0 to 100, is at least this.
_LEAST_SIMILARITY = 75
# The start of a long text is enough to tell whether it is similar to another.
_COMPARED_CHARACTERS = 1000


def field_states(column: pd.Series, a: Ints, b: Ints) -> Array:
    """Return each pair's state as a place in STATES. `a` and `b` are rows of the column.

    Examples
    --------
    >>> names = pd.Series(["Jon Smith", "JON  SMITH", "John Smith", "Bo", None])
    >>> [STATES[code] for code in field_states(names, np.zeros(4, int), np.arange(1, 5))]
    ['equal', 'similar', 'different', 'blank']
    """
    code, texts = _distinct_texts(column)
    code_a, code_b = code[a], code[b]
    state = np.full(len(a), _EQUAL, dtype=np.int8)
    is_blank = texts == ""
    state[is_blank[code_a] | is_blank[code_b]] = _BLANK
    rows = np.flatnonzero((code_a != code_b) & (state != _BLANK))
    # Many pairs have the same two values, which are compared only once.
    lower, higher = np.sort([code_a[rows], code_b[rows]], axis=0)
    value_pair, first, second = groups.nested_codes(lower, higher)
    state[rows] = _compare(texts, first, second)[value_pair]
    return state


def _distinct_texts(column: pd.Series) -> tuple[Ints, Array]:
    """Return the texts that the review page would show, and each row's place among them."""
    try:
        code, values = pd.factorize(column)
    except (TypeError, NotImplementedError):
        # Lists and other nested values cannot be hashed, so each row is written out.
        code, values = np.arange(len(column)), column
    # A missing value has the code -1, and so gets the blank at the end.
    texts = [text.strip() for text in shown_texts(pd.Series(values))]
    return code, np.array([*texts, ""], dtype=object)


def _compare(texts: Array, first: Ints, second: Ints) -> Array:
    """Return the state of some pairs of texts, none of which is blank."""
    position, used = groups.dense_codes(np.append(first, second))
    keys = _keys(texts[used])
    keys_a, keys_b = keys[position.reshape(2, -1)]
    similarity = process.cpdist(
        keys_a, keys_b, scorer=fuzz.ratio, score_cutoff=_LEAST_SIMILARITY, workers=-1
    )
    state = np.where(similarity > 0, _SIMILAR, _DIFFERENT)
    rows = np.flatnonzero(keys_a == keys_b)
    candidates = zip(texts[first[rows]], texts[second[rows]], strict=True)
    is_unmarked = np.array([not any(differing(a, b)) for a, b in candidates], dtype=bool)
    state[rows[is_unmarked]] = _EQUAL
    return state


def _keys(texts: Array) -> Array:
    folded = pa.array([text.casefold() for text in texts], pa.large_string())
    if not pc.all(pc.string_is_ascii(folded), min_count=0).as_py():
        folded = pc.utf8_normalize(folded, "NFKD")
    letters = pc.replace_substring_regex(folded, r"[^\pL\pN\pM]+", "")
    return pc.utf8_slice_codeunits(letters, 0, _COMPARED_CHARACTERS).to_numpy(zero_copy_only=False)
