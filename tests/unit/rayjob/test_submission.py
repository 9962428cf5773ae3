"""When a submitter starts and may submit, what its Pod has, and which job in Ray is the attempt's own."""

import json

import pytest

from ray_api.annotations import ATTEMPT, SUBMIT_TO
from ray_operator.controllers.rayjob.controller import RAY_JOB_CONTROLLER
from ray_operator.kube import kinds
from tests.support.manifests import cluster_spec, group, head, template
from tests.unit.rayjob.situations import (
    CLUSTER,
    NO_JOB,
    SEEN,
    SESSION,
    SHARED,
    Result,
    cluster,
    decode,
    metadata,
    pod,
    says,
    silent,
    submitter,
)

CREATION = ["STORE_JOB", "CREATE_SUBMITTER"]
PLACED = {"phase": "Pending", "conditions": [{"type": "PodScheduled", "status": "True"}]}
UNPLACED = {"phase": "Pending", "conditions": []}
OWN_COMMAND = template(command=["/submit"], pod={"restartPolicy": "Never"})
EARLY = {"early": True}
RESTRICTED = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
RESTRICTED_POD = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
FAULT_TOLERANT = {"gcsFaultToleranceOptions": {"redisAddress": "redis:6379", "externalStorageNamespace": "a"}}


def ray_pod(name, status, node_type="worker"):
    labels = {"ray.io/node-type": node_type, "ray.io/cluster": CLUSTER, "ray.io/group": "a"}
    obj = {"metadata": metadata(name, None, labels=labels), "spec": {"containers": [{"name": "ray"}]}}
    return decode(kinds.POD, {**obj, "status": status})


def starting(*workers):
    """A cluster that wants two workers, and whose head has a node."""
    groups = [{"groupName": "a", "replicas": 2, "minReplicas": 2, "maxReplicas": 2, "template": template()}]
    pods = [ray_pod("head", PLACED, "head"), *(ray_pod(f"w{i}", each) for i, each in enumerate(workers))]
    return {"named_cluster": cluster(ready=False, groups=groups), "pods": pods}


def held(end=None, session=""):
    waiting = pod("submit", meta={"annotations": {SUBMIT_TO: session}})
    return {"named_submitter": submitter(end), "submitter_pods": [] if end else [waiting]}


def pod_spec(result):
    return result.written("CREATE_SUBMITTER")["spec"]["template"]["spec"]


def test_the_submitter_starts_once_every_pod_of_the_cluster_has_a_node():
    for workers in ([PLACED], [PLACED, UNPLACED]):
        assert Result("Initializing", seen=starting(*workers)).steps == []
    placed = starting(PLACED, PLACED)
    early = Result("Initializing", seen=placed)
    assert (early.state, early.steps, early.record.early, early.record.session) == (
        "Initializing",
        CREATION,
        True,
        None,
    )
    assert early.written("CREATE_SUBMITTER")["spec"]["template"]["metadata"]["annotations"] == {SUBMIT_TO: ""}
    # Nothing could hold a command of the user's.
    with_init = template(pod={"restartPolicy": "Never", "initContainers": [{"name": "a", "image": "b"}]})
    with_hook = template(pod={"restartPolicy": "Never"}, lifecycle={"postStart": {"sleep": {"seconds": 1}}})
    for own in (OWN_COMMAND, with_init, with_hook):
        assert Result("Initializing", seen=placed, submitterPodTemplate=own).steps == []
    plain = template(pod={"restartPolicy": "Never"})
    assert Result("Initializing", seen=placed, submitterPodTemplate=plain).steps == CREATION
    [mapper] = [each.mapper for each in RAY_JOB_CONTROLLER.watches if each.kind is kinds.POD]
    assert [list(mapper(ray_pod("w", each))) for each in (UNPLACED, PLACED)] == [[], [("default", "demo")]]


def test_spare_workers_do_not_stand_in_for_a_pod_that_a_quota_refuses():
    head_pod, spare = ray_pod("head", PLACED, "head"), [ray_pod(name, PLACED) for name in "xyz"]
    for pods, minimum, steps in ((spare, 0, []), ([head_pod, *spare], 1, []), ([head_pod], 0, CREATION)):
        groups = [group("a", replicas=3, minReplicas=0), group(replicas=1, minReplicas=minimum)]
        own = cluster(ready=False, groups=groups, enableInTreeAutoscaling=True)
        assert Result("Initializing", seen={"named_cluster": own, "pods": pods}).steps == steps


def test_it_is_held_until_the_cluster_is_ready_and_rays_session_is_stored():
    for ray, seen in ((None, starting(PLACED, PLACED)), (silent(), {})):
        result = Result("Initializing", ray, seen=seen | held(), record=EARLY)
        assert (result.state, result.steps) == ("Initializing", [])
    ready = Result("Initializing", NO_JOB, seen=held(), record=EARLY)
    assert (ready.state, ready.record.session) == ("Running", SESSION)
    assert ready.written("RELEASE_SUBMITTER") == {"metadata": {"annotations": {SUBMIT_TO: SESSION}}}


