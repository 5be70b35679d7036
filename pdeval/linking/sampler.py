"""A few worlds that stand for a factor with too many to list.

Two independent runs each draw a weighted population by `branch`, which balances far-apart
solutions, and then spread it by Gibbs sweeps. Their pooled worlds are thinned, and reweighted to
keep the pair probabilities of the pool.
"""

import numpy as np

from pdeval.arrays.groups import Floats, Ints
from pdeval.linking.partitions import (
    Factor,
    Labels,
    all_partitions,
    branch,
    probabilities,
    resample,
)

# A factor with up to this many worlds is thinned from the exact list.
_LISTED = 20_000
_BRANCH_STEPS, _SWEEP_STEPS = 2e8, 1e7
_BURN_IN = 8
_FITTED_PAIRS = 2_000
_CLOSE_ENOUGH = 0.01
_LEAD = 1.001
_TRADES = 3_000


def sample_worlds(
    factor: Factor, most: int, rng: np.random.Generator
) -> tuple[Labels, Floats, float]:
    """Return at most `most` worlds, their probabilities, and how far two runs disagreed."""
    pairs = np.argwhere(np.triu(factor.linked))
    listed = all_partitions(factor, _LISTED)
    if listed is not None:
        log_weight = factor.log_weights(listed)
        pool, prob, best, gap = listed, probabilities(log_weight), listed[log_weight.argmax()], 0.0
    else:
        runs = [_run(factor, rng) for _ in range(2)]
        first, second = (_pair_probs(labels, prob, pairs) for labels, prob in runs)
        pool, prob = map(np.concatenate, zip(*runs, strict=True))
        best, gap = _climb(factor, pool, rng), float(np.abs(first - second).max())
    # Sorted rows put like worlds side by side, so a systematic draw spreads over all kinds.
    pool, world = np.unique(np.vstack([best, pool]), axis=0, return_inverse=True)
    world = world.ravel()
    prob = np.bincount(world[1:], prob / prob.sum(), len(pool))
    return *_thin(pool, prob, int(world[0]), pairs, most, rng), gap


