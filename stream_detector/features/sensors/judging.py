"""Judge each reading by its series' past, then add it to that past.

Its weakness: relations between channels are linear here. The autoencoder sees the others, but only among the
fields of one event.
"""

from typing import Any, TypeAlias

import numpy as np

from stream_detector.arrays import Array, Floats, Integers
from stream_detector.compiled import compiled
from stream_detector.features.sensors.memory import (
    FIRST,
    GAUGE,
    LASTING,
    LEVEL,
    MEASURE,
    MISS,
    NOISE,
    NOTHING,
    PARTNERS,
    RELATION,
    RESTARTING_COUNTER,
    STEP,
    STUCK,
    UNIT,
    VERDICT,
)

Record: TypeAlias = Any
"""One of `memory.TRAITS` or `memory.SERIES`."""

SMOOTHING = 0.08
_FAR = 4.0
"""In spreads. A reading further out is doubted."""
_PULL = 3.0
"""In spreads. No reading moves an average further than one this far out, so a spike leaves no trail."""
_ORDINARY = 2.0
"""This much surprise is expected of the worst of several views, so it is not counted."""
_ALARMING = 6.0
_RECOVERY_CHANCE = 0.02
_SETTLING_READINGS = 5
_OUTAGE = 10.0
_FOREVER = 1e9


@compiled
def judge(
    slots: Integers,
    channels: Integers,
    times: Floats,
    phases: Floats,
    numbers: Floats,
    traits: Array,
    seasons: Floats,
    devices: Array,
    events: Integers,
    surprises: Floats,
    notes: Floats,
) -> None:
    """An event has a reading for each column of `numbers`.

    Its phase is its row of `seasons`, with a fraction.
    """
    width = numbers.shape[1]
    for row in range(len(slots)):
        slot, first = slots[row], channels[row] * width
        events[slot] += 1
        if first < 0:
            notes[row, :, MEASURE] = np.nan
            continue
        now, early = events[slot], int(phases[row])
        late, between = (early + 1) % len(seasons), phases[row] - early

        for column in range(width):
            trait, series = traits[first + column], devices[slot, first + column]
            reading, per_reading, steps = _receive(trait, series, numbers[row, column], times[row])
            if np.isnan(reading):
                notes[row, column, MEASURE] = np.nan
                continue
            season = seasons[early, first + column] * (1 - between) + seasons[late, first + column] * between
            surprises[row, column], notes[row, column, MISS] = _place(trait, series, reading, season, steps)
            notes[row, column, STEP] = _step(trait, series, steps)
            notes[row, column, UNIT] = series.scale * per_reading
            series.event = now

        # One faulty channel upsets its partners' relations too, but its own most. So blame is settled first,
        # and then each channel is judged without the partners that are more to blame.
        for column in range(width):
            trait, series = traits[first + column], devices[slot, first + column]
            if series.event == now:
                miss, unknown = _relate(traits, devices, slot, first + column, np.inf)
                series.blame = _blame(
                    trait, series, miss * _discount(trait, unknown), notes[row, column, STEP]
                )

        for column in range(width):
            trait, series = traits[first + column], devices[slot, first + column]
            if series.event != now:
                continue
            miss, unknown = _relate(traits, devices, slot, first + column, max(series.blame, _FAR))
            step, relation = notes[row, column, STEP], miss * _discount(trait, unknown)
            _smooth(trait, series, relation, step)
            views = _views(trait, series, step, relation)
            surprise, verdict = _worst(trait, series, views, surprises[row, column])

            for view in range(len(views)):
                notes[row, column, view] = views[view]
            notes[row, column, MEASURE] = views[STEP] if trait.wander else views[LEVEL]
            notes[row, column, VERDICT], surprises[row, column] = verdict, surprise
            if verdict != FIRST:
                notes[row, column, MISS] = _miss(series, verdict, step, miss, notes[row, column, UNIT])
            _learn(trait, series, surprise)


