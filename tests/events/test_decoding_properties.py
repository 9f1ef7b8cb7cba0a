"""Seeded random events, whole and damaged, against a plain reading of each one alone."""

import json
import random
from functools import cache

import numba
import polars as pl
import pytest

from stream_detector.events.decoding import column_reader, msgpack_columns
from stream_detector.events.decoding.decoder import Decoder
from stream_detector.events.schema import Schema
from stream_detector.events.values.coerce import coerce
from tests.events.reading import outcomes, records

SCHEMA = Schema(fields={"n": "number", "c": "category", "b": "boolean", "t": "time", "in.n": "number"})
TEXTS = [
    "",
    "yes",
    "12.5",
    "$3",
    "é\n",
    "x" * 40,
    "y" * 300,
    "2027-01-02T03:04:05Z",
    "null",
    "1_0",
    "0x1",
    "1.",
    "-0",
]


def any_value(draw, depth=0):
    kind = draw.randrange(8 if depth < 3 else 6)
    if kind >= 6:
        items = [
            any_value(draw, depth + 1) for _ in range(draw.choice([0, 1, 2, 17] if depth == 0 else [0, 2]))
        ]
        return items if kind == 6 else {f"k{at}": item for at, item in enumerate(items)}
    whole = draw.choice([-1, 1]) * draw.getrandbits(draw.randrange(1, 70))
    real = draw.gauss(0, 1) * 10 ** draw.randrange(-9, 22)
    return [draw.choice([None, True, False, 0, 1]), whole, real, repr(real), str(whole), draw.choice(TEXTS)][
        kind
    ]


def any_event(draw):
    event = {"n": draw.random(), "c": "a", "b": True, "t": 1, "in": {"n": 1}}
    for key in draw.sample(["n", "c", "b", "t", "other", f"new{draw.randrange(999)}"], 2):
        event[key] = any_value(draw)
    event["in"] = draw.choice([event["in"], {"n": any_value(draw)}])
    return dict(draw.sample(list(event.items()), draw.randrange(4, 6)))


def damaged(draw, value):
    at = draw.randrange(len(value))
    return (
        value[:at]
        + draw.choice([b"", b'"', b"\n", b"}", b"{", b"\\", draw.randbytes(1)])
        + value[at + draw.choice([0, 1, 999]) :]
    )


def read_alone(event):
    flat = {**event, "in.n": event.get("in", {}).get("n")}
    cells = {
        field: [[0] if isinstance(flat.get(field), dict | list) else flat.get(field)]
        for field in SCHEMA.fields
    }
    columns, rejected = coerce(pl.DataFrame(cells), SCHEMA)
    return rejected[0].reason if rejected else columns.row(0)


@cache
def checked(function):
    return numba.njit(function, boundscheck=True)


@pytest.fixture(params=["compiled", "bounds checked"])
def loops(request, monkeypatch):
    if request.param == "bounds checked":
        for module, name in (
            (msgpack_columns, "walk"),
            (msgpack_columns, "gather"),
            (column_reader, "instants"),
        ):
            monkeypatch.setattr(module, name, checked(getattr(module, name).py_func))


def test_events_decode_as_each_would_alone():
    draw = random.Random(0)
    events = [any_event(draw) for _ in range(600)]
    assert outcomes(Decoder(SCHEMA).decode(records(*events))) == [read_alone(event) for event in events]


def test_neither_batches_nor_damaged_neighbours_change_a_row(loops):
    draw = random.Random(1)
    whole = [json.dumps(any_event(draw)).encode() for _ in range(3000)]
    values = [damaged(draw, value) if draw.random() < 0.4 else value for value in whole]
    together = outcomes(Decoder(SCHEMA).decode(records(*values)))
    for clean, row, value, original in zip(
        outcomes(Decoder(SCHEMA).decode(records(*whole))), together, values, whole, strict=True
    ):
        assert row == clean or value != original
    for size, count in ((1, 300), (7, 1400)):
        decoder = Decoder(SCHEMA)
        batches = [decoder.decode(records(*values[at : at + size])) for at in range(0, count, size)]
        assert outcomes(*batches) == together[:count]


@pytest.mark.parametrize("zone", ["UTC", "America/New_York"])
def test_times_in_json_read_as_they_do_in_a_table(zone, loops):
    draw = random.Random(2)
    texts = []
    for _ in range(5000):
        year, month, day, hour, minute, second = map(draw.randrange, (260, 14, 33, 25, 61, 61))
        text = f"{1960 + year}-{month:02}-{day:02}{draw.choice('T ')}{hour:02}:{minute:02}:{second:02}"
        text += draw.choice(["", ".", ".5", ".123", ".123456789", ".1234567891"])
        text += draw.choice(["", "Z", "+05:30", "-11:00", "+24:00", "+01:60"])
        texts.append(damaged(draw, text.encode()).decode(errors="ignore") if draw.random() < 0.3 else text)
    schema = Schema(fields={"t": "time"}, time_zone=zone)
    events = Decoder(schema).decode(records(*({"t": text} for text in texts)))
    columns, rejected = coerce(pl.DataFrame({"t": texts}), schema)
    assert events.columns.rows() == columns.rows() and events.rejected == rejected
    assert 1000 < len(rejected) < 4000
