"""A real broker, and stock kafka-python clients to set it up and look into it."""

import os
import uuid

import pytest
from kafka import (
    KafkaAdminClient,
    KafkaConsumer,
    KafkaProducer,
    OffsetAndMetadata,
    OffsetSpec,
    TopicPartition,
)
from kafka.admin import ConfigResource
from kafka.errors import KafkaError

from deploy.kafka.broker import Broker, missing_tool
from stream_detector.settings.kafka import ConnectionSettings
from stream_detector.transport.cluster import Cluster
from tests.support.processes import eventually


def local_broker(folder, **options):
    if reason := missing_tool():
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"no Kafka: {reason}")
    return Broker(folder, **options)


def unique(name):
    return f"{name}-{uuid.uuid4().hex[:8]}"


class Kafka:
    def __init__(self, address):
        self.address = address
        self.options = {"bootstrap_servers": address.split(","), "reconnect_backoff_max_ms": 500}
        self.admin = KafkaAdminClient(**self.options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.admin.close()

    def cluster(self):
        return Cluster(ConnectionSettings(brokers=self.address))

    def topic(self, partitions=1, name=None, **config):
        """Underscores in `config` stand for dots."""
        name = name or unique("topic")
        request = {name: {"num_partitions": partitions, "configs": _dotted(config)}}
        self.admin.create_topics(request, wait_for_metadata=True)
        self.ends(name)  # its leaders answer
        return name

    def configure(self, topic, **config):
        self.admin.alter_configs([ConfigResource("topic", topic, _dotted(config))])

    def describe(self, topic):
        return _retried(lambda: self.admin.describe_topics([topic])[0])

    def exists(self, topic):
        return not self.describe(topic)["error_code"]

    def delete(self, topic):
        self.admin.delete_topics([topic])
        eventually(lambda: not self.exists(topic))

    def expire(self, topic, before, partition=0):
        self.admin.delete_records({TopicPartition(topic, partition): before})

    def producer(self, **options):
        defaults = {"max_request_size": 128 << 20, "linger_ms": 5, "batch_size": 64 << 10}
        return KafkaProducer(**self.options, **defaults | options)

    def send(self, topic, values, keys=None, partition=None, **options):
        with self.producer(**options) as producer:
            pairs = zip(values, keys or [None] * len(values), strict=True)
            futures = [producer.send(topic, value, key, partition=partition) for value, key in pairs]
            producer.flush()
            return [future.get().offset for future in futures]

    def ends(self, topic):
        def ask():
            wanted = dict.fromkeys(self._partitions(topic), OffsetSpec.LATEST)
            found = self.admin.list_partition_offsets(wanted, "read_committed")
            return {key.partition: entry.offset for key, entry in found.items()}

        return _retried(ask)

    def count(self, topic):
        return sum(self.ends(topic).values())

    def read(self, topic, offset=None):
        """What stock `poll()` gives up to the present end, by partition and offset."""
        ends, records = self.ends(topic), []
        if not ends:
            return records
        options = {
            "isolation_level": "read_committed",
            "auto_offset_reset": "earliest",
            "fetch_max_wait_ms": 20,
        }
        with KafkaConsumer(
            **self.options, **options, retry_backoff_ms=10, max_poll_records=10_000
        ) as consumer:
            keys = [TopicPartition(topic, partition) for partition in ends]
            consumer.assign(keys)
            for key in keys if offset else ():
                consumer.seek(key, offset)

            def done():
                records.extend(record for some in consumer.poll(20).values() for record in some)
                return all((consumer.position(key, 1000) or 0) >= ends[key.partition] for key in keys)

            eventually(done, pause=0)
        return sorted(records, key=lambda record: (record.partition, record.offset))

    def commits(self, group):
        def ask():
            self.admin._manager.cluster._coordinators.clear()  # the client would go on asking a former one
            return self.admin.list_group_offsets(group)[group]

        found = _retried(ask)
        return {key.partition: entry for key, entry in found.items()}

    def committed(self, group):
        return {partition: entry.offset for partition, entry in self.commits(group).items()}

    def move(self, group, topic, offset, metadata="", partition=0):
        """As an operator's reset does."""
        moved = {TopicPartition(topic, partition): OffsetAndMetadata(offset, metadata, -1)}
        eventually(
            lambda: all(error.errno == 0 for error in self.admin.alter_group_offsets(group, moved).values())
        )

    def _partitions(self, topic):
        return [TopicPartition(topic, index) for index in range(len(self.describe(topic)["partitions"]))]


def _dotted(config):
    return {name.replace("_", "."): str(value) for name, value in config.items()}


def _retried(ask):
    """A broker that has just started, or just made a topic, may not be ready to answer."""

    def attempt():
        try:
            return [ask()]
        except KafkaError:
            return None

    return eventually(attempt)[0]