@compiled
def _receive(trait: Record, series: Record, value: float, time: float) -> tuple[float, float, float]:
    """The reading or NaN, what one of it adds to the value, and the usual gaps since the last, either way."""
    if np.isnan(value):
        return np.nan, 1.0, 1.0
    elapsed, change = time - series.time, value - series.value
    steps = 1.0 if series.run else _FOREVER
    if series.run and abs(elapsed) > 0:
        gap = series.gap or abs(elapsed)
        steps = max(abs(elapsed) / gap, 1.0)
        series.gap = gap + 0.05 * min(abs(elapsed) - gap, gap)
    if change or not series.run:
        series.run = 1
    elif elapsed != 0:  # a duplicate is not one more reading
        series.run += 1
    series.value, series.time = value, time
    if trait.nature == GAUGE:
        return value, 1.0, steps

    span = elapsed if series.gap else 1.0
    restarted = trait.nature == RESTARTING_COUNTER and change * span < 0
    if restarted or steps > _OUTAGE or not abs(span) > series.gap / 4:
        return np.nan, 1.0, steps
    return change / span, span, steps


@compiled
def _place(trait: Record, series: Record, reading: float, season: float, steps: float) -> tuple[float, float]:
    """Set the series' level. A first reading has only the fleet to go by: returns its surprise and miss."""
    surprise = miss = 0.0
    if not series.scale:
        series.scale = trait.scale
        miss = reading - trait.offset
        surprise = _surprise(miss / trait.offset_spread, min(trait.freedoms[LEVEL], 5.0))
    if steps > 1:
        fading = 1 / (1 + SMOOTHING * (steps - 1))
        series.lasting *= fading
        series.noise *= fading
        series.readings /= 1 + series.readings * (steps - 1) * trait.wander / trait.correlation_time
    if series.readings < 0.01:
        series.offset, series.readings, series.forecast = reading - season * series.scale, 0.0, 0.0
    series.level = _within((reading - series.offset) / series.scale - season, _FOREVER)
    return surprise, miss


@compiled
def _step(trait: Record, series: Record, steps: float) -> float:
    """How far the level is from its forecast. A longer gap allows for more, and outdates the forecast."""
    allowance = 1 + trait.gain * (steps - 1)
    step, back = series.level - series.forecast, series.level - series.fallback
    far = _FAR * trait.spreads[STEP] * allowance
    if abs(back) < abs(step) and abs(step) > far / 2:
        series.forecast, step = series.fallback, back
    before = series.forecast
    series.forecast += step if abs(step) > far else step * trait.gain * steps / allowance
    series.fallback = before if abs(step) > far else series.forecast
    return step / allowance  # type: ignore[no-any-return]


@compiled
def _relate(traits: Array, devices: Array, slot: int, at: int, most_blame: float) -> tuple[float, float]:
    """The level less what its partners make of it, and the weight of those that are stale or to blame."""
    trait, series = traits[at], devices[slot, at]
    miss, unknown = series.level, 0.0
    for position in range(PARTNERS):
        weight, other = trait.weights[position], trait.partners[position]
        if weight == 0:
            break
        partner, its_trait = devices[slot, other], traits[other]
        fresh = np.uint32(series.event - partner.event) < its_trait.fresh_for
        if fresh and partner.run and partner.blame <= most_blame:
            miss -= weight * partner.level
        else:
            unknown += abs(weight) * its_trait.spreads[LEVEL]
    return miss, unknown


@compiled
def _discount(trait: Record, unknown: float) -> float:
    return float(1 / np.sqrt(1 + (unknown / trait.spreads[RELATION]) ** 2)) if unknown else 1.0


@compiled
def _blame(trait: Record, series: Record, relation: float, step: float) -> float:
    """Two channels that disagree do so equally. Then the one that jumped, strayed or froze is to blame."""
    disagreement = max(abs(relation) / trait.spreads[RELATION], abs(series.lasting) / trait.spreads[LASTING])
    own = abs(step) / trait.spreads[STEP] + abs(series.level) / trait.spreads[LEVEL] + _stuck(trait, series)
    return float(disagreement + 0.2 * own)


