"""A head uses Redis only with keys of its own, and its Pod shows no password."""

import json
import subprocess

import pytest

from tests.support.manifests import group, head, merged, ray_cluster, template
from tests.support.objects import env_of, labels_of
from tests.unit.schedulers.planning import Namespace, reasons, writes

SHARED = {"redisAddress": "redis.shared:6379", "externalStorageNamespace": "prod"}
EARLIER, LATER = "2020-01-01T00:00:00Z", "2022-01-01T00:00:00Z"
CONDITION = {"status": "True", "reason": "Ready", "message": "", "lastTransitionTime": LATER}
PROVISIONED = {"conditions": [CONDITION | {"type": "RayClusterProvisioned"}]}
LEGACY = {
    "annotations": {"ray.io/ft-enabled": "true"},
    "head": head(
        rayStartParams={"redis-password": "hunter2"},
        template=template(env=[{"name": "RAY_REDIS_ADDRESS", "value": "redis"}]),
    ),
}


def beside(created, *, runs=False, options=SHARED, namespace="theirs", **fields):
    """Returns the namespace of a cluster from 2021, which also shows another with the same keys."""
    space = Namespace(ray_cluster(gcsFaultToleranceOptions=options))
    space.edit(metadata={"creationTimestamp": "2021-01-01T00:00:00Z"})
    other = Namespace(ray_cluster("other", gcsFaultToleranceOptions=options, **fields), namespace)
    other.edit(metadata={"creationTimestamp": created, "uid": "other"})
    if runs:
        other.reconcile()
    for obj in (other.resource, *other.all("Pod")):
        space.objects[obj["kind"], obj["metadata"]["name"]] = obj
    return space


def starts(space):
    return "Create" in writes(space.reconcile(), "Pod")


@pytest.mark.parametrize(
    ("namespace", "words"), [("theirs", "another namespace"), ("ns", "RayCluster other")]
)
def test_the_younger_of_two_clusters_with_the_same_keys_waits(namespace, words):
    space = beside(EARLIER, namespace=namespace)
    forecast = space.reconcile()
    [blocker] = forecast.blockers
    assert blocker.reason == "SharedStorage" and words in blocker.message and "theirs" not in blocker.message
    assert not space.all("Pod")
    del space.objects["RayCluster", "other"]
    assert starts(space)


def test_the_older_waits_only_for_one_that_started_before_it():
    assert starts(beside(LATER))
    space = beside(LATER, runs=True)
    assert not starts(space)
    space.edit(status=PROVISIONED)
    assert starts(space)


def test_a_suspended_cluster_and_a_redis_in_each_pod_hold_nobody_up():
    assert starts(beside(EARLIER, suspend=True))
    for address in ("localhost:6379", "127.0.0.1:6379", "$(REDIS_HOST):6379"):
        assert starts(beside(EARLIER, runs=True, options=SHARED | {"redisAddress": address}, namespace="ns"))


@pytest.mark.parametrize(
    ("fields", "variable", "value"),
    [
        ({"redisAddress": "redis", "redisPassword": {"value": "hunter2$$"}}, "REDIS_PASSWORD", b"hunter2$"),
        ({"redisAddress": "redis://:hunter2@redis"}, "RAY_REDIS_ADDRESS", b"redis://:hunter2@redis"),
        (None, "REDIS_PASSWORD", b"hunter2"),
    ],
)
def test_a_literal_password_reaches_the_head_and_the_clean_up_through_a_secret(fields, variable, value):
    space = Namespace(ray_cluster(**({"gcsFaultToleranceOptions": fields} if fields else LEGACY)))
    space.reconcile()
    assert space.one("Secret")["data"] == {variable: value}
    pods = space.all("Pod")
    # A foreground deletion leaves nothing of the cluster.
    space.objects.clear()
    finalizers = ["ray.io/gcs-ft-redis-cleanup-finalizer"]
    space.edit(metadata={"deletionTimestamp": "2999-01-01T00:00:00Z", "finalizers": finalizers})
    space.reconcile()
    assert space.one("Secret")["data"] == {variable: value}
    assert "hunter2" not in json.dumps([pods, space.one("Job")])
    for pod in (pods[0], space.one("Job")["spec"]["template"]):
        assert env_of(pod)[variable] == {"secretKeyRef": {"name": "demo-redis-credentials", "key": variable}}


