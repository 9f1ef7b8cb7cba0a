"""A partition's state, in chunks on a compacted topic, and the pointer to it that each commit carries."""

import secrets
import time
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import msgspec
import zstandard
from crc32c import crc32c

from stream_detector.errors import UserError
from stream_detector.transport.member import Commit
from stream_detector.transport.producer import Message, Producer
from stream_detector.transport.range_reader import RangeReader
from stream_detector.transport.topics import Topic, Topics

CHUNK_BYTES = 768 << 10
TOPIC_CONFIG = {"cleanup.policy": "compact", "segment.bytes": str(128 << 20), "segment.ms": "3600000"}
"""Compaction leaves the newest segment alone, so segments are kept short."""
METADATA_BYTES = 4096
"""The most that brokers accept with a commit, by default."""


class Owner(msgspec.Struct, frozen=True):
    """Describes the instance that made a commit, so that a new one can tell whether it fits the group."""

    model: str
    versions: list[str]
    """The newest versions in its model folder, by which the folder is recognised."""
    redacted: list[str]
    alerts_topic: str
    registry: str
    has_read_events: bool
    """Whether the topic is known to hold events that the model can read."""
    started: float = 0


class RecordChecksum(NamedTuple):
    """A record's offset and CRC. If that offset later holds other bytes, the topic was recreated."""

    offset: int
    checksum: int


class StoredCheckpoint(NamedTuple):
    """What the keys of a checkpoint's chunks say: all that is known once the group's commits are gone."""

    topic_id: str
    origin: str
    offset: int

    @classmethod
    def of(cls, topic_id: str, checkpoint: str) -> "StoredCheckpoint":
        match checkpoint.split(".", 2):
            case _, offset, origin if offset.isdecimal():
                return cls(topic_id, origin, int(offset))
        return cls(topic_id, topic_id, 0)  # release 0.1.0 named a checkpoint by its random part alone


