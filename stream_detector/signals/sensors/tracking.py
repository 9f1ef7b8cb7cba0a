"""Second of three steps: view each reading from its series' past, then add it to that past.

Its weakness: relations between channels are linear here. The autoencoder sees the others, but only among the
fields of one event.
"""

import numpy as np

from stream_detector.arrays import Array, Floats, Integers
from stream_detector.compiled import compiled
from stream_detector.signals.sensors.memory import (
    DISCORD,
    FIRST,
    LEVEL,
    NOISE,
    PARTNERS,
    RELATION,
    SHIFT,
    STEP,
    TREND,
    Record,
)

_SHIFT_GAIN, _DISCORD_GAIN, _STEP_GAIN = 1 / 6, 1 / 40, 1 / 12
_FAR = 4.0
"""In spreads. A reading further out is doubted, and teaches no more than one this far out."""
_ODDITY_WEIGHT = 0.5
_RECOVERY_CHANCE = 0.005
_SETTLING_READINGS, _SETTLED_READINGS, _SETTLED_STRETCHES = 5, 300, 20
_LARGEST = 1e9


@compiled
def track(
    slots: Integers,
    firsts: Integers,
    phases: Floats,
    seasons: Floats,
    traits: Array,
    devices: Array,
    events: Integers,
    readings: Array,
) -> None:
    """An event's phase is its row of `seasons`, with a fraction. `events` counts each device's."""
    columns = range(readings.shape[1])
    for row, first in enumerate(firsts):
        slot = slots[row]
        events[slot] += 1
        early = int(phases[row])
        late, between = (early + 1) % len(seasons), phases[row] - early

        for column in columns:
            at, reading = first + column, readings[row, column]
            if not np.isnan(reading.value):
                season = seasons[early, at] + between * (seasons[late, at] - seasons[early, at])
                _place(traits[at], devices[slot, at], reading, season)
                _step(traits[at], devices[slot, at], reading)
                devices[slot, at].event = events[slot]

        for column in columns:
            at, reading = first + column, readings[row, column]
            if not np.isnan(reading.value):
                _relate(traits, devices, slot, at, reading, np.inf)
                _blame(traits[at], devices[slot, at], reading)

        for column in columns:
            at, reading = first + column, readings[row, column]
            if not np.isnan(reading.value):
                reading.culprit = column
                culprit = _culprit(traits, devices, slot, at)
                if devices[slot, culprit].event == events[slot]:
                    reading.culprit = culprit - first
                else:  # that was another event, and this one should not be flagged for it
                    _relate(traits, devices, slot, at, reading, devices[slot, at].blame)
                _average(traits[at], devices[slot, at], reading)
                _learn(traits[at], devices[slot, at], reading)


@compiled
def _place(trait: Record, series: Record, reading: Record, season: float) -> None:
    """The reading's level. A first reading sets the offset, and has only the fleet to be compared with."""
    reading.views[FIRST] = 0
    if not series.scale:
        series.scale = trait.scale
        reading.views[FIRST] = _within((reading.value - trait.offset) / trait.scale - season, _LARGEST)
    if trait.wander and series.event and reading.gaps > 1:  # it has had time to go anywhere
        lost = (reading.gaps - 1) * trait.wander / trait.correlation_times[LEVEL]
        series.readings /= 1 + series.readings * lost
    if series.readings < 0.01:
        series.offset, series.readings, series.event = reading.value - season * series.scale, 0, 0
    level = _within((reading.value - series.offset) / series.scale - season, _LARGEST)
    if abs(level - series.level) > trait.switch:
        series.shift = level  # or a machine that switches on would seem to pass through every level between
    series.level = level
    reading.views[LEVEL], reading.settled = series.level, series.readings
    reading.unit *= series.scale


@compiled
def _step(trait: Record, series: Record, reading: Record) -> None:
    """How far the level is from its forecast. A longer gap allows for more, and outdates the forecast."""
    if not series.event:
        series.forecast = series.fallback = series.level
        series.shift = series.discord = series.trend = series.noise = 0
    allowance = 1 + trait.gain * max(reading.gaps - 1, 0)
    step, back = series.level - series.forecast, series.level - series.fallback
    far = _FAR * trait.spreads[STEP] * allowance
    if abs(back) < abs(step) and abs(step) > far / 2:  # the return from a spike is no second step
        series.forecast, step = series.fallback, back
    reading.views[STEP] = step / allowance
    if abs(step) > far:
        series.fallback, series.forecast = series.forecast, series.level
    else:
        series.forecast += step / allowance * trait.gain * reading.gaps
        series.fallback = series.forecast


