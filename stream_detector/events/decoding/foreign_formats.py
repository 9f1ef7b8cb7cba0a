"""Naming the format of a record that is not JSON or Avro."""

from typing import Any

import msgspec

from stream_detector.events.batch import Rejection
from stream_detector.events.decoding import wire_format

_CONVERT = "send JSON, or Avro in the Schema Registry wire format"
_FRAMED = {
    wire_format.NEEDS_REGISTRY: "for Avro, set --schema-registry; Protobuf is not read",
    wire_format.UNKNOWN_SCHEMA: "set --schema-registry to the one that the producers use",
    wire_format.PROTOBUF: _CONVERT,
    wire_format.UNREADABLE_SCHEMA: "register it with the types that it refers to",
}
_SIGNATURES = {
    b"Obj\x01": "Avro container files",
    b"\xc3\x01": "Avro single objects",
    b"\x1f\x8b": "gzip files",
    b"\xac\xed": "serialized Java objects",
    b"\x03\x00": "in the AWS Glue wire format",
    b"<": "XML",
}


def foreign_format(value: bytes, rejection: Rejection) -> str | None:
    """The format and the cure, or None if the record is only damaged."""
    if rejection in _FRAMED:
        return f"{rejection.detail}; {_FRAMED[rejection]}"
    if rejection.reason not in ("not_utf8", "invalid_json"):
        return None
    names = [name for signature, name in _SIGNATURES.items() if value.startswith(signature)]
    names += ["MessagePack"] if _is_messagepack(value) else []
    names += ["Protobuf"] if _is_protobuf(value) else []
    return f"{names[0]}, which is not read; {_CONVERT}" if names else None


def _is_messagepack(value: bytes) -> bool:
    try:
        return bool(msgspec.msgpack.decode(value, type=dict[str, Any]))
    except (ValueError, RecursionError):
        return False


def _is_protobuf(value: bytes) -> bool:
    """Protobuf has no signature. So the bytes must parse as fields in rising order, and not be plain text."""
    from google.protobuf import empty_pb2, message, unknown_fields  # only such records pay for the import

    try:
        fields = unknown_fields.UnknownFieldSet(empty_pb2.Empty.FromString(value))
    except message.DecodeError:
        return False
    numbers = [field.field_number for field in fields]
    return numbers == sorted(numbers) and not (value.isascii() and value.decode().isprintable())
