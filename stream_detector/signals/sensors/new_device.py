"""A new device's first readings against the fleet, while it has no past of its own."""

from typing import Self

import numpy as np
import polars as pl

from stream_detector.arrays import Array, Floats, Tensors
from stream_detector.compiled import compiled
from stream_detector.signals.sensors.peaks import BLOCK
from stream_detector.signals.sensors.readings import ALERT, Readings, readings_of
from stream_detector.signals.sensors.series_signal import SeriesSignal
from stream_detector.signals.signal import Batch, Event, Finding, Output
from stream_detector.signals.training_set import TrainingSet
from stream_detector.signals.wording import distinct_texts
from stream_detector.stored import Tensor

_MARGIN, _DEVICE_DOUBT = 2.0, 20.0


class NewDevice(SeriesSignal):
    """The limit is `2 * (1 + 20 / devices)` times the furthest that any device went from the fleet's mean."""

    NOTES = np.dtype([("miss", "f8")])

    centres: Tensor
    limits: Tensor

    @classmethod
    def fit(cls, history: TrainingSet) -> Self | None:
        if not history.roles.entity:
            return None
        layout, readings = (
            history.fitted(Readings).layout,
            readings_of(history.replayed(*history.only(Readings))),
        )
        table, value = (
            pl.DataFrame({name: readings[name] for name in ("series", "cell", "value")}),
            pl.col("value"),
        )
        fleet = (
            table.drop_nans()
            .group_by("series")
            .agg(
                centre=value.mean(),
                furthest=(value - value.mean()).abs().max(),
                devices=pl.col("cell").n_unique(),
            )
        )
        centres, furthest, devices = np.zeros((3, layout.size))
        for whole, name in ((centres, "centre"), (furthest, "furthest"), (devices, "devices")):
            whole[fleet["series"].to_numpy()] = fleet[name].to_numpy()
        return cls.with_layout(layout, centres=centres, limits=fleet_limits(furthest, devices))

    @property
    def surprise_fields(self) -> list[str]:
        return self.layout.fields

    @property
    def state(self) -> Tensors:
        return {"readings": np.zeros(self.layout.size, np.uint8)}

    def update(self, batch: Batch, state: Tensors, output: Output) -> None:
        counts, surprises, notes = (
            part.reshape(-1) for part in (state["readings"], output.surprises, output.notes)
        )
        _update(readings_of(batch), self.centres, self.limits, counts, surprises, notes)

    def explain(self, column: int, event: Event, notes: Array, expected: float | None) -> Finding:
        observed = event[self.layout.fields[column]]
        shown, usual = distinct_texts(observed, expected := observed - float(notes["miss"]))
        return Finding(
            observed, expected, f"{self.name(column, event)} {shown}, expected {usual} of a new device"
        )


def fleet_limits(furthest: Floats, devices: Floats) -> Floats:
    """A channel that never varied, such as a setting, says nothing about a new device."""
    return np.where(furthest > 0, _MARGIN * (1 + _DEVICE_DOUBT / devices.clip(min=1)) * furthest, np.inf)


@compiled
def _update(
    readings: Array, centres: Floats, limits: Floats, counts: Array, surprises: Floats, notes: Array
) -> None:
    for at, reading in enumerate(readings):
        if not np.isnan(reading.value) and counts[reading.cell] < BLOCK:
            counts[reading.cell] += 1
            miss = reading.value - centres[reading.series]
            surprises[at], notes[at].miss = (
                min(ALERT * abs(miss) / limits[reading.series], 1e30),
                miss * reading.unit,
            )
