import numpy as np
import polars as pl
import pytest

from stream_detector import load
from stream_detector.events.source import chain, open_source
from stream_detector.settings.options import ReportOptions
from tests.report.parsed_page import Page
from trainer.report.collection import collect
from trainer.report.page import write_report
from trainer.report.top_anomalies import incidents
from trainer.report.traces import traces

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")

HEAT = "<i>heat"
KEY = {"redact_key": "a key for tests"}


def pumps(steps, seed, narrow, fault=range(0), field=HEAT):
    """Two pumps, with heat around 50 and 80 and a counter that rises by 10. The second has the fault."""
    random = np.random.default_rng(seed)
    second, step = np.arange(2 * steps) % 2, np.arange(2 * steps) // 2
    added = {HEAT: 0, "litres": 0, field: 30 * second * np.isin(step, fault)}
    rises = random.normal(10, 1, 2 * steps) + added["litres"]
    events = pl.DataFrame(
        {
            "pump": np.where(second, "secret-b", "secret-a"),
            HEAT: random.normal(50 + 30 * second) + added[HEAT],
            "litres": rises.reshape(-1, 2).cumsum(axis=0).reshape(-1) + 10 * 500 * seed,
        }
    )
    if not narrow:
        return events
    melted = events.with_row_index().unpivot(index=["index", "pump"], variable_name="metric")
    return melted.sort("index", maintain_order=True).drop("index")


@pytest.fixture(scope="module", params=[False, True], ids=["wide", "narrow"])
def narrow(request):
    return request.param


@pytest.fixture(scope="module")
def model(train, narrow):
    roles = {"kind": "sensors", "entity": "pump"} | ({"channel": "metric"} if narrow else {})
    return train(pumps(500, 0, narrow), **roles, layers=[1], redact="pump", **KEY)


def worst_trace(events, model):
    source, options = open_source(events), ReportOptions.checked(KEY)
    data = collect(source, load(model), None, options)
    (trace,) = traces(source, data, incidents(data).head(1), options)
    return trace


@pytest.mark.parametrize(("field", "level"), [(HEAT, 80), ("litres", 10)])
def test_the_expected_line_stays_at_the_usual_level_while_the_readings_leave_it(model, narrow, field, level):
    trace = worst_trace(pumps(400, 1, narrow, range(200, 220), field), model)

    readings = trace.readings["reading"].to_numpy()
    assert readings[60:80] == pytest.approx(level + 30, abs=5)
    assert np.delete(readings, range(60, 80)) == pytest.approx(level, abs=5)
    assert trace.readings["expected"].to_numpy() == pytest.approx(level, abs=2)
    assert trace.is_counter == (field == "litres")


def test_a_long_incident_is_thinned_alike_in_any_batches_and_keeps_its_peak(model, narrow):
    events = pumps(3000, 1, narrow, range(100, 2900))
    heat = pl.col("value" if narrow else HEAT)
    is_heat = pl.col("metric") == HEAT if narrow else heat.is_not_null()
    peak = is_heat & (pl.col("pump") == "secret-b") & (is_heat.cum_sum() == 302)
    events = events.with_columns(heat + 100 * peak)

    whole = worst_trace(events, model)
    parts = worst_trace(chain([open_source(part) for part in events.iter_slices(700)]), model)

    assert whole.readings.equals(parts.readings)
    assert whole.readings.height <= 1500
    assert whole.readings["reading"].max() == pytest.approx(210, abs=5)


def test_the_page_has_a_captioned_chart_for_each_incident(model, narrow, tmp_path):
    write_report(pumps(400, 1, narrow, range(200, 220)), model, tmp_path / "report.html", **KEY)
    page = Page((tmp_path / "report.html").read_text("utf-8"))

    assert [tag for tag, _ in page.elements].count("figure") == len(page.rows("timeline"))
    assert f"1 {HEAT}" in page.text("readings")
    assert "Expected from its usual level." in page.text("readings")
    assert "secret" not in page.html
