"""The fields that a model reads, and their types."""

from enum import StrEnum

import polars as pl
from pydantic import BaseModel, ConfigDict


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


class Schema(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    fields: dict[str, FieldType]
    time_zone: str = "UTC"
    """The zone of times that name none, and of the hours and weekdays in habits and seasons."""
    optional: tuple[str, ...] = ()
    """Fields that no score depends on, such as the id and the label. Unreadable or absent, they are null."""
