"""Replace named fields with a keyed hash, before anything can keep or publish them."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from stream_detector.errors import UserError
from stream_detector.events.batch import Events
from stream_detector.events.names import fold
from stream_detector.events.values import categories


def redact(events: Events, fields: Sequence[str], key: bytes) -> Events:
    """Naming an object redacts all that is in it. A value hashes alike in columns and in originals."""
    if not fields:
        return events

    def originals(rows: Sequence[int]) -> list[dict[str, Any]]:
        found = events.originals(rows)
        places = [place for event in found for place in _places(event, "", fields)]
        texts = pl.Series([_text(holder[at]) for holder, at in places], dtype=pl.String)
        for (holder, at), value in zip(places, hashed(categories(texts), key), strict=True):
            holder[at] = value
        return found

    columns = [column for column in events.columns if is_redacted(column.name, fields)]
    for column in columns:
        if column.dtype != pl.String:
            raise UserError(
                f"{column.name!r} is redacted, so it cannot be measured; train with it --categorical"
            )
    hidden = events.columns.with_columns(hashed(column, key) for column in columns)
    return replace(events, columns=hidden, originals=originals)


def is_redacted(field: str, fields: Iterable[str]) -> bool:
    return (fold(field) + ".").startswith(tuple(fold(name) + "." for name in fields))


def hashed(values: pl.Series, key: bytes) -> pl.Series:
    """Each category as 32 hexadecimal digits of keyed BLAKE2s."""
    keyed = hashlib.blake2s(key=hashlib.sha256(key).digest(), digest_size=16)

    def digest(value: str) -> str:
        state = keyed.copy()
        state.update(value.encode())
        return state.hexdigest()

    digests = [None if value is None else digest(value) for value in values.to_list()]
    return pl.Series(values.name, digests, pl.String)


def fingerprint(key: bytes) -> str:
    """Tells whether two keys are the same. It is slow on purpose, as it is stored where the key is not."""
    return hashlib.pbkdf2_hmac("sha256", key, b"stream-detector redaction", 50_000, 8).hex()


def _places(holder: Any, prefix: str, fields: Sequence[str]) -> Iterator[tuple[Any, Any]]:
    """The object or list, and the key or index in it, of each value to redact."""
    named = isinstance(holder, dict)
    for at, value in holder.items() if named else enumerate(holder):
        name = (f"{prefix}.{at}" if prefix else str(at)) if named else prefix
        if isinstance(value, dict | list):
            yield from _places(value, name, fields)
        elif value is not None and is_redacted(name, fields):
            yield holder, at


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).lower() if isinstance(value, bool) else str(value)
