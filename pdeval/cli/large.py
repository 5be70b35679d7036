"""Scoring files through Dask."""

import sys
from argparse import Namespace
from collections.abc import Hashable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from pdeval import limits
from pdeval.arrays import ids
from pdeval.arrays.ids import Ids
from pdeval.cli.inputs import (
    LINKING,
    given,
    gold_naming,
    load,
    load_gold,
    naming_of,
    open_gold_files,
    records_of,
    refuse_unused,
)
from pdeval.convert.columns import known_columns
from pdeval.convert.job import Job
from pdeval.convert.naming import UNNAMED, Naming, cluster_column, id_columns, is_like_an_id
from pdeval.convert.pair_table import PairTable
from pdeval.convert.pairs import is_pairs
from pdeval.convert.placeholders import placeholders, refuse_errors, refuse_none
from pdeval.convert.results import is_long
from pdeval.distributed import scores
from pdeval.distributed.engine import Engine, keeping_objects
from pdeval.distributed.excerpts import usable_ids
from pdeval.distributed.linking import Rules, link_parts
from pdeval.distributed.pairs import read_parts
from pdeval.distributed.scan import scan_table
from pdeval.errors import DataError, require, within
from pdeval.gold import as_one_table, as_two_tables, join
from pdeval.io import names, parquet
from pdeval.io.files import reading
from pdeval.io.tables import as_frame, is_parquet
from pdeval.model import marginals
from pdeval.model.columns import format_columns
from pdeval.model.gold import Joined
from pdeval.model.marks import Marks
from pdeval.model.result import Result, Roles, label_frame
from pdeval.progress import shown
from pdeval.report import wording
from pdeval.scoring import tables
from pdeval.scoring.measures import Choice, choice_for
from pdeval.sheets.files import are_several
from pdeval.sheets.reading import read_any_sheets

Scored = tuple[pd.DataFrame, pd.Series, Choice, list[str], dict[str, Roles]]


def needs_dask(options: Namespace) -> bool:
    """Tell whether Dask was asked for, or the Parquet input is too large without it."""
    paths = [Path(path).expanduser() for path in (options.result, *options.gold)]
    if options.dask or options.scheduler:
        return True
    rows = 0
    for path in (path for path in paths if is_parquet(path) and not are_several(path)):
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


@shown("Scoring in parts")
def _score(options: Namespace) -> Scored:
    if not (options.dask or options.scheduler):
        print("Scoring in parts, with Dask ...", file=sys.stderr, flush=True)
    naming, frame = naming_of(options), scan_table(options.result)
    if frame is not None and is_pairs(frame._meta, naming):
        return _score_pairs(frame, options)
    # Other flags are for input that must be converted in memory.
    is_plain = not given(options, *LINKING, "left", "right", "prob", "burn_in", "records")
    roles: dict[str, Any] = {"Result": {}, "Gold standard": {}}
    result = _labels(frame, options.result, roles["Result"], naming) if is_plain else None
    if result is None:
        job, made, truth, _ = loaded = load(options)
        assert truth is not None
        closed = wording.closures(made, truth.made(job))
        joined = join(job, truth, options.missing)
        if joined.scope.labelled is not None:
            return _in_memory(
                joined, marginals.describe(joined.given), options, closed, loaded.roles
            )
        return _in_parts(_long_format(joined.given), truth.gold, options, closed, loaded.roles)

    own = gold_naming(options)
    gold = _labels(_scan_gold(options), options.gold[0], roles["Gold standard"], own, naming)
    # The labels of the long format hold only within a factor, so they are converted in memory.
    if gold is not None and not is_long(gold._meta):
        return _in_parts(result, gold, options, [], roles)
    files = as_frame(open_gold_files(options))
    table = as_one_table(files)
    if not is_pairs(table, own.over(naming.shared_with(table))):
        truth = load_gold(files, options, None)
        assert truth is not None
        return _in_parts(
            result, truth.gold, options, [], roles | {"Gold standard": truth.gold.roles}
        )
    job, described = scores.job_of_pairs(result, table, options.link_only, naming, own)
    truth = load_gold(files, options, job)
    assert truth is not None
    closed, roles["Gold standard"] = wording.closures({}, truth.made(job)), truth.gold.roles
    if truth.matches is None:
        return _in_memory(join(job, truth, options.missing), described, options, closed, roles)
    return _in_parts(result, truth.gold, options, closed, roles, bool(job.marks.all_records))


