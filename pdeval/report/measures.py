"""The last section of a report against a gold standard: the measures beyond precision and recall.

For one clustering, it is a list of scores. An uncertain result holds many possible clusterings,
and its section has the whole table of `evaluate`, with a column for each *semantics*: each way to
sum up the scores of those clusterings, such as the worst or the expected score. Plots follow.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

from pdeval import progress
from pdeval.errors import TooLargeError
from pdeval.model import marginals
from pdeval.model.joined import Joined
from pdeval.plot import charts, views
from pdeval.plot.factor import factor_worlds
from pdeval.report import wording
from pdeval.report.blocks import Block, Grid, Picture, Section, Terms, Text
from pdeval.scoring import tables
from pdeval.scoring.measures import MEASURES, Measures


@progress.shown("Scoring the measures")
def measures_section(joined: Joined, measures: Measures, eps: float, hide_records: bool) -> Section:
    """Score a result that is joined to its gold standard. The options are those of the report."""
    description = marginals.describe(joined.original)
    scores = tables.evaluate(joined, measures, eps)
    if description["uncertain_factors"]:
        default_scores = scores if measures is None else tables.evaluate(joined, None, eps)
        blocks = _semantics_table(description, scores, eps)
        blocks += _plots(joined, default_scores, hide_records)
        return Section("The matcher's doubt, for specialists", blocks)

    if measures is None:
        # Precision and recall head the page, and the coverages of one clustering are always 1.
        scores = scores.drop(["precision", "recall", *views.COVERAGES], errors="ignore")
    values = wording.format_scores(scores)["expected"]
    terms = [(name, f"{value}: {MEASURES[name].meaning}") for name, value in values.items()]
    return Section("Further measures, for specialists", [Terms(terms)])


def _semantics_table(description: pd.Series, scores: pd.DataFrame, eps: float) -> list[Block]:
    """Return the table of scores, with an introduction and the meaning of each row and column."""
    introduction = (
        "The figures above describe the likeliest clustering, but the result holds other possible "
        f"clusterings too. It has {wording.size_line(description)} The table covers every way to "
        "cluster the parts, and each column summarizes their scores differently."
    )
    meanings = dict(wording.SEMANTICS)
    if eps:
        meanings["certain"] += f", to within a probability of {eps:g}"
    meanings["certain"] += "; the coverage rows show what share of the decisions that is"
    measure_meanings = [(name, MEASURES[name].meaning) for name in scores.index]
    cells = wording.format_scores(scores)
    return [
        Text(introduction),
        Grid(["measure", *cells.columns], cells.reset_index().to_numpy().tolist()),
        *(Text(note) for note in wording.exactness_notes(description, scores)),
        Terms([*meanings.items(), *measure_meanings]),
    ]


def _plots(joined: Joined, default_scores: pd.DataFrame, hide_records: bool) -> list[Block]:
    without_coverages = default_scores.drop(list(views.COVERAGES), errors="ignore")
    plots = [
        _plot(
            partial(charts.semantics, without_coverages),
            "Each measure, summarized in each of these ways. A long bar means that the score "
            "depends heavily on the decisions that the matcher is unsure of.",
        ),
        _plot(
            partial(views.distribution, joined),
            "How probable each value of F1 is, according to the result's own probabilities. This "
            "is not a confidence interval: the truth is known, and the spread comes from the "
            "matcher's uncertainty.",
        ),
        _plot(
            partial(views.certain, joined),
            "If more doubt is tolerated, more pairs count as decided, but the risk of deciding "
            "them wrongly grows.",
        ),
        _plot(
            partial(views.calibration, joined),
            "Points below the diagonal mean that the result is too sure of its links. Pairs that "
            "no clustering joins are left out.",
        ),
    ]
    # This plot shows the ids of records.
    if not hide_records:
        caption = "The most uncertain part (a factor), and its likeliest clusterings (worlds)."
        plots.append(_plot(partial(factor_worlds, joined.original), caption))
    return plots


def _plot(draw: Callable[[Any], Any], caption: str) -> Block:
    try:
        return Picture.of(draw, caption)
    except TooLargeError as error:
        return Text(f"A plot is left out here, as the result is too large for it. {error.rule}.")
