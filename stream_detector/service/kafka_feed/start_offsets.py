"""Where a newly owned partition begins, and whether its checkpoint can be trusted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from stream_detector.service.kafka_feed.clients import Clients
from stream_detector.settings.kafka import StartSettings
from stream_detector.transport.checkpoint_store import Pointer, pointers_of
from stream_detector.transport.member import Commit


@dataclass(frozen=True)
class Start:
    offset: int
    """The first record whose alerts may not have been published."""
    pointer: Pointer | None = None
    reset: str | None = None
    """Why there is no pointer, unless the partition is simply new to the group."""
    skipped: int = 0


def find_starts(
    clients: Clients,
    partitions: Sequence[int],
    commits: Mapping[int, Commit],
    origin: str,
    settings: StartSettings,
) -> dict[int, Start]:
    """`commits` are the group's for the whole topic. `origin` names the log that the topic holds now."""
    topic, topics = clients.topic, clients.topics
    beginnings = topics.beginnings(topic.name, partitions)
    ends = topics.ends(topic.name, partitions, past_open_transactions=True)
    chosen = topics.starts(topic.name, [key for key in partitions if key not in commits], settings.beginning)
    pointers = pointers_of(commits)
    known = min((pointer.partitions for pointer in pointers.values()), default=topic.partitions)

    def uncommitted(partition: int) -> Start:
        if partition >= known:  # added since the group began, so none of its records is old
            return Start(beginnings[partition])
        earlier = clients.checkpoints.traces(partition)
        if any(trace.topic_id != topic.id for trace in earlier):  # deleting a topic deletes its commits too
            return Start(beginnings[partition], reset="topic_recreated")
        if not earlier or settings.start:
            return Start(chosen[partition], reset="offsets_reset" if earlier else None)
        # Kafka expires the offsets of a group that is stopped for a week. Its events must not be skipped.
        offset = min(trace.offset if trace.origin == origin else 0 for trace in earlier)
        beginning = beginnings[partition]
        if offset > ends[partition]:
            return Start(beginning, reset="truncated")
        return Start(
            max(offset, beginning), reset="offsets_reset", skipped=offset and max(0, beginning - offset)
        )

    def committed(partition: int) -> Start:
        offset, pointer, beginning = commits[partition].offset, pointers.get(partition), beginnings[partition]
        if pointer and pointer.origin != origin:
            return Start(beginning, reset="topic_recreated")
        if offset > ends[partition]:
            return Start(beginning, reset="truncated")
        if offset < beginning:
            return Start(beginning, reset="expired", skipped=beginning - offset)
        if not pointer or pointer.offset > offset:
            return Start(offset, reset="offsets_reset")
        return Start(offset, reset="expired") if pointer.offset < beginning else Start(offset, pointer)

    return {key: committed(key) if key in commits else uncommitted(key) for key in partitions}
