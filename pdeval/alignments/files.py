"""Reads an ontology alignment from a file: the Alignment format here, and SSSOM in sssom.py.

The Alignment format is RDF/XML, with a ``Cell`` for each correspondence between two entities::

    <Cell>
      <entity1 rdf:resource="http://a#Paper"/> <entity2 rdf:resource="http://b#Article"/>
      <relation>=</relation> <measure>0.9</measure>
    </Cell>

Its extension EDOAL nests the entity, as in ``<entity1><Class rdf:about="..."/></entity1>``. That
element may in turn hold a complex expression, such as the union of two classes.
"""

import re
from pathlib import Path
from typing import Any
from urllib.parse import urljoin

import pandas as pd
from lxml import etree

from pdeval import limits
from pdeval.alignments import sssom
from pdeval.errors import DataError
from pdeval.io import names, text
from pdeval.io.files import FilePath, reading
from pdeval.io.numbers import numbers

# The columns that identify a correspondence: entity1, entity2 and relation.
KEY = list(names.CORRESPONDENCE)
_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_URL_SCHEME = re.compile(r"\s*[A-Za-z][\w+.-]*:")


def read(path: FilePath, *, skip_complex: bool = False) -> pd.DataFrame:
    """Read an alignment. Nothing that the file refers to is fetched.

    A correspondence that is listed several times is returned once, with its highest confidence.
    SSSOM rows that are negated, or that say ``sssom:NoTermFound``, are left out. Entities and
    relations are spelled as in the file, once any ``xml:base`` is applied. A cell with no relation
    gets the relation ``=``. A literal in SSSOM is returned as its label in double quotes.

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
        ``attrs["curie_map"]`` holds the prefixes of SSSOM, which `score` expands.

    Examples
    --------
    >>> import pdeval
    >>> pdeval.alignments.read("data/reference.sssom.tsv").shape
    (4, 4)
    """
    with reading(path) as file:
        is_sssom = Path(file.name.lower().removesuffix(".gz")).suffix in (".tsv", ".csv", ".txt")
        table = sssom.read(file) if is_sssom else _read_rdf(file, skip_complex)
        incomplete = table.loc[table[KEY].isna().any(axis=1), KEY]
        if len(incomplete):
            rule = "A correspondence needs two entities and a relation"
            offenders = pd.MultiIndex.from_frame(incomplete)
            raise DataError(rule, "Complete or remove these rows.", noun="row", offenders=offenders)
        table = table.assign(confidence=numbers(table["confidence"]))
    repeats = table.astype(dict.fromkeys(KEY, str)).groupby(KEY, sort=False, as_index=False)
    distinct = repeats["confidence"].max()
    distinct.attrs = table.attrs
    return distinct


def _read_rdf(path: Path, skip_complex: bool) -> pd.DataFrame:
    # libxml2 expands the XML entities defined in the file, and stops if they grow too large.
    parser = etree.XMLParser(resolve_entities="internal", no_network=True, load_dtd=False)
    try:
        root = etree.fromstring(text.read_bytes(path, limits.XML_BYTES), parser)
    except etree.XMLSyntaxError as error:
        raise DataError(
            f"It cannot be read as XML: {error.msg}",
            "If it is an SSSOM file, give it the ending .tsv. If it is XML, note that pdeval never "
            "fetches external entities, and limits how far entities may expand.",
        ) from None
    if next(root.iter("{*}Alignment"), None) is None:
        raise DataError("It has no Alignment element, so it is not in the Alignment format")
    rows = []
    complex_lines = []
    # {*} matches any XML namespace, since tools disagree about the format's own.
    for cell in root.iter("{*}Cell"):
        entity1, entity2 = cell.find("{*}entity1"), cell.find("{*}entity2")
        if _is_complex(entity1) or _is_complex(entity2):
            complex_lines.append(cell.sourceline)
            continue
        relation = (cell.findtext("{*}relation") or "").strip() or "="
        rows.append([_iri(entity1), _iri(entity2), relation, cell.findtext("{*}measure")])
    if complex_lines and not skip_complex:
        raise DataError(
            "Correspondences between complex EDOAL expressions cannot be compared as written",
            f"Pass skip_complex=True to read the other {len(rows):,}.",
            noun="line",
            offenders=complex_lines,
        )
    return pd.DataFrame(rows, columns=[*KEY, "confidence"], dtype=object)


def _is_complex(entity: Any) -> bool:
    """Tell whether an entity's element has grandchildren, as only an EDOAL expression does."""
    return entity is not None and entity.find("*/*") is not None


def _iri(entity: Any) -> str | None:
    """Return the IRI in an ``entity1`` or ``entity2`` element, or None if it has none."""
    if entity is None:
        return None
    nested = entity.find("*")
    if nested is None:
        iri, base = entity.get(f"{_RDF}resource"), entity.base
    else:
        iri, base = nested.get(f"{_RDF}about"), nested.base
    is_relative = iri is not None and not _URL_SCHEME.match(iri)
    if not (is_relative and base):
        return (iri or entity.text or "").strip() or None
    # The fragment is added by hand: urljoin ignores a base such as urn:x, and drops a bare #.
    address, hash_mark, fragment = iri.strip().partition("#")
    return urljoin(base.partition("#")[0], address) + hash_mark + fragment
