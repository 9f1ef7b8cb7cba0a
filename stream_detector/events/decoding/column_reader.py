"""Parsed events to columns, with no Python call per value. JSON, Avro and dicts all pass through here."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import nanoarrow
import numpy as np
import polars as pl

from stream_detector.arrays import Array, Bytes, Flags, Integers
from stream_detector.events import limits
from stream_detector.events.batch import TOO_DEEP, TOO_MANY_FIELDS, Rejection
from stream_detector.events.decoding import msgpack_columns
from stream_detector.events.decoding.msgpack_columns import BOOLEAN, FLOAT, INTEGER, NESTED, TEXT, UNSIGNED
from stream_detector.events.decoding.rfc3339 import OTHER_SHAPE, instants
from stream_detector.events.schema import FieldType, Schema, TimeStyle
from stream_detector.events.values.coerce import Block, assemble, convert
from stream_detector.events.values.scalars import needs_no_tidying, nulls

_ARROW_TEXT = nanoarrow.c_schema(nanoarrow.large_string())
_NUMPY_TYPES = {FLOAT: np.float64, INTEGER: np.int64, UNSIGNED: np.uint64}


@dataclass(frozen=True)
class ParsedEvents:
    """Events as MessagePack arrays of maps with text keys, of JSON's types. A rejected one is empty."""

    parts: list[bytes]
    count: int
    rejected: dict[int, Rejection]


class ColumnReader:
    """Reads a schema's fields, in its types."""

    def __init__(self, schema: Schema) -> None:
        self._schema = schema
        self._fields_by_type: dict[FieldType, list[str]] = {}
        for field, field_type in schema.fields.items():
            self._fields_by_type.setdefault(field_type, []).append(field)
        self._finder = _CellFinder([field for fields in self._fields_by_type.values() for field in fields])

    def read(self, events: ParsedEvents) -> tuple[pl.DataFrame, dict[int, Rejection]]:
        cells, findings = self._finder.find(events)
        blocks, first = [], 0
        for field_type, fields in self._fields_by_type.items():
            its_cells = cells.take(slice(first, first + len(fields)))
            blocks.append(Block(fields, *its_cells.typed(field_type, self._schema)))
            first += len(fields)
        columns, rejected = assemble(blocks, self._schema, events.count)
        for row in np.flatnonzero(findings > msgpack_columns.UNKNOWN_FIELD).tolist():
            rejected[row] = TOO_DEEP if findings[row] & msgpack_columns.TOO_DEEP else TOO_MANY_FIELDS
        return columns, rejected | events.rejected


class FrameReader:
    """Reads every field that it has met so far, in the type that holds its values."""

    def __init__(self) -> None:
        self._fields: dict[str, None] = {}
        self._finder = _CellFinder([])

    def read(self, events: ParsedEvents) -> pl.DataFrame:
        cells, findings = self._finder.find(events)
        with_new_fields = np.flatnonzero(findings == msgpack_columns.UNKNOWN_FIELD).tolist()
        if with_new_fields and len(self._fields) < limits.EVENT_FIELDS:
            dicts = [event for part in events.parts for event in msgspec.msgpack.decode(part)]
            for row in with_new_fields:
                if len(self._fields) < limits.EVENT_FIELDS:
                    self._fields |= dict.fromkeys(_dotted_names(dicts[row]))
            self._finder = _CellFinder(list(self._fields))
            cells, _ = self._finder.find(events)
        return pl.DataFrame([cells.take(at).untyped().alias(field) for at, field in enumerate(self._fields)])


def _dotted_names(event: Mapping[str, Any], prefix: str = "") -> Iterator[str]:
    for key, value in event.items():
        if isinstance(value, dict):
            yield from _dotted_names(value, f"{prefix}{key}.")
        else:
            yield prefix + key


class _CellFinder:
    def __init__(self, fields: Sequence[str]) -> None:
        self._width, self._names = len(fields), msgpack_columns.name_tables(fields)

    def find(self, events: ParsedEvents) -> tuple["_Cells", Bytes]:
        """A row of cells for each field, and what else the walk found in each event."""
        data = np.frombuffer(b"".join(events.parts), np.uint8)
        kinds = np.zeros((self._width, events.count), np.uint8)
        values = np.empty(kinds.shape, np.int64)
        findings = msgpack_columns.walk(
            data, *self._names, kinds, values, limits.NESTING, limits.EVENT_FIELDS
        )
        return _Cells(data, kinds, values), findings


