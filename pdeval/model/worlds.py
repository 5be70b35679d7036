"""Listing a result's overall worlds, drawing them at random, and conditioning them on answers.

A result consists of independent *factors*, each with several *worlds* (possible clusterings). An
*overall world* takes one world from each factor, and so clusters all tuples (records).
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from pdeval import limits
from pdeval.arrays import groups, ids
from pdeval.arrays.groups import Bools, Floats, Ints
from pdeval.arrays.ids import Ids
from pdeval.errors import DataError, refuse_above, warn
from pdeval.model import marginals, ranking
from pdeval.model.result import Result

Seed = int | np.random.Generator | None
_SAME_IDS = "Use the result that the sample was drawn from, and load ids with pdeval.read_table."
# A sampled factor that keeps fewer worlds than this has only rough probabilities.
_FEW_SURVIVORS = 30
# Up to this many worlds in a factor, comparing a point with each is faster than a binary search.
_FEW_WORLDS = 8


def list_worlds(result: Result, k: int | None) -> pd.DataFrame:
    """Write all overall worlds, or the k most probable, as a frame with one factor."""
    n_listed = ranking.count_listed(result, k)
    _refuse_rows(result, n_listed)
    top = ranking.rank_worlds(result, n_listed)
    choices = top.choices(result.world_factor, np.arange(result.n_factors), slice(0, n_listed))
    weight = np.exp(top.log_prob - top.log_prob[0])
    frame = _as_one_factor(result, choices, weight / weight.sum())
    frame["log_prob"] = np.repeat(top.log_prob, result.n_tuples)
    if result.factor_sampled.any():
        frame["sampled"] = True
    return result.marks.on(frame)


def draw_worlds(factor_worlds: Ints, prob: Floats, n_draws: int, rng: np.random.Generator) -> Ints:
    """Draw a world of each factor (columns) in each of `n_draws` draws (rows)."""
    # All worlds lie end to end on a line, each as long as its probability. A draw is a uniform
    # point on the stretch of the line that its factor's worlds cover.
    world_start = np.append(0, np.cumsum(prob))
    bounds = groups.offsets(factor_worlds)
    first_world = bounds[:-1, None]
    last_world = bounds[1:, None] - 1
    points = rng.random((len(factor_worlds), n_draws))
    points *= np.diff(world_start[bounds])[:, None]
    points += world_start[first_world]
    if factor_worlds.max() > _FEW_WORLDS:
        drawn = np.searchsorted(world_start[1:], points, side="right")
    else:
        n_passed = np.zeros(points.shape, dtype=np.int8)
        for rank in range(1, factor_worlds.max()):
            n_passed += points >= world_start.take(first_world + rank, mode="clip")
        drawn = first_world + n_passed
    # Rounding can put a point just past the end of its factor's stretch.
    return np.minimum(drawn, last_world, out=drawn).T


def sample(result: Result, n: int, rng: Seed) -> pd.DataFrame:
    """Write `n` independent draws of an overall world, as a frame with one factor."""
    if n != int(n) or n < 1:
        raise ValueError(f"n must be a whole number from 1 up, not {n}.")
    n = int(n)
    _refuse_rows(result, n)
    choices = draw_worlds(result.factor_worlds, result.world_prob, n, np.random.default_rng(rng))
    frame = _as_one_factor(result, choices, np.full(n, 1 / n))
    return result.marks.on(frame.assign(sampled=True))


def locate(result: Result, reviewed_ids: Ids, fix: str = _SAME_IDS) -> Ints:
    """Return the position of each id among the result's tuples. `fix` is the error's advice."""
    tuples = ids.find(reviewed_ids, result.tuple_ids)
    if (tuples < 0).any():
        unknown = reviewed_ids.filter(tuples < 0).unique()
        raise DataError(
            "Every reviewed id must be in the result", fix, noun="id", offenders=unknown
        )
    return tuples


def condition(result: Result, a: Ints, b: Ints, is_match: Bools) -> Result:
    """Remove the worlds that contradict the answers on the pairs (a, b), and rescale the rest."""
    factor = result.tuple_factor[a]
    # No world joins tuples of different factors, so there only a non-match is possible.
    crosses_factors = factor != result.tuple_factor[b]
    is_possible = crosses_factors & ~is_match
    is_refuted = np.zeros(result.n_worlds, dtype=bool)
    for batch in marginals.pair_batches(result, a):
        pair, world, is_joined = marginals.pair_by_world(result, a[batch], b[batch])
        agrees = is_joined == is_match[batch][pair]
        is_refuted[world[~agrees]] = True
        is_possible[batch][pair[agrees]] = True
    n_survivors = np.bincount(result.world_factor[~is_refuted], minlength=result.n_factors)

    is_offender = ~is_possible
    if not is_offender.any():
        # Each answer is possible by itself, but together they may still refute a whole factor.
        is_offender = (n_survivors[factor] == 0) & ~crosses_factors
    if is_offender.any():
        raise DataError(
            "No world of the result agrees with all the answers",
            "Build the result again with pdeval.from_pairs(pairs, decisions=...), which can form "
            "worlds that this result has ruled out.",
            noun="pair",
            offenders=ids.name_pairs(result.tuple_ids, a[is_offender], b[is_offender]),
        )
    has_lost_worlds = n_survivors < result.factor_worlds
    is_rough = result.factor_sampled & has_lost_worlds & (n_survivors < _FEW_SURVIVORS)
    if is_rough.any():
        warn(
            f"In {is_rough.sum()} sampled factor(s) fewer than {_FEW_SURVIVORS} worlds agree with "
            f"the answers (the fewest: {n_survivors[is_rough].min()}), so their probabilities are "
            "imprecise. To get better ones, build the result again with pdeval.from_pairs(pairs, "
            "decisions=...)."
        )
    marks = result.marks.deciding(result.tuple_ids.take(np.append(a, b)))
    return replace(result.with_prob(result.world_prob * ~is_refuted), marks=marks)


def _refuse_rows(result: Result, n_worlds: int) -> None:
    refuse_above(
        limits.OUTPUT_ROWS,
        n_worlds * result.n_tuples,
        f"{n_worlds:,} worlds of {result.n_tuples:,} records would take {{}} rows",
        "Ask for fewer worlds, as in worlds(k). Or use world_scores(gold, k=...) or "
        "score_distribution(gold), which do not list the records.",
    )


def _as_one_factor(result: Result, choices: Ints, prob: Floats) -> pd.DataFrame:
    """Write overall worlds in the long format. Each row of `choices` has a world of each factor."""
    n_worlds = len(choices)
    by_id = ids.order(result.tuple_ids)
    rows = result.world_shift[choices][:, result.tuple_factor[by_id]] + by_id
    # The offset keeps overall worlds apart, so that one call numbers the clusters of all of them.
    cluster_keys = result.row_cluster[rows] + result.n_clusters * np.arange(n_worlds)[:, None]
    clusters = pd.factorize(cluster_keys.ravel())[0].reshape(rows.shape)
    return pd.DataFrame(
        {
            "tuple_id": ids.to_series(result.tuple_ids.take(np.tile(by_id, n_worlds))),
            "factor_id": 0,
            "world_id": np.repeat(np.arange(n_worlds), result.n_tuples),
            "cluster_id": (clusters - clusters[:, :1]).ravel(),
            "prob": np.repeat(prob, result.n_tuples),
        },
        copy=False,
    )
