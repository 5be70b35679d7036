"""Figures that are functions of sums, such as means and slopes, and their gradients.

Only sums over entities are estimated directly. The delta method carries their errors over to any
smooth function of them, by that function's gradient. The user may supply the function, so the
gradient is taken numerically.
"""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pdeval.arrays.groups import Floats
from pdeval.errors import DataError

Derive = Callable[[pd.Series], Any] | None
_EXAMPLE = 'For example: lambda sums: {"mean": sums["income"] / sums["people"]}'
# Steps are shares of each sum's size. The first gives the gradient, and the others check it.
_STEP = 1e-7
_OTHER_STEP = 3.7 * _STEP
_LARGE_STEP = 0.1
# Slopes that differ by less than this share of the figure, or of each other, count as equal.
_NOISE = 1e-4
_SLOPE_TOLERANCE = 0.01


@dataclass(frozen=True)
class Derivation:
    """How the figures follow from some sums: the options `per` and `derive` of `Audit.aggregate`.

    Without `per`, the sums themselves are figures. With `per`, the second half of the sums holds a
    divisor for each sum in the first half. `derive` adds figures, from the undivided sums.
    """

    per: Hashable = None
    derive: Derive = None

    def of(self, sums: pd.Series) -> pd.Series:
        """Return all figures. A figure that is not finite is NaN."""
        figures = sums
        with np.errstate(all="ignore"):
            if self.per is not None:
                n_figures = len(sums) // 2
                divisors = sums.to_numpy()[n_figures:]
                sums = sums.iloc[:n_figures]
                # The index is built again, so that its type does not depend on the divisors' names.
                sums.index = pd.Index(sums.index.tolist(), tupleize_cols=False)
                figures = sums / divisors
            if self.derive is not None:
                derived = _read_derived(self.derive(sums.copy()), sums.index)
                figures = pd.concat([figures, derived])
        return figures.where(np.isfinite(figures))

    def gradient(self, sums: pd.Series, scale: Floats) -> Floats:
        """Return how each figure (columns) moves with each sum (rows), of about this `scale`."""
        if self.per is None and self.derive is None:
            return np.eye(len(sums))
        scale = np.where(scale > 0, scale, 1)
        figures = self.of(sums)

        def slopes_over(step: float) -> Floats:
            rises = [
                self.of(sums + shift) - self.of(sums - shift) for shift in np.diag(step * scale)
            ]
            return np.array(rises) / (2 * step)

        # A rounded figure is flat nearby, or jumps, and would get an interval of the wrong width.
        slopes = slopes_over(_STEP)
        noise = _NOISE * figures.abs().to_numpy()
        jumps = (
            np.abs(slopes - slopes_over(_OTHER_STEP)) > _SLOPE_TOLERANCE * np.abs(slopes) + noise
        )
        is_flat = (slopes == 0) & (np.abs(slopes_over(_LARGE_STEP)) > noise)
        not_smooth = figures.index[(is_flat | jumps).any(axis=0)]
        if len(not_smooth):
            rule = f"derive must be smooth, but its figure {not_smooth[0]!r} changes in steps"
            raise DataError(
                rule,
                "Do not round or compare values inside derive. Round the returned table instead.",
            )
        return np.asarray(slopes / scale[:, None])


def _read_derived(derived: Any, names_in_use: pd.Index) -> pd.Series:
    """Check what the user's `derive` returned: one number, or a number for each new name."""
    if not isinstance(derived, Mapping | pd.Series):
        derived = {"derived": derived}
    for _, value in derived.items():
        if not pd.api.types.is_number(value):
            rule = f"derive must give a number for each name, not {type(value).__name__}"
            raise DataError(rule, _EXAMPLE)
    figures = pd.Series(derived, dtype=float)
    names = names_in_use.append(figures.index)
    if names.has_duplicates:
        rule = f"derive gives {names[names.duplicated()][0]!r}, and a figure has that name already"
        raise DataError(rule, f"Return only the additional figures from derive. {_EXAMPLE}")
    return figures
