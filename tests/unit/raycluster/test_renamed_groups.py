"""The Pods of a group that was renamed or got another `numOfHosts` go as their replacements become ready."""

from dataclasses import replace

import pytest

from ray_api import labels
from ray_operator.controllers.raycluster.decide import decide
from ray_operator.controllers.raycluster.steps import ClusterStep
from ray_operator.kube.times import timestamp
from ray_operator.resources.pods.build import named
from ray_operator.settings import Settings
from ray_operator.state import stored
from tests.support.manifests import group, ray_cluster
from tests.unit.raycluster.building import (
    built_head,
    built_worker,
    cluster_of,
    created,
    decision_for,
    observed_for,
)
from tests.unit.raycluster.test_removing_workers import NOW, READY, deleted
from tests.unit.schedulers.planning import Namespace

NO_IMAGE = {"containerStatuses": [{"name": "ray", "state": {"waiting": {"reason": "ImagePullBackOff"}}}]}


def unschedulable(message):
    return {"conditions": [{"type": "PodScheduled", "status": "False", "message": message}]}


FULL = unschedulable("0/3 nodes are available: 3 Insufficient nvidia.com/gpu.")
NO_SUCH_NODE = unschedulable("0/3 nodes are available: 3 node(s) didn't match Pod's node affinity/selector.")


def workers(name, *statuses, age=600):
    prototype = built_worker(groups=[group(name)])
    prototype["metadata"]["creationTimestamp"] = timestamp(NOW - age)
    return [
        named(prototype, f"{name}{index}", {labels.REPLICA_INDEX: str(index)}) | {"status": status}
        for index, status in enumerate(statuses)
    ]


class Edited:
    """A cluster whose group `old` has just left the spec. It keeps only its stored state."""

    def __init__(self, *groups, old=3, others=()):
        self.groups, self.state, self.old = groups, {}, workers("old", *[READY] * old)
        self.first = self.reconcile(others)

    def reconcile(self, new, **fields):
        pods = [built_head() | {"status": READY}, *self.old, *new]
        observed = observed_for(cluster_of(groups=self.groups, annotations=self.state), pods, now=NOW)
        decision = decide(replace(observed, **fields), Settings())
        self.state = {stored.STATE: stored.write(decision.state) or stored.EMPTY_RECORD}
        self.old = [pod for pod in self.old if pod["metadata"]["name"] not in deleted(decision)]
        return decision

    def left_with(self, *statuses, **fields):
        self.reconcile(workers("new", *statuses, **fields))
        return len(self.old)


def test_a_renamed_group_whose_image_never_starts_costs_no_worker():
    cluster = Edited(group("new", 3))
    assert len(created(cluster.first, "Pod")) == len(cluster.first.to_replace) == 3
    [blocker] = cluster.reconcile(workers("new", *[NO_IMAGE] * 3)).plan.blockers
    assert len(cluster.old) == 3 and blocker.stuck and "ImagePullBackOff" in blocker.message


@pytest.mark.parametrize(("old", "left"), [(2, [2, 1, 0]), (10, [10, 5, 0]), (1, [1, 1, 0])])
def test_the_old_workers_go_as_the_new_become_ready(old, left):
    cluster = Edited(group("new", 2), old=old)
    assert [cluster.left_with(*each) for each in (({}, {}), (READY, {}), (READY, READY))] == left
    assert cluster.reconcile([]).state.replacement is None


def test_a_group_that_nothing_replaces_goes_at_once_even_if_another_is_unready():
    assert not Edited(group("other", 2), others=workers("other", READY, NO_IMAGE)).old


def test_without_room_for_both_one_worker_at_a_time_makes_room():
    cluster = Edited(group("new", 3))
    assert cluster.left_with(FULL, FULL, FULL, age=30) == 3
    assert cluster.left_with(FULL, FULL, FULL) == cluster.left_with(FULL, FULL, FULL) == 2
    assert cluster.left_with(NO_IMAGE, FULL, FULL) == 2
    assert cluster.left_with(READY, FULL, FULL) == 1
    assert cluster.left_with(READY, READY, FULL) == 0


