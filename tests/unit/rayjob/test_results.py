"""How an attempt ends, and that only backoffLimit or a resumption runs a job again."""

import dataclasses

import msgspec
import pytest

from ray_operator.controllers.rayjob.model import RayAnswer, StopJob
from ray_operator.kube.times import timestamp
from ray_operator.state import stored
from tests.unit.rayjob.situations import (
    JOB_ID,
    NO_JOB,
    NOW,
    SEEN,
    SESSION,
    SHARED,
    START,
    Result,
    cluster,
    pod,
    says,
    silent,
    submitter,
)

HTTP = {"submissionMode": "HTTPMode"}
STOP = StopJob(JOB_ID)
SUSPEND = {"suspend": True, "shutdownAfterJobFinishes": True}
GONE = {"named_cluster": None, "pods": [], "named_submitter": None}
REDIS = {
    "named_cluster": cluster(gcsFaultToleranceOptions={"redisAddress": "redis:6379"}),
    "pods": [pod("new")],
}
CRASHED = {"name": "ray", "state": {"waiting": {}}, "lastState": {"terminated": {"exitCode": 1}}}
DELETED = {"meta": {"deletionTimestamp": timestamp(NOW)}}


@pytest.mark.parametrize("job", [submitter("Complete"), submitter("Failed"), None])
@pytest.mark.parametrize(
    ("job_status", "outcome", "counts"),
    [
        ("RUNNING", ("Running", ""), (0, 0)),
        ("SUCCEEDED", ("Complete", ""), (1, 0)),
        ("STOPPED", ("Complete", ""), (0, 0)),
        ("FAILED", ("Failed", "AppFailed"), (0, 1)),
    ],
)
def test_only_rays_answer_decides_whatever_became_of_the_submitter(job, job_status, outcome, counts):
    result = Result("Running", says(job_status), seen={"named_submitter": job})
    assert (result.outcome, (result.status.succeeded, result.status.failed)) == (outcome, counts)
    assert ("LostJobLogs" in result.reasons) == (job_status == "RUNNING")
    assert bool(result.status.end_time) == (job_status != "RUNNING")
    assert ("Complete" in result.conditions) == (job_status == "SUCCEEDED")


def test_a_job_that_ends_before_it_is_seen_running_still_gets_its_service():
    result = Result("Running", says("SUCCEEDED"), **HTTP)
    assert (result.state, result.written("SYNC")["metadata"]["name"]) == ("Complete", "demo-head-svc")


def test_a_failure_has_rays_codes_and_last_lines_but_its_event_has_no_logs():
    message = "It failed:\n" + "noise\n" * 4000 + "the last line"
    result = Result("Running", says("FAILED", message=message, driver_exit_code=3, error_type="ERR"), **HTTP)
    for text in (result.status.message, result.conditions["Failed"].message):
        assert text.startswith("ERR, exit code 3: It failed") and text.endswith("the last line")
    assert result.reasons == ["JobFailed"] and "noise" not in result.events[0].note


def test_the_end_waits_a_bounded_time_for_the_submitters_last_logs_and_stands_meanwhile():
    waiting = Result("Running", says("SUCCEEDED"))
    assert (waiting.state, waiting.status.job_status) == ("Running", "SUCCEEDED")
    ended = {"jobStatus": "SUCCEEDED", "rayJobInfo": {"endTime": timestamp(NOW)}}
    late = waiting.then(seen={"now": NOW + 300})
    assert late.outcome == ("Complete", "JobDeploymentStatusTransitionGracePeriodExceeded")
    assert Result("Running", status=ended, seen={"named_cluster": None}).outcome == ("Complete", "")


def test_a_ray_that_stops_answering_shows_at_once_and_a_new_message_may_wait():
    steady = msgspec.to_builtins(Result("Running", says("RUNNING"), status=SEEN).status)
    assert Result("Running", says("RUNNING"), status=steady | {"message": "before"}).may_wait
    assert not Result("Running", silent(60), status=steady).may_wait


@pytest.mark.parametrize("record", [None, {}])
def test_an_hour_of_downtime_fails_no_healthy_job(record):
    old = {**SEEN, "jobStatusCheckFailureStartTime": timestamp(START)}
    seen = {"now": NOW + 3600, "named_submitter": submitter("Complete")}
    given = {"status": old, "record": record, "seen": seen, "backoffLimit": 1}
    assert Result("Running", says("SUCCEEDED"), activeDeadlineSeconds=200, **given).state == "Complete"
    running = Result("Running", says("RUNNING"), **given)
    assert (running.state, running.status.job_status_check_failure_start_time) == ("Running", "")
    assert Result("Running", silent(-3600), **given).state == "Running"


