"""Events in, verdicts out."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from stream_detector.arrays import Floats, Integers
from stream_detector.detection.alert import Alert, Incident
from stream_detector.detection.checkpoint import Checkpoint
from stream_detector.detection.device_incidents import DeviceIncidents, acceptances, symptoms_of
from stream_detector.detection.drift import Drift
from stream_detector.detection.explanation import Explanation
from stream_detector.detection.health import Health
from stream_detector.detection.incidents import Episode
from stream_detector.detection.partition import Partition
from stream_detector.detection.privacy import redacted_fields, redactor
from stream_detector.detection.rules import apply_rules, check_rules
from stream_detector.detection.severity import Grading
from stream_detector.detection.stream import Stream
from stream_detector.detection.verdicts import Flag, Verdicts
from stream_detector.events.batch import Events
from stream_detector.events.in_memory import InMemory, InMemoryReader
from stream_detector.events.schema import Schema
from stream_detector.features.hashing import name_entities
from stream_detector.features.observed import Observed
from stream_detector.model.model import Model
from stream_detector.settings.detection import DetectionSettings


class Detector:
    """Does no I/O and reads no clock.

    Scores depend only on the model and the order of a partition's events.
    """

    def __init__(
        self, model: Model, settings: DetectionSettings | None = None, stream: Stream | None = None
    ) -> None:
        self._settings, self._stream = settings or DetectionSettings(), stream or Stream()
        self._partitions: dict[int, Partition] = {}
        self._next_offset = 0
        self.switch(model)

    @property
    def schema(self) -> Schema:
        return self.model.schema

    def score(self, events: InMemory) -> Verdicts:
        """Judge the next events of one stream, given as dicts or a polars table."""
        batch = self._reader.read(events, self._next_offset)
        self._next_offset += len(batch)
        return self.detect(batch)

    def detect(self, events: Events) -> Verdicts:
        events = self._redact(events)
        scores, thresholds = np.full((2, len(events)), np.nan)
        rows = np.delete(np.arange(len(events)), list(events.rejected))
        if not len(rows):
            return Verdicts(
                events, scores, thresholds, None, self._stream, self.model.roles, self._unread_secrets
            )
        columns = events.columns[rows] if events.rejected else events.columns
        runs = self._runs(events.partitions[rows])

        observed, notes = self.model.observer.observe(
            columns, [(run, state.entities) for run, state in runs], self._accept_after
        )
        encoded = self.model.encoder.encode(observed)
        parts = self.model.scorer.parts(encoded.inputs, encoded.surprises)
        explanation = Explanation(self.model, columns, encoded, notes, parts)
        scores[rows] = self._scores(explanation)
        for run, state in runs:
            thresholds[rows[run]] = state.threshold.follow(scores[rows[run]])
            if state.watch:
                state.watch.hear(columns[run], observed.entities[run], events.offsets[rows[run]])
            if self.model.roles.time:
                state.time = columns[self.model.roles.time][run.stop - 1] or state.time

        verdicts = Verdicts(
            events, scores, thresholds, explanation, self._stream, self.model.roles, self._unread_secrets
        )
        self._drift.add(encoded, observed.missing, verdicts.flagged[rows])
        accepted = acceptances(self.model, columns, notes)
        if accepted or verdicts.flagged.any():
            verdicts.flags = self._flag(verdicts, observed, accepted)
        return verdicts

    def silences(self, partition: int, now: float) -> list[Alert]:
        """`now`, in seconds since 1970, is a time up to which the partition has been read in full."""
        return self._partition(partition).silences(now)

    def checkpoint(self, partition: int) -> bytes:
        return self._partition(partition).snapshot().to_bytes()

    def restore(self, partition: int, checkpoint: bytes) -> None:
        """Raises `UnusableCheckpoint`. State from another model is carried over as by `switch`."""
        self._start(partition, Checkpoint.from_bytes(checkpoint, self.model))

    def drop(self, partition: int) -> None:
        self._partitions.pop(partition, None)

    def switch(self, model: Model) -> None:
        """Keeps the state that still fits.

        Raises `UserError`, changing nothing, if the settings do not fit.
        """
        check_rules(self._settings.rules, model)
        accept_after = self._settings.acceptance_delay(timed=bool(model.roles.time))
        self._redact, self._accept_after = redactor(self._settings, model), accept_after
        self._unread_secrets = not set(redacted_fields(self._settings, model)) <= set(model.schema.redacted)
        self.model, self.alert_rate = model, self._settings.alert_rate or model.alert_rate
        self._reader = InMemoryReader(model.schema)
        self._grading = Grading(model.calibration, self.alert_rate)
        self._drift = Drift(model, self.alert_rate)
        for partition, state in self._partitions.items():
            self._start(partition, state.snapshot())

    def health(self) -> Health:
        incidents = [incident for state in self._partitions.values() for incident in state.open_incidents()]
        return Health(
            partitions={partition: state.health() for partition, state in self._partitions.items()},
            fields=self._drift.fields(),
            incidents=sorted(incidents, key=lambda incident: incident.peak, reverse=True),
            alert_rate=self._drift.alert_rate,
            target_alert_rate=self.alert_rate,
        )

    def warm_up(self) -> None:
        """Load the compiled code on a scratch detector, so that the first event does not wait for it."""
        scratch = Detector(self.model, self._settings)
        scratch.score([dict.fromkeys(self.schema.fields)] * 2).alerts()
        scratch.silences(0, 0.0)
        scratch.health()

    def _scores(self, events: Explanation) -> Floats:
        scores = events.parts.scores
        if self._settings.rules:
            apply_rules(
                self._settings.rules, events, scores, self.model.calibration.threshold(self.alert_rate)
            )
        return scores

    def _flag(self, verdicts: Verdicts, observed: Observed, accepted: dict[int, list[str]]) -> list[Flag]:
        """Add each flagged event to its entity's incident. One with no entity is its own incident."""
        flagged, explanation = verdicts.flagged, verdicts.explanation_of_flagged
        partitions = verdicts.events.partitions[verdicts.scored]
        episodes = dict(
            zip(
                np.flatnonzero(flagged[verdicts.scored]).tolist(),
                self._episodes(verdicts, observed),
                strict=True,
            )
        )
        symptoms = symptoms_of(
            self.model, explanation.columns, explanation.encoded.surprises, verdicts.thresholds[flagged]
        )
        flags = []
        for row in sorted(episodes.keys() | accepted.keys()):
            incidents = self._partitions[int(partitions[row])].incidents
            if episode := episodes.get(row):
                alone = bool(self.model.roles.entity) and episode.name is None
                if isinstance(incidents, DeviceIncidents):
                    shown = next(symptoms)
                    incident = episode if alone else incidents.record(episode, shown)
                else:
                    incident = episode if alone else incidents.record(episode)
                place = Incident(id=incident.id, count=incident.count)
                flags.append(
                    Flag(episode.id, episode.name, episode.started, episode.field, episode.severity, place)
                )
            if row in accepted and isinstance(incidents, DeviceIncidents):
                incidents.accept(int(observed.entities[row]), accepted[row], int(observed.ordinals[row]))
        return flags

    def _episodes(self, verdicts: Verdicts, observed: Observed) -> Iterator[Episode]:
        """Each flagged event, graded, as an incident of one alert."""
        roles, events, flagged = self.model.roles, verdicts.events, verdicts.flagged
        explanation, among_scored = verdicts.explanation_of_flagged, flagged[verdicts.scored]
        times = explanation.columns[roles.time] if roles.time else [None] * explanation.columns.height
        for partition, offset, ratio, entity, ordinal, name, time, field in zip(
            events.partitions[flagged].tolist(),
            events.offsets[flagged].tolist(),
            (verdicts.scores[flagged] / verdicts.thresholds[flagged]).tolist(),
            observed.entities[among_scored].tolist(),
            observed.ordinals[among_scored].tolist(),
            name_entities(explanation.columns, roles.entity).to_list(),
            times,
            explanation.top_fields(),
            strict=True,
        ):
            alert_id = self._stream.alert_id(partition, offset, "anomaly")
            yield Episode(
                alert_id, entity, name, field, self._grading.grade(ratio), ratio, time, time, ordinal
            )

    def _runs(self, partitions: Integers) -> list[tuple[slice, Partition]]:
        edges = [0, *(np.flatnonzero(np.diff(partitions)) + 1).tolist(), len(partitions)]
        return [
            (slice(start, stop), self._partition(int(partitions[start]))) for start, stop in pairwise(edges)
        ]

    def _partition(self, partition: int) -> Partition:
        return self._partitions.get(partition) or self._start(partition, None)

    def _start(self, partition: int, saved: Checkpoint | None) -> Partition:
        capacity = max(self._settings.max_entities // self._stream.partitions, 1)
        state = Partition(self.model, self.alert_rate, capacity, self._stream, partition, saved)
        self._partitions[partition] = state
        return state
