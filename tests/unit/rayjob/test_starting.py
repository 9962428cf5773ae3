"""A RayJob from its creation until Ray has its job."""

import re

import pytest

from ray_operator.controllers.rayjob.controller import RAY_JOB_CONTROLLER
from ray_operator.controllers.rayjob.model import Failing, RayAnswer, SubmitJob
from ray_operator.kube import kinds
from ray_operator.kube.times import timestamp
from tests.support.manifests import cluster_spec, head, template
from tests.unit.rayjob.situations import (
    CLUSTER,
    JOB_ID,
    NO_JOB,
    NOW,
    SEEN,
    SESSION,
    SHARED,
    START,
    Result,
    cluster,
    decode,
    metadata,
    pod,
    says,
    silent,
    submitter,
)

HTTP = {"submissionMode": "HTTPMode"}
SIDECAR = {"submissionMode": "SidecarMode"}
INTERACTIVE = {"submissionMode": "InteractiveMode", "entrypoint": None}
NOTHING = {"named_cluster": None, "pods": []}


def test_a_new_rayjob_gets_its_names_and_finalizer_before_anything_is_created():
    new = Result("")
    assert (new.state, new.steps, new.status.start_time) == ("Initializing", [], timestamp(NOW))
    assert re.fullmatch(r"demo-\w{5} demo-\w{5}", f"{new.status.job_id} {new.status.ray_cluster_name}")
    assert new.status.job_id != new.status.ray_cluster_name
    assert new.decision.finalizers == {"ray.io/rayjob-finalizer": True}
    given = Result("", jobId="mine", **SHARED).status
    assert (given.job_id, given.ray_cluster_name) == ("mine", CLUSTER)
    assert Result("", jobId="mine", **INTERACTIVE).status.job_id == ""


@pytest.mark.parametrize(
    "fields",
    [
        {"submissionMode": "HttpMode"},
        {"suspend": True},
        {"jobId": "../x"},
        *({"jobId": each} for each in ("a?b", "train-{date}", "a\nb", "é" * 121)),
    ],
)
def test_an_invalid_rayjob_is_rejected_and_starts_once_it_is_fixed(fields):
    rejected = Result("", **fields)
    assert rejected.outcome == ("ValidationFailed", "ValidationFailed")
    assert next(iter(fields)) in rejected.status.message and rejected.reasons == ["InvalidRayJobSpec"]
    assert rejected.record.rejected and not rejected.decision.finalizers
    assert Result("ValidationFailed", record={"rejected": True}).outcome == ("", "")


def test_an_invalid_spec_between_attempts_is_not_final():
    assert Result("", status={"startTime": timestamp(START)}, submissionMode="x").state == ""


def test_what_kuberay_rejected_starts_only_after_an_edit_and_never_if_it_has_run():
    held = Result("ValidationFailed", record=None)
    assert (held.state, held.record.held_generation) == ("ValidationFailed", 1)
    assert Result("ValidationFailed", record={"held_generation": 1}).state == "ValidationFailed"
    assert Result("ValidationFailed", record={"held_generation": 1}, meta={"generation": 2}).state == ""
    ran = Result("ValidationFailed", status={"rayClusterName": CLUSTER}, record={"rejected": True})
    assert (ran.state, ran.steps) == ("ValidationFailed", [])


def test_the_cluster_gets_the_labels_and_annotations_but_not_our_state():
    made = Result("Initializing", seen=NOTHING, labels={"team": "a"}).written("CREATE_CLUSTER")["metadata"]
    assert (made["name"], made.get("annotations")) == (CLUSTER, None)
    assert made["labels"] == {
        "team": "a",
        "ray.io/originated-from-crd": "RayJob",
        "ray.io/originated-from-cr-name": "demo",
        "ray.io/job-submission-mode": "K8sJobMode",
    }


def test_the_message_names_what_the_cluster_waits_for():
    unready = {
        "type": "Ready",
        "status": "False",
        "reason": "x",
        "message": "exceeded quota",
        "lastTransitionTime": "",
    }
    result = Result("Initializing", seen={"named_cluster": cluster(ready=False, conditions=[unready])})
    assert (result.steps, "exceeded quota" in result.status.message) == ([], True)


def test_a_missing_selected_cluster_is_reported_and_a_corrected_name_takes_effect():
    missing = Result("Initializing", seen=NOTHING, **SHARED)
    assert (missing.steps, missing.reasons) == ([], ["RayClusterNotFound"])
    assert Result("Initializing", seen=NOTHING, clusterSelector={"ray.io/cluster": "other"}).state == ""


