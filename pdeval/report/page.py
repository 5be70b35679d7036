"""A finished report, which can be saved as one web page, printed, or shown in a notebook.

The page is rendered from the template report.html. Its style and charts are inside it, so it loads
nothing and can be sent as a single file.
"""

import datetime
import html
import re
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path

from pdeval.errors import DataError, require
from pdeval.io.files import FilePath, refuse_input_as_output, replacing
from pdeval.io.tables import SUFFIXES
from pdeval.report.blocks import Figure, Section
from pdeval.sheets.page.html import is_review_page
from pdeval.version import __version__

TITLE = "Quality of record matching"
# These are written as escapes. Control characters in a user's data would be invisible, and the
# marks that set the direction of writing could reorder the text around them.
_INVISIBLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# If a figure's name and value are this wide together, `print` puts its meaning on the next line.
_WIDE_FIGURE = 30


@dataclass(frozen=True, repr=False)
class Report:
    """A report on a result's quality, as ``df.dedup.report`` and `Audit.report` return it.

    A notebook shows the report as the web page, ``print`` gives its main figures in a few lines,
    and `save` writes it to a file.

    Examples
    --------
    >>> import pdeval
    >>> _, gold = pdeval.datasets.paper_example()
    >>> gold.dedup.report(gold).html.startswith("<!doctype html>")
    True
    """

    title: str
    subject: str  # The first paragraph, on what was scored.
    figures: Sequence[Figure]  # The headline numbers.
    limits: Sequence[str]  # What those numbers leave out.
    sections: Sequence[Section]
    inputs: Mapping[str, str]  # The files that were read, for the last section.
    method: Mapping[str, str]  # The options that were used, for the last section.
    notice: str = ""  # A warning above the title, such as that the figures are provisional.
    date: datetime.date = field(default_factory=datetime.date.today)

    @property
    def html(self) -> str:
        """The whole web page, as HTML text."""
        jinja2 = require("jinja2", "plot")
        environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
        template = resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8")
        page = environment.from_string(template).render(report=self, version=__version__)
        page = _INVISIBLE.sub(lambda match: ascii(match[0]).strip("'"), page)
        # A user's text may hold lone surrogates, which UTF-8 cannot encode.
        return page.encode(errors="backslashreplace").decode()

    def save(self, path: FilePath) -> None:
        """Write the web page to `path`. An existing file is replaced only by a complete page.

        Examples
        --------
        >>> import pathlib, tempfile, pdeval
        >>> _, gold = pdeval.datasets.paper_example()
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     gold.dedup.report(gold).save(pathlib.Path(folder, "report.html"))
        """
        check_path(path)
        content = self.html.encode()
        with replacing(path) as file:
            file.write(content)

    def __repr__(self) -> str:
        values = [
            f"{figure.value} ({figure.interval})" if figure.interval else figure.value
            for figure in self.figures
        ]
        name_width = max(len(figure.name) for figure in self.figures)
        value_width = max(len(value) for value in values)
        gap = "  " if name_width + value_width < _WIDE_FIGURE else "\n    "
        rows = [
            f"{figure.name:{name_width}}  {value:>{value_width}}{gap}{figure.meaning}"
            for figure, value in zip(self.figures, values, strict=True)
        ]
        notice = [self.notice, ""] if self.notice else []
        return "\n".join([*notice, *rows, "", textwrap.fill(self.subject, 100)])

    def _repr_html_(self) -> str:
        # An iframe keeps the page's style and the notebook's apart.
        return (
            f'<iframe sandbox title="Report" srcdoc="{html.escape(self.html)}" '
            'style="width: 100%; height: 48rem; border: 1px solid #ccc"></iframe>'
        )


def check_path(path: FilePath | None, inputs: Iterable[object] = ()) -> None:
    """Refuse to write a page over one of its inputs, or where a table or a filled sheet may be.

    Callers do this before the slow work, so it also checks that the plotting extra is installed.
    """
    require("matplotlib", "plot")
    require("jinja2", "plot")
    if path is None:
        return
    file = Path(path).expanduser()
    if file.suffix.lower() in SUFFIXES:
        raise DataError(
            f"A report is a web page, and {path} names a table", "Choose a name that ends in .html."
        )
    refuse_input_as_output(path, inputs)
    if is_review_page(file):
        raise DataError(f"{path} is a review page, which may hold answers", "Choose another name.")
    if file.suffix.lower() not in (".html", ".htm") and file.is_file() and file.stat().st_size:
        raise DataError(
            f"A report is a web page, and would replace {path}", "Choose a name that ends in .html."
        )
