"""All that a detector remembers about one partition."""

from collections.abc import Iterator

import numpy as np

from stream_detector.detection.alert import Alert, Incident, Reason, Source
from stream_detector.detection.checkpoint import Checkpoint
from stream_detector.detection.device_incidents import DeviceIncidents
from stream_detector.detection.health import OpenIncident, PartitionHealth
from stream_detector.detection.incidents import Incidents
from stream_detector.detection.silence import ALLOWED_GAPS, Silence, SilenceWatch
from stream_detector.detection.stream import Stream, instant
from stream_detector.detection.threshold import Threshold
from stream_detector.model.model import Model
from stream_detector.signals.observer import EVENTS_SEEN


class Partition:
    def __init__(
        self, model: Model, rate: float, capacity: int, stream: Stream, number: int, saved: Checkpoint | None
    ) -> None:
        """Takes from `saved` whatever still means the same under `model`."""
        self._model, self._stream, self._number = model, stream, number
        threshold = saved.threshold if saved and saved.model == model.id else None
        self.threshold = Threshold(model.calibration, rate, threshold)

        saved = saved if saved and saved.entity == _identity(model) else None
        watched = saved.silence if saved else None
        self.watch = SilenceWatch(model, capacity, watched) if model.roles.kind == "sensors" else None

        saved = saved if saved and saved.kind == model.roles.kind else None
        self.entities = model.observer.new_table(capacity, model.habits, saved.entities if saved else None)
        incidents = saved.incidents if saved else []
        self.incidents = DeviceIncidents(model, incidents) if self.watch else Incidents(rate, incidents)
        if self.watch and saved and saved.model != model.id and model.training.accepted_shift:
            # The new model has learned what these devices now do as normal, and their own state has not.
            faulty = np.array([incident.entity for incident in incidents], np.uint64)
            self.entities.restart(faulty, kept=EVENTS_SEEN)
        self.time: int | None = None
        """About the time of the latest events."""

    def silences(self, now: float) -> list[Alert]:
        return [self._silence_alert(silence, now) for silence in self.watch.check(now)] if self.watch else []

    def snapshot(self) -> Checkpoint:
        return Checkpoint(
            model=self._model.id,
            entity=_identity(self._model),
            kind=self._model.roles.kind,
            entities=self.entities.snapshot(),
            threshold=self.threshold.snapshot(),
            incidents=self.incidents.snapshot(),
            silence=self.watch.table.snapshot() if self.watch else None,
        )

    def health(self) -> PartitionHealth:
        threshold, entities = self.threshold, self.entities
        remembered = entities.size if self._model.roles.entity else 0
        ended = self.incidents.ended if isinstance(self.incidents, DeviceIncidents) else {}
        return PartitionHealth(
            threshold.value, threshold.at_limit, threshold.drift, remembered, entities.evictions, dict(ended)
        )

    def open_incidents(self) -> Iterator[OpenIncident]:
        for episode in self.incidents.open(self.entities, self.time):
            yield OpenIncident(
                id=episode.id,
                kind="anomaly",
                partition=self._number,
                entity=episode.name,
                field=episode.field,
                severity=episode.severity,
                count=episode.count,
                peak=episode.peak,
                started=instant(episode.started),
            )
        if not self.watch:
            return
        for silence in self.watch.silent():
            yield OpenIncident(
                id=self._stream.alert_id(self._number, silence.offset, "silence"),
                kind="silence",
                partition=self._number,
                entity=silence.name,
                field=self._model.clock_field,
                severity="warning",
                count=1,
                peak=max((self.watch.checked - silence.heard) / silence.usual_gap / ALLOWED_GAPS, 1.0),
                started=instant(int(silence.heard * 1e6)),
            )

    def _silence_alert(self, silence: Silence, now: float) -> Alert:
        alert_id = self._stream.alert_id(self._number, silence.offset, "silence")
        seconds = now - silence.heard
        text = f"no event for {seconds:.0f} s, usually one every {silence.usual_gap:.0f} s"
        return Alert(
            id=alert_id,
            kind="silence",
            group=self._stream.group,
            event_id=None,
            entity=silence.name,
            time=instant(int(now * 1e6)),
            source=Source(topic=self._stream.topic, partition=self._number, offset=silence.offset),
            score=seconds / silence.usual_gap,
            threshold=ALLOWED_GAPS,
            severity="warning",
            model=self._model.id,
            incident=Incident(id=alert_id, count=1),
            reasons=[
                Reason(
                    field=self._model.clock_field,
                    observed=seconds,
                    expected=silence.usual_gap,
                    share=1,
                    text=text,
                )
            ],
        )


def _identity(model: Model) -> list[str]:
    redaction = model.redaction
    return [*model.roles.entity, *([*redaction.fields, redaction.key_fingerprint] if redaction else [])]
