import re
from pathlib import Path

import pytest
import yaml

from deploy.generate import ROOT
from stream_detector.cli.settings import gather
from stream_detector.settings.commands import Replay, Train
from stream_detector.simulation.events import simulate
from tests.deploy.tools import compose_services


@pytest.fixture(scope="module")
def services():
    return compose_services()


def on_the_host(service, path):
    """The file that a path in the container is mounted from."""
    (volume,) = [volume for volume in service["volumes"] if Path(path).is_relative_to(volume["target"])]
    return volume["source"] / Path(path).relative_to(volume["target"])


def test_images_are_pinned_and_servers_are_checked_and_on_loopback(services):
    for name, service in services.items():
        assert "build" in service or re.search(r":v?\d+\.\d+\.\d+$", service["image"]), name
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        assert "healthcheck" in service or name in ("trainer", "traffic")


def test_the_detector_can_be_scaled(services):
    assert not {"ports", "container_name"} & services["detector"].keys()


def test_grafana_has_no_account_and_finds_its_files(services):
    grafana = services["grafana"]
    assert grafana["environment"]["GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION"] == "true"
    assert grafana["environment"]["GF_AUTH_ANONYMOUS_ORG_ROLE"] == "Viewer"
    (listing,) = on_the_host(grafana, "/etc/grafana/provisioning/dashboards").iterdir()
    dashboards = on_the_host(grafana, yaml.safe_load(listing.read_text())["providers"][0]["options"]["path"])
    home = on_the_host(grafana, grafana["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"])
    assert home in dashboards.glob("*.json")


@pytest.mark.parametrize("kind", ["sensors", "transactions"])
def test_each_example_has_settings_for_what_is_simulated(kind):
    trainer = compose_services(SIMULATE=kind)["trainer"]
    config = on_the_host(trainer, trainer["environment"]["STREAM_DETECTOR_CONFIG"])
    settings, replay = gather(Train, {}, config), gather(Replay, {}, config)
    assert settings.kind == kind and replay.key == settings.entity
    assert {settings.id, settings.time, settings.label, *settings.entity} <= set(simulate(kind, 1).columns)
    assert f"kafka:{replay.topic}" in trainer["command"][-1] and str(settings.model) in trainer["command"][-1]


def test_the_build_has_its_targets_and_its_files(services):
    recipe = (ROOT / "deploy/Dockerfile").read_text()
    targets = {service["build"]["target"] for service in services.values() if "build" in service}
    assert targets <= set(re.findall(r"^FROM \S+ AS (\w+)$", recipe, re.MULTILINE))
    admitted = re.findall(r"^!(.+)$", (ROOT / ".dockerignore").read_text(), re.MULTILINE)
    assert all((ROOT / path).exists() for path in admitted)
    assert set(re.findall(r"(?:--mount=source=|/source/)([\w./]+)", recipe)) <= set(admitted)
