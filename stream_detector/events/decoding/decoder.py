"""Records of JSON or Avro to typed columns."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

import msgspec
import numpy as np
import polars as pl

from stream_detector.events import limits
from stream_detector.events.batch import TOO_DEEP, TOO_LARGE, Events, Rejection
from stream_detector.events.decoding.column_reader import ColumnReader, ParsedEvents
from stream_detector.events.decoding.json_parser import Event, JsonParser, parse, parse_leniently
from stream_detector.events.decoding.msgpack_columns import unpack
from stream_detector.events.decoding.raw_records import KEY, TIMESTAMP, Records
from stream_detector.events.decoding.wire_format import FramedParser, Schemas, is_framed
from stream_detector.events.schema import FieldType, Schema
from stream_detector.events.values.coerce import coerce, text_of
from stream_detector.packed import NULL, Packed

_BYTES_IN_CACHE = 256 << 10
"""Records are parsed and packed this much at a time, so that their objects stay in the CPU's cache."""


class Decoder:
    def __init__(self, schema: Schema, schemas: Schemas | None = None) -> None:
        self._parser = RecordParser(schema.fields, schemas)
        self._reader = ColumnReader(schema)
        own = {field: schema.fields[field] for field in (KEY, TIMESTAMP) if field in schema.fields}
        self._own = Schema(fields=own, time_zone=schema.time_zone)

    def decode(self, records: Records) -> Events:
        """Raises only what `schemas` does, after which the records can be tried again."""
        columns, rejected = self._reader.read(self._parser.parse(records.values))
        if self._own.fields:
            own, unreadable = coerce(own_fields(records, self._own.fields), self._own)
            if unreadable:  # that matters only where the event has no field of the same name
                needed = columns.select(pl.any_horizontal(pl.col(own.columns).is_null())).to_series()
                rejected = {row: why for row, why in unreadable.items() if needed[row]} | rejected
            columns = columns.with_columns(columns[field.name].fill_null(field) for field in own)

        def originals(rows: Sequence[int]) -> list[Event]:
            return list(map(self._parser.original, unpack(records.values.take(np.array(rows, int)))))

        return Events(columns, rejected, records.partitions, records.offsets, originals)

    def warm_up(self) -> None:
        """Load the compiled code, which the first poll would otherwise wait for."""
        Decoder(Schema(fields={"at": FieldType.TIME})).decode(Records.of(Packed.of([b'{"at": ""}'])))


def own_fields(records: Records, fields: Collection[str]) -> pl.DataFrame:
    """Those of the record's key and timestamp that are among `fields`."""
    columns = []
    if KEY in fields:
        keys = pl.Series(KEY, [text_of(key) for key in unpack(records.keys)], pl.String)
        columns.append(keys.scatter(np.flatnonzero(records.keys.lengths == NULL), None))
    if TIMESTAMP in fields:
        stamps = pl.Series(TIMESTAMP, records.timestamps, pl.Int64)
        columns.append(stamps.set(stamps < 0, None).cast(pl.Datetime("ms", "UTC")))
    return pl.DataFrame(columns)


class RecordParser:
    def __init__(self, fields: Collection[str], schemas: Schemas | None) -> None:
        """It reads all fields. Knowing the wanted ones makes it faster, and picks among Avro's aliases."""
        self._json, self._framed = JsonParser(fields), FramedParser(schemas, fields)

    def parse(self, packed: Packed) -> ParsedEvents:
        oversized = packed.lengths > limits.RECORD_BYTES
        values = Packed(packed.data, packed.starts, np.where(oversized, 0, packed.lengths))
        parts = []
        rejected: dict[int, Rejection] = {}
        step = max(_BYTES_IN_CACHE * len(values) // (int(values.lengths.sum()) or 1), 1)
        for first in range(0, len(values), step):
            events, failed = self._parse_all(unpack(values.take(slice(first, first + step))))
            parts.append(_pack(events, failed))
            rejected |= {first + row: why for row, why in failed.items()}
        rejected |= dict.fromkeys(np.flatnonzero(oversized).tolist(), TOO_LARGE)
        return ParsedEvents(parts, len(values), rejected)

    def original(self, value: bytes) -> Event:
        event = self._parse_one(value)
        if isinstance(event, Rejection):
            return {}
        return as_strict_json(event) if is_framed(value) else event

    def _parse_all(self, values: list[bytes]) -> tuple[list[Any], dict[int, Rejection]]:
        if not is_framed(values[0]):
            return self._json.parse_all(values, self._parse_one)
        # The rest are likely framed too, and slow to fail as JSON.
        events = list(map(self._parse_one, values))
        rejected = {row: event for row, event in enumerate(events) if isinstance(event, Rejection)}
        return [{} if row in rejected else event for row, event in enumerate(events)], rejected

    def _parse_one(self, value: bytes) -> Event | Rejection:
        return self._framed.parse(value) if is_framed(value) else parse(value)


def as_strict_json(event: Any) -> Any:
    """The same in values that strict JSON can hold: times as text, and NaN as null."""
    return msgspec.json.decode(msgspec.json.encode(event))


def _pack(events: list[Any], rejected: dict[int, Rejection]) -> bytes:
    """The events in MessagePack. Those that it cannot hold are added to `rejected`."""
    with suppress(OverflowError, RecursionError):
        return msgspec.msgpack.encode(events)
    parts = []
    for row, event in enumerate(events):
        if isinstance(part := _pack_one(event), Rejection):
            rejected[row], part = part, msgspec.msgpack.encode({})
        parts.append(msgspec.Raw(part))
    return msgspec.msgpack.encode(parts)


def _pack_one(event: Any) -> bytes | Rejection:
    try:
        with suppress(OverflowError):
            return msgspec.msgpack.encode(event)
        event = parse_leniently(msgspec.json.encode(event))  # whole numbers past 64 bits become text
        return event if isinstance(event, Rejection) else msgspec.msgpack.encode(event)
    except RecursionError:
        return TOO_DEEP
