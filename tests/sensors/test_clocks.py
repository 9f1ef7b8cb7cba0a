"""Times as devices send them, and batches as Kafka gives them."""

import numpy as np
import polars as pl
import pytest

from stream_detector import Detector
from tests.sensors.fleet import PUMPS, raised, replaced, rows_of
from tests.support.records import judged

INSTANT = pl.col("time").str.to_datetime(time_zone="UTC")


@pytest.mark.parametrize(
    "spelling",
    [
        INSTANT.dt.convert_time_zone("Asia/Kolkata").dt.to_string("%Y-%m-%dT%H:%M:%S%:z"),
        INSTANT.dt.epoch("s"),
        INSTANT.dt.epoch("ms"),
    ],
    ids=["offset", "seconds", "milliseconds"],
)
def test_an_instant_scores_the_same_however_it_is_spelt(fleet_model, live, spelling):
    respelt = judged(fleet_model, live.with_columns(spelling))
    np.testing.assert_array_equal(respelt.scores, judged(fleet_model, live).scores)


@pytest.mark.parametrize(
    "time", ["2026-01-05T00:00:00Z", "1999-01-01T00:00:00Z", "2090-01-01T12:00:00Z", None]
)
def test_a_wrong_clock_is_scored_soon_passes_and_harms_no_other_device(fleet_model, live, time):
    usual = judged(fleet_model, live)
    upset = judged(fleet_model, replaced(live, "time", rows_of(3, [100]), time))
    others = np.arange(live.height) % PUMPS != 3
    assert np.isfinite(upset.scores).all()
    np.testing.assert_array_equal(upset.scores[others], usual.scores[others])
    assert upset.flagged[rows_of(3, range(103, 300))].sum() <= 2


def test_duplicates_are_not_a_stuck_sensor(fleet_model, live):
    verdicts = judged(fleet_model, live[np.arange(2000).repeat(5)])
    assert np.isfinite(verdicts.scores).all() and verdicts.flagged.mean() < 0.003


@pytest.mark.parametrize("size", [1, 7])
def test_batch_size_changes_no_flag_and_no_bit_of_state(fleet_model, live, size):
    events = raised(live[:420], "flow", rows_of(3, range(8, 16)), 15)
    events = replaced(replaced(events, "device", [50, 90, 91], "new"), "current", [30, 143], None)
    at_once, in_parts = Detector(fleet_model), Detector(fleet_model)
    whole, parts = at_once.score(events), [in_parts.score(part) for part in events.iter_slices(size)]

    np.testing.assert_allclose(np.concatenate([part.scores for part in parts]), whole.scores, rtol=1e-4)
    assert whole.flagged.any() and (np.concatenate([part.flagged for part in parts]) == whole.flagged).all()
    for name in ("inputs", "surprises"):
        derived = np.concatenate([getattr(part.explanation.encoded, name) for part in parts])
        np.testing.assert_array_equal(derived, getattr(whole.explanation.encoded, name))


def test_a_restored_detector_scores_as_if_nothing_happened(fleet_model, live):
    first, second = Detector(fleet_model), Detector(fleet_model)
    first.score(live[:3000])
    second.restore(0, first.checkpoint(0))
    np.testing.assert_array_equal(second.score(live[3000:]).scores, first.score(live[3000:]).scores)


def test_a_retired_sensor_leaves_the_open_incidents(fleet_model, live):
    detector = Detector(fleet_model)
    detector.score(live[:400])

    def silent_at(now):
        detector.silences(0, now)
        return sum(incident.kind == "silence" for incident in detector.health().incidents)

    assert [silent_at(now) for now in (0, 3600, 2 * 86_400)] == [0, PUMPS, 0]


def test_a_series_takes_at_most_1_5_kb_with_its_share_of_the_devices_state(fleet_model, live):
    detector = Detector(fleet_model)
    empty = len(detector.checkpoint(0))
    detector.score(live[:1000])
    assert (len(detector.checkpoint(0)) - empty) / (PUMPS * 5) <= 1536
