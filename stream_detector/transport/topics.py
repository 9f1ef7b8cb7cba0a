"""Topics: whether they exist, their limits and offsets, and creating them."""

import math
import time
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from kafka import KafkaAdminClient, OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource

from stream_detector.errors import UserError
from stream_detector.settings.kafka import epoch_seconds
from stream_detector.transport.cluster import Cluster
from stream_detector.transport.credentials import without_secrets

DEFAULT_MAX_BYTES = 1 << 20
"""Kafka's own default, which is assumed of a topic whose settings may not be read."""
OPTIONAL_SETTINGS = (
    "segment.bytes",
    "segment.ms",
    "message.timestamp.after.max.ms",
    "message.timestamp.before.max.ms",
    "message.timestamp.difference.max.ms",
)
"""No record is lost without these settings. Hosted brokers restrict them; old ones lack some."""

_SETTINGS_REFUSED = (
    errors.PolicyViolationError,
    errors.InvalidConfigurationError,
    errors.InvalidRequestError,
)


@dataclass(frozen=True)
class Topic:
    name: str
    id: str
    """Changes if the topic is deleted and created again. Empty before Kafka 2.8."""
    partitions: int


class Topics:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._admin = cluster.connect(KafkaAdminClient)

    def close(self) -> None:
        self._admin.close()

    def find(self, name: str) -> Topic | None:
        def describe() -> Topic | None:
            try:
                return self._describe(name)
            except errors.UnknownTopicOrPartitionError:
                return None

        return self._cluster.call(f"describe topic {name}", describe)

    def existing(self, name: str) -> Topic:
        if topic := self.find(name):
            return topic
        raise UserError(f"topic {name} does not exist; check its name, or create it")

    def wait_for(self, name: str) -> Topic:
        return self._cluster.call(f"describe topic {name}", lambda: self._describe(name))

    def ensure(
        self, name: str, partitions: int | None = None, config: Mapping[str, str] | None = None
    ) -> Topic:
        """Create the topic if it is missing, without any optional settings that the brokers refuse.

        What is not given is the brokers' default.
        """
        if topic := self.find(name):
            return topic
        config = dict(config or {})
        self._cluster.call(f"create topic {name}", lambda: self._create(name, partitions or -1, config))
        return self.wait_for(name)

    def config(self, name: str) -> dict[str, str]:
        """Empty if this user may not read it."""
        resources = [ConfigResource("topic", name)]
        answer = self._cluster.call(
            f"describe topic {name}", lambda: self._admin.describe_configs(resources, config_filter="all")
        )
        return {key: entry["value"] for key, entry in answer["topic"][name].items()}

    def group_reads(self, group: str, topic: str) -> bool:
        """Whether a member reads the topic. One that died counts until its session times out."""
        answer = self._cluster.call(f"describe group {group}", lambda: self._admin.describe_groups([group]))
        subscriptions = [member["member_metadata"] for member in answer[group]["members"]]
        # While the group rebalances, the broker does not say what its members read.
        return any(not subscription or topic in subscription["topics"] for subscription in subscriptions)

    def max_bytes(self, name: str) -> int:
        return int(self.config(name).get("max.message.bytes", DEFAULT_MAX_BYTES))

    def beginnings(self, name: str, partitions: Iterable[int]) -> dict[int, int]:
        return self._offsets(name, partitions, OffsetSpec.EARLIEST)

    def ends(
        self, name: str, partitions: Iterable[int], past_open_transactions: bool = False
    ) -> dict[int, int]:
        isolation = "read_uncommitted" if past_open_transactions else "read_committed"
        return self._offsets(name, partitions, OffsetSpec.LATEST, isolation)

    def offset_ranges(self, topic: Topic, since: str = "earliest", until: str = "latest") -> dict[int, range]:
        """Each partition's offsets between two moments, which are written as for `starts`."""
        partitions = range(topic.partitions)
        starts, ends = self.starts(topic.name, partitions, since), self.starts(topic.name, partitions, until)
        return {key: range(starts[key], ends[key]) for key in partitions}

    def starts(
        self, name: str, partitions: Collection[int], start: str, first_added: float = math.inf
    ) -> dict[int, int]:
        """Where to begin with no committed offset. `start` is `earliest`, `latest`, a time or an age.

        Partitions from `first_added` on were added after the group began, so all their records are new to it.
        """
        if start == "earliest":
            return self.beginnings(name, partitions)
        offsets = self.ends(name, partitions)
        if start != "latest":
            found = self._offsets(name, partitions, max(0, round(epoch_seconds(start, time.time()) * 1000)))
            offsets |= {key: offset for key, offset in found.items() if offset >= 0}  # -1: none so late
        added = [key for key in partitions if key >= first_added]
        return offsets | self.beginnings(name, added) if added else offsets

    def _offsets(
        self, name: str, partitions: Iterable[int], which: Any, isolation: str = "read_committed"
    ) -> dict[int, int]:
        wanted = {TopicPartition(name, partition): which for partition in partitions}
        answer = self._cluster.call(
            f"list the offsets of topic {name}",
            lambda: self._admin.list_partition_offsets(wanted, isolation, 1000),
        )
        return {key.partition: answer[key].offset for key in wanted}

    def _create(self, name: str, partitions: int, config: dict[str, str]) -> None:
        request = {name: {"num_partitions": partitions, "configs": config}}
        (result,) = self._admin.create_topics(request, raise_errors=False)["topics"]
        error, reason = errors.for_code(result["error_code"]), result.get("error_message") or ""
        if error in (errors.NoError, errors.TopicAlreadyExistsError):
            return
        if issubclass(error, errors.RetriableError):
            raise error()
        optional = [key for key in config if key in OPTIONAL_SETTINGS]
        if error in _SETTINGS_REFUSED and optional:
            dropped = [key for key in optional if key in reason] or optional
            self._create(name, partitions, {key: config[key] for key in config if key not in dropped})
            return
        needed = ", ".join(f"{key}={value}" for key, value in config.items() if key not in optional)
        why = without_secrets(f"{error.__name__}: {reason}" if reason else error.__name__)
        cure = f"have it created with {needed}" if needed else "have it created"
        raise UserError(f"topic {name} is missing and cannot be created ({why}); {cure}")

    def _describe(self, name: str) -> Topic:
        (entry,) = self._admin.describe_topics([name])
        if entry["error_code"]:
            raise errors.for_code(entry["error_code"])()
        return Topic(name, str(entry.get("topic_id") or ""), len(entry["partitions"]))
