"""A reading against what its series does at this time of the day and the week."""

from typing import Any, Self

import numpy as np

from stream_detector.arrays import Array, Floats, Integers, Record, Tensors
from stream_detector.compiled import compiled
from stream_detector.features.week import DAY, Week
from stream_detector.signals.sensors.readings import Readings, readings_of
from stream_detector.signals.sensors.series_signal import SeriesSignal, View
from stream_detector.signals.sensors.shape import Shape
from stream_detector.signals.signal import Batch, Output
from stream_detector.signals.training_set import TrainingSet
from stream_detector.stored import Tensor

MOST_DAY_BINS, WEEK_BINS = 288, 168
_PROFILE = np.dtype(
    [
        ("bin", "i2"),  # the one that the latest reading fell in
        ("count", "u2"),
        ("mean", "f4"),  # of the corrections that its readings have asked for on this visit
        ("covariance", "f4"),  # of the profile with the readings
        ("variance", "f4"),
    ]
)
SEASON = np.dtype([("level", "f8"), ("spread", "f4"), ("days", "f4")])

_DAY_GAIN, _WEEK_GAIN = 0.2, 0.3
_LEVEL_DAYS, _TRUST_DAYS = 2.0, 7.0
"""The memory of the level, and that of the spread and of each profile's weight."""
_CLIP = 4.0
"""In mean absolute residuals. A reading is learned as at most this far out, so a fault leaves no echo."""
_FADE_IN_DAYS = 0.1
DAY_CODE, WEEK_CODE = (1024, 32767), (56, 127)
"""A bin is a small integer: `steps * sqrt(value / unit)`, with the value's sign, up to a limit. The square
root lets small values keep their precision."""


class Seasons(SeriesSignal):
    """Holt-Winters exponential smoothing with two additive seasons, learned by each series as it runs.

        expected = level + a * daily[time of day] + b * weekly[hour of the week]

    `a` and `b`, from 0 to 1, are running regression coefficients. They fall to 0 for a profile that predicts
    nothing, so a series with no season is not harmed. The first day only fills the daily profile.
    """

    VIEWS = {"season": View("{name} {observed}, expected {expected} at this time", 0.8)}

    zone: str
    week: Week
    day_bins: int
    units: Tensor
    """Each series' standard deviation within a device in history."""

    @classmethod
    def fit(cls, history: TrainingSet) -> Self | None:
        if not history.roles.time:
            return None
        layout = history.fitted(Readings).layout
        readings = readings_of(history.replayed(*history.only(Readings)))
        readings = readings[~np.isnan(readings["value"])]
        gap = float(np.median(readings["seconds"])) if len(readings) else 0
        # A window of shapes takes some of the room that a series' state has.
        most = MOST_DAY_BINS // 2 if Shape in history.signals else MOST_DAY_BINS
        zone = history.roles.time_zone
        return cls.with_layout(
            layout,
            zone=zone,
            week=Week.in_zone(zone),
            day_bins=min(day_bins_for(gap), most),
            units=_units(readings, layout.size),
        )

    @property
    def state(self) -> Tensors:
        size = self.layout.size
        return super().state | {
            "seasons": np.zeros(size, SEASON),
            "profiles": np.zeros((size, 2), _PROFILE),
            "daily": np.zeros((size, self.day_bins), np.int16),
            "weekly": np.zeros((size, WEEK_BINS), np.int8),
        }

    def update(self, batch: Batch, state: Tensors, output: Output) -> None:
        readings = readings_of(batch)
        moments = np.repeat(self.week.since_monday(batch.values.seconds), len(self.layout.fields))
        adjusted, ready = np.full(len(readings), np.nan), np.zeros(len(readings), np.bool_)
        past = state["seasons"].reshape(-1), state["profiles"].reshape(-1, 2)
        bins = state["daily"].reshape(-1, self.day_bins), state["weekly"].reshape(-1, WEEK_BINS)
        _update(readings, moments, self.units, *past, *bins, adjusted, ready)
        batch.derived["seasonally_adjusted"] = adjusted
        self.judge("season", np.where(ready, adjusted, np.nan), batch, state, output)


def day_bins_for(gap: float) -> int:
    """One for each reading of a day, up to one for each five minutes."""
    return int(np.clip(round(DAY / max(gap, 1)), 1, MOST_DAY_BINS))


def _units(readings: Array, size: int) -> Floats:
    series, values, cells = readings["series"], readings["value"], readings["cell"]
    means = (np.bincount(cells, values) / np.bincount(cells).clip(min=1))[cells]
    counts = np.bincount(series, minlength=size).clip(min=1)
    deviations = np.sqrt(np.bincount(series, (values - means) ** 2, size) / counts)
    sizes = np.bincount(series, abs(values), size) / counts
    return np.asarray(np.where(deviations > 1e-9 * sizes, deviations, np.maximum(0.01 * sizes, 1e-3)))


