"""How many labels a question needs."""

import math
from bisect import bisect_left

from scipy import special

from pdeval.sampling.intervals import METHODS, check_labels, exact_limits, slide_limits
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
    """Return van Hage et al.'s bound on a significant observed gap, ``2 / sqrt(2 * n)``.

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
        How far either limit may lie from the estimate; with `power`, the true gap.
    rate : float, default 0.5
        The share that you expect, or the mean of the two systems'. 0.5 is the worst case.
    power : float, optional
        The probability that `compare` is to detect the gap. The answer is then for each system.
    population : int, optional
        The number of items to draw from. It is used for an exact margin only.
    method : {"exact", "normal", "bound"}, default "exact"
        The method that will give the interval, as in `proportion`.
    confidence_level : float, default 0.95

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
    for name, value in (("margin", margin), ("power", 0.5 if power is None else power)):
        if not 0 < value < 1:
            raise ValueError(f"{name} must lie strictly between 0 and 1, not {value}.")
    if not 0 <= rate <= 1:
        raise ValueError(f"rate must lie between 0 and 1, not {rate}.")
    tail = Level(confidence_level).tail
    rate = 0.5 if method == "bound" else rate
    if power is not None:
        rate = min(max(rate, margin / 2), 1 - margin / 2)
        spread = math.sqrt(2 * rate * (1 - rate))
        n = ((special.ndtri(power) - special.ndtri(tail)) * spread / margin) ** 2
        # Exact limits are wider, by about a continuity correction.
        return math.ceil(
            n / 4 * (1 + math.sqrt(1 + 4 / (n * margin))) ** 2 if method == "exact" else n
        )
    if method != "exact":
        one_label = slide_limits(0, math.sqrt(rate * (1 - rate)), tail)[1]
        return max(math.ceil(round((one_label / margin) ** 2, 6)), 1)

    def enough(n: int) -> bool:
        for k in {math.floor(rate * n), math.ceil(rate * n)}:
            low, high = exact_limits(k, k, n, population, tail)
            if max(k / n - low, high - k / n) > margin:
                return False
        return True

    sizes = range(1, (population or math.ceil(100 / margin**2)) + 1)
    return sizes[bisect_left(sizes, True, hi=len(sizes) - 1, key=enough)]
