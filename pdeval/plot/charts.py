"""Draws finished tables of scores with matplotlib. No score is computed here.

Each function draws on `ax`, or on a new figure if that is None, and returns the axes. Markers and
line styles carry the meaning, so that no chart depends on colour alone. A *sweep* is a table with
a row of scores for each threshold.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy import special

from pdeval.errors import DataError, require
from pdeval.linking.merge_tree import shortest_thresholds
from pdeval.scoring.distribution import ScoreDistribution
from pdeval.scoring.measures import COUNTS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BLUE = "#0b5c99"
ORANGE = "#c25400"
GREY = "#555555"
FIGURE_SIZE = (7.0, 4.0)
# The line style, marker and colour of a chart's first curve, of its second, and so on.
_CURVE_STYLES = [("-", "o", BLUE), ("--", "s", ORANGE), (":", "^", "black"), ("-.", "D", GREY)]
_MOST_STEMS = 40
_LONGEST_LABEL = 30
_HISTOGRAM_BINS = 30
# If half of the thresholds lie above this, a linear axis would squeeze them together.
_CROWDED_MEDIAN = 0.9


def axes(ax: "Axes | None") -> "Axes":
    """Return the given axes, or those of a new figure."""
    if ax is None:
        pyplot = require("matplotlib.pyplot", "plot")
        ax = pyplot.subplots(figsize=FIGURE_SIZE, layout="constrained")[1]
    return ax


def semantics(scores: pd.DataFrame, ax: "Axes | None") -> "Axes":
    """Draw the table of `evaluate`: a bar from each measure's min to its max, and three markers."""
    ax = axes(ax)
    y = np.arange(len(scores))
    ax.hlines(y, scores["min"], scores["max"], color="#b5b5b5", linewidth=6, label="min to max")
    ax.plot(scores["expected"], y, "|", color="black", ms=11, mew=2, label="expected")
    ax.plot(scores["most_probable"], y - 0.24, "v", color=BLUE, label="most probable")
    ax.plot(scores["certain"], y + 0.24, "^", color=ORANGE, mfc="white", label="certain")
    ax.set_yticks(y, scores.index)
    ax.set_ylim(len(scores) - 0.4, -0.6)
    return _finish(ax, "score", "measure", grid="x")


def distribution(scores: ScoreDistribution, ax: "Axes | None") -> "Axes":
    """Draw the probabilities of a few possible scores as stems, and of many as a histogram."""
    ax = axes(ax)
    table = scores.to_frame()
    label = "exact" if scores.method == "exact" else f"simulated (cdf within {scores.error:.2g})"
    if len(table) <= _MOST_STEMS:
        ax.vlines(table["score"], 0, table["prob"], color=BLUE)
        ax.plot(table["score"], table["prob"], "o", color=BLUE, label=label)
        ylabel = "probability"
    else:
        # The far tails have too little probability to show, and would only widen the bins.
        low, high = scores.interval(1 - 1e-4)
        if (table["score"] % 1 == 0).all():
            # The score is a count, so each bin must hold equally many whole numbers.
            bin_width = np.ceil((high - low + 1) / _HISTOGRAM_BINS)
            first_edge = low - 0.5
        else:
            bin_width = ((high - low) or 1e-3) / _HISTOGRAM_BINS
            first_edge = low - bin_width / 2
        edges = np.arange(first_edge, high + bin_width, bin_width)
        mass, _ = np.histogram(table["score"], edges, weights=table["prob"])
        ax.stairs(mass, edges, fill=True, color=BLUE, alpha=0.55, label=label)
        ylabel = f"probability per bin of {bin_width:.2g}"
    ax.axvline(scores.mean(), color="black", linestyle="--", label=f"mean {scores.mean():.4g}")
    ax.set_ylim(bottom=0)
    return _finish(ax, scores.measure, ylabel)


def certain(scores: pd.DataFrame, ax: "Axes | None") -> "Axes":
    """Draw each column of a table of certain scores against its index, the tolerance eps."""
    ax = axes(ax)
    for (name, values), (line, marker, colour) in zip(scores.items(), _CURVE_STYLES, strict=False):
        ax.plot(values.sort_index(), linestyle=line, marker=marker, color=colour, ms=4, label=name)
    return _finish(
        ax, "eps: the doubt allowed in a decision that counts as certain", "certain score"
    )


def calibration(table: pd.DataFrame, ax: "Axes | None") -> "Axes":
    """Draw a reliability diagram from the table of ``df.dedup.calibration``."""
    ax = axes(ax)
    ax.plot([0, 1], [0, 1], linestyle="--", color=GREY, label="perfectly calibrated")
    ax.vlines(table["stated"], table["low"], table["high"], color=BLUE)
    label = f"observed, with interval (Brier score {table.attrs['brier']:.3f})"
    ax.plot(table["stated"], table["observed"], "o", color=BLUE, label=label)
    return _finish(ax, "stated probability of a pair", "share of pairs that are true")


