"""Scores by subgroup.

Pairs across subgroups are where bias shows, so no measure of pairs may lose them. Each subgroup is
therefore scored twice. *In focus*, it is a part of the whole clustering, and has half of each pair
of each of its records. *Alone*, the other records are removed, for the measures that are no sum
over pairs or records.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from pdeval.convert.subgroups import read_subgroups, stack
from pdeval.model.gold import Joined
from pdeval.model.scope import Scope
from pdeval.scoring import tables
from pdeval.scoring.measures import OF_PAIRS
from pdeval.scoring.statistics import ScoreRequest, Statistics, summarize

_IN_FOCUS = (*OF_PAIRS, "bcubed_precision", "bcubed_recall", "bcubed_f1", "tuple_coverage")


class Subgroup(NamedTuple):
    """A subgroup's number of records, and its statistics in focus and alone, where needed."""

    size: int
    in_focus: Statistics | None
    alone: Statistics | None


def split(request: ScoreRequest) -> tuple[ScoreRequest, ScoreRequest]:
    """Return what to count in focus, and what alone."""
    return (
        replace(request, measures=[name for name in request.measures if name in _IN_FOCUS]),
        replace(request, measures=[name for name in request.measures if name not in _IN_FOCUS]),
    )


def by_subgroup(joined: Joined, by: pd.Series, request: ScoreRequest) -> pd.DataFrame:
    """Score each subgroup of a result in memory."""
    result, scope = joined.result, joined.scope
    # Under labelled pairs, the other records need no subgroup.
    own = np.arange(result.n_tuples) if scope.labelled is None else np.union1d(*scope.labelled[:2])
    group = np.full(result.n_tuples, -1)
    group[own], labels = read_subgroups(by, result.tuple_ids.take(own))
    in_focus, alone = split(request)

    def count(members: np.ndarray) -> Subgroup:
        focused = replace(joined, scope=replace(scope, focus=members))
        return Subgroup(
            int(members.sum()),
            summarize(focused, in_focus) if in_focus.measures else None,
            summarize(replace(joined, scope=Scope()).select(members), alone)
            if alone.measures
            else None,
        )

    found = (count(group == at) for at in range(len(labels)))
    return subgroup_table(found, labels, request, scope.describe())


def subgroup_table(
    subgroups: Iterable[Subgroup], labels: pd.Index, request: ScoreRequest, pairs: str
) -> pd.DataFrame:
    """Stack the subgroups' scores."""
    (in_focus, alone), parts = split(request), []
    for subgroup in subgroups:
        rows = []
        if subgroup.in_focus is not None:
            rows.append(tables.evaluation_table(subgroup.in_focus, in_focus))
        if subgroup.alone is not None:
            table = tables.evaluation_table(subgroup.alone, alone)
            # Records that are all apart on both sides would score a perfect 1.
            rows.append(table if _has_pairs(subgroup.alone) else table * np.nan)
        parts.append(pd.concat(rows).loc[list(request.measures)].assign(size=subgroup.size))
    return tables.mark(stack(parts, labels), pairs)


def _has_pairs(statistics: Statistics) -> bool:
    tally = statistics.worlds.tally
    proposed = any(tally.constant[name] or tally.totals[name].any() for name in ("tp", "fp"))
    return bool(statistics.truth.pairs or proposed)