@pytest.mark.parametrize("ray", [NO_JOB, says("RUNNING"), says("SUCCEEDED")])
def test_a_replacement_pod_is_released_too_and_any_other_is_left_alone(ray):
    assert "RELEASE_SUBMITTER" in Result("Running", ray, seen=held(), record=EARLY).steps
    for seen in (held(session=SESSION), {"submitter_pods": [pod("of-an-earlier-release")]}):
        assert "RELEASE_SUBMITTER" not in Result("Running", ray, seen=seen).steps


def test_it_is_not_released_for_a_restarted_head_a_suspension_or_a_deadline():
    lost = Result("Running", NO_JOB, seen=held(), record=EARLY | {"session": "session_0"})
    given = {"seen": held(), "record": EARLY, "shutdownAfterJobFinishes": True}
    suspended = Result("Initializing", NO_JOB, suspend=True, **given)
    late = Result("Initializing", NO_JOB, preRunningDeadlineSeconds=5, **given)
    assert [each.state for each in (lost, suspended, late)] == ["Failed", "Suspending", "Failed"]
    assert all("RELEASE_SUBMITTER" not in each.steps for each in (lost, suspended, late))


def test_a_submitter_that_is_lost_while_it_is_held_is_created_again_once_the_cluster_is_ready():
    ended = Result("Initializing", NO_JOB, seen=held("Failed"), record=EARLY)
    assert (ended.state, ended.steps, ended.record.session) == ("Initializing", ["DELETE_SUBMITTER"], None)
    unready = Result("Initializing", seen=starting(PLACED, PLACED) | held("Failed"), record=EARLY)
    assert (unready.state, unready.steps) == ("Initializing", [])
    again = Result("Initializing", NO_JOB, record=EARLY).written("CREATE_SUBMITTER")
    assert again["spec"]["template"]["metadata"]["annotations"] == {SUBMIT_TO: SESSION}


@pytest.mark.parametrize(("code", "state"), [(0, "Complete"), (1, "Running")])
def test_the_attempt_ends_as_soon_as_the_submitter_has_printed_everything(code, state):
    seen = {"submitter_pods": [pod("submit", sidecar={"terminated": {"exitCode": code}})]}
    assert Result("Running", says("SUCCEEDED"), seen=seen, status=SEEN).state == state


@pytest.mark.parametrize(
    ("mode", "ray", "seen"),
    [("K8sJobMode", NO_JOB, {}), ("SidecarMode", None, {"named_cluster": None, "pods": []})],
)
def test_the_job_is_in_a_secret_that_comes_first_and_in_nothing_else(mode, ray, seen):
    def decided(live=None):
        fields = {"submissionMode": mode, "runtimeEnvYAML": "env_vars: {A: hf_token}"}
        return Result("Initializing", ray, seen=seen | {"submitter_secret": live}, **fields)

    stored, created = decided().decision.plan.steps
    [secret] = (each.manifest for each in stored.actions)
    assert b"hf_token" in secret["data"]["job.json"] and "hf_token" not in repr(created)
    assert created.after == [stored.key] and secret["metadata"]["name"] in repr(created)
    assert "STORE_JOB" not in decided(decode(kinds.SECRET, secret)).steps
    assert decided(decode(kinds.SECRET, secret | {"data": {}})).written("STORE_JOB") == {
        "data": secret["data"]
    }
    foreign = decided(decode(kinds.SECRET, {"metadata": metadata("x", "other")}))
    assert (foreign.steps, foreign.conditions["UpToDate"].reason) == ([], "NameConflict")


def test_the_submitter_has_the_heads_restrictions_and_none_of_its_privileges():
    privileges = {
        "privileged": True,
        "runAsUser": 0,
        "capabilities": {"drop": ["ALL"], "add": ["SYS_PTRACE"]},
    }
    of_pod = RESTRICTED_POD | {"sysctls": [{"name": "a", "value": "1"}], "seLinuxOptions": {"type": "spc_t"}}
    own = template(
        pod={"securityContext": of_pod, "serviceAccountName": "mighty"},
        securityContext=RESTRICTED | privileges,
    )
    made = pod_spec(Result("Initializing", NO_JOB, seen={"named_cluster": cluster(head=head(template=own))}))
    assert (made["securityContext"], made["containers"][0]["securityContext"]) == (RESTRICTED_POD, RESTRICTED)
    assert "serviceAccountName" not in made


def test_the_submitter_of_a_root_head_gets_no_group_since_runtimes_refuse_one_without_a_user():
    own = template(pod={"securityContext": {"runAsUser": 0, "runAsGroup": 0}})
    made = pod_spec(Result("Initializing", NO_JOB, seen={"named_cluster": cluster(head=head(template=own))}))
    assert "securityContext" not in made


