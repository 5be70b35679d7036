"""Giving clusters ids that last from one delivery to the next, and listing what has changed.

Each cluster claims the id of the earlier cluster with which it shares the most records. If several
claim one id, it goes to the cluster that shares the most. The others get ids that were never used::

    earlier   1: a b c    2: d    3: e
    now          a b         c d f      e g
    id           1           2          3

Here c d f shares one record with each of 1 and 2. It takes 2, as that cluster is wholly inside it.
"""

import numpy as np
import pandas as pd

from pdeval.arrays import groups
from pdeval.arrays.groups import Ints

NO_ID = -1
CHANGES = ("merged", "split", "added", "retired")


def lasting_ids(cluster: Ints, earlier_id: Ints, next_id: int) -> Ints:
    """Return each record's cluster id, given its cluster and its earlier id, which may be NO_ID.

    New ids count up from `next_id`, in the order of their clusters' first records.
    """
    cluster, _ = pd.factorize(cluster)
    overlaps = _overlaps(earlier_id, cluster)
    earlier_size = overlaps.groupby("earlier_id")["n_records"].transform("sum")
    by_merit = np.lexsort((earlier_size, -overlaps["n_records"]))
    claims = overlaps.iloc[by_merit].drop_duplicates("cluster_id")
    granted = claims.drop_duplicates("earlier_id")

    id_of_cluster = np.full(cluster.max() + 1, NO_ID)
    id_of_cluster[granted["cluster_id"]] = granted["earlier_id"]
    is_new = id_of_cluster == NO_ID
    id_of_cluster[is_new] = next_id + np.arange(np.count_nonzero(is_new))
    return id_of_cluster[cluster]


def list_changes(cluster_id: Ints, earlier_id: Ints, all_earlier_ids: Ints) -> pd.DataFrame:
    """List the ids that are new or gone, and the records that went from one id to another.

    `all_earlier_ids` has an entry for each earlier record, including those that are gone.
    """
    size = pd.Series(cluster_id).value_counts(sort=False)
    earlier_size = pd.Series(all_earlier_ids).value_counts(sort=False)
    added = size[~size.index.isin(earlier_size.index)]
    retired = earlier_size[~earlier_size.index.isin(size.index)]
    moves = _overlaps(earlier_id, cluster_id)
    moves = moves[moves["earlier_id"] != moves["cluster_id"]]
    is_split = moves["cluster_id"].isin(added.index)
    tables = [
        moves[~is_split],
        moves[is_split],
        pd.DataFrame({"cluster_id": added.index, "n_records": added.to_numpy()}),
        pd.DataFrame({"earlier_id": retired.index, "n_records": retired.to_numpy()}),
    ]
    columns = ["cluster_id", "earlier_id", "n_records"]
    tables = [
        table.reindex(columns=columns).astype("Int64").sort_values(columns) for table in tables
    ]
    changes = pd.concat(tables, keys=CHANGES, names=["change", None])
    return changes.reset_index("change").reset_index(drop=True)


def _overlaps(earlier_id: Ints, cluster_id: Ints) -> pd.DataFrame:
    """Count the records that each earlier cluster shares with each present one."""
    has_id = earlier_id != NO_ID
    counts = groups.count_pairs(earlier_id[has_id], cluster_id[has_id])
    return pd.DataFrame(dict(zip(["earlier_id", "cluster_id", "n_records"], counts, strict=True)))
