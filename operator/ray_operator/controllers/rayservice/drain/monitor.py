"""Watches a retired cluster until it is idle.

First comes the job that closes connections, and then Ray's gauges, unless the job has just found it idle.
"""

import logging
from collections.abc import Callable

from ray_api.versions import job_can_hang_agent
from ray_operator.controllers.rayservice.drain.decide import IDLE_SECONDS, is_recent
from ray_operator.controllers.rayservice.drain.idle import Readings, add_scrape, idle_for
from ray_operator.controllers.rayservice.jobs import requests
from ray_operator.controllers.rayservice.jobs.close_connections import IDLE_EXIT_CODE
from ray_operator.controllers.rayservice.model import DrainProgress, ManagedCluster
from ray_operator.controllers.rayservice.scrape import scrape
from ray_operator.kube.pod_health import is_running
from ray_operator.rayclient.client import RayClient
from ray_operator.rayclient.errors import RayError
from ray_operator.rayclient.http import PodEndpoint
from ray_operator.rayclient.nodes import Load
from ray_operator.rayclient.serve import ServeDetails
from ray_operator.state.stored import ClusterRecord

log = logging.getLogger(__name__)

_JOB_SECONDS, _JOB_RETRY_SECONDS = 90.0, 10.0
_JOB_UNFINISHED = (None, "PENDING", "RUNNING")
# The reconcile waits for the scrapes, so they pause after a slow failure.
_SLOW_SECONDS, _PAUSE_SECONDS = 4.0, 20.0


class DrainMonitor:
    """Tracks one cluster's drain in memory. After a restart it starts over, which only takes longer."""

    def __init__(self, ray: RayClient, clock: Callable[[], float], returns: int = 0) -> None:
        self.returns = returns
        """How often the cluster had been taken back before. Each drain has a monitor of its own."""
        self._ray = ray
        self._clock = clock
        self._job_deadline: float | None = None
        self._job_submitted_at = self._reopening_submitted_at = 0.0
        self._job_unfinished_at: float | None = None
        self._reported_idle_at: float | None = None
        self._due: float | None = None
        self._scrape_at = 0.0
        self._readings = Readings()
        self._reported_version: str | None = None

    async def poll(
        self,
        managed: ManagedCluster,
        dashboard: PodEndpoint | None,
        details: ServeDetails | None,
        *,
        due: float,
    ) -> DrainProgress:
        """Returns how close the cluster is to having no clients. `due` is when the deletion delay ends."""
        self._due = due
        try:
            version = await self._version(managed, dashboard)
        except RayError:
            # Without an answer, it is not safe to submit the job.
            version, dashboard = None, None
        job = await self._job_status(None if job_can_hang_agent(version) else dashboard)
        if job in _JOB_UNFINISHED:
            self._readings = Readings()
            return DrainProgress(
                needs_job=job is None and self._clock() - self._job_submitted_at > _JOB_RETRY_SECONDS
            )
        began = self._clock()
        if is_recent(self._reported_idle_at, began):
            return DrainProgress(reported_idle_at=self._reported_idle_at)
        if began < due - IDLE_SECONDS:
            self._readings = Readings()  # There are some if the delay has been made longer.
            return DrainProgress()
        if began < self._scrape_at:
            return DrainProgress()
        loads, now = await self._loads(managed, dashboard.token if dashboard else ""), self._clock()
        self._readings = add_scrape(self._readings, loads, now)
        if None in loads.values() and now - began > _SLOW_SECONDS:
            self._scrape_at = now + _PAUSE_SECONDS
        return DrainProgress(idle_for=idle_for(self._readings, set(loads), details, version))

    async def poll_reopening(self, managed: ManagedCluster, dashboard: PodEndpoint | None) -> DrainProgress:
        """Returns how far a cluster that was taken back is with keeping connections open again."""
        if dashboard is None:
            return DrainProgress()
        try:
            if job_can_hang_agent(await self._version(managed, dashboard)):
                return DrainProgress(reopening="done")  # It was never told to close them.
            job = await self._ray.job(dashboard, requests.reopening_id(self.returns))
        except RayError:
            return DrainProgress()
        if job is None:
            return DrainProgress(needs_job=self._clock() - self._reopening_submitted_at > _JOB_RETRY_SECONDS)
        if job.status in _JOB_UNFINISHED:
            return DrainProgress()
        return DrainProgress(reopening="done" if job.status == "SUCCEEDED" else "failed")

    async def submit_job(self, dashboard: PodEndpoint | None, record: ClusterRecord | None) -> None:
        """Submits the job that closes connections, or for a cluster that is not retired the other."""
        if record and not record.retired_at:
            request = requests.keep_connections(self.returns)
            self._reopening_submitted_at = self._clock()
        else:
            request = requests.close_connections(self._due, self.returns)
            self._job_submitted_at = self._clock()
        try:
            if dashboard:
                await self._ray.submit_job(dashboard, request)
        except RayError as error:
            log.warning("could not submit the job %s: %s", request["submission_id"], error)

    async def _version(self, managed: ManagedCluster, dashboard: PodEndpoint | None) -> str | None:
        """Returns the version that Ray reports, or the spec's if Ray cannot be asked."""
        if dashboard and not self._reported_version:
            self._reported_version = await self._ray.version(dashboard)
        return self._reported_version or managed.cluster.spec.ray_version

    async def _job_status(self, dashboard: PodEndpoint | None) -> str | None:
        """Returns the job's status, or None if there is no job. One that cannot run is soon given up."""
        self._job_deadline = self._job_deadline or self._clock() + _JOB_SECONDS
        if dashboard is None or self._clock() > self._job_deadline:
            return "GIVEN_UP"
        asked_at = self._clock()
        try:
            job = await self._ray.job(dashboard, requests.closing_id(self.returns))
        except RayError:
            return "GIVEN_UP"
        status = job.status if job else None
        if status in _JOB_UNFINISHED:
            self._job_unfinished_at = asked_at
            return status
        self._job_deadline = self._clock()
        if job and job.driver_exit_code == IDLE_EXIT_CODE:
            # The job's own end time is from the head's clock, which may be wrong.
            self._reported_idle_at = self._job_unfinished_at
        return status

    async def _loads(self, managed: ManagedCluster, token: str) -> dict[str, Load | None]:
        """Returns each running Pod's load by its address, with None for one that did not answer."""
        pods = [pod for pod in managed.pods.active if is_running(pod) and pod.status.pod_ip]
        loads = await scrape(managed.cluster, pods, token, self._ray.load)
        return {pod.status.pod_ip: loads.get(pod.metadata.uid) for pod in pods}
