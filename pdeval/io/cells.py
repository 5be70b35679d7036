"""Typed columns from cells of text, without harm to ids."""

from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import reduce
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdeval.arrays import ids
from pdeval.arrays.groups import Floats
from pdeval.errors import DataError
from pdeval.io import names

_NUMBER = r"(?i)[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf)"
_FLAGS = {"true": True, "1": True, "false": False, "0": False}


def spell_usually(columns: Sequence[Any], only: Sequence[str] = ()) -> list[Any]:
    """Respell the known names, or `only` some of them, unless two columns would then share one."""
    wanted = [names.usual(name) or name for name in columns]
    free = {new for new, count in Counter(wanted).items() if count == 1 and new in (only or [new])}
    return [new if new in free else old for old, new in zip(columns, wanted, strict=True)]


def shapes(values: pd.Series) -> pd.Series:
    """Reduce text to its kind, so that rec-7 and id-12 both give a-0."""
    letters = values.astype(str).str.replace(r"[A-Za-z]+", "a", regex=True)
    return letters.str.replace(r"[0-9]+", "0", regex=True)


def parse_numbers(column: pd.Series) -> Floats:
    """Read numbers, with a decimal point or comma or as percentages; anything else gives NaN."""
    if pd.api.types.is_numeric_dtype(column):
        values = column.to_numpy(dtype=float, na_value=np.nan)
        if column.dtype.kind != "f" or (size := column.dtype.itemsize) >= 8:
            return values
        # Widened, a float32 0.9 is 0.89999998. Its shortest spelling is what was meant.
        narrow = values.astype("f4") if size == 4 else values.astype("f2").astype(str)
        return np.array(pa.array(narrow).cast(pa.string()).cast(pa.float64()))
    text = column.astype("string").fillna("").str.strip().str.replace(",", ".")
    percent = text.str.endswith("%").to_numpy(dtype=bool)
    text = text.str.removesuffix("%").str.rstrip()
    digits = pa.array(text.where(text.str.fullmatch(_NUMBER), "nan"))
    return digits.cast(pa.float64()).to_numpy(zero_copy_only=False) / np.where(percent, 100, 1)


def numbers(column: pd.Series) -> Floats:
    """Read a column of numbers. Blanks give NaN, and other text is an error."""
    values = parse_numbers(column)
    unread = column[np.isnan(values)].dropna().astype(str).str.strip()
    if len(bad := unread[unread != ""]):
        rule, fix = f"The column {column.name!r} must hold numbers", "Correct these cells."
        raise DataError(rule, fix, noun="row", offenders=bad.unique(), count=len(bad))
    return values


def as_numbers(column: pd.Series) -> pd.Series:
    """Convert a column that is known to hold numbers; only probabilities have to."""
    if column.name not in names.PROBABILITY and np.isnan(parse_numbers(column.dropna())).any():
        return column
    return pd.Series(numbers(column), column.index)


def as_grid(rows: Sequence[Sequence[str]]) -> pa.Table:
    """Turn rows of text into columns, with nulls to fill the short rows."""
    return pa.table({str(at): pa.array(cells) for at, cells in enumerate(zip_longest(*rows))})


def rows_of(grid: pa.Table) -> list[list[str]]:
    """Undo `as_grid`."""
    rows = zip(*(column.to_pylist() for column in grid.columns), strict=True)
    return [[cell for cell in row if cell is not None] for row in rows]


