"""The hour and the weekday, against those at which the entity is usually active."""

import numpy as np

from stream_detector.arrays import Bytes, Floats, Integers, Tensors
from stream_detector.compiled import compiled
from stream_detector.features.context import Finding
from stream_detector.features.week import Week
from stream_detector.stored import Stored, Tensor

HOURS, DAYS = 24, 7
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_PRIOR = 12
"""The events' worth of weight given to the population's hours and weekdays."""
_FULL = 255
_LATEST = HOURS + DAYS
"""After the counts comes the hour of the week that was counted last, from 1."""


class Calendar(Stored):
    """A time's surprise is the log of how much less likely it is than if all times were alike.

    Events in one hour count once, so that a basket or a burst does not make a habit.
    """

    week: Week
    shares: Tensor
    """Of history's events, in each hour and then on each weekday."""

    @property
    def blank(self) -> Tensors:
        return {"calendars": np.zeros(_LATEST + 1, np.uint8)}

    def judge(self, seconds: Floats, slots: Integers, state: Tensors) -> tuple[Floats, Floats]:
        """The surprises of the hour and weekday.

        The notes are the minute of the week, and their usual values.
        """
        surprises, notes = np.zeros((len(slots), 2), np.float32), np.zeros((len(slots), 3), np.float32)
        _judge(self.minutes(seconds), slots, state["calendars"], self.shares, surprises, notes)
        return surprises, notes

    def minutes(self, seconds: Floats) -> Integers:
        """Since Monday began in the time zone, or -1 for a missing time."""
        return self.week.since_monday(seconds) // 60

    def explain(self, column: int, field: str, notes: Floats, entity: str) -> Finding:
        minute, usual_hour, usual_day = map(int, notes)
        if column == 0:
            observed, usual = f"{minute // 60 % HOURS:02}:{minute % 60:02}", f"{usual_hour:02}:00"
            return Finding(observed, usual, f"{field} {observed}, usually around {usual} for this {entity}")
        observed, usual = _WEEKDAYS[minute // 60 // HOURS], _WEEKDAYS[usual_day]
        return Finding(observed, usual, f"{field} on a {observed}, most often a {usual} for this {entity}")


@compiled
def _judge(
    minutes: Integers, slots: Integers, counts: Bytes, shares: Floats, surprises: Floats, notes: Floats
) -> None:
    for row in range(len(slots)):
        if minutes[row] < 0:
            continue
        slot, hour, day = slots[row], minutes[row] // 60 % HOURS, HOURS + minutes[row] // 60 // HOURS
        total = 0
        for weekday in range(HOURS, HOURS + DAYS):
            total += counts[slot, weekday]
        before, after = counts[slot, (hour + HOURS - 1) % HOURS], counts[slot, (hour + 1) % HOURS]
        nearby = 0.6 * counts[slot, hour] + 0.2 * before + 0.2 * after
        hour_odds = HOURS * (nearby + _PRIOR * shares[hour]) / (total + _PRIOR)
        day_odds = DAYS * (counts[slot, day] + _PRIOR * shares[day]) / (total + _PRIOR)
        notes[row, 0] = minutes[row]
        if hour_odds < 1:
            surprises[row, 0] = -np.log(hour_odds)
            notes[row, 1] = _busiest(counts, slot, shares, 0, HOURS)
        if day_odds < 1:
            surprises[row, 1] = -np.log(day_odds)
            notes[row, 2] = _busiest(counts, slot, shares, HOURS, DAYS)

        if counts[slot, _LATEST] == minutes[row] // 60 + 1:
            continue
        counts[slot, _LATEST] = minutes[row] // 60 + 1
        if counts[slot, hour] == _FULL or counts[slot, day] == _FULL:
            for place in range(HOURS + DAYS):
                counts[slot, place] //= 2
        counts[slot, hour] += 1
        counts[slot, day] += 1


@compiled
def _busiest(counts: Bytes, slot: int, shares: Floats, first: int, length: int) -> int:
    busiest, most = 0, 0.0
    for place in range(length):
        weight = counts[slot, first + place] + _PRIOR * shares[first + place]
        if weight > most:
            busiest, most = place, weight
    return busiest
