"""The hour and the weekday, against those at which the entity is usually active."""

from typing import Self

import numpy as np

from stream_detector.arrays import Array, Bytes, Floats, Integers, Tensors
from stream_detector.compiled import compiled
from stream_detector.features.week import DAY, WEEK, Week
from stream_detector.signals.signal import Batch, Event, Finding, Output, Signal
from stream_detector.signals.training_set import TrainingSet
from stream_detector.stored import Tensor

_HOURS, _DAYS = 24, 7
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_CALENDAR = np.dtype([("counts", "u1", _HOURS + _DAYS), ("latest_hour", "u1")])
"""Events in each hour of the day and then on each weekday, and the hour of the week last counted, from 1."""
_HOUR_COLUMN, _DAY_COLUMN = range(2)
_PRIOR = 12
"""The population's hours and weekdays count as this many of the entity's own events."""
_FULL = 255
"""When a count reaches this, all are halved, so old habits fade."""


class Calendar(Signal):
    """A time's surprise is `-log(p / uniform)`, where `p` comes from the entity's smoothed histogram.

    Events in one hour count once, so that a basket or a burst does not make a habit.
    """

    NOTES = np.dtype([("minute_of_week", "i4"), ("usual", "i4")])

    field: str
    zone: str
    entity: str
    week: Week
    shares: Tensor
    """Of history's events, in each hour and then on each weekday."""

    @classmethod
    def fit(cls, history: TrainingSet) -> Self | None:
        field, zone = history.roles.time, history.roles.time_zone
        if not field:
            return None
        week, seconds = Week.in_zone(zone), history.sample.values.seconds
        hours = week.since_monday(seconds := seconds[~np.isnan(seconds)]) // 3600
        span = np.ptp(np.quantile(seconds, [0.01, 0.99])) if len(seconds) else 0
        shares = []
        for places, length, period in ((hours % _HOURS, _HOURS, DAY), (hours // _HOURS, _DAYS, WEEK)):
            # A history that is shorter than the cycle cannot tell which parts of it are quiet.
            counts = np.bincount(places, minlength=length) * (span >= 1.5 * period) + 1
            shares.append(counts / counts.sum())
        return cls(
            field=field, zone=zone, entity=history.entity_noun, week=week, shares=np.concatenate(shares)
        )

    @property
    def surprise_fields(self) -> list[str]:
        return [self.field, self.field]

    @property
    def state(self) -> Tensors:
        return {"calendars": np.zeros((), _CALENDAR)}

    def update(self, batch: Batch, state: Tensors, output: Output) -> None:
        minutes = self.week.since_monday(batch.values.seconds) // 60
        _update(minutes, batch.slots, state["calendars"], self.shares, output.surprises, output.notes)

    def explain(self, column: int, event: Event, notes: Array, expected: float | None) -> Finding:
        hour, minute = divmod(int(notes["minute_of_week"]), 60)
        if column == _HOUR_COLUMN:
            observed, usual = f"{hour % _HOURS:02}:{minute:02}", f"{int(notes['usual']):02}:00"
            text = f"{self.field} {observed}, usually around {usual}"
        else:
            observed, usual = _WEEKDAYS[hour // _HOURS], _WEEKDAYS[int(notes["usual"])]
            text = f"{self.field} on a {observed}, most often a {usual}"
        return Finding(observed, usual, f"{text} for this {self.entity}")


@compiled
def _update(
    minutes: Integers, slots: Integers, calendars: Array, shares: Floats, surprises: Floats, notes: Array
) -> None:
    for row, minute in enumerate(minutes):
        if minute < 0:
            continue
        calendar = calendars[slots[row]]
        counts, hour, day = calendar.counts, minute // 60 % _HOURS, _HOURS + minute // 60 // _HOURS
        total = 0
        for weekday in range(_HOURS, _HOURS + _DAYS):
            total += counts[weekday]
        nearby = (
            0.6 * counts[hour]
            + 0.2 * counts[(hour + _HOURS - 1) % _HOURS]
            + 0.2 * counts[(hour + 1) % _HOURS]
        )
        hour_odds = _HOURS * (nearby + _PRIOR * shares[hour]) / (total + _PRIOR)
        day_odds = _DAYS * (counts[day] + _PRIOR * shares[day]) / (total + _PRIOR)
        notes[row, _HOUR_COLUMN].minute_of_week = notes[row, _DAY_COLUMN].minute_of_week = minute
        if hour_odds < 1:
            surprises[row, _HOUR_COLUMN] = -np.log(hour_odds)
            notes[row, _HOUR_COLUMN].usual = _busiest(counts, shares, 0, _HOURS)
        if day_odds < 1:
            surprises[row, _DAY_COLUMN] = -np.log(day_odds)
            notes[row, _DAY_COLUMN].usual = _busiest(counts, shares, _HOURS, _DAYS)

        if calendar.latest_hour == minute // 60 + 1:
            continue
        calendar.latest_hour = minute // 60 + 1
        if counts[hour] == _FULL or counts[day] == _FULL:
            for place in range(_HOURS + _DAYS):
                counts[place] //= 2
        counts[hour] += 1
        counts[day] += 1


@compiled
def _busiest(counts: Bytes, shares: Floats, first: int, length: int) -> int:
    busiest, most = 0, 0.0
    for place in range(length):
        weight = counts[first + place] + _PRIOR * shares[first + place]
        if weight > most:
            busiest, most = place, weight
    return busiest
