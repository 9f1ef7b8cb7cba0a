import numpy as np
import pytest

from stream_detector import Detector
from tests.support.records import model_of

START, INTERVAL = 1_700_000_000, 10


def readings(seconds, devices="abc"):
    random = np.random.default_rng(0)
    return [
        {"device": device, "time": START + at, "level": random.normal()}
        for at in seconds
        for device in devices
    ]


@pytest.fixture(scope="module")
def sensors():
    return model_of(readings(range(-5000, 0, INTERVAL)), kind="sensors", entity="device", time="time")


def live(detector, first, last, devices):
    """The silences noticed while these devices report, with a check each second."""
    noticed = []
    for second in range(first, last):
        if second % INTERVAL == 0:
            detector.score(readings([second], devices))
        noticed += detector.silences(0, START + second)
    return noticed


def test_each_silence_is_alerted_once_and_ends_with_the_next_event(sensors):
    detector = Detector(sensors)
    assert live(detector, 0, 100, "abc") == []
    (first,) = live(detector, 100, 200, "ab")
    assert (first.kind, first.entity, first.reasons[0].field) == ("silence", "c", "time")
    assert first.score > first.threshold
    assert sorted(alert.entity for alert in live(detector, 200, 300, "")) == ["a", "b"]
    assert sum(incident.kind == "silence" for incident in detector.health().incidents) == 3

    assert live(detector, 300, 400, "abc") == []
    assert all(incident.kind != "silence" for incident in detector.health().incidents)
    (again,) = live(detector, 400, 500, "ab")
    assert again.entity == "c" and again.id != first.id


def test_a_backlog_of_old_events_is_no_silence(sensors):
    detector = Detector(sensors)
    detector.score(readings(range(0, 1000, INTERVAL)))
    assert detector.silences(0, START + 1_000_000) == []
    assert len(detector.silences(0, START + 1_000_100)) == 3


def test_a_sensor_with_no_rhythm_yet_is_not_missed(sensors):
    detector = Detector(sensors)
    detector.score(readings([0, 10]))
    assert detector.silences(0, START + 10) == detector.silences(0, START + 10_000) == []


def test_a_restored_detector_still_notices(sensors):
    detector, successor = Detector(sensors), Detector(sensors)
    live(detector, 0, 100, "abc")
    successor.restore(0, detector.checkpoint(0))
    assert [alert.entity for alert in live(successor, 100, 200, "ab")] == ["c"]
