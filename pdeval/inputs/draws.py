"""From a Bayesian matcher's posterior draws to a result.

Each draw is one clustering of all records, and becomes one equally likely world of the result.
"""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pdeval import limits
from pdeval.arrays import ids
from pdeval.arrays.groups import Ints
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError, refuse_above, warn
from pdeval.inputs.columns import known_columns, present_ids
from pdeval.io import names
from pdeval.io.numbers import numbers
from pdeval.io.tables import Table, as_frame
from pdeval.model.encode import encode
from pdeval.model.factorize import factorize


def from_draws(draws: Table, *, burn_in: int = 0) -> pd.DataFrame:
    """Build a result from posterior draws of a clustering, keeping their joint distribution.

    Parameters
    ----------
    draws : pandas.DataFrame or 2-D array
        Cluster labels, with a row for each draw and a column for each record. Columns named
        ``draw``, ``iteration`` and ``chain`` are not taken as records. It may also be dblink's
        chain, with the columns ``iteration`` and ``linkageStructure``.
    burn_in : int, default 0
        How many draws to leave out at the start of each chain.

    Returns
    -------
    pandas.DataFrame
        A result in the long format, with every factor marked ``sampled``.

    Warns
    -----
    UserWarning
        If no draw repeats, because all draws then tie for most probable.

    Examples
    --------
    >>> import pandas as pd, pdeval
    >>> draws = pd.DataFrame({"a": [1, 1, 1, 1], "b": [1, 1, 1, 2], "c": [3, 3, 3, 3]})
    >>> pdeval.from_draws(draws).dedup.pairs()
      tuple_a tuple_b  prob
    0       a       b  0.75
    """
    draws = as_frame(draws)
    if not isinstance(draws, pd.DataFrame) and np.ndim(draws) != 2:
        raise DataError("Draws must be a table or a matrix", "Give each draw a row.")
    table = pd.DataFrame(draws)
    linkage_columns = known_columns(table, [names.LINKAGE])
    row_draw = _number_draws(table, burn_in, is_dblink=bool(linkage_columns))
    table = table[row_draw >= 0]
    row_draw = row_draw[row_draw >= 0]
    n_draws = len(np.unique(row_draw))
    if linkage_columns:
        tuples, world, labels = _from_lists(table[linkage_columns[0]], row_draw)
    else:
        tuples, world, labels = _from_matrix(table, row_draw)
    frame = pd.DataFrame(
        {
            "tuple_id": ids.to_series(tuples),
            "world_id": world,
            "cluster_id": labels,
            "prob": 1 / n_draws,
            "sampled": True,
        }
    )
    result = encode(frame)
    if result.n_worlds == n_draws > 1:
        warn(
            f"None of the {n_draws:,} draws repeats, so they all tie for most probable. The most "
            "probable score is therefore the mean over the draws, and most_probable() returns just "
            "one of them."
        )
    return factorize(result).to_frame()


def is_draws(table: pd.DataFrame) -> bool:
    """Tell posterior draws from one clustering."""
    has_draws = known_columns(table, [*names.DRAW, names.LINKAGE])
    return bool(has_draws) and not known_columns(table, names.CLUSTER)


def _number_draws(table: pd.DataFrame, burn_in: int, is_dblink: bool) -> Ints:
    """Return each row's draw, counted in the order of the chains, or -1 within the burn-in.

    In the output of dblink, one draw may take several rows.
    """
    if burn_in != int(burn_in) or burn_in < 0:
        raise ValueError(f"burn_in must be a number of draws from 0 up, not {burn_in}.")
    chains = known_columns(table, ["chain"])
    steps = known_columns(table, ["draw", "iteration"])
    if is_dblink and not steps:
        raise DataError("dblink's chain needs its iteration column beside linkageStructure")
    keys = pd.DataFrame({"step": numbers(table[steps[0]]) if steps else range(len(table))})
    keys["chain"] = ids.encode_sorted(present_ids(table[chains[0]], "chain"))[0] if chains else 0
    if keys["step"].hasnans or (not is_dblink and keys.duplicated().any()):
        raise DataError(
            f"Each row needs its own number in {steps[0]!r}",
            "If these are several chains, add a column named chain.",
        )
    is_kept = keys.groupby("chain")["step"].rank(method="dense") > burn_in
    if not is_kept.any():
        raise DataError(
            f"No draw is left after a burn_in of {burn_in:,}",
            "Lower burn_in. It is a number of draws, not of iterations.",
        )
    return np.where(is_kept, keys.groupby(["chain", "step"]).ngroup(), -1)


def _from_matrix(table: pd.DataFrame, draw: Ints) -> tuple[Ids, Ints, Any]:
    """Return the id, the draw and the label of each cell of a table with a column for each id."""
    saved_index = [name for name in table.columns if name == "Unnamed: 0"]
    table = table.drop(columns=[*known_columns(table, names.DRAW), *saved_index])
    _refuse_size(table.size)
    tuples = present_ids(table.columns, "A column's name")
    labels = table.to_numpy(dtype=None if table.dtypes.nunique() == 1 else object)
    if (table.isin([-1, "-1"]).to_numpy().sum(axis=1) > 1).any():
        raise DataError(
            "The label -1 on several records of a draw is ambiguous",
            "If -1 means that a record has no duplicate, give each of these records a label of its "
            "own. If -1 is an ordinary cluster, give that cluster another label.",
        )
    cell_column = np.tile(np.arange(len(tuples)), len(table))
    return tuples.take(cell_column), np.repeat(draw, len(tuples)), labels.ravel()


def _from_lists(structures: pd.Series, draw: Ints) -> tuple[Ids, Ints, Any]:
    """Return the id, the draw and the cluster of each member of dblink's lists of clusters."""
    try:
        rows = pa.array([[list(cluster) for cluster in row] for row in structures])
        clusters = pc.list_flatten(rows)
        members = pc.list_flatten(clusters)
    except (pa.ArrowException, TypeError):
        members = None
    if members is None or isinstance(structures.iloc[0], str):
        raise DataError(
            "linkageStructure must hold lists of lists of ids",
            "Read the chain from dblink's Parquet output, which keeps the lists.",
        )
    _refuse_size(len(members))
    cluster = pc.list_parent_indices(clusters).to_numpy()
    world = draw[pc.list_parent_indices(rows).to_numpy()[cluster]]
    return present_ids(members.to_pandas(), "An id"), world, cluster


def _refuse_size(n_labels: int) -> None:
    refuse_above(
        limits.OUTPUT_ROWS,
        n_labels,
        "The draws hold {} labels",
        "Thin the chain, for example by keeping every tenth draw.",
    )
