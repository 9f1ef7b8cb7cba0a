import json

import numpy as np
import polars as pl
import pytest

import trainer
from stream_detector.cli.main import main
from tests.support.records import gaussian, shifted
from trainer.paging import Paging, measure_paging

MINUTE = 60_000_000


def measured(rows, labels, pages, alerts=(), **columns):
    """Events a minute apart. `labels`, `pages` and `alerts` are row numbers, and a page is an alert too."""
    row = np.arange(rows)
    events = pl.DataFrame(
        {
            "label": np.isin(row, labels),
            "page": np.isin(row, pages),
            "flagged": np.isin(row, [*pages, *alerts]),
        }
    )
    usual = {"partition": 0, "entity": 0, "anonymous": False, "channel": 0, "time": row * MINUTE}
    return measure_paging(events.with_columns(**usual | columns))


def counts(paging):
    return paging.faults, paging.faults_caught, paging.false_pages


def test_every_figure_of_two_days_with_three_faults():
    faults = [*range(100, 110), *range(500, 520), 900]
    assert measured(2881, faults, pages=[102, 300, 506, 515, 1500, 2000], alerts=[103, 301]) == Paging(
        pages=6,
        faults=3,
        faults_caught=2,
        false_pages=3,
        false_pages_per_day=1.5,
        median_delay_events=4,
        median_delay_seconds=240,
    )


@pytest.mark.parametrize(("second", "faults"), [(101, 1), (112, 1), (113, 2)])
def test_labels_up_to_12_events_apart_are_one_fault(second, faults):
    assert measured(200, [100, second], []).faults == faults


@pytest.mark.parametrize(
    ("page", "caught", "delay"), [(87, 0, None), (88, 1, 0), (116, 1, 16), (117, 0, None)]
)
def test_a_page_catches_a_fault_from_12_events_before_it_to_12_after(page, caught, delay):
    paging = measured(200, range(100, 105), [page])
    assert (*counts(paging), paging.median_delay_events) == (1, caught, 1 - caught, delay)


def test_a_fault_during_an_earlier_incident_is_missed_unless_it_pages():
    assert counts(measured(200, [50, 100], pages=[50], alerts=range(51, 110))) == (2, 1, 0)


def test_each_entity_has_its_own_faults_and_counts_its_own_events():
    entity = np.arange(2000) % 20
    paging = measured(2000, labels=[1000, 1020, 1040, 1001], pages=[1040, 1002], entity=entity)
    assert counts(paging) == (2, 1, 1)
    assert (paging.median_delay_events, paging.median_delay_seconds) == (2, 2400)


@pytest.mark.parametrize("column", ["entity", "partition"])
def test_a_fault_does_not_reach_into_the_next_series(column):
    assert counts(measured(100, [49, 50], [51], **{column: np.arange(100) // 50})) == (2, 1, 0)


def test_events_that_name_no_entity_stand_alone():
    assert counts(measured(100, [10, 11, 12], [11, 13], anonymous=True)) == (3, 1, 1)


def test_the_margin_counts_readings_of_the_faulty_channel():
    channel = np.arange(4000) % 20
    together, later = [1000, 1001, 1020, 1021, 1240], [3000]
    assert counts(measured(4000, together + later, [1475, 3241], channel=channel)) == (2, 1, 1)


def test_a_slow_channel_among_fast_ones_has_one_fault():
    channel = (np.arange(6000) % 100 == 0).astype(int)
    assert counts(measured(6000, [2000, 2100, 2200], [2100], channel=channel)) == (1, 1, 0)


def test_without_a_time_the_delay_is_in_events_alone():
    paging = measured(100, [10], [13], time=None)
    assert (paging.median_delay_events, paging.median_delay_seconds, paging.false_pages_per_day) == (
        3,
        None,
        None,
    )


def test_evaluate_reports_pages_in_python_json_and_text(tmp_path, capsys):
    row = pl.int_range(pl.len())
    roles = {"at": pl.datetime(2027, 1, 1) + pl.duration(minutes=row), "host": pl.format("h{}", row % 2)}
    model, path = tmp_path / "model", tmp_path / "events.csv"
    history = gaussian(3000, seed=0).with_columns(**roles)
    trainer.train(history, model, time="at", entity=["host"], alert_rate=0.0001)
    # One host is labelled from row 100 and is odd from row 104. The other is labelled, and later odd.
    odd, labelled = [104, 106, 108, 601], [100, 102, 104, 106, 108, 105]
    events = shifted(gaussian(721, seed=1), "c", 200 * np.isin(np.arange(721), odd))
    events = events.with_columns(**roles, bad=row.is_in(labelled))
    events.with_columns(a=pl.when(row == 7).then(pl.lit("junk")).otherwise(pl.col("a").cast(str))).write_csv(
        path
    )
    expected = {
        "rejected": 1,
        "pages": 2,
        "faults": 2,
        "faults_caught": 1,
        "false_pages": 1,
        "false_pages_per_day": pytest.approx(2, abs=0.01),
        "median_delay_events": 2,
        "median_delay_seconds": 240,
    }
    result = trainer.evaluate(path, model, "bad")
    assert {name: getattr(result, name) for name in expected} == expected

    command = ["evaluate", str(path), "--model", str(model), "--label", "bad"]
    assert main([*command, "--json"]) == 0
    assert json.loads(capsys.readouterr().out) == result.model_dump()
    assert main(command) == 0
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()[-4:]] == [
        "Pages (incidents opened): 2",
        "Faults caught: 1 of 2",
        "False pages: 1 (2.00 a day)",
        "Median delay to the first alert: 2 events (4 minutes)",
    ]
