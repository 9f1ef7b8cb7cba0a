"""Whether a topic still holds the records that the group has read, whatever its id says.

A topic's id appears when its brokers are upgraded, and differs on a mirror. It also changes when the topic is
deleted and made again, and only then are its offsets those of other records.
"""

from collections.abc import Mapping

from crc32c import crc32c

from stream_detector.service.kafka_feed.clients import Clients
from stream_detector.transport.checkpoint_store import Pointer, RecordChecksum, pointers_of
from stream_detector.transport.member import Commit
from stream_detector.transport.record_format.record_table import Batch


def checksum_of(batch: Batch, row: int) -> RecordChecksum:
    checksum = crc32c(batch.values[row] or b"", crc32c(batch.keys[row] or b""))
    return RecordChecksum(int(batch.offsets[row]), checksum)


def find_origin(clients: Clients, commits: Mapping[int, Commit]) -> str:
    """The id that the topic had when the group first read these records. Alert ids are made from it."""
    topic, pointers = clients.topic, pointers_of(commits)
    new = topic.id or topic.name
    for pointer in pointers.values():
        if pointer.topic_id == topic.id:
            return pointer.origin
    if pointers:
        return next(iter(pointers.values())).origin if _is_same_log(clients, commits, pointers) else new
    earlier = [stored.origin for stored in clients.checkpoints.stored(0) if stored.topic_id == topic.id]
    if earlier and not (topic.id or commits):
        # Without topic ids, this may be a recreated topic. New alert ids keep its alerts from being dropped.
        return min(earlier) + "+"
    return min(earlier, default=new)


def _is_same_log(clients: Clients, commits: Mapping[int, Commit], pointers: Mapping[int, Pointer]) -> bool:
    """Whether a topic with a new id, for which the group still has commits, holds the same records.

    Deleting a topic deletes its commits, so it usually does. But a member that has not yet noticed the
    deletion may commit once more, so the last committed records are compared too.
    """
    topic = clients.topic
    if any(pointer.partitions > topic.partitions for pointer in pointers.values()):
        return False
    ends = clients.topics.ends(topic.name, pointers, past_open_transactions=True)
    reached = [partition for partition, end in ends.items() if commits[partition].offset <= end]
    matches = [_still_has(clients, partition, pointers[partition].last_record) for partition in reached]
    if False in matches:
        return False
    return True in matches or len(reached) == len(pointers)


def _still_has(clients: Clients, partition: int, record: RecordChecksum | None) -> bool | None:
    """None if there is no record to compare, as after retention or compaction."""
    if not record:
        return None
    offsets = range(record.offset, record.offset + 1)
    batch = next(clients.event_reader.read_remaining({partition: offsets}), None)
    return checksum_of(batch, 0) == record if batch else None
