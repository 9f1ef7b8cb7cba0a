"""A batch of events as typed columns."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from stream_detector.arrays import Integers
from stream_detector.events import limits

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


TOO_LARGE = Rejection("too_large", f"more than {limits.RECORD_BYTES} bytes")
TOO_DEEP = Rejection("too_deep", f"nested more than {limits.NESTING} levels deep")
TOO_MANY_FIELDS = Rejection("too_many_fields", f"more than {limits.EVENT_FIELDS} fields")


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
    """Set by redaction. Takes rows and some values for each, and hashes those that hold a redacted value."""

    def __len__(self) -> int:
        return len(self.offsets)
