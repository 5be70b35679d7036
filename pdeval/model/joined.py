"""`Joined`: a result in which every tuple (record) knows its true cluster.

The *gold standard* is the true clustering, and a *gold cluster* is one of its clusters. This module
joins one that is already validated. `pdeval.gold` reads one from the user's table.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Bools, Ints
from pdeval.errors import DataError
from pdeval.model import identical
from pdeval.model.id_join import IdJoin, Missing
from pdeval.model.most_probable import most_probable_world
from pdeval.model.result import Result
from pdeval.model.scope import Scope

IN_GOLD = "In the gold standard"


@dataclass(frozen=True, eq=False)
class Joined:
    """A validated result, and each of its tuples' gold cluster as a dense code.

    Scores, lists of errors, plots and the report all start from this.

    Attributes
    ----------
    result
        The result that is scored, after the policy `missing` has added or dropped tuples.
    tuple_gold
        Each tuple's gold cluster. If the gold standard is labelled pairs, those are in `scope`,
        and each tuple has a gold cluster of its own.
    given
        The result as the user gave it.
    missing
        The policy for ids that only one side has.
    scope
        The pairs that count.
    has_all_records
        False if the records that are in no pair are unknown, which rules out some measures.
    """

    result: Result
    tuple_gold: Ints
    original: Result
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
        """Keep the marked tuples on both sides, as if the others had never been there."""
        result = identical.merge_worlds(self.result.select(keep))
        tuple_gold = groups.dense_codes(self.tuple_gold[keep])[0]
        return replace(self, result=result, tuple_gold=tuple_gold, scope=self.scope.take(keep))


def index_ids(index: pd.Index) -> ids.Ids:
    """Read tuple ids from a pandas index, which may have the two levels (source, id)."""
    if index.nlevels > 2:
        raise DataError(
            "An index of ids must have one level, or the two levels (source, id), but this index "
            f"has {index.nlevels}"
        )
    tuple_ids = ids.as_ids(index.get_level_values(-1), "tuple_id")
    if index.nlevels == 2 and index.get_level_values(0).nunique(dropna=False) > 1:
        return ids.qualify(ids.as_ids(index.get_level_values(0), "source"), tuple_ids)
    return tuple_ids


def gold_frame(gold: Any) -> pd.DataFrame:
    """Return a gold standard as a frame. A Series maps each id to its label."""
    if isinstance(gold, pd.Series):
        tuple_ids = pd.arrays.ArrowExtensionArray(index_ids(gold.index))
        return pd.DataFrame({"tuple_id": tuple_ids, "cluster_id": gold.array})
    if hasattr(gold, "npartitions"):
        raise DataError(
            "It is a Dask frame, so the result must be a Dask frame too. Open the result with "
            "pdeval.scan_parquet"
        )
    if not isinstance(gold, pd.DataFrame):
        raise DataError(
            f"It must be a DataFrame or a Series, not {type(gold).__name__}",
            "Build one with pdeval.from_labels.",
        )
    return gold


def join_gold(
    result: Result, truth: Result, missing: Missing = "raise", position: Ints | None = None
) -> Joined:
    """Look up every tuple's true cluster.

    A result that was built from pairs alone gets its unpaired records from the gold standard.
    `position` is each tuple's position in `truth`, if the caller has already looked it up.
    """
    pairs_only = result.marks.lacks_unpaired
    id_join = IdJoin.of(result.tuple_ids, truth.tuple_ids, missing, pairs_only, position).enforce()
    tuple_gold = id_join.look_up(truth.row_cluster, truth.n_clusters)
    is_added = id_join.added
    extended = result
    if is_added.any():
        extended = result.with_singletons(truth.tuple_ids.filter(is_added))
        tuple_gold = np.append(tuple_gold, truth.row_cluster[is_added])
    joined = Joined(
        result=extended,
        tuple_gold=tuple_gold,
        original=extended if pairs_only else result,
        missing=missing,
        has_all_records=not (pairs_only and truth.marks.lacks_unpaired),
    )
    if missing == "drop" and (id_join.left_out.any() or not id_join.scored.all()):
        keep = np.ones(extended.n_tuples, dtype=bool)
        keep[: result.n_tuples] = id_join.scored
        return joined.select(keep)
    return joined
