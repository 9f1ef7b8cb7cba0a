import json
import re
import shutil
from pathlib import Path

import polars as pl
import pytest

from stream_detector.settings.commands import COMMANDS


@pytest.mark.parametrize(
    ("name", "read"),
    [("out.csv", pl.read_csv), ("out.jsonl", pl.read_ndjson), ("out.parquet", pl.read_parquet)],
)
def test_score_writes_a_row_per_event(command, name, read):
    assert command(f"score events.csv --model model --output {name}")[:2] == (0, "")
    scores, events = read(name), pl.read_csv("events.csv")
    assert scores.columns == ["score", "threshold", "flagged", "top_field", "error", "incident"]
    assert (scores["flagged"] == (scores["score"] > scores["threshold"])).all()
    assert scores.filter(events["fraud"])["top_field"].to_list() == ["c"] * 10


def test_a_rejected_row_keeps_its_place(command):
    Path("some.csv").write_text("a,b,c,d,e\n0,0,100,1,-5\n0,zero,100,1,-5\n0,0,900,1,-5\n")
    command("score some.csv --model model --output out.csv")
    scores = pl.read_csv("out.csv")
    assert scores["flagged"].to_list() == [False, False, True]
    assert scores["error"].to_list() == [None, "invalid_number: field 'b' is not a finite number", None]


def test_evaluate_gives_what_each_alert_rate_catches(command):
    result = json.loads(command("evaluate events.csv --model model --label fraud --json")[1])
    assert (result["events"], result["anomalies"], result["auroc"]) == (1000, 10, 1)
    assert [outcome["caught"] for outcome in result["outcomes"]] == [10] * 4
    assert 20 < result["outcomes"][-1]["false_alerts"] < 80
    assert "0.1% (in use)" in command("evaluate events.csv --model model --label fraud")[1]


def test_train_and_evaluate_count_false_alerts_a_day(command):
    minutes = pl.datetime(2027, 1, 1) + pl.duration(minutes=pl.int_range(pl.len()))
    for name in "history", "events":
        pl.read_csv(f"{name}.csv").with_columns(at=minutes).write_parquet(f"{name}.parquet")
    summary = command("train history.parquet --model timed --time at --alert-rate 0.01")[1]
    assert "alert rate of 1%, about 14 false alerts a day" in summary
    result = json.loads(command("evaluate events.parquet --model timed --label fraud --json")[1])
    for outcome in result["outcomes"]:
        assert outcome["false_alerts_per_day"] == pytest.approx(outcome["false_alerts"] * 1.44, rel=0.01)


def test_versions_lists_and_rolls_back(command):
    for seed in 1, 2:
        output = command(f"train history.csv --model own --seed {seed} --layers 4,2")[1]
    assert "Of the same 3,000 events, the old model" in output

    def current(flags=""):
        return ["current" in line for line in command(f"versions --model own {flags}")[1].splitlines()[2:]]

    assert current() == [False, True]
    newest = json.loads(Path("own/current.json").read_text())["id"]
    assert current("--roll-back") == [True, False]
    assert "no version before" in command("versions --model own --roll-back")[2]
    assert current(f"--use {newest}") == [False, True]


def test_retraining_leaves_out_a_fault_and_names_a_new_field(command):
    shutil.copytree("model", "own")
    fault = 150 * pl.int_range(pl.len()).is_between(1000, 1499)
    recent = pl.read_csv("history.csv").with_columns(pl.col("c") + fault, f=pl.col("d").reverse())
    recent.write_csv("recent.csv")
    output = command("train recent.csv --model own")[1]
    assert re.search(r"Left out 5\d\d in lasting incidents", output) and "Fields added: f." in output


def test_retraining_without_a_category_needs_a_decision_and_names_it(command):
    shops = pl.format("shop-{}", pl.int_range(pl.len()) % 3)
    pl.read_csv("history.csv").with_columns(shop=shops).write_csv("earlier.csv")
    assert command("train earlier.csv --model own")[0] == 0
    status, _, error = command("train history.csv --model own")
    assert status == 1 and re.search(r"'shop'.*--accept-shift", error)
    assert "Fields removed: shop." in command("train history.csv --model own --accept-shift")[1]


def test_retraining_replaces_a_damaged_model(command):
    shutil.copytree("model", "own")
    next(Path("own").glob("versions/*/version.json")).write_text("{")
    status, output, _ = command("train history.csv --model own --seed 1")
    assert status == 0 and "could not judge this history" in output
    assert command("score events.csv --model own --output out.csv")[0] == 0


def test_retraining_says_when_it_is_of_something_else(command):
    shutil.copytree("model", "own")
    assert (
        "otherwise than for the old model: --kind"
        in command("train history.csv --model own --kind sensors --replace")[1]
    )
    pl.read_csv("history.csv").select(x="a", y="b").write_csv("other.csv")
    output = command("train other.csv --model own --replace")[1]
    assert "could not judge this history: it measures 'a', 'b'" in output


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("train absent.csv --model new", "absent.csv does not exist"),
        ("train history.csv", "--model is required"),
        ("train history.csv --model new --label fraud", "fraud"),
        ("train history.csv --model new --kind transactions", "needs --entity"),
        ("train history.csv --model new --alert-rate 5", "alert_rate"),
        ("train history.csv --model events.csv", "events.csv"),
        ("train narrow.csv --model new", "give at least 50"),
        ("train history.csv --model new --sed 1", "--sed"),
        ("score events.csv --model absent --output out.csv", "no model in"),
        ("score narrow.csv --model model --output out.csv", "has no column 'c', 'd', 'e'"),
        ("score narrow.csv --model model --output ./narrow.csv", "holds the events"),
        ("encode narrow.csv --model model --output narrow.csv", "holds the events"),
        ("score events.csv --model model --output out.xlsx", "no known extension"),
        ("score events.csv --model model --output absent/out.csv", "cannot be written"),
        ("score events.csv --model model --output out.csv --config absent.toml", "absent.toml"),
        ("evaluate events.csv --model model", "--label is required"),
        ("evaluate events.csv --model model --label froud", "rename 'fraud'"),
        ("versions --model absent", "no model in"),
        ("detect", "invalid choice"),
    ],
)
def test_a_mistake_gets_one_line_with_its_cause(command, line, cause):
    Path("narrow.csv").write_text("a,b\n1,2\n")
    status, output, errors = command(line)
    assert status and not output and errors.startswith("error: ") and errors.count("\n") == 1
    assert cause in errors
    assert not Path("new").exists() and not Path("out.csv").exists()


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help(command, name):
    status, output, _ = command(f"{name} --help")
    assert status == 0 and f"usage: stream-detector {name}" in output
