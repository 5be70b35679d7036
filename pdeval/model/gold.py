"""A gold standard, joined to a result by id."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Bools, Ints
from pdeval.errors import DataError
from pdeval.model import identical
from pdeval.model.encode import encode
from pdeval.model.most_probable import most_probable_world
from pdeval.model.result import Result, product
from pdeval.model.scope import Scope
from pdeval.model.unmatched import IdJoin, Missing

IN_GOLD = "In the gold standard"
# Cluster labels or labelled pairs, in any form of table.
Gold: TypeAlias = Any


@dataclass(frozen=True, eq=False)
class Joined:
    """A validated result and each of its tuples' gold cluster, as dense codes.

    Scores, errors, plots and the report all start from this. `given` is the result before the
    policy `missing` added or dropped any tuple. Under labelled pairs there are no gold clusters,
    and each tuple has one of its own.
    """

    result: Result
    tuple_gold: Ints
    given: Result
    missing: Missing
    scope: Scope = field(default_factory=Scope)
    has_all_records: bool = True

    @cached_property
    def most_probable(self) -> Result:
        """The most probable world, over the same tuples."""
        return most_probable_world(self.result)

    @cached_property
    def gold_size(self) -> Ints:
        """Each gold cluster's number of tuples."""
        return np.bincount(self.tuple_gold)

    def select(self, keep: Bools) -> "Joined":
        """Keep some tuples on both sides, as if the others had never been there."""
        result = identical.merge_worlds(self.result.select(keep))
        tuple_gold = groups.dense_codes(self.tuple_gold[keep])[0]
        return replace(self, result=result, tuple_gold=tuple_gold, scope=self.scope.take(keep))


def index_ids(index: pd.Index) -> ids.Ids:
    """Read tuple ids from an index, which may have the two levels (source, id)."""
    if index.nlevels > 2:
        raise DataError(f"An index of ids has one level, or (source, id), not {index.nlevels}")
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
        raise DataError("It is a Dask frame, so the result must be too: use pdeval.scan_parquet")
    if not isinstance(gold, pd.DataFrame):
        raise DataError(
            f"It must be a DataFrame or a Series, not {type(gold).__name__}",
            "Build one with pdeval.from_labels.",
        )
    return gold


def encode_gold(gold: Gold) -> Result:
    """Validate a gold standard. Its row `i` is tuple `i`."""
    try:
        truth = encode(gold_frame(gold))
    except DataError as error:
        raise error.within(IN_GOLD) from None
    if not truth.is_certain:
        raise DataError(
            "The gold standard must be one clustering, and this one has several worlds",
            "Swap the arguments, or pass its .dedup.most_probable().",
        )
    return truth


def join_gold(result: Result, gold: Gold | Result, missing: Missing = "raise") -> Joined:
    """Look up every tuple's true cluster. The gold standard is validated, unless it already is."""
    truth = gold if isinstance(gold, Result) else encode_gold(gold)
    join = IdJoin.of(result.tuple_ids, truth.tuple_ids, missing).enforce()
    joined = Joined(result, join.look_up(truth.row_cluster, truth.n_clusters), result, missing)
    if missing == "drop" and (join.left_out.any() or not join.scored.all()):
        return joined.select(join.scored)
    if not (added := join.added).any():
        return joined
    alone = Result.deterministic(truth.tuple_ids.filter(added), np.arange(added.sum()))
    tuple_gold = np.concatenate([joined.tuple_gold, truth.row_cluster[added]])
    return replace(joined, result=product(result, alone), tuple_gold=tuple_gold)
