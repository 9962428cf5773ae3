"""`helm upgrade --install --wait` with a Ray resource in the chart. Flux judges with the same library."""

import contextlib
import json
import re

import pytest

from tests.support.helm import Helm, HelmError
from tests.support.kube import condition
from tests.support.manifests import cluster_spec, head, ray_cluster, ray_job, ray_service, template
from tests.support.node import unschedulable, waiting
from tests.support.ray_clusters import RECREATE
from tests.support.ray_services import RayService, serve_config
from tests.support.ray_stand_in import RayStandIn
from tests.support.waiting import eventually

BAD_IMAGE, LARGE_IMAGE = "rayproject/ray:no-such-tag", "rayproject/ray:needs-a-new-node"
POD_STATES = {BAD_IMAGE: waiting("ImagePullBackOff", "no such tag"), LARGE_IMAGE: unschedulable()}


@pytest.fixture
def release(kube, node, tmp_path):
    """`release(manifest)` installs or upgrades a chart with that resource, and waits."""
    chart = tmp_path / "chart"
    (chart / "templates").mkdir(parents=True)
    (chart / "Chart.yaml").write_text("{apiVersion: v2, name: demo, version: 1.0.0}")

    def upgrade(manifest, timeout="90s"):
        (chart / "templates/resource.yaml").write_text(json.dumps(manifest))
        Helm(4, kube)("upgrade", "--install", "demo", chart, "--wait", f"--timeout={timeout}")
        return kube.get(manifest["kind"], "demo")

    with RayStandIn(kube, node) as ray:
        node.policy = lambda pod: POD_STATES.get(pod["spec"]["containers"][0]["image"]) or ray.policy(pod)
        yield upgrade


def fails(saying):
    """Helm ends because the resource has stalled, and not at its timeout."""
    return pytest.raises(HelmError, match=rf"(?s)status: Failed(?!.*deadline exceeded).*{re.escape(saying)}")


def times_out():
    return pytest.raises(HelmError, match=r"(?s)status: InProgress.*deadline exceeded")


def running(image):
    return head(template=template(image=image))


@pytest.mark.parametrize("manifest", [ray_cluster(), ray_service(), ray_job()], ids=lambda each: each["kind"])
def test_helm_waits_for_the_operator_to_see_a_new_resource(release, manifest):
    with times_out():
        release(manifest, timeout="3s")


def test_a_cluster(release, operator):
    with fails("ImagePullBackOff"):
        release(ray_cluster(head=running(BAD_IMAGE), upgradeStrategy=RECREATE))
    assert condition(release(ray_cluster(upgradeStrategy=RECREATE)), "Ready")["status"] == "True"
    assert release(ray_cluster(suspend=True))["status"]["state"] == "suspended"
    assert release(ray_cluster(suspend=False))["status"]["state"] == "ready"
    reported = release(ray_cluster(head=running("rayproject/ray:other")))
    assert condition(reported, "UpToDate")["reason"] == "OutdatedPods"


def test_helm_waits_for_a_node_that_may_still_come(kube, release, operator):
    with times_out():
        release(ray_cluster(head=running(LARGE_IMAGE)), timeout="5s")
    eventually(lambda: "Insufficient" in condition(kube.get("RayCluster", "demo"), "Reconciling")["message"])


def test_a_service(kube, release, operator):
    def service(image="rayproject/ray:2.60.0", config=None):
        cluster = cluster_spec(head=running(image), groups=[])
        return ray_service(cluster=cluster, serveConfigV2=config or serve_config())

    assert release(service())["status"]["numServeEndpoints"]
    first = RayService(kube, "demo").active()
    with fails("serveConfigV2"):
        release(service(config="applications: [oops"))
    with fails("UpToDate has the details"):
        release(service(config=serve_config(import_path="missing_module:app")))
    assert condition(kube.get("RayService", "demo"), "Stalled")["reason"] == "ServeConfigFailed"
    release(service())
    with fails("ImagePullBackOff"):
        release(service(BAD_IMAGE))
    with times_out():
        release(service(LARGE_IMAGE), timeout="8s")
    upgraded = release(service("rayproject/ray:other"))
    assert upgraded["status"]["activeServiceStatus"]["rayClusterName"] != first


def test_a_job(kube, release, operator):
    def job(entrypoint):
        return ray_job(entrypoint=entrypoint, submissionMode="HTTPMode", cluster=cluster_spec(groups=[]))

    assert release(job("sleep 600"))["status"]["jobStatus"] in ("PENDING", "RUNNING")
    with fails("entrypoint"):
        release(job("exit 3"))
    kube.delete("RayJob", "demo")
    eventually(lambda: kube.find("RayJob", "demo"), None)
    with contextlib.suppress(HelmError):  # Helm may see the job running, or already failed.
        release(job("exit 3"))
    eventually(lambda: condition(kube.get("RayJob", "demo"), "Failed")["status"], "True")
    with fails("The job has failed"):
        release(job("exit 3"))
