"""When a retired cluster is deleted on the word of the job that runs in it, with no gauge to go by."""

from types import SimpleNamespace
from unittest.mock import AsyncMock

import msgspec
import pytest

from ray_api.raycluster import RayCluster
from ray_operator.controllers.rayservice.drain.decide import retire
from ray_operator.controllers.rayservice.drain.monitor import DrainMonitor
from ray_operator.controllers.rayservice.jobs.close_connections import IDLE_EXIT_CODE, actor_names
from ray_operator.controllers.rayservice.model import ManagedCluster, ServeObservation
from ray_operator.kube.cluster_pods import ClusterPods
from ray_operator.kube.views import Pod
from ray_operator.rayclient.jobs import JobInfo
from ray_operator.state.stored import ClusterRecord
from tests.support.manifests import ray_cluster

RETIRED_AT, DUE = 1000, 1010
RUNNING, IDLE = JobInfo("RUNNING"), JobInfo("FAILED", driver_exit_code=IDLE_EXIT_CODE)
HEAD = {
    "metadata": {"name": "head", "uid": "head"},
    "spec": {"containers": []},
    "status": {"phase": "Running", "podIP": "head"},
}


async def deleted_at(jobs, *, endpoints=()):
    """`jobs` has what Ray says of the job, by the time of each reconcile since the operator started."""
    ray = AsyncMock(**{"version.return_value": "2.60.0", "load.return_value": None})
    ray.job.side_effect = lambda *_: jobs[observed.now]
    observed = SimpleNamespace(now=0, endpoints=endpoints)
    service = SimpleNamespace(
        spec=SimpleNamespace(ray_cluster_deletion_delay_seconds=DUE - RETIRED_AT),
        metadata=SimpleNamespace(annotations={}),
    )
    parts = {
        "cluster": msgspec.convert(ray_cluster(), RayCluster),
        "pods": ClusterPods(active=[msgspec.convert(HEAD, Pod)]),
    }
    monitor = DrainMonitor(ray, lambda: observed.now)
    for now in jobs:
        observed.now = now
        drain = await monitor.poll(ManagedCluster(**parts), SimpleNamespace(token=""), None, due=DUE)
        managed = ManagedCluster(**parts, serve=ServeObservation(drain=drain))
        ctx = SimpleNamespace(observed=observed, service=service)
        if retire(ctx, managed, ClusterRecord(v=1, served=True, retired_at=RETIRED_AT)).record is None:
            return now
    return None


@pytest.mark.parametrize(
    ("jobs", "expected"),
    [
        pytest.param({1010: RUNNING, 1011: IDLE}, 1011, id="just-reported"),
        pytest.param({1007: RUNNING, 1009: IDLE, 1010: IDLE}, 1010, id="the-delay-still-holds"),
        pytest.param({1002: RUNNING, 1004: IDLE, 1010: IDLE}, None, id="long-before-the-delay-ends"),
        pytest.param({1002: RUNNING, 1011: IDLE}, None, id="at-an-unknown-time"),
        pytest.param({1011: IDLE, 1012: IDLE}, None, id="before-a-restart"),
        pytest.param({1030: RUNNING, 1011: IDLE}, None, id="the-clock-was-set-back"),
        pytest.param({1010: RUNNING, 1011: JobInfo("SUCCEEDED", driver_exit_code=0)}, None, id="no-report"),
        pytest.param({1010: RUNNING, 1011: JobInfo("FAILED", driver_exit_code=1)}, None, id="failed"),
    ],
)
async def test_only_a_recent_report_counts(jobs, expected):
    assert await deleted_at(jobs) == expected


async def test_a_report_does_not_count_while_a_pod_is_an_endpoint():
    assert await deleted_at({1010: RUNNING, 1011: IDLE}, endpoints=["head"]) is None


def details(status, *states):
    replicas = [{"actor_name": state.lower(), "state": state} for state in states]
    app = {"status": status, "deployments": {"d": {"replicas": replicas}}}
    return {"applications": {"app": app}, "proxies": {"node": {"actor_name": "proxy"}}}


def test_the_job_asks_a_replica_that_is_stopping_too():
    assert actor_names(details("RUNNING", "RUNNING", "STOPPING")) == ({"proxy"}, {"running", "stopping"})


@pytest.mark.parametrize("state", [("DEPLOYING", "RUNNING"), ("RUNNING",), ("RUNNING", "STARTING")], ids=str)
def test_the_job_gives_no_report_where_a_request_could_be_hidden_from_it(state):
    with pytest.raises(RuntimeError, match="running"):
        actor_names(details(*state))
