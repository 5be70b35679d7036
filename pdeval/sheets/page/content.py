"""Turning a review sheet into the JSON that the scripts of a review page read.

The page *saves* the ids and the sampling design with the answers, but does not show the design. It
*shows* the records' fields, but does not save them. The matcher's scores are left out altogether,
so that they cannot sway the reviewer. The keys of the JSON are:

kind         "pairs", "candidates" (drawn records with their candidate duplicates), "records"
             (without candidates), "entities" (drawn records whose rows end at the first yes),
             "correspondences" (of an ontology alignment) or "items".
columns      The names of the saved columns. The first `idCount` of them hold ids.
rows         Each row's cells in those columns.
asks         What each row asks for: "tick" for yes, no or ? in the column `correct`; "search" for
             ids in the column `duplicates`; or "optional" for a search that may be left blank.
given        The answers and notes that the sheet has already, by column.
fields       The names of the shown fields. Both records have the first `pairedCount` of them.
values       Each row's value of each field: a text or, if the two records differ, a list of pieces
             for each record, in which every second piece is to be marked.
records      The ids of each row's one or two records. If there are several tables, an id starts
             with its table and the `separator`.
order        The rows in the order of asking.
groups       A number for each row, which nearly equal candidates share, or the rows of one draw
             of entities.
cutLists     The searches for records that had too many candidates to list them all.

`isOneToOne`, `isLinkOnly` and `isWorklist` repeat what the sheet's seal says. `isOfStudy` is added
to a study's pages.
"""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pdeval.arrays import ids
from pdeval.arrays.groups import Ints
from pdeval.errors import DataError
from pdeval.inputs.columns import verdicts
from pdeval.io import names
from pdeval.io.cells import with_usual_names
from pdeval.sheets.answers import ANSWER_WORDS
from pdeval.sheets.page.candidate_order import order_candidates
from pdeval.sheets.page.cell_texts import saved_design, saved_ids, shown_texts
from pdeval.sheets.record_answers import OPTIONAL_SEARCH
from pdeval.sheets.seal import ENTITIES, WORKLIST, is_of_entities, read_seals
from pdeval.sheets.text_diff import cut_at, differing

_DESIGN_COLUMNS = ("draw", *names.DESIGN, names.REVIEWER)
_SHEET_COLUMNS = (*_DESIGN_COLUMNS, *names.ANSWERS, names.NOTE, *names.PAIRS[0], "tuple_id")
_SOURCE_COLUMNS = (names.SOURCE_LEFT, names.SOURCE_RIGHT, *names.SOURCE)
_MATCHER_COLUMNS = (*names.NUMBERS, *names.VERDICT, names.PREDICTED)
# Splink's comparison columns, and any name that has a word for a score.
_SCORE_NAME = re.compile(
    r"^(gamma|bf|tf|mw)_|^match_key$"
    r"|(^|[\W_])(score|prob|probability|confidence|similarity)($|[\W_])",
    re.IGNORECASE,
)
# A pattern in the name of a field's left column, and what replaces it in the right column's name.
_SIDE_PATTERNS = ((r"_a$", "_b"), (r"_l$", "_r"), (r"^ltable_", "rtable_"))
_KINDS_WITHOUT_RECORDS = ("items", "correspondences")
# The question of a search has these words if the record's list of candidates was cut short.
_CUT_LIST_WORDS = "candidates are listed"
_SEAL_WITHOUT_SEARCHES = re.compile(r"pdeval\d+:(?!records:|candidates:)")


class _PairedField(NamedTuple):
    """A field that both records of a pair have, with each record's text in each row."""

    name: str
    a: list[str]
    b: list[str]


