from datetime import timedelta

import numpy as np
import polars as pl
import pytest

import trainer
from stream_detector import Detector
from stream_detector.simulation.events import simulate
from tests.support.payments import ROLES
from tests.transactions.town import (
    CARDS,
    DAYS,
    LAVISH,
    MODEST,
    NOON,
    judged,
    payment,
    payments,
    reasons,
    shop,
)

DAY = timedelta(days=1)


def test_an_amount_is_judged_by_the_habit_that_shipped_for_its_card(model):
    verdicts = judged(model, [payment(MODEST, amount=400), payment(LAVISH, amount=400)])
    assert verdicts.flagged.tolist() == [True, False]
    (reason,) = reasons(verdicts)
    assert (reason.field, reason.observed, reason.expected) == ("amount", 400, pytest.approx(20, rel=0.1))
    assert reason.text == f"amount 400, usually {reason.expected:.4g} for this card"


@pytest.mark.parametrize("extreme", [5000, 1e30, -1e30])
def test_one_extreme_amount_barely_moves_a_habit(model, extreme):
    later = [payment(MODEST, NOON + DAY), payment(MODEST, NOON + 2 * DAY, amount=100)]
    calm, shaken = (judged(model, [payment(MODEST, amount=first), *later]) for first in (20, extreme))
    assert shaken.flagged.tolist() == [True, False, True]
    assert shaken.scores[2] == pytest.approx(calm.scores[2], rel=0.1)


def test_a_lasting_change_becomes_the_habit(model):
    flagged = judged(model, [payment(MODEST, NOON + day * DAY, amount=100) for day in range(150)]).flagged
    assert flagged[:5].all()
    assert not flagged[-30:].any()


def test_a_burst_of_ordinary_payments_is_flagged_for_its_pace(model):
    burst = [payment(MODEST, NOON + timedelta(seconds=3 * at)) for at in range(20)]
    verdicts = judged(model, [*burst, payment(MODEST, NOON + timedelta(hours=6))])
    assert not verdicts.flagged[:2].any()
    assert verdicts.flagged[6:20].all()
    assert not verdicts.flagged[20]
    assert reasons(verdicts)[-1].text == "time: 20 events in a minute, usually 2 a day"


def test_being_new_is_no_alert(model):
    random = np.random.default_rng(1)
    events = [
        payment(card, NOON + day * DAY, shop=shop(card, day))
        for day in range(2)
        for card in range(CARDS, CARDS + 1000)
    ]
    for event in events:
        event["amount"] *= random.lognormal(0, 0.25)
    events[7]["amount"] = 100 * np.mean([event["amount"] for event in events])
    verdicts = judged(model, events)
    assert verdicts.flagged[7]
    assert verdicts.flagged.sum() <= 4
    assert verdicts.scores[7] > 3 * np.delete(verdicts.scores, 7).max()
    assert reasons(verdicts)[0].text.endswith("for a new card")


def test_a_value_that_others_use_can_be_new_for_this_card(model):
    usual, new = (
        judged(model, [payment(MODEST, shop=name)]) for name in (shop(MODEST, 1), shop(MODEST + 1, 1))
    )
    assert new.scores[0] > usual.scores[0]
    assert new.explanation.reasons()[0][0].text == f"shop {shop(MODEST + 1, 1)} is new for this card"


def test_new_values_count_for_more_in_quick_succession(model):
    def last_score(gap):
        return judged(model, [payment(MODEST, NOON + at * gap, shop=shop(2, at)) for at in range(2)]).scores[
            1
        ]

    assert last_score(timedelta(hours=2)) > 1.1 * last_score(3 * DAY)


def test_a_method_that_everyone_takes_up_is_no_lasting_storm(model):
    events = payments(DAYS, 15, seed=1).with_columns(pl.col("method").replace("swipe", "chip"))
    flagged = judged(model, events).flagged
    assert flagged[:50].mean() > 0.5
    assert flagged[-3000:].mean() < 0.004


def test_batch_size_changes_no_feature_and_no_flag(model):
    events = payments(DAYS, 1, seed=2).head(150)
    events = events.with_columns(card=events["card"].str.head(6))  # so that a card recurs within a batch

    def outcome(size):
        detector = Detector(model)
        batches = [detector.score(batch) for batch in events.iter_slices(size)]
        features = np.vstack([np.hstack(batch.explanation.encoded) for batch in batches])
        return features, pl.concat(batch.table() for batch in batches)

    features, table = outcome(10_000)
    assert table["flagged"].any()
    for size in (1, 7):
        other_features, other = outcome(size)
        assert np.array_equal(other_features, features)
        assert other["score"].to_numpy() == pytest.approx(table["score"].to_numpy(), rel=1e-4)
        assert other["flagged"].equals(table["flagged"])


def test_the_alert_rate_holds_on_fresh_simulated_payments(tmp_path):
    model = trainer.train(simulate("transactions", 60_000), tmp_path, **ROLES).model
    assert 0.0004 < judged(model, simulate("transactions", 60_000, seed=2)).flagged.mean() < 0.002
    events = simulate("transactions", 20_000, anomalies=0.01, seed=3)
    assert judged(model, events).flagged[events["is_anomaly"]].mean() > 0.85
