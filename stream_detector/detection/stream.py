"""Where events come from, which is what makes an alert's id."""

import hashlib
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from stream_detector.detection.alert import Kind

_EPOCH = datetime.fromtimestamp(0, UTC)


@dataclass(frozen=True)
class Stream:
    group: str = ""
    topic: str = ""
    topic_id: str = ""
    """The id that the topic had when the group first read it, so that a new one changes no alert's id."""
    partitions: int = 1

    def alert_id(self, partition: int, offset: int, kind: Kind) -> str:
        place = f"{self.group}\0{self.topic_id}\0{partition}\0{offset}\0{kind}"
        return hashlib.sha256(place.encode()).hexdigest()[:24]


def instant(microseconds: int | None) -> datetime | None:
    return None if microseconds is None else _EPOCH + timedelta(microseconds=microseconds)
