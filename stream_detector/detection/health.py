"""What a detector can tell about itself and its input, for metrics."""

from dataclasses import dataclass
from datetime import datetime

from stream_detector.detection.alert import Kind, Severity


@dataclass(frozen=True)
class PartitionHealth:
    threshold: float
    threshold_at_limit: bool
    """The rolling threshold has risen as far above history's as it may."""
    score_drift: float
    """The median of recent scores divided by history's; 1 is no drift."""
    entities: int
    evictions: int
    """Since this detector took the partition."""
    ended: dict[str, int]
    """The same for sensors' incidents that have ended: how many `recovered`, and how many were `accepted`."""


@dataclass(frozen=True)
class FieldHealth:
    """A field over the last few thousand events, against history."""

    field: str
    drift: float
    """How far its values moved, in standard deviations of history; 0 is no drift."""
    missing: float
    """The share of events without it, beyond the share in history."""
    unseen: float
    """The share of events with a category that history lacks, beyond the share expected."""


@dataclass(frozen=True)
class OpenIncident:
    id: str
    kind: Kind
    partition: int
    entity: str | None
    field: str
    severity: Severity
    count: int
    peak: float
    """Its highest ratio of score to threshold."""
    started: datetime | None


@dataclass(frozen=True)
class Health:
    partitions: dict[int, PartitionHealth]
    fields: list[FieldHealth]
    """Only the worst, if the model has many."""
    incidents: list[OpenIncident]
    """Every open incident and silence, worst first."""
    alert_rate: float
    """The flagged share of recent events."""
    target_alert_rate: float
