"""Events that can be read many times: files, tables in memory, or a range of a topic."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, Protocol, TypeAlias, runtime_checkable

import msgspec
import numpy as np
import polars as pl

from stream_detector.errors import UserError
from stream_detector.events.batch import Events
from stream_detector.events.decoding.column_reader import FrameReader, ParsedEvents
from stream_detector.events.decoding.decoder import Decoder, RecordParser, as_strict_json, own_fields
from stream_detector.events.decoding.raw_records import KEY, TIMESTAMP, Records
from stream_detector.events.decoding.wire_format import Schemas
from stream_detector.events.files.csv_rows import Chunk
from stream_detector.events.files.event_file import EventFile, require_columns, table_chunks
from stream_detector.events.input_check import InputCheck, identifying_fields
from stream_detector.events.names import match
from stream_detector.events.schema import FieldType, Schema
from stream_detector.events.values.coerce import coerce
from stream_detector.events.values.times import refuse_day_numbers
from stream_detector.packed import Packed
from stream_detector.settings.reading import ReadingSettings

_DICTS_A_BATCH = 10_000


@runtime_checkable
class Source(Protocol):
    def frames(self) -> Iterator[pl.DataFrame]:
        """Raw columns in bounded batches, whose columns and types may differ."""

    def events(self, schema: Schema) -> Iterator[Events]:
        """Every row, in order. Raises `UserError` if a table lacks a needed column, or records lack all."""


PathName: TypeAlias = str | PathLike[str]
Readable: TypeAlias = PathName | Sequence[PathName] | pl.DataFrame | Sequence[Mapping[str, Any]] | Source


def open_source(what: Readable, reading: ReadingSettings | None = None) -> Source:
    if isinstance(what, Source):
        return what
    if isinstance(what, pl.DataFrame):
        return TableSource(lambda: table_chunks(what), "the table")
    if isinstance(what, str | PathLike):
        file = EventFile(Path(what), reading or ReadingSettings())
        if file.is_json:
            return RecordSource(file.records, file=str(what))
        return TableSource(file.chunks, str(what))
    if not isinstance(what, Sequence):
        raise UserError(
            f"cannot read events from a {type(what).__name__}; give a path, a polars table or dicts"
        )
    items: Sequence[Any] = what
    if items and not isinstance(items[0], Mapping):
        return chain([open_source(item, reading) for item in items])
    starts = range(0, len(items), _DICTS_A_BATCH)
    return RecordSource(lambda: (as_records(items[at : at + _DICTS_A_BATCH], at) for at in starts))


def chain(sources: Sequence[Source]) -> Source:
    return sources[0] if len(sources) == 1 else _Chain(sources)


class RecordSource:
    """JSON or Avro records. Each call of `read` starts again from the first."""

    def __init__(
        self, read: Callable[[], Iterable[Records]], schemas: Schemas | None = None, file: str | None = None
    ) -> None:
        self._read, self._schemas, self._file = read, schemas, file
        self._checked_fields: set[frozenset[str]] = set()

    def require_any(self, fields: Collection[str]) -> None:
        """Refuse records in another format, or with other fields, unless some event among them fits."""
        if frozenset(fields) not in self._checked_fields:
            InputCheck(fields, self._schemas).require(self._read(), more_may_come=False)
            self._checked_fields.add(frozenset(fields))

    def frames(self) -> Iterator[pl.DataFrame]:
        self.require_any(())
        parser, reader = RecordParser((), self._schemas), FrameReader()
        for records in self._read():
            parsed = parser.parse(records.values)
            self._refuse_other_encoding(parsed)
            frame = reader.read(parsed)
            present = {KEY: records.keys.lengths >= 0, TIMESTAMP: records.timestamps >= 0}
            own = [name for name, rows in present.items() if rows.any() and name not in frame]
            if frame.width and len(parsed.rejected) < len(records):
                frame = frame.hstack(own_fields(records, own).get_columns())
                # An unreadable record would count as an event that lacks every field.
                yield frame[np.delete(np.arange(len(records)), list(parsed.rejected))]

    def events(self, schema: Schema) -> Iterator[Events]:
        self.require_any(identifying_fields(schema))
        return map(Decoder(schema, self._schemas).decode, self._read())

    def _refuse_other_encoding(self, parsed: ParsedEvents) -> None:
        """A few such records are damage. More mean another encoding, and every accented event lost."""
        undecoded = sum(why.reason == "not_utf8" for why in parsed.rejected.values())
        if self._file and undecoded >= max(3, parsed.count / 100):
            raise UserError(
                f"{self._file} is not UTF-8 text; save JSON as UTF-8, since --encoding is for CSV"
            )


class TableSource:
    def __init__(self, chunks: Callable[[], Iterable[Chunk]], name: str) -> None:
        self._chunks, self._name = chunks, name

    def frames(self) -> Iterator[pl.DataFrame]:
        return (chunk.frame for chunk in self._chunks())

    def events(self, schema: Schema) -> Iterator[Events]:
        needed = [field for field in schema.fields if field not in schema.optional]
        offset = 0
        for chunk in self._chunks():
            frame = chunk.frame
            if offset == 0:
                for field, column in require_columns(needed, chunk, self._name).items():
                    if schema.fields[field] is FieldType.TIME:
                        refuse_day_numbers(frame[column])
            if frame.height:
                columns, rejected = coerce(frame, schema)
                offsets = np.arange(offset, offset + frame.height)
                partitions, originals = np.zeros_like(offsets), partial(_rows, frame)
                yield Events(columns, rejected | chunk.rejected, partitions, offsets, originals)
            offset += frame.height


class _Chain:
    """One stream: the offsets of each source go on from those before it."""

    def __init__(self, sources: Sequence[Source]) -> None:
        self._sources = sources

    def frames(self) -> Iterator[pl.DataFrame]:
        first_spellings: dict[str, None] = {}
        for source in self._sources:
            for frame in source.frames():
                renames = {column: name for name, column in match(first_spellings, frame.columns).items()}
                frame = frame.rename(renames)
                first_spellings |= dict.fromkeys(frame.columns)
                yield frame

    def events(self, schema: Schema) -> Iterator[Events]:
        end = 0
        for source in self._sources:
            first = end
            for events in source.events(schema):
                events = replace(events, offsets=events.offsets + first)
                end = max(end, int(events.offsets.max(initial=-1)) + 1)
                yield events


def _rows(frame: pl.DataFrame, rows: Sequence[int]) -> Any:
    return as_strict_json(frame[np.array(rows, np.int64)].to_dicts())


def as_records(events: Sequence[Mapping[str, Any]], first_offset: int) -> Records:
    """Dicts as JSON records, so that they are read exactly as a topic's events are."""
    return Records.of(Packed.of([_as_json(event) for event in events]), first_offset)


def _as_json(event: Mapping[str, Any]) -> bytes:
    """msgspec is several times faster, but writes null for NaN and Infinity, and refuses broken text."""
    with suppress(UnicodeError):
        if b"null" not in (text := msgspec.json.encode(event, enc_hook=_builtin)):
            return text
    return json.dumps(msgspec.to_builtins(event, enc_hook=_builtin)).encode()


def _builtin(value: Any) -> Any:
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    return dict(value) if isinstance(value, Mapping) else str(value)
