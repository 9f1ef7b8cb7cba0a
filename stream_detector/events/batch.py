"""A batch of events as typed columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from stream_detector.arrays import Integers

REASONS = (
    "empty",
    "not_utf8",
    "invalid_json",
    "trailing_data",
    "not_object",
    "too_large",
    "too_deep",
    "too_many_fields",
    "invalid_number",
    "invalid_boolean",
    "invalid_category",
    "invalid_time",
    "invalid_avro",
    "unknown_schema",
    "unreadable_format",
    "ragged_row",
    "broken_row",
)


@dataclass(frozen=True)
class Rejection:
    """Why a row cannot be scored. It never quotes the event, since it reaches logs and metrics."""

    reason: str
    """One of `REASONS`, fit for a metric label."""
    detail: str

    def __str__(self) -> str:
        return f"{self.reason}: {self.detail}"


@dataclass(frozen=True)
class Events:
    """One row per input record, in order, with each partition's rows together."""

    columns: pl.DataFrame
    """A column per schema field. Null is missing; numbers are finite. Rejected rows hold anything."""
    rejected: Mapping[int, Rejection]
    partitions: Integers
    offsets: Integers
    """A file is partition 0, and its offsets count rows from 0."""
    originals: Callable[[Sequence[int]], list[dict[str, Any]]]
    """The given rows as they arrived, unknown fields included, in values that strict JSON can hold."""
    conceal: Callable[[Sequence[int], list[list[Any]]], list[list[Any]]] | None = None
    """Of redacted events: given some values for each of these rows, hashes those that hold a redacted one."""

    def __len__(self) -> int:
        return len(self.offsets)