def content_of(sheet: pd.DataFrame) -> dict[str, Any]:
    """Return the content of a sheet's page."""
    sheet = sheet.set_axis(with_usual_names([str(name) for name in sheet], _SHEET_COLUMNS), axis=1)
    repeated = sheet.columns[sheet.columns.duplicated()]
    if len(repeated):
        raise DataError(f"Several columns are named {repeated[0]!r}", "Rename all but one.")
    kind, id_columns = _kind_and_id_columns(sheet)
    if len(sheet) and not id_columns and names.SEAL not in sheet:
        raise DataError(
            "A review page saves the answers without the records' fields, so the rows need ids or "
            f"the column {names.SEAL} to identify them",
            "Name the id columns tuple_a and tuple_b, or draw the sheet with pdeval.sampling.draw.",
        )
    if kind == "candidates":
        # Put each drawn record's rows together, with its search last, however the sheet was sorted.
        drawn_record = pd.factorize(sheet["tuple_a"])[0]
        sheet = sheet.iloc[np.lexsort((sheet["tuple_b"].isna(), drawn_record))]
    if kind == "entities":
        sheet, draw = _in_order_of_draws(sheet)

    saved = {name: saved_ids(sheet[name]) for name in id_columns}
    saved |= {name: saved_design(sheet[name]) for name in _DESIGN_COLUMNS if name in sheet}
    asks = _asks(sheet, kind, saved)
    prefilled = _prefilled(sheet, kind, asks)
    records = _record_ids(saved, kind, id_columns)

    hidden = [*prefilled, *_hidden_columns(sheet, kind, id_columns, records)]
    paired, single = _shown_fields(sheet.drop(columns=hidden, errors="ignore"), kind)
    compared = [_compare(field, asks) for field in paired]
    if kind == "candidates":
        texts_a, texts_b = [field.a for field in paired], [field.b for field in paired]
        order, groups = order_candidates(sheet, texts_a, texts_b)
    else:
        order = np.arange(len(sheet))
        groups = draw if kind == "entities" else order

    seal = _first_seal(sheet)
    questions = _texts_or_blanks(sheet, "question")
    return {
        "kind": kind,
        "columns": list(saved),
        "idCount": len(id_columns),
        "rows": list(zip(*saved.values(), strict=True)),
        "asks": asks,
        "given": prefilled,
        "fields": [*(field.name for field in paired), *single],
        "pairedCount": len(paired),
        "values": list(zip(*compared, *single.values(), strict=True)),
        "records": records,
        "separator": ids.SOURCE_SEPARATOR,
        "order": order.tolist(),
        "groups": groups.tolist(),
        "isOneToOne": "one_to_one=True" in seal,
        "isLinkOnly": "link_only=True" in seal,
        "isWorklist": f":{WORKLIST}:" in seal,
        "cutLists": [row for row, question in enumerate(questions) if _CUT_LIST_WORDS in question],
    }


def _in_order_of_draws(sheet: pd.DataFrame) -> tuple[pd.DataFrame, Ints]:
    """Sort a sheet with draws of entities, and number the draws. Any other pairs come first."""
    seals = read_seals(sheet).reindex(range(len(sheet)))
    is_of_a_draw = seals["kind"] == ENTITIES
    # The seals hold the order of asking, however the sheet was sorted.
    keys = [
        seals["round"].where(is_of_a_draw, ""),
        seals["stratum"].where(is_of_a_draw, np.arange(len(seals))),
    ]
    draw = seals.groupby(keys).ngroup().to_numpy()
    order = np.lexsort((seals["item"], draw))
    return sheet.iloc[order], draw[order]


def _kind_and_id_columns(sheet: pd.DataFrame) -> tuple[str, list[str]]:
    """Return the kind of page, and the columns that identify a row, with any sources last."""
    if is_of_entities(sheet):
        return "entities", list(names.PAIRS[0])
    # On a sheet of pairs or items, "duplicates" may be the name of an ordinary field.
    has_searches = "duplicates" in sheet and not _SEAL_WITHOUT_SEARCHES.match(_first_seal(sheet))
    if has_searches and "tuple_id" in sheet:
        return "records", ["tuple_id"]
    if set(names.PAIRS[0]) <= set(sheet):
        return ("candidates" if has_searches else "pairs"), list(names.PAIRS[0])

    column_of = {names.usual(name): name for name in sheet}
    sources = [column_of[name] for name in _SOURCE_COLUMNS if name in column_of]
    for left, right in names.PAIRS:
        if left in column_of and right in column_of:
            return "pairs", [column_of[left], column_of[right], *sources]
    if "entity1" in column_of and "entity2" in column_of:
        present = [name for name in names.CORRESPONDENCE if name in column_of]
        return "correspondences", [column_of[name] for name in present]
    id_columns = [name for name in sheet if names.usual(name) in names.ID or name == "item"]
    return "items", (id_columns + sources if id_columns else [])


def _record_ids(saved: dict[str, list[Any]], kind: str, id_columns: list[str]) -> list[list[str]]:
    """Return the ids of each row's records, as ``source-__-id`` if the sources are given."""
    if kind in _KINDS_WITHOUT_RECORDS:
        return []
    sides = [saved[name] for name in id_columns[:2]]
    sources = {names.usual(name): saved[name] for name in id_columns[2:]}
    if set(names.SIDED_SOURCES) <= set(sources):
        for side, source_column in enumerate(names.SIDED_SOURCES):
            keys = zip(sources[source_column], sides[side], strict=True)
            sides[side] = [f"{source}{ids.SOURCE_SEPARATOR}{key}" for source, key in keys]
    return [[key for key in row if key is not None] for row in zip(*sides, strict=True)]


