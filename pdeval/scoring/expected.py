"""Expected scores, as integrals whose integrand is a product over the factors.

A score is a shape of two sums x and y, to which each factor adds a step (dx, dy): see `formula`.

The mean of a ratio x / y is not the ratio of the means, and it does not split over factors. But
the mean of exp(-t y) does: y is a sum of independent steps, so it is the product of each factor's
own mean of exp(-t dy). And 1 / y is the integral of exp(-t y) over all t > 0, which a quadrature
rule turns into a few terms w exp(-t y): Gauss-Laguerre's for a narrow range of y, and a
double-exponential trapezoid rule for a wide one. Worlds with y = 0 are added separately.

Two factors that each add 0 or 1 to y = 1, with even odds, give exp(-t) ((1 + exp(-t)) / 2)^2.
Its integral is 7/12, as is the mean of 1/1, 1/2, 1/2 and 1/3.

For x in the numerator, weigh each world by exp(-t dy) and rescale. Under these *tilted*
probabilities the factors are still independent, so the mean of x is again a plain sum.
"""

import math
from functools import cache

import numpy as np
from scipy import special

from pdeval.arrays import groups
from pdeval.arrays.groups import Floats
from pdeval.scoring.formula import Increments, Shape
from pdeval.scoring.tally import Tally

_RULE_TOLERANCE = 1e-12
_GAUSS_NODES = (1, 2, 3, 4, 6, 8, 12, 16, 24)
# Hoeffding: a sum strays this many spreads from its mean with probability below 1e-17.
_SPREADS = 9


def expected(increments: Increments) -> float:
    """Return the mean score over all overall worlds."""
    tally, x0, y0, dx, dy = (
        increments.tally,
        increments.x0,
        increments.y0,
        increments.dx,
        increments.dy,
    )
    if increments.shape is Shape.HARMONIC:
        return _harmonic(increments)
    if increments.shape is Shape.QUOTIENT and y0 == 0:
        return _where_defined(increments)
    total = 0.0
    if increments.shape is Shape.ROOT_OVER:
        # sqrt(x) / y is x * x ** -0.5 / y: a double integral.
        low, rise = _from_lowest(tally, x0, dx)
        y_rule = _rule(tally, y0, dy, 1)
        for s, x_weight in _rule(tally, low, rise, 0.5):
            for t, y_weight in y_rule:
                mass, tilted = _tilt(tally, s * low + t * y0, s * rise + t * dy)
                total += x_weight * y_weight * mass * (low + (tilted * rise).sum())
        return total
    for t, weight in _rule(tally, y0, dy, 0.5 if increments.shape is Shape.OVER_ROOT else 1):
        mass, tilted = _tilt(tally, t * y0, t * dy)
        total += weight * mass * (x0 + (tilted * dx).sum())
    if y0 == 0 and increments.shape is Shape.RATIO:
        # Where y is 0 so is x: the integral counts nothing there, and 0/0 scores 1.
        total += np.prod(1 - _per_factor(tally, tally.prob * (dy > 0)))
    return float(total)


def _where_defined(increments: Increments) -> float:
    """Return the mean of x / y over the worlds in which some factor raises y from 0."""
    tally, dx, dy = increments.tally, increments.dx, increments.dy
    if not (rises := dy > 0).any():
        return math.nan
    # A rare y takes many nodes. But few factors raise it, and the others just add their mean to x.
    factors = _per_factor(tally, 1.0 * rises) > 0
    own = factors[tally.world_factor]
    x0 = increments.x0 + tally.prob[~own] @ dx[~own]
    tally = Tally({}, tally.factor_worlds[factors], tally.prob[own])
    dx, dy, rises = dx[own], dy[own], rises[own]

    def log_flat(prob: Floats) -> Floats:
        """Return the logarithm of each factor's chance to add nothing to y."""
        return np.log1p(-_per_factor(tally, prob * rises).clip(max=1 - 1e-16))

    total = 0.0
    for t, weight in _rule(tally, 0.0, dy, 1):
        mass, tilted = _tilt(tally, 0.0, t * dy)
        flat = log_flat(tilted)
        # A world that adds nothing to y counts only as often as another factor does.
        counts = np.where(rises, 1, -np.expm1(flat.sum() - flat)[tally.world_factor])
        total += weight * mass * ((tilted * counts) @ dx - x0 * np.expm1(flat.sum()))
    return float(total / -np.expm1(log_flat(tally.prob).sum()))