def test_a_user_id_comes_with_the_account_that_may_use_it_and_a_read_only_root_with_a_scratch_folder():
    context = {"runAsUser": 1000, "readOnlyRootFilesystem": True}
    own = template(pod={"serviceAccountName": "ray"}, securityContext=context)
    result = Result("Initializing", NO_JOB, seen={"named_cluster": cluster(head=head(template=own))})
    made, scratch = pod_spec(result), json.loads(result.written("STORE_JOB")["data"]["job.json"])["scratch"]
    assert (made["serviceAccountName"], made["automountServiceAccountToken"]) == ("ray", False)
    assert made["containers"][0]["securityContext"] == context
    assert {"name": "ray-job-tmp", "mountPath": scratch} in made["containers"][0]["volumeMounts"]


def test_the_template_that_kueue_writes_keeps_the_heads_pull_secrets_and_a_users_own_is_left_alone():
    inherited = {"imagePullSecrets": [{"name": "registry"}], "securityContext": RESTRICTED_POD}
    own = template(pod=inherited, image="private/ray", securityContext=RESTRICTED)

    def made(image):
        container = {"name": "ray-job-submitter", "image": image, "resources": {"requests": {"cpu": "500m"}}}
        given = {"spec": {"containers": [container], "restartPolicy": "Never", "nodeSelector": {"pool": "a"}}}
        seen = {"named_cluster": cluster(head=head(template=own))}
        return pod_spec(Result("Initializing", NO_JOB, seen=seen, submitterPodTemplate=given))

    queued = made("private/ray")
    assert (inherited | {"nodeSelector": {"pool": "a"}}).items() <= queued.items()
    assert queued["containers"][0]["securityContext"] == RESTRICTED
    assert inherited.keys().isdisjoint(made("mine"))


def test_the_rayjobs_labels_reach_the_submitter_but_for_its_queue():
    given = {"team": "a", "tier": "job", "kueue.x-k8s.io/queue-name": "q"}
    own = {**template(pod={"restartPolicy": "Never"}), "metadata": {"labels": {"tier": "own"}}}
    job = Result("Initializing", NO_JOB, labels=given, submitterPodTemplate=own).written("CREATE_SUBMITTER")
    found = [
        [each["metadata"]["labels"].get(key) for key in given] for each in (job, job["spec"]["template"])
    ]
    assert found == [["a", "job", None], ["a", "own", None]]


@pytest.mark.parametrize(("name", "is_created"), [("demo-head-svc", False), ("other", True)])
def test_a_head_service_with_the_name_of_the_rayjobs_own_takes_its_place(name, is_created):
    seen = {"named_cluster": cluster(head=head(headService={"metadata": {"name": name}}))}
    assert bool(Result("Running", says("RUNNING"), seen=seen, status=SEEN).steps) == is_created


@pytest.mark.parametrize(
    ("mode", "where"),
    [
        ("K8sJobMode", SHARED),
        ("HTTPMode", SHARED),
        ("SidecarMode", {"cluster": cluster_spec(**FAULT_TOLERANT)}),
    ],
)
def test_under_a_fixed_id_only_a_job_with_the_attempts_mark_counts(mode, where):
    fields = {"submissionMode": mode, "jobId": "fixed", **where}
    if mode == "SidecarMode":
        first = Result("Initializing", seen={"named_cluster": None, "pods": []}, **fields)
    else:
        first = Result("Initializing", NO_JOB, **fields)
    record = {"mark": first.record.mark}
    if mode == "HTTPMode":
        request = Result("Running", NO_JOB, record=record, **fields).call.request
    else:
        request = json.loads(first.written("STORE_JOB")["data"]["job.json"])["request"]
    assert (
        Result("Running", says("RUNNING", metadata=request["metadata"]), record=record, **fields).state
        == "Running"
    )
    for other in (None, {ATTEMPT: "another"}):
        result = Result("Running", says("SUCCEEDED", metadata=other), record=record, **fields)
        assert (*result.outcome, result.status.job_status) == ("Failed", "SubmissionFailed", "")


def test_a_job_without_a_mark_counts_only_once_the_submitter_has_had_a_pod():
    fields = {"jobId": "fixed", "submitterPodTemplate": OWN_COMMAND, **SHARED}
    no_job = Result("Initializing", says("SUCCEEDED"), record={"session": SESSION}, **fields)
    no_pod = Result("Running", says("SUCCEEDED"), **fields)
    assert no_job.outcome == no_pod.outcome == ("Failed", "SubmissionFailed")
    for seen in ({"submitter_pods": [pod("submit")]}, {"named_submitter": submitter("Failed")}):
        assert Result("Running", says("RUNNING"), seen=seen, **fields).status.job_status == "RUNNING"


@pytest.mark.parametrize("fields", [{}, {"submissionMode": "HTTPMode"}, SHARED])
def test_a_job_that_was_there_before_the_submission_gives_no_result(fields):
    result = Result("Initializing", says("SUCCEEDED"), **fields)
    assert (*result.outcome, result.status.job_status) == ("Failed", "SubmissionFailed", "")
