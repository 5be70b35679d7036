"""A run's copy of the matcher's pairs and of the records, and the audit of that copy.

A filled sheet is checked against the pairs that it was drawn from, so a study cannot rely on the
user's files staying as they were. Files are copied byte for byte, and other tables become Parquet.
"""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pdeval.inputs.records import Records
from pdeval.io.files import replacing
from pdeval.progress import shown
from pdeval.review.audit import Audit
from pdeval.study.folder import Folder, write_parquet
from pdeval.study.state import Run

BASELINE = "baseline"


@shown("Copying the pairs")
def copy_pairs(pairs: Any, run_folder: Path) -> str:
    """Copy a path or a frame, and return the name of the copy."""
    return _copy(pairs, run_folder / "pairs")


@shown("Copying the records")
def copy_records(
    argument: Any, records: Records, run_folder: Path
) -> str | list[str] | dict[str, str]:
    """Copy the records, given as the user's `argument` and as read. Return the copies' names."""
    if records.container is None:
        originals = [argument]
    else:
        originals = list(argument.values() if isinstance(argument, Mapping) else argument)
    names = []
    for number, (original, given) in enumerate(zip(originals, records.given, strict=True), 1):
        table = original if isinstance(original, str | os.PathLike) else given.table
        stem = "records" if records.container is None else f"records-{number}"
        names.append(_copy(table, run_folder / stem))
    if records.container is None:
        return names[0]

    # A table's source may have been told from the name of its file, which the copy does not have.
    sources = [column.source for column in records.id_columns]
    if all(sources):
        return dict(zip(map(str, sources), names, strict=True))
    if records.container is dict:
        return {str(given.key): name for given, name in zip(records.given, names, strict=True)}
    return names


def stored_pairs(folder: Folder, run: Run) -> Path:
    """Return the copy of a run's pairs."""
    return folder.of_run(run.number) / run.pairs_file


def stored_records(folder: Folder, run: Run) -> Path | list[Path] | dict[str, Path]:
    """Return the copy of a run's records, as `Audit` takes it."""
    run_folder, files = folder.of_run(run.number), run.record_files
    if isinstance(files, dict):
        return {source: run_folder / name for source, name in files.items()}
    return run_folder / files if isinstance(files, str) else [run_folder / name for name in files]


def open_audit(folder: Folder, run: Run) -> Audit:
    """Set up the audit of a run. It samples the links of the run's baseline too."""
    results = [folder.read_table(run.number, BASELINE)] if run.baseline else []
    records = stored_records(folder, run)
    return Audit(stored_pairs(folder, run), records=records, results=results, **run.reading)


def _copy(table: Any, stem: Path) -> str:
    if not isinstance(table, str | os.PathLike):
        copy = stem.with_suffix(".parquet")
        write_parquet(copy, table)
        return copy.name
    original = Path(table).expanduser()
    if original.is_dir():
        shutil.copytree(original, stem)
        return stem.name
    # The suffix says how a file is read, and that of a packed file has two parts.
    suffixes = original.suffixes[-2:] if original.suffix.lower() == ".gz" else [original.suffix]
    copy = stem.with_name(stem.name + "".join(suffixes))
    with original.open("rb") as source, replacing(copy) as target:
        shutil.copyfileobj(source, target)
    return copy.name