def _score_pairs(frame: Any, options: Namespace) -> Scored:
    """Build the result of a Dask frame of pairs, and score it."""
    naming, own, records = naming_of(options), gold_naming(options), records_of(options)
    rules = Rules(**given(options, *(flag for flag in LINKING if flag != "decisions")))
    scanned = _scan_gold(options)
    files = as_frame(open_gold_files(options)) if scanned is None else None
    table = as_one_table(files)
    with reading(options.result):
        refuse_unused(options, "holds pairs", "cluster", "burn_in")
        naming = as_two_tables(
            naming, frame._meta, table if scanned is None else scanned._meta, records
        )
        parts = read_parts(frame, records, naming, options.link_only, rules)
    job, truth = parts.excerpt, None
    roles: dict[str, Any] = {**job.roles, "Gold standard": {}}
    gold = _labels(scanned, options.gold[0], roles["Gold standard"], own, naming, job)
    if gold is not None and not is_long(gold._meta):
        named = (
            ids.as_ids(gold["tuple_id"].head(1, npartitions=-1), "tuple_id")
            if job.scored.only_source
            else job.tuple_ids
        )
    else:
        files = as_frame(open_gold_files(options)) if files is None else files
        table = as_one_table(files)
        is_of_pairs = is_pairs(table, own.over(naming.shared_with(table)))
        truth = load_gold(files, options, parts.around([table])[0] if is_of_pairs else job)
        assert truth is not None
        gold, named, roles["Gold standard"] = truth.gold, truth.named, truth.gold.roles
    source = None if job.beside(named) is job else job.scored.only_source
    decisions = read_any_sheets(options.decisions, naming) if options.decisions else None
    roles |= {"Decisions": decisions.roles} if decisions else {}
    with within(", ".join([options.result, *(options.decisions or [])])):
        result, made = link_parts(parts, rules, decisions, source)
    # This frees the disk that the pairs take.
    del parts
    closed = wording.closures(made, truth.made(job) if truth else {})
    if truth and isinstance(truth.gold, PairTable):
        job, described = scores.job_of_pairs(result, table, job.marks.link_only, naming, own)
        return _in_memory(join(job, truth, options.missing), described, options, closed, roles)
    return _in_parts(result, gold, options, closed, roles, records is not None)


def _scan_gold(options: Namespace) -> Any:
    """Scan the gold standard, or return None if it must be read whole."""
    is_one_table = len(options.gold) == 1 and not are_several(options.gold[0])
    return scan_table(options.gold[0]) if is_one_table else None


def _in_memory(
    joined: Joined,
    described: pd.Series,
    options: Namespace,
    notes: list[str],
    roles: dict[str, Roles],
) -> Scored:
    table = tables.evaluate(joined, options.measures, options.eps)
    return table, described, choice_for(joined), notes, roles


def _in_parts(
    result: Any,
    gold: Any,
    options: Namespace,
    notes: list[str],
    roles: dict[str, Roles],
    all_known: bool = False,
) -> Scored:
    scorer = scores.OnDask(result, gold, options.missing, options.link_only, False, all_known)
    request = tables.evaluation_request(options.measures, options.eps, scorer.choice)
    table = tables.evaluation_table(scorer.summarize(request), request)
    return table, scorer.described, scorer.choice, notes, roles


def _long_format(result: Result) -> Any:
    import dask.dataframe as dd

    # As one factor, a clustering would have to fit in one partition.
    if result.is_certain and not result.factor_sampled.any():
        frame = result.marks.on(label_frame(result.tuple_ids, result.row_cluster))
    else:
        frame = result.to_frame()
    return dd.from_pandas(frame, chunksize=limits.PARTITION_ROWS)


