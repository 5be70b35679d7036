"""The one reader of answers: filled sheets, `known=`, `decisions=` and labelled pairs."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pdeval.arrays import ids
from pdeval.arrays.groups import Floats
from pdeval.convert.columns import cell_text, known_columns, required_column, verdicts
from pdeval.convert.job import Job
from pdeval.convert.naming import UNNAMED, Naming
from pdeval.convert.pairs import as_table, find_sides, read_pairs
from pdeval.convert.scores import refuse_rivals
from pdeval.errors import DataError, DataWarning, Option, renaming_columns, warn
from pdeval.io import cells, names
from pdeval.io.tables import as_frames
from pdeval.model.result import Roles
from pdeval.sheets import seal, searches, unsealed
from pdeval.sheets.answers import OTHERS, RECHECK, Answers
from pdeval.sheets.unsealed import LABELLED

NAME_ANSWERS = "Name its columns tuple_a, tuple_b and match, and drop the others."
_OF_RECORDS = ("records", "candidates")


@dataclass(frozen=True, eq=False)
class Part:
    """The rows of one kind in the user's table of this `number`. `seals` may have no row."""

    table: pd.DataFrame
    kind: str
    number: int
    seals: pd.DataFrame
    naming: Naming
    was_added: bool = False
    _read: dict[Job, Answers] = field(default_factory=dict, init=False)

    @cached_property
    def ballots(self) -> pd.DataFrame:
        """Each row's answer, and where it comes from."""
        seals = self.seals
        round: Any = ""
        if len(seals):
            round = (seals["frame"] + seals["round"] + "/" + seals["rows"].astype(str)).to_numpy()
        named = known_columns(self.table, [names.REVIEWER])
        reviewer = cell_text(self.table[named[0]]).to_numpy(object) if named else ""
        origin = {"table": self.number, "reviewer": reviewer, "round": round, "turn": 0}
        return pd.DataFrame({"answer": self._answers(), **origin})

    @cached_property
    def column(self) -> Hashable:
        """The column of the answers, in a table of pairs or other items."""
        table, given = self.table, self.naming.prob
        # A sheet's own column wins over a field of its items that is called label.
        if self._is_sheet and (own := known_columns(table, ["correct"])):
            return own[0]
        known = names.VERDICT if known_columns(table, names.VERDICT) else names.ANSWER
        column = required_column(table, known, "prob", given)
        if given is None:
            refuse_rivals(table[column], table.drop(columns=column), of_scores=False)
        return column

    @property
    def _is_sheet(self) -> bool:
        return self.kind != LABELLED or "stratum" in self.table

    def _answers(self) -> Floats:
        if self.kind in _OF_RECORDS:
            return searches.read_ticks(self.table)
        values = self.table[self.column]
        if self._is_sheet:
            return verdicts(values, blank_ok=True)
        grade = cells.parse_numbers(values)
        if not (graded := (grade > 0) & (grade < 1)).any():
            return verdicts(values, blank_ok=True)
        return np.where(graded, grade >= 0.5, verdicts(values.astype(object).mask(graded, 0), True))

    def _design(self) -> dict[str, Any]:
        """Return what the seals of a sheet of records say of each row."""
        if self.seals.empty:
            return {"drawn": 1, "size": 0, "optional": False}
        optional = (self.seals["version"] > 2) & ~self.seals["note"].str.contains("search=required")
        # A draw's rows may lie in several tables, so each says how many there are.
        counts = {name: self.seals[name].to_numpy() for name in ("drawn", "size")}
        return {**counts, "optional": optional.to_numpy()}

    def answers(self, job: Job) -> Answers:
        """Read the rows' ids as the job spells them."""
        if job not in self._read:
            self._read[job] = self._spelled(job)
        return self._read[job]

    def _spelled(self, job: Job) -> Answers:
        if self.kind in _OF_RECORDS:
            return searches.read_answers(self.table, self.ballots.assign(**self._design()), job)
        naming = find_sides(self.table, self.naming, job.tuple_ids)
        pairs = read_pairs(self.table, replace(naming, prob=False))
        not_refuted = 1.0 * (self.ballots["answer"] != 0).to_numpy()
        pairs = job.spell(replace(pairs, score=not_refuted, labelled=True))
        rows = self.ballots.assign(a=pairs.a, b=pairs.b)
        return Answers(pairs.named, rows, {**pairs.roles, "answer": self.column})


