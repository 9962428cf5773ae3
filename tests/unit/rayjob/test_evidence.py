"""Only evidence ends a job, a known result lasts, and a waiting job says for what."""

import dataclasses
import json

import msgspec
import pytest

from ray_operator.controllers.condition_metrics import _conditions
from ray_operator.controllers.rayjob.model import RayAnswer, StopJob
from ray_operator.kube.times import timestamp
from ray_operator.rayclient.jobs import read_job
from ray_operator.settings import Settings
from ray_operator.state import stored
from tests.support.manifests import group
from tests.unit.rayjob.situations import (
    CLUSTER,
    JOB_ID,
    NO_JOB,
    NOW,
    SEEN,
    SHARED,
    START,
    Result,
    cluster,
    pod,
    says,
    silent,
    submitter,
    worker,
)

HTTP = {"submissionMode": "HTTPMode"}
SUSPEND = {"suspend": True, "shutdownAfterJobFinishes": True}
GONE = {"named_cluster": None, "pods": [], "named_submitter": None}
FINALIZER = "ray.io/rayjob-finalizer"
NO_NODE = {
    "phase": "Pending",
    "conditions": [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}],
}
DAY = 86_400


def condition(kind, status, reason="x"):
    return {"type": kind, "status": status, "reason": reason, "message": "", "lastTransitionTime": ""}


@pytest.mark.parametrize("head", [pod(), pod(conditions=[])])
def test_silence_fails_no_job_whose_head_lives(head):
    result = Result("Running", silent(DAY), status=SEEN, seen={"pods": [head]}, shutdownAfterJobFinishes=True)
    assert (result.state, result.status.job_status) == ("Running", "RUNNING")
    assert [(each.reason, each.warning) for each in result.warnings] == [("RayUnreachable", True)]
    pruned = msgspec.structs.replace(result.status, conditions=())
    job = msgspec.structs.replace(result.observed.job, status=pruned)
    assert _conditions(job) == {"UpToDate": (False, "RayUnreachable")}
    assert Result("Initializing", silent(DAY)).state == "Initializing"


def test_a_deadline_or_the_variable_still_ends_a_silent_job():
    given = {"status": SEEN, "seen": {"stopping_since": NOW - 30}, "backoffLimit": 1}
    late = Result("Running", silent(), activeDeadlineSeconds=5, **given)
    assert late.outcome == ("Failed", "DeadlineExceeded")
    limited = Settings(job_status_timeout_seconds=300)
    assert Result("Running", silent(299), settings=limited, **given).state == "Running"
    timed_out = Result("Running", silent(300), settings=limited, **given)
    assert timed_out.outcome == ("Failed", "JobStatusCheckTimeoutExceeded")


def test_a_fault_tolerant_cluster_has_five_minutes_for_a_new_head_however_long_it_was_silent():
    redis = cluster(gcsFaultToleranceOptions={"redisAddress": "redis:6379"})
    seen = {"named_cluster": redis, "pods": [pod("new", **NO_NODE)]}
    for seconds, state in ((299, "Running"), (300, "Failed")):
        answer = dataclasses.replace(silent(DAY), headless_since=NOW - seconds)
        assert Result("Running", answer, status=SEEN, seen=seen).state == state


@pytest.mark.parametrize(
    ("job_status", "state"), [("SUCCEEDED", "Complete"), ("FAILED", "Failed"), ("STOPPED", "Suspending")]
)
def test_a_job_that_ends_by_itself_while_suspending_keeps_its_result(job_status, state):
    assert Result("Suspending", says(job_status), status=SEEN, **SUSPEND, **HTTP).state == state


def test_a_suspension_keeps_the_result_while_the_submitter_prints_but_no_failure_that_it_caused():
    printing = Result("Suspending", says("SUCCEEDED"), status=SEEN, **SUSPEND)
    assert (printing.state, printing.steps) == ("Suspending", [])
    assert printing.then(seen={"now": NOW + 30}, **SUSPEND).state == "Complete"
    going = {"named_cluster": cluster(meta={"deletionTimestamp": timestamp(NOW)})}
    assert Result("Suspending", says("FAILED"), seen=going, **SUSPEND, **HTTP).state == "Suspending"


def test_a_failure_is_no_result_if_kueue_has_suspended_the_cluster_too():
    seen = {"named_cluster": cluster(suspend=True)}
    assert Result("Suspending", says("FAILED"), seen=seen, **SUSPEND, **HTTP).state == "Suspending"
    assert Result("Running", says("FAILED"), seen=seen, **SUSPEND, **HTTP).state == "Suspending"


