import json
from dataclasses import replace
from pathlib import Path

import msgspec
import numpy as np
import pytest

from stream_detector.events import limits
from stream_detector.events.batch import REASONS
from stream_detector.events.decoding.decoder import Decoder
from stream_detector.events.input_check import InputCheck, UnreadableFormat
from stream_detector.events.schema import Schema
from stream_detector.packed import Packed
from tests.events.reading import decode, outcomes, records

X = {"x": "number"}
PROTOBUF = b"\x08\x96\x01\x12\x03abc\x19" + bytes(8)


def nested(levels, opening, closing):
    return b'{"x":1,"y":' + opening * (levels - 1) + b"0" + closing * (levels - 1) + b"}"


BAD_RECORDS = [
    (b'{"x": 1', "invalid_json"),
    (b'"x": 1}', "invalid_json"),
    (b"\xff\xfe", "not_utf8"),
    (b'{"x": 1, "y": "\xff"}', "not_utf8"),
    (b'{"x": 1, "y": "\\ud800"}', "not_utf8"),
    (b"", "empty"),
    (b" \n", "empty"),
    (b"[]", "not_object"),
    (b"null", "not_object"),
    (b'{"x": 1}{"x": 2}', "trailing_data"),
    (b'{"x": 1}\n{"x": 2}', "trailing_data"),
    *((nested(levels, b"[", b"]"), "too_deep") for levels in (limits.NESTING + 1, 900, 100_000)),
    *((nested(levels, b'{"a":', b"}"), "too_deep") for levels in (limits.NESTING + 1, 900, 100_000)),
    (b'{"x": 1, "y": "' + b"a" * limits.RECORD_BYTES + b'"}', "too_large"),
    (json.dumps(dict.fromkeys(range(limits.EVENT_FIELDS + 1))).encode(), "too_many_fields"),
    (PROTOBUF, "not_utf8"),
    (b"\0\0\0\0\x07\x02a", "unreadable_format"),
]


def test_each_bad_record_has_its_reason_and_moves_no_neighbour():
    values = [value for at, (bad, _) in enumerate(BAD_RECORDS) for value in (bad, {"x": at})]
    wanted = [outcome for at, (_, reason) in enumerate(BAD_RECORDS) for outcome in (reason, (at,))]
    assert outcomes(decode(X, *values)) == wanted
    decoder = Decoder(Schema(fields=X))
    assert outcomes(*(decoder.decode(records(value)) for value in values)) == wanted
    assert {reason for _, reason in BAD_RECORDS} <= set(REASONS)


def test_input_at_the_limits_is_read():
    deepest = nested(limits.NESTING, b"[", b"]"), nested(limits.NESTING, b'{"a":', b"}")
    assert outcomes(decode(X, *deepest)) == [(1,), (1,)]
    wide = {f"f{at}": at for at in range(limits.MODEL_FIELDS)}
    assert outcomes(decode(dict.fromkeys(wide, "number"), wide)) == [tuple(wide.values())]


def test_the_shape_of_an_event_does_not_matter():
    event = {"n": 1, "a": {"b": {"c": "x"}}}
    shapes = [
        event,
        json.dumps(event, indent=2).encode(),
        b"\xef\xbb\xbf" + json.dumps(event).encode(),
        {"extra": [{"n": 5}], "a": {"b": {"c": "x", "d": float("nan")}}, "n": 1, "big": 10**40},
        {"n": 1, "a.b.c": "x"},
        {"n": 1, "a": {"b.c": "x"}},
        {"N ": 1, "A.b": {"C": "x"}},
        {"N": 9, "n": 1, "a.b.c": "x", "a": None, "_n": 8},
    ]
    assert set(outcomes(decode({"n": "number", "a.b.c": "category"}, *shapes))) == {(1, "x")}


def test_fields_that_differ_only_in_case_stay_apart():
    assert outcomes(decode({"t": "number", "T": "number"}, {"T": 2}, {"t": 1})) == [(None, 2), (1, None)]


def test_any_text_can_name_a_field():
    event = {'a"b': 1, "é\n\\": 2, "": 3}
    assert outcomes(decode(dict.fromkeys(event, "number"), event)) == [(1, 2, 3)]


def test_the_records_key_and_timestamp_are_fields():
    batch = replace(
        records({}, {}, {}, {"@timestamp": 5}),
        keys=Packed.of([b"card-1", None, b"\xff", b""]),
        timestamps=np.array([1000, -1, 2000, 3000]),
    )
    events = Decoder(Schema(fields={"@key": "category", "@timestamp": "time"})).decode(batch)
    assert outcomes(events) == [("card-1", 10**6), (None, None), ("ff", 2 * 10**6), (None, 5 * 10**6)]


def test_originals_are_whole_and_strict_json():
    events = decode(X, {"x": 1}, b'{"x": "2", "more": {"y": [NaN, 1e999]}}')
    assert events.originals([1, 0]) == [{"x": "2", "more": {"y": ["NaN", "1e999"]}}, {"x": 1}]
    assert events.originals([]) == []


def test_no_records_give_no_events():
    assert decode({"x": "number", "c": "category", "t": "time"}).columns.shape == (0, 3)


@pytest.mark.parametrize(
    ("value", "name"),
    [
        (PROTOBUF, "Protobuf"),
        (b"\0\0\0\0\x07\x02a", "--schema-registry"),
        (msgspec.msgpack.encode({"x": 1}), "MessagePack"),
        (b"<event/>", "XML"),
    ],
)
def test_a_topic_in_another_format_is_refused_by_name(value, name):
    with pytest.raises(UnreadableFormat, match=name):
        InputCheck(X).require([records(*[value] * 5)], more_may_come=True)
    check = InputCheck(X)
    for batch in records(*[value] * 5, {"x": 1}), records(*[value] * 500):
        check.require([batch], more_may_come=True)
    assert len(decode(X, *[value] * 500).rejected) == 500


def test_a_flood_of_garbage_is_only_rejected():
    random = np.random.default_rng(0)
    garbage = [b"\xff\xfe"] * 200 + [random.bytes(30) for _ in range(500)]
    InputCheck(X).require([records(*garbage)], more_may_come=True)
    assert len(decode(X, *garbage).rejected) == 700


def test_the_manual_lists_every_reason():
    manual = (Path(__file__).parents[2] / "docs/input.md").read_text("utf-8")
    assert [reason for reason in REASONS if f"`{reason}`" not in manual] == []
