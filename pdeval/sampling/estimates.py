"""Estimating the share of correct items, from counts or from a filled review sheet.

A *label* is a sampled item with a reviewer's answer. The estimate from a sheet is the stratified
mean, sum(N_h p_h) / sum(N_h), where stratum h has N_h items, and the share p_h of its labels is
correct (Brus, Spatial Sampling with R, section 4.1). The limits come from intervals.py.

An `Estimate` keeps the counts that it came from, so that `limits_of` can compute its limits again
at any level. Comparisons need that for their p-values.
"""

import math
from dataclasses import astuple, replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import special

from pdeval.errors import DataError
from pdeval.io.tables import Table
from pdeval.sampling.intervals import (
    METHODS,
    check_labels,
    harmonic,
    stratified_limits,
    wald_limits,
)
from pdeval.sampling.results import Alternative, Estimate, Level, StratumCounts, check_choice
from pdeval.sampling.strata import read_strata
from pdeval.sheets.reading import read_sheets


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
        "exact" gives Clopper-Pearson limits, or hypergeometric limits if `population` is given. The
        other two methods are van Hage et al.'s, and ignore `population`. "normal" uses a margin of
        two standard errors, and its interval misses the true share far too often near 0 and 1.
        "bound" uses a margin of ``1 / sqrt(n)``.
    confidence_level : float, default 0.95
        The confidence level of the interval.
    alternative : {"two-sided", "less", "greater"}, default "two-sided"
        As in SciPy, "less" gives only an upper limit, and "greater" only a lower limit.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> from pdeval import sampling
    >>> share = sampling.proportion(98, 100, population=200)
    >>> share.low, share.high
    (0.945, 0.99)
    """
    check_choice("method", method, METHODS)
    level = Level(confidence_level, alternative)
    n = check_labels(n)
    if k % 1 != 0 or not 0 <= k <= n:
        raise DataError(
            f"k counts the correct labels, so it must be a whole number from 0 to {n}, not {k}"
        )
    if population is not None:
        if population % 1 != 0 or population < n:
            raise DataError(
                f"population must be a whole number of at least n = {n}, not {population}"
            )
        population = int(population)
    only_stratum = (population, n, int(k), int(k))
    return _estimate_from_counts(k / n, (only_stratum,), method, level)


def estimate(
    sheet: Table, *, confidence_level: float = 0.95, alternative: Alternative = "two-sided"
) -> Estimate:
    """Estimate the share of correct items from a filled sheet.

    Parameters
    ----------
    sheet : pandas.DataFrame
        A filled sheet from `draw`, in any row order. ``correct`` holds 1/0, yes/no, y/n or
        true/false. An answer of "unsure" or "?" counts as wrong for the lower limit, as right for
        the upper limit, and as half right for the value. To combine several sheets of the same
        items, or the parts of one sheet, pass a list or concatenate them. An item that is repeated
        counts once.
    confidence_level : float, default 0.95
        The confidence level of the interval.
    alternative : {"two-sided", "less", "greater"}, default "two-sided"
        As in SciPy, "less" gives only an upper limit, and "greater" only a lower limit.

    Returns
    -------
    Estimate
        The share of correct items. Its limits are hypergeometric if one stratum was sampled, and
        weighted-beta limits if several were.

    Examples
    --------
    >>> from pdeval import sampling
    >>> sheet = sampling.draw(range(200), 100, rng=0)
    >>> print(sampling.estimate(sheet.assign(correct=["no"] * 2 + ["yes"] * 98)))
    0.980 (95% interval 0.945 to 0.990; 100 labels; exact)
    """
    strata = read_strata(read_sheets(sheet))
    n_sampled_strata = np.count_nonzero(strata.n_labels < strata.size)
    method = "weighted beta" if n_sampled_strata > 1 else "exact"
    value = np.average(strata.rate, weights=strata.size)
    return _estimate_from_counts(value, strata.counts, method, Level(confidence_level, alternative))


def estimate_by_stratum(
    sheet: Table, *, confidence_level: float = 0.95, alternative: Alternative = "two-sided"
) -> pd.DataFrame:
    """Estimate the share of correct items in each stratum of a filled sheet.

    Parameters
    ----------
    sheet : pandas.DataFrame
        As for `estimate`.
    confidence_level : float, default 0.95
        The level of each stratum's interval, taken by itself.
    alternative : {"two-sided", "less", "greater"}, default "two-sided"
        As in SciPy, "less" gives only an upper limit, and "greater" only a lower limit.

    Returns
    -------
    pandas.DataFrame
        Index ``stratum``; columns ``value, low, high, n, stratum_size``.

    Examples
    --------
    >>> from pdeval import sampling
    >>> sheet = sampling.draw(range(100), 20, strata=["a"] * 50 + ["b"] * 50, rng=0)
    >>> sampling.estimate_by_stratum(sheet.assign(correct=sheet["stratum"] == "a"))
             value   low  high   n  stratum_size
    stratum
    a          1.0  0.74  1.00  10            50
    b          0.0  0.00  0.26  10            50
    """
    strata = read_strata(read_sheets(sheet), every_stratum=False)
    level = Level(confidence_level, alternative)
    limits = [level.interval(partial(stratified_limits, [counts])) for counts in strata.counts]
    low, high = np.array(limits).T
    return pd.DataFrame(
        {
            "value": strata.rate,
            "low": low,
            "high": high,
            "n": strata.n_labels,
            "stratum_size": strata.size,
        },
        index=strata.names.rename("stratum"),
    )


def f1(precision: Estimate, recall: Estimate) -> Estimate:
    """Combine estimates of precision and recall. The limits are the F1 of their limits.

    Parameters
    ----------
    precision, recall : Estimate
        The two estimates, which must have the same confidence level.

    Returns
    -------
    Estimate

    Examples
    --------
    >>> from pdeval import sampling
    >>> round(sampling.f1(sampling.proportion(90, 100), sampling.proportion(60, 100)).value, 2)
    0.72
    """
    confidence_level = common_confidence_level(precision, recall)
    same_sides = precision.alternative == recall.alternative
    return Estimate(
        value=harmonic(precision.value, recall.value),
        low=harmonic(precision.low, recall.low),
        high=harmonic(precision.high, recall.high),
        n=precision.n + recall.n,
        method="f1 of limits",
        confidence_level=confidence_level,
        alternative=precision.alternative if same_sides else "two-sided",
        parts=(astuple(precision), astuple(recall)),
    )


def limits_of(share: Estimate, tail: float) -> tuple[float, float]:
    """Return an estimate's limits for another probability `tail` beyond each limit."""
    if share.parts:
        precision, recall = (limits_of(Estimate(*fields), tail) for fields in share.parts)
        return harmonic(precision[0], recall[0]), harmonic(precision[1], recall[1])
    if share.strata and share.method in ("normal", "bound"):
        p = share.value if share.method == "normal" else 0.5
        return wald_limits(share.value, math.sqrt(p * (1 - p) / share.n), tail)
    if share.strata:
        return stratified_limits(share.strata, tail)

    # An Estimate that the user built has no counts, so its interval is scaled as if it were normal.
    original_tail = Level(share.confidence_level, share.alternative).tail
    scale = special.ndtri(tail) / special.ndtri(original_tail)
    low = share.value - scale * (share.value - share.low)
    high = share.value + scale * (share.high - share.value)
    return max(low, 0), min(high, 1)


def common_confidence_level(a: Estimate, b: Estimate) -> float:
    """Return the confidence level of two estimates, or raise an error if theirs differ."""
    if not (isinstance(a, Estimate) and isinstance(b, Estimate)):
        raise TypeError("Pass two Estimate objects, as sampling.proportion and estimate return.")
    if a.confidence_level != b.confidence_level:
        raise ValueError(
            f"The estimates have confidence levels {a.confidence_level} and {b.confidence_level}. "
            "Compute both with the same confidence_level."
        )
    return a.confidence_level


def _estimate_from_counts(
    value: float, strata: tuple[StratumCounts, ...], method: str, level: Level
) -> Estimate:
    n = sum(n_labels for _, n_labels, _, _ in strata)
    unbounded = Estimate(float(value), 0, 1, n, method, level.confidence, level.alternative, strata)
    low, high = level.interval(partial(limits_of, unbounded))
    return replace(unbounded, low=low, high=high)
