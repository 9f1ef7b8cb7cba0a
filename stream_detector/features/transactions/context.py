"""`--kind transactions`: each event against its entity's habits."""

from typing import Literal

import numpy as np
import polars as pl

from stream_detector.arrays import Floats, Hashes, Integers, Tensors
from stream_detector.features.context import Context, Derived, Event, Finding
from stream_detector.features.hashing import hash_text
from stream_detector.features.transactions.amounts import Amounts
from stream_detector.features.transactions.calendar import Calendar
from stream_detector.features.transactions.novelty import Novelty
from stream_detector.features.transactions.pace import Pace
from stream_detector.stored import Stored

_PACE_NOTES, _CALENDAR_NOTES = 4, 3


class Timing(Stored):
    field: str
    zone: str
    pace: Pace
    calendar: Calendar


class Transactions(Context):
    """The measures are the numbers' deviations from habit.

    The surprises are one per category, and with a time those of the pace, the hour and the weekday.
    """

    kind: Literal["transactions"] = "transactions"
    entity: list[str]
    numbers: list[str]
    categories: list[str]
    amounts: Amounts
    novelty: Novelty
    timing: Timing | None

    @property
    def measure_fields(self) -> list[str]:
        return self.numbers

    @property
    def surprise_fields(self) -> list[str]:
        return self.categories + ([self.timing.field] * 3 if self.timing else [])

    @property
    def blank(self) -> Tensors:
        timing = self.timing.pace.blank | self.timing.calendar.blank if self.timing else {}
        return self.amounts.blank | self.novelty.blank | timing

    @property
    def layout(self) -> str:
        return repr((self.numbers, self.categories, self.timing and (self.timing.field, self.timing.zone)))

    def derive(self, columns: pl.DataFrame, numbers: Floats, slots: Integers, state: Tensors) -> Derived:
        deviations, usual = self.amounts.judge(numbers, slots, state)
        novelties, _ = self.novelty.judge(hash_categories(columns, self.categories), slots, state)
        surprises, notes = [novelties], [usual]
        if self.timing:
            seconds = as_seconds(columns[self.timing.field])
            for habit in (self.timing.pace, self.timing.calendar):
                surprise, note = habit.judge(seconds, slots, state)
                surprises.append(surprise)
                notes.append(note)
        return Derived(deviations, np.hstack(surprises), np.hstack(notes))

    def explain_measure(self, column: int, event: Event, notes: Floats, expected: float) -> Finding:
        field = self.numbers[column]
        return self.amounts.explain(column, field, event[field], notes, expected, self._noun)

    def explain_surprise(self, column: int, event: Event, notes: Floats) -> Finding:
        field = self.surprise_fields[column]
        if column < len(self.categories):
            value = str(event[field]).lower() if isinstance(event[field], bool) else event[field]
            return Finding(event[field], None, f"{field} {value} is new for this {self._noun}")
        assert self.timing
        if column == len(self.categories):
            return self.timing.pace.explain(field, notes[-_PACE_NOTES - _CALENDAR_NOTES : -_CALENDAR_NOTES])
        column -= len(self.categories) + 1
        return self.timing.calendar.explain(column, field, notes[-_CALENDAR_NOTES:], self._noun)

    @property
    def _noun(self) -> str:
        return " and ".join(self.entity)


def hash_categories(columns: pl.DataFrame, fields: list[str]) -> Hashes:
    hashes = np.empty((columns.height, len(fields)), np.uint64)
    for position, field in enumerate(fields):
        hashes[:, position] = hash_text(columns[field].cast(pl.String))
    return hashes


def as_seconds(times: pl.Series) -> Floats:
    """NaN where missing."""
    seconds: Floats = times.to_numpy() / 1e6
    return seconds
