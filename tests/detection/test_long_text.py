from stream_detector import Detector
from stream_detector.features.shortening import TEXT_BYTES
from tests.support.records import model_of

LONG = "é" * 100_000


def test_long_entities_are_kept_short_and_apart(orders_model, order):
    detector, names = Detector(orders_model), [LONG + "a", LONG + "b", LONG + "a"]
    verdicts = detector.score([order | {"shop": name, "price": 1e6} for name in names])
    first, second, third = alerts = verdicts.alerts()
    assert first.entity == third.entity != second.entity and first.entity.startswith("ééé")
    assert len(first.entity.encode()) <= TEXT_BYTES and first.event["shop"] == names[0]
    assert [alert.incident.count for alert in alerts] == [1, 1, 2]
    assert verdicts.table()["entity"].to_list() == [alert.entity for alert in alerts]
    assert {incident.entity for incident in detector.health().incidents} == {first.entity, second.entity}
    assert len(detector.checkpoint(0)) < 10_000


def test_a_reason_shows_the_start_of_a_long_value(orders_model, order):
    (alert,) = Detector(orders_model).score([order | {"country": LONG}]).alerts()
    assert alert.reasons[0].text.startswith("country ééé") and len(alert.reasons[0].text) < TEXT_BYTES


def test_a_model_keeps_long_values_short_and_still_tells_them_apart(orders, order):
    usual, other = "x" * 5000 + "FR", "x" * 5000 + "BR"
    history = [row | {"country": usual} for row in orders(1000, seed=0).to_dicts()]
    model = model_of(history, id="order", categorical=["country"])
    assert "x" * TEXT_BYTES not in model.split()[0]
    verdicts = Detector(model).score([order | {"country": usual}, order | {"country": other}])
    assert verdicts.scores[1] > 1.5 * verdicts.scores[0]
