"""Overall worlds: listed, drawn, and conditioned on answers."""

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
_FEW_SURVIVORS = 30
# Up to this many worlds in a factor, comparing with each is faster than a search.
_FEW_WORLDS = 8


def list_worlds(result: Result, k: int | None) -> pd.DataFrame:
    """Write all overall worlds, or the k most probable, as one factor."""
    count = ranking.count_listed(result, k)
    _refuse_rows(result, count)
    top = ranking.rank_worlds(result, count)
    choices = top.choices(result.world_factor, np.arange(result.n_factors), slice(0, count))
    prob = np.exp(top.log_prob - top.log_prob[0])
    frame = _one_factor(result, choices, prob / prob.sum())
    frame["log_prob"] = np.repeat(top.log_prob, result.n_tuples)
    if result.factor_sampled.any():
        frame["sampled"] = True
    return result.marks.on(frame)


def draw_worlds(factor_worlds: Ints, prob: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Draw a world of each factor (columns) `count` times (rows)."""
    starts = groups.offsets(factor_worlds)
    # All worlds lie end to end on a line, each as long as its probability. A draw is a uniform
    # point on its factor's stretch.
    reach = np.append(0, np.cumsum(prob))
    points = rng.random((len(factor_worlds), count))
    points *= np.diff(reach[starts])[:, None]
    points += reach[starts[:-1], None]
    if factor_worlds.max() > _FEW_WORLDS:
        drawn = np.searchsorted(reach[1:], points, side="right")
    else:
        passed = np.zeros(points.shape, dtype=np.int8)
        for rank in range(1, factor_worlds.max()):
            passed += points >= reach.take(starts[:-1, None] + rank, mode="clip")
        drawn = starts[:-1, None] + passed
    return np.minimum(drawn, starts[1:, None] - 1, out=drawn).T


def sample(result: Result, n: int, rng: Seed) -> pd.DataFrame:
    """Write `n` independent draws as one factor."""
    if n != int(n) or n < 1:
        raise ValueError(f"n must be a whole number from 1 up, not {n}.")
    n = int(n)
    _refuse_rows(result, n)
    choices = draw_worlds(result.factor_worlds, result.world_prob, n, np.random.default_rng(rng))
    return result.marks.on(_one_factor(result, choices, np.full(n, 1 / n)).assign(sampled=True))


def locate(result: Result, named: Ids, fix: str = _SAME_IDS) -> Ints:
    """Return the tuples that reviewed pairs name."""
    tuples = ids.find(named, result.tuple_ids)
    if (tuples < 0).any():
        unknown = named.filter(tuples < 0).unique()
        raise DataError(
            "Every reviewed id must be in the result", fix, noun="id", offenders=unknown
        )
    return tuples


def condition(result: Result, a: Ints, b: Ints, is_match: Bools) -> Result:
    """Remove the worlds that contradict an answer, and rescale the others."""
    refuted = np.zeros(result.n_worlds, dtype=bool)
    factor = result.tuple_factor[a]
    # An answer across factors holds in every world or in none.
    across = factor != result.tuple_factor[b]
    possible = across & ~is_match
    for batch in marginals.pair_batches(result, a):
        pair, world, joined = marginals.pair_by_world(result, a[batch], b[batch])
        agrees = joined == is_match[batch][pair]
        refuted[world[~agrees]] = True
        possible[batch][pair[agrees]] = True
    survivors = np.bincount(result.world_factor[~refuted], minlength=result.n_factors)
    impossible = (survivors[factor] == 0) & ~across if possible.all() else ~possible
    if impossible.any():
        raise DataError(
            "Some world of the result must allow all the answers",
            "Build the result anew with pdeval.from_pairs(pairs, decisions=...), which can form "
            "worlds that this one has ruled out.",
            noun="pair",
            offenders=ids.name_pairs(result.tuple_ids, a[impossible], b[impossible]),
        )
    thin = result.factor_sampled & (survivors < result.factor_worlds.clip(max=_FEW_SURVIVORS))
    if thin.any():
        warn(
            f"In {thin.sum()} sampled factor(s) fewer than {_FEW_SURVIVORS} worlds agree with the "
            f"answers (the fewest: {survivors[thin].min()}), so their probabilities are rough. "
            "pdeval.from_pairs(pairs, decisions=...) builds them anew."
        )
    marks = result.marks.deciding(result.tuple_ids.take(np.append(a, b)))
    return replace(result.with_prob(result.world_prob * ~refuted), marks=marks)


def _refuse_rows(result: Result, count: int) -> None:
    refuse_above(
        limits.OUTPUT_ROWS,
        count * result.n_tuples,
        f"{count:,} worlds of {result.n_tuples:,} tuples would take {{}} rows",
        "Ask for fewer, as in worlds(k), or use world_scores(gold, k=...) or "
        "score_distribution(gold), which list no tuples.",
    )


def _one_factor(result: Result, choices: Ints, prob: Floats) -> pd.DataFrame:
    count, n = len(choices), result.n_tuples
    order = ids.order(result.tuple_ids)
    rows = result.world_shift[choices][:, result.tuple_factor[order]] + order
    keys = result.row_cluster[rows] + result.n_clusters * np.arange(count)[:, None]
    clusters = pd.factorize(keys.ravel())[0].reshape(count, n)
    return pd.DataFrame(
        {
            "tuple_id": ids.to_series(ids.take(result.tuple_ids, np.tile(order, count))),
            "factor_id": 0,
            "world_id": np.repeat(np.arange(count), n),
            "cluster_id": (clusters - clusters[:, :1]).ravel(),
            "prob": np.repeat(prob, n),
        },
        copy=False,
    )
