"""Tell a topic in a format that is not read from a few stray records among good ones."""

from collections.abc import Mapping
from typing import Any

import msgspec

from stream_detector.errors import UserError
from stream_detector.events.batch import Rejection
from stream_detector.events.decoding import wire_format
from stream_detector.packed import Packed

_REFUSED_RUN = 3
_CONVERT = "send JSON, or Avro in the Schema Registry wire format"
_FRAMED = {
    wire_format.NEEDS_REGISTRY: "for Avro, set --schema-registry; Protobuf is not read",
    wire_format.UNKNOWN_SCHEMA: "set --schema-registry to the one that the producers use",
    wire_format.PROTOBUF: _CONVERT,
}
_SIGNATURES = {
    b"Obj\x01": "Avro container files",
    b"\xc3\x01": "Avro single objects",
    b"\x1f\x8b": "gzip files",
    b"\xac\xed": "serialized Java objects",
    b"\x03\x00": "in the AWS Glue wire format",
    b"<": "XML",
}


class UnreadableFormat(UserError):  # noqa: N818
    """The records are in another format. Rejecting each would only copy the topic to the dead letters."""


class FormatWatch:
    """Refuses an unbroken run of records in one foreign format. For use until a record is readable."""

    def __init__(self) -> None:
        self._problem: str | None = None
        self._run = 0

    def check(self, values: Packed, rejected: Mapping[int, Rejection]) -> None:
        for row in range(len(values)):
            problem = _problem(values[row] or b"", rejected[row])
            self._run = 1 + (self._run if problem == self._problem else 0)
            self._problem = problem
            if problem and (rejected[row] is wire_format.PROTOBUF or self._run >= _REFUSED_RUN):
                raise UnreadableFormat(f"the records are {problem}")


def _problem(value: bytes, rejection: Rejection) -> str | None:
    if rejection in _FRAMED:
        return f"{rejection.detail}; {_FRAMED[rejection]}"
    if rejection.reason not in ("not_utf8", "invalid_json"):
        return None
    name = next((name for signature, name in _SIGNATURES.items() if value.startswith(signature)), None)
    name = name or ("MessagePack" if _is_messagepack(value) else "Protobuf" if _is_protobuf(value) else None)
    return name and f"{name}, which is not read; {_CONVERT}"


def _is_messagepack(value: bytes) -> bool:
    try:
        return bool(msgspec.msgpack.decode(value, type=dict[str, Any]))
    except (ValueError, RecursionError):
        return False


def _is_protobuf(value: bytes) -> bool:
    """Protobuf has no signature, but its fields, each a tag and a sized value, end where the record does."""
    at, last = 0, 1
    for _ in range(10_000):
        tag, at = _varint(value, at)
        if tag >> 3 < last or tag & 7 not in (0, 1, 2, 5):
            return False
        last = tag >> 3
        if tag & 7 in (0, 2):
            size, at = _varint(value, at)
        at += size if tag & 7 == 2 else {0: 0, 1: 8, 5: 4}[tag & 7]
        if at >= len(value):
            return at == len(value) and not (value.isascii() and value.decode().isprintable())
    return False


def _varint(value: bytes, at: int) -> tuple[int, int]:
    number = 0
    for index, byte in enumerate(value[at : at + 10]):
        number |= (byte & 0x7F) << 7 * index
        if byte < 0x80:
            return number, at + index + 1
    return 0, len(value) + 1
