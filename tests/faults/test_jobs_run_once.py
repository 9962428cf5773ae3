"""The operator crashes after each write of a RayJob's life in turn, and each attempt's job runs once."""

import itertools

import pytest

from tests.faults.scenarios import Scenario
from tests.faults.test_every_write import Crash, disturbed
from tests.support.jobs_model import is_held, target_of
from tests.support.manifests import cluster_spec, ray_job
from tests.support.node import READY, SUCCEEDED, UNREADY
from tests.support.objects import labels_of
from tests.support.waiting import eventually

pytestmark = pytest.mark.timeout(1200)


class Submitted(Scenario):
    """The operator submits a job that succeeds."""

    fields = (("submissionMode", "HTTPMode"),)
    result, attempts = "Complete", 1

    def edit(self):
        spec = {"cluster": cluster_spec(groups=[]), "shutdownAfterJobFinishes": True, **dict(self.fields)}
        self.kube.create(ray_job(self.name, **spec))

    def concerns(self, call):
        """The writes of the RayCluster controller have their own tests."""
        of_cluster = call.resource == "rayclusters" and call.verb in ("create", "delete")
        return (call.name == self.name and call.resource != "events") or (
            of_cluster and call.name.startswith(self.name)
        )

    def is_done(self):
        status = self.kube.get("RayJob", self.name).get("status", {})
        return "endTime" in status and not self.world.clusters_of(self.name)

    def verify(self):
        status = self.kube.get("RayJob", self.name)["status"]
        assert (status["jobDeploymentStatus"], status["succeeded"] + status["failed"]) == (
            self.result,
            self.attempts,
        )
        clusters = [each for name, each in self.world.ray.clusters.items() if name.startswith(self.name)]
        assert [len(each.runs) for each in clusters] == [1] * self.attempts, self.name
        if self.fields:
            assert [sum(method == "POST" for method, _ in each.requests) for each in clusters] == [
                1
            ] * self.attempts
        else:
            assert self.counts()["create", "jobs"] == 1


class WithSubmitter(Submitted):
    """Its head is ready only once the submitter runs, so that one is held."""

    fields = ()

    def concerns(self, call):
        of_submitter = call.name.startswith(f"{self.name}-submitter-") or (call.verb, call.resource) == (
            "patch",
            "pods",
        )
        return of_submitter or super().concerns(call)


class Retried(Submitted):
    fields = (("submissionMode", "HTTPMode"), ("entrypoint", "exit 1"), ("backoffLimit", 1))
    result, attempts = "Failed", 2


@pytest.fixture
def world(world):
    """Each submitter Pod submits its job, and exits."""
    with_submitter = set()

    def policy(pod):
        if "job-name" not in labels_of(pod):
            name = labels_of(pod)["ray.io/cluster"]
            cluster = name not in with_submitter and world.kube.find("RayCluster", name)
            waits = cluster and labels_of(cluster)["ray.io/job-submission-mode"] == "K8sJobMode"
            return UNREADY if waits else world.ray.policy(pod)
        name, job_id = target_of(pod)
        if name not in with_submitter:
            with_submitter.add(name)
            world.node.refresh()
        if is_held(pod):
            return READY
        if (cluster := world.ray.cluster(name)).pods:
            cluster.submit_job({"submission_id": job_id, "entrypoint": "true"})
        return SUCCEEDED

    world.node.policy = policy
    return world


# Each retry waits 10 s, so three tests share that scenario's writes.
@pytest.mark.parametrize(
    ("scenario_type", "first", "step"),
    [
        (Submitted, 0, 1),
        (WithSubmitter, 0, 1),
        *(pytest.param(Retried, first, 3, marks=pytest.mark.slow) for first in range(3)),
    ],
)
def test_a_crash_after_any_write_runs_each_attempts_job_once(world, scenario_type, first, step):
    for skip in itertools.count(first, step):
        scenario = scenario_type(world, f"write{skip + 1:02}")
        struck = disturbed(scenario, Crash, skip)
        scenario.verify()
        if not struck:
            break
    assert skip >= 8


@pytest.mark.parametrize("head_restarts", [False, True])
def test_a_crash_just_after_ray_accepts_the_job_does_not_repeat_it(world, head_restarts):
    def crash_once_accepted(pod, ip):
        cluster = world.ray.cluster(labels_of(pod)["ray.io/cluster"])
        accept = cluster.submit_job
        cluster.submit_job = lambda job: (accept(job), world.operator.kill())[0]

    world.node.on_start.append(crash_once_accepted)
    scenario = Submitted(world, "once")
    scenario.edit()
    eventually(lambda: not world.operator.running, timeout=90)
    [cluster] = world.ray.clusters.values()
    if head_restarts:
        cluster.forget()
        scenario.result = "Failed"
    world.operator.start()
    eventually(scenario.is_done, timeout=90)
    scenario.verify()
