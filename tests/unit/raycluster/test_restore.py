"""A RayCluster that is restored, or created again after `--cascade=orphan`, and so has a new UID."""

import dataclasses
from types import SimpleNamespace
from unittest.mock import AsyncMock

import msgspec
import pytest
from msgspec.structs import replace

from controller_runtime.errors import ApiError
from ray_api.annotations import REDIS_CLEANUP_FINALIZER
from ray_api.validation import validate_cluster
from ray_operator.controllers.raycluster.decide import decide
from ray_operator.controllers.raycluster.model import Observed
from ray_operator.controllers.raycluster.observe import interpret, observe
from ray_operator.controllers.raycluster.redis_storage import with_same_keys
from ray_operator.controllers.raycluster.spec import validate
from ray_operator.kube import kinds
from ray_operator.kube.times import timestamp
from ray_operator.kube.views import Child, Job, Pod
from ray_operator.reconcile.plan import Create, Delete, Patch
from ray_operator.resources.names import PodNames
from ray_operator.settings import Settings
from ray_operator.state import stored
from tests.support.manifests import NO_AUTH, group, head
from tests.support.objects import env_of, name_of
from tests.unit.raycluster.building import actions, cluster_of, created, decision_for

NOW = 1_700_000_000
OLD_UID = "uid-demo"
STORAGE = "RAY_external_storage_namespace"


def with_metadata(cluster, **fields):
    return replace(cluster, metadata=replace(cluster.metadata, **fields))


def with_redis(uid=OLD_UID, **options):
    options = {"redisAddress": "redis", **options}
    cluster = cluster_of(groups=[], gcsFaultToleranceOptions=options, upgradeStrategy={"type": "Recreate"})
    return with_metadata(cluster, uid=uid)


def head_of(cluster, *, owner):
    [pod] = created(decision_for(cluster), "Pod")
    references = pod["metadata"].pop("ownerReferences")
    if owner:
        pod["metadata"]["ownerReferences"] = [references[0] | {"uid": owner}]
    return pod


def as_pod(manifest):
    return msgspec.json.decode(msgspec.json.encode(manifest), type=Pod)


def after_seeing(cluster, pod):
    """Return the cluster with the state that a reconcile stores. That must disturb nothing."""
    decision = decision_for(cluster, [pod])
    assert not actions(decision, Create | Delete, "Pod") and not decision.plan.blockers
    text = stored.write(decision.state)
    return with_metadata(cluster, annotations={stored.STATE: text} if text else {})


def next_storage(cluster):
    return env_of(created(decision_for(cluster), "Pod")[0])[STORAGE]


def observed_of(cluster, **fields):
    validated = validate(cluster, Settings())
    observed = Observed(
        cluster=cluster, validated=validated, now=NOW, pod_names=PodNames("seed", {}), **fields
    )
    return interpret(observed, Settings())


def deleted(cluster):
    return with_metadata(cluster, deletion_timestamp=timestamp(NOW), finalizers=(REDIS_CLEANUP_FINALIZER,))


@pytest.fixture
def restored():
    return after_seeing(with_redis("new"), head_of(with_redis(), owner=None))


@pytest.mark.parametrize("owner", [None, "new"], ids=["orphan", "adopted-by-an-earlier-release"])
def test_every_later_head_keeps_the_storage_namespace_of_the_running_one(owner):
    cluster = after_seeing(with_redis("new"), head_of(with_redis(), owner=owner))
    assert next_storage(cluster) == OLD_UID
    cluster = after_seeing(cluster, head_of(cluster, owner="new"))
    assert next_storage(with_metadata(cluster, uid="restored-again-without-pods")) == OLD_UID


def test_the_clean_up_erases_the_keys_that_were_in_use(restored):
    [job] = created(decision_for(deleted(restored), now=NOW), "Job")
    assert env_of(job["spec"]["template"])[STORAGE] == OLD_UID


def test_neither_the_original_nor_its_restored_copy_erases_keys_that_the_other_uses():
    original = with_redis(redisAddress="redis.shared")
    copy = after_seeing(with_metadata(original, uid="new", namespace="other"), head_of(original, owner=None))
    assert list(with_same_keys(original, [original, copy])) == [copy]
    assert list(with_same_keys(copy, [original, copy])) == [original]


def test_a_copy_under_another_name_gets_keys_of_its_own(restored):
    assert next_storage(with_metadata(restored, name="copy", uid="copy")) == "copy"


def test_a_namespace_that_the_user_removed_from_the_spec_is_not_kept():
    pod = head_of(with_redis(externalStorageNamespace="keys"), owner=OLD_UID)
    assert stored.write(decision_for(with_redis(), [pod]).state) is None


