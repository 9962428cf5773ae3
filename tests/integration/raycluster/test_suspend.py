"""Suspending a cluster or one of its groups."""

import pytest

from tests.support.kube import condition
from tests.support.manifests import group
from tests.support.objects import name_of


@pytest.mark.crds("ours", "kuberay")
@pytest.mark.parametrize("resumed", [False, None], ids=["false", "removed"])
def test_a_suspended_cluster_keeps_only_its_services_until_it_resumes(cluster, resumed):
    before, service = cluster.start().names(), cluster.service()
    cluster.patch(suspend=True).reaches("RayClusterSuspended", "True")
    for kind in ("RayClusterSuspending", "RayClusterProvisioned"):
        cluster.reaches(kind, "False")
    assert not condition(cluster.get(), "Ready")
    assert not cluster.kube.names("Pod", cluster.selector)
    assert cluster.service() == service
    assert (cluster.status()["state"], cluster.status()["desiredWorkerReplicas"]) == ("suspended", 1)

    cluster.patch(suspend=resumed).settled().reaches("RayClusterSuspended", "False")
    assert len(cluster.names() - before) == 2
    assert cluster.status()["stateTransitionTimes"].keys() == {"ready", "suspended"}


def test_a_cluster_that_starts_suspended_gets_its_service_and_never_a_pod(cluster):
    with cluster.kube.watch("Pod", cluster.selector) as pods:
        cluster.create(suspend=True).reaches("RayClusterSuspended", "True")
    assert cluster.service() and not pods.events


def test_a_suspension_that_has_begun_completes_before_the_cluster_resumes(cluster):
    before = cluster.start().names()
    [worker] = cluster.names("small")
    cluster.hold(worker)
    cluster.patch(suspend=True).reaches("RayClusterSuspending", "True")
    cluster.reaches("UpToDate", "False", reason="Suspending")
    cluster.patch(suspend=False).reaches("RayClusterSuspending", "True")
    assert not cluster.pods()
    cluster.release(worker)
    assert len(cluster.settled().names() - before) == 2


def test_an_invalid_cluster_can_still_be_suspended(cluster):
    cluster.start().edit_group(minReplicas=3, maxReplicas=1).reaches("Accepted", "False")
    cluster.patch(suspend=True).reaches("RayClusterSuspended", "True")
    assert not cluster.pods()


@pytest.mark.crds("ours", "kuberay")
def test_a_suspended_group_has_no_pods_and_the_rest_is_ready(cluster):
    cluster.start(groups=[group("a", minReplicas=1), group("b")])
    rest = {name_of(cluster.head()), *cluster.names("b")}
    assert cluster.edit_group(suspend=True).settled().names() == rest
    assert cluster.status()["desiredWorkerReplicas"] == 1
    cluster.edit(lambda spec: spec["workerGroupSpecs"][0].pop("suspend")).settled()
    assert len(cluster.names("a")) == 1
