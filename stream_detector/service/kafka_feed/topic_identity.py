"""Whether a topic still holds the records that the group has read, whatever its id says.

A topic's id appears when its brokers are upgraded, and differs on a mirror. It also changes when the topic is
deleted and made again, and only then are its offsets those of other records.
"""

from collections.abc import Mapping
from contextlib import suppress

from crc32c import crc32c

from stream_detector.service.kafka_feed.clients import Clients
from stream_detector.transport.checkpoint_store import Landmark, Pointer, pointers_of
from stream_detector.transport.member import Commit
from stream_detector.transport.reader import PositionLostError
from stream_detector.transport.record_format.record_table import Batch


def landmark_of(batch: Batch, row: int) -> Landmark:
    checksum = crc32c(batch.values[row] or b"", crc32c(batch.keys[row] or b""))
    return Landmark(int(batch.offsets[row]), checksum)


def find_origin(clients: Clients, commits: Mapping[int, Commit]) -> str:
    """What stands for the topic in alert ids: the id that it had when the group first read these records."""
    topic, pointers = clients.topic, pointers_of(commits)
    new = topic.id or topic.name
    for pointer in pointers.values():
        if pointer.topic_id == topic.id:
            return pointer.origin
    if pointers:
        return next(iter(pointers.values())).origin if _is_same_log(clients, commits, pointers) else new
    earlier = [trace.origin for trace in clients.checkpoints.traces(0) if trace.topic_id == topic.id]
    if earlier and not (topic.id or commits):
        return (
            min(earlier) + "+"
        )  # with no id to tell, it may be a new topic, whose alerts must not be dropped
    return min(earlier, default=new)


def _is_same_log(clients: Clients, commits: Mapping[int, Commit], pointers: Mapping[int, Pointer]) -> bool:
    """Deleting a topic deletes its commits too, so it is the same unless its records say otherwise.

    They can, since a member that has not yet noticed the deletion may commit once more.
    """
    topic = clients.topic
    if any(pointer.partitions > topic.partitions for pointer in pointers.values()):
        return False
    ends = clients.topics.ends(topic.name, pointers, past_open_transactions=True)
    reached = [partition for partition, end in ends.items() if commits[partition].offset <= end]
    matches = [_still_has(clients, partition, pointers[partition].landmark) for partition in reached]
    if False in matches:
        return False
    return True in matches or len(reached) == len(pointers)


def _still_has(clients: Clients, partition: int, landmark: Landmark | None) -> bool | None:
    """None if there is no record to compare, as after retention or compaction."""
    if landmark:
        with suppress(PositionLostError):
            for batch in clients.history.read(partition, range(landmark.offset, landmark.offset + 1)):
                return landmark_of(batch, 0) == landmark
    return None
