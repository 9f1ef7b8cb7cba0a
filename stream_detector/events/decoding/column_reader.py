"""Parsed events to columns, with no Python call per value. JSON, Avro and dicts all pass through here."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import nanoarrow
import numpy as np
import polars as pl

from stream_detector.arrays import Array, Bytes, Integers
from stream_detector.events import limits
from stream_detector.events.batch import Rejection
from stream_detector.events.decoding import msgpack_columns
from stream_detector.events.decoding.rfc3339 import OTHER_SHAPE, instants
from stream_detector.events.names import fold, loose_names
from stream_detector.events.schema import DTYPES, FieldType, Schema
from stream_detector.events.values.coerce import Block, assemble, convert
from stream_detector.events.values.scalars import needs_no_tidying, nulls
from stream_detector.packed import Packed

TOO_DEEP = Rejection("too_deep", f"nested more than {limits.NESTING} levels deep")
_TOO_MANY = Rejection("too_many_fields", f"more than {limits.EVENT_FIELDS} fields")
_ARROW_TEXT = nanoarrow.c_schema(nanoarrow.large_string())
_FOLDING = np.array([ord(fold(chr(byte)) or "\0") for byte in range(256)], np.uint8)


@dataclass(frozen=True)
class Objects:
    """Events as MessagePack arrays of maps with text keys, of JSON's types. A rejected one is empty."""

    parts: list[bytes]
    count: int
    rejected: dict[int, Rejection]


def unpack(strings: Packed) -> list[Any]:
    """A Python object for each string, empty where it is absent."""
    data = strings.data.view()
    data.flags.writeable = False  # one type for numba, so one compilation
    starts, lengths = strings.starts.astype(np.int64), np.maximum(strings.lengths, 0, dtype=np.int64)
    return msgspec.msgpack.decode(msgpack_columns.gather(data, starts, lengths, True).data, type=list)


class ColumnReader:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._groups = {
            field_type: fields
            for field_type in FieldType
            if (fields := [name for name, its_type in schema.fields.items() if its_type is field_type])
        }
        fields = [field for group in self._groups.values() for field in group]
        self._names = _Names(fields, len(self._groups.get(FieldType.NUMBER, [])))

    def read(self, objects: Objects) -> tuple[pl.DataFrame, dict[int, Rejection]]:
        cells, verdicts = self._names.find(objects)
        blocks, first = [], 0
        for field_type, fields in self._groups.items():
            part = cells.of(first, first + len(fields))
            typed = part.numbers() if field_type is FieldType.NUMBER else part.typed(field_type, self._schema)
            blocks.append(Block(fields, *typed))
            first += len(fields)
        columns, rejected = assemble(blocks, self._schema, objects.count)
        for row in np.flatnonzero(verdicts > msgpack_columns.UNKNOWN_FIELD).tolist():
            rejected[row] = TOO_DEEP if verdicts[row] & msgpack_columns.TOO_DEEP else _TOO_MANY
        return columns, rejected | objects.rejected


class FrameReader:
    """Reads every field that it has met so far, in the type that holds its values."""

    def __init__(self) -> None:
        self._fields: dict[str, None] = {}
        self._names = _Names([], 0)

    def read(self, objects: Objects) -> pl.DataFrame:
        cells, verdicts = self._names.find(objects)
        if len(self._fields) < limits.EVENT_FIELDS and (verdicts == msgpack_columns.UNKNOWN_FIELD).any():
            events = [event for part in objects.parts for event in msgspec.msgpack.decode(part)]
            for row in np.flatnonzero(verdicts == msgpack_columns.UNKNOWN_FIELD).tolist():
                if len(self._fields) < limits.EVENT_FIELDS:
                    self._fields |= dict.fromkeys(_dotted(events[row]))
            self._names = _Names(list(self._fields), 0)
            cells, verdicts = self._names.find(objects)
        columns = [cells.of(slot, slot + 1).raw().alias(field) for slot, field in enumerate(self._fields)]
        return pl.DataFrame(columns)