def test_an_eviction_that_fails_a_suspending_job_is_a_disruption():
    seen = {"pods": [pod(), worker("a", phase="Failed", reason="Evicted")]}
    failed = Result("Suspending", says("FAILED"), status=SEEN, seen=seen, **SUSPEND, **HTTP)
    assert failed.conditions["Failed"].reason == "Disrupted"


def restored(result, name="demo", **fields):
    annotations = {stored.STATE: stored.write(result.record)}
    return Result("", meta={"annotations": annotations, "name": name}, **fields)


@pytest.mark.parametrize("job_status", ["SUCCEEDED", "FAILED", "STOPPED"])
def test_a_restored_rayjob_gets_its_result_back_and_a_copy_runs(job_status):
    ended = Result("Running", says(job_status, message="its words"), **HTTP)
    back = restored(ended, **HTTP)
    assert back.status == msgspec.structs.replace(ended.status, ray_cluster_status=None)
    assert (back.reasons, back.warnings) == (["RestoredStatus"], [])
    assert back.then(seen=GONE, **HTTP).steps == []
    copy = restored(ended, "copy", **HTTP)
    assert (copy.state, copy.status.ray_cluster_name[:5]) == ("Initializing", "copy-")


def test_a_rayjob_that_finished_under_another_operator_gets_its_result_saved():
    adopted = Result("Complete", status={"jobStatus": "SUCCEEDED", "succeeded": 1}, record=None, **HTTP)
    assert (restored(adopted).state, adopted.then(**HTTP).observed.has_record) == ("Complete", False)


def test_a_rayjob_that_is_restored_in_mid_run_finds_its_job_or_says_that_it_was_lost():
    back = restored(Result("Running", says("RUNNING"), **HTTP), **HTTP)
    assert (back.status.ray_cluster_name, back.status.job_id) == (CLUSTER, JOB_ID)
    assert back.then(says("RUNNING"), **HTTP).state == "Running"
    assert back.then(seen=GONE, **HTTP).outcome == ("Failed", "AppFailed")
    suspended = Result("Running", says("RUNNING"), **SUSPEND).then(seen=GONE, **SUSPEND)
    assert (suspended.state, restored(suspended).status.job_id != JOB_ID) == ("Suspended", True)


def test_a_job_that_was_adopted_in_mid_run_does_not_run_again_after_a_restore():
    back = restored(Result("Running", says("RUNNING"), status=SEEN, record=None, **HTTP), **HTTP)
    assert back.then(seen=GONE, **HTTP).outcome == ("Failed", "AppFailed")
    assert back.then(says("RUNNING"), **HTTP).state == "Running"


@pytest.mark.parametrize("mode", ["HTTPMode", "K8sJobMode"])
def test_a_restored_job_that_never_had_a_mark_is_still_the_attempts_own(mode):
    given = {"jobId": "fixed", "submissionMode": mode, **SHARED}
    back = restored(Result("Running", says("RUNNING"), status=SEEN, **given), **given)
    found = back.then(says("RUNNING"), **given)
    assert (found.state, found.then(says("RUNNING"), **given).state) == ("Running", "Running")


@pytest.mark.parametrize("state", ["Running", "Suspending"])
def test_a_result_that_waited_for_the_submitter_survives_a_restore(state):
    printing = Result(state, says("SUCCEEDED"), backoffLimit=1)
    back = restored(printing, backoffLimit=1).then(seen=GONE, backoffLimit=1)
    assert (printing.state, back.state, back.status.succeeded) == (state, "Complete", 1)


def test_a_lowered_backoff_limit_cancels_a_retry_that_has_not_begun():
    retrying = Result("Running", says("FAILED", message="boom"), backoffLimit=3, **HTTP)
    queued = retrying.then(seen=GONE, backoffLimit=3, **SUSPEND, **HTTP)
    assert (retrying.state, queued.state) == ("Retrying", "Suspended")
    for before in (retrying, queued.then(seen=GONE, backoffLimit=3, **HTTP)):
        failed = before.then(seen=GONE, backoffLimit=0, **HTTP)
        assert (*failed.outcome, failed.status.message) == ("Failed", "AppFailed", "boom")
        assert (failed.status.failed, failed.reasons) == (1, ["JobFailed"])
    assert retrying.then(seen=GONE, backoffLimit=-1, **HTTP).state == "Retrying"


