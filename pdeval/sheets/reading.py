"""Reading reviewers' answers: filled sheets, ``known=``, ``decisions=`` and labelled pairs.

Every call that takes answers reads them here, in these steps:

1. `files.open_files` opens each table.
2. `parts.split_by_kind` checks the table's seals, and cuts it into *parts*: the rows of one kind
   of sheet in one file.
3. `latest_save.keep_latest_saves` drops the rows that the same reviewer has saved again since.
4. `Sheets` holds the parts of all files, and gives their answers as one table.

A sheet is a random sample of pairs, of records or of other items, with two exceptions. A *recheck*
asks again about pairs that other sheets asked about. A *worklist* holds the likeliest errors of a
result, so it can correct the result, but cannot measure it.
"""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pdeval.arrays import ids
from pdeval.arrays.groups import Floats
from pdeval.errors import DataError, DataWarning, Option, renaming_columns, warn, within
from pdeval.inputs.columns import known_columns
from pdeval.inputs.job import Job
from pdeval.inputs.naming import UNNAMED, Naming
from pdeval.inputs.pairs.forms import as_table
from pdeval.io import names
from pdeval.model.result import Roles
from pdeval.sheets import seal, unsealed
from pdeval.sheets.answers import OTHERS, Answers
from pdeval.sheets.files import open_files
from pdeval.sheets.latest_save import keep_latest_saves
from pdeval.sheets.parts import RECORD_KINDS, SheetPart, split_by_kind

NAME_ANSWERS = "Name its columns tuple_a, tuple_b and match, and drop the others."
# The key under which `Sheets.roles` lists the files that a later save replaces.
SET_ASIDE = "older saves set aside"


