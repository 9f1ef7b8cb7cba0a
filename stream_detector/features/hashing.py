"""Hashes of text. Models store them, so they must never change with a library's version."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from stream_detector.arrays import Flags, Hashes, Integers
from stream_detector.features.shortening import shortened_column
from stream_detector.fnv import FNV_PRIME, fnv1a
from stream_detector.packed import NULL, Packed

MISSING = np.uint64(0)
_MIXER = np.uint64(0xBF58476D1CE4E5B9)
"""An odd multiplier from SplitMix64."""


def hash_text(column: pl.Series) -> Hashes:
    """FNV-1a of each value's UTF-8, then a round of SplitMix64, so that the low bits can index a table."""
    texts = Packed.of_texts(column)
    hashes = fnv1a(texts.data, texts.starts, texts.lengths)
    hashes = (hashes ^ (hashes >> 30)) * _MIXER
    return np.where(texts.lengths == NULL, MISSING, hashes ^ (hashes >> 31))


def hash_entities(columns: pl.DataFrame, fields: Sequence[str]) -> Hashes:
    """With no fields, all events belong to one entity."""
    hashes = np.zeros(columns.height, np.uint64)
    for field in fields:
        hashes = hashes * FNV_PRIME + hash_text(columns[field])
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
