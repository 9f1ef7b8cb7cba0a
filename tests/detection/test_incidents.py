from stream_detector import Detector
from tests.support.records import gaussian, shifted


def test_each_entity_has_its_own_incident_until_it_recovers(orders_model, order):
    bad, other = order | {"price": 900}, order | {"price": 900, "shop": "south"}
    detector = Detector(orders_model)
    alerts = detector.score([bad, other, order, bad, *[order] * 60, bad]).alerts()
    assert [(alert.entity, alert.incident.count) for alert in alerts] == [
        ("north", 1),
        ("south", 1),
        ("north", 2),
        ("north", 1),
    ]
    assert [alert.incident.id for alert in alerts] == [alerts[row].id for row in (0, 1, 0, 3)]
    assert {incident.entity for incident in detector.health().incidents} == {"north", "south"}
    detector.score([order] * 60)
    assert [incident.entity for incident in detector.health().incidents] == ["south"]


def test_a_lasting_shift_is_one_incident_with_a_drift_signal(model):
    detector = Detector(model)
    alerts = detector.score(shifted(gaussian(5000, seed=1), "e", 18)).alerts()
    assert len({alert.incident.id for alert in alerts}) == 1
    health = detector.health()
    assert (health.incidents[0].field, health.incidents[0].count) == ("e", len(alerts))
    assert health.fields[0].field == "e" and health.fields[0].drift > 5 > 0.2 > health.fields[1].drift
    assert health.alert_rate > 0.5 and health.target_alert_rate == 0.001


def test_severity_rises_with_the_score(model):
    events = shifted(gaussian(300, seed=2, noise=0), "c", range(300))
    severities = [alert.severity for alert in Detector(model).score(events).alerts()]
    assert list(dict.fromkeys(severities)) == ["info", "warning", "critical"]
