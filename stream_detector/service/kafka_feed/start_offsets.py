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
    """How many records retention deleted before they were scored."""


def find_starts(
    clients: Clients,
    partitions: Sequence[int],
    commits: Mapping[int, Commit],
    origin: str,
    settings: StartSettings,
) -> dict[int, Start]:
    """`commits` are the group's for the whole topic, and `origin` is from `find_origin`."""
    topic, topics, pointers = clients.topic, clients.topics, pointers_of(commits)
    beginnings = topics.beginnings(topic.name, partitions)
    ends = topics.ends(topic.name, partitions, past_open_transactions=True)
    first_added = min((pointer.partitions for pointer in pointers.values()), default=topic.partitions)
    defaults = topics.starts(topic.name, set(partitions) - commits.keys(), settings.beginning, first_added)

    def uncommitted(partition: int) -> Start:
        beginning = beginnings[partition]
        stored = clients.checkpoints.stored(partition) if partition < first_added else set()
        if any(each.topic_id != topic.id for each in stored):  # deleting a topic deletes its commits too
            return Start(beginning, reset="topic_recreated")
        if not stored or settings.start:
            return Start(defaults[partition], reset="offsets_reset" if stored else None)
        # Kafka expires the offsets of a group that is stopped for a week. Its events must not be skipped.
        offset = min(each.offset if each.origin == origin else 0 for each in stored)
        if offset > ends[partition]:
            return Start(beginning, reset="truncated")
        skipped = max(0, beginning - offset) if offset else 0
        return Start(max(offset, beginning), reset="offsets_reset", skipped=skipped)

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