@dataclass(frozen=True)
class _Cells:
    """Each cell has a kind and a value of 64 bits, as `msgpack_columns` describes. Texts lie in `data`."""

    data: Bytes
    kinds: Bytes
    values: Integers

    def take(self, which: int | slice | Integers) -> "_Cells":
        """The cells of some fields, end to end. Taking from those again picks single cells."""
        return _Cells(self.data, self.kinds[which].ravel(), self.values[which].ravel())

    def typed(self, field_type: FieldType, style: TimeStyle) -> tuple[pl.Series, Integers]:
        """The same result as `convert` gives, with a shortcut for the usual values of each type."""
        if field_type is FieldType.NUMBER:
            floats = np.where(self.kinds == INTEGER, self.values, self.values.view(np.float64))
            usual = ((self.kinds == FLOAT) | (self.kinds == INTEGER)) & np.isfinite(floats)
            return self._completed(floats, usual, field_type, style)
        if field_type is FieldType.TIME:
            micros = instants(self.data, *self._text_spans(), style.time_zone == "UTC")
            return self._completed(micros, micros != OTHER_SHAPE, field_type, style)
        if field_type is FieldType.CATEGORY and self._kinds_present() == [TEXT]:
            texts, data = self._texts()
            has_empty = np.count_nonzero(self._text_spans()[1]) < texts.count()
            if needs_no_tidying(data.tobytes()) and not has_empty:
                return texts, np.empty(0, np.int64)
        values, unreadable = convert(self.untyped(), field_type, style)
        nested = np.flatnonzero(self.kinds == NESTED)
        return values.scatter(nested, None) if len(nested) else values, np.append(unreadable, nested)

    def untyped(self) -> pl.Series:
        """Values of one kind keep it. A mixture becomes text, which converts to the same values."""
        columns = [self._of_kind(kind) for kind in self._kinds_present()]
        if not columns:
            return nulls(len(self.kinds), pl.Null())
        if len(columns) == 1:
            return columns[0]
        return pl.select(pl.coalesce(column.cast(pl.String) for column in columns)).to_series()

    def _completed(
        self, values: Array, done: Flags, field_type: FieldType, style: TimeStyle
    ) -> tuple[pl.Series, Integers]:
        """Convert the cells that a shortcut has not done."""
        rest = np.flatnonzero(~done)
        if not len(rest):
            return pl.Series(values), rest
        converted, unreadable = convert(self.take(rest).untyped(), field_type, style)
        return pl.Series(values).scatter(rest, converted), rest[unreadable]

    def _kinds_present(self) -> list[int]:
        return [kind for kind in np.flatnonzero(np.bincount(self.kinds)).tolist() if kind >= FLOAT]

    def _of_kind(self, kind: int) -> pl.Series:
        """Null where a cell has another kind."""
        if kind == TEXT:
            return self._texts()[0]
        if kind == NESTED:
            column = pl.Series(["[...]"]).new_from_index(0, len(self.kinds))
        elif kind == BOOLEAN:
            column = pl.Series(self.values != 0)
        else:
            numbers = self.values.view(_NUMPY_TYPES[kind])
            column = pl.Series(np.where(numbers == 0, 0, numbers))  # so that -0.0 is not written as -0
        others = np.flatnonzero(self.kinds != kind)
        return column.scatter(others, None) if len(others) else column

    def _text_spans(self) -> tuple[Integers, Integers]:
        """Starts and lengths, which are 0 where a cell is no text."""
        spans = self.values * (self.kinds == TEXT)
        return spans >> msgpack_columns.LENGTH_BITS, spans & ((1 << msgpack_columns.LENGTH_BITS) - 1)

    def _texts(self) -> tuple[pl.Series, Bytes]:
        """The column, built from Arrow's three buffers, and its bytes end to end."""
        starts, lengths = self._text_spans()
        data = msgpack_columns.gather(self.data, starts, lengths, False)
        buffers = [np.packbits(self.kinds == TEXT, bitorder="little"), np.append(0, lengths.cumsum()), data]
        return pl.Series(nanoarrow.c_array_from_buffers(_ARROW_TEXT, len(lengths), buffers)), data
