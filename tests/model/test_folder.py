import json
import shutil

import pytest

from stream_detector import UserError, load
from stream_detector.model import folder


@pytest.fixture
def place(payments_model, tmp_path):
    return shutil.copytree(payments_model, tmp_path / "model")


def files(place):
    return [path for path in place.rglob("*") if path.is_file()]


def test_a_model_is_json_and_safetensors(place):
    assert {path.suffix for path in files(place)} == {".json", ".safetensors"}


def test_storing_a_loaded_model_gives_the_same_version(place, tmp_path):
    model = load(place)
    assert folder.publish(tmp_path / "copy", model, {}).id == model.id


@pytest.mark.parametrize("damage", [lambda data: data[: len(data) // 2], lambda data: b""])
def test_damage_to_any_file_is_named(place, damage):
    for path in files(place):
        whole = path.read_bytes()
        path.write_bytes(damage(whole))
        with pytest.raises(UserError, match="damaged"):
            load(place)
        path.write_bytes(whole)


def test_one_changed_weight_is_noticed(place):
    (weights,) = place.rglob("weights.safetensors")
    data = bytearray(weights.read_bytes())
    data[-100] ^= 1
    weights.write_bytes(data)
    with pytest.raises(UserError, match="damaged"):
        load(place)


def test_a_later_format_asks_for_an_upgrade(place):
    pointer = place / "current.json"
    pointer.write_text(json.dumps(json.loads(pointer.read_text()) | {"format": 3}))
    with pytest.raises(UserError, match="format 3"):
        load(place)


def test_a_failed_publication_leaves_the_current_version(place):
    model = load(place)
    with pytest.raises(UserError, match="cannot be written"):
        folder.publish(place, model.model_copy(update={"alert_rate": 0.1}), {"absent/file": b""})
    assert [version.id for version in folder.versions(place)] == [load(place).id] == [model.id]
