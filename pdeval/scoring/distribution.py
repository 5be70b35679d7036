"""The distribution of a score."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pdeval.model.scope import ALL_PAIRS
from pdeval.scoring.possible import SAME_SCORE, PossibleScores

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ScoreDistribution:
    """Every score that a measure can take, with its probability. Methods follow `scipy.stats`.

    Attributes
    ----------
    measure : str
    method : {"exact", "simulation"}
    error : float
        How far `cdf` and `sf` can be from the truth, anywhere: 0 if exact, and otherwise a bound
        that holds with 99.9% confidence.
    pairs : str
        Which pairs were counted.

    Examples
    --------
    >>> import pdeval
    >>> result, gold = pdeval.datasets.paper_example()
    >>> f1 = result.dedup.score_distribution(gold)
    >>> round(f1.sf(0.6), 3), round(f1.mean(), 3), f1.ppf(1)
    (0.432, 0.592, 0.8)
    """

    def __init__(self, measure: str, found: PossibleScores, chart: Callable[..., "Axes"]) -> None:
        # Scoring knows nothing of plots, so whoever builds this says how to draw it.
        self._chart = chart
        self.measure, self.method, self.error = measure, found.method, found.error
        self.pairs = found.pairs
        self._scores, self._prob = found.scores, found.prob
        self._up_to = np.append(0, np.cumsum(found.prob)).clip(max=1)
        self._up_to[-1] = 1

    def cdf(self, score: Any) -> Any:
        """Return the probability of a score at or below this one."""
        return _plain(np.where(np.isnan(score), np.nan, self._up_to[self._count_up_to(score)]))

    def sf(self, score: Any) -> Any:
        """Return the probability of a score above this one."""
        # Summed from the top, so that a small tail keeps its digits.
        above = np.append(np.cumsum(self._prob[::-1])[::-1], 0).clip(max=1)
        above[0] = 1
        return _plain(np.where(np.isnan(score), np.nan, above[self._count_up_to(score)]))

    def ppf(self, q: ArrayLike) -> Any:
        """Return the lowest score whose `cdf` is at least `q`."""
        q = np.asarray(q, dtype=float)
        if not ((q >= 0) & (q <= 1)).all():
            raise ValueError(f"A probability must lie between 0 and 1, not {q}.")
        at = np.searchsorted(self._up_to[1:], q * (1 - SAME_SCORE))
        return _plain(self._scores[np.where(q == 1, -1, at)])

    def interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """Return the central range of scores that has this probability."""
        return self.ppf((1 - confidence) / 2), self.ppf((1 + confidence) / 2)

    def mean(self) -> float:
        """Return the expected score."""
        return float((self._prob * self._scores).sum())

    def std(self) -> float:
        """Return the standard deviation."""
        return float(np.sqrt((self._prob * (self._scores - self.mean()) ** 2).sum()))

    def to_frame(self) -> pd.DataFrame:
        """Return the columns ``score`` and ``prob``, by rising score."""
        return pd.DataFrame({"score": self._scores, "prob": self._prob})

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Draw the distribution on `ax`, or on new axes, and return them."""
        return self._chart(self, ax)

    def __repr__(self) -> str:
        low, high = self.interval()
        how = "exact" if self.method == "exact" else f"simulated, cdf within {self.error:.2g}"
        return (
            f"<{self._subject}: mean {self.mean():.4g}, standard deviation {self.std():.2g}, "
            f"95% within {low:.4g} to {high:.4g} ({how})>"
        )

    def _repr_html_(self) -> str:
        low, high = self.interval()
        row = {"mean": self.mean(), "std": self.std(), "2.5%": low, "97.5%": high}
        row.update(method=self.method, error=self.error)  # type: ignore[call-overload]
        return pd.DataFrame(row, index=[self._subject]).to_html()

    @property
    def _subject(self) -> str:
        return self.measure if self.pairs == ALL_PAIRS else f"{self.measure} on {self.pairs}"

    def _count_up_to(self, score: Any) -> Any:
        return np.searchsorted(self._scores, np.add(score, SAME_SCORE), side="right")


def _plain(values: Any) -> Any:
    return float(values) if np.ndim(values) == 0 else values
