"""What a page is made of. All values are plain text, which the template escapes."""

import base64
import io
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pdeval import progress
from pdeval.errors import require

_PICTURE_SIZE, _DOTS_PER_INCH = (7.0, 3.4), 160


@dataclass(frozen=True)
class Figure:
    """One number of the answer."""

    name: str
    value: str
    meaning: str
    interval: str = ""


@dataclass(frozen=True)
class Text:
    """A paragraph, under a small heading if it has one."""

    text: str
    heading: str = ""
    kind = "text"


@dataclass(frozen=True)
class Grid:
    """A table of numbers. Each row starts with its name."""

    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    kind = "grid"


@dataclass(frozen=True)
class Terms:
    """Names, each with its meaning or value."""

    terms: Sequence[tuple[str, str]]
    kind = "terms"


@dataclass(frozen=True)
class Example:
    """Two records: for each field its name, its two values, and whether they differ."""

    caption: str
    fields: Sequence[tuple[str, str, str, bool]]
    kind = "example"


@dataclass(frozen=True)
class Picture:
    """A chart, as a PNG in base 64."""

    png: str
    caption: str
    kind = "picture"

    @classmethod
    @progress.shown("Drawing a chart")
    def of(cls, draw: Callable[[Any], Any], caption: str) -> "Picture":
        """Let `draw` fill new axes. The user's own style may not suit white paper."""
        with require("matplotlib.style", "plot").context("default"):
            figures = require("matplotlib.figure", "plot")
            figure = figures.Figure(figsize=_PICTURE_SIZE, layout="constrained")
            draw(figure.subplots())
            png = io.BytesIO()
            figure.savefig(png, format="png", dpi=_DOTS_PER_INCH, metadata={"Software": None})
        return cls(base64.b64encode(png.getvalue()).decode(), caption)


Block = Text | Grid | Terms | Example | Picture


@dataclass(frozen=True)
class Section:
    """A heading and its content. A section with none is left off the page."""

    heading: str
    blocks: Sequence[Block]
