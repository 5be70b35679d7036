"""`Audit`: judging a matcher from a few hundred reviewed pairs, with no gold standard.

This file holds the public methods, which read and check their arguments. The methods that draw a
sheet pass them to an `AuditDesign`, and those that take filled sheets to a `ReviewedSample`.
"""

import numbers
import os
from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from numpy.typing import ArrayLike

from pdeval import limits
from pdeval.analysis.figures import FigureFunction
from pdeval.errors import DataError, Option, refuse_above
from pdeval.inputs.job import read_job
from pdeval.inputs.naming import Key, Naming, Sources
from pdeval.inputs.pairs.forms import as_table
from pdeval.inputs.subgroups import Subgroups
from pdeval.io import origin
from pdeval.io.files import FilePath
from pdeval.io.tables import Table, as_frame, as_frames
from pdeval.model.result import Result
from pdeval.model.worlds import Seed
from pdeval.progress import shown
from pdeval.report.audit import audit_report
from pdeval.report.figures import figures_section
from pdeval.report.page import TITLE, Report, check_path
from pdeval.report.sections import Layout
from pdeval.report.wording import with_readings
from pdeval.review.design.audit_design import AuditDesign, Floor, noted_options
from pdeval.review.design.earlier_records import EarlierRecords
from pdeval.review.design.entity_sheets import draw_entity_sheet
from pdeval.review.design.pair_sheets import draw_pair_sheet
from pdeval.review.design.record_sheets import draw_record_sheet
from pdeval.review.design.results import read_result
from pdeval.review.estimators.calibration import with_probabilities
from pdeval.review.estimators.delta_method import Derivation, Derive
from pdeval.review.findings import gather_findings
from pdeval.review.reviewed_sample import ReviewedSample
from pdeval.review.worklist import make_worklist
from pdeval.sampling import permanent
from pdeval.sampling.intervals import check_labels
from pdeval.sampling.results import Level, check_choice
from pdeval.sheets.known import fill_in, read_known
from pdeval.sheets.reading import Sheets, read_any_sheets, read_sheets

_OPTIONS_OF_UNIT = {"pairs": ("focus", "by"), "records": ("focus", "source"), "entities": ()}


