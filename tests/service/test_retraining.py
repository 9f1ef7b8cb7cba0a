"""Retraining and dry runs on a topic. The commands run in this process, to load torch once."""

import json
import shutil

import numpy as np
import pytest

from stream_detector import Detector, load
from stream_detector.cli.main import main
from tests.support.payments import encoded
from tests.support.processes import flags

ROLES = {"id": "id", "entity": "device", "time": "time"}
FAULT = range(2000, 2600, 2)
"""Half of device a's readings from one stretch of the topic."""


def readings(count, seed, faulty=()):
    noise = np.random.default_rng(seed).normal(size=(count, 2)).round(3).tolist()
    return [
        {
            "id": f"r{seed}-{row}",
            "device": "ab"[row % 2],
            "time": 1_700_000_000 + 10 * row,
            "heat": 60 + heat + 15 * (row in faulty),
            "flow": 20 + flow,
        }
        for row, (heat, flow) in enumerate(noise)
    ]


@pytest.fixture(scope="module")
def first_model(tmp_path_factory):
    from trainer import train

    folder = tmp_path_factory.mktemp("retraining") / "model"
    train(readings(4000, seed=0), folder, **ROLES)
    return folder


@pytest.fixture
def folder(first_model, tmp_path):
    return shutil.copytree(first_model, tmp_path / "model")


@pytest.fixture
def on_a_topic(kafka, folder, capsys):
    """Runs a command on a new topic of these events, and gives its exit status and all that it printed."""

    def run(command, events, **options):
        kafka.send(topic := kafka.topic(), encoded(events))
        status = main(
            [command, f"kafka:{topic}", *flags({"brokers": kafka.address, "model": folder} | options)]
        )
        return status, "".join(capsys.readouterr())

    return run


def flags_the_fault(folder):
    return Detector(load(folder)).score(readings(200, seed=9, faulty=range(200))).flagged.mean() > 0.9


def test_an_ongoing_fault_is_learned_only_when_the_shift_is_accepted(on_a_topic, folder):
    events, previous = readings(4000, seed=1, faulty=FAULT), load(folder).id
    status, printed = on_a_topic("train", events)
    assert status == 0 and "in lasting incidents" in printed and flags_the_fault(folder)
    assert f"Of the same 4,000 events, the old model {previous} flags 30" in printed
    assert load(folder).id != previous

    status, printed = on_a_topic("train", events, **ROLES, accept_shift=True)
    assert status == 0 and "Left out" not in printed and not flags_the_fault(folder)


def test_events_that_people_judged_anomalous_are_left_out(on_a_topic, folder, tmp_path):
    events = readings(4000, seed=1, faulty=FAULT)
    (ids := tmp_path / "ids.txt").write_text("\n".join(events[row]["id"] for row in FAULT))
    status, printed = on_a_topic("train", events, **ROLES, accept_shift=True, anomalous_ids=ids)
    assert status == 0 and f"Left out {len(FAULT)} judged anomalous" in printed and flags_the_fault(folder)


def test_a_model_that_fails_its_checks_is_not_published(on_a_topic, folder):
    events, before = readings(8000, seed=1), sorted(folder.rglob("*"))
    for event in events[4400:]:  # the producer changed its units
        event["heat"], event["flow"] = 1000 * event["heat"], 1000 * event["flow"]
    status, printed = on_a_topic("train", events, **ROLES, accept_shift=True)
    assert status == 1 and "was not published" in printed
    assert sorted(folder.rglob("*")) == before


def test_a_backtest_on_a_topic_commits_and_publishes_nothing(on_a_topic, kafka):
    def footprint():
        return {group["group_id"] for group in kafka.admin.list_groups()}, set(kafka.admin.list_topics())

    events = [event | {"bad": row in FAULT} for row, event in enumerate(readings(4000, 1, FAULT))]
    groups, topics = footprint()
    status, printed = on_a_topic("evaluate", events, label="bad", json=True)
    result = json.loads(printed)
    assert (status, result["events"], result["anomalies"]) == (0, 4000, len(FAULT)) and result["auroc"] > 0.99
    groups_now, topics_now = footprint()
    assert groups_now <= groups and len(topics_now - topics) == 1
