"""A partition's state, in chunks on a compacted topic, and the pointer to it that each commit carries."""

import secrets
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import NamedTuple

import msgspec
import zstandard
from crc32c import crc32c

from stream_detector.errors import UserError
from stream_detector.packed import NULL
from stream_detector.transport.cluster import Cluster
from stream_detector.transport.member import Commit
from stream_detector.transport.producer import Message, Producer, Receipt
from stream_detector.transport.range_reader import RangeReader
from stream_detector.transport.reader import PositionLostError
from stream_detector.transport.topics import Topic, Topics

CHUNK_BYTES = 768 << 10
TOPIC_CONFIG = {"cleanup.policy": "compact", "segment.bytes": str(128 << 20), "segment.ms": "3600000"}
"""Compaction leaves the newest segment alone, so segments are kept short."""
METADATA_BYTES = 4096
"""The most that brokers accept with a commit, by default."""


class Owner(msgspec.Struct, frozen=True):
    """The instance that made a commit, for others that would join its group."""

    model: str
    versions: list[str]
    """The newest in its model folder."""
    redacted: list[str]
    alerts_topic: str
    registry: str
    has_read_events: bool
    """Whether the topic is known to hold events that the model can read."""
    started: float = 0


class Landmark(NamedTuple):
    """A record by which a partition's log can be recognised."""

    offset: int
    checksum: int


class Trace(NamedTuple):
    """What a checkpoint's keys tell once the commit that pointed to it is gone."""

    topic_id: str
    origin: str
    offset: int

    @classmethod
    def of(cls, topic_id: str, checkpoint: str) -> "Trace":
        match checkpoint.split(".", 2):
            case _, offset, origin if offset.isdecimal():
                return cls(topic_id, origin, int(offset))
        return cls(topic_id, topic_id, 0)  # release 0.1.0 named a checkpoint by its random part alone


class Pointer(msgspec.Struct, frozen=True):
    id: str
    """`RANDOM.OFFSET.ORIGIN`"""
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
    owner: Owner | None = None
    landmark: Landmark | None = None
    """The last record before the committed offset."""

    @property
    def origin(self) -> str:
        """What stands for the topic in alert ids."""
        return Trace.of(self.topic_id, self.id).origin

    def text(self) -> str:
        text, owner = msgspec.json.encode(self), self.owner
        if len(text) > METADATA_BYTES and owner and owner.redacted:  # the only part with no bound
            owner = msgspec.structs.replace(owner, redacted=owner.redacted[: len(owner.redacted) // 2])
            return msgspec.structs.replace(self, owner=owner).text()
        return text.decode()

    @classmethod
    def parse(cls, text: str) -> "Pointer | None":
        try:
            return msgspec.json.decode(text, type=cls)
        except ValueError:
            return None


def pointers_of(commits: Mapping[int, Commit]) -> dict[int, Pointer]:
    return {key: pointer for key, commit in commits.items() if (pointer := Pointer.parse(commit.metadata))}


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
        self, source: Topic, origin: str, partition: int, offset: int, state: bytes, previous: Pointer | None
    ) -> Pointer:
        """Returns once every chunk is acknowledged."""
        name, shelf = f"{secrets.token_hex(8)}.{offset}.{origin}", self._shelf(partition)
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
            landmark=previous.landmark if previous else None,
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

    def traces(self, partition: int) -> set[Trace]:
        """Of the checkpoints that this group has left for this partition."""
        keys = self._alive(partition, self._shelf(partition), 0, 2**63)
        return {Trace.of(*key.decode().split("/")[3:5]) for key in keys}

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
