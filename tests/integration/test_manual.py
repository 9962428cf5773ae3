"""The manual explains every reason, and its examples work."""

import os
import re
import subprocess

import pytest
import yaml

from hack.paths import REPO
from hack.tools import program
from tests.support import gateways, manual
from tests.support.kube import condition
from tests.support.manifests import ray_cluster, ray_service
from tests.support.operator_process import COMMAND
from tests.support.waiting import eventually

RESOURCES = manual.ray_resources()


def needs_a_gateway(resource):
    return "clusterUpgradeOptions" in resource["spec"].get("upgradeStrategy", {})


def assert_accepted_with_no_warning(kube, resources):
    assert resources
    for resource in resources:
        kube.create(resource, strict=True)

    def verdict(resource):
        accepted = condition(kube.get(resource["kind"], resource["metadata"]["name"]), "Accepted")
        return accepted.get("status"), accepted.get("message")

    eventually(lambda: set(map(verdict, resources)), {("True", "")})


@pytest.mark.long
def test_the_manifests_are_accepted_with_no_warning(kube, make_operator):
    make_operator("--feature-gates=RayCronJob=true,GCSFaultToleranceEmbeddedStorage=true").start()
    assert_accepted_with_no_warning(kube, [each for each in RESOURCES if not needs_a_gateway(each)])


@pytest.mark.crds("gateway")
def test_so_are_those_that_need_a_gateway(kube, make_operator):
    gateways.install_crds(kube)
    make_operator().start()
    assert_accepted_with_no_warning(kube, list(filter(needs_a_gateway, RESOURCES)))


@pytest.mark.long
def test_plan_has_no_warning_about_the_manifests_or_their_clusters():
    text = yaml.safe_dump_all(RESOURCES)
    done = subprocess.run([COMMAND, "plan", "-f", "-"], input=text, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, f"{len(RESOURCES)} valid Ray resources\n")


def test_troubleshooting_explains_every_reason_of_up_to_date():
    source = "".join(path.read_text() for path in (REPO / "operator/ray_operator").rglob("reasons.py"))
    reasons = set(re.findall(r'= "(\w+)"', source))
    explained = set(re.findall(r"`(\w+)`", (REPO / "docs/troubleshooting.md").read_text()))
    assert len(reasons) > 20
    assert reasons - explained == set()


def test_the_command_for_going_back_removes_our_conditions_and_no_others(kube, plane, operator, tmp_path):
    both = {"Accepted", "UpToDate", "Reconciling"}
    ours = {"RayCluster": {*both, "Ready"}, "RayService": both}
    kube.create(ray_cluster("demo"))
    kube.create(ray_service("demo"))
    for kind in ours:
        eventually(lambda kind=kind: condition(kube.get(kind, "demo"), "Accepted")["status"], "True")
    operator.stop()

    def types(kind):
        return {each["type"] for each in kube.get(kind, "demo")["status"]["conditions"]}

    before = {kind: types(kind) for kind in ours}
    [script] = [text for _, text in manual.blocks(manual.DOCS / "switching.md") if "jq " in text]
    # Other tests share the API server.
    script = script.replace("--all-namespaces", f"--namespace={kube.namespace}")
    path = os.pathsep.join([str(program("kubectl").parent), str(program("jq").parent)])
    environment = {"PATH": path, "HOME": str(tmp_path), "KUBECONFIG": str(plane.kubeconfig)}
    subprocess.run(["/bin/bash", "-eo", "pipefail", "-c", script], env=environment, check=True)

    for kind, removed in ours.items():
        assert removed < before[kind]
        assert types(kind) == before[kind] - removed
