"""Score a result that is a Dask frame against its gold standard.

`OnDask` builds the graph that takes both through the shuffles which `stages` explains, and adds up
the counts of all partitions. The total is the same `Statistics` that scoring in memory gives.

A gold standard of labelled pairs needs no such graph. `job_of_pairs` fetches the few rows of the
result that those pairs touch, and these are scored in memory.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdeval import limits
from pdeval.analysis import subgroups
from pdeval.analysis.scorer import Scorer
from pdeval.arrays import ids
from pdeval.arrays.groups import Ints
from pdeval.distributed import counting, frames, stages
from pdeval.distributed.counting import Counts, View
from pdeval.distributed.engine import Engine, Task, keeping_objects, task, unzip
from pdeval.distributed.findings import raise_first
from pdeval.distributed.stages import JoinReport
from pdeval.errors import DataError, renaming_columns, within
from pdeval.gold import NAME_GOLD
from pdeval.inputs.job import Job, read_job
from pdeval.inputs.naming import UNNAMED, Naming
from pdeval.inputs.pairs.forms import as_table
from pdeval.inputs.pairs.read import find_sides, read_pairs
from pdeval.inputs.subgroups import as_keys, not_by_id
from pdeval.model import marginals
from pdeval.model.columns import format_columns
from pdeval.model.encode import encode
from pdeval.model.id_join import Missing, check_missing, nothing_shared
from pdeval.model.joined import IN_GOLD, gold_frame
from pdeval.model.marginals import warn_of_sample
from pdeval.model.result import Result
from pdeval.model.scope import ALL_PAIRS, CROSSING_PAIRS, no_sources
from pdeval.progress import shown
from pdeval.scoring.measures import ANY, WITHOUT_RECORDS
from pdeval.scoring.statistics import PartialStatistics, ScoreRequest, Statistics, TallyAndEdges
from pdeval.scoring.tally import GoldTotals


class OnDask(Scorer):
    """A Dask result and its gold clusters. After scoring, `described` describes the result.

    With `warn`, a result that has only a sample of its worlds gives a warning. With `all_known`, a
    tuple that only the gold standard has is refused, unless `missing` says to drop it.
    """

    @shown("Checking")
    def __init__(
        self,
        frame: Any,
        gold: Any,
        missing: Missing,
        link_only: bool | None,
        warn: bool = True,
        all_known: bool = False,
    ) -> None:
        marks = frames.marks_of(frame)
        if isinstance(gold, Result):
            labels = pd.Series(gold.row_cluster, ids.to_series(gold.tuple_ids))
            gold = gold.marks.on(gold_frame(labels))
        # If both sides were built from pairs alone, the total number of records is unknown.
        lacks_records = (
            marks.lacks_unpaired and gold.ndim == 2 and frames.marks_of(gold).lacks_unpaired
        )
        self.choice = WITHOUT_RECORDS if lacks_records else ANY
        self.job = None
        self._frame = frame
        self._gold = gold
        self._missing = missing
        self._link_only = marks.link_only if link_only is None else link_only
        self._pairs_only = marks.lacks_unpaired
        self._warn = warn
        self._all_known = all_known and missing != "drop"

    def summarize(self, request: ScoreRequest) -> Statistics:
        """Count what the requested scores need."""
        [statistics], _ = self._score([View(request, self._link_only)])
        self._warn_of_sample()
        assert statistics is not None
        return statistics

    def by_subgroup(self, request: ScoreRequest, by: pd.Series) -> pd.DataFrame:
        """Score all subgroups in one pass. `by` is a pandas or Dask Series indexed by id."""
        if getattr(by, "ndim", 0) != 1 or not hasattr(by, "index"):
            raise not_by_id()
        group_numbers, labels = _number_subgroups(by)
        in_focus, alone = subgroups.split(request)
        views = []
        for group in range(len(labels)):
            views += [View(in_focus, self._link_only, group), View(alone, False, group, alone=True)]
        views = [view for view in views if view.request.measures]
        statistics, census = self._score(views, group_numbers, max(len(labels), 1))
        self._warn_of_sample()

        by_view = dict(zip([(view.group, view.alone) for view in views], statistics, strict=True))
        sizes = census.sum(axis=0).tolist()
        scored_groups = [group for group, size in enumerate(sizes) if size]
        parts = (
            subgroups.Subgroup(
                sizes[group], by_view.get((group, False)), by_view.get((group, True))
            )
            for group in scored_groups
        )
        keys = as_keys(labels[scored_groups], by.name)
        pairs = CROSSING_PAIRS if self._link_only else ALL_PAIRS
        return subgroups.subgroup_table(parts, keys, request, pairs)

    def _warn_of_sample(self) -> None:
        if self._warn:
            warn_of_sample(self.described["sampled_factors"])

    @shown("Scoring")
    def _score(
        self, views: list[View], by: Any = None, n_groups: int = 1
    ) -> tuple[list[Statistics | None], Ints]:
        """Return each view's statistics, and the number of tuples by source and subgroup."""
        check_missing(self._missing)
        tables, sources = self._survey(by, with_sources=any(view.link_only for view in views))
        result = tables[0]
        engine = Engine.for_rows(max(table.n_rows for table in tables))

        join = partial(
            stages.join,
            missing=self._missing,
            pairs_only=self._pairs_only,
            all_known=self._all_known,
            sources=sources,
            n_groups=n_groups,
        )
        # The integer 7 in one table must reach the same partition as the text "7" in another.
        as_text = len({"tuple_id" in table.text_columns for table in tables}) > 1
        by_tuple = [table.shuffled("tuple_id", engine, as_text) for table in tables]
        parts, reports = unzip((task(join, *inputs) for inputs in zip(*by_tuple, strict=True)), 2)
        census = task(sum, [task(attrgetter("census"), report) for report in reports])
        # Running a stage on no rows shows which columns it gives, which the shuffle has to know.
        meta, empty_report = join(*(table.meta for table in tables))

        by_gold = engine.shuffle(parts, meta, "gold")
        parts, gold_totals = unzip(_for_each(counting.size_gold, by_gold, census, views), 2)
        meta, _ = counting.size_gold(meta, 0, empty_report.census, views)

        by_key = engine.shuffle(parts, meta, result.key)
        if result.key == "cluster_id":
            counts = _for_each(counting.count_clusters, by_key, census, views)
            certain: list[Task] = []
        else:
            counts, certain = _count_factors(engine, by_key, census, views)
        reports, gold_totals, counts, certain = engine.compute(
            "Scoring", reports, gold_totals, counts, certain
        )

        _raise_errors(reports, counts)
        self.described = frames.add_descriptions(result, [part.description for part in counts])
        if self._pairs_only:
            # As in memory, the records that are in no pair count as singletons of the result.
            singleton = Result.deterministic(pa.nulls(1), np.zeros(1, dtype=np.int64))
            n_added = sum(report.n_added for report in reports)
            self.described += n_added * marginals.describe(singleton)
        statistics = [
            _add_up(index, view, gold_totals, counts, certain) for index, view in enumerate(views)
        ]
        return statistics, np.sum([report.census for report in reports], axis=0)

    def _survey(self, by: Any, with_sources: bool) -> tuple[list[frames.Surveyed], list[str]]:
        """Survey the result, the gold standard and any subgroups. Also list the ids' sources."""
        result = frames.survey(self._frame, with_sources)
        try:
            gold = frames.survey(_as_dask_labels(self._gold), with_sources)
        except DataError as error:
            # As in memory, a fault in the result is reported before one in the gold standard.
            frames.validate(result)
            raise error.within(IN_GOLD) from None
        sources = sorted(result.sources | gold.sources) if result.sources and gold.sources else []
        if with_sources and len(sources) < 2:
            raise no_sources()
        tables = (
            [result, gold] if by is None else [result, gold, frames.survey(_as_dask_labels(by))]
        )
        return frames.unify_ids(tables), sources


