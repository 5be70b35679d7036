"""A checksum for a Parquet file's footer, which the checksums of its pages do not cover."""

import os
import zlib
from typing import BinaryIO

KEY = b"pdeval.footer"
BLANK = b"crc32:00000000"


def seal(file: BinaryIO) -> None:
    """Replace the blank value of KEY with the checksum of the footer as it stands."""
    footer = _read(file)
    file.seek(footer.rindex(BLANK) - len(footer), os.SEEK_END)
    file.write(_checksum(footer))


def is_intact(file: BinaryIO, stored: bytes) -> bool:
    """Compare the footer with the value of its KEY."""
    before, _, after = _read(file).rpartition(stored or BLANK)
    return _checksum(before + BLANK + after) == stored


def _read(file: BinaryIO) -> bytes:
    # A file ends with its footer, the footer's length, and four fixed bytes.
    file.seek(-8, os.SEEK_END)
    file.seek(-8 - int.from_bytes(file.read(4), "little"), os.SEEK_END)
    return file.read()


def _checksum(footer: bytes) -> bytes:
    return b"crc32:%08x" % zlib.crc32(footer)
