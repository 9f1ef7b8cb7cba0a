"""The first row of both dashboards: is anything wrong, where, and what to do. It shows the firing rules."""

from collections.abc import Mapping

from grafana_foundation_sdk.builders import stat, table
from grafana_foundation_sdk.models.common import BigValueColorMode

from deploy.grafana.panels import Panel, listing, number, properties, worded

HEADING = "Is anything wrong?"
_FIRING = 'alertname=~"StreamDetector.+", alertstate="firing", job=~"$job|"'
"""The alert for a detector that was never seen has no job."""
_RULES_RUN = 'job:stream_detector_events:increase15m{job="$job"}'


def panels(actions: Mapping[str, str]) -> list[Panel]:
    """`actions` has the first thing to do for each rule."""
    return [
        _light("Anomalies", "anomaly", "Whether the events show trouble in the cards or sensors.", "Urgent"),
        _light("Data", "data", "Whether the events still arrive, parse and look like history.", "Broken"),
        _light(
            "Detector", "detector", "Whether the service runs, keeps up and can load its model.", "Failing"
        ),
        _what_to_do(actions),
    ]


def _light(title: str, category: str, description: str, worst: str) -> stat.Panel:
    def firing(severity: str) -> str:
        return f'group(ALERTS{{{_FIRING}, category="{category}", severity="{severity}"}})'

    query = f"2 * {firing('critical')} or {firing('warning')} or 0 * group({_RULES_RUN})"
    description += " Unknown means that the rules are not loaded, or that the detector is not scraped."
    return (
        number(title, description, query, "none")
        .span(3)
        .height(5)
        .color_mode(BigValueColorMode.BACKGROUND)
        .mappings(worded({"0": ("OK", "green"), "1": ("Check", "orange"), "2": (worst, "red")}))
        .no_value("Unknown")
    )


def _what_to_do(actions: Mapping[str, str]) -> table.Panel:
    query = (
        "label_replace("
        f"group by (alertname, severity, field) (ALERTS{{{_FIRING}}}),"
        ' "action", "$1", "alertname", "(.+)")'
    )
    columns = {"severity": "Severity", "alertname": "Rule", "field": "Field", "action": "What to do"}
    advice = worded({rule: (action, None) for rule, action in actions.items()})
    return (
        listing("Firing", "docs/runbooks.md has an entry under each rule's name.", columns, query)
        .span(15)
        .height(5)
        .override_by_name("Rule", properties({"custom.width": 270}))
        .override_by_name("Field", properties({"custom.width": 120}))
        .override_by_name("What to do", properties({"mappings": advice}))
    )
