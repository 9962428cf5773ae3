"""The background polling of a running job ends as soon as Ray says anything new."""

import asyncio
import contextlib

import pytest

from ray_operator.controllers.rayjob import poller
from ray_operator.rayclient.errors import RayError
from ray_operator.rayclient.nodes import Node
from tests.unit.rayjob.situations import NOW, SEEN, cluster, pod, says, situation

RUNNING = says("RUNNING").job


class Ray:
    """Gives each answer once."""

    def __init__(self, *answers):
        self.answers = list(answers)

    def keeping_connection(self, dashboard):
        return contextlib.nullcontext(dashboard)

    async def job(self, dashboard, job_id):
        if isinstance(answer := self.answers.pop(0), RayError):
            raise answer
        return answer

    async def nodes(self, dashboard):
        return [
            Node("old-head", "10.0.0.1", "DEAD"),
            Node("new-head", "10.0.0.1", "ALIVE"),
            Node("worker", "10.0.0.2", "DEAD"),
        ]

    async def session_name(self, dashboard):
        return ""


@pytest.mark.parametrize("news", [says("SUCCEEDED").job, None, RayError("connection refused")])
def test_polling_ends_when_the_job_ends_is_forgotten_or_cannot_be_asked_about(monkeypatch, news):
    monkeypatch.setattr(poller, "POLL_SECONDS", 0)
    ray = Ray(RUNNING, RUNNING, RUNNING, news, RUNNING)
    observed = situation("Running", status=SEEN, seen={"pods": [pod(podIP="10.0.0.1")]})

    async def watch():
        job = poller.JobPoller(ray, lambda: NOW)
        await job.watch(observed, await job.poll(None, observed))()

    asyncio.run(watch())
    assert ray.answers == [RUNNING]


def poll(answer, **seen):
    observed = situation("Running", status=SEEN, seen={"pods": [pod(podIP="10.0.0.1")], **seen})
    return asyncio.run(poller.JobPoller(Ray(answer.job), lambda: NOW).poll(None, observed))


def test_a_failure_comes_with_the_addresses_where_no_node_lives_any_more():
    assert poll(says("FAILED")).dead_addresses == {"10.0.0.2"}


@pytest.mark.parametrize(("node", "is_dead"), [("old-head", True), ("new-head", False)])
def test_a_driver_that_died_with_its_head_is_found_whatever_rays_clock_says(node, is_dead):
    redis = cluster(gcsFaultToleranceOptions={"redisAddress": "redis:6379"})
    answer = poll(says("RUNNING", started=NOW + 86_400, driver_node_id=node), named_cluster=redis)
    assert answer.driver_node_is_dead == is_dead


def test_time_without_a_head_counts_only_while_none_runs():
    assert poll(says("RUNNING"), pods=[]).headless_since == NOW
    unreachable = poll(says("RUNNING"), pods=[pod()])
    assert (bool(unreachable.failing), unreachable.headless_since) == (True, None)