@pytest.mark.parametrize("mode", ["K8sJobMode", "HTTPMode", "InteractiveMode", "SidecarMode"])
@pytest.mark.parametrize(
    ("ray", "seen", "why"),
    [
        (NO_JOB, {}, "no longer has it"),
        (RayAnswer(session="session_2"), {}, "Ray restarted"),
        (None, GONE, "was deleted"),
        (silent(), {"pods": [pod(phase="Failed", reason="Evicted")]}, "Evicted"),
        (silent(), {"pods": [pod("new", phase="Pending")]}, "deleted or evicted"),
        (silent(), {"pods": [pod(containerStatuses=[CRASHED])]}, "Ray exited"),
    ],
)
def test_a_lost_job_fails_with_the_cause_and_is_not_submitted_again(mode, ray, seen, why):
    result = Result("Running", ray, status=SEEN, seen=seen, submissionMode=mode)
    assert (*result.outcome, result.status.job_status) == ("Failed", "AppFailed", "FAILED")
    assert (result.call, result.steps, why in result.status.message) == (None, [], True)


def test_a_job_that_was_never_seen_is_not_submitted_to_a_restarted_head():
    result = Result("Running", RayAnswer(session="session_2"), **HTTP)
    assert (result.outcome, result.call) == (("Failed", "AppFailed"), None)


@pytest.mark.parametrize("status", [SEEN, {**SEEN, "jobStatus": ""}])
def test_a_job_that_kuberay_saw_and_ray_forgot_is_not_submitted_again(status):
    """KubeRay blanks jobStatus when the dashboard answers with an error in JSON."""
    result = Result("Running", NO_JOB, status=status, record=None, **HTTP)
    assert (result.outcome, result.call) == (("Failed", "AppFailed"), None)


def test_the_cause_of_a_head_that_was_replaced_comes_from_its_cluster():
    failure = stored.CrashBackoff(count=1, at=NOW, cause="OOMKilled", template="")
    annotations = {stored.STATE: stored.write(stored.ClusterState(v=1, failures={"headgroup": failure}))}
    seen = {"named_cluster": cluster(meta={"annotations": annotations}), "pods": []}
    result = Result("Running", silent(), status=SEEN, seen=seen, backoffLimit=1)
    assert (result.state, "OOMKilled" in result.status.message) == ("Retrying", True)


def test_with_fault_tolerance_a_job_survives_its_head_unless_its_driver_died():
    assert Result("Running", silent(), status=SEEN, seen=REDIS).state == "Running"
    assert Result("Running", says("RUNNING"), status=SEEN, seen=REDIS).record.head == "new-uid"
    dead = dataclasses.replace(says("RUNNING"), driver_node_is_dead=True)
    assert Result("Running", dead, status=SEEN, seen=REDIS).outcome == ("Failed", "AppFailed")


def test_a_second_run_by_another_submitter_is_stopped():
    result = Result("Running", says("RUNNING", started=NOW - 5), status=SEEN, record=None)
    assert (result.call, result.record.stop_reason) == (STOP, "AppFailed")


def test_an_invalid_edit_is_reported_and_the_job_carries_on():
    invalid = {"suspend": True, "activeDeadlineSeconds": -1, **HTTP}
    result = Result("Running", says("RUNNING"), **invalid)
    assert (result.state, result.conditions["Accepted"].status) == ("Running", "False")
    assert Result("Running", NO_JOB, **invalid).call is not None
    assert Result("Running", says("SUCCEEDED"), **invalid).state == "Complete"
    assert Result("Complete", **invalid).state == "Complete"
    assert Result("Running", NO_JOB, runtimeEnvYAML="[", **HTTP).call is None


def test_a_deadline_stops_the_job_and_records_rays_last_word():
    given = {"status": SEEN, "backoffLimit": 1, **HTTP}
    assert (
        Result("Running", says("RUNNING"), activeDeadlineSeconds=101, **given).decision.plan.requeue_after
        == 1
    )
    first = Result("Running", says("RUNNING"), activeDeadlineSeconds=50, **given)
    assert (first.state, first.call, first.record.stop_reason) == ("Running", STOP, "DeadlineExceeded")
    # The deadline was raised after the job was told to stop.
    last = Result(
        "Running",
        says("STOPPED"),
        record={"stop_reason": "DeadlineExceeded"},
        activeDeadlineSeconds=999,
        **given,
    )
    assert (*last.outcome, last.status.job_status) == ("Failed", "DeadlineExceeded", "STOPPED")
    stuck = Result(
        "Running", says("RUNNING"), seen={"stopping_since": NOW - 30}, activeDeadlineSeconds=50, **given
    )
    assert (stuck.state, stuck.reasons) == ("Failed", ["FailedToStopJob", "JobFailed"])


def test_a_deadline_stops_a_submitter_that_has_yet_to_submit():
    result = Result("Running", NO_JOB, activeDeadlineSeconds=50, **SHARED)
    assert (result.state, result.steps) == ("Running", ["STOP_SUBMITTER"])
    on_its_way = RayAnswer(session=SESSION, submitting=True)
    assert Result("Running", on_its_way, activeDeadlineSeconds=50, **HTTP).state == "Running"


