"""The dashboard of what the detector finds."""

from grafana_foundation_sdk.builders import common, table

from deploy.grafana.panels import (
    Panel,
    bars,
    by_severity,
    chart,
    listing,
    number,
    properties,
    quantile,
    rate,
    series,
)
from stream_detector.service import metric_catalogue as catalogue

DESCRIPTION = "What the detector finds, and whether the events still look like history."
_ANOMALY = 'kind="anomaly"'
_CRITICAL = 'severity="critical"'
_EVENTS = f"sum({rate(catalogue.EVENTS)})"
_TARGET = f"max({series(catalogue.TARGET_ALERT_RATE)})"
_RECENT_RATE = f"avg({series(catalogue.ALERT_RATE)} and {series(catalogue.PARTITIONS)} > 0)"


def rows() -> dict[str, list[Panel]]:
    return {"Incidents": [*_counts(), _worst_incidents(), _fields()], "Alerts": _alerts(), "Drift": _drift()}


def _counts() -> list[Panel]:
    counts = [
        number(
            "Alert rate against target",
            "The flagged share of recent events over the target. Normal events give about 1.",
            f"{_RECENT_RATE} / {_TARGET}",
            "suffix:\N{MULTIPLICATION SIGN}",
            {2: "orange", 5: "red"},
        ).decimals(1),
        number(
            "Critical incidents",
            "Open incidents with at least one critical alert.",
            f"sum({series(catalogue.OPEN_INCIDENTS, _CRITICAL)})",
            colours={1: "red"},
        ),
        number(
            "Open incidents",
            "Of any severity. False alerts keep a few open on a busy topic.",
            f"sum({series(catalogue.OPEN_INCIDENTS)})",
        ),
        number(
            "Silent sensors",
            catalogue.SILENT_ENTITIES.help,
            f"sum({series(catalogue.SILENT_ENTITIES)})",
            colours={1: "orange"},
        ),
    ]
    return [panel.span(6).height(3) for panel in counts]


def _worst_incidents() -> table.Panel:
    labels = ", ".join(catalogue.WORST_INCIDENT.labels)
    peaks = f"topk({catalogue.WORST_INCIDENTS}, max by ({labels}) ({series(catalogue.WORST_INCIDENT)}))"
    alerts = f"max by (incident) ({series(catalogue.WORST_INCIDENT_ALERTS)})"
    columns = {
        "severity": "Severity",
        "entity": "Entity",
        "kind": "Kind",
        "field": "Field",
        "Value #A": "Peak",
        "Value #B": "Alerts",
        "incident": "Incident",
    }
    return (
        listing(
            f"The {catalogue.WORST_INCIDENTS} worst open incidents and silent sensors",
            "Peak is the highest score over the threshold. Sensors are named; other entities only with"
            " --name-entities, so look the incident up on the alerts topic.",
            columns,
            peaks,
            f"0 * {peaks} + on (incident) group_left () {alerts}",  # the same labels, so that rows merge
        )
        .span(16)
        .height(10)
        .sort_by([common.TableSortByFieldState().display_name("Peak").desc(True)])
        .override_by_name("Peak", properties({"unit": "suffix:\N{MULTIPLICATION SIGN}", "decimals": 1}))
        .override_by_name("Incident", properties({"custom.width": 300}))
    )


def _fields() -> Panel:
    counts = f"increase({series(catalogue.FIELDS_BEHIND_ALERTS)}[$__range])"
    return bars(
        "Fields behind alerts",
        "Alerts in the time range, by the field most responsible.",
        f"sort_desc(topk(10, sum by (field) ({counts})))",
        "{{field}}",
    ).height(10)


def _alerts() -> list[Panel]:
    return [
        chart(
            "Alert rate",
            "The flagged share of events. Above the target for long means real anomalies, or drift.",
            "percentunit",
            {
                "now": f"sum({rate(catalogue.ALERTS, _ANOMALY)}) / {_EVENTS}",
                "smoothed": _RECENT_RATE,
                "target": _TARGET,
            },
        ),
        by_severity(
            chart(
                "Alerts by severity",
                "Alerts a minute, silence included.",
                "short",
                {"{{severity}}": f"60 * sum by (severity) ({rate(catalogue.ALERTS)})"},
            )
        ),
        by_severity(
            chart(
                "Open incidents by severity",
                catalogue.OPEN_INCIDENTS.help,
                "short",
                {"{{severity}}": f"sum by (severity) ({series(catalogue.OPEN_INCIDENTS)})"},
            )
        ).decimals(0),
        chart(
            "Score against threshold",
            "Above the dashed line is flagged. A rising median is drift; a rising top alone is anomalies.",
            "short",
            {
                "median": quantile(0.5, catalogue.SCORE_RATIO),
                "99%": quantile(0.99, catalogue.SCORE_RATIO),
                "99.9%": quantile(0.999, catalogue.SCORE_RATIO),
            },
            limit=1,
        ).span(12),
        chart(
            "Threshold",
            "It follows slow drift up to a limit, and never falls below history's.",
            "short",
            {
                "highest partition": f"max({series(catalogue.THRESHOLD)})",
                "lowest partition": f"min({series(catalogue.THRESHOLD)})",
            },
        ).span(12),
    ]


def _drift() -> list[Panel]:
    def worst(metric: catalogue.Metric) -> dict[str, str]:
        return {"{{field}}": f"topk(10, max by (field) ({series(metric)}))"}

    scores = {"highest partition": f"max({series(catalogue.SCORE_DRIFT)})"}
    charts = [
        chart("Field drift", catalogue.FIELD_DRIFT.help, "short", worst(catalogue.FIELD_DRIFT), limit=3),
        chart("Score drift", catalogue.SCORE_DRIFT.help, "short", scores),
        chart(
            "Missing fields", catalogue.FIELD_MISSING.help, "percentunit", worst(catalogue.FIELD_MISSING), 0.5
        ),
        chart(
            "New categories", catalogue.FIELD_UNSEEN.help, "percentunit", worst(catalogue.FIELD_UNSEEN), 0.2
        ),
    ]
    return [panel.span(6) for panel in charts]
