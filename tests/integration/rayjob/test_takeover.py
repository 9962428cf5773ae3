"""RayJobs in every state pass from KubeRay to us, and could pass back at any moment. KubeRay does not run."""

import functools
import time

import pytest

from ray_operator.kube.times import timestamp
from tests.integration.rayjob.left_by_kuberay import (
    CREATED_BY,
    LONG_AGO,
    NEEDED,
    SUBMITTER,
    LeftJob,
    check_kuberay_can_continue,
)
from tests.support import jobs_model
from tests.support.manifests import cluster_spec, ray_job
from tests.support.node import READY, SUCCEEDED
from tests.support.objects import labels_of, name_of
from tests.support.ray_jobs import RayJob
from tests.support.ray_stand_in import RayStandIn
from tests.support.waiting import eventually

SEEN = {"jobStatus": "RUNNING"}
COMPLETE = {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED", "succeeded": 1}


@pytest.fixture
def ray(kube, node):
    """Each submitter Pod submits its job unless Ray has it, and exits when that has ended."""

    def policy(pod):
        if "job-name" not in labels_of(pod):
            return stand_in.policy(pod)
        if jobs_model.is_held(pod):
            return READY
        cluster, job_id = jobs_model.target_of(pod)
        jobs = stand_in.cluster(cluster)
        jobs.submit_job({"submission_id": job_id, "entrypoint": "true"})
        return SUCCEEDED if jobs.jobs.get(job_id, {}).get("end_time") else READY

    with RayStandIn(kube, node) as stand_in:
        node.policy = policy
        yield stand_in


@pytest.fixture
def operator(make_operator):
    """Not started yet."""
    made = make_operator()
    with made.without_tracebacks():
        yield made


def exit_sidecar(kube, head):
    ray, sidecar = kube.get("Pod", name_of(head))["status"]["containerStatuses"]
    exited = sidecar | {"state": {"terminated": {"exitCode": 0}}, "ready": False}
    kube.set_status("Pod", name_of(head), {"containerStatuses": [ray, exited]})


@pytest.mark.long
@pytest.mark.crds("ours", "kuberay")
def test_a_rayjob_that_kuberay_left_in_any_state_goes_on_without_running_again(kube, node, ray, operator):
    left = functools.partial(LeftJob, kube, ray)
    with_submitter = {"mode": "K8sJobMode", "backoffLimit": 1}
    new = left("new", "", status={"failed": 1}, backoffLimit=1).with_service()
    named = left("named", "Initializing")
    begun = left("begun", "Initializing", **with_submitter).with_cluster().with_job().with_submitter()
    sidecar = left("sidecar", "Initializing", mode="SidecarMode").with_cluster().with_job()
    waiting = left("waiting", "Waiting", mode="InteractiveMode").with_cluster().with_job()
    unsent = left("unsent", "Running").with_cluster()
    sent = left("sent", "Running", status={"jobStatusCheckFailureStartTime": LONG_AGO})
    sent.with_cluster().with_job()
    ended = left("ended", "Running", status=SEEN, **with_submitter)
    ended.with_cluster().with_job("true").with_submitter()
    lost = left("lost", "Running", status=SEEN).with_cluster()
    suspending = left("suspending", "Suspending", status=SEEN, suspend=True).with_cluster().with_job()
    suspended = left("suspended", "Suspended", suspend=True)
    retrying = left("retrying", "Retrying", status={"failed": 1}, **with_submitter).with_submitter()
    due = left("due", "Complete", status=COMPLETE, ttlSecondsAfterFinished=3600).with_cluster()
    just_now = {"failed": 1, "endTime": timestamp(time.time())}
    kept = left("kept", "Failed", status=just_now, ttlSecondsAfterFinished=3600).with_cluster()
    invalid = left("invalid", "ValidationFailed", status={"rayClusterName": "invalid-abcde"}).with_cluster()
    deleted = left("deleted", "Running", status=SEEN).with_cluster().with_job()
    [job_of_deleted] = deleted.ray.jobs.values()
    kube.delete("RayJob", "deleted")
    eventually(lambda: all(pod["status"]["phase"] != "Pending" for pod in kube.list("Pod")))

    with kube.watch("RayJob") as versions, kube.watch("Pod") as pods, kube.watch("Job") as submitters:
        operator.start()
        waiting.wait(lambda: waiting.status()["rayClusterStatus"]["state"], "ready")
        waiting.edit(jobId=waiting.job_id)
        running = (begun, sidecar, waiting, sent)
        for job in running:
            job.wait_for(jobDeploymentStatus="Running", **SEEN)
        assert not {name_of(job.head) for job in running} & set(pods.names("DELETED"))
        for job in running:
            jobs_model.end(job.ray.jobs[job.job_id])
        node.refresh()
        sidecar.wait_for(jobDeploymentStatus="Running", jobStatus="SUCCEEDED")
        exit_sidecar(kube, sidecar.head)

        for job in (named, unsent, ended, *running):
            same = {"rayClusterName": job.ray.name, "jobId": job.job_id, "startTime": LONG_AGO}
            assert "reason" not in job.wait_for(**COMPLETE, failed=0, **same)
            assert len(job.ray.runs) == 1, job.name
        for job in (ended, lost, *running):
            assert ("POST", jobs_model.JOBS_PATH) not in job.ray.requests, job.name
        lost.wait_for(jobDeploymentStatus="Failed", reason="AppFailed", failed=1)
        suspending.wait_for(jobDeploymentStatus="Suspended", failed=0)
        eventually(lambda: (kube.find("RayJob", "deleted"), job_of_deleted["status"]), (None, "STOPPED"))

        assert suspended.status()["jobDeploymentStatus"] == "Suspended"
        suspended.edit(suspend=False)
        for job, failed in ((new, 1), (retrying, 1), (suspended, 0)):
            cluster = job.wait_for(**COMPLETE, failed=failed)["rayClusterName"]
            assert (cluster != job.ray.name, len(ray.cluster(cluster).runs)) == (True, 1)
            assert (
                kube.get("Service", f"{job.name}-head-svc")["spec"]["selector"]["ray.io/cluster"] == cluster
            )

        eventually(lambda: sorted(kube.names("RayCluster")), [invalid.ray.name, kept.ray.name])
        for job, state in ((due, "Complete"), (kept, "Failed"), (invalid, "ValidationFailed")):
            job.wait_for(**job.left | {"jobDeploymentStatus": state}, observedGeneration=1)
            assert job.ray.runs == []
    assert submitters.names("ADDED") == submitters.names("DELETED") == ["retrying"]
    for _, version in versions.events:
        check_kuberay_can_continue(version)


@pytest.mark.long
def test_kuberay_could_take_back_every_status_that_we_write(kube, ray, operator):
    def create(name, **spec):
        spec = {"submissionMode": "HTTPMode", "shutdownAfterJobFinishes": True, **spec}
        return RayJob(kube, ray_job(name, cluster=cluster_spec(groups=[]), **spec))

    with kube.watch("RayJob") as versions:
        usual = create("usual", submissionMode="K8sJobMode")
        sidecar = create("sidecar", submissionMode="SidecarMode")
        waiting = create("waiting", submissionMode="InteractiveMode")
        paused = create("paused", entrypoint="sleep 9")
        retried = create("retried", entrypoint="exit 1", backoffLimit=1)
        failed, invalid = create("failed", entrypoint="exit 1"), create("invalid", backoffLimit=-1)
        operator.start()
        paused.wait_for(**SEEN)
        paused.edit(suspend=True)
        paused.wait_for(jobDeploymentStatus="Suspended")
        paused.edit(suspend=False)
        paused.wait_for(**SEEN)
        usual.wait_for(**COMPLETE)
        waiting.wait_for(jobDeploymentStatus="Waiting")
        retried.wait(lambda: retried.status()["failed"])
        failed.wait_for(jobDeploymentStatus="Failed")
        invalid.wait_for(jobDeploymentStatus="ValidationFailed")
        cluster = kube.get("RayCluster", sidecar.wait_for(jobDeploymentStatus="Running")["rayClusterName"])
        eventually(
            lambda: {check_kuberay_can_continue(each) for _, each in list(versions.events)}, set(NEEDED)
        )
    assert cluster["spec"]["headGroupSpec"]["template"]["spec"]["containers"][-1]["name"] == SUBMITTER
    assert kube.names("Job", CREATED_BY) == ["usual"]


@pytest.mark.long
@pytest.mark.crds("ours", "kuberay")
def test_polling_writes_nothing_even_under_a_crd_that_drops_the_conditions(kube, ray, operator):
    def is_unchanged_by_polling(count, *, requests):
        before, enough = count(), len(job.ray.requests) + requests
        job.wait(lambda: len(job.ray.requests) >= enough)
        return 0 < before == count()

    job = LeftJob(kube, ray, "steady", "Running", mode="InteractiveMode", status={"jobId": "later"})
    job.with_cluster()
    operator.start()
    job.wait(lambda: job.status()["rayClusterStatus"]["state"], "ready")
    # Until Ray has the job, each poll is a whole reconcile, with two requests.
    job.wait(lambda: is_unchanged_by_polling(operator.writes, requests=4))
    job.ray.submit_job({"submission_id": "later", "entrypoint": "sleep 9"})
    job.wait_for(**SEEN)
    reconciles = functools.partial(operator.metric, "controller_runtime_reconcile_total", controller="rayjob")
    job.wait(lambda: is_unchanged_by_polling(reconciles, requests=2))
    job.ray.set(dashboard="refusing")
    job.wait(lambda: job.status().get("jobStatusCheckFailureStartTime"))
