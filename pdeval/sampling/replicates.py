"""Intervals for functions of several totals, from one stratified sample.

The question is always how many of the items in some *domain* are true, such as the pairs above a
threshold. The labelled items are known. For the unlabelled rest, each label stands for a number of
them, and that number is uncertain. A *replicate* is one plausible set of such numbers: in each
stratum the labels get random shares from a Dirichlet distribution, and the rest are dealt out among
them by those shares. If 10 labels of 110 items hold 9 true ones, most replicates put between 75 and
100 of the other 100 down as true.

A domain's size in each stratum is known, so the estimate starts from each stratum's rate of true
items, and the domain's own labels correct it by their mean residual. This is the regression
estimator for domains.

Ten true labels in a row leave nothing to vary, though the stratum may hide false items. So each
limit is taken with one more label, of the answer and in the stratum and domain that move it
furthest. For a single large stratum that comes close to the Clopper-Pearson interval.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from pdeval.arrays import groups
from pdeval.arrays.groups import Floats, Ints

_REPLICATES = 2000
_FEW_ITEMS = 3
# Where every stratum is mixed, the extra label adds little. This keeps coverage above the level.
_MARGIN = 1.06
Measure = Callable[..., Floats]


@dataclass(frozen=True, eq=False)
class Domains:
    """Sets of items, one in each column.

    `size` has a row for each stratum, and `share` says how much of each labelled item is in the
    set. `outside` counts its items that are in no stratum, and so could never be labelled.
    """

    size: groups.Array
    share: Floats
    outside: Floats

    @property
    def total(self) -> Floats:
        """The number of items."""
        return self.size.sum(axis=0) + self.outside

    def __sub__(self, other: "Domains") -> "Domains":
        size, share = self.size - other.size, self.share - other.share
        # All candidates, less a result, have nothing outside.
        return Domains(size, share, (self.outside - other.outside).clip(min=0))


@dataclass(frozen=True, eq=False)
class TrueCount:
    """The true items of some domains: an estimate, and replicates (rows) for each limit.

    `plain` and `pushed` each hold those for the lower and for the upper limit, without and with the
    extra label. Unsure answers count as false for the lower, and as true for the upper.
    """

    value: Floats
    plain: tuple[Floats, Floats]
    pushed: tuple[Floats, Floats]


class Replicates:
    """A labelled sample. Answers are 1, 0, or 0.5 for unsure.

    The first `labels.sum()` items are the sample, stratum by stratum. Any further ones are known
    for what they are, but stand for no others.
    """

    def __init__(
        self, size: Ints, labels: Ints, stratum: Ints, answer: Floats, tail: float
    ) -> None:
        self._answer, self._stratum, self._tail = answer, stratum, tail
        rest = size - np.bincount(stratum, minlength=len(size))
        # Strata that are fully labelled need no replicates.
        self._open = np.flatnonzero(rest)
        self._rest, self._labels = rest[self._open], labels[self._open]
        self._standing = groups.ranges(groups.offsets(labels)[self._open], self._labels)
        self._own = groups.owners(self._labels)
        self._weight, self._noise, self._extra, self._large_extra = _weights(
            tuple(self._rest.tolist()), tuple(self._labels.tolist()), tail
        )

    def estimate(self, domains: Domains) -> Floats:
        """Estimate the true items of each domain, without the replicates."""
        return self._count(domains, self._answer, 0.5, slice(1))[0][0]

    def true_count(self, domains: Domains) -> TrueCount:
        """Estimate the true items of each domain."""
        low, high = (
            self._count(domains, rounded(self._answer), end, slice(1, None))
            for rounded, end in ((np.floor, 0.0), (np.ceil, 1.0))
        )
        return TrueCount(self.estimate(domains), (low[0], high[0]), (low[1], high[1]))

    def interval(
        self, measure: Measure, counts: Sequence[TrueCount], push_all: bool = False
    ) -> Floats:
        """Return the value and limits (rows) of a function of several disjoint domains' counts.

        With `push_all` every domain gets an extra label, not just the one where it matters most.
        """
        values = [count.value for count in counts]
        value = measure(*values)
        rises = [
            measure(*(v + 0.5 * (v is own) for v in values))
            >= measure(*(v - 0.5 * (v is own) * (v > 0.5) for v in values))
            for own in values
        ]
        limits = []
        for upper in (False, True):
            ends = []
            for pushed in counts[:1] if push_all else counts:
                sides = (
                    count.pushed if push_all or count is pushed else count.plain for count in counts
                )
                drawn = [
                    np.where(up == upper, high, low)
                    for up, (low, high) in zip(rises, sides, strict=True)
                ]
                ends.append(_quantile(measure(*drawn), 1 - self._tail if upper else self._tail))
            limits.append(
                np.max([value, *ends], axis=0) if upper else np.min([value, *ends], axis=0)
            )
        return np.array([value, *limits])

    def _count(
        self, domains: Domains, answer: Floats, end: float, rows: slice
    ) -> tuple[Floats, Floats]:
        """Count the true items in some replicates, without and with an extra label of `end`."""
        known = answer @ domains.share + end * domains.outside
        labelled = np.zeros(domains.size.shape)
        np.add.at(labelled, self._stratum, domains.share)
        rest = (domains.size - labelled)[self._open]
        if not rest.any():
            return known[None], known[None]
        share, answer, total = (
            domains.share[self._standing],
            answer[self._standing],
            rest.sum(axis=0),
        )
        starts, per_label = groups.offsets(self._labels)[:-1], self._rest / self._labels

        # A label in a stratum that the domain barely touches must not outweigh all its others. It
        # speaks for the domain's items in strata about as thinly sampled, or thinner.
        room = (per_label >= per_label[:, None] / 2) @ rest
        weight_in = np.add.reduceat(share, starts) * per_label[:, None]
        damping = np.minimum(room / np.maximum(weight_in, 1e-9), 1)
        share, weight_in = share * damping[self._own], weight_in * damping
        weight = self._weight[rows]
        rate = np.add.reduceat(weight * answer, starts, axis=1) / self._rest
        residual = weight * (answer - rate[:, self._own])
        base, error, seen = rate @ rest, residual @ share, weight @ share
        plain = base + total * _ratio(error, seen)
        if end == 0.5:
            return known + plain.clip(0, total), known[None]

        mean_rate = (np.add.reduceat(answer, starts) / self._labels)[:, None]
        plain += self._noise @ (self._shortfall(mean_rate[:, 0])[:, None] * rest)

        # The stratum for the extra label is chosen once, at the expected weights.
        error_in = np.add.reduceat(share * (answer - mean_rate[self._own, 0])[:, None], starts)
        error_in *= per_label[:, None]
        full = self._rest[:, None] * damping
        moves = _push(
            self._large_extra[:, None],
            (end - mean_rate) * full,
            (error_in.sum(axis=0), weight_in.sum(axis=0)),
            (error_in, weight_in - full),
        )
        chosen = np.where(rest > 0, np.minimum((2 * end - 1) * total * moves, room), -1).argmax(
            axis=0
        )
        column = np.arange(len(chosen))
        there, full = share * (self._own[:, None] == chosen), full[chosen, column]
        move = total * _push(
            self._extra[:, chosen],
            (end - rate[:, chosen]) * full,
            (error, seen),
            (residual @ there, weight @ there - full),
        )
        pushed = plain + move.clip(-room[chosen, column], room[chosen, column])
        # Of a domain without any label, nothing is known. Nor do rates settle a last few items.
        blind = ~share.any(axis=0) | (total <= _FEW_ITEMS)
        plain, pushed = (np.where(blind, end * total, x.clip(0, total)) for x in (plain, pushed))
        return known + plain, known + pushed

    def _shortfall(self, rate: Floats) -> Floats:
        """Return the standard deviation that the replicates of each stratum's rate still lack.

        They vary too little where a stratum has one or two labels, or few items are unlabelled.
        """
        m, rest, spread = self._labels, self._rest, rate * (1 - rate)
        # One label shows nothing of the variance, so the largest possible is taken.
        unbiased = np.where(m > 1, spread * m / np.maximum(m - 1, 1), 0.25) * (1 / m + 1 / rest)
        replicated = spread * (rest + _strength(m)) / ((1 + _strength(m)) * rest)
        return np.sqrt((_MARGIN * unbiased - replicated).clip(min=0))


def _strength(labels: Any) -> Any:
    """Count a stratum's labels as two fewer, which makes the variance of a large one unbiased."""
    return np.maximum(labels - 2, 1)


