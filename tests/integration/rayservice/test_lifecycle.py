"""Suspending, timing out and deleting."""

import pytest

from tests.support.manifests import cluster_spec, ray_cluster
from tests.support.neighbours import another_owner
from tests.support.node import PENDING
from tests.support.ray_services import serve_config
from tests.support.waiting import consistently, eventually

TIMEOUT = "ray.io/initializing-timeout"


def hold(world, cluster):
    """Block a cluster's deletion until the returned function is called."""
    world.kube.patch("RayCluster", cluster, {"metadata": {"finalizers": ["example.com/hold"]}})
    return lambda: world.kube.patch("RayCluster", cluster, {"metadata": {"finalizers": None}})


def test_suspending_removes_everything_and_resuming_starts_afresh(world):
    service = world.create(suspend=True)
    service.wait_for("Suspended", "True", "SuspendComplete")
    assert service.clusters() == []

    service.patch(suspend=False)
    first = service.wait_until_settled()
    assert service.state("Suspended") == ("False", "RayServiceResumed")

    service.patch(suspend=True)
    service.wait_for("Suspended", "True")
    assert (service.clusters(), world.kube.names("Service", service.origin)) == ([], [])
    for type_ in ("Ready", "UpgradeInProgress", "Suspending"):
        assert service.state(type_) == ("False", "SuspendComplete")
    assert service.active() is None
    assert not service.status().keys() & {"serviceStatus", "numServeEndpoints"}

    service.patch(suspend=None)
    assert service.wait_until_settled() != first


def test_a_suspend_that_has_begun_finishes_first(world):
    service = world.serving()
    first = service.active()
    release = hold(world, first)

    service.patch(suspend=True)
    service.wait_for("Suspending", "True", "SuspendInProgress")
    service.patch(suspend=False)
    service.wait_for("Ready", "False", "SuspendInProgress")
    assert service.clusters() == [first]

    release()
    assert service.wait_until_settled() != first


@pytest.mark.long
def test_the_initializing_timeout_is_final_until_a_suspend(world):
    world.node.policy = lambda pod: PENDING
    service = world.create(annotations={TIMEOUT: "2"})
    service.wait_for("Ready", "False", "InitializingTimeout", "suspend")
    service.wait(service.clusters, [])
    eventually(lambda: "RayServiceInitializingTimeout" in service.event_reasons())

    world.node.policy = world.ray.policy
    service.annotate({TIMEOUT: "1h"})
    service.set_build("2")
    service.wait_for("Ready", "False", "InitializingTimeout")
    assert (service.clusters(), service.pending()) == ([], None)

    service.patch(suspend=True)
    service.wait_for("Suspended", "True")
    service.patch(suspend=False)
    service.wait_until_settled()


@pytest.mark.long
def test_neither_a_hung_dashboard_nor_an_invalid_edit_disarms_the_initializing_timeout(world):
    world.ray.defaults = {"dashboard": "hung"}
    service = world.create(annotations={TIMEOUT: "1h"})
    service.wait_for_pending()
    service.patch(serveConfigV2="[")
    service.wait_for("Accepted", "False")
    service.annotate({TIMEOUT: "1s"})
    service.wait(service.clusters, [])
    service.patch(serveConfigV2=serve_config())
    service.wait_for("Ready", "False", "InitializingTimeout")


@pytest.mark.long
def test_the_initializing_timeout_spares_a_service_that_has_served(world):
    service = world.serving()
    cluster = service.active()
    service.annotate({TIMEOUT: "1s"})
    world.node.policy = lambda pod: PENDING
    service.wait_for("Ready", "False", "ZeroServeEndpoints")
    consistently(service.clusters, [cluster])


def test_deletion_waits_for_its_own_clusters_and_spares_lookalikes(world):
    service = world.serving()
    own, lookalike = service.active(), f"{service.name}-other"
    manifest = ray_cluster(lookalike, labels=service.origin, **cluster_spec(groups=[]))
    manifest["metadata"]["ownerReferences"] = another_owner(world.kube)
    world.kube.create(manifest)
    release = hold(world, own)

    world.kube.delete("RayService", service.name)
    eventually(lambda: world.kube.get("RayCluster", own)["metadata"]["deletionTimestamp"])
    assert service.get()["metadata"]["finalizers"] == ["ray.io/rayservice-finalizer"]
    release()
    eventually(lambda: world.kube.find("RayService", service.name), None)
    eventually(lambda: world.kube.names("Service", service.origin), [])
    assert service.clusters() == [lookalike]
    eventually(lambda: world.operator.metric("kuberay_service_info", name=service.name), 0)


def test_an_orphaning_delete_leaves_the_cluster_serving(world):
    service = world.serving()
    cluster, pods = service.active(), service.pod_names()

    world.kube.delete("RayService", service.name, propagation="Orphan")
    service.wait(lambda: world.kube.find("RayService", service.name), None)
    assert (service.clusters(), service.pod_names(cluster), service.target()) == ([cluster], pods, cluster)
    assert "deletionTimestamp" not in world.kube.get("RayCluster", cluster)["metadata"]
