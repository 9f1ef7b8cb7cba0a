import re
from datetime import UTC, datetime

import numpy as np
import polars as pl
import pytest

import trainer
from stream_detector import Detector, UserError, load
from stream_detector.cli.main import main
from stream_detector.events.privacy.redaction import hashed
from stream_detector.events.source import chain, open_source
from stream_detector.simulation.events import simulate
from tests.report.examples import two_crowds, with_values
from tests.report.parsed_page import Page
from trainer.report.page import write_report

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")

SECTIONS = [
    "summary",
    "timeline",
    "anomalies",
    "distribution",
    "errors",
    "map",
    "training",
    "components",
    "fields",
]
KEY = {"redact_key": "a key for tests"}


@pytest.fixture
def report(tmp_path):
    def report(events, model, **settings):
        write_report(events, model, tmp_path / "report.html", **settings)
        return Page((tmp_path / "report.html").read_text("utf-8"))

    return report


@pytest.fixture(scope="module")
def cards_model(train):
    roles = {"kind": "transactions", "id": "id", "entity": "card", "time": "time", "label": "is_anomaly"}
    history = simulate("transactions", 3000, entities=30).with_columns(note=pl.lit(None, pl.String))
    return train(history, **roles, layers=[8], redact=["card", "merchant", "note"], **KEY)


def payments():
    return simulate("transactions", 1500, anomalies=0.03, seed=2, entities=30)


def test_the_figures_are_those_of_the_detector_and_of_evaluate(report, cards_model):
    page = report(payments(), cards_model, **KEY)

    evaluation = trainer.evaluate(payments(), cards_model, **KEY)
    in_use = next(outcome for outcome in evaluation.outcomes if outcome.alert_rate == evaluation.alert_rate)
    assert page.sections == [*SECTIONS[:4], "backtest", *SECTIONS[4:]]
    assert f"{in_use.alerts} of 1,500 events were flagged" in page.text("summary")
    assert f"catch {in_use.caught} of the {evaluation.anomalies} events labelled" in page.text("summary")
    assert f"average precision is {evaluation.average_precision:.3f}" in page.text("backtest")
    assert [(row[1], row[4]) for row in page.rows("backtest")] == [
        (str(outcome.caught), str(outcome.false_alerts)) for outcome in evaluation.outcomes
    ]


def test_redacted_values_appear_only_as_hashes(report, cards_model):
    events = payments().with_columns(note=pl.lit("private-note"))
    for field in ("card", "note"):
        page = report(events, cards_model, color_by=field, **KEY)
        assert not re.search(r"card-\d|shop-\d|private-note", page.html)
        assert page.rows("map")[0][0][:32] in hashed(events[field], KEY["redact_key"].encode())
    with pytest.raises(UserError, match="redaction needs a key"):
        report(events, cards_model)


def test_a_wrong_clock_does_not_stretch_the_timeline(report, cards_model):
    events = payments().drop("is_anomaly").to_dicts()
    events[700]["time"], events[800]["time"] = datetime(9000, 1, 1, tzinfo=UTC), None
    page = report(events, cards_model, **KEY)
    assert re.search(r"2026-01-05 \S+ to 2026-01-", page.text("summary"))
    assert "Not drawn: 2 events" in page.text("timeline")
    assert page.sections == SECTIONS


def test_a_lasting_fault_is_one_incident_and_one_top_anomaly(report, train):
    history, events = (
        pl.DataFrame({"flow": np.random.default_rng(seed).normal(5, 1, 800)}) for seed in (0, 1)
    )
    model = train(history, kind="sensors", layers=[1])
    events = with_values(events, "flow", {row: 100.0 + row % 7 for row in range(300, 340)})
    alerts = Detector(load(model)).score(events).alerts()
    fault = next(alert.incident.id for alert in alerts if alert.source.offset == 300)

    page = report(events, model)

    assert page.rows("timeline")[0][1] == "event 301"
    assert page.rows("timeline")[0][4] == str(sum(alert.incident.id == fault for alert in alerts))
    assert len(re.findall(r"Event 3[0-3]\d\b", page.text("anomalies"))) == 1


def test_readings_of_one_field_are_told_apart_by_their_channel(report, train):
    def readings(seed):
        values = np.random.default_rng(seed).normal(size=900) + np.tile([5, 50, 500], 300)
        return pl.DataFrame({"metric": ["flow", "heat", "load"] * 300, "value": values})

    model = train(readings(0), kind="sensors", channel="metric", layers=[1])
    page = report(with_values(readings(1), "value", dict.fromkeys(range(301, 400, 3), 99.0)), model)

    assert page.rows("errors")[0][0] == page.rows("timeline")[0][3] == "heat value"
    assert {"flow value", "load value"} < {row[0] for row in page.rows("errors")}


