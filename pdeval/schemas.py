"""The long format as pandera schemas, for use in pipelines.

The long format has a row for each record (*tuple*) in each possible clustering (*world*) of each
independent part (*factor*) of a result. The schemas are built from the rules in model/rules.py,
which every pdeval call applies. Each rule becomes a column's type or a named check, and a failed
check lists the column and index of its first 100 rows.

Most rules compare rows, so a schema always sees the whole frame: pandera's environment variables,
``head``, ``tail`` and ``sample`` do not narrow it. A Dask frame is checked at once and across its
partitions, and its failure cases are the first offending values, with no index.

Examples
--------
>>> import pandera.errors, pdeval
>>> result, gold = pdeval.datasets.paper_example()
>>> pdeval.schemas.long_format.validate(result).shape
(23, 5)
>>> try:
...     pdeval.schemas.deterministic.validate(gold.replace({"tuple_id": {2: 1}}), lazy=True)
... except pandera.errors.SchemaErrors as errors:
...     print(errors.failure_cases[["check", "column", "index", "failure_case"]])
            check    column  index  failure_case
0  once_per_world  tuple_id      0             1
1  once_per_world  tuple_id      1             1
"""

import copy
from collections.abc import Callable
from contextvars import ContextVar
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import pandera.pandas as pa
from pandera.api.base.checks import CheckResult
from pandera.config import ValidationDepth, config_context
from pandera.engines import pandas_engine
from pandera.errors import SchemaError, SchemaErrorReason, SchemaErrors

from pdeval.arrays.groups import Bools
from pdeval.distributed import frames
from pdeval.errors import DataError, Rule
from pdeval.model import rules
from pdeval.model.columns import format_columns, read_columns, require_rows
from pdeval.model.encode import encode
from pdeval.model.rows import Rows

__all__ = ["deterministic", "long_format"]

_FAILURE_CASES = 100
# Turning the ids into integer codes takes most of the time, so the checks of one validation share
# that work. pandera passes them only the frame, so the codes are kept here, under the key "rows".
_CACHE: ContextVar[dict[str, Rows]] = ContextVar("cache")


class _RuleType(pandas_engine.DataType):
    """A column type that tests the values and not the dtype, since ids come in a dozen dtypes.

    Here and below, a rule's `test` returns True for each row that breaks the rule.
    """

    rule: rules.CellRule

    def __init__(self) -> None:
        object.__setattr__(self, "type", np.dtype(object))  # The base class is frozen.

    def check(self, pandera_dtype: Any, data_container: Any = None) -> Any:
        """Mark the valid values. Without values, pandera is comparing two types."""
        if data_container is None:
            return type(pandera_dtype) is type(self)
        return pd.Series(~self.rule.test(data_container), data_container.index)

    def __str__(self) -> str:
        return self.rule.name

    def __repr__(self) -> str:
        return f"DataType({self})"


@pandas_engine.Engine.register_dtype
class _Id(_RuleType):
    rule = rules.ID


@pandas_engine.Engine.register_dtype
class _Number(_RuleType):
    rule = rules.NUMBER


@pandas_engine.Engine.register_dtype
class _Flag(_RuleType):
    rule = rules.FLAG


class _RuleCheck(pa.Check):
    """A pandera check for one rule. It reports the cells of `column` in the rows that break it."""

    def __init__(self, rule: Rule, column: str, find_broken: Callable[[Any], Bools]) -> None:
        description = rule.text.format(column=column)
        super().__init__(find_broken, name=rule.name, description=description, ignore_na=False)
        self.column = column

    def __call__(self, check_obj: Any, column: Any = None) -> CheckResult:
        data = check_obj if column is None else check_obj[column]
        try:
            broken = self._check_fn(data)
        except DataError:
            # The rule cannot be tested as a more basic rule is broken, which its own check reports.
            broken = np.zeros(len(data), dtype=bool)
        cases = None
        if broken.any():
            cells = data if data.ndim == 1 else data[self.column]
            shown = cells.iloc[np.flatnonzero(broken)[:_FAILURE_CASES]]
            cases = _failure_cases(self.column, shown.tolist(), shown.index.tolist())
        return CheckResult(pd.Series(~broken, data.index), cases is None, check_obj, cases)

    def __repr__(self) -> str:
        return f"{self.name} ({self.description})"


