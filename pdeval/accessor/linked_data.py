"""The methods of ``df.dedup`` that apply a result to the user's own records.

`aggregate` computes figures such as a count of people or a total income, and `annotate` adds each
record's cluster to its row. An uncertain result holds many possible clusterings, or *worlds*, so a
figure has a range. The class is a mixin of `DedupAccessor`.
"""

from collections.abc import Hashable

import pandas as pd

from pdeval.analysis import aggregates, annotation
from pdeval.analysis.annotation import Annotated
from pdeval.analysis.figures import FigureFunction
from pdeval.gold import job_of_frame, join_table
from pdeval.inputs.job import read_job
from pdeval.inputs.naming import Key, Naming
from pdeval.io.tables import Table
from pdeval.model.encode import encode
from pdeval.model.id_join import Missing
from pdeval.model.marginals import warn_of_sample


class LinkedData:
    """Figures from the linked data, and the records with their clusters."""

    _frame: pd.DataFrame

    def aggregate(
        self,
        records: Table | None = None,
        figures: FigureFunction = None,
        *,
        gold: Table | None = None,
        per: Hashable = None,
        eps: float = 0,
        id: Key = None,
        missing: Missing = "raise",
    ) -> pd.DataFrame:
        """Compute figures from the linked data, such as a count of people or a total income.

        Each figure is a sum over the entities. It is computed exactly under each semantics.

        The range from ``min`` to ``max`` describes the result's worlds. It is not a confidence
        interval for the true value, because a mistake that the matcher is sure of is in every
        world. For a confidence interval, review a sample and use `pdeval.Audit.aggregate`.

        Parameters
        ----------
        records : pandas.DataFrame, or a dict or list of them, optional
            All records, as for `errors`. To only count entities, leave this out if the result
            already has all records. In a text file or workbook, a column of decimals becomes
            numbers, with ``NA`` as missing. Ids, and columns with a code such as ``007``, stay
            text. Every column is copied, so drop unused columns to speed up a large table.
        figures : callable, optional
            A function that computes each entity's values. It takes the records as a pandas groupby,
            with a group for each entity. It returns a DataFrame, Series or dict of numbers or
            booleans, with a row for each group. A missing value adds nothing to the sum. By
            default, entities are counted.

            Each group keeps the order of the records. If `records` is several tables, the groups
            also have a column ``source_dataset``. The groups are the clusters of all worlds, so
            they overlap, and a group's value must not depend on any other group.
        gold : pandas.DataFrame or pandas.Series, optional
            The true clusters, as for `evaluate`.
        per : str, optional
            The name of a figure to divide all figures by, in each world, to get means and shares.
            As in pandas, an entity whose value is missing is also left out of that column's
            divisor. Worlds in which a divisor is 0 are left out, and the ratio is NaN if no world
            is left. A divisor that can change its sign raises an error.
        eps : float, default 0
            A cluster is certain if the worlds that lack it have at most this probability.
        id : optional
            As for `errors`.
        missing : {"raise", "singleton", "drop"}, default "raise"
            What to do with a record that the result or `gold` lacks. "raise" raises an error,
            "singleton" counts the record as an entity of its own there, and "drop" leaves it out of
            all figures. If the result was built from pairs without ``tuples=``, a record that it
            lacks always counts as an entity of its own.

        Returns
        -------
        pandas.DataFrame
            Index ``figure``; columns ``most_probable, certain, min, expected, max, error``, as in
            `evaluate`, and ``true`` with `gold`. ``certain`` sums over the certain clusters only.

        Warns
        -----
        UserWarning
            If some factor is marked ``sampled``, or if `per` may be 0.

        Examples
        --------
        >>> result, gold = pdeval.datasets.paper_example()
        >>> records = gold[["tuple_id"]].assign(income=range(10, 110, 10))
        >>> def figures(entities):
        ...     return {"people": 1, "income": entities["income"].max()}
        >>> result.dedup.aggregate(records, figures, gold=gold).round(1)
                most_probable  certain    min  expected    max  error   true
        figure
        people            7.5      1.0    5.0       7.2    9.0    0.0    7.0
        income          445.0     30.0  310.0     438.0  540.0    0.0  440.0
        """
        job = job_of_frame(self._frame, None, records, Naming.of(id))
        job = aggregates.over_all_records(job, missing)
        joined = None if gold is None else join_table(job, gold, missing)
        table = aggregates.aggregate(job, joined, figures, per, eps)
        warn_of_sample(int(job.clusters.factor_sampled.sum()))
        return table

    def annotate(self, records: Table, *, id: Key = None, missing: Missing = "raise") -> Annotated:
        """Add to each record its cluster in the most probable world, and the cluster's probability.

        ``cluster_prob`` comes from the matcher's scores alone, and knows nothing of pairs that the
        matcher never scored. For example, a record that is in no scored pair gets 1, even if
        blocking missed its duplicate. So ``cluster_prob`` is not a basis for accepting clusters
        unseen. To learn how good the clusters are, review a sample in a `pdeval.Study`.

        Parameters
        ----------
        records : pandas.DataFrame, or a dict or list of them
            All records, as for `errors`. They may not already have a column ``cluster_id`` or
            ``cluster_prob``.
        id, missing : optional
            As for `aggregate`.

        Returns
        -------
        pandas.DataFrame, or a dict or list of them
            A copy of `records` with two more columns. ``cluster_id`` is numbered as in
            `most_probable`. ``cluster_prob`` is the total probability of the worlds that have
            exactly this cluster.

        Examples
        --------
        >>> result, gold = pdeval.datasets.paper_example()
        >>> result.dedup.annotate(gold[["tuple_id"]]).head(4)
           tuple_id  cluster_id  cluster_prob
        0         1           0           0.6
        1         2           1           0.6
        2         3           2           1.0
        3         4           0           0.6
        """
        result = encode(self._frame)
        job = read_job(None, records, Naming.of(id), result=result)
        return annotation.annotate(job, result.n_tuples, missing)
