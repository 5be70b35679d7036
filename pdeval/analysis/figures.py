"""Call the user's function that computes figures, and check what it returns.

A *figure* is a number for each entity (cluster), such as the highest income among its records. The
function gets the records as a pandas groupby, with a group for each entity::

    def figures(entities):
        return pd.DataFrame({"people": 1, "income": entities["income"].max()})

Callers sum the figures over the entities of a clustering, or estimate that sum from a sample. That
is right only if an entity's value follows from its own records alone. So a few entities are
computed again without the others, and a function whose values then change is refused.
"""

import warnings
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pdeval.arrays import groups
from pdeval.arrays.groups import Floats, Ints
from pdeval.errors import DataError, Option
from pdeval.inputs.job import Job
from pdeval.inputs.records import require_records
from pdeval.inputs.whole_records import whole_table

COUNT = "n_clusters"
# From a groupby of the records to a table with a row for each group, or None to count entities.
FigureFunction = Callable[[Any], Any] | None

_EXAMPLE = (
    "A right one is:\n\n"
    "def figures(entities):\n"
    '    return pd.DataFrame({"people": 1, "income": entities["income"].max()})'
)
_ONE_ROW = "figures must return one row for each entity, indexed as entities.size() is"
_NUMERIC_KINDS = {"integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty"}
# About this many entities are computed again, in the check that they are independent.
_N_CHECKED = 200


@dataclass(frozen=True)
class Divisor:
    """The name of the column by whose sum a figure is divided."""

    figure: Hashable


