"""Where a newly owned partition begins, and whether its checkpoint can be trusted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from stream_detector.service.clients import Clients
from stream_detector.transport.checkpoints import Pointer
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
    clients: Clients, partitions: Sequence[int], commits: Mapping[int, Commit], start: str
) -> dict[int, Start]:
    """`commits` are the group's for the whole topic. `start` is what a new group does."""
    topic, topics = clients.topic, clients.topics
    beginnings = topics.beginnings(topic.name, partitions)
    ends = topics.ends(topic.name, partitions, past_open_transactions=True)
    chosen = topics.starts(topic.name, [key for key in partitions if key not in commits], start)
    pointers = {partition: Pointer.parse(commit.metadata) for partition, commit in commits.items()}
    known = min((pointer.partitions for pointer in pointers.values() if pointer), default=topic.partitions)

    def uncommitted(partition: int) -> Start:
        if partition >= known:  # added since the group began, so none of its records is old
            return Start(beginnings[partition])
        earlier = clients.checkpoints.topic_ids(partition)
        if earlier - {topic.id}:  # deleting a topic deletes its committed offsets too
            return Start(beginnings[partition], reset="topic_recreated")
        return Start(chosen[partition], reset="offsets_reset" if earlier else None)

    def committed(partition: int) -> Start:
        offset, pointer, beginning = commits[partition].offset, pointers[partition], beginnings[partition]
        if pointer and pointer.topic_id != topic.id:
            return Start(beginning, reset="topic_recreated")
        if offset > ends[partition]:
            return Start(beginning, reset="truncated")
        if offset < beginning:
            return Start(beginning, reset="expired", skipped=beginning - offset)
        if not pointer or pointer.offset > offset:
            return Start(offset, reset="offsets_reset")
        return Start(offset, reset="expired") if pointer.offset < beginning else Start(offset, pointer)

    return {key: committed(key) if key in commits else uncommitted(key) for key in partitions}