def _harmonic(increments: Increments) -> float:
    """Return the mean of 2xy / (x + y); that of xy is the means' product plus the covariance."""
    tally, dx, dy = increments.tally, increments.dx, increments.dy
    low, rise = _from_lowest(tally, increments.x0 + increments.y0, dx + dy)
    both = dx * dy
    total = 0.0
    for t, weight in _rule(tally, low, rise, 1):
        mass, tilted = _tilt(tally, t * low, t * rise)
        x, y = _per_factor(tally, tilted * dx), _per_factor(tally, tilted * dy)
        covariance = (tilted * both).sum() - (x * y).sum()
        total += (
            2 * weight * mass * ((increments.x0 + x.sum()) * (increments.y0 + y.sum()) + covariance)
        )
    return float(total)


def _per_factor(tally: Tally, values: Floats) -> Floats:
    return np.bincount(tally.world_factor, values)


def _from_lowest(tally: Tally, start: float, steps: Floats) -> tuple[float, Floats]:
    """Rewrite a sum as its smallest value and steps that are not negative."""
    lowest = groups.min_by(tally.world_factor, steps, len(tally.factor_worlds))
    return max(start + lowest.sum(), 0.0), steps - lowest[tally.world_factor]


def _tilt(tally: Tally, start: float, steps: Floats) -> tuple[float, Floats]:
    """Return the mean of exp(-sum), and the worlds' probabilities reweighted by it."""
    if not steps.any():
        return math.exp(-start), tally.prob
    if steps.max() < 1:
        # Millions of masses just below 1 must each keep their last digits.
        lost = tally.prob * np.expm1(-steps)
        shortfall = _per_factor(tally, lost)
        weights, mass, log_mass = tally.prob + lost, 1 + shortfall, np.log1p(shortfall)
    else:
        weights = tally.prob * np.exp(-steps)
        mass = _per_factor(tally, weights).clip(min=1e-300)
        shortfall = _per_factor(tally, tally.prob * np.expm1(-steps))
        log_mass = np.where(mass > 0.5, np.log1p(shortfall.clip(min=-0.9)), np.log(mass))
    return math.exp(log_mass.sum() - start), weights / mass[tally.world_factor]


def _rule(tally: Tally, start: float, steps: Floats, power: float) -> list[tuple[float, float]]:
    """Return nodes and weights for ``y ** -power`` over the positive values that y can take."""
    spans = groups.max_by(tally.world_factor, steps, len(tally.factor_worlds))
    if not spans.any():
        return [(0.0, start**-power)] if start > 0 else []
    mean, spread = start + (tally.prob * steps).sum(), math.sqrt((spans * spans).sum()) / 2
    # The narrower the range of y that matters, the fewer nodes it takes.
    low = max(start or steps[steps > 0].min(), mean - _SPREADS * spread)
    high = max(low, min(start + spans.sum(), mean + _SPREADS * spread))
    return list(zip(*power_rule(low, high, power), strict=True))


def power_rule(low: float, high: float, power: float) -> tuple[Floats, Floats]:
    """Return t and w with ``sum(w * exp(-t * y)) == y ** -power`` from `low` to `high`."""
    middle = (low + high) / 2
    ends = np.array([[low], [high]])
    for count in _GAUSS_NODES:
        nodes, weights = _gauss_laguerre(count, power)
        nodes, weights = nodes / middle, weights / middle**power
        # A Gauss rule's error grows with the distance from the middle, so the ends bound it.
        found = (weights * np.exp(-nodes * ends)).sum(axis=1)
        if np.abs(found * ends[:, 0] ** power - 1).max() <= _RULE_TOLERANCE:
            return nodes, weights
    # Over many orders of magnitude: the trapezoid rule after a double-exponential substitution.
    step = 0.3
    u = np.arange(-4.5, math.log(40 * high / low) + step, step)
    nodes = np.exp(u - np.exp(-u)) / high
    return nodes, step * nodes**power * (1 + np.exp(-u)) / math.gamma(power)


@cache
def _gauss_laguerre(count: int, power: float) -> tuple[Floats, Floats]:
    nodes, weights = special.roots_genlaguerre(count, power - 1)
    return nodes, weights * np.exp(nodes) / math.gamma(power)
