"""A gold standard, joined to a result by id."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Bools, Ints
from pdeval.errors import DataError
from pdeval.model import identical
from pdeval.model.most_probable import most_probable_world
from pdeval.model.result import Result
from pdeval.model.scope import Scope
from pdeval.model.unmatched import IdJoin, Missing

IN_GOLD = "In the gold standard"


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


def gold_frame(gold: Any) -> pd.DataFrame:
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


def join_gold(
    result: Result, truth: Result, missing: Missing = "raise", position: Ints | None = None
) -> Joined:
    """Look up every tuple's true cluster. A result of pairs takes its other records from there."""
    pairs_only = result.marks.lacks_unpaired
    join = IdJoin.of(result.tuple_ids, truth.tuple_ids, missing, pairs_only, position).enforce()
    added, tuple_gold = join.added, join.look_up(truth.row_cluster, truth.n_clusters)
    whole = result.with_singletons(truth.tuple_ids.filter(added)) if added.any() else result
    joined = Joined(
        whole,
        np.append(tuple_gold, truth.row_cluster[added]) if added.any() else tuple_gold,
        whole if pairs_only else result,
        missing,
        has_all_records=not (pairs_only and truth.marks.lacks_unpaired),
    )
    if missing == "drop" and (join.left_out.any() or not join.scored.all()):
        return joined.select(np.append(join.scored, added[added]))
    return joined
