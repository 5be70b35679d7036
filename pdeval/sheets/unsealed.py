"""Reading tables of answers that have no seal.

The seal (see seal.py) says what kind of sheet a row belongs to, and which drawn item it is. Sheets
of format 1 have no seal, and neither have the tables of labelled pairs that users build themselves.
For these tables, this module infers what it can from the columns.
"""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from pdeval.errors import DataError
from pdeval.inputs.columns import cell_text, known_columns, required_column
from pdeval.inputs.pair_table import PairTable, pair_keys
from pdeval.io import names
from pdeval.sheets.seal import RESTORE

# The kind of a table of answers that has no seal, and is no sheet of records.
LABELLED = "labelled"


def kind_of(table: pd.DataFrame) -> str:
    """Return "records" for a sheet on which reviewers list duplicates, and otherwise LABELLED."""
    duplicates_columns = known_columns(table, ["duplicates"])
    if not duplicates_columns:
        return LABELLED
    if table[duplicates_columns[0]].notna().any():
        return "records"
    # An unanswered sheet of records has one row for each drawn record. If the user has instead
    # merged cluster labels into it, a draw has a row for each member of its cluster.
    draw_columns = known_columns(table, ["draw"])
    if len(table) and draw_columns and table[draw_columns[0]].is_unique:
        return "records"
    return LABELLED


def require_every_draw(tables: list[pd.DataFrame]) -> None:
    """Raise an error if sheets of records have gaps in their column `draw`, which counts from 1.

    Without seals, a gap is the only sign that rows were deleted.
    """
    for table in tables:
        # Sheets that list candidates have always had seals, so this table's seals were removed.
        if any(cell_text(table[name]).ne("").any() for name in known_columns(table, ["tuple_b"])):
            raise DataError(
                "A row that names a candidate in tuple_b must have its pdeval_design", RESTORE
            )
    draws = pd.concat(table[required_column(table, ["draw"], None)] for table in tables)
    draws = pd.to_numeric(draws, errors="coerce").drop_duplicates()
    if draws.hasnans:
        return
    missing = np.setdiff1d(np.arange(1, len(draws) + 1), draws)
    if len(missing):
        raise DataError(
            "The sheet must have every draw from 1 up in its column 'draw', but some were deleted",
            f"Leaving rows out would bias the estimate, whatever their answers. {RESTORE}",
            noun="draw",
            offenders=missing,
        )


def guess_reviewer_column(unused: pd.DataFrame, pairs: PairTable, answer: pd.Series) -> Hashable:
    """Return which of the `unused` columns of labelled pairs names the reviewers, or None.

    This is only needed if some pair has both a yes and a no. The reviewers' column then has a
    different value in each row of a pair. If several columns do, it is the one with fewest values.
    """
    pair = pd.Series(pair_keys(pairs.a, pairs.b))
    if unused.empty or not pair[answer == 0].isin(pair[answer == 1]).any():
        return None
    n_values_of = {}
    for name, column in unused.items():
        text = cell_text(column).reset_index(drop=True)
        n_values = text.nunique()
        separates_repeats = not pd.concat([pair, text], axis=1).duplicated().any()
        is_complete = (text != "").all()
        # A reviewer answers several pairs, whereas a row number or a time occurs only once.
        has_repeated_values = 2 * n_values <= len(text)
        restates_answer = n_values == 2 and (answer.groupby(text).nunique() < 2).all()
        if separates_repeats and is_complete and has_repeated_values and not restates_answer:
            n_values_of[name] = n_values
    return min(n_values_of, key=lambda name: n_values_of[name], default=None)


def item_keys(table: pd.DataFrame) -> pd.DataFrame:
    """Return columns in which two rows are equal just if they are about the same drawn item."""
    sides = [*known_columns(table, names.LEFT), *known_columns(table, names.RIGHT)]
    if sides == list(names.PAIRS[0]):
        # A pair is the same item in either direction.
        return pd.DataFrame(np.sort(np.column_stack([cell_text(table[side]) for side in sides])))
    review_columns = known_columns(table, (*names.DESIGN, *names.ANSWERS, *names.REMARKS))
    fields = table.drop(columns=review_columns)
    if known_columns(fields, (*names.IDENTIFIERS, *names.CORRESPONDENCE, "item")):
        return fields.astype(str)
    # Rows without any id may look alike and yet be different items.
    return pd.DataFrame({"row": range(len(table))})
