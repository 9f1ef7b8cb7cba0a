"""What the detector finds, as metrics."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import product
from typing import get_args

from stream_detector.detection.alert import Alert, Kind, Severity
from stream_detector.detection.health import Health
from stream_detector.detection.verdicts import Verdicts
from stream_detector.events.batch import REASONS
from stream_detector.model.model import Model
from stream_detector.service import metric_catalogue as catalogue
from stream_detector.service.metrics import Labels, Metrics

_LONGEST_LABEL = 120


class Reporter:
    def __init__(self, metrics: Metrics, name_entities: bool) -> None:
        self._metrics = metrics
        self._name_entities = name_entities
        self._fields: set[str] = set()
        self._counts: dict[tuple[int, str], int] = {}
        self._model = ""
        known: dict[catalogue.Metric, Iterable[object]] = {  # these series start at zero
            catalogue.ALERTS: product(get_args(Kind), get_args(Severity)),
            catalogue.INCIDENTS_ENDED: ["recovered", "accepted"],
            catalogue.DEAD_LETTERS: REASONS,
            catalogue.STATE_RESETS: catalogue.RESET_REASONS,
            catalogue.TRUNCATED: ["alert", "dead_letter"],
        }
        for metric, labels in known.items():
            metrics.replace(metric, dict.fromkeys(labels, 0))

    def count_events(self, verdicts: Verdicts) -> None:
        self._metrics.add(catalogue.EVENTS, len(verdicts.scored))
        self._metrics.observe(catalogue.SCORE_RATIO, (verdicts.scores / verdicts.thresholds)[verdicts.scored])
        for reason, count in Counter(why.reason for why in verdicts.events.rejected.values()).items():
            self._metrics.add(catalogue.DEAD_LETTERS, count, reason)
        for field, count in Counter(flag.field for flag in verdicts.flags).items():
            self._count_field(field, count)

    def count_alerts(self, alerts: Sequence[Alert]) -> None:
        for labels, count in Counter((alert.kind, alert.severity) for alert in alerts).items():
            self._metrics.add(catalogue.ALERTS, count, *labels)

    def update_gauges(self, model: Model, health: Health) -> None:
        metrics = self._metrics
        if model.id != self._model:
            self._model = model.id
            metrics.replace(catalogue.MODEL_INFO, {(model.id, model.roles.kind): 1})
            metrics.set(catalogue.MODEL_TIME, model.created.timestamp())
            if len(model.columns.fields) <= catalogue.ALERT_FIELDS:
                for field in model.columns.fields:
                    self._count_field(field, 0)
        metrics.set(catalogue.ALERT_RATE, health.alert_rate)
        metrics.set(catalogue.TARGET_ALERT_RATE, health.target_alert_rate)
        metrics.replace(catalogue.FIELD_DRIFT, {entry.field: entry.drift for entry in health.fields})
        metrics.replace(catalogue.FIELD_MISSING, {entry.field: entry.missing for entry in health.fields})
        metrics.replace(catalogue.FIELD_UNSEEN, {entry.field: entry.unseen for entry in health.fields})
        self._report_partitions(health)
        self._report_incidents(health, self._name_entities or model.roles.kind == "sensors")

    def _count_field(self, field: str, count: int) -> None:
        if len(self._fields) < catalogue.ALERT_FIELDS:
            self._fields.add(field)
        label = field if field in self._fields else catalogue.OTHER_FIELDS
        self._metrics.add(catalogue.FIELDS_BEHIND_ALERTS, count, label)

    def _report_partitions(self, health: Health) -> None:
        metrics, states = self._metrics, health.partitions.items()
        metrics.replace(catalogue.THRESHOLD, {key: state.threshold for key, state in states})
        metrics.replace(
            catalogue.THRESHOLD_AT_LIMIT, {key: state.threshold_at_limit for key, state in states}
        )
        metrics.replace(catalogue.SCORE_DRIFT, {key: state.score_drift for key, state in states})
        metrics.replace(catalogue.ENTITIES, {key: state.entities for key, state in states})
        earlier, self._counts = self._counts, {}

        def increase(partition: int, name: str, count: int) -> int:
            """A partition's counts start again when it is restored."""
            before, self._counts[partition, name] = earlier.get((partition, name), 0), count
            return count - before if count >= before else count

        for partition, state in states:
            metrics.add(catalogue.EVICTIONS, increase(partition, "evictions", state.evictions))
            for outcome, count in state.ended.items():
                metrics.add(catalogue.INCIDENTS_ENDED, increase(partition, outcome, count), outcome)

    def _report_incidents(self, health: Health, named: bool) -> None:
        metrics, worst = self._metrics, health.incidents[: catalogue.WORST_INCIDENTS]
        counts = Counter(incident.severity for incident in health.incidents if incident.kind == "anomaly")
        metrics.replace(catalogue.OPEN_INCIDENTS, {level: counts[level] for level in get_args(Severity)})
        metrics.set(catalogue.SILENT_ENTITIES, len(health.incidents) - counts.total())
        peaks: dict[Labels, float] = {}
        for incident in worst:
            entity = (incident.entity or "")[:_LONGEST_LABEL] if named else ""
            peaks[incident.id, entity, incident.kind, incident.field, incident.severity] = incident.peak
        metrics.replace(catalogue.WORST_INCIDENT, peaks)
        metrics.replace(catalogue.WORST_INCIDENT_ALERTS, {incident.id: incident.count for incident in worst})
