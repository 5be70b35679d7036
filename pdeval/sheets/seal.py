"""The seal: a column that records how a review sheet was drawn, so that damage is noticed.

People sort, filter, copy and join sheets, but an estimate is only right for the rows that were
drawn. So every row carries one cell of text, which spreadsheets leave alone::

    pdeval3:kind:frame:round:rows:stratum:drawn:size:item:note:checksum

version   The number after "pdeval": the format of the sheet.
kind      What the rows are: a key of `SEALED_IDS`.
frame     A fingerprint of the sampling frame, which is the set of items that could be drawn.
round     A fingerprint of one draw from that frame.
rows      The number of rows that the round has.
stratum   The number of this row's stratum.
drawn     The number of rows that the round has in this stratum.
size      The number of items in this stratum.
item      A number that tells this row from the others of its stratum.
note      Words of the form name=value, such as the options of the draw.
checksum  The CRC-32 of the text before it and of the row's ids.

Format 1 has no seal, and format 2 is the usual one. Format 3 is for an audit's sheet with
look-alikes, a focus, subgroups or one source. Format 4 is for rechecks, worklists and records that
were drawn by risk, and format 5 for sheets of entities. A sheet is written in the oldest format
that can hold its design, so that older releases can read as many sheets as possible.

Filled sheets must open in every later release, so the text of a seal may never change.
"""

import hashlib
import re
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdeval.arrays import ids
from pdeval.arrays.groups import Hashes, Ints
from pdeval.errors import DataError
from pdeval.inputs.columns import cell_text, known_columns, required_column
from pdeval.io import names

FORMAT_VERSION = 5
FINGERPRINT_LENGTH = 12
WORKLIST, RECHECK, ENTITIES = "worklist", "recheck", "entities"
_PAIR_IDS = names.PAIRS[0]
# For each kind of sheet, the columns of ids that its checksums cover.
SEALED_IDS = {
    "items": (),
    "pairs": _PAIR_IDS,
    "audit": _PAIR_IDS,
    "records": ("tuple_id",),
    "candidates": _PAIR_IDS,
    RECHECK: _PAIR_IDS,
    WORKLIST: _PAIR_IDS,
    ENTITIES: _PAIR_IDS,
}
RESTORE = (
    "Restore the rows from the sheet as it was drawn, or draw it again with the same seed and copy "
    "the answers over."
)
_FIELDS = ["version", "kind", "frame", "round", "rows", "stratum", "drawn", "size", "item", "note"]
_INTEGER_FIELDS = ["version", "rows", "stratum", "drawn", "size", "item"]
_SEALED_VERSIONS = ("2", "3", "4", "5")
_PREFIX = re.compile(r"pdeval(\d+):")
RowIds = tuple[str, ...]


def fingerprint(*parts: Any) -> str:
    """Return a short hash of arrays, texts or other plain values."""
    digest = hashlib.sha256()
    for part in parts:
        digest.update(part.tobytes() if isinstance(part, np.ndarray) else ascii(part).encode())
    return digest.hexdigest()[:FINGERPRINT_LENGTH]


def records_fingerprint(hashes: Hashes) -> str:
    """Return the fingerprint of a set of records, from the hashes of their ids in any order."""
    return fingerprint(hashes.sum(keepdims=True))


def seal(
    sheet: pd.DataFrame,
    kind: str,
    frame: str,
    *,
    stratum: Ints,
    size: Ints | int,
    item: Ints,
    round: str | None = None,
    note: str | list[str] = "",
    version: int = 2,
) -> pd.DataFrame:
    """Add the column of seals to all rows of one draw. The arguments are the seal's fields."""
    n_rows = len(sheet)
    round = round or fingerprint(stratum, item)
    head = f"pdeval{version}:{kind}:{frame}:{round}:{n_rows}"
    _, stratum_code, drawn = np.unique(stratum, return_inverse=True, return_counts=True)
    numbers = np.column_stack([stratum, drawn[stratum_code], np.broadcast_to(size, n_rows), item])
    notes = [note] * n_rows if isinstance(note, str) else note

    seals = []
    for row_numbers, row_note, row_ids in zip(
        numbers.tolist(), notes, _row_ids(sheet, kind), strict=True
    ):
        body = ":".join([head, *map(str, row_numbers), row_note])
        seals.append(f"{body}:{_checksum(body, row_ids)}")
    return sheet.assign(**{names.SEAL: seals})


def extend_notes(sheet: pd.DataFrame, words: Sequence[str]) -> pd.DataFrame:
    """Add a word to the note in each row's seal. An empty word leaves the seal as it is."""
    seals = sheet[names.SEAL].tolist()
    row_ids = _row_ids(sheet, kind=seals[0].split(":")[1]) if seals else []
    for row, word in enumerate(words):
        if word:
            old_body = seals[row].rpartition(":")[0]
            body = f"{old_body} {word}"
            seals[row] = f"{body}:{_checksum(body, row_ids[row])}"
    return sheet.assign(**{names.SEAL: seals})


def in_order(sheet: pd.DataFrame) -> pd.DataFrame:
    """Move the columns of the design, and then the columns for the answers, to the end."""
    last = [name for name in (*names.DESIGN, *names.ANSWERS) if name in sheet]
    first = [name for name in sheet if name not in last]
    return sheet[first + last]


