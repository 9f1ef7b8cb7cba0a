"""`--kind sensors`: each reading against its own series, its season and its device's other channels."""

from functools import cached_property

import numpy as np

from stream_detector.arrays import Array, Floats, Hashes, Integers, Tensors
from stream_detector.features.index import ABSENT, find, new_index
from stream_detector.features.values import Values
from stream_detector.features.week import Week
from stream_detector.settings.training import Roles
from stream_detector.signals.sensors.findings import describe
from stream_detector.signals.sensors.judging import judge
from stream_detector.signals.sensors.memory import ARRIVAL, MEASURE, NOTES, READING, SERIES, TRAITS, pack
from stream_detector.signals.sensors.profiles import Profiles
from stream_detector.signals.sensors.receiving import receive
from stream_detector.signals.sensors.tracking import track
from stream_detector.signals.signal import Batch, Event, Finding, Output, Signal
from stream_detector.signals.training_set import TrainingSet
from stream_detector.stored import Tensor

_UNSEEN_SURPRISE = 20.0


class Sensors(Signal):
    """A device has a series for each number field, or with `--channel`, for each channel and number field."""

    NOTES = np.dtype([("reading", "f4", NOTES)])

    series: str
    """Says which series the state has, and which of them are counters."""
    roles: Roles
    numbers: list[str]
    channels: Tensor
    """The hash of each value of the channel field. Without that field, there is one."""
    traits: dict[str, Tensor]
    """The parts of `memory.TRAITS`, with a row per series."""
    seasons: Tensor
    """Rows that divide the week equally, and a column per series. Without seasons, one row of zeros."""
    week: Week
    profiles: Profiles

    @classmethod
    def fit(cls, history: TrainingSet) -> "Sensors":
        from stream_detector.signals.sensors.fitting.recipe import fit_sensors  # only training needs scipy

        return fit_sensors(history)

    @property
    def measure_fields(self) -> list[str]:
        return self.numbers

    @property
    def surprise_fields(self) -> list[str]:
        return [*self.numbers, *filter(None, [self.roles.channel])]

    @property
    def state(self) -> Tensors:
        return {
            "arrivals": np.zeros(len(self._traits) * ARRIVAL.itemsize, np.uint8),
            "series": np.zeros(len(self._traits) * SERIES.itemsize, np.uint8),
            "events": np.zeros((), np.uint32),
            "profiles": np.zeros((), np.uint32),
            "unseen_channels": np.zeros((), np.uint64),
        }

    def update(self, batch: Batch, state: Tensors, output: Output) -> None:
        values, width = batch.values, len(self.numbers)
        notes = np.zeros((len(batch.slots), width, NOTES), np.float32)
        channels = self._channels(values.channels, batch.slots, state, output.surprises)
        readings = self.follow(values, channels, batch.slots, state)
        judge(channels * width, self._traits, readings, output.surprises, notes)
        output.measures[:], output.notes["reading"][:, :width] = notes[:, :, MEASURE], notes

    def follow(self, values: Values, channels: Integers, slots: Integers, state: Tensors) -> Array:
        """A `READING` for each number, with its views. Moves the state on."""
        devices = state["series"].view(SERIES)
        if len(outdated := np.flatnonzero(state["profiles"][slots] != self.profiles.stamp)):
            self.profiles.apply(values.entities[outdated], slots[outdated], devices, self._traits)
            state["profiles"][slots[outdated]] = self.profiles.stamp

        readings, firsts = np.empty(values.numbers.shape, READING), channels * len(self.numbers)
        arrivals = state["arrivals"].view(ARRIVAL)
        receive(slots, firsts, values.seconds, values.numbers, self._traits, arrivals, readings)
        phases = self.week.shares(values.seconds) * len(self.seasons)
        track(slots, firsts, phases, self.seasons, self._traits, devices, state["events"], readings)
        return readings

    def explain(self, column: int, event: Event, notes: Array, expected: float | None) -> Finding:
        field, channel = (
            self.surprise_fields[column],
            event[self.roles.channel] if self.roles.channel else None,
        )
        if column == len(self.numbers):
            return Finding(channel, None, f"{field} {channel} is unseen in history, and is not judged")
        name = field if channel is None else channel if len(self.numbers) == 1 else f"{channel} {field}"
        return describe(name, event[field], notes["reading"], expected)

    def _channels(self, names: Hashes, slots: Integers, state: Tensors, surprises: Floats) -> Integers:
        """Each event's channel, or -1. One that history lacks is a surprise once for each device."""
        if not self.roles.channel:
            return np.zeros(len(slots), np.int32)
        channels = find(self._channel_index, self.channels, names)
        if len(unseen := np.flatnonzero(channels == ABSENT)):
            places = names[unseen] % np.uint64(64)
            _, first = np.unique(slots[unseen] * np.int64(64) + places.astype(np.int64), return_index=True)
            rows, bits = unseen[first], np.uint64(1) << places[first]
            surprises[rows[state["unseen_channels"][slots[rows]] & bits == 0], -1] = _UNSEEN_SURPRISE
            np.bitwise_or.at(state["unseen_channels"], slots[rows], bits)
        return channels

    @cached_property
    def _traits(self) -> Array:
        return pack(self.traits, TRAITS)

    @cached_property
    def _channel_index(self) -> Integers:
        return new_index(self.channels, len(self.channels))


def describe_series(time: str | None, channels: Hashes, natures: Integers) -> str:
    return repr((time, channels.tolist(), natures.astype(bool).tolist()))