class Pointer(msgspec.Struct, frozen=True, rename={"chunk_partition": "shelf"}):
    """Where a checkpoint is stored, and how to verify it. Each commit's metadata is one of these, as JSON."""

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
    chunk_partition: int
    """The partition of the checkpoint topic that holds the chunks, from offset `first` up to `end`."""
    first: int
    end: int
    stale_from: int
    """From this offset up to `first`, there may be older chunks that have no tombstone yet."""
    owner: Owner | None = None
    last_record: RecordChecksum | None = None
    """The last record before the committed offset."""

    @property
    def origin(self) -> str:
        """The id that the topic had when the group first read it. Alert ids are made from it."""
        return StoredCheckpoint.of(self.topic_id, self.id).origin

    def text(self) -> str:
        """If this is too long for a commit, it names fewer redacted fields: only that list is unbounded."""
        text, owner = msgspec.json.encode(self), self.owner
        if len(text) > METADATA_BYTES and owner and owner.redacted:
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

    def __init__(self, topics: Topics, producer: Producer, reader: RangeReader, source: Topic, group: str):
        """`reader` reads the topic of checkpoints, and `source` is the topic of events."""
        self._topics, self._producer, self._reader, name = topics, producer, reader, reader.topic
        self._prefix = f"{group}/{source.name}"
        self._topic = topics.ensure(name, source.partitions, TOPIC_CONFIG)
        config = topics.config(name)
        if "delete" in config.get("cleanup.policy", "") and config.get("retention.ms") != "-1":
            raise UserError(f"topic {name} would delete checkpoints as they age; set cleanup.policy=compact")
        self._chunk_bytes = max(256, min(CHUNK_BYTES, topics.max_bytes(name) - 1024))

    def write(
        self, source: Topic, origin: str, partition: int, offset: int, state: bytes, previous: Pointer | None
    ) -> Pointer:
        """Returns once every chunk is acknowledged."""
        name, chunk_partition = f"{secrets.token_hex(8)}.{offset}.{origin}", self._chunk_partition(partition)
        compressed, receipts = zstandard.ZstdCompressor(level=1).compress(state), []
        for number, start in enumerate(range(0, len(compressed), self._chunk_bytes)):
            chunk = compressed[start : start + self._chunk_bytes]
            key = self._key(partition, source.id, name, number)
            receipts.append(self._producer.send(Message(self._topic.name, key, chunk, [], chunk_partition)))
        self._producer.flush()
        offsets = [receipt.offset for receipt in receipts]
        return Pointer(
            id=name,
            topic_id=source.id,
            partitions=source.partitions,
            offset=offset,
            time=round(time.time(), 3),
            size=len(compressed),
            checksum=crc32c(compressed),
            chunks=len(receipts),
            chunk_partition=chunk_partition,
            first=min(offsets),
            end=max(offsets) + 1,
            stale_from=previous.stale_from if previous and previous.chunk_partition == chunk_partition else 0,
            last_record=previous.last_record if previous else None,
        )

    def read(self, partition: int, pointer: Pointer) -> bytes | None:
        """None if any part is missing or differs."""
        chunks = dict(self._scan(partition, pointer.chunk_partition, pointer.first, pointer.end))
        compressed = b"".join([chunks.pop(key, None) or b"" for key in self._keys(partition, pointer)])
        if (len(compressed), crc32c(compressed)) != (pointer.size, pointer.checksum):
            return None
        return zstandard.ZstdDecompressor().decompress(compressed)

    def delete_older(self, partition: int, pointer: Pointer, previous: Pointer | None) -> Pointer:
        """Once a checkpoint is committed, delete the previous one, and any that a crash left uncommitted.

        Only chunks that were written before it are deleted: later ones may be the partition's next owner's.
        """
        stale, gaps = set(), [(pointer.stale_from, pointer.first)]
        if previous and previous.chunk_partition == pointer.chunk_partition and previous.end <= pointer.first:
            stale = set(self._keys(partition, previous))  # known, so its bytes need not be read
            gaps = [(pointer.stale_from, previous.first), (previous.end, pointer.first)]
        for start, end in gaps:
            stale |= self._undeleted_keys(partition, pointer.chunk_partition, start, end)
        for key in stale - set(self._keys(partition, pointer)):
            self._producer.send(Message(self._topic.name, key, None, partition=pointer.chunk_partition))
        return msgspec.structs.replace(pointer, stale_from=pointer.first)

    def stored(self, partition: int) -> set[StoredCheckpoint]:
        """The checkpoints that this group has stored for this partition, committed or not."""
        keys = self._undeleted_keys(partition, self._chunk_partition(partition), 0, 2**63)
        return {StoredCheckpoint.of(*key.decode().split("/")[3:5]) for key in keys}

    def _undeleted_keys(self, partition: int, chunk_partition: int, start: int, end: int) -> set[bytes]:
        exists = {key: chunk is not None for key, chunk in self._scan(partition, chunk_partition, start, end)}
        return {key for key in exists if exists[key]}

    def _scan(
        self, partition: int, chunk_partition: int, start: int, end: int
    ) -> Iterator[tuple[bytes, bytes | None]]:
        """The keys and chunks of one partition's checkpoints, in that range. A tombstone's chunk is None."""
        if start >= end or chunk_partition >= self._topic.partitions:
            return
        name, prefix = self._topic.name, f"{self._prefix}/{partition}/".encode()
        start = max(start, self._topics.beginnings(name, [chunk_partition])[chunk_partition])
        end = min(end, self._topics.ends(name, [chunk_partition])[chunk_partition])
        for batch in self._reader.read_remaining({chunk_partition: range(start, end)}):
            keys, chunks = batch.keys, batch.values
            for row in range(len(batch)):
                if (key := keys[row]) and key.startswith(prefix):
                    yield key, chunks[row]

    def _chunk_partition(self, partition: int) -> int:
        return partition % self._topic.partitions

    def _keys(self, partition: int, pointer: Pointer) -> list[bytes]:
        return [self._key(partition, pointer.topic_id, pointer.id, chunk) for chunk in range(pointer.chunks)]

    def _key(self, partition: int, topic_id: str, checkpoint: str, chunk: int) -> bytes:
        return f"{self._prefix}/{partition}/{topic_id}/{checkpoint}/{chunk}".encode()