class Audit:
    """Choose a threshold, estimate its quality and compare models, from one reviewed sample.

    An audit draws a *sheet* of pairs for people to review, and estimates a matcher's quality from
    their answers. It needs no gold standard. `Study` runs an audit's steps for you, and is the
    recommended way. Use an audit directly if you need to control each step.

    The sample is drawn from the *candidates*. These are the pairs that score at least `floor`, the
    pairs within the clusters at `threshold`, and the pairs within the clusters of `results`. If
    `records` has fields, the sample is also drawn from the *look-alikes*, which are other pairs
    whose records resemble each other. The look-alikes reveal true pairs that blocking missed.

    If you leave out `threshold`, `floor`, `one_to_one` or `link_only`, each filled sheet is read
    with the value that it was drawn with.

    Parameters
    ----------
    pairs : pandas.DataFrame, pandas.Series or list
        A matcher's scored pairs, as for `from_pairs`.
    results : list, optional
        Other clusterings that you want to judge, such as another model's. Their links become
        candidates too.
    threshold : float, optional
        The lowest threshold that you want to judge. By default the audit starts at 0.5 and lowers
        the threshold towards `floor`, for as long as the clusters hold at most 1.5 times as many
        pairs as the matcher scored. If the scores are not probabilities, you must give a threshold.
    floor : float, None or "auto", default "auto"
        The lowest score that makes a pair a candidate. "auto" means 0.01 if the scores are
        probabilities, and no floor otherwise.
    records : pandas.DataFrame, optional
        All records, with their ids and the fields that the reviewer is to see.
    one_to_one : bool, optional
        As for `from_pairs`.
    link_only : bool, optional
        Count only the pairs whose records are from different sources. This is the default if all
        scored pairs cross sources.
    left, right, prob, id, sources : optional
        As for `from_pairs`.

    Attributes
    ----------
    n_candidates : int
        The number of candidates, without the look-alikes.
    threshold, floor : float
        The lowest threshold, and the lowest score, for which new sheets are drawn.
    link_only : bool
        Whether only the pairs that cross sources count.
    roles : dict
        How the pairs and the records were read: each table's number of rows, and which of its
        columns were taken as the ids, the score and so on.

    Examples
    --------
    >>> import pdeval
    >>> audit = pdeval.Audit(pdeval.read_table("data/predictions.csv"))
    >>> sheet = audit.sheet(300)
    >>> truth = pdeval.read_table("data/gold.csv").set_index("unique_id")["entity_id"]
    >>> sheet["correct"] = sheet["tuple_a"].map(truth) == sheet["tuple_b"].map(truth)
    >>> best = audit.sweep(sheet)["candidate_f1"].idxmax()
    >>> audit.estimate(sheet, best).index.tolist()
    ['precision', 'candidate_recall', 'candidate_f1', 'tp', 'fp']
    """

    @shown("Setting up the audit")
    def __init__(
        self,
        pairs: Table,
        *,
        results: Sequence[Table | float] = (),
        threshold: float | None = None,
        floor: Floor = "auto",
        records: Table | None = None,
        one_to_one: bool | None = None,
        link_only: bool | None = None,
        left: Hashable = None,
        right: Hashable = None,
        prob: Hashable = None,
        id: Key = None,
        sources: Sources = None,
    ) -> None:
        path = Path(pairs).expanduser().absolute() if isinstance(pairs, str | os.PathLike) else None
        self._inputs = {"Scored pairs": path or pairs, "Records": records}
        self._input_descriptions = origin.describe_inputs(self._inputs)
        naming = Naming.of(id, left=left, right=right, prob=prob, sources=sources)
        # Of a file, only the ids and the scores are kept in memory. `calibrate` reads it again.
        self._pairs = path or _read_all_columns(pairs, naming)
        job = read_job(pairs if path else self._pairs, records, naming)
        results = as_frames(results)
        fix = "Audit fewer results at a time."
        refuse_above(limits.AUDIT_RESULTS, len(results), "There are {} results", fix)

        # An option that the user leaves out is taken from each sheet that is read.
        options = {"threshold": threshold, "one_to_one": one_to_one, "link_only": link_only}
        self._explicit_options: dict[str, Any] = {
            name: value for name, value in options.items() if value is not None
        }
        if floor != "auto":
            self._explicit_options["floor"] = floor
        clusterings = [read_result(result, job) for result in results]
        design = AuditDesign(job, clusterings, **self._explicit_options)
        self._design = design
        self._job = design.job
        self._latest_sample = ReviewedSample(design, read_sheets([]))

        self.n_candidates = design.candidates.count
        self.threshold = design.threshold
        self.floor = design.floor
        self.link_only = design.source is not None
        self.roles = job.roles

    @property
    def design(self) -> AuditDesign:
        """The design that new sheets are drawn from. It is internal to pdeval, and may change."""
        return self._design

    def __repr__(self) -> str:
        return f"<Audit of {self.n_candidates:,} candidate pairs: {self._design}>"

    @shown("Drawing a sheet")
    def sheet(
        self,
        n: int,
        *,
        rng: Seed = 0,
        known: Table | None = None,
        unit: Literal["pairs", "records", "entities"] = "pairs",
        lookalikes: float = 1,
        focus: Table | float | None = None,
        by: Subgroups = None,
        source: str | None = None,
    ) -> pd.DataFrame:
        """Draw a sheet for review, in random order and without scores.

        Parameters
        ----------
        n : int
            How many pairs or records to draw. If there are fewer, all are taken.
        rng : int or numpy.random.Generator, default 0
            The random seed. With the same seed, a larger sheet or a sheet for another model mostly
            draws the same pairs again, so that their answers can be reused.
        known : pandas.DataFrame or list of them, optional
            Earlier sheets of any kind, finished or not, or any labelled pairs. Their answers are
            filled in. A sheet that was drawn from these same pairs also supplies the audit's
            `threshold`, so that the two sheets can be read together.
        unit : {"pairs", "records", "entities"}, default "pairs"
            What to draw. A sheet of "pairs" gives precision and candidate recall. A sheet of
            "records" gives recall: each drawn record gets a row for each of its candidates and
            look-alikes, and a row in which the reviewer may list further ``duplicates``. A sheet of
            "entities" gives the number of entities: each drawn record gets up to three rows, which
            the reviewer answers in order until the first yes. The last two need the audit's
            ``records``.
        lookalikes : float, default 1
            How deep to search the fields of ``records`` for look-alikes. With 1, the search takes
            as many pairs as the matcher scored 0.5 or more, and with 2 it takes twice as many. 0
            turns the search off. The look-alikes get a third of a sheet of pairs. On a sheet of
            records or of entities, any number above 0 lists each drawn record's nearest
            look-alikes.
        focus : float, pandas.DataFrame or pandas.Series, optional
            A threshold or a clustering to concentrate on. On a sheet of pairs, half of the pairs
            are drawn from its links. On a sheet of records, a record is more likely to be drawn the
            higher the risk that it is linked wrongly, which suits `aggregate`.
        by : pandas.Series or str, optional
            Subgroups, as for `estimate`. The pairs are spread evenly over them. The subgroups are
            needed again to read the filled sheet, so keep them as a column of ``records``.
        source : str, optional
            With ``unit="records"``, draw only from the source table that has this name.

        Returns
        -------
        pandas.DataFrame
            The sheet, with the ids ``tuple_a`` and ``tuple_b``, both records' fields,
            ``pdeval_design`` (how the row was drawn), and ``correct``, in which the reviewer writes
            yes, no or ?. The rows of one drawn record have the same ``draw``. Write the sheet to a
            file with `pdeval.sampling.write_sheet`.

        Examples
        --------
        >>> audit = pdeval.Audit([(1, 2, 0.9), (3, 4, 0.2)])
        >>> sheet = audit.sheet(2, known=[(2, 1, "yes")])
        >>> sheet.set_index("tuple_a")["correct"].sort_index().tolist()
        ['yes', None]
        """
        check_choice("unit", unit, ("pairs", "records", "entities"))
        n = check_labels(n)
        seed = permanent.as_seed(rng)
        depth = _check_depth(lookalikes)
        earlier = None if known is None else read_known(known, self._job)
        design = self._design if earlier is None else self._design_beside(earlier)
        options = {"source": source, "by": by, "focus": focus}
        for name, value in options.items():
            if value is not None and name not in _OPTIONS_OF_UNIT[unit]:
                rule = f"The option {name} does not apply to a sheet of {unit}"
                raise DataError(rule, "Leave it out, or change {}.", [Option("unit")])
        in_focus = None if focus is None else read_result(focus, design.job)
        if unit == "records":
            sheet = draw_record_sheet(design, n, seed, depth, in_focus, source)
        elif unit == "entities":
            design.job.require_all_records("A sheet of entities stands for")
            sheet = draw_entity_sheet(design, EarlierRecords(design, use_fields=depth > 0), n, seed)
        else:
            sheet = draw_pair_sheet(design, n, seed, depth, in_focus, by)
        return sheet if earlier is None else fill_in(sheet, earlier, design.job)

    @shown("Drawing a recheck")
    def recheck(self, sheets: Table, threshold: float | None = None) -> pd.DataFrame:
        """Draw the pairs to ask about again, so that wrong answers are outvoted.

        A pair is asked again if its answer goes against the majority of its stratum (its group of
        similar pairs in the sample), if it has a ? or a tied vote, or if its answer contradicts
        other answers. One pair in twenty is also asked again at random. No pair is asked more than
        three times.

        Add the filled recheck to the other sheets, and call this method again until it returns an
        empty sheet. Until then, all figures are marked as provisional.

        Parameters
        ----------
        sheets : pandas.DataFrame or list of them
            All filled sheets so far: sheets of pairs, records or entities, worklists, and earlier
            rechecks. From a worklist, only ties, ? and contradictory answers are asked again. On a
            sheet of entities, if a yes is in doubt, the rows that were skipped after it are asked
            too.
        threshold : float, optional
            Also ask again each pair that has only one answer, if that answer would change the
            clusters at this threshold. Do this before you pass the answers to ``decisions=`` of
            `from_pairs`.

        Returns
        -------
        pandas.DataFrame
            A sheet of pairs, which shows neither the earlier answers nor why a pair is on it.

        Examples
        --------
        >>> audit = pdeval.Audit([(2 * i, 2 * i + 1, 0.9) for i in range(100)])
        >>> sheets = [audit.sheet(100).assign(correct=["no"] + ["yes"] * 99)]
        >>> while len(again := audit.recheck(sheets)):
        ...     sheets.append(again.assign(correct="yes"))
        >>> [len(sheet) for sheet in sheets], float(audit.estimate(sheets, 0.5)["value"]["fp"])
        ([100, 6, 1], 0.0)
        """
        reviewed = self._sample_of(read_any_sheets(sheets, self._job.naming))
        return reviewed.rechecks.sheet(
            reviewed.fields, None if threshold is None else float(threshold)
        )

    @shown("Comparing reviewers")
    def agreement(self, sheets: Table, *, confidence_level: float = 0.95) -> pd.DataFrame:
        """Measure how often the reviewers give the same answer to the same pair.

        Agreement is measured on the pairs that the rechecks chose at random, and on all pairs of a
        sheet that several reviewers each filled in completely. A ? is left out. A mistake that all
        reviewers make cannot be detected.

        Parameters
        ----------
        sheets : pandas.DataFrame or list of them
            As for `recheck`.
        confidence_level : float, default 0.95
            The confidence level of the intervals.

        Returns
        -------
        pandas.DataFrame
            The row "all", and a row that compares each named reviewer with the others. ``n`` is the
            number of pairs, and ``agreement`` is the share of them with equal answers. ``kappa`` is
            Conger's kappa, which for two reviewers equals Cohen's. ``error_rate`` is the share of
            wrong answers that would explain the disagreements, if all reviewers make mistakes
            equally often and independently. The limits of ``kappa`` and ``error_rate`` are in the
            columns that end in ``_low`` and ``_high``.

        Examples
        --------
        >>> audit = pdeval.Audit([(2 * i, 2 * i + 1, 0.9) for i in range(4)])
        >>> ann = audit.sheet(4).assign(correct=list("yynn"), reviewed_by="ann")
        >>> bo = audit.sheet(4).assign(correct=list("yyyn"), reviewed_by="bo")
        >>> audit.agreement([ann, bo])[["n", "agreement", "kappa"]]
                  n  agreement  kappa
        reviewer
        all       4       0.75    0.5
        ann       4       0.75    0.5
        bo        4       0.75    0.5
        """
        return self._read(sheets).agreement(Level(confidence_level))

    @shown("Estimating")
    def estimate(
        self,
        sheet: Table,
        result: Table | float | None = None,
        *,
        by: Subgroups = None,
        confidence_level: float = 0.95,
    ) -> pd.DataFrame:
        """Estimate the quality of a threshold or a clustering, and the number of entities.

        Parameters
        ----------
        sheet : pandas.DataFrame or list of them
            This audit's filled sheet of pairs. A list may also hold each reviewer's part of a
            sheet, further sheets of pairs, sheets of records or of entities, and rechecks.
        result : float, pandas.DataFrame or pandas.Series
            The threshold or clustering to judge. A sheet of entities alone needs no result.

            A record that the clustering leaves out counts as having no link, and the table says how
            many such records there are. A link that is not a candidate had no chance of being
            sampled, and counts as an unsure answer. To have all its links sampled, name the
            clustering in the audit's ``results``. An error is raised if most of the links are not
            candidates, or if the result was corrected with this sheet's answers.
        by : pandas.Series or str, optional
            Estimate each subgroup separately. Give a Series that maps each id to its subgroup, or
            the name of a column of ``records``. A pair counts half for the subgroup of each of its
            two records.
        confidence_level : float, default 0.95
            The confidence level of the intervals.

        Returns
        -------
        pandas.DataFrame
            A row for each measure, with the estimate ``value`` and its limits ``low`` and ``high``.
            The index is ``measure``, or with `by`, the subgroup and then ``measure``.

            - A sheet of pairs gives ``precision``, ``candidate_recall``, ``candidate_f1``, and the
              numbers of true and false links, ``tp`` and ``fp``. ``candidate_recall`` is recall
              among the candidates and look-alikes. It is NaN if the result links all of them, or if
              the review found no true pair.
            - Look-alikes add ``lost``, the number of true pairs among them. ``attrs["ran_dry"]`` is
              then false if a deeper search would probably find more true pairs.
            - A sheet of records adds ``recall``, ``f1``, the B-cubed measures, and ``n_clusters``,
              the number of true entities.
            - A sheet of entities gives only ``n_clusters``, and not by subgroup.

            If ``low`` is NaN beside a value, the sheet's lists missed many duplicates, and it is
            only known that the figure is at most ``high``. ``attrs["provisional"]`` is true until
            the rechecks are done. ``attrs["caveats"]`` lists, as sentences, what a reader of the
            figures must know.

        Examples
        --------
        >>> audit = pdeval.Audit([(1, 2, 0.9), (3, 4, 0.2)])
        >>> audit.estimate(audit.sheet(2).assign(correct="yes"), 0.5).head(2)
        provisional       value  low  high
        measure
        precision           1.0  1.0   1.0
        candidate_recall    0.5  0.5   0.5
        """
        reviewed = self._read(sheet)
        result = None if result is None else self._read_result(result)
        return reviewed.estimate(result, by, Level(confidence_level))

    @shown("Correcting figures")
    def aggregate(
        self,
        sheet: Table,
        result: Table | float,
        figures: FigureFunction = None,
        *,
        per: Hashable = None,
        derive: Derive = None,
        confidence_level: float = 0.95,
    ) -> pd.DataFrame:
        """Correct figures from the linked data for the errors of linkage, with intervals.

        Parameters
        ----------
        sheet : pandas.DataFrame or list of them
            As for `estimate`, with a sheet of records among them. A sheet that was drawn with
            ``focus=result`` gives the most accurate figures.
        result : float, pandas.DataFrame or pandas.Series
            As for `estimate`.
        figures : callable, optional
            A function that computes the figures for each entity. It receives the audit's records as
            a pandas groupby with a group for each entity, and returns a table with a row for each
            group. Each column is then summed. By default, the entities are counted.
        per : str, optional
            For means and shares, the name of the figure to divide by. Every figure's sum is divided
            by the sum of this figure. An entity whose value is missing is left out of that figure's
            divisor too.
        derive : callable, optional
            A function that computes further figures, such as a regression's slope. It receives a
            Series of the sums, before any division by `per`, and returns a dict. It must be smooth,
            so it must not round.
        confidence_level : float, default 0.95
            The level of each figure's interval, taken by itself.

        Returns
        -------
        pandas.DataFrame
            A row for each figure. ``linked`` is the figure as computed from the result's clusters.
            ``value`` estimates the figure for the true entities, with the limits ``low`` and
            ``high``.

        Examples
        --------
        >>> import pandas as pd
        >>> records = pd.DataFrame({"id": [1, 2, 3], "income": [10, 30, 50]})
        >>> audit = pdeval.Audit([(1, 2, 0.2)], records=records)
        >>> sheet = audit.sheet(3, unit="records", lookalikes=0)
        >>> sheet = sheet.assign(correct="yes", duplicates="none")
        >>> def figures(entities):
        ...     return pd.DataFrame({"people": 1, "income": entities["income"].max()})
        >>> audit.aggregate(sheet, 0.5, figures, per="people").round(6)
                linked  value   low  high
        figure
        people     1.0    1.0   1.0   1.0
        income    30.0   40.0  40.0  40.0
        """
        reviewed = self._read(sheet)
        result = self._read_result(result)
        return reviewed.aggregate(result, figures, Derivation(per, derive), Level(confidence_level))

    @shown("Estimating each threshold")
    def sweep(
        self, sheet: Table, *, thresholds: ArrayLike | None = None, confidence_level: float = 0.95
    ) -> pd.DataFrame:
        """Estimate the quality of each threshold, from the audit's ``threshold`` upwards.

        Parameters
        ----------
        sheet : pandas.DataFrame or list of them
            As for `estimate`, with a sheet of pairs among them.
        thresholds : array-like, optional
            The thresholds to estimate. By default these are the audit's ``threshold``, and each
            threshold at which a reviewed pair becomes linked, up to 500 in all.
        confidence_level : float, default 0.95
            The level of each threshold's intervals, taken by themselves.

        Returns
        -------
        pandas.DataFrame
            Index ``threshold``; columns ``precision, candidate_recall, candidate_f1``, each
            followed by its ``_low`` and ``_high``. A sheet of records adds ``recall`` and ``f1``.
            `pdeval.plot.sweep` draws it.

        Examples
        --------
        >>> audit = pdeval.Audit([(1, 2, 0.9), (3, 4, 0.6)])
        >>> sheet = audit.sheet(2, known=[(1, 2, "yes"), (3, 4, "no")])
        >>> audit.sweep(sheet)["precision"].to_dict()
        {0.5: 0.5, 0.9: 1.0}
        """
        return self._read(sheet).sweep(thresholds, Level(confidence_level))

    @shown("Comparing results")
    def compare(
        self, sheet: Table, a: Table | float, b: Table | float, *, confidence_level: float = 0.95
    ) -> pd.DataFrame:
        """Estimate how much better one threshold or clustering is than another, on the same labels.

        Parameters
        ----------
        sheet : pandas.DataFrame or list of them
            As for `sweep`.
        a, b : float, pandas.DataFrame or pandas.Series
            The two thresholds or clusterings, each as ``result`` for `estimate`. Name clusterings
            in the audit's ``results`` before you draw the sheet: the pairs on which they differ are
            then sampled on purpose, which makes the comparison more precise. If one clustering was
            made from fewer records, only the records that both have are compared.
        confidence_level : float, default 0.95
            The confidence level of the intervals.

        Returns
        -------
        pandas.DataFrame
            Index ``measure``; columns ``difference`` (a minus b), ``low, high``, and ``better``:
            "a", "b", or None if the sample cannot tell. A sheet of records adds ``recall`` and
            ``f1``.

        Examples
        --------
        >>> audit = pdeval.Audit([(1, 2, 0.9), (3, 4, 0.6)])
        >>> sheet = audit.sheet(2, known=[(1, 2, "yes"), (3, 4, "no")])
        >>> audit.compare(sheet, 0.9, 0.5)["better"].tolist()
        ['a', None, 'a']
        """
        a, b = self._read_result(a), self._read_result(b)
        return self._read(sheet).compare(a, b, Level(confidence_level))

    @shown("Finding the patterns of errors")
    def error_patterns(
        self, sheet: Table, result: Table | float, *, confidence_level: float = 0.95
    ) -> pd.DataFrame:
        """Estimate how the fields compare in the false and the missed links, and in right links.

        The fields are those of the audit's ``records``, and any ``match_key`` and ``gamma_``
        columns of its pairs. The missed links are those among the candidates and the look-alikes.

        Parameters
        ----------
        sheet : pandas.DataFrame or list of them
            As for `sweep`. Each answer is weighted by the number of pairs that it stands for, and
            an unsure answer counts half.
        result : float, pandas.DataFrame or pandas.Series
            As for `estimate`.
        confidence_level : float, default 0.95
            The level of each share's interval, taken by itself.

        Returns
        -------
        pandas.DataFrame
            The same table as ``df.dedup.error_patterns`` returns, with the limits ``low`` and
            ``high`` of each ``share``. A kind of error that the review did not find has no rows.

        Examples
        --------
        >>> audit = pdeval.Audit("data/predictions.csv", records="data/records.csv")
        >>> patterns = audit.error_patterns("data/answers", 0.8)
        >>> patterns.columns.tolist()
        ['kind', 'field', 'state', 'share', 'baseline', 'low', 'high']
        """
        reviewed = self._read(sheet)
        return reviewed.error_patterns(self._read_result(result), Level(confidence_level))

    @shown("Making the worklist")
    def worklist(
        self, n: int, result: Table | float, *, known: Table | None = None
    ) -> pd.DataFrame:
        """List the pairs whose answers would correct a threshold or a clustering the most.

        To apply the answers, pass the filled sheet to ``decisions=`` of `from_pairs`. A worklist is
        not a random sample, so it gives no estimates.

        Parameters
        ----------
        n : int
            How many pairs to list. The worklist is shorter if fewer pairs could change the
            clusters.
        result : float, pandas.DataFrame or pandas.Series
            A threshold, or any clustering.
        known : pandas.DataFrame or list of them, optional
            Earlier sheets or labelled pairs. The pairs that they answer are not asked again.

        Returns
        -------
        pandas.DataFrame
            A sheet of pairs, as from `sheet`, with the most useful first.

        Examples
        --------
        >>> pairs = [(1, 2, 0.99), (3, 4, 0.99), (2, 3, 0.6)]
        >>> sheet = pdeval.Audit(pairs).worklist(1, 0.5)
        >>> sheet[["tuple_a", "tuple_b"]].to_numpy().tolist()
        [[2, 3]]
        >>> answered = sheet.assign(correct="no")
        >>> corrected = pdeval.from_pairs(pairs, threshold=0.5, decisions=answered)
        >>> corrected["cluster_id"].nunique()
        2
        """
        return make_worklist(self._design, check_labels(n), self._read_result(result), known)

    @shown("Calibrating")
    def calibrate(self, sheet: Table) -> pd.DataFrame | pd.Series:
        """Turn the matcher's scores into probabilities that fit the answers, keeping their ranking.

        Parameters
        ----------
        sheet : pandas.DataFrame or list of them
            As for `sweep`. Unsure answers count half.

        Returns
        -------
        pandas.DataFrame or pandas.Series
            The audit's pairs in their original order, with the probabilities in place of the
            scores. If `from_pairs` would not recognize the name of the score column, the
            probabilities are also in a column ``match_probability``. If there is a column
            ``match_weight``, it gets their log odds, to the base 2. Pairs that came from a file are
            read from that file again.

        Examples
        --------
        >>> audit = pdeval.Audit([(2 * i, 2 * i + 1, 0.9) for i in range(100)])
        >>> sheet = audit.sheet(100).assign(correct=["yes", "no"] * 50)
        >>> round(float(audit.calibrate(sheet)["prob"].mean()), 2)
        0.5
        """
        prob = self._read(sheet).calibrate()
        job, pairs = self._job, self._pairs
        if isinstance(pairs, Path):
            if origin.describe(pairs) != self._input_descriptions["Scored pairs"]:
                rule = f"{pairs.name} has changed since the audit read it"
                raise DataError(rule, "Restore the file, or make a new audit.")
            pairs = _read_all_columns(pairs, job.naming)
        return with_probabilities(pairs, job.scored.column, prob)

    @shown("Making the report")
    def report(
        self,
        sheet: Table,
        result: Table | float,
        path: FilePath | None = None,
        *,
        by: Subgroups | Sequence[Subgroups] = None,
        title: str = TITLE,
        hide_records: bool = False,
        figures: FigureFunction = None,
        per: Hashable = None,
        derive: Derive = None,
        confidence_level: float = 0.95,
    ) -> Report:
        """Make one web page on the quality of a threshold or a clustering, for any reader.

        Parameters
        ----------
        sheet, result, confidence_level
            As for `estimate`.
        path : str or path-like, optional
            Where to write the page.
        by, title, hide_records : optional
            As for ``df.dedup.report``. Match rates, and `by`, need the audit's ``records``.
        figures, per, derive : optional
            Figures of your own to show, as for `aggregate`.

        Returns
        -------
        Report
            The report. A notebook shows it as the web page.

        Examples
        --------
        >>> audit = pdeval.Audit([(1, 2, 0.9), (3, 4, 0.6)])
        >>> sheet = audit.sheet(2, known=[(1, 2, "yes"), (3, 4, "no")])
        >>> "may be lower than candidate recall" in audit.report(sheet, 0.5).html
        True
        """
        check_path(path, [sheet, result, by, *self._inputs.values()])
        inputs = self._input_descriptions | {"Reviewed sheets": origin.describe(sheet)}
        if not isinstance(result, numbers.Real):
            inputs["Clusters"] = origin.describe(result)
        reviewed = self._read(sheet)
        result = self._read_result(result)
        reviewed.offer_subgroups(by if isinstance(by, list | tuple) else [by])
        level = Level(confidence_level)
        findings = gather_findings(reviewed, result, level)
        first_sections = []
        if any(option is not None for option in (figures, per, derive)):
            table = reviewed.aggregate(result, figures, Derivation(per, derive), level)
            first_sections.append(figures_section(table, per, confidence_level))
        roles = {**self.roles, "Reviewed sheets": reviewed.sheets.roles}
        inputs = with_readings(inputs, roles, hide_records)
        report = audit_report(findings, inputs, Layout(title, by, hide_records), first_sections)
        if path is not None:
            report.save(path)
        return report

    def _read_result(self, result: Table | float) -> Result | float:
        return read_result(result, self._job)

    def _read(self, tables: Table) -> ReviewedSample:
        """Read filled sheets from which figures are to come. That refuses a worklist."""
        return self._sample_of(read_sheets(tables, self._job.naming))

    def _sample_of(self, sheets: Sheets) -> ReviewedSample:
        """Put sheets with the design that drew them.

        The command line passes the same `Sheets` to several methods, so the latest are kept.
        """
        if sheets is not self._latest_sample.sheets:
            self._latest_sample = ReviewedSample(self._design_with(noted_options(sheets)), sheets)
        return self._latest_sample

    def _design_with(self, sheet_options: Mapping[str, Any]) -> AuditDesign:
        """Return the design with the options that a sheet notes, where the user gave none."""
        options = self._design.options | {
            name: value
            for name, value in sheet_options.items()
            if name not in self._explicit_options
        }
        for design in (self._design, self._latest_sample.design):
            if design.options == options:
                return design
        return AuditDesign(self._job, self._design.results, **options)

    def _design_beside(self, earlier: Sheets) -> AuditDesign:
        """Return the design for a further sheet, so that it can be read with the `earlier` ones.

        That is their design, if it has these same pairs and differs at most in its threshold.
        """
        audit_sheets = Sheets([part for part in earlier.parts if part.kind == "audit"])
        options = noted_options(audit_sheets)
        if not options or self._design.options | {"threshold": options["threshold"]} != options:
            return self._design
        design = self._design_with(options)
        has_same_pairs = earlier.seals["frame"].str.startswith(design.fingerprint).any()
        return design if has_same_pairs else self._design


def _read_all_columns(pairs: Table, naming: Naming) -> pd.DataFrame | pd.Series:
    table = as_frame(pairs)
    return table if isinstance(table, pd.Series) else as_table(table, naming)


def _check_depth(lookalikes: float) -> float:
    if not isinstance(lookalikes, numbers.Real) or not 0 <= float(lookalikes) < float("inf"):
        rule = f"lookalikes must be a number from 0 up, not {lookalikes!r}"
        raise DataError(rule, "The default is 1, and 2 searches twice as deep.")
    return float(lookalikes)
