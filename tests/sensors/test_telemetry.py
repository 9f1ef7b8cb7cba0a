"""Series as real plants and servers produce them: heavy tails, schedules, drift, cycles and gaps."""

import re

import numpy as np
import polars as pl
import pytest
from scipy.signal import lfilter

from stream_detector import Detector
from tests.sensors.series import DAY, MONDAY, changed, noise, pages, timed, trained
from tests.support.records import judged, model_of

HOUR = 3600


def wandering(rows, memory, size, seed):
    return lfilter([size], [1, -memory], np.random.default_rng(seed).standard_t(3, rows))


@pytest.mark.parametrize("hours", [60, 500, 8760])
def test_an_absurd_reading_is_flagged_whatever_the_tails_and_the_history(hours):
    at = np.arange(hours + 200)
    oil = (
        28
        + 12 * np.cos(at * 2 * np.pi / 8760)
        + 4 * np.sin(at * np.pi / 12)
        + wandering(len(at), 0.98, 0.4, 1)
    )
    oil[np.random.default_rng(2).choice(hours, hours // 1000)] = 0
    readings = timed(HOUR, oil=oil.round(2), load=(40 + wandering(len(at), 0.95, 1, 3)).round(2))
    model, live = trained(readings[:hours]), readings[hours:]
    for value in 150, 1000, -300:
        assert judged(model, changed(live, "oil", [100], to=value)).flagged[100]


def test_a_channel_that_history_sometimes_lacked_is_dead_only_when_gone_for_long():
    values = 20 + noise(4000)
    values[np.random.default_rng(1).random(4000) < 0.1] = np.nan
    readings = timed(heat=values, flow=noise(4000, 2))
    verdicts = judged(trained(readings[:3000]), changed(readings[3000:], "heat", slice(500, 600), to=np.nan))
    (page,) = pages(verdicts)
    assert 500 < page < 530 and verdicts.flagged[page:600].all() and not verdicts.flagged[605:].any()


def test_one_metric_that_stops_opens_an_incident_that_names_it():
    readings = timed(60, heat=noise(1500, 1), flow=noise(1500, 2), load=noise(1500, 3))
    long = readings.unpivot(index="time", variable_name="metric").sort("time", maintain_order=True)
    model, live = trained(long[:3000], channel="metric"), long[3000:]
    verdicts = judged(model, live.remove((pl.col("metric") == "flow") & (pl.row_index() > 300)))
    (page,) = pages(verdicts)
    assert 300 < page < 340 and verdicts.alerts()[0].reasons[0].text.startswith(
        "flow is missing from the last"
    )


@pytest.mark.parametrize(("seconds", "start", "length"), [(300, 74, 1), (HOUR, 2, 1), (60, 900, 20)])
def test_a_daily_job_is_normal_and_its_absence_is_not(seconds, start, length):
    day = 86_400 // seconds
    job = (np.arange(20 * day) % day - start) % day < length
    readings = timed(seconds, load=10 + 40 * job + noise(len(job)))
    model, live, runs = trained(readings[: 14 * day]), readings[14 * day :], job[14 * day :]
    assert not judged(model, live).flagged.any()
    skipped = np.flatnonzero(runs)[length : 2 * length]
    verdicts = judged(model, changed(live, "load", skipped, -40))
    assert pages(verdicts) == [skipped[0]]
    assert verdicts.alerts()[0].reasons[0].expected == pytest.approx(50, abs=8)


def test_a_season_that_history_was_too_short_for_is_learned_while_running():
    job = np.arange(30 * DAY) % DAY == 100
    readings = changed(timed(load=10 + 40 * job + noise(len(job))), "load", [28 * DAY + 100], -40)
    found = pages(judged(trained(readings[:90]), readings[90:]))
    assert len(found) <= 7 and found[-1] + 90 == 28 * DAY + 100


def office(hours):
    return 30 * ((hours % 24 >= 8) & (hours % 24 < 18))


@pytest.mark.parametrize("change", ["schedule", "clocks", "trend", "sag"])
def test_a_lasting_change_pages_a_few_times_and_a_spike_is_still_caught(change):
    hours, start = np.arange(70 * DAY) / 6, 21 * DAY
    after = (hours - start / 6).clip(min=0)
    load = {
        "schedule": office(hours - 2 * (after > 50)),
        "clocks": office(hours + (after > 50)),
        "trend": office(hours) + 0.05 * after,
        "sag": office(hours) * (1 - after / 3000) - 10 * np.sin(after / 800),
    }[change]
    readings = timed(load=50 + load + noise(len(hours)))
    spike = 66 * DAY + 20 - start
    found = pages(judged(trained(readings[:start]), changed(readings[start:], "load", [spike], 25)))
    assert found[-1] == spike and len(found) <= 7
    assert all(page < 21 * DAY for page in found[:-1])


def test_summer_time_moves_no_season_in_its_own_zone():
    seconds = pl.Series(MONDAY + 60 * 86_400 + 600 * np.arange(35 * DAY))
    local = pl.from_epoch(seconds).dt.replace_time_zone("UTC").dt.convert_time_zone("Europe/Paris")
    readings = pl.DataFrame(
        {"time": seconds, "load": office(local.dt.hour().to_numpy()) + noise(len(seconds))}
    )
    assert not judged(
        trained(readings[: 14 * DAY], time_zone="Europe/Paris"), readings[14 * DAY :]
    ).flagged.any()


@pytest.fixture(scope="module", params=[(37, 60), (90.5, None)], ids=["timed", "untimed"])
def beating(request):
    """A model of a cycle that follows no clock, more of that cycle, and its period."""
    period, seconds = request.param
    phases = np.arange(7000) / period * 2 * np.pi
    readings = timed(seconds or 1, beat=10 * np.sin(phases) + 4 * np.sin(2 * phases) + 0.3 * noise(7000))
    model = trained(readings[:5000]) if seconds else model_of(readings[:5000].drop("time"), kind="sensors")
    return model, readings[5000:], period


def test_a_cycle_of_its_own_is_normal(beating):
    model, live, _ = beating
    assert not judged(model, live).flagged.any()


def test_a_spike_inside_a_cycles_range_is_flagged(beating):
    model, live, _ = beating
    lowest = 1000 + live["beat"][1000:1100].arg_min()
    assert pages(judged(model, changed(live, "beat", [lowest], 8))) == [lowest]


def test_one_beat_of_another_shape_is_flagged(beating):
    model, live, period = beating
    start = round(np.ceil(6000 / period) * period) - 5000
    rows = np.arange(start, start + round(period))
    plain = 10 * np.sin((rows + 5000) / period * 2 * np.pi) + 0.3 * noise(len(rows))
    verdicts = judged(model, changed(live, "beat", rows, to=plain))
    (page,) = pages(verdicts)
    assert rows[0] <= page <= rows[-1] and "unusual shape" in verdicts.alerts()[0].reasons[0].text


def test_a_relation_that_is_not_linear_is_seen():
    speed = np.random.default_rng(0).uniform(-10, 10, 5000)
    readings = timed(speed=speed, drag=speed**2 + 0.5 * noise(5000))
    live = readings[4000:]
    row = int(np.flatnonzero(abs(live["speed"].to_numpy()) < 1)[10])
    model = trained(readings[:4000])
    assert (
        judged(model, changed(live, "drag", [row], 70)).flagged[row] and not judged(model, live).flagged[row]
    )


@pytest.mark.parametrize(("period", "on"), [(55, 35), (24, 10)])
def test_readings_that_start_to_be_rounded_are_one_incident_at_most(period, on):
    running = np.arange(8000) % period < on
    flow, pressure = (
        running * (95 + 2 * noise(8000)),
        np.where(running, 2.977 + 0.0004 * noise(8000, 1), 2.99),
    )
    readings = timed(HOUR, flow=flow, pressure=pressure)
    verdicts = judged(
        trained(readings[:5000]), readings[5000:].with_columns(pl.col("flow", "pressure").round(2))
    )
    assert len(pages(verdicts)) <= 1 and verdicts.flagged[1000:].mean() < 0.002


def test_an_address_that_changes_and_stays_is_one_incident():
    devices = np.arange(6000) % 6
    readings = timed(60, device=devices.astype(str), heat=noise(6000)).with_columns(
        address="at-" + pl.col("device")
    )
    moved = pl.when((pl.col("device") == "2") & (pl.row_index() > 200)).then(pl.lit("elsewhere"))
    live = readings[4000:].with_columns(address=pl.coalesce(moved, "address"))
    verdicts = judged(trained(readings[:4000], entity="device"), live)
    assert len(pages(verdicts)) == 1 and verdicts.flagged.sum() <= 3
    assert verdicts.alerts()[0].reasons[0].field == "address"


def test_a_device_that_reports_by_exception_is_silent_only_after_far_more_than_its_usual_gaps():
    seconds = MONDAY + (np.arange(3000) // 300 * 2 * HOUR + np.arange(3000) % 300)
    readings = pl.DataFrame({"time": seconds, "device": "door", "angle": noise(3000)})
    detector = Detector(trained(readings[:2700], entity="device"))
    detector.score(readings[2700:])
    assert [len(detector.silences(0, now)) for now in (0, 10, 3 * HOUR, 12 * HOUR)] == [0, 0, 0, 1]


@pytest.mark.parametrize("level", [0.5, 2388.0, 101_325.0])
def test_a_reason_agrees_with_its_numbers(level):
    readings = timed(speed=level + 0.01 * noise(3000), other=noise(3000, 1))
    live = changed(changed(readings[2000:], "speed", slice(100, 200), 0.03), "speed", [400, 600], [0.2, -0.3])
    reasons = [alert.reasons[0] for alert in judged(trained(readings[:2000]), live).alerts()]
    assert len(reasons) > 80
    for reason in reasons:
        observed, expected = map(float, re.findall(r"\d[\d.]*", reason.text))
        assert observed - expected == pytest.approx(reason.observed - reason.expected, rel=0.15)
        assert abs(reason.observed - reason.expected) > 0.01


@pytest.mark.parametrize("rows", [60, 200, 1000])
@pytest.mark.parametrize("rate", [0.01, 0.001])
def test_the_rate_holds_for_each_device_of_an_unlike_fleet_from_a_short_history(rows, rate):
    random, count = np.random.default_rng(rows), rows + 4000
    series = {
        "quiet": 0.01 * random.normal(size=count),
        "loud": 1000 + 50 * random.normal(size=count),
        "spiky": random.standard_t(3, count),
        "skewed": random.lognormal(size=count),
        "slow": wandering(count, 0.95, 1, rows),
        "counts": random.poisson(0.3, count).astype(float),
    }
    fleet = pl.concat(timed(heat=values).with_columns(device=pl.lit(name)) for name, values in series.items())
    fleet, start = fleet.sort("time", maintain_order=True), rows * len(series)
    flagged = judged(trained(fleet[:start], entity="device"), fleet[start:], alert_rate=rate).flagged
    assert (flagged.reshape(-1, len(series)).mean(axis=0) <= 2 * rate).all()


def test_the_rate_holds_while_the_series_of_a_wide_fleet_are_young():
    devices, random = 60, np.random.default_rng(0)
    count = devices * 110
    values = random.normal(size=(count, 3)) @ random.normal(size=(3, 12)) + 0.3 * random.normal(
        size=(count, 12)
    )
    fleet = pl.DataFrame(values).with_columns(device=(pl.int_range(count) % devices).cast(str))
    model = model_of(fleet[: devices * 10], kind="sensors", entity="device")
    assert judged(model, fleet[devices * 10 :]).flagged.mean() <= 0.002