def _for_each(stage: Any, parts: list[Task], census: Task, views: list[View]) -> list[Task]:
    """Make a task for each partition, from a stage of `counting`."""
    return [task(stage, part, number, census, views=views) for number, part in enumerate(parts)]


def _count_factors(
    engine: Engine, parts: list[Task], census: Task, views: list[View]
) -> tuple[list[Task], list[Task]]:
    """Return the tasks that count the factors, and those that count any certain clusters."""
    outcomes = _for_each(counting.count_factors, parts, census, views)
    counts, overlaps, covered, n_covered = unzip(outcomes, 4)
    if not any(view.request.needs_clusters for view in views):
        return counts, []
    overlaps = engine.shuffle(overlaps, counting.stack([], counting.overlap_columns(views)), "gold")
    if any(view.is_scoped for view in views):
        covered = engine.shuffle(covered, counting.stack([], counting.COVERED_COLUMNS), "gold")
    else:
        covered = [None] * len(overlaps)
    total_covered = task(sum, n_covered)
    return counts, [
        task(counting.count_certain, *tables, total_covered, views=views)
        for tables in zip(overlaps, covered, strict=True)
    ]


def _raise_errors(reports: list[JoinReport], counts: list[Counts]) -> None:
    """Raise the error, if any, that scoring in memory would meet first."""
    raise_first(report.result_error for report in reports)
    raise_first(part.error for part in counts)
    with within(IN_GOLD):
        raise_first(report.gold_error for report in reports)
    if not any(report.n_shared for report in reports):
        result_ids, gold_ids = zip(*(report.lowest_ids for report in reports), strict=True)
        raise nothing_shared(min(set(result_ids) - {None}), min(set(gold_ids) - {None}))
    with within(IN_GOLD):
        raise_first(report.unknown_ids_error for report in reports)
    raise_first(report.unmatched_error for report in reports)
    raise_first(report.subgroup_error for report in reports)


