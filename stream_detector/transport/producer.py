"""Writing to Kafka, with every acknowledgement checked and a bound on what still awaits one."""

import threading
import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from kafka import KafkaProducer, TopicPartition, errors
from kafka.future import Future
from kafka.producer.producer_batch import ProducerBatch
from kafka.record.memory_records import MemoryRecordsBuilder

from stream_detector.errors import UserError
from stream_detector.transport.cluster import Cluster
from stream_detector.transport.retrying import RETRY_SECONDS, UnavailableError, retry

UNACKNOWLEDGED_BYTES = 16 << 20
_BOOKKEEPING_BYTES = 1500
"""About what the library holds for each message besides its bytes."""
_TOO_LARGE = (errors.MessageSizeTooLargeError, errors.RecordListTooLargeError)


@dataclass(slots=True)
class Message:
    topic: str
    key: bytes | None
    value: bytes | None
    headers: list[tuple[str, bytes]] = field(default_factory=list)
    partition: int | None = None
    smaller: Callable[[], "Message | None"] | None = None
    """What to send instead if the topic finds this too large."""


@dataclass(slots=True)
class Receipt:
    """One write, of a message or a packed batch, and its outcome."""

    topic: str
    size: int
    future: Any
    message: Message | None = None
    sent: float = field(default_factory=time.monotonic)

    @property
    def offset(self) -> int:
        """Of a message that was acknowledged."""
        return int(self.future.value.offset)

    def failure(self) -> BaseException | None:
        if self.message or self.future.exception:
            return self.future.exception  # type: ignore[no-any-return]
        # The future of a packed batch succeeds either way, with a function that gives each record's error.
        error_of_record = self.future.value[2]
        return error_of_record(0) if error_of_record else None


class Producer:
    """Retries for as long as it runs, and keeps each partition's order. A retry may write a record twice."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._producer = cluster.connect(
            KafkaProducer,
            acks="all",
            batch_size=256 << 10,
            delivery_timeout_ms=1 << 40,
            enable_idempotence=False,  # with it, one refused record can make the library drop others
            max_block_ms=1000,
            max_in_flight_requests_per_connection=1,  # so that a retry cannot reorder records
            max_request_size=64 << 20,
            metrics_enabled=False,
        )
        self._pending: deque[Receipt] = deque()
        self._pending_bytes = 0
        self.sent = 0

    def close(self) -> None:
        """Drops what is not yet acknowledged. The library's own close can wait for ever."""
        self._producer._closed = True
        self._producer._sender.force_close()
        self._producer._sender.join(2)

    def send(self, message: Message) -> Receipt:
        """Waits only while too much is unacknowledged."""
        size = _BOOKKEEPING_BYTES + len(message.key or b"") + len(message.value or b"")
        return self._track(Receipt(message.topic, size, self._enqueue(message), message))

    def send_batch(self, topic: str, partition: int, batch: bytearray) -> None:
        """Put a packed batch in the library's private queue, where it is retried and ordered like any other.

        This makes `replay` and `rekey` about four times as fast as a `send` for each record.
        """
        self.prepare(topic)
        key, accumulator = TopicPartition(topic, partition), self._producer._accumulator
        records = MemoryRecordsBuilder(2, 0, 0, offset=1)  # counted as one record, so never split
        records._buffer, records._closed = batch, True
        queued = ProducerBatch(key, records)
        with accumulator._tp_lock(key):
            accumulator._incomplete.add(queued)
            accumulator._batches[key].append(queued)
        self._producer._sender.wakeup()
        self._track(Receipt(topic, _BOOKKEEPING_BYTES + len(batch), queued.produce_future))

    def prepare(self, *topics: str) -> None:
        """Look up the topics' leaders together. Each one's first message would otherwise wait for that."""
        for topic in topics:
            self._producer._sender.add_topic(topic)
        for topic in topics:
            self._retry(topic, partial(self._producer.partitions_for, topic))

    def acknowledged(self) -> int:
        """How many of the first writes are acknowledged. Raises if Kafka refused one for good."""
        while self._pending and (receipt := self._pending[0]).future.is_done:
            failure = receipt.failure()
            if failure is None:
                self._pending_bytes -= self._pending.popleft().size
                receipt.message = None
            elif not isinstance(failure, _TOO_LARGE):
                raise UserError(str(self._cluster.explain(failure, f"write to topic {receipt.topic}")))
            elif receipt.message and receipt.message.smaller and (smaller := receipt.message.smaller()):
                receipt.message, receipt.future = smaller, self._enqueue(smaller)
            else:
                raise UserError(
                    f"a record is too large for topic {receipt.topic}; raise its max.message.bytes"
                )
        return self.sent - len(self._pending)

    def flush(self) -> None:
        self._wait_until(0)

    def check_delay(self) -> None:
        """Tell the wait policy how long the oldest write has gone unacknowledged."""
        if self.acknowledged() < self.sent:
            oldest = self._pending[0]
            self._cluster.on_wait(_not_taking_writes(oldest.topic), time.monotonic() - oldest.sent)

    def _enqueue(self, message: Message) -> Any:
        arguments = message.topic, message.value, message.key, message.headers, message.partition
        try:
            return self._retry(message.topic, partial(self._producer.send, *arguments))
        except _TOO_LARGE as error:
            return Future().failure(error)

    def _retry(self, topic: str, action: Callable[[], Any]) -> Any:
        def attempt() -> Any:
            try:
                return action()
            except (errors.RetriableError, ValueError):  # the topic is missing from the latest metadata
                raise _not_taking_writes(topic) from None
            except errors.AuthorizationError as error:
                raise self._cluster.explain(error, f"write to topic {topic}") from None

        return retry(attempt, self._cluster.on_wait)

    def _track(self, receipt: Receipt) -> Receipt:
        self._pending.append(receipt)
        self._pending_bytes += receipt.size
        self.sent += 1
        if self._pending_bytes > UNACKNOWLEDGED_BYTES:
            self._wait_until(UNACKNOWLEDGED_BYTES * 3 // 4)
        return receipt

    def _wait_until(self, most_bytes: int) -> None:
        while self.acknowledged() < self.sent and self._pending_bytes > most_bytes:
            done = threading.Event()
            self._pending[0].future.add_both(lambda _, done=done: done.set())
            while not done.wait(RETRY_SECONDS):
                self.check_delay()


def _not_taking_writes(topic: str) -> UnavailableError:
    cure = "check that it exists, that its leaders are up and that it has enough in-sync replicas"
    return UnavailableError("publishing", f"topic {topic} is not taking writes; {cure}")
