import pytest

from stream_detector import UserError
from stream_detector.cli.settings import gather
from stream_detector.settings.commands import Run, Train, Versions

MODEL = {"model": "folder"}


@pytest.fixture
def config(tmp_path):
    def write(text):
        (path := tmp_path / "settings.toml").write_text(text)
        return path

    return write


def test_flags_win_over_variables_and_variables_over_the_file(config, monkeypatch):
    file = config('topic = "file"\ngroup = "file"\nalerts-topic = "file"')
    monkeypatch.setenv("STREAM_DETECTOR_TOPIC", "variable")
    monkeypatch.setenv("STREAM_DETECTOR_GROUP", "variable")
    settings = gather(Run, MODEL | {"topic": "flag"}, file)
    assert (settings.topic, settings.group, settings.alerts_topic) == ("flag", "variable", "file")


def test_lists_rules_and_secrets_come_from_variables_and_files(config, tmp_path, monkeypatch):
    (tmp_path / "key").write_text("hush\n")
    monkeypatch.setenv("STREAM_DETECTOR_CONFIG", str(config('[rules.amount]\ndirection = "above"')))
    monkeypatch.setenv("STREAM_DETECTOR_ENTITY", '["site", "device"]')
    monkeypatch.setenv("STREAM_DETECTOR_BROKERS", "one:9092,two:9092")
    monkeypatch.setenv("STREAM_DETECTOR_REDACT_KEY_FILE", str(tmp_path / "key"))
    settings = gather(Run, MODEL)
    assert (gather(Train, MODEL).entity, settings.brokers) == (["site", "device"], ["one:9092", "two:9092"])
    assert settings.rules["amount"].direction == "above"
    assert settings.redact_key.get_secret_value() == "hush" and "hush" not in repr(settings)


def test_a_command_ignores_the_settings_of_others(config):
    file = config("time_zone = 'Mars/Olympus'\nsasl_password_file = 'absent'")
    assert gather(Versions, MODEL, file).model_fields_set == {"model"}
    with pytest.raises(UserError, match="no such time zone"):
        gather(Train, MODEL, config("time_zone = 'Mars/Olympus'"))


def test_a_misspelt_variable_is_an_error(monkeypatch):
    monkeypatch.setenv("STREAM_DETECTOR_ALERT_RAT", "0.01")
    with pytest.raises(UserError, match="did you mean alert_rate"):
        gather(Run, MODEL)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("topik = 'x'", "did you mean topic"),
        ("topic = ", "not valid TOML"),
        ("[rules.amount]\ndirektion = 'above'", "rules.amount.direktion"),
        ("encoding = 'morse'", "no such encoding"),
    ],
)
def test_a_faulty_file_is_an_error(config, text, cause):
    with pytest.raises(UserError, match=cause):
        gather(Run, MODEL, config(text))
