"""The fields that a model reads, and their types."""

from enum import StrEnum
from typing import NamedTuple

import polars as pl
from pydantic import BaseModel, ConfigDict

from stream_detector.settings.reading import DateOrder


class FieldType(StrEnum):
    NUMBER = "number"
    BOOLEAN = "boolean"
    CATEGORY = "category"
    TIME = "time"


DTYPES: dict[FieldType, pl.DataType] = {
    FieldType.NUMBER: pl.Float64(),
    FieldType.BOOLEAN: pl.Boolean(),
    FieldType.CATEGORY: pl.String(),
    FieldType.TIME: pl.Int64(),  # microseconds since 1970, UTC
}


class TimeStyle(NamedTuple):
    """What a time cannot say about itself. `Schema` describes each part."""

    zone: str = "UTC"
    date_order: DateOrder | None = None
    date_digits: int | None = None


class Schema(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    fields: dict[str, FieldType]
    time_zone: str = "UTC"
    """The zone of times that name none, and of the hours and weekdays in habits and seasons."""
    date_order: DateOrder | None = None
    """Of dates such as 01/02/2024. Without it they are unreadable, and 01.02.2024 has the day first."""
    date_digits: int | None = None
    """Whole numbers of this length are dates, such as 20240115 for 8, and not counts since 1970."""
    optional: tuple[str, ...] = ()
    """Fields that no score depends on, such as the id and the label. Unreadable or absent, they are null."""
    redacted: tuple[str, ...] = ()
    """The fields whose values training hid in the other fields too. Scoring must do the same."""

    @property
    def time_style(self) -> TimeStyle:
        return TimeStyle(self.time_zone, self.date_order, self.date_digits)
