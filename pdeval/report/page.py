"""One self-contained HTML page about a result."""

import base64
import io
from collections.abc import Callable
from functools import partial
from importlib import resources
from typing import Any

import pandas as pd

from pdeval.analysis import errors
from pdeval.convert.records import with_fields
from pdeval.errors import TooLargeError, require
from pdeval.io.files import FilePath, replacing
from pdeval.model import marginals
from pdeval.model.gold import Joined
from pdeval.plot import charts, views
from pdeval.plot.factor import factor_worlds
from pdeval.report import wording
from pdeval.scoring import tables
from pdeval.scoring.measures import MEASURES, Measures
from pdeval.version import __version__

TITLE = "Quality of duplicate detection"
_SHOWN_ROWS = 10
_SHOWN_CHARACTERS = 300


def write_report(
    joined: Joined,
    path: FilePath,
    *,
    records: pd.DataFrame | None,
    measures: Measures,
    eps: float,
    title: str = TITLE,
) -> None:
    """Lay out the tables and plots of one joined result."""
    jinja2, figures = require("jinja2", "plot"), require("matplotlib.figure", "plot")
    described = marginals.describe(joined.given)
    scores = tables.evaluate(joined, measures, eps)
    headline = tables.evaluate(joined, ["precision", "recall", "f1"], 0)
    uncertain = bool(described["uncertain_factors"])
    left_out: list[str] = []

    def attempt(what: str, build: Callable[[], Any]) -> Any:
        try:
            return build()
        except TooLargeError as error:
            left_out.append(f"Left out: {what}. {error}")
            return None

    def picture(draw: Callable[[Any], Any]) -> str:
        figure = figures.Figure(figsize=charts.FIGURE_SIZE, layout="constrained")
        draw(figure.subplots())
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=130, metadata={"Software": None})
        return base64.b64encode(png.getvalue()).decode()

    plots = {"cluster_sizes": partial(views.cluster_sizes, joined)}
    if uncertain:
        plots.update(
            semantics=partial(views.semantics, joined, eps=eps),
            factor=partial(factor_worlds, joined.given),
            distribution=partial(views.distribution, joined),
            certain=partial(views.certain, joined),
            calibration=partial(views.calibration, joined),
        )
    pictures = {
        name: attempt(f"the {name} plot", partial(picture, draw)) for name, draw in plots.items()
    }
    clusters = errors.cluster_errors(joined) if joined.scope.labelled is None else None
    pairs = attempt("the wrong pairs", partial(errors.pair_errors, joined))
    kinds = {} if pairs is None else dict(iter(pairs.groupby("kind")))

    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    template = resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    page = environment.from_string(template).render(
        title=title,
        size=wording.size_line(described),
        caveats=wording.caveats(described, scores, joined.missing, joined.has_all_records)
        + left_out,
        uncertain=uncertain,
        headline=headline,
        scores=wording.spell_scores(scores if uncertain else scores[["expected"]].assign(error=0)),
        meanings={name: MEASURES[name].meaning for name in scores.index},
        eps=eps,
        pictures=pictures,
        cluster_counts=None if clusters is None else clusters["kind"].value_counts().to_dict(),
        clusters=None
        if clusters is None
        else _spell(clusters.head(_SHOWN_ROWS).drop(columns="tuple_id")),
        pairs={
            kind: (
                len(rows),
                _spell(with_fields(rows.head(_SHOWN_ROWS).drop(columns="kind"), records)),
            )
            for kind, rows in kinds.items()
        },
        version=__version__,
    )
    with replacing(path) as file:
        file.write(page.encode())


def _spell(table: pd.DataFrame) -> pd.DataFrame:
    def cell(value: object) -> str:
        text = "" if pd.api.types.is_scalar(value) and pd.isna(value) else str(value)
        return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."

    if "prob" in table:
        table = table.assign(prob=table["prob"].map("{:.3g}".format))
    return table.astype(object).map(cell)
