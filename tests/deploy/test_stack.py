"""The compose stack, less Grafana, from an empty Kafka to a page."""

import json
import math
import re
from functools import partial
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

import pytest
import yaml

from stream_detector.simulation.events import PRESENT, simulate
from tests.deploy.dashboards import QUERIES, filled, query_of
from tests.deploy.local_stack import METRICS_PORT, LocalStack
from tests.deploy.tools import compose_services, output, tool
from tests.support.kafka import Kafka
from tests.support.processes import eventually
from tests.support.web import serving

BROKEN_PUMP = "pump-on-fire"


@pytest.fixture
def stack(tmp_path):
    with LocalStack(compose_services(), tmp_path) as local:
        yield local


@pytest.fixture
def notified(stack):
    """The alerts that each receiver has been sent."""
    path = stack.file("/etc/alertmanager/alertmanager.yml")
    config = yaml.safe_load(path.read_text())
    alerts = {receiver["name"]: [] for receiver in config["receivers"]}

    def receive(_path, _headers, body):
        notification = json.loads(body)
        alerts[notification["receiver"]] += notification["alerts"]
        return 200, {}

    with serving(receive) as address:
        for receiver in config["receivers"]:
            receiver["webhook_configs"] = [{"url": address}]
        config["route"] |= {"group_wait": "0s", "group_interval": "1s", "repeat_interval": "1s"}
        path.write_text(yaml.safe_dump(config))
        yield alerts


def test_the_stack_fills_the_dashboards_and_pages_for_an_incident(stack, notified):
    hurry_prometheus(stack)
    with stack.kafka() as broker, Kafka(broker.address) as kafka:
        stack.start("trainer")
        stack.completes("trainer")
        stack.start("detector")
        stack.start("alertmanager")
        stack.start("prometheus", "--rules.alert.resend-delay=1s")
        for name in ("detector", "alertmanager", "prometheus"):
            stack.becomes_healthy(name)
        stack.start("traffic")
        eventually(lambda: any(value > 0 for value in ask(stack, query_of("Events a second"))))
        eventually(lambda: ask(stack, query_of("Data")) == ask(stack, query_of("Detector")) == [0])

        readings = [json.dumps(reading).encode() for reading in overheating()]
        kafka.send("sensors", readings, [BROKEN_PUMP.encode()] * len(readings))

        eventually(lambda: mentions(notified["anomalies-page"], f"temperature of {BROKEN_PUMP}"))
        eventually(lambda: mentions(notified["anomalies-ticket"], BROKEN_PUMP))
        assert not notified["failures-page"] + notified["failures-ticket"]
        assert ask(stack, query_of("Anomalies")) == [2]
        kafka.send("sensors", [b"not JSON"])
        for query in QUERIES:
            eventually(partial(ask, stack, query))
        output(tool("promtool"), "check", "metrics", input=get(stack, f":{METRICS_PORT}/metrics"))

        stack.start("trainer")
        stack.completes("trainer")
        assert len(list(stack.file("/models/sensors/versions").iterdir())) == 1


def hurry_prometheus(stack):
    """Shorter waits, which rule_cases.yml covers, and a fixed target, as only Docker resolves `detector`."""
    path, rules = stack.file("/etc/prometheus/prometheus.yml"), stack.file("/etc/prometheus/rules.yml")
    config = yaml.safe_load(path.read_text())
    config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
    (job,) = config["scrape_configs"]
    (discovery,) = job.pop("dns_sd_configs")
    job["static_configs"] = [{"targets": [stack.local(f"detector:{discovery['port']}")]}]
    path.write_text(yaml.safe_dump(config))
    rules.write_text(re.sub(r"for: 1m\b", "for: 1s", rules.read_text()))


def overheating():
    readings = simulate("sensors", 60, entities=1, seed=9, start=PRESENT).to_dicts()
    for step, reading in enumerate(readings):
        reading["device"] = BROKEN_PUMP
        reading["temperature"] += 500 * max(step - 50, 0)
    return readings


def mentions(alerts, text):
    return any(text in alert["annotations"]["summary"] for alert in alerts)


def ask(stack, query):
    """The numbers in the answer."""
    answer = json.loads(get(stack, ":9090/api/v1/query", query=filled(query)))
    values = [float(series["value"][1]) for series in answer["data"]["result"]]
    print(query, values)  # shown on a failure
    return [value for value in values if math.isfinite(value)]


def get(stack, path, **parameters):
    with build_opener(ProxyHandler({})).open(f"http://{stack.local(path)}?{urlencode(parameters)}") as answer:
        return answer.read().decode()
