"""RayJobs on a real API server, with a stand-in for Ray. A test does a submitter's work itself."""

import contextlib
import functools
import json
import types

import pytest
import requests

from ray_operator.state import stored
from tests.support import jobs_model
from tests.support.kube import condition
from tests.support.manifests import cluster_spec, ray_cluster, ray_job
from tests.support.node import READY, SUCCEEDED, UNREADY, waiting
from tests.support.objects import labels_of, name_of
from tests.support.ray_jobs import RayJob
from tests.support.ray_stand_in import RayStandIn
from tests.support.waiting import eventually

HTTP = {"submissionMode": "HTTPMode"}
RETRIES = "operator.ray.io/disruption-retries"
SHIELD = "cluster-autoscaler.kubernetes.io/safe-to-evict"


@pytest.fixture(scope="module")
def worlds(shared_plane, lasting_operator):
    with contextlib.ExitStack() as stack:

        @functools.cache
        def get(crd_set):
            kube, node, operator = lasting_operator(shared_plane(crd_set))
            ray = stack.enter_context(RayStandIn(kube, node))
            return types.SimpleNamespace(kube=kube, node=node, ray=ray, operator=operator)

        yield get


@pytest.fixture
def world(worlds, crd_set, show_on_failure):
    shared = worlds(crd_set)
    with shared.operator.without_tracebacks() as logged:
        show_on_failure("operator", logged)
        yield shared
        shared.kube.request("DELETE", shared.kube.path("RayJob"))


def test_a_submitters_job_says_what_it_waits_for_and_then_completes(world):
    kube = world.kube
    world.node.policy = lambda pod: waiting() if "job-name" in labels_of(pod) else world.ray.policy(pod)
    job = RayJob(kube, ray_job("usual", shutdownAfterJobFinishes=True))
    job.wait(lambda: "ImagePullBackOff" in job.status()["message"])
    status = job.status()
    assert (
        kube.get("Service", "usual-head-svc")["spec"]["selector"]["ray.io/cluster"]
        == status["rayClusterName"]
    )

    world.ray.cluster(status["rayClusterName"]).submit_job(
        {"submission_id": status["jobId"], "entrypoint": "true"}
    )
    job.wait_for(jobDeploymentStatus="Running", jobStatus="SUCCEEDED")
    world.node.set(kube.list("Pod", {"job-name": "usual"})[0], SUCCEEDED)
    job.wait_for(jobDeploymentStatus="Complete", succeeded=1, failed=0)
    kube.kubectl("wait", "rayjob/usual", "--for=condition=Complete")
    job.wait(lambda: kube.find("RayCluster", status["rayClusterName"]) is None)
    job.wait(lambda: {"CreatedRayJobSubmitter", "JobCompleted", "DeletedRayCluster"} <= set(job.reasons()))
    assert job.status()["rayClusterStatus"]["state"] == "ready"
    metric = functools.partial(world.operator.metric, name="usual")
    assert metric("kuberay_job_deployment_status", deployment_status="Complete") == 1
    assert 'job_deployment_status="Complete",name="usual"' in world.operator.metrics_text()


def test_a_submitter_starts_beside_its_cluster_is_released_later_and_shows_no_token(world):
    kube = world.kube
    world.node.policy = lambda pod: READY if "job-name" in labels_of(pod) else UNREADY
    environment = f"env_vars: {{HF_TOKEN: hf_secret}} # {'x' * 140_000}"
    job = RayJob(kube, ray_job("early", runtimeEnvYAML=environment, cluster=cluster_spec(groups=[])))
    [pod] = job.wait(lambda: kube.list("Pod", {"job-name": "early"}))
    assert jobs_model.is_held(pod) and job.status()["jobDeploymentStatus"] == "Initializing"
    [secret] = kube.list("Secret", {"ray.io/originated-from-cr-name": "early"})
    assert secret["metadata"]["ownerReferences"][0]["name"] == "early"

    world.node.policy = lambda pod: READY if "job-name" in labels_of(pod) else world.ray.policy(pod)
    job.wait(lambda: not jobs_model.is_held(kube.list("Pod", {"job-name": "early"})[0]))
    job.wait_for(jobDeploymentStatus="Running")
    for kind in ("Pod", "Job", "ConfigMap", "Event"):
        assert "hf_secret" not in json.dumps(kube.list(kind))


@pytest.mark.long
def test_a_suspension_stops_the_job_and_a_resumed_job_that_ray_forgets_is_not_repeated(world):
    secured = cluster_spec(groups=[], authOptions={"mode": "token"})
    fields = {"entrypoint": "sleep 9", "shutdownAfterJobFinishes": True, "cluster": secured, **HTTP}
    job = RayJob(world.kube, ray_job("paused", **fields))
    first = world.ray.cluster(job.wait_for(jobStatus="RUNNING")["rayClusterName"])
    [running] = first.jobs.values()
    job.edit(suspend=True)
    assert "jobId" not in job.wait_for(jobDeploymentStatus="Suspended")
    assert (running["status"], world.kube.list("Pod", {"ray.io/cluster": first.name})) == ("STOPPED", [])

    job.edit(suspend=False)
    second = world.ray.cluster(job.wait_for(jobStatus="RUNNING")["rayClusterName"])
    job.wait(
        lambda: world.kube.get("Service", "paused-head-svc")["spec"]["selector"]["ray.io/cluster"],
        second.name,
    )
    second.forget()
    job.wait_for(jobDeploymentStatus="Failed", reason="AppFailed", failed=1)
    assert (len(first.runs), len(second.runs)) == (1, 1)


