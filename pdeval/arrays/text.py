"""Quick tests on Arrow columns of text, and on what a spreadsheet may have done to ids in them."""

import pyarrow as pa
import pyarrow.compute as pc

from pdeval.errors import DataError

TEXT = pa.large_string()
# Text that an integer prints back as, such as 7 but not 007.
WHOLE = r"^(0|-?[1-9]\d{0,17})$"
# An integer that has passed through a float, such as 7.0.
WHOLE_FLOAT = r"^(0|-?[1-9]\d{0,14})\.0$"
_SCIENTIFIC_NOTATION = r"^\d([.,]\d+)?[eE]\+\d\d$"
# The ASCII spaces, and the first byte in UTF-8 of every other kind of space.
_SPACE_BYTES = b" \t\n\v\f\r\x1c\x1d\x1e\x1f\xc2\xe1\xe2\xe3"
# A copy of this many bytes stays in the processor's cache while it is searched.
_SEARCHED_BYTES = 1 << 18
_FIRST_CELLS = 100


def are_blank(text: pa.Array) -> pa.BooleanArray:
    """Mark the cells that are empty, or hold only spaces."""
    return pc.or_(pc.equal(text, ""), pc.ascii_is_space(text))


def blanked(text: pa.Array, is_blank: pa.Array) -> pa.Array:
    """Make the marked cells null."""
    if not pc.any(is_blank).as_py():
        return text
    # With a plain None in place of the nulls, pyarrow 17 garbles an array that is a slice.
    return pc.if_else(is_blank, pa.nulls(len(text), text.type), text)


def all_match(text: pa.Array, pattern: str) -> bool:
    """Tell whether some cell is not null, and all cells that are not null match a pattern."""
    if text.null_count == len(text):
        return False
    # The first cells usually show that the answer is no.
    return all(
        pc.all(pc.match_substring_regex(cells, pattern), min_count=0).as_py()
        for cells in (text[:_FIRST_CELLS], text)
    )


def were_floats(text: pa.Array) -> bool:
    """Tell whether all cells read like 1.0 and 2.0, as integers do that passed through floats."""
    return all_match(text, WHOLE_FLOAT)


def without_point(text: pa.Array) -> pa.Array:
    """Cut the final .0 off cells that `were_floats`."""
    return pc.utf8_slice_codeunits(text, 0, -2)


def holds_any(text: pa.ChunkedArray | pa.Array, wanted_bytes: bytes) -> bool:
    """Tell whether any cell may hold one of these bytes.

    This searches Arrow's buffers directly, which is far faster than a pattern. A slice shares its
    buffer with other cells, so False is certain, and True needs a closer look.
    """
    for chunk in getattr(text, "chunks", [text]):
        content = memoryview(chunk.buffers()[2] or b"")
        for start in range(0, len(content), _SEARCHED_BYTES):
            block = bytes(content[start : start + _SEARCHED_BYTES])
            if any(byte in block for byte in wanted_bytes):
                return True
    return False


def matching(text: pa.ChunkedArray, pattern: str) -> pa.ChunkedArray:
    """Return the cells that match a pattern. The column may be dictionary-encoded."""
    if not pa.types.is_dictionary(text.type):
        return text.filter(pc.match_substring_regex(text, pattern)).cast(TEXT)
    is_match = [
        pc.match_substring_regex(chunk.dictionary, pattern).take(chunk.indices)
        for chunk in text.chunks
    ]
    return text.filter(pa.chunked_array(is_match, pa.bool_())).cast(TEXT)


def refuse_damaged(columns: dict[str, pa.ChunkedArray]) -> None:
    """Refuse ids that a spreadsheet has rounded, or that differ only in the spaces around them.

    `columns` are columns of ids by name, which may be dictionary-encoded.
    """
    chunks = [chunk for column in columns.values() for chunk in column.chunks]
    values = [getattr(chunk, "dictionary", chunk).cast(TEXT) for chunk in chunks]
    all_ids = pa.chunked_array(values, TEXT)
    column_names = " and ".join(columns)

    if holds_any(all_ids, b"+"):
        matches = [matching(column, _SCIENTIFIC_NOTATION) for column in columns.values()]
        rounded = pa.chunked_array([chunk for cells in matches for chunk in cells.chunks], TEXT)
        if len(rounded):
            raise DataError(
                f"Ids in {column_names} may not be in scientific notation, because it drops their "
                "last digits",
                "Export the file again from its source, with the column formatted as text.",
                noun="row",
                offenders=rounded.unique().to_pandas(),
                count=len(rounded),
                check="rounded_id",
            )

    if holds_any(all_ids, _SPACE_BYTES) and not pc.utf8_trim_whitespace(all_ids).equals(all_ids):
        distinct_ids = all_ids.unique().drop_null().to_pandas()
        alike = distinct_ids[distinct_ids.str.strip().duplicated(keep=False)]
        if len(alike):
            raise DataError(
                f"Ids in {column_names} may not differ only in the spaces around them",
                "If they are the same id, remove the spaces. If they are different ids, rename one "
                "of them.",
                noun="id",
                offenders=alike.sort_values(key=lambda ids: ids.str.strip()),
            )
