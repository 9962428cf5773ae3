"""What a job's program receives from the submitter, and when the submitter starts, on real Ray."""

import copy
import json

import pytest

from ray_api.runtime_env import LONGEST_JSON
from tests.e2e.test_rayjob import PATIENCE, SAMPLE, Shared, submitter_pods
from tests.support.jobs_model import JOBS_PATH
from tests.support.kube import condition
from tests.support.manifests import merged
from tests.support.objects import name_of
from tests.support.ray_jobs import RayJob
from tests.support.real_ray import RAY_IMAGE

TOKEN = "hf_it-is-secret"
SHOW = "python -c 'import json, os, sys; print(\"got\", json.dumps([sys.argv[1:], dict(os.environ)]))'"
RESTRICTED = {
    "allowPrivilegeEscalation": False,
    "capabilities": {"drop": ["ALL"]},
    "runAsNonRoot": True,
    "runAsUser": 1000,
    "seccompProfile": {"type": "RuntimeDefault"},
}


def own_template(*volumes, **container):
    containers = [{"name": "mine", "image": RAY_IMAGE, **container}]
    return {"spec": {"restartPolicy": "Never", "containers": containers, "volumes": list(volumes)}}


def received(log):
    """Returns the arguments and the variables that `SHOW` has printed."""
    [line] = [each for each in log.splitlines() if each.startswith("got ")]
    return json.loads(line.removeprefix("got "))


def log_of(job):
    job.wait_for(jobDeploymentStatus="Complete", jobStatus="SUCCEEDED")
    return job.kube.kubectl("logs", f"job/{job.name}")


@pytest.fixture(scope="class")
def running(fresh_namespace):
    with fresh_namespace() as kube:
        yield Shared(kube)


@pytest.mark.versions
class TestOnASharedCluster:
    @pytest.fixture
    def shared(self, running, explain_failure):
        explain_failure(running.kube)
        return running

    def test_ray_runs_the_whole_entrypoint(self, shared):
        entrypoint = "cd /tmp && python -c 'import os; print(\"in\", os.getcwd()); exit(3)'"
        job = shared.run("whole", entrypoint, submitterConfig={"backoffLimit": 0})
        assert "exit code 3" in job.wait_for(jobDeploymentStatus="Failed", reason="AppFailed")["message"]
        assert "in /tmp" in shared.kube.kubectl("logs", "job/whole").splitlines()

    def test_text_is_unchanged_but_for_the_submitters_variables_and_a_token_stays_hidden(self, shared):
        own = {"OUT_DIR": "/data", "PASSWORD": "pa$word1", "HF_TOKEN": TOKEN, "KEY": "$KEY"}
        given = [{"name": "KEY", "value": 'a "b"; c'}, {"name": "OUT_DIR", "value": "/wrong"}]
        job = shared.run(
            "text",
            f'{SHOW} --out $OUT_DIR/model \\\n  "$KEY" $RAY_JOB_SUBMISSION_ID\n',
            jobId="my text;é",
            runtimeEnvYAML=json.dumps({"env_vars": own}),
            submitterPodTemplate=own_template(env=given),
        )
        arguments, variables = received(log_of(job))
        assert arguments == ["--out", "/data/model", 'a "b"; c', "my", "text;é"]
        assert (own | {"KEY": 'a "b"; c'}).items() <= variables.items()
        for kind in ("Pod", "Job", "ConfigMap", "Event", "RayCluster"):
            assert TOKEN not in json.dumps(shared.kube.list(kind))

    def test_the_largest_runtime_environment_runs(self, shared):
        size = LONGEST_JSON - len(json.dumps([{"env_vars": {"BIG": ""}}, {}]))
        text = f"# {'comment ' * 5000}\nenv_vars: {{BIG: {'x' * size}}}"
        job = shared.run("large", "echo length ${#BIG}", runtimeEnvYAML=text)
        assert len(text) > 140_000 and f"length {size}" in log_of(job)

    def test_a_submitter_with_a_read_only_root_uploads_a_local_working_dir(self, shared):
        files = {"fit.py": "print('uploaded and run')"}
        shared.kube.create(
            {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "code"}, "data": files}
        )
        template = own_template(
            {"name": "code", "configMap": {"name": "code"}},
            volumeMounts=[{"name": "code", "mountPath": "/code"}],
            securityContext={"readOnlyRootFilesystem": True},
        )
        job = shared.run(
            "upload", "python fit.py", runtimeEnvYAML="working_dir: /code", submitterPodTemplate=template
        )
        assert "uploaded and run" in log_of(job)

    def test_a_long_log_is_streamed_with_each_line_once(self, shared):
        entrypoint = "seq 50000; until [ -e /tmp/go-on ]; do sleep 1; done; seq 50001 50010"
        job = shared.run("stream", entrypoint)
        job.wait_for(jobStatus="RUNNING")
        job.wait(lambda: "50000" in shared.kube.kubectl("logs", "job/stream").splitlines())
        shared.on_head("touch", "/tmp/go-on")
        assert [int(each) for each in log_of(job).splitlines() if each.isdigit()] == list(range(1, 50011))

    def test_somebody_elses_job_gives_no_result_to_a_submitter_that_cannot_start(self, shared):
        template = merged(own_template(), {"spec": {"nodeSelector": {"no": "node"}}})
        job = shared.run("late", "true", jobId="taken", submitterPodTemplate=template)
        job.wait_for(jobDeploymentStatus="Running")
        assert shared.send("POST", JOBS_PATH, json={"submission_id": "taken", "entrypoint": "true"}).ok
        job.wait_for(jobDeploymentStatus="Failed", reason="SubmissionFailed")


