"""Scoring files through Dask."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from pdeval import limits
from pdeval.arrays import ids
from pdeval.cli.inputs import (
    has_all_records,
    link_only,
    load_gold,
    load_records,
    load_result,
    pair_options,
    read_result,
)
from pdeval.convert.columns import known_columns, required_column
from pdeval.convert.pair_table import PairTable
from pdeval.convert.results import is_long
from pdeval.distributed import scores
from pdeval.distributed.scan import scan_parquet
from pdeval.io import names, parquet
from pdeval.io.files import reading
from pdeval.io.tables import is_parquet
from pdeval.model.result import Result, label_frame
from pdeval.scoring import tables
from pdeval.scoring.measures import ANY, ON_LABELLED_PAIRS, WITHOUT_RECORDS
from pdeval.scoring.statistics import ScoreRequest, Statistics, summarize


def needs_dask(options: Namespace) -> bool:
    """Tell whether Dask was asked for, or the Parquet input is too large without it."""
    paths = [Path(path).expanduser() for path in (options.result, options.gold)]
    if options.dask or options.scheduler:
        return True
    rows = 0
    for path in filter(is_parquet, paths):
        with reading(path):
            dataset = parquet.open_dataset(path)
            if any(names.usual(name) in names.LEFT for name in dataset.schema.names):
                return False
            rows += parquet.count_rows(dataset)
    return rows > limits.IN_MEMORY_ROWS


def summarize_on_dask(options: Namespace) -> tuple[Statistics, ScoreRequest, pd.Series, bool]:
    """Return the statistics, their request, the description, and whether all records are known."""
    import dask.dataframe as dd

    result = (
        None
        if pair_options(options) or options.source
        else _scan(options.result, options.id, options.cluster, options)
    )
    table = read_result(options) if result is None else None
    records = load_records(options, table)
    gold: Any = (
        None
        if options.gold_source
        else _scan(options.gold, options.gold_id, options.gold_cluster, options)
    )
    # The labels of the long format hold only within a factor, so they are converted in memory.
    gold = None if gold is None or is_long(gold._meta) else gold
    truth = load_gold(options, records, table) if gold is None else None
    crosses, complete = False, True
    if table is not None:
        tuples = (
            truth.tuples or records if truth else ids.as_ids(gold["tuple_id"].compute(), "tuple_id")
        )
        loaded = load_result(options, tuples, table)
        crosses, complete = loaded.crosses, not truth or has_all_records(loaded, truth, records)
        result = dd.from_pandas(_long_format(loaded.result), chunksize=limits.PARTITION_ROWS)
    print("Scoring in parts, with Dask ...", file=sys.stderr, flush=True)
    scope = options.missing, link_only(options, crosses)
    if truth and isinstance(truth.gold, PairTable):
        joined, described = scores.join_labelled(result, truth.gold, *scope)
        request = tables.evaluation_request(options.measures, options.eps, ON_LABELLED_PAIRS)
        return summarize(joined, request), request, described, True
    request = tables.evaluation_request(
        options.measures, options.eps, ANY if complete else WITHOUT_RECORDS
    )
    gold = _long_format(truth.gold) if truth and isinstance(truth.gold, Result) else gold
    statistics, described = scores.summarize(result, gold, *scope, request)
    return statistics, request, described, complete


def _long_format(result: Result) -> pd.DataFrame:
    # As one factor, a clustering would have to fit in one partition.
    if result.n_worlds == 1 and not result.factor_sampled.any():
        return label_frame(result.tuple_ids, result.row_cluster)
    return result.to_frame()


def _scan(path: str, id: str | None, cluster: str | None, options: Namespace) -> Any:
    """Scan a Parquet file of labels or worlds; return None for what must be converted in memory."""
    if not is_parquet(Path(path).expanduser()):
        return None
    frame = scan_parquet(path)
    head = pd.DataFrame(columns=frame.columns)
    if is_long(head):
        return frame
    converted = (*names.LEFT, *names.SOURCE, *names.DRAW, names.LINKAGE)
    has_ids = known_columns(head, [id] if id else names.ID)
    has_labels = cluster is not None or known_columns(head, names.CLUSTER)
    if (
        known_columns(head, converted)
        or options.unassigned is not None
        or not (has_ids and has_labels)
    ):
        return None
    with reading(path):
        id_column = required_column(head, names.ID, "id", id)
        label = required_column(head, names.CLUSTER, "cluster", cluster)
    return frame[[id_column, label]].rename(columns={id_column: "tuple_id", label: "cluster_id"})