class Figures:
    """A function of entities, bound to the records of a job.

    If the figures are to be divided by the one called `per`, each gets a divisor of its own. It
    is the value of `per`, or 0 for an entity whose figure is missing. The divisors follow the
    figures as further columns.
    """

    def __init__(self, function: FigureFunction, job: Job, per: Hashable = None) -> None:
        if function is not None and not callable(function):
            raise _function_error(f"figures must be a function, not {type(function).__name__}")
        job.require_all_records("A sum over the entities needs")
        self._function = function
        self._per = per
        # The columns of the first call, and the most entities in a call that has been checked.
        self._columns: pd.Index | None = None
        self._largest_checked = 1
        if function is None:
            return
        if job.records is None:
            rule = "figures is a function of the records, and there are none"
            raise DataError(rule, "Pass all records with {}.", [Option("records")])
        # If there are just as many rows as ids, require_records shows that no id is repeated.
        if len(job.records.tuple_ids) != len(job.tuple_ids):
            job.records.require_distinct()
        self._row_of_record = require_records(job.tuple_ids, job.records.tuple_ids)
        self._table = whole_table(job.records)

    def of(self, entity: Ints, member: Ints) -> pd.DataFrame:
        """Return finite floats, with a row for each entity and a column for each figure.

        The record `member[i]` belongs to `entity[i]`. Entities are numbered from 0 with no gap, and
        may share records. A missing value becomes 0. Every call gives the columns of the first.
        """
        values = self._compute(entity, member)
        is_missing = values.isna().to_numpy()
        if is_missing.any():
            values = values.fillna(0.0)
        if self._per is None:
            return values
        per_values = values.iloc[:, [_column_of(self._per, values.columns)]].to_numpy()
        divisors = per_values * ~is_missing
        divisor_names = pd.Index([Divisor(name) for name in values.columns], dtype=object)
        columns = values.columns.append(divisor_names)
        return pd.DataFrame(np.hstack([values.to_numpy(), divisors]), columns=columns)

    def _compute(self, entity: Ints, member: Ints) -> pd.DataFrame:
        """Return the checked figures, with NaN where they are missing."""
        n_entities = int(entity.max(initial=-1)) + 1
        if self._function is None:
            return pd.DataFrame({COUNT: np.ones(n_entities)})
        if not n_entities and self._columns is not None:
            return pd.DataFrame(columns=self._columns, dtype=float)
        # Sort by entity and then by row, so that each entity's records keep the user's order.
        row_bits = len(self._table).bit_length()
        keys = entity.astype(np.int64) << row_bits | self._row_of_record[member]
        keys.sort()
        rows = keys & ((1 << row_bits) - 1)
        sizes = np.bincount(entity)
        values = self._with_same_columns(self._call(sizes, rows))
        if n_entities > self._largest_checked:
            self._largest_checked = n_entities
            self._require_independent(values, sizes, rows)
        return values

    def _call(self, sizes: Ints, rows: Ints) -> pd.DataFrame:
        """Apply the function to entities of these sizes, whose rows follow each other."""
        assert self._function is not None
        table = self._table.take(rows)
        # No row shares its index with an entity, so a value for each row cannot pass the checks.
        table.index = pd.RangeIndex(len(sizes), len(sizes) + len(rows))
        returned = self._function(table.groupby(groups.owners(sizes)))
        return _as_floats(returned, len(sizes))

    def _with_same_columns(self, values: pd.DataFrame) -> pd.DataFrame:
        """Give the values the columns of the first call, and refuse any others."""
        if self._columns is None:
            self._columns = values.columns
        new_columns = values.columns.difference(self._columns, sort=False)
        if len(new_columns):
            raise _function_error(
                "figures must return the same columns for any entities, but only some entities "
                f"give {new_columns.tolist()[:5]}",
                "Make the columns constant with .reindex(columns=[...]).",
            )
        # A cross table has no column for a value that none of these entities has.
        return values.reindex(columns=self._columns, fill_value=0.0)

    def _require_independent(self, values: pd.DataFrame, sizes: Ints, rows: Ints) -> None:
        """Compute a few entities again without the others, and refuse values that change."""
        among_all = values.fillna(0.0).to_numpy()
        first_row = groups.offsets(sizes)
        for entities in _entities_to_check(among_all):
            their_rows = rows[groups.ranges(first_row[entities], sizes[entities])]
            try:
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore")
                    again = self._call(sizes[entities], their_rows)
            except Exception:
                # A right function may fail on a few entities, say for a cross table's lost column.
                continue
            alone = again.reindex(columns=values.columns, fill_value=0.0).fillna(0.0).to_numpy()
            expected = among_all[entities]
            noise = 1e-12 * np.abs(expected).max(axis=0)
            differs = ~np.isclose(alone, expected, rtol=1e-9, atol=noise).all(axis=0)
            if differs.any():
                raise _function_error(
                    "An entity's value must follow from its own records alone, but the value of "
                    f"{values.columns[differs][0]!r} changes with the other entities",
                    "A rank, a share of the total or a random number cannot be summed over worlds. "
                    "Compute any mean or cut-off outside the function, and get shares with per=.",
                )


def _column_of(per: Hashable, names: pd.Index) -> int:
    """Return the position of the figure that the others are divided by."""
    if not isinstance(per, Hashable) or per not in names.tolist():
        rule = f"No figure is called {per!r}: there are {names.tolist()}"
        raise DataError(rule, "Name one of those with {}.", [Option("per")])
    return names.tolist().index(per)


