"""A Sphinx extension that writes the API reference from the docstrings and from ``--help``.

Each public name gets a page under the name that users type, such as ``df.dedup.evaluate``. Autodoc
would call that method by its class. Wherever a page shows such a name as code, it becomes a link.
"""

import argparse
import ast
import inspect
import itertools
import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from docutils import nodes
from manual_pages import GENERATED, write_pages
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.ext.napoleon import Config, NumpyDocstring

import pdeval
from pdeval.cli.parser import build_parser

_ACCESSORS = {
    "df.dedup": pdeval.DedupAccessor,
    "df.dedup.plot": pdeval.plot.PlotAccessor,
    "ddf.dedup": pdeval.DaskDedupAccessor,
}
# The pages of the first level, in order. An exported name that is not here is listed under pdeval.
_TOPICS = {
    "pdeval": pdeval,
    "pdeval.Study": pdeval.Study,
    "pdeval.Status": pdeval.Status,
    "pdeval.Audit": pdeval.Audit,
    **_ACCESSORS,
    "pdeval.plot": pdeval.plot,
    "pdeval.sampling": pdeval.sampling,
    "pdeval.alignments": pdeval.alignments,
    "pdeval.datasets": pdeval.datasets,
    "pdeval.schemas": pdeval.schemas,
    "pdeval.limits": pdeval.limits,
}
_TITLES = {"pdeval": "pdeval (functions and classes)", "ddf.dedup": "ddf.dedup (on Dask)"}
# These modules have no __all__, and their constants are found by their docstrings.
_EXPORTS = {pdeval.datasets: ["paper_example"], pdeval.schemas: [], pdeval.limits: []}
# These are for the package's own use, although their names do not start with an underscore.
_INTERNAL = {"pdeval.Audit.design", "pdeval.Status.problem_lines"}
# The manual's examples call their variables by these names.
_VARIABLES = {"study": "pdeval.Study", "audit": "pdeval.Audit", "result": "df"}
# In the style of parameters, an entry may describe several attributes at once.
_NAPOLEON = Config(
    napoleon_use_param=False,
    napoleon_use_rtype=False,
    napoleon_custom_sections=[("Attributes", "params_style")],
)
_NEVER_LINKED = nodes.reference, nodes.title, addnodes.pending_xref, addnodes.desc_signature


@dataclass(frozen=True)
class _Entry:
    """A public name, with the object behind it."""

    name: str
    value: Any

    @property
    def docstring(self) -> str:
        text = inspect.getdoc(self.value) or ""
        if not hasattr(self.value, "__path__"):
            return text
        # Between its summary and its examples, a package's docstring is a map for developers.
        return re.sub(r"(?s)\n\n.*?(?=\n\nExamples\n|\Z)", "", text, count=1)

    @property
    def signature(self) -> inspect.Signature:
        """The parameters without annotations, since the docstring gives their types in words."""
        try:
            parameters = inspect.signature(self.value).parameters.values()
        except (TypeError, ValueError):
            parameters = []
        return inspect.Signature(
            [one.replace(annotation=one.empty) for one in parameters if one.name != "self"]
        )

    @cached_property
    def members(self) -> list["_Entry"]:
        """The names within a module or a class that have pages of their own."""
        if inspect.ismodule(self.value):
            names = _EXPORTS.get(self.value, getattr(self.value, "__all__", []))
            found = {name: getattr(self.value, name) for name in names}
        elif inspect.isclass(self.value):
            found = {
                name: value
                for name, value in inspect.getmembers(self.value)
                if (inspect.isfunction(value) or isinstance(value, property)) and value.__doc__
            }
        else:
            found = {}
        return [
            _Entry(f"{self.name}.{name}", value)
            for name, value in sorted(found.items(), key=lambda item: item[0].lower())
            if not name.startswith("_")
            and f"{self.name}.{name}" not in {*_TOPICS, *_INTERNAL}
            and value not in _ACCESSORS.values()
        ]

    @property
    def page(self) -> str:
        """The document's name. Some file systems cannot tell ``Estimate`` from ``estimate``."""
        if self.name in _TOPICS:
            return f"generated/api/{list(_TOPICS).index(self.name):02}-{self.name}"
        return f"generated/api/names/{self.name}{'-class' * inspect.isclass(self.value)}"


@cache
def _entries() -> dict[str, _Entry]:
    def walk(entry: _Entry) -> Iterator[_Entry]:
        yield entry
        for member in entry.members:
            yield from walk(member)

    return {entry.name: entry for topic in _TOPICS.items() for entry in walk(_Entry(*topic))}


def _heading(title: str, underline: str = "=") -> str:
    return f"{title}\n{underline * len(title)}\n\n"


