"""Where a study keeps its files, and how they stay whole.

    study.json               the state (state.py)
    answers/, to_review/     what comes from the reviewers, and what goes to them
    runs/2/pairs.csv         the copy of a run's pairs, and likewise of its records
    runs/2/sheet-3.parquet   a drawn sheet, without answers, and with each row's reviewer
    runs/2/baseline.parquet  an earlier run's uncorrected clusters, on the records that both have
    runs/2/replaced.parquet  for each earlier run, the ids that do not mean the same record any more
    runs/2/clusters-5.parquet, changes-5.parquet   the study's fifth delivery
    runs/2/report.html

Every file is written under another name first, and then renamed. A file in runs/ counts only once
study.json names it, and study.json is written last. So a crash leaves the study as it was before
the step or after it. The files at the top are copies, which the next update writes again.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pyarrow as pa
from filelock import FileLock

from pdeval.errors import DataError, Option
from pdeval.io import parquet
from pdeval.io.cells import printable
from pdeval.io.files import reading, remove_drafts, replacing
from pdeval.progress import step
from pdeval.study.state import StudyState

STATE, ANSWERS, TO_REVIEW, RUNS = "study.json", "answers", "to_review", "runs"
REPORT = "report.html"
RESULTS = (REPORT, "clusters.csv", "changes.csv", "clusters.parquet", "changes.parquet")
_LOCK = ".study.lock"


@dataclass(frozen=True)
class Folder:
    """A study's folder. `name` is its path as the user wrote it, for messages."""

    path: Path
    name: str

    @property
    def is_study(self) -> bool:
        """Whether the folder has a study."""
        return (self.path / STATE).exists()

    def of_run(self, run: int) -> Path:
        """Return the folder of a run."""
        return self.path / RUNS / str(run)

    def load(self) -> StudyState:
        """Read the state, which is empty if there is no study yet."""
        if not self.is_study:
            return StudyState()
        with reading(self.path / STATE) as file:
            return StudyState.from_json(file.read_bytes())

    def load_with_run(self) -> StudyState:
        """Read the state, and refuse a study that has no run."""
        state = self.load()
        if not state.runs:
            raise DataError(
                f"There is no study with a run in {self.name}",
                "Check the folder's name. To start a study there, use {}.",
                [Option("add", "PREDICTIONS", call="study.add(predictions, records=records)")],
            )
        return state

    def save(self, state: StudyState) -> None:
        """Write the state. This is what makes a step count."""
        write_bytes(self.path / STATE, state.to_json().encode())

    def require_room(self) -> None:
        """Refuse to start a study in a folder where it would replace or delete the user's files."""
        taken = [name for name in (*RESULTS, RUNS, TO_REVIEW) if (self.path / name).exists()]
        if taken and not self.is_study:
            raise DataError(
                f"{self.name} has no {STATE}, and a new study would replace its {taken[0]}",
                f"Choose another folder. If this was a study, restore its {STATE}.",
            )

    def remove_empty_study(self) -> None:
        """Take back the start of a study whose first run was refused."""
        shutil.rmtree(self.path / RUNS, ignore_errors=True)
        (self.path / STATE).unlink()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Wait until no other process changes the study, and keep the others waiting meanwhile."""
        # The operating system releases the lock if the process is killed.
        lock = FileLock(self.path / _LOCK)
        with step("Waiting for another update of this study"):
            lock.acquire()
        try:
            for folder in (self.path, self.path / TO_REVIEW, *self.path.glob(f"{RUNS}/*")):
                remove_drafts(folder)
            yield
        finally:
            lock.release()

    def read_table(self, run: int, name: str) -> pd.DataFrame:
        """Read one of a run's own tables."""
        with reading(self.of_run(run) / f"{name}.parquet") as file:
            return parquet.read_frame(file)

    def write_table(self, run: int, name: str, table: pd.DataFrame) -> None:
        """Write one of a run's own tables."""
        write_parquet(self.of_run(run) / f"{name}.parquet", table.reset_index(drop=True))


def write_bytes(path: Path, content: bytes) -> None:
    """Replace a file, unless it has this content already."""
    if path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content:
        return
    with replacing(path) as file:
        file.write(content)


def write_parquet(path: Path, table: pd.DataFrame) -> None:
    """Store any table. A column whose values have no common type is stored as text."""
    table = table.rename(columns=str)
    for name in table.columns[table.dtypes == object]:  # noqa: E721
        try:
            pa.array(table[name], from_pandas=True)
        except (pa.ArrowException, OverflowError, UnicodeEncodeError):
            table[name] = printable(table[name]).map(str, na_action="ignore")
    parquet.write_parts([table], path)
