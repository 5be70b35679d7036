"""Loading the files that the command line is given."""

import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pdeval import limits
from pdeval.arrays import ids
from pdeval.arrays.ids import Ids
from pdeval.convert.columns import known_columns, required_column
from pdeval.convert.draws import from_draws
from pdeval.convert.labels import read_labels
from pdeval.convert.pair_table import read_pairs
from pdeval.distributed.scan import scan_parquet
from pdeval.errors import DataError, Option
from pdeval.io import names, parquet
from pdeval.io.files import reading
from pdeval.io.tables import is_parquet, read_table
from pdeval.linking.pairs import from_pairs
from pdeval.model.encode import encode, encode_labels
from pdeval.model.gold import Joined, join_gold
from pdeval.model.result import Result, label_frame
from pdeval.model.unmatched import IdJoin

_MANY_ROWS = 50_000
_COLUMN_FLAGS = ("id", "cluster", "left", "right", "prob")


def note(text: str, rows: int) -> None:
    """Say what is happening, if there are so many rows that it takes a while."""
    if rows >= _MANY_ROWS:
        print(f"{text} ...", file=sys.stderr, flush=True)


def load_joined(options: Namespace) -> Joined:
    """Load the result and the gold standard: each is validated once, and they are joined once."""
    gold = load_gold(options)
    return join_gold(load_result(options, gold.tuple_ids), gold, options.missing)


def load_gold(options: Namespace) -> Result:
    """Load a gold standard from labels or pairs."""
    table = read_table(options.gold)
    with reading(options.gold), _gold_flags():
        if not (options.gold_left or known_columns(table, names.LEFT)):
            return _labels(table, options.gold_id, options.gold_cluster, options)
        if options.missing != "singleton":
            raise DataError(
                "It lists pairs, so it names only some records",
                "Pass --missing singleton to say that it lists every duplicate. For a labelled "
                "sample, see pdeval estimate.",
            )
        columns = options.gold_left, options.gold_right, options.gold_prob
        pairs = read_pairs(table, *columns, options.sources)
        if pairs.score is not None and not np.isin(pairs.score, [0, 1]).all():
            raise DataError("A gold standard's pairs must be sure: labelled 0 or 1, or unlabelled")
        sides = {"tuple_a": ids.to_series(pairs.left), "tuple_b": ids.to_series(pairs.right)}
        answers = pd.DataFrame(sides).assign(match=1 if pairs.score is None else pairs.score)
        return encode(from_pairs(answers))


@contextmanager
def _gold_flags() -> Iterator[None]:
    """Make an error about the gold standard's columns name the gold standard's flags."""
    try:
        yield
    except DataError as error:
        renamed = [
            replace(option, name=f"gold_{option.name}") if option.name in _COLUMN_FLAGS else option
            for option in error.options
        ]
        raise replace(error, options=renamed) from None


def load_result(options: Namespace, tuples: Ids | pd.DataFrame | None) -> Result:
    """Load a result from the long format, labels, draws, or pairs over these records."""
    table = read_table(options.result)
    with reading(options.result):
        if options.left or known_columns(table, names.LEFT):
            return encode(_from_pairs(table, tuples, options))
        if given := [name for name in _pair_options(options) if name != "sources"]:
            flag = given[0].replace("_", "-")
            raise DataError(f"--{flag} is for a file of pairs, and this has {list(table)[:20]}")
        if _is_long(table):
            return encode(table)
        if known_columns(table, [*names.DRAW, names.LINKAGE]) and not known_columns(
            table, names.CLUSTER
        ):
            return encode(from_draws(table, burn_in=options.burn_in))
        return _labels(table, options.id, options.cluster, options)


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


def scan_inputs(options: Namespace) -> tuple[Any, Any]:
    """Open the result as a Dask frame, and the gold standard too if it is Parquet."""
    import dask.dataframe as dd

    gold = _scan(options.gold, options.gold_id, options.gold_cluster, options)
    truth = load_gold(options) if gold is None else None
    result = None
    if not _pair_options(options):
        result = _scan(options.result, options.id, options.cluster, options)
    if result is None:
        tuples = truth.tuple_ids if truth else ids.as_ids(gold["tuple_id"].compute(), "tuple_id")
        frame = _as_frame(load_result(options, tuples))
        result = dd.from_pandas(frame, chunksize=limits.PARTITION_ROWS)
    return result, _as_frame(truth) if truth else gold


def _as_frame(result: Result) -> pd.DataFrame:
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
    if _is_long(head):
        return frame
    converted = (*names.LEFT, *names.SOURCE, *names.DRAW, names.LINKAGE)
    has_ids = id is not None or known_columns(head, names.ID)
    if known_columns(head, converted) or options.unassigned is not None or not has_ids:
        return None
    with reading(path):
        id_column = required_column(head, names.ID, "id", id)
        label = required_column(head, names.CLUSTER, "cluster", cluster)
    return frame[[id_column, label]].rename(columns={id_column: "tuple_id", label: "cluster_id"})


def _is_long(table: pd.DataFrame) -> bool:
    return "world_id" in table or "factor_id" in table or {"tuple_id", "prob"} <= set(table)


def _labels(table: pd.DataFrame, id: str | None, cluster: str | None, options: Namespace) -> Result:
    unassigned = [] if options.unassigned == "[]" else options.unassigned
    return encode_labels(*read_labels(table, id, cluster, unassigned))


def _pair_options(options: Namespace) -> dict[str, Any]:
    keys = ("left", "right", "prob", "threshold", "one_to_one", "band", "unscored", "max_worlds")
    values = {key: getattr(options, key) for key in (*keys, "sources")}
    return {key: value for key, value in values.items() if value is not None}


def _from_pairs(table: pd.DataFrame, tuples: Any, options: Namespace) -> pd.DataFrame:
    given = _pair_options(options)
    if tuples is not None and not isinstance(tuples, pd.DataFrame):
        # Adding the gold standard's records would hide that the two share no id.
        sides = options.left, options.right
        pairs = read_pairs(table, *sides, False, options.sources, ids.has_sources(tuples))
        IdJoin.of(ids.concat(pairs.left, pairs.right).unique(), tuples, "drop").enforce()
        tuples = ids.to_series(tuples).rename("tuple_id")
    note(f"Building clusterings from {len(table):,} pairs", len(table))
    return from_pairs(table, tuples=tuples, **given)


def load_records(options: Namespace) -> pd.DataFrame | None:
    """Load the records with their fields, if they were given."""
    if options.records is None:
        return None
    records = read_table(options.records)
    if options.id in records:
        records = records.drop(columns=set(known_columns(records, names.ID)) - {options.id})
        return records.rename(columns={options.id: "tuple_id"})
    if not known_columns(records, names.ID):
        rule = f"{options.records} has no id column such as unique_id"
        raise DataError(rule, "Name yours with {}.", [Option("id")])
    return records