def test_the_top_anomaly_shows_observed_against_reconstructed(report, crowds_model):
    events = two_crowds(500, seed=1)
    page = report(with_values(events, "c", {41: 900.0}), crowds_model)

    event, field, observed, reconstructed, _ = page.rows("anomalies")[0]
    assert (event[:17], field, observed) == ("Event 42 critical", "c", "900")
    assert float(reconstructed) == pytest.approx(events["c"][41], abs=1.5)


def test_error_by_field_puts_the_faulty_field_first(report, crowds_model):
    events = with_values(two_crowds(500, seed=1), "e", dict.fromkeys(range(0, 500, 10), 90.0))
    page = report(events, crowds_model)
    assert page.rows("errors")[0][0] == "e"
    assert "The commonest reason is e," in page.text("summary")


def test_the_page_is_the_same_however_the_events_are_batched(report, crowds_model):
    events = with_values(two_crowds(9000, seed=1), "c", {41: 900.0, 8500: 700.0})
    whole = report(events, crowds_model, clusters=2)
    parts = report(chain([open_source(part) for part in events.iter_slices(2000)]), crowds_model, clusters=2)
    assert [parts.text(section) for section in SECTIONS] == [whole.text(section) for section in SECTIONS]
    assert "Event 8,501" in parts.text("anomalies")


def test_the_map_is_coloured_by_cluster_or_by_any_field(report, crowds_model):
    events = two_crowds(900, seed=1)
    near = f"{(events['crowd'] == 'near').mean():.0%}"

    clusters = report(events, crowds_model).rows("map")
    assert [(row[0][:9], row[1]) for row in clusters][:1] == [("Cluster 0", near)]
    assert len(clusters) == 2
    assert re.search(r"about (19|20)", clusters[1][0])
    by_crowd = report(events, crowds_model, color_by="crowd").rows("map")
    assert (by_crowd[0][0].split()[0], by_crowd[0][1]) == ("near", near)
    assert f"{events['a'].max():.4g}" in report(events, crowds_model, color_by="A").text("map")


def test_a_curved_shape_is_reconstructed_better_than_by_pca(report, train):
    def arc(seed):
        angles = np.random.default_rng(seed).uniform(0, np.pi, 1000)
        return pl.DataFrame({"x": np.cos(angles), "y": np.sin(angles)})

    text = report(arc(1), train(arc(0), layers=[16, 1])).text("components")
    network, components = map(float, re.findall(r"leaves ([\d.]+)%", text))
    assert network < 10
    assert components == pytest.approx(43, abs=6)  # y's part of the variance, once both have one range


@pytest.mark.parametrize("events", [two_crowds(1), two_crowds(3), pl.concat([two_crowds(1)] * 50)])
def test_a_few_or_identical_events_make_a_whole_page(report, crowds_model, events):
    page = report(events.with_columns(bad=False), crowds_model, label="bad", clusters=4)
    assert page.sections == SECTIONS
    assert "No event is labelled anomalous" in page.text("summary")
    assert "too few distinct" in page.text("components")


def test_a_million_events_make_a_page_under_five_megabytes(report, crowds_model):
    events = two_crowds(1_000_000, seed=1).with_columns(bad=pl.int_range(pl.len()) % 50 == 0)
    page = report(events, crowds_model, label="bad", color_by="a")
    assert "of 1,000,000 events were flagged" in page.text("summary")
    assert len(page.html.encode()) < 5_000_000


def test_every_event_may_be_flagged(report, crowds_model):
    page = report(two_crowds(200).with_columns(a=pl.col("a") * 1e20), crowds_model)
    assert "200 of 200 events were flagged" in page.text("summary")


def test_the_summary_names_rejections_and_a_field_gone_missing(report, crowds_model):
    events = with_values(two_crowds(300, seed=1), "b", {0: "abc", 9: "abc"}).drop("f").to_dicts()
    summary = report(events, crowds_model).text("summary")
    assert "of 298 events" in summary
    assert "Rejected 2 events: invalid_number: field 'b'" in summary
    assert "f is missing from the last events" in summary


@pytest.mark.parametrize(
    ("events", "options", "message"),
    [
        ("", [], "no events"),
        ('{"a": "abc"}', [], "every event was rejected"),
        ('{"a": 1}', ["--label", "fraud"], "--label names 'fraud'"),
        ('{"a": 1}', ["--color-by", "shade"], "--color-by names 'shade'"),
        ('{"a": 1}', ["--output", "events.jsonl"], "holds the events"),
        ('{"a": 1}', ["--output", "report.txt"], "end it in .html"),
        ('{"a": 1}', ["--output", "absent/report.html"], "a folder that exists"),
    ],
)
def test_a_mistake_gets_one_line_and_leaves_the_old_report(
    crowds_model, tmp_path, monkeypatch, capsys, events, options, message
):
    monkeypatch.chdir(tmp_path)
    files = {"events.jsonl": events, "report.html": "old"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)

    status = main(
        ["report", "events.jsonl", "--model", str(crowds_model), "--output", "report.html", *options]
    )

    (line,) = capsys.readouterr().err.splitlines()
    assert status == 1
    assert message in line
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == files
