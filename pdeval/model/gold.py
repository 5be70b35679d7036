"""A gold standard, joined to a result by id."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias, get_args

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Bools, Ints
from pdeval.errors import DataError
from pdeval.model import identical
from pdeval.model.encode import encode
from pdeval.model.result import Result, product
from pdeval.model.rules import Rule

Missing = Literal["raise", "singleton", "drop"]
Gold: TypeAlias = pd.DataFrame | pd.Series


@dataclass(frozen=True, eq=False)
class Joined:
    """A result and each of its tuples' gold cluster, as dense codes."""

    result: Result
    tuple_gold: Ints

    @cached_property
    def gold_size(self) -> Ints:
        """Each gold cluster's number of tuples."""
        return np.bincount(self.tuple_gold)

    def select(self, keep: Bools) -> "Joined":
        """Keep some tuples on both sides, as if the others had never been there."""
        result = identical.merge_worlds(self.result.select(keep))
        return Joined(result, groups.dense_codes(self.tuple_gold[keep])[0])


def index_ids(index: pd.Index) -> ids.Ids:
    """Read tuple ids from an index, which may have the two levels (source, id)."""
    if index.nlevels > 2:
        raise DataError(f"An index of ids has one level, or (source, id), not {index.nlevels}.")
    tuples = ids.as_ids(index.get_level_values(-1), "tuple_id")
    if index.nlevels == 2 and index.get_level_values(0).nunique(dropna=False) > 1:
        return ids.qualify(ids.as_ids(index.get_level_values(0), "source"), tuples)
    return tuples


def gold_frame(gold: Gold) -> pd.DataFrame:
    """Turn a Series from id to label into a frame."""
    if isinstance(gold, pd.Series):
        tuples = pd.arrays.ArrowExtensionArray(index_ids(gold.index))
        return pd.DataFrame({"tuple_id": tuples, "cluster_id": gold.array})
    if hasattr(gold, "npartitions"):
        raise DataError("It is a Dask frame, so the result must be too: use pdeval.scan_parquet.")
    if not isinstance(gold, pd.DataFrame):
        raise DataError(
            f"It must be a DataFrame or a Series, not {type(gold).__name__}. Build one with "
            "pdeval.from_labels."
        )
    return gold


def in_gold(error: DataError) -> DataError:
    """Say that an error is about the gold standard."""
    return DataError(f"In the gold standard: {error}")


def encode_gold(gold: Gold) -> Result:
    """Validate a gold standard. Its row `i` is tuple `i`."""
    try:
        truth = encode(gold_frame(gold))
    except DataError as error:
        raise in_gold(error) from None
    if not truth.is_certain:
        raise DataError(
            "The gold standard must be one clustering, and this one has several worlds. Swap "
            "the arguments, or pass its .dedup.most_probable()."
        )
    return truth


def check_missing(missing: str) -> None:
    """Refuse an unknown rule for ids on one side only."""
    if missing not in get_args(Missing):
        raise ValueError(f"missing must be 'raise', 'singleton' or 'drop', not {missing!r}.")


def nothing_shared(result_id: Any, gold_id: Any) -> DataError:
    """Word the error for two sides without a common id."""
    return DataError(
        f"The result and the gold standard share no id: the result has {result_id!r}, the gold "
        f"standard {gold_id!r}. Spell the ids alike on both sides; with several sources they "
        f"read 'source{ids.SOURCE_SEPARATOR}id'."
    )


def join_gold(result: Result, gold: Gold, missing: Missing = "raise") -> Joined:
    """Validate a gold standard and look up every tuple's true cluster."""
    check_missing(missing)
    truth = encode_gold(gold)
    position = ids.find(result.tuple_ids, truth.tuple_ids)
    shared = position >= 0
    joined = Joined(result, truth.row_cluster[position])
    if shared.all() and result.n_tuples == truth.n_tuples:
        return joined
    if not shared.any():
        raise nothing_shared(pc.min(result.tuple_ids).as_py(), pc.min(truth.tuple_ids).as_py())
    if missing == "drop":
        return joined.select(shared)

    left_out = np.ones(truth.n_tuples, dtype=bool)
    left_out[position[shared]] = False
    if missing == "raise":
        if not shared.all():
            raise Rule.NOT_IN_GOLD.broken_by(result.tuple_ids.filter(~shared))
        raise Rule.NOT_IN_RESULT.broken_by(truth.tuple_ids.filter(left_out))
    joined.tuple_gold[~shared] = truth.n_clusters + np.arange(np.count_nonzero(~shared))
    if not left_out.any():
        return joined
    alone = Result.deterministic(truth.tuple_ids.filter(left_out), np.arange(left_out.sum()))
    tuple_gold = np.concatenate([joined.tuple_gold, truth.row_cluster[left_out]])
    return Joined(product(result, alone), tuple_gold)
