"""An eviction is told apart from a bug, has its own retries and leaves its evidence."""

import dataclasses

import msgspec
import pytest

from ray_operator.controllers.rayjob import status
from ray_operator.controllers.rayjob.disruption import DO_NOT_DISRUPT, Evictions
from ray_operator.kube.times import timestamp
from ray_operator.state import stored
from tests.unit.rayjob.situations import (
    CLUSTER,
    NOW,
    SEEN,
    SHARED,
    Result,
    cluster,
    pod,
    says,
    silent,
    worker,
)

HTTP = {"submissionMode": "HTTPMode"}
RETRIES = "operator.ray.io/disruption-retries"
TARGET = [{"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"}]
LEAVING = {"deletionTimestamp": timestamp(NOW)}
EVICTED = worker("w", conditions=TARGET, meta=LEAVING)
RUNS = [{"name": "ray", "ready": True, "state": {"running": {}}}]
KILLED = {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}
NODE_DIED = dataclasses.replace(says("FAILED"), dead_addresses=frozenset({"10.0.0.2"}))


@pytest.mark.parametrize(
    ("ray", "pods", "reason"),
    [
        (says("FAILED"), [pod(), EVICTED], "Disrupted"),
        (says("FAILED"), [pod(), worker("w", phase="Failed", reason="Evicted")], "Disrupted"),
        (NODE_DIED, [pod(), worker("w", podIP="10.0.0.2", containerStatuses=RUNS)], "Disrupted"),
        (silent(), [], "Disrupted"),
        (says("FAILED"), [pod(), worker("w", conditions=TARGET)], "AppFailed"),
        (says("FAILED"), [pod(), worker("scaled-down", meta=LEAVING)], "AppFailed"),
        (
            NODE_DIED,
            [pod(), worker("w", podIP="10.0.0.2", containerStatuses=[RUNS[0] | {"lastState": KILLED}])],
            "AppFailed",
        ),
        (silent(), [pod(phase="Failed", containerStatuses=[{"name": "ray", "state": KILLED}])], "AppFailed"),
    ],
)
def test_only_an_eviction_or_a_lost_node_is_a_disruption(ray, pods, reason):
    result = Result("Running", ray, status=SEEN, seen={"pods": pods}, **HTTP)
    for each in (result, result.then(**HTTP)):
        assert (*each.outcome, each.conditions["Failed"].reason) == ("Failed", "AppFailed", reason)
    assert f"failed with {reason}" in result.events[0].note


def test_an_eviction_is_remembered_once_its_pod_is_gone_and_fails_no_job_by_itself():
    evictions = Evictions()
    assert (evictions.note(worker("w"), NOW), evictions.note(EVICTED, NOW)) == (False, True)
    assert evictions.since(NOW + 1, "default", CLUSTER) == evictions.since(NOW, "other", CLUSTER) == ""
    seen = {"eviction": evictions.since(NOW, "default", CLUSTER)}
    running = Result("Running", says("RUNNING"), seen=seen, **HTTP)
    assert running.then(says("SUCCEEDED"), **HTTP).conditions["Complete"].status == "True"
    failed = running.then(says("FAILED", message="boom"), **HTTP)
    assert failed.status.message == "Pod w was evicted (EvictionByEvictionAPI). boom"


def test_an_eviction_after_the_job_has_failed_is_not_its_cause():
    failed = Result("Running", says("FAILED")).then(seen={"pods": [pod(), EVICTED], "named_submitter": None})
    assert failed.conditions["Failed"].reason == "AppFailed"


def run(causes, retries, backoff_limit):
    """Fails one attempt for each letter, by an eviction or a bug, and returns the last decision."""
    fields = {"annotations": {RETRIES: str(retries)}, "backoffLimit": backoff_limit, **HTTP}
    result = None
    for number, cause in enumerate(causes):
        assert result is None or result.state == "Retrying"
        history = result.then(**fields).observed.history if result else stored.JobState(v=1)
        result = Result(
            "Running",
            says("FAILED", message="noise\n" * 900 + f"line {number + 1}"),
            status={"failed": number},
            record={"previous": history.previous, "disrupted": history.disrupted},
            seen={"pods": [pod(), EVICTED] if cause == "e" else [pod()]},
            **fields,
        )
    return result


