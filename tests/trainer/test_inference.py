from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from stream_detector.errors import UserError
from stream_detector.events.source import open_source
from stream_detector.settings.options import TrainingOptions
from stream_detector.settings.training import Roles
from trainer.history.inference import infer

N = 2000
RANDOM = np.random.default_rng(0)
ROWS = np.arange(N)
NOISE = RANDOM.normal(size=N)
WALK = NOISE.cumsum()


def among(*values):
    return [values[at] for at in RANDOM.integers(len(values), size=N)]


COLUMNS = [
    ("x", NOISE, "number"),
    ("x", [2] * N, "number"),
    ("x", among(0, 1), "number"),
    ("x", RANDOM.integers(256, size=N), "number"),
    ("x", RANDOM.integers(10**6, size=N), "number"),
    ("x", RANDOM.normal(3000, 300, N).astype(int), "number"),
    ("x", (RANDOM.normal(150, 5, N).round() * 32.8).astype(int), "number"),
    ("x", (50_000 + 40 * WALK).astype(int), "number"),
    ("x", RANDOM.integers(1, 30, N).cumsum(), "number"),
    ("x", RANDOM.poisson(1, N).cumsum(), "number"),
    ("x", ROWS * 0.01 + NOISE * 0.001, "number"),
    ("hour", ROWS % 24, "number"),
    ("memory", RANDOM.normal(1.5e9, 1e7, N).astype(int), "number"),
    ("response_time", RANDOM.poisson(90, N), "number"),
    ("merchant_count", RANDOM.poisson(3, N), "number"),
    ("price_cents", among(1099, 1250, 2499, 2500, 4999, 8950), "number"),
    ("x", [f"${value:.2f}" for value in NOISE], "number"),
    ("x", ["ERR" if at % 50 == 0 else "n/a" if at % 3 else str(NOISE[at]) for at in ROWS], "number"),
    ("x", among("Yes", "No"), "boolean"),
    ("x", [False] * N, "boolean"),
    ("x", among("M", "F"), "category"),
    ("x", among("yes", "no", "unknown"), "category"),
    ("x", ["same"] * N, "category"),
    ("x", ["None"] * (N - 1) + ["Declined"], "category"),
    ("x", among("01234", "90210", "10001"), "category"),
    ("x", among(5411, 5812, 5814, 4121, 7538, 5300, 5912), "category"),
    ("x", among(3527213246127876953, -727612092139916043), "category"),
    ("x", [f"m{at if at % 2 else at % 9}" for at in ROWS], "category"),
    ("Zip", among(91750.0, 91754.0), "category"),
    ("TERMINAL_ID", RANDOM.integers(10_000, size=N), "category"),
    ("shop.customerId", RANDOM.integers(50, size=N), "category"),
    ("x", ROWS, "row counter"),
    ("x", ROWS + ROWS // 500 * 10**5, "row counter"),
    ("x", RANDOM.permutation(N), "row counter"),
    ("x", [f"t-{at}" for at in ROWS], "unique id"),
    ("order_no", RANDOM.integers(10**9, size=N), "unique id"),
    ("x", RANDOM.integers(10**15, 10**16, N), "unique id"),
    ("x", [f"2027-01-{at % 28 + 1:02}T03:04:05Z" for at in ROWS], "timestamp"),
    ("x", ["01/02/2027"] * N, "timestamp"),
    ("x", 1.8e12 + RANDOM.integers(900, size=N).cumsum(), "timestamp"),
    ("x", among(20240115103000, 20240116090501, 20240301235959), "timestamp"),
    ("booking_day", among(20240115, 20240116, 20240301), "timestamp"),
    ("created_at", 1.8e9 + NOISE * 1e6, "timestamp"),
    ("Time", RANDOM.poisson(2, N).cumsum(), "timestamp"),
    ("x", [f"the customer rang about order {at % 1500}" for at in ROWS], "free text"),
    ("x", [[1, 2]] * N, "list"),
    ("x", [None] * N, "empty"),
    ("x", [np.nan] * N, "empty"),
]  # fmt: skip


def inferred(columns, **roles):
    return infer(pl.DataFrame({"kept": NOISE, **columns}), Roles(**roles))


@pytest.mark.parametrize(
    ("name", "values", "wanted"), COLUMNS, ids=[f"{at}-{case[2]}" for at, case in enumerate(COLUMNS)]
)
def test_a_column_is_judged_alike_typed_or_as_text(name, values, wanted):
    typed = pl.Series(values)
    for column in [typed] if typed.dtype.is_nested() else [typed, typed.cast(pl.String)]:
        found = inferred({name: column})
        assert wanted in (found.skipped.get(name) or found.schema.fields[name])
        assert (name in found.measured) != (name in found.skipped)


def times_as_trained(history, later=None, **reading):
    """The times of `later` events, as JSON and as a table, under the schema that `history` gives."""
    sample = pl.DataFrame({"at": history, "x": NOISE[: len(history)]})
    schema = infer(sample, Roles(time="at"), TrainingOptions(**reading)).schema
    table = pl.DataFrame({"at": later or history, "x": 1.0})
    as_json, as_table = (
        next(open_source(it).events(schema)).columns["at"] for it in (table.to_dicts(), table)
    )
    assert as_json.equals(as_table)
    return as_json.cast(pl.Datetime("us", "UTC")).to_list()


@pytest.mark.parametrize("typed", [str, int])
@pytest.mark.parametrize("pattern", ["%Y%m%d", "%Y%m%d%H", "%Y%m%d%H%M", "%Y%m%d%H%M%S", "%Y%m%d%H%M%S000"])
def test_times_written_as_digits_are_dates(pattern, typed):
    start = datetime(2024, 1, 15, 10, 30, tzinfo=UTC)
    written = [(start + timedelta(seconds=50_001 * step)).strftime(pattern) for step in range(100)]
    wanted = [datetime.strptime(text, pattern).replace(tzinfo=UTC) for text in written]
    assert times_as_trained([typed(text) for text in written]) == wanted


@pytest.mark.parametrize("first", [20_240_000, 2_024_011_500])
def test_seconds_that_happen_to_spell_a_date_stay_seconds(first):
    seconds = list(range(first, first + 200))
    assert [time.timestamp() for time in times_as_trained(seconds)] == seconds


def test_a_later_event_may_write_its_date_as_digits():
    found = times_as_trained(["2024-01-01T00:00:00Z"] * 30, ["20240115", "20240230"])
    assert found == [datetime(2024, 1, 15, tzinfo=UTC), None]


@pytest.mark.parametrize("date", ["03.04.2024", "03/04/2024", "3-4-24"])
@pytest.mark.parametrize(("order", "month", "day"), [("month-first", 3, 4), ("day-first", 4, 3)])
def test_the_date_order_holds_for_every_source(date, order, month, day):
    found = times_as_trained([f"{date} 10:30"] * 30, date_order=order)
    assert found[0] == datetime(2024, month, day, 10, 30, tzinfo=UTC)


def test_each_entitys_own_counter_is_skipped():
    found = inferred({"device": ROWS % 10, "n": ROWS // 10}, entity=["device"])
    assert found.skipped == {"n": "a row counter"}


def test_roles_are_in_the_schema_as_spelled_and_are_not_measured():
    columns = {
        "ID": ROWS,
        "Card": ROWS % 7,
        "At": ROWS,
        "Is Fraud?": among("No", "No", "Yes"),
        "shop": ROWS,
        "n": ROWS % 5,
    }
    found = inferred(
        columns,
        kind="transactions",
        id="id",
        entity=["card"],
        time="at",
        label="is fraud?",
        item="shop",
        categorical=["n"],
    )
    assert found.measured == ["kept", "shop", "n"]
    assert found.schema.fields == {
        "kept": "number", "id": "category", "card": "category", "at": "time", "is fraud?": "boolean",
        "shop": "category", "n": "category",
    }  # fmt: skip
    assert found.schema.optional == ("id", "is fraud?")


def test_a_field_that_only_anomalies_have_cannot_leak_the_label():
    found = inferred(
        {"bad": ROWS % 50 == 0, "how": [None if at % 50 else "theft" for at in ROWS]}, label="bad"
    )
    assert found.measured == ["kept"]


def test_ignoring_an_object_ignores_what_is_in_it():
    found = inferred({"meta.a": NOISE, "metal": NOISE, "@key": among("a", "b")}, ignore=["meta", "gone"])
    assert found.measured == ["kept", "metal"]
    assert set(found.skipped) == {"meta.a", "@key", "gone"}


@pytest.mark.parametrize(
    ("columns", "roles", "message"),
    [
        ({"is_fraud": ROWS % 2}, {"label": "is_fruad"}, "--label names 'is_fruad'.*did you mean 'is_fraud'"),
        ({"is_fraud": ROWS % 2}, {"label": "y"}, "its fields are 'kept', 'is_fraud'"),
        ({"anomaly": ROWS % 2}, {"ignore": ["anomally"]}, "did you mean 'anomaly'"),
        ({}, {"entity": ["card"]}, "--entity names 'card'"),
        ({"y": among("ok", "theft")}, {"label": "y"}, "other values than true and false"),
        ({"y": [1] * N}, {"label": "y"}, "true for every event"),
        ({"t": among("a", "b")}, {"time": "t"}, "ISO 8601"),
        ({"t": ["01/02/2027"] * N}, {"time": "t"}, "--date-order"),
        ({"date": 45_000 + ROWS / 24}, {"time": "date"}, "spreadsheet"),
        ({}, {"ignore": ["kept"]}, "no field to measure"),
    ],
)
def test_a_mistake_is_named(columns, roles, message):
    with pytest.raises(UserError, match=message):
        inferred(columns, **roles)
