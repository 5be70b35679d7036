"""Sums of any values of clusters, and their quotients, under the semantics.

A sum over a world's clusters adds up over factors, so it is a total like those of the measures.
"""

from collections.abc import Hashable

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
    result: Result, values: Floats, certain: Bools, per: int | None, name: Hashable
) -> Floats:
    """Return the `SEMANTICS` and the error of each row of `values`, whose columns are clusters.

    The sums are divided by that of the row `per`, which the user knows by its `name`.
    """
    starts = groups.offsets(result.world_clusters)[:-1]
    by_world = np.add.reduceat(values, starts, axis=1)
    sign = 1 if per is None else _sign_of_divisor(result, values[per], by_world[per], name)
    totals = {str(at): sign * row for at, row in enumerate(by_world)}
    tally = Tally.fold(result.world_factor, result.world_prob, totals)
    row = semantics_of(TallyAndEdges(tally, None))
    y = 1 if per is None else Sum({str(per): 1})
    sure = quotients(values.compress(certain, axis=1), per)
    rows = [
        row(Formula(Shape.QUOTIENT, Sum({total: 1}), y), one)
        for total, one in zip(totals, sure, strict=True)
    ]
    # Adding 0 turns -0 into 0.
    return np.array(rows) + 0.0


def quotients(values: Floats, per: int | None) -> Floats:
    """Sum each row of one clustering's values, and divide by the row `per`; by 0 that gives NaN."""
    sums = values.sum(axis=1)
    if per is None:
        return sums
    # What is left of 0.1 + 0.2 - 0.3 is 0.
    is_zero = abs(sums[per]) <= 1e-14 * np.abs(values[per]).sum()
    return np.full(len(sums), np.nan) if is_zero else sums / sums[per]


def _sign_of_divisor(result: Result, values: Floats, by_world: Floats, name: Hashable) -> int:
    """Refuse a divisor that crosses 0, and warn of one that may be 0."""
    starts = groups.offsets(result.factor_worlds)[:-1]
    if values.min(initial=0) >= 0 or values.max() <= 0:
        zero = np.add.reduceat(result.world_prob * (by_world == 0), starts).prod()
        if zero > _NEGLIGIBLE and by_world.any():
            warn(
                f"With probability {zero:.2g} the sum of {name!r} is 0, and there is no ratio. "
                "min, expected and max are those of the other worlds."
            )
        return 1 if values.min(initial=0) >= 0 else -1
    low, high = (side.reduceat(by_world, starts).sum() for side in (np.minimum, np.maximum))
    terms = np.maximum.reduceat(np.bincount(result.cluster_world, np.abs(values)), starts).sum()
    if max(low, -high) <= _CANCELLED * terms:
        raise DataError(
            f"The values of {name!r} can cancel out: their sum lies between {low:.6g} and "
            f"{high:.6g}, and near 0 a ratio has no bounds",
            "Name a figure that keeps its sign, such as a count, with {}, or leave that out to get "
            "the sums.",
            [Option("per")],
        )
    return 1 if low > 0 else -1
