"""Reading the files in a study's folder answers/, none of which may hold up the others.

A row of a file is matched to a drawn row by its seal, which names the run and the sheet. Of one
reviewer's copies of a row, the latest save counts. A blank is no answer, so a half-finished file
adds what it has, and takes nothing away. Copies without a time of saving cannot be put in order.
If those differ, the file that the study saw first counts, and the other is named.
"""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from pdeval import progress
from pdeval.errors import DataError, MissingExtraError, renaming_columns
from pdeval.inputs.columns import cell_text
from pdeval.inputs.naming import UNNAMED
from pdeval.io import names, origin
from pdeval.report.wording import count
from pdeval.sheets import seal
from pdeval.sheets.answers import ANSWER_WORDS
from pdeval.sheets.files import open_files, visible_files
from pdeval.sheets.latest_save import are_outdated, save_times
from pdeval.sheets.parts import split_by_kind

# A larger file is no reviewer's, and reading it would slow every update down.
_MAX_BYTES = 100_000_000
_ANSWER_COLUMNS = [names.SEAL, "correct", names.REVIEWER, names.NOTE]
_COPY_KEY = ["row_key", "reviewer"]
_TOO_LARGE = "too large"


class Received(NamedTuple):
    """The answers that count, with _ANSWER_COLUMNS, and what is wrong with each faulty file."""

    answers: pd.DataFrame
    problems: dict[str, str]


@dataclass(frozen=True)
class Inbox:
    """The folder of answers, and the checksum of each file by its name within the folder."""

    path: Path
    checksums: dict[str, str]

    @classmethod
    def of(cls, path: Path) -> "Inbox":
        """List the files."""
        files = visible_files(path)
        return cls(path, {file.relative_to(path).as_posix(): _checksum(file) for file in files})

    def with_new_arrivals(self, arrivals: list[list[str]]) -> list[list[str]]:
        """Add the files that are new to the groups of checksums that earlier updates saw."""
        new = set(self.checksums.values()).difference(*arrivals)
        return [*arrivals, sorted(new)] if new else arrivals

    def read(self, assignees: dict[str, str], arrivals: list[list[str]]) -> Received:
        """Read the answers to the drawn rows. `assignees` has each row's reviewer by its seal."""
        groups = enumerate(self.with_new_arrivals(arrivals))
        arrival_of = {checksum: number for number, group in groups for checksum in group}
        tables = []
        problems = {}
        for name, rows in self._contents.items():
            if isinstance(rows, str):
                problems[name] = rows
                continue
            assignee = rows["row_key"].astype(object).map(assignees.get)
            is_drawn = assignee.notna()
            # A copy that has lost its names must not count as another reviewer's vote.
            signed = rows[names.REVIEWER].where(rows[names.REVIEWER] != "", assignee.fillna(""))
            rows = rows.assign(**{names.REVIEWER: signed}, reviewer=signed.map(str.casefold))
            if not is_drawn.any():
                problems[name] = "Its rows are from a sheet that this study did not draw."
            elif not is_drawn.all():
                problems[name] = f"This study did not draw {count((~is_drawn).sum(), 'row')} in it."
            elif rows["answer"].isna().all():
                problems[name] = "No row is answered. Put the filled file in its place."
            tables.append(
                rows[is_drawn].assign(file=name, arrival=arrival_of[self.checksums[name]])
            )
        if not tables:
            return Received(pd.DataFrame(columns=_ANSWER_COLUMNS, dtype=object), problems)

        rows = _latest_answers(pd.concat(tables, ignore_index=True))
        counted = _first_undisputed(rows)
        problems |= _describe_disputes(rows, counted)
        answers = counted.assign(correct=counted["answer"].map(ANSWER_WORDS))
        answers = answers.rename(columns={"row_key": names.SEAL})
        return Received(answers[_ANSWER_COLUMNS].astype(object), problems)

    @cached_property
    def _contents(self) -> dict[str, pd.DataFrame | str]:
        """Each file's rows, or the reason why it cannot be read."""
        contents: dict[str, pd.DataFrame | str] = {}
        for name in progress.track(self.checksums, "Reading the answers"):
            try:
                contents[name] = _read_file(self.path / name)
            except (ValueError, OSError, MissingExtraError) as error:
                contents[name] = _reason(error, self.path / name)
        return contents


