"""The joint distribution of one or two whole-number totals, by FFTs in a product tree."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft

from pdeval import limits
from pdeval.model import groups
from pdeval.model.groups import Array, Floats, Ints
from pdeval.scoring.reachable import reachable

# The mass that one level of the tree may trim from each side, in all its nodes together.
_TRIM = 1e-12
# Below this share of the peak, a cell cannot be told from the FFT's rounding.
_NOISE = 1e-14
_TAIL_SPREADS = 7.5
_MOST_HELD_OUT = 20


class _Grids(NamedTuple):
    """Distributions on grids of one shape, and the totals at each grid's first cell."""

    prob: Floats
    corner: Ints


class _GridTooLargeError(Exception):
    pass


def convolve(factor: Ints, columns: list[Array], prob: Floats) -> tuple[list[Array], Floats] | None:
    """Return the reachable sums and their probabilities, or None if the grid is too large."""
    points = np.column_stack([*columns, np.zeros_like(factor)])[:, :2]
    starts = np.flatnonzero(groups.run_starts(factor))
    low = np.minimum.reduceat(points, starts)
    points = points - low[factor]
    span = np.maximum.reduceat(points, starts)
    wide = _hold_out(factor, points, prob, span)
    if wide is None:
        return None
    outside = wide[factor]
    try:
        sums, mass = _on_grid(factor[~outside], points[~outside], prob[~outside], span)
    except _GridTooLargeError:
        return None
    if wide.any():
        node = groups.dense_codes(factor[outside])[0]
        found = reachable((node, list(points[outside].T), prob[outside]))
        if found is None or len(found[1]) * len(mass) > limits.GRID_CELLS:
            return None
        sums = (sums + np.column_stack(found[0])[:, None]).reshape(-1, 2)
        mass = np.outer(found[1], mass).ravel()
    return list((sums + low.sum(axis=0)).T[: len(columns)]), mass


def _hold_out(factor: Ints, points: Ints, prob: Floats, span: Ints) -> groups.Bools | None:
    """Mark the factors that are cheaper as a few offsets than as part of the grid."""
    mean = np.column_stack([np.bincount(factor, prob * axis) for axis in points.T])
    off_mean = points - mean[factor]
    variance = np.column_stack([np.bincount(factor, prob * axis**2) for axis in off_mean.T])
    widest = np.argsort(-span.max(axis=1), kind="stable")

    def rest(ufunc: np.ufunc, values: Array) -> Array:
        after = ufunc.accumulate(np.vstack([values[widest], [0, 0]])[::-1])[::-1]
        return after[: _MOST_HELD_OUT + 1]

    likely = 2 * _TAIL_SPREADS * np.sqrt(rest(np.add, variance)) + 2 * rest(np.maximum, span)
    cells = (np.minimum(rest(np.add, span), likely) + 1).prod(axis=1)
    offsets = np.cumprod(np.append(1.0, np.bincount(factor)[widest[:_MOST_HELD_OUT]]))
    held = int(np.argmin(cells * offsets))
    if cells[held] * offsets[held] > limits.GRID_CELLS:
        return None
    return np.isin(np.arange(len(span)), widest[:held])


def _on_grid(factor: Ints, points: Ints, prob: Floats, span: Ints) -> tuple[Ints, Floats]:
    # Factors of about one size are convolved as one batch.
    size_class = np.frexp(span)[1] @ [64, 1]
    total = _Grids(np.ones((1, 1, 1)), np.zeros((1, 2), dtype=np.int64))
    parts = []
    for kind in np.unique(size_class[factor]):
        rows = np.flatnonzero(size_class[factor] == kind)
        node = groups.dense_codes(factor[rows])[0]
        parts.append(_reduce(_lay_out(node, points[rows], prob[rows])))
    parts = [total, *parts]
    while len(parts) > 1:
        parts.sort(key=lambda part: part.prob.size)
        parts = [_multiply(parts[0], parts[1]), *parts[2:]]
    grid = parts[0].prob[0]
    cells = np.nonzero(grid > _NOISE * grid.max())
    return np.column_stack(cells) + parts[0].corner, grid[cells]


def _lay_out(node: Ints, points: Ints, prob: Floats) -> _Grids:
    shape = (int(node[-1]) + 1, *(points.max(axis=0) + 1).tolist())
    _check_size(shape)
    grids = np.zeros(shape)
    np.add.at(grids, (node, *points.T), prob)
    return _Grids(grids, np.zeros((len(grids), 2), dtype=np.int64))


def _reduce(grids: _Grids) -> _Grids:
    prob, corner = grids
    while len(prob) > 1:
        if len(prob) % 2:
            prob, corner = np.pad(prob, [(0, 1), (0, 0), (0, 0)]), np.vstack([corner, [0, 0]])
            prob[-1, 0, 0] = 1
        prob, corner = _multiply(_Grids(prob[::2], corner[::2]), _Grids(prob[1::2], corner[1::2]))
    return _Grids(prob, corner)


def _multiply(a: _Grids, b: _Grids) -> _Grids:
    """Convolve each grid of `a` with the same one of `b`, and trim the tails."""
    full = [m + n - 1 for m, n in zip(a.prob.shape[1:], b.prob.shape[1:], strict=True)]
    shape = [fft.next_fast_len(length, real=True) for length in full]
    _check_size((len(a.prob), *full))
    spectrum = fft.rfft2(a.prob, shape)
    spectrum *= fft.rfft2(b.prob, shape)
    prob = fft.irfft2(spectrum, shape, overwrite_x=True)[:, : full[0], : full[1]]

    trim = min(_TRIM / len(prob), 1e-13)
    firsts, window = [], []
    for margin in (prob.sum(axis=2), prob.sum(axis=1)):
        first = (np.cumsum(margin, axis=1) > trim).argmax(axis=1)
        after = margin.shape[1] - (np.cumsum(margin[:, ::-1], axis=1) > trim).argmax(axis=1)
        window.append(int((after - first).max()))
        firsts.append(first.clip(max=margin.shape[1] - window[-1]))
    windows = sliding_window_view(prob, tuple(window), axis=(1, 2))
    kept = windows[np.arange(len(prob)), firsts[0], firsts[1]]
    return _Grids(kept, a.corner + b.corner + np.column_stack(firsts))


def _check_size(shape: tuple[int, ...]) -> None:
    if np.prod(shape, dtype=float) > limits.GRID_CELLS:
        raise _GridTooLargeError
