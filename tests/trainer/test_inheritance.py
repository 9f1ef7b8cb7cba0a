"""What a retraining takes over from the folder, and which changes it refuses."""

import shutil
from pathlib import Path

import pytest

from stream_detector import DetectionSettings, Detector, UserError, load
from stream_detector.cli.main import main
from stream_detector.model import folder as model_folder
from stream_detector.simulation.events import simulate
from trainer import train

KEY = "a key for tests"
SETTINGS = {
    "kind": "transactions",
    "id": "id",
    "entity": ["card"],
    "time": "time",
    "label": "is_anomaly",
    "ignore": ["anomaly_kind"],
    "time_zone": "Europe/Paris",
    "layers": [8],
    "activation": "tanh",
    "dropout": 0.1,
    "seed": 3,
    "alert_rate": 0.01,
    "redact": ["card"],
    "encoding": "cp1252",
}
EARLIER, LATER = simulate("transactions", 3000, entities=30).iter_slices(1500)
RELEASED = Path(__file__).parents[1] / "formats" / "1"


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    train(EARLIER, place := tmp_path_factory.mktemp("inheritance"), **SETTINGS, redact_key=KEY)
    return place


@pytest.fixture
def folder(first, tmp_path):
    return shutil.copytree(first, tmp_path / "model")


def test_every_setting_is_inherited_though_the_topic_has_no_label(folder):
    before = load(folder)
    summary = train(LATER.drop("is_anomaly", "anomaly_kind"), folder, redact_key=KEY)
    now = load(folder)
    assert now.id != before.id and summary.inherited == now.settings == SETTINGS
    assert (now.roles, now.redaction, now.alert_rate) == (before.roles, before.redaction, 0.01)
    assert now.scorer.autoencoder.network.widths[1:-1] == [8]
    alerts = Detector(now, DetectionSettings(redact_key=KEY)).score(LATER.with_columns(amount=1e6)).alerts()
    assert alerts and not {alert.entity for alert in alerts} & set(LATER["card"])


def test_the_command_inherits_how_to_read_and_takes_part_of_the_roles(folder, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("STREAM_DETECTOR_REDACT_KEY", KEY)
    text = LATER.rename({"anomaly_kind": "café"}).write_csv()
    (file := tmp_path / "later.csv").write_bytes(text.encode("cp1252"))
    assert main(["train", str(file), "--model", str(folder), "--kind", "transactions", "--seed", "4"]) == 0
    printed = capsys.readouterr().out
    assert "--redact card" in printed and "café" in printed
    earliest, latest = (time[:19].replace("T", " ") for time in LATER["time"][[0, -1]])
    assert f"History runs from {earliest} to {latest} UTC." in printed
    assert load(folder).settings == SETTINGS | {"seed": 4}


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"kind": "records"}, "another --kind.*--replace"),
        ({"kind": "records", "candidate": True}, "another --kind.*--replace"),
        ({"entity": "merchant"}, "another --entity.*--replace"),
        ({"label": ""}, "another --label.*--replace"),
        ({"redact": "merchant"}, "redacts 'card'.*--replace"),
        ({"redact": []}, "redacts 'card'.*--replace"),
        ({"redact_key": "another"}, "another redact_key.*--replace"),
        ({"redact_key": None}, "redaction needs a key"),
    ],
)
def test_other_roles_or_less_redaction_are_refused(folder, change, cause):
    before = sorted(folder.rglob("*"))
    with pytest.raises(UserError, match=cause):
        train(LATER, folder, **{"redact_key": KEY} | change)
    assert sorted(folder.rglob("*")) == before


def test_replace_changes_only_what_is_named(folder):
    model = train(LATER, folder, kind="records", replace=True, redact_key=KEY).model
    assert (model.roles.kind, model.redaction.fields) == ("records", ["card"])
    model = train(LATER, folder, redact="", replace=True).model
    assert (model.roles.kind, model.redaction) == ("records", None)


def test_redacting_more_needs_no_permission(folder):
    summary = train(LATER, folder, redact=["card", "merchant"], redact_key=KEY)
    assert load(folder).redaction.fields == ["card", "merchant"] and summary.comparison


def test_a_candidate_is_stored_and_passes_its_settings_on_only_where_none_is_current(tmp_path):
    candidate = train(EARLIER, tmp_path, **SETTINGS, redact_key=KEY, candidate=True).model
    assert not model_folder.holds_model(tmp_path) and load(tmp_path, candidate.id).id == candidate.id
    live = train(LATER, tmp_path, redact_key=KEY).model
    assert live.settings == SETTINGS
    train(LATER, tmp_path, redact_key=KEY, seed=9, candidate=True)
    assert load(tmp_path).id == train(LATER, tmp_path, redact_key=KEY).model.id == live.id


def test_damage_does_not_turn_redaction_off(folder):
    next(folder.glob("versions/*/weights.safetensors")).write_text("cut short")
    summary = train(LATER, folder, redact_key=KEY)
    assert "damaged" in summary.why_not_compared and load(folder).settings == SETTINGS
    (folder / "versions" / summary.model.id / "model.json").write_text("{")
    with pytest.raises(UserError, match=r"cannot be inherited.*--replace"):
        train(LATER, folder, redact_key=KEY)


@pytest.mark.parametrize("kind", ["records", "transactions", "sensors"])
def test_a_folder_of_the_first_release_passes_on_its_roles_and_rate(kind, tmp_path):
    folder = shutil.copytree(RELEASED / kind / "model", tmp_path / "model")
    before = load(folder)
    history = [RELEASED / kind / "events.jsonl"] * 3
    now = train(history, folder, replace=True).model  # these few events are no match for its history
    assert (now.roles, now.alert_rate) == (before.roles, before.alert_rate)


def test_a_model_with_no_recorded_settings_passes_on_its_redaction_and_network(first, tmp_path):
    model_folder.publish(tmp_path, load(first).model_copy(update={"settings": None}), {})
    inherited = train(LATER, tmp_path, redact_key=KEY).inherited
    unrecorded = ("dropout", "seed", "encoding")
    assert inherited == {name: value for name, value in SETTINGS.items() if name not in unrecorded}
