"""From cluster labels, in any of their forms, to a result with a single clustering.

A *label* says to which cluster a record belongs. Some tables use a special label, such as -1 or a
blank, for every record that is alone. The user declares those with `unassigned`.
"""

from collections.abc import Collection, Hashable, Iterator, Mapping
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Bools
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError, Option
from pdeval.inputs.checks.labels import (
    LabelCounts,
    follow_pointers,
    refuse_implausible,
    refuse_lists_of_members,
)
from pdeval.inputs.checks.placeholders import refuse_errors, refuse_none
from pdeval.inputs.columns import present_ids, present_index_ids
from pdeval.inputs.naming import Key, Naming, cluster_column, find_id, record_ids
from pdeval.inputs.pairs import zingg
from pdeval.io import origin
from pdeval.io.tables import Table, as_frame
from pdeval.model import rules
from pdeval.model.columns import require_rows
from pdeval.model.encode import encode_labels
from pdeval.model.marks import Marks
from pdeval.model.result import Result
from pdeval.model.rows import Rows

# A frame has this key in its attrs if the user has passed `unassigned`, and so vouches for it.
AS_MEANT = "pdeval_labels_as_meant"


def from_labels(
    data: Table,
    *,
    id: Key = None,
    cluster: Hashable = None,
    unassigned: Hashable | Collection[Hashable] = None,
) -> pd.DataFrame:
    """Build a deterministic result or a gold standard from cluster labels.

    Parameters
    ----------
    data : pandas.DataFrame, pandas.Series, dict or list
        A table with an id and a label in each row; a Series or dict from id to label; a list of
        labels, whose ids are their positions; a list or dict of sets of ids; or what dedupe's
        ``partition()`` returns, or anonlink's groups of (table, row).
    id : str or (str, str), optional
        The table's id column, or its source and id columns. By default they are found by name.
    cluster : str, optional
        The table's label column. By default it is found by name.
    unassigned : label or list of labels, optional
        Labels, such as -1 or NaN, that mean that a record has no duplicate. Some tables leave the
        record that was kept unassigned, and label its duplicates with its id. If the other labels
        are ids of unassigned records in this way, each kept record joins the cluster of its
        duplicates.

        Pass ``[]`` to say that every label is an ordinary cluster. By default, three cases raise an
        error: -1 on several records, another label that seems to mean "no duplicate", and very few
        labels for many records.

    Returns
    -------
    pandas.DataFrame
        Columns ``tuple_id`` and ``cluster_id``, in the order given. The labels are kept as they
        are, except in two cases where the clusters are renumbered: if `unassigned` is passed, or if
        several factors use the same label.

    Examples
    --------
    >>> import pandas as pd, pdeval
    >>> pdeval.from_labels(pd.Series({"a": 7, "b": 7, "c": -1, "d": -1}), unassigned=-1)
      tuple_id  cluster_id
    0        a           0
    1        b           0
    2        c           1
    3        d           2
    """
    data = as_frame(data)
    is_table = isinstance(data, pd.DataFrame)
    naming = Naming.of(id, cluster=cluster, unassigned=unassigned)
    if is_table:
        naming = find_id(data, naming, None)
    tuple_ids, labels = read_labels(data, naming)
    checked_clusters(tuple_ids, labels, data, naming)
    columns = {"tuple_id": ids.to_series(tuple_ids), "cluster_id": ids.to_series(labels)}
    frame = pd.DataFrame(columns)
    if unassigned is not None:
        frame.attrs[AS_MEANT] = True
    return Marks.of(data).on(frame) if is_table else frame


def checked_clusters(tuple_ids: Ids, labels: Ids, data: Any, naming: Naming) -> Result:
    """Encode the ids and labels that were read from `data`, and refuse implausible clusters."""
    result = encode_labels(tuple_ids, labels)
    # Sets of ids have no labels that could be misread.
    has_labels = isinstance(data, pd.DataFrame | pd.Series) or not _are_sets_of_ids(data)
    if naming.unassigned is None and has_labels:
        refuse_implausible_labels(result, labels, data)
    return result