class FormatSchema(pa.DataFrameSchema):
    """A schema that always judges the whole frame."""

    @classmethod
    def get_backend(cls, *args: Any, **kwargs: Any) -> Any:
        """Use the backends of the base class, since pandera registers them by exact class."""
        return pa.DataFrameSchema.get_backend(*args, **kwargs)

    def validate(  # type: ignore[override]
        self,
        check_obj: Any,
        head: int | None = None,
        tail: int | None = None,
        sample: int | None = None,
        random_state: int | None = None,
        lazy: bool = False,
        inplace: bool = False,
    ) -> Any:
        """Validate as pandera does, but never a part of the frame only."""
        schema = self
        columns = list(getattr(check_obj, "columns", ()))
        if "sampled" in columns and "prob" not in columns and "sampled" in self.columns:
            # In a deterministic frame, a column of this name is the user's own.
            schema = self.remove_columns(["sampled"])
        if hasattr(check_obj, "npartitions"):
            self._validate_partitions(check_obj, lazy)
            # pandera sees one partition at a time. It still runs the checks of single columns, and
            # any that a user has added, but not those that compare rows.
            schema = copy.deepcopy(schema)
            schema.checks = [check for check in self.checks if check.name not in _FRAME_CHECK_NAMES]
        token = _CACHE.set({})
        try:
            with config_context(
                validation_enabled=True, validation_depth=ValidationDepth.SCHEMA_AND_DATA
            ):
                return pa.DataFrameSchema.validate(schema, check_obj, lazy=lazy, inplace=inplace)
        finally:
            _CACHE.reset(token)

    def _validate_partitions(self, frame: Any, lazy: bool) -> None:
        """Check a Dask frame across its partitions, and raise any error in pandera's form."""
        try:
            description = frames.describe(frame)  # This checks every rule on the way.
            if description["uncertain_factors"] and _ONE_WORLD_CHECK in self.checks:
                raise DataError(_ONE_WORLD.text, _ONE_WORLD.fix, check=_ONE_WORLD.name)
        except DataError as error:
            schema_error = SchemaError(
                self,
                frame._meta,
                str(error),
                failure_cases=_failure_cases(error.column or None, error.offenders or [error.rule]),
                check=error.check or _FORM.name,
                reason_code=SchemaErrorReason.DATAFRAME_CHECK,
            )
            if lazy:
                raise SchemaErrors(self, [schema_error], frame._meta) from error
            raise schema_error from error


def _failure_cases(column: str | None, values: Any, index: Any = None) -> pd.DataFrame:
    return pd.DataFrame({"column": column, "index": index, "failure_case": list(values)})


def _cells_breaking(rule: rules.CellRule, cells: pd.Series) -> Bools:
    # pandera reports the nulls itself.
    return rule.test(cells) & cells.notna().to_numpy()


def _rows_breaking(rule: rules.RowRule, frame: pd.DataFrame) -> Bools:
    cache = _CACHE.get({})
    if "rows" not in cache:
        require_rows(len(frame))
        cache["rows"] = read_columns(frame)
    return rule.test(cache["rows"])


def _in_uncertain_factors(frame: pd.DataFrame) -> Bools:
    if "prob" not in frame:
        return np.zeros(len(frame), dtype=bool)
    # `encode` merges identical worlds, so it shows which factors really have several.
    is_uncertain = encode(frame).factor_worlds > 1
    factor_of_row = read_columns(frame).factors[0]
    return is_uncertain[factor_of_row]


def _has_valid_form(frame: pd.DataFrame) -> bool:
    """Tell whether the frame has rows, and a combination of columns that the format allows."""
    try:
        format_columns(frame.columns)
    except DataError:
        return False
    return len(frame) > 0


def _column(name: str, description: str, required: bool = False) -> pa.Column:
    """Build a column from the rules about its single cells: one is its type, the rest checks."""
    cell_rules = [rule for rule in rules.CELL_RULES if name in rule.columns]
    column_type = next(kind for kind in (_Id, _Number, _Flag) if kind.rule in cell_rules)
    checks: list[Any] = [
        _RuleCheck(rule, name, partial(_cells_breaking, rule))
        for rule in cell_rules
        if not rule.is_type
    ]
    return pa.Column(column_type(), checks, required=required, description=description)


_COLUMNS = {
    "tuple_id": _column("tuple_id", "A record: an integer or text.", required=True),
    "factor_id": _column("factor_id", "An independent part of the result."),
    "world_id": _column("world_id", "One possible clustering of the factor."),
    "cluster_id": _column("cluster_id", "The record's cluster in that world.", required=True),
    "prob": _column("prob", "The world's probability within its factor."),
    "sampled": _column("sampled", "Whether the factor's worlds are a sample."),
}
_FORM = pa.Check(
    _has_valid_form,
    name="form",
    error=(
        "form: the frame needs at least one row, world_id and prob must come together, and "
        "factor_id needs both of them"
    ),
)
_CHECKS = [
    _FORM,
    *(_RuleCheck(rule, rule.column, partial(_rows_breaking, rule)) for rule in rules.ROW_RULES),
]
_ONE_WORLD = Rule(
    "one_clustering",
    "There may be only one world",
    "row",
    "To get a single clustering, call the frame's .dedup.most_probable().",
)
_ONE_WORLD_CHECK = _RuleCheck(_ONE_WORLD, "world_id", _in_uncertain_factors)
_FRAME_CHECK_NAMES = {check.name for check in (*_CHECKS, _ONE_WORLD_CHECK)}

long_format = FormatSchema(_COLUMNS, _CHECKS, name="long_format")
"""Any result: deterministic, one factor, or factorized."""

deterministic = FormatSchema(_COLUMNS, [*_CHECKS, _ONE_WORLD_CHECK], name="deterministic")
"""One clustering: a deterministic result or a gold standard."""
