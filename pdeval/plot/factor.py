"""A picture of one factor's worlds."""

from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from pdeval.arrays import groups, ids
from pdeval.errors import DataError, require
from pdeval.model.result import Result
from pdeval.plot.charts import BLUE, axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SHOWN_WORLDS = 8
_SHOWN_TUPLES = 24
_SHOWN_CHARACTERS = 22


def factor_worlds(
    result: Result, ax: "Axes | None", factor_id: Any = None, k: int = SHOWN_WORLDS
) -> "Axes":
    """Draw a factor's likeliest worlds as rows of records, with each cluster's members joined."""
    if k < 1:
        raise ValueError(f"k must be at least 1, not {k}.")
    if factor_id is None:
        doubt = -result.world_prob * np.log(result.world_prob)
        factor = int(np.bincount(result.world_factor, doubt).argmax())
    elif (factor := int(ids.find(ids.as_ids([factor_id], "factor_id"), result.factor_ids)[0])) < 0:
        known = result.factor_ids[:5].to_pylist()
        raise DataError(f"There is no factor {factor_id!r}", f"The first are {known}.")
    worlds = np.flatnonzero(result.world_factor == factor)
    shown = worlds[np.argsort(-result.world_prob[worlds], kind="stable")[:k]]
    tuples = np.flatnonzero(result.tuple_factor == factor)
    tuples = tuples[ids.order(result.tuple_ids.take(tuples))]
    labels = result.row_cluster[result.world_shift[shown, None] + tuples]
    labels = np.array([groups.first_by(row, row.max() + 1)[row] for row in labels])
    columns = _columns(labels)

    ax, patches = axes(ax), require("matplotlib.patches", "plot")
    for y, row in enumerate(labels[:, columns]):
        for label in np.unique(row):
            xs = np.flatnonzero(row == label)
            runs = np.split(xs, np.flatnonzero(np.diff(xs) > 1) + 1)
            for run in runs:
                ax.plot(run[[0, -1]], [y, y], color="#a9cbe8", lw=13, solid_capstyle="round")
            for before, after in pairwise(runs):
                corners = [(before[-1], y), ((before[-1] + after[0]) / 2, y - 0.95), (after[0], y)]
                path = patches.Path(corners, [patches.Path.MOVETO, *[patches.Path.CURVE3] * 2])
                ax.add_patch(patches.PathPatch(path, fill=False, color=BLUE, zorder=3))
            ax.plot(xs, np.full(len(xs), y), "o-" if len(runs) == 1 else "o", color=BLUE, ms=5)

    names = [str(name) for name in result.tuple_ids.take(tuples[columns]).to_pylist()]
    names = [
        n if len(n) <= _SHOWN_CHARACTERS else f"...{n[3 - _SHOWN_CHARACTERS :]}" for n in names
    ]
    crowded = len(names) * max(map(len, names)) > 50
    ax.set_xticks(range(len(names)), names, rotation=90 * crowded, parse_math=False)
    ax.set_yticks(range(len(shown)), [f"{prob:.3g}" for prob in result.world_prob[shown]])
    ax.set(xlim=(-0.6, len(names) - 0.4), ylim=(len(shown) - 0.5, -0.7))
    some = "" if len(columns) == len(tuples) else f" ({len(columns)} of {len(tuples):,} shown)"
    ax.set(
        xlabel=f"record{some}; joined records are one cluster", ylabel="probability of the world"
    )
    title = f"Factor {result.factor_ids[factor].as_py()}: {len(shown)} of {len(worlds):,} worlds"
    ax.set_title(title, loc="left", fontsize="medium", parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _columns(labels: groups.Ints) -> groups.Ints:
    """Choose the records to show, preferring those that behave differently, with mates adjacent."""
    _, kind = np.unique(labels, axis=1, return_inverse=True)
    kind, by_kind = groups.sort_with_order(kind.ravel())
    repeat = groups.ranges(0, np.bincount(kind))
    varies = (labels != labels[0]).any(axis=0)
    restless = np.isin(labels[0], np.append(labels[:, varies], -1))
    preferred = np.lexsort((repeat, ~restless[by_kind], repeat > 0))[:_SHOWN_TUPLES]
    chosen = np.sort(by_kind[preferred])
    return chosen[np.lexsort(labels[::-1, chosen])]
