"""Events with no entity."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from stream_detector import Detector
from stream_detector.simulation.events import simulate
from tests.support.records import gaussian, model_of, shifted
from tests.transactions import town


def with_guests(payments, share, seed):
    guest = pl.Series(np.random.default_rng(seed).random(payments.height) < share)
    return payments.with_columns(card=pl.when(~guest).then("card"))


def guest(**changes):
    return town.payment(town.MODEST, **changes) | {"card": None}


@pytest.fixture(scope="module")
def open_model(history):
    return model_of(with_guests(history, 0.3, seed=1), **town.ROLES)


@pytest.fixture(scope="module")
def events():
    return with_guests(town.payments(town.DAYS, 10, seed=2), 0.3, seed=3)


def test_guests_share_no_habits(open_model):
    """As one card's, these would be a burst, and would teach it to spend much."""
    alone = town.judged(open_model, [guest()]).scores
    crowd = town.judged(open_model, [guest(amount=400.0)] * 1500 + [guest(), guest() | {"card": ""}])
    np.testing.assert_allclose(crowd.scores[-2:], alone[0], 1e-4)
    np.testing.assert_allclose(crowd.scores[:-2], crowd.scores[0], 1e-4)
    assert not crowd.flagged[-1]


def test_guests_change_no_cards_score(open_model, events):
    named = events["card"].is_not_null()
    among_guests = town.judged(open_model, events).scores[named.to_numpy()]
    np.testing.assert_allclose(among_guests, town.judged(open_model, events.filter(named)).scores, 1e-4)


def test_the_alert_rate_holds_and_batches_change_nothing(open_model, events):
    whole, detector = town.judged(open_model, events).table(), Detector(open_model)
    parts = pl.concat(detector.score(part).table() for part in events.iter_slices(97))
    assert_frame_equal(parts, whole, rel_tol=1e-4)
    assert whole["flagged"].mean() < 0.003


def test_each_flagged_guest_is_its_own_incident(open_model):
    alerts = town.judged(open_model, [guest(amount=20_000.0)] * 3).alerts()
    assert [(alert.entity, alert.incident.id, alert.incident.count) for alert in alerts] == [
        (None, alert.id, 1) for alert in alerts
    ]
    assert [alert.reasons[0].text.endswith("for a new card") for alert in alerts] == [True] * 3


def test_training_does_not_take_guests_for_one_busy_card(open_model):
    assert len(open_model.habits.hashes) == town.CARDS
    gap_of_a_card = 86_400 / (2 * 0.7)
    assert open_model.observer.signals["Pace"].usual_gap == pytest.approx(gap_of_a_card, rel=0.1)


def test_a_composite_entity_needs_one_of_its_fields():
    history = gaussian(500, seed=0).with_columns(bank=pl.lit("x"), account=pl.lit("1"))
    model = model_of(history, entity=["bank", "account"])
    events = shifted(history[:4], "c", 500).with_columns(
        bank=pl.Series(["x", "x", None, None]), account=pl.lit(None, pl.String)
    )
    alerts = town.judged(model, events).alerts()
    places = [(alert.entity, alert.incident.count) for alert in alerts]
    assert places == [("x/", 1), ("x/", 2), (None, 1), (None, 1)]


def test_readings_with_no_device_are_no_sensor_that_can_fall_silent():
    readings = simulate("sensors", 1500, anomalies=0, entities=3).drop("id", "is_anomaly", "anomaly_kind")
    detector = Detector(model_of(readings[:1200], kind="sensors", entity="device", time="time"))
    first = readings["device"][0]
    detector.score(readings[1200:].with_columns(pl.col("device").replace(first, None)))
    detector.silences(0, 0.0)
    assert {alert.entity for alert in detector.silences(0, 50_000.0)} == set(readings["device"]) - {first}
