"""The tables of scores, built from the sufficient statistics."""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial

import numpy as np
import pandas as pd

from pdeval import progress
from pdeval.arrays import threads
from pdeval.arrays.groups import Floats
from pdeval.model.gold import Joined
from pdeval.model.most_probable import tied_for_best
from pdeval.model.scope import ALL_PAIRS
from pdeval.scoring.ceaf.edges import SIMILARITY
from pdeval.scoring.expected import expected
from pdeval.scoring.extremes import HIGHEST, LOWEST, extreme
from pdeval.scoring.formula import Formula, Increments
from pdeval.scoring.measures import MEASURES, Choice, Measures, choice_for, measure_names
from pdeval.scoring.statistics import ScoreRequest, Statistics, TallyAndEdges, summarize
from pdeval.scoring.tally import GoldTotals, Tally

SEMANTICS = ["most_probable", "certain", "min", "expected", "max"]
COLUMNS = [*SEMANTICS, "error"]
Aggregate = Callable[[Formula], tuple[Floats, float]]


def evaluation_request(measures: Measures, eps: float, choice: Choice) -> ScoreRequest:
    """Check the options of `evaluate`."""
    if not np.isscalar(eps):
        raise ValueError("evaluate takes one eps; certain_scores(gold, eps) takes several.")
    return ScoreRequest(measure_names(measures, choice), [eps])


def certain_request(
    measures: Measures, eps: float | Iterable[float], basis: str, choice: Choice
) -> ScoreRequest:
    """Check the options of `certain_scores`."""
    tolerances = [float(one) for one in (eps if isinstance(eps, Iterable) else [eps])]
    if not tolerances:
        raise ValueError("certain_scores needs at least one eps.")
    return ScoreRequest(measure_names(measures, choice), tolerances, basis, with_counts=True)


def distribution_request(measure: str, choice: Choice) -> ScoreRequest:
    """Check the options of `score_distribution`."""
    if len(names := measure_names(measure, choice)) != 1:
        raise ValueError("score_distribution takes the name of one measure.")
    return ScoreRequest(names)


def evaluate(joined: Joined, measures: Measures, eps: float) -> pd.DataFrame:
    """Score a result in memory."""
    request = evaluation_request(measures, eps, choice_for(joined))
    return evaluation_table(summarize(joined, request), request)


@progress.shown("Scoring the worlds")
def evaluation_table(statistics: Statistics, request: ScoreRequest) -> pd.DataFrame:
    """Score each measure under each semantics."""
    rows, index = evaluation_rows(statistics, request), pd.Index(request.measures, name="measure")
    return mark(pd.DataFrame(list(rows.values()), index, COLUMNS, dtype=float), statistics.pairs)


def evaluation_rows(statistics: Statistics, request: ScoreRequest) -> dict[str, list[float]]:
    """Return each measure's `COLUMNS`."""
    over_worlds, certain = semantics_of(statistics.worlds), _certain_row(statistics, request, 0)

    def row(name: str) -> list[float]:
        return over_worlds(MEASURES[name].formula(statistics.truth), certain[name])

    # CEAF's measures share one matching, which two threads would both make.
    is_long = len(statistics.worlds.tally.prob) > threads.PART and not request.needs_ceaf
    rows = threads.each(row, request.measures) if is_long else map(row, request.measures)
    return dict(zip(request.measures, rows, strict=True))


def semantics_of(worlds: TallyAndEdges) -> Callable[[Formula, float], list[float]]:
    """Return a function from a formula and its certain value to all `SEMANTICS` and the error."""
    tally = worlds.tally
    if len(tally.prob) == 0 and worlds.edges is None:
        return partial(_of_one_world, tally)
    # The mean over the worlds that tie for most probable is an expected score, too.
    tied = tied_for_best(tally.world_factor, tally.prob)
    uniform_on_ties = tied / np.bincount(tally.world_factor, tied)[tally.world_factor]
    likeliest = _aggregator(worlds, uniform_on_ties, with_extremes=False)
    overall = _aggregator(worlds, tally.prob, with_extremes=True)

    def row(formula: Formula, certain: float) -> list[float]:
        (_, best, _), best_error = likeliest(formula)
        (low, mean, high), error = overall(formula)
        return [best, certain, low, mean, high, max(error, best_error)]

    return row


