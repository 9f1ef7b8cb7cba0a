import numpy as np
import polars as pl
import pytest

from tests.sensors.fleet import PUMPS, pumps
from tests.support.records import judged


@pytest.fixture(scope="module", params=[0.01, 0.001])
def rate_and_share(request, fleet_model):
    flagged = [judged(fleet_model, pumps(40_000, seed), alert_rate=request.param).flagged for seed in (2, 3)]
    return request.param, np.mean(flagged)


def test_the_rate_holds_on_fresh_normal_readings(rate_and_share):
    rate, share = rate_and_share
    assert share < 2 * rate


def test_a_third_of_the_rate_is_used(rate_and_share, request):
    rate, share = rate_and_share
    reason = "At the default rate each series' limit is set for few false pages, far out in Gaussian noise."
    request.applymarker(pytest.mark.xfail(rate == 0.001, reason=reason, strict=True))
    assert share > rate / 3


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
