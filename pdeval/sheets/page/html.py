"""Assembling a review sheet into one HTML file, which needs no server and loads nothing.

The file is the template files/page.html, with three things inlined: the style sheet, the scripts,
and the sheet as JSON (see content.py). A content security policy lets only this style and these
scripts run, so the records cannot leave the page.

A page holds only the answers that were filled in when it was written. What a reviewer answers is
kept in the browser's storage, and then downloaded as a separate JSON file.
"""

import base64
import hashlib
import json
import re
from collections import Counter
from importlib import resources
from pathlib import Path
from string import Template
from typing import Any

import pandas as pd

from pdeval.io import names
from pdeval.sheets.page.content import content_of

# Pages of earlier releases are recognised and read by these two, so they may not change.
_GENERATOR_TAG = b'<meta name="generator" content="pdeval review page">'
_CONTENT_TAG = re.compile(rb'<script type="application/json" id="sheet">(.*?)</script>', re.DOTALL)
# The generator tag lies within this many bytes of the start of a page.
_HEAD_BYTES = 1024
# Each script imports only from those before it. So without their imports, and concatenated in this
# order, they are one module.
_SCRIPTS = [
    "sheet.js",
    "storage.js",
    "answers.js",
    "answer_files.js",
    "typed_ids.js",
    "conflicts.js",
    "navigation.js",
    "dom.js",
    "card.js",
    "candidates.js",
    "view.js",
    "saving.js",
    "actions.js",
    "finder.js",
    "main.js",
]
_IMPORT = re.compile(r"^import [^;]*;\n", re.MULTILINE)


def as_page(sheet: pd.DataFrame, path: Path) -> bytes:
    """Return a sheet as an HTML file. Raise an error if it would overwrite work at `path`."""
    content = content_of(sheet)
    _refuse_overwriting_work(content, path)
    return render_page(content, path.stem, place=str(path.resolve()))


def render_page(content: dict[str, Any], stem: str, place: str) -> bytes:
    """Return the HTML file for some content. Pages of one `place` and rows share their answers."""
    content = content | {"stem": stem, "key": _storage_key(content, place)}
    content_json = json.dumps(content, ensure_ascii=False, separators=(",", ":"))

    script = "".join(_IMPORT.sub("", _read_source(name)) for name in _SCRIPTS)
    style = _read_source("page.css")
    policy = (
        f"default-src 'none'; script-src {_policy_hash(script)}; style-src {_policy_hash(style)}; "
        "base-uri 'none'; form-action 'none'"
    )
    page = Template(_read_source("page.html")).substitute(
        policy=policy,
        style=f"<style>{style}</style>",
        script=f'<script type="module">{script}</script>',
        # Without a literal <, no record's text can end the element or open a comment in it.
        content=content_json.replace("<", r"\u003c"),
    )
    return page.encode(errors="backslashreplace")


def is_review_page(path: Path) -> bool:
    """Tell whether `as_page` made the file."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _GENERATOR_TAG in file.read(_HEAD_BYTES)


def _read_source(name: str) -> str:
    return (resources.files(__package__) / "files" / name).read_text(encoding="utf-8")


def _policy_hash(source: str) -> str:
    """Return the expression by which a content security policy allows an inline script or style."""
    digest = hashlib.sha256(source.encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"


def _storage_key(content: dict[str, Any], place: str) -> str:
    """Return the key under which the browser stores the page's answers.

    The same rows, written to the same place again, get the same key, and so keep their answers.
    """
    # Without a seal, only the fields tell apart two tables whose ids both count from 1.
    fields = None if names.SEAL in content["columns"] else content["values"]
    identity = json.dumps([place, content["columns"], content["rows"], fields])
    return hashlib.sha256(identity.encode()).hexdigest()[:16]


def _refuse_overwriting_work(content: dict[str, Any], path: Path) -> None:
    """Raise FileExistsError unless the file is empty, or a page whose answers `content` has too."""
    if not path.is_file() or path.stat().st_size == 0:
        return
    refusal = f"{path} may hold answers. Choose another name."
    if not is_review_page(path):
        raise FileExistsError(f"{refusal} (It is not a review page)")
    try:
        old_content = json.loads(_CONTENT_TAG.findall(path.read_bytes())[0])
        old_cells = _filled_cells(old_content)
    except (ValueError, LookupError, TypeError):
        raise FileExistsError(f"{refusal} (It is a damaged review page)") from None
    lost = list(old_cells - _filled_cells(content))
    if lost:
        _, column, _ = lost[-1]
        raise FileExistsError(
            f"{path} holds answers or other work that the new sheet lacks. Of the entries in that "
            f"file, {len(lost):,} would be lost, such as a cell under {column!r}. Choose another "
            "name."
        )


def _filled_cells(content: dict[str, Any]) -> Counter[tuple[tuple[Any, ...], str, str]]:
    """Count the answers and notes of a page, each as (its row's key, its column, its text)."""
    # A row's key is its ids or, if it has none, all its cells, which then include the seal.
    key_length = content["idCount"] or None
    return Counter(
        (tuple(row[:key_length]), column, text)
        for column, texts in content["given"].items()
        for row, text in zip(content["rows"], texts, strict=True)
        if text
    )
