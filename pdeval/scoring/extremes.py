"""The lowest and highest score over all overall worlds.

A score is a shape, such as a ratio, of two sums x and y: see `formula`.

Taking each factor's own best world is not enough, because a score is no sum. Say that the other
factors give precision 9/10, and one more factor adds either 1/1 or 19/20. On its own 1/1 is the
better, yet 28/30 beats 10/11. But whether *any* world beats a ratio r is a sum: it does if x - r y
can be above 0, which each factor maximises alone. So start with any world, let each factor pick
for that world's ratio, and repeat until nothing improves. That is Dinkelbach's iteration.

For the other shapes, think of each world as a point (x, y). The overall worlds are all sums of one
point per factor, and the convex hull of those sums is made of the factors' own hull edges, sorted
by slope. Most extremes lie at one of its vertices. The three in `_OFF_VERTEX` can lie just inside
an edge, so the few sums that could still beat the best vertex are listed. If there are too many,
the best score anywhere on the hull bounds the error.
"""

from collections.abc import Callable

import numpy as np

from pdeval.arrays import groups
from pdeval.arrays.groups import Array, Floats, Ints
from pdeval.scoring.formula import Increments, Shape
from pdeval.scoring.reachable import Points, reachable

LOWEST, HIGHEST = -1, 1
_NEGLIGIBLE = 1e-10
# These extremes can lie between the vertices of the convex hull of the totals.
_OFF_VERTEX = {(Shape.ROOT_OVER, HIGHEST), (Shape.HARMONIC, HIGHEST), (Shape.OVER_ROOT, LOWEST)}


def extreme(increments: Increments, sense: int) -> tuple[float, float]:
    """Return the score of the best or worst world found, and how far the true one can lie."""
    if increments.shape in (Shape.RATIO, Shape.QUOTIENT):
        return _ratio(increments, sense), 0.0
    # With these signs the aim is the largest `gain`, which grows with both u and v.
    flip = sense if increments.shape is Shape.HARMONIC else -sense
    factor, u, v = increments.tally.world_factor, sense * increments.dx, flip * increments.dy
    count = len(increments.tally.factor_worlds)
    top_u, top_v = groups.max_by(factor, u, count), groups.max_by(factor, v, count)
    u, v = u - top_u[factor], v - top_v[factor]
    x0, y0 = increments.x0 + sense * top_u.sum(), increments.y0 + flip * top_v.sum()

    def gain(u: Floats, v: Floats) -> Floats:
        x, y = np.maximum(x0 + sense * u, 0), np.maximum(y0 + flip * v, 0)
        return sense * increments.shape.score(x, y)

    # A factor with a world that is best both ways has nothing to trade.
    trades = np.ones(count, dtype=bool)
    trades[factor[(u == 0) & (v == 0)]] = False
    keep = trades[factor]
    factor, u, v = (np.cumsum(trades) - 1)[factor[keep]], u[keep], v[keep]
    front = _pareto(factor, u, v)
    factor, u, v = factor[front], u[front], v[front]

    hull_u, hull_v = _hull_of_sums(factor, u, v)
    at_vertices = gain(hull_u, hull_v)
    best = int(at_vertices.argmax())
    found = float(at_vertices[best])
    if (increments.shape, sense) not in _OFF_VERTEX:
        return sense * found, 0.0
    near = slice(max(best - 1, 0), best + 2)
    gap = _peak(hull_u[near], hull_v[near], gain) - found
    if gap <= _NEGLIGIBLE:
        return sense * found, 0.0
    slope = _slope(increments.shape, x0 + sense * hull_u[best], y0 + flip * hull_v[best])
    candidates = _better_sums(factor, u, v, slope, (hull_u[best], hull_v[best]))
    if candidates is None:
        return sense * found, gap
    return sense * max(found, float(gain(*candidates).max())), 0.0


