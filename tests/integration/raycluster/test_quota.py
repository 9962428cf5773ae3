"""A write that the API server rejects blocks only its own step."""

import pytest

from tests.support.kube import condition
from tests.support.manifests import group, template
from tests.support.node import READY, waiting
from tests.support.objects import created_at, labels_of
from tests.support.waiting import eventually

GPU = template(resources={"limits": {"cpu": "1", "nvidia.com/gpu": "1"}})


def set_quota(kube, hard):
    kube.apply(
        {"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "q"}, "spec": {"hard": hard}}
    )
    eventually(lambda: kube.get("ResourceQuota", "q")["status"]["hard"], hard)


@pytest.mark.crds("ours", "kuberay")
def test_a_quota_on_one_group_is_reported_and_starves_no_other(own_site, own_cluster):
    cluster = own_cluster
    set_quota(cluster.kube, {"requests.nvidia.com/gpu": "1"})
    own_site.operator.start()
    cluster.create(groups=[group("gpu", 3, template=GPU), group("cpu", 2)])
    eventually(lambda: cluster.status()["readyWorkerReplicas"], 3)
    assert (len(cluster.pods("gpu")), len(cluster.pods("cpu"))) == (1, 2)
    cluster.reaches("Ready", "False", saying=["group gpu: 1 of 3 ready", "exceeded quota"])
    failure = cluster.reaches(
        "ReplicaFailure", "True", reason="FailedCreateWorkerPod", saying=["exceeded quota"]
    )
    assert failure["message"].startswith("FailedCreateWorkerPod\n")
    cluster.reaches("RayClusterProvisioned", "False")
    assert cluster.event("FailedToCreateWorkerPod")["type"] == "Warning"
    assert "state" not in cluster.status()

    set_quota(cluster.kube, {"requests.nvidia.com/gpu": "3"})
    assert not condition(cluster.settled().get(), "ReplicaFailure")


@pytest.mark.long
def test_a_renamed_group_makes_room_in_a_quota_one_worker_at_a_time(own_site, own_cluster):
    cluster = own_cluster
    set_quota(cluster.kube, {"requests.nvidia.com/gpu": "2"})
    own_site.operator.start()
    cluster.start(groups=[group("old", 2, template=GPU)])
    cluster.run_pods_as(lambda pod: waiting() if labels_of(pod)["ray.io/group"] == "new" else READY)
    cluster.edit_group(groupName="new").reaches("UpToDate", "False", saying=["ImagePullBackOff", "1 replica"])
    assert len(cluster.pods("old")) == len(cluster.pods("new")) == 1
    cluster.run_pods_as(lambda pod: READY)
    assert not cluster.settled().pods("old")


@pytest.mark.long
def test_a_replica_that_a_quota_cuts_short_is_not_recreated_in_a_loop(own_site, own_cluster):
    cluster = own_cluster
    set_quota(cluster.kube, {"requests.nvidia.com/gpu": "2"})
    own_site.operator.start()
    with cluster.kube.watch("Pod", {"ray.io/group": "gpu"}) as pods:
        cluster.create(groups=[group("gpu", numOfHosts=3, template=GPU)])
        cluster.reaches("Ready", "False", saying=["exceeded quota"])
        eventually(lambda: len(pods.names("ADDED")) >= 5)
    born = [created_at(pod) for change, pod in pods.events if change == "ADDED"]
    assert born[4] - born[0] >= 1 + 2  # Each attempt makes two Pods.
    set_quota(cluster.kube, {"requests.nvidia.com/gpu": "3"})
    assert len(cluster.settled().pods("gpu")) == 3


def test_a_template_that_the_server_refuses_stops_only_its_group(cluster):
    broken = template(volumeMounts=[{"name": "missing", "mountPath": "/data"}])
    cluster.create(groups=[group("bad", template=broken), group("good")])
    cluster.reaches("Ready", "False", saying=["bad", "missing"])
    eventually(lambda: cluster.status()["readyWorkerReplicas"], 1)
    cluster.edit_group(template=template()).settled()


def test_a_head_that_the_server_refuses_is_reported(cluster):
    broken = template(volumeMounts=[{"name": "missing", "mountPath": "/data"}])
    cluster.create(head={"template": broken})
    cluster.reaches("ReplicaFailure", "True", reason="FailedCreateHeadPod", saying=["missing"])
    cluster.reaches("Ready", "False", saying=["missing"])
    cluster.reaches("HeadPodReady", "False", reason="HeadPodNotFound")
    cluster.event("FailedToCreateHeadPod")
    cluster.patch(headGroupSpec={"template": template()}).settled()
