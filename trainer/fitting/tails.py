"""Estimate a sample's high quantiles, including those beyond its highest value (peaks over threshold)."""

import numpy as np
from scipy.special import softmax
from scipy.stats import rankdata

from stream_detector.arrays import Floats
from stream_detector.features.autocorrelation import autocorrelation_time

RARITIES = np.concatenate([np.arange(0.5, 10, 0.125), np.arange(10, 22, 1.0)])
"""Quantiles are tabulated at these values of `-log(rate)`: from a rate of 60% to about one in a billion."""
_TAIL_SHARE, _FEWEST_IN_TAIL, _MOST_IN_TAIL = 0.1, 8, 200
"""The tail is fitted to the highest tenth of the values, within these counts."""
_MEASURED_RANK = 12
"""A quantile is read from the sample if this many values lie above it, and is extrapolated otherwise."""
_TOLERATED_ERROR = 0.1
"""The relative standard error of an alert rate that needs no margin."""
_POWERS = np.array([1e-3, 0.25, 0.5, 1, 1.5, 2, 3])[:, None]
"""The candidate shapes of the tail: near 0 is a power law, 1 is exponential and 2 is like a Gaussian."""
_LOG_EXCESSES = np.append(0, np.geomspace(1e-5, 30, 600))
"""The grid of `log(value / start of the tail)` on which the fitted tail is evaluated."""
_HEADROOM = 1.25
"""A ceiling starts at this multiple of the sample's highest value."""
_LONG_SAMPLE = 2000
"""With this many rows the fitted tail can be trusted, and has no ceiling."""


def log_quantiles(values: Floats, independent: float) -> Floats:
    """The log of the quantile at each of `RARITIES`. `independent` is the effective sample size.

    The extrapolated part is shifted to join the measured part.
    """
    descending = np.sort(np.log(values, dtype=np.float64))[::-1]
    tail, last_measured = _tail_rows(len(descending)), _last_measured_rank(len(descending))
    excesses = descending[:tail] - descending[tail]
    rarities = _predicted_rarities(excesses, max(tail * independent / len(descending), _FEWEST_IN_TAIL / 2))
    at_join = np.interp(descending[last_measured] - descending[tail], _LOG_EXCESSES, rarities)

    ranks = np.exp(-RARITIES) * (len(descending) + 1)
    measured = np.interp(ranks, np.arange(1, len(descending) + 1), descending)
    predicted = descending[tail] + np.interp(
        at_join + np.log((last_measured + 1) / ranks), rarities, _LOG_EXCESSES
    )
    return np.asarray(np.where(ranks > last_measured + 1, measured, predicted))


def margins(quantiles: Floats, rows: int, independent: float) -> Floats:
    """About one standard error of each of `log_quantiles`.

    A rate measured from `k` rows has the relative error `1 / sqrt(k)`, which the curve's slope turns into an
    error of the quantile. The margin stops growing where extrapolation starts, as that is already cautious.
    """
    measured = RARITIES.clip(max=np.log(rows / _last_measured_rank(rows)))
    slopes = np.interp(measured + 0.5, RARITIES, quantiles) - np.interp(measured - 0.5, RARITIES, quantiles)
    errors: Floats = slopes * (1 / np.sqrt(independent * np.exp(-measured)) - _TOLERATED_ERROR).clip(min=0)
    return errors


def log_ceiling(values: Floats, independent: float, tail_index: float) -> Floats:
    """An upper limit for `log_quantiles`, which from a short sample can be thousands of times its maximum.

    It is Weissman's estimator for a Pareto tail, started a little above the maximum:
    `1.25 * maximum * max(1 / (rate * independent), 1) ** tail_index`.
    """
    if len(values) >= _LONG_SAMPLE:
        return np.full(len(RARITIES), np.inf)
    past_the_sample = (RARITIES - np.log(independent)).clip(min=0)
    return np.asarray(np.log(_HEADROOM * values.max()) + tail_index * past_the_sample)


def hill_tail_index(values: Floats) -> float:
    """Hill's estimator, the mean of `log(value / start of the tail)`. A heavier tail has a higher index."""
    descending = np.sort(values[values > 0])[::-1]
    tail = _tail_rows(len(descending))
    return float(np.log(descending[:tail] / descending[tail]).mean()) if tail else 0.0


def independent_rows(values: Floats) -> float:
    """The effective sample size, from the autocorrelation of the values' ranks."""
    ranks = rankdata(values) - (len(values) + 1) / 2
    return len(values) / autocorrelation_time(ranks, negligible=0.1)


def _predicted_rarities(log_excesses: Floats, weight: float) -> Floats:
    """`-log P(an excess is above x)` for each `x` of `_LOG_EXCESSES`, given the excesses in descending order.

    The model is a Weibull-type tail: for a value `v` times the start of the tail, the Box-Cox transform
    `t = (v ** power - 1) / power` is exponential. With the prior `1 / scale`, and `n = weight` independent
    rows, the posterior predictive is the Lomax distribution, `P = (1 + t / (n * scale)) ** -n`. That is
    averaged over `_POWERS` by their posterior probabilities. So fewer rows give a heavier, more cautious
    tail. The highest 2% may be junk, so they are censored: they count only as being above the next.
    """
    censored = max(len(log_excesses) // 50, 1)
    known = log_excesses.clip(max=min(log_excesses[censored], _LOG_EXCESSES[-1])) + 1e-6
    scales = (np.expm1(_POWERS * known) / _POWERS).sum(axis=1, keepdims=True) / (len(known) - censored)
    posterior = softmax(weight * (_POWERS * known[censored:].mean() - np.log(scales)))
    survival = (1 + np.expm1(_POWERS * _LOG_EXCESSES) / _POWERS / (weight * scales)) ** -weight
    return np.asarray(-np.log((posterior * survival).sum(axis=0).clip(min=1e-300)))


def _tail_rows(rows: int) -> int:
    return min(int(np.clip(_TAIL_SHARE * rows, _FEWEST_IN_TAIL, _MOST_IN_TAIL)), rows // 2)


def _last_measured_rank(rows: int) -> int:
    return min(_tail_rows(rows), _MEASURED_RANK)
