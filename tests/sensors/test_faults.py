"""Each kind of fault is flagged, names its sensor and field, and clears after recovery."""

import numpy as np
import pytest

from tests.sensors.fleet import alerts_by_row, noise_of, raised, replaced, rows_of
from tests.support.records import judged

FAULT = rows_of(3, range(100, 160))
WEAK = 3


def stuck(events, field):
    return replaced(events, field, FAULT, events[field][int(FAULT[0])])


def disagreeing(events, field):
    """Usual values for this pump, but not for its present load."""
    return raised(events, field, FAULT, -9 * np.sign(events[field][FAULT].mean() - usual(events, field)))


def drifting(events, field):
    return raised(events, field, FAULT, np.linspace(0, 10, len(FAULT)))


def weakly_shifted(events, field):
    return raised(events, field, FAULT, WEAK)


def noisy(events, field):
    return raised(events, field, FAULT, np.random.default_rng(0).normal(0, 6, len(FAULT)))


def usual(events, field):
    return events[field][rows_of(3, range(288))].mean()


@pytest.mark.parametrize("field", ["temperature", "flow", "vibration"])
@pytest.mark.parametrize("fault", [stuck, disagreeing, drifting, weakly_shifted, noisy])
def test_a_lasting_fault_is_flagged_named_and_cleared(fleet_model, live, fault, field):
    alerts = alerts_by_row(judged(fleet_model, fault(live, field)))
    late = [alerts[row] for row in FAULT[30:] if row in alerts]
    assert len(late) >= 24
    assert {alert.entity for alert in late} == {live["device"][3]}
    assert np.mean([alert.reasons[0].field == field for alert in late]) >= 0.9
    assert sum(row in alerts for row in rows_of(3, range(175, 300))) <= 2


@pytest.mark.parametrize("noises", [12, -40, 1e9])
def test_a_spike_is_flagged_with_its_expected_value_and_leaves_no_trail(fleet_model, live, noises):
    (row,) = rows_of(3, [100]).tolist()
    alerts = alerts_by_row(judged(fleet_model, raised(live, "pressure", [row], noises)))
    reason = alerts[row].reasons[0]
    assert reason.field == "pressure" and reason.text.startswith("pressure ")
    if abs(noises) < 100:
        assert reason.expected == pytest.approx(live["pressure"][row], abs=5 * noise_of("pressure"))
    else:
        assert reason.expected is None and reason.text.endswith("far beyond its range")
    assert not any(later in alerts for later in rows_of(3, range(102, 130)))


def test_a_weak_fault_shows_only_by_lasting(fleet_model, live):
    lone = rows_of(3, range(20, 300, 20))
    assert judged(fleet_model, raised(live, "flow", lone, WEAK)).flagged[lone].mean() < 0.25


def test_a_stuck_value_is_called_so(fleet_model, live):
    reason = alerts_by_row(judged(fleet_model, stuck(live, "flow")))[FAULT[-1]].reasons[0]
    assert reason.text.startswith("flow stuck at") and reason.text.endswith("for 60 readings")


def test_a_fault_on_one_sensor_hides_no_spike_on_another(fleet_model, live):
    (spike,) = rows_of(7, [130]).tolist()
    events = raised(raised(live, "temperature", FAULT, 30), "current", [spike], 15)
    alerts = alerts_by_row(judged(fleet_model, events))
    (incident,) = {alerts[row].incident.id for row in FAULT}
    assert alerts[FAULT[-1]].incident.count == len(FAULT)
    assert alerts[spike].incident.id != incident and alerts[spike].reasons[0].field == "current"


def test_a_creep_is_not_learned_as_normal(fleet_model, live):
    rows = rows_of(3, range(300))
    assert judged(fleet_model, raised(live, "flow", rows, np.linspace(0, 6, 300))).flagged[rows[-50:]].all()


def test_a_rule_dismisses_one_direction(fleet_model, live):
    up, down = rows_of(3, [100, 200])
    events = raised(live, "pressure", [up, down], np.array([20, -20]))
    flagged = judged(fleet_model, events, rules={"pressure": {"direction": "above"}}).flagged
    assert flagged[up] and not flagged[down]
