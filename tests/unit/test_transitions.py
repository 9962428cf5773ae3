"""Which conditions count as failures, and what may be said of them outside the API server."""

import re

import msgspec
import pytest

from controller_runtime.metrics import REGISTRY
from hack.paths import REPO
from ray_api.meta import Condition
from ray_api.raycluster import RayCluster
from ray_operator.kube.pod_health import is_stuck
from ray_operator.kube.views import Pod
from ray_operator.reconcile.cluster_readiness import why_not_ready
from ray_operator.reconcile.conditions import Conditions
from ray_operator.reconcile.edit_timer import EditTimer
from ray_operator.reconcile.plan import Blocker, Stuck, failed_read
from ray_operator.reconcile.reasons import IN_PROGRESS
from ray_operator.reconcile.transitions import failures, is_in_effect, new_failures
from tests.support.manifests import ray_cluster


def condition(kind, reason, message="", status="False", generation=1):
    return Condition(
        type=kind,
        status=status,
        reason=reason,
        message=message,
        observed_generation=generation,
        last_transition_time="2026-01-01T00:00:00Z",
    )


def container(**state):
    return {"containerStatuses": [{"name": "sidecar", "state": state}]}


def unscheduled(reason):
    return {"conditions": [{"type": "PodScheduled", "status": "False", "reason": reason}]}


@pytest.mark.parametrize(
    ("status", "is_failure"),
    [
        (container(waiting={"reason": "ImagePullBackOff"}), True),
        (container(terminated={"exitCode": 3}), True),
        ({"phase": "Failed", "reason": "Evicted"}, True),
        (unscheduled("Unschedulable"), True),
        (unscheduled("SchedulingGated"), False),
        (container(waiting={"reason": "ContainerCreating"}), False),
    ],
)
@pytest.mark.parametrize("reason", ["HeadNotReady", "Deleting", "Suspended"])
def test_a_stuck_pod_is_a_failure_unless_its_cluster_is_going(reason, status, is_failure):
    spec = {"containers": [{"name": "ray"}]}
    pod = msgspec.convert({"metadata": {"name": "p"}, "spec": spec, "status": status}, Pod)
    conditions = msgspec.to_builtins([condition("Ready", reason)])
    cluster = msgspec.convert(ray_cluster() | {"status": {"conditions": conditions}}, RayCluster)
    assert is_stuck(pod) == is_failure
    assert bool(why_not_ready(cluster, [pod]).stuck) == (is_failure and reason == "HeadNotReady")


def reported(kind, *blockers):
    """Return the conditions and their causes."""
    conditions = Conditions((), 1, 1_800_000_000)
    conditions.set_false(kind, *blockers)
    return conditions.result(), conditions.causes


@pytest.mark.parametrize("stuck", Stuck)
@pytest.mark.parametrize(("kind", "reason"), [("Ready", "HeadNotReady"), ("UpToDate", "Upgrading")])
def test_the_decider_says_what_is_a_failure_and_no_words_do(kind, reason, stuck):
    blockers = Blocker(reason, "could not wait: Pod p has ended"), Blocker("Other", "more", stuck=stuck)
    assert bool(failures(*reported(kind, *blockers))) == bool(stuck)


def test_a_condition_turns_bad_once_however_its_message_changes():
    starting = reported("Ready", Blocker("HeadNotReady", "head: Pod p is starting"))
    pulling, backing_off = (
        reported("Ready", Blocker("HeadNotReady", reason, stuck=Stuck.FOR_GOOD))
        for reason in ("ErrImagePull", "ImagePullBackOff")
    )
    [failure] = new_failures(*starting, *pulling)
    assert (failure.event.reason, failure.event.warning) == ("HeadNotReady", True)
    assert "ErrImagePull" in failure.event.note
    assert new_failures(*pulling, *backing_off) == []
    assert new_failures(pulling[0], {}, *pulling) == [], "a new leader repeats it"


def test_an_invalid_spec_is_one_failure_that_has_its_own_event():
    conditions = [
        condition("Accepted", "InvalidSpec"),
        condition("Ready", "InvalidSpec"),
        condition("UpToDate", "NotAccepted"),
    ]
    assert [(each.type, each.event) for each in failures(conditions, {})] == [("Accepted", None)]


@pytest.mark.parametrize("has_event", [False, True])
def test_a_failure_gets_a_warning_unless_it_has_one(has_event):
    [failure] = failures(*reported("UpToDate", Blocker("NameConflict", "taken", has_event=has_event)))
    assert (failure.event is None) == has_event


def test_a_failed_read_gets_a_warning():
    [failure] = failures(*reported("UpToDate", *failed_read("the PodGroup", "forbidden").blockers))
    assert "could not read the PodGroup: forbidden" in failure.event.note


def test_a_quote_reaches_the_condition_and_not_its_failure():
    conditions, causes = reported("UpToDate", Blocker("ServeConfigFailed", "it failed", quote="key=hunter2"))
    assert "key=hunter2" in conditions[0].message
    for known in (causes, {}):
        [failure] = failures(conditions, known)
        assert "hunter2" not in failure.message + failure.event.note


def test_an_edit_is_in_effect_once_its_pods_are_ready():
    applied = condition("UpToDate", "InEffect", status="True", generation=2)
    ready = condition("Ready", "AllPodsReady", status="True")
    assert is_in_effect([applied, ready], 2)
    assert is_in_effect([applied], 2)
    assert not is_in_effect([applied, ready], 3)
    assert not is_in_effect([applied, condition("Ready", "WorkersNotReady")], 2)


def test_an_edit_is_timed_once_and_only_by_the_leader_that_saw_it_first():
    def cluster(generation, observed):
        manifest = ray_cluster("demo") | {"status": {"observedGeneration": observed}}
        manifest["metadata"]["generation"] = generation
        return msgspec.convert(manifest, RayCluster)

    def in_effect(generation):
        return [condition("UpToDate", "InEffect", status="True", generation=generation)]

    timer = EditTimer()
    timer.saw(cluster(1, observed=1), 0)
    timer.wrote("Timed", in_effect(1), 5)
    timer.saw(cluster(2, observed=1), 10)
    timer.saw(cluster(2, observed=2), 11)
    for now in (17, 30):
        timer.wrote("Timed", in_effect(2), now)
    name = "ray_operator_edit_duration_seconds"
    assert [REGISTRY.get_sample_value(f"{name}_{part}", {"kind": "Timed"}) for part in ("count", "sum")] == [
        1,
        7,
    ]


def test_the_manual_explains_every_reason_and_agrees_on_which_are_progress():
    sources = "".join(path.read_text() for path in (REPO / "operator" / "ray_operator").rglob("reasons.py"))
    rows = re.findall(r"(?m)^\| (`.*?) \| (.*?) \|", (REPO / "docs" / "troubleshooting.md").read_text())
    meanings = {reason: meaning for reasons, meaning in rows for reason in re.findall(r"`(\w+)`", reasons)}
    assert set(re.findall(r'= "(\w+)"', sources)) - meanings.keys() == set()
    assert IN_PROGRESS - meanings.keys() == set()
