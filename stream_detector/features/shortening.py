"""Limit the length of text that is stored or published. Scores always depend on the whole text."""

import hashlib

import polars as pl

TEXT_BYTES = 512


def shortened(text: str, limit: int = TEXT_BYTES) -> str:
    """A text over `limit` bytes is cut, and ends in a hash of the whole to keep it distinct."""
    data = text.encode()
    if len(data) <= limit:
        return text
    ending = "…" + hashlib.sha256(data).hexdigest()[:16]
    return data[: limit - len(ending.encode())].decode(errors="ignore") + ending


def shortened_column(column: pl.Series, limit: int = TEXT_BYTES) -> pl.Series:
    if column.dtype != pl.String or not (column.str.len_bytes() > limit).any():
        return column
    return column.map_elements(lambda text: shortened(text, limit), pl.String)


def shortened_columns(columns: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame([shortened_column(column) for column in columns])
