"""Reading one topic in batches, from offsets that the caller chooses."""

import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from kafka import KafkaConsumer, TopicPartition, errors

from stream_detector.errors import UserError
from stream_detector.transport.cluster import Cluster
from stream_detector.transport.fetching import BatchFetcher, End
from stream_detector.transport.record_format.record_table import EMPTY, Batch
from stream_detector.transport.record_format.unpacking import (
    PIECE_BYTES,
    PIECE_RECORDS,
    Oversized,
    Piece,
    warm_up,
)

POLL_SECONDS = 0.25
FETCH_GAP_SECONDS = 0.005
"""Fetches are at least this far apart, so that a busy topic is not read a record at a time."""


class PositionLostError(UserError):
    """Records at the reader's position were deleted, or replaced after a leader change."""

    def __init__(self, topic: str, divergences: Mapping[int, int | None]) -> None:
        super().__init__(f"records of topic {topic} were deleted while they were being read; run this again")
        self.divergences = divergences
        """By partition, the offset from which the log differs, where that is known."""


@dataclass(frozen=True)
class Polled:
    batch: Batch
    oversized: list[Oversized]
    positions: dict[int, int]
    """The next offset of each partition that advanced. It skips transaction markers and compacted records."""


class Reader:
    def __init__(self, cluster: Cluster, topic: str, **options: Any) -> None:
        self.topic = topic
        self._cluster = cluster
        defaults = {
            "auto_offset_reset": "none",
            "enable_auto_commit": False,
            "fetch_max_bytes": 16 << 20,
            "fetch_max_wait_ms": int(POLL_SECONDS * 1000),
            "isolation_level": "read_committed",
            "max_partition_fetch_bytes": 4 << 20,
            "metrics_enabled": False,
        }
        self._consumer = cluster.connect(KafkaConsumer, **defaults | options)
        self._fetcher = self._consumer._fetcher = BatchFetcher(self._consumer, cluster.note_throttle)
        self._requested_at = 0.0
        self._unanswered_since: float | None = None
        self._metadata = self._consumer._cluster
        self._metadata.set_topics([topic])
        warm_up()

    def close(self) -> None:
        with suppress(errors.KafkaError):
            self._consumer.close(autocommit=False, timeout_ms=2000)

    def assign(self, offsets: Mapping[int, int]) -> None:
        self._await_leaders()
        self._consumer.assign([self._key(partition) for partition in offsets])
        self.seek(offsets)

    def seek(self, offsets: Mapping[int, int]) -> None:
        for partition, offset in offsets.items():
            self._consumer.seek(self._key(partition), offset)

    @property
    def has_data(self) -> bool:
        """Whether the next poll returns without a fetch."""
        return self._fetcher.has_data

    def end(self, partition: int) -> End | None:
        """Where the partition ended, as of the last fetch that was answered."""
        return self._fetcher.ends.get(partition)

    def is_behind(self, partition: int, offset: int) -> bool:
        """Whether the partition is known to have records from `offset` on."""
        end = self.end(partition)
        return end is not None and offset < end.offset

    def check_contact(self, partitions: Iterable[int]) -> None:
        """Call this after each poll. It tells the wait policy how long a fetch has gone unanswered."""
        if self._in_contact(partitions):
            self._unanswered_since = None
            return
        self._unanswered_since = self._unanswered_since or time.monotonic()
        problem = self._cluster.unavailable(f"no answer for topic {self.topic}")
        self._cluster.on_wait(problem, time.monotonic() - self._unanswered_since)

    def topic_id(self) -> str:
        """As of a few seconds ago. Empty while the topic does not exist."""
        return str(self._metadata.topic_id(self.topic) or "")

    def partition_count(self) -> int:
        return len(self._metadata.partitions_for_topic(self.topic) or ())

    def poll(self, prefetch: bool = True) -> Polled:
        """What has arrived, up to a bound, after waiting briefly if nothing has. An outage gives nothing.

        With `prefetch`, the next part of a backlog is fetched while the caller works on this one.
        """
        with self._cluster.translating(f"read topic {self.topic}"), suppress(errors.RetriableError):
            if not self.has_data:
                if prefetch:
                    time.sleep(max(0, FETCH_GAP_SECONDS - abs(time.time() - self._requested_at)))
                self._request()
                self._fetcher.wait(POLL_SECONDS)
            pieces = self._take()
            positions = {piece.partition: piece.next_offset for piece in pieces}
            if prefetch and not self.has_data and any(map(self.is_behind, positions, positions.values())):
                self._fetcher.send_fetches()
            oversized = [entry for piece in pieces for entry in piece.oversized]
            return Polled(Batch.joined([piece.batch for piece in pieces]), oversized, positions)
        return Polled(EMPTY, [], {})

    def _in_contact(self, partitions: Iterable[int]) -> bool:
        ends = map(self._fetcher.ends.get, partitions)
        return all(end and end.time > self._requested_at - 1 for end in ends)

    def _request(self) -> None:
        self._requested_at = time.time()
        try:
            self._fetcher.request()
        except errors.LogTruncationError as error:
            divergent = error.divergent_offsets.items()
            offsets = {key.partition: at.offset if at else None for key, at in divergent}
            raise PositionLostError(self.topic, offsets) from None

    def _take(self) -> list[Piece]:
        pieces, records, size = [], 0, 0
        try:
            while records < PIECE_RECORDS and size < PIECE_BYTES and (piece := self._fetcher.next_piece()):
                pieces.append(piece)
                records, size = records + len(piece.batch), size + piece.batch.size
        except errors.OffsetOutOfRangeError as error:
            if not pieces:  # otherwise the next fetch meets it again
                raise PositionLostError(self.topic, {key.partition: None for key in error.args[0]}) from None
        return pieces

    def _await_leaders(self, refresh: bool = False) -> None:
        def attempt() -> None:
            if refresh or not self.partition_count():
                manager = self._consumer._manager
                manager.run(manager.wait_for, self._metadata.request_update(), 1000)
            if not self.partition_count():
                raise errors.StaleMetadata()

        self._cluster.call(f"describe topic {self.topic}", attempt)

    def _key(self, partition: int) -> Any:
        return TopicPartition(self.topic, partition)
