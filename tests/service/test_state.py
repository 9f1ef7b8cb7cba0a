"""State that no longer matches the offsets is reported, counted and never used."""

import json

import pytest

from tests.support.payments import outrageous, payments
from tests.support.pipeline import assert_same

EVENTS = payments(2400)


@pytest.fixture
def midway(pipeline):
    """A group that has checkpointed at offset 1200, with as many events still to come."""
    pipeline.create().send(EVENTS[:1200])
    pipeline.drain()
    pipeline.send(EVENTS[1200:])
    return pipeline


def assert_starts_afresh(pipeline, reason, offset, start="latest"):
    earlier = pipeline.kafka.count(pipeline.alerts_topic)
    service = pipeline.run(start=start).ready()
    service.until(pipeline.is_committed)
    assert service.metric("state_resets_total") == service.metric("state_resets_total", reason=reason) == 1
    assert service.logs("starting again from the model's own state")[0]["reason"] == reason
    assert_same(pipeline.alerts()[earlier:], pipeline.undisturbed(offset))
    assert pipeline.live_checkpoints() == {pipeline.pointer()["id"]}
    return service


def test_a_checkpoint_that_lost_a_chunk(midway, kafka):
    chunk = [record for record in kafka.read(midway.checkpoint_topic) if record.value][-1]
    kafka.send(midway.checkpoint_topic, [None], [chunk.key])
    kafka.configure(midway.checkpoint_topic, cleanup_policy="delete", retention_ms=-1)
    kafka.expire(midway.checkpoint_topic, before=chunk.offset + 1)
    assert_starts_afresh(midway, "damaged", offset=1200)


def test_a_checkpoint_that_differs_from_its_checksum(midway, kafka):
    kafka.move(midway.group, midway.topic, 1200, json.dumps(midway.pointer() | {"checksum": 1}))
    assert_starts_afresh(midway, "damaged", offset=1200)


def test_offsets_that_an_operator_reset(midway, kafka):
    kafka.move(midway.group, midway.topic, 500)
    assert_starts_afresh(midway, "offsets_reset", offset=500)


def test_offsets_that_kafka_forgot_skip_no_event(midway, kafka):
    kafka.admin.delete_groups([midway.group])
    assert kafka.committed(midway.group) == {}
    assert_starts_afresh(midway, "offsets_reset", offset=1200, start=None)


def test_offsets_that_retention_passed(midway, kafka):
    kafka.expire(midway.topic, before=1500)
    assert assert_starts_afresh(midway, "expired", offset=1500).metric("skipped_records_total") == 300


def test_a_topic_recreated_while_the_service_was_down(midway, kafka):
    kafka.delete(midway.topic)
    midway.create().send(payments(1500, seed=9))
    assert_starts_afresh(midway, "topic_recreated", offset=0)


def test_a_topic_recreated_under_a_running_service(pipeline, kafka):
    pipeline.create(2).send(EVENTS[:1200])
    service = pipeline.run()
    service.until(pipeline.is_committed)
    earlier = kafka.count(pipeline.alerts_topic)
    kafka.delete(pipeline.topic)
    pipeline.create(1).send(EVENTS)
    service.reaches("state_resets_total", 1, reason="topic_recreated").until(pipeline.is_committed)
    assert_same(pipeline.alerts()[earlier:], pipeline.undisturbed())


def test_chunks_that_no_commit_points_at_are_ignored_and_then_swept(midway, kafka):
    pointer = midway.pointer()
    key = f"{midway.group}/{midway.topic}/0/{pointer['topic_id']}/cut-off/0"
    kafka.send(midway.checkpoint_topic, [b"the first chunk of many"], [key.encode()])
    midway.drain()
    midway.assert_undisturbed()
    assert midway.live_checkpoints() == {midway.pointer()["id"]}


def test_state_larger_than_a_message_is_restored_from_its_chunks(pipeline, kafka):
    kafka.topic(name=pipeline.checkpoint_topic, cleanup_policy="compact", max_message_bytes=1500)
    pipeline.create().send(EVENTS[:1200])
    pipeline.drain()
    assert pipeline.pointer()["chunks"] > 2
    pipeline.send(EVENTS[1200:])
    pipeline.drain()
    pipeline.assert_undisturbed()


def test_a_partition_added_later_is_read_from_its_beginning(pipeline, kafka):
    service = pipeline.create().run(start="latest").ready()
    kafka.admin.create_partitions({pipeline.topic: 2})
    service.until(lambda: len(kafka.ends(pipeline.topic)) == 2)
    pipeline.send([outrageous(event) for event in EVENTS[:5]], partition=1)
    service.until(pipeline.is_committed)
    assert len(pipeline.alerts()) == 5
