import random
from datetime import UTC, date, datetime
from decimal import Decimal

import polars as pl
import pytest

from stream_detector.events.decoding.decoder import Decoder
from stream_detector.events.schema import Schema
from stream_detector.events.values.coerce import coerce
from tests.events.reading import decode, outcomes, records

BAD = object()


def micros(*parts):
    return round(datetime(*parts, tzinfo=UTC).timestamp() * 1e6)


INSTANT = micros(2027, 1, 2, 15, 4, 5)
CASES = {
    "number": [
        (12.5, 12.5), ("12.5", 12.5), (" 12.5 ", 12.5), (3, 3), ("1e3", 1000), ("+4", 4), (1e308, 1e308),
        ("$134.09", 134.09), ("$-5", -5), ("-$5.10", -5.1), ("12 €", 12), ("$1,234", 1234), ("7%", 7),
        ("1,234.5", 1234.5), ("1.234,5", 1234.5), ("12,5", 12.5), ("0,125", 0.125),
        ("1 234 567,5", 1234567.5),
        ("(12.5)", -12.5), ("12.5-", -12.5), ("\u22123", -3), ("10\u00b2", BAD), (2**64 - 1, 2.0**64),
        (None, None), ("", None), ("n/a", None), ("NULL", None), (-200, -200), (-70_000, -70_000),
        ("abc", BAD), ("NaN", BAD), ("Infinity", BAD), ("1e999", BAD), (float("nan"), BAD),
        (float("-inf"), BAD),
        ("1,234", BAD), ("1 2", BAD), ("1,2,3", BAD), ("about 3", BAD), (True, BAD), ([1], BAD),
    ],
    "boolean": [
        (True, True), ("Yes", True), (1, True), (1.0, True), ("1.0", True), (" TRUE", True),
        (False, False), ("no", False), (0, False), ("", None), ("maybe", BAD), (2, BAD), ([], BAD),
    ],
    "category": [
        (91750, "91750"), (91750.0, "91750"), ("91750.0", "91750"), (" 91750 ", "91750"),
        ("9.175E+04", "91750"),
        (3527213246127876953, "3527213246127876953"), (-727612092139916043, "-727612092139916043"),
        (9999999999999999999, "9999999999999999999"), (10**30 + 1, str(10**30 + 1)), ("01234", "01234"),
        ("1.10", "1.10"), ("12e345", "12e345"), (1.5, "1.5"), (True, "true"), ("NA", "NA"), ("e\u0301", "é"),
        ("91\u00a0750", "91750"), ("x" * 70_000, "x" * 70_000), ("", None), (" ", None), (["a"], BAD),
        (-0.0, "0"),
    ],
    "time": [
        ("2027-01-02T15:04:05Z", INSTANT), ("2027-01-02T17:04:05+02:00", INSTANT),
        ("2027-01-02 15:04:05", INSTANT),
        ("2027-01-02T15:04:05", INSTANT), ("2027-01-02 10:04:05-0500", INSTANT),
        ("2027-01-02 16:04:05+01", INSTANT),
        ("2027-01-02T15:04:05.123456789Z", INSTANT + 123456), ("2027-01-02 15:04:05 UTC", INSTANT),
        ("2027-01-02T16:04:05+01:00[Europe/Paris]", INSTANT), ("Sat, 02 Jan 2027 15:04:05 GMT", INSTANT),
        ("2027/01/02 15:04:05", INSTANT), ("02.01.2027 15:04:05", INSTANT),
        ("Jan 2, 2027 3:04:05 PM", INSTANT),
        ("2027-01-02 15:04", INSTANT - 5_000_000), ("2027-01-02", micros(2027, 1, 2)), (" 17 ", 17_000_000),
        (INSTANT // 10**6, INSTANT), (INSTANT // 1000, INSTANT), (INSTANT, INSTANT),
        (INSTANT * 1000, INSTANT),
        (str(INSTANT // 1000), INSTANT), (INSTANT / 1e6 + 0.25, INSTANT + 250_000), ("", None),
        (20270102150405, INSTANT), ("20270102150405", INSTANT), ("20270102T150405Z", INSTANT),
        ("20270102T170405+0200", INSTANT), ("20270102 15:04:05", INSTANT), ("20270230150405", BAD),
        ("20270102T1504", INSTANT - 5_000_000), ("20270102150405.25", INSTANT + 250_000),
        ("01/02/2027", BAD), ("01-02-27 10:00:00", BAD), ("2027-02-30", BAD), ("2027-01-02 25:00", BAD),
        ("soon", BAD), ("27-01-02T03:04:05Z", BAD), (1e300, BAD), (True, BAD),
    ],
}  # fmt: skip


def expected(kind, value):
    return f"invalid_{kind}" if value is BAD else (value,)


@pytest.mark.parametrize("kind", CASES)
def test_a_value_reads_the_same_alone_and_among_others(kind):
    events = [{"x": raw} for raw, _ in CASES[kind]]
    wanted = [expected(kind, value) for _, value in CASES[kind]]
    assert outcomes(decode({"x": kind}, *events)) == wanted
    assert outcomes(decode({"x": kind}, *events[::-1])) == wanted[::-1]
    assert outcomes(*(decode({"x": kind}, event) for event in events)) == wanted


@pytest.mark.parametrize("kind", CASES)
def test_a_table_reads_as_json_does(kind):
    for raw, value in CASES[kind]:
        columns, rejected = coerce(pl.DataFrame({"x": [raw]}), Schema(fields={"x": kind}))
        assert (rejected[0].reason if rejected else columns.row(0)) == expected(kind, value), raw


def test_a_rejection_names_the_field_and_not_the_value():
    why = decode({"amount": "number"}, {"amount": "secret"}).rejected[0]
    assert "amount" in str(why) and "secret" not in str(why)


def test_typed_columns_are_read():
    raw = pl.DataFrame(
        {"price": [Decimal("1.10")], "day": [date(2027, 1, 2)], "raw": [b"abc"], "in": [{"deep": {"x": 2}}]}
    )
    fields = {"price": "number", "day": "time", "raw": "category", "in.deep.x": "number", "absent": "boolean"}
    assert coerce(raw, Schema(fields=fields))[0].row(0) == (1.1, micros(2027, 1, 2), "abc", 2, None)


@pytest.mark.parametrize(
    ("local", "utc"),
    [
        ("2027-07-01 12:00:00", (2027, 7, 1, 10)),
        ("1 July 2027 12:00", (2027, 7, 1, 10)),
        (datetime(2027, 7, 1, 12), (2027, 7, 1, 10)),  # noqa: DTZ001
        ("2027-07-01T12:00:00Z", (2027, 7, 1, 12)),
        ("2027-03-28 02:30:00", (2027, 3, 28, 1, 30)),
        ("2027-10-31 02:30:00", (2027, 10, 31, 0, 30)),
    ],
)
def test_times_without_a_zone_are_in_the_schemas(local, utc):
    schema = Schema(fields={"at": "time"}, time_zone="Europe/Paris")
    assert coerce(pl.DataFrame({"at": [local]}), schema)[0].item() == micros(*utc)


def test_absurd_years_are_rejected_in_any_zone():
    raw = pl.DataFrame({"at": ["+262142-12-31 23:59:59", "-262143-01-01 00:00:00", "01-02-27 10:00:00"]})
    for zone in ("America/New_York", "Asia/Tokyo"):
        assert len(coerce(raw, Schema(fields={"at": "time"}, time_zone=zone))[1]) == 3


def test_an_unreadable_label_or_id_loses_no_event():
    schema = Schema(fields={"id": "category", "label": "boolean", "x": "number"}, optional=("id", "label"))
    events = Decoder(schema).decode(records({"id": {"a": 1}, "label": "unsure", "x": 1}))
    assert outcomes(events) == [(None, None, 1)]


def test_coercion_leaves_its_input_alone():
    raw = pl.DataFrame({"a": [" x ", "y"], "b": [float("inf"), 1]})
    coerce(raw, Schema(fields={"a": "category", "b": "number"}))
    assert raw.rows() == [(" x ", float("inf")), ("y", 1)]


@pytest.mark.parametrize("kind", CASES)
def test_mangled_text_reads_the_same_alone_and_among_others(kind):
    draw = random.Random(0)
    texts = []
    for raw, _ in draw.choices(CASES[kind], k=200):
        text, letter = str(raw)[:50], draw.choice(["", *"0129.,-+:e/ TZ$\0\u00a0\u0663\u00b2"])
        at = draw.randrange(len(text) + 1)
        texts.append(text[:at] + letter + text[at + draw.randrange(3) :])
    schema = Schema(fields={"x": kind}, time_zone="Europe/Paris")
    together, rejected = coerce(pl.DataFrame({"x": texts}), schema)
    for row, text in enumerate(texts):
        alone, why = coerce(pl.DataFrame({"x": [text]}), schema)
        assert (alone.item(), why.get(0)) == (together["x"][row], rejected.get(row)), text
