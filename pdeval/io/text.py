"""Read a text file whole: unpack it, decode it to UTF-8, and turn JSON into cells."""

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

_READ_BYTES = 1 << 24
# The first encoding that fits is taken. With a wider choice, some files in these would be misread.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
# NaN is not listed, and so becomes a blank cell.
_JSON_CONSTANTS = {"Infinity": "inf", "-Infinity": "-inf"}


def read_bytes(path: Path, limit: int) -> bytes:
    """Read a file, and unpack it if its name ends in .gz. Refuse more than `limit` bytes."""
    if path.suffix.lower() != ".gz":
        _refuse_size_above(limit, path.stat().st_size)
        return path.read_bytes()
    try:
        with gzip.open(path) as stream:
            # The content is measured before it is kept, as a small file can unpack to fill memory.
            n_bytes = 0
            while chunk := stream.read(_READ_BYTES):
                n_bytes += len(chunk)
                _refuse_size_above(limit, n_bytes)
            stream.seek(0)
            return stream.read()
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise DataError(
            f"It is damaged, incomplete or not a gzip file ({error})", "Copy it again."
        ) from None


def _refuse_size_above(limit: int, n_bytes: int) -> None:
    if n_bytes > limit:
        raise TooLargeError(
            f"It holds more than the limit of {limit:,} bytes",
            "This limit is for files that must be loaded whole. If the file is a table, convert it "
            "to Parquet, or to uncompressed CSV in UTF-8 with one row on each line and no title "
            "above the header. Or raise the limit in pdeval.limits.",
        )


def read_utf8(path: Path, encoding: str | None = None) -> bytes:
    """Return a file's text as UTF-8. By default it may be in UTF-8, UTF-16 or Windows-1252."""
    content = read_bytes(path, limits.TEXT_BYTES)
    if encoding is None and content.isascii() and b"\0" not in content:
        return content
    return without_byte_order_marks(_decode(content, encoding)).encode()


def without_byte_order_marks(text: str) -> str:
    """Drop the mark at the start, and the marks of further files that were joined on."""
    return text.removeprefix("\ufeff").replace("\n\ufeff", "\n")


def _decode(content: bytes, encoding: str | None) -> str:
    if encoding is not None:
        try:
            return content.decode(encoding)
        except (LookupError, UnicodeDecodeError) as error:
            raise DataError(
                f"It cannot be read as {encoding} ({error})", "Try another encoding."
            ) from None
    # With no threshold, an encoding is not rejected just because the text looks odd in it.
    matches = charset_normalizer.from_bytes(
        content, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    best = min(matches, key=lambda match: _ENCODINGS.index(match.encoding), default=None)
    if best is None or "\0" in str(best):
        raise DataError(
            "It is not text in UTF-8, UTF-16 or Windows-1252",
            "Save it as CSV (UTF-8), xlsx or Parquet, with the matching file ending. In Python, "
            "you can instead name its encoding, as in pdeval.read_table(path, encoding='cp850').",
        )
    return str(best)


def json_cells(content: bytes) -> pa.Table:
    """Turn a JSON list of objects, or one object on each line, into a table of text cells.

    Its first row is the header. Numbers are kept as they are written, so that no id is rounded.
    """
    if not content.lstrip().startswith(b"["):
        with_commas = re.sub(rb"\}(?=\s*\n\s*\{)", b"},", content)
        content = b"[%b]" % with_commas
    try:
        rows = json.loads(
            content, parse_int=str, parse_float=str, parse_constant=_JSON_CONSTANTS.get
        )
        _refuse_wrapped_table(rows)
        if not _are_rows(rows):
            raise ValueError("it lists no rows")
        header = list(dict.fromkeys(key for row in rows for key in row))
        body = [[_as_text(row.get(key)) for key in header] for row in rows]
        return as_grid([header, *body])
    except DataError:
        raise
    except (ValueError, RecursionError) as error:
        fix = 'Write one object for each row, as pandas does with to_json(orient="records").'
        raise DataError(f"It is not a table in JSON ({error})", fix) from None


def _are_objects(values: Any) -> bool:
    return isinstance(values, list) and {type(value) for value in values} == {dict}


def _are_rows(values: list[Any]) -> bool:
    """Tell rows from an object of whole columns, which has only lists or objects as its values."""
    if not _are_objects(values):
        return False
    return any(not isinstance(cell, dict | list) for cell in values[0].values())


def _refuse_wrapped_table(values: list[Any]) -> None:
    """Refuse a single object that has the table's rows under one of its keys."""
    if len(values) != 1 or not isinstance(values[0], dict):
        return
    for key, value in values[0].items():
        if _are_objects(value):
            raise DataError(
                f"It is one JSON object, which has a table under the key {key!r}",
                f"Load that table in Python with pandas.json_normalize(json.load(file), {key!r}). "
                'Then pass the DataFrame, or save it with to_json(orient="records").',
            )


def _as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    return "" if value is None else json.dumps(value)
