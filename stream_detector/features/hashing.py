"""Hashes of text. Models store them, so they must never change with a library's version."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from stream_detector.arrays import Bytes, Hashes, Integers
from stream_detector.compiled import compiled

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


def name_entities(columns: pl.DataFrame, fields: Sequence[str]) -> pl.Series:
    if not fields:
        return pl.repeat(None, columns.height, dtype=pl.String, eager=True)
    if len(fields) == 1:
        return columns[fields[0]]
    return columns.select(pl.concat_str([columns[field].fill_null("") for field in fields], separator="/"))[
        :, 0
    ]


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
