"""The section of a report that shows examples of false and missed links.

A false link is a pair of records that share a cluster but are different entities. A missed link
is a pair of records of one entity in different clusters. Each example shows the two records, one
above the other, with a caption that says why the pair went wrong.

The examples come as a table with a row for each pair. Beside ``tuple_a`` and ``tuple_b``, it has:

- ``score`` and ``cause``, a position in `CAUSES`, if the matcher's scores are known;
- ``size``, ``parts`` and ``wrong_pairs``, if the true clusters are known. For a false link, these
  count the records, the entities and the false links in its cluster. For a missed link, they
  count the records, the clusters and the missed links of its entity.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pdeval.analysis.matcher_scores import CAUSES
from pdeval.arrays import ids
from pdeval.inputs.records import Records, require_records, with_fields
from pdeval.io import names
from pdeval.report import wording
from pdeval.report.blocks import Block, Example, FieldPair, Section, Text
from pdeval.report.sections import Layout
from pdeval.report.wording import count, shortened, source_name

SHOWN_ERRORS = 5
_SHOWN_FIELDS = 30
_CAUSE_SENTENCES = {
    "scored too high": "The matcher gave this pair {}, enough to link it.",
    "joined through others": (
        "The matcher gave this pair {}, but other links or reviewers' decisions put the two "
        "records in one cluster."
    ),
    "never scored": (
        "This pair has no score: the matcher did not compare the two records, or kept no score."
    ),
    "outweighed": (
        "The matcher gave this pair {}, but a better link or a reviewer's decision kept the two "
        "records apart."
    ),
    "scored too low": "The matcher gave this pair {}, too little to link it.",
}


def errors_section(
    worst: list[pd.DataFrame],
    totals: Sequence[float],
    among: str,
    records: Records | None,
    layout: Layout,
    has_threshold: bool,
) -> Section:
    """Show the worst false links, and then the worst missed links.

    `worst` has a table of examples for each of the two kinds, and `totals` their full numbers.
    `among` is a phrase for where they were counted, such as " among the labelled pairs", or "".
    """
    if layout.hide_records:
        text = "This copy leaves out the examples, so that it shows no single record."
        return Section("The worst errors", [Text(text)])
    blocks: list[Block] = []
    records = _records_of_pairs(worst, records)
    for table, total, kind in zip(worst, totals, ("false", "missed"), strict=True):
        heading = f"{kind.capitalize()} links"
        if table.empty:
            blocks.append(Text(f"No {kind} link was found{among}.", heading))
            continue
        verb = "is" if total == 1 else "are"
        text = f"There {verb} {count(total, f'{kind} link')}{among}."
        if len(table) < total and "wrong_pairs" in table:
            groups = "clusters" if kind == "false" else "entities"
            text += (
                f" The examples are from the {groups} that have the most {kind} links, one from "
                "each."
            )
        elif len(table) < total:
            text += f" Here are {len(table)}."
        if records is not None and len(records.fields.columns):
            text += " Fields that differ are marked."
        blocks += [Text(text, heading), *examples(table, kind, records, has_threshold)]
    return Section("The worst errors", blocks)


def _records_of_pairs(tables: list[pd.DataFrame], records: Records | None) -> Records | None:
    """Keep the records that the tables name, so that millions of others are searched only once."""
    id_columns = [table[side] for table in tables if len(table) for side in ("tuple_a", "tuple_b")]
    if not id_columns or records is None or records.fields.columns.empty:
        return records
    records.require_distinct()
    wanted_ids = ids.as_ids(pd.concat(id_columns), "tuple_id")
    rows = np.unique(require_records(wanted_ids, records.tuple_ids))
    return Records(records.tuple_ids.take(rows), records.fields.take(rows))


def examples(
    table: pd.DataFrame, kind: str, records: Records | None, has_threshold: bool
) -> list[Example]:
    """Make a block for each pair in a table of examples. `kind` is "false" or "missed"."""
    # The columns are the two ids, and then each field twice: name_a, name_b, town_a, town_b, ...
    pairs = with_fields(table[["tuple_a", "tuple_b"]], records)
    field_names = [column.removesuffix("_a") for column in pairs.columns[2::2]]
    has_sources = ids.has_sources(ids.as_ids(pairs["tuple_a"], "tuple_a"))
    blocks = []
    for error, cells in zip(table.to_dict("records"), pairs.astype(object).to_numpy(), strict=True):
        id_a, id_b, *values = map(_as_text, cells)
        fields = [
            FieldPair(name, value_a, value_b, differs=value_a != value_b)
            for name, value_a, value_b in zip(field_names, values[::2], values[1::2], strict=True)
            # A source that is part of the id is shown with the id, and not a second time.
            if not (has_sources and names.usual(name) in names.SOURCE)
        ]
        caption = _caption(error, kind, has_threshold)
        if len(fields) > _SHOWN_FIELDS:
            caption += f" Only the first {_SHOWN_FIELDS} of {len(fields):,} fields are shown."
        shown_fields = [
            FieldPair(shortened(name), shortened(value_a), shortened(value_b), differs)
            for name, value_a, value_b, differs in (
                _id_fields(id_a, id_b, has_sources) + fields[:_SHOWN_FIELDS]
            )
        ]
        blocks.append(Example(caption, shown_fields))
    return blocks


def _id_fields(id_a: str, id_b: str, has_sources: bool) -> list[FieldPair]:
    """Show two ids. An id such as ``census-__-17`` is split into its source and the rest."""
    if not has_sources:
        return [FieldPair("id", id_a, id_b)]
    source_a, id_a = id_a.split(ids.SOURCE_SEPARATOR, 1)
    source_b, id_b = id_b.split(ids.SOURCE_SEPARATOR, 1)
    return [
        FieldPair("source", source_name(source_a), source_name(source_b)),
        FieldPair("id", id_a, id_b),
    ]


def _caption(error: dict[str, Any], kind: str, has_threshold: bool) -> str:
    sentences = []
    if "cause" in error:
        sentences.append(_cause_sentence(CAUSES[error["cause"]], error["score"], has_threshold))
    if error.get("wrong_pairs", 1) > 1:
        records = count(error["size"], "record")
        if kind == "false":
            context = f"Their cluster of {records} mixes {error['parts']:,} entities"
        else:
            context = f"Their entity's {records} lie in {error['parts']:,} clusters"
        sentences.append(f"{context}, which makes {count(error['wrong_pairs'], f'{kind} link')}.")
    if sentences:
        return " ".join(sentences)
    return "These are different entities." if kind == "false" else "These are one entity."


def _cause_sentence(cause: str, score: float, has_threshold: bool) -> str:
    score_text = "no score" if np.isnan(score) else f"a score of {wording.score(score)}"
    # Without a threshold, no score is known to be too high or too low.
    if not has_threshold and cause != "never scored":
        return f"The matcher gave this pair {score_text}."
    return _CAUSE_SENTENCES[cause].format(score_text)


def _as_text(value: object) -> str:
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return "(blank)"
    return str(value) or "(blank)"