@dataclass(frozen=True, eq=False)
class Sheets:
    """Tables of answers, pooled, so that the parts of a split sheet are one sheet."""

    parts: Sequence[Part]

    def __bool__(self) -> bool:
        return bool(self.parts)

    @property
    def kinds(self) -> set[str]:
        """The kinds of sheet, as their seals name them."""
        return {part.kind for part in self.parts}

    @cached_property
    def of_records(self) -> "Sheets":
        """The sheets on which records were drawn."""
        return Sheets([part for part in self.parts if part.kind in _OF_RECORDS])

    @cached_property
    def of_pairs(self) -> "Sheets":
        """The sheets on which pairs or other items were drawn, and any labelled ones."""
        return Sheets([part for part in self.parts if part.kind not in (*_OF_RECORDS, RECHECK)])

    @cached_property
    def rechecks(self) -> "Sheets":
        """The sheets that ask again about pairs of the others."""
        return Sheets([part for part in self.parts if part.kind == RECHECK])

    @property
    def roles(self) -> Roles:
        """How the sheets were read."""
        columns = [part.column for part in (*self.of_pairs.parts, *self.rechecks.parts)]
        for part in self.of_records.parts:
            columns += known_columns(part.table, names.ANSWERS)
        rows = sum(len(part.table) for part in self.parts)
        return {"rows": rows, "kind": sorted(self.kinds), "answers": [*dict.fromkeys(columns)]}

    @cached_property
    def table(self) -> pd.DataFrame:
        """The rows as they came, end to end."""
        tables = [part.table for part in self.parts]
        return pd.concat([t.astype(object) for t in tables] if len(tables) > 1 else tables)

    @cached_property
    def seals(self) -> pd.DataFrame:
        """The fields of the seals, row for row if all rows have one."""
        return pd.concat([part.seals for part in self.parts], ignore_index=True)

    @property
    def ballots(self) -> pd.DataFrame:
        """Each row's answer, and where it comes from."""
        return pd.concat([part.ballots for part in self.parts], ignore_index=True)

    def answers(self, job: Job) -> Answers:
        """Return the answers, row for row but for the ids that a reviewer typed."""
        found = [part.answers(job) for part in self.parts]
        if len(found) < 2:
            return found[0] if found else Answers.none()
        codes, named = ids.encode(ids.concat(*(one.named for one in found)))
        ends = np.cumsum([len(one.named) for one in found])
        places = [np.append(place, OTHERS) for place in np.split(codes, ends[:-1])]
        rows = [
            one.rows.assign(a=place[one.rows["a"]], b=place[one.rows["b"]])
            for one, place in zip(found, places, strict=True)
        ]
        return Answers(named, pd.concat(rows, ignore_index=True))

    def require_whole(
        self,
        every_stratum: bool = True,
        name_missing: Callable[[pd.DataFrame], dict[str, Any]] = lambda _: {},
    ) -> None:
        """Refuse sheets that are not just the rows that were drawn. Repeats do no harm."""
        for part in self.parts:
            if part.was_added:
                raise seal.not_as_drawn(part.table, np.arange(len(part.table)))
        if bare := [part.table for part in self.of_records.parts if part.seals.empty]:
            unsealed.require_every_draw(bare)
        rounds = ["kind", "frame", "round", "rows"]
        distinct = self.seals.drop_duplicates([*rounds, "stratum", "item"])
        keys, wanted = (rounds, "rows") if every_stratum else ([*rounds, "stratum"], "drawn")
        for _, rows in distinct.groupby(keys):
            if len(rows) != (drawn := rows[wanted].iloc[0]):
                raise DataError(
                    f"The sheet has {len(rows):,} of the {drawn:,} rows that were drawn, and the "
                    "others are missing",
                    "Leaving rows out would bias the estimate, whatever their answers. If the "
                    f"sheet was split, pass all its parts. {seal.RESTORE}",
                    **name_missing(rows),
                )


