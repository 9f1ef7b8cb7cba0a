"""`run --scores-topic`."""

import json

import pytest

from stream_detector import Detector, load
from tests.support.payments import outrageous, payments

EVENTS = payments(600)


def scores_in(kafka, topic):
    return [(record.key, json.loads(record.value)) for record in kafka.read(topic)]


def test_every_scored_event_has_a_record_that_agrees_with_its_alert(pipeline, kafka):
    topic = f"{pipeline.group}-scores"
    odd = [
        EVENTS[0] | {"card": 'é"\n'},
        EVENTS[1] | {"card": None, "time": None},
        EVENTS[2] | {"id": "x" * 50_000},
    ]
    events = [*EVENTS, *odd]
    pipeline.create().send([*events, EVENTS[0] | {"amount": "unreadable"}])
    pipeline.drain(scores_topic=topic)
    keys, scores = zip(*scores_in(kafka, topic), strict=True)
    assert [score["source"] for score in scores] == [
        {"topic": pipeline.topic, "partition": 0, "offset": offset} for offset in range(len(events))
    ]
    assert [score["id"] for score in scores] == [event["id"][:1000] for event in events]
    assert [key and key.decode() for key in keys] == [score["entity"] for score in scores]
    expected = Detector(load(pipeline.model)).score(events)
    assert [score["score"] for score in scores] == pytest.approx(expected.scores, rel=1e-4)
    assert all(score["top_field"] for score in scores) and scores[-2]["time"] is None

    alerts, flagged = pipeline.alerts(), [score for score in scores if score["flagged"]]
    for alert, score in zip(alerts, flagged, strict=True):
        for name in ("source", "entity", "score", "threshold", "model", "group"):
            assert score[name] == alert[name]
        assert score["top_field"] == alert["reasons"][0]["field"]
    assert alerts and flagged[0]["time"][:19] == alerts[0]["time"][:19]


def test_no_offset_is_committed_before_its_score_is_written(pipeline, kafka):
    topic = kafka.topic(2)
    service = pipeline.create().run(scores_topic=topic, session_timeout=2).ready()
    kafka.delete(topic)
    pipeline.send([*EVENTS, outrageous(EVENTS[0])])
    service.reaches("stalled", 1, cause="publishing").kill()
    assert kafka.committed(pipeline.group) == {0: 0}
    pipeline.drain(scores_topic=topic)
    assert sorted(score["source"]["offset"] for _, score in scores_in(kafka, topic)) == list(range(601))
