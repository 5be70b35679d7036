"""The possible-world semantics: every score that a measure can take, with its probability."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

from pdeval import limits, progress
from pdeval.arrays import groups
from pdeval.arrays.groups import Array, Floats
from pdeval.errors import refuse_above
from pdeval.model.worlds import Seed, draw_worlds
from pdeval.scoring.ceaf.edges import SIMILARITY
from pdeval.scoring.ceaf.similarity import Ceaf
from pdeval.scoring.convolve import convolve
from pdeval.scoring.formula import Formula, Increments
from pdeval.scoring.measures import MEASURES
from pdeval.scoring.reachable import reachable
from pdeval.scoring.statistics import Statistics
from pdeval.scoring.tally import Tally

SAME_SCORE = 1e-12
_FEWEST_DRAWS, _MOST_DRAWS = 2_000, 100_000
_MISS_RATE = 0.001
# The worlds that are drawn at a time.
_CELLS, _JOINT_CELLS = 200_000, 4_000_000
# With more factors than this, listing sums nearly always ends at the limit.
_FEW_FACTORS = 2_000


class PossibleScores(NamedTuple):
    """Distinct scores in rising order, their probabilities, and how and on what they were found."""

    scores: Floats
    prob: Floats
    method: str
    error: float
    pairs: str


@progress.shown("Finding the distribution")
def possible_scores(
    statistics: Statistics, measure: str, draws: int | None, rng: Seed, coarse: bool = False
) -> PossibleScores:
    """Find the distribution exactly if the limits allow, and simulate it otherwise.

    `coarse` is for a picture: a smooth distribution of millions of scores is read at fewer.
    """
    if draws is not None and draws < 1:
        raise ValueError(f"draws must be at least 1, not {draws}.")
    formula = MEASURES[measure].formula(statistics.truth)
    tally, ceaf = statistics.worlds.tally, None
    if SIMILARITY in formula.totals:
        tally, upper = statistics.worlds.ceaf.bounds(tally.prob)
        if upper is not tally:
            ceaf = statistics.worlds.ceaf
            tally = ceaf.tally
    increments = Increments(formula, tally)
    if ceaf is None and (exact := _exact(increments, coarse)) is not None:
        return PossibleScores(*_merge(*exact), "exact", 0.0, statistics.pairs)
    totals, draws = _simulate(formula, tally, ceaf, draws, np.random.default_rng(rng))
    error = math.sqrt(math.log(2 / _MISS_RATE) / (2 * draws))  # Dvoretzky, Kiefer and Wolfowitz
    return PossibleScores(
        *_merge(increments.scores(totals, draws), np.ones(draws)),
        "simulation",
        error,
        statistics.pairs,
    )


def _exact(increments: Increments, coarse: bool) -> tuple[Floats, Floats] | None:
    """List or convolve the totals of the factors that move the score; None if neither fits."""
    tally, formula = increments.tally, increments.formula
    moves = np.bincount(tally.world_factor, (increments.dx != 0) | (increments.dy != 0)) > 0
    if not moves.any():
        return np.array([formula.at(increments.origin)]), np.ones(1)
    rows = moves[tally.world_factor]
    whole = all(tally.totals[name].dtype.kind == "i" for name in formula.totals)
    # If the score is linear in its totals, one axis holds them all.
    linear = not formula.y.terms and all(c == int(c) for c in formula.x.terms.values())
    if linear:
        columns = [increments.dx[rows].astype(np.int64) if whole else increments.dx[rows]]
    else:
        columns = [tally.totals[name][rows] for name in formula.totals]

    factor, prob = (np.cumsum(moves) - 1)[tally.world_factor[rows]], tally.prob[rows]
    found = reachable((factor, columns, prob)) if moves.sum() <= _FEW_FACTORS else None
    if found is None and whole and len(columns) <= 2:
        found = convolve(factor, columns, prob, coarse)
    if found is None:
        return None
    sums, prob = found
    if linear:
        return increments.shape.score(increments.x0 + sums[0], increments.y0), prob
    totals = {
        name: values + tally.totals[name][tally.starts[~moves]].sum() + tally.constant[name]
        for name, values in zip(formula.totals, sums, strict=True)
    }
    return increments.scores(totals, len(prob)), prob


def _simulate(
    formula: Formula, tally: Tally, ceaf: Ceaf | None, draws: int | None, rng: np.random.Generator
) -> tuple[dict[str, Array], int]:
    steps = len(tally.factor_worlds)
    if ceaf is not None:
        # Matching an edge costs several times as much as drawing a world.
        steps += 5 * len(ceaf.edges.gold) * len(tally.factor_worlds) // len(tally.prob)
    draws = draws or min(max(limits.SIMULATION_STEPS // steps, _FEWEST_DRAWS), _MOST_DRAWS)
    refuse_above(limits.OUTPUT_ROWS, draws, "This would hold {} draws", "Ask for fewer draws.")
    totals = {
        name: np.zeros(draws, tally.totals[name].dtype) + tally.constant[name]
        for name in formula.totals
    }
    # CEAF needs a draw's worlds all at once. Sums can take a few alike factors for many draws.
    if ceaf is None:
        order, at_once = groups.sort_with_order(tally.factor_worlds)[1], min(draws, _CELLS)
        width = _CELLS // at_once
        runs = np.split(order, range(width, len(order), width))
    else:
        runs, at_once = [np.arange(len(tally.factor_worlds))], max(_JOINT_CELLS // steps, 1)
    work = list(product(runs, range(0, draws, at_once)))
    for factors, first in progress.track(work, "Drawing worlds"):
        sizes, own = tally.factor_worlds[factors], slice(first, min(first + at_once, draws))
        worlds = groups.ranges(tally.starts[factors], sizes)
        choices = draw_worlds(sizes, tally.prob[worlds], own.stop - first, rng)
        for name, sums in totals.items():
            sums[own] += tally.totals[name][worlds].take(choices.T).sum(axis=0)
        if ceaf is not None:
            totals[SIMILARITY][own] += ceaf.joint_similarity(choices[:, ceaf.linked])
    return totals, draws


def _merge(scores: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Sort scores, and join those that differ by rounding alone."""
    order = np.argsort(scores)
    scores = scores[order]
    starts = np.flatnonzero(np.diff(scores, prepend=-np.inf) > SAME_SCORE / 100)
    prob = np.add.reduceat(weights[order], starts)
    return scores[starts], prob / prob.sum()
