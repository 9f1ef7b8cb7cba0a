"""Incidents and silences of sensors, through restarts, backlogs and retraining."""

import shutil
from collections import Counter
from datetime import UTC, datetime

import numpy as np
import pytest

from tests.support.disturbances import traffic
from tests.support.pipeline import Pipeline

ROLES = {"kind": "sensors", "entity": ["device"], "time": "time"}
DEVICES = ("a", "b", "c")
EPOCH = 1_700_000_000


def readings(steps, seed, interval=10):
    """Three devices that report together, `interval` seconds apart."""
    noise = np.random.default_rng(seed).normal(size=(len(steps), len(DEVICES), 2)).round(3).tolist()
    return [
        {"device": device, "time": EPOCH + interval * step, "heat": 60 + heat, "flow": 20 + flow}
        for step, row in zip(steps, noise, strict=True)
        for device, (heat, flow) in zip(DEVICES, row, strict=True)
    ]


@pytest.fixture(scope="module")
def sensors_model(tmp_path_factory):
    from trainer import train

    folder = tmp_path_factory.mktemp("sensors") / "model"
    train(readings(range(2000), seed=0), folder, **ROLES)
    return folder


@pytest.fixture
def pipeline(kafka, start, sensors_model):
    return Pipeline(kafka, start, sensors_model).create(retention_ms=-1)


def test_a_fault_stays_one_incident_through_a_restart_and_hides_no_other(pipeline):
    events = readings(range(2000, 2300), seed=1)
    fault = range(300, 570, 3)  # device a, for 15 minutes
    for row in fault:
        events[row]["heat"] += 15
    events[spike := 481]["flow"] += 20
    pipeline.send(events[:450], key="device")
    service = pipeline.run(session_timeout=2)
    service.until(pipeline.is_committed)
    service.until(lambda: service.samples("worst_incident_peak_ratio", entity="a", field="heat"))
    service.kill()
    pipeline.send(events[450:], key="device")
    pipeline.drain()

    pipeline.assert_undisturbed()
    incidents = {alert["source"]["offset"]: alert["incident"]["id"] for alert in pipeline.alerts()}
    assert len({incidents[row] for row in fault}) == 1 and incidents[spike] != incidents[fault[0]]


def test_incidents_are_counted_by_how_they_end(pipeline):
    events = readings(range(2000, 2600), seed=1)
    events[300]["flow"] += 20  # a spike on device a
    for event in events[601::3]:  # a new level on device b
        event["heat"] += 15
    pipeline.send(events, key="device")
    service = pipeline.run(accept_after="20m")
    service.until(lambda: service.metric("incidents_ended_total", outcome="accepted") == 1)
    assert service.metric("incidents_ended_total", outcome="recovered") == 1
    assert service.metric("open_incidents") == 0


def test_silence_is_told_from_a_backlog(pipeline):
    def silences():
        return Counter(alert["entity"] for alert in pipeline.alerts() if alert["kind"] == "silence")

    def reporting(devices, first_step):
        events = readings(range(first_step, first_step + 3000), seed=2, interval=2)
        return traffic(pipeline, [e for e in events if e["device"] in devices], rate=10, key="device")

    pipeline.send(readings(range(20_000, 30_000), seed=1, interval=2), key="device")  # from years ago
    with reporting("bc", 30_000):
        service = pipeline.run()
        assert service.until(silences) == {"a": 1}
        service.reaches("silent_entities", 1)
        assert service.samples("worst_incident_peak_ratio", entity="a", kind="silence")
    service.until(lambda: silences() == {"a": 1, "b": 1, "c": 1})
    with reporting("abc", 33_000):
        service.reaches("silent_entities", 0)
        assert service.metric("alerts_total", kind="silence") == 3


def test_a_lasting_shift_is_one_incident_that_retraining_on_the_topic_ends(pipeline, kafka, start, tmp_path):
    def shifted(steps, seed):
        events = readings(steps, seed)
        return [event | {"heat": event["heat"] + 15 * (event["device"] == "a")} for event in events]

    folder = shutil.copytree(pipeline.model, tmp_path / "model")
    service = pipeline.run(model=folder).ready()
    pipeline.send(readings(range(2000, 2100), seed=1), key="device")
    service.until(pipeline.is_committed)
    since = datetime.now(UTC).isoformat()
    pipeline.send(shifted(range(2100, 4100), seed=2), key="device")
    service.until(pipeline.is_committed)
    of_a = [
        alert for alert in pipeline.alerts() if alert["entity"] == "a" and alert["source"]["offset"] >= 300
    ]
    assert len(of_a) > 1900 and len({alert["incident"]["id"] for alert in of_a}) == 1
    service.until(lambda: service.metric("field_drift", field="heat") > 1)
    assert service.metric("field_drift", field="flow") < 0.5

    committed = kafka.committed(pipeline.group)
    options = {"model": folder, "brokers": kafka.address, "since": since, "accept_shift": True}
    start("train", f"kafka:{pipeline.topic}", **ROLES, **options).succeeds()
    service.reaches("model_reloads_total", 1)
    assert kafka.committed(pipeline.group) == committed
    pipeline.send(shifted(range(4100, 4600), seed=3), key="device")
    service.until(pipeline.is_committed)
    assert sum(alert["source"]["offset"] >= committed[0] for alert in pipeline.alerts()) < 30
    incident = of_a[0]["incident"]["id"]
    service.until(lambda: not service.samples("worst_incident_peak_ratio", incident=incident))
    assert service.metric("rebalances_total") == 1
