import os
import re

import pytest
import yaml

from deploy.generate import ROOT
from stream_detector.cli.settings import gather
from stream_detector.settings.commands import Run, Train
from tests.deploy.tools import output, tool

KUBERNETES = "1.33"


@pytest.fixture(scope="module")
def built():
    return list(yaml.safe_load_all(output(tool("kustomize"), "build", ROOT / "deploy/kubernetes")))


@pytest.fixture(scope="module")
def by_kind(built):
    return {resource["kind"]: resource for resource in built}


@pytest.fixture(scope="module")
def pods(by_kind):
    job = by_kind["CronJob"]["spec"]["jobTemplate"]
    return {"detector": by_kind["Deployment"]["spec"]["template"], "trainer": job["spec"]["template"]}


def variables_of(pod, built):
    name = pod["spec"]["containers"][0]["envFrom"][0]["configMapRef"]["name"]
    return next(resource["data"] for resource in built if resource["metadata"]["name"] == name)


def test_manifests_match_their_schemas(built):
    from cloudcoil.models.keda.v1alpha1 import ScaledObject
    from cloudcoil.models.prometheus_operator.v1 import PodMonitor, PrometheusRule
    from kubernetes_validate import validate

    custom = {model.__name__: model for model in (ScaledObject, PodMonitor, PrometheusRule)}
    assert {resource["kind"] for resource in built} > custom.keys()
    for resource in built:
        if model := custom.get(resource["kind"]):  # it drops unknown fields, which the comparison then shows
            assert model.model_validate(resource).model_dump(by_alias=True, exclude_unset=True) == resource
        else:
            validate(resource, KUBERNETES, strict=True)


@pytest.mark.parametrize("role", ["detector", "trainer"])
def test_pods_get_settings_that_the_command_accepts(role, pods, built, monkeypatch):
    monkeypatch.setattr(os, "environ", variables_of(pods[role], built))
    settings, pod = gather(Run if role == "detector" else Train, {}), pods[role]["spec"]
    assert pod["enableServiceLinks"] is False
    assert settings.brokers and settings.model.is_relative_to(
        pod["containers"][0]["volumeMounts"][0]["mountPath"]
    )
    assert all(
        port["containerPort"] == settings.metrics_port for port in pod["containers"][0].get("ports", [])
    )


def test_pods_are_confined(pods):
    for pod in pods.values():
        (container,) = pod["spec"]["containers"]
        assert pod["spec"]["securityContext"]["runAsNonRoot"]
        assert container["securityContext"]["readOnlyRootFilesystem"]
        assert container["resources"]["limits"].keys() == {"cpu", "memory"}


def test_scraping_finds_the_detector_and_not_the_trainer(by_kind, pods):
    monitor = by_kind["PodMonitor"]["spec"]
    wanted = monitor["selector"]["matchLabels"].items()
    assert [role for role, pod in pods.items() if wanted <= pod["metadata"]["labels"].items()] == ["detector"]
    assert (
        monitor["podMetricsEndpoints"][0]["port"]
        == pods["detector"]["spec"]["containers"][0]["ports"][0]["name"]
    )


def test_scaling_watches_the_detectors_own_group_and_topic(by_kind, pods, built):
    scaling = by_kind["ScaledObject"]["spec"]
    borrowed = {name for key, name in scaling["triggers"][0]["metadata"].items() if key.endswith("FromEnv")}
    assert scaling["scaleTargetRef"]["name"] == by_kind["Deployment"]["metadata"]["name"]
    assert len(borrowed) == 3 and borrowed <= variables_of(pods["detector"], built).keys()


def test_keda_can_resolve_the_brokers_from_its_own_namespace(pods, built):
    for address in variables_of(pods["detector"], built)["STREAM_DETECTOR_BROKERS"].split(","):
        assert re.fullmatch(r"[\w-]+\.[\w-]+\.svc\.cluster\.local:\d+", address)


def test_the_trainer_is_given_its_volume_where_fsgroup_does_not_apply(pods):
    pod = pods["trainer"]["spec"]
    (owner,), (trainer,) = pod["initContainers"], pod["containers"]
    (mount,), user = owner["volumeMounts"], pod["securityContext"]["runAsUser"]
    assert mount in trainer["volumeMounts"] and owner["image"] == trainer["image"]
    assert f"chown {user}:{user} {mount['mountPath']}" in owner["command"][-1]
    assert owner["securityContext"]["capabilities"] == {"drop": ["ALL"], "add": ["CHOWN"]}


def test_a_refused_model_fails_the_job_and_is_not_trained_again(by_kind, pods):
    assert by_kind["CronJob"]["spec"]["jobTemplate"]["spec"]["backoffLimit"] == 0
    assert pods["trainer"]["spec"]["restartPolicy"] == "Never"
