"""The Schema Registry wire format: a zero byte, a schema id of four bytes, then the event."""

import io
import json
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

import msgspec

from stream_detector.events.batch import TOO_DEEP, Rejection
from stream_detector.events.decoding.json_parser import Event, parse

HEADER_BYTES = 5
Schemas = Callable[[int], str]
"""A schema's text by registry id. It raises `KeyError` for an id that the registry does not have."""

NEEDS_REGISTRY = Rejection(
    "unreadable_format", "Avro or Protobuf in the Schema Registry wire format, and no registry is set"
)
UNKNOWN_SCHEMA = Rejection("unknown_schema", "framed with a schema id that the registry does not have")
PROTOBUF = Rejection("unreadable_format", "Protobuf in the Schema Registry wire format")
UNREADABLE_SCHEMA = Rejection("unreadable_format", "framed with a schema that cannot be read as Avro")
_INVALID = Rejection("invalid_avro", "the record does not fit the schema that it names")
_BodyParser = Callable[[bytes], Event | Rejection]


def is_framed(value: bytes) -> bool:
    return len(value) >= HEADER_BYTES and value[0] == 0


class FramedParser:
    """Reads each record with its writer's schema and leaves the fields to be matched by name."""

    def __init__(self, schemas: Schemas | None, fields: Collection[str]) -> None:
        self._schemas = schemas
        self._wanted = {field.split(".")[0] for field in fields}
        self._parsers: dict[bytes, _BodyParser] = {}

    def parse(self, value: bytes) -> Event | Rejection:
        header, body = value[:HEADER_BYTES], value[HEADER_BYTES:]
        if self._schemas is None:
            return event if isinstance(event := parse(body), dict) else NEEDS_REGISTRY
        if header not in self._parsers:
            try:
                text = self._schemas(int.from_bytes(header))
            except KeyError:
                return UNKNOWN_SCHEMA
            self._parsers[header] = self._parser_for(text)
        return self._parsers[header](body)

    def _parser_for(self, text: str) -> _BodyParser:
        import fastavro  # only Avro topics pay for the import

        try:
            schema = json.loads(text)
        except ValueError:
            return lambda _: PROTOBUF
        if isinstance(schema, dict) and schema.get("type", "object") == "object":
            return parse  # JSON Schema, whose events are plain JSON
        try:
            parsed = fastavro.parse_schema(schema)
        except Exception:  # fastavro has no one error for a bad schema
            return lambda _: UNREADABLE_SCHEMA
        fields = schema.get("fields", []) if isinstance(schema, dict) else []
        unknown = [field for field in fields if field["name"] not in self._wanted]
        aliases = [(field["name"], alias) for field in unknown for alias in field.get("aliases", [])]
        renamed = {name: alias for name, alias in aliases if alias in self._wanted}
        return partial(_parse_avro, lambda stream: fastavro.schemaless_reader(stream, parsed, None), renamed)


def _parse_avro(read: Callable[[io.BytesIO], Any], renamed: dict[str, str], body: bytes) -> Event | Rejection:
    """`renamed` has the fields that the model knows by one of their aliases."""
    stream = io.BytesIO(body)
    try:
        event = msgspec.to_builtins(read(stream))
    except RecursionError:
        return TOO_DEEP
    except Exception:  # fastavro lets out whatever the damaged bytes lead to
        return _INVALID
    if stream.tell() != len(body):
        return _INVALID
    if not isinstance(event, dict):
        return Rejection("not_object", "the Avro value is not a record")
    for name, alias in renamed.items():
        event[alias] = event.pop(name)
    return event
