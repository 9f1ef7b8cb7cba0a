"""What the simulated cards and devices have in common. Their traits are the same for every seed."""

import zlib

import numpy as np
import polars as pl

DAY = 86_400


def trait(name: str) -> np.random.Generator:
    """A random generator for each trait, so that entity 17 is the same in a population of any size."""
    return np.random.default_rng(zlib.crc32(name.encode()))


def numbered(prefix: str, numbers: object) -> pl.Series:
    return prefix + pl.Series(np.asarray(numbers)).cast(pl.String)
