"""The rules of the long format, and the error for each."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import Enum
from typing import Any

import pandas as pd
import pyarrow as pa

from pdeval.errors import SHOWN_OFFENDERS, DataError, offence

_PARTIAL_GOLD = (
    'Pass missing="singleton" if each is a cluster of its own on the other side, or '
    'missing="drop" to score the shared ids. If the gold standard is a labelled sample, use '
    "estimate(): scoring the labelled tuples alone overstates precision."
)


class Rule(Enum):
    """What must hold, what an offender is, and the fix; in the order of checking."""

    FLOAT_ID = (
        "Floats in {column} must be whole and below 2^53 (2^24 in float32)",
        "row",
        "Floats may already have merged distinct ids: load the column as text or integers.",
    )
    ID_TYPE = ("{column} must hold integers or text", "row", "Convert it with astype(str).")
    NULL_TUPLE = (
        "tuple_id may not be null or blank",
        "row",
        "Shown is each row's cluster_id. Give these rows an id, or drop them.",
    )
    NULL = (
        "{column} may not be null or blank",
        "row",
        "Shown is each row's tuple_id. Fill it in; where no label means that a record is "
        "alone, use pdeval.from_labels(data, unassigned=float('nan')).",
    )
    NUMBER = (
        "prob must be a number",
        "row",
        "Load the file with pdeval.read_table, or convert the column with pandas.to_numeric.",
    )
    FLAG = ("sampled must be True or False", "row", "Convert the column to bool, or drop it.")
    WEIGHT = ("Weights in prob must be finite and not negative", "row", "Correct them.")
    RANGE = (
        "prob must be between 0 and 1",
        "row",
        "If these are weights, df.dedup.normalize() turns them into probabilities.",
    )
    TWO_FACTORS = (
        "A tuple may be in only one factor",
        "tuple",
        "Factors that share a tuple are not independent: make them one factor.",
    )
    TWICE = (
        "A tuple may appear only once in a world",
        "tuple",
        "Keep one row for each. If ids repeat between sources, pdeval.from_labels joins "
        "a source_dataset column to them.",
    )
    ABSENT = (
        "Every world of a factor must list all of the factor's tuples",
        "tuple",
        "Where a tuple is absent, add a row that gives it a cluster of its own.",
    )
    VARYING = (
        "prob must be the same on every row of a world",
        "factor",
        "It is the world's probability. For probabilities of pairs, use pdeval.from_pairs.",
    )
    NO_WEIGHT = ("A factor needs a world of weight above 0", "factor", "Give it one.")
    SUM = (
        "The worlds of a factor must have probabilities that sum to 1 within 1e-6",
        "factor",
        "Add the missing worlds, or rescale with df.dedup.normalize().",
    )
    MINUS_ONE = (
        "The label -1 on several tuples is ambiguous",
        "tuple",
        "Use pdeval.from_labels(data, unassigned=-1) if it means that each is alone, or "
        "unassigned=[] if it is an ordinary cluster.",
    )
    NOT_IN_GOLD = ("Every id of the result must be in the gold standard", "id", _PARTIAL_GOLD)
    NOT_IN_RESULT = (
        "Every id of the gold standard must be in the result",
        "id",
        'Pass missing="singleton" if the result leaves out records that have no duplicate, '
        'or missing="drop" to score the shared ids.',
    )

    def broken_by(self, offenders: Any, count: int | None = None, column: str = "") -> DataError:
        """Build the error. It shows the smallest offenders, so row order does not change it."""
        values = offenders.to_pandas() if isinstance(offenders, pa.Array) else pd.Series(offenders)
        examples = values.drop_duplicates().sort_values().head(SHOWN_OFFENDERS).tolist()
        count = values.nunique(dropna=False) if count is None else count
        return Breach(self, column, count, tuple(examples)).error()

    def broken_by_rows(self, shown: Any, column: str = "") -> DataError:
        """Build the error for a rule whose offenders are rows, given one value from each."""
        return self.broken_by(shown, len(shown), column)


@dataclass(frozen=True)
class Breach:
    """A broken rule as data, so that the findings of several partitions can be added up."""

    rule: Rule
    column: str
    count: int
    examples: tuple[Any, ...]

    def error(self) -> DataError:
        """Word the breach; the error keeps it as `breach`."""
        rule, noun, fix = self.rule.value
        examples = map(repr, self.examples)
        error = offence(rule.format(column=self.column), self.count, noun, examples, fix)
        error.breach = self  # type: ignore[attr-defined]
        return error

    def plus(self, others: Iterable["Breach"]) -> "Breach":
        """Add breaches of the same rule by other offenders."""
        parts = [self, *others]
        examples = {example for part in parts for example in part.examples}
        if any(isinstance(example, str) for example in examples):
            examples = set(map(str, examples))
        count = sum(part.count for part in parts)
        return replace(self, count=count, examples=tuple(sorted(examples)[:SHOWN_OFFENDERS]))
