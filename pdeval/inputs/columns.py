"""Finding the columns of a user's table by their names, and reading ids and answers from them.

A column is *known* if its name is one that pdeval or a common matcher uses: `io.names` lists those.
Case, spaces and punctuation in a name do not matter.
"""

import re
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from pdeval.arrays import ids
from pdeval.arrays.groups import Array, Floats
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError, Option
from pdeval.io import names
from pdeval.io.cells import shapes
from pdeval.io.coded import as_coded
from pdeval.io.numbers import parse_numbers
from pdeval.model.joined import index_ids

# These are the codes of two errors whose offenders are the numbers of rows.
BLANK_ID, BLANK_ANSWER = "blank_id", "blank_answer"

UNSURE = 0.5
_YES = "yes y true t match matched positive same duplicate link linked"
_NO = "no n false f non-match nonmatch unmatched negative different distinct non-link nonlink"
VERDICTS = {
    **dict.fromkeys([*_YES.split(), "label_1"], 1.0),
    **dict.fromkeys([*_NO.split(), "not a match", "label_0"], 0.0),
    **{f"{negation}{gap}match": 0.0 for negation in ("no", "not", "non") for gap in " _-"},
    **dict.fromkeys(["unsure", "uncertain", "?"], UNSURE),
}

_FLATTEN_JSON = (
    " If the ids lie inside a column of nested JSON, first flatten the rows in Python, with "
    "pandas.json_normalize(json.load(file)). Then name the columns, such as data.id."
)
_SHOWN_COLUMNS = 30
_CELLS_BELOW_HEADER = 100
_SHORTEST_HEX_ID = 6


def known_columns(table: pd.DataFrame, known: Sequence[str]) -> list[Hashable]:
    """Return the columns that have one of these names, in any spelling."""
    wanted = set(map(names.letters, known))
    return [column for column in table.columns if names.letters(column) in wanted]


def optional_column(
    table: pd.DataFrame, known: Sequence[str], keyword: str | None, named_by_user: Hashable = None
) -> Hashable:
    """Return the column that the user named, or else the one with a `known` name, or else None.

    `keyword` is the argument with which the user can name the column, for messages.
    """
    if named_by_user is None:
        columns = known_columns(table, known)
    elif named_by_user in list(table.columns):
        columns = [named_by_user]
    else:
        # Reading a file gives known names their usual spelling, which may not be the user's.
        columns = known_columns(table, [named_by_user] if isinstance(named_by_user, str) else [])
        if not columns:
            raise _column_error(table, f"There is no column {named_by_user!r}", keyword)
    if len(columns) > 1:
        rule = f"Several columns have names that mean the same to pdeval: {columns}"
        raise _column_error(table, rule, keyword, "Keep one, and drop the others.")
    return columns[0] if columns else None


def required_column(
    table: pd.DataFrame, known: Sequence[str], keyword: str | None, named_by_user: Hashable = None
) -> Hashable:
    """Do what `optional_column` does, but refuse a table that has no such column."""
    column = optional_column(table, known, keyword, named_by_user)
    if keyword in ("id", "left", "right") and len(table.columns):
        _refuse_data_as_header(table, table.columns[0] if column is None else column)
    if column is None:
        raise _column_error(table, f"No column is called {' or '.join(known)}", keyword)
    return column


def _refuse_data_as_header(table: pd.DataFrame, column: Hashable) -> None:
    """Refuse a column of ids whose name looks like one more id, as r1 does above r2 and r3."""
    if not isinstance(column, str) or not re.search(r"[0-9]", column) or names.usual(column):
        return
    values = table.iloc[:_CELLS_BELOW_HEADER, list(table.columns).index(column)]
    cells = pd.Series([column, *values], dtype=object)
    header_shape, *value_shapes = shapes(cells)
    has_their_shape = value_shapes.count(header_shape) > len(value_shapes) / 2

    # The letters must agree too, since a column called id3 may well hold r1 and r2.
    text = cells.astype(str)
    prefix = re.split(r"[0-9]", column)[0]
    has_their_prefix = text[1:].str.startswith(prefix).any()

    hex_id = f"[0-9a-fA-F-]{{{max(len(column), _SHORTEST_HEX_ID)}}}"
    are_all_hex = len(values) and text.str.fullmatch(hex_id).all()
    if (has_their_shape and has_their_prefix) or are_all_hex:
        raise DataError(
            f"It seems to have no header: its first row, {list(table.columns[:5])}, looks like "
            "data",
            "Add a line of column names above that row. If that row is the header, rename its id "
            "columns.",
        )


