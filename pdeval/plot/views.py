"""What each plot of a result shows: from the joined result to a table, and on to its chart.

``df.dedup.plot`` and the report both draw through these.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pdeval.analysis.calibration import calibration as calibration_table
from pdeval.model.gold import Joined
from pdeval.model.most_probable import most_probable_world
from pdeval.model.result import Result
from pdeval.plot import charts
from pdeval.scoring import tables
from pdeval.scoring.distribution import ScoreDistribution
from pdeval.scoring.measures import Measures, choice_for, measure_names
from pdeval.scoring.possible import possible_scores
from pdeval.scoring.statistics import summarize

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COVERAGES = ("pair_coverage", "tuple_coverage")
TOLERANCES = (0, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.49)


def semantics(
    joined: Joined, ax: "Axes | None", measures: Measures = None, eps: float = 0
) -> "Axes":
    """Draw the semantics side by side."""
    usual = [name for name in measure_names(None, choice_for(joined)) if name not in COVERAGES]
    return charts.semantics(tables.evaluate(joined, measures or usual, eps), ax)


def distribution(joined: Joined, ax: "Axes | None", measure: str = "f1") -> "Axes":
    """Draw the distribution of a score."""
    request = tables.distribution_request(measure, choice_for(joined))
    [name] = request.measures
    found = possible_scores(summarize(joined, request), name, draws=None, rng=0, coarse=True)
    return ScoreDistribution(name, found, charts.distribution).plot(ax)


def certain(
    joined: Joined,
    ax: "Axes | None",
    measure: str = "f1",
    eps: Sequence[float] = TOLERANCES,
    basis: str = "pairs",
) -> "Axes":
    """Draw a certain score and both coverages against eps."""
    choice = choice_for(joined)
    names = list(dict.fromkeys([measure, *(name for name in COVERAGES if name in choice.measures)]))
    request = tables.certain_request(names, eps, basis, choice)
    return charts.certain(tables.certain_table(summarize(joined, request), request)[names], ax)


def calibration(joined: Joined, ax: "Axes | None", bins: int | Sequence[float] = 10) -> "Axes":
    """Draw observed against stated match rates."""
    return charts.calibration(calibration_table(joined, bins, 0.95), ax)


def cluster_sizes(scored: Joined | Result, ax: "Axes | None") -> "Axes":
    """Draw the most probable world's cluster sizes, and the gold standard's if there are any."""
    world = most_probable_world(scored) if isinstance(scored, Result) else scored.most_probable
    sizes = {"most probable world": world.cluster_size}
    if isinstance(scored, Joined) and scored.scope.labelled is None:
        sizes["gold standard"] = scored.gold_size
    return charts.cluster_sizes(sizes, ax)
