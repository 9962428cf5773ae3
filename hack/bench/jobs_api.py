"""Simulates just enough of Ray's Jobs API and of a submitter for a RayJob to run."""

import asyncio
import time
from collections import defaultdict
from contextlib import AsyncExitStack
from dataclasses import dataclass, field

import msgspec
from aiohttp import web

from hack.bench.dashboards import DASHBOARD_PORT, SERVE_LABEL, MayHang, listen
from hack.bench.stage import Stage
from hack.bench.views import Pod, RayJob
from hack.bench.wire import PODS, Json, Metadata, Mirror
from ray_api.annotations import SUBMIT_TO

_JOBS_PATH = "/api/jobs/"


@dataclass
class Dashboard(MayHang):
    """A simulated Ray dashboard with one job, which runs until `end` is called."""

    job: Json = field(default_factory=dict)

    def start(self) -> None:
        self.job = self.job or {"status": "RUNNING", "message": "Job is running.", "start_time": _now()}

    def end(self) -> None:
        self.job |= {"status": "SUCCEEDED", "message": "Job finished successfully.", "end_time": _now()}

    async def answer(self, request: web.BaseRequest) -> web.StreamResponse:
        await self.until_it_answers()
        if request.path == "/api/version":
            return web.json_response({"ray_version": "2.60.0", "session_name": "session"})
        if (request.method, request.path) == ("POST", _JOBS_PATH):
            self.start()
            return web.json_response({})
        if request.method == "GET" and request.path.startswith(_JOBS_PATH) and self.job:
            return web.json_response(self.job)
        return web.Response(status=404)


class _Metadata(Metadata):
    annotations: dict[str, str] = msgspec.field(default_factory=dict)


class _Pod(Pod):
    metadata: _Metadata

    @property
    def is_at_work(self) -> bool:
        """Whether it runs, and is not a submitter that is held until its cluster is ready."""
        return self.ready and self.metadata.annotations.get(SUBMIT_TO) != ""


class SimulatedJobs:
    """Listens on each head's loopback address, and starts a job once its submitter's Pod runs."""

    def __init__(self, stage: Stage, ray_jobs: Mirror[RayJob]) -> None:
        self.dashboards: defaultdict[str, Dashboard] = defaultdict(Dashboard)
        """The dashboard of each cluster, by cluster name."""
        self.submitters: dict[str, str] = {}
        """The name of each submitter's Pod, by the name of its RayJob."""
        self._stage = stage
        self._ray_jobs = ray_jobs
        self._started: asyncio.Queue[Pod] = asyncio.Queue()

    def of(self, name: str) -> Dashboard:
        return self.dashboards[self._ray_jobs.objects[name].status.ray_cluster_name]

    async def run(self) -> None:
        await self._stage.follow(Mirror(self._stage.api, PODS, _Pod, self._on_pod))
        async with AsyncExitStack() as listeners:
            while True:
                pod = await self._started.get()
                if pod.is_head:
                    await listen(pod, [DASHBOARD_PORT], self.dashboards[pod.cluster].answer, listeners)
                elif name := pod.metadata.labels.get("job-name"):
                    await self._submit(name, pod)

    async def _submit(self, name: str, submitter: Pod) -> None:
        def cluster_is_known() -> bool:
            job = self._ray_jobs.objects.get(name)
            return bool(job and job.status.ray_cluster_name)

        await self._stage.until(cluster_is_known, f"RayJob {name} to name its cluster")
        self.submitters[name] = submitter.metadata.name
        self.of(name).start()

    def _on_pod(self, old: _Pod | None, new: _Pod | None) -> None:
        if new and new.is_at_work and not (old and old.is_at_work) and SERVE_LABEL not in new.metadata.labels:
            self._started.put_nowait(new)


def _now() -> int:
    return int(time.time() * 1000)
