"""``df.dedup.plot``: the public signatures of a result's plots.

Each method validates the frame, joins it to the gold standard, and leaves the rest to views.py.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import pandas as pd

from pdeval.gold import prepare
from pdeval.io.tables import Table
from pdeval.model.encode import encode
from pdeval.model.id_join import Missing
from pdeval.plot import views
from pdeval.plot.factor import SHOWN_WORLDS, factor_worlds
from pdeval.progress import shown
from pdeval.scoring.measures import Measures

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class PlotAccessor:
    """The plots of ``df.dedup.plot``. Each draws on `ax`, or on new axes, and returns the axes.

    Examples
    --------
    >>> import pdeval
    >>> result, gold = pdeval.datasets.paper_example()
    >>> result.dedup.plot.semantics(gold, eps=0.2).get_xlabel()
    'score'
    """

    def __init__(self, frame: pd.DataFrame) -> None:
        self._frame = frame

    @shown("Drawing a chart")
    def semantics(
        self,
        gold: Table,
        *,
        measures: Measures = None,
        eps: float = 0,
        missing: Missing = "raise",
        link_only: bool | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw the semantics side by side. The options are those of ``evaluate``.

        Examples
        --------
        >>> result, gold = pdeval.datasets.paper_example()
        >>> ax = result.dedup.plot.semantics(gold, measures=["f1", "twi"])
        """
        joined = prepare(self._frame, gold, missing, link_only)
        return views.semantics(joined, ax, measures, eps)

    @shown("Drawing a chart")
    def distribution(
        self,
        gold: Table,
        measure: str = "f1",
        *,
        missing: Missing = "raise",
        link_only: bool | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw the distribution of a score. The options are those of ``score_distribution``.

        Examples
        --------
        >>> result, gold = pdeval.datasets.paper_example()
        >>> ax = result.dedup.plot.distribution(gold, "recall")
        """
        joined = prepare(self._frame, gold, missing, link_only)
        return views.distribution(joined, ax, measure)

    @shown("Drawing a chart")
    def certain(
        self,
        gold: Table,
        measure: str = "f1",
        *,
        eps: Sequence[float] = views.TOLERANCES,
        basis: str = "pairs",
        missing: Missing = "raise",
        link_only: bool | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw how a score of the certain decisions changes with `eps`.

        The plot also shows ``pair_coverage`` and ``tuple_coverage``. The options are those of
        ``certain_scores``.

        Examples
        --------
        >>> result, gold = pdeval.datasets.paper_example()
        >>> ax = result.dedup.plot.certain(gold, "twi")
        """
        joined = prepare(self._frame, gold, missing, link_only)
        return views.certain(joined, ax, measure, eps, basis)

    @shown("Drawing a chart")
    def calibration(
        self,
        gold: Table,
        *,
        bins: int | Sequence[float] = 10,
        missing: Missing = "raise",
        link_only: bool | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw observed against stated match rates. The options are those of ``calibration``.

        Examples
        --------
        >>> result, gold = pdeval.datasets.paper_example()
        >>> ax = result.dedup.plot.calibration(gold, bins=5)
        """
        joined = prepare(self._frame, gold, missing, link_only)
        return views.calibration(joined, ax, bins)

    @shown("Drawing a chart")
    def cluster_sizes(
        self,
        gold: Table | None = None,
        *,
        missing: Missing = "raise",
        link_only: bool | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw the most probable world's cluster sizes, beside those of `gold` if it is given.

        Examples
        --------
        >>> result, gold = pdeval.datasets.paper_example()
        >>> ax = result.dedup.plot.cluster_sizes(gold)
        """
        if gold is None:
            return views.cluster_sizes(encode(self._frame), ax)
        return views.cluster_sizes(prepare(self._frame, gold, missing, link_only), ax)

    @shown("Drawing a chart")
    def factor(
        self, factor_id: int | str | None = None, *, k: int = SHOWN_WORLDS, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the `k` most probable worlds of a factor, by default the most uncertain factor.

        Examples
        --------
        >>> result, _ = pdeval.datasets.paper_example()
        >>> result.dedup.plot.factor(3).get_title("left")
        'Factor 3: 3 of 3 worlds'
        """
        return factor_worlds(encode(self._frame), ax, factor_id, k)