@dataclass(frozen=True, eq=False)
class Sheets:
    """The answers in any number of files. A sheet that was split over files is whole again here.

    `set_aside` names the files with rows that were dropped for a later save of the same reviewer.
    """

    parts: Sequence[SheetPart]
    set_aside: Sequence[str] = ()

    def __bool__(self) -> bool:
        return bool(self.parts)

    @property
    def kinds(self) -> set[str]:
        """The kinds of sheet that are present."""
        return {part.kind for part in self.parts}

    @cached_property
    def of_records(self) -> "Sheets":
        """Only the samples of records."""
        return Sheets([part for part in self.parts if part.kind in RECORD_KINDS])

    @cached_property
    def of_pairs(self) -> "Sheets":
        """Only the samples of pairs or other items, and the plain labelled pairs."""
        other_kinds = (*RECORD_KINDS, seal.RECHECK, seal.WORKLIST, seal.ENTITIES)
        return Sheets([part for part in self.parts if part.kind not in other_kinds])

    @cached_property
    def of_entities(self) -> "Sheets":
        """Only the sheets of entities."""
        return Sheets([part for part in self.parts if part.kind == seal.ENTITIES])

    @cached_property
    def worklists(self) -> "Sheets":
        """Only the worklists."""
        return Sheets([part for part in self.parts if part.kind == seal.WORKLIST])

    @cached_property
    def rechecks(self) -> "Sheets":
        """Only the rechecks."""
        return Sheets([part for part in self.parts if part.kind == seal.RECHECK])

    @property
    def roles(self) -> Roles:
        """A summary, for the user, of how the sheets were read."""
        columns = [part.answer_column for part in self.parts if part.kind not in RECORD_KINDS]
        for part in self.of_records.parts:
            columns += known_columns(part.table, names.ANSWERS)
        roles: dict[str, object] = {
            "rows": sum(len(part.table) for part in self.parts),
            "kind": sorted(self.kinds),
            "answers": list(dict.fromkeys(columns)),
        }
        if self.set_aside:
            roles[SET_ASIDE] = list(self.set_aside)
        return roles

    @property
    def files(self) -> list[str]:
        """The name of each file by its number, or "" if none of its rows is here."""
        name_of = {part.file_number: part.file.name for part in self.parts}
        return [name_of.get(number, "") for number in range(max(name_of, default=-1) + 1)]

    @cached_property
    def table(self) -> pd.DataFrame:
        """The rows of all parts, as they are in the files."""
        tables = [part.table for part in self.parts]
        if len(tables) > 1:
            # A common dtype could change values, as by turning large integer ids into floats.
            tables = [table.astype(object) for table in tables]
        return pd.concat(tables)

    @cached_property
    def seals(self) -> pd.DataFrame:
        """The fields of the seals. They line up with `table` if every row has a seal."""
        return pd.concat([part.seals for part in self.parts], ignore_index=True)

    @property
    def ballots(self) -> pd.DataFrame:
        """The answer in each row of `table`, and where it comes from."""
        return pd.concat([part.ballots for part in self.parts], ignore_index=True)

    def answers(self, job: Job) -> Answers:
        """Return the answers of all parts, with ids in the form that the job uses.

        There is a row for each row of `table`. A sheet of records adds a row for each typed id.
        """
        by_part = [part.answers(job) for part in self.parts]
        if not by_part:
            return Answers.none()
        if len(by_part) == 1 and not self.set_aside:
            return replace(by_part[0], files=self.files)

        # Each part has numbered its own ids, so its codes are translated to shared ones.
        codes, all_ids = ids.encode(ids.concat(*(answers.tuple_ids for answers in by_part)))
        ends = np.cumsum([len(answers.tuple_ids) for answers in by_part])
        tables = []
        for answers, part_codes in zip(by_part, np.split(codes, ends[:-1]), strict=True):
            # OTHERS is -1, so it picks the last entry, and stays OTHERS.
            shared_code = np.append(part_codes, OTHERS)
            rows = answers.rows
            tables.append(rows.assign(a=shared_code[rows["a"]], b=shared_code[rows["b"]]))
        return Answers(all_ids, pd.concat(tables, ignore_index=True), self.roles, self.files)

    def require_whole(
        self,
        every_stratum: bool = True,
        name_missing: Callable[[pd.DataFrame], dict[str, Any]] = lambda _: {},
    ) -> None:
        """Raise an error if rows were added to a sheet or are missing. Repeated rows are allowed.

        Unless `every_stratum`, whole strata may be missing. `name_missing` takes the seals that are
        present, and returns the arguments by which the DataError lists the missing rows.
        """
        for part in self.parts:
            if part.was_added:
                raise seal.not_as_drawn(part.table, np.arange(len(part.table)))
        unsealed_tables = [part.table for part in self.of_records.parts if part.seals.empty]
        if unsealed_tables:
            unsealed.require_every_draw(unsealed_tables)

        round_key = ["kind", "frame", "round", "rows"]
        distinct = self.seals.drop_duplicates([*round_key, "stratum", "item"])
        group_key = round_key if every_stratum else [*round_key, "stratum"]
        for _, present in distinct.groupby(group_key):
            n_drawn = present["rows" if every_stratum else "drawn"].iloc[0]
            if len(present) != n_drawn:
                raise DataError(
                    f"The sheet has {len(present):,} of the {n_drawn:,} rows that were drawn, and "
                    "the others are missing",
                    self._advice_on_missing(present),
                    **name_missing(present),
                )

    def _advice_on_missing(self, present: pd.DataFrame) -> str:
        """Say what to do about a sheet of which only the rows with these seals are present."""
        sealed = Sheets([part for part in self.parts if len(part.seals)])
        reviewers = sorted(set(sealed.ballots["reviewer"][present.index]) - {""})
        if not reviewers:
            return (
                "Leaving rows out would bias the estimate, whatever their answers. If the sheet "
                f"was split, pass all its parts. {seal.RESTORE}"
            )
        return (
            f"These rows are the share of {' and '.join(reviewers)}, so another reviewer's file "
            "seems to be missing. Pass the files of all reviewers, since leaving rows out would "
            "bias the estimate. If rows were deleted, restore them."
        )


