"""Replace named fields with a keyed hash, before anything can keep or publish them.

Any other value of the same event that holds one of theirs is replaced, whole, by its own hash. That is done
at once in the columns that a model reads. `Events.conceal` does it later for the values that an alert shows.
"""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import polars as pl

from stream_detector.arrays import Integers
from stream_detector.errors import UserError
from stream_detector.events.batch import Events
from stream_detector.events.names import fold
from stream_detector.events.privacy.recurrences import holds, holds_any, patterns, searchable
from stream_detector.events.schema import Schema
from stream_detector.events.values.scalars import categories


def redact(events: Events, fields: Sequence[str], key: bytes, trained: Schema | None = None) -> Events:
    """Naming an object redacts all that is in it. A value hashes alike in columns and in originals.

    `trained` is the schema of the model that will score the events, if there is one yet.
    """
    if not fields:
        return events
    in_originals = _Originals(fields, key, events.columns.columns)

    def originals(rows: Sequence[int]) -> list[dict[str, Any]]:
        found = events.originals(rows)
        return in_originals.hidden(found, found)

    def conceal(rows: Sequence[int], values: list[list[Any]]) -> list[list[Any]]:
        return in_originals.hidden(values, events.originals(rows))

    columns = _redacted_columns(events.columns, fields, key, trained)
    return replace(events, columns=columns, originals=originals, conceal=conceal)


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


def _redacted_columns(
    columns: pl.DataFrame, fields: Sequence[str], key: bytes, trained: Schema | None
) -> pl.DataFrame:
    named = [name for name in columns.columns if is_redacted(name, fields)]
    for name in named:
        if columns[name].dtype != pl.String:
            raise UserError(f"{name!r} is redacted, so it cannot be measured; train with it --categorical")
    texts = [name for name, dtype in columns.schema.items() if dtype == pl.String and name not in named]
    hidden = {name: hashed(columns[name], key) for name in named}
    for name in named:
        # Hashing copies that training kept would change scores. `conceal` hides those in alerts.
        as_learned = trained is None or name in trained.redacted
        searched = [text for text in texts if as_learned or (trained and text in trained.optional)]
        for text, rows in _recurrences(columns, name, searched):
            digests = hashed(columns[text][rows], key)
            hidden[text] = hidden.get(text, columns[text]).clone().scatter(rows, digests)
    return columns.with_columns(hidden.values())


def _recurrences(columns: pl.DataFrame, name: str, searched: list[str]) -> Iterator[tuple[str, Integers]]:
    """Each of the searched columns that holds this column's value, and in which rows."""
    if not searched or columns.is_empty():
        return
    found = holds(pl.concat(columns[searched].get_columns()), columns[name])
    positions, rows = np.divmod(found, columns.height)
    for position in np.unique(positions).tolist():
        yield searched[position], rows[positions == position]


class _Originals:
    """Redaction of whole events, which have more fields than a model reads, and lists too."""

    def __init__(self, fields: Sequence[str], key: bytes, columns: Sequence[str]) -> None:
        self._key, self._names = key, [*fields, *columns]
        self._is_named: Callable[[str], bool] = cache(lambda name: is_redacted(name, fields))

    def hidden(self, values: list[Any], events: list[dict[str, Any]]) -> list[Any]:
        """Each value, hashed wherever it holds a redacted value of the event in the same position."""
        secrets = [{text for name, text in _leaves(event) if self._is_named(name)} for event in events]
        candidates = [{*_keys(value), *(text for _, text in _leaves(value))} for value in values]
        sought = _for_each(secrets, lambda texts: patterns(categories(texts)))
        searched = _for_each(candidates, lambda texts: searchable(texts.str.normalize("NFKC")))
        recurring = []
        for texts, haystack, needles in zip(candidates, searched, sought, strict=True):
            found = holds_any(haystack, needles)
            recurring.append({text for text, is_found in zip(texts, found, strict=True) if is_found})

        plain = pl.Series(list(set[str]().union(*secrets, *recurring)), dtype=pl.String)
        digests = dict(zip(plain, hashed(categories(plain), self._key), strict=True))
        return [
            self._replaced(value, "", its_texts, digests)
            for value, its_texts in zip(values, recurring, strict=True)
        ]

    @cached_property
    def _known_keys(self) -> set[str]:
        """The names of the model's fields are no secret, even where a redacted value is the same word."""
        return {fold(part) for name in self._names for part in (name, *name.split("."))}

    def _replaced(self, value: Any, name: str, recurring: set[str], digests: dict[str, str | None]) -> Any:
        if isinstance(value, list):
            return [self._replaced(item, name, recurring, digests) for item in value]
        if isinstance(value, dict):
            result = {}
            for key, item in value.items():
                shown = digests[key] if key in recurring and fold(key) not in self._known_keys else key
                result[shown] = self._replaced(item, _dotted(name, key), recurring, digests)
            return result
        if value is not None and (self._is_named(name) or _text(value) in recurring):
            return digests[_text(value)]
        return value


def _for_each(groups: list[set[str]], function: Callable[[pl.Series], pl.Series]) -> list[list[Any]]:
    """The function's result for each group of texts, from one call on them all."""
    results = function(pl.Series([text for group in groups for text in group], dtype=pl.String)).to_list()
    return [results[start:end] for start, end in pairwise([0, *accumulate(map(len, groups))])]


def _leaves(value: Any, name: str = "") -> Iterator[tuple[str, str]]:
    """The dotted name and the text of each single value. The items of a list share its name."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _leaves(item, _dotted(name, key))
    elif isinstance(value, list):
        for item in value:
            yield from _leaves(item, name)
    elif value is not None:
        yield name, _text(value)


def _keys(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        yield from _keys(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _keys(item)


def _dotted(name: str, key: str) -> str:
    return f"{name}.{key}" if name else key


def _text(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return str(value).lower() if isinstance(value, bool) else str(value)
