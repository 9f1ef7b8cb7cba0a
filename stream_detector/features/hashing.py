"""Hashes of text. Models store them, so they must never change with a library's version."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from stream_detector.arrays import Bytes, Flags, Hashes, Integers
from stream_detector.compiled import compiled
from stream_detector.features.shortening import shortened_column

MISSING = np.uint64(0)
_FNV_BASIS = np.uint64(0xCBF29CE484222325)
_FNV_PRIME = np.uint64(0x100000001B3)
_MIXER = np.uint64(0xBF58476D1CE4E5B9)


def hash_text(column: pl.Series) -> Hashes:
    """FNV-1a of each value's UTF-8, then mixed so that the low bits can index a table."""
    data = np.frombuffer((column.str.join("").item() or "").encode(), np.uint8)
    lengths = column.str.len_bytes()
    hashes = _hash(data, (lengths.fill_null(0) if column.has_nulls() else lengths).to_numpy())
    if column.has_nulls():
        hashes[column.is_null().to_numpy()] = MISSING
    return hashes


def hash_entities(columns: pl.DataFrame, fields: Sequence[str]) -> Hashes:
    """With no fields, all events belong to one entity."""
    hashes = np.zeros(columns.height, np.uint64)
    for field in fields:
        hashes = hashes * _FNV_PRIME + hash_text(columns[field])
    return hashes


def anonymous(entities: Hashes, fields: Sequence[str]) -> Flags:
    """The events that lack every one of the entity's `fields`, such as a guest's. They are unrelated."""
    return np.asarray((entities == MISSING) & bool(fields))


def distinct_hashes(numbers: Integers) -> Hashes:
    """A different hash for each whole number from 0, spread evenly and never `MISSING`."""
    return (numbers.astype(np.uint64) + np.uint64(1)) * _MIXER


def name_entities(columns: pl.DataFrame, fields: Sequence[str]) -> pl.Series:
    """Each event's entity as it is shown, or null if it has none."""
    if not fields:
        return pl.repeat(None, columns.height, dtype=pl.String, eager=True)
    parts = [shortened_column(columns[field]) for field in fields]
    if len(parts) == 1:
        return parts[0]
    joined = pl.concat_str([part.fill_null("") for part in parts], separator="/")
    named = pl.any_horizontal(part.is_not_null() for part in parts)
    return shortened_column(pl.select(pl.when(named).then(joined)).to_series())


@compiled
def _hash(data: Bytes, lengths: Integers) -> Hashes:
    hashes = np.empty(len(lengths), np.uint64)
    start = 0
    for row in range(len(lengths)):
        value = _FNV_BASIS
        for position in range(start, start + lengths[row]):
            value = (value ^ np.uint64(data[position])) * _FNV_PRIME
        start += lengths[row]
        value = (value ^ (value >> np.uint64(30))) * _MIXER
        hashes[row] = value ^ (value >> np.uint64(31))
    return hashes