def test_a_running_head_keeps_its_password_and_the_next_gets_the_new_one():
    space = Namespace(ray_cluster(gcsFaultToleranceOptions={"redisPassword": {"value": "old"}}))
    space.reconcile()
    space.edit(spec={"gcsFaultToleranceOptions": {"redisPassword": {"value": "new"}}})
    assert not writes(space.reconcile(), "Secret")
    [name] = (
        pod["metadata"]["name"] for pod in space.all("Pod") if labels_of(pod)["ray.io/group"] != "small"
    )
    del space.objects["Pod", name]
    assert starts(space) and space.one("Secret")["data"] == {"REDIS_PASSWORD": b"new"}


def test_somebody_elses_secret_is_not_overwritten():
    space = Namespace(ray_cluster(gcsFaultToleranceOptions={"redisPassword": {"value": "mine"}}))
    space.add(
        merged({"apiVersion": "v1", "kind": "Secret"}, {"metadata": {"name": "demo-redis-credentials"}})
    )
    forecast = space.reconcile()
    assert reasons(forecast) == ["NameConflict"] and not writes(forecast, "Secret") and not space.all("Pod")


def test_a_worker_does_not_get_the_password_that_it_never_uses():
    space = Namespace(ray_cluster(groups=[group(rayStartParams={"redis-password": "hunter2"})], **LEGACY))
    space.reconcile()
    assert len(space.all("Pod")) == 2 and "hunter2" not in json.dumps(space.all("Pod"))


def test_waiting_for_a_cluster_that_is_being_deleted_stalls_nothing():
    space = beside(EARLIER, runs=True)
    space.objects["RayCluster", "other"]["metadata"]["deletionTimestamp"] = LATER
    assert reasons(space.reconcile()) == ["Replacing"]


@pytest.mark.parametrize(
    ("given", "received"),
    [
        ("hunter2 x", "hunter2 x"),
        ("hunter2&(x)", "hunter2&(x)"),
        ("'hunter2 $x'", "hunter2 $x"),
        ("hunter2'x", "hunter2'x"),
        ("hunter2~é", "hunter2~é"),
    ],
)
def test_a_password_that_needs_quoting_is_in_the_secret_too_and_reaches_ray_whole(given, received):
    space = Namespace(
        ray_cluster(groups=[], **merged(LEGACY, {"head": {"rayStartParams": {"redis-password": given}}}))
    )
    space.reconcile()
    pod, data = space.one("Pod"), space.one("Secret")["data"]
    assert "hunter2" not in json.dumps(pod)
    command = pod["spec"]["containers"][0]["args"][0]
    for name, source in env_of(pod).items():
        if "secretKeyRef" in source:  # As the kubelet does.
            command = command.replace(f"$({name})", data[source["secretKeyRef"]["key"]].decode())
    script = f'ray() {{ printf "%s\\n" "$@"; }}; {command}'
    result = subprocess.run(["/bin/bash", "-c", script], capture_output=True, text=True, check=True)
    assert f"--redis-password={received}" in result.stdout.splitlines()


@pytest.mark.parametrize("given", ["$MINE", '"${MINE}"', "$(MINE)"])
def test_a_password_from_a_variable_needs_no_secret(given):
    space = Namespace(ray_cluster(**merged(LEGACY, {"head": {"rayStartParams": {"redis-password": given}}})))
    space.reconcile()
    assert space.all("Pod") and not space.all("Secret")
