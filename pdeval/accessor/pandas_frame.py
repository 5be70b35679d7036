"""``df.dedup`` on a pandas frame that holds a result: one clustering, or many possible ones.

The frame is in the *long format*. Its records, or *tuples*, fall into *factors* that are clustered
independently. A *world* is one possible clustering of a factor, and has a probability. The frame
has a row for each record in each world. An *overall world* takes one world from every factor. A
factor is marked ``sampled`` if it holds only some of its possible worlds.

The methods only read their inputs and hand them on. `encode` validates the frame and gives its
integer codes, a `Job` adds the call's records and scored pairs, and `Joined` adds a gold standard.
More methods are inherited from semantics.py and linked_data.py.
"""

from collections.abc import Hashable, Sequence
from typing import Literal

import numpy as np
import pandas as pd

from pdeval.accessor import validation
from pdeval.accessor.linked_data import LinkedData
from pdeval.accessor.semantics import Semantics
from pdeval.analysis import aggregates, calibration, diff, errors, match_rates
from pdeval.analysis.figures import FigureFunction
from pdeval.analysis.patterns.gold_pairs import gold_pairs
from pdeval.analysis.patterns.shares import Patterns
from pdeval.analysis.scorer import InMemory, Scorer
from pdeval.gold import (
    gold_labels,
    job_of_frame,
    join,
    join_table,
    open_gold,
    prepare,
    read_unnamed,
)
from pdeval.inputs.job import Job, lacks_unpaired
from pdeval.inputs.naming import Key, Naming
from pdeval.inputs.records import with_fields
from pdeval.inputs.results import read_other, result_labels
from pdeval.inputs.subgroups import Subgroups, as_subgroups
from pdeval.io import origin
from pdeval.io.files import FilePath
from pdeval.io.parquet import write_parts
from pdeval.io.tables import Table, as_frame
from pdeval.model import marginals, worlds
from pdeval.model.encode import encode, normalize
from pdeval.model.factorize import factorize
from pdeval.model.id_join import Missing
from pdeval.model.joined import Joined
from pdeval.model.most_probable import most_probable_world
from pdeval.model.result import label_frame
from pdeval.model.scope import Scope
from pdeval.model.worlds import Seed
from pdeval.plot import PlotAccessor
from pdeval.progress import shown
from pdeval.report import against_gold, wording
from pdeval.report.page import TITLE, Report, check_path
from pdeval.report.sections import Layout
from pdeval.review import result_sheets
from pdeval.sampling.designs import Allocation
from pdeval.sampling.results import Level
from pdeval.scoring import by_world
from pdeval.scoring.measures import Measures
from pdeval.sheets.conflicts import refuse_conflicts
from pdeval.sheets.reading import read_decisions


