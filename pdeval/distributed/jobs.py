"""The graphs that take a Dask frame through the stages."""

from collections.abc import Iterable
from dataclasses import dataclass
from operator import attrgetter, getitem
from typing import Any

import numpy as np
import pandas as pd

from pdeval import limits
from pdeval.arrays import ids
from pdeval.distributed import stages
from pdeval.distributed.engine import (
    Engine,
    Task,
    current_client,
    engine_for,
    keeping_objects,
    task,
)
from pdeval.distributed.findings import first_error
from pdeval.distributed.stages import Findings
from pdeval.errors import DataError
from pdeval.io.files import FilePath
from pdeval.io.parquet import write_parts
from pdeval.model import pair_probabilities
from pdeval.model.columns import format_columns, require_rows
from pdeval.model.gold import IN_GOLD, gold_frame
from pdeval.model.rules import ID_COLUMNS
from pdeval.model.unmatched import Missing, check_missing, nothing_shared
from pdeval.scoring.statistics import PartialStatistics, ScoreRequest, Statistics, TallyAndEdges
from pdeval.scoring.tally import GoldTotals


@dataclass(frozen=True)
class _Source:
    """A frame whose rows have passed the rules on single rows."""

    parts: list[Task]
    columns: list[str]
    rows: int
    text_columns: set[str]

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
    return _describe(_survey(frame))