def _asks(sheet: pd.DataFrame, kind: str, saved: dict[str, list[Any]]) -> list[str]:
    if kind == "records":
        return ["search"] * len(sheet)
    if kind != "candidates":
        return ["tick"] * len(sheet)
    asks = []
    questions = _texts_or_blanks(sheet, "question")
    for candidate, question in zip(saved["tuple_b"], questions, strict=True):
        if candidate:
            asks.append("tick")
        else:
            asks.append("optional" if question.startswith(OPTIONAL_SEARCH) else "search")
    return asks


def _prefilled(sheet: pd.DataFrame, kind: str, asks: list[str]) -> dict[str, list[str]]:
    """Return the columns that the reviewer fills in, with what the sheet has in them already."""
    columns = {"correct": [""] * len(sheet)}
    if "correct" in sheet:
        answers = sheet["correct"].astype(object).where([ask == "tick" for ask in asks], None)
        answers = verdicts(answers, blank_ok=True)
        columns["correct"] = [ANSWER_WORDS.get(answer, "") for answer in answers]
    if kind in ("records", "candidates"):
        columns["duplicates"] = _texts_or_blanks(sheet, "duplicates")
    columns[names.NOTE] = _texts_or_blanks(sheet, names.NOTE)
    return columns


def _hidden_columns(
    sheet: pd.DataFrame, kind: str, id_columns: list[str], records: list[list[str]]
) -> list[str]:
    """Return the design's columns, and the columns that the page presents in its own way."""
    hidden = list(_DESIGN_COLUMNS)
    if kind == "candidates":
        hidden.append("question")
    if kind not in _KINDS_WITHOUT_RECORDS:
        hidden += id_columns[:2]
    ids_have_sources = records and records[0] and ids.SOURCE_SEPARATOR in str(records[0][0])
    if ids_have_sources:
        hidden += [
            name for name in sheet if names.usual(re.sub("_[ab]$", "", name)) in _SOURCE_COLUMNS
        ]
    return hidden


def _shown_fields(
    fields: pd.DataFrame, kind: str
) -> tuple[list[_PairedField], dict[str, list[str]]]:
    """Return the fields that both records have, and the texts of the others, without any score."""
    paired: list[_PairedField] = []
    single = list(fields)
    if kind in ("pairs", "candidates", "entities"):
        paired, single = _pair_up(fields)
        # A number that belongs to a pair, and to neither record, is a score by any name.
        single = [name for name in single if not pd.api.types.is_numeric_dtype(fields[name])]
    if kind != "records":
        single = [name for name in single if not _is_score(name)]
    if kind == "correspondences":
        rank = {"entity1": 0, "relation": 1, "entity2": 2}
        single.sort(key=lambda name: rank.get(names.usual(name) or "", len(rank)))
    return paired, {name: _stripped_texts(fields[name]) for name in single}


def _pair_up(fields: pd.DataFrame) -> tuple[list[_PairedField], list[str]]:
    """Return the fields that have a left and a right column, and the names of the other columns."""
    paired = []
    used = set()
    for left in fields:
        for pattern, replacement in _SIDE_PATTERNS:
            right = re.sub(pattern, replacement, left)
            if right == left or right not in fields:
                continue
            used |= {left, right}
            # Splink's term frequencies, such as tf_name_l, are the matcher's and not the record's.
            if not (left.startswith("tf_") and replacement == "_r"):
                name = re.sub(pattern, "", left)
                texts_a, texts_b = _stripped_texts(fields[left]), _stripped_texts(fields[right])
                paired.append(_PairedField(name, texts_a, texts_b))
    return paired, [name for name in fields if name not in used]


def _is_score(name: str) -> bool:
    return names.usual(name) in _MATCHER_COLUMNS or bool(_SCORE_NAME.search(name))


def _compare(field: _PairedField, asks: list[str]) -> list[str | list[list[str]]]:
    """Return a field's entry in `values` for each row. A search shows only the drawn record."""
    values: list[str | list[list[str]]] = []
    for a, b, ask in zip(field.a, field.b, asks, strict=True):
        if a == b or ask != "tick":
            values.append(a)
        else:
            # The texts are cut here, because JavaScript counts an emoji as two characters.
            spans_a, spans_b = differing(a, b)
            values.append([cut_at(a, spans_a), cut_at(b, spans_b)])
    return values


def _first_seal(sheet: pd.DataFrame) -> str:
    return "".join(_texts_or_blanks(sheet[:1], names.SEAL))


def _texts_or_blanks(sheet: pd.DataFrame, name: str) -> list[str]:
    return shown_texts(sheet[name]) if name in sheet else [""] * len(sheet)


def _stripped_texts(column: pd.Series) -> list[str]:
    return [text.strip() for text in shown_texts(column)]
