"""What the simulated cards and devices have in common."""

import zlib
from collections.abc import Iterator
from typing import Protocol

import numpy as np
import polars as pl

DAY = 86_400


class Population(Protocol):
    """Times are seconds since 1970. The population is the same for every seed; only its events differ."""

    def span(self, events: int) -> float:
        """The seconds within which this many events happen."""

    def batches(self, start: float, anomalies: float, random: np.random.Generator) -> Iterator[pl.DataFrame]:
        """Events without end, in order of `time`, with an `anomaly_kind` that is null for normal ones."""


def trait(name: str) -> np.random.Generator:
    """A generator for each trait, so that entity 17 is the same in a population of any size."""
    return np.random.default_rng(zlib.crc32(name.encode()))


def numbered(prefix: str, numbers: object) -> pl.Series:
    return prefix + pl.Series(np.asarray(numbers)).cast(pl.String)
