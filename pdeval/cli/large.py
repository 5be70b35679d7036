"""Scoring files through Dask."""

import sys
from argparse import Namespace
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import pandas as pd

from pdeval import limits
from pdeval.arrays import ids
from pdeval.cli.inputs import LINKING, given, gold_naming, load, load_gold, naming_of
from pdeval.convert.columns import known_columns, required_column
from pdeval.convert.naming import UNNAMED, Naming, cluster_column
from pdeval.convert.pairs import is_pairs
from pdeval.convert.placeholders import placeholders, refuse_none
from pdeval.convert.results import is_long
from pdeval.distributed import scores
from pdeval.distributed.scan import scan_parquet
from pdeval.errors import require
from pdeval.gold import join
from pdeval.io import names, parquet
from pdeval.io.files import reading
from pdeval.io.tables import is_parquet, read_table
from pdeval.model import marginals
from pdeval.model.columns import format_columns
from pdeval.model.marks import Marks
from pdeval.model.result import Result, Roles, label_frame
from pdeval.report import wording
from pdeval.scoring import tables
from pdeval.scoring.measures import Choice, choice_for

Scored = tuple[pd.DataFrame, pd.Series, Choice, list[str], dict[str, Roles]]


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


def score_on_dask(options: Namespace) -> Scored:
    """Return the scores, the description, its measures, notes, and how each file was read."""
    distributed = require("distributed", "dask")
    with distributed.Client(options.scheduler) if options.scheduler else nullcontext():
        return _score(options)


def _score(options: Namespace) -> Scored:
    import dask.dataframe as dd

    naming, missing, link_only = naming_of(options), options.missing, options.link_only
    print("Scoring in parts, with Dask ...", file=sys.stderr, flush=True)
    # Other flags are for input that must be converted in memory.
    is_plain = not given(options, *LINKING, "left", "right", "prob", "burn_in", "records")
    roles: dict[str, Any] = {"Result": {}, "Gold standard": {}}
    result = _scan(options.result, roles["Result"], naming) if is_plain else None
    gold = (
        None
        if result is None
        else _scan(options.gold, roles["Gold standard"], gold_naming(options), naming)
    )
    job, truth, described = None, None, None
    made: dict[str, str] = {}
    if result is None:
        job, made, truth, _ = loaded = load(options)
        roles |= loaded.roles
    # The labels of the long format hold only within a factor, so they are converted in memory.
    elif gold is None or is_long(gold._meta):
        table, own = read_table(options.gold), gold_naming(options)
        if is_pairs(table, own.over(naming.shared_with(table))):
            job, described = scores.job_of_pairs(result, table, link_only, naming, own)
        truth = load_gold(table, options, job)
    closed = wording.closures(made, truth.made(job)) if job and truth else []
    roles |= (job.roles if job else {}) | ({"Gold standard": truth.gold.roles} if truth else {})
    if job and truth and (result is None or truth.matches is None):
        joined = join(job, truth, missing)
        if joined.scope.labelled is not None:
            table = tables.evaluate(joined, options.measures, options.eps)
            described = marginals.describe(joined.given) if described is None else described
            return table, described, choice_for(joined), closed, roles
        result = dd.from_pandas(_long_format(joined.given), chunksize=limits.PARTITION_ROWS)
    scorer = scores.OnDask(result, truth.gold if truth else gold, missing, link_only, warn=False)
    request = tables.evaluation_request(options.measures, options.eps, scorer.choice)
    table = tables.evaluation_table(scorer.summarize(request), request)
    return table, scorer.described, scorer.choice, closed, roles


def _long_format(result: Result) -> pd.DataFrame:
    # As one factor, a clustering would have to fit in one partition.
    if result.is_certain and not result.factor_sampled.any():
        return result.marks.on(label_frame(result.tuple_ids, result.row_cluster))
    return result.to_frame()


def _scan(path: str, roles: dict[str, Any], naming: Naming, shared: Naming = UNNAMED) -> Any:
    """Scan a Parquet file of labels or worlds; return None for what must be converted in memory.

    How it was read is noted in `roles`.
    """
    if not is_parquet(Path(path).expanduser()):
        return None
    frame = scan_parquet(path)
    head = pd.DataFrame(columns=frame.columns)
    roles["rows"] = parquet.count_rows(parquet.open_dataset(Path(path).expanduser()))
    if is_long(head):
        roles["long format"] = format_columns(head.columns)
        return frame
    naming = naming.over(shared.shared_with(head))
    converted = known_columns(head, (*names.LEFT, *names.SOURCE, *names.DRAW, names.LINKAGE))
    has_ids = known_columns(head, [str(naming.id)] if naming.id else names.ID)
    has_labels = naming.cluster is not None or known_columns(head, names.CLUSTER)
    if converted or naming.source or naming.unassigned is not None or not (has_ids and has_labels):
        return None
    with reading(path):
        id_column = required_column(head, names.ID, "id", naming.id)
        label = cluster_column(head, naming)
        if not pd.api.types.is_float_dtype(frame._meta[label]):
            suspects = frame[label].map_partitions(_placeholders, meta=(label, object)).compute()
            refuse_none(ids.as_ids(suspects, str(label)))
    roles |= {"id": id_column, "cluster": label}
    kept = frame[[id_column, label, *(name for name in Marks._fields if name in head)]]
    return kept.rename(columns={id_column: "tuple_id", label: "cluster_id"})


def _placeholders(labels: pd.Series) -> pd.Series:
    return ids.to_series(placeholders(ids.as_ids(labels, str(labels.name)))).astype(object)