def _ratio(increments: Increments, sense: int) -> float:
    """Dinkelbach's iteration: a ratio beats r exactly if x - r y is above 0, and that adds up."""
    factor, count = increments.tally.world_factor, len(increments.tally.factor_worlds)
    is_quotient, rising = increments.shape is Shape.QUOTIENT, increments.dy > 0

    def best_for(values: Floats) -> tuple[float, float]:
        chosen = groups.argmax_by(factor, values, count)
        if is_quotient and increments.y0 == 0 and rising.any() and not rising[chosen].any():
            # That world has no quotient. The best that has one differs from it in one factor.
            world = np.where(rising, values - values[chosen][factor], -np.inf).argmax()
            chosen[factor[world]] = world
        dx, dy = increments.dx[chosen].sum(), increments.dy[chosen].sum()
        return increments.x0 + dx, increments.y0 + dy

    if not rising.any():
        return float(increments.shape.score(*best_for(sense * increments.dx)))
    if increments.y0 == 0 and sense == HIGHEST and not is_quotient:
        # Some world scores 0/0, which counts as 1.
        return 1.0
    x, y = (increments.x0, increments.y0) if increments.y0 > 0 else best_for(increments.dy)
    while True:
        ratio = x / y
        # Aiming just past the ratio keeps a huge world's rounding from hiding a small better one.
        aim = ratio + sense * 1e-13 * (abs(ratio) if is_quotient else 1)
        x, y = best_for(sense * (increments.dx - aim * increments.dy))
        if y == 0 or sense * (x / y - ratio) <= 0:
            return float(ratio)


def _pareto(node: Ints, u: Floats, v: Floats) -> Ints:
    """Pick each node's points that no other beats both ways, by falling u and so rising v."""
    order = np.argsort(-u)
    order = order[groups.sort_with_order(node[order])[1]]
    # In this order, a point is on the front if it raises its node's highest v so far.
    # Complex numbers compare by their real part first, so each node starts anew.
    return order[groups.run_starts(np.maximum.accumulate(node[order] + 1j * v[order]))]


def _hull_of_sums(node: Ints, u: Floats, v: Floats) -> tuple[Floats, Floats]:
    """Return the vertices of the sum of the nodes' fronts: all their edges, in order of slope."""
    # Drop the points that lie under the line between their neighbours, until none does.
    while True:
        du, dv, edge = np.diff(u), np.diff(v), node[1:] == node[:-1]
        dented = edge[:-1] & edge[1:] & (du[:-1] * dv[1:] <= dv[:-1] * du[1:])
        if not dented.any():
            break
        keep = np.concatenate([[True], ~dented, [True]])
        node, u, v = node[keep], u[keep], v[keep]
    du, dv = du[edge], dv[edge]
    order = np.argsort(-du / dv)
    # u starts at its top, 0, and v ends there.
    return np.append(0, np.cumsum(du[order])), np.append(-np.cumsum(dv[order][::-1])[::-1], 0)


def _peak(u: Floats, v: Floats, gain: Callable[[Floats, Floats], Floats]) -> float:
    """Return the largest gain along a path on which it has one peak."""
    corners = np.arange(len(u))
    low, high = 0.0, len(u) - 1.0
    # Each round narrows the search 128 times.
    for _ in range(5):
        places = np.linspace(low, high, 257)
        gains = gain(np.interp(places, corners, u), np.interp(places, corners, v))
        top = int(gains.argmax())
        low, high = places[max(top - 1, 0)], places[min(top + 1, 256)]
    return float(gains[top])


def _slope(shape: Shape, x: float, y: float) -> tuple[float, float]:
    """Return the direction in (u, v) in which the gain grows fastest."""
    if shape is Shape.HARMONIC:
        return y * y, x * x
    return (y, 2 * x) if shape is Shape.ROOT_OVER else (2 * y, x)


def _better_sums(
    node: Ints, u: Floats, v: Floats, slope: tuple[float, float], vertex: tuple[float, float]
) -> list[Array] | None:
    """List the sums beyond the tangent at the best vertex, where any better world must lie."""
    along = slope[0] * u + slope[1] * v
    top = groups.max_by(node, along, int(node[-1]) + 1)
    at_vertex = slope[0] * vertex[0] + slope[1] * vertex[1]
    slack = top.sum() - at_vertex + 1e-12 * abs(at_vertex)

    def thin(node: Ints, columns: list[Array], prob: Floats) -> Points:
        u, v, shortfall = columns
        # Shortfalls only add up, so a partial sum that is behind the tangent stays behind it.
        close = np.flatnonzero(shortfall <= max(slack, 0))
        kept = close[_pareto(node[close], u[close], v[close])]
        return node[kept], [values[kept] for values in columns], prob[kept]

    found = reachable((node, [u, v, top[node] - along], np.ones(len(u))), thin)
    return None if found is None else found[0][:2]
