"""`compare_results`: the scores of several results against one gold standard, in one table."""

from collections.abc import Hashable, Mapping

import pandas as pd

from pdeval.errors import DataError
from pdeval.gold import join_table, open_gold
from pdeval.inputs.job import read_job
from pdeval.inputs.results import read_other
from pdeval.inputs.subgroups import stack
from pdeval.io.tables import Table
from pdeval.model.id_join import Missing
from pdeval.model.marginals import warn_of_sample
from pdeval.scoring.measures import Measures
from pdeval.scoring.tables import evaluate


def compare_results(
    results: Mapping[Hashable, Table],
    gold: Table,
    *,
    measures: Measures = None,
    eps: float = 0,
    missing: Missing = "raise",
    link_only: bool | None = None,
) -> pd.DataFrame:
    """Evaluate several results against one gold standard.

    Parameters
    ----------
    results : dict
        From a name to a result.
    gold : pandas.DataFrame or pandas.Series
        The gold standard, as for ``df.dedup.evaluate``.
    measures, eps, missing, link_only : optional
        As for ``df.dedup.evaluate``.

    Returns
    -------
    pandas.DataFrame
        The ``evaluate`` tables, stacked under the index levels ``result`` and ``measure``.

    Examples
    --------
    >>> import pdeval
    >>> result, gold = pdeval.datasets.paper_example()
    >>> table = pdeval.compare_results({"ours": result, "perfect": gold}, gold, measures="f1")
    >>> table["expected"].round(3).to_dict()
    {('ours', 'f1'): 0.592, ('perfect', 'f1'): 1.0}
    """
    if not isinstance(results, Mapping) or not results:
        raise ValueError("results must be a dict from a name to a result, with at least one entry.")
    gold = open_gold(gold)
    tables = {}
    for name, result in results.items():
        try:
            job = read_job(result=read_other(result), link_only=link_only)
            joined = join_table(job, gold, missing)
            tables[name] = evaluate(joined, measures, eps)
        except DataError as error:
            raise error.within(f"For the result {name!r}") from None
        warn_of_sample(int(joined.original.factor_sampled.sum()))
    names = pd.Index(list(tables), tupleize_cols=False, name="result")
    return stack(list(tables.values()), names)
