"""RayJobs and a RayCronJob on real Ray. Most share one cluster, since starting Ray takes longest."""

import copy

import pytest

from ray_api.versions import at_least
from tests.support.jobs_model import JOBS_PATH, check_jobs_contract
from tests.support.kube import condition
from tests.support.manifests import merged, ray_job
from tests.support.objects import name_of
from tests.support.ray_clusters import Cluster
from tests.support.ray_jobs import RayJob
from tests.support.real_ray import RAY_VERSION, load_sample, token_header
from tests.support.waiting import eventually

PATIENCE = 400
[SAMPLE] = load_sample("rayjob")
# Notes each run in the head's file system, and runs until the test lets it end.
GATED = "sh -c 'echo run >> /tmp/{0}.runs; until [ -e /tmp/{0}.end ]; do sleep 1; done'"


class Shared:
    """A cluster with only a head, and with token auth where Ray has it."""

    def __init__(self, kube):
        self.kube = kube
        spec = copy.deepcopy(SAMPLE["spec"]["rayClusterSpec"])
        if at_least(RAY_VERSION, "2.52.0"):
            spec["authOptions"] = {"mode": "token"}
        kube.create(
            {"apiVersion": "ray.io/v1", "kind": "RayCluster", "metadata": {"name": "shared"}, "spec": spec}
        )
        self.cluster = Cluster(kube, None, "shared", timeout=PATIENCE).settled()
        self.headers = token_header(kube, "shared")

    def run(self, name, entrypoint, **spec):
        manifest = ray_job(name, entrypoint=entrypoint, clusterSelector={"ray.io/cluster": "shared"}, **spec)
        return RayJob(self.kube, manifest, timeout=PATIENCE)

    def send(self, method, path, **options):
        url = self.kube.server + self.kube.path("Pod", f"{name_of(self.cluster.head())}:8265", "proxy") + path
        return self.kube.session.request(method, url, headers=self.headers, timeout=60, **options)

    def on_head(self, *command):
        return self.kube.exec(name_of(self.cluster.head()), *command, container="ray-head")


def submitter_pods(job):
    return job.kube.list("Pod", {"job-name": job.name})


@pytest.mark.short
def test_the_sample_runs_prints_its_result_and_leaves_no_cluster(kube):
    job = RayJob(kube, SAMPLE, timeout=PATIENCE)
    job.wait_for(jobDeploymentStatus="Complete", jobStatus="SUCCEEDED", succeeded=1)
    kube.kubectl("wait", "rayjob/squares", "--for=condition=Complete")
    assert "The sum is 285" in kube.kubectl("logs", "job/squares")
    job.wait(lambda: kube.names("RayCluster"), [])


@pytest.fixture(scope="class")
def running(fresh_namespace):
    with fresh_namespace() as kube:
        yield Shared(kube)


