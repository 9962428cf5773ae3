"""Watches a retired cluster until it is idle.

First comes the job that closes connections, and then Ray's gauges, unless the job has just found it idle.
"""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress

from ray_api.versions import job_can_hang_agent
from ray_operator.controllers.rayservice.drain import job as closing_job
from ray_operator.controllers.rayservice.drain.close_connections import IDLE_EXIT_CODE
from ray_operator.controllers.rayservice.drain.decide import IDLE_SECONDS, is_recent
from ray_operator.controllers.rayservice.drain.idle import Readings, add_scrape, idle_for
from ray_operator.controllers.rayservice.model import DrainProgress, ManagedCluster
from ray_operator.kube.pod_health import is_running
from ray_operator.kube.views import Pod
from ray_operator.rayclient.client import RayClient
from ray_operator.rayclient.errors import RayError
from ray_operator.rayclient.http import PodEndpoint
from ray_operator.rayclient.nodes import Load
from ray_operator.rayclient.serve import ServeDetails
from ray_operator.resources import ports

log = logging.getLogger(__name__)

_JOB_SECONDS, _JOB_RETRY_SECONDS = 90.0, 10.0
_JOB_UNFINISHED = (None, "PENDING", "RUNNING")
_SCRAPES_AT_ONCE = 32
# The reconcile waits for the scrapes, so they share one deadline, and pause after a slow failure.
SCRAPE_SECONDS, _SLOW_SECONDS, _PAUSE_SECONDS = 10.0, 4.0, 20.0


class DrainMonitor:
    """Tracks one cluster's drain in memory. After a restart it starts over, which only takes longer."""

    def __init__(self, ray: RayClient, clock: Callable[[], float]) -> None:
        self._ray = ray
        self._clock = clock
        self._job_deadline: float | None = None
        self._job_submitted_at = 0.0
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

    async def submit_job(self, dashboard: PodEndpoint | None) -> None:
        self._job_submitted_at = self._clock()
        try:
            if dashboard:
                await self._ray.submit_job(dashboard, closing_job.job_request(self._due))
        except RayError as error:
            log.warning("could not ask a retired cluster to close its connections: %s", error)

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
            job = await self._ray.job(dashboard, closing_job.SUBMISSION_ID)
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
        spec = managed.cluster.spec
        groups: dict[str, ports.Group] = {each.group_name: each for each in spec.worker_group_specs}
        pods = [pod for pod in managed.pods.active if is_running(pod) and pod.status.pod_ip]
        loads: dict[str, Load | None] = {pod.status.pod_ip: None for pod in pods}
        at_once = asyncio.Semaphore(_SCRAPES_AT_ONCE)

        async def scrape(pod: Pod) -> None:
            port = PodEndpoint(pod, ports.metrics(groups.get(pod.group, spec.head_group_spec)), token=token)
            async with at_once:
                loads[pod.status.pod_ip] = await self._ray.load(port)

        with suppress(TimeoutError):
            async with asyncio.timeout(SCRAPE_SECONDS), asyncio.TaskGroup() as tasks:
                for pod in pods:
                    tasks.create_task(scrape(pod))
        return loads
