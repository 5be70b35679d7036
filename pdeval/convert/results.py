"""Results that are passed as arguments, in any form of table."""

import numpy as np
import pandas as pd

from pdeval.arrays import ids
from pdeval.convert import zingg
from pdeval.convert.columns import known_columns
from pdeval.convert.labels import from_labels
from pdeval.errors import renaming_columns
from pdeval.io import names
from pdeval.io.tables import Table, as_frame
from pdeval.model import rules
from pdeval.model.encode import encode
from pdeval.model.result import product


def is_long(table: pd.DataFrame) -> bool:
    """Tell an uncertain result in the long format from labels."""
    return "world_id" in table or "factor_id" in table or {"tuple_id", "prob"} <= set(table)


def as_result(result: Table, place: str = "In the result") -> Table:
    """Read a table, and give cluster labels under another tool's column names our own."""
    table = as_frame(result)
    if not isinstance(table, pd.DataFrame) or {"tuple_id", "cluster_id"} <= set(table.columns):
        return table
    if is_long(table) or zingg.is_training_data(table) or not known_columns(table, names.CLUSTER):
        return table
    with renaming_columns(place, "Convert it with pdeval.from_labels(table, id=, cluster=)."):
        return from_labels(table)


def cross(*results: Table) -> pd.DataFrame:
    """Combine independent results over different tuples, keeping their factors apart.

    Parameters
    ----------
    *results : pandas.DataFrame
        Results in the long format, deterministic or not, that share no tuple.

    Returns
    -------
    pandas.DataFrame
        Their cross product. Factors are numbered anew, in the order given.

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
    crossed = product(*(encode(as_result(result)) for result in results))
    codes, distinct = ids.encode(crossed.tuple_ids)
    if len(distinct) < crossed.n_tuples:
        raise rules.TWO_FACTORS.broken_by(distinct.filter(np.bincount(codes) > 1))
    return crossed.to_frame()