def _run(factor: Factor, rng: np.random.Generator) -> tuple[Labels, Floats]:
    count = len(factor.gain)
    width = int(np.clip(_BRANCH_STEPS / (count * factor.linked.sum()), 16, 10_000))
    found = branch(factor, width, rng)
    assert found is not None
    chains = int(np.clip(_SWEEP_STEPS / count**2, 16, 1_000))
    spots = (np.arange(chains) + rng.random()) / chains
    labels = found[0][np.searchsorted(np.cumsum(found[1])[:-1], spots)]
    visited = []
    for _ in range(_BURN_IN + max(6, 500 // chains)):
        labels = _sweep(factor, labels, 1.0, rng)
        visited.append(labels)
    pool = np.concatenate(visited[_BURN_IN:])
    return pool, np.full(len(pool), 1 / len(pool))


def _sweep(factor: Factor, labels: Labels, sharpness: float, rng: np.random.Generator) -> Labels:
    """Redraw each group's cluster in turn, in every chain at once."""
    chains, count = labels.shape
    chain = np.arange(chains)
    labels = labels.copy()
    for group in range(count):
        neighbours = np.flatnonzero(factor.linked[group])
        movable = _can_leave(factor, labels, group, neighbours)
        # Leaving hands the label on to the lowest member that stays.
        rows = np.flatnonzero(movable & (labels[:, group] == group))
        stay = labels[rows] == group
        stay[:, group] = False
        labels[rows] = np.where(stay, stay.argmax(axis=1)[:, None], labels[rows])

        slots = labels + chain[:, None] * count
        gains = np.bincount(slots.ravel(), np.tile(factor.gain[group], chains), chains * count)
        near = slots[:, neighbours]
        # A cluster that several neighbours are in is offered once, shared between them.
        shares = np.log(np.bincount(near.ravel(), minlength=chains * count)[near])
        offers = np.column_stack([sharpness * gains[near] - shares, np.zeros(chains)])
        pick = (offers + rng.gumbel(size=offers.shape)).argmax(axis=1)
        target = labels[chain, np.append(neighbours, group)[pick]]
        labels[movable, group] = np.where(pick == len(neighbours), group, target)[movable]
        rows = np.flatnonzero(labels[:, group] > group)
        labels[rows] = np.where(labels[rows] == labels[rows, group, None], group, labels[rows])
    return labels


def _can_leave(factor: Factor, labels: Labels, group: int, neighbours: Ints) -> np.ndarray:
    """Tell for each chain whether the group's cluster stays connected without it."""
    free = (labels[:, neighbours] == labels[:, group, None]).sum(axis=1) < 2
    rows = np.flatnonzero(~free)
    if len(rows):
        rest = labels[rows] == labels[rows, group, None]
        rest[:, group] = False
        near = np.flatnonzero(rest.any(axis=0))
        rest, linked = rest[:, near], factor.linked[near[:, None], near].astype(np.float32)
        reached = np.arange(len(near)) == rest.argmax(axis=1)[:, None]
        while (new := (reached @ linked > 0) & rest & ~reached).any():
            reached |= new
        free[rows] = (reached == rest).all(axis=1)
    return free


def _climb(factor: Factor, pool: Labels, rng: np.random.Generator) -> Labels:
    """Return the best world that cooling the heaviest of the pool finds."""
    pool = np.unique(pool, axis=0)
    stages = [pool[np.argsort(-factor.log_weights(pool))[:32]]]
    for sharpness in (2, 3, 5, 10, 1e6, 1e6):
        stages.append(_sweep(factor, stages[-1], sharpness, rng))
    seen = np.concatenate(stages)
    log_weight = factor.log_weights(seen)
    return seen[log_weight.argmax()]


def _pair_probs(labels: Labels, prob: Floats, pairs: Ints) -> Floats:
    blocks = np.array_split(pairs, len(pairs) * len(labels) // 10_000_000 + 1)
    return np.concatenate([prob @ _joins(labels, block) for block in blocks])


def _joins(labels: Labels, pairs: Ints) -> np.ndarray:
    return labels[:, pairs[:, 0]] == labels[:, pairs[:, 1]]


def _thin(
    pool: Labels, prob: Floats, best: int, pairs: Ints, most: int, rng: np.random.Generator
) -> tuple[Labels, Floats]:
    """Pick worlds, the best one first, whose pair probabilities are closest to the pool's."""
    if most == 1:
        return pool[[best]], np.ones(1)
    every_pair = np.argwhere(np.tri(min(pool.shape[1], 65), k=-1))
    pairs = every_pair if len(every_pair) <= _FITTED_PAIRS else pairs
    target = _pair_probs(pool, prob, pairs)
    most_open = np.argsort(np.abs(target - 0.5), kind="stable")[:_FITTED_PAIRS]
    pairs, target = pairs[most_open], target[most_open]
    others = np.where(np.arange(len(prob)) == best, 0, prob)
    kept, weight = resample(others, most - 1, rng)
    kept, weight = np.append(best, kept), np.append(prob[best], weight)
    miss, weight = _fit(_joins(pool[kept], pairs), weight, target)
    # Very few worlds may not span the target: trade one at a time for a world that helps.
    for _ in range(_TRADES // most):
        spare = np.setdiff1d(rng.choice(len(pool), 500, p=prob), kept)
        if np.abs(miss).max() <= _CLOSE_ENOUGH or len(spare) == 0 or len(kept) == 1:
            break
        trial, traded = kept.copy(), 1 + rng.integers(len(kept) - 1)
        rest = miss - weight[traded] * _joins(pool[kept[[traded]]], pairs)[0]
        left_over = rest + weight[traded] * _joins(pool[spare], pairs)
        trial[traded] = spare[(left_over**4).sum(axis=1).argmin()]
        trial_miss, trial_weight = _fit(_joins(pool[trial], pairs), weight, target)
        if (trial_miss**4).sum() < (miss**4).sum():
            kept, miss, weight = trial, trial_miss, trial_weight
    return pool[kept], weight


def _fit(joins: np.ndarray, weight: Floats, target: Floats) -> tuple[Floats, Floats]:
    """Nudge weights toward the target, keeping the first the largest; return misses and weights."""
    joins = joins.astype(float)
    step, loss, tried = 1.0, np.inf, []
    for _ in range(40):
        weight = np.append(max(weight[0], _LEAD * weight[1:].max(initial=0)), weight[1:])
        weight /= weight.sum()
        miss = weight @ joins - target
        tried.append((miss, weight))
        if np.abs(miss).max() <= _CLOSE_ENOUGH / 2:
            break
        step *= 1.5 if miss @ miss < loss else 0.4
        loss, slope = miss @ miss, joins @ miss
        weight = weight * np.exp((-step * (slope - weight @ slope)).clip(-0.5, 0.5))
    return min(tried, key=lambda found: (found[0] ** 4).sum())