@compiled
def _update(
    readings: Array,
    moments: Integers,
    units: Floats,
    seasons: Array,
    profiles: Array,
    daily: Integers,
    weekly: Integers,
    adjusted: Floats,
    ready: Array,
) -> None:
    """Writes each reading less its seasons, and whether those are known yet. The rest is in `units`."""
    day_bins = daily.shape[1]
    for at, moment in enumerate(moments):
        reading = readings[at]
        if np.isnan(reading.value) or moment < 0:
            continue
        cell, unit = reading.cell, units[reading.series]
        season, day, week = seasons[cell], profiles[cell, 0], profiles[cell, 1]
        first_day, elapsed = season.days < 1, max(reading.seconds / DAY, 1e-9)
        if not season.days:
            season.level = reading.value
            elapsed = 1e-9
        leeway = min(reading.seconds, DAY / day_bins) / 2  # a reading that is a little early keeps its bin
        day_bin, hour = int((moment + leeway) * day_bins / DAY) % day_bins, int(moment + leeway) // 3600
        # A plain mean over the first days and weeks, and an exponential one after that.
        day_gain = max(1 / (int(season.days) + 1), _DAY_GAIN)
        week_gain = max(1 / (int(season.days / 7) + 1), _WEEK_GAIN)
        _move_to(day_bin, day, daily, DAY_CODE, cell, day_gain)
        _move_to(hour % WEEK_BINS, week, weekly, WEEK_CODE, cell, week_gain)

        season.days = min(season.days + elapsed, 100.0)
        if first_day and season.days >= 1:
            season.level += unit * _centre(daily, cell)
        deviation = min(max((reading.value - season.level) / unit, -1e9), 1e9)
        by_day = _decoded(daily[cell, day.bin], DAY_CODE)
        by_week = _decoded(weekly[cell, week.bin], WEEK_CODE)
        adjusted[at] = reading.value
        if season.days < 1:
            _ask(day, deviation - by_day)
            continue

        since = season.days - 1
        day_part, week_part = _weight(day) * by_day, _weight(week) * by_week
        adjusted[at] -= unit * (day_part + week_part) * min(since / _FADE_IN_DAYS, 1)
        ready[at] = since >= _FADE_IN_DAYS

        # A reading between the weighted and the whole prediction is learned in full, or a weight that has
        # fallen could never rise again.
        learned, predicted = deviation, day_part + week_part
        if ready[at] and season.spread:
            low, high = min(predicted, by_day + by_week), max(predicted, by_day + by_week)
            learned = min(max(deviation, low - _CLIP * season.spread), high + _CLIP * season.spread)
        residual = learned - predicted
        gain = min(elapsed / min(since + elapsed, _TRUST_DAYS), 1)
        season.spread += gain * (abs(residual) - season.spread)
        season.level += unit * residual * min(elapsed / _LEVEL_DAYS, 0.5)
        _learn(day, by_day, learned, gain)
        _learn(week, by_week, learned - day_part, gain)


@compiled
def _move_to(bin_: int, profile: Record, bins: Array, code: tuple[int, int], cell: int, gain: float) -> None:
    """A bin learns once for each visit, however many readings that had, so it never predicts from its own."""
    if bin_ != profile.bin:
        if profile.count:
            bins[cell, profile.bin] = encoded(
                _decoded(bins[cell, profile.bin], code) + gain * profile.mean, code
            )
        profile.bin, profile.count, profile.mean = bin_, 0, 0


@compiled
def _learn(profile: Record, predicted: float, actual: float, gain: float) -> None:
    profile.covariance += gain * (predicted * actual - profile.covariance)
    profile.variance += gain * (predicted * predicted - profile.variance)
    _ask(profile, actual - predicted)


@compiled
def _ask(profile: Record, correction: float) -> None:
    profile.count = min(profile.count + 1, 60_000)
    profile.mean += (correction - profile.mean) / profile.count


@compiled
def _weight(profile: Record) -> float:
    return min(max(profile.covariance / profile.variance, 0.0), 1.0) if profile.variance > 0 else 0.0


@compiled
def _centre(daily: Integers, cell: int) -> float:
    """Subtract the daily profile's mean from it, and return that."""
    mean = 0.0
    for stored in daily[cell]:
        mean += _decoded(stored, DAY_CODE) / daily.shape[1]
    for place in range(daily.shape[1]):
        daily[cell, place] = encoded(_decoded(daily[cell, place], DAY_CODE) - mean, DAY_CODE)
    return mean


@compiled
def _decoded(stored: int, code: tuple[int, int]) -> float:
    return float(stored * abs(np.float64(stored)) / code[0] ** 2)


@compiled
def encoded(values: Any, code: tuple[int, int]) -> Any:
    """A number or an array, as bins store it."""
    return np.sign(values) * np.minimum(np.rint(code[0] * np.sqrt(np.abs(values))), code[1])
