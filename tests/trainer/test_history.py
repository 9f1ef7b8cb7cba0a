"""What training makes of a history that holds junk, or is out of order."""

import numpy as np
import polars as pl
import pytest

from stream_detector.events.source import open_source
from stream_detector.settings.training import Roles
from stream_detector.simulation.events import simulate
from tests.support.records import judged, model_of, summary_of
from trainer.history import timeline
from trainer.history.inference import infer
from trainer.history.normal_events import History

ROW = pl.int_range(pl.len())
PAYMENTS = simulate("transactions", 8000, entities=60).drop("is_anomaly", "anomaly_kind")
CARDS = {"id": "id", "entity": ["card"], "time": "time"}


def with_value(table, field, rows, value):
    return table.with_columns(pl.when(rows).then(value).otherwise(field).alias(field))


def left_out(table, **roles):
    inference = infer(table, roles := Roles(**roles))
    return History(open_source(table).events(inference.schema), inference, roles, {}, 0).left_out


@pytest.mark.parametrize("kind", ["records", "transactions"])
def test_placeholder_amounts_do_not_hide_gross_frauds(kind):
    summary = summary_of(with_value(PAYMENTS[:6000], "amount", ROW % 667 == 9, 999999999), kind=kind, **CARDS)
    assert summary.left_out == {"in which amount is 999999999, far from all its other values": 9}
    live = with_value(PAYMENTS[6000:], "amount", ROW % 20 == 0, 20_000)
    assert judged(summary.model, live).flagged[::20].all()


def test_placeholder_readings_do_not_hide_spikes():
    heat = 50 + np.random.default_rng(0).normal(size=3016)
    readings = pl.DataFrame({"time": 1_767_571_200 + 300 * np.arange(3016), "heat": heat})
    summary = summary_of(
        with_value(readings[:2016], "heat", ROW % 450 == 99, 65535), kind="sensors", time="time"
    )
    assert summary.left_out == {"in which heat is 65535, far from all its other values": 5}
    live = with_value(readings[2016:], "heat", ROW % 200 == 100, 65)
    assert judged(summary.model, live).flagged[100::200].all()


@pytest.mark.parametrize(
    ("values", "count"),
    [
        ([-999], 60),
        ([6553.5], 5),
        ([65535, -9999, 3.4028235e38], 30),
        ([12345], 4),
        ([1e300], 1),
        (np.geomspace(1e6, 1e9, 20), 20),
    ],
)
def test_junk_of_any_look_is_left_out(values, count):
    heat = np.random.default_rng(0).normal(50, 10, 2000)
    heat[np.arange(count) * 30] = np.resize(values, count)
    assert sum(left_out(pl.DataFrame({"heat": heat})).values()) == count


def test_junk_is_found_in_a_constant_and_in_one_channel_of_several():
    noise = np.random.default_rng(0).normal(size=2000)
    table = pl.DataFrame({"metric": ["heat", "pressure"] * 1000, "value": noise + np.tile([50, 65535], 1000)})
    table = with_value(table.with_columns(volts=12.5), "value", ROW.is_in([10, 11, 20]), 65535)
    assert left_out(with_value(table, "volts", ROW == 7, 9999), kind="sensors", channel="metric") == {
        "in which value of heat is 65535, far from all its other values": 2,
        "in which volts of pressure is 9999, far from all its other values": 1,
    }


@pytest.mark.parametrize("seed", range(5))
def test_heavy_tails_and_rare_modes_are_kept(seed):
    random, rows = np.random.default_rng(seed), 5000
    table = {
        "lognormal": random.lognormal(3, 2, rows),
        "pareto": random.pareto(1.5, rows),
        "mostly_zero": random.lognormal(3, 2, rows) * (random.random(rows) < 0.01),
        "rare_fee": 25.5 * (random.random(rows) < 0.002),
        "nightly_job": random.normal(10, 1, rows) + 500 * (np.arange(rows) % 288 == 0),
    }
    assert not left_out(pl.DataFrame(table))


def test_the_one_large_meter_of_a_fleet_is_kept():
    meters = np.arange(5000) % 100
    power = np.random.default_rng(0).normal(10, 1, 5000) * np.where(meters == 7, 10_000, 1)
    assert not left_out(pl.DataFrame({"meter": meters, "power": power}), kind="sensors", entity="meter")


def test_a_placeholder_within_the_range_of_larger_devices_is_left_out():
    meters = np.arange(5000) % 10
    power = np.random.default_rng(0).normal(10, 1, 5000) * np.where(meters < 3, 10_000, 1)
    table = with_value(pl.DataFrame({"meter": meters, "power": power}), "power", ROW % 1000 == 5, 65535)
    assert left_out(table, kind="sensors", entity="meter") == {
        "in which power is 65535, far from all its other values": 5
    }


def test_a_history_too_long_for_memory_gives_the_sorted_result_in_any_order(monkeypatch):
    ordered = PAYMENTS[:1500].unique("time", maintain_order=True)
    settings = {"kind": "transactions", "layers": [4], **CARDS}
    monkeypatch.setattr(timeline, "_BATCH_CELLS", 3000)
    expected = model_of(ordered, **settings).id
    monkeypatch.setattr(timeline, "_MEMORY_BYTES", 20_000)
    for history in ordered.reverse(), ordered.sort("card"):
        assert model_of(history, **settings).id == expected
