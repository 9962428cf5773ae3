"""Clusters in a namespace whose admission control changes or refuses what the operator writes."""

import pytest

from tests.support.kube import ApiError
from tests.support.manifests import NO_AUTH, head
from tests.support.objects import labels_of
from tests.support.waiting import eventually
from tests.support.webhook import mutating_webhook


@pytest.fixture
def cluster(own_site, own_cluster):
    own_site.operator.start()
    return own_cluster


def replace(path, value):
    return [{"op": "add", "path": path, "value": value}]


def test_a_service_that_a_webhook_changes_back_is_reported_and_not_patched_again(cluster, tmp_path):
    def internal(service):
        if service["spec"]["type"] != "LoadBalancer":
            return []
        return [
            *replace("/spec/type", "ClusterIP"),
            *replace("/spec/allocateLoadBalancerNodePorts", None),
            *replace("/spec/externalTrafficPolicy", None),
        ]

    with mutating_webhook(cluster.kube, tmp_path, "services", internal) as patched:
        cluster.start(head=head(serviceType="LoadBalancer"), authOptions=NO_AUTH)
        cluster.reaches("UpToDate", "False", saying=["webhook", "demo-head-svc", "spec.type"])
        before = len(patched)
        [worker] = cluster.names("small")
        cluster.kube.delete("Pod", worker)
        eventually(lambda: cluster.names("small") - {worker})
        cluster.ready()
        assert len(patched) == before
    assert cluster.reconcile_again().settled().service()["spec"]["type"] == "LoadBalancer"


def test_a_service_is_not_recreated_if_a_webhook_would_change_the_new_one_too(cluster, tmp_path):
    def headless(service):
        return [] if service["spec"].get("clusterIP") else replace("/spec/clusterIP", "None")

    with mutating_webhook(cluster.kube, tmp_path, "services", headless) as patched:
        cluster.create(head=head(headService={}))
        cluster.reaches("UpToDate", "False", saying=["webhook", "immutable"])
        assert len(patched) == 1


@pytest.mark.long
@pytest.mark.parametrize("label", ["group", "cluster"])
def test_workers_whose_label_a_webhook_rewrites_are_not_created_in_a_loop(cluster, tmp_path, label):
    def relabel(pod):
        is_worker = labels_of(pod)["ray.io/node-type"] == "worker"
        return replace(f"/metadata/labels/ray.io~1{label}", "other") if is_worker else []

    with mutating_webhook(cluster.kube, tmp_path, "pods", relabel) as patched:
        cluster.create().reaches("UpToDate", "False", saying=["webhook", f"ray.io/{label}", "other"])
        cluster.reconcile_again().reaches("Ready", "False", saying=["webhook"])
        assert [each["operation"] for each in patched].count("CREATE") == 1
        assert not cluster.kube.names("Pod", {"ray.io/node-type": "worker"})
    cluster.reconcile_again().settled()


def limit_range(kube, cpu):
    limits = [{"type": "Container", "min": {"cpu": cpu}}]
    kube.apply(
        {"apiVersion": "v1", "kind": "LimitRange", "metadata": {"name": "a"}, "spec": {"limits": limits}}
    )
    small = {"name": "a", "image": "a", "resources": {"limits": {"cpu": "1m"}}}

    def refusal():
        try:
            kube.create(as_pod({"spec": {"containers": [small]}}), dry_run=True)
        except ApiError as error:
            return error.message
        return ""

    eventually(lambda: f"minimum cpu usage per Container is {cpu}," in refusal())


def as_pod(template):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "trial"}, "spec": template["spec"]}


def test_under_a_cpu_floor_workers_start_and_the_redis_clean_up_is_admitted_or_reported(cluster):
    kube = cluster.kube
    limit_range(kube, "500m")
    cluster.start(gcsFaultToleranceOptions={"redisAddress": "redis"})
    limit_range(kube, "2")
    kube.delete("RayCluster", cluster.name)
    cluster.reaches("Ready", "False", saying=["Redis clean-up", "minimum cpu usage per Container is 2"])
    limit_range(kube, "500m")
    [job] = eventually(lambda: kube.list("Job"))
    kube.create(as_pod(job["spec"]["template"]), dry_run=True)