def test_no_room_is_made_for_pods_that_no_node_would_take():
    assert Edited(group("new", 3)).left_with(*[NO_SUCH_NODE] * 3) == 3


def test_room_is_made_in_a_quota_but_not_after_another_refusal():
    cluster, key = Edited(group("new", 3)), ClusterStep.CREATE_WORKERS.key("new")
    assert not deleted(cluster.reconcile([], failing={key: ""}))
    assert len(deleted(cluster.reconcile([], failing={key: ""}, over_quota={key}))) == 1


def test_a_second_rename_deletes_the_pods_that_never_ran_and_keeps_the_working_ones():
    cluster = Edited(group("new", 3))
    cluster.groups = [group("newer", 3)]
    assert deleted(cluster.reconcile(workers("new", NO_IMAGE, NO_IMAGE))) == ["new0", "new1"]


def test_a_rename_to_an_invalid_name_costs_no_worker_before_or_after_the_fix():
    cluster = Edited(group("Not valid", 3))
    cluster.groups = [group("new", 3)]
    assert cluster.left_with() == cluster.left_with({}, {}, {}) == 3


def resized(before, after):
    """Returns a cluster whose two ready replicas have `before` hosts, and the Pods that it creates."""
    cluster = Edited(group("g", 2, numOfHosts=after), old=0)
    pods = created(decision_for(cluster_of(groups=[group("g", 2, numOfHosts=before)])), "Pod")
    cluster.old = [pod | {"status": READY} for pod in pods if pod["metadata"]["labels"][labels.GROUP] == "g"]
    return cluster, created(cluster.reconcile([]), "Pod")


@pytest.mark.parametrize(("before", "after"), [(1, 2), (2, 1), (2, 3), (3, 2)])
def test_replicas_of_another_size_go_as_the_new_become_ready(before, after):
    cluster, new = resized(before, after)
    assert {pod["metadata"]["labels"][labels.REPLICA_INDEX] for pod in new} == {"2", "3"}
    for ready in range(3):
        statuses = [READY] * after * ready + [NO_IMAGE] * after * (2 - ready)
        decision = cluster.reconcile(
            [pod | {"status": each} for pod, each in zip(new, statuses, strict=True)]
        )
        assert len(cluster.old) == before * (2 - ready) and not created(decision, "Pod")


def without_size_records():
    """Returns a cluster that has run two replicas of two hosts which an earlier operator created."""
    cluster, _ = resized(2, 2)
    for pod in cluster.old:
        pod["metadata"]["annotations"].pop(stored.REPLICA_SIZE, None)
    cluster.reconcile([])
    return cluster


def test_replicas_without_a_record_of_their_size_wait_for_larger_ones_too():
    cluster = without_size_records()
    cluster.groups = [group("g", 2, numOfHosts=3)]
    new = created(cluster.reconcile([]), "Pod")
    cluster.reconcile([pod | {"status": NO_IMAGE} for pod in new])
    assert (len(cluster.old), len(new)) == (4, 6)
    for _ in "deletes", "forgets":
        decision = cluster.reconcile([pod | {"status": READY} for pod in new])
    assert not cluster.old and not decision.state.replica_sizes


def test_a_replica_without_a_record_that_has_lost_a_host_is_not_kept():
    cluster = without_size_records()
    del cluster.old[1]
    assert len(deleted(cluster.reconcile([]))) == 1


def test_a_replica_that_has_lost_a_host_is_not_kept():
    cluster, _ = resized(3, 3)
    del cluster.old[2]
    assert len(deleted(cluster.reconcile([]))) == 2


def test_the_last_multi_host_replicas_keep_their_service():
    space = Namespace(ray_cluster(groups=[group(numOfHosts=2)]))
    space.reconcile()
    space.run_pods()
    space.edit(spec={"workerGroupSpecs": [group("single")]})
    space.reconcile()
    assert ("Service", "demo-headless") in space.objects
