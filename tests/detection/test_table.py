import json
from datetime import UTC, datetime

import polars as pl
import pytest

from stream_detector import DetectionSettings, Detector, load
from stream_detector.cli.main import main
from stream_detector.events.source import open_source
from tests.support.payments import outrageous, payments
from tests.support.records import gaussian, judged, model_of

FIRST_COLUMNS = ["score", "threshold", "flagged", "top_field", "error"]


def test_the_table_agrees_with_the_alerts(payments_model):
    events = payments(500)
    verdicts = judged(load(payments_model), events)
    table = verdicts.table()
    assert table.columns == [*FIRST_COLUMNS, "id", "entity", "time", "incident"]
    assert table.select("id", "entity").rows() == [(event["id"], event["card"]) for event in events]
    flagged = table.filter("flagged").select("id", "entity", "time", "incident", "top_field").rows()
    assert flagged and flagged == [
        (alert.event_id, alert.entity, alert.time, alert.incident.id, alert.reasons[0].field)
        for alert in verdicts.alerts()
    ]
    assert table["incident"].count() == len(flagged) and table["top_field"].count() == len(events)


@pytest.mark.parametrize(("field", "value"), [("c", 135.0), ("d", 0.65)])
def test_a_near_miss_names_its_field(model, field, value):
    """The value is 3.5 standard deviations out, and the threshold is at about 4."""
    table = judged(model, gaussian(500, seed=1).with_columns(pl.lit(value).alias(field))).table()
    missed = table.filter(~pl.col("flagged"))
    assert missed.height > 400 and (missed["top_field"] == field).mean() > 0.95


def test_every_batch_has_the_same_columns(payments_model):
    detector, event = Detector(load(payments_model)), payments(100)[0]
    batches = [], [event], [outrageous(event)], [event | {"amount": "much"}]
    assert len({repr(detector.score(batch).table().schema) for batch in batches}) == 1


def test_a_redacted_value_that_slips_into_the_id_column_is_not_shown(payments_model, tmp_path):
    header, *rows = (
        pl.DataFrame(payments(100)[:3]).select(pl.lit("4111").alias("pan"), pl.all()).write_csv().splitlines()
    )
    (tmp_path / "events.csv").write_text("\n".join([header, *rows[:2], "stray," + rows[2]]))
    model = load(payments_model)
    (events,) = open_source(tmp_path / "events.csv").events(model.schema)
    table = Detector(model, DetectionSettings(redact=["pan"], redact_key="k")).detect(events).table()
    assert table["error"].count() == 1
    assert table["id"].to_list() == ["t-5-0", "t-5-1", None]


def test_a_record_with_one_bad_value_keeps_its_id(payments_model):
    event = payments(100)[0] | {"amount": "much", "time": "2027-01-02T03:04:05Z"}
    row = judged(load(payments_model), [event]).table().select("score", "id", "entity", "time").row(0)
    assert row == (None, event["id"], event["card"], datetime(2027, 1, 2, 3, 4, 5, tzinfo=UTC))


def test_redacted_ids_and_entities_stay_redacted(orders, order):
    model = model_of(orders(500, seed=0), id="order", entity="shop", redact=["order", "shop"], redact_key="k")
    text = judged(model, [order, order | {"price": "much"}], redact_key="k").table().write_csv()
    assert order["order"] not in text and order["shop"] not in text


@pytest.mark.parametrize("text", ["=1+1", "@SUM(A1)", "-2+3"])
def test_ids_and_entities_are_no_formulas_in_a_spreadsheet(payments_model, tmp_path, text):
    events, output = tmp_path / "events.jsonl", tmp_path / "scores.csv"
    events.write_text(json.dumps(payments(100)[0] | {"id": text, "card": text}))
    assert main(["score", str(events), "--model", str(payments_model), "--output", str(output)]) == 0
    assert pl.read_csv(output).select("id", "entity").row(0) == ("'" + text, "'" + text)


def test_a_redacted_value_that_the_model_does_not_read_is_hidden_where_it_recurs(payments_model):
    number, (first, second) = "4111111111111111", payments(100)[:2]
    events = [first | {"pan": number, "id": f"t-{number}", "card": number}, second | {"pan": number}]
    table = judged(load(payments_model), events, redact=["pan"], redact_key="k").table()
    assert number not in table.write_csv()
    assert table.select("id", "entity").row(1) == (second["id"], second["card"])
