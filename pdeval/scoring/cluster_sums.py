"""The user's own figures: sums of a value of each cluster, such as its income, and their quotients.

An uncertain result has such a sum in each of its possible clusterings. The sum adds up over the
result's independent factors, just like the count of true pairs. So the code that scores the
measures also gives its lowest, expected, highest and most probable value. Those, and the sum over
just the *certain* clusters, which every clustering has, are the *semantics*. A *world* is one
possible clustering of one factor.
"""

from collections.abc import Sequence

import numpy as np

from pdeval.arrays.groups import Bools, Floats
from pdeval.errors import DataError, Option, warn
from pdeval.model.result import Result
from pdeval.scoring.formula import Formula, Shape, Sum
from pdeval.scoring.semantics import SemanticsScorer
from pdeval.scoring.statistics import TallyAndEdges
from pdeval.scoring.tally import Tally

# A divisor that is 0 with at most this probability gets no warning.
_NEGLIGIBLE_PROB = 1e-9
# A sum that cancels to less than this share of its terms has too few digits left to divide by.
_CANCELLED = 1e-6
# A sum that is at most this share of its terms is rounding noise, as in 0.1 + 0.2 - 0.3.
_ROUNDING = 1e-14


def world_sums(
    result: Result,
    is_certain: Bools,
    divisor_names: Sequence[str],
    values: Floats,
    divisors: Floats | None = None,
) -> Floats:
    """Return a row for each figure, as `SemanticsScorer.row` gives it.

    That is its value under each semantics, and then a bound on the error of the arithmetic.

    `values` has a row for each figure, and a column for each cluster of each world. `is_certain`
    marks the certain clusters. With `divisors`, each figure's sum is divided by the sum of the same
    row of `divisors`, and `divisor_names` name those rows in messages.
    """
    first_cluster = result.world_first_cluster
    totals = {}
    formulas = []
    divisor_signs = {}
    for figure, world_sum in enumerate(np.add.reduceat(values, first_cluster, axis=1)):
        numerator = f"figure {figure}"
        if divisors is None:
            totals[numerator] = world_sum
            formulas.append(Formula(Shape.QUOTIENT, Sum({numerator: 1})))
            continue
        # Figures often have equal divisors, and these are checked only once.
        divisor = divisors[figure]
        first_equal = next(
            row for row in range(figure + 1) if np.array_equal(divisors[row], divisor)
        )
        denominator = f"divisor {first_equal}"
        if denominator not in totals:
            world_divisor = np.add.reduceat(divisor, first_cluster)
            sign = _sign_of_divisor(result, divisor, world_divisor, divisor_names[figure])
            divisor_signs[denominator] = sign
            totals[denominator] = sign * world_divisor
        # A formula's denominator may not be negative, so both sums change sign if it is.
        totals[numerator] = divisor_signs[denominator] * world_sum
        formulas.append(Formula(Shape.QUOTIENT, Sum({numerator: 1}), Sum({denominator: 1})))

    scorer = SemanticsScorer(
        TallyAndEdges(Tally.of(result.world_factor, result.world_prob, totals))
    )
    certain_divisors = None if divisors is None else divisors[:, is_certain]
    certain_values = quotients(values[:, is_certain], certain_divisors)
    rows = [
        scorer.row(formula, certain)
        for formula, certain in zip(formulas, certain_values, strict=True)
    ]
    # Adding 0 turns -0 into 0.
    return np.array(rows) + 0.0


def quotients(values: Floats, divisors: Floats | None = None) -> Floats:
    """Sum each row of `values`, and divide by that row's sum of `divisors`, giving NaN for 0."""
    sums = values.sum(axis=1)
    if divisors is None:
        return sums
    divisor_sums = divisors.sum(axis=1)
    is_zero = np.abs(divisor_sums) <= _ROUNDING * np.abs(divisors).sum(axis=1)
    return sums / np.where(is_zero, np.nan, divisor_sums)


def _sign_of_divisor(result: Result, cluster_values: Floats, world_sum: Floats, name: str) -> int:
    """Return the sign that a divisor has. Refuse one that can change sign; warn if it can be 0."""
    first_world = result.factor_first_world
    has_negative = cluster_values.min(initial=0) < 0
    if not has_negative or cluster_values.max() <= 0:
        prob_of_zero = np.add.reduceat(result.world_prob * (world_sum == 0), first_world).prod()
        if prob_of_zero > _NEGLIGIBLE_PROB and world_sum.any():
            warn(
                f"With probability {prob_of_zero:.2g} the sum of {name} is 0, so the ratio is "
                "undefined. The figures min, expected and max cover only the worlds in which the "
                "sum is not 0."
            )
        return -1 if has_negative else 1

    low = np.minimum.reduceat(world_sum, first_world).sum()
    high = np.maximum.reduceat(world_sum, first_world).sum()
    world_magnitude = np.bincount(result.cluster_world, np.abs(cluster_values))
    magnitude = np.maximum.reduceat(world_magnitude, first_world).sum()
    if max(low, -high) <= _CANCELLED * magnitude:
        raise DataError(
            f"The values of {name} can cancel out: their sum lies between {low:.6g} and "
            f"{high:.6g}, and dividing by a sum near 0 gives a ratio without bounds",
            "Use {} to name a figure that never changes its sign, such as a count. Or leave that "
            "option out, to get sums instead of ratios.",
            [Option("per")],
        )
    return 1 if low > 0 else -1
