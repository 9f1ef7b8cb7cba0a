"""The committed dashboards, as Grafana would read them."""

import json

from deploy.generate import ROOT

BOARDS = [json.loads(path.read_text()) for path in sorted(ROOT.glob("deploy/grafana/dashboards/*.json"))]
PANELS = [panel for board in BOARDS for panel in board["panels"] if panel["type"] != "row"]
QUERIES = sorted({target["expr"] for panel in PANELS for target in panel["targets"]})


def filled(query):
    variables = {"$job": "stream-detector", "$instance": ".+", "$__rate_interval": "5m", "$__range": "1h"}
    for variable, value in variables.items():
        query = query.replace(variable, value)
    return query


def query_of(title, index=0):
    return next(panel for panel in PANELS if panel["title"] == title)["targets"][index]["expr"]
