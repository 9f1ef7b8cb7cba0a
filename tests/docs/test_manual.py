"""The manual's examples run as they are written, and its links lead somewhere."""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from stream_detector.detection.alert import Alert
from tests.support.kafka import unique
from tests.support.payments import encoded, outrageous, payments
from tests.support.processes import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text(), re.DOTALL | re.MULTILINE)


def run_in(folder, *command, programs=None):
    path = f"{Path(sys.executable).parent}{os.pathsep}{programs or os.environ['PATH']}"
    variables = os.environ | {"PATH": path, "STREAM_DETECTOR_METRICS_PORT": "0"}
    done = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def assert_caught(output):
    caught, planted, false, normal = map(int, re.findall(r"\d+", output.splitlines()[-1]))
    assert caught > 0.7 * planted and false < 0.005 * normal
    assert "Metrics are at http://127.0.0.1:" in output and "for this card" in output


def test_the_demo_catches_what_it_plants(kafka):
    assert_caught(run_in(ROOT, "bash", "deploy/demo.sh"))


def test_without_java_the_demo_uses_a_pipe(tmp_path):
    for name in "bash", "cat", "dirname", "grep", "mktemp", "rm", "sleep", "tee":
        (tmp_path / name).symlink_to(shutil.which(name))
    assert_caught(output := run_in(ROOT, "bash", "deploy/demo.sh", programs=tmp_path))
    assert "through a pipe instead" in output


def test_the_three_commands_raise_an_alert_on_a_topic(kafka, start, tmp_path):
    name, events = unique("readme"), payments(3001)
    kafka.topic(1, name)
    kafka.send(name, encoded([event for event in events[:-1] if not event["is_anomaly"]]))
    (block,) = [block for block in blocks("README.md", "sh") if "kafka:payments" in block]
    for written, ours in {"localhost:9092": kafka.address, "payments": name, "\\\n": ""}.items():
        block = block.replace(written, ours)
    train, run, alerts = (shlex.split(line, comments=True)[1:] for line in block.splitlines())
    own = {"GROUP": name, "ALERTS_TOPIC": f"{name}-alerts", "METRICS_PORT": "0"}
    options = {"variables": {f"STREAM_DETECTOR_{key}": value for key, value in own.items()}, "cwd": tmp_path}

    start(*train, **options).succeeds()
    start(*run, **options).ready()
    follower = start(*alerts, start="earliest", **options)
    kafka.send(name, encoded([outrageous(events[-1])]))
    follower.until(lambda: "amount 10000000" in follower.stdout)


def test_the_readmes_alert_is_one():
    assert Alert.model_validate_json(blocks("README.md", "json")[0]).reasons


@pytest.mark.parametrize(("page", "field"), [("docs/transactions.md", "amount"), ("docs/sensors.md", "flow")])
def test_a_guide_begins_with_an_example_that_alerts(page, field, tmp_path):
    assert re.search(
        rf"{field} [\d.]+, ", run_in(tmp_path, "bash", "-eo", "pipefail", "-c", blocks(page, "sh")[0])
    )


def test_the_python_example_runs(tmp_path):
    lines = run_in(tmp_path, sys.executable, "-c", blocks("docs/python.md", "python")[0]).splitlines()
    assert lines[1].startswith("card-") and float(lines[-1]) > 0.5


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / name if name else page
        assert target.exists(), name
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings], name
