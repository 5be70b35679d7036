"""Confidence limits for a share."""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import astuple, replace
from functools import lru_cache, partial

import numpy as np
from scipy import special

from pdeval.arrays import groups
from pdeval.arrays.groups import Floats
from pdeval.errors import DataError
from pdeval.sampling.results import Alternative, Estimate, Level, StratumCounts, check_choice

METHODS = ("exact", "normal", "bound")


def proportion(
    k: int,
    n: int,
    *,
    population: int | None = None,
    method: str = "exact",
    confidence_level: float = 0.95,
    alternative: Alternative = "two-sided",
) -> Estimate:
    """Estimate a share from a simple random sample.

    Parameters
    ----------
    k, n : int
        `k` of `n` labels are correct.
    population : int, optional
        The number of items that they were drawn from, without replacement.
    method : {"exact", "normal", "bound"}, default "exact"
        Clopper-Pearson limits, or hypergeometric ones if `population` is given. The other two
        are van Hage et al.'s, and ignore `population`: two standard errors, which covers far too
        rarely near 0 and 1, and ``1 / sqrt(n)``.
    confidence_level : float, default 0.95
    alternative : {"two-sided", "less", "greater"}, default "two-sided"

    Returns
    -------
    Estimate

    Examples
    --------
    >>> from pdeval import sampling
    >>> found = sampling.proportion(98, 100, population=200)
    >>> found.low, found.high
    (0.945, 0.99)
    """
    check_choice("method", method, METHODS)
    level = Level(confidence_level, alternative)
    n = check_labels(n)
    if k % 1 != 0 or not 0 <= k <= n:
        raise DataError(f"k counts the correct labels: a whole number from 0 to {n}, not {k}")
    if population is not None and (population % 1 != 0 or population < n):
        raise DataError(f"population must be a whole number of at least n = {n}, not {population}")
    counts = (population and int(population), n, int(k), int(k))
    return with_limits(k / n, (counts,), method, level)


def f1(precision: Estimate, recall: Estimate) -> Estimate:
    """Combine estimates of precision and recall. The limits are the F1 of their limits.

    Parameters
    ----------
    precision, recall : Estimate
        At the same confidence level.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> from pdeval import sampling
    >>> round(sampling.f1(sampling.proportion(90, 100), sampling.proportion(60, 100)).value, 2)
    0.72
    """
    level = shared_level(precision, recall)
    return Estimate(
        harmonic(precision.value, recall.value),
        harmonic(precision.low, recall.low),
        harmonic(precision.high, recall.high),
        precision.n + recall.n,
        "f1 of limits",
        level,
        precision.alternative if precision.alternative == recall.alternative else "two-sided",
        parts=(astuple(precision), astuple(recall)),
    )


def with_limits(
    value: float, strata: tuple[StratumCounts, ...], method: str, level: Level
) -> Estimate:
    """Build the estimate that follows from some counts."""
    n = sum(labels for _, labels, _, _ in strata)
    bare = Estimate(float(value), 0, 1, n, method, level.confidence, level.alternative, strata)
    low, high = level.interval(partial(limits_of, bare))
    return replace(bare, low=low, high=high)


def limits_of(estimate: Estimate, tail: float) -> tuple[float, float]:
    """Return an estimate's limits at any level, from its fields alone."""
    value = estimate.value
    if estimate.parts:
        low, high = map(harmonic, *(limits_of(Estimate(*part), tail) for part in estimate.parts))
        return low, high
    if estimate.strata and estimate.method in ("normal", "bound"):
        share = value if estimate.method == "normal" else 0.5
        return slide_limits(value, math.sqrt(share * (1 - share) / estimate.n), tail)
    if estimate.strata:
        return stratified_limits(estimate.strata, tail)
    # An interval that was typed in is rescaled as if it were normal.
    own_tail = Level(estimate.confidence_level, estimate.alternative).tail
    scale = special.ndtri(tail) / special.ndtri(own_tail)
    below, above = scale * (value - estimate.low), scale * (estimate.high - value)
    return max(value - below, 0), min(value + above, 1)


def stratified_limits(strata: Sequence[StratumCounts], tail: float) -> tuple[float, float]:
    """Return the limits of the overall share. A stratum that is fully labelled is a known count."""
    if len(strata) == 1:
        population, n, least, most = strata[0]
        return exact_limits(least, most, n, population, tail)
    size, labels, sure, perhaps = np.array(strata).T
    known = labels == size
    drawn = np.flatnonzero(~known)
    if len(drawn) > 1:
        stratum, place = np.repeat(drawn, labels[drawn]), groups.ranges(0, labels[drawn])
        weight = (size / labels)[stratum]
        scores = 1.0 * (place < sure[stratum]), 1.0 * (place < perhaps[stratum])
        low, high = weighted_limits(weight, *scores, weight.max(), tail)
    else:
        low, high = stratified_limits([strata[int(drawn[0])]], tail) if len(drawn) else (0, 0)
    unknown, total = size[drawn].sum(), size.sum()
    least, most = sure[known].sum() + unknown * low, perhaps[known].sum() + unknown * high
    return least / total, most / total


