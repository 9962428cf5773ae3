"""On real Ray, an eviction is told apart from a bug, and has its own retry."""

import copy

import pytest

from tests.support.manifests import merged
from tests.support.objects import name_of
from tests.support.ray_jobs import RayJob
from tests.support.real_ray import load_sample

[SAMPLE] = load_sample("rayjob")
SECRET = "swordfish"
# It keeps an actor on the worker, which is not restarted, until the test asks for the bug.
PROGRAM = f"""\
import os, time, ray
@ray.remote(num_cpus=0, resources={{"spot": 1}})
class Table:
    def look(self, key):
        return {{1: 1}}[key]
actor = Table.remote()
ray.get(actor.look.remote(1))
open("/tmp/began", "w").close()
while not os.path.exists("/tmp/bug"):
    ray.get(actor.look.remote(1))
    time.sleep(0.2)
ray.get(actor.look.remote("{SECRET}"))
"""


@pytest.mark.versions
def test_an_evicted_worker_is_retried_and_a_key_error_is_not(kube):
    worker = copy.deepcopy(SAMPLE["spec"]["rayClusterSpec"]["headGroupSpec"])
    worker |= {"groupName": "spot", "replicas": 1, "minReplicas": 1, "maxReplicas": 1}
    del worker["rayStartParams"]["num-cpus"]
    worker["resources"] = {"CPU": "1", "spot": "1"}
    worker["template"]["spec"]["terminationGracePeriodSeconds"] = 2
    spec = {
        "submissionMode": "HTTPMode",
        "entrypoint": f"python -c '{PROGRAM}'",
        "shutdownAfterJobFinishes": False,
        "rayClusterSpec": {"workerGroupSpecs": [worker]},
    }
    metadata = {"annotations": {"operator.ray.io/disruption-retries": "2"}}
    job = RayJob(kube, merged(SAMPLE, {"metadata": metadata, "spec": spec}), timeout=200)

    def pod(role):
        labels = {"ray.io/cluster": job.status()["rayClusterName"], "ray.io/node-type": role}
        return kube.list("Pod", labels)[0]

    def on_head(*command):
        return kube.exec(name_of(pod("head")), *command, container="ray-head")

    def head_is_shielded():
        return pod("head")["metadata"]["annotations"].get("karpenter.sh/do-not-disrupt") == "true"

    job.wait_for(jobStatus="RUNNING")
    job.wait(lambda: "began" in on_head("ls", "/tmp").split())
    assert head_is_shielded()
    evicted = name_of(pod("worker"))
    kube.evict(evicted)

    job.wait_for(jobStatus="RUNNING", failed=1)
    on_head("touch", "/tmp/bug")
    status = job.wait_for(jobDeploymentStatus="Failed", reason="AppFailed", failed=2)
    [first] = status["previousAttempts"]
    assert first["reason"] == "Disrupted"
    assert f"Pod {evicted} was evicted" in first["message"] and "exit code 1" in first["message"]
    assert job.condition("Failed")["reason"] == "AppFailed"
    assert f"KeyError: '{SECRET}'" in status["message"]

    job.wait(lambda: "JobFailed" in job.reasons())
    notes = {event["reason"]: event["message"] for event in kube.events(job.name)}
    assert "Disrupted" in notes["RetryingJob"] and "KeyError" in notes["JobFailed"]
    assert SECRET not in str(notes)
    job.wait(lambda: not head_is_shielded())
    print(first, notes, sep="\n")
