"""A measure as a simple function of two sums of totals.

Every measure is a `Shape` applied to x and y, which are both linear in the totals. F1 is the ratio
of x = 2 tp to y = tp + fp + (true pairs). Being linear, x and y add up over factors too, so each
semantics is solved once for each shape, and not once for each measure.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

import numpy as np

from pdeval.arrays import groups
from pdeval.arrays.groups import Array, Floats
from pdeval.scoring.tally import Tally


@dataclass(frozen=True)
class Sum:
    """A constant plus multiples of totals. Whole numbers stay Python integers: no overflow."""

    terms: Mapping[str, float]
    constant: float = 0

    def __add__(self, other: "Sum | float") -> "Sum":
        other = as_sum(other)
        names = dict.fromkeys([*self.terms, *other.terms])
        terms = {name: self.terms.get(name, 0) + other.terms.get(name, 0) for name in names}
        return Sum(terms, self.constant + other.constant)

    def __mul__(self, factor: float) -> "Sum":
        return Sum({name: c * factor for name, c in self.terms.items()}, self.constant * factor)

    def __sub__(self, other: "Sum | float") -> "Sum":
        return self + other * -1

    def __rsub__(self, other: float) -> "Sum":
        return self * -1 + other

    __radd__ = __add__
    __rmul__ = __mul__

    def at(self, totals: Mapping[str, float]) -> float:
        """Evaluate at one world, exactly where all numbers are whole."""
        return float(self.constant + sum(c * totals[name] for name, c in self.terms.items()))

    def change(self, steps: Mapping[str, Array], count: int) -> Floats:
        """Return how much the sum moves when the totals move by `steps`."""
        moved = np.zeros(count)
        for name, c in self.terms.items():
            moved += steps[name] if c == 1 else float(c) * steps[name]
        return moved


def as_sum(value: Sum | float) -> Sum:
    """Treat a number as a sum without totals."""
    return value if isinstance(value, Sum) else Sum({}, value)


class Shape(Enum):
    """How a score follows from x and y. Only x of a ratio or a quotient may be negative.

    A RATIO is at most 1, and 0/0 where y is 0. A QUOTIENT may have any size, and has no value
    where y is 0: its mean and its extremes are those of the other worlds.
    """

    RATIO = auto()
    QUOTIENT = auto()
    ROOT_OVER = auto()
    OVER_ROOT = auto()
    HARMONIC = auto()

    def score(self, x: Any, y: Any, undefined: float = 1.0) -> Any:
        """Return x/y, sqrt(x)/y, x/sqrt(y) or 2xy/(x + y); a ratio of 0/0 is `undefined`."""
        if self is Shape.QUOTIENT:
            undefined = np.nan
        elif self is Shape.ROOT_OVER:
            x = np.sqrt(x)
        elif self is Shape.OVER_ROOT:
            y, undefined = np.sqrt(y), 0.0
        elif self is Shape.HARMONIC:
            x, y, undefined = 2 * x * y, x + y, 0.0
        if isinstance(x, float) and isinstance(y, float):
            return x / y if y > 0 else undefined
        return np.where(y > 0, x / np.where(y > 0, y, 1), undefined)


@dataclass(frozen=True, init=False)
class Formula:
    """A measure, once the gold standard's constants are filled in."""

    shape: Shape
    x: Sum
    y: Sum

    def __init__(self, shape: Shape, x: Sum | float, y: Sum | float = 1) -> None:
        vars(self).update(shape=shape, x=as_sum(x), y=as_sum(y))

    @property
    def totals(self) -> list[str]:
        """The names of the totals that it reads."""
        return list((self.x + self.y).terms)

    def at(self, totals: Mapping[str, float], undefined: float = 1.0) -> float:
        """Score one world."""
        return float(self.shape.score(self.x.at(totals), self.y.at(totals), undefined))


class Increments:
    """The worlds of a tally as steps (dx, dy) from the overall world with the smallest y.

    From there y only grows, so no sum cancels and y = 0 is recognised exactly.

    That world has x = `x0` and y = `y0`. Any other has `x0` and `y0` plus one step for each factor,
    and the step is (0, 0) in a factor where the two worlds agree.
    """

    def __init__(self, formula: Formula, tally: Tally) -> None:
        self.formula, self.tally, self.shape = formula, tally, formula.shape
        factor, count = tally.world_factor, len(tally.prob)
        totals = {name: tally.totals[name] for name in formula.totals}
        height = formula.y.change(totals, count)
        lowest = groups.argmax_by(factor, -height, len(tally.factor_worlds))
        self.origin = {
            name: tally.constant[name] + values[lowest].sum().item()
            for name, values in totals.items()
        }
        steps = {name: values - values[lowest][factor] for name, values in totals.items()}
        self.x0, self.y0 = formula.x.at(self.origin), formula.y.at(self.origin)
        self.dx = formula.x.change(steps, count)
        self.dy = formula.y.change(steps, count).clip(min=0)

    def scores(self, totals: Mapping[str, Array], count: int) -> Floats:
        """Score `count` overall worlds from their totals."""
        steps = {name: totals[name] - origin for name, origin in self.origin.items()}
        x = self.x0 + self.formula.x.change(steps, count)
        return self.shape.score(x, self.y0 + self.formula.y.change(steps, count))
