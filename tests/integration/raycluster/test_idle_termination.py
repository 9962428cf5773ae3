"""Idle termination, with the writes that Ray's autoscaler makes sent under its own account."""

import json

import pytest

from hack.process import ToolError
from tests.support.manifests import ray_cluster
from tests.support.ray_stand_in import RayStandIn
from tests.support.waiting import eventually

FINALIZER = "ray.io/idle-termination-cleanup-finalizer"
REDIS_FINALIZER = "ray.io/gcs-ft-redis-cleanup-finalizer"


def idle(policy=None, timeout=60):
    options = {"timeoutSeconds": timeout} | ({"policy": policy} if policy else {})
    return {"enableInTreeAutoscaling": True, "idleTerminationOptions": options}


def as_ray(cluster, *arguments):
    account = f"--as=system:serviceaccount:{cluster.kube.namespace}:{cluster.name}"
    return cluster.kube.kubectl(account, *arguments)


def suspend_as_ray(cluster):
    as_ray(cluster, "patch", "raycluster", cluster.name, "--type=merge", '-p={"spec": {"idleSuspend": true}}')


def delete_as_ray(cluster):
    finalizers = [*cluster.get()["metadata"].get("finalizers", ()), FINALIZER]
    patch = json.dumps({"metadata": {"finalizers": finalizers}})
    as_ray(cluster, "patch", "raycluster", cluster.name, "--type=merge", f"-p={patch}")
    as_ray(cluster, "delete", "raycluster", cluster.name, "--wait=false")


def may_delete(cluster, name=None):
    try:
        return (
            as_ray(cluster, "auth", "can-i", "delete", f"rayclusters/{name or cluster.name}").strip() == "yes"
        )
    except ToolError:
        return False


def test_an_idle_cluster_is_suspended_until_its_user_resumes_it(cluster):
    before = cluster.start(**idle()).names()
    assert not may_delete(cluster)
    suspend_as_ray(cluster)

    cluster.reaches("RayClusterSuspended", "True", reason="RayClusterIdleSuspended")
    cluster.reaches("RayClusterSuspended", "True", saying=["idle", "spec.idleSuspend"])
    assert (cluster.status()["state"], cluster.names()) == ("suspended", set())

    cluster.patch(suspend=True, idleSuspend=False).reaches(
        "RayClusterSuspended", "True", reason="RayClusterSuspended"
    )
    cluster.patch(suspend=False, idleSuspend=True).reaches(
        "RayClusterSuspended", "True", reason="RayClusterIdleSuspended"
    )
    assert len(cluster.patch(idleSuspend=False).settled().names() - before) == 2


def test_options_that_were_refused_cost_no_pod(cluster):
    before = cluster.start(**idle()).names()
    cluster.patch(**idle(timeout=-1))
    suspend_as_ray(cluster)
    cluster.reaches("Accepted", "False", saying=["timeoutSeconds"])
    cluster.reconcile_again().reaches("RayClusterSuspending", "False")
    assert cluster.names() == before


def test_an_old_role_gains_the_right_to_delete_its_own_cluster_only_while_the_policy_needs_it(cluster):
    before = cluster.start(enableInTreeAutoscaling=True).names()
    assert not may_delete(cluster)
    assert cluster.patch(**idle("Delete")).settled().names() == before
    eventually(lambda: may_delete(cluster))
    assert not may_delete(cluster, "another")
    cluster.patch(**idle("Suspend")).settled()
    eventually(lambda: not may_delete(cluster))


@pytest.mark.parametrize(
    "edit",
    [{}, {"autoscalerOptions": {"idleTimeoutSeconds": -1}}, {"tlsOptions": {"enabled": True}}],
    ids=["valid", "invalid", "unsupported"],
)
def test_a_cluster_that_ray_deletes_goes_with_an_event(cluster, edit):
    cluster.start(**idle("Delete")).patch(**edit).reaches("Accepted", "False" if edit else "True")
    eventually(lambda: may_delete(cluster))
    delete_as_ray(cluster)
    eventually(lambda: cluster.kube.find("RayCluster", cluster.name) is None)
    assert cluster.event("DeletedIdleRayCluster")["type"] == "Normal"


def test_options_that_were_refused_cost_ray_the_right_to_delete(cluster):
    cluster.start(**idle("Delete"))
    eventually(lambda: may_delete(cluster))
    cluster.patch(autoscalerOptions={"version": "v1"}).reaches("Accepted", "False", saying=["autoscaler v2"])
    eventually(lambda: not may_delete(cluster))


def test_the_redis_clean_up_still_follows(cluster):
    cluster.start(**idle("Delete"), gcsFaultToleranceOptions={"redisAddress": "redis:6379"})
    eventually(lambda: may_delete(cluster))
    delete_as_ray(cluster)
    eventually(lambda: cluster.kube.names("Job", cluster.selector))
    assert cluster.get()["metadata"]["finalizers"] == [REDIS_FINALIZER]


def test_a_cluster_that_cannot_be_decoded_goes_too(cluster):
    manifest = ray_cluster(cluster.name, rayVersion=2)
    manifest["metadata"]["finalizers"] = [FINALIZER]
    cluster.kube.create_unchecked(manifest)
    cluster.kube.delete("RayCluster", cluster.name)
    eventually(lambda: cluster.kube.find("RayCluster", cluster.name) is None)


@pytest.mark.long
def test_serve_applications_get_a_warning_and_other_clusters_are_not_asked(own_site, own_cluster):
    own_site.operator.start()
    with RayStandIn(own_site.kube, own_site.node) as stand_in:
        other = own_site.cluster("other").start(enableInTreeAutoscaling=True)
        cluster = own_cluster.start(**idle("Delete"))
        assert cluster.reaches("Accepted", "True")["message"] == ""
        stand_in.cluster(cluster.name).deploy({"applications": [{"name": "a", "import_path": "echo:app"}]})

        cluster.reaches("Accepted", "True", saying=["runs Serve applications", "deleted after 60 s"])
        assert cluster.event("QuestionableRayClusterSpec")["type"] == "Warning"
        assert cluster.patch(idleTerminationOptions=None).reaches("Accepted", "True")["message"] == ""
        assert not stand_in.cluster(other.name).requests
