"""Text files: their bytes, and rows of JSON."""

import gzip
import json
import math
import re
import zlib
from pathlib import Path
from typing import Any

import charset_normalizer
import pyarrow as pa

from pdeval import limits
from pdeval.errors import DataError, TooLargeError
from pdeval.io.cells import as_grid

_CHUNK_BYTES = 1 << 24
# The first that fits is taken. Guessing among more would misread some files of these.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_CONSTANTS = {"Infinity": "inf", "-Infinity": "-inf"}


def read_bytes(path: Path, limit: int) -> bytes:
    """Read a file, unpacking it if its name ends in .gz, but no more than `limit` bytes."""
    packed = path.suffix.lower() == ".gz"
    size = 0 if packed else path.stat().st_size
    try:
        # Measured before it is held, so that a small file cannot unpack into all of memory.
        with gzip.open(path) if packed else path.open("rb") as file:
            while packed and size <= limit and (chunk := file.read(_CHUNK_BYTES)):
                size += len(chunk)
            if size <= limit:
                file.seek(0)
                return file.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DataError(f"It is not a whole gzip file ({error})", "Copy it again.") from None
    fix = (
        "Convert a table to Parquet, or to unpacked CSV in UTF-8 with one row on each line and no "
        "title. Or raise the limit in pdeval.limits."
    )
    raise TooLargeError(f"It holds more than the limit of {limit:,} bytes", fix)


def read_utf8(path: Path, encoding: str | None = None) -> bytes:
    """Read a file in UTF-8, Windows-1252, or the encoding that it or the caller names."""
    content = read_bytes(path, limits.TEXT_BYTES)
    if encoding is None and content.isascii() and b"\0" not in content:
        return content
    # Files that were joined end to end each bring their byte order mark.
    return _decode(content, encoding).removeprefix("\ufeff").replace("\n\ufeff", "\n").encode()


def _decode(content: bytes, encoding: str | None) -> str:
    if encoding is not None:
        try:
            return content.decode(encoding)
        except (LookupError, UnicodeDecodeError) as error:
            raise DataError(f"It cannot be read as {encoding} ({error})", "Name another.") from None
    fitting = charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    text = min(fitting, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if text is None or "\0" in str(text):
        raise DataError(
            "It is not text in UTF-8, UTF-16 or Windows-1252",
            "Save it as CSV (UTF-8), as xlsx or as Parquet, under a name with that ending. In "
            "Python, pdeval.read_table also takes its encoding, as in encoding='cp850'.",
        )
    return str(text)


def json_cells(content: bytes) -> pa.Table:
    """Turn a list of objects, or one on each line, into a grid. Numbers keep their spelling."""
    if not content.lstrip().startswith(b"["):
        content = b"[%b]" % re.sub(rb"\}(?=\s*\n\s*\{)", b"},", content)
    try:
        rows = json.loads(content, parse_int=str, parse_float=str, parse_constant=_CONSTANTS.get)
        _refuse_wrapped(rows)
        if {*map(type, rows)} != {dict} or {*map(type, rows[0].values())} <= {dict, list}:
            raise ValueError("it lists no rows")
        header = list({key: None for row in rows for key in row})
        return as_grid([header, *([_spell(row.get(key)) for key in header] for row in rows)])
    except DataError:
        raise
    except (ValueError, RecursionError) as error:
        fix = 'Write one object for each row, as pandas does with to_json(orient="records").'
        raise DataError(f"It is not a table in JSON ({error})", fix) from None


def _refuse_wrapped(rows: list[Any]) -> None:
    """Refuse a single object that has the table's rows under one of its keys."""
    only = rows[0] if len(rows) == 1 and isinstance(rows[0], dict) else {}
    for key, value in only.items():
        if isinstance(value, list) and value and all(isinstance(row, dict) for row in value):
            raise DataError(
                f"It is one JSON object, which has a table under the key {key!r}",
                f"Load that table in Python, with pandas.json_normalize(json.load(file), {key!r}), "
                'and pass it, or save it with to_json(orient="records").',
            )


def _spell(value: object) -> str:
    return value if isinstance(value, str) else "" if value is None else json.dumps(value)
