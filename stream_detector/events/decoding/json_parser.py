"""JSON records to objects. Each is parsed alone, so a bad one cannot touch its neighbours."""

import json
import math
import re
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from stream_detector.events.batch import TOO_DEEP, Rejection

Event = dict[str, Any]

_SPARE_KEYS = 256
_MISFIT_SHARE = 0.05
"""The struct learns new keys when more than this share of a batch does not fit it."""
_NEEDS_ESCAPE = re.compile(r'["\\\x00-\x1f]')
_NOT_UTF8 = Rejection("not_utf8", "the record is not UTF-8 text")
_NOT_OBJECT = Rejection("not_object", "the record is not an object")


class JsonParser:
    """Parses into a struct of the keys met lately, which takes 40% less time than making dicts.

    The struct is only a cache: a record that does not fit it is read as a dict, to the same values.
    """

    def __init__(self, fields: Iterable[str]) -> None:
        self._keys = list(dict.fromkeys(field.split(".")[0] for field in fields))
        self._most_keys = 2 * len(self._keys) + _SPARE_KEYS
        self._learn([])

    def parse_all(
        self, values: list[bytes], otherwise: Callable[[bytes], Event | Rejection]
    ) -> tuple[list[Any], dict[int, Rejection]]:
        """An object per value, empty where it is rejected. `otherwise` reads what does not fit."""
        events: list[Any] = []
        rejected: dict[int, Rejection] = {}
        misfit: Event = {}
        remaining, misfits = iter(values), 0
        while len(events) < len(values):
            try:
                events.extend(map(self._decode, remaining))  # keeps what came before a failure
            except (ValueError, RecursionError) as error:
                event = otherwise(values[len(events)])
                if isinstance(event, Rejection):
                    rejected[len(events)], event = event, {}
                elif isinstance(error, msgspec.ValidationError):
                    misfit, misfits = event, misfits + 1
                events.append(event)
        too_many_misfits = misfits > len(values) * _MISFIT_SHARE
        if too_many_misfits and len(misfit) <= self._most_keys and set(_plain(misfit)) - set(self._keys):
            self._learn(misfit)
        return events, rejected

    def _learn(self, keys: Iterable[str]) -> None:
        """msgspec is fastest when keys come in the struct's order, so the newest event's go first."""
        self._keys = list(dict.fromkeys(_plain([*keys, *self._keys])))[: self._most_keys]
        names = {f"field{at}": key for at, key in enumerate(self._keys)}
        members = [(name, Any, msgspec.UNSET) for name in names]
        struct = msgspec.defstruct("Event", members, rename=names, forbid_unknown_fields=True, gc=False)
        self._decode = msgspec.json.Decoder(struct).decode


def _plain(keys: Iterable[str]) -> list[str]:
    """Those that a struct can have."""
    return [key for key in keys if not _NEEDS_ESCAPE.search(key)]


def parse(value: bytes) -> Event | Rejection:
    try:
        event = msgspec.json.decode(value)
    except (ValueError, RecursionError):
        return parse_leniently(value)
    return event if isinstance(event, dict) else _NOT_OBJECT


def parse_leniently(value: bytes) -> Event | Rejection:
    """Keeps NaN, Infinity and huge numbers as text, so that only a field that needs them can fail."""
    try:
        text = value.decode("utf-8-sig")
        if not text.strip():
            return Rejection("empty", "the record is empty")
        event = _LENIENT.decode(text)
        msgspec.msgpack.encode(event)  # fails on half a surrogate pair
    except UnicodeError:
        return _NOT_UTF8
    except RecursionError:
        return TOO_DEEP
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and text.lstrip().startswith("{"):
            return Rejection("trailing_data", f"more follows the object, from character {error.pos}")
        return Rejection("invalid_json", f"the record is not JSON, from character {error.pos}")
    return event if isinstance(event, dict) else _NOT_OBJECT


_LENIENT = json.JSONDecoder(
    parse_constant=str,
    parse_int=lambda digits: int(digits) if len(digits) < 19 else digits,
    parse_float=lambda digits: float(digits) if math.isfinite(float(digits)) else digits,
)
