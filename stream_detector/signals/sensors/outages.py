"""A channel that holds one value, or sends none, for far longer than it has before. Neither is accepted."""

import numpy as np

from stream_detector.arrays import Array, Floats, Integers, Tensors
from stream_detector.compiled import compiled
from stream_detector.signals.sensors.readings import ALERT, Readings
from stream_detector.signals.sensors.series_signal import SeriesSignal
from stream_detector.signals.signal import Batch, Event, Finding, Output
from stream_detector.signals.wording import number_text

_RANK = 4
RUNS = np.dtype([("length", "u2"), ("longest", "u2", 2 * _RANK), ("changes", "u1"), ("at_zero", "?")])
"""The present run of one value, and the longest earlier ones: first of other values, then of 0."""
ABSENCES = np.dtype([("event", "u4"), ("longest", "u2", _RANK)])
"""The device's count of events at the series' latest reading, and the longest stretches between readings."""

_MARGIN, _ALLOWANCE = 4, 2
"""A run or an absence is flagged past `4 * (4th longest + 2)`."""
FEWEST_CHANGES = 30
"""A channel that has changed less often, such as a setting, is never stuck."""
_LONGEST = 65_535
"""A series that has had four runs or absences this long is no longer judged by them."""


class Stuck(SeriesSignal):
    """Runs of 0 are counted apart, since many channels rest there while their machine is off."""

    NOTES = np.dtype([("length", "u4")])

    @property
    def surprise_fields(self) -> list[str]:
        return self.layout.fields

    @property
    def state(self) -> Tensors:
        return {"runs": np.zeros(self.layout.size, RUNS)}

    def update(self, batch: Batch, state: Tensors, output: Output) -> None:
        _runs(
            batch.outputs[Readings].notes,
            batch.values.numbers,
            state["runs"].reshape(-1),
            batch.in_history,
            output.surprises,
            output.notes,
        )
        # A stuck channel is the cause of whatever else is odd about it, so it gives the reason.
        if len(rows := np.flatnonzero((output.surprises > ALERT).any(axis=1))):
            own, width = output.surprises[rows], len(self.layout.fields)
            others = [
                its.surprises[rows]
                for signal, its in batch.outputs.items()
                if issubclass(signal, SeriesSignal)
            ]
            strongest = (
                np.hstack([its for its in others if its.shape[1] % width == 0])
                .reshape(len(rows), -1, width)
                .max(axis=1)
            )
            output.surprises[rows] = np.where(own > ALERT, 1.01 * strongest, own)

    def explain(self, column: int, event: Event, notes: Array, expected: float | None) -> Finding:
        value = event[self.layout.fields[column]]
        return Finding(
            value,
            None,
            f"{self.name(column, event)} stuck at {number_text(value)} for {notes['length']} readings",
        )


class Dead(SeriesSignal):
    """An absence is counted in the device's own events. A device that sends none at all is silent instead.

    With `--channel`, each event also checks one of the device's other series in turn.
    """

    NOTES = np.dtype([("events", "u4"), ("series", "i4")])

    @property
    def surprise_fields(self) -> list[str]:
        return [self.layout.channel] if self.layout.channel else self.layout.fields

    @property
    def state(self) -> Tensors:
        return {
            "absences": np.zeros(self.layout.size, ABSENCES),
            "events": np.zeros((), np.uint32),
            "turn": np.zeros((), np.int32),
        }

    def update(self, batch: Batch, state: Tensors, output: Output) -> None:
        past, by_turn = (state["absences"], state["events"], state["turn"]), bool(self.layout.channel)
        _absences(
            batch.outputs[Readings].notes,
            batch.values.numbers,
            batch.slots,
            *past,
            by_turn,
            batch.in_history,
            output.surprises,
            output.notes,
        )

    def explain(self, column: int, event: Event, notes: Array, expected: float | None) -> Finding:
        channel, column = divmod(int(notes["series"]), len(self.layout.fields))
        names = self.layout.channels
        name = self.layout.name(
            column, None if not self.layout.channel else names[channel] if names else "a channel"
        )
        return Finding(None, None, f"{name} is missing from the last {notes['events']} events")


@compiled
def _runs(
    readings: Array, numbers: Floats, runs: Array, in_history: bool, surprises: Floats, notes: Array
) -> None:
    for row in range(len(readings)):
        for column in range(readings.shape[1]):
            reading = readings[row, column]
            if not reading.arrived:
                continue
            run = runs[reading.cell]
            first = _RANK * run.at_zero
            if not reading.repeated:
                _remember(run.longest, first, run.length, in_history)
                run.length, run.at_zero = 1, numbers[row, column] == 0
                run.changes = min(run.changes + 1, FEWEST_CHANGES)
                continue
            run.length = min(run.length + 1, _LONGEST)
            if run.changes == FEWEST_CHANGES:
                surprises[row, column] = _surprise(run.length - 1, run.longest[first + _RANK - 1])
                notes[row, column].length = run.length
            if in_history:
                _remember(run.longest, first, run.length, in_history)


@compiled
def _absences(
    readings: Array,
    numbers: Floats,
    slots: Integers,
    absences: Array,
    events: Integers,
    turns: Integers,
    by_turn: bool,
    in_history: bool,
    surprises: Floats,
    notes: Array,
) -> None:
    size = absences.shape[1]
    for row, slot in enumerate(slots):
        duplicate = False
        for column in range(readings.shape[1]):
            duplicate |= not (readings[row, column].arrived or np.isnan(numbers[row, column]))
        for column in range(readings.shape[1]):
            duplicate &= not readings[row, column].arrived
        if duplicate:
            continue
        events[slot] += 1
        for column in range(readings.shape[1]):
            if readings[row, column].series >= 0 and not np.isnan(numbers[row, column]):
                own = absences[slot, readings[row, column].series]
                if own.event:
                    _remember(own.longest, 0, int(events[slot]) - int(own.event), in_history)
                own.event = events[slot]

        for column in range(surprises.shape[1]):
            series = column
            if by_turn:
                for _ in range(size):  # to the next series that this device has ever sent
                    turns[slot] = (turns[slot] + 1) % size
                    if absences[slot, turns[slot]].event:
                        break
                series = turns[slot]
            own = absences[slot, series]
            if own.longest[_RANK - 1]:
                notes[row, column].events, notes[row, column].series = events[slot] - own.event, series
                surprises[row, column] = _surprise(notes[row, column].events, own.longest[_RANK - 1])
                if in_history:
                    _remember(own.longest, 0, notes[row, column].events, in_history)


@compiled
def _surprise(length: int, usual: int) -> float:
    """It grows slowly past the limit, and is nothing for a length that the series has often had."""
    if length <= usual or usual == _LONGEST:
        return 0.0
    ratio = length / (_MARGIN * (usual + _ALLOWANCE))
    return float(ALERT * (ratio if ratio < 1 else 1 + np.log(ratio)))


@compiled
def _remember(longest: Integers, first: int, length: int, in_history: bool) -> None:
    """Add a length to the four longest. History is normal, so there one occurrence is enough."""
    length = min(max(int(length), 0), _LONGEST)
    if length <= longest[first + _RANK - 1]:
        return
    for place in range(first, first + _RANK):
        if in_history:
            longest[place] = max(longest[place], length)
        elif length > longest[place]:
            length, longest[place] = int(longest[place]), length
