"""The scoring methods that ``.dedup`` has on pandas and on Dask frames alike.

An uncertain result holds many possible clusterings, or *worlds*, and each has its own score. A
*semantics* is a way to sum those scores up: by the most probable world, by the decisions that are
certain, by the minimum, mean and maximum, or as a whole distribution.

Each method takes the same three steps. It builds a request that names the measures, lets a
`Scorer` gather the statistics for that request, and turns the statistics into its answer. Only the
`Scorer` differs between pandas and Dask.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable

import pandas as pd

from pdeval.analysis.scorer import Scorer
from pdeval.inputs.subgroups import Subgroups, as_subgroups
from pdeval.io.tables import Table
from pdeval.model.id_join import Missing
from pdeval.model.worlds import Seed
from pdeval.plot import charts
from pdeval.scoring import tables
from pdeval.scoring.distribution import ScoreDistribution
from pdeval.scoring.measures import Measures
from pdeval.scoring.possible import possible_scores


class Semantics(ABC):
    """Scores of a result under the four semantics of Panse and Ritter."""

    @abstractmethod
    def _scorer(self, gold: Table, missing: Missing, link_only: bool | None) -> Scorer:
        """Join the result to a gold standard, ready to be scored."""

    def evaluate(
        self,
        gold: Table,
        *,
        measures: Measures = None,
        eps: float = 0,
        missing: Missing = "raise",
        link_only: bool | None = None,
        by: Subgroups = None,
    ) -> pd.DataFrame:
        """Score the result against a gold standard.

        An uncertain result holds many possible clusterings, or *worlds*, and each world has its own
        score. A *semantics* is a way to sum up those scores. This method gives three: the score of
        the most probable world, the score of the decisions that are certain, and the minimum,
        expected and maximum score over all worlds. `score_distribution` gives the fourth.

        Parameters
        ----------
        gold : pandas.DataFrame or pandas.Series
            The true clusters, as the columns ``tuple_id`` and ``cluster_id`` or as a Series from id
            to label. The gold standard may instead be labelled pairs, with two ids and an answer in
            each row. Then only those pairs count, and measures of clusters are not available.
        measures : str or list of str, optional
            Names of measures, or ``"all"``. The default is precision, recall, f1, twi,
            bcubed_f1, adjusted_rand, pair_coverage and tuple_coverage.
        eps : float, default 0
            How much doubt a certain decision may have. A pair or a cluster is certain if the worlds
            that disagree have at most this total probability. For example, with 0.1 a pair of
            probability 0.9 is a certain match. It must be below 0.5.
        missing : {"raise", "singleton", "drop"}, default "raise"
            What to do with an id that is only in the result or only in the gold standard. "raise"
            raises an error, "singleton" makes the record a cluster of its own in the table that
            lacks it, and "drop" scores only the shared ids.
        link_only : bool, optional
            Count only the pairs whose records are from different sources. This is the default for a
            result that links tables, without deduplicating them. Measures of clusters are not
            affected.
        by : pandas.Series, optional
            A Series from record id to subgroup, to score each subgroup separately. Half of each
            pair counts for the subgroup of each of its records, and B-cubed is the mean over the
            subgroup's records. The other measures score a subgroup as if no other records existed,
            and are NaN if it has no pair of its own.

        Returns
        -------
        pandas.DataFrame
            A row for each ``measure``, or with `by` for each subgroup and measure. The columns are
            ``most_probable, certain, min, expected, max, error``. Each figure is exact to 1e-9,
            unless it had to be approximated. Then ``error`` says how far it may be off. With `by`,
            ``size`` is the subgroup's number of records. ``attrs["pairs"]`` says which pairs were
            counted.

        Warns
        -----
        UserWarning
            If a factor is marked ``sampled``. The figures then use only some of its worlds.

        Examples
        --------
        >>> result, gold = pdeval.datasets.paper_example()
        >>> result.dedup.evaluate(gold, measures=["f1", "twi"], eps=0.2).round(3)
                 most_probable  certain    min  expected    max  error
        measure
        f1               0.733      0.8  0.286     0.592  0.800    0.0
        twi              0.905      1.0  0.740     0.864  0.935    0.0
        """
        scorer = self._scorer(gold, missing, link_only)
        request = tables.evaluation_request(measures, eps, scorer.choice)
        if by is not None:
            return scorer.by_subgroup(request, as_subgroups(by, scorer.job))
        return tables.evaluation_table(scorer.summarize(request), request)

    def certain_scores(
        self,
        gold: Table,
        eps: float | Iterable[float] = 0,
        *,
        basis: str = "pairs",
        measures: Measures = None,
        missing: Missing = "raise",
        link_only: bool | None = None,
    ) -> pd.DataFrame:
        """Score only the decisions that are certain, for one or several values of `eps`.

        Parameters
        ----------
        gold, measures, missing, link_only
            As for `evaluate`.
        eps : float or list of float, default 0
            How much doubt a certain decision may have, as for `evaluate`. It must be below 0.5.
        basis : {"pairs", "clusters"}, default "pairs"
            With "pairs", the counts of pairs, precision, recall, f1, specificity and npv are
            computed from the pairs that are certain matches or certain non-matches. The other
            measures are computed from the certain clusters. With "clusters", all measures are
            computed from the certain clusters.

        Returns
        -------
        pandas.DataFrame
            Index ``eps``; columns ``tp, fp, fn, undecided`` and the measures. ``undecided`` counts
            pairs, or with ``basis="clusters"`` the records outside certain clusters.

        Examples
        --------
        >>> result, gold = pdeval.datasets.paper_example()
        >>> result.dedup.certain_scores(gold, [0, 0.2], measures="f1").round(3)
             tp  fp  fn  undecided     f1
        eps
        0.0   1   0   1          5  0.667
        0.2   2   0   1          3  0.800
        """
        scorer = self._scorer(gold, missing, link_only)
        request = tables.certain_request(measures, eps, basis, scorer.choice)
        return tables.certain_table(scorer.summarize(request), request)

    def score_distribution(
        self,
        gold: Table,
        measure: str = "f1",
        *,
        missing: Missing = "raise",
        link_only: bool | None = None,
        draws: int | None = None,
        rng: Seed = 0,
    ) -> ScoreDistribution:
        """Find how probable each value of a score is: the possible-world semantics.

        Parameters
        ----------
        gold, missing, link_only
            As for `evaluate`.
        measure : str, default "f1"
            The name of one measure.
        draws : int, optional
            How many worlds to draw if the distribution is too large to compute exactly. The default
            is between 2,000 and 100,000, depending on the result's size.
        rng : int or numpy.random.Generator, default 0
            The seed for those draws.

        Returns
        -------
        ScoreDistribution
            Its ``method`` and ``error`` say whether it is exact.

        Examples
        --------
        >>> result, gold = pdeval.datasets.paper_example()
        >>> round(result.dedup.score_distribution(gold, "f1").sf(0.7), 3)
        0.192
        """
        scorer = self._scorer(gold, missing, link_only)
        request = tables.distribution_request(measure, scorer.choice)
        [name] = request.measures
        scores = possible_scores(scorer.summarize(request), name, draws, rng)
        return ScoreDistribution(name, scores, charts.distribution)