@compiled
def _smooth(trait: Record, series: Record, relation: float, step: float) -> None:
    """A weak fault adds up. Its sum is dropped as soon as readings are likelier without it."""
    spread = trait.spreads[RELATION]
    recovery = series.lasting * (series.lasting / 2 - relation) / spread**2
    if recovery > 1:
        series.lasting /= 1 + _RECOVERY_CHANCE * np.exp(min(recovery, 30.0))
    series.lasting += SMOOTHING * _within(relation - series.lasting, _PULL * spread)
    series.noise += SMOOTHING * (min(abs(step), _PULL * trait.spreads[STEP]) - series.noise)


@compiled
def _views(trait: Record, series: Record, step: float, relation: float) -> tuple[float, ...]:
    """Each is discounted for what an offset that rests on few readings may be wrong by."""
    doubt = 1 / max(series.readings, 0.01)
    single = 1 / np.sqrt(1 + doubt)
    return (
        series.level / np.sqrt(1 + doubt * trait.correlation_time),
        step * single,
        relation / np.sqrt(1 + doubt * trait.correlation_time),
        series.lasting / np.sqrt(1 + doubt * max(trait.correlation_time, 2 / SMOOTHING)),
        max(series.noise - trait.usual_noise, 0.0) * single,
    )


@compiled
def _worst(trait: Record, series: Record, views: tuple[float, ...], as_first: float) -> tuple[float, int]:
    most, verdict = as_first, FIRST if as_first else NOTHING
    for view in range(len(views)):
        if abs(views[view]) > _ORDINARY * trait.spreads[view]:
            surprise = _surprise(views[view] / trait.spreads[view], trait.freedoms[view])
            if surprise > most:
                most, verdict = surprise, view
    stuck = _stuck(trait, series)
    if stuck > min(most, _ALARMING):  # it is then the cause of whatever else is odd
        most, verdict = max(most, stuck), STUCK
    return most, verdict


@compiled
def _surprise(spreads: float, freedom: float) -> float:
    """By Student's t, so that a view which history barely knows cannot raise an alert by itself."""
    return float(max((freedom + 1) / 2 * np.log(1 + spreads**2 / freedom) - _ORDINARY, 0.0))


@compiled
def _stuck(trait: Record, series: Record) -> float:
    if series.run < 2:
        return 0.0
    longest = trait.longest_runs[int(series.value == trait.resting_value)]
    return float(max(trait.run_rarity * np.log2(1 + (series.run - 1) / (longest + 1)) - _ORDINARY, 0.0))


@compiled
def _miss(series: Record, verdict: int, step: float, relation: float, unit: float) -> float:
    if verdict == STUCK:
        return float(series.run)
    if verdict == LASTING and abs(series.lasting) > abs(relation):
        return float(series.lasting * unit)
    return float(
        (series.level if verdict == LEVEL else step if verdict in (STEP, NOISE) else relation) * unit
    )


@compiled
def _learn(trait: Record, series: Record, surprise: float) -> None:
    """The offset is the mean of readings, of which suspect ones count for little.

    So a fault is not absorbed.
    """
    if surprise > _ALARMING and series.readings < _SETTLING_READINGS:
        series.readings = series.lasting = 0.0  # the first reading may have been the odd one
        return
    weight = 1 / (1 + (surprise / _ALARMING) ** 4)
    doubt = 1 + trait.correlation_time / max(series.readings, 0.01)
    pull = _within(series.level, _FAR * trait.spreads[LEVEL] * np.sqrt(doubt))
    series.readings += weight
    if trait.wander * series.readings > 1:
        series.readings = 1 / trait.wander
    move = weight * pull / series.readings
    series.offset += move * series.scale
    series.forecast -= move
    series.fallback -= move
    if trait.scale_patience:
        excess = (pull / trait.spreads[LEVEL]) ** 2 - 1
        series.scale *= 1 + weight * excess / (2 * (series.readings + trait.scale_patience))


@compiled
def _within(value: float, limit: float) -> float:
    return min(max(value, -limit), limit)
