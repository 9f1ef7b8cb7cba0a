"""Avro on a real topic, with a stand-in for the registry."""

import io
import json
import threading

import fastavro

from tests.support.payments import outrageous, payments
from tests.support.web import serving

EVENTS = [outrageous(event) for event in payments(20)]
TYPES = {"id": "string", "time": "string", "card": "string", "amount": "double", "country": "string"}
SCHEMA = {"type": "record", "name": "Payment", "fields": [{"name": n, "type": t} for n, t in TYPES.items()]}


def framed(event, schema_id=1):
    body = io.BytesIO()
    fastavro.schemaless_writer(body, SCHEMA, event)
    return b"\0" + schema_id.to_bytes(4) + body.getvalue()


def test_a_registry_outage_stalls_the_service_and_rejects_nothing(pipeline, kafka):
    up = threading.Event()

    def answer(path, *_):
        if not up.is_set():
            return 503, {}
        return (
            (200, {"schema": json.dumps(SCHEMA)})
            if path == "/schemas/ids/1"
            else (404, {"error_code": 40403})
        )

    kafka.send(pipeline.create().topic, [*map(framed, EVENTS), framed(EVENTS[0], schema_id=2)])
    with serving(answer) as url:
        service = pipeline.run(schema_registry=url).reaches("stalled", 1, cause="registry")
        status, reason = service.get("/readyz")
        assert status == 503 and url in reason and url in service.logs("stalled")[-1]["problem"]
        assert kafka.committed(pipeline.group) == {0: 0} and not pipeline.dead_letters()
        up.set()
        service.ready().until(pipeline.is_committed)
    assert [alert["event_id"] for alert in pipeline.alerts()] == [event["id"] for event in EVENTS]
    assert [dict(letter.headers)["reason"] for letter in pipeline.dead_letters()] == [b"unknown_schema"]


def test_a_protobuf_topic_is_refused_by_name(pipeline, kafka):
    kafka.send(pipeline.create().topic, [b"\0\0\0\0\1\0\x08\x96\x01"] * 5)
    entry = {"schemaType": "PROTOBUF", "schema": 'syntax = "proto3"; message Payment { int32 amount = 1; }'}
    with serving(lambda *_: (200, entry)) as url:
        assert "Protobuf" in pipeline.run(schema_registry=url).fails()
    assert not pipeline.dead_letters()
