"""A picture of the likeliest worlds of one factor of an uncertain result.

A *factor* is a set of records that is clustered independently of all others, and a *world* is one
of its possible clusterings. Each world is a row, and each record a column. Neighbouring records of
one cluster are joined by a bar, and an arc bridges the records of other clusters in between::

    0.6   o---o   o     a and b are one cluster, and c is alone
    0.4   o---o---o     all three are one cluster
          a   b   c
"""

from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Ints
from pdeval.errors import DataError, require
from pdeval.model.result import Result
from pdeval.plot.charts import BLUE, axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SHOWN_WORLDS = 8
_SHOWN_RECORDS = 24
_SHOWN_CHARACTERS = 22
# About this many characters of ids fit along the x axis. With more, the ids are turned upright.
_CHARACTERS_ACROSS = 50
_LIGHT_BLUE = "#a9cbe8"


def factor_worlds(
    result: Result, ax: "Axes | None", factor_id: Any = None, k: int = SHOWN_WORLDS
) -> "Axes":
    """Draw the `k` likeliest worlds of a factor; by default, of the one with the most entropy."""
    if k < 1:
        raise ValueError(f"k must be at least 1, not {k}.")
    factor = _find_factor(result, factor_id)
    worlds = np.flatnonzero(result.world_factor == factor)
    shown_worlds = worlds[np.argsort(-result.world_prob[worlds], kind="stable")[:k]]
    records = np.flatnonzero(result.tuple_factor == factor)
    records = records[ids.order(result.tuple_ids.take(records))]
    # This has a row for each shown world, and a column for each record.
    clusters = result.row_cluster[result.world_shift[shown_worlds, None] + records]
    # Each cluster is labelled by its first column, so that labels can be compared across worlds.
    labels = np.array([groups.first_by(row, row.max() + 1)[row] for row in clusters])
    shown_columns = _choose_columns(labels)

    ax = axes(ax)
    for y, world_labels in enumerate(labels[:, shown_columns]):
        for label in np.unique(world_labels):
            _draw_cluster(ax, np.flatnonzero(world_labels == label), y)

    shown_ids = result.tuple_ids.take(records[shown_columns]).to_pylist()
    names = [_shorten(str(record_id)) for record_id in shown_ids]
    is_crowded = len(names) * max(map(len, names)) > _CHARACTERS_ACROSS
    ax.set_xticks(range(len(names)), names, rotation=90 if is_crowded else 0, parse_math=False)
    probabilities = [f"{prob:.3g}" for prob in result.world_prob[shown_worlds]]
    ax.set_yticks(range(len(shown_worlds)), probabilities)
    ax.set(xlim=(-0.6, len(names) - 0.4), ylim=(len(shown_worlds) - 0.5, -0.7))
    selection = "" if len(names) == len(records) else f" ({len(names)} of {len(records):,} shown)"
    ax.set_xlabel(f"record{selection}; joined records are one cluster")
    ax.set_ylabel("probability of the world")
    factor_name = result.factor_ids[factor].as_py()
    title = f"Factor {factor_name}: {len(shown_worlds)} of {len(worlds):,} worlds"
    ax.set_title(title, loc="left", fontsize="medium", parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _find_factor(result: Result, factor_id: Any) -> int:
    """Return the position of the factor with this id, or for None of the most uncertain one."""
    if factor_id is None:
        entropy_terms = -result.world_prob * np.log(result.world_prob)
        return int(np.bincount(result.world_factor, entropy_terms).argmax())
    [factor] = ids.find(ids.as_ids([factor_id], "factor_id"), result.factor_ids)
    if factor < 0:
        first_ids = result.factor_ids[:5].to_pylist()
        raise DataError(
            f"There is no factor {factor_id!r}", f"The first factor ids are {first_ids}."
        )
    return int(factor)


def _choose_columns(labels: Ints) -> Ints:
    """Choose the records to show, and order them so that those of a cluster are neighbours.

    Records with the same label in every world have the same *pattern*, and a second one adds
    little to the picture. So one record of each pattern is chosen before any repeats. Among those,
    and then among the repeats, the records whose cluster changes between worlds come first.
    """
    _, pattern = np.unique(labels, axis=1, return_inverse=True)
    sorted_pattern, by_pattern = groups.sort_with_order(pattern.ravel())
    rank_in_pattern = groups.ranges(0, np.bincount(sorted_pattern))
    changes_label = (labels != labels[0]).any(axis=0)
    # A record's cluster also changes if the record keeps its label, and others come or go.
    cluster_changes = np.isin(labels[0], labels[:, changes_label])
    # The last key of `lexsort` decides first.
    priority = np.lexsort((rank_in_pattern, ~cluster_changes[by_pattern], rank_in_pattern > 0))
    chosen = np.sort(by_pattern[priority[:_SHOWN_RECORDS]])
    # They are ordered by their cluster in the likeliest world, then in the next, and so on.
    return chosen[np.lexsort(labels[::-1, chosen])]


def _draw_cluster(ax: "Axes", columns: Ints, y: int) -> None:
    """Draw a dot in each column, a bar under each run of adjacent dots, and arcs between runs."""
    patches = require("matplotlib.patches", "plot")
    runs = np.split(columns, np.flatnonzero(np.diff(columns) > 1) + 1)
    for run in runs:
        ax.plot(run[[0, -1]], [y, y], color=_LIGHT_BLUE, lw=13, solid_capstyle="round")
    for left_run, right_run in pairwise(runs):
        start, end = left_run[-1], right_run[0]
        points = [(start, y), ((start + end) / 2, y - 0.95), (end, y)]
        arc = patches.Path(points, [patches.Path.MOVETO, patches.Path.CURVE3, patches.Path.CURVE3])
        ax.add_patch(patches.PathPatch(arc, fill=False, color=BLUE, zorder=3))
    style = "o-" if len(runs) == 1 else "o"
    ax.plot(columns, np.full(len(columns), y), style, color=BLUE, ms=5)


def _shorten(record_id: str) -> str:
    """Keep the end of a long id, which is where ids usually differ."""
    if len(record_id) <= _SHOWN_CHARACTERS:
        return record_id
    n_kept = _SHOWN_CHARACTERS - len("...")
    return f"...{record_id[-n_kept:]}"