def test_a_spec_that_names_the_old_uid_restarts_nothing():
    pod = head_of(with_redis(externalStorageNamespace=OLD_UID), owner=None)
    assert next_storage(after_seeing(with_redis("new", externalStorageNamespace=OLD_UID), pod)) == OLD_UID


def test_a_job_that_an_earlier_cluster_left_does_not_block_the_clean_up():
    left = msgspec.convert({"metadata": {"name": "demo-redis-cleanup"}}, Job)
    [job] = created(decide(observed_of(deleted(with_redis()), cleanup_job=left), Settings()), "Job")
    assert name_of(job) != left.metadata.name


async def test_no_second_head_is_created_while_the_cache_still_shows_the_old_owner():
    cached, live = (as_pod(head_of(with_redis(), owner=each)) for each in (OLD_UID, None))
    client = SimpleNamespace(
        get=AsyncMock(side_effect=lambda kind, *_, **__: live if kind is kinds.POD else None),
        owned=AsyncMock(return_value=[]),
    )
    with pytest.raises(ApiError) as raised:
        await observe(client, Settings(), observed_of(with_redis("new"), pods=[cached]))
    assert raised.value.conflict


@pytest.mark.parametrize(
    "kind",
    [kinds.SERVICE_ACCOUNT, kinds.ROLE, kinds.ROLE_BINDING, kinds.INGRESS, kinds.SERVICE],
    ids=lambda kind: kind.name,
)
@pytest.mark.parametrize("creator", ["operator", "user"])
def test_only_what_an_operator_created_is_adopted(kind, creator):
    cluster = cluster_of(enableInTreeAutoscaling=True, head=head(enableIngress=True), authOptions=NO_AUTH)
    [manifest] = created(decision_for(cluster), kind.name)
    del manifest["metadata"]["ownerReferences"]
    if creator == "user":
        manifest["metadata"]["labels"] = {"ray.io/cluster": "demo", "ray.io/node-type": "head"}
    children = {(kind, name_of(manifest)): msgspec.convert(manifest, Child)}
    decision = decide(observed_of(cluster, children=children), Settings())
    assert len(actions(decision, Create | Patch | Delete, kind.name)) == (creator == "operator")


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("demo-headless", {"groups": [group(numOfHosts=2)]}),
        ("demo-serve-svc", {"annotations": {"ray.io/enable-serve-service": "true"}}),
    ],
)
def test_a_head_service_may_not_have_the_name_of_another_of_the_clusters_services(name, fields):
    named = head(headService={"metadata": {"name": name}})
    assert validate_cluster(cluster_of(head=named)) == []
    cluster = cluster_of(head=named, **fields)
    assert [each.field for each in validate_cluster(cluster)] == [
        "spec.headGroupSpec.headService.metadata.name"
    ]

    # One that is running is still repaired, and the name goes to the head Service alone.
    pods = [as_pod(pod) for pod in created(decision_for(cluster_of(head=named)), "Pod")]
    [service] = created(decide(observed_of(cluster, pods=pods), Settings()), "Service")
    assert service["spec"]["selector"]["ray.io/node-type"] == "head"


@pytest.mark.parametrize(
    ("is_deleted", "jobs_owner", "pods_owner", "may_erase"),
    [
        (True, "new", "job", True),
        (True, "new", "restored job", False),
        (True, OLD_UID, "job", False),
        (False, "new", "job", False),
    ],
)
def test_only_the_pod_of_a_deleted_clusters_own_job_may_erase(is_deleted, jobs_owner, pods_owner, may_erase):
    def owned(name, owner, **metadata):
        reference = {"apiVersion": "v1", "kind": "Owner", "name": "a", "uid": owner, "controller": True}
        return {"metadata": {"name": name, "uid": name, "ownerReferences": [reference], **metadata}}

    pod = owned("pod", pods_owner, labels={"ray.io/node-type": "redis-cleanup"})
    pod = kinds.POD.decode(msgspec.json.encode(pod | {"spec": {"containers": [{"name": "ray"}]}}))
    job = msgspec.convert(owned("job", jobs_owner), Job)
    cluster = deleted(with_redis("new")) if is_deleted else with_redis("new")
    observed = dataclasses.replace(observed_of(cluster, cleanup_job=job), pods=[pod])
    patches = [each.patch for each in actions(decide(observed, Settings()), Patch, "Pod")]
    assert patches == [{"metadata": {"annotations": {"operator.ray.io/may-erase": "pod"}}}] * may_erase
