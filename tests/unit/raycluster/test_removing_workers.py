"""Which workers go first, when they are replaced, and what is said about it."""

from dataclasses import replace
from random import Random

import msgspec
import pytest

from ray_api import labels
from ray_operator.controllers.definition import Dependencies
from ray_operator.controllers.raycluster.controller import ClusterReconciler
from ray_operator.controllers.raycluster.decide import decide
from ray_operator.kube.times import timestamp
from ray_operator.rayclient.nodes import MOST_ROWS, NodeSummary, Placements, Work, work_by_pod
from ray_operator.reconcile.optional_kinds import OptionalKinds
from ray_operator.reconcile.plan import Delete
from ray_operator.resources.pods.build import named
from ray_operator.settings import Settings
from ray_operator.state import stored
from tests.support.manifests import group, template
from tests.support.objects import labels_of
from tests.support.ray_clusters import NEW_IMAGE, RECREATE, ROLLING
from tests.unit.raycluster.building import (
    actions,
    built_head,
    built_worker,
    cluster_of,
    created,
    observed_for,
)

NOW = 1_000_000
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
UNREADY = {"phase": "Running"}
UNSCHEDULED = {"conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]}
OLD, NEW = template(), template(image=NEW_IMAGE)
DRAINING = template(pod={"terminationGracePeriodSeconds": 31})
IN_A_ROLL = ROLLING | {stored.STATE: '{"v":1,"rolling":["small"]}'}


def worker(name, index, *, pods=OLD, status=READY, age=5, gone_in=None, more_labels=None):
    own = {labels.REPLICA_INDEX: str(index), **(more_labels or {})}
    pod = named(built_worker(groups=[group(template=pods)]), name, own)
    pod["metadata"]["creationTimestamp"] = timestamp(NOW - age)
    if gone_in is not None:
        pod["metadata"]["deletionTimestamp"] = timestamp(NOW + gone_in)
    return pod | {"status": status}


def three(**fields):
    return [worker(name, index, **fields) for index, name in enumerate("abc")]


def seen(workers, small, *, work=None, **fields):
    pods = [built_head() | {"status": READY}, *workers]
    return replace(observed_for(cluster_of(groups=[small], **fields), pods, now=NOW), work=work or {})


def decided(workers, small, **fields):
    return decide(seen(workers, small, **fields), Settings())


def deleted(decision):
    return [action.target.name for action in actions(decision, Delete, "Pod")]


def why(decision):
    [step] = [step for step in decision.plan.steps if step.verb == "Delete"]
    return step.why


@pytest.mark.parametrize(
    ("work", "order"),
    [
        ({}, "cba"),
        ({"c": Work(tasks=1)}, "bac"),
        ({"c": Work(actors=1), "b": Work(tasks=1)}, "acb"),
        ({"c": Work(tasks=3), "b": Work(tasks=1), "a": Work(1, 1)}, "bac"),
        ({"c": Work(object_bytes=1), "b": Work(tasks=1)}, "acb"),
    ],
)
def test_scaling_down_takes_the_least_busy_workers_and_otherwise_the_newest(work, order):
    assert deleted(decided(three(), group(replicas=0), work=work)) == list(order)
    assert deleted(decided(three(), group(replicas=2), work=work)) == [order[0]]


def test_a_busy_worker_outlasts_an_idle_one_even_if_it_is_unready():
    workers = [worker("a", 0), worker("b", 1, status=UNREADY)]
    assert deleted(decided(workers, group(), work={"b": Work(tasks=1)})) == ["a"]
    assert deleted(decided(workers, group())) == ["b"]


def test_one_busy_host_makes_its_replica_busy():
    workers = [
        worker(f"{name}{host}", index, more_labels={labels.REPLICA_NAME: name})
        for index, name in enumerate("ab")
        for host in range(2)
    ]
    assert deleted(decided(workers, group(numOfHosts=2), work={"b1": Work(tasks=1)})) == ["a0", "a1"]


@pytest.mark.parametrize(("work", "first"), [({}, "a"), ({"a": Work(tasks=1), "b": Work(actors=1)}, "c")])
def test_a_rolling_update_begins_with_an_idle_worker(work, first):
    decision = decided(three(), group(replicas=3, template=NEW), work=work, annotations=ROLLING)
    assert (deleted(decision), decision.state.rolling) == ([first], ("small",))


@pytest.mark.parametrize(
    ("replicas", "work", "note"),
    [
        (2, {}, "Ray did not report on it"),
        (2, {"c": Work()}, "Ray reports it as idle"),
        (2, dict.fromkeys("abc", Work(2, 1)), "Ray reports it as busy with 2 tasks and 1 actor"),
        (1, {}, "Ray did not report on them"),
        (
            1,
            {"a": Work(), "b": Work(1), "c": Work(2)},
            "Ray reports 1 worker as idle and 1 worker as busy (b with 1 task)",
        ),
    ],
)
def test_a_removal_says_whether_the_workers_are_busy(replicas, work, note):
    assert why(decided(three(), group(replicas=replicas), work=work)).endswith(f"; {note}")


@pytest.mark.parametrize(
    ("workers", "small", "fields", "asks"),
    [
        (three(), group(replicas=3), {}, False),
        (three(), group(replicas=4), {}, False),
        (three(), group(replicas=3, template=NEW), {}, False),
        (three(), group(replicas=1), {"enableInTreeAutoscaling": True}, False),
        (three(status={"phase": "Pending"}), group(replicas=1), {}, False),
        (three(status={"phase": "Failed"}), group(replicas=3), {}, False),
        (three(), group(replicas=2), {}, True),
        (three(), group(replicas=3, template=NEW), {"annotations": ROLLING}, True),
        (three()[:1], group(template=NEW), {"annotations": ROLLING}, False),
        (three(), group(replicas=0), {}, False),
        (three(), group(replicas=2, scaleStrategy={"workersToDelete": ["a"]}), {}, False),
        (three(), group(replicas=1, scaleStrategy={"workersToDelete": ["a", "gone"]}), {}, True),
        (three(), group("renamed"), {}, False),
        (three(), group(replicas=3, template=NEW), {"upgradeStrategy": RECREATE}, False),
    ],
)
def test_ray_is_asked_only_when_its_answer_decides_which_workers_go(workers, small, fields, asks):
    reconciler = ClusterReconciler(Dependencies(Settings(), None, Random(), OptionalKinds()))
    observed = seen(workers, small, **fields)
    assert reconciler.needs_ray(observed) is asks
    assert any("Ray did not report" in step.why for step in reconciler.decide(observed).plan.steps) is asks


def test_only_live_nodes_count_and_a_list_that_was_cut_short_proves_no_idleness():
    raylets = [("1", "a", "ALIVE"), ("2", "b", "ALIVE"), ("3", "b", "DEAD")]
    summary = [{"raylet": {"nodeId": id_, "instanceId": pod, "state": state}} for id_, pod, state in raylets]
    nodes = msgspec.convert({"data": {"summary": summary}}, NodeSummary)

    def on(*ids):
        return msgspec.convert(
            {"data": {"result": {"result": [{"node_id": id_} for id_ in ids]}}}, Placements
        )

    assert work_by_pod(nodes, on("1", "3", None), on("1")) == {"a": Work(1, 1), "b": Work()}
    assert work_by_pod(nodes, on(*"1" * MOST_ROWS), on()) == {"a": Work(MOST_ROWS)}
    for failure in ({"warnings": ["GCS is busy"]}, {"partial_failure_warning": "a node did not answer"}):
        failed = msgspec.convert({"data": {"result": {"result": [], **failure}}}, Placements)
        assert work_by_pod(nodes, failed, on("1")) == {"a": Work(actors=1)}


def new_indexes(decision):
    return [labels_of(pod)[labels.REPLICA_INDEX] for pod in created(decision, "Pod")]


@pytest.mark.parametrize(
    ("pods", "terminating", "indexes"),
    [(OLD, [0], ["1"]), (DRAINING, [0, 1], ["0", "1"]), (DRAINING, [0, 0, 1], ["1"])],
)
def test_a_draining_worker_is_replaced_at_once_but_only_one_for_each_replica(pods, terminating, indexes):
    workers = [worker(f"w{n}", index, pods=pods, gone_in=20) for n, index in enumerate(terminating)]
    assert new_indexes(decided(workers, group(replicas=2, template=pods))) == indexes


def test_a_worker_is_not_replaced_before_its_deletion_has_succeeded():
    small = group(template=DRAINING, scaleStrategy={"workersToDelete": ["a"]})
    decision = decided([worker("a", 0, pods=DRAINING)], small)
    assert (deleted(decision), new_indexes(decision)) == (["a"], [])


@pytest.mark.parametrize(
    ("workers", "reason", "saying"),
    [
        ([], "Rolling", "waiting for new Pods"),
        ([worker("old", 0, gone_in=20)], "Rolling", "outdated Pod old to terminate"),
        ([worker("new", 0, pods=NEW, status=UNREADY)], "Rolling", "waiting for Pod new"),
        ([worker("new", 0, pods=NEW), worker("old", 0, gone_in=20)], "Rolling", "old to terminate"),
        ([worker("new", 0, pods=NEW, status=UNSCHEDULED)], "Rolling", "has no node yet"),
        ([worker("new", 0, pods=NEW, status=UNSCHEDULED, age=629)], "Rolling", "has no node yet"),
        ([worker("new", 0, pods=NEW, status=UNSCHEDULED, age=630)], "RollHalted", "Unschedulable"),
        (
            [worker("new", 0, pods=NEW, status=UNSCHEDULED, age=630), worker("old", 0, gone_in=20)],
            "Rolling",
            "has no node yet",
        ),
    ],
)
def test_a_rolling_update_goes_on_after_its_last_deletion(workers, reason, saying):
    decision = decided(workers, group(template=NEW), annotations=IN_A_ROLL)
    assert (decision.plan.blockers[0].reason, decision.state.rolling) == (reason, ("small",))
    assert saying in decision.plan.blockers[0].message


@pytest.mark.parametrize(
    "others", [[], [worker("stuck", 0, gone_in=-15)], [worker("x", 1, pods=NEW, gone_in=9)]]
)
def test_a_rolling_update_ends_once_no_outdated_pod_can_be_running(others):
    decision = decided([worker("new", 0, pods=NEW), *others], group(template=NEW), annotations=IN_A_ROLL)
    assert (decision.plan.blockers, decision.state.rolling) == ([], ())


def test_a_worker_that_starts_outside_a_rolling_update_leaves_the_cluster_up_to_date():
    assert not decided([worker("a", 0, status=UNREADY)], group(), annotations=ROLLING).plan.blockers


def test_a_reset_of_replicas_under_the_autoscaler_is_explained_without_advising_a_deletion():
    decision = decided(three(), group(replicas=1), enableInTreeAutoscaling=True)
    reason, message, *_ = decision.plan.blockers[0]
    assert (reason, deleted(decision)) == ("AwaitingAutoscaler", [])
    assert "re-applies" in message and "set replicas back to 3" in message
    assert "workersToDelete" not in message


def test_a_lowered_maximum_is_not_taken_for_a_reset():
    decision = decided(three(), group(replicas=3, maxReplicas=2), enableInTreeAutoscaling=True)
    blocker = decision.plan.blockers[0]
    assert "maxReplicas is 2" in blocker.message and "re-applies" not in blocker.message
