import numpy as np
import polars as pl
import pytest

from stream_detector import Detector
from stream_detector.simulation.events import simulate
from tests.support.payments import ROLES
from tests.support.records import FIELDS, gaussian, judged, model_of, shifted, summary_of

EVENTS = 200_000
TARGET = 0.001


def log_normal(rows, seed):
    return pl.DataFrame(np.random.default_rng(seed).lognormal(size=(rows, 4)))


def heavy_tailed(rows, seed):
    return pl.DataFrame(np.random.default_rng(seed).standard_t(3, size=(rows, 6)))


def with_categories(rows, seed):
    random = np.random.default_rng(seed + 1000)
    towns = pl.Series(np.minimum(random.zipf(1.8, rows), 60)).cast(pl.String) + "-town"
    return gaussian(rows, seed).with_columns(town=towns, web=pl.Series(random.random(rows) < 0.1))


def one_field(rows, seed, noise=1.0):
    return gaussian(rows, seed, noise).select("c")


def only_categories(rows, seed):
    return with_categories(rows, seed).select("town", "web")


@pytest.mark.parametrize("draw", [gaussian, log_normal, heavy_tailed, with_categories, one_field])
def test_fresh_normal_events_are_flagged_at_the_target_rate(draw):
    model, events = model_of(draw(EVENTS, seed=0)), draw(EVENTS, seed=1)
    for target, least, most in [(0.01, 0.5, 2), (0.001, 0.5, 2), (0.0001, 0, 3)]:
        assert least <= judged(model, events, alert_rate=target).flagged.mean() / target <= most


def test_events_of_few_distinct_values_stay_under_the_target_rate():
    model = model_of(only_categories(20_000, seed=0))
    assert judged(model, only_categories(50_000, seed=1)).flagged.mean() < 2 * TARGET
    assert judged(model, [{"town": "atlantis", "web": False}]).flagged.all()


@pytest.mark.parametrize("target", [0.01, 0.001])
def test_it_follows_noise_that_grows_by_half(model, target):
    verdicts = judged(model, gaussian(EVENTS, seed=2, noise=np.linspace(1, 1.5, EVENTS)), alert_rate=target)
    assert verdicts.flagged.mean() < 2 * target
    assert verdicts.thresholds[-1] > 1.3 * verdicts.thresholds[0]


def test_it_follows_growing_noise_in_a_single_field():
    events = one_field(EVENTS, seed=2, noise=np.linspace(1, 1.5, EVENTS))
    assert judged(model_of(one_field(50_000, seed=0)), events).flagged.mean() < 2 * TARGET


def test_frequent_anomalies_do_not_raise_it(model):
    anomalous = np.random.default_rng(3).random(EVENTS) < 0.03
    flagged = judged(model, shifted(gaussian(EVENTS, seed=3), "c", 80 * anomalous)).flagged
    assert flagged[anomalous].mean() >= 0.95
    assert flagged[~anomalous].mean() < 2 * TARGET


def test_a_long_burst_stays_flagged_and_so_does_the_next_anomaly(model):
    anomalous = np.repeat([False, True, False, True], [5000, 30_000, 500, 1])
    flagged = judged(model, shifted(gaussian(len(anomalous), seed=4), "c", 120 * anomalous)).flagged
    assert flagged[anomalous].all()
    assert flagged[-501:-1].sum() <= 3


def test_it_stops_following_a_creeping_field(model):
    detector = Detector(model)
    verdicts = detector.score(shifted(gaussian(EVENTS, seed=5), "c", np.linspace(0, 150, EVENTS)))
    assert verdicts.flagged[-EVENTS // 10 :].mean() > 0.99
    health = detector.health()
    assert health.partitions[0].threshold_at_limit
    assert health.fields[0].field == "c" and health.fields[0].drift > 10


def test_an_idle_spell_causes_no_storm_when_it_ends(model):
    idle = gaussian(20_000, seed=6, noise=0)
    flagged = judged(model, pl.concat([idle, gaussian(20_000, seed=6)])).flagged
    assert flagged[20_000:].mean() < 3 * TARGET


def test_a_short_history_gives_a_cautious_threshold_and_says_so():
    summary = summary_of(gaussian(300, seed=7), alert_rate=0.0001)
    assert "supports alert rates down to about" in summary.caution
    assert judged(summary.model, gaussian(100_000, seed=8)).flagged.mean() < 0.0003
    assert judged(summary.model, shifted(gaussian(10, seed=9), "c", 500)).flagged.all()


def test_anomalies_hidden_in_history_are_still_caught():
    hidden = np.random.default_rng(10).random(20_000) < 0.01
    summary = summary_of(shifted(gaussian(20_000, seed=10), "c", 60 * hidden), alert_rate=0.02)
    assert judged(summary.model, shifted(gaussian(500, seed=11), "c", 60)).flagged.mean() >= 0.8
    assert [(hidden[row.row - 1], row.field) for row in summary.strangest] == [(True, "c")] * 5


def test_one_wild_field_among_many_is_flagged_and_named():
    names = [f"field-{number}" for number in range(400)]
    table = pl.DataFrame(np.random.default_rng(12).normal(size=(3000, len(names))), schema=names)
    verdicts = judged(model_of(table[:2990]), shifted(table[2990:], "field-77", 12))
    assert verdicts.table()["top_field"].to_list() == ["field-77"] * 10


def test_the_first_event_has_the_calibrated_threshold(model):
    verdicts = judged(model, [dict.fromkeys(FIELDS, 1000)])
    assert verdicts.thresholds[0] == model.calibration.threshold(TARGET) and verdicts.flagged[0]


@pytest.mark.parametrize(("rows", "seed"), [(50, 0), (50, 1), (100, 0), (100, 1)])
def test_a_short_history_catches_a_field_far_outside_it(rows, seed):
    model = model_of(gaussian(rows, seed), seed=seed)
    assert judged(model, shifted(gaussian(50, seed=20), "c", 150)).flagged.all()
    assert judged(model, gaussian(20_000, seed=21)).flagged.mean() < 2 * TARGET


RARE_CATEGORIES_SCORE_HIGHER = pytest.mark.xfail(
    reason="one amount of 2,800, against at most 344 in history, scores below history's rarest categories"
)


@pytest.mark.parametrize(
    ("seed", "amount"),
    [
        (4, 88_074),
        (5, pl.col("amount") * 500),
        pytest.param(4, pl.col("amount") * 500, marks=RARE_CATEGORIES_SCORE_HIGHER),
    ],
)
def test_a_short_history_of_payments_catches_a_gross_amount(seed, amount):
    payments = simulate("transactions", 2000, anomalies=0, seed=seed)
    model, later = model_of(payments[:1000], seed=seed, **ROLES), payments[1000:]
    gross = np.arange(later.height) % 20 == 0
    events = later.with_columns(amount=pl.when(pl.Series(gross)).then(amount).otherwise("amount"))
    flagged = judged(model, events).flagged
    assert flagged[gross].all()
    assert flagged[~gross].mean() < 10 * TARGET
