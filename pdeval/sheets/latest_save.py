"""Keeping only the latest of the files that one reviewer saved of one sheet.

A review page downloads a new file at every save, and users often pass them all. Counting each would
give that reviewer several votes. So for each row of the sheet and each reviewer, only the copy with
the latest time in the column ``saved_at`` is kept.

A workbook has no such time. Copies that cannot be put in order are all kept if they agree, where a
blank agrees with any answer. If they disagree, an error is raised.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pdeval.arrays.groups import Bools
from pdeval.errors import DataError, Option
from pdeval.inputs.columns import cell_text, known_columns
from pdeval.io import names
from pdeval.sheets import seal, unsealed
from pdeval.sheets.parts import SheetPart
from pdeval.sheets.record_answers import typed_words

# Rows that agree in these columns are copies of one reviewer's answer to one row of a sheet.
_COPY_KEY = ["row_key", "reviewer"]


def keep_latest_saves(parts: Sequence[SheetPart]) -> tuple[list[SheetPart], list[str]]:
    """Return the parts without their outdated rows, and the names of the files that had any."""
    has_one_file = len({part.file_number for part in parts}) == 1
    if has_one_file and not known_columns(parts[0].table, [names.SAVED]):
        return list(parts), []
    tables = [_describe_rows(part, index) for index, part in enumerate(parts) if _is_save(part)]
    if not tables:
        return list(parts), []
    rows = pd.concat(tables, ignore_index=True)
    is_outdated = are_outdated(rows)
    _refuse_disagreeing_copies(rows[~is_outdated], parts)

    kept = list(parts)
    outdated_files = []
    for index, outdated in rows[is_outdated].groupby("part")["position"]:
        part = parts[index]
        kept[index] = part.take(np.setdiff1d(np.arange(len(part.table)), outdated))
        outdated_files.append(part.file.name)
    kept = [part for part in kept if len(part.table)] or kept
    return kept, list(dict.fromkeys(outdated_files))


def are_outdated(rows: pd.DataFrame) -> Bools:
    """Mark the rows of which there is a later copy, by their row_key, reviewer and time `saved`."""
    latest = rows.groupby(_COPY_KEY)["saved"].transform("max")
    # A missing time is neither earlier nor later than another.
    return (rows["saved"] < latest).to_numpy()


def save_times(table: pd.DataFrame) -> pd.Series:
    """Return the time at which each row was saved, or NaT."""
    saved = pd.Series(pd.NaT, index=range(len(table)), dtype="datetime64[ns, UTC]")
    for name in known_columns(table, [names.SAVED]):
        text = cell_text(table[name]).to_numpy(object)
        saved[:] = pd.to_datetime(text, utc=True, format="ISO8601", errors="coerce")
    return saved


def _is_save(part: SheetPart) -> bool:
    """Tell a saved sheet from plain labelled pairs, of which each file is a separate vote."""
    has_time = bool(known_columns(part.table, [names.SAVED]))
    return len(part.table) > 0 and (part.is_sheet or has_time)


def _describe_rows(part: SheetPart, part_index: int) -> pd.DataFrame:
    """Return, for each row, which row of its sheet it is, who saved it when, and its answers."""
    table = part.table
    typed_ids: list[frozenset[str] | None] = [None] * len(table)
    for name in known_columns(table, ["duplicates"]):
        typed_ids = [typed_words(cell) if cell else None for cell in cell_text(table[name])]
    return pd.DataFrame(
        {
            "part": part_index,
            "position": np.arange(len(table)),
            "file": part.file_number,
            "row_key": _row_keys(part),
            "reviewer": part.ballots["reviewer"].str.casefold(),
            "saved": save_times(table),
            "answer": part.ballots["answer"],
            "typed_ids": pd.Series(typed_ids, dtype=object),
        }
    )


def _row_keys(part: SheetPart) -> pd.Series:
    """Return a text for each row that is the same in every copy of the sheet."""
    if len(part.seals):
        return part.ballots["round"] + "/" + _join_columns(part.seals[["stratum", "item"]])
    record_columns = known_columns(part.table, ["tuple_id"])
    if record_columns and known_columns(part.table, ["duplicates"]):
        return _join_columns(part.table[record_columns])
    return _join_columns(unsealed.item_keys(part.table))


def _join_columns(table: pd.DataFrame) -> pd.Series:
    first, *others = (cell_text(column).reset_index(drop=True) for _, column in table.items())
    joined = first.str.cat(others, sep="\0") if others else first
    return joined.astype(object)


def _refuse_disagreeing_copies(rows: pd.DataFrame, parts: Sequence[SheetPart]) -> None:
    if rows["file"].nunique() < 2:
        return
    disagreeing = rows[
        _differs_between_files(rows, "answer") | _differs_between_files(rows, "typed_ids")
    ]
    if disagreeing.empty:
        return
    # The error is about the first reviewer concerned, and lists the rows of the first file.
    reviewer = disagreeing["reviewer"].iloc[0]
    disagreeing = disagreeing[disagreeing["reviewer"] == reviewer]
    files = dict.fromkeys(parts[index].file.name for index in disagreeing["part"])
    first_part = disagreeing["part"].iloc[0]
    positions = disagreeing["position"][disagreeing["part"] == first_part].to_numpy()
    whose = f"{reviewer}'s" if reviewer else "an unnamed reviewer's"
    raise DataError(
        f"{' and '.join(files)} are {whose} answers to one sheet. They differ, and it is not known "
        "which was saved later",
        "If one reviewer saved them, remove the older one. If different people filled them in, "
        "name the reviewers, as in {}, or in a column reviewed_by of each file.",
        [Option("answers", "ann=FILE", call='{{"ann": file_1, "bo": file_2}}')],
        **seal.name_rows(parts[first_part].table, positions),
    )


def _differs_between_files(rows: pd.DataFrame, column: str) -> Bools:
    """Mark the rows whose copies lie in several files, and have several values in a column."""
    answered = rows[rows[column].notna()]
    n_distinct = answered.groupby(_COPY_KEY)[[column, "file"]].transform("nunique")
    differing = answered.index[(n_distinct > 1).all(axis=1)]
    return np.asarray(rows.index.isin(differing))
