"""Grouping an entity's related alerts, so that a pager can fire once."""

import dataclasses
from collections.abc import Iterable, Iterator
from itertools import takewhile

import numpy as np

from stream_detector.detection.alert import SEVERITIES, Severity
from stream_detector.features.entities import EntityTable
from stream_detector.signals.observer import events_seen

MOST_INCIDENTS = 20_000
_MINUTE = 60_000_000
_QUIET_TIME, _FEW_EVENTS = 30 * _MINUTE, 3
FORGOTTEN_AFTER = 7 * 24 * 60 * _MINUTE


@dataclasses.dataclass(slots=True)
class Episode:
    """An incident so far. One flagged event is an episode of count 1. Times are microseconds, or None."""

    id: str
    entity: int
    name: str | None
    field: str
    severity: Severity
    peak: float
    started: int | None
    latest: int | None
    ordinal: int
    """The entity's count of events at the latest alert."""
    count: int = 1

    # Only a device's incidents have the rest.
    series: list[str] = dataclasses.field(default_factory=list)
    opened: int = 0
    accepted: int = 0
    """The device's count of events at the first alert, and when a new level was accepted."""
    jump: float = 0.0
    """The largest sudden change over the threshold."""

    def add(self, flagged: "Episode") -> None:
        self.count += 1
        self.ordinal, self.latest = flagged.ordinal, flagged.latest
        self.severity = max(self.severity, flagged.severity, key=SEVERITIES.index)
        if flagged.peak > self.peak:
            self.peak, self.field = flagged.peak, flagged.field

    def elapsed(self, time: int | None) -> int:
        """Since the latest alert."""
        return 0 if time is None or self.latest is None else time - self.latest


class Incidents:
    """An incident ends when its entity has had enough unflagged events: many, or a few and half an hour."""

    def __init__(self, rate: float, saved: Iterable[Episode] = ()) -> None:
        self._patience = int(np.clip(0.05 / rate, 5, 50))  # so that false alerts seldom chain
        self._latest = {episode.entity: episode for episode in saved}

    def record(self, flagged: Episode) -> Episode:
        """The incident that this flagged event joins or starts."""
        incident = self._latest.pop(flagged.entity, None)
        if incident is None or self._ended(incident, flagged.ordinal - 1, flagged.latest):
            incident = flagged
        else:
            incident.add(flagged)
        self._latest[flagged.entity] = incident
        if len(self._latest) > MOST_INCIDENTS:
            del self._latest[next(iter(self._latest))]
        return incident

    def open(self, table: EntityTable, time: int | None) -> Iterator[Episode]:
        """An entity may never have another event, so time alone takes it off this list."""
        newest_first = reversed(self._latest.values())
        episodes = list(takewhile(lambda episode: episode.elapsed(time) <= _QUIET_TIME, newest_first))
        seen = events_seen(table, np.array([episode.entity for episode in episodes], np.uint64)).tolist()
        return (
            episode
            for episode, count in zip(episodes, seen, strict=True)
            if not self._ended(episode, count, time)
        )

    def snapshot(self) -> list[Episode]:
        return list(self._latest.values())

    def _ended(self, incident: Episode, ordinal: int, time: int | None) -> bool:
        unflagged, elapsed = ordinal - incident.ordinal, incident.elapsed(time)
        return (
            not 0 <= unflagged < self._patience  # negative if the entity was evicted
            or (unflagged >= _FEW_EVENTS and elapsed > _QUIET_TIME)
            or elapsed > FORGOTTEN_AFTER
        )
