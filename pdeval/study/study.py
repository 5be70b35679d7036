"""`Study`: the public class. It reads and checks the arguments, and holds the lock."""

import os
import shutil
from collections.abc import Hashable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Literal

import pandas as pd

from pdeval.errors import DataError, Option
from pdeval.inputs.naming import Key, Sources
from pdeval.inputs.subgroups import Subgroups
from pdeval.io.files import FilePath
from pdeval.io.tables import Table
from pdeval.progress import shown
from pdeval.report.page import Report, check_path
from pdeval.review.audit import Audit
from pdeval.study import adding, drawing, updating
from pdeval.study.adding import RunInput
from pdeval.study.copies import open_audit
from pdeval.study.delivery import delivered_changes, delivered_clusters
from pdeval.study.evaluation import Evaluation
from pdeval.study.folder import ANSWERS, Folder
from pdeval.study.inbox import Inbox
from pdeval.study.ledger import Ledger
from pdeval.study.lineage import Lineage
from pdeval.study.options import StudyOptions
from pdeval.study.results import make_report
from pdeval.study.state import Run, StudyState
from pdeval.study.status import Status, as_html

_UPDATE = Option("study", call="study.update()")


class Study:
    """A folder that takes a linkage from the matcher's pairs to published figures and clusters.

    `add` a run of the matcher, and the study writes a page for each reviewer into ``to_review``.
    Put the files that they save into ``answers``, and call `update`. Repeat that until the status
    says that the run is done. The folder then has ``report.html``, ``clusters.csv`` and
    ``changes.csv``. A later run keeps the answers and the cluster ids.

    The folder holds a copy of the records, and so of any personal data in them.

    Parameters
    ----------
    folder : str or path-like
        An existing study, or the place for a new one. It is created by the first `add`.

    Examples
    --------
    >>> import shutil, tempfile
    >>> study = pdeval.Study(tempfile.mkdtemp())
    >>> pairs, records = "data/predictions.csv", "data/records.csv"
    >>> study.add(pairs, records=records, reviewers=["ann", "bo"], count=400).owed
    {'ann': 350, 'bo': 350}
    >>> _ = shutil.copytree("data/study_answers", study.folder / "answers", dirs_exist_ok=True)
    >>> study.update().done
    True
    >>> study.clusters().columns.tolist()
    ['unique_id', 'cluster_id']
    >>> shutil.rmtree(study.folder)
    """

    def __init__(self, folder: FilePath) -> None:
        self._folder = Folder(Path(folder).expanduser().absolute(), os.fspath(folder))
        self._audits: dict[str, Audit] = {}
        self._evaluations: dict[str, Evaluation] = {}

    @property
    def folder(self) -> Path:
        """The study's folder."""
        return self._folder.path

    @shown("Adding to the study")
    def add(
        self,
        pairs: Table | None = None,
        *,
        records: Table | None = None,
        reviewers: Sequence[str] | None = None,
        n: int | None = None,
        count: int | None = None,
        worklist: int | None = None,
        by: str | Sequence[str] | None = None,
        threshold: float | Literal["best"] | None = None,
        min_precision: float | None = None,
        title: str | None = None,
        hide_records: bool | None = None,
        floor: float | None = None,
        one_to_one: bool | None = None,
        link_only: bool | None = None,
        left: Hashable = None,
        right: Hashable = None,
        prob: Hashable = None,
        id: Key = None,
        sources: Sources = None,
    ) -> Status:
        """Add a run of the matcher, or change the options of the latest run. Then `update`.

        Whatever you leave out stays as it was, including the pairs and the records. Passing the
        same pairs and records again adds no run. No change of options loses an answer.

        Parameters
        ----------
        pairs : pandas.DataFrame or path
            The matcher's scored pairs, as for `Audit`. The study keeps a copy.
        records : pandas.DataFrame, path, or a list or dict of them
            All records, with the fields that the reviewers are to see. Each record must keep its
            id from run to run.
        reviewers : list of str, optional
            The work is shared among these. The open rows of a reviewer who is no longer named go to
            the others. By default there is one page, for an unnamed reviewer.
        n : int, default 300
            How many pairs to draw for the figures.
        count : int, default 0
            How many records to draw in order to estimate the number of entities. 400 is usual.
        worklist : int, default 0
            How many further pairs to review because their answers correct the clusters the most.
        by : str or list of str, optional
            Columns of the records with subgroups for the report. The sample is spread evenly over
            those of the first column.
        threshold : float or "best", default "best"
            A fixed threshold, or the best one by F1. A later run whose scores are nearly the same
            keeps the earlier threshold, unless its review shows that another is better.
        min_precision : float, optional
            Choose the threshold with the best recall whose lower limit of precision reaches this.
        title, hide_records : optional
            As for `Audit.report`.
        floor, one_to_one, link_only, left, right, prob, id, sources : optional
            As for `Audit`. Scores that are not probabilities need `threshold` or `floor`. With only
            `floor`, the study considers the thresholds from there up.

        Returns
        -------
        Status

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     study = pdeval.Study(folder)
        ...     first = study.add("data/predictions.csv", records="data/records.csv", n=100)
        ...     larger = study.add(n=150)
        >>> (first.run, len(first.due[0])), (larger.run, len(larger.due[0]))
        ((1, 100), (1, 150))
        """
        arguments = {
            name: value
            for name, value in locals().items()
            if value is not None and name not in ("self", "pairs", "records")
        }
        folder = self._folder
        # The report is written days from now, so a library that it needs is missed today.
        check_path(None)
        folder.require_room()
        first_input = None
        if not folder.load().runs:
            # A first run is read before the folder is made, as that is where most are refused.
            options = StudyOptions().updated(arguments)
            first_input = RunInput.of(pairs, records, options, folder, StudyState())
            adding.check_options(options, first_input.job)
            folder.path.mkdir(parents=True, exist_ok=True)

        with folder.locked():
            state = folder.load()
            options = state.options.updated(arguments)
            if first_input is not None and not state.runs:
                self._add_first_run(state, first_input)
            else:
                new_input = RunInput.of(pairs, records, options, folder, state)
                has_new_tables = pairs is not None or records is not None
                self._continue_with(state, new_input, has_new_tables)
            return updating.update(folder, state, partial(self._audit_of, state.run))

    @shown("Updating the study")
    def update(self) -> Status:
        """Take in the files in ``answers``, and write whatever is due. It is safe to repeat.

        That is the reviewers' next pages or, once no answer is owed, the report and the clusters.
        A file that cannot be used is named in the status, and does not hold up the others.

        Returns
        -------
        Status

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     study = pdeval.Study(folder)
        ...     [sheet] = study.add("data/predictions.csv", records="data/records.csv").due
        ...     sheet[:100].assign(correct="yes").to_csv(study.folder / "answers" / "monday.csv")
        ...     study.update().owed
        {'': 200}
        """
        self._folder.load_with_run()
        with self._folder.locked():
            state = self._folder.load()
            return updating.update(self._folder, state, partial(self._audit_of, state.run))

    @property
    def audit(self) -> Audit:
        """The `Audit` of the latest run, which takes `sheets`."""
        return self._audit_of(self._folder.load_with_run().run)

    @property
    def sheets(self) -> list[pd.DataFrame]:
        """The latest run's filled samples and rechecks, of the rounds that are finished."""
        return [sheet.copy() for sheet in self._evaluation().ledger.samples]

    @property
    def threshold(self) -> float:
        """The latest run's threshold. Unless it is fixed, it may move until the run is done."""
        return self._evaluation().threshold

    def estimate(self, *, by: Subgroups = None, confidence_level: float = 0.95) -> pd.DataFrame:
        """Estimate the quality of the latest run at `threshold`, before any corrections.

        Parameters
        ----------
        by, confidence_level : optional
            As for `Audit.estimate`.

        Returns
        -------
        pandas.DataFrame
            As from `Audit.estimate`.

        Examples
        --------
        >>> pdeval.Study("tests/files/study_1").estimate().index[:3].tolist()
        ['precision', 'candidate_recall', 'candidate_f1']
        """
        return self._evaluation().estimate(by, confidence_level)

    def compare(self, *, confidence_level: float = 0.95) -> pd.DataFrame:
        """Estimate how much better the latest run is than the one before, on their shared records.

        Each run is taken at its own threshold, and without corrections. A run whose first round was
        never finished is passed over, if there is an earlier one.

        Parameters
        ----------
        confidence_level : float, default 0.95

        Returns
        -------
        pandas.DataFrame
            As from `Audit.compare`. ``difference`` is new less old, and ``better`` is "new", "old"
            or None. ``attrs["left_out"]`` counts the records that only one of the runs has.

        Examples
        --------
        >>> pdeval.Study("tests/files/study_1").compare().columns.tolist()
        ['difference', 'low', 'high', 'better']
        """
        return self._evaluation().compare(confidence_level)

    def clusters(self) -> pd.DataFrame:
        """Return the delivered clusters: those at `threshold`, corrected by the settled answers.

        Returns
        -------
        pandas.DataFrame
            The records' id columns, and ``cluster_id``, in the order of the records.

        Examples
        --------
        >>> pdeval.Study("tests/files/study_1").clusters().columns.tolist()
        ['unique_id', 'cluster_id']
        """
        return delivered_clusters(self._folder, self._finished_state())

    def changes(self) -> pd.DataFrame:
        """Return how the delivered clusters differ from those of the run before.

        Returns
        -------
        pandas.DataFrame
            ``delivery, change, cluster_id, earlier_id, n_records``. A change is "added" for a new
            id, and "retired" for an id that is gone. It is "merged" for records that went from
            ``earlier_id`` to a cluster that existed, and "split" if they went to a new one. A run
            has several deliveries if later answers changed its clusters.

        Examples
        --------
        >>> pdeval.Study("tests/files/study_1").changes().columns.tolist()
        ['delivery', 'change', 'cluster_id', 'earlier_id', 'n_records']
        """
        return delivered_changes(self._folder, self._finished_state())

    def report(self) -> Report:
        """Return the report of the latest run, as the last `update` wrote it to ``report.html``.

        Returns
        -------
        Report
            A notebook shows it as the page.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     study = pdeval.Study(folder)
        ...     [sheet] = study.add([(1, 2, 0.9), (3, 4, 0.2)], records=[1, 2, 3, 4]).due
        ...     sheet.assign(correct="yes").to_csv(study.folder / "answers" / "saved.csv")
        ...     status = study.update()
        ...     "provisional" in study.report().html
        True
        """
        state = self._folder.load_with_run()
        if not updating.unchanged_status(self._folder, state, self._inbox()):
            rule = "The study has changed since its last update, so its report is out of date"
            raise DataError(rule, "Call {} first.", [_UPDATE])
        return make_report(self._folder, state, self._evaluation())

    def __repr__(self) -> str:
        state = self._folder.load()
        if not state.runs:
            return f"{self._folder.name} has no run yet.\nNext: call add(pairs, records=records)."
        if status := updating.unchanged_status(self._folder, state, self._inbox()):
            return repr(status)
        return f"Run {state.run.number} has changed since its last update.\nNext: call update()."

    def _repr_html_(self) -> str:
        return as_html(repr(self))

    def _continue_with(self, state: StudyState, new: RunInput, has_new_tables: bool) -> None:
        """Add a further run or, if its input is that of the latest run, only change the options."""
        audit_of_run = partial(self._audit_of, state.run)
        if not has_new_tables and adding.fits_latest_run(state, new.options, None):
            is_same_run = True
        else:
            is_same_run = adding.fits_latest_run(state, new.options, audit_of_run())
            is_same_run = is_same_run and Lineage(new.job).is_same_input(audit_of_run().design.job)
        if not is_same_run:
            adding.check_options(new.options, new.job)
            self._add_run(state, new)
        elif new.options != state.options:
            old = state.options
            if (new.options.by, new.options.threshold) != (old.by, old.threshold):
                adding.check_options(new.options, audit_of_run().design.job)
            self._apply_options(state, new.options)

    def _add_first_run(self, state: StudyState, new: RunInput) -> None:
        # With its state saved first, a folder is known as a study even if this call is killed.
        self._folder.save(state)
        try:
            self._add_run(state, new)
        except DataError:
            self._folder.remove_empty_study()
            raise

    def _add_run(self, state: StudyState, new: RunInput) -> None:
        number = len(state.runs) + 1
        latest_audit = self._audit_of(state.run) if state.runs else None
        try:
            audit = adding.add_run(self._folder, state, new, latest_audit)
            self._audits = {state.run.token: audit}
            self._apply_options(state, new.options)
        except DataError:
            # The copy of a refused run holds personal data, which nobody would expect there.
            with suppress(OSError):
                shutil.rmtree(self._folder.of_run(number))
            raise

    def _apply_options(self, state: StudyState, options: StudyOptions) -> None:
        """Draw the samples that the options ask for, and save the state."""
        state.options = options
        state.run.rule = options.rule
        state.last_update = {}
        read_ledger = partial(Ledger, self._folder, state, self._inbox())
        drawing.draw_samples(self._folder, state, read_ledger, partial(self._audit_of, state.run))
        self._folder.save(state)

    def _inbox(self) -> Inbox:
        return Inbox.of(self._folder.path / ANSWERS)

    def _audit_of(self, run: Run) -> Audit:
        """Return a run's audit. The latest is kept, as reading a large run takes seconds."""
        if run.token not in self._audits:
            self._audits = {run.token: open_audit(self._folder, run)}
        return self._audits[run.token]

    def _evaluation(self) -> Evaluation:
        """Return the latest run with the answers that are in the folder now. Nothing is written."""
        state, inbox = self._folder.load_with_run(), self._inbox()
        key = state.to_json() + repr(inbox.checksums)
        if key not in self._evaluations:
            ledger = Ledger(self._folder, state, inbox)
            audit_of_run = partial(self._audit_of, state.run)
            self._evaluations = {key: Evaluation(self._folder, state, ledger, audit_of_run)}
        return self._evaluations[key]

    def _finished_state(self) -> StudyState:
        state = self._folder.load_with_run()
        if not state.run.is_done:
            rule = f"Run {state.run.number} is not done, so it has no final clusters"
            raise DataError(rule, "{} says what is left to do.", [_UPDATE])
        return state