def _column_error(
    table: pd.DataFrame,
    rule: str,
    keyword: str | None,
    fix_without_keyword: str = "Rename yours to the expected name.",
) -> DataError:
    more = " and more" if len(table.columns) > _SHOWN_COLUMNS else ""
    rule = f"{rule}. The columns are {list(table.columns[:_SHOWN_COLUMNS])}{more}"
    if keyword is None:
        return DataError(rule, fix_without_keyword, aside=advice_on_nesting(table))
    return DataError(
        rule, "Name the column to use with {}.", [Option(keyword)], aside=advice_on_nesting(table)
    )


def advice_on_nesting(table: pd.DataFrame) -> str:
    """Return advice to append to a message if the first row holds nested JSON, or else nothing."""
    first_row = table.iloc[:1].to_numpy().ravel()
    is_nested = any(str(cell).startswith(('{"', "{'")) for cell in first_row)
    return _FLATTEN_JSON if is_nested else ""


def present_ids(values: Any, name: object) -> Ids:
    """Read ids that may not be null or blank. `name` says in a message where they are."""
    column = ids.as_ids(values, str(name))
    if column.null_count:
        _refuse_blank_ids(column.is_null(), name)
    return column


def present_index_ids(index: pd.Index, name: str = "The index") -> Ids:
    """Do what `present_ids` does for an index, which may have the two levels (source, id)."""
    return present_ids(ids.to_series(index_ids(index)), name)


def coded_by_reader(
    table: pd.DataFrame, columns: Sequence[Hashable]
) -> tuple[Ids, list[Array]] | None:
    """Return the distinct ids and each column's codes, if the file's reader has coded the columns.

    As with `present_ids`, no id may be blank.
    """
    arrays = as_coded([table[name] for name in columns])
    if arrays is None:
        return None
    distinct_ids = arrays[0].dictionary
    is_blank = ids.are_blank(distinct_ids)
    if is_blank.true_count:
        for name, array in zip(columns, arrays, strict=True):
            _refuse_blank_ids(is_blank.take(array.indices), name)
    return distinct_ids, [array.indices.to_numpy() for array in arrays]


def _refuse_blank_ids(is_blank: pa.BooleanArray, name: object) -> None:
    if is_blank.true_count:
        raise DataError(
            f"{name} may not be null or blank",
            "These row numbers count from 1. Fill in the blank cells, or drop the rows if they are "
            "not records, such as a row of totals.",
            noun="row",
            offenders=np.flatnonzero(is_blank.to_numpy(zero_copy_only=False)) + 1,
            check=BLANK_ID,
            column=str(name),
        )


def cell_text(column: pd.Series) -> pd.Series:
    """Return each cell as trimmed text, which is empty for a blank cell."""
    return column.astype("string").fillna("").str.strip()


def word_verdicts(column: pd.Series) -> Floats:
    """Read each word such as yes or no as 1, 0 or UNSURE, and any other cell as NaN."""
    words = cell_text(column).str.lower().str.rstrip(".!")
    return words.map(VERDICTS).to_numpy(dtype=float, na_value=np.nan)


def verdicts(column: pd.Series, blank_ok: bool = False) -> Floats:
    """Read reviewers' answers as 1, 0 or UNSURE. With `blank_ok`, a blank cell gives NaN."""
    if pd.api.types.is_numeric_dtype(column):
        numbers = parse_numbers(column)
        if np.isin(numbers, [0, 1]).all():
            return numbers
    text = cell_text(column)
    is_blank = (text == "").to_numpy(dtype=bool)
    if is_blank.any() and not blank_ok:
        blank_rows = np.flatnonzero(is_blank) + 1
        raise blank_answers_error(str(column.name), blank_rows, len(blank_rows), len(text))
    numbers = parse_numbers(text)
    answers = np.where(np.isin(numbers, [0, 1]), numbers, word_verdicts(text))
    unknown_words = text[np.isnan(answers) & ~is_blank]
    if len(unknown_words):
        raise DataError(
            f"Answers in {column.name!r} must be 1/0, yes/no, y/n, true/false, unsure or ?",
            "Correct these cells. If an option lets you name the column, you can list your own "
            f"words after its name, as in {str(column.name).partition('=')[0]}=YES,NO,UNSURE. A "
            "word for a skipped question belongs in the third place, which is optional. Put / "
            "between several words that mean the same.",
            noun="row",
            offenders=unknown_words.unique(),
            count=len(unknown_words),
            check="unknown_answer",
            column=str(column.name),
        )
    return answers


def blank_answers_error(column: str, blank_rows: Any, n_blank: int, n_rows: int) -> DataError:
    """Build the error for a column of answers that is not filled in."""
    return DataError(
        f"Every row needs an answer in {column!r}, and {n_blank:,} of {n_rows:,} are blank",
        "These row numbers count from 1. Fill in yes, no or ?, because leaving out the hard cases "
        "would bias the result.",
        noun="row",
        offenders=blank_rows,
        count=n_blank,
        check=BLANK_ANSWER,
        column=column,
    )
