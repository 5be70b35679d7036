"""A study's options, which each run inherits from the one before."""

import numbers
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from pdeval.errors import DataError, Option
from pdeval.report.page import TITLE
from pdeval.sheets.sharing import check_names

BEST = "best"
# These options of `Audit` say how the input is read, and which of its pairs can be drawn.
READING = ("left", "right", "prob", "id", "sources", "one_to_one", "link_only", "floor")
_FEWEST = {"n": 1, "count": 0, "worklist": 0}


@dataclass(frozen=True)
class StudyOptions:
    """The arguments of `Study.add`, as plain values. `reading` holds those of READING."""

    n: int = 300
    count: int = 0
    worklist: int = 0
    by: list[str] = field(default_factory=list)
    reviewers: list[str] = field(default_factory=list)
    threshold: float | None = None
    min_precision: float | None = None
    title: str = TITLE
    hide_records: bool = False
    reading: dict[str, Any] = field(default_factory=dict)

    @property
    def rule(self) -> list[float | None]:
        """The options that decide the threshold."""
        return [self.threshold, self.min_precision, self.n]

    def updated(self, arguments: dict[str, Any]) -> "StudyOptions":
        """Check the arguments that the user gave, and put them in the place of these options."""
        changes = dict(arguments)
        reading = {name: _as_stored(changes.pop(name)) for name in READING if name in changes}
        # A copy of the pairs has its columns' names as text.
        for name in ("left", "right", "prob"):
            if type(reading.get(name)) is int:
                reading[name] = str(reading[name])
        for name in _FEWEST.keys() & changes.keys():
            changes[name] = _checked_size(name, changes[name])
        if "by" in changes:
            changes["by"] = _checked_columns(changes["by"])
        if "reviewers" in changes:
            changes["reviewers"] = _checked_reviewers(changes["reviewers"])
        if "threshold" in changes or "min_precision" in changes:
            changes |= _checked_rule(changes.get("threshold"), changes.get("min_precision"))
        return replace(self, **changes, reading=self.reading | reading)


def _as_stored(value: Any) -> Any:
    """Return an option as JSON gives it back."""
    if isinstance(value, list | tuple):
        return list(value)
    return value.item() if hasattr(value, "item") else value


def _checked_size(name: str, size: Any) -> int:
    if not isinstance(size, numbers.Real) or size % 1 != 0 or size < _FEWEST[name]:
        rule = f"{name} must be a whole number from {_FEWEST[name]} up, not {size!r}"
        raise DataError(rule, "Change {}.", [Option(name)])
    return int(size)  # type: ignore[call-overload]


def _checked_columns(by: Any) -> list[str]:
    columns = [by] if isinstance(by, str) else by
    if not isinstance(columns, list | tuple) or not all(isinstance(name, str) for name in columns):
        raise DataError(
            "A study keeps its subgroups for later runs, so they must be columns of the records",
            "Add them to the records, and name the column, as in {}.",
            [Option("by", "region")],
        )
    return list(columns)


def _checked_reviewers(reviewers: Sequence[str]) -> list[str]:
    if isinstance(reviewers, str) or len(reviewers):
        check_names(reviewers)
    return list(reviewers)


def _checked_rule(threshold: Any, min_precision: Any) -> dict[str, float | None]:
    """Return both options, since giving either one ends the other."""
    if min_precision is not None:
        if threshold is not None:
            options = [Option("threshold"), Option("min_precision")]
            raise DataError("The threshold is either fixed or chosen", "Pass {} or {}.", options)
        if not isinstance(min_precision, numbers.Real) or not 0 < float(min_precision) <= 1:
            rule = f"min_precision must be a share between 0 and 1, not {min_precision!r}"
            raise DataError(rule, "Pass it as in {}.", [Option("min_precision", 0.99)])
        return {"threshold": None, "min_precision": float(min_precision)}
    if threshold == BEST:
        return {"threshold": None, "min_precision": None}
    if not isinstance(threshold, numbers.Real):
        raise DataError(f"threshold must be a number or {BEST!r}, not {threshold!r}")
    return {"threshold": float(threshold), "min_precision": None}