def cluster_sizes(sizes: dict[str, np.ndarray], ax: "Axes | None") -> "Axes":
    """Draw how many clusters there are of each size, for one or two labelled arrays of sizes."""
    ax = axes(ax)
    ticker = require("matplotlib.ticker", "plot")
    styles: list[dict[str, Any]] = [
        {"marker": "o", "color": BLUE, "mfc": "none"},
        {"marker": "x", "color": ORANGE},
    ]
    for (label, values), style in zip(sizes.items(), styles, strict=False):
        ax.loglog(*np.unique(values, return_counts=True), linestyle="", label=label, **style)
    for axis, (low, high) in ((ax.xaxis, ax.get_xlim()), (ax.yaxis, ax.get_ylim())):
        ticks_per_decade = (1, 2, 5) if high / low < 1000 else (1,)
        axis.set_major_locator(ticker.LogLocator(subs=ticks_per_decade))
        axis.set_major_formatter(lambda value, _: f"{value:,.0f}" if value >= 1 else "")
        axis.set_minor_formatter(ticker.NullFormatter())
    return _finish(ax, "records in the cluster", "number of clusters")


def sweep(table: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """Draw precision, recall and F1 against the threshold, and mark the best.

    Parameters
    ----------
    table : pandas.DataFrame
        From `pdeval.threshold_sweep` or `pdeval.Audit.sweep`. For the first, the F1 of the links
        alone is drawn too. For the second, the confidence intervals are drawn as bands.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import pdeval
    >>> gold = pdeval.from_labels([{1, 2}, {3}])
    >>> table = pdeval.threshold_sweep([(1, 2, 0.9), (2, 3, 0.6)], gold)
    >>> pdeval.plot.sweep(table).get_xlabel()
    'threshold'
    """
    is_audit = "candidate_f1" in table
    if is_audit:
        columns = ["candidate_f1", "precision", "candidate_recall"]
    else:
        columns = ["f1", "precision", "recall", "link_f1"]
    _require_columns(table, columns, "pdeval.threshold_sweep or Audit.sweep")
    table = table.sort_index()
    f1 = table[columns[0]]
    best = f1.idxmax()
    best_in_legend = best
    # An audit lists only some of the scores, so rounding its threshold could accept other pairs.
    if not is_audit:
        next_lower = table.index[table.index < best].to_numpy().max(initial=best - 0.01)
        [best_in_legend] = shortest_thresholds(np.array([best]), np.array([next_lower]))

    ax = axes(ax)
    labels = {name: "f1 of links alone" if name == "link_f1" else name for name in columns}
    is_crowded = is_audit and np.median(table.index) > _CROWDED_MEDIAN
    x_of_threshold = _draw_curves(ax, table, labels, is_crowded)
    best_x = x_of_threshold[[best]].iloc[0]
    ax.plot(best_x, f1.max(), "*", color="black", ms=11, label=f"best, at {best_in_legend}")
    return _finish(ax, "threshold", "score of the clusters")


def trade_off(
    table: pd.DataFrame, labels: dict[str, str], chosen: float | None, ax: "Axes | None"
) -> "Axes":
    """Draw a report's version of a sweep: in percent, and with the `chosen` threshold marked."""
    ax = axes(ax)
    chosen_is_near_one = chosen is not None and chosen > 0.95
    is_crowded = np.median(table.index) > _CROWDED_MEDIAN or chosen_is_near_one
    x_of_threshold = _draw_curves(ax, table, labels, is_crowded)
    if chosen is not None:
        chosen_x = x_of_threshold[[chosen]].iloc[0]
        ax.axvline(chosen_x, color=GREY, linewidth=2, zorder=1.5, label=f"chosen: {chosen}")
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    return _finish(ax, "threshold: the lowest score that is accepted", "")


def _draw_curves(
    ax: "Axes", table: pd.DataFrame, labels: dict[str, str], is_crowded: bool
) -> pd.Series:
    """Draw the columns of a sorted sweep that `labels` names, with any intervals as bands.

    Probabilities that are crowded near 1 get an axis of log odds. A threshold of exactly 1 has no
    place on that axis and is moved, so this returns the x at which each threshold was drawn.
    """
    x = pd.Series(table.index, table.index)
    if is_crowded and 0 < x.iloc[0] <= 0.99 <= x.iloc[-1] <= 1:
        x = x.clip(upper=1 - np.finfo(float).epsneg)
        _use_log_odds_axis(ax, x.iloc[0], x.iloc[-1])
    for (name, label), (line, _, colour) in zip(labels.items(), _CURVE_STYLES, strict=False):
        ax.plot(x, table[name], linestyle=line, color=colour, drawstyle="steps-pre", label=label)
        if f"{name}_low" in table:
            low, high = table[f"{name}_low"], table[f"{name}_high"]
            ax.fill_between(x, low, high, step="pre", color=colour, alpha=0.15, linewidth=0)
    return x


def _use_log_odds_axis(ax: "Axes", lowest: float, highest: float) -> None:
    """Space the x axis by log odds, and label it with probabilities such as 0.9, 0.99 and 0.999."""
    ax.set_xscale("function", functions=(special.logit, special.expit))
    label_of_tick = {0.01: "0.01", 0.1: "0.1", 0.5: "0.5"}
    # A float holds 15 nines, and more than six are hard to count by eye.
    for n_nines in range(1, 16):
        nines = "0." + "9" * n_nines
        label_of_tick[float(nines)] = nines if n_nines <= 6 else f"1 - 1e-{n_nines}"
    ticks = [tick for tick in label_of_tick if lowest <= tick <= highest]
    # At most seven labels fit.
    ticks = ticks[:: len(ticks) // 7 + 1]
    ax.set_xticks(ticks, [label_of_tick[tick] for tick in ticks])
    ax.set_xlim(special.expit(special.logit(lowest) - 0.2), highest)


def strata(table: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """Draw estimates with their intervals.

    Parameters
    ----------
    table : pandas.DataFrame
        From `pdeval.sampling.estimate_by_stratum`, ``df.dedup.estimate`` or ``Audit.estimate``.
        Counts, such as ``n_clusters``, are drawn only if the table has nothing else.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import pdeval
    >>> sheet = pdeval.sampling.draw(range(100), 20, strata=["a", "b"] * 50).assign(correct=1)
    >>> pdeval.plot.strata(pdeval.sampling.estimate_by_stratum(sheet)).get_ylabel()
    'stratum'
    """
    _require_columns(table, ["value", "low", "high"], "estimate_by_stratum or estimate")
    is_by_stratum = "n" in table
    if not is_by_stratum:
        # Counts cannot share an axis with scores from 0 to 1.
        is_count = table.index.get_level_values(-1).isin(COUNTS)
        if not is_count.all():
            table = table[~is_count]

    ax = axes(ax)
    y = np.arange(len(table))
    ax.hlines(y, table["low"], table["high"], color=BLUE, label="confidence interval")
    ax.plot(table["value"], y, "o", color=BLUE, label="estimate")
    labels = [": ".join(map(str, row)) for row in table.index.to_frame().itertuples(index=False)]
    if is_by_stratum:
        rows = zip(labels, table["n"], table["stratum_size"], strict=True)
        labels = [f"{name}\n{n:,} of {size:,} labelled" for name, n, size in rows]
    ax.set_yticks(y, labels, parse_math=False)
    ax.set_ylim(len(table) - 0.5, -0.5)
    xlabel = "share correct" if is_by_stratum else "score"
    return _finish(ax, xlabel, ": ".join(str(name) for name in table.index.names if name), grid="x")


def error_patterns(table: pd.DataFrame, ax: "Axes | None" = None, *, k: int = 5) -> "Axes":
    """Draw the strongest patterns: each one's share of the errors, and of the right links.

    Parameters
    ----------
    table : pandas.DataFrame
        From ``df.dedup.error_patterns``, or from `pdeval.Audit.error_patterns`, whose intervals are
        drawn as bands.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, a new figure is made.
    k : int, default 5
        How many patterns to draw for each kind of error.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> import pdeval
    >>> audit = pdeval.Audit("data/predictions.csv", records="data/records.csv")
    >>> pdeval.plot.error_patterns(audit.error_patterns("data/answers", 0.8)).get_xlabel()
    'share of the pairs'
    """
    _require_columns(table, ["kind", "field", "state", "share", "baseline"], "error_patterns")
    table = table.groupby("kind").head(k)
    ax = axes(ax)
    y = np.arange(len(table))
    if "low" in table:
        band: dict[str, Any] = {"color": ORANGE, "alpha": 0.25, "linewidth": 9}
        ax.hlines(y, table["low"], table["high"], label="confidence interval", **band)
    ax.hlines(y, table["baseline"], table["share"], color=GREY, linewidth=1)
    ax.plot(table["baseline"], y, "o", color=BLUE, mfc="white", label="in right links")
    ax.plot(table["share"], y, "D", color=ORANGE, label="in these errors")
    # A line parts the false links from the missed ones.
    for first in np.flatnonzero(~table["kind"].duplicated())[1:]:
        ax.axhline(first - 0.5, color="black", linewidth=0.8)
    rows = table[["kind", "field", "state"]].itertuples(index=False)
    labels = [f"{kind}: {field[:_LONGEST_LABEL]} is {state}" for kind, field, state in rows]
    ax.set_yticks(y, labels, parse_math=False)
    ax.set(xlim=(-0.03, 1.03), ylim=(len(table) - 0.5, -0.5))
    return _finish(ax, "share of the pairs", "", grid="x")


def _require_columns(table: pd.DataFrame, columns: list[str], source: str) -> None:
    if len(table) == 0 or not set(columns) <= set(table.columns):
        raise DataError(
            f"This plot needs a table with at least one row and the columns {columns}, as {source} "
            "returns"
        )


def _finish(ax: "Axes", xlabel: str, ylabel: str, grid: Any = "both") -> "Axes":
    """Add the labels, the grid and the legend in the style that all charts share."""
    ax.set(xlabel=xlabel, ylabel=ylabel, axisbelow=True)
    ax.grid(axis=grid, color="#e6e6e6")
    ax.spines[["top", "right"]].set_visible(False)
    # Above the axes, the legend cannot hide any data.
    place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.2}
    ax.legend(ncols=5, frameon=False, fontsize="small", columnspacing=1.2, **place)
    return ax