def refuse_implausible_labels(result: Result, labels: Ids, data: Any) -> None:
    """Check the clusters that were read from `data`, unless pdeval made or has checked them."""
    is_table = isinstance(data, pd.DataFrame)
    if is_table and (AS_MEANT in data.attrs or origin.has_stamp(data) or "all_records" in data):
        return
    if not LabelCounts.of(result.cluster_size).is_suspect:
        return
    sizes = pc.value_counts(labels)
    counts = LabelCounts.of(sizes.field("counts").to_numpy(), sizes.field("values"))
    refuse_implausible(counts, is_own_format=is_table and {"tuple_id", "cluster_id"} <= set(data))


def read_labels(data: Any, naming: Naming, other_ids: Ids | None = None) -> tuple[Ids, Ids]:
    """Return the ids and their labels, in which each record that is alone has a label of its own.

    `other_ids` are those of the call's other tables, which show whether the ids need sources.
    """
    tuple_ids, labels = _read_any_form(data, naming, other_ids)
    require_rows(len(tuple_ids))
    refuse_errors(tuple_ids, "An id")
    unassigned = naming.unassigned
    if unassigned is None:
        alone_labels: Collection[Any] = []
    else:
        alone_labels = unassigned if isinstance(unassigned, list | tuple | set) else [unassigned]
    is_alone = _has_any_label(labels, alone_labels)

    is_blank = labels.is_null().to_numpy(zero_copy_only=False) & ~is_alone
    if is_blank.any():
        raise rules.NULL.broken_by(tuple_ids.filter(is_blank), "cluster_id")
    # With unassigned=[], the user has said that every label is an ordinary one.
    if unassigned is None or len(alone_labels):
        assigned = {"tuple_id": tuple_ids, "cluster_id": labels}
        if is_alone.any():
            assigned = {name: column.filter(~is_alone) for name, column in assigned.items()}
        rules.MINUS_ONE.enforce(Rows(assigned))
        refuse_none(assigned["cluster_id"])
        refuse_lists_of_members(tuple_ids, labels)
    if naming.shares_unassigned:
        _refuse_ordinary_cluster(labels, alone_labels)
    if unassigned is None:
        return tuple_ids, labels

    cluster = follow_pointers(tuple_ids, labels, is_alone)
    if cluster is None:
        # Negative codes give each record that is alone a cluster of its own.
        cluster = -1 - np.arange(len(tuple_ids))
        cluster[~is_alone] = ids.encode(labels.filter(~is_alone))[0]
    return tuple_ids, ids.as_ids(pd.factorize(cluster)[0], "cluster_id")


def _has_any_label(labels: Ids, wanted_labels: Collection[Any]) -> Bools:
    has_one = np.zeros(len(labels), dtype=bool)
    for label in wanted_labels:
        if pd.isna(label) or label == "":
            has_one |= labels.is_null().to_numpy(zero_copy_only=False)
        else:
            has_one |= ids.equal_to(labels, label)
    return has_one


def _refuse_ordinary_cluster(labels: Ids, alone_labels: Collection[Any]) -> None:
    """Refuse a number that one flag declares "alone" for two files, if it is a cluster in this one.

    It seems to be a cluster if it is no larger than others, and if lone records have other labels.
    """
    counts = pc.value_counts(labels.drop_null())
    sizes = counts.field("counts").to_numpy()
    for label in alone_labels:
        if not str(label).isdecimal():
            continue
        is_label = ids.equal_to(counts.field("values"), label)
        if 1 < sizes[is_label].sum() <= sizes[~is_label].max(initial=0) and (sizes == 1).any():
            raise DataError(
                f"The label {label} looks like an ordinary cluster here, but --unassigned applies "
                "to both the result and the gold standard",
                "If the label means 'no duplicate' only in the gold standard, pass {} instead. If "
                "it means that only in the result, add {}. If it means that in both, pass both "
                "flags.",
                [Option("gold_unassigned", label), Option("gold_unassigned", [])],
            )


