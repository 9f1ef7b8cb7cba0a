"""What a release stored must open, whole, in every later one. The files beside this are never rewritten.

Each folder holds a model of simulated events, a checkpoint, the events that followed it and their scores.
"""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import trainer
from stream_detector import Detector, load

HERE = Path(__file__).parent


@pytest.mark.parametrize("kind", ["records", "transactions", "sensors"])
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


def test_format_1_still_recommends():
    folder = HERE / "1" / "transactions"
    stored = pl.read_csv(folder / "recommended.csv")
    found = trainer.recommend(folder / "model", stored["entity"].unique().to_list(), top=stored.height)
    assert found["item"].to_list() == stored["item"].to_list()
