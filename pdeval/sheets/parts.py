"""Reading the rows of one file of answers.

A file usually holds one sheet, but users also concatenate sheets, or add rows by hand. So a file
is cut into *parts*, each with the rows of one kind. The kind is named in the rows' seals (see
seal.py). Rows without a seal are a sheet of "records", or else plain `LABELLED` pairs or items.

A part is read in two steps. `ballots` has the answers and who gave them, which is all that a sheet
of arbitrary items needs. `answers` adds the ids of the records, in the form that a job uses.
"""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pdeval.arrays.groups import Floats, Ints
from pdeval.inputs.columns import cell_text, known_columns, required_column, verdicts
from pdeval.inputs.job import Job
from pdeval.inputs.naming import Naming
from pdeval.inputs.pairs.read import find_sides, read_pairs
from pdeval.inputs.pairs.scores import refuse_rivals
from pdeval.io import names
from pdeval.io.numbers import parse_numbers
from pdeval.sheets import record_answers, seal, unsealed
from pdeval.sheets.answers import Answers
from pdeval.sheets.files import AnswerFile
from pdeval.sheets.unsealed import LABELLED
from pdeval.sheets.votes import CARRIED

# The kinds of sheet on which records were drawn, rather than pairs.
RECORD_KINDS = ("records", "candidates")
# A review page that was written for no particular reviewer signs with a random name like this.
_GENERATED_NAME = "page-[0-9a-f]{6}"


