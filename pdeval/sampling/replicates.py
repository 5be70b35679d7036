"""Intervals for functions of several domain totals, from one stratified sample.

How many items of a *domain*, such as the pairs above a threshold, are true? Its labelled items are
counted, and the rest estimated. In a stratum of N items with n labels, each label has the *weight*
(N - n) / n. A *replicate* draws other plausible weights. If 10 labels of 110 items hold 9 true
ones, most replicates put between 75 and 100 of the other 100 down as true.

These steps are standard:

1. The estimate is the regression estimator for small domains, with the strata as covariates and a
   ratio (Hajek) estimate of the mean residual [1, chapter 14].
2. Replicate weights are Dirichlet-multinomial, as in the Polya posterior [2], a Bayesian bootstrap
   for finite populations. The limits are percentiles of the replicates.
3. A stratum's total has the estimated variance N^2 (1 - n/N) s^2 / n [1, chapter 4].
4. Ten true labels in a row do not vary, though the stratum may hide false items. So each limit adds
   a *pseudo-label* of the adverse answer. The Clopper-Pearson limits do that for one stratum: for
   x true labels they are quantiles of Beta(x, n - x + 1) and of Beta(x + 1, n - x) [3].

These are our own, and rest on simulation (see the manual), not on a proof: trimming the weights in
step 1, a concentration of n - 2 rather than n in step 2, normal noise to reach the variance of step
3 with a margin, choosing the stratum and domain for step 4, and `_FEW_ITEMS`.

[1] Brus, Spatial Sampling with R.
[2] Meeden, Simulating from the Polya posterior: the vignette of the R package polyapost.
[3] The R package GenBinomApps, function clopper.pearson.ci.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from pdeval.arrays import groups
from pdeval.arrays.groups import Bools, Floats, Ints
from pdeval.sampling.intervals import most_slips

_REPLICATES = 2000
# A domain with at most so many unlabelled items has the limits "none of them" and "all of them".
_FEW_ITEMS = 3
# Where every stratum is mixed, the pseudo-label adds little. This keeps coverage above the level.
_VARIANCE_MARGIN = 1.06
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


class TrueCount(NamedTuple):
    """The true items of some domains: an estimate, and replicates (rows) for the two limits.

    `without_slips` is the estimate with as many of the yes, or the no, reversed as may be wrong.
    """

    value: Floats
    plain: tuple[Floats, Floats]
    with_pseudo_label: tuple[Floats, Floats]
    without_slips: tuple[Floats, Floats]

    @classmethod
    def known(cls, count: Floats) -> "TrueCount":
        """Return a count of which there is no doubt."""
        return cls(count, *[(count, count)] * 3)

    @classmethod
    def side_by_side(cls, counts: Sequence["TrueCount"]) -> "TrueCount":
        """Join the counts of several domains, as the columns of one."""
        return cls._combined(np.hstack, counts)

    def at_least(self, other: "TrueCount", less: Floats | float = 0) -> "TrueCount":
        """Raise the count, where it is lower, to another one less a known number."""
        return self._combined(lambda both: np.maximum(both[0], both[1] - less), [self, other])

    @classmethod
    def _combined(
        cls, combine: Callable[[Any], Floats], counts: Sequence["TrueCount"]
    ) -> "TrueCount":
        parts = [(one.value, *chain(*one[1:])) for one in counts]
        value, *ends = map(combine, zip(*parts, strict=True))
        return cls(value, *zip(ends[::2], ends[1::2], strict=True))


class Replicates:
    """A labelled sample. Answers are 1, 0, or 0.5 for unsure.

    The first `labels.sum()` items are the sample, stratum by stratum. Any further ones are known
    for what they are, but stand for no others. `tail` is the probability beyond each limit, and
    `slip_rate` the chance that an answer is wrong.
    """

    def __init__(
        self,
        size: Ints,
        labels: Ints,
        stratum: Ints,
        answer: Floats,
        tail: float,
        seed: int = 0,
        slip_rate: float = 0.0,
    ) -> None:
        self._answer, self._tail, self._slip_rate = answer, tail, slip_rate
        self._design = _Design(size, labels, stratum, tail, seed)

    def estimate(self, domains: Domains) -> Floats:
        """Estimate the true items of each domain, without the replicates."""
        return _Estimator(self._design, domains).estimate(self._answer)

    def true_count(self, domains: Domains, part: Floats | float = 1.0) -> TrueCount:
        """Estimate the true items of each domain, and replicate that for each limit.

        Unsure answers count as false for the lower limit, and as true for the upper. Each labelled
        item counts for its `part`.
        """
        estimator = _Estimator(self._design, domains)
        low, pseudo_low = estimator.replicate(np.floor(self._answer) * part, extreme=0)
        high, pseudo_high = estimator.replicate(np.ceil(self._answer) * part, extreme=1)
        value = estimator.estimate(self._answer * part)
        slips = value, value
        if self._slip_rate:
            yes, no = (((self._answer == word) * part) @ domains.share for word in (1, 0))
            false = estimator.estimate((1 - self._answer) * part)
            slips = value - value * self._slipped(yes, no), value + false * self._slipped(no, yes)
        return TrueCount(value, (low, high), (pseudo_low, pseudo_high), slips)

    def _slipped(self, labels: Floats, opposite: Floats) -> Floats:
        """Return the largest share of some labels that may be slips for the opposite answer."""
        most = most_slips(opposite, self._slip_rate, self._tail)
        return np.asarray(np.minimum(most, labels) / np.where(labels > 0, labels, 1))

    def interval(
        self, measure: Measure, counts: Sequence[TrueCount], push_all: bool = False
    ) -> Floats:
        """Return the value and limits (rows) of a function of several disjoint domains' counts.

        With `push_all` every domain gets a pseudo-label, not just the one where it matters most.
        """
        values = [count.value for count in counts]
        value = measure(*values)
        domains = list(range(len(counts)))
        rises = [_rises_with(measure, values, at) for at in domains]
        choices = [domains] if push_all else [[at] for at in domains]
        ends = [
            np.where(up, c.without_slips, c.without_slips[::-1])
            for up, c in zip(rises, counts, strict=True)
        ]
        lows, highs = ([value, measure(*side)] for side in zip(*ends, strict=True))
        for chosen in choices:
            least, most = [], []
            for at, count in enumerate(counts):
                low, high = count.with_pseudo_label if at in chosen else count.plain
                least.append(np.where(rises[at], low, high))
                most.append(np.where(rises[at], high, low))
            lows.append(_quantile(measure(*least), self._tail))
            highs.append(_quantile(measure(*most), 1 - self._tail))
        return np.array([value, np.min(lows, axis=0), np.max(highs, axis=0)])


class _Design:
    """The strata that have unlabelled items, and their sample. The others need no estimate."""

    def __init__(self, size: Ints, labels: Ints, stratum: Ints, tail: float, seed: int) -> None:
        unlabelled = size - np.bincount(stratum, minlength=len(size))
        self.stratum_of_known, self.strata = stratum, np.flatnonzero(unlabelled)
        self.unlabelled, self.labels = unlabelled[self.strata], labels[self.strata]
        self.sample = groups.ranges(groups.offsets(labels)[self.strata], self.labels)
        self.stratum = groups.owners(self.labels)
        self.weight = self.unlabelled / self.labels
        self.draws = _draw(tuple(self.unlabelled.tolist()), tuple(self.labels.tolist()), tail, seed)

    def sum_by_stratum(self, values: Floats, axis: int = 0) -> Floats:
        return np.add.reduceat(values, groups.offsets(self.labels)[:-1], axis=axis)

    def noise_scale(self, rate: Floats) -> Floats:
        """Return the standard deviation that the replicates of each stratum's rate still lack."""
        n, unlabelled, spread = self.labels, self.unlabelled, rate * (1 - rate)
        # One label shows nothing of the variance, so the largest possible is taken.
        sample_variance = np.where(n > 1, spread * n / np.maximum(n - 1, 1), 0.25)
        # Step 3, divided by (N - n)^2 to make it the variance of a rate among the unlabelled.
        unbiased = sample_variance * (1 / n + 1 / unlabelled)
        alpha = _concentration(n)
        dirichlet_multinomial = spread * (unlabelled + alpha) / ((1 + alpha) * unlabelled)
        return np.sqrt((_VARIANCE_MARGIN * unbiased - dirichlet_multinomial).clip(min=0))


