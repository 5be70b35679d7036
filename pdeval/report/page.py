"""One self-contained HTML page about a result."""

import base64
import io
from collections.abc import Callable
from functools import partial
from importlib import resources
from typing import Any

import pandas as pd

from pdeval.convert.records import with_fields
from pdeval.errors import TooLargeError
from pdeval.extras import require
from pdeval.io.files import FilePath, replacing
from pdeval.model.gold import Gold, Missing
from pdeval.plot.accessor import charts
from pdeval.report import wording
from pdeval.scoring.measures import MEASURES, Measures
from pdeval.version import __version__

_SHOWN_ROWS = 10
_SHOWN_CHARACTERS = 300


def write_report(
    frame: pd.DataFrame,
    gold: Gold,
    path: FilePath,
    *,
    records: pd.DataFrame | None,
    title: str,
    measures: Measures,
    eps: float,
    missing: Missing,
) -> None:
    """Lay out what the public calls return."""
    jinja2, figures = require("jinja2", "plot"), require("matplotlib.figure", "plot")
    dedup = frame.dedup
    described = dedup.describe()
    scores = dedup.evaluate(gold, measures=measures, eps=eps, missing=missing)
    headline = dedup.evaluate(gold, measures=["precision", "recall", "f1"], missing=missing)
    uncertain = bool(described["uncertain_factors"])
    left_out: list[str] = []

    def attempt(what: str, build: Callable[[], Any]) -> Any:
        try:
            return build()
        except TooLargeError as error:
            left_out.append(f"Left out: {what}. {error}")
            return None

    def picture(name: str, **options: Any) -> str:
        figure = figures.Figure(figsize=charts.FIGURE_SIZE, layout="constrained")
        getattr(dedup.plot, name)(ax=figure.subplots(), **options)
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=130, metadata={"Software": None})
        return base64.b64encode(png.getvalue()).decode()

    scored = {"gold": gold, "missing": missing}
    plots: dict[str, dict[str, Any]] = {"cluster_sizes": scored}
    if uncertain:
        plots.update(semantics={**scored, "eps": eps}, factor={})
        plots.update(dict.fromkeys(["distribution", "certain", "calibration"], scored))
    pictures = {
        name: attempt(f"the {name} plot", partial(picture, name, **options))
        for name, options in plots.items()
    }
    clusters = dedup.cluster_errors(gold, missing=missing)
    pairs = attempt("the wrong pairs", partial(dedup.errors, gold, missing=missing))
    kinds = {} if pairs is None else dict(iter(pairs.groupby("kind")))

    environment = jinja2.Environment(autoescape=True, undefined=jinja2.StrictUndefined)
    template = resources.files(__package__).joinpath("report.html").read_text(encoding="utf-8")
    page = environment.from_string(template).render(
        title=title,
        size=wording.size_line(described),
        caveats=wording.caveats(described, scores, missing) + left_out,
        uncertain=uncertain,
        headline=headline,
        scores=wording.spell_scores(scores if uncertain else scores[["expected"]].assign(error=0)),
        meanings={name: MEASURES[name].meaning for name in scores.index},
        eps=eps,
        pictures=pictures,
        cluster_counts=clusters["kind"].value_counts().to_dict(),
        clusters=_spell(clusters.head(_SHOWN_ROWS).drop(columns="tuple_id")),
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