@dataclass(frozen=True, eq=False)
class SheetPart:
    """The rows of one kind in one file.

    Attributes
    ----------
    file, file_number
        The file, and its position among the files that the user passed.
    positions
        The positions of the rows in the file.
    kind
        A key of `seal.SEALED_IDS`, or LABELLED.
    seals
        The fields of each row's seal. It is empty if the rows have no seal.
    naming
        The names of the columns, as far as the user has given them.
    was_added
        Whether these are rows without a seal that somebody added to a sealed sheet.
    """

    file: AnswerFile
    file_number: int
    positions: Ints
    kind: str
    seals: pd.DataFrame
    naming: Naming
    was_added: bool = False
    _answers_by_job: dict[Job, Answers] = field(default_factory=dict, init=False)

    @cached_property
    def table(self) -> pd.DataFrame:
        """The rows as they are in the file."""
        if len(self.positions) == len(self.file.table):
            return self.file.table
        return self.file.table.iloc[self.positions]

    @property
    def is_sheet(self) -> bool:
        """Whether the rows were drawn for review, and are not just labelled pairs."""
        return self.kind != LABELLED or "stratum" in self.table

    @cached_property
    def answer_column(self) -> Hashable:
        """The name of the column of answers, in a table of pairs or other items."""
        table = self.table
        # A sheet's own column wins over a field of its items with a name such as "label".
        if self.is_sheet and known_columns(table, ["correct"]):
            return known_columns(table, ["correct"])[0]
        usual_names = names.VERDICT if known_columns(table, names.VERDICT) else names.ANSWER
        column = required_column(table, usual_names, "prob", self.naming.prob)
        if self.naming.prob is None:
            refuse_rivals(table[column], table.drop(columns=column), of_scores=False)
        return column

    @cached_property
    def ballots(self) -> pd.DataFrame:
        """Each row's answer, its origin as votes.py describes it, and its `row` number from 1."""
        seals = self.seals
        round_name: Any = ""
        carried_votes: Any = ""
        if len(seals):
            round_name = seals["frame"] + seals["round"] + "/" + seals["rows"].astype(str)
            round_name = round_name.to_numpy()
            carried_votes = self._noted(CARRIED, r"\S+").fillna("").to_numpy()
        return pd.DataFrame(
            {
                "answer": self._answer_values(),
                "table": self.file_number,
                "round": round_name,
                "turn": 0,
                CARRIED: carried_votes,
                "reviewer": self._reviewers(),
                "row": self.positions + 1,
            }
        )

    def take(self, rows: Ints) -> "SheetPart":
        """Keep only the rows at these positions in the part."""
        seals = self.seals.iloc[rows] if len(self.seals) else self.seals
        return replace(self, positions=self.positions[rows], seals=seals)

    def answers(self, job: Job) -> Answers:
        """Return the ballots with their pairs of records. This is computed once for each job."""
        if job not in self._answers_by_job:
            if self.kind in RECORD_KINDS:
                ballots = self.ballots.assign(**self._record_design())
                answers = record_answers.read_answers(self.table, ballots, job)
            else:
                answers = self._pair_answers(job)
            self._answers_by_job[job] = answers
        return self._answers_by_job[job]

    def _noted(self, name: str, value_pattern: str) -> pd.Series:
        """Return the value that each seal's note has for a name, or NaN."""
        return self.seals["note"].str.extract(rf"\b{name}=({value_pattern})")[0]

    def _reviewers(self) -> Any:
        """Return each row's reviewer, or one name for all rows. The unnamed reviewer is ""."""
        columns = known_columns(self.table, [names.REVIEWER])
        if not columns:
            return self.file.reviewer
        reviewer = cell_text(self.table[columns[0]])
        is_unnamed = (reviewer == "") | reviewer.str.fullmatch(_GENERATED_NAME)
        return reviewer.mask(is_unnamed, self.file.reviewer).to_numpy(object)

    def _answer_values(self) -> Floats:
        """Return each row's answer as 1, 0, UNSURE, or NaN for a blank."""
        if self.kind in RECORD_KINDS:
            return record_answers.read_candidate_answers(self.table)
        column = self.table[self.answer_column]
        if self.is_sheet:
            return verdicts(column, blank_ok=True)
        # Labelled pairs may have grades between 0 and 1, as Splink's clerical_match_score does.
        grade = parse_numbers(column)
        is_graded = (grade > 0) & (grade < 1)
        if is_graded.any():
            column = column.astype(object).mask(is_graded, 0)
        return np.where(is_graded, grade >= 0.5, verdicts(column, blank_ok=True))

    def _record_design(self) -> dict[str, Any]:
        """Return the columns that record_answers.py describes, from a record sheet's seals."""
        seals = self.seals
        if seals.empty:
            return {"drawn": 1, "size": 0, "optional": False, "lookalike": np.nan}
        # Before format 3, every search was required.
        is_optional = (seals["version"] > 2) & ~seals["note"].str.contains("search=required")
        return {
            "drawn": seals["drawn"].to_numpy(),
            "size": seals["size"].to_numpy(),
            "optional": is_optional.to_numpy(),
            "lookalike": self._noted(record_answers.LOOKALIKE, r"\d").astype(float).to_numpy(),
        }

    def _pair_answers(self, job: Job) -> Answers:
        naming = find_sides(self.table, self.naming, job.tuple_ids)
        pairs = read_pairs(self.table, replace(naming, prob=False))
        # The job checks the score: a no on the pair (7, 7) shows that two tables share their ids.
        may_match = (self.ballots["answer"] != 0).to_numpy(float)
        pairs = job.qualify(replace(pairs, score=may_match, labelled=True))
        rows = self.ballots.assign(a=pairs.a, b=pairs.b)
        roles = {**pairs.roles, "answer": self.answer_column}

        if not self.is_sheet and not known_columns(self.table, [names.REVIEWER]):
            used = [*roles["ids"], *roles["sources"], self.answer_column]  # type: ignore[misc]
            unused = self.table.drop(columns=used)
            reviewer_column = unsealed.guess_reviewer_column(unused, pairs, rows["answer"])
            if reviewer_column is not None:
                rows["reviewer"] = cell_text(self.table[reviewer_column]).to_numpy(object)
                roles["reviewer"] = reviewer_column
        return Answers(pairs.tuple_ids, rows, roles)


def split_by_kind(file: AnswerFile, file_number: int, naming: Naming) -> Iterator[SheetPart]:
    """Check a file's seals, and cut it into parts. The rows without a seal come last."""
    table = file.table
    seals = seal.read_seals(table)
    for kind, seals_of_kind in seals.groupby("kind"):
        positions = seals_of_kind.index.to_numpy()
        yield SheetPart(file, file_number, positions, str(kind), seals_of_kind, naming)

    if seals.empty or len(seals) < len(table):
        positions = np.setdiff1d(np.arange(len(table)), seals.index)
        kind = unsealed.kind_of(table if seals.empty else table.iloc[positions])
        was_added = kind == LABELLED and not seals.empty
        yield SheetPart(file, file_number, positions, kind, seals[:0], naming, was_added)
