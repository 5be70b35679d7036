"""What every reader and writer of files shares."""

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
        # A command names its file around the call that reads it.
        raise (error if error.where[:1] == (str(path),) else error.within(path)) from None


def refuse_input_as_output(output: FilePath | None, inputs: Iterable[object]) -> None:
    """Refuse to write over a file that is read, under whatever name. Other inputs pass."""
    if output is None or not (target := Path(output).expanduser().resolve()).exists():
        return
    for given in inputs:
        several = list(given.values()) if isinstance(given, Mapping) else given
        for one in several if isinstance(several, list | tuple) else [given]:
            path = os.path.expanduser(one) if isinstance(one, str | os.PathLike) else ""
            if not os.path.exists(path):
                break
            if target.samefile(path):
                raise DataError(f"{output} is one of the inputs", "Write to another name.")


@contextmanager
def replacing(path: FilePath) -> Iterator[BinaryIO]:
    """Write a file that takes the place of `path` only once it is whole and on disk."""
    target = Path(path).expanduser().resolve()
    if target.is_dir():
        raise IsADirectoryError(f"{path} is a folder. Name a file to write.")
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot write {path}: there is no folder {target.parent}.")
    # Readers of a folder pass over names that start with a dot.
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
        if error.errno and error.filename in (None, str(draft)):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)
