"""Somebody else changes the same objects, at the worst moment."""

import pytest

from tests.faults.objects import owner_of, uid_of
from tests.faults.scenarios import NEW_IMAGE, quick_service
from tests.support.manifests import group, ray_cluster, template
from tests.support.neighbours import owned_by
from tests.support.node import failed
from tests.support.objects import name_of
from tests.support.waiting import consistently, eventually

KEEP = ["example.com/keep"]
REDIS = {"redisAddress": "redis:6379"}


def same_named_pod(pod, **metadata):
    """A Pod with the same name that does not belong to any cluster."""
    return {"apiVersion": "v1", "kind": "Pod", **template(), "metadata": {"name": name_of(pod), **metadata}}


def test_a_recreated_cluster_counts_none_of_its_predecessors_pods_or_writes(world):
    lingering = group(replicas=2, template=template(finalizers=KEEP))
    old = world.run_cluster(groups=[lingering])
    with world.proxy.when("create", "pods", times=1).hold() as late:
        world.scale(3)
        eventually(lambda: late.calls)
        world.kube.delete("RayCluster", "demo")
        new = world.kube.create(ray_cluster(groups=[group(replicas=2)]))
    world.settle()
    eventually(lambda: [owner_of(pod) for pod in world.pods()], [uid_of(new)] * 3)
    assert uid_of(old) in map(owner_of, world.kube.list("Pod"))
    eventually(lambda: owner_of(world.kube.get("Service", "demo-head-svc")), uid_of(new))


def test_a_recreated_cluster_does_not_inherit_its_predecessors_back_off(world):
    with world.proxy.when("create", "pods").refuse(403) as refused:
        world.kube.create(ray_cluster(groups=[]))
        eventually(lambda: len(refused.calls), 4)  # The next attempt is 8 s away.
        world.kube.delete("RayCluster", "demo")
        world.kube.create(ray_cluster(groups=[]))
        eventually(lambda: len(refused.calls) > 4)
        eventually(lambda: len(refused.calls) > 5, timeout=15)  # With the old count it would be 16 s.
    world.settle()


def test_a_recreated_service_uses_neither_its_predecessors_cluster_nor_its_late_create(world):
    world.kube.create(quick_service())
    world.settle_service()
    [first] = world.clusters_of("demo")
    with world.proxy.when("create", "rayclusters", times=1).deliver_late() as late:
        world.upgrade(NEW_IMAGE)
        eventually(lambda: late.calls)
        world.kube.delete("RayService", "demo")
        eventually(lambda: not world.kube.find("RayService", "demo"))
        new = world.kube.create(quick_service())
    eventually(lambda: late.calls[0].status)
    world.settle_service()
    [cluster] = world.kube.list("RayCluster")
    assert owner_of(cluster) == uid_of(new) and name_of(cluster) not in (first, late.calls[0].name)


def test_a_late_delete_spares_a_new_pod_of_the_same_name(world):
    world.run_cluster()
    [worker] = world.pods(role="worker")
    with world.proxy.when("delete", "pods").hold() as late:
        world.scale(0)
        eventually(lambda: late.calls)
        world.kube.delete("Pod", name_of(worker))
        new = world.kube.create(same_named_pod(worker))
    world.settle()
    eventually(lambda: late.calls[0].status)
    assert uid_of(world.kube.get("Pod", name_of(worker))) == uid_of(new)


def test_counts_recover_from_pods_deleted_failed_relabelled_and_stuck_and_a_foreign_pod_stays(world):
    kube = world.kube
    world.run_cluster(groups=[group(replicas=5)])
    deleted, crashed, relabelled, stuck, spared = world.pods(role="worker")
    stranger = kube.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "stranger"}})
    kube.create(
        same_named_pod(stranger, labels=spared["metadata"]["labels"], ownerReferences=owned_by(stranger))
    )
    kube.delete("Pod", name_of(deleted))
    world.node.set(crashed, failed())
    kube.patch("Pod", name_of(relabelled), {"metadata": {"labels": {"ray.io/cluster": None}}})
    kube.patch("Pod", name_of(stuck), {"metadata": {"finalizers": KEEP}})
    kube.delete("Pod", name_of(stuck))
    eventually(lambda: not kube.find("Pod", name_of(crashed)))
    eventually(lambda: len(world.live(role="worker")), 6)
    kube.delete("Pod", "stranger")
    world.settle()
    assert name_of(spared) in world.live()
    assert world.proxy.calls("write", "pods", "stranger") == []
    assert len(world.applied("create", "pods")) == 10


