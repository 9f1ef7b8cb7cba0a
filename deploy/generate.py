"""Rewrite the committed files that derive from others: `python -m deploy.generate`."""

import json
import textwrap
from pathlib import Path

import yaml
from grafana_foundation_sdk.cog.encoder import JSONEncoder

from deploy.grafana import anomalies, health, panels, verdict
from stream_detector.service.catalogue import CATALOGUE

ROOT = Path(__file__).resolve().parents[1]
RULES = ROOT / "deploy/prometheus/rules.yml"
METRICS_REFERENCE = ROOT / "docs/metrics.md"
_TABLE_HEAD = "| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n"
_OPERATOR_HEAD = """\
# Written by `python -m deploy.generate` from deploy/prometheus/rules.yml.
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: stream-detector
spec:
"""


def generated() -> dict[Path, str]:
    return {
        ROOT / "deploy/grafana/dashboards/anomalies.json": _dashboard(
            "Anomalies", anomalies.DESCRIPTION, anomalies.rows()
        ),
        ROOT / "deploy/grafana/dashboards/health.json": _dashboard(
            "Health", health.DESCRIPTION, health.rows()
        ),
        ROOT / "deploy/kubernetes/monitoring/rules.yaml": _OPERATOR_HEAD
        + textwrap.indent(RULES.read_text(), "  "),
        METRICS_REFERENCE: _metrics_reference(),
    }


def _dashboard(title: str, description: str, rows: dict[str, list[panels.Panel]]) -> str:
    rules = [rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]]
    actions = {rule["alert"]: rule["annotations"]["action"] for rule in rules if "alert" in rule}
    board = panels.frame(title, description, {verdict.HEADING: verdict.verdict(actions), **rows})
    return json.dumps(board, cls=JSONEncoder, indent=2, sort_keys=True) + "\n"


def _metrics_reference() -> str:
    """The page ends with the table, and what comes before it is written by hand."""
    rows = []
    for metric in CATALOGUE:
        labels = ", ".join(f"`{label}`" for label in metric.labels)
        rows.append(f"| `{metric.name}` | {metric.type} | {labels} | {metric.help} |\n")
    return METRICS_REFERENCE.read_text().partition(_TABLE_HEAD)[0] + _TABLE_HEAD + "".join(rows)


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
