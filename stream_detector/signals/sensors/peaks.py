"""Calibrating a series against its own past, by the peaks of its deviations.

This is the block maxima method of extreme value statistics, with no fitted distribution. The series is cut
into blocks of 8 readings, and the largest deviation from the centre in each is its peak. With `p` the 5th
highest peak and `u` the mean peak:

    limit = 2 * p * (1 + 20 / swings)
    ratio = (|deviation| - u) / (limit - u)

The ratio is linear in the deviation, so nothing absurd is missed, however heavy the tail. Four faults leave
the limit where it was, and a fifth raises it, so what keeps recurring stops paging.
"""

import numpy as np

from stream_detector.arrays import Array, Flags, Floats, Record
from stream_detector.compiled import compiled
from stream_detector.features.week import DAY

RANK, BLOCK = 5, 8
PEAKS = np.dtype(
    [
        ("centre", "f8"),
        ("peaks", "f4", RANK + 1),  # highest first; the last moves up when the first is forgotten
        ("block_peak", "f4"),
        ("usual_peak", "f4"),
        ("fault_size", "f4"),  # of the fault that has recurred most
        ("excursion_mean", "f4"),  # an excursion is a stretch of readings beyond the 5th peak
        ("excursion_spread", "f4"),
        ("excursion_seconds", "f4"),
        ("readings", "u2"),  # up to `_LONGEST_MEMORY`
        ("since_forgetting", "u2"),
        ("swings", "u2"),
        ("side", "i1"),  # 1 or -1 while a swing is under way
        ("calm", "u1"),  # readings since the last one of an excursion, up to `CALM`
        ("recurrences", "u1"),
    ]
)
AVERAGE = np.dtype([("slow", "f4"), ("fast", "f4"), ("noise", "f4")])
"""Two moving averages of the deviation, and the mean size of its steps."""
COMPARISON = np.dtype(
    [
        ("miss", "f4"),  # the value less the centre
        ("deviation", "f4"),  # the miss, or its moving average
        ("peak", "f4"),
        ("unit", "f4"),  # turns these three into the field's own units
        ("in_excursion", "?"),
        ("recovered", "?"),  # an average that was far past the limit has just been let go
        ("accepted", "?"),  # the centre has just moved to a steady new level
    ],
    align=True,
)

MARGIN = 2.0
_SWING_DOUBT = 20.0
"""A swing is a move away from the centre and back. A series that has made few, such as a slowly wandering
temperature, has not shown how far it goes, however many readings it has sent."""
_SWING_SIZE = 0.3
"""In peaks. A smaller move is no swing."""
_READINGS_A_RANK = 3 * BLOCK
"""A young series uses a higher peak than the 5th, since the 5th of a few may be very low by chance."""
_LEAST_PEAK = 0.1
"""In units of the series' resolution."""
CALM = 4
"""An excursion ends after this many ordinary readings. Its block stays open, so it counts as one peak."""
_STEADY = 0.4
"""In limits. An excursion whose mean absolute deviation is under this, plus the noise, is a steady level."""
_CENTRE_MEMORY, _USUAL_BLOCKS = 10_000, 250
"""The readings that the centre averages, and the blocks that the mean peak does."""

_SHORTEST_MEMORY, _LONGEST_MEMORY, _MEMORY_SECONDS = 64, 20_000, 10 * DAY
"""The highest peak is forgotten each time the series' age doubles, within these bounds."""
_FAULT, _FAULT_MEMORY, _FAULT_SECONDS = 2.0, 3000, 4 * DAY
"""A peak this many times the 5th is taken for a fault, and is forgotten sooner."""
_SAME_SIZE = 0.15
"""Faults that differ by less than this share are one that recurs."""

_FAST_GAIN, _NOISE_MEMORY = 0.5, 500
_RECOVERY = 6.0
"""The log likelihood ratio at which a reading is taken to be back at the centre."""
_LARGEST = 1e18