def restricted_job(kube, **spec):
    """Runs the sample, with templates that only just pass the Pod Security level `restricted`."""
    kube.kubectl("label", "namespace", kube.namespace, "pod-security.kubernetes.io/enforce=restricted")
    manifest = merged(
        copy.deepcopy(SAMPLE), {"spec": {"runtimeEnvYAML": f"env_vars: {{A: {TOKEN}}}", **spec}}
    )
    ray = manifest["spec"]["rayClusterSpec"]["headGroupSpec"]["template"]["spec"]["containers"][0]
    ray["securityContext"] = RESTRICTED
    # Ray answers before the test lets the head be ready.
    ray["readinessProbe"] = {"exec": {"command": ["test", "-e", "/tmp/ready"]}, "periodSeconds": 1}
    return RayJob(kube, manifest, timeout=PATIENCE)


@pytest.mark.versions
def test_the_submitter_starts_beside_the_cluster_and_submits_only_once_that_is_ready(kube):
    job = restricted_job(kube, entrypoint="test -e /tmp/ready && echo it was ready")
    job.wait(lambda: "Waiting until the cluster is ready" in kube.logs(name_of(submitter_pods(job)[0])))
    [head] = kube.names("Pod", {"ray.io/node-type": "head"})
    job.wait(lambda: kube.proxy("Pod", head, 8265, "/api/gcs_healthz").ok)
    assert job.status()["jobDeploymentStatus"] == "Initializing"
    kube.exec(head, "touch", "/tmp/ready")
    assert "it was ready" in log_of(job).splitlines()
    job.wait(lambda: kube.names("RayCluster"), [])
    job.wait(lambda: condition(kube.get("Job", "squares"), "Complete"))
    assert [pod["status"]["phase"] for pod in submitter_pods(job)] == ["Succeeded"]


@pytest.mark.versions
def test_a_sidecar_passes_the_whole_entrypoint_on_and_no_pod_shows_its_token(kube):
    entrypoint = f"cd /tmp && {SHOW} $A/model $PWD"
    job = restricted_job(
        kube, submissionMode="SidecarMode", entrypoint=entrypoint, ttlSecondsAfterFinished=600
    )
    job.wait_for(jobDeploymentStatus="Complete", jobStatus="SUCCEEDED")
    [head] = kube.names("Pod")
    assert received(kube.kubectl("logs", head, "-c", "ray-job-submitter"))[0] == [f"{TOKEN}/model", "/tmp"]
    assert TOKEN not in json.dumps([kube.list(kind) for kind in ("Pod", "RayCluster", "Event")])
