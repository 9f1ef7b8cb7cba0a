"""Where events come from. An alert's id is derived from that, so a replayed event gets the same id."""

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
    """The id that the topic had when the group first read it. If Kafka's changes, alerts keep their ids."""
    partitions: int = 1

    def alert_id(self, partition: int, offset: int, kind: Kind) -> str:
        place = f"{self.group}\0{self.topic_id}\0{partition}\0{offset}\0{kind}"
        return hashlib.sha256(place.encode()).hexdigest()[:24]


def instant(microseconds: int | None) -> datetime | None:
    return None if microseconds is None else _EPOCH + timedelta(microseconds=microseconds)
