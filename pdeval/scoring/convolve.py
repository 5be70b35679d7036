"""The joint distribution of one or two whole-number totals, by Fourier transforms.

Write a factor's distribution on a grid, with one axis for each total. The distribution of a sum of
independent factors is the convolution of their grids: one factor that adds 0 or 1 true pairs with
probabilities [0.4, 0.6], and another with [0.5, 0.5], add 0, 1 or 2 with [0.2, 0.5, 0.3]. An FFT
turns a convolution into a product. Three things keep the grids small:

1. Factors are convolved in pairs, then the pairs in pairs, and so on. After each level the tails
   that hold next to no mass are trimmed, so a node of n factors is about sqrt(n) cells wide.
2. The spectra of the last few nodes are multiplied only at the frequencies that have not yet died
   out. Their grid covers just the likely range of the sum, and wraps around.
3. A very wide factor, such as a runaway cluster, would stretch the grid over mostly empty cells.
   It is held out, and afterwards shifts a copy of the result for each of its worlds.

Where only low frequencies survive, the distribution is smooth. For a picture it is then enough to
read it at every few cells: that *coarse* grid has the same mean and spread.
"""

import math
from typing import NamedTuple

import numpy as np
import scipy  # It loads scipy.fft at first use.
from numpy.lib.stride_tricks import sliding_window_view

from pdeval import limits
from pdeval.arrays import groups
from pdeval.arrays.groups import Array, Floats, Ints
from pdeval.scoring.reachable import reachable

# The mass that one level of the tree may trim from each side, in all its nodes together.
_TRIM = 1e-12
# The mass that may lie beyond each side of the final grid.
_TAIL = 1e-13
# A frequency this weak cannot recover, since no factor's spectrum exceeds 1.
_DEAD_FREQUENCY = 1e-15
_MOST_LOST = 1e-10
# A normal distribution has less than _TAIL beyond this many standard deviations.
_TAIL_SPREADS = 7.8
_MOST_HELD_OUT = 20
_LAST_NODES, _LARGE_NODE = 32, 4096
_COARSE_SIDE = 1024


class _Grids(NamedTuple):
    """Distributions on grids of one shape, and the totals at each grid's first cell."""

    prob: Floats
    corner: Ints


class _GridTooLargeError(Exception):
    pass


def convolve(
    factor: Ints, columns: list[Array], prob: Floats, coarse: bool = False
) -> tuple[list[Array], Floats] | None:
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
        sums, mass = _on_grid(factor[~outside], points[~outside], prob[~outside], span, coarse)
    except _GridTooLargeError:
        return None
    if wide.any():
        node = groups.dense_codes(factor[outside])[0]
        found = reachable((node, list(points[outside].T), prob[outside]))
        if found is None or len(found[1]) * len(mass) > limits.GRID_CELLS:
            return None
        sums = (sums + np.column_stack(found[0])[:, None]).reshape(-1, 2)
        mass = np.outer(found[1], mass).ravel()
    sums += low.sum(axis=0)
    return list(sums.T[: len(columns)]), mass


def _hold_out(factor: Ints, points: Ints, prob: Floats, span: Ints) -> groups.Bools | None:
    """Mark the factors that are cheaper as a few offsets than as part of the grid."""
    mean = np.column_stack([np.bincount(factor, prob * axis) for axis in points.T])
    off_mean = points - mean[factor]
    variance = np.column_stack([np.bincount(factor, prob * axis**2) for axis in off_mean.T])
    widest = np.argsort(-span.max(axis=1), kind="stable")

    def rest(ufunc: np.ufunc, values: Array) -> Array:
        """Reduce the factors that are left once the widest 0, 1, 2, ... are held out."""
        after = ufunc.accumulate(np.vstack([values[widest], [0, 0]])[::-1])[::-1]
        return after[: _MOST_HELD_OUT + 1]

    likely = 2 * _TAIL_SPREADS * np.sqrt(rest(np.add, variance)) + 2 * rest(np.maximum, span)
    cells = (np.minimum(rest(np.add, span), likely) + 1).prod(axis=1)
    offsets = np.cumprod(np.append(1.0, np.bincount(factor)[widest[:_MOST_HELD_OUT]]))
    held = int(np.argmin(cells * offsets))
    if cells[held] * offsets[held] > limits.GRID_CELLS:
        return None
    return np.isin(np.arange(len(span)), widest[:held])


def _on_grid(
    factor: Ints, points: Ints, prob: Floats, span: Ints, coarse: bool
) -> tuple[Array, Floats]:
    if len(factor) == 0:
        return np.zeros((1, 2), dtype=np.int64), np.ones(1)
    low, high = np.array([_likely_range(factor, axis, prob) for axis in points.T]).T
    _check_size(tuple(high - low + 1))
    # Factors of about one size are convolved as one batch.
    size_class = (np.frexp(span)[1] @ [64, 1])[factor]
    parts = []
    for kind in np.unique(size_class):
        rows = np.flatnonzero(size_class == kind)
        node = groups.dense_codes(factor[rows])[0]
        parts.append(_reduce(_lay_out(node, points[rows], prob[rows])))
    parts.sort(key=lambda part: -part.prob[0].size)
    lengths = np.max([high - low + 1, *(part.prob.shape[1:] for part in parts)], axis=0).tolist()
    shape = [scipy.fft.next_fast_len(length, real=True) for length in lengths]
    grid = _to_grid(*_wrapped_product(parts, shape), shape, coarse)

    # The negative cells show how large the rounding is.
    cells = np.nonzero(grid > -2 * grid.min(initial=0))
    mass = grid[cells]
    if abs(mass.sum() - 1) > _MOST_LOST:
        raise _GridTooLargeError
    # Undo the wrapping: each cell stands for the one sum within the likely range.
    corner = sum(part.corner.sum(axis=0) for part in parts) - low
    sums = []
    for axis, (length, count) in enumerate(zip(shape, grid.shape, strict=True)):
        places = np.arange(count) * (1 if count == length else length / count)
        sums.append((low[axis] + (places + corner[axis]) % length)[cells[axis]])
    return np.array(sums).T, mass


