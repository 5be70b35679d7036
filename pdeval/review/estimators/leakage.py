"""Checks that a sample can judge a result fairly.

It cannot in two cases. In the first, most of the result's links had no chance of being drawn. In
the second there is *leakage*: the result was corrected with this sample's own answers. It is then
right on exactly the pairs that were drawn, and the estimate would make it look far too good.

Leakage shows in the strata. Suppose that a result links all but three of a stratum's 1,000 pairs,
and that all three are among the ten drawn ones. For a result that was made without the sample,
that is nearly impossible. Leakage shows even more plainly if the result remembers the records that
reviewed pairs were applied to, its *decided* records: nearly all drawn pairs then lie among those.
"""

import numpy as np
from scipy import special

from pdeval.arrays.groups import Array, Floats
from pdeval.errors import DataError, Option
from pdeval.model.result import Result
from pdeval.review.answers.records import ReviewedRecords
from pdeval.review.design.pair_sample import PairSample
from pdeval.review.design.results import JudgedResult
from pdeval.sampling.intervals import weighted_limits
from pdeval.sampling.replicates import Domains

# At most this share of honest results is refused for leakage.
_FALSE_ALARM_RATE = 1e-4
# A result that no answer contradicts is suspicious already, so it is tested at this rate.
_FALSE_ALARM_RATE_IF_FLAWLESS = 0.02
# Up to this many links that could not be drawn just count as unsure answers, whatever their share.
_FEW_LINKS = 10


def refuse_unsampled(links: Domains, threshold: float | None, lowest_threshold: float) -> None:
    """Refuse a result if most of its links are no candidates.

    If the result is a `threshold` below the audit's lowest, any such link is enough.
    """
    n_links = links.total.sum()
    n_unsampled = links.outside.sum()
    is_too_low = threshold is not None and threshold < lowest_threshold
    if n_unsampled <= (0 if is_too_low else max(n_links / 2, _FEW_LINKS)):
        return
    reason = (
        f", because the audit only considers the thresholds from {lowest_threshold} up"
        if is_too_low
        else ""
    )
    raise DataError(
        "An audit can only judge links that had a chance of being sampled. Of the result's "
        f"{n_links:,.0f} links, {n_unsampled:,.0f} could never be drawn{reason}",
        "Make an audit with a lower {}. If the result is a clustering, name it in the audit's "
        "results instead. The new audit's sheet can reuse these answers, with {}.",
        [Option("threshold"), Option("known")],
    )


def refuse_leaked_pairs(
    judged: JudgedResult, links: Domains, sample: PairSample, answer: Floats
) -> None:
    """Refuse a clustering that seems to have been corrected with the answers to a sample."""
    result = judged.result
    if not isinstance(result, Result):
        return
    is_contradicted = np.abs(links.share[:, 0] - answer) == 1
    rate = _FALSE_ALARM_RATE if is_contradicted.any() else _FALSE_ALARM_RATE_IF_FLAWLESS
    _refuse_dependent_domain(sample, links, rate)
    if result.marks.decided:
        is_decided = result.marks.are_decided(judged.job.tuple_ids)
        decided_pairs = sample.among(is_decided, judged.source)
        _refuse_dependent_domain(sample, decided_pairs, _FALSE_ALARM_RATE)


def refuse_leaked_records(result: Result | float, records: ReviewedRecords) -> None:
    """Refuse a clustering if more of the drawn records are decided than chance allows."""
    if not isinstance(result, Result) or not result.marks.decided:
        return
    is_decided = result.marks.are_decided(records.tuple_ids)
    in_population = is_decided[records.population]
    in_sample = is_decided[records.drawn]
    if len(records.strata.size) == 1:
        counts = np.array(
            [len(in_population), len(in_sample), in_population.sum(), in_sample.sum()]
        )
        is_leaked = _chance_of_counts(*counts[:, None]) < _FALSE_ALARM_RATE
    else:
        # Risky records are drawn more often, and are decided more often too. So the share of
        # decided records is estimated with the weights, and compared with the known share.
        weight = records.strata.relative_weight
        flags = in_sample.astype(float)
        lowest_share, _ = weighted_limits(weight, flags, flags, weight.max(), _FALSE_ALARM_RATE)
        is_leaked = lowest_share > float(in_population.mean())
    if is_leaked:
        raise _leakage_error()


def _refuse_dependent_domain(sample: PairSample, domain: Domains, false_alarm_rate: float) -> None:
    """Refuse a set of pairs that seems to depend on which pairs were drawn."""
    size, n_drawn = sample.strata.size, sample.strata.n_drawn
    proper = slice(n_drawn.sum())
    n_drawn_in_set = np.bincount(sample.stratum[proper], domain.share[proper, 0], len(size))
    if _chance_of_counts(size, n_drawn, domain.size[:, 0], n_drawn_in_set) < false_alarm_rate:
        raise _leakage_error()


def _chance_of_counts(size: Array, n_drawn: Array, n_in_set: Array, n_drawn_in_set: Array) -> float:
    """Bound the chance of counts as unlikely as these, for a set that was made without the sample.

    Each array has an entry for each stratum. For such a set, `n_drawn_in_set` is hypergeometric.
    Its log probability is summed over the strata, and Chernoff's inequality bounds the chance of
    so low a sum.
    """
    can_vary = (n_in_set > 0) & (n_in_set < size) & (n_drawn < size)
    if not can_vary.any():
        return 1.0
    size, n_drawn, n_in_set, n_drawn_in_set = (
        counts[can_vary, None] for counts in (size, n_drawn, n_in_set, n_drawn_in_set)
    )

    def log_probability(count: Array) -> Array:
        log_ways = _log_choose(n_in_set, count) + _log_choose(size - n_in_set, n_drawn - count)
        return log_ways - _log_choose(size, n_drawn)

    observed = log_probability(n_drawn_in_set).sum()
    possible = log_probability(np.arange(n_drawn.max() + 1.0))
    # The inequality holds for every t, so the best of a few is taken.
    log_bound = min(
        special.logsumexp((1 - t) * possible, axis=1).sum() + t * observed
        for t in np.linspace(0.05, 0.95, 10)
    )
    return float(np.exp(min(log_bound, 0)))


def _log_choose(n: Array, k: Array) -> Array:
    """Return the logarithm of n choose k, which is -inf unless k lies between 0 and n."""
    valid_k = np.clip(k, 0, n)
    log_ways = -np.log(n + 1.0) - special.betaln(n - valid_k + 1.0, valid_k + 1.0)
    return np.where(valid_k == k, log_ways, -np.inf)


def _leakage_error() -> DataError:
    return DataError(
        "The result treats the sampled pairs or records differently from the rest, so it seems to "
        "have been corrected with these answers. The same answers would then make it look far too "
        "good",
        "Estimate the result as it was before the corrections. To judge the corrected result, "
        "review a new sheet that is drawn with another seed.",
    )
