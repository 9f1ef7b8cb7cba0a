"""A partition's state, in chunks on a compacted topic, and the pointer to it that each commit carries."""

import secrets
import time
from collections.abc import Iterator
from contextlib import suppress

import msgspec
import zstandard
from crc32c import crc32c

from stream_detector.errors import UserError
from stream_detector.packed import NULL
from stream_detector.transport.cluster import Cluster
from stream_detector.transport.producer import Message, Producer, Receipt
from stream_detector.transport.ranges import RangeReader
from stream_detector.transport.reader import PositionLostError
from stream_detector.transport.topics import Topic, Topics

CHUNK_BYTES = 768 << 10
TOPIC_CONFIG = {"cleanup.policy": "compact", "segment.bytes": str(128 << 20), "segment.ms": "3600000"}
"""Compaction leaves the newest segment alone, so segments are kept short."""


class Pointer(msgspec.Struct, frozen=True):
    id: str
    topic_id: str
    partitions: int
    """How many the topic of events had."""
    offset: int
    """The state covers every event before this."""
    time: float
    size: int
    checksum: int
    chunks: int
    shelf: int
    """The partition of the checkpoint topic that holds the chunks, from offset `first` up to `end`."""
    first: int
    end: int
    stale_from: int
    """Older chunks may still be alive from this offset up to `first`."""

    def text(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def parse(cls, text: str) -> "Pointer | None":
        try:
            return msgspec.json.decode(text, type=cls)
        except ValueError:
            return None


class CheckpointStore:
    """Keys are `GROUP/TOPIC/PARTITION/TOPIC_ID/CHECKPOINT/CHUNK`, and are never reused."""

    def __init__(
        self, cluster: Cluster, topics: Topics, producer: Producer, source: Topic, group: str, name: str
    ):
        self._topics, self._producer = topics, producer
        self._prefix = f"{group}/{source.name}"
        self._topic = topics.ensure(name, source.partitions, TOPIC_CONFIG)
        config = topics.config(name)
        if "delete" in config.get("cleanup.policy", "") and config.get("retention.ms") != "-1":
            raise UserError(f"topic {name} would delete checkpoints as they age; set cleanup.policy=compact")
        self._chunk_bytes = max(256, min(CHUNK_BYTES, topics.max_bytes(name) - 1024))
        self._reader = RangeReader(cluster, name, skip_oversized=True)

    def close(self) -> None:
        self._reader.close()

    def write(
        self, source: Topic, partition: int, offset: int, state: bytes, previous: Pointer | None
    ) -> Pointer:
        """Returns once every chunk is acknowledged."""
        name, shelf = secrets.token_hex(8), self._shelf(partition)
        receipts: list[Receipt] = []
        size = checksum = 0
        for chunk in _compressed(state, self._chunk_bytes):
            key = self._key(partition, source.id, name, len(receipts))
            receipts.append(self._producer.send(Message(self._topic.name, key, chunk, partition=shelf)))
            size, checksum = size + len(chunk), crc32c(chunk, checksum)
        self._producer.flush()
        offsets = [receipt.offset for receipt in receipts]
        return Pointer(
            id=name,
            topic_id=source.id,
            partitions=source.partitions,
            offset=offset,
            time=round(time.time(), 3),
            size=size,
            checksum=checksum,
            chunks=len(receipts),
            shelf=shelf,
            first=min(offsets),
            end=max(offsets) + 1,
            stale_from=previous.stale_from if previous and previous.shelf == shelf else 0,
        )

    def read(self, partition: int, pointer: Pointer) -> bytes | None:
        """None if any part is missing or differs."""
        chunks = dict(self._scan(partition, pointer.shelf, pointer.first, pointer.end, values=True))
        packed = b"".join([chunks.pop(key, None) or b"" for key in self._keys(partition, pointer)])
        if (len(packed), crc32c(packed)) != (pointer.size, pointer.checksum):
            return None
        return zstandard.ZstdDecompressor().decompress(packed)

    def sweep(self, partition: int, pointer: Pointer, previous: Pointer | None) -> Pointer:
        """Tombstone the predecessor and the orphans of a checkpoint whose commit has succeeded.

        Only chunks that were written before it go: later ones may belong to the partition's next owner.
        """
        stale, gaps = set(), [(pointer.stale_from, pointer.first)]
        if previous and previous.shelf == pointer.shelf and previous.end <= pointer.first:
            stale = set(self._keys(partition, previous))  # known, so its bytes need not be read
            gaps = [(pointer.stale_from, previous.first), (previous.end, pointer.first)]
        for start, end in gaps:
            stale |= self._alive(partition, pointer.shelf, start, end)
        for key in stale - set(self._keys(partition, pointer)):
            self._producer.send(Message(self._topic.name, key, None, partition=pointer.shelf))
        return msgspec.structs.replace(pointer, stale_from=pointer.first)

    def topic_ids(self, partition: int) -> set[str]:
        """The topics, by id, that this group has checkpointed this partition of."""
        return {
            key.split(b"/")[3].decode() for key in self._alive(partition, self._shelf(partition), 0, 2**63)
        }

    def _alive(self, partition: int, shelf: int, start: int, end: int) -> set[bytes]:
        latest = dict(self._scan(partition, shelf, start, end, values=False))
        return {key for key, value in latest.items() if value is not None}

    def _scan(
        self, partition: int, shelf: int, start: int, end: int, values: bool
    ) -> Iterator[tuple[bytes, bytes | None]]:
        if start >= end or shelf >= self._topic.partitions:
            return
        name, prefix = self._topic.name, f"{self._prefix}/{partition}/".encode()
        start = max(start, self._topics.beginnings(name, [shelf])[shelf])
        end = min(end, self._topics.ends(name, [shelf])[shelf])
        with suppress(PositionLostError):
            for batch in self._reader.read(shelf, range(start, end)):
                keys, chunks = batch.keys, batch.values
                for row in range(len(batch)):
                    if (key := keys[row]) and key.startswith(prefix):
                        yield key, chunks[row] if values or chunks.lengths[row] == NULL else b""

    def _shelf(self, partition: int) -> int:
        return partition % self._topic.partitions

    def _keys(self, partition: int, pointer: Pointer) -> list[bytes]:
        return [self._key(partition, pointer.topic_id, pointer.id, chunk) for chunk in range(pointer.chunks)]

    def _key(self, partition: int, topic_id: str, checkpoint: str, chunk: int) -> bytes:
        return f"{self._prefix}/{partition}/{topic_id}/{checkpoint}/{chunk}".encode()


def _compressed(state: bytes, chunk_bytes: int) -> Iterator[bytes]:
    chunker = zstandard.ZstdCompressor(level=1).chunker(len(state), chunk_bytes)
    yield from chunker.compress(state)
    yield from chunker.finish()  # type: ignore[no-untyped-call]
