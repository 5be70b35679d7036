"""``df.dedup.plot``."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pdeval.model.encode import encode
from pdeval.model.gold import Gold, Missing, join_gold
from pdeval.model.most_probable import most_probable_world
from pdeval.plot import charts
from pdeval.plot.factor import factor_worlds
from pdeval.scoring.measures import DEFAULT, Measures

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COVERAGES = ("pair_coverage", "tuple_coverage")
_TOLERANCES = (0, 0.01, 0.02, 0.05, 0.1, 0.15, 0.2, 0.25, 0.3, 0.35, 0.4, 0.45, 0.49)


class PlotAccessor:
    """The plots of ``df.dedup.plot``. Each draws on `ax`, or on new axes, and returns them.

    Examples
    --------
    >>> import pdeval
    >>> result, gold = pdeval.datasets.paper_example()
    >>> result.dedup.plot.semantics(gold, eps=0.2).get_xlabel()
    'score'
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame

    def semantics(
        self,
        gold: Gold,
        *,
        measures: Measures = None,
        eps: float = 0,
        missing: Missing = "raise",
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw the semantics side by side. The options are those of ``evaluate``.

        Examples
        --------
        >>> result, gold = pdeval.datasets.paper_example()
        >>> ax = result.dedup.plot.semantics(gold, measures=["f1", "twi"])
        """
        measures = measures or [name for name in DEFAULT if name not in _COVERAGES]
        scores = self._frame.dedup.evaluate(gold, measures=measures, eps=eps, missing=missing)
        return charts.semantics(scores, ax)

    def distribution(
        self,
        gold: Gold,
        measure: str = "f1",
        *,
        missing: Missing = "raise",
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw the distribution of a score. The options are those of ``score_distribution``.

        Examples
        --------
        >>> result, gold = pdeval.datasets.paper_example()
        >>> ax = result.dedup.plot.distribution(gold, "recall")
        """
        return self._frame.dedup.score_distribution(gold, measure, missing=missing).plot(ax)

    def certain(
        self,
        gold: Gold,
        measure: str = "f1",
        *,
        eps: Sequence[float] = _TOLERANCES,
        basis: str = "pairs",
        missing: Missing = "raise",
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw a certain score and both coverages against eps, as from ``certain_scores``.

        Examples
        --------
        >>> result, gold = pdeval.datasets.paper_example()
        >>> ax = result.dedup.plot.certain(gold, "twi")
        """
        names = list(dict.fromkeys([measure, *_COVERAGES]))
        dedup = self._frame.dedup
        scores = dedup.certain_scores(gold, eps, basis=basis, measures=names, missing=missing)
        return charts.certain(scores[names], ax)

    def calibration(
        self,
        gold: Gold,
        *,
        bins: int | Sequence[float] = 10,
        missing: Missing = "raise",
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw observed against stated match rates. The options are those of ``calibration``.

        Examples
        --------
        >>> result, gold = pdeval.datasets.paper_example()
        >>> ax = result.dedup.plot.calibration(gold, bins=5)
        """
        return charts.calibration(
            self._frame.dedup.calibration(gold, bins=bins, missing=missing), ax
        )

    def cluster_sizes(
        self, gold: Gold | None = None, *, missing: Missing = "raise", ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the most probable world's cluster sizes, beside those of `gold` if it is given.

        Examples
        --------
        >>> result, gold = pdeval.datasets.paper_example()
        >>> ax = result.dedup.plot.cluster_sizes(gold)
        """
        result = encode(self._frame)
        truth: dict[str, np.ndarray] = {}
        if gold is not None:
            joined = join_gold(result, gold, missing)
            result, truth = joined.result, {"gold standard": joined.gold_size}
        found = {"most probable world": most_probable_world(result).cluster_size}
        return charts.cluster_sizes({**found, **truth}, ax)

    def factor(self, factor_id: Any = None, *, k: int = 8, ax: "Axes | None" = None) -> "Axes":
        """Draw the `k` likeliest worlds of a factor; by default, of the most uncertain one.

        Examples
        --------
        >>> result, _ = pdeval.datasets.paper_example()
        >>> result.dedup.plot.factor(3).get_title("left")
        'Factor 3: 3 of 3 worlds'
        """
        return factor_worlds(encode(self._frame), factor_id, k, ax)
