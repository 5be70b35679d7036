"""The patterns of errors in an audit: the reviewed pairs' weights, and the limits of the shares.

A share is a ratio of two estimated totals, such as the missed links with a blank name over all
missed links. The reviewed errors are known, so only the errors that they stand for are uncertain.
Those get the weighted-beta limits, whose pseudo-label stands for an error that the sample may have
missed. It is as heavy as the heaviest pair that could have been such an error.
"""

import numpy as np
import pandas as pd

from pdeval.analysis.patterns.shares import FALSE, JudgedPairs, Patterns
from pdeval.arrays.groups import Floats, Ints
from pdeval.review.answers.pairs import ReviewedPairs
from pdeval.sampling.intervals import weighted_limits


class SampledPatterns:
    """The patterns of the clustering with these `labels`, from the sheets of pairs."""

    def __init__(self, reviewed: ReviewedPairs, labels: Ints) -> None:
        sample, lookalikes = reviewed.sample, reviewed.lookalikes
        a, b = np.append(sample.a, lookalikes.a), np.append(sample.b, lookalikes.b)
        self._is_linked = labels[a] == labels[b]
        self._weight = np.append(
            _weights(sample.strata.size, sample.strata.n_drawn, sample.stratum),
            _weights(lookalikes.size, lookalikes.n_drawn, lookalikes.stratum),
        )
        answer = np.append(reviewed.answer, reviewed.lookalike_answer)
        pairs = JudgedPairs.of(a, b, self._is_linked, answer, self._weight)
        self.patterns = Patterns(pairs, reviewed.job.tuple_ids, reviewed.job)

    def frame(self, tail: float) -> pd.DataFrame:
        """Return the table of patterns, with the limits of each share."""
        limits = [
            self.limits(kind, field, state, tail)
            for kind, field, state in self.patterns.table.index
        ]
        low, high = np.reshape(limits, (-1, 2)).T
        return self.patterns.frame(low=low, high=high)

    def limits(self, kind: int, field: int, state: int, tail: float) -> tuple[float, float]:
        """Return the limits of one share."""
        rows, is_in_state = self.patterns.values_of(kind, field, state)
        weight = self.patterns.pairs.weight[rows]
        share = float(np.average(is_in_state, weights=weight))
        pseudo_weight = self._weight[self._is_linked == (kind == FALSE)].max() - 1
        if not pseudo_weight:
            return share, share
        seen = weight.clip(max=1)
        unseen = weight - seen
        if unseen.any():
            limits = weighted_limits(unseen, is_in_state, is_in_state, pseudo_weight, tail)
        else:
            limits = (0.0, 1.0)
        n_unseen = unseen.sum() + pseudo_weight
        low, high = (seen @ is_in_state + n_unseen * np.array(limits)) / (seen.sum() + n_unseen)
        return min(low, share), max(high, share)


def _weights(size: Ints, n_drawn: Ints, stratum: Ints) -> Floats:
    """Weigh a sample's pairs. Those after the sample proper stand only for themselves."""
    is_proper = np.arange(len(stratum)) < n_drawn.sum()
    n_unanswered = size - np.bincount(stratum, minlength=len(size))
    return 1 + is_proper * (n_unanswered / n_drawn)[stratum]
