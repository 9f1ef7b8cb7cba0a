"""What a pager sees: one page for each fault, which ends as recovered or accepted."""

import numpy as np
import pytest

from stream_detector import DetectionSettings, Detector, UserError
from tests.sensors.series import DAY, changed, flagged_rows, noise, pages, timed, trained
from tests.support.records import judged, model_of

HISTORY = 14 * DAY
READINGS = timed(heat=50 + noise(70 * DAY, 1), flow=20 + noise(70 * DAY, 2))
LIVE = READINGS[HISTORY : HISTORY + 9 * DAY]


@pytest.fixture(scope="module")
def model():
    return trained(READINGS[:HISTORY])


def ended(detector):
    return detector.health().partitions[0].ended


@pytest.mark.parametrize("size", [-40, 3, 4.5, 6, 15])
@pytest.mark.parametrize(("accept_after", "readings"), [(None, DAY), ("6h", DAY // 4), ("3d", 3 * DAY)])
def test_a_steady_new_level_is_one_incident_and_is_then_accepted(model, size, accept_after, readings):
    detector = Detector(model, DetectionSettings(accept_after=accept_after))
    verdicts = detector.score(changed(LIVE, "heat", slice(100, None), size))
    assert len(pages(verdicts)) == 1
    assert verdicts.flagged[115 : 95 + readings].mean() > 0.9
    assert 95 + readings <= flagged_rows(verdicts)[-1] <= 125 + readings
    assert ended(detector) == {"accepted": 1}


def test_after_acceptance_the_series_is_as_sensitive_as_before(model):
    events = changed(changed(LIVE, "heat", slice(100, None), 30), "heat", [400], 10)
    assert pages(judged(model, events)) == [100, 400]


def test_with_never_a_new_level_stays_one_incident(model):
    verdicts = judged(model, changed(LIVE, "heat", slice(100, None), 6), accept_after="never")
    assert len(pages(verdicts)) == 1 and verdicts.flagged[110:].mean() > 0.99


def test_with_no_time_acceptance_counts_readings():
    model = model_of(READINGS[:HISTORY].select("heat"), kind="sensors")
    events = changed(LIVE, "heat", slice(100, None), 10)
    assert flagged_rows(judged(model, events))[-1] == pytest.approx(1100, abs=5)
    assert flagged_rows(judged(model, events, accept_after=200))[-1] == pytest.approx(300, abs=5)
    with pytest.raises(UserError, match="count of readings"):
        judged(model, events, accept_after="1d")


@pytest.mark.parametrize(("field", "size"), [("heat", 25), ("heat", -25), ("flow", 12)])
@pytest.mark.parametrize("lasts", [1, 30])
def test_a_further_fault_opens_another_incident(model, field, size, lasts):
    events = changed(changed(LIVE[:600], "heat", slice(100, 230), 6), field, slice(170, 170 + lasts), size)
    verdicts = judged(model, events)
    first, second = pages(verdicts)
    assert 100 <= first < 110 and second == 170
    (page,) = [alert for alert in verdicts.alerts() if alert.source.offset == 170]
    assert field in [reason.field for reason in page.reasons]


@pytest.mark.parametrize("size", [-20, 8, 800])
@pytest.mark.parametrize("lasts", [1, 3, 5, 12, 60])
def test_the_return_to_normal_is_no_alert(model, size, lasts):
    detector = Detector(model)
    verdicts = detector.score(changed(LIVE[:600], "heat", slice(100, 100 + lasts), size))
    assert flagged_rows(verdicts) == list(range(100, 100 + lasts))
    assert pages(verdicts) == [100] and ended(detector) == {"recovered": 1}


def test_a_huge_spike_hides_no_small_one_soon_after(model):
    events = changed(changed(LIVE[:600], "heat", slice(100, 103), 4000), "heat", [120], 10)
    assert flagged_rows(judged(model, events)) == [100, 101, 102, 120]


def test_the_return_from_a_dismissed_dip_is_no_alert(model):
    events = changed(LIVE[:600], "heat", slice(300, 360), -20)
    assert not judged(model, events, rules={"heat": {"direction": "above"}}).flagged.any()


@pytest.mark.parametrize("apart", [100, DAY, 7 * DAY])
def test_what_keeps_recurring_stops_paging_but_pages_its_first_five_times(model, apart):
    spikes = (50 + apart * np.arange(8)).tolist()
    found = pages(judged(model, changed(READINGS[HISTORY:], "heat", spikes, 30)))
    assert [page for page in found if any(0 <= page - spike < 12 for spike in spikes)] in (
        spikes[:5],
        spikes[:6],
    )


@pytest.mark.parametrize(
    ("value", "reason"), [(50.25, "heat stuck at 50.25 for"), (np.nan, "heat is missing")]
)
def test_a_stuck_or_dead_channel_is_one_incident_that_is_never_accepted(model, value, reason):
    detector = Detector(model)
    verdicts = detector.score(changed(LIVE, "heat", slice(100, None), to=value))
    assert len(pages(verdicts)) == 1 and verdicts.flagged[120:].all()
    assert verdicts.alerts()[-1].reasons[0].text.startswith(reason)
    assert not ended(detector) and detector.health().incidents[0].field == "heat"


def test_incidents_do_not_depend_on_batches_or_restarts(model):
    events = changed(changed(LIVE[:700], "heat", slice(100, None), 6), "flow", [150, 200, 500], 15)
    whole, state, counts = judged(model, events), Detector(model).checkpoint(0), []
    for part in events.iter_slices(37):
        detector = Detector(model)
        detector.restore(0, state)
        counts += [alert.incident.count for alert in detector.score(part).alerts()]
        detector.health()
        state = detector.checkpoint(0)
    assert counts == [alert.incident.count for alert in whole.alerts()] and counts.count(1) == 4


@pytest.mark.parametrize("value", ["soon", "0", "0s", "-1h"])
def test_a_bad_acceptance_time_is_refused(value):
    with pytest.raises(ValueError, match="duration"):
        DetectionSettings(accept_after=value)
