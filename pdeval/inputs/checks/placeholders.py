"""Placeholders: ids and labels such as "N/A" or "none", which stand for no value.

Records that share a placeholder have nothing in common. Read as an ordinary id or label, it would
join them all into one cluster.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pdeval.arrays import groups, ids, threads
from pdeval.arrays.groups import Bools
from pdeval.arrays.ids import Ids
from pdeval.arrays.text_hash import text_bytes
from pdeval.errors import DataError
from pdeval.inputs.checks.id_lists import refuse_id_lists
from pdeval.inputs.pair_table import PairBatches, PairTable
from pdeval.model import rules

# These are the errors of Excel in several languages, and those of LibreOffice and Google Sheets.
_ERROR = (
    r"(^|-__-)\s*(#(\p{Lu}/\p{Lu}|NV|NB|BRAK|NÃO\.DISP|GETTING_DATA|##+|VALUE|REF|NAME|DIV/0)|"
    r"#(?i:n/a( .*)?|error\b.*)|#[¡¿]?[\p{Lu}/0_ ]{2,14}[!?]|Err:5\d\d)\s*$"
)
# This is how people, R, SQL, spreadsheets and pandas say "none", or "alone".
_NONE = (
    r"(?i)(^|-__-)[\s(\[<]*((n\.?/?a\.?|na_[a-z]+_|nan|nat|null|nil|none|\\N|[-–—.?_]+|-1[.,]0+|"  # noqa: RUF001
    r"-99+|blank|empty|missing|tbd|unknown|other|noise|outliers?|orphans?|single(tons?)?|"
    r"unique|(stand-?)?alone|solo|isolated?|distinct|no|false|"
    r"keine?r?|geen|aucune?|ningun[oa]|n\.?v\.?t|"
    r"un(match|link|cluster|assign|label+|review|resolv|pair|group|classifi|defin)ed)"
    r"(s?[-_ ](record|found|entry|entity|row)s?)?|"
    r"(no|not|non|without)[-_ ]?((an?|any|other|known|true) )?(match|dup|link|cluster|group|entity|"
    r"label|id\b|assign|found|review|appl|avail|known|in\b|pair|candidate|record|set\b)\D*)"
    r"[\s)\]>.!]*$"
)
_NUMBERS_FOR_NONE = pa.array([-99, -999, -9999, -99999])


def may_hold_errors(values: Ids) -> bool:
    """Tell quickly whether any cell has # or :, as every error of a spreadsheet does."""
    return ids.is_text(values) and len(values) > 0 and ids.holds_any(values, b"#:")


def refuse_errors(values: Ids, column: object) -> None:
    """Refuse a spreadsheet's error, such as #N/A, among ids or labels."""
    if not may_hold_errors(values):
        return
    errors = values.filter(pc.match_substring_regex(values, _ERROR))
    if len(errors):
        raise DataError(
            f"{column} may not hold a spreadsheet's error value, such as #N/A",
            "Correct the formula that produced the error, such as a lookup that found nothing.",
            noun="row",
            offenders=errors.unique(),
            count=len(errors),
            check="spreadsheet_error",
        )


def refuse_none(labels: Ids) -> None:
    """Refuse a placeholder that several records share as their label, and any spreadsheet error."""
    suspects = placeholders(labels)
    refuse_errors(suspects, "A label")
    counts = pc.value_counts(suspects)
    shared = counts.filter(pc.greater(counts.field("counts"), 1))
    if len(shared):
        raise DataError(
            "Several records share a label that looks like 'no value', which is ambiguous",
            rules.ALONE_OR_CLUSTER,
            rules.unassigned(shared.field("values")[0].as_py()),
            noun="record",
            offenders=shared.field("values").to_pylist(),
            count=pc.sum(shared.field("counts")).as_py(),
        )


def refuse_no_partner(pairs: PairTable, record_ids: Ids | None) -> None:
    """Do what `refuse_false_ids` does, given the ids of all records if those are known."""
    is_record = None if record_ids is None else ids.find(pairs.tuple_ids, record_ids) >= 0
    refuse_false_ids(pairs, is_record)


def refuse_false_ids(pairs: PairBatches, is_record: Bools | None) -> None:
    """Refuse cells of pairs that are no record's id: lists of ids, and shared placeholders.

    A table often writes "none" or -1 as the partner of each record that has no match.
    `is_record` marks the codes of the ids that are known to be real, if any are.
    """
    suspects: dict[int, str] = {}
    n_negative_ids = 0
    start = 0
    for batch in pairs.id_batches():
        is_real = None if is_record is None else is_record[start : start + len(batch)]
        refuse_id_lists(batch, None if is_real is None else batch.filter(is_real))
        words = pa.concat_arrays([placeholders(batch), pa.array(["-1"], ids.TEXT)])
        is_suspect = pc.is_in(batch, words.cast(batch.type)).to_numpy(zero_copy_only=False)
        rows = np.flatnonzero(is_suspect if is_real is None else is_suspect & ~is_real)
        suspects.update(zip(start + rows, map(str, batch.take(rows).to_pylist()), strict=True))
        if not ids.is_text(batch):
            n_negative_ids += pc.less(batch, 0).true_count
        start += len(batch)
    # Beside other negative numbers, -1 is an ordinary id.
    if n_negative_ids > 1:
        suspects = {code: word for code, word in suspects.items() if word != "-1"}
    if not suspects:
        return

    n_rows = np.zeros(pairs.n_ids, dtype=np.int64)
    for left, right, _ in pairs.row_batches():
        np.add.at(n_rows, np.append(left, right[left != right]), 1)
    shared = sorted(word for code, word in suspects.items() if n_rows[code] > 1)
    if shared:
        raise DataError(
            "An id that looks like 'no value' is in several pairs, and would join all their "
            "records into one cluster",
            "If those rows mean that a record has no match, leave them out. If the id belongs to a "
            "real record, pass all records as well as the pairs.",
            noun="id",
            offenders=shared,
        )


def placeholders(values: Ids) -> Ids:
    """Return, as text, those ids or labels that are placeholders or a spreadsheet's errors."""
    if not ids.is_text(values):
        return values.filter(pc.is_in(values, _NUMBERS_FOR_NONE)).cast(ids.TEXT)
    looks_for_errors = may_hold_errors(values)
    pattern = f"{_ERROR}|{_NONE}" if looks_for_errors else _NONE

    def search(rows: slice) -> Ids:
        cells = values[rows].drop_null()
        if len(cells) and not looks_for_errors:
            cells = cells.filter(~_end_in_two_digits(cells))
        return cells.filter(pc.match_substring_regex(cells, pattern)) if len(cells) else cells

    # The pattern takes long to compile, so the slices are large.
    return pa.concat_arrays(threads.each(search, groups.slices(len(values))))


def _end_in_two_digits(text: Ids) -> Bools:
    """Mark the cells that end in two different digits. Most ids do, and no word for "none" does."""
    content, bounds = text_bytes(text)
    if len(content) < 2:
        return np.zeros(len(text), dtype=bool)
    # Bytes have no sign, so every character but a digit gives 10 or more here.
    last = content.take(bounds[1:] - 1, mode="clip") - ord("0")
    second_last = content.take(bounds[1:] - 2, mode="clip") - ord("0")
    return (last < 10) & (second_last < 10) & (last != second_last) & (np.diff(bounds) > 1)