def certain_pairs(frame: Any, eps: float) -> Any:
    """Validate a result, and return its certain pairs lazily."""
    import dask.dataframe as dd

    pair_probabilities.check_eps(eps)
    source = _survey(frame)
    _describe(source)
    # The caller computes these later, when a worker started here would be gone.
    partitions = -(-source.rows // limits.PARTITION_ROWS)
    engine = Engine(current_client(), partitions, spill=source.rows > limits.UNSPILLED_ROWS)
    with keeping_objects():
        parts = [task(stages.certain_pairs, part, eps) for part in source.by(source.key, engine)]
        return dd.from_delayed(
            parts, meta=stages.certain_pairs(source.meta, eps), verify_meta=False
        )


def to_parquet(frame: Any, path: FilePath) -> None:
    """Validate a result, and write it a partition at a time."""
    source = _survey(frame)
    _describe(source)
    # Columns of objects or categories may differ in type from one partition to the next.
    loose = [
        n
        for n in ID_COLUMNS
        if n in frame.columns and frame.dtypes[n].name in ("object", "category")
    ]

    def settled(part: pd.DataFrame) -> pd.DataFrame:
        plain = stages.standardize(part, source.text_columns) if loose else part
        return part.reset_index(drop=True).assign(**{name: plain[name] for name in loose})

    parts = (part.compute() for part in frame.to_delayed())
    write_parts((settled(part) for part in parts if len(part)), path)


def summarize(
    frame: Any, gold: Any, missing: Missing, request: ScoreRequest
) -> tuple[Statistics, pd.Series]:
    """Reduce a result and its gold standard, and describe the result in the same pass."""
    check_missing(missing)
    result = _survey(frame)
    try:
        truth = _survey(_gold_as_dask(gold))
    except DataError as error:
        _describe(result)
        raise error.within(IN_GOLD) from None
    # The integer 7 must reach the same partition as the text "7".
    mixed = "tuple_id" in result.text_columns ^ truth.text_columns

    with engine_for(max(result.rows, truth.rows)) as engine:
        sides = zip(*(side.by("tuple_id", engine, mixed) for side in (result, truth)), strict=True)
        parts, joined = _unzip(task(stages.join, *pair, missing) for pair in sides)
        # A stage that is run on no rows tells Dask the columns that it gives.
        meta = stages.join(result.meta, truth.meta, missing)[0]
        tuples = task(sum, [task(attrgetter("tuples"), findings) for findings in joined])

        by_gold = enumerate(engine.shuffle(parts, meta, "gold"))
        parts, sized = _unzip(task(stages.size_gold, part, at, tuples) for at, part in by_gold)
        meta = stages.size_gold(meta, 0, 0)[0]

        by_key = list(enumerate(engine.shuffle(parts, meta, result.key)))
        certain = []
        if result.key == "cluster_id":
            counted = [task(stages.count_clusters, p, at, tuples, request) for at, p in by_key]
        else:
            parts, counted = _unzip(
                task(stages.count_factors, p, at, tuples, request) for at, p in by_key
            )
            if request.needs_clusters:
                covered = task(_add_lists, [task(attrgetter("certain_tuples"), r) for r in counted])
                parts = engine.shuffle(parts, stages.overlap_table([]), "gold")
                certain = [task(stages.count_certain, part, covered, request) for part in parts]
        joined, sized, counted, certain = engine.compute("Scoring", joined, sized, counted, certain)

    _raise_in_turn(joined, counted)
    _check_match(joined)
    total = PartialStatistics.combine([findings.part for findings in counted if findings.part])
    factors = [findings.uncertain_factors for findings in counted if findings.uncertain_factors]
    by_id = ids.order(ids.concat(*factors)) if factors else np.zeros(0, dtype=np.int64)
    statistics = Statistics(
        GoldTotals.combine([findings.truth for findings in sized]),
        total.worlds.in_order(by_id),
        total.decisions,
        [
            Statistics(
                GoldTotals.combine([s.truth for s in parts]),
                TallyAndEdges.combine([s.worlds for s in parts]),
            )
            for parts in zip(*certain, strict=True)
        ],
    )
    return statistics, _add_descriptions(result, counted)


def _survey(frame: Any) -> _Source:
    columns = format_columns(frame.columns)
    parts = frame[columns].to_delayed()
    checks = [task(stages.survey, part) for part in parts]
    [all_findings] = Engine(current_client()).compute("Checking", checks)
    rows = sum(findings.rows for findings in all_findings)
    require_rows(rows)
    _raise_first(findings.error for findings in all_findings)
    parts = [part for part, findings in zip(parts, all_findings, strict=True) if findings.rows]
    return _Source(
        parts, columns, rows, set().union(*(findings.text_columns for findings in all_findings))
    )


def _describe(source: _Source) -> pd.Series:
    with engine_for(source.rows) as engine:
        checked, described = engine.compute(
            "Validating",
            [task(stages.check_tuples, part) for part in source.by("tuple_id", engine)],
            [task(stages.describe, part) for part in source.by(source.key, engine)],
        )
    _raise_in_turn(checked, described)
    return _add_descriptions(source, described)


def _add_descriptions(source: _Source, stage: list[Findings]) -> pd.Series:
    total = pd.concat([findings.described for findings in stage], axis=1).sum(axis=1)
    if source.key == "cluster_id":
        total["factors"] = 1
    return total


def _gold_as_dask(gold: Any) -> Any:
    import dask.dataframe as dd

    if isinstance(gold, dd.Series):
        with keeping_objects():
            gold = gold.map_partitions(
                gold_frame, meta=gold_frame(gold._meta), enforce_metadata=False
            )
    if not isinstance(gold, dd.DataFrame):
        table = gold_frame(gold).reset_index(drop=True)
        with keeping_objects():
            gold = dd.from_pandas(table, chunksize=limits.PARTITION_ROWS)
    if "prob" in format_columns(gold.columns):
        raise DataError("On Dask it must be one clustering: keep only tuple_id and cluster_id")
    return gold


def _check_match(joined: list[Findings]) -> None:
    if error := first_error(findings.gold_error for findings in joined):
        raise error.within(IN_GOLD)
    if not any(findings.shared for findings in joined):
        sides = zip(*(findings.lowest_ids for findings in joined), strict=True)
        raise nothing_shared(*(min(one for one in side if one is not None) for side in sides))
    _raise_first(findings.unmatched for findings in joined)


def _raise_in_turn(*stages: list[Findings]) -> None:
    """Raise for the earliest stage that found anything; a later one may see the same offenders."""
    for all_findings in stages:
        _raise_first(findings.error for findings in all_findings)


def _raise_first(errors: Iterable[DataError | None]) -> None:
    if error := first_error(errors):
        raise error


def _unzip(tasks: Iterable[Task]) -> tuple[list[Task], list[Task]]:
    """Split tasks that each return (rows, findings)."""
    pairs = list(tasks)
    return [task(getitem, pair, 0) for pair in pairs], [task(getitem, pair, 1) for pair in pairs]


def _add_lists(lists: list[list[int]]) -> list[int]:
    return [sum(numbers) for numbers in zip(*filter(None, lists), strict=True)]
