"""Planning a sample: how many items must be labelled for a margin of error, or to detect a gap.

With z(q) for the normal quantile, and t for the probability beyond each confidence limit:

- A margin m at a share p takes n = (z(t) / m)^2 p (1 - p) by the normal approximation. For exact
  limits there is no formula, so n is searched for. As in van Hage et al., z is 2 at 95%.
- Detecting a gap d between two systems, whose shares have the mean p, takes
  n = ((z(power) + z(1 - t)) / d)^2 2 p (1 - p) labels for each.

`margin_of_error` and `detectable_difference` are van Hage et al.'s rules of thumb, which take
p = 0.5 and z = 2.
"""

import math
from bisect import bisect_left

from scipy import special

from pdeval.sampling.intervals import METHODS, check_labels, exact_limits, wald_limits
from pdeval.sampling.results import Level, check_choice


def margin_of_error(n: int) -> float:
    """Return van Hage et al.'s bound on the 95% margin of error, ``1 / sqrt(n)``.

    Parameters
    ----------
    n : int
        The number of labels.

    Returns
    -------
    float

    Examples
    --------
    >>> from pdeval import sampling
    >>> sampling.margin_of_error(100)
    0.1
    """
    return 1 / math.sqrt(check_labels(n))


def detectable_difference(n: int) -> float:
    """Return how large an observed difference between two systems must be to be significant.

    This is van Hage et al.'s bound, ``2 / sqrt(2 * n)``, which holds whatever the two shares are.

    Parameters
    ----------
    n : int
        The number of labels for each of two systems.

    Returns
    -------
    float

    Examples
    --------
    >>> from pdeval import sampling
    >>> round(sampling.detectable_difference(100), 2)
    0.14
    """
    return 2 / math.sqrt(2 * check_labels(n))


def sample_size(
    margin: float,
    *,
    rate: float = 0.5,
    power: float | None = None,
    population: int | None = None,
    method: str = "exact",
    confidence_level: float = 0.95,
) -> int:
    """Return the labels needed for a margin of error, or to detect a gap between two systems.

    Parameters
    ----------
    margin : float
        How far either limit may lie from the estimate. If `power` is given, this is instead the
        true difference between two systems that you want to detect.
    rate : float, default 0.5
        The share that you expect, or the mean of the two systems' shares. 0.5 needs the largest
        sample.
    power : float, optional
        The probability with which `compare` should detect the difference. The result is then the
        number of labels for each of the two systems.
    population : int, optional
        The number of items to draw from. It is used only with ``method="exact"`` and without
        `power`.
    method : {"exact", "normal", "bound"}, default "exact"
        The method that will give the interval, as in `proportion`.
    confidence_level : float, default 0.95
        The confidence level of the interval.

    Returns
    -------
    int

    Examples
    --------
    >>> from pdeval import sampling
    >>> sampling.sample_size(0.1, method="bound"), sampling.sample_size(0.02, rate=0.98)
    (100, 381)
    """
    check_choice("method", method, METHODS)
    if not 0 < margin < 1:
        raise ValueError(f"margin must lie strictly between 0 and 1, not {margin}.")
    if power is not None and not 0 < power < 1:
        raise ValueError(f"power must lie strictly between 0 and 1, not {power}.")
    if not 0 <= rate <= 1:
        raise ValueError(f"rate must lie between 0 and 1, not {rate}.")
    tail = Level(confidence_level).tail
    if method == "bound":
        rate = 0.5

    if power is not None:
        return _size_to_detect_gap(margin, rate, power, tail, is_exact=method == "exact")
    if method == "exact":
        return _size_for_exact_margin(margin, rate, population, tail)
    _, margin_of_one_label = wald_limits(0, math.sqrt(rate * (1 - rate)), tail)
    # Rounding keeps floating-point error from turning 100 into 101.
    n = round((margin_of_one_label / margin) ** 2, 6)
    return max(math.ceil(n), 1)


def _size_to_detect_gap(gap: float, rate: float, power: float, tail: float, is_exact: bool) -> int:
    # The two systems' shares are rate - gap / 2 and rate + gap / 2, which must lie within 0 and 1.
    rate = min(max(rate, gap / 2), 1 - gap / 2)
    standard_deviation = math.sqrt(2 * rate * (1 - rate))
    n = ((special.ndtri(power) - special.ndtri(tail)) * standard_deviation / gap) ** 2
    if is_exact:
        # Exact limits are wider than normal ones, by about Fleiss's continuity correction.
        n = n / 4 * (1 + math.sqrt(1 + 4 / (n * gap))) ** 2
    return math.ceil(n)


def _size_for_exact_margin(margin: float, rate: float, population: int | None, tail: float) -> int:
    """Find, by bisection, a sample size at which the exact limits lie within the margin."""

    def is_enough(n: int) -> bool:
        for k in {math.floor(rate * n), math.ceil(rate * n)}:
            # Both limits start from k right labels, since no label is unsure.
            low, high = exact_limits(k, k, n, population, tail)
            if max(k / n - low, high - k / n) > margin:
                return False
        return True

    # At 100 / margin^2, the margin is 20 standard errors, which is enough at any level.
    sizes = range(1, (population or math.ceil(100 / margin**2)) + 1)
    return sizes[bisect_left(sizes, True, hi=len(sizes) - 1, key=is_enough)]
