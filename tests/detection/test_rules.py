import pytest

from stream_detector import UserError
from tests.support.records import judged


def flagged(model, events, **rules):
    return judged(model, events, rules=rules).flagged.tolist()


def test_a_direction_dismisses_the_other_one(orders_model, order):
    events = [order | {"tip": 50}, order | {"tip": -50}]
    assert flagged(orders_model, events) == [True, True]
    assert flagged(orders_model, events, tip={"direction": "above"}) == [True, False]
    assert flagged(orders_model, events, tip={"direction": "below"}) == [False, True]


def test_a_smallest_deviation_dismisses_smaller_ones(orders_model, order):
    events = [order | {"tip": 25}, order | {"tip": 50}]
    assert flagged(orders_model, events, tip={"min_deviation": 30}) == [False, True]


def test_a_dismissed_field_does_not_hide_another(orders_model, order):
    event = order | {"tip": -5000, "tax": 40}
    (alert,) = judged(orders_model, [event], rules={"tip": {"direction": "above"}}).alerts()
    assert alert.reasons[0].field == "tax" and "tip" not in [reason.field for reason in alert.reasons]


def test_a_rule_for_an_unknown_field_is_refused(orders_model, order):
    with pytest.raises(UserError, match="'tips'"):
        flagged(orders_model, [order], tips={"direction": "above"})
