"""Pictures of tables of scores. Markers and line styles carry the meaning, not colour alone."""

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

BLUE, ORANGE, GREY = "#0b5c99", "#c25400", "#555555"
FIGURE_SIZE = (7.0, 4.0)
_LINES = [("-", "o", BLUE), ("--", "s", ORANGE), (":", "^", "black"), ("-.", "D", GREY)]
_MOST_STEMS, _BINS = 40, 30


def axes(ax: "Axes | None") -> "Axes":
    """Return the given axes, or those of a new figure."""
    if ax is None:
        pyplot = require("matplotlib.pyplot", "plot")
        ax = pyplot.subplots(figsize=FIGURE_SIZE, layout="constrained")[1]
    return ax


def semantics(scores: pd.DataFrame, ax: "Axes | None") -> "Axes":
    """Draw each measure's range, with its expected, most probable and certain score."""
    ax, y = axes(ax), np.arange(len(scores))
    ax.hlines(y, scores["min"], scores["max"], color="#b5b5b5", linewidth=6, label="min to max")
    ax.plot(scores["expected"], y, "|", color="black", ms=11, mew=2, label="expected")
    ax.plot(scores["most_probable"], y - 0.24, "v", color=BLUE, label="most probable")
    ax.plot(scores["certain"], y + 0.24, "^", color=ORANGE, mfc="white", label="certain")
    ax.set_yticks(y, scores.index)
    ax.set_ylim(len(scores) - 0.4, -0.6)
    return _finish(ax, "score", "measure", grid="x")


def distribution(found: ScoreDistribution, ax: "Axes | None") -> "Axes":
    """Draw a few possible scores as stems, and many as a histogram."""
    ax, table = axes(ax), found.to_frame()
    label = "exact" if found.method == "exact" else f"simulated (cdf within {found.error:.2g})"
    if len(table) <= _MOST_STEMS:
        ax.vlines(table["score"], 0, table["prob"], color=BLUE)
        ax.plot(table["score"], table["prob"], "o", color=BLUE, label=label)
        height = "probability"
    else:
        low, high = found.interval(1 - 1e-4)
        whole = (table["score"] % 1 == 0).all()
        step = np.ceil((high - low + 1) / _BINS) if whole else ((high - low) or 1e-3) / _BINS
        edges = np.arange(low - (0.5 if whole else step / 2), high + step, step)
        mass, _ = np.histogram(table["score"], edges, weights=table["prob"])
        ax.stairs(mass, edges, fill=True, color=BLUE, alpha=0.55, label=label)
        height = f"probability per bin of {step:.2g}"
    ax.axvline(found.mean(), color="black", linestyle="--", label=f"mean {found.mean():.4g}")
    ax.set_ylim(bottom=0)
    return _finish(ax, found.measure, height)


def certain(scores: pd.DataFrame, ax: "Axes | None") -> "Axes":
    """Draw a certain score and the coverages against the tolerance."""
    ax = axes(ax)
    for (name, values), (line, marker, colour) in zip(scores.items(), _LINES, strict=False):
        ax.plot(values.sort_index(), linestyle=line, marker=marker, color=colour, ms=4, label=name)
    return _finish(
        ax, "eps: the probability that may speak against a certain fact", "certain score"
    )


def calibration(table: pd.DataFrame, ax: "Axes | None") -> "Axes":
    """Draw observed against stated match rates."""
    ax = axes(ax)
    ax.plot([0, 1], [0, 1], linestyle="--", color=GREY, label="perfectly calibrated")
    ax.vlines(table["stated"], table["low"], table["high"], color=BLUE)
    label = f"observed, with interval (Brier score {table.attrs['brier']:.3f})"
    ax.plot(table["stated"], table["observed"], "o", color=BLUE, label=label)
    return _finish(ax, "stated probability of a pair", "share of pairs that are true")


def cluster_sizes(sizes: dict[str, np.ndarray], ax: "Axes | None") -> "Axes":
    """Draw how many clusters there are of each size."""
    ax, ticker = axes(ax), require("matplotlib.ticker", "plot")
    styles: list[dict[str, Any]] = [
        {"marker": "o", "color": BLUE, "mfc": "none"},
        {"marker": "x", "color": ORANGE},
    ]
    for (label, values), style in zip(sizes.items(), styles, strict=False):
        ax.loglog(*np.unique(values, return_counts=True), linestyle="", label=label, **style)
    for axis, (low, high) in ((ax.xaxis, ax.get_xlim()), (ax.yaxis, ax.get_ylim())):
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5) if high / low < 1000 else (1,)))
        axis.set_major_formatter(lambda value, _: f"{value:,.0f}" if value >= 1 else "")
        axis.set_minor_formatter(ticker.NullFormatter())
    return _finish(ax, "records in the cluster", "number of clusters")