class _Sums(NamedTuple):
    """The weighted residuals of some labels, and their weights, each summed."""

    residual: Floats
    weight: Floats

    def mean(self) -> Floats:
        return self.residual / np.where(self.weight > 0, self.weight, 1)

    def shift(self, fraction: Floats, old: "_Sums", new: "_Sums") -> Floats:
        """Return how far the mean moves if a fraction of the part `old` gives way to `new`."""
        residual = self.residual + fraction * (new.residual - old.residual)
        weight = self.weight + fraction * (new.weight - old.weight)
        return _Sums(residual, weight).mean() - self.mean()


class _Estimator:
    """The regression estimator for some domains, which are the columns of its arrays."""

    def __init__(self, design: _Design, domains: Domains) -> None:
        self.design, self.domains = design, domains
        labelled = np.zeros(domains.size.shape)
        np.add.at(labelled, design.stratum_of_known, domains.share)
        self.unlabelled = (domains.size - labelled)[design.strata]
        self.total = self.unlabelled.sum(axis=0)
        # A stratum that the domain barely touches must not outweigh all its others. So its labels
        # stand for at most the domain's items in strata with half their weight or more.
        self.cap = (design.weight >= design.weight[:, None] / 2) @ self.unlabelled
        share = domains.share[design.sample]
        untrimmed = design.sum_by_stratum(share) * design.weight[:, None]
        trim = np.minimum(self.cap / np.maximum(untrimmed, 1e-9), 1)
        self.share = share * trim[design.stratum]
        self.stratum_weight = untrimmed * trim
        # The weight of a pseudo-label that stood for its whole stratum.
        self.pseudo_weight = design.unlabelled[:, None] * trim

    def estimate(self, answer: Floats) -> Floats:
        known = answer @ self.domains.share + 0.5 * self.domains.outside
        weights = self.design.weight[None, self.design.stratum]
        rate, residuals = self._fit(answer[self.design.sample], weights)
        sums = _Sums(residuals @ self.share, weights @ self.share)
        return known + self._predict(rate, sums)[0].clip(0, self.total)

    def replicate(self, answer: Floats, extreme: int) -> tuple[Floats, Floats]:
        """Return replicates (rows), without and with a pseudo-label whose answer is `extreme`."""
        known = answer @ self.domains.share + extreme * self.domains.outside
        if not self.unlabelled.any():
            return known[None], known[None]
        design, draws, answer = self.design, self.design.draws, answer[self.design.sample]
        rate, residuals = self._fit(answer, draws.weights)
        sums = _Sums(residuals @ self.share, draws.weights @ self.share)
        sample_rate = design.sum_by_stratum(answer) / design.labels
        noise = draws.normal @ (design.noise_scale(sample_rate)[:, None] * self.unlabelled)
        plain = self._predict(rate, sums) + noise

        # The pseudo-label takes over a random fraction of one stratum from that stratum's labels.
        worst = self._worst_stratum(answer, sample_rate, extreme)
        in_worst = worst, np.arange(len(worst))
        share = self.share * (design.stratum[:, None] == worst)
        labels = _Sums(residuals @ share, draws.weights @ share)
        weight, cap = self.pseudo_weight[in_worst], self.cap[in_worst]
        pseudo_label = _Sums((extreme - rate[:, worst]) * weight, weight)
        shift = self.total * sums.shift(draws.fraction[:, worst], labels, pseudo_label)
        shifted = plain + shift.clip(-cap, cap)
        return known + self._bound(plain, extreme), known + self._bound(shifted, extreme)

    def _fit(self, answer: Floats, weights: Floats) -> tuple[Floats, Floats]:
        """Return each stratum's rate and each label's weighted residual, for rows of weights."""
        rate = self.design.sum_by_stratum(weights * answer, axis=1) / self.design.unlabelled
        return rate, weights * (answer - rate[:, self.design.stratum])

    def _predict(self, rate: Floats, sums: _Sums) -> Floats:
        """Correct the synthetic estimate, which has only the strata's rates, by the residuals."""
        return rate @ self.unlabelled + self.total * sums.mean()

    def _worst_stratum(self, answer: Floats, rate: Floats, extreme: int) -> Ints:
        """Find where a pseudo-label moves each domain furthest, at the expected weights."""
        design = self.design
        residuals = self.share * (answer - rate[design.stratum])[:, None]
        by_stratum = design.sum_by_stratum(residuals) * design.weight[:, None]
        labels = _Sums(by_stratum, self.stratum_weight)
        sums = _Sums(labels.residual.sum(axis=0), labels.weight.sum(axis=0))
        pseudo_label = _Sums((extreme - rate[:, None]) * self.pseudo_weight, self.pseudo_weight)
        shift = self.total * sums.shift(design.draws.high_fraction[:, None], labels, pseudo_label)
        distance = np.minimum(shift if extreme else -shift, self.cap)
        return np.where(self.unlabelled > 0, distance, -1).argmax(axis=0)

    def _bound(self, count: Floats, extreme: int) -> Floats:
        """Keep a count possible. It is the extreme in a domain with no label, or with few items."""
        is_estimable = self.share.any(axis=0) & (self.total > _FEW_ITEMS)
        return np.where(is_estimable, count.clip(0, self.total), extreme * self.total)


