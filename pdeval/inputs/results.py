"""Reading a result that is passed as an argument: the long format, or cluster labels in any form.

The *long format* is pdeval's own. It has the columns tuple_id and cluster_id and, for an uncertain
result, factor_id, world_id and prob.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pdeval.arrays import ids
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError, Option, renaming_columns
from pdeval.inputs.checks.labels import refuse_lists_of_members
from pdeval.inputs.checks.placeholders import refuse_errors, refuse_none
from pdeval.inputs.columns import advice_on_nesting, known_columns, required_column
from pdeval.inputs.labels import checked_clusters, read_labels, refuse_implausible_labels
from pdeval.inputs.naming import UNNAMED, Naming, find_id, id_roles
from pdeval.io import names
from pdeval.io.tables import Table, as_frame
from pdeval.model import rules
from pdeval.model.columns import format_columns
from pdeval.model.encode import encode
from pdeval.model.marks import Marks
from pdeval.model.most_probable import most_probable_world
from pdeval.model.result import CLUSTERS, Result, label_frame, product


def is_long(table: pd.DataFrame) -> bool:
    """Tell whether a table has the columns of an uncertain result, or only labels."""
    return "world_id" in table or "factor_id" in table or {"tuple_id", "prob"} <= set(table)


def read_result(result: Any, naming: Naming = UNNAMED, other_ids: Ids | None = None) -> Result:
    """Read a result. `other_ids` are those of the call's other tables, and help to find its ids."""
    table = as_frame(result)
    if not isinstance(table, pd.DataFrame):
        return checked_clusters(*read_labels(table, naming), table, naming)
    if {"tuple_id", "cluster_id"} <= set(table) and naming.id is None:
        has_options = any(
            option is not None for option in (naming.cluster, naming.unassigned, naming.source)
        )
        if not has_options and not known_columns(table, names.SOURCE):
            return _read_own_format(table)
        naming = replace(naming, id="tuple_id", cluster=naming.cluster or "cluster_id")
    if is_long(table):
        return _read_own_format(table)
    if naming.cluster is None and not known_columns(table, names.CLUSTER):
        raise DataError(
            "The table's columns are not known by name, so pdeval cannot tell what it holds: "
            f"{list(table.columns[:30])}",
            "If each row is a record with its cluster, name the columns with {} and {}. If each "
            "row is a pair, name the id columns with {} and {}, and any score or answer with {}. "
            "If each row is a posterior draw, add a column named draw. If the names above are "
            "really data, add a header row.",
            [Option(name) for name in ("id", "cluster", "left", "right", "prob")],
            aside=advice_on_nesting(table),
        )
    naming = find_id(table, naming, other_ids)
    tuple_ids, labels = read_labels(table, naming, other_ids)
    cluster_column = required_column(table, names.CLUSTER, "cluster", naming.cluster)
    clusters = checked_clusters(tuple_ids, labels, table, naming)
    roles = {**id_roles(table, naming, tuple_ids), "cluster": cluster_column}
    return replace(clusters, marks=Marks.of(table), roles=roles | _describe_clusters(clusters))


def _read_own_format(table: pd.DataFrame) -> Result:
    result = encode_checked(table)
    refuse_errors(result.tuple_ids, "tuple_id")
    roles = {"rows": len(table), "long format": format_columns(table.columns)}
    if is_long(table):
        return replace(result, roles=roles)
    labels = ids.as_ids(table["cluster_id"], "cluster_id")
    refuse_none(labels)
    refuse_lists_of_members(result.tuple_ids, labels)
    return replace(result, roles=roles | _describe_clusters(result))


def encode_checked(frame: pd.DataFrame) -> Result:
    """Validate a frame in the long format. If it is one clustering, check that it is plausible."""
    result = encode(frame)
    if not is_long(frame):
        refuse_implausible_labels(result, ids.as_ids(frame["cluster_id"], "cluster_id"), frame)
    return result


def result_labels(frame: pd.DataFrame) -> tuple[Ids, Ids]:
    """Return a result's ids, and their labels in it or, if it has worlds, in `most_probable`."""
    if is_long(frame):
        world = most_probable_world(encode(frame))
        frame = label_frame(world.tuple_ids, world.row_cluster)
    return ids.as_ids(frame["tuple_id"], "tuple_id"), ids.as_ids(frame["cluster_id"], "cluster_id")


def _describe_clusters(result: Result) -> dict[str, object]:
    """Give the number of clusters and the size of the largest, to say how labels were read."""
    return {CLUSTERS: (result.n_clusters, int(result.cluster_size.max()))}


def read_other(result: Any, naming: Naming = UNNAMED, other_ids: Ids | None = None) -> Result:
    """Read a further result of a call, for whose columns the call has no keywords."""
    table = as_frame(result)
    with renaming_columns("In the result", "Convert it with pdeval.from_labels, or from_pairs."):
        return read_result(table, naming.shared_with(table), other_ids)


def cross(*results: Table) -> pd.DataFrame:
    """Combine independent results over different records, keeping their factors apart.

    Parameters
    ----------
    *results : pandas.DataFrame
        Results in the long format, deterministic or not, that share no record.

    Returns
    -------
    pandas.DataFrame
        One result with the factors of all `results`, so its worlds are all combinations of their
        worlds. The factors are renumbered, in the order given.

    Examples
    --------
    >>> import pdeval
    >>> result, _ = pdeval.datasets.paper_example()
    >>> both = pdeval.cross(result, pdeval.from_labels([{11, 12}]))
    >>> int(both.dedup.describe()["factors"])
    5
    """
    if not results:
        raise ValueError("cross needs at least one result.")
    parts = [read_other(result) for result in results]
    # A result's marks are flags such as all_records, which hold for the whole only if they hold for
    # every part. `decided` lists the records that a reviewer has decided, in any part.
    marks = Marks.of(pd.DataFrame([part.marks for part in parts]))
    decided = frozenset().union(*(part.marks.decided for part in parts))
    crossed = replace(product(*parts), marks=marks._replace(decided=decided))
    codes, distinct = ids.encode(crossed.tuple_ids)
    if len(distinct) < crossed.n_tuples:
        raise rules.TWO_FACTORS.broken_by(distinct.filter(np.bincount(codes) > 1))
    return crossed.to_frame()
