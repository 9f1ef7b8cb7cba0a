"""A redacted card number that its events repeat all over, from training to every output."""

import json

import numpy as np
import polars as pl
import pytest

import trainer
from stream_detector import Detector, UserError, load
from stream_detector.events.source import open_source
from stream_detector.settings.detection import DetectionSettings
from stream_detector.settings.options import TrainingOptions
from trainer.history.inference import infer

KEY = "a long random key"
PREFIX = "41111111"


def change(number, random):
    card = f"{PREFIX}{random.integers(20):08}"
    return {
        "id": f"{card}-{number}",
        "@key": card,
        "time": 1_800_000_000 + 600 * number,
        "before": {"card": card, "account": int(card)},
        "after": {"card": card, "amount": round(random.lognormal(3, 0.3), 2)},
        "memo": f"paid by {card}" if number % 3 else "in cash",
        "seen": [card],
        "limits": {card: 500},
    }


@pytest.fixture(scope="module")
def history():
    random = np.random.default_rng(0)
    return [change(number, random) for number in range(600)]


@pytest.fixture(scope="module")
def live():
    random = np.random.default_rng(1)
    events = [change(number, random) for number in range(600, 700)]
    events[-1]["after"]["amount"] = 1e6
    return events


@pytest.fixture(scope="module")
def folder(history, tmp_path_factory):
    """The redacted field is not even learned."""
    folder = tmp_path_factory.mktemp("model")
    roles = {"kind": "transactions", "id": "id", "entity": "@key", "time": "time", "ignore": "after.card"}
    trainer.train(history, folder, **roles, layers=[8], redact="after.card", redact_key=KEY)
    return folder


def detector_of(model, *redact):
    return Detector(model, DetectionSettings(redact=list(redact), redact_key=KEY))


def test_the_value_is_in_nothing_that_is_stored_or_shown(folder, live, tmp_path):
    detector = detector_of(load(folder))
    verdicts = detector.score(live)
    trainer.write_report(live, folder, tmp_path / "report.html", redact_key=KEY)
    outputs = {
        "alerts": "".join(alert.model_dump_json() for alert in verdicts.alerts()).encode(),
        "scores": verdicts.table().write_csv().encode(),
        "checkpoint": detector.checkpoint(0),
        "report": (tmp_path / "report.html").read_bytes(),
    } | {path.name: path.read_bytes() for path in folder.rglob("*.*")}
    assert [name for name, output in outputs.items() if PREFIX.encode() in output] == []

    alert = verdicts.alerts()[-1]
    assert verdicts.flagged[-1] and verdicts.flagged.sum() <= 3
    assert alert.entity == alert.event["after"]["card"] == alert.event["before"]["account"]
    assert (alert.event_id, alert.event["after"]["amount"]) == (alert.event["id"], 1e6)


def test_a_measured_number_that_holds_the_value_is_hidden_in_its_reason(folder, live):
    event = json.loads(json.dumps(live[0]))
    event["after"]["amount"] = int(event["after"]["card"])
    verdicts = detector_of(load(folder)).score([event])
    [alert] = verdicts.alerts()
    assert alert.reasons[0].field == "after.amount" and PREFIX not in alert.model_dump_json()


def test_a_model_that_learned_a_copy_in_the_clear_scores_as_before(history, live, tmp_path):
    roles = {"kind": "transactions", "id": "id", "entity": "@key", "time": "time"}
    model = trainer.train(history, tmp_path, **roles, ignore=["after.card", "limits"], layers=[8]).model
    verdicts = detector_of(model, "after.card").score(live)
    np.testing.assert_array_equal(verdicts.scores, Detector(model).score(live).scores)
    assert PREFIX not in verdicts.alerts()[-1].model_dump_json()


@pytest.mark.parametrize(
    ("typed", "meant"), [("meom", "memo"), ("account", "before.account"), ("sen", "seen")]
)
def test_a_later_redact_that_is_nearly_a_known_field_is_an_error(typed, meant, folder):
    with pytest.raises(UserError, match=f"did you mean '{meant}'"):
        detector_of(load(folder), typed)


@pytest.mark.parametrize("field", ["cvv", "memo_two", "seen.pan"])
def test_a_later_redact_may_name_a_field_that_history_lacked(field, folder, live):
    event = live[-1] | {field: "a new secret"}
    [alert] = detector_of(load(folder), field).score([event]).alerts()
    assert "a new secret" not in alert.model_dump_json()


def test_retraining_goes_on_redacting_a_field_that_its_history_lacks(tmp_path):
    history = pl.DataFrame({"amount": np.random.default_rng(0).normal(size=300)})
    trainer.train(
        history.with_columns(note=pl.lit("a")), tmp_path, ignore="note", redact="note", redact_key=KEY
    )
    assert trainer.train(history, tmp_path, redact_key=KEY).model.redaction.fields == ["note"]


def inferred(events, redact, **arguments):
    options = TrainingOptions(redact=redact)
    sample = pl.concat(open_source(events).frames(), how="diagonal_relaxed")
    return infer(sample, options, options, **arguments)


@pytest.mark.parametrize(
    ("typed", "cure"),
    [
        ("after.crad", "did you mean 'after.card'"),
        ("card", "did you mean 'before.card', 'after.card'"),
        ("afetr", "did you mean 'after'"),
        ("after.card.number", "did you mean 'after.card'"),
        ("pan", "its fields are 'id'"),
    ],
)
def test_training_refuses_to_redact_a_field_that_history_lacks(typed, cure, history):
    with pytest.raises(UserError, match=f"--redact names '{typed}'.*{cure}") as refusal:
        inferred(history, ["before.card", typed])
    assert PREFIX not in str(refusal.value)


def test_an_object_a_list_and_an_inherited_field_can_be_redacted(history):
    found = inferred(history, ["Before", "seen.pan", "limits", "cvv"], redacted_before=["cvv"])
    assert found.schema.redacted == ("before.card", "before.account")
    assert PREFIX not in repr(found)


def test_a_number_that_copies_a_redacted_one_is_not_measured():
    salaries, noise = np.random.default_rng(0).integers(30_000, 90_000, (2, 300))
    table = pl.DataFrame({"old": np.where(noise % 10, salaries, noise), "new": salaries, "bonus": noise})
    assert inferred(table, "new").schema.fields == {"old": "category", "new": "category", "bonus": "number"}


def test_a_copy_of_short_values_must_be_named_but_a_chance_match_need_not():
    random = np.random.default_rng(0)
    codes = random.integers(100, 1000, 300)
    table = pl.DataFrame({"cvv": codes, "retyped": codes, "vip": random.random(300) < 0.005, "late": False})
    with pytest.raises(UserError, match=r"'retyped' repeats the redacted 'cvv'.*--redact it too"):
        inferred(table, "cvv")
    assert inferred(table, ["cvv", "retyped", "vip"]).schema.fields["late"] == "boolean"
