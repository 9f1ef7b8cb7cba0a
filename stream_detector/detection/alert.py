"""What is published for a flagged event or a silent entity."""

from datetime import datetime
from typing import Any, Literal, TypeAlias

from pydantic import BaseModel, Field

Kind: TypeAlias = Literal["anomaly", "silence"]
Severity: TypeAlias = Literal["info", "warning", "critical"]
SEVERITIES: tuple[Severity, ...] = ("info", "warning", "critical")
Value: TypeAlias = bool | float | str | None


class Source(BaseModel):
    topic: str
    partition: int
    offset: int


class Incident(BaseModel):
    id: str = Field(description="Shared by an entity's related alerts.")
    count: int = Field(description="This alert's place in the incident, from 1.")


class Reason(BaseModel):
    field: str = Field(description="One of the event's own fields.")
    observed: Value
    expected: Value
    share: float = Field(description="The part of the score that this field accounts for, from 0 to 1.")
    text: str = Field(description="The reason as a phrase, for people.")


class Alert(BaseModel):
    """A flagged event, or an entity that stopped reporting."""

    version: Literal[1] = 1
    id: str = Field(description="The same on every replay, so that consumers can drop duplicates.")
    kind: Kind
    group: str
    event_id: str | None
    entity: str | None
    time: datetime | None = Field(
        description="The event's own time, if it has one, or when a silence was noticed."
    )
    source: Source = Field(description="For a silence, the entity's last event.")
    score: float
    threshold: float
    severity: Severity
    model: str = Field(description="The id of the model version.")
    incident: Incident
    reasons: list[Reason] = Field(description="The most responsible field comes first.")
    event: dict[str, Any] | None = Field(
        default=None, description="The original record. Absent for a silence, or if too large to publish."
    )
