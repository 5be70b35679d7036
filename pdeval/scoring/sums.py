"""Sums of any values of clusters, and their quotients, under the semantics.

A sum over a world's clusters adds up over factors, so it is a total like those of the measures.
"""

from collections.abc import Sequence

import numpy as np

from pdeval.arrays import groups
from pdeval.arrays.groups import Bools, Floats
from pdeval.errors import DataError, Option, warn
from pdeval.model.result import Result
from pdeval.scoring.formula import Formula, Shape, Sum
from pdeval.scoring.statistics import TallyAndEdges
from pdeval.scoring.tables import semantics_of
from pdeval.scoring.tally import Tally

_NEGLIGIBLE = 1e-9
# A sum that cancels to less than this share of its terms has too few digits left to divide by.
_CANCELLED = 1e-6


def world_sums(
    result: Result,
    certain: Bools,
    names: Sequence[str],
    values: Floats,
    divisors: Floats | None = None,
) -> Floats:
    """Return the `SEMANTICS` and the error of each row of `values`, whose columns are clusters.

    Each sum is divided by that of the same row of `divisors`, which messages call by its name.
    """
    starts = groups.offsets(result.world_clusters)[:-1]
    totals = {str(at): row for at, row in enumerate(np.add.reduceat(values, starts, axis=1))}
    formulas = [Formula(Shape.QUOTIENT, Sum({total: 1}), 1) for total in totals]
    signs: dict[str, int] = {}
    rows = [] if divisors is None else list(divisors)
    for at, row in enumerate(rows):
        # Most figures have no missing value, and so share one divisor.
        first = next(other for other in range(at + 1) if np.array_equal(rows[other], row))
        if (key := f"divisor {first}") not in signs:
            by_world = np.add.reduceat(row, starts)
            signs[key] = _sign_of_divisor(result, row, by_world, names[at])
            totals[key] = signs[key] * by_world
        totals[str(at)] = signs[key] * totals[str(at)]
        formulas[at] = Formula(Shape.QUOTIENT, Sum({str(at): 1}), Sum({key: 1}))
    tally = Tally.fold(result.world_factor, result.world_prob, totals)
    semantics = semantics_of(TallyAndEdges(tally, None))
    sure = quotients(values[:, certain], None if divisors is None else divisors[:, certain])
    # Adding 0 turns -0 into 0.
    return np.array([*map(semantics, formulas, sure)]) + 0.0


def quotients(values: Floats, divisors: Floats | None = None) -> Floats:
    """Sum each row of one clustering's values, and divide by its divisor; by 0 that gives NaN."""
    sums = values.sum(axis=1)
    if divisors is None:
        return sums
    below = divisors.sum(axis=1)
    # What is left of 0.1 + 0.2 - 0.3 is 0.
    is_zero = np.abs(below) <= 1e-14 * np.abs(divisors).sum(axis=1)
    return sums / np.where(is_zero, np.nan, below)


def _sign_of_divisor(result: Result, values: Floats, by_world: Floats, name: str) -> int:
    """Refuse a divisor that crosses 0, and warn of one that may be 0."""
    starts = groups.offsets(result.factor_worlds)[:-1]
    if values.min(initial=0) >= 0 or values.max() <= 0:
        zero = np.add.reduceat(result.world_prob * (by_world == 0), starts).prod()
        if zero > _NEGLIGIBLE and by_world.any():
            warn(
                f"With probability {zero:.2g} the sum of {name} is 0, and there is no ratio. "
                "min, expected and max are those of the other worlds."
            )
        return 1 if values.min(initial=0) >= 0 else -1
    low, high = (side.reduceat(by_world, starts).sum() for side in (np.minimum, np.maximum))
    terms = np.maximum.reduceat(np.bincount(result.cluster_world, np.abs(values)), starts).sum()
    if max(low, -high) <= _CANCELLED * terms:
        raise DataError(
            f"The values of {name} can cancel out: their sum lies between {low:.6g} and "
            f"{high:.6g}, and near 0 a ratio has no bounds",
            "Name a figure that keeps its sign, such as a count, with {}, or leave that out to get "
            "the sums.",
            [Option("per")],
        )
    return 1 if low > 0 else -1
