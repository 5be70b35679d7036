"""The graphs that validate, describe and store a Dask frame."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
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
from pdeval.model.marks import Marks
from pdeval.model.rules import ID_COLUMNS
from pdeval.progress import shown, track


@dataclass(frozen=True)
class Surveyed:
    """A frame that has passed the rules on single rows, and its ids' sources if asked.

    `were_floats` says of each partition whether its ids read 1.0, 2.0, ... With `cut`, the .0 goes.
    """

    parts: list[Task]
    columns: list[str]
    rows: int
    text_columns: set[str]
    sources: set[str] | None
    were_floats: list[bool]
    cut: bool = False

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
        parts = [task(stages.standardize, part, self.text_columns, self.cut) for part in self.parts]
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


def marks_of(frame: Any) -> Marks:
    """Read the marks of a frame in one pass. Dask would go through it once for each partition."""
    if isinstance(frame, pd.DataFrame):
        return Marks.of(frame)
    if not (marked := [name for name in ("all_records", "link_only") if name in frame.columns]):
        return Marks()
    parts = frame[marked].to_delayed()
    found = Engine.for_rows(0).each("Checking", pd.DataFrame.drop_duplicates, parts)
    return Marks.of(pd.concat([one.astype(object) for one in found]))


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
    text_columns = set().union(*(findings.text_columns for findings in found))
    were_floats = [findings.were_floats for findings in found if findings.rows]
    return Surveyed(parts, columns, rows, text_columns, sources, were_floats)


def unified(sides: list[Surveyed]) -> list[Surveyed]:
    """Do what `ids.unify` does for whole frames, so that no partition decides by its own ids."""
    are_text = ["tuple_id" in side.text_columns for side in sides]
    if all(are_text) or not any(any(side.were_floats) for side in sides):
        return sides
    return [
        replace(side, text_columns=side.text_columns | {"tuple_id"}, cut=all(side.were_floats))
        for side in sides
    ]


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