def _directive(opening: str, body: str) -> str:
    return f".. {opening}\n{textwrap.indent(body, '   ')}\n\n"


def _constants(entry: _Entry) -> Iterator[str]:
    """Describe each assignment in a module that is followed by a docstring."""
    for statement, following in itertools.pairwise(ast.parse(inspect.getsource(entry.value)).body):
        if isinstance(statement, ast.Assign | ast.AnnAssign) and isinstance(following, ast.Expr):
            name = ast.unparse(getattr(statement, "target", None) or statement.targets[0])
            value = getattr(entry.value, name)
            shown = f":value: {value:_}\n" if isinstance(value, int) else ""
            text = inspect.cleandoc(ast.literal_eval(following.value))
            yield _directive(f"py:data:: {entry.name}.{name}", f"{shown}\n{text}")


def _page(entry: _Entry) -> str:
    text = _heading(_TITLES.get(entry.name, entry.name))
    description = str(NumpyDocstring(entry.docstring, _NAPOLEON)).replace(" -- ", " \N{EN DASH} ")
    if inspect.ismodule(entry.value):
        text += f"{description}\n\n" + "".join(_constants(entry) if entry.value in _EXPORTS else [])
    elif entry.name in _ACCESSORS:
        text += f"{description}\n\n"
    elif isinstance(entry.value, property):
        text += _directive(f"py:property:: {entry.name}", f"\n{description}")
    else:
        kind = "class" if inspect.isclass(entry.value) else "function"
        text += _directive(f"py:{kind}:: {entry.name}{entry.signature}", f"\n{description}")
    if not entry.members:
        return text
    links, rows = [], []
    for member in entry.members:
        short_name = member.name.rpartition(".")[2]
        summary = " ".join(member.docstring.partition("\n\n")[0].split())
        links.append(f"{short_name} </{member.page}>")
        rows.append(f"* - :doc:`{links[-1]}`\n  - {summary}")
    text += _directive("list-table::", "\n".join([":widths: auto", "", *rows]))
    return text + _directive("toctree::", "\n".join([":hidden:", "", *links]))


def _command_line_page() -> str:
    parser = build_parser()
    [commands] = (one for one in parser._actions if isinstance(one, argparse._SubParsersAction))
    text = _heading("Command line options")
    text += "This page shows what ``--help`` prints for each command.\n\n"
    for name, command in commands.choices.items():
        text += _heading(f"pdeval {name}", "-")
        text += _directive("code-block:: text", f"\n{command.format_help()}")
    return text


def _generate(app: Sphinx) -> None:
    pages = {GENERATED.parent / f"{one.page}.rst": _page(one) for one in _entries().values()}
    pages[GENERATED / "command-line.rst"] = _command_line_page()
    write_pages(pages, replacing=list(GENERATED.glob("**/*.rst")))


def _meant_by(code: str, context: _Entry | None) -> _Entry | None:
    """Return the public name that some code stands for, in a guide or on the page of `context`."""
    code = re.sub(r"\([^()]*\)$", "", code)
    candidates = [code, f"pdeval.{code}", f"df.{code}"]
    variable, _, attribute = code.partition(".")
    if variable in _VARIABLES:
        candidates.append(f"{_VARIABLES[variable]}.{attribute}")
    if context is not None:
        if code in context.signature.parameters:
            return None
        owner = context.name if context.members else context.name.rpartition(".")[0]
        # A bare word, such as "pairs", is more often a column or a parameter than a method.
        if "_" in code:
            candidates.insert(0, f"{owner}.{code}")
    entry = next(filter(None, map(_entries().get, candidates)), None)
    # Alone, the word "plot" is the extra, and "pdeval" is the command.
    is_ambiguous = entry is not None and inspect.ismodule(entry.value) and "." not in code
    return None if is_ambiguous or entry is context else entry


def _link_names(app: Sphinx, doctree: nodes.document) -> None:
    docname = app.env.docname
    context = next((entry for entry in _entries().values() if entry.page == docname), None)
    for code in list(doctree.findall(nodes.literal)):
        entry = (
            None if isinstance(code.parent, _NEVER_LINKED) else _meant_by(code.astext(), context)
        )
        if entry is not None:
            link = nodes.reference("", "", code.deepcopy(), internal=True)
            link["refuri"] = app.builder.get_relative_uri(docname, entry.page)
            code.replace_self(link)


def setup(app: Sphinx) -> dict[str, bool]:
    """Register the extension."""
    app.connect("builder-inited", _generate)
    app.connect("doctree-read", _link_names)
    return {"parallel_read_safe": True}
