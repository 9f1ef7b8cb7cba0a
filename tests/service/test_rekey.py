"""`rekey` makes one copy for each entity, loses no record and keeps their order."""

import json
import time
from contextlib import closing
from functools import partial

import pytest

from stream_detector.transport.record_format.decompression import BATCH_BYTES
from stream_detector.transport.topics import Topics
from tests.support.kafka import unique
from tests.support.processes import eventually

DAY_MS = 86_400_000


def events(count):
    return [json.dumps({"n": n, "card": f"c{n % 7}", "shop": f"s{n % 11}"}).encode() for n in range(count)]


@pytest.fixture
def rekey(kafka, start):
    def rekey(topic, entity="card", until_caught_up=True, **options):
        options |= {"brokers": kafka.address, "until_caught_up": until_caught_up}
        return start("rekey", topic=topic, entity=entity, **options)

    return rekey


def settings_of(kafka, topic):
    with closing(Topics(kafka.cluster())) as topics:
        return topics.config(topic)


def test_a_copy_by_another_entity_is_refused_in_any_group_and_after_an_upgrade(kafka, rekey):
    source = kafka.topic(2)
    target, group = f"{source}-by-entity", f"stream-detector-rekey-{source}-by-entity"
    kafka.send(source, events(50))
    assert "check the name" in rekey(source, "crad").fails()  # which must not bar the right name
    rekey(source).succeeds()
    kafka.send(source, events(50))
    assert "--to" in rekey(source, "shop", group=unique("other")).fails()

    for partition, offset in kafka.committed(group).items():
        kafka.move(group, source, offset, "2", partition)  # the metadata that 0.1.0 commits
    assert "--to" in rekey(source, "shop").fails()
    rekey(source).succeeds()
    assert [record.key[:1] for record in kafka.read(target)] == [b"c"] * 100


def test_of_two_entities_that_start_together_on_an_empty_topic_one_goes_on(kafka, rekey):
    source = kafka.topic(2)
    follow = partial(rekey, source, until_caught_up=None, start="earliest")
    copiers = {entity: follow(entity) for entity in ("card", "shop")}
    refused = eventually(lambda: [name for name, each in copiers.items() if each.popen.poll() is not None])[0]
    (kept,) = copiers.keys() - {refused}
    assert f"already keyed by {kept}" in copiers[refused].fails()
    helper = follow(kept)
    helper.until(lambda: helper.logs("ready"))
    kafka.send(source, events(50))
    copiers[kept].until(lambda: kafka.count(f"{source}-by-entity") == 50)
    assert {record.key[:1] for record in kafka.read(f"{source}-by-entity")} == {kept[:1].encode()}


@pytest.mark.parametrize(
    ("config", "retention"),
    [({"retention_ms": 90 * DAY_MS}, 90 * DAY_MS), ({"cleanup_policy": "compact"}, -1)],
)
def test_the_copy_takes_and_keeps_what_the_source_does(kafka, rekey, config, retention):
    source, now = kafka.topic(message_timestamp_after_max_ms=2 * DAY_MS, **config), round(time.time() * 1000)
    stamps = [now - 30 * DAY_MS, now + DAY_MS]
    large = json.dumps({"card": "c", "note": "x" * (2 << 20)}).encode()  # it fits only when compressed
    with kafka.producer(compression_type="zstd") as producer:
        for value, stamp in zip([large, b'{"card": "c"}'], stamps, strict=True):
            producer.send(source, value, b"key", timestamp_ms=stamp).get()
    kafka.configure(source, message_timestamp_before_max_ms=DAY_MS)
    rekey(source).succeeds()
    copied, settings = kafka.read(f"{source}-by-entity"), settings_of(kafka, f"{source}-by-entity")
    assert [record.timestamp for record in copied] == stamps and copied[0].value == large
    assert (settings["retention.ms"], settings["cleanup.policy"]) == (str(retention), "delete")


def test_a_compacted_target_is_refused(kafka, rekey):
    assert "cleanup.policy=delete" in rekey(kafka.topic(), to=kafka.topic(cleanup_policy="compact")).fails()


@pytest.mark.parametrize("key", [None, "shop"])
def test_a_replayed_file_keeps_its_order_through_rekey(kafka, start, rekey, tmp_path, key):
    source, path = kafka.topic(3), tmp_path / "events.jsonl"
    path.write_bytes(b"\n".join(events(10_000)))
    start("replay", path, brokers=kafka.address, topic=source, key=key).succeeds()
    rekey(source, partitions=1).succeeds()
    assert [record.value for record in kafka.read(f"{source}-by-entity")] == events(10_000)


def test_records_with_no_key_never_stop_a_copy_that_has_begun(kafka, rekey):
    source = kafka.topic()
    kafka.send(source, events(5))
    rekey(source).succeeds()
    for strays in ([b"<html>"] * 20, [b'{"guest": true}'] * 20):
        kafka.send(source, strays)
        rekey(source).succeeds()
    kafka.send(source, [bytes(BATCH_BYTES + 1)], compression_type="zstd")
    kafka.send(source, events(1))
    assert rekey(source).succeeds().logs("a batch is too large to expand")
    assert [record.key for record in kafka.read(f"{source}-by-entity")][5:] == [None] * 41 + [b"c0"]