def test_the_children_of_another_owner_are_never_used():
    foreign_cluster = Result("Initializing", seen={"named_cluster": cluster(owner="other")})
    foreign_job = Result("Initializing", NO_JOB, seen={"named_submitter": submitter(owner="other")})
    for result in (foreign_cluster, foreign_job):
        assert (result.state, result.steps) == ("Initializing", [])
        assert result.conditions["UpToDate"].reason == "NameConflict"


def test_a_cluster_that_a_restore_left_without_its_owner_is_adopted():
    origin = {"ray.io/originated-from-crd": "RayJob", "ray.io/originated-from-cr-name": "demo"}
    orphan = cluster(owner=None, meta={"labels": origin})
    assert "ADOPT_CLUSTER" in Result("Running", says("RUNNING"), seen={"named_cluster": orphan}).steps


def test_the_submitter_is_created_once_ray_answers_and_the_session_is_stored():
    assert Result("Initializing", silent()).steps == []
    result = Result("Initializing", NO_JOB)
    assert (result.state, result.steps, result.record.session) == (
        "Initializing",
        ["STORE_JOB", "CREATE_SUBMITTER"],
        SESSION,
    )
    running = Result("Initializing", NO_JOB, seen={"named_submitter": submitter()})
    assert (running.state, running.steps) == ("Running", [])
    assert running.status.dashboard_url == f"{CLUSTER}-head-svc.default.svc.cluster.local:8265"


def test_a_submitter_that_was_deleted_unseen_is_not_made_again_for_a_restarted_head():
    same = Result("Initializing", NO_JOB, record={"session": SESSION, "head": "head-uid"})
    assert same.steps == ["STORE_JOB", "CREATE_SUBMITTER"]
    restarted = Result("Initializing", NO_JOB, record={"session": "session_before", "head": "head-uid"})
    assert (restarted.outcome, "CREATE_SUBMITTER" in restarted.steps) == (("Failed", "AppFailed"), False)


def test_the_default_submitter_can_pull_and_run_the_heads_image_and_has_the_token():
    inherited = {"imagePullSecrets": [{"name": "registry"}], "securityContext": {"runAsUser": 1000}}
    own = template(pod=inherited, securityContext={"allowPrivilegeEscalation": False})
    seen = {"named_cluster": cluster(head=head(template=own), authOptions={"mode": "token"})}
    made = Result("Initializing", NO_JOB, seen=seen).written("CREATE_SUBMITTER")["spec"]["template"]["spec"]
    assert inherited.items() <= made.items()
    assert made["containers"][0]["securityContext"] == {"allowPrivilegeEscalation": False}
    assert [each["name"] for each in made["containers"][0]["env"]][3:] == ["RAY_AUTH_MODE", "RAY_AUTH_TOKEN"]


def test_running_says_why_ray_has_no_job_yet():
    pulling = {"name": "ray", "state": {"waiting": {"reason": "ImagePullBackOff"}}}
    seen = {"submitter_pods": [pod("submit", phase="Pending", containerStatuses=[pulling])]}
    assert "ImagePullBackOff" in Result("Running", NO_JOB, seen=seen).status.message
    assert "has no Pod" in Result("Running", NO_JOB).status.message


@pytest.mark.parametrize(
    ("job", "reason"),
    [
        (submitter("Failed"), "SubmissionFailed"),
        (None, "SubmissionFailed"),
        (submitter("Complete"), "AppFailed"),
    ],
)
def test_a_submitter_that_ends_without_submitting_fails_the_attempt(job, reason):
    assert Result("Running", NO_JOB, seen={"named_submitter": job}).outcome == ("Failed", reason)
    assert Result("Running", silent(), seen={"named_submitter": job}).state == "Running"


def test_http_mode_submits_only_while_running_and_with_the_session_stored():
    first = Result("Initializing", NO_JOB, **HTTP)
    assert (first.state, first.call, first.record.session) == ("Running", None, SESSION)
    request = {"entrypoint": "python job.py", "submission_id": JOB_ID}
    assert Result("Running", NO_JOB, **HTTP).call == SubmitJob(request)
    assert Result("Running", RayAnswer(session=SESSION, may_call=False), **HTTP).call is None
    adopted = Result("Running", NO_JOB, record=None, **HTTP)
    assert (adopted.call, adopted.record.session) == (SubmitJob(request), SESSION)


