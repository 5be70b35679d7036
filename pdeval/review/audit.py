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

    The sample is drawn from the *candidates*: the pairs scored at `floor` or above, the pairs
    within the clusters at `threshold`, and those within the clusters of `results`. If `records`
    has fields, it is also drawn from the *look-alikes*: other pairs whose records a search finds
    to resemble each other. They show what blocking lost.

    Where `threshold`, `floor`, `one_to_one` or `link_only` is left out, a filled sheet is read
    with the value that it was drawn with.

    Parameters
    ----------
    pairs : pandas.DataFrame, pandas.Series or list
        A matcher's scored pairs, as for `from_pairs`.
    results : list, optional
        Other clusterings that are to be judged, such as another model's.
    threshold : float, optional
        The lowest threshold of interest. By default the audit goes down from 0.5 towards `floor`,
        for as long as the clusters hold at most 1.5 times as many pairs as the matcher scored.
        Scores that are not probabilities have no default.
    floor : float, None or "auto", default "auto"
        Pairs scored below it are not reviewed. "auto" is 0.01 for probabilities, and else none.
    records : pandas.DataFrame, optional
        All records, with their ids and the fields that the reviewer is to see.
    one_to_one : bool, optional
        As for `from_pairs`.
    link_only : bool, optional
        Count only the pairs that cross sources. That is the default if all scored pairs do.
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
        For the pairs and the records, their number of rows and the column in each role.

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
        """What new sheets are drawn from. It is for pdeval's own use, and may change."""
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
            With the same seed, a larger sheet, or one for another model, mostly asks for the
            same pairs again.
        known : pandas.DataFrame or list of them, optional
            Earlier sheets of any kind, finished or not, or any labelled pairs. Their answers are
            filled in. A sheet that was drawn from these same pairs also supplies the audit's
            `threshold`, so that the two sheets can be read together.
        unit : {"pairs", "records", "entities"}, default "pairs"
            With "records", each drawn record gets a row to answer for each of its candidates and
            look-alikes, and a row in which the reviewer may list further ``duplicates``. With
            "entities", each drawn record gets up to three rows, which are answered in order until
            the first yes. That gives the number of entities. Both need the audit's ``records``.
        lookalikes : float, default 1
            How deep to search the fields of ``records`` for look-alikes. The search takes this many
            times as many pairs as the matcher scored 0.5 or more, and they get a third of a sheet
            of pairs. 0 turns the search off. On a sheet of records, any other number lists each
            drawn record's nearest look-alikes, and so it does on a sheet of entities.
        focus : float, pandas.DataFrame or pandas.Series, optional
            A threshold or a clustering, whose links are to get half of the pairs. Records are
            drawn by the risk that it is wrong about them, which suits `aggregate`.
        by : pandas.Series or str, optional
            Subgroups, as for `estimate`, over which the pairs are spread evenly. Reading the sheet
            needs them again, and finds them if they are a column of ``records``.
        source : str, optional
            The one table from which records are drawn.

        Returns
        -------
        pandas.DataFrame
            ``tuple_a, tuple_b``, both records' fields, ``pdeval_design``, and ``correct``, which
            takes yes, no or ?. Rows of one drawn record share their ``draw``. Write the sheet
            with `pdeval.sampling.write_sheet`.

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

        These are each answer that goes against the majority of its stratum, each ? or tie, answers
        that cannot all be true, and a random twentieth of all. None is asked more than three times.
        Pass the filled recheck on with the other sheets, and repeat until it is empty. Until then,
        all figures are marked as provisional.

        Parameters
        ----------
        sheets : pandas.DataFrame or list of them
            All filled sheets so far: of pairs, records or entities, worklists, and earlier
            rechecks. Of a worklist, only ties, ? and answers that cannot all be true are asked
            again. On a sheet of entities, a yes that is in doubt brings back the rows after it.
        threshold : float, optional
            Also ask again each single answer that would change the clusters at this threshold. Do
            that before you pass the answers to ``decisions=`` of `from_pairs`.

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
        """Measure how well the reviewers agree, on the pairs that chance alone had asked twice.

        These are the random pairs of the rechecks, and all pairs of a sheet that several reviewers
        filled in whole. A ? is left out. Mistakes that all reviewers share cannot show.

        Parameters
        ----------
        sheets : pandas.DataFrame or list of them
            As for `recheck`.
        confidence_level : float, default 0.95

        Returns
        -------
        pandas.DataFrame
            The row "all", and one for each named reviewer against the others. ``n`` counts the
            pairs, and ``agreement`` is the share with equal answers. ``kappa`` is Conger's, which
            for two reviewers is Cohen's. ``error_rate`` is the share of wrong answers that would
            explain the disagreements, if all reviewers err alike and independently. Both have
            their ``_low`` and ``_high``.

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
            This audit's filled sheet of pairs. A list may hold its parts, further sheets, sheets of
            records or of entities, and rechecks.
        result : float, pandas.DataFrame or pandas.Series
            A threshold, or any clustering. Records that it leaves out count as alone, and the table
            says how many there are. Its links that are no candidates count as unsure answers; name
            the clustering in ``results`` to have them sampled. A result is refused if most of its
            links are no candidates, or if it was corrected with this sheet's answers. A sheet of
            entities alone needs no result.
        by : pandas.Series or str, optional
            From id to subgroup, or a column of ``records``. Half of each pair counts for the
            subgroup of each of its records.
        confidence_level : float, default 0.95

        Returns
        -------
        pandas.DataFrame
            Index ``measure`` (below the subgroup, with `by`); columns ``value, low, high``. The
            measures are ``precision, candidate_recall, candidate_f1``, and the counts of true and
            false pairs, ``tp`` and ``fp``. ``candidate_recall`` is NaN if no miss could show, or no
            true pair did. Look-alikes add ``lost``, the true pairs among them; ``attrs["ran_dry"]``
            is then false if a deeper search would find more. A sheet of records adds ``recall``,
            ``f1``, B-cubed, and ``n_clusters``: the number of true entities. Where ``low`` is NaN
            beside a value, the figure is at most ``high``: the sheet's lists missed many
            duplicates. A sheet of entities gives ``n_clusters`` alone, and not by subgroup.
            ``attrs["provisional"]`` is true until the rechecks are done, and ``attrs["caveats"]``
            has what a reader must know, in sentences.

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
            As for `estimate`, with a sheet of records among them. One that was drawn with
            ``focus=result`` gives the closest figures.
        result : float, pandas.DataFrame or pandas.Series
            As for `estimate`.
        figures : callable, optional
            From the audit's records, as a pandas groupby with a group for each entity, to a table
            with a row for each group. Its columns are summed. By default, entities are counted.
        per : str, optional
            The figure by whose sum all figures are divided, for means and shares. An entity whose
            value is missing is left out of that figure's divisor too.
        derive : callable, optional
            From a Series of the undivided sums to a dict of further figures, such as a
            regression's slope. It must be smooth, and so must not round.
        confidence_level : float, default 0.95
            For each figure by itself.

        Returns
        -------
        pandas.DataFrame
            A row for each figure. ``linked`` is what the result gives, and ``value, low, high``
            estimate what the true entities would.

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
        """Estimate the quality of the thresholds from the audit's own up.

        Parameters
        ----------
        sheet : pandas.DataFrame or list of them
            As for `estimate`, with a sheet of pairs among them.
        thresholds : array-like, optional
            By default the audit's own, and each at which a reviewed pair is joined, up to 500.
        confidence_level : float, default 0.95
            For each threshold by itself.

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
            As ``result`` for `estimate`. Clusterings that were named in ``results`` are told apart
            best, since their differences are then sampled on purpose. If one was made from fewer
            records, only the records that both have are compared.
        confidence_level : float, default 0.95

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
            For each share by itself.

        Returns
        -------
        pandas.DataFrame
            As from ``df.dedup.error_patterns``, with the limits ``low`` and ``high`` of each
            ``share``. A kind of error that the review did not find has no rows.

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

        The filled sheet goes to ``decisions=`` of `from_pairs`. It is no sample, and so gives no
        estimate.

        Parameters
        ----------
        n : int
            How many pairs. If fewer could change anything, those are all.
        result : float, pandas.DataFrame or pandas.Series
            A threshold, or any clustering.
        known : pandas.DataFrame or list of them, optional
            Earlier sheets or labelled pairs. What they answer is not asked again.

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
        """Refit the matcher's scores to the answers, as probabilities in the same order.

        Parameters
        ----------
        sheet : pandas.DataFrame or list of them
            As for `sweep`. Unsure answers count half.

        Returns
        -------
        pandas.DataFrame or pandas.Series
            The pairs, row for row, with probabilities in the column of their scores. If
            `from_pairs` would not find that column by name, they are in ``match_probability`` too.
            A column ``match_weight`` gets their log odds, to the base 2. Pairs that came from a
            file are read from it again.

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
            A notebook shows it as the page.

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
