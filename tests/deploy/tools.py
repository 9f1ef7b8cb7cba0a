"""The outside programs that these tests run, and the files that they check."""

import os
import shutil
import subprocess

import pytest
import yaml

from deploy.generate import ROOT, RULES

COMPOSE_VARIABLES = ("SIMULATE", "KAFKA_PORT", "GRAFANA_PORT", "PROMETHEUS_PORT", "ALERTMANAGER_PORT")


def tool(*names):
    """The path of the first of these that is installed."""
    for path in filter(None, map(shutil.which, names)):
        return path
    missing = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    return missing(f"{names[0]} not found; deploy/install-test-tools.sh installs it")


def output(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=300, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def compose_services(**variables):
    """As Compose itself reads them. That takes no engine, so it is pointed at none."""
    environment = os.environ | dict.fromkeys(COMPOSE_VARIABLES, "") | variables
    environment["DOCKER_HOST"] = f"unix://{ROOT / '.cache' / 'no-engine'}"
    version = ["docker", "compose", "version"]
    asked = shutil.which("docker") and subprocess.run(version, capture_output=True, env=environment)
    compose = version[:2] if asked and not asked.returncode else [tool("docker-compose")]
    return yaml.safe_load(output(*compose, "config", cwd=ROOT, env=environment))["services"]


def alert_rules():
    (group,) = yaml.safe_load(RULES.read_text())["groups"]
    return {rule["alert"]: rule for rule in group["rules"] if "alert" in rule}
