"""A batch's columns as numpy arrays, which compiled code needs."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from stream_detector.arrays import Array, Floats, Hashes
from stream_detector.features.hashing import hash_entities, hash_text
from stream_detector.settings.training import Roles

LARGEST = 1e30
"""Numbers are clipped here, so that state in 32 bits stays finite."""


class Values(NamedTuple):
    """A row per event. A missing number or time is NaN."""

    entities: Hashes
    channels: Hashes
    """All 1 if the model has no channel field."""
    seconds: Floats
    """Since 1970."""
    numbers: Floats
    """A column per number field."""
    categories: Hashes
    """A column per category field."""

    @classmethod
    def of(
        cls, columns: pl.DataFrame, roles: Roles, numbers: Sequence[str], categories: Sequence[str]
    ) -> "Values":
        return cls(
            hash_entities(columns, roles.entity),
            hash_text(columns[roles.channel]) if roles.channel else np.ones(columns.height, np.uint64),
            columns[roles.time].to_numpy() / 1e6 if roles.time else np.full(columns.height, np.nan),
            _number_matrix(columns, numbers),
            _hash_matrix(columns, categories),
        )

    def take(self, rows: Array | slice) -> "Values":
        return Values._make(part[rows] for part in self)


def as_text(column: pl.Series) -> pl.Series:
    return column if column.dtype == pl.String else column.cast(pl.String)


def _number_matrix(columns: pl.DataFrame, fields: Sequence[str]) -> Floats:
    if not fields:
        return np.empty((columns.height, 0))
    numbers = pl.DataFrame([columns.get_column(field) for field in fields]).to_numpy(order="c", writable=True)
    return numbers.clip(-LARGEST, LARGEST, out=numbers)


def _hash_matrix(columns: pl.DataFrame, fields: Sequence[str]) -> Hashes:
    hashes = np.empty((columns.height, len(fields)), np.uint64)
    for position, field in enumerate(fields):
        hashes[:, position] = hash_text(as_text(columns[field]))
    return hashes
