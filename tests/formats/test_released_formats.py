"""What a release stored must open, whole, in every later one. The files beside this are never rewritten.

Each folder holds a model of simulated events, a checkpoint, the events that followed it and their scores.
"""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import safetensors.numpy
from safetensors import safe_open

import trainer
from stream_detector import Detector, load
from stream_detector.features.shortening import shortened

HERE = Path(__file__).parent


@pytest.mark.parametrize("kind", ["records", "transactions"])
def test_format_1_goes_on_as_it_would_have(kind):
    folder = HERE / "1" / kind
    detector = Detector(load(folder / "model"))
    detector.restore(0, (folder / "checkpoint.safetensors").read_bytes())
    events = pl.read_ndjson(folder / "events.jsonl")
    verdicts = detector.score(events)

    np.testing.assert_allclose(verdicts.scores, events["stored_score"], rtol=1e-3)
    np.testing.assert_allclose(verdicts.thresholds, events["stored_threshold"], rtol=1e-3)
    counts = [alert.incident.count for alert in verdicts.alerts()]
    assert counts == events["stored_count"].drop_nulls().to_list() and counts[0] > 1
    fresh = Detector(detector.model).score(events)
    assert not np.allclose(fresh.scores / fresh.thresholds, verdicts.scores / verdicts.thresholds)


def test_format_1_sensors_keep_their_devices_and_incidents_and_catch_what_they_did():
    """Their scorer has been replaced, so the scores differ."""
    folder = HERE / "1" / "sensors"
    events = pl.read_ndjson(folder / "events.jsonl")
    detector = Detector(load(folder / "model"))
    detector.restore(0, (folder / "checkpoint.safetensors").read_bytes())
    assert detector.health().partitions[0].entities == events["device"].n_unique()
    verdicts = detector.score(events)

    before = (events["stored_score"] > events["stored_threshold"]).to_numpy()
    fault = (events["flow"] > 10_000).to_numpy()
    assert before[fault].all() and verdicts.flagged[fault].all()
    # The later flows are a little noisy. Format 1 flagged nearly all of them, as the trail of the fault.
    assert verdicts.flagged[~fault].sum() < before[~fault].sum() / 2
    assert (verdicts.scores < 2 * verdicts.thresholds)[~fault].all()
    assert verdicts.alerts()[0].incident.count == events["stored_count"].drop_nulls()[0] > 1

    successor = Detector(detector.model)
    successor.restore(0, detector.checkpoint(0))
    assert successor.score(events).scores.tolist() == detector.score(events).scores.tolist()


def test_format_1_sensors_are_still_missed_when_silent():
    folder = HERE / "1" / "sensors"
    detector = Detector(load(folder / "model"))
    detector.restore(0, (folder / "checkpoint.safetensors").read_bytes())
    detector.silences(0, 2e9)
    silent = {alert.entity for alert in detector.silences(0, 2e9 + 7200)}
    assert silent == set(pl.read_ndjson(folder / "events.jsonl")["device"])


def test_a_long_name_in_a_format_1_checkpoint_is_shortened():
    folder, name = HERE / "1" / "transactions", "é" * 100_000
    with safe_open(folder / "checkpoint.safetensors", "numpy") as file:
        tensors, header = {key: file.get_tensor(key) for key in file.keys()}, file.metadata()  # noqa: SIM118
    stored = json.loads(tensors["json"].tobytes())
    stored["incidents"] = [incident | {"name": name} for incident in stored["incidents"]]
    tensors["json"] = np.frombuffer(json.dumps(stored).encode(), np.uint8)
    detector = Detector(load(folder / "model"))
    detector.restore(0, safetensors.numpy.save(tensors, header))
    assert {incident.entity for incident in detector.health().incidents} == {shortened(name)}


def test_format_1_still_recommends():
    folder = HERE / "1" / "transactions"
    stored = pl.read_csv(folder / "recommended.csv")
    found = trainer.recommend(folder / "model", stored["entity"].unique().to_list(), top=stored.height)
    assert found["item"].to_list() == stored["item"].to_list()
