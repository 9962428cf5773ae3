"""Fault tolerance with Redis, and the clean-up when such a cluster is deleted."""

import base64

import pytest

from tests.support.manifests import head, template
from tests.support.node import SUCCEEDED, failed
from tests.support.objects import annotations_of, container_of, env_of, labels_of, name_of
from tests.support.waiting import eventually

FINALIZER = "ray.io/gcs-ft-redis-cleanup-finalizer"
REDIS = {"redisAddress": "redis:6379"}
DEADLINE = "ray.io/gcs-ft-deletion-timeout"


def delete(cluster):
    cluster.kube.delete("RayCluster", cluster.name)


def job_of(cluster):
    return cluster.kube.find("Job", f"{cluster.name}-redis-cleanup")


def gone(cluster):
    eventually(lambda: cluster.kube.find("RayCluster", cluster.name), None)


def deleted_without_a_job(cluster):
    with cluster.kube.watch("Job", cluster.selector) as jobs:
        delete(cluster)
        gone(cluster)
    assert not jobs.events


@pytest.mark.crds("ours", "kuberay")
def test_a_deleted_cluster_stays_until_a_job_has_erased_its_state(cluster):
    password = {"secretKeyRef": {"name": "redis", "key": "password"}}
    cluster.start(gcsFaultToleranceOptions=REDIS | {"redisPassword": {"valueFrom": password}})
    metadata, the_head = cluster.get()["metadata"], cluster.head()
    assert metadata["finalizers"] == [FINALIZER]
    assert annotations_of(the_head)["ray.io/external-storage-namespace"] == metadata["uid"]
    assert '--redis-password="$REDIS_PASSWORD"' in container_of(the_head)["args"][0]
    assert env_of(cluster.pods("small")[0])["RAY_gcs_rpc_server_reconnect_timeout_s"] == "600"

    cluster.hold(name_of(the_head))
    delete(cluster)
    eventually(cluster.pods, [])
    assert not job_of(cluster)
    cluster.release(name_of(the_head))
    job = eventually(lambda: job_of(cluster))
    assert labels_of(job)["ray.io/node-type"] == "redis-cleanup"
    assert (job["spec"]["backoffLimit"], job["spec"]["activeDeadlineSeconds"]) == (0, 300)
    for env in (env_of(the_head), env_of(job["spec"]["template"])):
        assert env["RAY_external_storage_namespace"] == metadata["uid"]
        assert (env["RAY_REDIS_ADDRESS"], env["REDIS_PASSWORD"]) == ("redis:6379", password)
    cluster.event("CreatedRedisCleanupJob")
    [pod] = eventually(lambda: cluster.kube.list("Pod", {"job-name": name_of(job)}))
    eventually(
        lambda: annotations_of(cluster.kube.get("Pod", name_of(pod))).get("operator.ray.io/may-erase"),
        pod["metadata"]["uid"],
    )
    assert cluster.get()
    cluster.run_pods_as(lambda pod: SUCCEEDED)
    gone(cluster)


def test_the_job_leaves_out_what_only_the_head_needs(cluster):
    pod = {
        "initContainers": [{"name": "warm-up", "image": "example.com/other"}],
        "nodeSelector": {"cloud.google.com/gke-accelerator": "a100", "zone": "a"},
    }
    heavy = template(
        pod=pod, startupProbe={"tcpSocket": {"port": 1}}, resources={"limits": {"nvidia.com/gpu": "1"}}
    )
    delete(
        cluster.start(gcsFaultToleranceOptions=REDIS, head=head(template=heavy), enableInTreeAutoscaling=True)
    )
    spec = eventually(lambda: job_of(cluster))["spec"]["template"]["spec"]
    [container] = spec["containers"]
    assert "initContainers" not in spec and spec["nodeSelector"] == {"zone": "a"}
    assert not [key for key in container if key.endswith("Probe")]
    assert container["resources"] == {
        "requests": {"cpu": "200m", "memory": "256Mi"},
        "limits": {"cpu": "200m", "memory": "1Gi"},
    }


def test_a_failed_job_releases_the_cluster_with_a_warning_that_names_the_storage(cluster):
    delete(
        cluster.start(gcsFaultToleranceOptions=REDIS | {"externalStorageNamespace": f"keys-{cluster.name}"})
    )
    eventually(lambda: job_of(cluster))
    cluster.run_pods_as(lambda pod: failed())
    gone(cluster)
    warnings = eventually(
        lambda: [each for each in cluster.kube.events(cluster.name) if each["type"] == "Warning"]
    )
    assert f"keys-{cluster.name}" in warnings[0]["message"]


