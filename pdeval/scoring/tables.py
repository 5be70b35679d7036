"""The tables of scores, built from a summary."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd

from pdeval.arrays.groups import Floats
from pdeval.model.most_probable import tied_for_best
from pdeval.scoring.ceaf.similarity import SIMILARITY
from pdeval.scoring.expected import expected
from pdeval.scoring.extremes import HIGHEST, LOWEST, extreme
from pdeval.scoring.formula import Formula, Plane
from pdeval.scoring.measures import MEASURES, Measures, measure_names
from pdeval.scoring.statistics import Counts, Request, Summary
from pdeval.scoring.tally import Tally, Truth

SEMANTICS = ["most_probable", "certain", "min", "expected", "max"]
Aggregate = Callable[[Formula], tuple[Floats, float]]


def evaluation_request(measures: Measures, eps: float) -> Request:
    """Check the options of `evaluate`."""
    if not np.isscalar(eps):
        raise ValueError("evaluate takes one eps; certain_scores(gold, eps) takes several.")
    return Request(measure_names(measures), [eps])


def certain_request(measures: Measures, eps: float | Iterable[float], basis: str) -> Request:
    """Check the options of `certain_scores`."""
    tolerances = [float(one) for one in (eps if isinstance(eps, Iterable) else [eps])]
    if not tolerances:
        raise ValueError("certain_scores needs at least one eps.")
    return Request(measure_names(measures), tolerances, basis, counts=True)


def evaluation_table(summary: Summary, request: Request) -> pd.DataFrame:
    """Score each measure under each semantics."""
    tally = summary.counts.tally
    tied = tied_for_best(tally.world_factor, tally.prob)
    uniform_on_ties = tied / np.bincount(tally.world_factor, tied)[tally.world_factor]
    likeliest = _aggregator(summary.counts, uniform_on_ties, with_extremes=False)
    overall = _aggregator(summary.counts, tally.prob, with_extremes=True)
    certain = _certain_row(summary, request, 0)
    rows = []
    for name in request.measures:
        formula = MEASURES[name].formula(summary.truth)
        (_, best, _), best_error = likeliest(formula)
        (low, mean, high), error = overall(formula)
        rows.append([best, certain[name], low, mean, high, max(error, best_error)])
    index = pd.Index(request.measures, name="measure")
    return pd.DataFrame(rows, index, [*SEMANTICS, "error"], dtype=float)


def certain_table(summary: Summary, request: Request) -> pd.DataFrame:
    """Score the certain facts at each tolerance."""
    rows = [_certain_row(summary, request, at) for at in range(len(request.eps))]
    columns = ["tp", "fp", "fn", "undecided", *request.measures]
    return pd.DataFrame(rows, pd.Index(request.eps, name="eps"))[columns]


def _aggregator(counts: Counts, prob: Floats, with_extremes: bool) -> Aggregate:
    """Return a function from a formula to its (min, expected, max) and their error."""
    tally = counts.tally if prob is counts.tally.prob else counts.tally.reweigh(prob)
    ceaf_bounds = cache(lambda: counts.ceaf.bounds(prob))

    def aggregate(formula: Formula) -> tuple[Floats, float]:
        lower, upper = ceaf_bounds() if SIMILARITY in formula.totals else (tally, tally)
        low, error = _aggregates(formula, lower, with_extremes)
        if upper is lower:
            return low, error
        high = _aggregates(formula, upper, with_extremes)[0].clip(max=1)
        return (low + high) / 2, float(np.abs(high - low).max() / 2)

    return aggregate


def _aggregates(formula: Formula, tally: Tally, with_extremes: bool) -> tuple[Floats, float]:
    if len(tally.prob) == 0 or not formula.totals:
        return np.full(3, formula.at(tally.constant)), 0.0
    plane = Plane(formula, tally)
    mean = expected(plane)
    if not with_extremes:
        flat = not (plane.dx.any() or plane.dy.any())
        return np.full(3, formula.at(plane.origin) if flat else mean), 0.0
    (low, low_error), (high, high_error) = extreme(plane, LOWEST), extreme(plane, HIGHEST)
    # Rounding in the last digits must not put the mean outside the range.
    mean = min(max(mean, low - low_error), high + high_error)
    return np.array([low, mean, high]), max(low_error, high_error)


def _certain_row(summary: Summary, request: Request, at: int) -> dict[str, float]:
    """Score the certain facts at one tolerance. 0/0 is NaN once anything is left undecided."""
    truth, row = summary.truth, {}
    one_world = len(summary.counts.tally.prob) == 0
    if one_world or request.needs_clusters:
        part = summary if one_world else summary.certain[at]
        totals = dict(part.counts.tally.constant)
        if request.needs_ceaf:
            totals[SIMILARITY] = part.counts.ceaf.tally.constant[SIMILARITY]
        left_out = truth.tuples - part.truth.tuples
        row = _row(request.measures, part.truth, totals, left_out, truth.pairs)
        row["tuple_coverage"] = part.truth.tuples / truth.tuples
    if not one_world and (decided := summary.decisions) is not None:
        totals = {"tp": int(decided.tp[at]), "fp": int(decided.fp[at])}
        decided_truth = replace(truth, pairs=truth.pairs - int(decided.open_true[at]))
        names = filter(request.on_decisions, request.measures)
        row.update(_row(names, decided_truth, totals, int(decided.open_pairs[at]), truth.pairs))
    return row


def _row(
    names: Iterable[str], truth: Truth, totals: dict[str, float], undecided: int, true_pairs: int
) -> dict[str, float]:
    undefined = math.nan if undecided else 1.0
    return {
        **{name: MEASURES[name].formula(truth).at(totals, undefined) for name in names},
        "tp": totals["tp"],
        "fp": totals["fp"],
        "fn": truth.pairs - totals["tp"],
        "undecided": undecided,
        "pair_coverage": truth.pairs / true_pairs if true_pairs else undefined,
    }
