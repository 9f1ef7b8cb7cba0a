"""The offsets and scales of the devices in history."""

import zlib
from functools import cached_property

import numpy as np

from stream_detector.arrays import Array, Hashes, Integers
from stream_detector.features.index import ABSENT, find, new_index
from stream_detector.signals.sensors.memory import LEVEL
from stream_detector.stored import Stored, Tensor


class Profiles(Stored):
    """They are the model's and not only the state's, so that a retrained model's replace those in use."""

    devices: Tensor
    offsets: Tensor
    scales: Tensor
    readings: Tensor
    """These three have a row per device and a column per series.

    With no readings, a series has no profile.
    """

    @cached_property
    def stamp(self) -> int:
        """Marks the devices that have been given these profiles. Never 0, which marks none."""
        return zlib.crc32(self.scales.tobytes(), zlib.crc32(self.offsets.tobytes())) | 1

    def apply(self, names: Hashes, slots: Integers, devices: Array, traits: Array) -> None:
        slots, first = np.unique(slots, return_index=True)
        found = find(self._index, self.devices, names[first])
        slots, found = slots[found != ABSENT], found[found != ABSENT]
        device, at = np.nonzero(self.readings[found])
        profiled, known = (slots[device], at), (found[device], at)
        series = devices[profiled]
        moved = np.zeros(len(series))
        np.divide(
            self.offsets[known] - series["offset"], series["scale"], out=moved, where=series["scale"] > 0
        )
        shifted = (abs(moved) > traits["spreads"][at, LEVEL]) | (traits["wander"][at] > 0)
        series["event"][shifted] = 0  # what was learned against another offset no longer holds
        series["offset"], series["scale"] = self.offsets[known], self.scales[known]
        series["readings"] = self.readings[known]
        devices[profiled] = series

    @cached_property
    def _index(self) -> Integers:
        return new_index(self.devices, len(self.devices))