def test_the_deadline_releases_a_cluster_whose_head_is_stuck(cluster):
    cluster.start(gcsFaultToleranceOptions=REDIS, annotations={DEADLINE: "1"})
    uid = cluster.get()["metadata"]["uid"]
    cluster.hold(name_of(cluster.head()))
    deleted_without_a_job(cluster)
    assert uid in cluster.event("ForceDeletedStuckCluster")["message"]


def test_a_cluster_whose_fault_tolerance_was_switched_off_can_be_deleted(cluster):
    deleted_without_a_job(
        cluster.start(gcsFaultToleranceOptions=REDIS).patch(gcsFaultToleranceOptions=None).seen()
    )


def test_state_that_another_cluster_uses_is_not_erased(site, cluster):
    shared = REDIS | {"externalStorageNamespace": cluster.name}
    other = site.cluster().start(gcsFaultToleranceOptions=shared | {"redisAddress": "redis"})
    cluster.create(gcsFaultToleranceOptions=shared).reaches("UpToDate", "False", saying=[other.name])
    assert not cluster.pods()
    deleted_without_a_job(cluster)
    delete(other)
    eventually(lambda: job_of(other))


@pytest.mark.parametrize(
    "damage",
    [
        {"workerGroupSpecs": [{"groupName": "", "template": {}}]},
        {"headGroupSpec": {"template": {"spec": None}}},
    ],
    ids=["workers", "head"],
)
def test_an_invalid_cluster_can_be_deleted(cluster, damage):
    cluster.start(gcsFaultToleranceOptions=REDIS, annotations={DEADLINE: "2"})
    cluster.patch(**damage).reaches("Accepted", "False")
    delete(cluster)
    gone(cluster)


def test_the_older_annotation_turns_fault_tolerance_on_as_well(cluster):
    redis = head(
        rayStartParams={"redis-password": "secret"},
        template=template(env=[{"name": "RAY_REDIS_ADDRESS", "value": "redis"}]),
    )
    annotations = {"ray.io/ft-enabled": "True", "ray.io/external-storage-namespace": cluster.name}
    env = env_of(cluster.start(annotations=annotations, head=redis).head())
    assert env["RAY_external_storage_namespace"] == cluster.name
    source = env["REDIS_PASSWORD"]["secretKeyRef"]
    assert base64.b64decode(cluster.kube.get("Secret", source["name"])["data"][source["key"]]) == b"secret"
    assert cluster.get()["metadata"]["finalizers"] == [FINALIZER]


def test_switching_clean_up_off_releases_clusters_that_have_the_finalizer(own_site, own_cluster):
    own_site.operator.start()
    own_cluster.start(gcsFaultToleranceOptions=REDIS)
    own_site.operator.env["ENABLE_GCS_FT_REDIS_CLEANUP"] = "false"
    own_site.operator.restart()
    deleted_without_a_job(own_cluster)
    assert "finalizers" not in own_site.cluster().start(gcsFaultToleranceOptions=REDIS).get()["metadata"]


def test_a_foreground_delete_cleans_up_too(cluster):
    cluster.start(gcsFaultToleranceOptions=REDIS)
    with cluster.kube.watch("Job", cluster.selector) as jobs:
        cluster.kube.delete("RayCluster", cluster.name, propagation="Foreground")
        eventually(lambda: job_of(cluster), timeout=90)
        cluster.run_pods_as(lambda pod: SUCCEEDED)
        gone(cluster)
    assert any(job["status"].get("succeeded") for _, job in jobs.events)


def test_an_orphaning_delete_leaves_the_pods_and_their_state(cluster):
    before = cluster.start(gcsFaultToleranceOptions=REDIS).names()
    cluster.kube.delete("RayCluster", cluster.name, propagation="Orphan")
    eventually(lambda: cluster.kube.find("RayCluster", cluster.name), None, timeout=90)
    assert cluster.names() == before and not job_of(cluster)


def test_a_namespace_that_is_being_deleted_does_not_wait_for_a_job_that_it_refuses(own_site, own_cluster):
    own_site.operator.start()
    own_cluster.start(gcsFaultToleranceOptions=REDIS)
    uid = own_cluster.get()["metadata"]["uid"]
    own_site.kube.delete("Namespace", own_site.kube.namespace)
    own_site.kube.delete("RayCluster", own_cluster.name, missing_ok=True)
    gone(own_cluster)
    eventually(lambda: f"storage namespace {uid}" in own_site.operator.log())


def test_a_storage_namespace_read_from_one_key_is_shared(site, cluster):
    source = {"configMapKeyRef": {"name": cluster.name, "key": "namespace"}}
    reading = head(template=template(env=[{"name": "RAY_external_storage_namespace", "valueFrom": source}]))
    site.cluster().start(gcsFaultToleranceOptions=REDIS, head=reading)
    cluster.create(gcsFaultToleranceOptions=REDIS, head=reading).reaches(
        "UpToDate", "False", reason="SharedStorage"
    )
    deleted_without_a_job(cluster)
