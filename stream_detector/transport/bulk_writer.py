"""Writing columns of records to a topic, with no Python object per record."""

import time

import numpy as np

from stream_detector.arrays import Integers
from stream_detector.packed import NULL, Packed
from stream_detector.transport.producer import Producer
from stream_detector.transport.record_format.batch_parsing import HEADER_BYTES
from stream_detector.transport.record_format.packing import key_hashes, pack, sizes
from stream_detector.transport.topics import Topic

BATCH_BYTES = 512 << 10
_NO_HEADERS = Packed.of([b"\0"])


class BulkWriter:
    def __init__(self, producer: Producer, topic: Topic, max_bytes: int) -> None:
        self._producer = producer
        self._topic = topic
        self._max_bytes = max_bytes
        self._batch_bytes = min(BATCH_BYTES, max_bytes - HEADER_BYTES)
        self.written = 0
        producer.prepare(topic.name)

    def write(
        self, keys: Packed, values: Packed, timestamps: Integers | None = None, headers: Packed | None = None
    ) -> None:
        """A record's partition is chosen by the hash of its key, or round-robin if it has none."""
        count = len(values)
        now = round(time.time() * 1000)
        timestamps = np.full(count, now) if timestamps is None else np.where(timestamps < 0, now, timestamps)
        headers = _NO_HEADERS.take(np.zeros(count, np.int64)) if headers is None else headers
        numbers = np.arange(self.written, self.written + count)
        partitions = np.where(keys.lengths == NULL, numbers, key_hashes(keys)) % self._topic.partitions
        self.written += count
        # Sort by partition, then cut a batch wherever it is full or the partition changes.
        order = np.argsort(partitions, kind="stable")
        partitions = partitions[order]
        bytes_before = np.append(0, sizes(keys, values, headers)[order].cumsum())
        start = 0
        while start < count:
            fitting = bytes_before.searchsorted(bytes_before[start] + self._batch_bytes, "right") - 1
            stop = int(min(max(fitting, start + 1), partitions.searchsorted(partitions[start], "right")))
            rows = order[start:stop]
            batch = pack(
                keys.take(rows), values.take(rows), headers.take(rows), timestamps[rows], self._max_bytes
            )
            self._producer.send_batch(self._topic.name, int(partitions[start]), batch)
            start = stop