def _entities_to_check(values: Floats) -> tuple[Ints, Ints]:
    """Choose two small sets of entities, given a table of entities by figures.

    The first is an even spread, whose total differs from that of all entities. The second is the
    top tenth of another spread without the very highest, so that its median and maximum differ too.
    """
    n_entities = len(values)
    step = max(2, n_entities // _N_CHECKED)
    # The entity with each figure's highest value stands for subgroups that a spread would miss.
    highest = values.argmax(axis=0)
    spread = np.union1d(np.arange(1, n_entities, step), highest)
    others = np.setdiff1d(np.arange(0, n_entities, step), highest)
    if not len(others):
        return spread, spread[:1]
    top_tenth = np.argsort(-values[others], axis=0, kind="stable")[: 1 + len(others) // 10]
    return spread, np.unique(others[top_tenth])


def _function_error(rule: str, fix: str = "") -> DataError:
    """Word an error in the user's function, with an example of a right one."""
    return DataError(rule, f"{fix} {_EXAMPLE}".lstrip())


def _as_floats(returned: Any, n_entities: int) -> pd.DataFrame:
    """Check what the function returned, and turn it into floats with a row for each entity."""
    if isinstance(returned, pd.Series):
        returned = {"figure" if returned.name is None else returned.name: returned}
    if not isinstance(returned, pd.DataFrame | Mapping):
        raise _function_error(
            f"figures must return a DataFrame, a Series or a dict, not {type(returned).__name__}",
            "Give each entity its value, and leave the summing to pdeval.",
        )
    names = pd.Index(list(returned.keys()), tupleize_cols=False)
    if names.empty or names.has_duplicates:
        raise _function_error(
            f"figures must return columns with distinct names, not {names.tolist()}"
        )
    values = np.empty((len(names), n_entities))
    for position, (name, column) in enumerate(returned.items()):
        values[position] = _as_numbers(name, _in_entity_order(name, column, n_entities))
    return pd.DataFrame(values.T, columns=names, copy=False)


def _in_entity_order(name: Hashable, column: Any, n_entities: int) -> pd.Series:
    """Put a column in the order of the entities. A constant stays a single value."""
    if column is None or pd.api.types.is_scalar(column):
        return pd.Series([column])
    if not isinstance(column, pd.Series):
        if not isinstance(column, np.ndarray | list | pd.api.extensions.ExtensionArray):
            raise _function_error(f"{_ONE_ROW}, and {name!r} is a {type(column).__name__}")
        if np.ndim(column) != 1:
            raise _function_error(f"{_ONE_ROW}, and {name!r} has the shape {np.shape(column)}")
        column = pd.Series(column)
    index = column.index
    entities = pd.RangeIndex(n_entities)
    if index.equals(entities):
        return column
    if len(index) != n_entities:
        fault = f"{len(index):,} rows for {n_entities:,} entities"
    elif index.dtype.kind == "i" and index.sort_values().equals(entities):
        return column.sort_index()
    else:
        fault = "another index"
    raise _function_error(
        f"{_ONE_ROW}, and {name!r} has {fault}",
        "Reduce each group to one value with a method such as max or first, not with transform, "
        "head or nth. To leave an entity out, give it a missing value with .where(), and do not "
        "drop its row.",
    )


def _as_numbers(name: Hashable, column: pd.Series) -> Floats:
    """Turn numbers and booleans into floats, with NaN where missing. Refuse anything else."""
    if column.dtype.kind not in "biuf":
        column = column.astype(object)
        present = column.dropna()
        is_numeric = pd.api.types.infer_dtype(present) in _NUMERIC_KINDS
        # pandas calls booleans beside numbers "mixed", so then the types themselves are checked.
        if not is_numeric and not set(map(type, present)) <= {bool, int, float}:
            example = next(value for value in present if not isinstance(value, int | float))
            raise _function_error(
                f"Figures must be numbers or booleans, and {name!r} has {example!r}",
                "To use text or dates, turn them into a boolean with a comparison. If the field "
                "should hold numbers, it may have stayed text because its format is ambiguous, as "
                "in 9.500 and 9,500. Do not compare numbers as text, where 9.5 sorts above 10.5. "
                "Load the records with pd.read_csv and its options thousands and decimal, or "
                "convert plain decimals with pd.to_numeric.",
            )
        column = column.where(column.notna(), np.nan)
    values = column.to_numpy(dtype=float, na_value=np.nan)
    if n_infinite := np.isinf(values).sum():
        raise _function_error(
            f"Figures must be finite, and {name!r} is infinite for {n_infinite:,} of the entities",
            "Look for a division by 0, and make those values missing with .where().",
        )
    return np.asarray(values)
