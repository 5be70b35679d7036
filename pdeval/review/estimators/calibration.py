"""Calibrated probabilities for a matcher's scores, fitted to reviewed pairs.

The fit has three steps:

1. A logistic regression on a score's log odds x, split into two terms: arcsinh(x), and the rest.
   With both slopes at 1, that gives x back. Other slopes let the curve be steep near the middle and
   flat at the ends, which suits matchers whose large weights count the same evidence several
   times. The slopes are kept above 0, so the order of the scores is kept.
2. A few hundred answers cannot improve on a matcher that is already right. So the fit is mixed with
   the matcher's own probabilities, in the share that does best under cross-validation.
3. No such curve can follow a sudden step in the share of true pairs. So the result is mixed once
   more, with an isotonic regression, as far as cross-validation clearly favours that.

If the scores are not probabilities, a logistic regression on other terms replaces steps 1 and 2.
"""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np
import pandas as pd
import scipy  # It loads scipy.optimize at first use, which keeps the import of pdeval fast.
from scipy import special

from pdeval.arrays.groups import Bools, Floats
from pdeval.errors import DataError
from pdeval.inputs.columns import UNSURE, known_columns
from pdeval.inputs.pair_table import PairTable
from pdeval.io import names
from pdeval.review.design.pair_sample import PairSample

_N_FOLDS = 10
# The isotonic regression must beat the smooth curve by this many standard errors to count at all.
_MIN_ISOTONIC_GAIN = 2.5
# A little of the smooth curve always stays, so that different scores keep different probabilities.
_MAX_ISOTONIC_SHARE = 0.99
# A matcher's 0 or 1 is a rounded score, and beyond these log odds a float cannot tell it apart.
_MAX_LOG_ODDS = 36.0
# This stands for an infinite score, and can still be squared.
_HUGE_SCORE = 1e100
# The intercept and the two slopes are pulled toward these values, with the strength of so many
# answers. Scores on an unknown scale give no reason to expect these values, so the pull is weaker.
_PRIOR = np.array([0.0, 1.0, 1.0])
_PRIOR_STRENGTH = np.array([0.05, 0.3, 0.3])
_WEAK_PRIOR_STRENGTH = _PRIOR_STRENGTH / 20
_MIN_SLOPE = 0.01
# This keeps a divisor from being 0.
_TINY = 1e-12


class _Training(NamedTuple):
    """The reviewed pairs' scores and answers, and the number of pairs that each stands for."""

    score: Floats
    answer: Floats
    weight: Floats

    def take(self, is_kept: Bools) -> "_Training":
        return _Training(self.score[is_kept], self.answer[is_kept], self.weight[is_kept])


# A model is fitted to the training pairs, and returns a probability for each of some scores.
_Model = Callable[[_Training, Floats], Floats]


def calibrated_probabilities(
    pairs: PairTable, floor: float, sample: PairSample, answer: Floats
) -> Floats:
    """Return a probability for each row of the pairs, from the answers to a sample of them."""
    assert pairs.score is not None
    training = _training_set(sample, answer)
    smooth_model = _recalibrated if pairs.has_probabilities else _logistic_on_any_scale
    isotonic_share = _isotonic_share(smooth_model, training)
    score = pairs.score.clip(min=floor)
    prob = isotonic_share * _isotonic(training, score)
    prob += (1 - isotonic_share) * smooth_model(training, score)

    # Pairs below the floor were not sampled, and so far have the floor's probability. A probability
    # keeps its ratio to the floor. Any other score falls off steeply with its rank.
    is_below = pairs.score < floor
    if pairs.has_probabilities:
        prob[is_below] *= pairs.score[is_below] / floor
    else:
        relative_rank = pd.Series(pairs.score[is_below]).rank() / (is_below.sum() + 1)
        prob[is_below] *= relative_rank**4
    return prob


def with_probabilities(
    pairs: pd.DataFrame | pd.Series, column: Hashable, prob: Floats
) -> pd.DataFrame | pd.Series:
    """Put probabilities in the `column` of the scores, and leave no column that says otherwise."""
    if isinstance(pairs, pd.Series):
        return pd.Series(prob, pairs.index, name=pairs.name)
    table = pairs.copy()
    # Some column must have a usual name, so that `from_pairs` finds the probabilities.
    usual_columns = known_columns(table, names.PROBABILITY) or names.PROBABILITY[:1]
    for name in (column, *usual_columns):
        table[name] = prob
    for name in known_columns(table, ["match_weight"]):
        table[name] = special.logit(prob) / np.log(2)
    return table


def _training_set(sample: PairSample, answer: Floats) -> _Training:
    score = sample.score
    is_scored = ~np.isnan(score)
    if not (is_scored & (answer != UNSURE)).any():
        raise DataError("No scored pair has a sure answer (yes or no)", "Review more pairs.")
    # The pairs after the sample proper come from other sheets, and stand only for themselves.
    size, n_drawn = sample.strata.size, sample.strata.n_drawn
    weight = np.ones(len(answer))
    weight[: n_drawn.sum()] = np.repeat(size / n_drawn, n_drawn)
    return _Training(score, answer, weight).take(is_scored)