def typed(grid: pa.Table) -> pd.DataFrame:
    """Turn a grid of text whose first row is the header into a table."""
    header = [column[0].as_py() or "" for column in grid.columns]
    columns = _without_repeats(header, grid[1:]).columns
    blank = [pc.or_(pc.equal(one, ""), pc.utf8_is_space(one)).fill_null(True) for one in columns]
    kept = [at for at, name in enumerate(header) if name.strip() or _some(pc.invert(blank[at]))]
    header = spell_usually([header[at].strip() or f"Unnamed: {at}" for at in kept])
    if repeated := [name for name, count in Counter(header).items() if count > 1]:
        raise DataError(f"Several columns are named {repeated[0]!r}", "Rename all but one.")
    text = {key: ids.blanked(columns[at], blank[at]) for key, at in zip(header, kept, strict=True)}
    if _some(empty := reduce(pc.and_, blank)):
        text = {name: column.filter(pc.invert(empty)) for name, column in text.items()}
    # The seal of a review sheet tells for certain whether its ids are damaged.
    roles = (names.IDENTIFIERS, *zip((*names.LABELS, *names.SOURCE, "stratum")))
    for role in () if names.SEAL in text else roles:
        ids.refuse_damaged({name: text[name] for name in role if name in text})
    text |= {name: pc.utf8_slice_codeunits(text[name], 0, -2) for name in _once_integers(text)}
    with ThreadPoolExecutor(pa.cpu_count()) as pool:
        series = pool.map(_typed_column, text, text.values())
    return pd.DataFrame(dict(zip(text, series, strict=True)), copy=False)


def _some(marks: pa.ChunkedArray) -> bool:
    return bool(pc.any(marks).as_py())


def _without_repeats(header: list[str], body: pa.Table) -> pa.Table:
    """Drop the rows where joined files repeat their header, unless it could be data."""
    if not _some(pc.equal(body[0], header[0])):
        return body
    differs = (pc.not_equal(body[at].fill_null(""), name) for at, name in enumerate(header))
    others = body.filter(reduce(pc.or_, differs))
    if any(map(names.usual, header)):
        return others
    # A draw may label the records 1, 2, 3 just so, and a and b may be ids as well as names.
    words = pa.array(filter(None, header), pa.string())
    among_data = any(_some(pc.is_in(column, words)) for column in others.columns)
    return body if among_data or not np.isnan(parse_numbers(pd.Series(header))).all() else others


def _once_integers(text: dict[str, pa.ChunkedArray]) -> set[str]:
    """Name the columns that read 1.0, 2.0, ..., unless they may be ids beside others like 1.1."""
    whole = {name for name in text.keys() - names.NUMBERS if ids.were_floats(text[name])}
    known = text.keys() & names.IDENTIFIERS
    peers = known or {name for name in text if not names.usual(name)}
    dotted = r"^-?\d+\.\d+$" if known else r"^[1-9]\d*\.\d*[1-9]\d*$"  # Not a score.
    marks = (pc.match_substring_regex(text[name], dotted) for name in peers - whole)
    return whole - peers if whole & peers and any(map(_some, marks)) else whole


def _typed_column(name: str, column: pa.ChunkedArray) -> pd.Series:
    if name in names.NUMBERS:
        with suppress(pa.ArrowInvalid):
            if not _some(pc.is_nan(floats := column.cast(pa.float64()))):
                return floats.to_pandas().copy()  # Arrow's own memory is read-only.
        return as_numbers(column.to_pandas().rename(name))
    # Only numbers that print back as the same text become integers, so 007 stays 007.
    if ids.all_match(column, ids.WHOLE):
        mapper = {pa.int64(): pd.Int64Dtype()}.get if column.null_count else None
        return column.cast(pa.int64()).to_pandas(types_mapper=mapper).copy()
    text = column.to_pandas()
    if name == "sampled" and (flags := text.str.strip().str.lower().map(_FLAGS)).notna().all():
        return flags.astype(bool)
    return text


def printable(column: pd.Series) -> pd.Series:
    """Spell out lone surrogates, which stand for undecodable bytes and which no file can hold."""
    if column.dtype != object and getattr(column.dtype, "storage", None) != "python":
        return column

    def spell(value: Any) -> Any:
        is_odd = isinstance(value, str) and not value.isascii()
        return value.encode(errors="backslashreplace").decode() if is_odd else value

    return pd.Series([*map(spell, column)], column.index, column.dtype, column.name)