def _likely_range(factor: Ints, values: Ints, prob: Floats) -> tuple[int, int]:
    """Return limits that the sum passes with probability below _TAIL, by Chernoff's bound."""
    factor = np.cumsum(groups.run_starts(factor)) - 1
    count = factor[-1] + 1
    spread = np.sqrt((prob * (values - np.bincount(factor, prob * values)[factor]) ** 2).sum())
    ends = []
    for signed in (-values, values):
        top = groups.max_by(factor, signed, count)
        below = signed - top[factor]
        bounds = [
            (np.log(np.bincount(factor, prob * np.exp(rate * below))).sum() - np.log(_TAIL)) / rate
            for rate in _TAIL_SPREADS / max(spread, 1) * 2.0 ** np.arange(-7, 2)
        ]
        ends.append(int(top.sum() + np.ceil(min(0, *bounds))))
    return -ends[0], ends[1]


def _wrapped_product(parts: list[_Grids], shape: list[int]) -> tuple[Array, Ints, Ints]:
    """Convolve all nodes on a grid that wraps around; return the live spectrum, and its places."""
    nodes = [node for part in parts for node in part.prob]
    # The sizes of a node's rows' spectra add up to a bound, which takes no transform of the grid.
    bounds = (np.abs(scipy.fft.rfft(node, shape[1])).sum(axis=0) for node in nodes[:_LAST_NODES])
    rows, columns = np.arange(shape[0]), np.flatnonzero(math.prod(bounds) > _DEAD_FREQUENCY)
    spectrum = np.ones((len(rows), len(columns)), dtype=complex)
    for node in nodes:
        across = scipy.fft.rfft(node, shape[1]).take(columns, axis=1)
        spectrum *= scipy.fft.fft(across, shape[0], axis=0)[rows]
        spectrum, rows, columns = _above(_DEAD_FREQUENCY, spectrum, rows, columns)
    return spectrum, rows, columns


def _above(least: float, spectrum: Array, rows: Ints, columns: Ints) -> tuple[Array, Ints, Ints]:
    """Keep the rows and columns in which some frequency is stronger than this."""
    alive = np.abs(spectrum) > least
    live_rows, live_columns = alive.any(axis=1), alive.any(axis=0)
    return (
        spectrum[live_rows].compress(live_columns, axis=1),
        rows[live_rows],
        columns[live_columns],
    )


def _to_grid(spectrum: Array, rows: Ints, columns: Ints, shape: list[int], coarse: bool) -> Floats:
    """Transform back; if `coarse`, onto fewer cells that still hold every live frequency."""
    rows = np.where(2 * rows > shape[0], rows - shape[0], rows)
    if coarse and min(shape) > 1:
        # Trimmed tails leave faint ripples at every frequency.
        spectrum, rows, columns = _above(_TRIM, spectrum, rows, columns)
        needed = (max(4 * int(np.abs(live).max()), _COARSE_SIDE) for live in (rows, columns))
        shape = [*map(min, shape, map(scipy.fft.next_fast_len, needed))]
    down = np.zeros((shape[0], len(columns)), dtype=complex)
    down[rows] = spectrum
    whole = np.zeros((shape[0], shape[1] // 2 + 1), dtype=complex)
    whole[:, columns] = scipy.fft.ifft(down, axis=0)
    return scipy.fft.irfft(whole, shape[1])


def _lay_out(node: Ints, points: Ints, prob: Floats) -> _Grids:
    shape = (int(node[-1]) + 1, *(points.max(axis=0) + 1).tolist())
    _check_size(shape)
    grids = np.zeros(shape)
    np.add.at(grids, (node, *points.T), prob)
    return _Grids(grids, np.zeros((len(grids), 2), dtype=np.int64))


def _reduce(grids: _Grids) -> _Grids:
    """Convolve neighbours, level by level, until one small node or a few large ones are left."""
    prob, corner = grids
    while len(prob) > (_LAST_NODES if prob[0].size > _LARGE_NODE else 1):
        if len(prob) % 2:
            prob, corner = np.pad(prob, [(0, 1), (0, 0), (0, 0)]), np.vstack([corner, [0, 0]])
            prob[-1, 0, 0] = 1
        prob, corner = _multiply(_Grids(prob[::2], corner[::2]), _Grids(prob[1::2], corner[1::2]))
    return _Grids(prob, corner)


def _multiply(a: _Grids, b: _Grids) -> _Grids:
    """Convolve each grid of `a` with the same one of `b`, and trim the tails."""
    full = [m + n - 1 for m, n in zip(a.prob.shape[1:], b.prob.shape[1:], strict=True)]
    shape = [scipy.fft.next_fast_len(length, real=True) for length in full]
    _check_size((len(a.prob), *full))
    spectrum = scipy.fft.rfft2(a.prob, shape)
    spectrum *= scipy.fft.rfft2(b.prob, shape)
    prob = scipy.fft.irfft2(spectrum, shape, overwrite_x=True)[:, : full[0], : full[1]]

    trim = min(_TRIM / len(prob), 1e-13)
    # All nodes keep a window of one size, each at its own place, so that they stay one array.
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
