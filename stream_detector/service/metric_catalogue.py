"""Every metric that the service exports. Docs, dashboards and rules are checked against this list."""

from dataclasses import dataclass
from typing import Literal

PREFIX = "stream_detector_"
WORST_INCIDENTS = 20
"""The rows in the table of open incidents."""
ALERT_FIELDS = 50
"""The fields that get their own series in `alert_fields_total`."""
OTHER_FIELDS = "(other)"

STALL_CAUSES = ("kafka", "rebalancing", "publishing", "registry", "quota")
RESET_REASONS = ("offsets_reset", "expired", "truncated", "topic_recreated", "damaged")


@dataclass(frozen=True, eq=False)
class Metric:
    name: str
    """As a query spells it. A histogram's series add `_bucket`, `_sum` and `_count`."""
    type: Literal["counter", "gauge", "histogram"]
    help: str
    labels: tuple[str, ...] = ()
    buckets: tuple[float, ...] = ()


CATALOGUE: list[Metric] = []
"""The Prometheus client's `process_*` metrics, such as `process_resident_memory_bytes`, come on top."""


def _declare(metric: Metric) -> Metric:
    CATALOGUE.append(metric)
    return metric


def _counter(name: str, help: str, *labels: str) -> Metric:
    return _declare(Metric(f"{PREFIX}{name}_total", "counter", help, labels))


def _gauge(name: str, help: str, *labels: str) -> Metric:
    return _declare(Metric(PREFIX + name, "gauge", help, labels))


def _histogram(name: str, help: str, *buckets: float) -> Metric:
    return _declare(Metric(PREFIX + name, "histogram", help, buckets=buckets))


EVENTS = _counter("events", "Events scored. Dead letters, tombstones and replayed events are not among them.")
ALERTS = _counter("alerts", "Alerts raised.", "kind", "severity")
FIELDS_BEHIND_ALERTS = _counter(
    "alert_fields",
    f"Anomaly alerts by the field most responsible. Past {ALERT_FIELDS} fields, the rest are {OTHER_FIELDS}.",
    "field",
)
SCORE_RATIO = _histogram(
    "score_to_threshold_ratio",
    "Each event's score over its threshold. Above 1 is flagged.",
    *(0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 1, 1.25, 1.5, 2, 3, 5, 10, 100),
)
ALERT_RATE = _gauge("alert_rate", "The flagged share of recent events.")
TARGET_ALERT_RATE = _gauge("target_alert_rate", "The share of normal events that may be flagged.")
THRESHOLD = _gauge("threshold", "The score above which an event is flagged.", "partition")
THRESHOLD_AT_LIMIT = _gauge(
    "threshold_at_limit", "1 if the threshold has followed the scores as far as it may.", "partition"
)
SCORE_DRIFT = _gauge("score_drift_ratio", "Recent scores over history's. 1 is no drift.", "partition")
FIELD_DRIFT = _gauge("field_drift", "How far a field has moved, in standard deviations of history.", "field")
FIELD_MISSING = _gauge(
    "field_missing_ratio", "The share of recent events without a field, beyond the share in history.", "field"
)
FIELD_UNSEEN = _gauge(
    "field_unseen_ratio",
    "The share of recent events with a new category, beyond the share expected.",
    "field",
)
OPEN_INCIDENTS = _gauge("open_incidents", "Anomaly incidents that have not cleared.", "severity")
INCIDENTS_ENDED = _counter(
    "incidents_ended",
    "Sensor incidents that have ended: `recovered`, or `accepted` as the new normal.",
    "outcome",
)
SILENT_ENTITIES = _gauge("silent_entities", "Entities that reported regularly and have stopped.")
WORST_INCIDENT = _gauge(
    "worst_incident_peak_ratio",
    f"The highest score over threshold of the {WORST_INCIDENTS} worst open incidents and silences."
    " `entity` is empty unless it is a sensor or --name-entities is set.",
    *("incident", "entity", "kind", "field", "severity"),
)
WORST_INCIDENT_ALERTS = _gauge(
    "worst_incident_alerts", "Alerts so far in each of those incidents.", "incident"
)
ENTITIES = _gauge("entities", "Entities remembered.", "partition")
EVICTIONS = _counter("evictions", "Entities forgotten to stay under --max-entities.")

LAG = _gauge(
    "lag_records",
    "Records in a partition that are not yet scored, or whose alerts are not yet delivered.",
    "partition",
)
ALERT_DELAY = _histogram(
    "alert_delay_seconds",
    "From a flagged record's Kafka timestamp until its alert is sent.",
    *(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 5, 30, 300, 3600),
)
DEAD_LETTERS = _counter("dead_letters", "Records that could not be scored.", "reason")
TOMBSTONES = _counter("tombstones", "Records with no value, which are skipped.")
TRUNCATED = _counter("truncations", "Times an alert or a dead letter was cut to fit its topic.", "output")
SKIPPED = _counter("skipped_records", "Records that retention deleted before they were scored.")
READY = _gauge("ready", "1 while /readyz answers 200.")
STALLED = _gauge(
    "stalled", "1 while the service waits for Kafka, its group, a write, the registry or a quota.", "cause"
)
LAST_PROGRESS = _gauge(
    "last_progress_timestamp_seconds", "When the service last scored events, or found that none were waiting."
)
PARTITIONS = _gauge("partitions", "Partitions that this instance owns.")
REBALANCES = _counter("rebalances", "Times this instance joined its group, the first included.")
COMMIT_FAILURES = _counter("commit_failures", "Offset commits that failed. A later one covers their events.")
REPLAYED = _counter("replayed_events", "Events read again, without publishing, to rebuild state.")
STATE_RESETS = _counter("state_resets", "Times a partition fell back to the model's own state.", "reason")
CHECKPOINT_TIME = _gauge(
    "checkpoint_timestamp_seconds",
    "When a partition's checkpoint was made, or last found to cover every event.",
    "partition",
)
CHECKPOINT_BYTES = _gauge("checkpoint_bytes", "The stored size of a partition's checkpoint.", "partition")
CHECKPOINT_PAUSE = _histogram(
    "checkpoint_pause_seconds", "How long scoring paused to checkpoint.", 0.01, 0.05, 0.25, 1, 5, 30
)
MODEL_INFO = _gauge("model_info", "Always 1. The model version in use.", "model", "kind")
MODEL_TIME = _gauge("model_timestamp_seconds", "When the model in use was trained.")
MODEL_RELOADS = _counter("model_reloads", "Switches to another model version.")
MODEL_RELOAD_FAILURES = _counter("model_reload_failures", "Times the model folder held an unusable version.")
MODEL_RELOAD_FAILING = _gauge(
    "model_reload_failing",
    "1 while the folder's current version is unusable or redacts less, and another stays in use.",
)