@compiled
def compare_with_peaks(
    values: Floats,
    readings: Array,
    peaks: Array,
    averages: Array,
    gain: float,
    recoveries: Flags,
    accept_after: float,
    comparisons: Array,
    ratios: Floats,
) -> None:
    """Compare each value with its series' peaks, then learn from it. The arrays are flat.

    With a `gain` under 1, an exponential moving average of the values is compared instead (an EWMA chart).
    `recoveries` says at which readings to let that average go; if it is empty, the values decide.
    """
    for at, value in enumerate(values):
        if np.isnan(value):
            continue
        reading, comparison = readings[at], comparisons[at]
        past = peaks[reading.cell]
        if not past.readings:
            past.centre = value
        rank = min(1 + past.readings // _READINGS_A_RANK, RANK)
        peak = max(past.peaks[rank - 1], _LEAST_PEAK * reading.resolution)
        limit = MARGIN * peak * (1 + _SWING_DOUBT / (past.swings + 1))

        deviation = miss = min(max(value - past.centre, -_LARGEST), _LARGEST)
        if gain < 1:
            average = averages[reading.cell]
            if recoveries[at] if len(recoveries) else _is_back(average, miss, past.readings):
                comparison.recovered = abs(average.slow) > 2 * limit
                average.slow = min(max(average.slow, -peak), peak)
            average.slow = deviation = average.slow + gain * (miss - average.slow)
        usual, size = min(past.usual_peak, peak), abs(deviation)
        ratio = (
            min(max((size - usual) / (limit - usual), size / limit / 10), _LARGEST)
            if past.readings >= BLOCK
            else 0.0
        )
        beyond = size * MARGIN > limit and past.readings >= RANK * BLOCK and accept_after > 0
        comparison.miss, comparison.deviation, comparison.peak = miss, deviation, peak
        comparison.unit, comparison.in_excursion, ratios[at] = reading.unit, beyond, ratio

        _count(past, deviation, peak)
        move = 0.0 if beyond else deviation / min(past.readings, _CENTRE_MEMORY)
        closes = not beyond and past.since_forgetting % BLOCK == 0
        if (
            _extend_excursion(past, beyond, miss, reading.seconds)
            >= accept_after + reading.seconds
            > reading.seconds
        ):
            # An unsteady excursion is not accepted. It counts as a peak, and so is learned the fifth time.
            comparison.accepted = past.excursion_spread < _STEADY * limit + (
                averages[reading.cell].noise if gain < 1 else 0
            )
            if comparison.accepted:
                move, past.block_peak = past.excursion_mean, 0
            past.excursion_seconds, closes = 0, True
        if closes:
            _close_block(past)
            _forget_if_due(past, reading.seconds)
        past.centre += move
        if gain < 1:
            averages[reading.cell].slow -= move
            averages[reading.cell].fast -= move


@compiled
def _is_back(average: Record, miss: float, readings: int) -> bool:
    """Whether a reading is far likelier to lie around the centre than around the last few readings.

    The slow average is then let go, or it would go on alerting after the fault has ended.
    """
    variance = 1.2 * average.noise**2  # of Gaussian noise whose steps have this mean size
    back = average.fast * (average.fast / 2 - miss) > _RECOVERY * variance
    step = abs(miss - average.fast)
    if readings > BLOCK and average.noise:
        step = min(step, 4 * average.noise)
    average.noise += (step - average.noise) / min(readings + 1, _NOISE_MEMORY)
    average.fast += _FAST_GAIN * (miss - average.fast)
    return bool(back and readings > BLOCK)


@compiled
def _count(past: Record, deviation: float, peak: float) -> None:
    past.readings = min(past.readings + 1, _LONGEST_MEMORY)
    past.since_forgetting += 1 if past.since_forgetting < _LONGEST_MEMORY else 1 - BLOCK
    past.block_peak = max(past.block_peak, abs(deviation))
    if past.side * deviation < 0:
        past.side, past.swings = 0, min(past.swings + 1, _LONGEST_MEMORY)
    elif not past.side and abs(deviation) > _SWING_SIZE * peak:
        past.side = 1 if deviation > 0 else -1


@compiled
def _extend_excursion(past: Record, beyond: bool, miss: float, seconds: float) -> float:
    """Returns how long the excursion has lasted, or 0 if there is none."""
    past.calm = 0 if beyond else min(past.calm + 1, CALM)
    if past.calm == CALM:
        past.excursion_seconds = 0
    elif (beyond or past.excursion_seconds) and seconds:
        past.excursion_seconds += seconds
        weight = min(seconds / past.excursion_seconds, 1)
        past.excursion_mean += weight * (miss - past.excursion_mean)
        past.excursion_spread += weight * (abs(miss - past.excursion_mean) - past.excursion_spread)
    return float(past.excursion_seconds)


@compiled
def _close_block(past: Record) -> None:
    """Add the block's peak to the highest ones."""
    peak, past.block_peak = past.block_peak, 0
    past.usual_peak += (min(peak, past.peaks[RANK - 1] or peak) - past.usual_peak) / min(
        past.readings / BLOCK + 1, _USUAL_BLOCKS
    )
    if peak > _FAULT * past.peaks[RANK - 1] > 0:
        # A weekly job would be forgotten before it came five times, so a majority vote (Boyer-Moore) looks
        # for a size that recurs however seldom.
        if not past.recurrences:
            past.fault_size = peak
        past.recurrences += 1 if abs(peak - past.fault_size) <= _SAME_SIZE * peak else -1
        if past.recurrences == RANK:
            past.recurrences -= 1
            for place in range(RANK + 1):
                past.peaks[place] = max(past.peaks[place], peak)
    for place in range(RANK + 1):
        if peak > past.peaks[place]:
            peak, past.peaks[place] = past.peaks[place], peak


@compiled
def _forget_if_due(past: Record, seconds: float) -> None:
    period = min(
        past.readings / 2 if past.readings < _LONGEST_MEMORY else _LONGEST_MEMORY, _MEMORY_SECONDS / seconds
    )
    if past.peaks[0] > _FAULT * past.peaks[RANK - 1]:
        period = min(period, _FAULT_MEMORY, _FAULT_SECONDS / seconds)
    if past.since_forgetting >= max(period, _SHORTEST_MEMORY):
        past.since_forgetting = 0
        for place in range(RANK):
            past.peaks[place] = past.peaks[place + 1]
        past.peaks[RANK] = 0
