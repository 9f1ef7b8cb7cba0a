import re
from pathlib import Path

import pytest
import yaml

from deploy.generate import ROOT, RULES, generated
from stream_detector.service.metric_catalogue import CATALOGUE
from tests.deploy.dashboards import BOARDS, PANELS, QUERIES
from tests.deploy.tools import alert_rules, output, tool

CASES = Path(__file__).with_name("rule_cases.yml")
ALERTMANAGER = ROOT / "deploy/alertmanager/alertmanager.yml"


def test_generated_files_are_current():
    stale = [path.name for path, text in generated().items() if path.read_text() != text]
    assert not stale, "run `python -m deploy.generate`"


def test_prometheus_accepts_its_configuration_and_rules():
    checked = output(tool("promtool"), "check", "config", ROOT / "deploy/prometheus/prometheus.yml")
    assert "rules found" in checked


def test_rules_fire_when_they_should_and_not_before():
    assert "SUCCESS" in output(tool("promtool"), "test", "rules", CASES)


def test_every_rule_has_a_case_that_fires_and_a_runbook_entry():
    checks = [
        check for case in yaml.safe_load(CASES.read_text())["tests"] for check in case["alert_rule_test"]
    ]
    entries = re.findall(r"^### (\w+)$", (ROOT / "docs/runbooks.md").read_text(), re.MULTILINE)
    assert {check["alertname"] for check in checks if check.get("exp_alerts")} == set(alert_rules())
    assert entries == list(alert_rules())
    for name, rule in alert_rules().items():
        assert rule["for"] and rule["annotations"]["summary"]
        assert rule["annotations"]["runbook_url"] == f"docs/runbooks.md#{name.lower()}"


@pytest.mark.parametrize(
    ("rule", "receiver"),
    [
        ("AnomalySurge", "anomalies-page"),
        ("SilentSensors", "anomalies-ticket"),
        ("FieldMissing", "failures-page"),
        ("Drift", "failures-ticket"),
        ("Down", "failures-page"),
        ("ReloadFailed", "failures-ticket"),
    ],
)
def test_anomalies_and_failures_are_routed_apart(rule, receiver):
    labels = [f"{name}={value}" for name, value in alert_rules()[f"StreamDetector{rule}"]["labels"].items()]
    routed = output(tool("amtool"), "config", "routes", "test", f"--config.file={ALERTMANAGER}", *labels)
    assert routed.split() == [receiver]


def test_inhibitions_name_real_rules():
    for inhibition in yaml.safe_load(ALERTMANAGER.read_text())["inhibit_rules"]:
        for matcher in inhibition["source_matchers"] + inhibition["target_matchers"]:
            names = matcher.split('"')[1]
            assert sum(bool(re.fullmatch(names, rule)) for rule in alert_rules()) == names.count("|") + 1


def test_rules_dashboards_and_docs_name_only_metrics_that_exist():
    pages = [ROOT / "docs" / name for name in ("metrics.md", "operations.md", "runbooks.md")]
    text = "\n".join([*QUERIES, *(path.read_text() for path in [RULES, *pages])])
    named = {name.removesuffix("_bucket") for name in re.findall(r"(?<!:)\bstream_detector_\w+", text)}
    assert named == {metric.name for metric in CATALOGUE}


def test_every_panel_is_explained_and_follows_the_variables():
    for panel in PANELS:
        assert panel["title"] and panel["description"] and panel["fieldConfig"]["defaults"]["unit"]
        assert {target["datasource"]["uid"] for target in [panel, *panel["targets"]]} == {"$datasource"}
    for query in QUERIES:
        assert "$job" in query and ("$instance" in query or "ALERTS" in query)
        assert set(re.findall(r"\[(.*?)]", query)) <= {"$__rate_interval", "$__range"}


@pytest.mark.parametrize("board", BOARDS, ids=lambda board: board["uid"])
def test_panels_fill_the_grid_without_overlap(board):
    places = [panel["gridPos"] for panel in board["panels"]]
    cells = [(at["y"] + y, at["x"] + x) for at in places for y in range(at["h"]) for x in range(at["w"])]
    assert sorted(cells) == [divmod(cell, 24) for cell in range(len(cells))]


def test_tables_show_names_that_look_like_numbers_as_text():
    tables = [panel for panel in PANELS if panel["type"] == "table"]
    assert tables
    for table in tables:
        overrides = table["fieldConfig"]["overrides"]
        (text,) = [each for each in overrides if each["matcher"] == {"id": "byType", "options": "string"}]
        assert {"id": "unit", "value": "string"} in text["properties"]
