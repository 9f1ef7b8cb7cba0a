"""Converting raw columns to a schema's types. Every source of events uses this."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from stream_detector.arrays import Integers
from stream_detector.events.batch import Rejection
from stream_detector.events.names import match
from stream_detector.events.schema import DTYPES, FieldType, Schema, TimeStyle
from stream_detector.events.values.scalars import booleans, categories, missing, nulls, numbers, unread
from stream_detector.events.values.times import times

_EXPECTED = {
    FieldType.NUMBER: "a finite number",
    FieldType.BOOLEAN: "true or false",
    FieldType.CATEGORY: "a single value",
    FieldType.TIME: "an ISO 8601 or epoch time",
}
_NONE = np.empty(0, np.int64)
_PLAIN_TIMES = TimeStyle()


@dataclass(frozen=True)
class Block:
    """Typed fields laid end to end, so that 2,000 of them cost the same few calls as one."""

    fields: list[str]
    values: pl.Series
    unreadable: Integers
    """Positions in `values`."""


def coerce(raw: pl.DataFrame, schema: Schema) -> tuple[pl.DataFrame, dict[int, Rejection]]:
    """A column per schema field, all null if `raw` lacks it, and the rows that cannot be scored."""
    available = plain_columns(raw)
    names = match(schema.fields, available)
    absent = nulls(raw.height, pl.Null())
    groups: dict[tuple[FieldType, pl.DataType], dict[str, pl.Series]] = defaultdict(dict)
    for field, field_type in schema.fields.items():
        column = available[names[field]] if field in names else absent
        groups[field_type, column.dtype][field] = column
    blocks = [
        Block(list(group), *convert(pl.concat(list(group.values())), field_type, schema))
        for (field_type, _), group in groups.items()
    ]
    return assemble(blocks, schema, raw.height)


def convert(
    values: pl.Series, field_type: FieldType, style: TimeStyle = _PLAIN_TIMES
) -> tuple[pl.Series, Integers]:
    """Typed values, and the positions of those that were there but could not be read."""
    if values.null_count() == len(values):
        return nulls(len(values), DTYPES[field_type]), _NONE
    match field_type:
        case FieldType.NUMBER:
            typed = numbers(values)
        case FieldType.BOOLEAN:
            typed = booleans(values)
        case FieldType.CATEGORY:
            typed = categories(values)
        case FieldType.TIME:
            typed = times(values, style)
    if typed.null_count() == values.null_count():
        return typed, _NONE
    lost = unread(values, typed)
    return typed, lost[~missing(values[lost]).to_numpy()] if values.dtype == pl.String else lost


def assemble(
    blocks: Iterable[Block], schema: Schema, height: int
) -> tuple[pl.DataFrame, dict[int, Rejection]]:
    """Cut blocks into columns. A row with several unreadable fields is rejected for the first by name."""
    columns: dict[str, pl.Series] = {}
    bad_fields: dict[int, str] = {}
    for block in blocks:
        for index, field in enumerate(block.fields):
            columns[field] = block.values.slice(index * height, height).alias(field)
        for position in block.unreadable.tolist():
            field, row = block.fields[position // height], position % height
            if field not in schema.optional:
                bad_fields[row] = min(field, bad_fields.get(row, field))
    rejected = {}
    for row, field in bad_fields.items():
        its_type = schema.fields[field]
        rejected[row] = Rejection(f"invalid_{its_type}", f"field {field!r} is not {_EXPECTED[its_type]}")
    return pl.DataFrame([columns[field] for field in schema.fields]), rejected


def plain_columns(columns: Iterable[pl.Series]) -> dict[str, pl.Series]:
    """Columns by name, as numbers, booleans, text, times or lists only. Nested fields get dotted names."""
    found: dict[str, pl.Series] = {}
    for column in columns:
        name, kind = column.name, type(column.dtype)
        if kind is pl.Struct:
            found |= plain_columns(part.alias(f"{name}.{part.name}") for part in column.struct.unnest())
        elif kind in (pl.Float16, pl.Float32):
            found[name] = column.cast(pl.Float64)
        elif kind in (pl.Decimal, pl.Categorical, pl.Enum, pl.Time):
            found[name] = column.cast(pl.String)
        elif kind is pl.Duration:
            found[name] = column.dt.total_seconds(fractional=True)
        elif kind is pl.Binary:
            found[name] = pl.Series(name, [text_of(value) for value in column.to_list()], pl.String)
        else:
            found[name] = column
    return found


def text_of(value: bytes | None) -> str | None:
    """Bytes that are not UTF-8 become hexadecimal."""
    try:
        return None if value is None else value.decode()
    except UnicodeDecodeError as error:
        return error.object.hex()
