import numpy as np
import polars as pl
import pytest

from tests.sensors.fleet import PUMPS, pumps
from tests.support.records import judged


@pytest.mark.parametrize("rate", [0.01, 0.001])
def test_the_rate_holds_on_fresh_normal_readings(fleet_model, rate):
    flagged = [judged(fleet_model, pumps(40_000, seed), alert_rate=rate).flagged for seed in (2, 3)]
    assert rate / 3 < np.mean(flagged) < 2 * rate


def test_new_devices_with_offsets_of_their_own_are_no_alerts(fleet_model):
    fleet = 10 * PUMPS
    events = pumps(200 * fleet, seed=4, entities=fleet).with_columns("new-" + pl.col("device"))
    flagged = judged(fleet_model, events).flagged
    assert flagged[: 10 * fleet].mean() < 0.005
    assert flagged.mean() < 0.003


def test_a_new_device_far_from_the_fleet_is_flagged(fleet_model, live):
    (alert,) = judged(fleet_model, live[:1].with_columns(device=pl.lit("new"), temperature=900.0)).alerts()
    assert alert.reasons[0].text.endswith("of a new device")
    assert alert.reasons[0].expected == pytest.approx(60, abs=10)


def test_the_rate_holds_when_most_readings_are_lost(fleet_model):
    events = pumps(60_000, seed=5)
    kept = np.random.default_rng(0).random(events.height) < 0.4
    assert judged(fleet_model, events.filter(kept)).flagged.mean() < 0.003
