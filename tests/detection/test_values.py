import json
import math

import numpy as np
import polars as pl
import pytest

from stream_detector import Detector
from tests.support.records import judged, summary_of


def only_alert(model, event, **settings):
    (alert,) = judged(model, [event], **settings).alerts()
    return alert


def test_an_ordinary_event_is_not_flagged(orders_model, order):
    verdicts = judged(orders_model, [order])
    assert 0 < verdicts.scores[0] < verdicts.thresholds[0] and not verdicts.alerts()


def test_a_constant_that_changes_scores_by_how_far(orders_model, order):
    slightly, wildly = judged(orders_model, [order | {"version": 3}, order | {"version": 3000}]).alerts()
    assert slightly.score < wildly.score < math.inf
    for alert in slightly, wildly:
        assert (alert.reasons[0].field, alert.reasons[0].expected) == ("version", pytest.approx(2))


def test_a_missing_number_is_unusual_only_if_history_never_lacked_it(orders_model, order):
    absent = {field: value for field, value in order.items() if field != "tax"}
    verdicts = judged(orders_model, [order | {"tax": None}, absent, order | {"tip": None}])
    assert verdicts.flagged.tolist() == [True, True, False]
    assert [alert.reasons[0].text for alert in verdicts.alerts()] == ["tax is missing"] * 2


def test_a_number_in_quotes_is_that_number(orders_model, order):
    scores = judged(orders_model, [order | {"price": "22.5"}, order | {"price": 22.5}]).scores
    assert scores[0] == pytest.approx(scores[1], rel=1e-5)


@pytest.mark.parametrize("value", ["abc", math.nan, math.inf, 1e308, -1e308])
def test_a_wild_number_is_flagged_or_rejected_and_leaves_no_trace(orders_model, order, value):
    detector = Detector(orders_model)
    verdicts = detector.score([order | {"price": value}] * 1500 + [order])
    first, last = verdicts.table().row(0, named=True), verdicts.table().row(-1, named=True)
    assert first["top_field"] == "price" or first["error"]
    assert last["score"] == pytest.approx(judged(orders_model, [order]).scores[0], rel=1e-4)
    assert not last["flagged"]
    for alert in verdicts.alerts()[:1]:
        assert math.isfinite(json.loads(alert.model_dump_json())["score"])
    assert all(math.isfinite(field.drift) for field in detector.health().fields)


def test_an_unseen_category_is_explained_as_unseen(orders_model, order):
    reason = only_alert(orders_model, order | {"country": "XX"}).reasons[0]
    assert (reason.field, reason.observed, reason.expected) == ("country", "XX", "FR")
    assert "unseen" in reason.text


def test_new_values_cause_no_storm_where_they_were_routine(orders_model, orders):
    events = orders(100_000, seed=1).with_columns(merchant=pl.format("new-{}", pl.int_range(100_000)))
    detector = Detector(orders_model)
    assert detector.score(events).flagged.mean() < 0.003
    assert {field.field: field.unseen for field in detector.health().fields}["merchant"] > 0.9


def test_reasons_give_the_expected_value_in_the_users_units(orders_model, order):
    alert = only_alert(orders_model, order | {"price": 2400})
    reason = alert.reasons[0]
    assert (reason.field, reason.observed) == ("price", 2400)
    assert reason.expected == pytest.approx(20, abs=4) and reason.share > 0.6
    assert sum(reason.share for reason in alert.reasons) <= 1.002
    assert (alert.severity, alert.event_id, alert.entity) == ("critical", "o-1", "north")


@pytest.mark.parametrize("price", [500, 2000, 1e6])
def test_an_extreme_number_is_not_blamed_on_the_fields_that_go_with_it(orders_model, order, price):
    reasons = only_alert(orders_model, order | {"price": price}).reasons
    assert [reason.field for reason in reasons] == ["price"]


def test_values_that_are_ordinary_alone_are_flagged_together(orders_model, order):
    assert only_alert(orders_model, order | {"tax": 40}).reasons[0].field == "tax"
    assert only_alert(orders_model, order | {"size": "large"}).reasons[0].field == "size"


def test_a_renamed_field_is_named_by_alerts_and_health(orders_model, orders):
    for field in "price", "shop", "country":
        detector = Detector(orders_model)
        renamed = orders(500, seed=2).rename({field: "renamed"}).to_dicts()
        assert set(detector.score(renamed).table()["top_field"]) == {field}
        worst = detector.health().fields[0]
        assert worst.field == field and worst.missing > 0.9


def test_key_order_and_unknown_keys_change_nothing(orders_model, order):
    disturbed = dict(reversed(order.items())) | {"extra": {"nested": [1, 2]}}
    assert judged(orders_model, [order]).scores == judged(orders_model, [disturbed]).scores


def test_ids_counters_and_times_are_not_learned(orders):
    history = orders(2000, seed=3).with_columns(
        row=pl.int_range(2000), at=pl.int_range(2000) * 37 + 1_700_000_000
    )
    model = summary_of(history).model
    assert {"order", "row", "at"} <= set(model.training.skipped)
    assert not {"order", "row", "at"} & set(model.columns.fields)


def test_amounts_ids_postcodes_and_labels_are_read_as_people_write_them(tmp_path):
    random = np.random.default_rng(4)
    rows = [
        f"${random.normal(130, 5):.2f},352721324612787695{random.integers(2)},9175{random.integers(3)}.0,"
        + ("Yes" if row < 7 else "No")
        for row in range(3000)
    ]
    (tmp_path / "history.csv").write_text("\n".join(["amount,merchant,zip,fraud", *rows]))
    summary = summary_of(tmp_path / "history.csv", label="fraud")
    assert summary.left_out == {"labelled anomalous": 7}
    known = {"amount": 131.0, "merchant": 3527213246127876951, "zip": "91750"}
    table = judged(summary.model, [known, known | {"merchant": 3527213246127876952}]).table()
    assert table["flagged"].to_list() == [False, True] and table["top_field"][1] == "merchant"
