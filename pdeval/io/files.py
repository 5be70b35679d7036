"""Name the file in errors about its contents, and write files so that no failure loses data."""

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from pdeval.errors import DataError

FilePath = str | os.PathLike[str]


@contextmanager
def reading(path: FilePath) -> Iterator[Path]:
    """Check that a file exists, and put its name in any error about its contents."""
    path = Path(path).expanduser()
    path.stat()
    try:
        yield path
    except DataError as error:
        # These contexts may be nested for one file, which should be named only once.
        if error.where[:1] == (str(path),):
            raise error from None
        raise error.within(path) from None


def refuse_input_as_output(output: FilePath | None, inputs: Iterable[object]) -> None:
    """Refuse to write over one of a call's input files, even under another name for that file.

    An input may be a path, a list or dict of paths, or any other object, which is ignored.
    """
    if output is None:
        return
    target = Path(output).expanduser().resolve()
    if not target.exists():
        return
    for source in inputs:
        if any(target.samefile(path) for path in _existing_paths(source)):
            raise DataError(f"{output} is one of the inputs", "Choose another name for the output.")


def _existing_paths(source: object) -> Iterator[str]:
    """Yield the files that an input names."""
    if isinstance(source, Mapping):
        source = list(source.values())
    items = source if isinstance(source, list | tuple) else [source]
    for item in items:
        path = os.path.expanduser(item) if isinstance(item, str | os.PathLike) else None
        # A list with any other item holds data, perhaps millions of ids, and is not searched.
        if path is None or not os.path.exists(path):
            return
        yield path


def remove_drafts(folder: Path) -> None:
    """Delete what killed processes left of `replacing`. Nothing may be writing to the folder."""
    for draft in folder.glob(f".{'[0-9a-f]' * 32}.partial"):
        draft.unlink()


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Write a file that takes the place of `path` only once it is whole and on disk."""
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Name a file to write.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {target.parent}.")
    # A killed process leaves its draft behind. The dot hides that from readers of the folder.
    draft = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with draft.open("xb+") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        # The user knows the file by its final name, and has never heard of the draft.
        if error.errno and error.filename in (None, str(draft)):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)