def _are_sets_of_ids(data: Any) -> bool:
    entries = data.values() if isinstance(data, Mapping) else data
    # An iterator has been used up by now, so its entries cannot be looked at again.
    return isinstance(data, Iterator) or all(map(pd.api.types.is_list_like, entries))


def _read_any_form(data: Any, naming: Naming, other_ids: Ids | None) -> tuple[Ids, Ids]:
    if zingg.is_training_data(data):
        raise DataError(
            "The column z_isMatch shows that this is Zingg's training data, which holds judged "
            "pairs and not clusters",
            "Pass the table itself as the gold standard, without converting it to labels.",
        )
    if isinstance(data, pd.DataFrame):
        column = cluster_column(data, naming)
        tuple_ids = record_ids(data, naming, other_ids)
        labels = ids.as_ids(data[column], str(column))
        if column == "cluster_id" and "world_id" in data:
            labels = _labels_of_long_format(data, tuple_ids, labels)
        return tuple_ids, labels
    if not hasattr(data, "__iter__"):
        raise DataError(f"Labels must be a table, a Series or a list, not {type(data).__name__}")
    if not isinstance(data, pd.Series | Mapping | np.ndarray):
        data = list(data)
    if isinstance(data, list | Mapping) and data and _are_sets_of_ids(data):
        clusters = _members(list(data.values()) if isinstance(data, Mapping) else data)
        tuple_ids = present_ids(pd.Series(chain.from_iterable(clusters), dtype=object), "An id")
        sizes = np.array([len(members) for members in clusters])
        return tuple_ids, ids.as_ids(groups.owners(sizes), "cluster_id")
    series = pd.Series(data)
    return present_index_ids(series.index), ids.as_ids(series, "cluster_id")


def _labels_of_long_format(table: pd.DataFrame, tuple_ids: Ids, labels: Ids) -> Ids:
    """Return labels that hold for the whole table. In the long format, each factor has its own."""
    if table["world_id"].nunique() > 1 and ids.has_repeats(tuple_ids):
        raise DataError(
            "Labels must be one clustering, and this is an uncertain result with several worlds",
            "If this table is meant as the result, swap the arguments. To use its most probable "
            "clustering, call its .dedup.most_probable() in Python.",
        )
    if "factor_id" not in table or labels.null_count or not len(labels):
        return labels
    factor, _ = ids.encode(present_ids(table["factor_id"], "factor_id"))
    label, distinct_labels = ids.encode(labels)
    cluster = groups.joint_codes([factor, label])
    is_label_reused = cluster.max() >= len(distinct_labels)
    return ids.as_ids(cluster, "cluster_id") if is_label_reused else labels


def _members(clusters: list[Any]) -> list[list[Any]]:
    """Return each cluster's ids, from sets of ids or from the output of dedupe or anonlink."""
    if all(map(_has_confidences, clusters)):
        return [list(members) for members, _ in clusters]
    return [[_as_one_id(member) for member in cluster] for cluster in clusters]


def _has_confidences(cluster: Any) -> bool:
    """Tell dedupe's (ids, confidences) from a cluster of two records that are each (table, row)."""
    if not isinstance(cluster, tuple | list) or len(cluster) != 2:
        return False
    if not all(map(pd.api.types.is_list_like, cluster)):
        return False
    members, confidences = map(list, cluster)
    has_floats = any(isinstance(value, float | np.floating) for value in confidences)
    return len(members) != 2 or has_floats


def _as_one_id(member: Any) -> Any:
    """Write a record that is given as (source, id) as one id."""
    has_source = isinstance(member, tuple | list | np.ndarray) and len(member) == 2
    return ids.SOURCE_SEPARATOR.join(map(str, member)) if has_source else member
