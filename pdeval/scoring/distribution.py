"""`ScoreDistribution`, the object that `score_distribution` returns to the user.

An uncertain result has a score in each of its possible clusterings. `possible` finds those scores
and their probabilities, and this class answers questions about them.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pdeval.arrays.groups import Floats
from pdeval.model.scope import ALL_PAIRS
from pdeval.scoring.possible import PossibleScores

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The margin for rounding when the user's score or probability is compared with a computed one.
_TOLERANCE = 1e-12


class ScoreDistribution:
    """Every score that a measure can take, with its probability. Methods follow `scipy.stats`.

    Attributes
    ----------
    measure : str
        The name of the measure.
    method : {"exact", "simulation"}
        Whether the distribution was computed exactly, or estimated from randomly drawn worlds.
    error : float
        How far `cdf` and `sf` can be from their exact values, at any score. It is 0 if the method
        is "exact", and otherwise a bound that holds with 99.9% confidence.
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

    def __init__(
        self, measure: str, possible: PossibleScores, chart: Callable[..., "Axes"]
    ) -> None:
        self.measure = measure
        self.method = possible.method
        self.error = possible.error
        self.pairs = possible.pairs
        self._scores = possible.scores
        self._prob = possible.prob
        # Entry n is the probability of the n lowest scores.
        self._cumulative = np.append(0, np.cumsum(possible.prob)).clip(max=1)
        self._cumulative[-1] = 1
        # This folder may not import the plots, so the caller passes the function that draws.
        self._chart = chart

    def cdf(self, score: Any) -> Any:
        """Return the probability of a score at or below this one."""
        return self._look_up(self._cumulative, score)

    def sf(self, score: Any) -> Any:
        """Return the probability of a score above this one."""
        # Summing from the top keeps the digits of a small tail, which 1 - cdf would lose.
        above = np.append(np.cumsum(self._prob[::-1])[::-1], 0).clip(max=1)
        above[0] = 1
        return self._look_up(above, score)

    def ppf(self, q: ArrayLike) -> Any:
        """Return the lowest score whose `cdf` is at least `q`."""
        q = np.asarray(q, dtype=float)
        if not ((q >= 0) & (q <= 1)).all():
            raise ValueError(f"A probability must lie between 0 and 1, not {q}.")
        position = np.searchsorted(self._cumulative[1:], q * (1 - _TOLERANCE))
        return _scalar_or_array(self._scores[np.where(q == 1, -1, position)])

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
        """Draw the distribution on `ax`, or on new axes, and return the axes."""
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
        row = {
            "mean": self.mean(),
            "std": self.std(),
            "2.5%": low,
            "97.5%": high,
            "method": self.method,
            "error": self.error,
        }
        return pd.DataFrame(row, index=[self._subject]).to_html()

    @property
    def _subject(self) -> str:
        return self.measure if self.pairs == ALL_PAIRS else f"{self.measure} on {self.pairs}"

    def _look_up(self, table: Floats, score: Any) -> Any:
        """Read ``table[n]``, where n is the number of possible scores up to `score`."""
        n_up_to = np.searchsorted(self._scores, np.add(score, _TOLERANCE), side="right")
        return _scalar_or_array(np.where(np.isnan(score), np.nan, table[n_up_to]))


def _scalar_or_array(values: Any) -> Any:
    return float(values) if np.ndim(values) == 0 else values
