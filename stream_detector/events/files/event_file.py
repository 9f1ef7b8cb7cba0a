"""Files of events, whatever their format, in batches of bounded size."""

import gzip
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import IO, cast

import polars as pl

from stream_detector.errors import UserError
from stream_detector.events.decoding.raw_records import Records
from stream_detector.events.files.csv_locale import Locale, find_locale
from stream_detector.events.files.csv_rows import Chunk, csv_chunks
from stream_detector.events.files.json_file import json_values
from stream_detector.events.names import listing, match, nearest
from stream_detector.events.values.coerce import plain_columns
from stream_detector.packed import BYTE_ORDER_MARK
from stream_detector.settings.reading import ReadingSettings

BATCH_CELLS = 1_000_000
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
PARQUET_SUFFIXES = (".parquet", ".pq")
_NOT_READ = {
    b"PK\x03\x04": "a workbook or a zip archive",
    b"\xd0\xcf\x11\xe0": "an Excel workbook",
    b"Obj\x01": "an Avro container file",
    b"\x28\xb5\x2f\xfd": "compressed with zstd",
    b"BZh91AY": "compressed with bzip2",
    b"\xfd7zXZ": "compressed with xz",
}


class EventFile:
    """JSON is read as records, exactly as a topic is. CSV and Parquet are read as tables."""

    def __init__(self, path: Path, reading: ReadingSettings) -> None:
        self.path, self._reading = path, reading
        if not path.is_file():
            cause = "is not a regular file" if path.exists() else "does not exist"
            raise UserError(f"{path} {cause}; give the path of a CSV, JSON Lines or Parquet file")
        with self._open() as stream:
            head = stream.read(1024).removeprefix(BYTE_ORDER_MARK)
        for signature, name in _NOT_READ.items():
            if head.startswith(signature):
                raise UserError(f"{path} is {name}; save it as CSV, JSON Lines or Parquet")
        suffix = format_suffix(path)
        self.is_json = suffix in JSON_SUFFIXES or head.lstrip().startswith((b"{", b"[{"))
        self._is_parquet = suffix in PARQUET_SUFFIXES or head.startswith(b"PAR1\x15")
        if self.is_json and head.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise UserError(f"{path} is UTF-16; save JSON as UTF-8")

    def records(self) -> Iterator[Records]:
        offset = 0
        with self._open() as stream:
            for values in json_values(stream, str(self.path)):
                if len(values):
                    yield Records.of(values, offset)
                offset += len(values)

    def chunks(self) -> Iterator[Chunk]:
        if self._is_parquet:
            yield from self._parquet()
            return
        for chunk in self._csv():
            rewritten = self._locale.rewrite(chunk.frame)
            yield replace(chunk, frame=rewritten, ambiguities=self._locale.ambiguities)

    @cached_property
    def _locale(self) -> Locale:
        return find_locale((chunk.frame for chunk in self._csv()), self._reading)

    def _csv(self) -> Iterator[Chunk]:
        with self._open() as stream:
            yield from csv_chunks(stream, self._reading, str(self.path))

    def _parquet(self) -> Iterator[Chunk]:
        try:
            scan = pl.scan_parquet(self.path.resolve(), glob=False, hive_partitioning=False)
            rows = 4 * BATCH_CELLS // max(len(scan.collect_schema()), 1)
            for start in range(0, max(scan.select(pl.len()).collect().item(), 1), rows):
                yield from table_chunks(scan.slice(start, rows).collect())
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            raise UserError(f"{self.path} is damaged or is not Parquet; export it again") from None

    @contextmanager
    def _open(self) -> Iterator[IO[bytes]]:
        with self.path.open("rb") as file:
            try:
                compressed = file.peek(2).startswith(b"\x1f\x8b")
                yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if compressed else file
            except (EOFError, zlib.error, gzip.BadGzipFile):
                raise UserError(f"{self.path} is cut off or damaged; copy or compress it again") from None
            except UnicodeError:
                raise UserError(
                    f"{self.path} is not {self._reading.encoding} text; save it as UTF-8,"
                    " or set --encoding to the one that it has, such as cp1252 or utf-16"
                ) from None


def format_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def table_chunks(frame: pl.DataFrame) -> Iterator[Chunk]:
    frame = pl.DataFrame(plain_columns(frame))
    rows = BATCH_CELLS // max(frame.width, 10)
    for start in range(0, max(frame.height, 1), rows):
        yield Chunk(frame.slice(start, rows))


def require_columns(fields: Sequence[str], chunk: Chunk, source: str) -> dict[str, str]:
    """The column of each field. Raises `UserError` if one is absent, or could be read in two ways."""
    columns = chunk.frame.columns
    found = match(fields, columns)
    if absent := [field for field in fields if field not in found]:
        near = nearest(absent[0], [column for column in columns if column not in found.values()])
        cure = f"rename {listing(near[:1])} if that is it" if near else f"it has {listing(columns)}"
        raise UserError(f"{source} has no column {listing(absent)}; {cure}")
    for column in found.values():
        if ambiguity := chunk.ambiguities.get(column):
            raise UserError(f"{source} could mean two things: column {column!r} {ambiguity}")
    return found