@compiled
def _relate(traits: Array, devices: Array, slot: int, at: int, reading: Record, most_blame: float) -> None:
    """The level less what its partners make of it, discounted for those that are stale or to blame."""
    trait, series = traits[at], devices[slot, at]
    miss, unknown = series.level, np.float32(0)
    for position in range(PARTNERS):
        weight, other = trait.weights[position], trait.partners[position]
        if weight == 0:
            break
        partner = devices[slot, other]
        fresh = partner.event and np.uint32(series.event - partner.event) < traits[other].fresh_for
        if fresh and partner.blame <= most_blame:
            miss -= weight * partner.level
        else:
            unknown += abs(weight) * traits[other].spreads[LEVEL]
    reading.disagreement = miss
    reading.views[RELATION] = miss / np.hypot(1, unknown / trait.spreads[RELATION]) if unknown else miss


@compiled
def _blame(trait: Record, series: Record, reading: Record) -> None:
    """Two channels that disagree do so equally. Then the one that jumped, strayed or froze is to blame."""
    views, spreads = reading.views, trait.spreads
    disagreement = max(abs(views[RELATION]) / spreads[RELATION], abs(series.discord) / spreads[DISCORD])
    oddity = abs(views[STEP]) / spreads[STEP] + abs(views[LEVEL]) / spreads[LEVEL] + reading.stuck
    series.oddity = max(oddity, series.oddity) if disagreement > _FAR else oddity
    series.blame = disagreement + _ODDITY_WEIGHT * series.oddity


@compiled
def _culprit(traits: Array, devices: Array, slot: int, at: int) -> int:
    """One faulty channel upsets its partners' relations too, but its own most."""
    culprit, most = at, max(devices[slot, at].blame, _FAR)
    for position in range(PARTNERS):
        other = traits[at].partners[position]
        if traits[at].weights[position] and devices[slot, other].blame > most:
            culprit, most = other, devices[slot, other].blame
    return culprit


@compiled
def _average(trait: Record, series: Record, reading: Record) -> None:
    views, spreads, gaps = reading.views, trait.spreads, reading.gaps
    size = abs(views[STEP]) - trait.usual_step
    series.shift = _added(series.shift, views[LEVEL], spreads[LEVEL], _SHIFT_GAIN, gaps)
    series.discord = _added(series.discord, views[RELATION], spreads[RELATION], _DISCORD_GAIN, gaps)
    series.trend = _added(series.trend, views[STEP], spreads[STEP], _STEP_GAIN, gaps)
    series.noise = _added(series.noise, size, spreads[STEP], _STEP_GAIN, gaps)
    views[SHIFT], views[DISCORD], views[TREND] = series.shift, series.discord, series.trend
    views[NOISE] = series.noise


@compiled
def _added(average: float, value: float, spread: float, gain: float, gaps: float) -> float:
    """A weak fault adds up, a spike leaves little trail, and recovery clears the sum."""
    if not gaps:
        return average
    if gaps > 1:
        average /= 1 + gain * (gaps - 1)
    evidence_of_recovery = average * (average / 2 - value)
    if evidence_of_recovery > spread**2:
        average /= 1 + _RECOVERY_CHANCE * np.exp(min(evidence_of_recovery / spread**2, 30.0))
    return average + gain * (_within(value, _FAR * spread + abs(average) / (2 * gain)) - average)


@compiled
def _learn(trait: Record, series: Record, reading: Record) -> None:
    """The offset is a mean in which suspect readings count for little, so that a fault is not absorbed.

    Once it is well known it moves only as fast as the channel wanders, so that a slow drift is not either.
    """
    stretch = trait.correlation_times[LEVEL]
    settled = series.readings >= max(_SETTLED_READINGS, _SETTLED_STRETCHES * stretch)
    if (settled and not trait.wander) or not reading.gaps:
        return
    readings = max(series.readings, 0.01)
    far = _FAR * trait.spreads[LEVEL] * np.sqrt(1 + stretch / readings)
    if abs(series.level) > far and readings < _SETTLING_READINGS:
        series.readings = 0  # the first reading may have been the odd one
        return
    doubt = trait.cautions[DISCORD] + trait.correlation_times[DISCORD] / readings
    suspicion = (series.level / far) ** 2 + (series.discord / (_FAR * trait.spreads[DISCORD])) ** 2 / doubt
    weight = 1 / (1 + suspicion**4)
    series.readings = min(series.readings + weight, 1 / trait.wander)
    pull = _within(series.level, far)
    move = weight * pull * (trait.wander if settled else 1 / series.readings)
    series.offset += move * series.scale
    series.forecast -= move
    series.fallback -= move
    if trait.scale_patience:
        excess = (pull / trait.spreads[LEVEL]) ** 2 - 1
        series.scale *= 1 + weight * excess / (2 * (series.readings + trait.scale_patience))


@compiled
def _within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)