def _dotted(event: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in event.items():
        if isinstance(value, dict):
            yield from _dotted(value, f"{prefix}{key}.")
        else:
            yield prefix + key


class _Names:
    def __init__(self, fields: Sequence[str], number_slots: int) -> None:
        self._count, self._number_slots = len(fields), number_slots
        size = 4 << len(fields).bit_length()
        self._hashes, self._slots = np.zeros((2, size), np.uint64), np.full((2, size), -1)
        exact = {field: slot for slot, field in enumerate(fields)}
        loose = {name: exact[field] for name, field in loose_names(fields).items()}
        for table, slots in enumerate((exact, loose)):
            for name, slot in slots.items():
                hashed = msgpack_columns.SEED
                for byte in name.encode():
                    hashed = (hashed ^ byte) * msgpack_columns.PRIME % 2**64
                place = hashed % size
                while self._slots[table, place] >= 0:
                    place = (place + 1) % size
                self._hashes[table, place], self._slots[table, place] = hashed, slot

    def find(self, objects: Objects) -> tuple["_Cells", Bytes]:
        data = np.frombuffer(b"".join(objects.parts), np.uint8)
        kinds = np.zeros((self._count, objects.count), np.uint8)
        values = np.empty(kinds.shape, np.int64)
        tables = self._hashes, self._slots, _FOLDING, self._number_slots
        verdicts = msgpack_columns.walk(data, *tables, kinds, values, limits.NESTING, limits.EVENT_FIELDS)
        return _Cells(data, kinds, values), verdicts


@dataclass(frozen=True)
class _Cells:
    data: Bytes
    kinds: Bytes
    values: Array

    def of(self, first: int, last: int) -> "_Cells":
        """Some fields, end to end."""
        return _Cells(self.data, self.kinds[first:last].ravel(), self.values[first:last].ravel())

    def numbers(self) -> tuple[pl.Series, Integers]:
        floats = self.values.view(np.float64)
        others = np.flatnonzero((self.kinds != msgpack_columns.FLOAT) | ~np.isfinite(floats))
        if not len(others):
            return pl.Series(floats), others
        kinds = self.kinds[others]
        texts, unreadable = (
            others[kinds == msgpack_columns.TEXT],
            others[(kinds > msgpack_columns.NULL) & (kinds != msgpack_columns.TEXT)],
        )
        typed, lost = convert(self._series(msgpack_columns.TEXT, texts), FieldType.NUMBER)
        floats[others] = np.nan
        floats[texts] = typed.to_numpy()
        return pl.Series(floats, nan_to_null=True), np.concatenate([unreadable, texts[lost]])

    def typed(self, field_type: FieldType, schema: Schema) -> tuple[pl.Series, Integers]:
        parts = []
        unreadable: list[Integers] = [np.flatnonzero(self.kinds == msgpack_columns.NESTED)]
        for kind, positions in self._by_kind():
            if kind == msgpack_columns.TEXT and field_type is FieldType.TIME:
                micros = instants(self.data, self.values[positions], schema.time_zone == "UTC")
                if (usual := micros != OTHER_SHAPE).any():
                    parts.append((positions[usual], pl.Series(micros[usual])))
                    positions = positions[~usual]
            if kind == msgpack_columns.NESTED or not len(positions):
                continue
            values, tidy = (
                self._texts(positions)
                if kind == msgpack_columns.TEXT
                else (self._series(kind, positions), False)
            )
            if not (tidy and field_type is FieldType.CATEGORY):
                values, lost = convert(values, field_type, schema.time_style)
                unreadable.append(positions[lost])
            parts.append((positions, values))
        return self._merged(parts, DTYPES[field_type]), np.concatenate(unreadable)

    def raw(self) -> pl.Series:
        """Values of one kind keep it. A mixture becomes text, which reads back as the same values."""
        parts = [(positions, self._series(kind, positions)) for kind, positions in self._by_kind()]
        dtypes = {values.dtype for _, values in parts} or {pl.Null()}
        dtype = dtypes.pop() if len(dtypes) == 1 else pl.String()
        return self._merged([(positions, values.cast(dtype)) for positions, values in parts], dtype)

    def _by_kind(self) -> Iterator[tuple[int, Integers]]:
        for kind in range(
            max(self.kinds.min(initial=msgpack_columns.NESTED), msgpack_columns.FLOAT),
            self.kinds.max(initial=0) + 1,
        ):
            if len(positions := np.flatnonzero(self.kinds == kind)):
                yield kind, positions

    def _series(self, kind: int, positions: Integers) -> pl.Series:
        values = self.values[positions]
        match kind:
            case msgpack_columns.TEXT:
                return self._texts(positions)[0]
            case msgpack_columns.NESTED:
                return pl.Series(["[...]"] * len(values))
            case msgpack_columns.BOOLEAN:
                return pl.Series(values != 0)
        return pl.Series(
            values.view(
                {msgpack_columns.FLOAT: "f8", msgpack_columns.INTEGER: "i8", msgpack_columns.UNSIGNED: "u8"}[
                    kind
                ]
            )
        )

    def _texts(self, positions: Integers) -> tuple[pl.Series, bool]:
        """Also tells whether they are sure to be categories as they stand."""
        values = self.values[positions]
        lengths, bounds = values & 0xFFFFFFFF, np.zeros(len(values) + 1, np.int64)
        data = msgpack_columns.gather(self.data, values >> 32, lengths, False)
        np.cumsum(lengths, out=bounds[1:])
        array = nanoarrow.c_array_from_buffers(_ARROW_TEXT, len(values), [None, bounds, data], null_count=0)
        return pl.Series(array), bool(lengths.all()) and needs_no_tidying(data.tobytes())

    def _merged(self, parts: list[tuple[Integers, pl.Series]], dtype: pl.DataType) -> pl.Series:
        if len(parts) == 1 and len(parts[0][1]) == len(self.kinds):
            return parts[0][1]
        merged = nulls(1, dtype)
        sources = np.zeros(len(self.kinds), np.uint32)
        for positions, values in parts:
            sources[positions] = np.arange(len(merged), len(merged) + len(values))
            merged.append(values)
        return merged.gather(sources)
