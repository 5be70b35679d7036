"""Testing which of two systems is better, from samples of what they found.

`compare` is for two independent samples, `compare_paired` for one sample that both systems were
run on, and `sign_test` for scores on the same queries.

The intervals of the first two use MOVER, the method of variance estimates recovery, which is also
known as Newcombe's square-and-add. For estimates p1 and p2 with the limits (l1, u1) and (l2, u2),
the limits of their difference are::

    p1 - p2 - sqrt((p1 - l1)^2 + (u2 - p2)^2)
    p1 - p2 + sqrt((u1 - p1)^2 + (p2 - l2)^2)

Unlike standard errors, these stay valid near 0 and 1, where the limits of a share are lopsided.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import special

from pdeval.errors import DataError
from pdeval.inputs.columns import UNSURE, verdicts
from pdeval.io.numbers import numbers
from pdeval.sampling.estimates import common_confidence_level, limits_of
from pdeval.sampling.intervals import exact_limits, wald_limits
from pdeval.sampling.results import (
    Alternative,
    Comparison,
    Estimate,
    Level,
    Limits,
    SignTest,
    check_choice,
)

_SMALLEST_TAIL = 1e-15
# This many steps find a p-value to about four significant digits.
_BISECTION_STEPS = 18


class WeightedEstimate(NamedTuple):
    """One term of a linear combination of estimates."""

    coefficient: float
    value: float
    limits: Limits


def compare(
    a: Estimate,
    b: Estimate,
    *,
    method: str = "mover",
    confidence_level: float | None = None,
    alternative: Alternative = "two-sided",
) -> Comparison:
    """Compare two estimates from independent samples.

    Parameters
    ----------
    a, b : Estimate
    method : {"mover", "normal", "bound"}, default "mover"
        "mover" combines the two estimates' intervals. The other methods are van Hage et al.'s rules
        for simple random samples. "normal" uses two standard errors of the difference, and "bound"
        uses the largest value that this margin can have.
    confidence_level : float, optional
        By default, the confidence level of the two estimates.
    alternative : {"two-sided", "less", "greater"}, default "two-sided"
        As in SciPy, "less" gives only an upper limit, and "greater" only a lower limit.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from pdeval import sampling
    >>> print(sampling.compare(sampling.proportion(99, 100), sampling.proportion(95, 100)))
    a - b = +0.040 (-0.016 to +0.104; p = 0.17): the sample cannot tell them apart
    """
    check_choice("method", method, ("mover", "normal", "bound"))
    level = Level(confidence_level or common_confidence_level(a, b), alternative)
    if method == "mover":
        plus_a = WeightedEstimate(1, a.value, partial(limits_of, a))
        minus_b = WeightedEstimate(-1, b.value, partial(limits_of, b))
        return compare_sum_with_zero([plus_a, minus_b], level)

    p_a, p_b = (a.value, b.value) if method == "normal" else (0.5, 0.5)
    standard_error = math.sqrt(p_a * (1 - p_a) / a.n + p_b * (1 - p_b) / b.n)
    difference = a.value - b.value
    return _test_by_interval(difference, partial(wald_limits, difference, standard_error), level)


def compare_paired(
    a: ArrayLike,
    b: ArrayLike,
    *,
    confidence_level: float = 0.95,
    alternative: Alternative = "two-sided",
) -> Comparison:
    """Compare two systems' recall on one sample of true items, by McNemar's exact test.

    Parameters
    ----------
    a, b : pandas.Series of bool
        Whether each system found each item. They are aligned by index.
    confidence_level : float, default 0.95
        The confidence level of the interval.
    alternative : {"two-sided", "less", "greater"}, default "two-sided"
        As in SciPy, "less" gives only an upper limit, and "greater" only a lower limit.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from pdeval import sampling
    >>> a, b = [True] * 99 + [False], [False] * 9 + [True] * 91
    >>> round(sampling.compare_paired(a, b).pvalue, 4)
    0.0215
    """
    level = Level(confidence_level, alternative)
    found_by_a, found_by_b = map(verdicts, _align(a, b))
    if UNSURE in found_by_a or UNSURE in found_by_b:
        raise DataError(
            "Each value must say whether the system found the item, and cannot be unsure",
            "Replace the unsure answers with yes or no.",
        )
    n = len(found_by_a)
    wins = int((found_by_a > found_by_b).sum())
    losses = int((found_by_a < found_by_b).sum())

    # The difference in recall is p - q, where only a found the share p, and only b the share q.
    p, q = wins / n, losses / n
    # They are two cells of one multinomial sample, so their correlation is minus this.
    rho = math.sqrt(p * q / ((1 - p) * (1 - q))) if wins and losses else 0.0

    def combine(error_p: float, error_q: float) -> float:
        return math.sqrt(error_p * error_p + error_q * error_q + 2 * rho * error_p * error_q)

    def limits(tail: float) -> tuple[float, float]:
        p_low, p_high = exact_limits(wins, wins, n, None, tail)
        q_low, q_high = exact_limits(losses, losses, n, None, tail)
        return p - q - combine(p - p_low, q_high - q), p - q + combine(p_high - p, q - q_low)

    low, high = level.interval(limits, floor=-1.0)
    pvalue = _binomial_pvalue(wins, losses, level, "exact")
    return Comparison(p - q, low, high, pvalue, _winner(p - q, pvalue, level), measure="recall")


def sign_test(
    a: ArrayLike,
    b: ArrayLike,
    *,
    method: str = "exact",
    confidence_level: float = 0.95,
    alternative: Alternative = "two-sided",
) -> SignTest:
    """Test whether one system beats the other on more queries than chance would give it.

    Parameters
    ----------
    a, b : pandas.Series
        Each system's score for each query, higher being better. They are aligned by index.
        Ties are left out.
    method : {"exact", "normal"}, default "exact"
        The binomial test, or van Hage et al.'s rule that z exceeds 1.96.
    confidence_level : float, default 0.95
        The confidence level of the interval.
    alternative : {"two-sided", "less", "greater"}, default "two-sided"
        As in SciPy, "less" gives only an upper limit, and "greater" only a lower limit.

    Returns
    -------
    SignTest

    Examples
    --------
    >>> from pdeval import sampling
    >>> test = sampling.sign_test([1] * 15 + [0] * 85, [0] * 15 + [1] * 2 + [0] * 83)
    >>> test.wins, test.losses, test.ties, round(test.z, 2), test.better
    (15, 2, 83, 3.15, 'a')
    """
    check_choice("method", method, ("exact", "normal"))
    level = Level(confidence_level, alternative)
    series_a, series_b = _align(a, b)
    score_a, score_b = numbers(series_a), numbers(series_b)
    blank = series_a.index[np.isnan(score_a) | np.isnan(score_b)]
    if len(blank):
        rule = "Both systems need a score for every query"
        raise DataError(rule, "Fill them in, or drop these queries.", noun="row", offenders=blank)

    wins = int((score_a > score_b).sum())
    losses = int((score_a < score_b).sum())
    n = wins + losses
    # If a wins the share s of the queries that are not tied, the difference is 2 s - 1.
    difference = (wins - losses) / max(n, 1)
    share_low, share_high = level.interval(partial(exact_limits, wins, wins, n, None))
    pvalue = _binomial_pvalue(wins, losses, level, method)
    return SignTest(
        difference,
        low=2 * share_low - 1,
        high=2 * share_high - 1,
        pvalue=pvalue,
        better=_winner(difference, pvalue, level),
        wins=wins,
        losses=losses,
        ties=len(score_a) - n,
        z=difference * math.sqrt(n),
    )


def compare_sum_with_zero(terms: Sequence[WeightedEstimate], level: Level) -> Comparison:
    """Test whether a linear combination of independent estimates differs from 0, by MOVER."""
    total = float(sum(term.coefficient * term.value for term in terms))

    def limits(tail: float) -> tuple[float, float]:
        # For each term: how far its two limits would move the sum. One move is down, and one up.
        moves = [
            [term.coefficient * (limit - term.value) for limit in term.limits(tail)]
            for term in terms
        ]
        down = [min(pair) for pair in moves]
        up = [max(pair) for pair in moves]
        return total - math.hypot(*down), total + math.hypot(*up)

    return _test_by_interval(total, limits, level)


def _test_by_interval(difference: float, limits: Limits, level: Level) -> Comparison:
    """Return a comparison whose p-value is the level at which the interval would just reach 0."""

    def excludes_zero(tail: float) -> bool:
        low, high = limits(tail)
        return low > 0 if difference > 0 else high < 0

    # A smaller tail gives a wider interval. Bisecting its logarithm keeps a tiny p-value's digits.
    log_too_small, log_large_enough = math.log(_SMALLEST_TAIL), math.log(0.5)
    for _ in range(_BISECTION_STEPS):
        middle = (log_too_small + log_large_enough) / 2
        if excludes_zero(math.exp(middle)):
            log_large_enough = middle
        else:
            log_too_small = middle
    tail = math.exp(log_large_enough)
    opposite_of_observed = "less" if difference > 0 else "greater"
    if level.alternative == opposite_of_observed:
        tail = 1 - tail
    pvalue = min(level.sides * tail, 1.0)

    low, high = level.interval(limits, floor=-1.0)
    better: Literal["a", "b"] | None = None
    if low > 0:
        better = "a"
    elif high < 0:
        better = "b"
    return Comparison(difference, low, high, pvalue, better)


def _binomial_pvalue(wins: int, losses: int, level: Level, method: str) -> float:
    """Return the p-value for the hypothesis that a win is as likely as a loss."""
    n = wins + losses
    if n == 0:
        return 1.0
    k = {"two-sided": min(wins, losses), "less": wins, "greater": losses}[level.alternative]
    if method == "exact":
        return min(level.sides * float(special.bdtr(k, n, 0.5)), 1.0)
    return level.sides * float(special.ndtr((2 * k - n) / math.sqrt(n)))


def _winner(difference: float, pvalue: float, level: Level) -> Literal["a", "b"] | None:
    if pvalue >= 1 - level.confidence:
        return None
    return "a" if difference > 0 else "b"


def _align(a: Any, b: Any) -> tuple[pd.Series, pd.Series]:
    """Return both systems' results in the order of a's index."""
    a, b = pd.Series(a).rename("a"), pd.Series(b).rename("b")
    if a.empty or b.empty:
        raise DataError("There is nothing to compare (n = 0)", "Give both systems' results.")
    if a.index.equals(b.index):
        return a, b
    unmatched = a.index.symmetric_difference(b.index, sort=False)
    offenders = unmatched.append([side.index[side.index.duplicated()] for side in (a, b)])
    if len(offenders):
        rule = "Both systems need one result for each index label"
        raise DataError(rule, "Score both on the same items.", noun="label", offenders=offenders)
    return a, b.reindex(a.index)
