"""Delivering a finished run's clusters: corrected, with lasting ids, and with a list of changes.

A run is delivered again if later answers or options change its clusters. Ids always carry on from
the delivery before, whichever run that was of.
"""

import numpy as np
import pandas as pd

from pdeval.arrays import ids
from pdeval.arrays.groups import Ints
from pdeval.arrays.ids import Ids
from pdeval.inputs.records import Records
from pdeval.io import names
from pdeval.progress import shown
from pdeval.study.cluster_ids import NO_ID, lasting_ids, list_changes
from pdeval.study.evaluation import Evaluation
from pdeval.study.folder import Folder
from pdeval.study.ledger import REPLACED
from pdeval.study.state import StudyState

# Beside the user's id columns, a stored delivery has each record's id as pdeval writes it.
_FULL_ID = "pdeval_id"


@shown("Delivering the clusters")
def deliver(folder: Folder, state: StudyState, evaluation: Evaluation) -> None:
    """Store the run's clusters and add them to the state, unless they are delivered already."""
    design = evaluation.audit.design
    records = design.job.records
    assert records is not None
    cluster = evaluation.corrections.labels[ids.find(records.tuple_ids, design.job.tuple_ids)]
    earlier_id, all_earlier_ids = _earlier_ids(folder, state, records.tuple_ids)
    cluster_id = lasting_ids(cluster, earlier_id, state.next_cluster_id)

    run = state.run.number
    if state.deliveries[-1:] != [run] or not np.array_equal(cluster_id, earlier_id):
        number = len(state.deliveries) + 1
        columns = {"cluster_id": cluster_id, _FULL_ID: ids.to_series(records.tuple_ids)}
        folder.write_table(run, f"clusters-{number}", _id_columns(records).assign(**columns))
        changes = list_changes(cluster_id, earlier_id, all_earlier_ids)
        changes.insert(0, "delivery", number)
        folder.write_table(run, f"changes-{number}", changes)
        state.deliveries.append(run)
        state.next_cluster_id = max(state.next_cluster_id, int(cluster_id.max()) + 1)


def delivered_clusters(folder: Folder, state: StudyState) -> pd.DataFrame:
    """Return the latest delivery: the records' id columns, and cluster_id."""
    return _latest_delivery(folder, state).drop(columns=_FULL_ID)


def delivered_changes(folder: Folder, state: StudyState) -> pd.DataFrame:
    """Return the changes of all deliveries of the latest run."""
    run = state.run.number
    numbers = [number for number, of_run in enumerate(state.deliveries, 1) if of_run == run]
    tables = [folder.read_table(run, f"changes-{number}") for number in numbers]
    return pd.concat(tables, ignore_index=True)


def _latest_delivery(folder: Folder, state: StudyState) -> pd.DataFrame:
    return folder.read_table(state.deliveries[-1], f"clusters-{len(state.deliveries)}")


def _earlier_ids(folder: Folder, state: StudyState, tuple_ids: Ids) -> tuple[Ints, Ints]:
    """Return each record's cluster id in the last delivery, and all of that delivery's ids."""
    if not state.deliveries:
        return np.full(len(tuple_ids), NO_ID), np.zeros(0, dtype=np.int64)
    delivery = _latest_delivery(folder, state)
    all_ids = delivery["cluster_id"].to_numpy()
    row = ids.find(tuple_ids, ids.as_ids(delivery[_FULL_ID], _FULL_ID))
    if state.deliveries[-1] != state.run.number:
        replaced = folder.read_table(state.run.number, REPLACED)
        replaced = replaced["tuple_id"][replaced["run"] == state.deliveries[-1]]
        row[ids.find(tuple_ids, ids.as_ids(replaced, "tuple_id")) >= 0] = -1
    return np.where(row >= 0, all_ids[row], NO_ID), all_ids


def _id_columns(records: Records) -> pd.DataFrame:
    """Return the records' ids as the user's tables have them, with their source if they need it."""
    tables: list[pd.DataFrame] = []
    for given, id_column in zip(records.given, records.id_columns, strict=True):
        if id_column.column is None:
            table = given.table.index.to_frame(index=False)
        else:
            table = given.table[[id_column.column]].reset_index(drop=True)
        if id_column.source_column is not None:
            sources = given.table[id_column.source_column].to_numpy()
            table.insert(0, id_column.source_column, sources)
        elif id_column.source is not None:
            table.insert(0, names.SOURCE[0], id_column.source)
        # Two tables may call their ids differently, and the first table's names then serve for all.
        tables.append(table.set_axis(tables[0].columns, axis=1) if tables else table)
    return pd.concat(tables, ignore_index=True)