def test_the_pre_running_deadline_is_retried_and_says_what_was_waited_for():
    given = {"preRunningDeadlineSeconds": 50, "backoffLimit": 1}
    seen = {"named_cluster": cluster(ready=False)}
    result = Result("Initializing", seen=seen, status={"message": "over quota"}, **given)
    assert (
        result.outcome == ("Retrying", "PreRunningDeadlineExceeded") and "over quota" in result.status.message
    )
    assert (
        Result("Initializing", says("RUNNING"), seen={"named_submitter": submitter()}, **given).state
        == "Running"
    )


def test_a_retry_has_an_event_waits_for_the_pods_and_backs_off():
    failed = Result("Running", says("FAILED", message="boom"), backoffLimit=1, **HTTP)
    assert (failed.state, failed.status.end_time, failed.reasons) == ("Retrying", "", ["RetryingJob"])
    assert "AppFailed: the job has failed" in failed.events[0].note and failed.record.durations == ((0, 100),)
    assert Result("Running", says("FAILED"), status={"failed": 1}, backoffLimit=1, **HTTP).state == "Failed"
    given = {"status": {"failed": 2, **SEEN}, "record": {"failed_at": NOW - 5}, "backoffLimit": 2}
    assert Result("Retrying", **given).steps == ["DELETE_CLUSTER", "DELETE_SUBMITTER"]
    assert Result("Retrying", seen={**GONE, "pods": [pod()], "now": NOW + 99}, **given).state == "Retrying"
    assert Result("Retrying", seen=GONE, **given).decision.plan.requeue_after == 15
    new = Result("Retrying", seen={**GONE, "now": NOW + 15}, **given).status
    assert (new.job_deployment_status, new.failed, new.job_id, new.job_status) == ("", 2, "", "")
    assert Result("Retrying", seen=GONE, **given, **SUSPEND).state == "Suspended"


def test_suspending_stops_the_job_then_deletes_and_names_a_pod_that_hangs():
    assert Result("Initializing", seen=GONE, **SUSPEND).state == "Suspending"
    assert Result("Running", says("RUNNING"), **SUSPEND).state == "Suspending"
    stopping = Result("Suspending", says("RUNNING"))
    assert (stopping.call, stopping.steps) == (STOP, [])
    assert Result("Suspending", says("STOPPED")).steps == ["DELETE_CLUSTER", "DELETE_SUBMITTER"]
    held = pod(meta={"deletionTimestamp": timestamp(NOW), "finalizers": ["example.com/hold"]})
    for key in ("pods", "submitter_pods"):
        hanging = Result("Suspending", seen={**GONE, key: [held]})
        assert (hanging.state, "example.com/hold" in hanging.status.message) == ("Suspending", True)
    suspended = Result("Suspending", seen=GONE).status
    assert (suspended.job_deployment_status, suspended.failed, suspended.ray_cluster_name) == (
        "Suspended",
        0,
        "",
    )
    assert (Result("Suspended", **SUSPEND).state, Result("Suspended").state) == ("Suspended", "")


def test_a_job_that_has_ended_is_not_suspended_and_run_again():
    assert Result("Running", says("SUCCEEDED"), **SUSPEND, **HTTP).state == "Complete"


def released(result):
    return result.decision.finalizers == {"ray.io/rayjob-finalizer": False}


def test_a_deletion_waits_a_bounded_time_until_the_job_has_stopped():
    given = {"status": SEEN, **SHARED, **DELETED}
    running = Result("Running", says("RUNNING"), **given)
    assert (running.call, released(running)) == (STOP, False)
    assert released(Result("Running", says("STOPPED"), **given))
    assert not released(Result("Running", silent(), **given))
    gave_up = Result("Running", silent(), seen={"stopping_since": NOW - 30}, **given)
    assert (released(gave_up), gave_up.reasons) == (True, ["FailedToStopJob"])
    assert released(Result("Running", silent(), status=SEEN, **DELETED))
    assert released(Result("Running", seen=GONE, **given))
    assert Result("Failed", says("RUNNING"), record=None, **given).call == STOP


def test_a_deletion_stops_an_interactive_job_whose_id_is_not_in_status_yet():
    given = {"status": {"jobId": None}, "submissionMode": "InteractiveMode", **SHARED, **DELETED}
    assert Result("Waiting", says("RUNNING"), jobId="mine", **given).call == StopJob("mine")
    assert released(Result("Waiting", **given))


def test_a_deletion_never_stops_somebody_elses_job():
    given = {**SHARED, **DELETED, **HTTP}
    assert released(Result("Initializing", **given))
    assert released(Result("Failed", status={"reason": "SubmissionFailed"}, **given))
    assert released(Result("Failed", says("RUNNING"), jobId="fixed", **given))