def test_a_job_that_somebody_stopped_is_not_complete_for_kubectl_wait():
    earlier_release = {"jobStatus": "STOPPED", "conditions": [condition("Complete", "True", "Stopped")]}
    for result in (Result("Running", says("STOPPED"), **HTTP), Result("Complete", status=earlier_release)):
        assert (result.outcome, "Complete" in result.conditions) == (("Complete", ""), False)
        assert (result.conditions["Failed"].status, result.conditions["Failed"].reason) == ("True", "Stopped")


def test_the_message_names_the_deadline_from_the_start_even_if_that_is_raised():
    first = Result("Running", says("RUNNING", message="running"), status=SEEN, activeDeadlineSeconds=50)
    printing = first.then(says("STOPPED", message="intentionally stopped"), activeDeadlineSeconds=999)
    last = printing.then(seen={"named_submitter": submitter("Complete")}, activeDeadlineSeconds=999)
    assert [each.state for each in (first, printing, last)] == ["Running", "Running", "Failed"]
    assert all(
        each.status.message.endswith("activeDeadlineSeconds of 50") for each in (first, printing, last)
    )


@pytest.mark.parametrize("skew", [-DAY, DAY])
def test_rays_clock_changes_no_decision(skew):
    answer = says("FAILED", started=START + skew, ended=NOW + skew)
    printing = Result("Running", answer, activeDeadlineSeconds=1000)
    assert printing.then(seen={"now": NOW + 299}).state == "Running"
    assert printing.then(seen={"now": NOW + 300}).state == "Failed"
    assert Result("Running", answer, activeDeadlineSeconds=1000, **HTTP).outcome == ("Failed", "AppFailed")
    again = Result("Running", says("RUNNING", started=START + skew), status=SEEN, record=None)
    assert again.call == StopJob(JOB_ID)


@pytest.mark.parametrize(
    "odd",
    [
        {"message": "bad \udc80 byte"},
        {"entrypoint": "\ud800", "runtime_env": {"x": float("nan")}},
        {"end_time": None},
        {"end_time": 10**30, "start_time": "soon"},
        {"driver_exit_code": [], "error_type": "a password", "message": 5},
    ],
)
def test_one_odd_field_hides_no_result(odd):
    reply = {"status": "FAILED", "start_time": START * 1000, "end_time": NOW * 1000, **odd}
    printing = Result("Running", RayAnswer(job=read_job(json.dumps(reply).encode())))
    failed = printing.then(seen={"named_submitter": submitter("Complete")})
    assert (printing.state, *failed.outcome) == ("Running", "Failed", "AppFailed")
    assert b"password" not in msgspec.json.encode(failed.status)


@pytest.mark.parametrize("body", [b"<html>", b"[]", b'{"error": "no"}', b'{"status": 1}'])
def test_a_reply_without_a_status_is_no_answer(body):
    with pytest.raises((ValueError, msgspec.DecodeError)):
        read_job(body)


@pytest.mark.parametrize(
    ("lines", "named"),
    [
        ("Traceback (most recent call last):\n  File x\nKeyError: 'swordfish'\n", ", KeyError"),
        ("ValueError: a\n\nray.exceptions.ActorDiedError: swordfish\n\tclass_name: A", ", ActorDiedError"),
        ("swordfish: no\nSwordfish_1Error: no", ""),
    ],
)
def test_the_event_has_the_type_of_the_exception_and_none_of_its_words(lines, named):
    [event] = Result("Running", says("FAILED", message=f"logs:\n{lines}", driver_exit_code=1), **HTTP).events
    assert f"exit code 1{named} (" in event.note and "wordfish" not in event.note


def test_only_a_rayjob_whose_job_may_run_keeps_its_finalizer():
    def keeps(result):
        return result.decision.finalizers.get(FINALIZER, True)

    assert not keeps(Result("Running", says("SUCCEEDED"), **SHARED, **HTTP))
    assert not keeps(Result("Running", NO_JOB, preRunningDeadlineSeconds=5, **SHARED, **HTTP))
    assert not keeps(Result("Failed", status=SEEN, record=None))
    assert not keeps(Result("Suspended", **SUSPEND))
    assert keeps(Result("Failed", status=SEEN, **SHARED))
    assert keeps(Result("Running", says("RUNNING")))