def _push(
    taken: Floats, gain: Floats, whole: tuple[Floats, Floats], there: tuple[Floats, Floats]
) -> Floats:
    """Return the change in the mean residual when an extra label takes a share of one stratum.

    `whole` is the domain's sum of residuals and of weights. If the label took all of its stratum,
    it would add `gain` to the first, and the two would lose `there`.
    """
    error, seen = whole
    return _ratio(error + taken * (gain - there[0]), seen - taken * there[1]) - _ratio(error, seen)


def _ratio(part: Floats, whole: Floats) -> Floats:
    return part / np.where(whole > 0, whole, 1)


def _quantile(values: Floats, share: float) -> Floats:
    at = round(share * (len(values) - 1))
    return np.partition(np.ascontiguousarray(values.T), at)[:, at]


@lru_cache(maxsize=2)
def _weights(rest: tuple[int, ...], labels: tuple[int, ...], tail: float) -> tuple[Floats, ...]:
    """Return what is random in the replicates (rows), none of which depends on the answers.

    That is each label's weight, after a first row of expected weights; and for each stratum normal
    noise, the extra label's share of it, and one large such share.
    """
    rng = np.random.default_rng(0)
    # A high level needs more replicates, to have as many beyond each limit.
    count = int(np.clip(round(_REPLICATES * 0.025 / tail), _REPLICATES, 10 * _REPLICATES))
    weights, extra, large = [np.zeros((count + 1, 0))], np.zeros((count, len(rest))), []
    for at, (unlabelled, m) in enumerate(zip(rest, labels, strict=True)):
        strength = _strength(m)
        dealt = rng.multinomial(unlabelled, rng.dirichlet(np.full(m, strength / m), count))
        weights.append(np.vstack([np.full(m, unlabelled / m), dealt]))
        extra[:, at] = rng.binomial(unlabelled, rng.beta(1, strength, count)) / unlabelled
        large.append(_quantile(extra[:, at, None], 1 - tail)[0])
    return np.hstack(weights), rng.standard_normal(extra.shape), extra, np.array(large)
