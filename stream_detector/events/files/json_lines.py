"""A file's rows as the keys and JSON values that `replay` sends to a topic."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from stream_detector.events.decoding.decoder import Decoder
from stream_detector.events.decoding.raw_records import Records
from stream_detector.events.files.csv_rows import Chunk
from stream_detector.events.files.event_file import EventFile, require_columns
from stream_detector.events.schema import FieldType, Schema
from stream_detector.events.values.coerce import coerce
from stream_detector.events.values.scalars import categories
from stream_detector.packed import Packed
from stream_detector.settings.reading import ReadingSettings


def json_lines(
    path: Path | str, reading: ReadingSettings | None = None, key_fields: Sequence[str] = ()
) -> Iterator[tuple[Packed, Packed]]:
    """A key and a value for each row, such that the topic scores as the file does."""
    file = EventFile(Path(path), reading or ReadingSettings())
    schema = Schema(fields=dict.fromkeys(key_fields, FieldType.CATEGORY))
    if file.is_json:
        decoder = Decoder(schema)
        for records in file.records():
            yield keys_of(decoder.decode(records).columns) if key_fields else records.keys, records.values
        return
    for chunk in file.chunks():
        require_columns(key_fields, chunk.frame.columns, str(path))
        file.refuse_doubts(chunk.frame.columns)
        if chunk.frame.height:
            values = _as_json(chunk)
            yield keys_of(coerce(chunk.frame, schema)[0]) if key_fields else Records.of(values).keys, values


def keys_of(columns: pl.DataFrame) -> Packed:
    """Categories joined by `|`, or no key where all are missing."""
    joined = columns.to_series()
    for column in columns.get_columns()[1:]:
        joined = (joined.fill_null("") + "|" + column.fill_null("")).set(
            joined.is_null() & column.is_null(), None
        )
    return Packed.of(joined.cast(pl.Binary).to_list())


def _as_json(chunk: Chunk) -> Packed:
    data = np.frombuffer(_for_json(chunk.frame).write_ndjson().encode(), np.uint8)
    ends = np.flatnonzero(data == ord("\n"))
    starts = np.append(0, ends[:-1] + 1)
    values = Packed(data, starts, ends - starts)
    if not chunk.lines:
        return values
    broken = {row: line.encode() for row, line in chunk.lines.items()}
    return Packed.of([broken.get(row) or values[row] for row in range(len(values))])


def _for_json(frame: pl.DataFrame) -> pl.DataFrame:
    """Text becomes numbers only where it would read back the same as a category too."""
    text = pl.col(pl.String)
    whole, real, bare = (
        text.cast(pl.Int64, strict=False),
        text.cast(pl.Float64, strict=False),
        text.str.strip_suffix(".0"),
    )
    round_trips = {
        pl.Int64: whole.cast(pl.String) == text,
        pl.Float64: (real.cast(pl.String).str.strip_suffix(".0") == bare)
        & (real.abs() < 1e15)
        & (bare != "-0"),
    }
    for dtype, same in round_trips.items():
        verdicts = frame.select(same.fill_null(text.is_null()).all())
        frame = frame.with_columns(frame[column.name].cast(dtype) for column in verdicts if column.item())
    return pl.DataFrame(
        [
            categories(column)
            if column.dtype.is_temporal() or (column.dtype.is_float() and not column.is_finite().all())
            else column
            for column in frame
        ]
    )
