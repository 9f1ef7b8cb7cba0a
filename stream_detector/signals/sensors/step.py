"""A reading against a forecast from the last few, and the size of its changes against their usual size."""

from typing import NamedTuple

import numpy as np

from stream_detector.arrays import Array, Flags, Floats, Tensors
from stream_detector.compiled import compiled
from stream_detector.signals.sensors.level import Level
from stream_detector.signals.sensors.readings import readings_of
from stream_detector.signals.sensors.seasons import Seasons
from stream_detector.signals.sensors.series_signal import SeriesSignal, View
from stream_detector.signals.signal import Batch, Output

FORECAST = np.dtype(
    [
        ("forecast", "f8"),
        ("fallback", "f4"),  # the forecast from before the latest odd values, less the present one
        ("latest", "f4"),  # the last value, less the forecast
        ("spread", "f4"),  # the mean size of a step: 0 before the first value, and -1 before the second
    ]
)

_GAIN, _SPREAD_GAIN = 0.4, 0.02
_JUMP = 4.0
"""In spreads. A larger step is odd, and counts as only this large towards the noise."""


class Step(SeriesSignal):
    """The forecast is simple exponential smoothing of the seasonally adjusted readings."""

    VIEWS = {
        "step": View("{name} {observed}, expected {expected} from the last readings", is_step=True),
        "noise": View("{name} {observed}, and is {noisier} than usual", 1.0, 0.1, is_size=True),
    }

    @property
    def state(self) -> Tensors:
        return super().state | {"forecasts": np.zeros(self.layout.size, FORECAST)}

    def update(self, batch: Batch, state: Tensors, output: Output) -> None:
        readings = readings_of(batch)
        values = batch.derived.get("seasonally_adjusted", readings["value"])
        steps = forecast(values, in_excursion(batch), readings, state["forecasts"])
        self.judge("step", steps.errors, batch, state, output, followed=steps.followed)
        sizes = np.minimum(steps.changes, steps.largest)
        self.judge("noise", sizes, batch, state, output, recoveries=np.zeros(len(sizes), np.bool_))


class Steps(NamedTuple):
    errors: Floats
    """Each value less its forecast."""
    changes: Floats
    """The size of its difference from the last value."""
    largest: Floats
    """The size past which a step is a jump, and not noise."""
    followed: Floats
    """How far the forecast has already followed the jump that this value continues."""


def in_excursion(batch: Batch) -> Flags:
    """The readings that are beyond their series' usual range, or their season's."""
    flags = [
        batch.outputs[signal].notes["in_excursion"] for signal in (Level, Seasons) if signal in batch.outputs
    ]
    return np.asarray(np.any(flags, axis=0).reshape(-1))


def forecast(values: Floats, odd: Flags, readings: Array, forecasts: Array) -> Steps:
    """A return from `odd` values, or from a spike, counts as no error."""
    steps = Steps(*np.full((4, len(values)), np.nan))
    _forecast(np.ascontiguousarray(values), odd, readings, forecasts.reshape(-1), *steps)
    return steps


@compiled
def _forecast(
    values: Floats,
    odd: Flags,
    readings: Array,
    forecasts: Array,
    errors: Floats,
    changes: Floats,
    largest: Floats,
    followed: Floats,
) -> None:
    for at, value in enumerate(values):
        if np.isnan(value):
            continue
        reading = readings[at]
        past = forecasts[reading.cell]
        if not past.spread:
            past.forecast, past.spread = value, -1
            continue
        expected, fallback = past.forecast, past.forecast + past.fallback
        if abs(value - fallback) < abs(value - expected) / 2 and abs(past.fallback) > past.spread:
            expected = fallback
        allowance = np.sqrt(reading.gaps)  # as for a random walk
        errors[at] = (value - expected) / allowance
        changes[at] = abs(value - past.forecast - past.latest) / allowance
        spread = max(past.spread if past.spread > 0 else abs(errors[at]), reading.resolution / 10)
        largest[at] = _JUMP * spread
        followed[at] = expected - fallback if (expected - fallback) * errors[at] > 0 else 0

        past.forecast = expected + (value - expected) * min(_GAIN * reading.gaps, 1)
        past.spread = min(spread + _SPREAD_GAIN * (min(abs(errors[at]), 2 * largest[at]) - spread), 1e30)
        if abs(errors[at]) <= largest[at] and not odd[at]:
            fallback += (past.forecast - fallback) * (_GAIN if abs(past.fallback) > spread else 1)
        past.fallback, past.latest = fallback - past.forecast, value - past.forecast
