"""When an event happens: its pace, hour and weekday."""

import numpy as np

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

    def judge(self, seconds: Floats, slots: Integers, state: Tensors) -> tuple[Floats, Floats]:
        """The surprises and the notes, each with the pace's before the calendar's."""
        surprises, notes = zip(
            self.pace.judge(seconds, slots, state), self.calendar.judge(seconds, slots, state), strict=True
        )
        return np.hstack(surprises), np.hstack(notes)

    def explain(self, column: int, notes: Floats, entity: str) -> Finding:
        if column == 0:
            return self.pace.explain(self.field, notes[:_PACE_NOTES])
        return self.calendar.explain(column - 1, self.field, notes[_PACE_NOTES:], entity)