def read_seals(sheet: pd.DataFrame) -> pd.DataFrame:
    """Return the fields of the seals, and raise an error if any seal is damaged.

    The result has a row for each row of the sheet that has a seal, indexed by its position.
    """
    seals = seal_texts(sheet)
    fields_of_row = {}
    damaged_rows = []
    ids_by_kind: dict[str, list[RowIds]] = {}
    for row, text in enumerate(seals):
        if not text:
            continue
        body, _, checksum = text.rpartition(":")
        fields = body.removeprefix("pdeval").split(":")
        if not _is_well_formed(fields):
            damaged_rows.append(row)
            continue
        kind = fields[1]
        if kind not in ids_by_kind:
            ids_by_kind[kind] = _row_ids(sheet, kind)
        if _checksum_matches(checksum, body, ids_by_kind[kind][row]):
            fields_of_row[row] = fields
        else:
            damaged_rows.append(row)

    if damaged_rows:
        _refuse_newer_format(seals[damaged_rows[0]])
        raise not_as_drawn(sheet, np.array(damaged_rows))
    table = pd.DataFrame(
        list(fields_of_row.values()), index=list(fields_of_row), columns=_FIELDS, dtype=object
    )
    return table.astype(dict.fromkeys(_INTEGER_FIELDS, np.int64))


def is_of_entities(sheet: pd.DataFrame) -> bool:
    """Tell whether a sheet has draws of entities, whose rows end at the first yes.

    A study puts such draws on one sheet with pairs, each of which is then a draw by itself.
    """
    return any(text.split(":")[1:2] == [ENTITIES] for text in seal_texts(sheet))


def read_note(note: str) -> dict[str, str]:
    """Read the note of a seal, whose words have the form name=value."""
    return dict(word.split("=") for word in note.split())


def not_as_drawn(sheet: pd.DataFrame, rows: Ints) -> DataError:
    """Return the error for rows whose seal is damaged or missing."""
    return DataError(
        f"Every row must be one that was drawn, with its ids and its {names.SEAL} unchanged",
        "These rows were added or edited, or some columns were sorted without the rest. If ids "
        f"lost their leading zeros in Python, load the file with pdeval.read_table. {RESTORE}",
        **name_rows(sheet, rows),
    )


def name_rows(sheet: pd.DataFrame, rows: Ints) -> dict[str, Any]:
    """Return the arguments by which a DataError lists rows: by their ids, or else by number."""
    for noun, id_columns in (("pair", _PAIR_IDS), ("record", ("tuple_id",))):
        if set(id_columns) <= set(sheet.columns):
            return {"noun": noun, "offenders": sheet.iloc[rows].set_index(list(id_columns)).index}
    return {"noun": "row", "offenders": rows + 1}


def seal_texts(sheet: pd.DataFrame) -> list[str]:
    """Return each row's seal, or an empty list if the sheet has no column of seals."""
    columns = known_columns(sheet, [names.SEAL])
    if not columns and len(sheet):
        # The header may have been edited, so the column is also recognised by its first cell.
        columns = [name for name, cell in sheet.iloc[0].items() if _PREFIX.match(str(cell))]
    if len(columns) > 1:
        raise DataError(
            f"The sheet has the design in several columns, and may have only one {names.SEAL}: "
            f"{columns}",
            "Keep one of these columns, and delete the others.",
        )
    return cell_text(sheet[columns[0]]).tolist() if columns else []


def _row_ids(sheet: pd.DataFrame, kind: str) -> list[RowIds]:
    """Return the ids that each row's checksum covers, as text, so that 7 and "7" are the same."""
    if not SEALED_IDS[kind]:
        return [()] * len(sheet)
    columns = []
    for name in SEALED_IDS[kind]:
        column = ids.as_ids(sheet[required_column(sheet, [name], None)], name)
        columns.append(column.cast(ids.TEXT).fill_null("").to_pylist())
    return list(zip(*columns, strict=True))


def _is_well_formed(fields: list[str]) -> bool:
    return len(fields) == len(_FIELDS) and fields[0] in _SEALED_VERSIONS and fields[1] in SEALED_IDS


def _checksum(body: str, row_ids: RowIds) -> str:
    covered = "\0".join([body, *row_ids])
    return f"{zlib.crc32(covered.encode()):08x}"


def _checksum_matches(checksum: str, body: str, row_ids: RowIds) -> bool:
    if checksum == _checksum(body, row_ids):
        return True
    # Ids that were sealed as "1.0", "2.0" and so on are read back from a file as integers.
    as_floats = tuple(f"{record_id}.0" if record_id else "" for record_id in row_ids)
    return checksum == _checksum(body, as_floats)


def _refuse_newer_format(seal_text: str) -> None:
    prefix = _PREFIX.match(seal_text)
    if prefix and int(prefix[1]) > FORMAT_VERSION:
        raise DataError(
            f"The sheet has format {prefix[1]}, and this pdeval reads up to {FORMAT_VERSION}",
            "Upgrade pdeval.",
        )
