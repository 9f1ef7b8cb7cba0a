"""Reading fixed ranges of offsets, with no group and no commit."""

import time
from collections.abc import Iterator, Mapping

import numpy as np

from stream_detector.errors import UserError
from stream_detector.transport.batch import EMPTY, Batch
from stream_detector.transport.cluster import Cluster
from stream_detector.transport.codecs import BATCH_BYTES
from stream_detector.transport.reader import Reader
from stream_detector.transport.unpacking import PIECE_BYTES

ROUND_RECORDS = 32_768
FEWEST_ROUNDS = 50


class RangeReader:
    def __init__(self, cluster: Cluster, topic: str, skip_oversized: bool = False) -> None:
        self._cluster = cluster
        self._reader = Reader(cluster, topic, fetch_max_wait_ms=20, max_partition_fetch_bytes=2 << 20)
        self._skip_oversized = skip_oversized

    def close(self) -> None:
        self._reader.close()

    def read(self, partition: int, offsets: range) -> Iterator[Batch]:
        """Several of these may be under way at once."""
        position = offsets.start
        while position < offsets.stop:
            batch, position = self._fetch(partition, range(position, offsets.stop))
            if batch := batch.before(offsets.stop):
                yield batch

    def interleaved(self, ranges: Mapping[int, range]) -> Iterator[Batch]:
        """Batches that follow each other in time, and that are the same however the fetches fall.

        Each round looks at a window of records in every partition, and yields those that are no later
        than the window that ends first.
        """
        total = sum(map(len, ranges.values()))
        window = max(64, min(ROUND_RECORDS, total // FEWEST_ROUNDS) // max(1, len(ranges)))
        sources = {partition: self.read(partition, offsets) for partition, offsets in sorted(ranges.items())}
        buffers = dict.fromkeys(sources, EMPTY)
        while True:
            for partition, source in sources.items():
                while len(buffers[partition]) <= window and (more := next(source, None)):
                    buffers[partition] = Batch.joined([buffers[partition], more])
            if not any(buffers.values()):
                return
            unfinished = [buffer for buffer in buffers.values() if len(buffer) > window]
            horizon = min((buffer.timestamps[window - 1] for buffer in unfinished), default=np.inf)
            parts = []
            for partition, buffer in buffers.items():
                count = np.flatnonzero(buffer.timestamps[:window] <= horizon).max(initial=-1) + 1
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
            polled = reader.poll(ahead=False)
            if not polled.positions:
                symptom = f"no records from topic {reader.topic}"
                self._cluster.patience(self._cluster.unavailable(symptom), time.monotonic() - started)
            if not self._skip_oversized and any(entry.offset < offsets.stop for entry in polled.oversized):
                raise UserError(
                    f"the batch at offset {polled.oversized[0].offset} of topic {reader.topic}, partition"
                    f" {partition}, expands past {BATCH_BYTES >> 20} MiB; read a range without it"
                )
            batches.append(polled.batch)
            position, size = polled.positions.get(partition, position), size + len(polled.batch.data)
        return Batch.joined(batches), position
