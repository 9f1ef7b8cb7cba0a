"""An entity's events must share a partition: the refusal, and its cure."""

import json
import zlib
from contextlib import closing, nullcontext

import pytest

from stream_detector.errors import UserError
from stream_detector.service.kafka_feed.key_check import refuse_spread
from stream_detector.settings.training import Roles
from stream_detector.transport.range_reader import RangeReader
from stream_detector.transport.topics import Topics
from tests.support.payments import encoded, payments

EVENTS = payments(600)
CARDS = Roles(kind="transactions", entity=["card"])


def check(kafka, topic, roles=CARDS):
    cluster = kafka.cluster()
    with closing(Topics(cluster)) as topics, closing(RangeReader(cluster, topic)) as reader:
        refuse_spread(roles, topics.existing(topic), topics, reader, None)


def by_card(event, partitions=3):
    return zlib.crc32(event["card"].encode()) % partitions


@pytest.mark.parametrize(
    ("key", "partition", "refused"),
    [
        pytest.param(lambda e: None, lambda i, e: None, True, id="no key"),
        pytest.param(lambda e: None, lambda i, e: i // 200, True, id="no key, in long runs"),
        pytest.param(lambda e: e["id"], lambda i, e: None, True, id="by payment"),
        pytest.param(lambda e: e["card"], lambda i, e: i % 3, True, id="by card, in turn"),
        pytest.param(
            lambda e: json.dumps({"card": e["card"]}), lambda i, e: None, False, id="by card, as JSON"
        ),
        pytest.param(lambda e: e["id"], lambda i, e: by_card(e), False, id="placed by card"),
        pytest.param(
            lambda e: e["card"], lambda i, e: by_card(e, 2 + (i > 300)), False, id="given a partition"
        ),
    ],
)
def test_a_topic_is_judged_by_where_its_entities_are(kafka, key, partition, refused):
    topic = kafka.topic(3, retention_ms=-1)
    with kafka.producer() as producer:
        for index, (event, value) in enumerate(zip(EVENTS, encoded(EVENTS), strict=True)):
            text = key(event)
            producer.send(topic, value, text and text.encode(), None, partition(index, event), 10**12 + index)
    with pytest.raises(UserError, match="rekey") if refused else nullcontext():
        check(kafka, topic)
    check(kafka, topic, Roles(entity=["card"]))


def test_a_topic_that_was_empty_at_start_is_refused_once_it_shows_its_keys(pipeline):
    service = pipeline.create(3).run().ready()
    pipeline.send(EVENTS, key="id")
    assert "rekey" in service.fails()


def test_the_refusal_names_a_command_that_cures_it(pipeline, kafka, start):
    events = payments(60_000)
    pipeline.create(3, retention_ms=-1)

    def send(first, stop):
        with kafka.producer() as producer:
            for index, value in enumerate(encoded(events[first:stop]), first):
                producer.send(
                    pipeline.topic, value, headers=[("n", b"%d" % index)], timestamp_ms=10**12 + index
                )

    send(0, 600)
    _, command, advice = pipeline.run().fails().split("`")
    assert not kafka.committed(pipeline.group)
    rekey = [*command.split()[1:], "--brokers", kafka.address, "--group", pipeline.group]
    start(*rekey, until_caught_up=True).succeeds()
    source, target = pipeline.topic, advice.split()[-1]
    assert kafka.count(target) == 600

    send(600, 59_000)  # a backlog of several polls, and then live records
    copier = start(*rekey)
    copier.until(lambda: kafka.count(target) == 59_000)
    send(59_000, 60_000)
    copier.until(lambda: kafka.committed(f"{pipeline.group}-rekey-{target}") == kafka.ends(source))
    copier.stop()

    numbers, partitions = {}, {}
    for record in kafka.read(target):
        number = int(record.headers[0][1])
        assert (json.loads(record.value), record.timestamp) == (events[number], 10**12 + number)
        assert record.key.decode() == events[number]["card"]
        assert partitions.setdefault(record.key, record.partition) == record.partition
        numbers.setdefault(record.key, []).append(number)
    assert sorted(number for some in numbers.values() for number in some) == list(range(60_000))
    backlogs = [[number for number in some if number < 59_000] for some in numbers.values()]
    assert all(some == sorted(some) for some in backlogs)
    check(kafka, target)
