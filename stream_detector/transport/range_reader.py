"""Reading fixed ranges of offsets, with no group and no commit."""

import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress

import numpy as np

from stream_detector.errors import UserError
from stream_detector.transport.cluster import Cluster
from stream_detector.transport.reader import PositionLostError, Reader
from stream_detector.transport.record_format.decompression import BATCH_BYTES
from stream_detector.transport.record_format.record_table import EMPTY, Batch
from stream_detector.transport.record_format.unpacking import PIECE_BYTES, PIECE_RECORDS, Oversized
from stream_detector.transport.send_order import send_times

ROUND_RECORDS = 32_768
ROUND_BYTES = 32 << 20
FEWEST_ROUNDS = 50
"""A short range is read in smaller rounds, since records are in time order only from round to round."""


class RangeReader:
    def __init__(self, cluster: Cluster, topic: str, skip_oversized: bool = False) -> None:
        self._cluster, self.topic = cluster, topic
        self._reader = Reader(cluster, topic, fetch_max_wait_ms=20, max_partition_fetch_bytes=2 << 20)
        self.on_oversized: Callable[[Oversized], None] = (lambda _: None) if skip_oversized else self._refuse

    def close(self) -> None:
        self._reader.close()

    def read(self, partition: int, offsets: range) -> Iterator[Batch]:
        """Batches of at most `PIECE_RECORDS`. Several of these iterators may be used in turn."""
        position = offsets.start
        while position < offsets.stop:
            batch, position = self._fetch(partition, range(position, offsets.stop))
            batch = batch.take(slice(batch.offsets.searchsorted(offsets.stop)))
            for first in range(0, len(batch), PIECE_RECORDS):
                yield batch.take(slice(first, first + PIECE_RECORDS))

    def read_remaining(self, ranges: Mapping[int, range]) -> Iterator[Batch]:
        """One partition after another. Where retention deletes records meanwhile, that range ends early."""
        for partition, offsets in ranges.items():
            with suppress(PositionLostError):
                yield from self.read(partition, offsets)

    def interleaved(self, ranges: Mapping[int, range]) -> Iterator[Batch]:
        """Merge the partitions by time. The batches are the same on every pass, whatever each fetch brings.

        Each round takes a window of the next records in every partition, bounded in count and in bytes.
        It yields the records up to the earliest time at which a window ends, and keeps the rest.
        """
        total, partitions = sum(map(len, ranges.values())), max(1, len(ranges))
        most_records = max(64, min(ROUND_RECORDS, total // FEWEST_ROUNDS) // partitions)

        def window_of(buffer: Batch) -> Batch:
            window = buffer.take(slice(most_records))
            sizes = window.keys.lengths + window.values.lengths + window.headers.lengths
            return window.take(slice((sizes.cumsum() < ROUND_BYTES // partitions).sum() + 1))

        sources = {partition: self.read(partition, offsets) for partition, offsets in sorted(ranges.items())}
        buffers = dict.fromkeys(sources, EMPTY)
        while True:
            times = {}
            for partition, source in sources.items():
                buffer = buffers[partition]
                while len(window := window_of(buffer)) == len(buffer) and (more := next(source, None)):
                    buffer = Batch.joined([buffer, more])
                buffers[partition], times[partition] = buffer, send_times(window)
            if not any(buffers.values()):
                return
            # A window that holds the last of its partition has no later record to wait for.
            window_ends = [times[key][-1] for key, buffer in buffers.items() if len(buffer) > len(times[key])]
            cutoff = np.min([*window_ends, np.inf])
            parts = []
            for partition, buffer in buffers.items():
                count = np.flatnonzero(times[partition] <= cutoff).max(initial=-1) + 1
                parts.append(buffer.take(slice(count)))
                buffers[partition] = buffer.take(slice(count, None))
            yield Batch.joined(parts)

    def _fetch(self, partition: int, offsets: range) -> tuple[Batch, int]:
        reader, position = self._reader, offsets.start
        reader.assign({partition: position})
        started, batches, size = time.monotonic(), [], 0
        while position == offsets.start or (
            reader.has_data and position < offsets.stop and size < PIECE_BYTES
        ):
            polled = reader.poll(prefetch=False)
            if not polled.positions:
                symptom = f"no records from topic {self.topic}"
                self._cluster.on_wait(self._cluster.unavailable(symptom), time.monotonic() - started)
            for entry in polled.oversized:
                if entry.offset < offsets.stop:
                    self.on_oversized(entry)
            batches.append(polled.batch)
            position, size = polled.positions.get(partition, position), size + polled.batch.size
        return Batch.joined(batches), position

    def _refuse(self, batch: Oversized) -> None:
        raise UserError(
            f"the batch at offset {batch.offset} of topic {self.topic}, partition"
            f" {batch.partition}, expands past {BATCH_BYTES >> 20} MiB; read a range without it"
        )
