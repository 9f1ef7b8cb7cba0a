"""From events to series. A series is one channel of one device, and a reading is one number of one event."""

import zlib
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from stream_detector.arrays import Array, Flags, Floats, Hashes, Integers, Tensors
from stream_detector.compiled import compiled
from stream_detector.errors import UserError
from stream_detector.events.limits import MODEL_FIELDS
from stream_detector.features.hashing import hash_text
from stream_detector.features.index import ABSENT, find, new_index
from stream_detector.features.shortening import shortened
from stream_detector.signals.signal import Batch, Event, Finding, Output, Signal
from stream_detector.signals.training_set import TrainingSet
from stream_detector.stored import Stored, Tensor

GAUGE, COUNTER, RESTARTING_COUNTER = range(3)
"""A counter only rises, and is judged by its rate."""
ALERT = 10.0
"""The surprise at which a reading is flagged under the default alert rate."""
LATEST = np.dtype([("value", "f8"), ("time", "f8"), ("usual_gap", "f4"), ("resolution", "f4")])

_FEWEST_READINGS = 10
"""A channel with fewer in history is not learned."""
_FEWEST_RISES, _MOST_RESTARTS = 30, 0.02
_GAP_GAIN = 0.05
_OUTAGE = 10.0
"""In usual gaps. No more time than this is counted between two readings, so a wrong clock does no harm."""
_FIRST_RESOLUTION = 1e-4
"""As a share of the value. It holds until a series has changed."""


class Layout(Stored):
    """A device has a series for each number field, or with `--channel`, for each channel and number field."""

    fields: list[str]
    channel: str | None
    """The field that names the channel."""
    channels: list[str]
    """Its values, for reasons. A model of format 1 has only their hashes."""
    hashes: Tensor
    natures: Tensor
    """Of each series: a gauge or a counter."""

    @property
    def size(self) -> int:
        return len(self.natures)

    @property
    def checksum(self) -> str:
        """Equal for layouts whose series mean the same."""
        described = self.fields, self.hashes.tolist(), self.natures.astype(bool).tolist()
        return f"{zlib.crc32(repr(described).encode()):08x}"

    def series_of(self, channels: Hashes) -> Integers:
        """The series of each number of each event, or -1 in a channel that history lacks."""
        found, width = find(self._index, self.hashes, channels)[:, None], len(self.fields)
        return np.where(found == ABSENT, -1, found * width + np.arange(width))

    def name(self, column: int, channel: str | None) -> str:
        """What a reason calls a series."""
        field = self.fields[column]
        return field if channel is None else channel if len(self.fields) == 1 else f"{channel} {field}"

    @cached_property
    def _index(self) -> Integers:
        return new_index(self.hashes, len(self.hashes))


class Readings(Signal):
    """Prepares each reading for the other signals. It also reports a channel that history lacks.

    Events count in the order in which they arrive. Time only says how far apart they are.
    """

    NOTES = np.dtype(
        [
            ("value", "f8"),  # of a counter, its rate; NaN if there is nothing to judge
            ("cell", "i8"),  # the series' place in a flattened array of state
            ("series", "i4"),
            ("unit", "f4"),  # turns `value` back into the field's own units
            ("seconds", "f4"),  # since the last reading; 1 where there is no time
            ("gaps", "f4"),  # the same, in usual gaps and at least 1
            ("resolution", "f4"),  # about the smallest change that the series makes
            ("arrived", "?"),  # there is a number, and it is no duplicate
            ("repeated", "?"),  # it equals the last one
        ],
        align=True,
    )

    layout: Layout
    series: str
    """The layout's checksum."""

    @classmethod
    def fit(cls, history: TrainingSet) -> Self:
        values, slots = history.sample
        width, channel = len(history.numbers), history.roles.channel
        names = _channels(history, channel) if channel else pl.Series(dtype=pl.String)
        hashes = hash_text(names) if channel else np.ones(1, np.uint64)
        if (count := len(hashes) * width) > MODEL_FIELDS:
            raise UserError(
                f"the history has {count} channels and a model takes {MODEL_FIELDS}; split the topic"
            )
        natures = [
            _nature(column[its], slots[its])
            for its in (np.flatnonzero(values.channels == name) for name in hashes)
            for column in values.numbers.T
        ]
        layout = Layout(
            fields=history.numbers,
            channel=channel,
            channels=[shortened(name) for name in names],
            hashes=hashes,
            natures=np.array(natures, np.int32),
        )
        return cls(layout=layout, series=layout.checksum)

    @property
    def surprise_fields(self) -> list[str]:
        return [self.layout.channel] if self.layout.channel else []

    @property
    def note_columns(self) -> int:
        return len(self.layout.fields)

    @property
    def state(self) -> Tensors:
        return {"latest": np.zeros(self.layout.size, LATEST), "unseen_channels": np.zeros((), np.uint64)}

    def update(self, batch: Batch, state: Tensors, output: Output) -> None:
        values = batch.values
        series = self.layout.series_of(values.channels)
        _update(
            values.numbers,
            values.seconds,
            series,
            batch.slots,
            self.layout.natures,
            state["latest"],
            output.notes,
        )
        if self.layout.channel:
            unseen = np.asarray((series < 0).any(axis=1))
            _report_once(unseen, values.channels, batch.slots, state["unseen_channels"], output.surprises)

    def explain(self, column: int, event: Event, notes: Array, expected: float | None) -> Finding:
        (field,) = self.surprise_fields
        return Finding(event[field], None, f"{field} {event[field]} is unseen in history, and is not judged")