@pytest.mark.parametrize(
    ("code", "age", "state"), [(400, 0, "Failed"), (500, 5, "Running"), (500, 300, "Failed")]
)
def test_rays_refusal_fails_at_once_and_its_errors_are_retried_for_a_while(code, age, state):
    result = Result(
        "Running",
        RayAnswer(session=SESSION, submit_failing=Failing(NOW - age, "HTTP", code, "a token")),
        **HTTP,
    )
    assert result.outcome == (state, "SubmissionFailed" if state == "Failed" else "")
    assert "a token" in result.status.message and "a token" not in str(result.events)


@pytest.mark.parametrize(("state", "then"), [("Initializing", "Waiting"), ("Waiting", "Running")])
@pytest.mark.parametrize(
    "limit",
    [
        {"activeDeadlineSeconds": 5},
        {"preRunningDeadlineSeconds": 5},
        {"suspend": True, "shutdownAfterJobFinishes": True},
    ],
)
def test_an_interactive_job_with_an_id_is_not_ended_before_ray_is_asked(state, then, limit):
    assert Result(state, status={"jobId": None}, jobId="mine", **limit, **INTERACTIVE).state == then


def test_a_selected_cluster_is_looked_at_again_while_an_interactive_job_waits():
    assert Result("Waiting", status={"jobId": None}, **SHARED, **INTERACTIVE).decision.plan.requeue_after


def test_the_head_of_a_sidecar_and_no_other_pod_triggers_a_reconcile():
    [mapper] = [each.mapper for each in RAY_JOB_CONTROLLER.watches if each.kind is kinds.POD]

    def triggered(*containers):
        spec = {"containers": [{"name": each} for each in containers]}
        obj = {"metadata": metadata("head", labels={"ray.io/cluster": CLUSTER}), "spec": spec}
        return list(mapper(decode(kinds.POD, obj)))

    assert triggered("ray", "ray-job-submitter") == [("default", "demo")]
    assert triggered("ray", "autoscaler") == []


def test_interactive_mode_waits_for_the_id_and_then_for_the_job():
    no_id = {"status": {"jobId": None}, **INTERACTIVE}
    assert Result("Initializing", **no_id).state == "Waiting"
    waiting = Result("Waiting", **no_id).status
    assert (waiting.ray_cluster_status.state, "spec.jobId" in waiting.message) == ("ready", True)
    given = Result("Waiting", jobId="mine", preRunningDeadlineSeconds=1, **no_id)
    assert (given.state, given.status.job_id) == ("Running", "mine")
    assert Result("Running", NO_JOB, record={"session": None, "head": ""}, **INTERACTIVE).state == "Running"
    assert Result("Waiting", suspend=True, shutdownAfterJobFinishes=True, **no_id).state == "Suspending"
    assert Result("Waiting", activeDeadlineSeconds=5, **no_id).outcome == ("Failed", "DeadlineExceeded")


def test_a_sidecar_is_added_to_a_head_that_is_never_restarted():
    made = Result("Initializing", seen=NOTHING, cluster=cluster_spec(), **SIDECAR).written("CREATE_CLUSTER")
    spec = made["spec"]["headGroupSpec"]["template"]["spec"]
    assert (spec["restartPolicy"], spec["containers"][-1]["name"]) == ("Never", "ray-job-submitter")
    assert made["metadata"]["annotations"] == {"ray.io/disable-provisioned-head-restart": "true"}


def test_a_sidecar_is_judged_before_the_cluster_was_ever_ready():
    seen = {"named_cluster": cluster(ready=False), "pods": [pod(sidecar={"terminated": {"exitCode": 1}})]}
    failed = Result("Initializing", says("FAILED", message="boom"), seen=seen, **SIDECAR)
    assert (*failed.outcome, failed.status.message) == ("Failed", "AppFailed", "boom")
    assert Result("Initializing", NO_JOB, seen=seen, **SIDECAR).outcome == ("Failed", "SubmissionFailed")


def test_an_edit_that_came_too_late_is_reported():
    used = Result("Running", says("RUNNING"), status=SEEN).record.used
    same = Result("Running", says("RUNNING"), status=SEEN, record={"used": used}, backoffLimit=3)
    assert same.conditions["UpToDate"].status == "True"
    for state, ray in (("Running", says("RUNNING")), ("Complete", None)):
        edited = Result(state, ray, status=SEEN, record={"used": used}, entrypoint="other").conditions[
            "UpToDate"
        ]
        assert (edited.reason, "edit of spec.entrypoint came" in edited.message) == ("EditTooLate", True)
