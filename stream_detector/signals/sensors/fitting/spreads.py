"""How far out each view of one channel ordinarily goes, and how sure history is of that."""

import numpy as np
from scipy.signal import lfilter

from stream_detector.arrays import Floats, Hashes
from stream_detector.features.autocorrelation import autocorrelation_time

_GAINS = (0.2, 0.35, 0.5, 0.7, 1.0)
_LEAST_SPREAD = 1e-4
_CONSTANT_SPREAD = 0.01
_LEAST_FREEDOM, _MOST_FREEDOM = 0.2, 50.0
_TAIL_SHARE, _FEWEST_IN_TAIL = 0.01, 10
_GAUSSIAN_HEAVINESS = 0.1
_ROWS_FOR_A_FREEDOM = 30
_JUMP, _FEWEST_SWITCHES, _MODE_READINGS = 8, 4, 10
_LONGEST = 50_000


def spread(view: Floats) -> float:
    """The deviation of a Gaussian that is as often far out, so that a heavy tail raises no alerts."""
    if not (sizes := abs(view)).any():
        return _CONSTANT_SPREAD
    far = float(np.quantile(sizes, 0.99))
    limit = 2 * far if far > _LEAST_SPREAD else np.inf
    return max(far / 2.58, float(np.sqrt(np.mean(sizes.clip(max=limit) ** 2))), _LEAST_SPREAD)


def freedom(view: Floats, independent: float) -> float:
    """Of Student's t. Few where the tail is heavy by Hill's estimate, or where history barely knows it."""
    count = min(max(int(_TAIL_SHARE * len(view)), _FEWEST_IN_TAIL), len(view) - 1)
    tail = np.partition(abs(view), -count - 1)[-count - 1 :]
    heaviness = np.log(tail[1:] / tail[0]).mean() if tail[0] > 1e-3 * spread(view) else 1.0
    doubt = 1 / _MOST_FREEDOM + _ROWS_FOR_A_FREEDOM / independent
    return float(max(1 / (max(heaviness - _GAUSSIAN_HEAVINESS, 0) + doubt), _LEAST_FREEDOM))


def correlation_time(view: Floats) -> float:
    """How many neighbouring readings are worth one independent reading."""
    return autocorrelation_time(view[-_LONGEST:] - view[-_LONGEST:].mean(), negligible=0.05)


def forecast_gain(levels: Floats) -> float:
    """That of the moving average which best forecasts the next level."""
    return min(_GAINS, key=lambda gain: abs(lfilter([1, -1], [1, gain - 1], levels[-_LONGEST:])).mean())


def switch_size(levels: Floats, devices: Hashes) -> float:
    """The least step that is a change of mode. Infinite unless most jumps last, as a spike does not."""
    steps = np.diff(levels) * (devices[1:] == devices[:-1])
    least = max(_JUMP * float(np.median(abs(steps))), _LEAST_SPREAD)
    jumps = np.flatnonzero(abs(steps[:-_MODE_READINGS]) > least)
    later = levels[jumps[:, None] + 2 + np.arange(_MODE_READINGS)] - levels[jumps + 1, None]
    lasting = (abs(later).max(axis=1) < abs(steps[jumps]) / 2).sum()
    return least if lasting >= max(_FEWEST_SWITCHES, len(jumps) / 2) else np.inf
