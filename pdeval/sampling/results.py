"""The objects that estimates and comparisons return, and the confidence level that they take.

A *label* is a sampled item with a reviewer's answer: correct, wrong or unsure.
"""

import html
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

Alternative = Literal["two-sided", "less", "greater"]
# A function that takes `Level.tail`, and returns the lower and the upper confidence limit.
Limits = Callable[[float], tuple[float, float]]
# A stratum's numbers of items (or None if unknown), of labels, of correct labels, and of labels
# that are correct or unsure.
StratumCounts = tuple[int | None, int, int, int]


def _format_share(value: float) -> str:
    """Write three decimals, or more if the share would otherwise look like 0 or 1: 0.9996."""
    decimals = 3
    distance = min(value, 1 - value)
    # The two small constants allow for floating-point error, as in 1 - 0.999.
    if distance >= 1e-12:
        decimals = max(decimals, math.ceil(-math.log10(distance) - 1e-6))
    return f"{value:.{decimals}f}"


class _ShownAsText:
    """Makes a notebook show the object's ``str``."""

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(str(self))}</p>"


@dataclass(frozen=True)
class Estimate(_ShownAsText):
    """A share, estimated from `n` labels, with its confidence interval.

    Attributes
    ----------
    value, low, high : float
        The estimate and its limits.
    n : int
        The number of labels.
    method : str
        How the limits were found.
    confidence_level : float
        The share of samples whose interval holds the true value.
    alternative : {"two-sided", "less", "greater"}
        As in SciPy, "less" gives only an upper limit, and "greater" only a lower limit.
    strata : tuple
        The counts behind the estimate, which comparisons use. Each stratum has four numbers: its
        items (or None if unknown), its labels, its correct labels, and its labels that are correct
        or unsure.
    parts : tuple
        For an estimate of F1, the attributes of the two estimates that it combines: precision and
        recall.

    Examples
    --------
    >>> from pdeval import sampling
    >>> print(sampling.proportion(98, 100))
    0.980 (95% interval 0.930 to 0.998; 100 labels; exact)
    """

    value: float
    low: float
    high: float
    n: int
    method: str
    confidence_level: float = 0.95
    alternative: Alternative = "two-sided"
    strata: tuple[StratumCounts, ...] = field(default=(), repr=False)
    parts: tuple[tuple[Any, ...], ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        value, low, high = map(_format_share, (self.value, self.low, self.high))
        return (
            f"{value} ({100 * self.confidence_level:g}% interval {low} to {high}; {self.n:,} "
            f"labels; {self.method})"
        )


@dataclass(frozen=True)
class Comparison(_ShownAsText):
    """How much better system a is than system b.

    Attributes
    ----------
    difference, low, high : float
        a minus b, and its confidence limits.
    pvalue : float
        The p-value for the hypothesis that the two systems are equally good.
    better : {"a", "b", None}
        The better system, or None if the sample cannot tell.
    measure : str
        What was compared, such as "precision", if that is known. The better system may still be
        worse by other measures.

    Examples
    --------
    >>> from pdeval import sampling
    >>> sampling.compare(sampling.proportion(99, 100), sampling.proportion(80, 100)).better
    'a'
    """

    difference: float
    low: float
    high: float
    pvalue: float
    better: Literal["a", "b"] | None
    measure: str = field(default="", kw_only=True)

    def __str__(self) -> str:
        subject = f" in {self.measure}" if self.measure else ""
        verdict = f"{self.better} is better" if self.better else "the sample cannot tell them apart"
        return (
            f"a - b = {self.difference:+.3f} ({self.low:+.3f} to {self.high:+.3f}; "
            f"p = {self.pvalue:.2g}): {verdict}{subject}"
        )


@dataclass(frozen=True)
class SignTest(Comparison):
    """The result of `sign_test`, which compares two systems query by query.

    Its `difference` is (wins - losses) / (wins + losses).

    Attributes
    ----------
    wins, losses, ties : int
        The numbers of queries on which system a scores higher than b, lower than b, and the same.
    z : float
        (wins - losses) / sqrt(wins + losses).

    Examples
    --------
    >>> from pdeval import sampling
    >>> sampling.sign_test([3, 2, 1], [1, 2, 0]).wins
    2
    """

    wins: int
    losses: int
    ties: int
    z: float

    def __str__(self) -> str:
        return f"{self.wins} wins, {self.losses} losses, {self.ties} ties; {super().__str__()}"


@dataclass(frozen=True)
class Level:
    """A confidence level, and whether the interval is two-sided.

    As in SciPy, the alternative "less" has only an upper limit, and "greater" only a lower limit.
    """

    confidence: float
    alternative: Alternative = "two-sided"

    def __post_init__(self) -> None:
        if not 0.5 < self.confidence < 1:
            raise ValueError(
                f"confidence_level must lie between 0.5 and 1, such as 0.95, not {self.confidence}."
            )
        check_choice("alternative", self.alternative, get_args(Alternative))

    @property
    def sides(self) -> int:
        """The number of confidence limits: 1 or 2."""
        return 2 if self.alternative == "two-sided" else 1

    @property
    def tail(self) -> float:
        """The probability that the true value lies beyond one limit, such as 0.025."""
        return (1 - self.confidence) / self.sides

    def interval(self, limits: Limits, floor: float = 0.0) -> tuple[float, float]:
        """Return the interval at this level, for a quantity that lies between `floor` and 1."""
        low, high = limits(self.tail)
        low = floor if self.alternative == "less" else max(float(low), floor)
        high = 1.0 if self.alternative == "greater" else min(float(high), 1.0)
        return low, high


def check_choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    """Raise an error if the option `name` has a value that is not one of its choices."""
    if value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
