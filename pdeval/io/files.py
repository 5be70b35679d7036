"""What every reader and writer of files shares."""

import os
import shutil
import uuid
from collections.abc import Iterator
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
        raise error.within(path) from None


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
