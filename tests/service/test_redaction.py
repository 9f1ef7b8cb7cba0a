"""What the service leaves in Kafka, in its metrics and in its log when fields are redacted."""

import json

import polars as pl
import zstandard

from stream_detector.events.privacy.redaction import hashed
from tests.support.payments import outrageous, payments, train_on_payments
from tests.support.pipeline import Pipeline

KEY = "a long random key"


def test_a_redacted_entity_is_in_nothing_that_the_service_writes(kafka, start, tmp_path):
    """As sensors, since their names are also kept in checkpoints and shown in metrics."""
    model = train_on_payments(tmp_path / "model", kind="sensors", redact="card", redact_key=KEY)
    pipeline, events = Pipeline(kafka, start, model).create(), payments(300)
    pipeline.send([*events, *map(outrageous, events[:20]), events[0] | {"amount": "unreadable"}])
    assert "STREAM_DETECTOR_REDACT_KEY" in pipeline.run().fails()

    service = pipeline.run(variables={"STREAM_DETECTOR_REDACT_KEY": KEY}, log_level="debug")
    service.until(pipeline.is_committed)
    (worst, *_) = service.until(lambda: service.samples("worst_incident_peak_ratio"))
    shown = service.get("/metrics")[1] + service.stop().stderr
    alerts = kafka.read(pipeline.alerts_topic)
    chunks = [record.value for record in kafka.read(pipeline.checkpoint_topic) if record.value]
    kept = [record.key + record.value for record in alerts] + list(map(zstandard.decompress, chunks))
    [letter] = pipeline.dead_letters()
    everything = b"".join([shown.encode(), *kept, letter.value])
    assert b"card-" not in everything and KEY.encode() not in everything

    names = set(hashed(pl.Series([event["card"] for event in events]), KEY.encode()))
    assert {worst.labels["entity"], *(record.key.decode() for record in alerts)} <= names
    assert worst.labels["entity"].encode() in kept[-1]

    facts = {name: value.decode() for name, value in letter.headers}
    assert (letter.key, json.loads(letter.value), facts["redacted"]) == (None, facts, "true")
    source = {(str(record.partition), str(record.offset)): record for record in kafka.read(facts["topic"])}
    assert json.loads(source[facts["partition"], facts["offset"]].value)["amount"] == "unreadable"
