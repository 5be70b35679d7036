"""Ontology alignments in the Alignment format (RDF/XML) and in SSSOM (TSV)."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lxml import etree

from pdeval import limits
from pdeval.errors import DataError
from pdeval.io import cells, names, text
from pdeval.io.files import FilePath, reading

KEY = list(names.CORRESPONDENCE)
_SSSOM_KEY = ["subject_id", "object_id", "predicate_id"]
_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_METADATA = re.compile(r'\A(?:(?:"?#[^\r\n]*|[ \t]*)(?:\r\n?|\n))*')


def read(path: FilePath, *, skip_complex: bool = False) -> pd.DataFrame:
    """Read an alignment. Nothing that the file refers to is fetched.

    A correspondence that is listed several times is returned once, with its highest confidence.
    SSSOM rows that are negated, or that say ``sssom:NoTermFound``, are no correspondences.
    Entities and relations are spelled as in the file.

    Parameters
    ----------
    path : str or path-like
        SSSOM if it ends in ``.tsv``, ``.csv`` or ``.txt``, and otherwise the Alignment format.
        It may end in ``.gz`` as well.
    skip_complex : bool, default False
        Leave out correspondences between EDOAL expressions. By default they are an error, since
        equal expressions can be written in different ways.

    Returns
    -------
    pandas.DataFrame
        Columns ``entity1, entity2, relation, confidence``; NaN where no confidence is given.

    Examples
    --------
    >>> import pdeval
    >>> pdeval.alignments.read("data/reference.sssom.tsv").shape
    (4, 4)
    """
    with reading(path) as file:
        is_table = Path(file.name.lower().removesuffix(".gz")).suffix in (".tsv", ".csv", ".txt")
        table = _read_sssom(file) if is_table else _read_rdf(file, skip_complex)
        if len(blank := np.flatnonzero(table[KEY].isna().any(axis=1))):
            rule = "A correspondence needs two entities and a relation"
            shown = pd.MultiIndex.from_frame(table[KEY].iloc[blank])
            raise DataError(rule, "Complete or remove them.", noun="row", offenders=shown)
        table = table.assign(confidence=cells.numbers(table["confidence"]))
    table = table.astype(dict.fromkeys(KEY, str))
    return table.groupby(KEY, sort=False, as_index=False)["confidence"].max()


def _read_sssom(path: Path) -> pd.DataFrame:
    # Only the lines above the header are metadata: a # further down is data.
    table = cells.typed(text.split_cells(_METADATA.sub("", text.read_text(path))))
    if absent := [name for name in _SSSOM_KEY if name not in table]:
        raise DataError(f"SSSOM needs the columns {absent}, and it has {list(table.columns)}")
    words = table.reindex(columns=[*_SSSOM_KEY, "predicate_modifier"]).astype("string")
    words = words.apply(lambda column: column.str.strip())
    modifier = words.pop("predicate_modifier").fillna("").str.lower()
    if len(odd := modifier[~modifier.isin(["", "not"])]):
        rule = "predicate_modifier must be Not or blank"
        raise DataError(
            rule, "Correct these cells.", noun="row", offenders=odd.unique(), count=len(odd)
        )
    stated = (modifier == "") & ~words.isin(["sssom:NoTermFound"]).any(axis=1)
    return words.set_axis(KEY, axis=1).assign(confidence=table.get("confidence", np.nan))[stated]


def _read_rdf(path: Path, skip_complex: bool) -> pd.DataFrame:
    # libxml2 expands the file's own entities, and stops if they swell it.
    parser = etree.XMLParser(resolve_entities="internal", no_network=True, load_dtd=False)
    try:
        root = etree.fromstring(text.read_bytes(path, limits.XML_BYTES), parser)
    except etree.XMLSyntaxError as error:
        raise DataError(
            f"It cannot be read as XML: {error.msg}",
            "External entities are never fetched, and entity expansion is limited. An SSSOM file "
            "needs the ending .tsv.",
        ) from None
    if next(root.iter("{*}Alignment"), None) is None:
        raise DataError("It has no Alignment element, so it is not in the Alignment format")
    rows, complex_lines = [], []
    for cell in root.iter("{*}Cell"):
        ends = [cell.find(f"{{*}}{name}") for name in KEY[:2]]
        if any(end is not None and len(end.findall("*/*")) for end in ends):
            complex_lines.append(cell.sourceline)
        else:
            relation, measure = (cell.findtext(f"{{*}}{name}") for name in ("relation", "measure"))
            rows.append([*map(_entity, ends), (relation or "").strip() or None, measure])
    if complex_lines and not skip_complex:
        raise DataError(
            "Correspondences between complex EDOAL expressions cannot be compared as written",
            f"Pass skip_complex=True to read the other {len(rows):,}.",
            noun="line",
            offenders=complex_lines,
        )
    return pd.DataFrame(rows, columns=[*KEY, "confidence"], dtype=object)


def _entity(end: Any) -> str | None:
    if end is None:
        return None
    named = end.find("*")
    iri = end.get(f"{_RDF}resource") if named is None else named.get(f"{_RDF}about")
    return (iri or end.text or "").strip() or None