def shared_level(a: Estimate, b: Estimate) -> float:
    """Return the confidence level of two estimates."""
    if not (isinstance(a, Estimate) and isinstance(b, Estimate)):
        raise TypeError("Pass two Estimate objects, as sampling.proportion and estimate return.")
    if a.confidence_level != b.confidence_level:
        raise ValueError(
            f"The estimates have confidence levels {a.confidence_level} and "
            f"{b.confidence_level}. Make both at one level."
        )
    return a.confidence_level


def check_labels(n: float) -> int:
    """Refuse a sample size that is not a whole number from 1 up."""
    if not n >= 1 or n % 1 != 0:
        raise DataError(f"n must be a whole number of labels from 1 up, not {n}")
    return int(n)


@lru_cache(maxsize=4096)
def exact_limits(
    sure: int, perhaps: int, n: int, population: int | None, tail: float
) -> tuple[float, float]:
    """Return the lower limit for `sure` correct labels of `n`, and the upper for `perhaps`."""
    if population is None:
        low = special.betaincinv(sure, n - sure + 1, tail) if sure else 0.0
        high = 1 - special.betaincinv(n - perhaps, perhaps + 1, tail) if perhaps < n else 1.0
        return float(low), float(high)
    most = population - _fewest(n - perhaps, n, population, tail)
    return _fewest(sure, n, population, tail) / population, most / population


def _fewest(k: int, n: int, population: int, tail: float) -> int:
    """Return the fewest correct items that would still yield `k` or more often enough."""
    counts = range(k, population - (n - k) + 1)

    def plausible(correct: int) -> bool:
        # The hypergeometric tail, from each term's ratio to the one before. scipy.stats takes
        # ten times as long, and a comparison needs thousands of these.
        wrong = population - correct
        drawn = np.arange(max(n - wrong, 0), min(n, correct), dtype=float)
        ratio = (correct - drawn) * (n - drawn) / ((drawn + 1) * (wrong - n + drawn + 1))
        log_terms = np.append(0, np.cumsum(np.log(ratio)))
        terms = np.exp(log_terms - log_terms.max())
        return bool(terms[k - max(n - wrong, 0) :].sum() > tail * terms.sum())

    return counts[bisect_left(counts, True, hi=len(counts) - 1, key=plausible)]


def slide_limits(centre: float, standard_error: float, tail: float) -> tuple[float, float]:
    """Return van Hage et al.'s limits, which round 1.96 standard errors up to 2."""
    margin = 2 * standard_error * special.ndtri(tail) / special.ndtri(0.025)
    return round(centre - margin, 14), round(centre + margin, 14)


def weighted_limits(
    weight: Floats, sure: Floats, perhaps: Floats, extra: float, tail: float
) -> tuple[float, float]:
    """Return the weighted-beta limits for a weighted mean of scores between 0 and 1.

    One more label, of weight `extra`, stands for what the sample may have missed.
    """
    weight = np.append(weight, extra)
    low = _beta_quantile(weight, np.append(sure, 0), tail)
    return low, 1 - _beta_quantile(weight, np.append(1 - perhaps, 0), tail)


def _beta_quantile(weight: Floats, score: Floats, tail: float) -> float:
    if not (weight * score).any():
        return 0.0
    share = weight / weight.sum()
    mean = (share * score).sum()
    # The number of equal labels that would give this variance.
    size = mean * (1 - mean) / ((share * (score - mean)) ** 2).sum()
    return float(special.betaincinv(size * mean, size * (1 - mean), tail))


def most_slips(labels: Floats, slip_rate: float, tail: float) -> Floats:
    """Return how many of some labels may have become wrong verdicts: a Poisson quantile."""
    mean = slip_rate * np.asarray(labels)
    counts = np.arange(2 * mean.max(initial=0) + 20).reshape(-1, *[1] * mean.ndim)
    return np.asarray((special.pdtr(counts, mean) < 1 - tail).sum(axis=0))


def harmonic(a: float, b: float) -> float:
    """Return the harmonic mean, which is 0 if either is."""
    return 0.0 if a == 0 or b == 0 else 2 * a * b / (a + b)
