"""A program's own table or dicts as one batch."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeAlias

import polars as pl

from stream_detector.errors import UserError
from stream_detector.events.batch import Events
from stream_detector.events.decoding.decoder import Decoder
from stream_detector.events.files.csv_rows import Chunk
from stream_detector.events.schema import Schema
from stream_detector.events.source import TableSource, as_records
from stream_detector.events.values.coerce import plain_columns

InMemory: TypeAlias = pl.DataFrame | Sequence[Mapping[str, Any]]


class InMemoryReader:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self._schema)

    def read(self, events: InMemory, first_offset: int = 0) -> Events:
        if isinstance(events, str) or not isinstance(events, pl.DataFrame | Sequence):
            raise UserError(f"cannot score a {type(events).__name__}; give a polars table or a list of dicts")
        if not len(events):  # an empty table need not have the columns
            events = []
        if isinstance(events, Sequence):
            return self._decoder.decode(as_records(events, first_offset))
        chunk = Chunk(pl.DataFrame(plain_columns(events)))
        [batch] = TableSource(lambda: [chunk], "the table").events(self._schema)
        return replace(batch, offsets=batch.offsets + first_offset)
