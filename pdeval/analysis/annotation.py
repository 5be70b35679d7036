"""`annotate`: the user's records, with their clusters in the result's most probable clustering."""

from collections.abc import Hashable
from typing import TypeAlias

import numpy as np
import pandas as pd

from pdeval.analysis.aggregates import over_all_records
from pdeval.arrays import ids
from pdeval.errors import DataError
from pdeval.inputs.job import Job
from pdeval.model import marginals
from pdeval.model.id_join import Missing
from pdeval.model.most_probable import most_probable_worlds

Annotated: TypeAlias = pd.DataFrame | list[pd.DataFrame] | dict[Hashable, pd.DataFrame]
_ADDED_COLUMNS = ("cluster_id", "cluster_prob")


def annotate(job: Job, n_result_tuples: int, missing: Missing) -> Annotated:
    """Add each record's cluster and that cluster's probability, in the form that the records had.

    The job's first `n_result_tuples` records are those of the user's result. Any further records
    were added as singletons. `missing` says what happens to a record that the result lacks: it is
    refused, dropped, or a singleton.
    """
    records = job.records
    if records is None:
        raise DataError(
            "There are no records",
            "Pass the table of records to annotate. To get only ids and clusters, use "
            "most_probable().",
        )
    taken = [name for name in _ADDED_COLUMNS if any(name in part.table for part in records.given)]
    if taken:
        raise DataError(
            f"The records already have the columns {taken}",
            f"Drop or rename them first, as in records.drop(columns={taken}).",
        )
    result = over_all_records(job, missing).clusters
    # The same cluster may occur in several possible clusterings, whose probabilities add up.
    first_occurrence, cluster_prob, _ = marginals.distinct_clusters(result)
    cluster = result.clusters_in(most_probable_worlds(result))
    prob = cluster_prob[first_occurrence[cluster]]

    # The clusters are numbered as most_probable() numbers them, and the added singletons follow.
    result_order = ids.order(result.tuple_ids[:n_result_tuples])
    added_order = n_result_tuples + ids.order(result.tuple_ids[n_result_tuples:])
    order = np.append(result_order, added_order)
    label = np.empty(result.n_tuples, dtype=np.int64)
    label[order] = pd.factorize(cluster[order])[0]

    table_ends = np.cumsum([len(part.table) for part in records.given])
    places = np.split(ids.find(records.tuple_ids, result.tuple_ids), table_ends[:-1])
    tables = {}
    for part, place in zip(records.given, places, strict=True):
        is_kept = place >= 0
        table = part.table if is_kept.all() else part.table[is_kept]
        kept = place[is_kept]
        tables[part.key] = table.assign(cluster_id=label[kept], cluster_prob=prob[kept])
    if records.container is None:
        return tables[0]
    return tables if records.container is dict else list(tables.values())
