"""A file's rows as the keys and JSON values that `replay` sends to a topic."""

from collections.abc import Iterator, Sequence
from pathlib import Path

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
            keys = keys_of(decoder.decode(records).columns) if key_fields else records.keys
            yield keys, records.values
        return
    for chunk in file.chunks():
        require_columns(key_fields, chunk, str(path))
        require_columns(chunk.frame.columns, chunk, str(path))  # any of them may be scored
        if chunk.frame.height:
            values = _as_json(chunk)
            keys = keys_of(coerce(chunk.frame, schema)[0]) if key_fields else Records.of(values).keys
            yield keys, values


def keys_of(columns: pl.DataFrame) -> Packed:
    """Categories joined by `|`, or no key where all are missing."""
    joined = pl.concat_str(pl.all().fill_null(""), separator="|")
    keys = pl.when(pl.any_horizontal(pl.all().is_not_null())).then(joined)
    return Packed.of_texts(columns.select(keys).to_series())


def _as_json(chunk: Chunk) -> Packed:
    """A rejected row is sent as its text, so that the service rejects it too."""
    values = Packed.of_lines(_with_json_types(chunk.frame).write_ndjson().encode())
    if not chunk.lines:
        return values
    broken = {row: line.encode() for row, line in chunk.lines.items()}
    return Packed.of([broken.get(row) or values[row] for row in range(len(values))])


def _with_json_types(frame: pl.DataFrame) -> pl.DataFrame:
    """A column of text becomes numbers only if each, read as a category, would give the same text back."""
    text = pl.col(pl.String)
    trimmed, real = text.str.strip_suffix(".0"), text.cast(pl.Float64, strict=False)
    same_digits = real.cast(pl.String).str.strip_suffix(".0") == trimmed
    survives = {
        pl.Int64: text.cast(pl.Int64, strict=False).cast(pl.String) == text,
        pl.Float64: same_digits & (real.abs() < 1e15) & (trimmed != "-0"),
    }
    for dtype, test in survives.items():
        passed = frame.select(test.fill_null(text.is_null()).all())
        frame = frame.with_columns(frame[column.name].cast(dtype) for column in passed if column.item())
    # JSON has no times, NaN or Infinity, so those columns are sent as text.
    return frame.with_columns(
        categories(column)
        for column in frame
        if column.dtype.is_temporal() or (column.dtype.is_float() and not column.is_finite().all())
    )
