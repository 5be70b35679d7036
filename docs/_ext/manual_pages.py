"""A Sphinx extension that turns the repository's Markdown and notebooks into the site's pages.

The pages are written to be read in the repository, so they hold no Sphinx markup. This extension
adds what a site needs: the files from outside docs/, the navigation, and links that follow both.
"""

import os
import re
from pathlib import Path

from sphinx.application import Sphinx

DOCS = Path(__file__).resolve().parents[1]
ROOT = DOCS.parent
GENERATED = DOCS / "generated"

# For each file from outside docs/, the place that it takes among the site's sources.
_PLACES = {
    ROOT / "README.md": DOCS / "index.md",
    ROOT / "CHANGELOG.md": GENERATED / "changelog.md",
    ROOT / "LICENSE": GENERATED / "license.md",
    ROOT / "notebooks": GENERATED / "notebooks.md",
    **{path: GENERATED / "notebooks" / path.name for path in ROOT.glob("notebooks/*.ipynb")},
}
_ORIGINS = {place: origin for origin, place in _PLACES.items()}
_RELATIVE_LINK = re.compile(r"\[(?P<text>[^][]*)\]\((?P<path>[\w./-]+)(?P<anchor>#[^)]*)?\)")


def write_pages(pages: dict[Path, str], replacing: list[Path]) -> None:
    """Write the pages that changed, and remove the files in `replacing` that are not among them."""
    for stale in set(replacing) - set(pages):
        stale.unlink()
    for path, text in pages.items():
        if not path.is_file() or _read(path) != text:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")


def _read(path: Path) -> str:
    return path.read_text(encoding="utf-8")


def _toctree(pages: list[str], *options: str) -> str:
    entries = [f"/{page}" for page in pages]
    return "\n".join(
        ["", "```{toctree}", ":glob:", ":maxdepth: 1", *options, "", *entries, "```\n"]
    )


def _section_page(title: str) -> str:
    return f"generated/{title.lower().replace(' ', '-')}"


def _generate(app: Sphinx) -> None:
    """Copy the changelog, the licence and the notebooks, and write each section's list of pages."""
    pages = {
        place: _read(origin)
        for origin, place in _PLACES.items()
        if origin.is_file() and GENERATED in place.parents
    }
    pages[GENERATED / "license.md"] = f"# Licence\n\n```text\n{_read(ROOT / 'LICENSE')}```\n"
    for title, groups in app.config.navigation.items():
        lists = [
            _toctree(group, *([f":caption: {caption}"] if caption else []))
            for caption, group in groups.items()
        ]
        pages[DOCS / f"{_section_page(title)}.md"] = f"# {title}\n" + "".join(lists)
    write_pages(pages, replacing=[*GENERATED.glob("*.md"), *GENERATED.glob("notebooks/*.ipynb")])


def _adapt(app: Sphinx, docname: str, source: list[str]) -> None:
    """Put the README on the front page, and point each relative link at its target's place."""
    page = Path(app.env.doc2path(docname)).resolve()
    origin = _ORIGINS.get(page, page)
    if docname == "index":
        app.env.note_dependency(origin)
        sections = [_section_page(title) for title in app.config.navigation]
        source[0] = _read(origin) + _toctree(sections, ":hidden:")

    def moved(link: re.Match[str]) -> str:
        target = (origin.parent / link["path"]).resolve()
        if not target.exists():
            return link[0]
        target = _PLACES.get(target, target)
        # The site has no place for a folder, or for other Markdown. Other files become downloads.
        if target.is_dir() or (target.suffix == ".md" and DOCS not in target.parents):
            return link["text"]
        path = Path(os.path.relpath(target, page.parent)).as_posix()
        return f"[{link['text']}]({path}{link['anchor'] or ''})"

    source[0] = _RELATIVE_LINK.sub(moved, source[0])


def setup(app: Sphinx) -> dict[str, bool]:
    """Register the extension."""
    app.add_config_value("navigation", {}, "env")
    app.connect("builder-inited", _generate)
    app.connect("source-read", _adapt)
    return {"parallel_read_safe": True}