@pytest.mark.parametrize(
    ("causes", "retries", "backoff_limit"),
    [("e", 0, 0), ("b", 2, 0), ("eee", 2, 0), ("eb", 2, 0), ("beb", 2, 1), ("eee", 1, 1)],
)
def test_disruptions_use_their_own_retries_before_those_of_the_backoff_limit(causes, retries, backoff_limit):
    last = run(causes, retries, backoff_limit)
    assert (last.state, last.status.failed) == ("Failed", len(causes))


def test_the_last_five_earlier_attempts_keep_their_cause_and_last_lines():
    attempts = run("bbebebb", 2, 4).status.previous_attempts
    assert [(each.attempt, each.reason[0]) for each in attempts] == list(enumerate("ADADA", start=2))
    assert all(
        each.message.endswith(f"line {each.attempt}") and len(each.message) < 1600 for each in attempts
    )


def test_an_attempt_is_counted_once_if_the_operator_dies_before_it_writes_the_status():
    fields = {"annotations": {RETRIES: "1"}, **HTTP}
    first = Result("Running", says("FAILED"), seen={"pods": [pod(), EVICTED]}, **fields)
    again = Result("Running", says("FAILED"), record=first.record, **fields)
    assert (again.status, again.record) == (first.status, first.record)


def test_a_crd_that_drops_the_previous_attempts_causes_no_further_write():
    retrying = run("e", 1, 0)
    assert retrying.update.on_change == {"previousAttempts": retrying.status.previous_attempts}
    steady = retrying.then(annotations={RETRIES: "1"}, **HTTP)
    pruned = msgspec.structs.replace(steady.status, previous_attempts=())
    observed = dataclasses.replace(
        steady.observed, job=msgspec.structs.replace(steady.observed.job, status=pruned)
    )
    update = status.update(observed, steady.decision, steady.status, steady.causes)
    assert update.old == update.new


@pytest.mark.parametrize(("value", "fields"), [("-1", {}), ("many", {}), ("", {}), ("1", SHARED)])
def test_retries_that_cannot_be_had_are_refused(value, fields):
    result = Result("", annotations={RETRIES: value}, **fields)
    assert (result.state, RETRIES in result.status.message) == ("ValidationFailed", True)


@pytest.mark.parametrize("own", [{}, {"karpenter.sh/do-not-disrupt": "false"}])
def test_the_head_is_shielded_while_its_job_runs_unless_its_template_says_otherwise(own):
    def head(annotations):
        return {"pods": [pod(meta={"annotations": annotations})]}

    running = Result("Running", says("RUNNING"), seen=head(own), **HTTP)
    added = running.written("ANNOTATE_HEAD")["metadata"]["annotations"]
    assert added.keys() == {*DO_NOT_DISRUPT, stored.APPLIED} - own.keys()
    assert "ANNOTATE_HEAD" not in Result("Running", silent(), status=SEEN, seen=head(own | added)).steps
    for state, job_status in (("Complete", "SUCCEEDED"), ("Failed", "RUNNING")):
        ended = Result(state, status={"jobStatus": job_status}, seen=head(own | added), **HTTP)
        assert ended.written("ANNOTATE_HEAD")["metadata"]["annotations"] == dict.fromkeys(added)
    deleted = Result("Complete", seen=head(own | added), shutdownAfterJobFinishes=True, **HTTP)
    assert deleted.steps == ["DELETE_CLUSTER"]
    shared = {**head(own), "named_cluster": cluster(owner=None)}
    assert Result("Running", says("RUNNING"), seen=shared, **SHARED).steps == []
