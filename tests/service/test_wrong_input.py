"""The wrong topic or file is refused at the start. Stray records in the right one stop nothing."""

import json
import shutil

import polars as pl
import pytest

from stream_detector.cli.sources import open_events
from stream_detector.errors import UserError
from stream_detector.events.input_check import InputCheck
from stream_detector.events.source import RecordSource
from stream_detector.settings.kafka import SourceSettings
from tests.events.reading import records
from tests.service.test_avro import EVENTS as AVRO_EVENTS
from tests.service.test_avro import SCHEMA, framed
from tests.service.test_reload import publish
from tests.support.payments import ROLES, encoded, outrageous, payments
from tests.support.processes import ROOT
from tests.support.web import serving
from trainer import train

EVENTS = payments(600)
PAGE = b"<html>502 Bad Gateway</html>"
LOGINS = [
    {"id": event["id"], "time": event["time"], "card": "c", "login": {"ok": 1}} for event in EVENTS[:50]
]


def assert_shows_both_sets_of_names(line):
    assert "none of the model's fields" in line and "'amount'" in line and "'login.ok'" in line


def test_a_group_that_has_scored_its_topic_goes_on_through_any_run_of_strays(pipeline, kafka):
    pipeline.create().send(EVENTS[:300])
    pipeline.drain()
    kafka.expire(pipeline.topic, before=300)
    kafka.send(pipeline.topic, [PAGE] * 3)
    service = pipeline.run()
    service.until(pipeline.is_committed)
    kafka.send(pipeline.topic, [b"<event/>"] * 2000)
    service.until(pipeline.is_committed)
    pipeline.send([outrageous(EVENTS[300])])
    service.until(pipeline.is_committed)
    assert kafka.count(pipeline.dead_letter_topic) == 2003
    assert pipeline.alerts()[-1]["event_id"] == EVENTS[300]["id"]


@pytest.mark.parametrize("strays_first", [True, False])
def test_a_new_group_goes_on_if_the_topic_also_holds_events(pipeline, kafka, strays_first):
    parts = [[PAGE] * 1500, encoded(EVENTS)]
    kafka.send(
        pipeline.create().topic, [value for part in parts[:: 1 if strays_first else -1] for value in part]
    )
    pipeline.drain()
    assert kafka.count(pipeline.dead_letter_topic) == 1500
    assert pipeline.alerts() and pipeline.is_committed()


def test_training_counts_a_long_run_of_strays_and_learns_what_it_would_without_them(kafka, tmp_path):
    topic, clean = kafka.topic(), [event for event in EVENTS if not event["is_anomaly"]]
    kafka.send(topic, [PAGE] * 3000 + encoded(clean) + [PAGE] * 3000)
    source = open_events([f"kafka:{topic}"], SourceSettings(brokers=kafka.address))
    summary, expected = train(source, tmp_path / "a", **ROLES), train(clean, tmp_path / "b", **ROLES)
    assert summary.left_out["unreadable (invalid_json)"] == 6000
    assert summary.model.schema == expected.model.schema
    assert summary.model.training.rows == expected.model.training.rows


def test_a_restart_without_the_registry_is_refused_and_rejects_nothing(pipeline, kafka):
    kafka.send(pipeline.create().topic, list(map(framed, AVRO_EVENTS)))
    with serving(lambda *_: (200, {"schema": json.dumps(SCHEMA)})) as url:
        pipeline.drain(schema_registry=url)
    kafka.send(pipeline.topic, list(map(framed, AVRO_EVENTS)))
    assert "--schema-registry" in pipeline.run().fails()
    assert not pipeline.dead_letters()


def test_a_topic_with_other_fields_is_refused_when_they_arrive_and_at_every_start(pipeline):
    service = pipeline.create().run(start="latest", session_timeout=2).ready()
    pipeline.send(LOGINS, linger_ms=1000)
    assert_shows_both_sets_of_names(service.fails())
    again = pipeline.run(start="latest")
    assert_shows_both_sets_of_names(again.fails())
    assert not again.logs("ready") and not pipeline.alerts()


def test_a_new_version_that_was_trained_on_other_events_does_not_take_over(pipeline, tmp_path):
    folder = shutil.copytree(pipeline.model, tmp_path / "model")
    pipeline.create().send(EVENTS)
    service = pipeline.run(model=folder).ready()
    publish(ROOT / "tests/formats/1/sensors/model", folder)
    service.reaches("model_reload_failing", 1).stop()
    assert "none of the model's fields" in service.logs("keeping the model in use")[0]["problem"]
    assert "none of the model's fields" in pipeline.run(model=folder).fails()


def test_score_refuses_a_file_with_other_fields_unless_some_event_fits(start, payments_model, tmp_path):
    path, output = tmp_path / "events.jsonl", tmp_path / "scores.csv"
    path.write_text('{"login": {"ok": 1}}\n')
    assert_shows_both_sets_of_names(start("score", path, model=payments_model, output=output).fails())
    assert not output.exists()
    path.write_bytes(b"\n".join(encoded([{"login": 1}] * 5 + EVENTS)))
    start("score", path, model=payments_model, output=output).succeeds()
    assert pl.read_csv(output).height == 605


@pytest.mark.parametrize("event", [{}, {"Amount ": None}, {"amount": "unreadable"}])
def test_an_event_that_is_empty_or_has_a_bad_value_is_no_sign_of_the_wrong_input(event):
    check = InputCheck(["amount"])
    check.search([records(*[event] * 10)])
    assert check.problem(more_may_come=False) is None


@pytest.mark.parametrize(("value", "name"), [(PAGE, "XML"), (b"\0\0\0\0\1x", "cannot be read as Avro")])
def test_a_source_with_nothing_readable_is_refused_by_name(value, name):
    source = RecordSource(lambda: [records(*[value] * 5)], lambda _: '{"type": "NoSuchType"}')
    with pytest.raises(UserError, match=name):
        next(source.frames())
