"""First of three steps: what a value's arrival says. It may be late, a duplicate, stuck, or a count."""

import numpy as np

from stream_detector.arrays import Array, Floats, Integers
from stream_detector.compiled import compiled
from stream_detector.signals.sensors.memory import GAUGE, RESTARTING_COUNTER, Record

_GAP_GAIN = 0.05
_OUTAGE, _FOREVER = 10.0, 1e9
"""In usual gaps."""


@compiled
def receive(
    slots: Integers,
    firsts: Integers,
    times: Floats,
    numbers: Floats,
    traits: Array,
    arrivals: Array,
    readings: Array,
) -> None:
    """An event's numbers belong to its device's series from `firsts[row]` on, unless that is negative."""
    for row, first in enumerate(firsts):
        for column in range(numbers.shape[1]):
            reading = readings[row, column]
            reading.value = numbers[row, column] if first >= 0 else np.nan
            if not np.isnan(reading.value):
                _arrive(traits[first + column], arrivals[slots[row], first + column], reading, times[row])


@compiled
def _arrive(trait: Record, last: Record, reading: Record, time: float) -> None:
    """Events are taken in the order they come. Time only says how far apart, so a wrong clock soon passes."""
    elapsed, change = time - last.time, reading.value - last.value
    if not last.run:
        reading.gaps, last.run = _FOREVER, 1
    elif elapsed == 0 and change == 0:
        reading.gaps = 0
    else:
        reading.gaps = _count_gaps(last, abs(elapsed))
        last.run = 1 if change else last.run + 1
    last.value, last.time = reading.value, time
    reading.run, reading.stuck, reading.unit = last.run, _stuck(trait, last), 1

    if trait.nature != GAUGE:
        span = elapsed if last.gap else 1.0
        restarted = trait.nature == RESTARTING_COUNTER and change * span < 0
        measurable = not restarted and 0 < reading.gaps <= _OUTAGE and abs(span) > last.gap / 4
        reading.value, reading.unit = change / span if measurable else np.nan, span


@compiled
def _count_gaps(last: Record, seconds: float) -> float:
    """Also learns the usual gap, which no outage moves far. With no time, every gap is the usual one."""
    if not seconds > 0:
        return 1.0
    usual = last.gap or seconds
    last.gap = usual + _GAP_GAIN * min(seconds - usual, usual)
    return max(seconds / usual, 1.0)


@compiled
def _stuck(trait: Record, last: Record) -> float:
    """Each doubling of history's longest run is as surprising as that run was."""
    if last.run < 2:
        return 0.0
    longest = trait.longest_runs[int(last.value == trait.resting_value)]
    return float(trait.run_rarity * np.log2((last.run + 1) / (longest + 1))) if last.run > longest else 0.0