@pytest.mark.parametrize("propagation", ["Background", "Foreground", "Orphan"])
@pytest.mark.parametrize("redis", [None, REDIS], ids=["plain", "redis"])
def test_a_cluster_deleted_mid_reconcile_gets_no_more_pods_and_is_removed(world, propagation, redis):
    def queue_adds():
        return world.operator.metric("workqueue_adds_total", name="raycluster")

    def deletion_was_sent():
        lines = [line for call in world.proxy.calls("watch", "rayclusters") for line in call.lines]
        return any(b'"DELETED"' in line or b'"deletionTimestamp"' in line for line in lines)

    with world.proxy.when("create", "pods", skip=2).hold() as in_flight:
        world.kube.create(ray_cluster(groups=[group(replicas=50)], gcsFaultToleranceOptions=redis))
        eventually(lambda: len(in_flight.calls), 2)
        world.kube.delete("RayCluster", "demo", propagation=propagation)
        eventually(deletion_was_sent)
        # Metrics are served by the event loop that reads the watch, so that loop has now had a turn.
        assert queue_adds()
    eventually(lambda: not world.kube.find("RayCluster", "demo"))
    eventually(lambda: [pod for pod in world.pods() if owner_of(pod)], [])
    # The dry run of the Redis clean-up's Pod is not a write.
    consistently(
        lambda: len(world.proxy.calls("create", "pods", where=lambda call: call.write)), 4, duration=1
    )


@pytest.mark.parametrize("propagation", ["Background", "Foreground", "Orphan"])
def test_a_service_deleted_mid_upgrade_gets_no_more_clusters_and_is_removed(world, propagation):
    world.kube.create(quick_service())
    world.settle_service()
    serving = world.clusters_of("demo")
    with world.proxy.when("create", "rayclusters").hold() as in_flight:
        world.upgrade(NEW_IMAGE)
        eventually(lambda: in_flight.calls)
        world.kube.delete("RayService", "demo", propagation=propagation)
    eventually(lambda: not world.kube.find("RayService", "demo"))
    eventually(lambda: [each for each in world.kube.list("RayCluster") if owner_of(each)], [])
    assert (set(serving) <= set(world.clusters_of("demo"))) == (propagation == "Orphan")
    assert len(world.proxy.calls("create", "rayclusters")) == 2


def test_the_autoscalers_edit_survives_any_write_and_only_the_pods_it_named_are_deleted(world):
    def scale_down(call):
        if not named:
            named.append(workers[1])
            world.scale(2, delete=named)

    named = []
    world.run_cluster(enableInTreeAutoscaling=True, groups=[group(replicas=3, maxReplicas=5)])
    workers, [head] = world.live(role="worker"), world.pods(role="head")
    world.proxy.when("patch", "rayclusters").before(scale_down)
    world.node.set(head, failed())
    eventually(lambda: named and name_of(head) not in world.live())
    world.settle()
    [spec] = world.kube.get("RayCluster", "demo")["spec"]["workerGroupSpecs"]
    assert (spec["replicas"], spec["scaleStrategy"]["workersToDelete"]) == (2, named)
    assert world.live(role="worker") == [workers[0], workers[2]]


def test_a_scale_down_that_overtakes_a_scale_up_deletes_the_named_pod_and_replaces_none(world):
    world.run_cluster(enableInTreeAutoscaling=True, groups=[group(replicas=2, maxReplicas=5)])
    idle, busy = world.live(role="worker")
    with world.proxy.when("create", "pods").hold() as growing:
        world.scale(3)
        eventually(lambda: growing.calls)
        world.scale(2, delete=[idle])
    world.settle()
    assert world.live(role="worker") == sorted([busy, growing.calls[0].name])
    assert world.applied("delete", "pods") == [idle]
