"""Record where a table came from, so that a report can say what it is about.

`describe` names an input, with a checksum if it is a file. `stamp` notes in a result's attrs how
that result was made, and `recall` reads the note back, unless the result has been edited since.
"""

import hashlib
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pdeval.arrays import groups, ids
from pdeval.io.tables import Table
from pdeval.progress import step

_ATTRS_KEY = "pdeval"
_READ_BYTES = 1 << 22
_SHOWN_HEX_DIGITS = 16
# So few rows are hashed at a time that the temporary arrays stay in the processor's cache.
_HASHED_ROWS = 1 << 16


def describe_inputs(inputs: Mapping[str, Table]) -> dict[str, str]:
    """Describe each named input that is not None."""
    return {name: describe(source) for name, source in inputs.items() if source is not None}


def describe(source: Any) -> str:
    """Give a file's name and checksum, but not its folder. For an object, give its type."""
    parts = list(source.values()) if isinstance(source, Mapping) else source
    if isinstance(parts, list | tuple) and parts and all(_is_table(part) for part in parts):
        return "; ".join(describe(part) for part in parts)
    if not isinstance(source, str | os.PathLike):
        size = f" of {len(source):,} rows" if hasattr(type(source), "iloc") else ""
        return f"a {type(source).__name__}{size} in memory"
    path = Path(source).expanduser()
    # A file's name may hold bytes that are not UTF-8.
    name = os.fsencode(path.absolute().name).decode(errors="backslashreplace")
    return f"{name} (SHA-256 {sha256(path)[:_SHOWN_HEX_DIGITS]}...)"


def without_names(description: str) -> str:
    """Remove the file names from the text of `describe`, and keep their checksums."""
    checksums = re.findall(r"\((SHA-256 \w+\.\.\.)\)", description)
    return "; ".join(f"a file ({checksum})" for checksum in checksums) or description


def _is_table(value: object) -> bool:
    is_file = isinstance(value, str | os.PathLike) and os.path.exists(value)
    return is_file or hasattr(type(value), "columns")


def sha256(path: Path) -> str:
    """Hash a file, or all files of a folder in the order of their paths."""
    files = sorted(file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]
    digest = hashlib.sha256()
    for file in files:
        n_bytes = file.stat().st_size
        with file.open("rb") as stream, step(f"Checksum of {file.name}", n_bytes) as progress:
            while chunk := stream.read(_READ_BYTES):
                digest.update(chunk)
                progress.done += len(chunk)
    return digest.hexdigest()


def stamp(result: pd.DataFrame, notes: Mapping[str, str]) -> pd.DataFrame:
    """Put notes on how a result was made into its attrs, with a fingerprint of its rows."""
    result.attrs[_ATTRS_KEY] = {**notes, "check": _fingerprint(result)}
    return result


def has_stamp(result: pd.DataFrame, key: str | None = None) -> bool:
    """Tell whether a frame has a stamp, with a note `key` if given. It may have been edited."""
    return _ATTRS_KEY in result.attrs and (key is None or key in result.attrs[_ATTRS_KEY])


def recall(result: Table) -> dict[str, str]:
    """Return the notes of `stamp`. There are none if the frame's rows have changed since."""
    if not isinstance(result, pd.DataFrame):
        return {}
    notes = dict(result.attrs.get(_ATTRS_KEY, {}))
    # pandas keeps attrs through most edits, so only the fingerprint shows that they still hold.
    stamped_fingerprint = notes.pop("check", None)
    return notes if notes and stamped_fingerprint == _fingerprint(result) else {}


def _fingerprint(result: pd.DataFrame) -> str:
    """Hash each row's cluster and probability, and add the hashes so that row order is ignored."""
    columns = [result[name].to_numpy() for name in ("cluster_id", "prob") if name in result]
    # A single clustering is easily edited by hand, and is small enough to hash its ids too.
    if "prob" not in result and "tuple_id" in result:
        tuple_ids = ids.as_ids(result["tuple_id"], "tuple_id")
        if not tuple_ids.null_count:
            columns.append(ids.sort_keys(tuple_ids))
    bits = [values.view(np.uint64) for values in columns if values.dtype in (np.int64, np.float64)]

    total = 0
    for start in range(0, len(result), _HASHED_ROWS):
        hashes = np.zeros(1, dtype=np.uint64)
        for column in bits:
            hashes = groups.scramble(hashes + column[start : start + _HASHED_ROWS])
        total += int(hashes.sum())
    return f"{len(result)}:{total % 2**64:x}"
