"""Other shapes of event and of series."""

import numpy as np
import polars as pl
import pytest

from tests.sensors.fleet import ROLES, alerts_by_row, one_reading_each, pumps, raised, replaced, rows_of
from tests.support.records import judged, model_of

HOUR, MONDAY = 3600, 1_704_067_200
WEEK = 7 * 24


@pytest.fixture(scope="module")
def channel_model():
    return model_of(one_reading_each(pumps(18_000, seed=0)).drop("index"), **ROLES, channel="metric")


def test_with_a_reading_to_an_event_only_the_faulty_channel_is_flagged(channel_model, live):
    fault = rows_of(3, range(100, 130))
    events = one_reading_each(raised(live, "flow", fault, 12))
    verdicts = judged(channel_model, events)
    during = events["index"].is_in(fault.tolist()).to_numpy()
    faulty = during & (events["metric"] == "flow").to_numpy()
    assert verdicts.flagged[faulty].mean() > 0.9
    assert verdicts.flagged[during & ~faulty].mean() < 0.1
    assert verdicts.flagged[~during].mean() < 0.003
    reason = alerts_by_row(verdicts)[np.flatnonzero(faulty)[-1]].reasons[0]
    assert reason.field == "value" and reason.text.startswith("flow ")


def test_an_unseen_channel_is_flagged_once_for_a_device(channel_model, live):
    events = one_reading_each(live.gather_every(20)).filter(metric="flow").with_columns(metric=pl.lit("rpm"))
    (alert,) = judged(channel_model, events).alerts()
    assert "rpm is unseen" in alert.reasons[0].text


def meters(hours, seed):
    """Two sites each have a meter "m1". Load follows office hours, energy counts up, and the tank wanders."""
    random, hours = np.random.default_rng(seed), np.asarray(hours)
    working = (hours % 24 >= 8) & (hours % 24 < 18) & (hours % WEEK < 5 * 24)
    sites = [
        pl.DataFrame(
            {
                "site": site,
                "meter": "m1",
                "time": MONDAY + HOUR * hours,
                "load": base + 30 * working + random.normal(size=len(hours)),
                "energy": 100.0 * hours + random.normal(0, 2, len(hours)),
                "tank": 0.02 * hours + 3 * np.sin(hours / 90) + random.normal(0, 0.05, len(hours)),
            }
        )
        for site, base in (("north", 50), ("south", 200))
    ]
    return pl.concat(sites).sort("time", maintain_order=True)


@pytest.fixture(scope="module")
def meter_model():
    return model_of(meters(range(8 * WEEK), seed=0), kind="sensors", entity=["site", "meter"], time="time")


@pytest.fixture(scope="module")
def later():
    return meters(range(8 * WEEK, 24 * WEEK), seed=1)


def test_seasons_counters_and_wandering_levels_are_no_alerts(meter_model, later):
    assert judged(meter_model, later).flagged.mean() < 0.003


def test_a_weekday_load_is_flagged_on_a_sunday(meter_model, later):
    rows = 2 * (6 * 24 + np.arange(10, 14))
    alerts = alerts_by_row(judged(meter_model, replaced(later, "load", rows, [80.3, 79.5, 80.9, 80.1])))
    for row in rows:
        assert (alerts[row].entity, alerts[row].reasons[0].field) == ("north/m1", "load")
        assert alerts[row].reasons[0].expected == pytest.approx(50, abs=5)


@pytest.mark.parametrize(("field", "rise"), [("energy", 40), ("tank", 0.4)])
def test_a_change_of_pace_is_flagged(meter_model, later, field, rise):
    rows = np.arange(200, later.height, 2)
    faster = later[field].to_numpy()[rows] + rise * np.arange(1, len(rows) + 1).clip(max=20)
    alerts = alerts_by_row(judged(meter_model, replaced(later, field, rows, faster)))
    assert all(alerts[row].reasons[0].field == field for row in rows[10:20])


def test_rows_with_no_device_or_time_are_one_series():
    def rows(count, seed):
        return pl.DataFrame({"level": np.random.default_rng(seed).normal(size=count)})

    model = model_of(rows(5000, seed=0), kind="sensors")
    flagged = judged(model, rows(400, seed=1) + pl.Series(2.0 * (np.arange(400) // 100 == 1))).flagged
    assert flagged[130:200].mean() > 0.9 and flagged[:100].sum() + flagged[240:].sum() <= 2


@pytest.mark.parametrize("kind", ["records", "sensors"])
def test_a_machine_that_switches_on_and_off_is_watched_in_each_mode(kind):
    def machine(rows, seed):
        on = np.arange(rows) // 300 % 2 == 0
        power = np.where(on, 80, 3) + np.random.default_rng(seed).normal(size=rows)
        return pl.DataFrame({"on": on, "power": power})

    model, events = model_of(machine(10_000, seed=0), kind=kind), machine(6000, seed=1)
    assert judged(model, events).flagged.mean() < 0.003
    rows = np.arange(400, 460)
    alerts = alerts_by_row(judged(model, replaced(events, "power", rows, events["power"][rows] + 25)))
    assert all(alerts[row].reasons[0].expected == pytest.approx(3, abs=8) for row in rows)
