"""The fields that a model reads, and their types."""

from enum import StrEnum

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


class TimeStyle(BaseModel):
    """What the text of a time cannot say about itself."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    time_zone: str = "UTC"
    """The zone of times that name none, and of the hours and weekdays in habits and seasons."""
    date_order: DateOrder | None = None
    """Of dates such as 01/02/2024. Without it they are unreadable, and 01.02.2024 has the day first."""
    date_digits: int | None = None
    """Whole numbers of this length are dates, such as 20240115 for 8, and not counts since 1970."""


class Schema(TimeStyle):
    fields: dict[str, FieldType]
    optional: tuple[str, ...] = ()
    """Fields that no score depends on, such as the id and the label. Unreadable or absent, they are null."""
    redacted: tuple[str, ...] = ()
    """The fields whose values training hid in the other fields too. Scoring must do the same."""