def _cross_validated(model: _Model, training: _Training) -> Floats:
    """Predict each training pair from a fit to the other folds."""
    fold = np.arange(len(training.score)) % _N_FOLDS
    predicted = np.empty(len(training.score))
    for number in np.unique(fold):
        is_held_out = fold == number
        predicted[is_held_out] = model(training.take(~is_held_out), training.score[is_held_out])
    return predicted


def _isotonic(training: _Training, score: Floats) -> Floats:
    """Return the share of true pairs at each score, from the best rising fit to the answers."""
    clipped = training.score.clip(-_HUGE_SCORE, _HUGE_SCORE)
    distinct_scores, code = np.unique(clipped, return_inverse=True)
    weight = np.bincount(code, training.weight)
    true_share = np.bincount(code, training.weight * training.answer) / weight
    fit = scipy.optimize.isotonic_regression(true_share, weights=weight)
    return np.interp(score, distinct_scores, fit.x)


def _isotonic_share(smooth_model: _Model, training: _Training) -> float:
    """Decide how much of the isotonic regression to mix into a smooth fit."""
    _, answer, weight = training
    # For the pairs that were reviewed, the answers are the truth, and need no smoothing.
    reviewed_share = len(weight) / weight.sum()
    if len(weight) < _N_FOLDS or reviewed_share >= _MAX_ISOTONIC_SHARE:
        return float(min(reviewed_share, _MAX_ISOTONIC_SHARE))
    smooth = _cross_validated(smooth_model, training)
    change = _cross_validated(_isotonic, training) - smooth
    gain = weight * change * (answer - smooth)
    noise = _MIN_ISOTONIC_GAIN * np.sqrt(len(gain)) * gain.std()
    share = 0.0
    if gain.sum() > noise:
        least_squares_share = gain.sum() / (weight @ change**2)
        share = least_squares_share * (1 - (noise / gain.sum()) ** 2)
    return float(np.clip(share, reviewed_share**2, _MAX_ISOTONIC_SHARE))


def _recalibrated(training: _Training, prob: Floats) -> Floats:
    """Mix the logistic fit with the matcher's own probabilities."""
    change = _cross_validated(_logistic_on_log_odds, training) - training.score
    gain = training.weight * change * (training.answer - training.score)
    # Least squares would use the whole gain. Taking off one standard error keeps the matcher's own
    # probabilities unless the answers clearly speak against them.
    safe_gain = gain.sum() - np.sqrt(len(gain)) * gain.std()
    share = np.clip(safe_gain / max(training.weight @ change**2, _TINY), 0, 1)
    return share * _logistic_on_log_odds(training, prob) + (1 - share) * prob


def _logistic_on_log_odds(training: _Training, prob: Floats) -> Floats:
    def terms_of(values: Floats) -> Floats:
        log_odds = special.logit(values).clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS)
        damped = np.arcsinh(log_odds)
        return np.column_stack([np.ones(len(values)), damped, log_odds - damped])

    return _logistic(training, terms_of(training.score), terms_of(prob), _PRIOR_STRENGTH)


def _logistic_on_any_scale(training: _Training, score: Floats) -> Floats:
    """Turn scores on any scale into probabilities.

    The scale may be like log odds, or may mean nothing but an order. So the fit may use both the
    standardised score, and the log odds of its quantile among the training scores.
    """
    training_score = training.score.clip(-_HUGE_SCORE, _HUGE_SCORE)
    distinct_scores, code = np.unique(training_score, return_inverse=True)
    share = np.bincount(code, training.weight) / training.weight.sum()
    quantile_log_odds = special.logit(np.cumsum(share) - share / 2)
    mean = training_score.mean()
    deviation = training_score.std() or 1

    def terms_of(values: Floats) -> Floats:
        by_rank = np.interp(values, distinct_scores, quantile_log_odds)
        standardised = (values.clip(distinct_scores[0], distinct_scores[-1]) - mean) / deviation
        return np.column_stack([np.ones(len(values)), by_rank, standardised])

    return _logistic(training, terms_of(training_score), terms_of(score), _WEAK_PRIOR_STRENGTH)


def _logistic(
    training: _Training, training_terms: Floats, terms: Floats, prior_strength: Floats
) -> Floats:
    """Fit an intercept and two rising slopes to the training terms, and predict for `terms`."""
    answer = training.answer
    weight = training.weight * len(answer) / max(training.weight.sum(), _TINY)

    def loss_and_gradient(coefficients: Floats) -> tuple[float, Floats]:
        log_odds = training_terms @ coefficients
        from_prior = coefficients - _PRIOR
        log_loss = weight @ (np.logaddexp(0, log_odds) - answer * log_odds)
        gradient = (weight * (special.expit(log_odds) - answer)) @ training_terms
        return log_loss + prior_strength @ from_prior**2 / 2, gradient + prior_strength * from_prior

    bounds = [(None, None), (_MIN_SLOPE, None), (_MIN_SLOPE, None)]
    fit = scipy.optimize.minimize(
        loss_and_gradient, _PRIOR, jac=True, method="L-BFGS-B", bounds=bounds
    )
    # Unlike a matrix product, this sum gives equal scores equal probabilities to the last digit.
    log_odds = (terms * fit.x).sum(axis=1)
    return special.expit(log_odds.clip(-_MAX_LOG_ODDS, _MAX_LOG_ODDS))
