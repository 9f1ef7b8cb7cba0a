"""Topics: whether they exist, their limits and offsets, and creating them."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from kafka import KafkaAdminClient, OffsetSpec, TopicPartition, errors
from kafka.admin import ConfigResource

from stream_detector.errors import UserError
from stream_detector.settings.kafka import epoch_seconds
from stream_detector.transport.cluster import Cluster

DEFAULT_MAX_BYTES = 1 << 20
"""Kafka's own default, which is assumed of a topic whose settings may not be read."""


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
        """Create the topic if it is missing. What is not given is the brokers' default."""
        if topic := self.find(name):
            return topic
        request = {name: {"num_partitions": partitions or -1, "configs": config or {}}}

        def create() -> None:
            (result,) = self._admin.create_topics(request, raise_errors=False)["topics"]
            error = errors.for_code(result["error_code"])
            if issubclass(error, errors.RetriableError):
                raise error()
            if error not in (errors.NoError, errors.TopicAlreadyExistsError):
                wanted = "".join(f" with {key}={value}" for key, value in (config or {}).items())
                raise UserError(
                    f"topic {name} is missing and cannot be created ({error.__name__});"
                    f" have it created{wanted}"
                )

        self._cluster.call(f"create topic {name}", create)
        return self.wait_for(name)

    def config(self, name: str) -> dict[str, str]:
        """Empty if this user may not read it."""
        resources = [ConfigResource("topic", name)]
        answer = self._cluster.call(
            f"describe topic {name}", lambda: self._admin.describe_configs(resources, config_filter="all")
        )
        return {key: entry["value"] for key, entry in answer["topic"][name].items()}

    def max_bytes(self, name: str) -> int:
        return int(self.config(name).get("max.message.bytes", DEFAULT_MAX_BYTES))

    def beginnings(self, name: str, partitions: Iterable[int]) -> dict[int, int]:
        return self._offsets(name, partitions, OffsetSpec.EARLIEST)

    def ends(
        self, name: str, partitions: Iterable[int], past_open_transactions: bool = False
    ) -> dict[int, int]:
        isolation = "read_uncommitted" if past_open_transactions else "read_committed"
        return self._offsets(name, partitions, OffsetSpec.LATEST, isolation)

    def starts(self, name: str, partitions: Iterable[int], start: str) -> dict[int, int]:
        """`start` is `earliest`, `latest`, a time or an age."""
        if start in ("earliest", "latest"):
            return self.beginnings(name, partitions) if start == "earliest" else self.ends(name, partitions)
        ends = self.ends(name, partitions)
        found = self._offsets(name, ends, max(0, round(epoch_seconds(start, time.time()) * 1000)))
        return {
            partition: end if found[partition] < 0 else found[partition] for partition, end in ends.items()
        }

    def _offsets(
        self, name: str, partitions: Iterable[int], which: Any, isolation: str = "read_committed"
    ) -> dict[int, int]:
        wanted = {TopicPartition(name, partition): which for partition in partitions}
        answer = self._cluster.call(
            f"list the offsets of topic {name}",
            lambda: self._admin.list_partition_offsets(wanted, isolation, 1000),
        )
        return {key.partition: answer[key].offset for key in wanted}

    def _describe(self, name: str) -> Topic:
        (entry,) = self._admin.describe_topics([name])
        if entry["error_code"]:
            raise errors.for_code(entry["error_code"])()
        return Topic(name, str(entry.get("topic_id") or ""), len(entry["partitions"]))