def test_a_deadline_and_a_deletion_stop_what_runs_on_a_shared_cluster(world):
    kube, shared = world.kube, {"clusterSelector": {"ray.io/cluster": "shared"}}
    kube.create(ray_cluster("shared", groups=[]))
    deleted = RayJob(kube, ray_job("deleted", entrypoint="sleep 9", jobId="odd id;é", **shared, **HTTP))
    late = RayJob(kube, ray_job("late", **shared))
    deleted.wait_for(jobStatus="RUNNING")
    late.wait_for(jobDeploymentStatus="Running")
    kube.delete("RayJob", "deleted")
    late.edit(activeDeadlineSeconds=1)
    late.wait_for(jobDeploymentStatus="Failed", reason="DeadlineExceeded")
    assert condition(kube.get("Job", "late"), "Failed")["status"] == "True"
    eventually(lambda: kube.find("RayJob", "deleted") is None)
    ray = world.ray.cluster("shared")
    assert ray.jobs["odd id;é"]["status"] == "STOPPED"

    [address] = ray.pods
    with requests.Session() as session:
        session.trust_env = False
        ray.jobs.clear()
        jobs_model.check_jobs_contract(
            lambda method, path, **options: session.request(method, f"http://{address}:8265{path}", **options)
        )


def test_a_corrected_rayjob_starts_and_its_rules_delete_the_workers_and_then_itself(world):
    def rules(*policies):
        return {
            "deletionRules": [{"policy": each, "condition": {"jobStatus": "FAILED"}} for each in policies]
        }

    fields = {"entrypoint": "exit 3", "deletionStrategy": rules("DeleteWorkers")}
    job = RayJob(world.kube, ray_job("ruled", submissionMode="Http", **fields))
    job.wait_for(jobDeploymentStatus="ValidationFailed")
    job.edit(**HTTP)
    cluster = job.wait_for(jobDeploymentStatus="Failed", reason="AppFailed")["rayClusterName"]
    assert "exit code 3" in job.condition("Failed")["message"]
    job.wait(lambda: len(world.kube.list("Pod", {"ray.io/cluster": cluster})), 1)
    job.edit(deletionStrategy=rules("DeleteWorkers", "DeleteSelf"))
    job.wait(lambda: world.kube.find("RayJob", "ruled") is None)


def pod_of(job, role):
    labels = {"ray.io/cluster": job.status()["rayClusterName"], "ray.io/node-type": role}
    return job.kube.list("Pod", labels)[0]


@pytest.mark.crds("ours", "kuberay")
def test_an_eviction_is_seen_although_its_pod_is_gone_at_once(world, crd_set):
    kube = world.kube
    job = RayJob(kube, ray_job("spot", entrypoint="sleep 9", annotations={RETRIES: "1"}, **HTTP))
    [running] = world.ray.cluster(job.wait_for(jobStatus="RUNNING")["rayClusterName"]).jobs.values()
    evicted = name_of(pod_of(job, "worker"))
    kube.evict(evicted)
    job.wait(lambda: kube.find("Pod", evicted) is None)
    jobs_model.end(running, 1)

    status = job.wait_for(jobDeploymentStatus="Retrying", reason="AppFailed")
    record = stored.read(kube.get("RayJob", "spot")["metadata"]["annotations"], stored.STATE, stored.JobState)
    assert [(each.reason, each.message) for each in record.previous] == [("Disrupted", status["message"])]
    assert status["message"].startswith(f"Pod {evicted} was evicted")
    assert ("previousAttempts" in status) == (crd_set == "ours")

    kube.patch("RayJob", "spot", {"metadata": {"annotations": {RETRIES: None}}})
    job.wait_for(jobDeploymentStatus="Failed", reason="AppFailed", failed=1)
    metric = {"name": "spot", "type": "Failed", "reason": "Disrupted"}
    job.wait(lambda: world.operator.metric("ray_operator_condition", **metric), 1)


@pytest.mark.crds("ours", "kuberay")
def test_a_finished_rayjob_frees_its_head_needs_no_operator_to_go_and_returns_with_its_result(world):
    kube, manifest = (
        world.kube,
        ray_job("kept", entrypoint="sleep 9", cluster=cluster_spec(groups=[]), **HTTP),
    )
    job = RayJob(kube, manifest)
    ray = world.ray.cluster(job.wait_for(jobStatus="RUNNING")["rayClusterName"])
    job.wait(lambda: pod_of(job, "head")["metadata"]["annotations"][SHIELD], "false")
    job.wait(lambda: condition(kube.get("RayCluster", ray.name), "UpToDate")["status"], "True")
    jobs_model.end(*ray.jobs.values())
    before = job.wait_for(jobDeploymentStatus="Complete")
    job.wait(lambda: SHIELD not in pod_of(job, "head")["metadata"]["annotations"])

    metadata = kube.get("RayJob", "kept")["metadata"]
    assert "finalizers" not in metadata
    kube.delete("RayJob", "kept")
    manifest["metadata"]["annotations"] = metadata["annotations"]
    same = {key: before[key] for key in ("jobStatus", "jobId", "rayClusterName", "endTime", "succeeded")}
    RayJob(kube, manifest).wait_for(jobDeploymentStatus="Complete", **same)
