"""Rewrite the committed files that derive from others: `python -m deploy.generate`."""

import json
import textwrap
from pathlib import Path

import yaml
from grafana_foundation_sdk.cog.encoder import JSONEncoder

from deploy.grafana import anomalies, health, panels, status_row
from deploy.references import references

ROOT = Path(__file__).resolve().parents[1]
RULES = ROOT / "deploy/prometheus/rules.yml"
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
        **references(),
    }


def _dashboard(title: str, description: str, rows: dict[str, list[panels.Panel]]) -> str:
    rules = [rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]]
    actions = {rule["alert"]: rule["annotations"]["action"] for rule in rules if "alert" in rule}
    board = panels.frame(title, description, {status_row.HEADING: status_row.panels(actions), **rows})
    return json.dumps(board, cls=JSONEncoder, indent=2, sort_keys=True) + "\n"


if __name__ == "__main__":
    for path, text in generated().items():
        path.write_text(text)
