"""What becomes of a finished RayJob's cluster and submitter."""

import pytest

from controller_runtime.objects import key_of
from controller_runtime.reconcile import Context
from ray_operator.controllers.definition import Dependencies
from ray_operator.controllers.rayjob.controller import JobReconciler
from ray_operator.kube import kinds
from ray_operator.kube.times import timestamp
from ray_operator.plan.dry_run_client import DryRunClient
from ray_operator.reconcile.driver import Driver
from ray_operator.settings import Settings
from tests.support.manifests import group
from tests.unit.rayjob.situations import NOW, SHARED, Result, cluster, pod, situation, submitter


def finished(state="Complete", job_status="SUCCEEDED", *, seen=None, **fields):
    """It finished 10 s ago."""
    seen = {"named_submitter": submitter("Complete"), **(seen or {})}
    return Result(state, status={"jobStatus": job_status}, seen=seen, **fields)


def pair(success, failure):
    return {"deletionStrategy": {"onSuccess": {"policy": success}, "onFailure": {"policy": failure}}}


def rules(**ttls):
    listed = [
        {"policy": key, "condition": {"jobStatus": "SUCCEEDED", "ttlSeconds": ttl}}
        for key, ttl in ttls.items()
    ]
    return {"deletionStrategy": {"deletionRules": listed}}


@pytest.mark.parametrize("fields", [{}, {"shutdownAfterJobFinishes": True, "seen": {"named_cluster": None}}])
def test_a_finished_rayjob_has_no_timer_and_no_templates_in_memory(fields):
    result = finished(**fields)
    assert (result.steps, result.decision.plan.requeue_after) == ([], None)
    assert result.observed.job.spec.ray_cluster_spec.head_group_spec.template == {}
    assert [result.conditions[each].status for each in ("Accepted", "UpToDate", "Complete")] == ["True"] * 3


def test_shutdown_deletes_the_cluster_after_the_ttl_or_the_rayjob_if_so_configured():
    shutdown = {"shutdownAfterJobFinishes": True}
    assert finished(**shutdown).steps == ["DELETE_CLUSTER"]
    early = finished(ttlSecondsAfterFinished=60, **shutdown)
    assert (early.steps, early.decision.plan.requeue_after) == ([], 51)
    assert finished(settings=Settings(delete_finished_jobs=True), **shutdown).steps == ["DELETE_SELF"]
    assert finished(settings=Settings(delete_finished_jobs=True), **shutdown, **SHARED).steps == []
    assert finished(ttlSecondsAfterFinished=-1, **shutdown).steps == []


@pytest.mark.parametrize(
    ("state", "job_status", "step", "under_kuberay"),
    [
        ("Complete", "SUCCEEDED", "DELETE_SELF", True),
        ("Complete", "STOPPED", "DELETE_SELF", False),
        ("Failed", "FAILED", "DELETE_CLUSTER", True),
        ("Failed", "", "DELETE_CLUSTER", False),
    ],
)
def test_the_pair_goes_by_the_state_but_what_kuberay_left_is_only_reported(
    state, job_status, step, under_kuberay
):
    policies = pair("DeleteSelf", "DeleteCluster")
    assert finished(state, job_status, **policies).steps == [step]
    adopted = finished(state, job_status, record=None, **policies)
    assert adopted.steps == ([step] if under_kuberay else [])
    assert (adopted.conditions["UpToDate"].reason == "CleanUpSkipped") != under_kuberay


def test_delete_self_works_with_a_selected_cluster():
    assert finished(**pair("DeleteSelf", "DeleteNone"), **SHARED).steps == ["DELETE_SELF"]
    assert finished(record=None, **pair("DeleteSelf", "DeleteNone"), **SHARED).steps == []


def test_the_strongest_rule_that_is_due_and_not_done_applies():
    first = finished(**rules(DeleteWorkers=0, DeleteCluster=30, DeleteSelf=60))
    assert first.decision.plan.requeue_after == 21
    assert [each["suspend"] for each in first.written("DELETE_WORKERS")["spec"]["workerGroupSpecs"]] == [True]
    suspended = {"named_cluster": cluster(groups=[group(suspend=True)])}
    assert finished(seen=suspended, **rules(DeleteWorkers=0)).steps == []
    assert finished(**rules(DeleteWorkers=0, DeleteCluster=5, DeleteSelf=60)).steps == ["DELETE_CLUSTER"]
    assert finished("Failed", "FAILED", **rules(DeleteSelf=0)).steps == []
    by_state = [{"policy": "DeleteSelf", "condition": {"jobDeploymentStatus": "Failed"}}]
    assert finished("Failed", "", deletionStrategy={"deletionRules": by_state}).steps == ["DELETE_SELF"]


def test_a_submitter_is_stopped_if_its_job_or_its_cluster_is_gone():
    ended = {"jobStatus": "SUCCEEDED", "rayJobInfo": {"endTime": timestamp(NOW)}}
    assert Result("Failed", status={"jobStatus": "FAILED"}).steps == ["STOP_SUBMITTER"]
    assert Result("Complete", status=ended).steps == []
    following = {"named_cluster": None, "submitter_pods": [pod("submit")]}
    assert Result("Complete", status=ended, seen=following).steps == ["STOP_SUBMITTER"]
    # Its Pod has ended, and Kubernetes is about to complete its Job.
    assert Result("Complete", status=ended, seen={"named_cluster": None}).steps == []
    later = {"named_cluster": None, "now": NOW + 60}
    assert Result("Complete", status=ended, seen=later).steps == ["STOP_SUBMITTER"]
    adopted = Result("Complete", status=ended, seen={"named_cluster": None}, record=None)
    assert (adopted.steps, adopted.conditions["UpToDate"].reason) == ([], "CleanUpSkipped")


def test_a_cluster_whose_sidecar_would_submit_a_finished_job_is_deleted():
    sidecar = {"submissionMode": "SidecarMode"}
    assert finished(**sidecar).steps == []
    assert finished(seen={"pods": [pod("new")]}, **sidecar).steps == ["DELETE_CLUSTER"]
    assert finished("Failed", "", **sidecar).steps == ["DELETE_CLUSTER"]


@pytest.mark.parametrize(("ttl", "is_kept"), [(0, False), (60, True)])
async def test_the_driver_keeps_nothing_for_a_finished_rayjob_once_its_clean_up_is_done(ttl, is_kept):
    job = situation("Complete", shutdownAfterJobFinishes=True, ttlSecondsAfterFinished=ttl).job
    client = DryRunClient(None, [(kinds.RAY_JOB, job), *([(kinds.RAY_CLUSTER, cluster())] if ttl else [])])
    context = Context(client=client, slot=None, record=lambda *_: None, spawn=None, clock=lambda: NOW)
    made = []

    def new_reconciler():
        made.append(JobReconciler(Dependencies(Settings(), None, None)))
        return made[-1]

    driver = Driver(kinds.RAY_JOB, new_reconciler)
    results = [await driver.reconcile(key_of(job), context) for _ in range(2)]
    assert ([each.resync for each in results], len(made)) == ([is_kept] * 2, 1 if is_kept else 2)
