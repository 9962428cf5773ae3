"""The operator's view is late, or has gaps."""

import pytest

from tests.faults.scenarios import Upgrade
from tests.faults.world import PATIENCE
from tests.support.manifests import group, ray_cluster
from tests.support.waiting import eventually


@pytest.mark.parametrize("seconds", [5, pytest.param(60, marks=pytest.mark.slow)])
def test_with_a_late_pod_watch_creates_equal_the_shortfall_and_deletes_the_surplus(world, seconds):
    def workers():
        return len(world.live(role="worker"))

    with world.proxy.when("watch", "pods").delay(seconds):
        world.kube.create(ray_cluster(groups=[group(replicas=3)]))
        eventually(workers, 3)
        for replicas in (5, 2):
            world.scale(replicas)
            eventually(workers, replicas, timeout=PATIENCE)
        # Old events now trickle in, each showing a state that is long gone.
        eventually(lambda: any(call.lines for call in world.proxy.calls("watch", "pods")), timeout=PATIENCE)
    world.settle()
    assert (len(world.applied("create", "pods")), len(world.applied("delete", "pods"))) == (6, 3)


@pytest.mark.parametrize("resource", ["rayclusters", "rayservices", "services"])
def test_an_upgrade_creates_one_cluster_and_deletes_one_while_a_kinds_cache_lags(world, resource):
    upgrade = Upgrade(world, "demo")
    upgrade.prepare()
    with world.proxy.when("watch", resource).delay(2):
        upgrade.edit()
        eventually(upgrade.is_done, timeout=PATIENCE)
    upgrade.verify()
    assert len(world.applied("create", "rayclusters")) == 2
    assert set(world.applied("delete", "rayclusters")) == {upgrade.old}


def test_lists_from_a_server_that_is_behind_an_upgrade_undo_none_of_it(world):
    def answer_from_the_past(call):
        call.query.update(resourceVersion=past, resourceVersionMatch="Exact")

    upgrade, resources = Upgrade(world, "demo"), ("pods", "services", "rayclusters", "rayservices")
    upgrade.prepare()
    past = world.kube.get("RayService", "demo")["metadata"]["resourceVersion"]
    upgrade.edit()
    eventually(upgrade.is_done, timeout=PATIENCE)
    before = upgrade.counts()
    for resource in resources:
        lists = len(world.proxy.calls("list", resource))
        stale = world.proxy.when("list", resource, times=1).before(answer_from_the_past)
        world.proxy.expire_watches(resource)
        eventually(lambda r=resource, n=lists: len(world.proxy.calls("list", r)) > n + 1)
        assert stale.calls[0].status == 200
    world.settle_service()
    assert upgrade.counts() == before


def test_pods_deleted_during_a_watch_gap_are_replaced_and_no_others(world):
    world.run_cluster(groups=[group(replicas=3)])
    lost, *kept = world.live(role="worker")
    with world.proxy.when("watch", "pods").hold():
        world.kube.delete("Pod", lost)
        world.proxy.expire_watches("pods")
    world.settle()
    assert set(kept) < set(world.live(role="worker"))
    assert (len(world.applied("create", "pods")), world.applied("delete", "pods")) == (5, [])


def test_edits_reverted_before_they_are_seen_restart_nothing(world):
    world.run_cluster(groups=[group(replicas=2)])
    before = world.live()
    with world.proxy.when("watch", "rayclusters").hold():
        world.suspend(True)
        world.scale(0)
        world.suspend(False)
        world.scale(3)
        world.proxy.expire_watches("rayclusters")
    world.settle()
    assert set(before) < set(world.live())


@pytest.mark.parametrize("edit", ["suspend", "scale"])
def test_an_edit_half_carried_out_and_then_undone_unseen_ends_at_the_latest_spec(world, edit):
    world.run_cluster(groups=[group(replicas=3)])
    change, first, second = (world.suspend, True, False) if edit == "suspend" else (world.scale, 0, 3)
    world.proxy.when("delete", "pods", times=1).after(world.operator.kill)
    change(first)
    eventually(lambda: not world.operator.running)
    change(second)
    world.operator.start()
    world.settle()
    assert world.kube.get("RayCluster", "demo")["status"]["state"] == "ready"


def test_objects_no_longer_desired_are_deleted_although_its_edit_was_never_seen(world):
    world.run_cluster(groups=[group("first"), group("second")])
    world.operator.kill()
    world.kube.patch("RayCluster", "demo", {"spec": {"workerGroupSpecs": [group("second")]}})
    world.operator.start()
    world.settle()
    assert ["-first-" in name for name in world.applied("delete", "pods")] == [True]
