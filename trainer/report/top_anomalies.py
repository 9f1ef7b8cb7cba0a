"""The incidents, and the strangest events with their reasons."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from stream_detector.detection.alert import Reason
from stream_detector.events.schema import FieldType
from stream_detector.features.hashing import name_entities
from trainer.report.collection import RATIO, ReportData
from trainer.report.formatting import time_text

_SHOWN_FIELDS = 40


@dataclass(frozen=True)
class Anomaly:
    facts: dict[str, Any]
    """Its row of `Selection.facts`."""
    id: str | None
    entity: str | None
    reasons: list[Reason]
    values: dict[str, Any]
    """The event's first fields."""


def incidents(data: ReportData) -> pl.DataFrame:
    """A row per incident, in falling order of severity and then of peak ratio of score to threshold."""
    worst = RATIO.arg_max()
    return (
        data.alerts.group_by("incident", maintain_order=True)
        .agg(
            pl.col("entity", "partition").first(),
            pl.col("field", "event_field", "channel", "row", "time", "score").get(worst),
            pl.col("severity").max(),
            pl.col("label").any(),
            alerts=pl.len(),
            peak=RATIO.max(),
            first_row=pl.col("row").min(),
            last_row=pl.col("row").max(),
            first_offset=pl.col("offset").min(),
            last_offset=pl.col("offset").max(),
            first_time=pl.col("time").min(),
            last_time=pl.col("time").max(),
        )
        .sort("severity", "peak", descending=True, maintain_order=True)
    )


def anomalies(data: ReportData) -> list[Anomaly]:
    """The strangest events, which need not be flagged."""
    roles, schema, events = data.model.roles, data.model.schema, data.strangest.events
    shown = list(schema.fields.items())[:_SHOWN_FIELDS]

    def readable(value: Any, field_type: FieldType) -> Any:
        return (
            time_text(value, schema.time_zone)
            if field_type is FieldType.TIME and value is not None
            else value
        )

    return [
        Anomaly(
            facts=facts,
            id=event[roles.id] if roles.id else None,
            entity=entity,
            reasons=reasons,
            values={field: readable(event[field], field_type) for field, field_type in shown},
        )
        for facts, event, entity, reasons in zip(
            data.strangest.facts.to_dicts(),
            events.columns.to_dicts(),
            name_entities(events.columns, roles.entity),
            events.reasons(),
            strict=True,
        )
    ]
