"""A topic whose id changes is the same topic for as long as it holds the same records."""

import json
import os

import pytest

from tests.support.payments import payments
from tests.support.pipeline import assert_same
from tests.support.processes import ROOT

EVENTS = payments(1800)
NO_IDS = {"variables": {"PYTHONPATH": f"{ROOT}{os.pathsep}{ROOT / 'tests/support/old_protocol'}"}}


def as_released(pipeline):
    """Rewrite the group's commit and checkpoint as release 0.1.0 stored them."""
    kafka, pointer = pipeline.kafka, pipeline.pointer()
    name = pointer["id"].split(".")[0]
    (chunk,) = [r for r in kafka.read(pipeline.checkpoint_topic) if pointer["id"].encode() in r.key]
    keys = [chunk.key.replace(pointer["id"].encode(), name.encode()), chunk.key]
    first, _ = kafka.send(pipeline.checkpoint_topic, [chunk.value, None], keys)
    del pointer["owner"], pointer["last_record"]
    pointer |= {"id": name, "first": first, "end": first + 1}
    kafka.move(pipeline.group, pipeline.topic, pointer["offset"], json.dumps(pointer))


def replace_topic(pipeline, events):
    """A topic of the same name and another id, for which the group still has its commit."""
    commit = pipeline.kafka.commits(pipeline.group)[0]
    pipeline.kafka.delete(pipeline.topic)
    pipeline.create().send(events)
    pipeline.kafka.move(pipeline.group, pipeline.topic, commit.offset, commit.metadata)


@pytest.mark.parametrize("released", [False, True])
def test_an_id_that_appears_changes_no_alert(pipeline, released):
    pipeline.create().send(EVENTS[:600])
    pipeline.drain(**NO_IDS)
    assert pipeline.pointer()["topic_id"] == ""
    if released:
        as_released(pipeline)
    origin, earlier = "" if released else pipeline.topic, len(pipeline.alerts())
    pipeline.send(EVENTS[600:1200])
    assert not pipeline.drain().logs("starting again from the model's own state")
    assert pipeline.pointer()["topic_id"]
    pipeline.send(EVENTS[1200:])
    pipeline.drain()
    assert_same(pipeline.alerts()[earlier:], pipeline.undisturbed(origin=origin)[earlier:])


def test_a_mirror_goes_on_with_the_same_alert_ids_even_after_a_rewind(pipeline, kafka):
    pipeline.create().send(EVENTS[:900])
    origin = str(kafka.describe(pipeline.topic)["topic_id"])
    pipeline.drain()
    replace_topic(pipeline, EVENTS)
    pipeline.drain()
    pipeline.assert_undisturbed(origin=origin)
    kafka.move(pipeline.group, pipeline.topic, 0)
    pipeline.drain()
    pipeline.assert_undisturbed(origin=origin, duplicates=True)


def test_a_recreated_topic_is_noticed_although_a_commit_outlived_it(pipeline):
    pipeline.create().send(EVENTS[:900])
    pipeline.drain()
    earlier = len(pipeline.alerts())
    replace_topic(pipeline, payments(1800, seed=9))
    assert (
        pipeline.drain().logs("starting again from the model's own state")[0]["reason"] == "topic_recreated"
    )
    assert_same(pipeline.alerts()[earlier:], pipeline.undisturbed())


def test_with_no_ids_a_recreated_topic_is_read_whole_and_reuses_no_alert_id(pipeline, kafka):
    pipeline.create().send(EVENTS[:600])
    pipeline.drain(**NO_IDS)
    earlier = len(pipeline.alerts())
    kafka.delete(pipeline.topic)
    pipeline.create().send(EVENTS[:600])
    pipeline.run(start=None, **NO_IDS).until(pipeline.is_committed)
    assert len({alert["id"] for alert in pipeline.alerts()}) == 2 * earlier > 0