def _add_up(
    index: int,
    view: View,
    gold_totals: list[list[GoldTotals]],
    counts: list[Counts],
    certain: list[list[list[Statistics]]],
) -> Statistics | None:
    """Add up what each partition has for the view at `index`. Return None if it has no tuple."""
    shares = [share for part in counts if (share := part.views[index]) is not None]
    if not shares:
        return None
    total = PartialStatistics.combine([share.statistics for share in shares])
    # In the order of their ids, factors give the same seeded draws as they do in memory.
    factor_ids = [share.uncertain_factor_ids for share in shares if share.uncertain_factor_ids]
    order = ids.order(ids.concat(*factor_ids)) if factor_ids else np.zeros(0, dtype=np.int64)
    truth = GoldTotals.combine([part[index] for part in gold_totals])
    parts_by_eps = zip(*(part[index] for part in certain), strict=True)
    certain_by_eps = [_add_up_certain(parts) for parts in parts_by_eps]
    pairs = CROSSING_PAIRS if view.link_only else ALL_PAIRS
    return Statistics(truth, total.worlds.in_order(order), total.decisions, certain_by_eps, pairs)


def _add_up_certain(parts: Sequence[Statistics]) -> Statistics:
    truth = GoldTotals.combine([part.truth for part in parts])
    return Statistics(truth, TallyAndEdges.combine([part.worlds for part in parts]))


def _as_dask_labels(labels: Any) -> Any:
    """Turn a pandas or Dask table or Series of labels into a Dask frame with a row for each id."""
    import dask.dataframe as dd

    with keeping_objects():
        if isinstance(labels, dd.Series):
            meta = gold_frame(labels._meta)
            labels = labels.map_partitions(gold_frame, meta=meta, enforce_metadata=False)
        elif not isinstance(labels, dd.DataFrame):
            table = gold_frame(labels).reset_index(drop=True)
            labels = dd.from_pandas(table, chunksize=limits.PARTITION_ROWS)
    if "prob" in format_columns(labels.columns):
        raise DataError(
            "On Dask it must be plain labels, without worlds or probabilities",
            "Convert it with pdeval.from_labels.",
        )
    return labels


def _number_subgroups(by: Any) -> tuple[Any, pd.Index]:
    """Return each id's subgroup as a position among the sorted labels, or -1, and those labels."""
    distinct = by.dropna().drop_duplicates()
    is_lazy = not isinstance(by, pd.Series)
    _, labels = pd.factorize(distinct.compute() if is_lazy else distinct, sort=True)
    labels = pd.Index(labels)
    if is_lazy:
        return by.map_partitions(_positions, labels, meta=_positions(by._meta, labels)), labels
    return _positions(by, labels), labels


def _positions(by: pd.Series, labels: pd.Index) -> pd.Series:
    return pd.Series(labels.get_indexer(by), by.index, dtype=np.int64)


@shown("Looking up the labelled records")
def job_of_pairs(
    frame: Any,
    pairs: Any,
    link_only: bool | None,
    naming: Naming = UNNAMED,
    own_naming: Naming = UNNAMED,
) -> tuple[Job, pd.Series]:
    """Validate a result, and load the part that labelled `pairs` touch. Also describe the whole.

    `naming` has the column names that the user gave for all inputs. `own_naming` has those
    for the pairs alone.
    """
    description = frames.describe(frame)
    marks = frames.marks_of(frame)
    table = as_table(pairs, own_naming.over(replace(naming, prob=None)))
    with renaming_columns(IN_GOLD, NAME_GOLD):
        sides = find_sides(table, own_naming.over(naming.shared_with(table)), None)
        labelled_ids = read_pairs(table, replace(sides, prob=False)).tuple_ids

    columns = format_columns(frame.columns)
    with keeping_objects():
        frame = frame[columns]
        rows = _fetch_rows(frame, "tuple_id", labelled_ids)
        if rows.empty:
            # Any row will do for the error that the result and the pairs share no id.
            rows = frame.head(1, npartitions=-1)[["tuple_id", "cluster_id"]]
        elif "factor_id" in columns:
            # A tuple's most probable cluster depends on all rows of its factor.
            rows = _fetch_rows(frame, "factor_id", ids.as_ids(rows["factor_id"], "factor_id"))
        elif "prob" in columns:
            # The whole result is one factor.
            rows = frame.compute()
    result = replace(encode(rows), marks=marks)
    return read_job(naming=naming, result=result, link_only=link_only), description


def _fetch_rows(frame: Any, name: str, wanted_ids: ids.Ids) -> pd.DataFrame:
    """Load the rows of a Dask frame whose column `name` may hold one of the wanted ids."""
    select = partial(_rows_with_ids, name, _bare_ids(wanted_ids).unique())
    return frame.map_partitions(select, meta=frame._meta).compute()


def _rows_with_ids(name: str, bare_ids: ids.Ids, rows: pd.DataFrame) -> pd.DataFrame:
    return rows[ids.find(_bare_ids(ids.as_ids(rows[name], name)), bare_ids) >= 0]


def _bare_ids(values: ids.Ids) -> ids.Ids:
    """Drop any source and any final .0 from ids. Whether these matter is settled in memory."""
    return pc.replace_substring_regex(ids.without_sources(values), r"\.0$", "")