class DedupAccessor(Semantics, LinkedData):
    """The methods of ``df.dedup``, for a frame in the long format.

    The long format has a row for each record (``tuple_id``) with its cluster (``cluster_id``). A
    *deterministic* frame has only one clustering. An uncertain result also has ``world_id`` and
    ``prob``, and may have ``factor_id``. A *factor* is a set of records that is clustered
    independently of all others, and a *world* is one possible clustering of a factor. An *overall
    world* takes one world from every factor. A factor is marked ``sampled`` if it holds only some
    of its possible worlds.

    Each call validates the frame, and no call changes it. ``DedupAccessor(df)`` is the same as
    ``df.dedup``, in a form that type checkers understand.

    Examples
    --------
    >>> import pdeval
    >>> result, gold = pdeval.datasets.paper_example()
    >>> pdeval.DedupAccessor(result).evaluate(gold).equals(result.dedup.evaluate(gold))
    True
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame

    def _job(
        self,
        link_only: bool | None = None,
        records: Table | None = None,
        id: Key = None,
        pairs: Table | None = None,
        prob: Hashable = None,
    ) -> Job:
        """Validate the frame, and read the call's records and scored pairs along with it."""
        pairs = as_frame(pairs)
        if pairs is not None and prob is None:
            # A result from `from_pairs` knows which column of the pairs it was built from.
            score_column = origin.recall(self._frame).get("score")
            if score_column in getattr(pairs, "columns", ()):
                prob = score_column
        naming = Naming.of(id, prob=prob)
        return job_of_frame(self._frame, pairs, records, naming, link_only=link_only)

    def _join(self, gold: Table, missing: Missing, link_only: bool | None) -> Joined:
        return prepare(self._frame, gold, missing, link_only)

    def _scorer(self, gold: Table, missing: Missing, link_only: bool | None) -> Scorer:
        job = self._job(link_only)
        return InMemory(job, join_table(job, gold, missing))

    @property
    def plot(self) -> PlotAccessor:
        """The plots: semantics, distribution, certain, calibration, cluster_sizes and factor."""
        return PlotAccessor(self._frame)

    @shown("Validating")
    def validate(self) -> pd.DataFrame:
        """Return the frame, or raise a `DataError` for the first rule that it breaks.

        Examples
        --------
        >>> result, _ = pdeval.datasets.paper_example()
        >>> result.dedup.validate() is result
        True
        """
        return validation.validate(self._frame)

    @shown("Normalizing")
    def normalize(self) -> pd.DataFrame:
        """Rescale any non-negative weights in ``prob`` so that each factor sums to 1.

        Returns
        -------
        pandas.DataFrame
            The frame without worlds of weight 0, and with identical worlds merged.

        Examples
        --------
        >>> result, _ = pdeval.datasets.paper_example()
        >>> result.assign(prob=1).dedup.normalize()["prob"].head(2).tolist()
        [0.5, 0.5]
        """
        return normalize(self._frame)

    @shown("Describing the result")
    def describe(self) -> pd.Series:
        """Measure the result's size and uncertainty.

        Returns
        -------
        pandas.Series
            ``tuples`` is the number of records. ``factors``, ``uncertain_factors`` and
            ``sampled_factors`` count factors. ``log10_worlds`` is the base-10 logarithm of the
            number of overall worlds, and ``entropy`` is their entropy in nats. ``min_clusters``,
            ``expected_clusters`` and ``max_clusters`` describe the number of clusters in those
            worlds. They are not a confidence interval for the true number of entities.

        Examples
        --------
        >>> result, _ = pdeval.datasets.paper_example()
        >>> result.dedup.describe()[["tuples", "factors", "max_clusters"]].tolist()
        [10.0, 4.0, 9.0]
        """
        return marginals.describe(encode(self._frame))

    @shown("Listing pairs")
    def pairs(self) -> pd.DataFrame:
        """List each pair of records that share a cluster in at least one world.

        The columns are ``tuple_a``, ``tuple_b`` and ``prob``, the probability that the two records
        share a cluster.

        Examples
        --------
        >>> result, _ = pdeval.datasets.paper_example()
        >>> result.dedup.pairs().head(2)
           tuple_a  tuple_b  prob
        0        1        2   0.4
        1        1        4   1.0
        """
        return marginals.pairs(encode(self._frame))

    @shown("Listing pairs")
    def certain_pairs(self, eps: float = 0) -> pd.DataFrame:
        """List the pairs of probability at least ``1 - eps``, in the form of `pairs`.

        Examples
        --------
        >>> result, _ = pdeval.datasets.paper_example()
        >>> result.dedup.certain_pairs(0.2)
           tuple_a  tuple_b  prob
        0        1        4   1.0
        1        7        8   0.8
        """
        return marginals.certain_pairs(encode(self._frame), eps)

    @shown("Listing pairs")
    def uncertain_pairs(self, eps: float = 0) -> pd.DataFrame:
        """List the pairs of probability strictly between `eps` and ``1 - eps``.

        Every pair that is neither here nor in `certain_pairs` is a certain non-match.

        Examples
        --------
        >>> result, _ = pdeval.datasets.paper_example()
        >>> len(result.dedup.uncertain_pairs(0.2))
        3
        """
        return marginals.uncertain_pairs(encode(self._frame), eps)

    @shown("Listing clusters")
    def clusters(self) -> pd.DataFrame:
        """List each cluster that occurs in at least one world, with a row for each of its records.

        The columns are ``cluster_id``, ``tuple_id`` and ``cluster_prob``, the total probability of
        the worlds that have exactly this cluster.

        Examples
        --------
        >>> result, _ = pdeval.datasets.paper_example()
        >>> result.dedup.clusters().head(2)
           cluster_id  tuple_id  cluster_prob
        0           0         1           0.6
        1           0         4           0.6
        """
        return marginals.clusters(encode(self._frame))

    @shown("Listing clusters")
    def certain_clusters(self, eps: float = 0) -> pd.DataFrame:
        """Return the clusters of probability at least ``1 - eps``, as a deterministic frame.

        Examples
        --------
        >>> result, _ = pdeval.datasets.paper_example()
        >>> result.dedup.certain_clusters(0.3)["tuple_id"].tolist()
        [3, 7, 8, 9, 10]
        """
        return marginals.certain_clusters(encode(self._frame), eps)

    @shown("Finding the likeliest world")
    def most_probable(self) -> pd.DataFrame:
        """Return the most probable world, as a deterministic frame.

        If several worlds of a factor are equally probable, the world with the fewest pairs is used.

        Examples
        --------
        >>> result, _ = pdeval.datasets.paper_example()
        >>> result.dedup.most_probable()["cluster_id"].tolist()
        [0, 1, 2, 0, 3, 4, 5, 5, 6, 7]
        """
        world = most_probable_world(encode(self._frame))
        return world.marks.on(label_frame(world.tuple_ids, world.row_cluster))

    @shown("Listing worlds")
    def worlds(self, k: int | None = None) -> pd.DataFrame:
        """List all overall worlds, or the `k` most probable, as one factor.

        Returns
        -------
        pandas.DataFrame
            The long format, with the most probable world first. ``prob`` is rescaled so that the
            listed worlds sum to 1. ``log_prob`` is the natural logarithm of the world's probability
            before that rescaling.

        Examples
        --------
        >>> result, _ = pdeval.datasets.paper_example()
        >>> result.dedup.worlds()["world_id"].nunique()
        12
        """
        return worlds.list_worlds(encode(self._frame), k)

    @shown("Drawing worlds")
    def sample(self, n: int, *, rng: Seed = None) -> pd.DataFrame:
        """Draw `n` overall worlds independently, as one ``sampled`` factor.

        The spread of a figure over these worlds is not a confidence interval for its true value,
        because nearly all worlds share the matcher's mistakes. `aggregate` sums over all worlds
        exactly. For a confidence interval, review a sample and use `pdeval.Audit.aggregate`.

        Examples
        --------
        >>> result, _ = pdeval.datasets.paper_example()
        >>> result.dedup.sample(5, rng=0).shape
        (50, 6)
        """
        return worlds.sample(encode(self._frame), n, rng)

    @shown("Factorizing")
    def factorize(self) -> pd.DataFrame:
        """Split the result into its smallest independent factors.

        Parts count as independent if that changes no world's probability by more than 1e-9.

        Examples
        --------
        >>> result, _ = pdeval.datasets.paper_example()
        >>> listed = result.dedup.worlds()
        >>> listed["factor_id"].nunique(), listed.dedup.factorize()["factor_id"].nunique()
        (1, 4)
        """
        return factorize(encode(self._frame)).to_frame()

    @shown("Applying the decisions")
    def condition(self, decisions: Table) -> pd.DataFrame:
        """Keep only the worlds that agree with reviewers' answers about pairs.

        Parameters
        ----------
        decisions : pandas.DataFrame or list of them
            Filled sheets, or any labelled pairs. Unsure answers change nothing.

        Returns
        -------
        pandas.DataFrame
            The remaining worlds, with their probabilities rescaled to sum to 1 in each factor.

        Warns
        -----
        UserWarning
            If fewer than 30 worlds of a sampled factor are left.

        Examples
        --------
        >>> result, _ = pdeval.datasets.paper_example()
        >>> result.dedup.condition([(5, 6, "yes")]).dedup.certain_pairs()["tuple_a"].tolist()
        [1, 5, 7]
        """
        job = self._job()
        answers = read_decisions(decisions, job)
        refuse_conflicts(answers)
        pairs = answers.sure_pairs()
        # The answers number their records in their own way, so each is looked up in the result.
        position = worlds.locate(job.clusters, pairs.tuple_ids)
        is_match = np.asarray(pairs.score == 1)
        conditioned = worlds.condition(job.clusters, position[pairs.a], position[pairs.b], is_match)
        return conditioned.to_frame()

    @shown("Scoring each world")
    def world_scores(
        self,
        gold: Table,
        *,
        k: int | None = None,
        measures: Measures = None,
        missing: Missing = "raise",
        link_only: bool | None = None,
    ) -> pd.DataFrame:
        """Score each overall world, or only the `k` most probable.

        The other parameters are the same as for `evaluate`.

        Returns
        -------
        pandas.DataFrame
            A row for each ``world_id``, numbered as in `worlds`. The columns are ``prob``,
            ``log_prob`` and the measures. Unlike in `worlds`, ``prob`` is not rescaled.

        Examples
        --------
        >>> result, gold = pdeval.datasets.paper_example()
        >>> result.dedup.world_scores(gold, k=2, measures="f1").round(3)
                   prob  log_prob     f1
        world_id
        0         0.192     -1.65  0.800
        1         0.192     -1.65  0.667
        """
        return by_world.world_scores(self._join(gold, missing, link_only), k, measures)

    @shown("Scoring each factor")
    def factor_scores(
        self, gold: Table, *, missing: Missing = "raise", link_only: bool | None = None
    ) -> pd.DataFrame:
        """Count the right, false and missed pairs in each world of each factor.

        Returns
        -------
        pandas.DataFrame
            Columns ``factor_id, world_id, prob, tp, fp, fn``. ``fn`` counts only the missed pairs
            within the factor. A true pair whose records are in different factors is not counted in
            any row.

        Examples
        --------
        >>> result, gold = pdeval.datasets.paper_example()
        >>> result.dedup.factor_scores(gold).head(2)
           factor_id  world_id  prob  tp  fp  fn
        0          1         1   0.6   1   0   0
        1          1         2   0.4   1   2   0
        """
        return by_world.factor_scores(self._join(gold, missing, link_only))

    @shown("Listing errors")
    def errors(
        self,
        gold: Table,
        *,
        records: Table | None = None,
        pairs: Table | None = None,
        id: Key = None,
        prob: Hashable = None,
        missing: Missing = "raise",
        link_only: bool | None = None,
    ) -> pd.DataFrame:
        """List the false and the missed pairs of the most probable world.

        Parameters
        ----------
        gold, missing, link_only
            As for `evaluate`.
        records : pandas.DataFrame, optional
            All records, with ids in a column such as ``unique_id`` or in the index. The fields of
            both records are added to each pair, with the suffixes ``_a`` and ``_b``.
        pairs : pandas.DataFrame, optional
            The matcher's scored pairs. They add two columns. ``score`` is the matcher's score, or
            NaN if it did not score the pair. ``cause`` is "scored too high" or "joined through
            others" for a false pair, and "never scored", "scored too low" or "outweighed" for a
            missed pair. A pair is outweighed if its own score favours a link, but other pairs or a
            constraint keep its records apart.
        id, prob : optional
            As for `pdeval.from_pairs`. An id column with an unusual name is found without `id`, if
            no other column holds the ids.

        Returns
        -------
        pandas.DataFrame
            Columns ``tuple_a, tuple_b, kind, prob``. ``kind`` is "false", "missed", or
            "unreachable" for a missed pair that no world joins. Within each kind, the most
            confident mistake comes first.

            ``result_cluster_a`` and ``result_cluster_b`` are the two records' labels in the result.
            For an uncertain result, they are the labels of `most_probable`. ``true_entity_a`` and
            ``true_entity_b`` are the labels in the gold standard. A label is missing if the table
            lacks the record, or if the gold standard is labelled pairs.

        Examples
        --------
        >>> result, gold = pdeval.datasets.paper_example()
        >>> result.dedup.errors(gold)[["tuple_a", "tuple_b", "kind", "true_entity_a"]]
           tuple_a  tuple_b         kind  true_entity_a
        0        3        5  unreachable              3
        """
        job = self._job(link_only, records, id, pairs, prob)
        gold = open_gold(gold)
        joined = join_table(job, gold, missing)
        labels = {
            "result_cluster": result_labels(self._frame),
            "true_entity": gold_labels(gold, job, joined),
        }
        return with_fields(errors.pair_errors(joined, job.pairs, labels), job.records)

    @shown("Finding the patterns of errors")
    def error_patterns(
        self,
        gold: Table,
        records: Table | None = None,
        *,
        pairs: Table | None = None,
        id: Key = None,
        prob: Hashable = None,
        missing: Missing = "raise",
        link_only: bool | None = None,
    ) -> pd.DataFrame:
        """Show how the fields compare in the false and the missed links, and in the right links.

        In a pair of records, a field's *state* is "equal", "similar", "different", or "blank" if
        either value is blank. Differences in case, spacing and punctuation are ignored, as on the
        review page. A state that is much more common among the errors than among the right links
        shows where to improve the matcher.

        Parameters
        ----------
        gold, missing, link_only
            As for `evaluate`. The links are those of the most probable world.
        records : pandas.DataFrame
            All records, with their ids and fields.
        pairs : pandas.DataFrame, optional
            Splink's predictions. Their ``match_key`` and ``gamma_`` columns count as further
            fields, whose states are their values. The shares for these columns are computed only
            among the pairs that have a value in them.
        id, prob : optional
            As for `errors`.

        Returns
        -------
        pandas.DataFrame
            A row for each ``kind`` ("false" or "missed"), ``field`` and ``state``. ``share`` is the
            share of those errors in that state, and ``baseline`` is the same share among the right
            links. Within each kind, the rows where ``share`` exceeds ``baseline`` the most come
            first. If a kind has more than ``limits.PATTERN_PAIRS`` pairs, a sample of them is used,
            and ``attrs["sampled"]`` lists the kind. `pdeval.plot.error_patterns` draws the table.

        Examples
        --------
        >>> records = "data/records.csv"
        >>> result = pdeval.from_pairs("data/predictions.csv", tuples=records, threshold=0.8)
        >>> patterns = result.dedup.error_patterns("data/gold.csv", records)
        >>> patterns[patterns["kind"] == "missed"].iloc[0, :3].tolist()
        ['missed', 'born', 'blank']
        """
        job = self._job(link_only, records, id, pairs, prob)
        joined = join_table(job, gold, missing)
        return Patterns(gold_pairs(joined), joined.result.tuple_ids, job).frame()

    @shown("Listing errors")
    def cluster_errors(
        self, gold: Table, *, missing: Missing = "raise", link_only: bool | None = None
    ) -> pd.DataFrame:
        """List the merged and the split clusters of the most probable world, worst first.

        Returns
        -------
        pandas.DataFrame
            ``kind`` is "merge" for a cluster that mixes several entities, or "split" for an entity
            that is spread over several clusters. ``tuple_id`` is the lowest id in the cluster or
            entity, and ``size`` is its number of records. ``parts`` is the number of entities in
            the merged cluster, or of clusters in the split entity. ``wrong_pairs`` counts the false
            or missed pairs, and ``members`` shows a few ids from the largest parts.

        Examples
        --------
        >>> result, gold = pdeval.datasets.paper_example()
        >>> result.dedup.cluster_errors(gold)
            kind  tuple_id  size  parts  wrong_pairs members
        0  split         3     2      2            1   3 | 5
        """
        return errors.cluster_errors(self._join(gold, missing, link_only))

    @shown("Counting match rates")
    def match_rates(
        self,
        gold: Table | None = None,
        *,
        by: Subgroups = None,
        records: Table | None = None,
        id: Key = None,
        missing: Missing = "raise",
        link_only: bool | None = None,
    ) -> pd.DataFrame:
        """Count the linked records of the most probable world, by source or by subgroup.

        Parameters
        ----------
        gold, missing, link_only : optional
            As for `evaluate`.
        by : pandas.Series or str, optional
            A Series from record id to subgroup, or the name of a column of `records`. With several
            sources, there is a row for each source and subgroup.
        records, id : optional
            As for `errors`. A result that was built without ``tuples=`` lacks the records that are
            in no pair. In that case, pass `records`, or pass cluster labels as `gold`.

        Returns
        -------
        pandas.DataFrame
            Columns ``records, linked, unlinked, match_rate``. With `gold`, there are two more.
            ``falsely_linked`` counts the records with at least one false link, and ``missed``
            counts the records that have a true partner but were linked to none.

        Examples
        --------
        >>> result, gold = pdeval.datasets.paper_example()
        >>> result.dedup.match_rates(gold)
                records  linked  unlinked  match_rate  falsely_linked  missed
        source
        all          10       4         6         0.4               0       2
        """
        job = self._job(link_only, records, id)
        by = as_subgroups(by, job)
        if gold is None:
            job.require_all_records("A match rate is a share of")
            world = most_probable_world(job.clusters)
            return match_rates.match_rates(world, Scope(job.source), by, None)
        joined = join_table(job, gold, missing)
        if not joined.has_all_records:
            raise lacks_unpaired("A match rate is a share of")
        return match_rates.match_rates(joined.most_probable, joined.scope, by, joined)

    @shown("Comparing results")
    def diff(self, other: Table, *, records: Table | None = None, id: Key = None) -> pd.DataFrame:
        """List the clusters that change from this result to another, largest change first.

        Parameters
        ----------
        other : pandas.DataFrame
            The result to compare with. The most probable worlds of the two results are compared. A
            record that one result leaves out counts as a cluster of its own in that result.
        records, id : optional
            As for `errors`. Each field is added as ``_before`` and ``_after``, which list the
            values of the records that ``before`` and ``after`` show.

        Returns
        -------
        pandas.DataFrame
            One row for each set of clusters that exchange records. ``kind`` is "merged", "split",
            "rearranged", or "grown" if a cluster only gained records that this result lacks.
            ``tuple_id`` is the lowest id in the set, and ``size`` is its number of records.
            ``pairs_gained`` and ``pairs_lost`` count the pairs that only `other` links, and that
            only this result links. ``before`` and ``after`` show a few ids from the largest
            clusters, with a bar between clusters.

        Examples
        --------
        >>> result, gold = pdeval.datasets.paper_example()
        >>> result.dedup.diff(gold)
             kind  tuple_id  size  pairs_gained  pairs_lost before after
        0  merged         3     2             1           0  3 | 5  3, 5
        """
        job = self._job(records=records, id=id)
        other_result = read_other(other, job.naming, job.tuple_ids)
        return diff.diff(job.clusters, other_result, job.records)

    @shown("Checking the calibration")
    def calibration(
        self,
        gold: Table,
        *,
        bins: int | Sequence[float] = 10,
        confidence_level: float = 0.95,
        missing: Missing = "raise",
        link_only: bool | None = None,
    ) -> pd.DataFrame:
        """Compare the probabilities of pairs with how often those pairs are true matches.

        Only pairs that share a cluster in at least one world are included.

        Parameters
        ----------
        gold, missing, link_only
            As for `evaluate`.
        bins : int or list of float, default 10
            The number of equal bins of probability, or their edges from 0 to 1.
        confidence_level : float, default 0.95
            The confidence level of the limits ``low`` and ``high``.

        Returns
        -------
        pandas.DataFrame
            A row for each bin that has pairs. ``pairs`` is their number, ``stated`` is their mean
            probability, and ``observed`` is the share that are true matches, with the confidence
            limits ``low`` and ``high``. ``brier`` is the bin's Brier score, and ``attrs["brier"]``
            is the Brier score of all bins together.

        Examples
        --------
        >>> result, gold = pdeval.datasets.paper_example()
        >>> table = result.dedup.calibration(gold, bins=2)
        >>> table["stated"].round(2).tolist(), table["observed"].tolist()
        ([0.35, 0.9], [0.0, 1.0])
        >>> round(table.attrs["brier"], 3)
        0.093
        """
        return calibration.calibration(self._join(gold, missing, link_only), bins, confidence_level)

    @shown("Making the report")
    def report(
        self,
        gold: Table,
        path: FilePath | None = None,
        *,
        records: Table | None = None,
        pairs: Table | None = None,
        id: Key = None,
        prob: Hashable = None,
        by: Subgroups | Sequence[Subgroups] = None,
        figures: FigureFunction = None,
        per: Hashable = None,
        title: str = TITLE,
        hide_records: bool = False,
        measures: Measures = None,
        eps: float = 0,
        missing: Missing = "raise",
        link_only: bool | None = None,
    ) -> Report:
        """Make one web page on the result's quality, for a reader who knows nothing of matching.

        Parameters
        ----------
        gold, measures, eps, missing, link_only
            As for `evaluate`.
        path : str or path-like, optional
            Where to write the page. It is a single HTML file that needs no network connection.
        records : pandas.DataFrame, optional
            As for `errors`. The fields of the records in the worst errors go into the page.
        pairs : pandas.DataFrame, optional
            The matcher's scored pairs. With them, the report also shows how quality changes with
            the threshold, and the cause of each error.
        id, prob : optional
            As for `errors`.
        by : pandas.Series, str or list of them, optional
            A Series from record id to subgroup, or the name of a column of `records`. The report
            gets a table of subgroups for each Series or name.
        figures, per : optional
            As for `aggregate`. Each figure is shown for the linked data, beside its true value.
        title : str, optional
            The title of the page.
        hide_records : bool, default False
            Leave out every id and field of a record, and the names of small subgroups.

        Returns
        -------
        Report
            A notebook shows it as the page.

        Examples
        --------
        >>> gold = pdeval.read_table("data/gold.csv")
        >>> result = pdeval.from_pairs("data/predictions.csv", tuples=gold, threshold=0.8)
        >>> print(result.dedup.report(gold))
        Precision     99.7%  the share of the links that are right
        ...
        """
        check_path(path, [gold, records, pairs, by])
        # An origin holds the notes that `from_pairs` left on a frame, such as its threshold.
        result_origin = origin.recall(self._frame)
        if result_origin:
            inputs = {"Result": f"built from {result_origin['pairs']}"}
        else:
            inputs = {"Result": origin.describe(self._frame)}
        tables = {"Scored pairs": pairs, "Gold standard": gold, "Records": records}
        inputs |= origin.describe_inputs(tables)

        job = self._job(link_only, records, id, pairs, prob)
        gold = open_gold(gold)
        if figures is not None:
            job = aggregates.over_all_records(job, missing)
        truth = read_unnamed(gold, job, missing == "singleton")
        roles = {**job.roles, "Gold standard": truth.gold.roles}
        report = against_gold.report(
            job,
            join(job, truth, missing),
            result_origin=result_origin,
            gold_origin=truth.closure_note(job) or origin.recall(gold),
            inputs=wording.with_readings(inputs, roles, hide_records),
            layout=Layout(title, by, hide_records),
            measures=measures,
            eps=eps,
            figures=figures,
            per=per,
        )
        if path is not None:
            report.save(path)
        return report

    @shown("Drawing a sheet")
    def review_sheet(
        self,
        n: int,
        *,
        records: Table | None = None,
        id: Key = None,
        unit: Literal["pairs", "records"] = "pairs",
        strata: str | Sequence[float] | None = None,
        allocation: Allocation = "proportional",
        rng: Seed = None,
        candidates: bool = False,
        link_only: bool | None = None,
    ) -> pd.DataFrame:
        """Draw a sample for clerical review.

        Parameters
        ----------
        n : int
            How many pairs or records to draw. If there are fewer, all are taken.
        records, id : optional
            As for `errors`. The records' fields are shown on the sheet.
        unit : {"pairs", "records"}, default "pairs"
            With "pairs", the sample is drawn from the links of the most probable world, and
            estimates precision. The reviewer fills in the column ``correct``. With "records", the
            sample also estimates recall. In the column ``duplicates``, the reviewer lists the ids
            of all of the record's duplicates with ``;`` between them, or writes ``none`` or ``?``.
        strata : "prob" or list of float, optional
            Stratify the pairs by probability. "prob" puts the edges of the strata at 0.5, 0.9 and
            0.99, and a list gives your own edges.
        allocation, rng : optional
            As for `pdeval.sampling.draw`.
        candidates : bool, default False
            Under each drawn record, add a row for each record that the result may join to it. The
            reviewer answers these rows in ``correct``, and uses ``duplicates`` only for any further
            duplicates.
        link_only : bool, optional
            As for `evaluate`: only the pairs that count are drawn.

        Returns
        -------
        pandas.DataFrame
            A sheet for `pdeval.sampling.write_sheet` and, once it is filled, for `estimate`.

        Examples
        --------
        >>> result, _ = pdeval.datasets.paper_example()
        >>> result.dedup.review_sheet(2).columns.tolist()
        ['tuple_a', 'tuple_b', 'stratum', 'stratum_size', 'pdeval_design', 'correct']
        """
        job = self._job(link_only, records, id)
        return result_sheets.review_sheet(job, n, unit, strata, allocation, rng, candidates)

    @shown("Estimating")
    def estimate(
        self,
        labelled: Table,
        *,
        design: Literal["size", "uniform"] | None = None,
        records: Table | None = None,
        id: Key = None,
        link_only: bool | None = None,
        confidence_level: float = 0.95,
    ) -> pd.DataFrame:
        """Estimate the most probable world's scores from a labelled sample.

        Parameters
        ----------
        labelled : pandas.DataFrame or pandas.Series
            A filled `review_sheet` of either unit, or labels for a sample of whole true clusters.
            With a ``draw`` column, each draw is one cluster, and a cluster may be drawn twice. To
            combine several rounds, or the parts of one sheet, pass a list or concatenate them. An
            answer of ``?`` counts as half a match in ``value``. In each confidence limit, it counts
            as whichever answer makes the interval wider.
        design : {"size", "uniform"}, optional
            How the true clusters were drawn. "size" means by picking records at random, so that
            larger clusters are more likely. "uniform" means that each cluster had the same chance.
            Labels without a ``draw`` column need this parameter.
        records, id, link_only : optional
            As for `review_sheet`. To estimate recall for a result that was built without
            ``tuples=``, pass `records`.
        confidence_level : float, default 0.95
            The confidence level of the limits ``low`` and ``high``.

        Returns
        -------
        pandas.DataFrame
            Index ``measure``; columns ``value, low, high``. A sample of pairs gives precision. A
            sample of records or clusters gives pairwise and B-cubed precision, recall and F1, and
            ``n_clusters``, the number of true entities.

        Examples
        --------
        >>> result, _ = pdeval.datasets.paper_example()
        >>> result.dedup.estimate(result.dedup.review_sheet(2).assign(correct=["yes", "?"]))
                   value  low  high
        measure
        precision   0.75  0.5   1.0
        """
        job = self._job(link_only, records, id)
        return result_sheets.estimate_result(job, labelled, design, Level(confidence_level))

    @shown("Writing the result")
    def to_parquet(self, path: FilePath) -> None:
        """Validate the frame and write it, with checksums and a format version.

        An existing file at `path` is replaced only once the new file is complete.

        Examples
        --------
        >>> import pathlib, tempfile
        >>> result, _ = pdeval.datasets.paper_example()
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     result.dedup.to_parquet(pathlib.Path(folder, "result.parquet"))
        """
        encode(self._frame)  # This raises an error if the frame breaks a rule.
        write_parts([self._frame], path)
