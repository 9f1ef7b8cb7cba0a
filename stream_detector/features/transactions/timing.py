"""When an event happens: its pace, hour and weekday."""

import numpy as np
import polars as pl

from stream_detector.arrays import Floats, Integers, Tensors
from stream_detector.features.context import Finding
from stream_detector.features.transactions.calendar import Calendar
from stream_detector.features.transactions.pace import Pace
from stream_detector.stored import Stored

SURPRISES, NOTES = 3, 7
_PACE_NOTES = 4


class Timing(Stored):
    field: str
    zone: str
    pace: Pace
    calendar: Calendar

    @property
    def blank(self) -> Tensors:
        return self.pace.blank | self.calendar.blank

    def judge(self, columns: pl.DataFrame, slots: Integers, state: Tensors) -> tuple[Floats, Floats]:
        """The surprises and the notes, each with the pace's before the calendar's."""
        seconds = as_seconds(columns[self.field])
        surprises, notes = zip(
            self.pace.judge(seconds, slots, state), self.calendar.judge(seconds, slots, state), strict=True
        )
        return np.hstack(surprises), np.hstack(notes)

    def explain(self, column: int, notes: Floats, entity: str) -> Finding:
        if column == 0:
            return self.pace.explain(self.field, notes[:_PACE_NOTES])
        return self.calendar.explain(column - 1, self.field, notes[_PACE_NOTES:], entity)


def as_seconds(times: pl.Series) -> Floats:
    """NaN where missing."""
    seconds: Floats = times.to_numpy() / 1e6
    return seconds