def test_a_shared_cluster_with_an_unready_worker_takes_a_job_but_none_with_an_unready_head():
    once = cluster(ready=False, owner=None, conditions=[condition("RayClusterProvisioned", "True")])
    pods = [pod(), worker("a"), worker("b"), worker("c", conditions=[])]
    given = {**SHARED, **HTTP}
    assert (
        Result("Initializing", NO_JOB, seen={"named_cluster": once, "pods": pods}, **given).state == "Running"
    )
    assert Result("Initializing", seen={"pods": [pod(conditions=[])]}, **given).state == "Initializing"


@pytest.mark.parametrize(
    ("autoscaling", "minimum", "submitted"),
    [(True, 0, True), (True, 1, True), (True, 2, False), (False, 0, False)],
)
def test_an_autoscaled_cluster_takes_the_job_once_each_minimum_is_ready(autoscaling, minimum, submitted):
    groups = [group(replicas=2, minReplicas=minimum)]
    own = cluster(ready=False, groups=groups, enableInTreeAutoscaling=autoscaling)
    seen = {"named_cluster": own, "pods": [pod(), worker("a"), worker("b", **NO_NODE)]}
    result = Result("Initializing", NO_JOB if submitted else None, seen=seen, **HTTP)
    assert (result.state == "Running") == submitted


def test_the_pre_running_deadline_holds_until_ray_has_the_job():
    limit = {"preRunningDeadlineSeconds": 50}
    stopping = Result("Running", NO_JOB, status={"message": "ImagePullBackOff"}, **limit)
    assert stopping.steps == ["STOP_SUBMITTER"]
    failed = stopping.then(NO_JOB, seen={"named_submitter": submitter("Failed")}, **limit)
    assert failed.outcome == ("Failed", "PreRunningDeadlineExceeded")
    assert failed.status.message.endswith("preRunningDeadlineSeconds of 50. Details: ImagePullBackOff")
    assert not Result("Running", says("PENDING"), **limit).record.stop_reason
    blip = Result("Running", silent(5), **limit)
    assert (blip.record.stop_reason, blip.decision.plan.requeue_after) == ("", 3)
    assert Result("Running", silent(60), **limit).record.stop_reason


def test_a_running_job_names_a_worker_that_cannot_be_scheduled():
    growing = cluster(conditions=[condition("Ready", "False", "WorkersNotReady")])
    seen = {"named_cluster": growing, "pods": [pod(), worker("gpu-1", **NO_NODE)]}
    own, shared = (Result("Running", says("RUNNING"), seen=seen, **fields) for fields in ({}, SHARED))
    for result in (own, shared):
        assert "Pod gpu-1 is not scheduled" in result.status.message
        assert "Pod gpu-1 is not scheduled" in result.conditions["UpToDate"].message
        assert not {"Stalled", "Reconciling"} & result.conditions.keys()
    assert [each.conditions["UpToDate"].status for each in (own, shared)] == ["False", "True"]
    assert own.then(says("RUNNING", message="running")).status.message == "running"


def test_a_notice_is_recorded_once_for_an_attempt():
    first = Result("Running", says("RUNNING"), seen={"named_submitter": submitter("Failed")})
    assert (first.reasons, first.then(says("RUNNING"), seen={"named_submitter": None}).reasons) == (
        ["LostJobLogs"],
        [],
    )


@pytest.mark.parametrize("status", [{}, {"startTime": timestamp(START)}])
def test_a_queued_job_that_needs_a_gate_frees_its_quota(status):
    given = {"labels": {"kueue.x-k8s.io/queue-name": "q"}, "shutdownAfterJobFinishes": True}
    given["deletionStrategy"] = {"onSuccess": {"policy": "DeleteSelf"}, "onFailure": {"policy": "DeleteSelf"}}
    result = Result("", status=status, settings=Settings(gates=frozenset()), **given)
    assert (result.state, result.conditions["Accepted"].reason) == ("ValidationFailed", "Unsupported")
    assert "RayJobDeletionPolicy=true" in result.status.message


def test_a_job_whose_quota_kueue_has_freed_does_not_start_once_it_is_fixed():
    given = {"labels": {"kueue.x-k8s.io/queue-name": "q"}, "shutdownAfterJobFinishes": True}
    rejected = Result("", backoffLimit=-1, **given)
    fixed = rejected.then(**given)
    assert (rejected.state, fixed.state) == ("ValidationFailed", "ValidationFailed")
    assert all("create the RayJob again" in each.status.message for each in (rejected, fixed))
    assert "backoffLimit" not in fixed.status.message and "Stalled" in fixed.conditions
    assert rejected.then(suspend=True, **given).state == ""
    assert rejected.then(**given, **SHARED).state == ""  # Kueue leaves such a job alone.
