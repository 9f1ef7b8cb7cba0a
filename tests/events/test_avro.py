import io
import json
import random
from datetime import UTC, datetime
from decimal import Decimal

import fastavro
import pytest

from stream_detector.events.decoding.decoder import Decoder
from stream_detector.events.input_check import InputCheck, UnreadableFormat
from stream_detector.events.schema import Schema
from stream_detector.events.source import RecordSource
from tests.events.reading import decode, outcomes, records, sample


def record(name, **fields):
    members = [
        {"name": key, **(kind if "aliases" in kind else {"type": kind})} for key, kind in fields.items()
    ]
    return {"type": "record", "name": name, "fields": members}


AVRO = {
    1: record("Payment", amount="int", card="long"),
    2: record(
        "Payment",
        at={"type": "long", "logicalType": "timestamp-millis"},
        amount={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        card=["null", "string"],
        shop=["null", record("Shop", kind={"type": "enum", "name": "Kind", "symbols": ["food", "fuel"]})],
        tags={"type": "array", "items": "string"},
    ),
    3: record("Payment", total={"type": "double", "aliases": ["amount"]}, other="double", raw="bytes"),
}
REGISTRY = {number: json.dumps(schema) for number, schema in AVRO.items()} | {
    4: 'syntax = "proto3"; message Payment { double amount = 1; }',
    5: '{"type": "object", "properties": {"amount": {"type": "number"}}}',
}
FIELDS = {"amount": "number", "card": "category", "at": "time", "shop.kind": "category"}
AT = datetime(2027, 1, 2, tzinfo=UTC)


def framed(number, body):
    stream = io.BytesIO()
    if isinstance(body, dict):
        fastavro.schemaless_writer(stream, AVRO[number], body)
    return b"\0" + number.to_bytes(4) + (stream.getvalue() or body)


OLD = framed(1, {"amount": 5, "card": 3527213246127876953})
NEW = framed(2, {"at": AT, "amount": Decimal("1.25"), "card": None, "shop": {"kind": "fuel"}, "tags": ["a"]})
RENAMED = framed(3, {"total": 2.5, "other": float("nan"), "raw": b"\xff"})


def test_versions_of_a_schema_and_json_share_a_topic():
    events = decode(
        FIELDS, OLD, NEW, RENAMED, {"amount": 7}, framed(5, b'{"amount": 8}'), schemas=REGISTRY.__getitem__
    )
    assert outcomes(events) == [
        (5, "3527213246127876953", None, None),
        (1.25, None, AT.timestamp() * 1e6, "fuel"),
        (2.5, None, None, None),
        (7, None, None, None),
        (8, None, None, None),
    ]
    new, renamed = json.loads(json.dumps(events.originals([1, 2]), allow_nan=False))
    assert (new["at"], new["tags"], renamed["other"]) == ("2027-01-02T00:00:00Z", ["a"], None)


def test_framed_json_needs_no_registry():
    assert outcomes(decode({"amount": "number"}, framed(5, b'{"amount": 8}'))) == [(8,)]


def test_stray_records_are_rejected_alone():
    strays = NEW[:-3], NEW + b"\0", framed(99, b"x"), framed(4, b"\0\x09")
    events = decode({"amount": "number"}, *strays, OLD, schemas=REGISTRY.__getitem__)
    assert outcomes(events) == ["invalid_avro", "invalid_avro", "unknown_schema", "unreadable_format", (5,)]


@pytest.mark.parametrize(
    ("values", "cause"), [([framed(4, b"\0")], "Protobuf"), ([framed(9, b"x")] * 3, "registry")]
)
def test_a_topic_that_cannot_be_read_is_refused(values, cause):
    with pytest.raises(UnreadableFormat, match=cause):
        InputCheck(FIELDS, REGISTRY.__getitem__).require([records(*values)], more_may_come=True)


def test_an_outage_passes_through_and_loses_nothing():
    calls = []

    def schemas(number):
        calls.append(number)
        if len(calls) == 1:
            raise ConnectionError
        return REGISTRY[number]

    decoder = Decoder(Schema(fields={"amount": "number"}), schemas)
    with pytest.raises(ConnectionError):
        decoder.decode(records(OLD, OLD))
    assert outcomes(decoder.decode(records(OLD, OLD))) == [(5,), (5,)]
    assert calls == [1, 1]


def test_damaged_records_harm_no_other():
    draw = random.Random(0)
    values = []
    for _ in range(1000):
        at = draw.randrange(5, len(NEW))
        values += [NEW[:at] + draw.randbytes(draw.randrange(1, 9)) + NEW[at + 1 :], OLD]
    assert set(outcomes(decode({"amount": "number"}, *values, schemas=REGISTRY.__getitem__))[1::2]) == {(5,)}


def test_a_topic_shows_its_fields_for_inference():
    frame = sample(RecordSource(lambda: [records(OLD), records(NEW)], REGISTRY.__getitem__))
    assert set(frame.columns) == {"amount", "card", "at", "shop.kind", "tags"}