def read_sheets(tables: Any, naming: Naming = UNNAMED, own_naming: Naming = UNNAMED) -> Sheets:
    """Read answers for an estimate: as `read_any_sheets` does, but refuse a worklist."""
    sheets = read_any_sheets(tables, naming, own_naming)
    if seal.WORKLIST in sheets.kinds:
        raise DataError(
            "A worklist is not a random sample: its pairs were picked as the likeliest errors, so "
            "estimates from them would be far off",
            "To correct the result, pass the worklist with {} instead. For estimates, leave it "
            "out and review a sheet from {}, which can reuse the worklist's answers with {}.",
            [Option("decisions"), Option("audit", call="Audit.sheet()"), Option("known")],
        )
    return sheets


def read_any_sheets(tables: Any, naming: Naming = UNNAMED, own_naming: Naming = UNNAMED) -> Sheets:
    """Read one table of answers or several, of any kind.

    `naming` has the column names that the user gave for the matcher's output. They apply to a table
    of answers that has these columns too. `own_naming` has names that the user gave for the answers
    themselves, and takes precedence.
    """
    if isinstance(tables, Sheets):
        return tables
    files = open_files(tables).files
    # The matcher's column of scores must not be taken for the column of answers.
    naming_without_score = own_naming.over(replace(naming, prob=None))
    parts: list[SheetPart] = []
    for number, file in enumerate(files):
        if not hasattr(file.table, "__iter__"):
            rule = f"A sheet must be a table, not {type(file.table).__name__}"
            raise DataError(rule, "Pass the filled sheet, or its path.")
        with within(file.name) if len(files) > 1 else nullcontext():
            table = as_table(file.table, naming_without_score, third="match")
            table_naming = own_naming.over(naming.shared_with(table))
            parts += split_by_kind(file._replace(table=table), number, table_naming)

    # Rechecks are repeated until one is empty. Without a row it has no seal, and so no kind.
    parts = [part for part in parts if len(part.table)] or parts
    return Sheets(*keep_latest_saves(parts))


def read_decisions(decisions: Any, job: Job) -> Answers:
    """Read reviewed pairs that a result is to obey.

    Every pair needs an answer, if only a "?". The exceptions are a worklist, on which the reviewer
    may stop anywhere, and a sheet of entities. Their blank rows are dropped.
    """
    with renaming_columns("In the decisions", NAME_ANSWERS):
        sheets = read_any_sheets(decisions, job.naming)
        answers = sheets.answers(job)
        is_blank = answers.rows["answer"].isna()
        if seal.WORKLIST in sheets.kinds:
            is_on_worklist = answers.rows["round"].str.startswith(seal.WORKLIST)
            if is_blank[is_on_worklist].all():
                rule = "The worklist has no answer, so it corrects nothing"
                warn(DataWarning(rule, "Pass the file in which the answers were saved."))
        may_be_blank = answers.rows["round"].str.startswith((seal.WORKLIST, seal.ENTITIES))
        return require_filled(replace(answers, rows=answers.rows[~(may_be_blank & is_blank)]))


def require_filled(answers: Answers) -> Answers:
    """Return the answers unchanged, or raise an error if a pair is blank in all its copies."""
    rows = answers.rows[answers.rows["b"] != OTHERS]
    if rows["answer"].hasnans:
        require_answered(rows.groupby(["a", "b"])["answer"].transform("max").to_numpy())
    return answers


def require_answered(verdict: Floats) -> None:
    """Raise an error that lists the rows whose verdict is NaN, if there are any."""
    blank_rows = np.flatnonzero(np.isnan(verdict))
    if len(blank_rows):
        raise DataError(
            f"Every row needs an answer, and {len(blank_rows):,} of {len(verdict):,} are blank",
            "Rows count from 1. Fill in yes, no or ?: leaving out the hard cases would bias the "
            "result.",
            noun="row",
            offenders=blank_rows + 1,
        )
