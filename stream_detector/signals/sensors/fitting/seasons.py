"""A channel's daily and weekly shape, as far as it repeats in history."""

import numpy as np
from scipy.ndimage import gaussian_filter1d

from stream_detector.arrays import Floats, Integers
from stream_detector.features.week import DAY
from stream_detector.signals.sensors.fitting.groups import Groups

_DAY_BINS = 288
WEEK_BINS = 7 * _DAY_BINS
_WIDTHS = (0.5, 1.5, 4.0, 12.0)
"""Of the smoothing, in bins."""
_LEAST_GAIN = 0.1
_FEWEST_CYCLES = {1: 2.9, 7: 1.9}


def fit_season(devices: Groups, levels: Floats, seconds: Floats, phases: Floats) -> Floats:
    """A value for each bin of the week. `phases` are shares of the week."""
    season = np.zeros(WEEK_BINS)
    if not (timed := ~np.isnan(seconds)).any():
        return season
    trend = devices.centred(devices.ordinals())
    slopes = devices.means(trend * levels) / devices.means(trend**2).clip(min=1)
    levels = (devices.centred(levels) - slopes[devices.of] * trend)[timed]  # or a trend would be a sawtooth
    first, last = np.quantile(seconds[timed], [0.001, 0.999])
    days = (seconds[timed] - first) / DAY
    bins = np.rint(phases[timed] * WEEK_BINS).astype(np.intp) % WEEK_BINS
    for period, fewest in _FEWEST_CYCLES.items():
        if last - first >= fewest * period * DAY:
            cycles = (days // period).astype(np.intp)
            shape = _shape(levels - season[bins], bins % (period * _DAY_BINS), period * _DAY_BINS, cycles)
            season += np.resize(shape, WEEK_BINS)
    return season


def _shape(levels: Floats, bins: Integers, length: int, cycles: Integers) -> Floats:
    """The smoothing with which the other cycles best predict each one, or zeros if none does so well."""
    folds = 5
    cells = cycles % folds * length + bins
    sums, counts = (
        np.bincount(cells, weights, folds * length).reshape(folds, length).astype(float)
        for weights in (levels, None)
    )

    def smoothed(sums: Floats, counts: Floats, width: float) -> Floats:
        total, weight = (gaussian_filter1d(part, width, mode="wrap") for part in (sums, counts))
        return np.asarray(total / (weight + 1e-4))

    def gain(width: float) -> float:
        predicted = smoothed(sums.sum(axis=0) - sums, counts.sum(axis=0) - counts, width)
        return float((2 * predicted * sums - predicted**2 * counts).sum())

    best = max(_WIDTHS, key=gain)
    if gain(best) <= _LEAST_GAIN * (levels @ levels):
        return np.zeros(length)
    return smoothed(sums.sum(axis=0), counts.sum(axis=0), best)
