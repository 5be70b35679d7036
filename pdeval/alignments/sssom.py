"""Reads SSSOM, the Simple Standard for Sharing Ontological Mappings.

A file is a table with a row for each mapping, below a block of YAML whose lines start with #::

    # curie_map:
    #   a: http://example.org/a#
    #   b: http://example.org/b#
    subject_id   predicate_id      object_id   confidence
    a:Paper      skos:exactMatch   b:Article   0.9

Such files often pass through a spreadsheet, which pads and quotes the lines of YAML.
"""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml

from pdeval.errors import DataError
from pdeval.io import cells, delimited, names, text

# The lines before the header that are blank, or start with # or "#. A # further down is data.
_METADATA_LINES = re.compile(r'(?:(?:"?#[^\r\n]*|[ \t]*)(?:\r\n?|\n))*')


def read(path: Path) -> pd.DataFrame:
    """Return ``entity1, entity2, relation, confidence``, with the file's prefixes in ``attrs``."""
    metadata, table = _split_file(path)
    subjects = _entities(table, "subject", _metadata_entry(metadata, "subject_type"))
    objects = _entities(table, "object", _metadata_entry(metadata, "object_type"))
    predicates = _text_column(table, "predicate_id", required=True)
    mappings = pd.concat([subjects, objects, predicates], axis=1, keys=list(names.CORRESPONDENCE))

    is_stated = ~_is_negated(table) & ~mappings.isin(["sssom:NoTermFound"]).any(axis=1)
    mappings = mappings.assign(confidence=table.get("confidence", np.nan))[is_stated]
    prefixes = _metadata_entry(metadata, "curie_map") or {}
    if not isinstance(prefixes, dict) or not all(isinstance(iri, str) for iri in prefixes.values()):
        raise DataError("Its curie_map is not a mapping", "Give each line a prefix and an IRI.")
    mappings.attrs["curie_map"] = prefixes
    return mappings


def _split_file(path: Path) -> tuple[str, pd.DataFrame]:
    """Return the file's metadata as plain YAML, and its table."""
    content = text.read_utf8(path).decode()
    header_start = _METADATA_LINES.match(content).end()  # type: ignore[union-attr]
    metadata_lines = content[:header_start].splitlines()
    body = content[header_start:]
    # Blank lines in the place of the metadata keep the line numbers in error messages true.
    blank_lines = "\n" * len(metadata_lines)
    table = cells.typed(delimited.split_cells((blank_lines + body).encode()))

    # A spreadsheet pads each line with empty cells. Where tabs separate them, a comma is YAML's.
    header = body.partition("\n")[0]
    padding = "\t " if "\t" in header else "\t,; "
    yaml_lines = []
    for padded_line in metadata_lines:
        line = padded_line.rstrip(padding)
        if line.startswith('"'):
            line = line[1:-1].replace('""', '"')
        line = line[1:]  # This drops the leading #. A second # starts a comment.
        if line.strip() and not line.strip().startswith("#"):
            yaml_lines.append(f"{line}\n")
    return "".join(yaml_lines), table


def _metadata_entry(metadata: str, key: str) -> Any:
    """Parse one entry alone, so that a stray quote in a title does not make the file unreadable."""
    key_line = rf"""^(?P<indent> *)["']?{key}["']? *:.*\n"""
    # A further line of the entry is indented more deeply, or closes a brace. Lines that have no
    # colon, and so cannot be the next key, may come before it.
    further_line = r"(?:[^:\n]*\n)*?(?P=indent)[ }].*\n"
    entry = re.search(f"{key_line}(?:{further_line})*", metadata, re.MULTILINE)
    if entry is None:
        return None
    try:
        return yaml.load(entry[0], yaml.BaseLoader)[key]
    except (yaml.YAMLError, KeyError, TypeError):
        raise DataError(
            f"Its {key} is not valid YAML",
            "Correct those lines of the header. A comment among them needs a second #.",
        ) from None


def _entities(table: pd.DataFrame, side: str, default_type: Any) -> pd.Series:
    """Return the ids of the subjects or objects. A literal has none, and gets its quoted label."""
    is_literal = _text_column(table, f"{side}_type").fillna(str(default_type)) == "rdfs literal"
    ids = _text_column(table, f"{side}_id", required=not is_literal.all())
    return ids.mask(is_literal, '"' + _text_column(table, f"{side}_label") + '"')


def _is_negated(table: pd.DataFrame) -> pd.Series:
    """Mark the rows that say that their mapping does not hold."""
    modifier = _text_column(table, "predicate_modifier").fillna("").str.lower()
    invalid = modifier[~modifier.isin(["", "not"])]
    if len(invalid):
        raise DataError(
            "predicate_modifier must be Not or blank",
            "Correct these cells.",
            noun="row",
            offenders=invalid.unique(),
            count=len(invalid),
        )
    return modifier == "not"


def _text_column(table: pd.DataFrame, column: str, required: bool = False) -> pd.Series:
    """Return a column as stripped text. An optional column that is absent is all missing."""
    if required and column not in table:
        raise DataError(f"SSSOM needs the column {column}, and it has {list(table.columns)}")
    return table.reindex(columns=[column])[column].astype("string").str.strip()
