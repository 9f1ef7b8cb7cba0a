"""The long gaps that are normal for a device that reports by exception."""

from collections.abc import Iterable
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from stream_detector.arrays import Floats, Hashes, Integers
from stream_detector.features.hashing import hash_entities
from stream_detector.features.index import find, new_index
from stream_detector.settings.training import Roles
from stream_detector.stored import Stored, Tensor

_LONG = 4
"""Times a device's median gap."""
_LEAST_SHARE = 0.25
"""Of a device's time that long gaps must fill. Less is taken for outages, or for faults that were left
out."""


class Rhythms(Stored):
    devices: Tensor
    gaps: Tensor
    """In seconds: each device's second longest, since the longest may be an outage, or 0 if it reports
    regularly. The last is their median, for devices that history lacks."""

    @classmethod
    def fit(cls, batches: Iterable[pl.DataFrame], roles: Roles) -> Self | None:
        if roles.kind != "sensors" or not roles.time:
            return None
        times = pl.concat(
            pl.DataFrame({"device": hash_entities(columns, roles.entity), "time": columns[roles.time]})
            for columns in batches
        )
        gaps = pl.col("time").drop_nulls().diff().drop_nulls() / 1e6
        long = gaps.filter(gaps > _LONG * gaps.median()).sort(descending=True).slice(1)
        usual = pl.when(long.sum() > _LEAST_SHARE * gaps.sum()).then(long.max()).otherwise(0.0)
        table = times.group_by("device").agg(gap=usual).sort("device")
        own = table["gap"].to_numpy()
        return cls(devices=table["device"].to_numpy(writable=True), gaps=np.append(own, np.median(own)))

    def of(self, devices: Hashes) -> Floats:
        gaps: Floats = self.gaps[find(self._index, self.devices, devices)]
        return gaps

    @cached_property
    def _index(self) -> Integers:
        return new_index(self.devices, len(self.devices))