def read_sheets(tables: Any, naming: Naming = UNNAMED, own: Naming = UNNAMED) -> Sheets:
    """Read answers from which figures are to come, and so refuse a worklist."""
    sheets = read_any_sheets(tables, naming, own)
    if seal.WORKLIST in sheets.kinds:
        raise DataError(
            "A worklist is no sample: its pairs were picked as the likeliest errors, so figures "
            "from them would be far off",
            "Pass it with {} to mend the result. For figures, leave it out, and review a sheet "
            "from {}, which can reuse its answers with {}.",
            [Option("decisions"), Option("audit", call="Audit.sheet()"), Option("known")],
        )
    return sheets


def read_any_sheets(tables: Any, naming: Naming = UNNAMED, own: Naming = UNNAMED) -> Sheets:
    """Read one table of answers or several. `naming` is the call's, and `own` is theirs alone."""
    if isinstance(tables, Sheets):
        return tables
    # A list of (a, b, answer) is one table, and a list of tables is several.
    entries = tables if isinstance(tables, list | tuple | set | dict) else ()
    of_rows = any(isinstance(one, list | tuple | dict) for one in entries)
    parts: list[Part] = []
    for number, table in enumerate([tables] if of_rows else as_frames(tables)):
        if not hasattr(table, "__iter__"):
            rule = f"A sheet must be a table, not {type(table).__name__}"
            raise DataError(rule, "Pass the filled sheet, or its path.")
        table = as_table(table, own.over(naming), third="match")
        parts += _parts(table, number, own.over(naming.shared_with(table)))
    # The last recheck has no row, and so no seal.
    return Sheets([part for part in parts if len(part.table)] or parts)


def read_decisions(decisions: Any, job: Job) -> Answers:
    """Read reviewed pairs that a result is to obey. Each needs an answer, if only a "?".

    A worklist is the exception. It stands for no other pairs, so the reviewer may stop anywhere.
    """
    with renaming_columns("In the decisions", NAME_ANSWERS):
        sheets = read_any_sheets(decisions, job.naming)
        answers = sheets.answers(job)
        if seal.WORKLIST in sheets.kinds:
            listed = answers.rows["round"].str.startswith(seal.WORKLIST)
            blank = answers.rows["answer"].isna()
            if blank[listed].all():
                rule = "The worklist has no answer, and so mends nothing"
                warn(DataWarning(rule, "Pass the file in which the answers were saved."))
            answers = replace(answers, rows=answers.rows[~(listed & blank)])
        return filled(answers)


def filled(answers: Answers) -> Answers:
    """Refuse pairs that nobody has answered."""
    rows = answers.rows[answers.rows["b"] != OTHERS]
    if rows["answer"].hasnans:
        require_answered(rows.groupby(["a", "b"])["answer"].transform("max").to_numpy())
    return answers


def require_answered(verdict: Floats) -> None:
    """Refuse rows that are blank in every copy."""
    if len(blank := np.flatnonzero(np.isnan(verdict))):
        raise DataError(
            f"Every row needs an answer, and {len(blank):,} of {len(verdict):,} are blank",
            "Rows count from 1. Fill in yes, no or ?: leaving out the hard cases would bias the "
            "result.",
            noun="row",
            offenders=blank + 1,
        )


def _parts(table: pd.DataFrame, number: int, naming: Naming) -> Iterator[Part]:
    """Cut a table by the kinds that its seals name. The rows that have none come last."""
    seals = seal.read_seals(table)
    for kind, own in seals.groupby("kind"):
        yield Part(table.iloc[own.index], str(kind), number, own, naming)
    if seals.empty or len(seals) < len(table):
        rest = table if seals.empty else table[~np.isin(np.arange(len(table)), seals.index)]
        kind = unsealed.kind_of(rest)
        yield Part(rest, kind, number, seals[:0], naming, kind == LABELLED and not seals.empty)