class TestOnASharedCluster:
    @pytest.fixture
    def shared(self, running, explain_failure):
        explain_failure(running.kube)
        return running

    def test_http_mode_reports_a_success_and_a_failure_with_rays_codes_and_last_lines(self, shared):
        environment = "env_vars: {WORD: '$kept'}"
        http = {"submissionMode": "HTTPMode", "runtimeEnvYAML": environment}
        good = shared.run("good", "true && test \"$WORD\" = '$kept'", jobId="odd id;é", **http)
        bad = shared.run("bad", "echo $((6 * 7)) was the last word; exit 3", **http)
        good.wait_for(jobDeploymentStatus="Complete", jobStatus="SUCCEEDED")
        bad.wait_for(jobDeploymentStatus="Failed", reason="AppFailed", jobStatus="FAILED")
        message = bad.condition("Failed")["message"]
        assert "exit code 3" in message and "42 was the last word" in message
        shared.run("reused", "true", jobId="odd id;é", **http).wait_for(reason="SubmissionFailed")

    def test_a_killed_submitter_neither_fails_nor_repeats_the_job(self, shared):
        job = shared.run("orphan", GATED.format("orphan"), submitterConfig={"backoffLimit": 0})
        job.wait_for(jobStatus="RUNNING")
        shared.kube.delete("Pod", name_of(submitter_pods(job)[0]))
        job.wait(lambda: "LostJobLogs" in job.reasons())
        shared.on_head("touch", "/tmp/orphan.end")
        job.wait_for(jobDeploymentStatus="Complete", jobStatus="SUCCEEDED")
        assert shared.on_head("cat", "/tmp/orphan.runs").split() == ["run"]

    def test_an_interactive_job_is_followed_and_a_deadline_stops_it(self, shared):
        job = shared.run("mine", None, submissionMode="InteractiveMode")
        job.wait_for(jobDeploymentStatus="Waiting")
        assert shared.send("POST", JOBS_PATH, json={"submission_id": "mine", "entrypoint": "sleep 900"}).ok
        job.edit(jobId="mine")
        job.wait_for(jobStatus="RUNNING")
        job.edit(activeDeadlineSeconds=1)
        job.wait_for(jobDeploymentStatus="Failed", reason="DeadlineExceeded", jobStatus="STOPPED")
        assert shared.send("GET", JOBS_PATH + "mine").json()["status"] == "STOPPED"

    def test_ray_answers_as_the_stand_in_does(self, shared):
        check_jobs_contract(shared.send, has_error_type=at_least(RAY_VERSION, "2.47.0"), timeout=PATIENCE)

    def test_a_killed_head_fails_the_job_and_its_submitter_cannot_repeat_it(self, shared):
        kube, job = shared.kube, shared.run("lost", GATED.format("lost"))
        job_id = job.wait_for(jobStatus="RUNNING")["jobId"]
        template = kube.get("Job", "lost")["spec"]["template"]
        [submitter] = kube.list("Pod", {"job-name": "lost"})
        again = {"name": "again", "annotations": submitter["metadata"]["annotations"]}
        old_head = name_of(shared.cluster.head())
        kube.delete("Pod", old_head, grace=1)
        assert "lost" in job.wait_for(jobDeploymentStatus="Failed", reason="AppFailed")["message"]
        job.wait(lambda: any(condition(kube.get("Job", "lost"), each) for each in ("Failed", "Complete")))
        # The same Pod again, as its Job would start it if the operator were down.
        kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": again, "spec": template["spec"]})
        eventually(lambda: kube.get("Pod", "again")["status"]["phase"], "Failed", timeout=PATIENCE)
        assert "not submitted again" in kube.logs("again")
        assert shared.send("GET", JOBS_PATH + job_id).status_code == 404


def test_a_sidecars_failure_has_rays_reason_and_is_retried_once_on_a_new_cluster(kube):
    changes = {"submissionMode": "SidecarMode", "entrypoint": "sh -c 'exit 4'", "backoffLimit": 1}
    job = RayJob(kube, merged(SAMPLE, {"spec": changes}), timeout=PATIENCE)
    first = job.wait_for(jobDeploymentStatus="Retrying", reason="AppFailed", failed=1)
    last = job.wait_for(jobDeploymentStatus="Failed", reason="AppFailed", failed=2)
    assert "exit code 4" in last["message"]
    assert first["rayClusterName"] != last["rayClusterName"] and first["jobId"] != last["jobId"]


@pytest.fixture
def cron_gate_on(deployed):
    deployed.deploy(GATES="RayCronJob")
    yield
    deployed.deploy()


def test_the_cron_sample_runs_its_job_once_and_leaves_no_cluster(cron_gate_on, kube):
    """Its time zone also shows that the operator's image has the data for one."""
    [sample] = load_sample("raycronjob")
    kube.create(merged(sample, {"spec": {"schedule": "* * * * *"}}))
    [job] = eventually(lambda: kube.list("RayJob"), timeout=120)
    kube.patch("RayCronJob", "nightly", {"spec": {"suspend": True}})

    def result():
        status = kube.get("RayJob", name_of(job)).get("status", {})
        return status.get("jobDeploymentStatus"), status.get("jobStatus")

    eventually(result, ("Complete", "SUCCEEDED"), timeout=PATIENCE)
    assert "'CPU': 1.0" in kube.kubectl("logs", f"job/{name_of(job)}")
    eventually(lambda: kube.names("RayCluster"), [])
    assert kube.names("RayJob") == [name_of(job)]
