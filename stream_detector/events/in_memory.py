"""A program's own table or dicts as one batch."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
import polars as pl

from stream_detector.events.batch import Events
from stream_detector.events.decoding.decoder import Decoder
from stream_detector.events.decoding.raw_records import Records
from stream_detector.events.schema import Schema
from stream_detector.events.source import as_records, open_source
from stream_detector.packed import Packed

InMemory: TypeAlias = pl.DataFrame | Sequence[Mapping[str, Any]]


class InMemoryReader:
    def __init__(self, schema: Schema) -> None:
        self._schema = schema

    @cached_property
    def _decoder(self) -> Decoder:
        return Decoder(self._schema)

    def read(self, events: InMemory, first_offset: int = 0) -> Events:
        if isinstance(events, Sequence) and not isinstance(events, str):
            batches = list(map(self._decoder.decode, as_records(events)))
        else:
            batches = list(open_source(events).events(self._schema)) if len(events) else []
        return _joined(batches or [self._decoder.decode(Records.of(Packed.of([])))], first_offset)


def _joined(batches: list[Events], first_offset: int) -> Events:
    starts = np.cumsum([0, *map(len, batches)])
    offsets = np.arange(starts[-1]) + first_offset
    if len(batches) == 1:
        return replace(batches[0], offsets=offsets)

    def originals(rows: Sequence[int]) -> list[dict[str, Any]]:
        owners = np.searchsorted(starts, rows, side="right") - 1
        return [batches[at].originals([row - starts[at]])[0] for row, at in zip(rows, owners, strict=True)]

    rejected = {
        int(start) + row: rejection
        for start, batch in zip(starts, batches, strict=False)
        for row, rejection in batch.rejected.items()
    }
    columns = pl.concat(batch.columns for batch in batches)
    return Events(columns, rejected, np.zeros_like(offsets), offsets, originals)