class _Draws(NamedTuple):
    """What is random in the replicates (rows). None of it depends on the answers."""

    weights: Floats  # Of each label.
    normal: Floats  # Standard normal noise for each stratum.
    fraction: Floats  # Of each stratum's unlabelled items, which a pseudo-label stands for.
    high_fraction: Floats  # The quantile of `fraction` at the upper limit.


@lru_cache(maxsize=4)
def _draw(unlabelled: tuple[int, ...], labels: tuple[int, ...], tail: float, seed: int) -> _Draws:
    rng = np.random.default_rng(seed)
    # A high level needs more replicates, to have as many beyond each limit.
    count = int(np.clip(round(_REPLICATES * 0.025 / tail), _REPLICATES, 10 * _REPLICATES))
    weights, fraction = [np.zeros((count, 0))], np.zeros((count, len(labels)))
    for at, (items, n) in enumerate(zip(unlabelled, labels, strict=True)):
        alpha = _concentration(n)
        probabilities = rng.dirichlet(np.full(n, alpha / n), count)
        weights.append(rng.multinomial(items, probabilities).astype(float))
        fraction[:, at] = rng.binomial(items, rng.beta(1, alpha, count)) / items
    normal = rng.standard_normal(fraction.shape)
    return _Draws(np.hstack(weights), normal, fraction, _quantile(fraction, 1 - tail))


def _concentration(labels: Any) -> Any:
    """Return the sum of the Dirichlet's parameters. With n - 2, a large stratum meets step 3."""
    return np.maximum(labels - 2, 1)


def _rises_with(measure: Measure, values: list[Floats], at: int) -> Bools:
    """Tell whether the measure rises with one count, by a step of half an item each way."""
    above, below = list(values), list(values)
    above[at] = values[at] + 0.5
    below[at] = np.where(values[at] > 0.5, values[at] - 0.5, values[at])
    return measure(*above) >= measure(*below)


def _quantile(values: Floats, probability: float) -> Floats:
    at = round(probability * (len(values) - 1))
    return np.partition(np.ascontiguousarray(values.T), at)[:, at]
