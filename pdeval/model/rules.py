"""The rules that a frame in the long format must obey, with their error messages.

The *long format* has a row for each tuple (record) in each world (possible clustering) of the
tuple's factor (an independent set of tuples). Each rule has a test, which marks the rows that break
it. Rules are listed in the order in which they are checked.

`CELL_RULES` look at one cell at a time, and are applied by `columns.read_columns`. `ROW_RULES`
compare rows, and are applied by `encode.encode`. The pandera schemas in `pdeval.schemas` are built
from the same two lists.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pdeval.arrays import ids
from pdeval.arrays.groups import Bools
from pdeval.errors import Option, Rule
from pdeval.model.rows import Rows

ID_COLUMNS = ("tuple_id", "factor_id", "world_id", "cluster_id")
COLUMNS = (*ID_COLUMNS, "prob", "sampled")

# A sum of probabilities that should be 1 can be a rounding error above it.
_MAX_PROB = 1 + 1e-12

FROM_LABELS = "pdeval.from_labels(data, {})"
ALONE_OR_CLUSTER = (
    "Use {} if the label means that a record has no duplicate, or {} if the label is an ordinary "
    "cluster."
)


def unassigned(label: Any) -> tuple[Option, Option]:
    """Return the two options that an error offers for a label that may mean "in no cluster"."""
    return Option("unassigned", label, FROM_LABELS), Option("unassigned", [])


@dataclass(frozen=True)
class CellRule(Rule):
    """A rule on each cell of some columns. `is_type` marks a rule on the type of the values."""

    columns: tuple[str, ...] = field(kw_only=True)
    test: Callable[[pd.Series], Bools] = field(kw_only=True)
    is_type: bool = field(default=False, kw_only=True)


@dataclass(frozen=True)
class RowRule(Rule):
    """A rule that compares rows. A schema reports it under `column`.

    Its error lists the ids of the tuples or the factors, as `noun` says, whose rows break it.
    """

    column: str = field(kw_only=True)
    test: Callable[[Rows], Bools] = field(kw_only=True)

    def enforce(self, rows: Rows) -> None:
        """Raise if any row breaks the rule."""
        is_broken = self.test(rows)
        if is_broken.any():
            raise self.broken_by(rows.column(f"{self.noun}_id").filter(is_broken))


def as_numbers(column: pd.Series) -> np.ndarray:
    """Read a column as floats, with NaN for whatever is not a number."""
    if not pd.api.types.is_numeric_dtype(column):
        column = pd.to_numeric(column.astype(object), errors="coerce")
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def _blank(column: pd.Series) -> Bools:
    return ids.as_ids(column, "").is_null().to_numpy(zero_copy_only=False)


def _not_a_number(column: pd.Series) -> Bools:
    return np.isnan(as_numbers(column)) & column.notna().to_numpy()


def _not_a_flag(column: pd.Series) -> Bools:
    if pd.api.types.is_bool_dtype(column):
        return np.zeros(len(column), dtype=bool)
    return (~column.astype(object).isin([0, 1]) & column.notna()).to_numpy()


def _not_a_probability(column: pd.Series) -> Bools:
    prob = as_numbers(column)
    return (prob < 0) | (prob > _MAX_PROB)


def _not_a_weight(column: pd.Series) -> Bools:
    weight = as_numbers(column)
    return (weight < 0) | np.isinf(weight)


ID = CellRule(**vars(ids.ID_TYPE), columns=ID_COLUMNS, test=ids.unusable, is_type=True)
NULL_TUPLE = CellRule(
    "id_not_blank",
    "tuple_id may not be null or blank",
    "row",
    "The values shown are the cluster_id of each row. Give these rows an id, or drop them.",
    columns=("tuple_id",),
    test=_blank,
)
NULL = CellRule(
    "not_blank",
    "{column} may not be null or blank",
    "row",
    "The values shown are the tuple_id of each row. Fill in the blank cells. If a blank label "
    "means that the record was not reviewed, leave its row out. If it means that the record has no "
    "duplicate, use {}.",
    (Option("unassigned", "", FROM_LABELS),),
    columns=("factor_id", "world_id", "cluster_id"),
    test=_blank,
)
NUMBER = CellRule(
    "number",
    "prob must be a number",
    "row",
    "Correct these cells. In Python, pdeval.read_table reads a file's numbers as numbers.",
    columns=("prob",),
    test=_not_a_number,
    is_type=True,
)
RANGE = CellRule(
    "between_0_and_1",
    "prob must be between 0 and 1",
    "row",
    "If these are weights, divide them by the sum over their factor's worlds. In Python, "
    "df.dedup.normalize() does that.",
    columns=("prob",),
    test=_not_a_probability,
)
FLAG = CellRule(
    "flag",
    "sampled must be True or False",
    "row",
    "Convert the column to bool, or drop it.",
    columns=("sampled",),
    test=_not_a_flag,
    is_type=True,
)
CELL_RULES = (ID, NULL_TUPLE, NULL, NUMBER, RANGE, FLAG)

TWO_FACTORS = RowRule(
    "one_factor_per_tuple",
    "A record (tuple) may be in only one factor",
    "tuple",
    "Factors that share a record are not independent, so combine them into one factor.",
    column="tuple_id",
    test=Rows.in_two_factors,
)
TWICE = RowRule(
    "once_per_world",
    "A record (tuple) may appear only once in a world",
    "tuple",
    "If sources share ids, add a column source_dataset. If a record really is in several clusters, "
    "pass pairs instead: merge the table with itself on the cluster column, with the suffixes _l "
    "and _r.",
    column="tuple_id",
    test=Rows.twice_in_a_world,
)
ABSENT = RowRule(
    "in_every_world",
    "Every world of a factor must list all of the factor's records (tuples)",
    "tuple",
    "Where a world lacks a record, add a row that gives the record a cluster of its own.",
    column="tuple_id",
    test=Rows.absent_from_a_world,
)
VARYING = RowRule(
    "one_prob_per_world",
    "prob must be the same on every row of a world",
    "factor",
    "prob is the probability of the whole world. If you have probabilities of pairs, pass them as "
    "a table with the columns tuple_a, tuple_b and prob. In Python, pass that table to "
    "pdeval.from_pairs.",
    column="prob",
    test=Rows.with_varying_prob,
)
SUM = RowRule(
    "probs_sum_to_1",
    "The worlds of a factor must have probabilities that sum to 1 within 1e-6",
    "factor",
    "Add the missing worlds, or rescale the probabilities. In Python, df.dedup.normalize() "
    "rescales them.",
    column="prob",
    test=Rows.not_summing_to_one,
)
MINUS_ONE = RowRule(
    "minus_one_at_most_once",
    "The label -1 on several records (tuples) is ambiguous",
    "tuple",
    ALONE_OR_CLUSTER,
    unassigned(-1),
    column="cluster_id",
    test=Rows.with_repeated_minus_one,
)
ROW_RULES = (TWO_FACTORS, TWICE, ABSENT, VARYING, SUM, MINUS_ONE)

# normalize() accepts weights that are not yet probabilities, so it checks the next two rules
# instead of RANGE and SUM.
WEIGHT = CellRule(
    "weight",
    "Weights in prob must be finite and not negative",
    "row",
    "Correct them.",
    columns=("prob",),
    test=_not_a_weight,
)
NO_WEIGHT = Rule(
    "some_weight",
    "A factor needs a world of weight above 0",
    "factor",
    "Give at least one of its worlds a positive weight in prob.",
)