def sweep(table: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """Draw precision, recall and F1 against the threshold, and mark the best.

    Parameters
    ----------
    table : pandas.DataFrame
        From `pdeval.threshold_sweep`, which adds the links' own F1, or from `pdeval.Audit.sweep`,
        whose intervals are drawn as bands.
    ax : matplotlib.axes.Axes, optional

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
    audited = "candidate_f1" in table
    names = ["f1", "precision", "recall", "link_f1"]
    if audited:
        names = ["candidate_f1", "precision", "candidate_recall"]
    _require(table, names, "pdeval.threshold_sweep or Audit.sweep")
    table = table.sort_index()
    best = table[names[0]].idxmax()
    below = table.index[table.index < best].to_numpy().max(initial=best - 0.01)
    # An audit lists only some thresholds, so rounding one could link other pairs.
    [shown] = [best] if audited else shortest_thresholds(np.array([best]), np.array([below]))
    labels = {name: "f1 of links alone" if name == "link_f1" else name for name in names}
    # An audit's thresholds lie where its pairs do, and those crowd toward a probability of 1.
    ax, x = _curves(table, labels, audited and np.median(table.index) > 0.9, ax)
    top = table[names[0]].max()
    ax.plot(x[[best]].iloc[0], top, "*", color="black", ms=11, label=f"best, at {shown}")
    return _finish(ax, "threshold", "score of the clusters")


def trade_off(
    table: pd.DataFrame, labels: dict[str, str], chosen: float | None, ax: "Axes | None"
) -> "Axes":
    """Draw some columns of a sweep as percentages, and mark the chosen threshold."""
    crowded = np.median(table.index) > 0.9 or (chosen or 0) > 0.95
    ax, x = _curves(table, labels, crowded, ax)
    if chosen is not None:
        place = x[[chosen]].iloc[0]
        ax.axvline(place, color=GREY, linewidth=2, zorder=1.5, label=f"chosen: {chosen}")
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * share:g}%")
    return _finish(ax, "threshold: the lowest score that is accepted", "")


def _curves(
    table: pd.DataFrame, labels: dict[str, str], crowded: bool, ax: "Axes | None"
) -> tuple["Axes", pd.Series]:
    """Draw columns against their sorted thresholds, with any bands. Return where each one lies."""
    ax, x = axes(ax), pd.Series(table.index, table.index)
    if crowded and 0 < x.iloc[0] <= 0.99 <= x.iloc[-1] <= 1:
        x = x.clip(upper=1 - np.finfo(float).epsneg)
        _stretch_near_one(ax, x.iloc[0], x.iloc[-1])
    for (name, label), (line, _, colour) in zip(labels.items(), _LINES, strict=False):
        ax.plot(x, table[name], linestyle=line, color=colour, drawstyle="steps-pre", label=label)
        if f"{name}_low" in table:
            low, high = table[f"{name}_low"], table[f"{name}_high"]
            ax.fill_between(x, low, high, step="pre", color=colour, alpha=0.15, linewidth=0)
    return ax, x


def _stretch_near_one(ax: "Axes", lowest: float, highest: float) -> None:
    """Put probabilities on the scale of their log odds."""
    ax.set_xscale("function", functions=(special.logit, special.expit))
    marks = ["0.01", "0.1", "0.5", *("0." + "9" * nines for nines in range(1, 16))]
    marks = [mark for mark in marks if lowest <= float(mark) <= highest]
    marks = marks[:: len(marks) // 7 + 1]
    labels = [mark if len(mark) < 9 else f"1 - 1e-{len(mark) - 2}" for mark in marks]
    ax.set_xticks([*map(float, marks)], labels)
    ax.set_xlim(special.expit(special.logit(lowest) - 0.2), highest)


def strata(table: pd.DataFrame, ax: "Axes | None" = None) -> "Axes":
    """Draw estimates with their intervals.

    Parameters
    ----------
    table : pandas.DataFrame
        From `pdeval.sampling.estimate_by_stratum`, ``df.dedup.estimate`` or ``Audit.estimate``.
        Counts, such as ``n_clusters``, are drawn only if the table has nothing else.
    ax : matplotlib.axes.Axes, optional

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
    _require(table, ["value", "low", "high"], "estimate_by_stratum or estimate")
    if "n" not in table and not (counts := table.index.get_level_values(-1).isin(COUNTS)).all():
        table = table[~counts]
    ax, y = axes(ax), np.arange(len(table))
    ax.hlines(y, table["low"], table["high"], color=BLUE, label="confidence interval")
    ax.plot(table["value"], y, "o", color=BLUE, label="estimate")
    labels = [": ".join(map(str, row)) for row in table.index.to_frame().itertuples(index=False)]
    if "n" in table:
        rows = zip(labels, table["n"], table["stratum_size"], strict=True)
        labels = [f"{name}\n{n:,} of {size:,} labelled" for name, n, size in rows]
    ax.set_yticks(y, labels, parse_math=False)
    ax.set_ylim(len(table) - 0.5, -0.5)
    return _finish(
        ax, "share correct" if "n" in table else "score", table.index.names[-1], grid="x"
    )


def _require(table: pd.DataFrame, columns: list[str], source: str) -> None:
    if len(table) == 0 or not set(columns) <= set(table.columns):
        raise DataError(f"This plot needs rows with the columns {columns}, as from {source}")


def _finish(ax: "Axes", x: str, y: str, grid: Any = "both") -> "Axes":
    ax.set(xlabel=x, ylabel=y, axisbelow=True)
    ax.grid(axis=grid, color="#e6e6e6")
    ax.spines[["top", "right"]].set_visible(False)
    # Above the axes, the legend cannot hide any data.
    place: dict[str, Any] = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.2}
    ax.legend(ncols=5, frameon=False, fontsize="small", columnspacing=1.2, **place)
    return ax
