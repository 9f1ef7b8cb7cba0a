"""Readings as z-scores of their own device, so that one model can relate the channels of unlike devices."""

import zlib
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from stream_detector.arrays import Array, Floats, Integers, Tensors
from stream_detector.compiled import compiled
from stream_detector.features.index import find, new_index
from stream_detector.signals.sensors.readings import Readings, readings_of
from stream_detector.signals.sensors.series_signal import SeriesSignal
from stream_detector.signals.signal import Batch, Output
from stream_detector.signals.training_set import TrainingSet
from stream_detector.stored import Tensor

OFFSET = np.dtype([("mean", "f8"), ("readings", "u2")])
_FEWEST_READINGS, SETTLED_READINGS = 100, 1000
_SWING_SIZE = 0.8
"""In standard deviations. A swing is a move from this far on one side of the mean to the other."""
_SWING_DOUBT, _MOST_DOUBT = 20, 8


class Scaling(SeriesSignal):
    """Gives the autoencoder `(reading - offset) / scale`.

    A device of history keeps the mean and standard deviation that it had there. Any other gets the typical
    scale, and the mean of its first thousand readings. A channel that made few swings in history would seem
    related to any other slow one (spurious regression), so its scale is widened by `1 + (20 / swings) ** 2`.
    """

    devices: Tensor
    offsets: Tensor
    scales: Tensor
    """A row per device and a column per series. The last row is for other devices. NaN is an unknown
    offset."""

    @classmethod
    def fit(cls, history: TrainingSet) -> Self:
        layout, batch = history.fitted(Readings).layout, history.replayed(*history.only(Readings))
        readings, value = readings_of(batch), pl.col("value")
        table = pl.DataFrame({"cell": readings["cell"], "value": readings["value"]}).drop_nans()
        z_scores = (value - value.mean()) / value.std()
        sides = z_scores.filter(z_scores.abs().fill_nan(0) > _SWING_SIZE).sign()
        cells = table.group_by("cell").agg(
            pl.len(), mean=value.mean(), scale=value.std(), swings=sides.rle_id().max() + 1
        )

        devices = batch.values.entities[np.unique(batch.slots, return_index=True)[1]]
        counts, offsets, scales, swings = np.zeros((4, len(devices) + 1, layout.size))
        for whole, name in ((counts, "len"), (offsets, "mean"), (scales, "scale"), (swings, "swings")):
            whole.reshape(-1)[cells["cell"].to_numpy()] = cells[name].fill_null(0).to_numpy()
        varies = scales > 1e-9 * abs(offsets)
        typical = [
            np.median(own[its]) if its.any() else np.inf for own, its in zip(scales.T, varies.T, strict=True)
        ]
        known = counts >= np.minimum(_FEWEST_READINGS, counts.max(axis=0).clip(min=1))
        widening = 1 + np.minimum(_SWING_DOUBT / swings.sum(axis=0).clip(min=1), _MOST_DOUBT) ** 2
        scales = (np.where(known & varies, scales, typical) * widening).clip(max=1e30)
        return cls.with_layout(
            layout,
            devices=devices,
            offsets=np.where(known, offsets, np.nan),
            scales=scales.astype(np.float32),
        )

    @property
    def checksum(self) -> str:
        """State that rests on these z-scores holds only for a model with the same."""
        return f"{zlib.crc32(self.scales.tobytes(), zlib.crc32(self.offsets.tobytes())):08x}"

    @property
    def measure_fields(self) -> list[str]:
        return self.layout.fields

    @property
    def note_columns(self) -> int:
        return 0

    @property
    def state(self) -> Tensors:
        return {"offsets": np.zeros(self.layout.size, OFFSET)}

    def update(self, batch: Batch, state: Tensors, output: Output) -> None:
        devices = np.repeat(find(self._index, self.devices, batch.values.entities), len(self.layout.fields))
        scales = batch.derived["scales"] = np.ones(len(devices))
        z_scores = output.measures.reshape(-1)
        _update(
            readings_of(batch),
            devices,
            self.offsets,
            self.scales,
            state["offsets"].reshape(-1),
            z_scores,
            scales,
        )

    @cached_property
    def _index(self) -> Integers:
        return new_index(self.devices, len(self.devices))


@compiled
def _update(
    readings: Array,
    devices: Integers,
    offsets: Floats,
    scales: Floats,
    learned: Array,
    z_scores: Floats,
    used: Floats,
) -> None:
    for at, device in enumerate(devices):  # a device that history lacks is -1, and so gets the last row
        reading, z_scores[at] = readings[at], np.nan
        if np.isnan(reading.value):
            continue
        offset, used[at] = offsets[device, reading.series], scales[device, reading.series]
        if np.isnan(offset):
            own = learned[reading.cell]
            if own.readings < SETTLED_READINGS:
                own.readings += 1
                own.mean += (reading.value - own.mean) / own.readings
            offset = own.mean
        z_scores[at] = min(max((reading.value - offset) / used[at], -1e9), 1e9)