def readings_of(batch: Batch) -> Array:
    """The notes of `Readings`, event by event in one flat array."""
    return batch.outputs[Readings].notes.reshape(-1)


def _channels(history: TrainingSet, field: str) -> pl.Series:
    counts = pl.concat(columns[field].alias("name").value_counts() for columns in history.batches())
    common = counts.drop_nulls().group_by("name").sum().filter(pl.col("count") >= _FEWEST_READINGS)
    if common.is_empty():
        raise UserError(
            f"no channel has {_FEWEST_READINGS} readings; --channel should name the metric's field"
        )
    return common["name"].sort()


def _nature(values: Floats, devices: Integers) -> int:
    """A counter rises often, and seldom falls."""
    present = ~np.isnan(values)
    changes = np.diff(values[present])[np.diff(devices[present]) == 0]
    rises, falls = (changes > 0).sum(), (changes < 0).sum()
    if rises < max(_FEWEST_RISES, len(changes) / 20) or falls > _MOST_RESTARTS * rises:
        return GAUGE
    return RESTARTING_COUNTER if falls else COUNTER


@compiled
def _update(
    numbers: Floats,
    times: Floats,
    series: Integers,
    slots: Integers,
    natures: Integers,
    state: Array,
    notes: Array,
) -> None:
    for row, time in enumerate(times):
        for column in range(numbers.shape[1]):
            reading, at, value = notes[row, column], series[row, column], numbers[row, column]
            reading.value, reading.series, reading.cell = np.nan, at, slots[row] * len(natures) + at
            if at < 0 or np.isnan(value):
                continue
            latest = state[slots[row], at]
            first, elapsed, change = latest.resolution == 0, time - latest.time, value - latest.value
            if first:
                elapsed, change = np.nan, np.nan
                latest.resolution = _FIRST_RESOLUTION * max(abs(value), _FIRST_RESOLUTION)
            elif elapsed == 0 and change == 0:
                continue  # a duplicate

            seconds, gaps = latest.usual_gap or 1.0, 1.0
            if not np.isnan(elapsed):
                usual = latest.usual_gap or abs(elapsed)
                seconds, gaps = min(abs(elapsed), _OUTAGE * usual), max(abs(elapsed) / max(usual, 1e-9), 1.0)
                if elapsed:
                    latest.usual_gap = usual + _GAP_GAIN * min(abs(elapsed) - usual, usual)

            reading.arrived, reading.repeated = True, change == 0
            reading.value, reading.unit, reading.seconds, reading.gaps = value, 1, seconds, gaps
            if natures[at] != GAUGE:
                span = elapsed if latest.usual_gap else 1.0
                restarted = natures[at] == RESTARTING_COUNTER and change * span < 0
                measurable = not restarted and gaps <= _OUTAGE and abs(span) > latest.usual_gap / 4
                reading.value, reading.unit = change / span if measurable else np.nan, span
                reading.resolution = max(_FIRST_RESOLUTION * abs(reading.value), _FIRST_RESOLUTION**2)
            else:
                reading.resolution = latest.resolution
                if abs(change) > 0:  # it rises slowly, so that one large jump is not taken for the resolution
                    latest.resolution = max(min(abs(change), 2 * latest.resolution), 1e-30)
            latest.value, latest.time = value, time


@compiled
def _report_once(
    unseen: Flags, channels: Hashes, slots: Integers, reported: Hashes, surprises: Floats
) -> None:
    """Each device remembers the unseen channels that it has sent in a Bloom filter of 64 bits."""
    for row in np.flatnonzero(unseen):
        bit = np.uint64(1) << (channels[row] % np.uint64(64))
        if not reported[slots[row]] & bit:
            surprises[row, 0] = 2 * ALERT
        reported[slots[row]] |= bit