def _of_one_world(tally: Tally, formula: Formula, certain: float) -> list[float]:
    score = formula.at(tally.constant)
    return [score, certain, score, score, score, 0.0]


def certain_table(statistics: Statistics, request: ScoreRequest) -> pd.DataFrame:
    """Score the certain facts at each tolerance."""
    rows = [_certain_row(statistics, request, at) for at in range(len(request.eps))]
    columns = list(dict.fromkeys(["tp", "fp", "fn", "undecided", *request.measures]))
    return mark(pd.DataFrame(rows, pd.Index(request.eps, name="eps"))[columns], statistics.pairs)


def mark(table: pd.DataFrame, pairs: str) -> pd.DataFrame:
    """Make a table say which pairs it counted: in its attrs, and in its corner unless all."""
    table = table.rename_axis(columns=None if pairs == ALL_PAIRS else pairs)
    table.attrs["pairs"] = pairs
    return table


def _aggregator(worlds: TallyAndEdges, prob: Floats, with_extremes: bool) -> Aggregate:
    """Return a function from a formula to its (min, expected, max) and their error."""
    tally = worlds.tally if prob is worlds.tally.prob else worlds.tally.reweigh(prob)
    ceaf_bounds = cache(lambda: worlds.ceaf.bounds(prob))

    def aggregate(formula: Formula) -> tuple[Floats, float]:
        lower, upper = ceaf_bounds() if SIMILARITY in formula.totals else (tally, tally)
        low, error = _aggregates(formula, lower, with_extremes)
        if upper is lower:
            return low, error
        # CEAF could only be bounded: report the middle, and half the gap as the error.
        high = _aggregates(formula, upper, with_extremes)[0].clip(max=1)
        return (low + high) / 2, float(np.abs(high - low).max() / 2)

    return aggregate


def _aggregates(formula: Formula, tally: Tally, with_extremes: bool) -> tuple[Floats, float]:
    if len(tally.prob) == 0 or not formula.totals:
        return np.full(3, formula.at(tally.constant)), 0.0
    increments = Increments(formula, tally)
    mean = expected(increments)
    if not with_extremes:
        flat = not (increments.dx.any() or increments.dy.any())
        return np.full(3, formula.at(increments.origin) if flat else mean), 0.0
    (low, low_error), (high, high_error) = extreme(increments, LOWEST), extreme(increments, HIGHEST)
    # Rounding in the last digits must not put the mean outside the range.
    mean = min(max(mean, low - low_error), high + high_error)
    return np.array([low, mean, high]), max(low_error, high_error)


def _certain_row(statistics: Statistics, request: ScoreRequest, at: int) -> dict[str, float]:
    """Score the certain facts at one tolerance. 0/0 is NaN once anything is left undecided."""
    truth, row = statistics.truth, {}
    one_world = len(statistics.worlds.tally.prob) == 0 and not statistics.has_other_factors
    if one_world or request.needs_clusters:
        part = statistics if one_world else statistics.certain[at]
        totals = dict(part.worlds.tally.constant)
        if request.needs_ceaf:
            totals[SIMILARITY] = part.worlds.ceaf.tally.constant[SIMILARITY]
        left_out = truth.tuples - part.truth.tuples
        row = _row(request.measures, part.truth, totals, left_out, truth.pairs)
        row["tuple_coverage"] = part.truth.in_focus / truth.in_focus
    if not one_world and (decided := statistics.decisions) is not None:
        tp, fp, open_true, undecided = (counts[at].item() for counts in vars(decided).values())
        # An undecided pair is neither found nor missed, and no true negative either.
        rest = replace(truth, pairs=truth.pairs - open_true, all_pairs=truth.all_pairs - undecided)
        names = filter(request.on_decisions, request.measures)
        row.update(_row(names, rest, {"tp": tp, "fp": fp}, undecided, truth.pairs))
    return row


def _row(
    names: Iterable[str],
    truth: GoldTotals,
    totals: dict[str, float],
    undecided: float,
    true_pairs: float,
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
