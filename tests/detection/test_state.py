from dataclasses import replace
from itertools import pairwise

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from stream_detector import DetectionSettings, Detector, UserError, load
from stream_detector.detection.checkpoint import UnusableCheckpoint, model_of
from stream_detector.events.in_memory import InMemoryReader
from stream_detector.simulation.events import simulate
from tests.support import records
from tests.support.payments import ROLES, train_on_payments

ROUNDING = 1e-4
"""BLAS rounds a row by its place in the batch."""


@pytest.fixture(scope="module")
def payments():
    """Amounts creep up, so that the threshold moves too."""
    table = simulate("transactions", 10_000, anomalies=0.02, seed=5, entities=60)
    return table.with_columns(pl.col("amount") * pl.Series(np.linspace(1, 2, table.height)))


def outcome(verdicts):
    return [
        (alert.id, alert.incident.id, alert.incident.count, alert.reasons[0].field)
        for alert in verdicts.alerts()
    ]


@pytest.mark.parametrize(("size", "rows"), [(1, 300), (7, 2000), (10_000, 10_000)])
def test_batch_size_changes_no_score(payments_model, payments, size, rows):
    whole = Detector(load(payments_model)).score(payments).table()[:rows]
    detector = Detector(load(payments_model))
    parts = pl.concat(detector.score(part).table() for part in payments[:rows].iter_slices(size))
    assert_frame_equal(parts, whole, rel_tol=ROUNDING)
    assert whole["flagged"].any()


@settings(max_examples=10, derandomize=True, deadline=None, database=None)
@given(cuts=st.lists(st.integers(0, 10_000), max_size=4), capacity=st.sampled_from([7, 1000]))
def test_a_checkpoint_at_any_point_changes_nothing(payments_model, payments, cuts, capacity):
    model, capped = load(payments_model), DetectionSettings(max_entities=capacity)
    events = payments[:3000] if capacity == 7 else payments
    whole = Detector(model, capped).score(events)
    scores, thresholds, alerts, state = [], [], [], None
    edges = [0, *sorted(cuts), events.height]
    for start, stop in pairwise(edges):
        detector = Detector(model, capped)
        if state:
            detector.restore(0, state)
        verdicts = detector.detect(InMemoryReader(model.schema).read(events[start:stop], start))
        scores, thresholds = [*scores, *verdicts.scores], [*thresholds, *verdicts.thresholds]
        alerts, state = alerts + outcome(verdicts), detector.checkpoint(0)
    np.testing.assert_allclose([scores, thresholds], [whole.scores, whole.thresholds], ROUNDING)
    assert alerts == outcome(whole)


def test_partitions_in_one_batch_do_not_touch_each_other(payments_model, payments):
    model = load(payments_model)
    twice = InMemoryReader(model.schema).read(pl.concat([payments, payments]))
    verdicts = Detector(model).detect(replace(twice, partitions=np.repeat([3, 5], payments.height)))
    alone = Detector(model).score(payments)
    np.testing.assert_allclose(verdicts.scores, np.tile(alone.scores, 2), ROUNDING)
    np.testing.assert_allclose(verdicts.thresholds, np.tile(alone.thresholds, 2), ROUNDING)


def test_a_damaged_checkpoint_is_refused(payments_model, payments):
    detector = Detector(load(payments_model))
    detector.score(payments[:100])
    state = detector.checkpoint(0)
    assert model_of(state) == detector.model.id
    for damaged in b"", state[:5], state[:100], state[:-1], state.replace(b'"format":"2"', b'"format":"9"'):
        with pytest.raises(UnusableCheckpoint):
            detector.restore(0, damaged)


def test_a_new_model_keeps_the_entity_state_that_fits(payments_model, payments, tmp_path):
    detector = Detector(load(payments_model))
    detector.score(payments)
    detector.switch(load(train_on_payments(tmp_path / "same fields", seed=1)))
    assert detector.health().partitions[0].entities == 60
    detector.switch(load(train_on_payments(tmp_path / "other entity", entity=["merchant"])))
    assert detector.health().partitions[0].entities == 0


def test_redacted_fields_appear_nowhere(payments, tmp_path):
    secret = {"redact": ["card", "country"], "redact_key": "a long random key"}
    model = load(train_on_payments(tmp_path, **secret))
    detector = Detector(model, DetectionSettings(redact_key=secret["redact_key"]))
    alerts = "".join(alert.model_dump_json() for alert in detector.score(payments).alerts())
    stored = b"".join(path.read_bytes() for path in tmp_path.rglob("*.*")) + detector.checkpoint(0)
    for text in "card-", '"US"', secret["redact_key"]:
        assert alerts and text not in alerts and text.encode() not in stored

    with pytest.raises(UserError, match="needs a key"):
        Detector(model)
    with pytest.raises(UserError, match="another redact_key"):
        Detector(model, DetectionSettings(redact_key="wrong"))


def test_a_field_learned_in_the_clear_cannot_be_redacted_later(payments):
    model = records.model_of(payments[:500], **ROLES)
    with pytest.raises(UserError, match="in the clear"):
        Detector(model, DetectionSettings(redact=["card"], redact_key="key"))
