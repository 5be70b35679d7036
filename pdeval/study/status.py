"""Where a study stands, in a few lines that end with the next step."""

import html
from dataclasses import dataclass, field
from pathlib import PurePath

import pandas as pd

from pdeval.report.study import headline
from pdeval.report.wording import count
from pdeval.study.folder import ANSWERS
from pdeval.study.pages import page_name

_MOST_LISTED_PROBLEMS = 10


@dataclass(frozen=True, repr=False, eq=False)
class Status:
    """What `Study.update` and `Study.add` return. It prints as a summary with the next step.

    Attributes
    ----------
    done : bool
        Whether no answer is owed, and the results are written.
    due : list of pandas.DataFrame
        A sheet for each reviewer who owes answers, with the rows that are still blank. Fill in its
        column ``correct``, and save it in the folder ``answers``, if the pages do not suit you.
    owed : dict
        The number of questions that each reviewer owes.
    problems : dict
        Each file in ``answers`` that could not be used, or not wholly, with the reason.
    run, round : int
        The latest run, and the round that waits for answers, or else its last round.
    threshold : float or None
        The threshold of the figures, once there are any.
    figures : dict
        Each measure's value, lower limit and upper limit. They are provisional until `done`.
    results : list of str
        The files of results in the study's folder.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     status = pdeval.Study(folder).add("data/predictions.csv", records="data/records.csv")
    >>> status.done, [len(sheet) for sheet in status.due]
    (False, [300])
    """

    folder: str
    run: int
    round: int
    done: bool
    owed: dict[str, int]
    problems: dict[str, str]
    threshold: float | None
    figures: dict[str, list[float | None]]
    results: list[str]
    remarks: list[str]
    due: list[pd.DataFrame] = field(default_factory=list)

    def describe(self, update_call: str = "call update().") -> str:
        """Return the summary. `update_call` says how the reader starts the next update.

        Examples
        --------
        >>> status = pdeval.Status("linkage", 1, 1, False, {"ann": 9}, {}, None, {}, [], [])
        >>> print(status.describe())
        Run 1 waits for the answers of round 1.
          ann has 9 questions left: linkage/to_review/review-ann.html
        Next: send out that page, put the saved file into linkage/answers, and call update().
        """
        lines = [f"Run {self.run} waits for the answers of round {self.round}."]
        if self.done:
            lines = [f"Run {self.run} is done."]
        elif not self.owed:
            lines = [
                f"Run {self.run} is reviewed, but no threshold reaches the required precision."
            ]
        for reviewer, n_owed in self.owed.items():
            page = self._path(page_name(reviewer))
            questions = count(n_owed, "question")
            lines.append(f"  {reviewer or 'The reviewer'} has {questions} left: {page}")
        if self.figures:
            heading = f"Figures at the threshold {self.threshold}, with 95% intervals:"
            if not self.done:
                heading = f"Provisional figures at the threshold {self.threshold}. Both may change:"
            lines.append(heading)
            lines += [f"  {name:17} {text}" for name, text in headline(self.figures).items()]
        lines += self.remarks
        return "\n".join([*lines, *self.problem_lines(), self._next_step(update_call)])

    def problem_lines(self) -> list[str]:
        """Return a sentence for each of the first few `problems`.

        Examples
        --------
        >>> problems = {"notes.txt": "It is empty."}
        >>> pdeval.Status("linkage", 1, 1, True, {}, problems, 0.9, {}, [], []).problem_lines()
        ['Cannot use linkage/answers/notes.txt: It is empty.']
        """
        lines = [
            f"Cannot use {self._path(f'{ANSWERS}/{name}')}: {reason}"
            for name, reason in self.problems.items()
        ]
        if len(lines) > _MOST_LISTED_PROBLEMS:
            n_more = len(lines) - _MOST_LISTED_PROBLEMS
            lines[_MOST_LISTED_PROBLEMS:] = [f"Cannot use {count(n_more, 'more file')} either."]
        return lines

    def __repr__(self) -> str:
        return self.describe()

    def _repr_html_(self) -> str:
        return as_html(self.describe())

    def _next_step(self, update_call: str) -> str:
        if self.done:
            report, clusters, changes = map(self._path, self.results)
            return f"Next: publish {report}, and deliver {clusters} with {changes}."
        if not self.owed:
            return "Next: draw a larger sample, require less precision, or fix a threshold."
        pages, files = ("that page", "file") if len(self.owed) == 1 else ("those pages", "files")
        return (
            f"Next: send out {pages}, put the saved {files} into {self._path(ANSWERS)}, and "
            f"{update_call}"
        )

    def _path(self, name: str) -> str:
        return str(PurePath(self.folder, name))


def as_html(summary: str) -> str:
    """Lay out a summary for a notebook, with its first and its last line in bold."""
    lines = [html.escape(line) for line in summary.splitlines()]
    for index in {0, len(lines) - 1}:
        lines[index] = f"<b>{lines[index]}</b>"
    # The classes keep Jupyter from reading the dollar signs in a file's name as mathematics.
    opening = '<pre class="tex2jax_ignore mathjax_ignore" style="white-space: pre-wrap">'
    return opening + "\n".join(lines) + "</pre>"
