"""Opening the files or tables in which reviewers return their answers.

Wherever answers are taken, the user may pass a table, a path, a folder, a list of any of these, or
a dict from reviewers' names to any of these. `open_files` turns all these forms into one list of
tables. The tables are not concatenated, because each may be a separate vote.
"""

import os
from collections.abc import Iterator, Mapping, Sequence, ValuesView
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from pdeval.errors import DataError
from pdeval.io.table_file import PARQUET
from pdeval.io.tables import SUFFIXES, as_frame, is_plain_table
from pdeval.sheets.page.html import is_review_page

_PAGE_SUFFIXES = (".html", ".htm")
# Operating systems and Excel leave files with these names beside people's files.
_HIDDEN_PREFIXES = (".", "~$")
_HIDDEN_NAMES = ("thumbs.db", "desktop.ini")


class SignedPath(str):
    """A path that the command line was given with the name of its reviewer."""

    reviewer: str

    @classmethod
    def parse(cls, text: str) -> str:
        """Read ``ann=review.json`` as a reviewer's file, and any other text as a plain path."""
        reviewer, _, path = text.partition("=")
        if os.path.exists(text) or not os.path.exists(os.path.expanduser(path)):
            return text
        signed = cls(path)
        signed.reviewer = reviewer
        return signed


class AnswerFile(NamedTuple):
    """A table of answers, its name in messages, and the reviewer of the rows that name none."""

    name: str
    table: Any
    reviewer: str = ""


@dataclass(frozen=True)
class AnswerFiles:
    """Tables of answers that have been opened. `open_files` returns these unchanged."""

    files: Sequence[AnswerFile]

    @property
    def stacked(self) -> pd.DataFrame:
        """All tables, concatenated."""
        return pd.concat([file.table for file in self.files], ignore_index=True)


def open_files(answers: Any) -> AnswerFiles:
    """Read the tables of answers. A table that is passed twice for one reviewer is read once."""
    if isinstance(answers, AnswerFiles):
        return answers
    distinct = {}
    for source, reviewer in _flatten(answers):
        identity = source.resolve() if isinstance(source, Path) else id(source)
        distinct[identity, reviewer] = source, reviewer

    file_names = [source.name for source, _ in distinct.values() if isinstance(source, Path)]
    files = []
    for number, (source, reviewer) in enumerate(distinct.values(), 1):
        if isinstance(source, Path):
            _refuse_web_page(source)
            name = source.name if file_names.count(source.name) == 1 else str(source)
        else:
            name = f"table {number}"
        files.append(AnswerFile(name, as_frame(source), reviewer))
    return AnswerFiles(files)


def are_several(tables: Any) -> bool:
    """Tell whether an argument is a list, dict or folder of tables, rather than one table."""
    if isinstance(tables, str | os.PathLike):
        return _is_folder_of_tables(Path(tables).expanduser())
    if isinstance(tables, Mapping) and not is_plain_table(tables):
        tables = tables.values()
    if not isinstance(tables, list | tuple | ValuesView) or not tables:
        return False
    return all(map(_is_table_or_path, tables))


def _is_table_or_path(value: Any) -> bool:
    if isinstance(value, str):
        return value.lower().endswith(SUFFIXES) or (os.sep in value and os.path.isdir(value))
    return isinstance(value, os.PathLike) or hasattr(type(value), "columns")


def _flatten(answers: Any, reviewer: str = "") -> Iterator[tuple[Any, str]]:
    """Yield each single path or table, with the name of its reviewer or ""."""
    if isinstance(answers, str | os.PathLike):
        # A SignedPath brings its own reviewer.
        reviewer = getattr(answers, "reviewer", reviewer)
        path = Path(answers).expanduser()
        paths = _files_in(path) if _is_folder_of_tables(path) else [path]
        for file in paths:
            yield file, reviewer
    elif _is_one_table(answers):
        yield answers, reviewer
    elif isinstance(answers, Mapping):
        for name, tables in answers.items():
            yield from _flatten(tables, str(name))
    else:
        for table in answers:
            yield from _flatten(table, reviewer)


def _is_one_table(answers: Any) -> bool:
    """Tell one table from a collection of tables. Either may be a list or a dict."""
    if isinstance(answers, Iterator | ValuesView):
        return False
    if not isinstance(answers, list | tuple | dict) or is_plain_table(answers):
        return True
    # A list of (a, b, answer) is one table, and so is a dict from (a, b) to the answer.
    return any(isinstance(entry, list | tuple | dict) for entry in answers)


def _is_folder_of_tables(path: Path) -> bool:
    """Tell a folder of separate tables from one table that Spark or DuckDB wrote in partitions."""
    if not path.is_dir():
        return False
    files = [file for file in path.rglob("*") if file.is_file()]
    is_partitioned = (
        any(file.name.startswith("part-") for file in files)
        or any(file.suffix.lower() in PARQUET for file in files)
        or any(path.rglob("*=*"))
    )
    return not is_partitioned


def visible_files(folder: Path) -> list[Path]:
    """List the files at any depth in a folder, except for hidden files."""
    return [
        file
        for file in sorted(folder.rglob("*"))
        if file.is_file()
        and not any(part.startswith(_HIDDEN_PREFIXES) for part in file.relative_to(folder).parts)
        and file.name.lower() not in _HIDDEN_NAMES
    ]


def _files_in(folder: Path) -> list[Path]:
    """List the files of answers in a folder, which may also hold the review pages."""
    files = [file for file in visible_files(folder) if file.suffix.lower() not in _PAGE_SUFFIXES]
    if not files:
        raise DataError(
            f"The folder {folder} has no file of answers",
            "Put the files that the reviewers saved into it: JSON, xlsx or CSV.",
        )
    return files


def _refuse_web_page(path: Path) -> None:
    if is_review_page(path):
        raise DataError(
            f"{path} is the review page itself, and the answers are not stored in it",
            'Open it in the browser in which it was answered, press "Save answers", and pass the '
            ".json file that this downloads.",
        )
    if path.suffix.lower() in _PAGE_SUFFIXES and path.exists():
        raise DataError(
            f"{path} is a web page, not a table of answers",
            "Pass the .json file that a review page saved, or the filled workbook.",
        )
