"""Last of three steps: a reading's surprise, which is the sum of its views', and the view that tells most."""

import numpy as np

from stream_detector.arrays import Array, Floats, Integers
from stream_detector.compiled import compiled
from stream_detector.signals.sensors.memory import (
    AVERAGE,
    DISCORD,
    FIRST,
    LEVEL,
    MEASURE,
    MISS,
    NOTHING,
    RELATION,
    SHIFT,
    STEP,
    STUCK,
    TREND,
    UNIT,
    VERDICT,
    VIEWS,
    Record,
)

_ORDINARY = 2.0
"""This much surprise is expected of one of so many views, so it is not counted."""
_NEAR = 1.75
"""In spreads. No nearer view has more than that surprise, which saves most logarithms."""
_SURELY_STUCK = 6.0


@compiled
def judge(firsts: Integers, traits: Array, readings: Array, surprises: Floats, notes: Floats) -> None:
    for row, first in enumerate(firsts):
        for column in range(readings.shape[1]):
            reading = readings[row, column]
            if np.isnan(reading.value):
                notes[row, column, MEASURE], notes[row, column, VERDICT] = np.nan, NOTHING
                continue
            trait = traits[first + column]
            doubt = 1 / max(reading.settled, 0.01)
            own, shared, verdict = _weigh(trait, reading, doubt)
            surprises[row, column] += own
            surprises[row, reading.culprit] += shared
            notes[row, column, MEASURE] = _measure(trait, reading, doubt)
            notes[row, column, VERDICT], notes[row, column, UNIT] = verdict, reading.unit
            if verdict == STUCK:
                notes[row, column, MISS] = reading.run
            elif verdict != NOTHING:
                notes[row, column, MISS] = _miss(reading, verdict) * reading.unit
                notes[row, column, AVERAGE] = reading.views[verdict] * reading.unit


@compiled
def _weigh(trait: Record, reading: Record, doubt: float) -> tuple[float, float, int]:
    """By Student's t, so that a channel which is often wild says little, however wild it gets.

    A view's variance is widened by the doubt in an offset that rests on few readings.
    """
    own, shared, most, verdict = float(reading.stuck), 0.0, 0.0, NOTHING
    for view in range(VIEWS):
        if abs(reading.views[view]) > _NEAR * trait.spreads[view]:
            widening = trait.cautions[view] + doubt * trait.correlation_times[view]
            square, freedom = (
                (reading.views[view] / trait.spreads[view]) ** 2 / widening,
                trait.freedoms[view],
            )
            surprise = max((freedom + 1) / 2 * np.log(1 + square / freedom) - _ORDINARY, 0.0)
            if view in (RELATION, DISCORD):
                shared += surprise
            else:
                own += surprise * (trait.originality if view in (LEVEL, SHIFT) else 1)
            if surprise > most:
                most, verdict = surprise, view
    if reading.stuck > min(most, _SURELY_STUCK):  # it is then the cause of whatever else is odd
        verdict = STUCK
    return own, shared, verdict


@compiled
def _measure(trait: Record, reading: Record, doubt: float) -> float:
    """For the autoencoder: the level as far as history showed its range, and otherwise the step.

    Both are averaged, since noise would hide a weak fault, and a spike is left to the surprises.
    """
    level = reading.views[SHIFT] / np.sqrt(1 + doubt * trait.correlation_times[LEVEL])
    return float(trait.level_share * level + (1 - trait.level_share) * reading.views[TREND])


@compiled
def _miss(reading: Record, verdict: int) -> float:
    if verdict in (RELATION, DISCORD):
        return float(reading.disagreement)
    return float(reading.views[LEVEL if verdict in (LEVEL, SHIFT) else FIRST if verdict == FIRST else STEP])
