"""The graphs that validate, describe and store a Dask frame."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pdeval.distributed import stages
from pdeval.distributed.engine import Engine, Task, keeping_objects, task
from pdeval.distributed.findings import first_error
from pdeval.distributed.stages import Findings
from pdeval.errors import DataError
from pdeval.io.files import FilePath
from pdeval.io.parquet import write_parts
from pdeval.model import pair_probabilities
from pdeval.model.columns import format_columns, require_rows
from pdeval.model.rules import ID_COLUMNS
from pdeval.progress import shown, track


@dataclass(frozen=True)
class Surveyed:
    """A frame that has passed the rules on single rows, and its ids' sources if asked."""

    parts: list[Task]
    columns: list[str]
    rows: int
    text_columns: set[str]
    sources: set[str] | None

    @property
    def key(self) -> str:
        """The column whose rows must meet for scoring."""
        return "factor_id" if "prob" in self.columns else "cluster_id"

    @property
    def meta(self) -> pd.DataFrame:
        """An empty partition."""
        empty = pd.DataFrame({name: np.zeros(0, dtype=np.int64) for name in self.columns})
        return stages.standardize(empty, self.text_columns)

    def by(self, column: str, engine: Engine, as_text: bool = False) -> list[Task]:
        """Return the partitions, shuffled on a column, or on the text of their tuple ids."""
        parts = [task(stages.standardize, part, self.text_columns) for part in self.parts]
        return engine.shuffle(parts, self.meta, column, as_text)


def describe(frame: Any) -> pd.Series:
    """Validate and describe a result."""
    return validate(survey(frame))


def certain_pairs(frame: Any, eps: float) -> Any:
    """Validate a result, and return its certain pairs lazily."""
    import dask.dataframe as dd

    pair_probabilities.check_eps(eps)
    surveyed = survey(frame)
    validate(surveyed)
    engine = Engine.for_rows(surveyed.rows)
    with keeping_objects():
        parts = [
            task(stages.certain_pairs, part, eps) for part in surveyed.by(surveyed.key, engine)
        ]
        return dd.from_delayed(
            parts, meta=stages.certain_pairs(surveyed.meta, eps), verify_meta=False
        )


@shown("Writing")
def to_parquet(frame: Any, path: FilePath) -> None:
    """Validate a result, and write it a partition at a time."""
    surveyed = survey(frame)
    validate(surveyed)
    # Columns of objects or categories may differ in type from one partition to the next.
    loose = [
        n
        for n in ID_COLUMNS
        if n in frame.columns and frame.dtypes[n].name in ("object", "category")
    ]

    def settled(part: pd.DataFrame) -> pd.DataFrame:
        plain = stages.standardize(part, surveyed.text_columns) if loose else part
        return part.reset_index(drop=True).assign(**{name: plain[name] for name in loose})

    parts = (part.compute() for part in track(frame.to_delayed(), "Writing"))
    write_parts((settled(part) for part in parts if len(part)), path)


def survey(frame: Any, with_sources: bool = False) -> Surveyed:
    """Check the rules on single rows, in a pass of its own."""
    columns = format_columns(frame.columns)
    parts = frame[columns].to_delayed()
    checks = [task(stages.survey, part, with_sources) for part in parts]
    [found] = Engine.for_rows(0).compute("Checking", checks)
    rows = sum(findings.rows for findings in found)
    require_rows(rows)
    raise_first(findings.error for findings in found)
    parts = [part for part, findings in zip(parts, found, strict=True) if findings.rows]
    named = [findings.sources for findings in found if findings.rows]
    sources = set().union(*named) if all(named) else None
    return Surveyed(parts, columns, rows, set().union(*(f.text_columns for f in found)), sources)


def validate(surveyed: Surveyed) -> pd.Series:
    """Check the rules between rows, and describe the frame."""
    engine = Engine.for_rows(surveyed.rows)
    checked, described = engine.compute(
        "Validating",
        [task(stages.check_tuples, part) for part in surveyed.by("tuple_id", engine)],
        [task(stages.describe, part) for part in surveyed.by(surveyed.key, engine)],
    )
    raise_in_turn(checked, described)
    return add_descriptions(surveyed, described)


def add_descriptions(surveyed: Surveyed, stage: list[Findings]) -> pd.Series:
    """Add up what a stage found in each partition."""
    total = pd.concat([findings.described for findings in stage], axis=1).sum(axis=1)
    if surveyed.key == "cluster_id":
        total["factors"] = 1
    return total


def raise_in_turn(*stages: list[Findings]) -> None:
    """Raise for the earliest stage that found anything; a later one may see the same offenders."""
    for all_findings in stages:
        raise_first(findings.error for findings in all_findings)


def raise_first(errors: Iterable[DataError | None]) -> None:
    """Raise for the first rule that any partition breaks."""
    if error := first_error(errors):
        raise error
