"""A subclass of kafka-python's private fetcher that yields whole batches, and no Python object per record.

The library still handles fetch sessions, leaders and positions.
"""

import threading
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from kafka.consumer.fetcher import Fetcher

from stream_detector.errors import UserError
from stream_detector.transport.record_format.unpacking import Piece, unpack


class End(NamedTuple):
    """At `time`, in epoch seconds, a partition's committed records ended at `offset`. Sorts by time."""

    time: float
    offset: int


class _Pieces:
    """Stands in for the library's `PartitionRecords`, and yields pieces where that yields records."""

    def __init__(
        self, offset: int, key: Any, records: Any, aborted_transactions: Any, on_drain: Any, **_: Any
    ):
        self.topic_partition, self.next_fetch_offset, self.leader_epoch = key, offset, -1
        self.bytes_read = records.size_in_bytes()
        aborted = [(entry.first_offset, entry.producer_id) for entry in aborted_transactions or ()]
        self._pieces = unpack(records._buffer, key.partition, offset, aborted)
        self._on_drain = on_drain
        self._more: bool = self.bytes_read > 0

    def __bool__(self) -> bool:
        return self._more

    def drain(self) -> None:
        self._more = False
        self._on_drain(self)

    def take(self, _: int) -> list[Piece]:
        try:
            piece = next(self._pieces)
        except ValueError as damage:
            self.drain()
            topic, partition = self.topic_partition
            raise UserError(
                f"{damage} in topic {topic}, partition {partition}, at or after offset"
                f" {self.next_fetch_offset}; repair that replica, or move the group past it"
            ) from None
        self.next_fetch_offset, self.leader_epoch = piece.next_offset, piece.leader_epoch
        if piece.last:
            self.drain()
        return [piece]


class BatchFetcher(Fetcher):  # type: ignore[misc]
    PartitionRecords = _Pieces

    def __init__(self, consumer: Any, on_throttle: Callable[[float], None]) -> None:
        super().__init__(consumer._client, consumer._subscription, **consumer.config)
        self.ends: dict[int, End] = {}
        self._answered = threading.Event()
        self._on_throttle = on_throttle

    @property
    def has_data(self) -> bool:
        return bool(self._completed_fetches or self._next_partition_records)

    def request(self) -> None:
        self._answered.clear()
        self.maybe_validate_positions()
        self.validate_offsets_if_needed()
        self.send_fetches()

    def wait(self, seconds: float) -> None:
        if not self.has_data:
            self._answered.wait(seconds)

    def next_piece(self) -> Piece | None:
        found: dict[Any, list[Piece]] = self.fetched_records(max_records=1)[0]
        return next((piece for (piece,) in found.values()), None)

    def _create_fetch_requests(self) -> Any:
        """Fetch only once all data is read. Otherwise the library fetches just the idle partitions, and the
        busy ones wait until that fetch times out."""
        return {} if self.has_data else super()._create_fetch_requests()

    def _handle_fetch_response(self, node: int, offsets: dict[Any, int], sent: float, response: Any) -> None:
        """Record each partition's end, dated from the request: the process may have been frozen since."""
        super()._handle_fetch_response(node, offsets, sent, response)
        if response.throttle_time_ms:
            self._on_throttle(response.throttle_time_ms / 1000)
            if not response.responses:
                return  # a quota withheld the records, so this says nothing of the ends
        if response.error_code:
            return
        asked = time.time() - (time.monotonic() - sent)
        changed = {part.partition_index: part for topic in response.responses for part in topic.partitions}
        for _, partition in offsets:
            if (part := changed.get(partition)) and not part.error_code:
                self.ends[partition] = End(asked, part.last_stable_offset)
            elif not part and (known := self.ends.get(partition)):  # an answer omits unchanged partitions
                self.ends[partition] = End(asked, known.offset)

    def _clear_pending_fetch_request(self, node: int, result: Any) -> None:
        super()._clear_pending_fetch_request(node, result)
        if not isinstance(result, BaseException):
            self._answered.set()
