"""A simulated day through the detector, the service's metrics and the rules, at the events' own pace."""

import json
from collections import defaultdict

import polars as pl
import pytest

from deploy.generate import ROOT, RULES
from stream_detector.cli.settings import gather
from stream_detector.detection.detector import Detector
from stream_detector.model.folder import load
from stream_detector.service import metric_catalogue as catalogue
from stream_detector.service.metrics import Metrics
from stream_detector.service.reporting import Reporter
from stream_detector.settings.commands import Train
from stream_detector.settings.training import Roles
from stream_detector.simulation.events import PRESENT, simulate
from tests.deploy.tools import output, tool

SCRAPE_MINUTES = 3
DAY_MINUTES = 24 * 60
FAULT_MINUTES = 120
PAGES = 'group by (category) (max_over_time(ALERTS{severity="critical"}[2d]))'
"""Pending rules count too, since a finer evaluation might have let them fire."""


@pytest.mark.parametrize(("kind", "field"), [("sensors", "flow"), ("transactions", "amount")])
def test_a_normal_day_pages_nobody_until_a_fault_follows_it(kind, field, tmp_path):
    from trainer import train

    promtool, settings = tool("promtool"), gather(Train, {}, ROOT / f"deploy/examples/{kind}.toml")
    train(simulate(kind, 50_000), tmp_path / "model", **settings.given(Roles))
    minute = (pl.col("time").str.to_datetime(time_zone="UTC") - PRESENT).dt.total_seconds() / 60
    events = simulate(kind, 10_000, seed=2).with_columns(minute=minute)
    events = events.with_columns(
        pl.col(field) * pl.when(pl.col("minute") > DAY_MINUTES).then(100).otherwise(1)
    )
    paged = [{"labels": '{category="anomaly"}', "value": 1}]
    case = {
        "interval": f"{SCRAPE_MINUTES}m",
        "input_series": scrapes(load(tmp_path / "model"), events),
        "promql_expr_test": [
            {"expr": PAGES, "eval_time": f"{DAY_MINUTES}m", "exp_samples": []},
            {"expr": PAGES, "eval_time": f"{DAY_MINUTES + FAULT_MINUTES}m", "exp_samples": paged},
        ],
    }
    path = tmp_path / "day.json"
    path.write_text(
        json.dumps({"rule_files": [str(RULES)], "evaluation_interval": case["interval"], "tests": [case]})
    )
    assert "SUCCESS" in output(promtool, "test", "rules", path)


def scrapes(model, events):
    detector, metrics = Detector(model), Metrics()
    reporter = Reporter(metrics, name_entities=False)
    minutes = range(0, DAY_MINUTES + FAULT_MINUTES + 1, SCRAPE_MINUTES)
    ends = [0, *events["minute"].search_sorted(pl.Series(minutes, dtype=pl.Float64))]
    series = defaultdict(lambda: ["stale"] * len(minutes))
    for scrape, minute in enumerate(minutes):
        if len(arrived := events[ends[scrape] : ends[scrape + 1]]):
            verdicts = detector.score(arrived)
            reporter.count_events(verdicts)
            reporter.count_alerts(verdicts.alerts())
        reporter.count_alerts(detector.silences(0, PRESENT.timestamp() + 60 * minute))
        reporter.update_gauges(detector.model, detector.health())
        metrics.set(catalogue.LAST_PROGRESS, 60 * minute)  # promtool's clock starts at 0
        for sample in (sample for family in metrics.collect() for sample in family.samples):
            series[sample.name, *sample.labels.items()][scrape] = f"{sample.value:f}"
    return [{"series": selector(*key), "values": " ".join(values)} for key, values in series.items()]


def selector(name, *labels):
    return name + "{" + ", ".join(f'{label}="{value}"' for label, value in [("job", "day"), *labels]) + "}"
