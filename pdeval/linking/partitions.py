"""The connected partitions of one factor's groups.

A set of partitions is a matrix with a row of labels for each. A label is its cluster's lowest
group, so equal partitions have equal rows.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from pdeval.arrays.groups import Bools, Floats, Ints

Labels = NDArray[np.int16]
# Stands for -inf, which a matrix product would turn into NaN.
FORBIDDEN = -1e30
_CACHED_GROUPS = 6


@dataclass(frozen=True, eq=False)
class Factor:
    """What two groups add to the log weight when together, and whether a scored pair links them."""

    gain: Floats
    linked: Bools

    def log_weights(self, labels: Labels) -> Floats:
        """Weigh partitions."""
        total = np.zeros(len(labels))
        for group in range(1, labels.shape[1]):
            total += (labels[:, :group] == labels[:, group, None]) @ self.gain[group, :group]
        return total


def all_partitions(factor: Factor, most: int) -> Labels | None:
    """List every partition that the model allows, or return None if there are over `most`."""
    count = len(factor.gain)
    if count <= _CACHED_GROUPS:
        labels = _by_structure(count, factor.linked.tobytes(), (factor.gain <= FORBIDDEN).tobytes())
        return labels if len(labels) <= most else None
    # Links that share no group can be taken in any combination, and there are at least this many.
    degree = factor.linked.sum(axis=1)
    if degree.sum() / (4 * degree.max()) > np.log2(most):
        return None
    found = branch(factor, most, None)
    return None if found is None else found[0]


@lru_cache(maxsize=4096)
def _by_structure(count: int, linked: bytes, forbidden: bytes) -> Labels:
    links, bans = (np.frombuffer(m, dtype=bool).reshape(count, count) for m in (linked, forbidden))
    found = branch(Factor(bans * FORBIDDEN, links), count**count, None)
    assert found is not None
    return found[0]


def branch(
    factor: Factor, width: int, rng: np.random.Generator | None
) -> tuple[Labels, Floats] | None:
    """Decide the links one by one, strongest first, keeping both outcomes of each.

    That reaches each connected partition once. Past `width` partitions, it gives up or, with
    `rng`, goes on with a weighted sample. Returns labels and probabilities.
    """
    gain = factor.gain.copy()
    ends = np.argwhere(np.triu(factor.linked))
    labels = np.arange(len(gain), dtype=np.int16)[None]
    log_weight = np.zeros(1)
    for a, b in ends[np.argsort(-gain[tuple(ends.T)], kind="stable")].tolist():
        rows = np.flatnonzero(labels[:, a] != labels[:, b])
        apart = labels[rows]
        with_a, with_b = apart == apart[:, a, None], apart == apart[:, b, None]
        near_a, near_b = np.flatnonzero(with_a.any(axis=0)), np.flatnonzero(with_b.any(axis=0))
        added = (with_a[:, near_a] @ gain[near_a[:, None], near_b] * with_b[:, near_b]).sum(axis=1)
        # From now on, groups that this link left apart must stay apart.
        gain[a, b] = gain[b, a] = FORBIDDEN
        allowed = added > FORBIDDEN / 2
        lowest = np.minimum(apart[:, a], apart[:, b])[:, None]
        labels = np.concatenate([labels, np.where(with_a | with_b, lowest, apart)[allowed]])
        log_weight = np.append(log_weight, (log_weight[rows] + added)[allowed])
        if len(labels) > width:
            if rng is None:
                return None
            kept, prob = resample(probabilities(log_weight), width, rng)
            labels, log_weight = labels[kept], np.log(prob)
    return labels, probabilities(log_weight)


def probabilities(log_weight: Floats) -> Floats:
    """Turn log weights into probabilities that sum to 1."""
    weight = np.exp(log_weight - log_weight.max())
    return weight / weight.sum()


def resample(prob: Floats, count: int, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """Keep `count` items without bias: the heavy ones as they are, the light ones by lot."""
    if np.count_nonzero(prob) <= count:
        return np.flatnonzero(prob), prob[prob > 0]
    ascending = np.sort(prob)
    levels = np.cumsum(ascending)[::-1][:count] / np.arange(count, 0, -1)
    level = levels[np.argmax(ascending[::-1][:count] <= levels)]
    reach = np.floor(np.cumsum(np.minimum(prob / level, 1)) + rng.random())
    kept = np.flatnonzero(np.diff(reach, prepend=0))[:count]
    return kept, np.maximum(prob[kept], level)
