"""Loading the files that the command line is given."""

import re
import sys
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from pdeval import limits
from pdeval.accessor.dask_frame import scan_parquet
from pdeval.arrays import ids
from pdeval.convert.columns import known_columns, required_column
from pdeval.convert.draws import from_draws
from pdeval.convert.labels import from_labels
from pdeval.convert.pair_table import read_pairs
from pdeval.errors import DataError
from pdeval.io import names, parquet
from pdeval.io.files import reading
from pdeval.io.tables import is_parquet, read_table
from pdeval.linking.pairs import from_pairs
from pdeval.model.gold import nothing_shared

_MANY_ROWS = 50_000


def note(text: str, rows: int) -> None:
    """Say what is happening, if there are so many rows that it takes a while."""
    if rows >= _MANY_ROWS:
        print(f"{text} ...", file=sys.stderr, flush=True)


def load_gold(options: Namespace) -> pd.DataFrame:
    """Load a gold standard from labels or pairs."""
    table = read_table(options.gold)
    with reading(options.gold), _gold_flags():
        if not (options.gold_left or known_columns(table, names.LEFT)):
            return _labels(table, options.gold_id, options.gold_cluster, options)
        if options.missing != "singleton":
            raise DataError(
                "It lists pairs, so it names only some records. Pass --missing singleton to say "
                "that it lists every duplicate. For a labelled sample, see pdeval estimate."
            )
        columns = options.gold_left, options.gold_right, options.gold_prob
        pairs = read_pairs(table, *columns, options.sources)
        if pairs.score is not None and not np.isin(pairs.score, [0, 1]).all():
            raise DataError("A gold standard's pairs must be sure: labelled 0 or 1, or unlabelled.")
        sides = {"tuple_a": ids.to_series(pairs.left), "tuple_b": ids.to_series(pairs.right)}
        return from_pairs(
            pd.DataFrame(sides).assign(match=1 if pairs.score is None else pairs.score)
        )


@contextmanager
def _gold_flags() -> Iterator[None]:
    """Make an error about the gold standard's columns name the gold standard's flags."""
    try:
        yield
    except DataError as error:
        text = str(error).replace("prob=False", "--gold-prob none")
        raise DataError(
            re.sub(r"with (id|cluster|left|right|prob)=", r"with --gold-\1", text)
        ) from None


def load_result(options: Namespace, tuples: Any = None) -> pd.DataFrame:
    """Load a result from the long format, labels, draws, or pairs over these records."""
    table = read_table(options.result)
    with reading(options.result):
        if options.left or known_columns(table, names.LEFT):
            return _from_pairs(table, tuples, options)
        if given := [name for name in _pair_options(options) if name != "sources"]:
            flag = given[0].replace("_", "-")
            raise DataError(f"--{flag} is for a file of pairs, and this has {list(table)[:20]}.")
        if _is_long(table):
            return table.dedup.validate()
        if known_columns(table, [*names.DRAW, names.LINKAGE]) and not known_columns(
            table, names.CLUSTER
        ):
            return from_draws(table, burn_in=options.burn_in)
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
    gold = load_gold(options) if gold is None else gold
    result = (
        None
        if _pair_options(options)
        else _scan(options.result, options.id, options.cluster, options)
    )
    if result is None:
        tuples = gold["tuple_id"] if isinstance(gold, pd.DataFrame) else gold["tuple_id"].compute()
        result = dd.from_pandas(load_result(options, tuples), chunksize=limits.PARTITION_ROWS)
    return result, gold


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


def _labels(
    table: pd.DataFrame, id: str | None, cluster: str | None, options: Namespace
) -> pd.DataFrame:
    unassigned = [] if options.unassigned == "[]" else options.unassigned
    return from_labels(table, id=id, cluster=cluster, unassigned=unassigned)


def _pair_options(options: Namespace) -> dict[str, Any]:
    keys = ("left", "right", "prob", "threshold", "one_to_one", "band", "unscored", "max_worlds")
    values = {key: getattr(options, key) for key in (*keys, "sources")}
    return {key: value for key, value in values.items() if value is not None}


def _from_pairs(table: pd.DataFrame, tuples: Any, options: Namespace) -> pd.DataFrame:
    given = _pair_options(options)
    if isinstance(tuples, pd.Series) and len(table):
        # Adding the gold standard's records would hide that the two share no id.
        known, sides = ids.as_ids(tuples, "tuple_id"), (options.left, options.right)
        pairs = read_pairs(table, *sides, False, options.sources, ids.has_sources(known))
        paired = ids.concat(pairs.left, pairs.right)
        if (ids.find(paired, known) < 0).all():
            raise nothing_shared(pc.min(paired).as_py(), pc.min(known).as_py())
    note(f"Building clusterings from {len(table):,} pairs", len(table))
    return from_pairs(table, tuples=tuples, **given)
