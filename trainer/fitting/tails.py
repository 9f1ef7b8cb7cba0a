"""The upper tail of a sample, continued beyond its highest value."""

import numpy as np
from scipy.special import softmax
from scipy.stats import rankdata

from stream_detector.arrays import Floats
from stream_detector.features.autocorrelation import autocorrelation_time

RARITIES = np.concatenate([np.arange(0.5, 10, 0.125), np.arange(10, 22, 1.0)])
"""Minus the log of each rate at which a tail is described."""
_TAIL_SHARE, _FEWEST_IN_TAIL, _MOST_IN_TAIL = 0.1, 8, 200
_MEASURED_RANK = 12
_TOLERATED_ERROR = 0.1
"""An alert rate may be off by this share without a margin."""
_POWERS = np.array([1e-3, 0.25, 0.5, 1, 1.5, 2, 3])[:, None]
"""A tail is exponential in some power of the value: near 0 is a power law, and 2 is like a Gaussian."""
_LOG_EXCESSES = np.append(0, np.geomspace(1e-5, 30, 600))


def log_quantiles(values: Floats, independent: float) -> Floats:
    """The log of the value at each rarity: measured while a dozen rows lie beyond it, then predicted."""
    falling = np.sort(np.log(values, dtype=np.float64))[::-1]
    tail, anchor = _tail_rows(len(falling)), _anchor(len(falling))
    excesses = falling[:tail] - falling[tail]
    rarities = _predicted_rarities(excesses, max(tail * independent / len(falling), _FEWEST_IN_TAIL / 2))
    at_anchor = np.interp(falling[anchor] - falling[tail], _LOG_EXCESSES, rarities)

    ranks = np.exp(-RARITIES) * (len(falling) + 1)
    measured = np.interp(ranks, np.arange(1, len(falling) + 1), falling)
    predicted = falling[tail] + np.interp(at_anchor + np.log((anchor + 1) / ranks), rarities, _LOG_EXCESSES)
    return np.asarray(np.where(ranks > anchor + 1, measured, predicted))


def margins(quantiles: Floats, rows: int, independent: float) -> Floats:
    """About a standard error of the measured part of `log_quantiles`. The rest allows for its own doubt."""
    measured = RARITIES.clip(max=np.log(rows / _anchor(rows)))
    slopes = np.interp(measured + 0.5, RARITIES, quantiles) - np.interp(measured - 0.5, RARITIES, quantiles)
    errors: Floats = slopes * (1 / np.sqrt(independent * np.exp(-measured)) - _TOLERATED_ERROR).clip(min=0)
    return errors


def independent_rows(values: Floats) -> float:
    """How many independent rows the values are worth, given that neighbours may be alike."""
    ranks = rankdata(values) - (len(values) + 1) / 2
    return len(values) / autocorrelation_time(ranks, negligible=0.1)


def _predicted_rarities(log_excesses: Floats, weight: float) -> Floats:
    """The rarity, within the tail, of each of `_LOG_EXCESSES`, given the highest values first.

    It is the Bayesian prediction, averaged over the power and the scale, as if from `weight` rows. So few
    rows give a cautious tail, with no margin to choose. The very highest only count as high, since they may
    be junk.
    """
    junk = max(len(log_excesses) // 50, 1)
    known = log_excesses.clip(max=min(log_excesses[junk], _LOG_EXCESSES[-1])) + 1e-6
    scales = (np.expm1(_POWERS * known) / _POWERS).sum(axis=1, keepdims=True) / (len(known) - junk)
    beliefs = softmax(weight * (_POWERS * known[junk:].mean() - np.log(scales)))
    chances = (1 + np.expm1(_POWERS * _LOG_EXCESSES) / _POWERS / (weight * scales)) ** -weight
    return np.asarray(-np.log((beliefs * chances).sum(axis=0).clip(min=1e-300)))


def _tail_rows(rows: int) -> int:
    return min(int(np.clip(_TAIL_SHARE * rows, _FEWEST_IN_TAIL, _MOST_IN_TAIL)), rows // 2)


def _anchor(rows: int) -> int:
    return min(_tail_rows(rows), _MEASURED_RANK)
