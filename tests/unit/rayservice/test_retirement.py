"""When a retired cluster is deleted, going by the gauges of each version of Ray, on a virtual clock."""

import dataclasses
from types import SimpleNamespace

import msgspec
import pytest
import yaml

from ray_api.raycluster import RayCluster
from ray_api.rayservice import RayService
from ray_operator.controllers.rayservice.drain.decide import IDLE_SECONDS, retire
from ray_operator.controllers.rayservice.drain.monitor import DrainMonitor
from ray_operator.controllers.rayservice.model import ManagedCluster, ServeObservation
from ray_operator.kube.cluster_pods import ClusterPods
from ray_operator.kube.views import Pod
from ray_operator.rayclient.jobs import JobInfo
from ray_operator.rayclient.nodes import Load
from ray_operator.rayclient.serve import ServeDetails
from ray_operator.state.stored import ClusterRecord
from tests.support.manifests import ray_cluster, ray_service
from tests.support.ray_services import serve_config
from tests.support.ray_stand_in import Cluster

RETIRED_AT, DELAY, TIMEOUT = 1000, 10, 120
VERSIONS = [(2, 37), (2, 41), (2, 52), (2, 61)]


def pod(node_type):
    return {
        "metadata": {"name": node_type, "uid": node_type, "labels": {"ray.io/node-type": node_type}},
        "spec": {"containers": []},
        "status": {"phase": "Running", "podIP": node_type},
    }


class Retired:
    """A retired cluster with two replicas, which answers its monitor as the stand-in for Ray would."""

    def __init__(self, **behaviour):
        self.now, self.jobs = RETIRED_AT, []
        self.ray = Cluster(SimpleNamespace(defaults=behaviour, clock=lambda: self.now), "old")
        self.ray.pods = {name: pod(name) for name in ("head", "worker")}
        self.ray.serve.apply(yaml.safe_load(serve_config(replicas=2)))
        self.ray.serve.settle()
        self._monitor = DrainMonitor(self, lambda: self.now)

    async def version(self, dashboard):
        return "{}.{}.0".format(*self.ray.behaviour.version)

    async def job(self, dashboard, submission_id):
        return JobInfo("SUCCEEDED", driver_exit_code=0) if self.jobs else None

    async def submit_job(self, dashboard, request):
        self.jobs.append(request)

    async def load(self, endpoint):
        if self.ray.behaviour.metrics == "refusing":
            return None
        return Load.of(self.ray.metrics(endpoint.pod.status.pod_ip))

    async def seconds_until_deleted(self, requests_end_after=None):
        annotations = {"operator.ray.io/drain-timeout": f"{TIMEOUT}s"}
        manifest = ray_service(rayClusterDeletionDelaySeconds=DELAY, annotations=annotations)
        service, dashboard = msgspec.convert(manifest, RayService), SimpleNamespace(token="")
        parts = {
            "cluster": msgspec.convert(ray_cluster(), RayCluster),
            "pods": ClusterPods(active=msgspec.convert(list(self.ray.pods.values()), list[Pod])),
        }
        details = msgspec.convert(self.ray.describe_serve(None), ServeDetails)
        for elapsed in range(0, 2 * TIMEOUT, 2):
            self.now = RETIRED_AT + elapsed
            if elapsed == requests_end_after:
                self.ray.behaviour = dataclasses.replace(self.ray.behaviour, in_flight=0)
            due = RETIRED_AT + DELAY
            drain = await self._monitor.poll(ManagedCluster(**parts), dashboard, details, due=due)
            decided = retire(
                SimpleNamespace(observed=SimpleNamespace(now=self.now, endpoints=()), service=service),
                ManagedCluster(**parts, serve=ServeObservation(drain=drain)),
                ClusterRecord(v=1, served=True, retired_at=RETIRED_AT),
            )
            if decided.record is None:
                return elapsed
            if decided.ray_calls:
                await self._monitor.submit_job(dashboard, None)
        return None


@pytest.mark.parametrize("version", VERSIONS)
async def test_an_idle_cluster_goes_soon_after_its_delay_and_gets_the_job_only_where_that_is_safe(version):
    retired = Retired(version=version)
    assert IDLE_SECONDS <= await retired.seconds_until_deleted() <= DELAY + IDLE_SECONDS
    assert len(retired.jobs) == (version != (2, 37))


@pytest.mark.parametrize("version", VERSIONS)
async def test_a_busy_cluster_stays_until_its_requests_have_ended(version):
    seconds = await Retired(version=version, in_flight=1).seconds_until_deleted(requests_end_after=60)
    assert 60 + IDLE_SECONDS - 6 <= seconds <= 60 + IDLE_SECONDS + 6


@pytest.mark.parametrize(
    "behaviour",
    [
        {"in_flight": 1},
        {"in_flight": 1, "version": (2, 41)},
        {"in_flight": 1, "version": (2, 52), "scraped_by_others": True},
        {"metrics": "blank"},
        {"metrics": "refusing"},
    ],
    ids=str,
)
async def test_a_cluster_that_is_not_known_to_be_idle_stays_until_the_drain_timeout(behaviour):
    assert await Retired(**behaviour).seconds_until_deleted() == DELAY + TIMEOUT
