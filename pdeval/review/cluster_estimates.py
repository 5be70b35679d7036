"""Scores, and the number of entities, from a sample of whole true clusters.

Every measure is a ratio of two sums over records: for recall, the true partners that the result
gives a record, over all its true partners. The members of one cluster are not independent, so they
are summed first, and each drawn cluster is one weighted label.
"""

from functools import partial

import numpy as np
import pandas as pd

from pdeval.arrays import groups
from pdeval.arrays.groups import Bools, Floats, Ints
from pdeval.review.true_clusters import SOMEONE, TrueClusters
from pdeval.sampling.intervals import harmonic, weighted_limits
from pdeval.sampling.results import Level

COLUMNS = ["value", "low", "high"]


def estimate_scores(
    clustering: Ints,
    found: TrueClusters,
    level: Level,
    source: Ints | None = None,
    subgroup: Bools | None = None,
) -> pd.DataFrame:
    """Estimate a clustering's scores; with `source`, only pairs that cross sources count.

    With `subgroup`, the sums run over its records alone.
    """
    inside = np.ones(len(clustering), dtype=bool) if subgroup is None else subgroup
    scores = partial(_scores, clustering, groups.count_mates([clustering], source), source, inside)
    if found.sure.all():
        return scores(found, level)
    # Unsure members are read against the result, for it, all as false, and all as true.
    readings = [~found.joined, found.joined, found.sure, ~found.sure]
    tables = np.array([scores(found.take(found.sure | also), level) for also in readings])
    table = scores(found, level)
    values = np.ma.masked_invalid(tables[:, :, 0]).mean(axis=0).filled(np.nan)
    return table.assign(value=values, low=tables[:, :, 1].min(0), high=tables[:, :, 2].max(0))


def add_f1(table: pd.DataFrame, prefix: str = "") -> pd.DataFrame:
    """Set an F1 row from those of precision and recall. Its limits are the F1 of theirs."""
    sides = (table.loc[f"{prefix}{name}"] for name in ("precision", "recall"))
    table.loc[f"{prefix}f1"] = list(map(harmonic, *sides))
    return table


def _scores(
    clustering: Ints,
    proposed: Ints,
    source: Ints | None,
    inside: Bools,
    found: TrueClusters,
    level: Level,
) -> pd.DataFrame:
    draw, member, someone = found.draw, found.member, found.member == SOMEONE
    # An unnamed duplicate is alone in the result, and has a source of its own.
    cluster = np.where(someone, len(clustering), clustering[member])
    origin = None if source is None else np.where(someone, source.max() + 1, source[member])
    cluster_size = np.append(np.bincount(clustering, minlength=len(clustering)), 1)[cluster]
    true_size, overlap = (groups.count_mates(keys) + 1 for keys in ([draw], [draw, cluster]))
    true, both = (groups.count_mates(keys, origin) for keys in ([draw], [draw, cluster]))
    # SOMEONE is counted in a subgroup along with the rest of its draw.
    counted = np.where(
        someone, np.bincount(draw, inside[member] & ~someone)[draw] > 0, inside[member]
    )
    size = np.bincount(draw)
    weight = 1 / size if found.by_size else np.ones(len(size))

    def ratio(part: groups.Array, whole: groups.Array | int, unseen: float = 0.0) -> Floats:
        part, whole = (np.bincount(draw, values * counted) for values in (part, whole))
        mass = weight * whole
        score = (part / np.where(whole > 0, whole, 1)).clip(max=1)
        value = np.average(score, weights=mass) if mass.any() else np.nan
        limits = partial(weighted_limits, mass, score, score, max(mass.max(), unseen))
        return np.array([value, *level.interval(limits)])

    # The sample may have missed the largest cluster of the result, which may be one giant merge.
    giant = proposed[inside].max() * (weight * size).max()
    rows = {
        "precision": ratio(both, proposed[member] * ~someone, giant),
        "recall": ratio(both, true),
        "f1": np.zeros(3),
        "bcubed_precision": ratio(overlap / cluster_size, 1),
        "bcubed_recall": ratio(overlap / true_size, 1),
        "bcubed_f1": np.zeros(3),
        # A record in a cluster of s is 1/s of an entity.
        "n_clusters": ratio(1 / true_size, 1) * inside.sum(),
    }
    table = pd.DataFrame.from_dict(rows, orient="index", columns=COLUMNS).rename_axis("measure")
    return add_f1(add_f1(table), "bcubed_")