def _labels(
    frame: Any,
    path: str,
    roles: dict[str, Any],
    naming: Naming,
    shared: Naming = UNNAMED,
    job: Job | None = None,
) -> Any:
    """Read a scanned file of labels or worlds; return None for what must be converted in memory.

    How it was read is noted in `roles`. Sources are read only beside a `job` of pairs.
    """
    if frame is None:
        return None
    head = pd.DataFrame(columns=frame.columns)
    if is_long(head):
        file = Path(path).expanduser()
        rows = parquet.count_rows(parquet.open_dataset(file)) if is_parquet(file) else len(frame)
        roles |= {"rows": rows, "long format": format_columns(head.columns)}
        return frame
    naming = naming.over(shared.shared_with(head))
    keys = known_columns(head, [str(naming.id)] if naming.id else names.ID)
    has_labels = naming.cluster is not None or known_columns(head, names.CLUSTER)
    is_sourced = naming.source or known_columns(head, names.SOURCE)
    converted = known_columns(head, (*names.LEFT, *names.DRAW, names.LINKAGE))
    if (
        converted
        or naming.unassigned is not None
        or not (keys and has_labels)
        or (is_sourced and not job)
    ):
        return None
    others = head.drop(columns=known_columns(head, (*names.ID, *names.LABELS, str(naming.cluster))))
    # Only the values tell whether a column that is just called id is the key.
    if (
        naming.id is None
        and [*map(names.usual, keys)] == ["id"]
        and any(map(is_like_an_id, others))
    ):
        return None
    try:
        key, source = id_columns(head, naming)
    except DataError:
        # In memory, the error names the flags of its own file.
        return None
    with reading(path):
        label = cluster_column(head, naming)
        frame = frame[
            [
                *dict.fromkeys(
                    [key, label, *[source] * bool(source), *(n for n in Marks._fields if n in head)]
                )
            ]
        ]
        parts = frame[[label, *[source] * bool(source)]].to_delayed()
        sizes, suspects, sources = zip(
            *Engine.for_rows(0).each("Checking the labels", _look_at, parts), strict=True
        )
        refuse_none(ids.concat(*suspects))
    if job is None or not ids.has_sources(job.tuple_ids):
        # Pairs of one source leave it to the gold standard whether there are others.
        is_open = job and job.scored.only_source and not job.records
        source = source if is_open and len(set().union(*sources)) > 1 else None
    roles |= {"rows": sum(sizes), "id": key, "source": source, "cluster": label}
    spell = partial(_spelled, key=key, source=source, label=label)
    with keeping_objects():
        return frame.map_partitions(spell, meta=spell(frame._meta), enforce_metadata=False)


def _look_at(part: pd.DataFrame) -> tuple[int, Ids, set[str]]:
    """Return a partition's length, its labels that say "none", and its sources."""
    labels, suspects = part.iloc[:, 0], pa.array([], ids.TEXT)
    if not pd.api.types.is_float_dtype(labels):
        suspects = placeholders(ids.as_ids(labels, str(labels.name)))
    return (
        len(part),
        suspects,
        set(map(str, part.iloc[:, 1].unique())) if part.shape[1] > 1 else set(),
    )


def _spelled(part: pd.DataFrame, key: Hashable, source: Hashable, label: Hashable) -> pd.DataFrame:
    tuples, plain = part[key].array, usable_ids(part[key])
    # Scoring refuses the ids that are not usable, and counts them in all partitions.
    if plain is not None:
        refuse_errors(plain, "An id")
        if source is not None and not ids.has_sources(plain):
            sources = ids.as_ids(part[source], str(source))
            tuples = pd.arrays.ArrowExtensionArray(ids.qualify(sources, plain))
    marks = {name: part[name].array for name in Marks._fields if name in part}
    return pd.DataFrame({"tuple_id": tuples, "cluster_id": part[label].array, **marks}, copy=False)