def _checksum(file: Path) -> str:
    try:
        return _TOO_LARGE if file.stat().st_size > _MAX_BYTES else origin.sha256(file)[:16]
    except OSError as error:
        # The file is named when it is read. Its checksum changes once it can be read.
        return str(error.strerror)


def _read_file(file: Path) -> pd.DataFrame:
    """Return each row's seal as its `row_key`, and who answered what, and when."""
    if file.stat().st_size > _MAX_BYTES:
        raise DataError(f"It has more than {_MAX_BYTES:,} bytes, which no file of answers has")
    [opened] = open_files(file).files
    table = opened.table
    if not any(seal.seal_texts(table)):
        rule = f"It has no column {names.SEAL}, so it is not from one of the study's sheets"
        raise DataError(rule, "If the column was deleted, restore it.")
    parts = []
    for part in split_by_kind(opened, 0, UNNAMED):
        if part.seals.empty:
            raise seal.not_as_drawn(table, part.positions)
        notes = part.table.get(names.NOTE, pd.Series("", part.table.index))
        with renaming_columns(str(file), "Name the column of the answers 'correct'."):
            ballots = part.ballots
        draw = [ballots["round"], ballots["reviewer"], part.seals["stratum"].to_numpy()]
        has_yes = ballots.groupby(draw)["answer"].transform("max") == 1
        columns = {
            "row_key": seal.seal_texts(part.table),
            "answer": ballots["answer"],
            "is_skipped": has_yes & (part.kind == seal.ENTITIES),
            names.REVIEWER: ballots["reviewer"].astype(object),
            names.NOTE: cell_text(notes).to_numpy(object),
            "saved": save_times(part.table),
        }
        parts.append(pd.DataFrame(columns))
    return pd.concat(parts, ignore_index=True)


def _reason(error: Exception, file: Path) -> str:
    """Return an error's message without the file's path, since the status names the file."""
    message = error.strerror if isinstance(error, OSError) and error.strerror else str(error)
    return message.removeprefix(f"{file}: ").replace(str(file), "It")


def _latest_answers(rows: pd.DataFrame) -> pd.DataFrame:
    # A row that was skipped after a yes is blank on purpose, and so replaces an older answer.
    rows = rows[rows["answer"].notna() | rows["is_skipped"]]
    return rows[~are_outdated(rows)].dropna(subset="answer")


def _first_undisputed(rows: pd.DataFrame) -> pd.DataFrame:
    """Keep one copy of each reviewer's answer: the first to arrive without a differing one."""
    n_distinct = rows.groupby([*_COPY_KEY, "arrival"])["answer"].transform("nunique")
    return rows[n_distinct == 1].sort_values("arrival", kind="stable").drop_duplicates(_COPY_KEY)


def _describe_disputes(rows: pd.DataFrame, counted: pd.DataFrame) -> dict[str, str]:
    """Say of each file with answers that do not count which other files it disagrees with."""
    if len(rows) == len(counted):
        return {}
    rows = rows.merge(counted[[*_COPY_KEY, "answer"]], how="left", indicator="counts")
    overruled = rows[rows["counts"] == "left_only"]
    disputes = overruled.merge(rows, on=_COPY_KEY, suffixes=("", "_other"))
    disputes = disputes[disputes["answer"] != disputes["answer_other"]]
    problems = {}
    for file, of_file in disputes.groupby("file"):
        rivals = ", ".join(sorted(set(of_file["file_other"])))
        problems[str(file)] = (
            f"On {count(of_file['row_key'].nunique(), 'row')} it differs from the same reviewer's "
            f"answers in {rivals}, and it is not known which was saved later. Remove the older "
            f"file or, if two people filled them in, name those in the column {names.REVIEWER}."
        )
    return problems
