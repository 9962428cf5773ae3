"""Asks Ray about one attempt's job, submits and stops it, and remembers failed calls between reconciles."""

import logging
import math
from collections.abc import Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from controller_runtime.client import Client
from controller_runtime.events import Event
from ray_api import rayjob
from ray_operator.controllers.rayjob.model import (
    POLL_SECONDS,
    Failing,
    Observed,
    RayAnswer,
    StopJob,
    SubmitJob,
)
from ray_operator.rayclient.client import RayClient
from ray_operator.rayclient.dashboard import Dashboard
from ray_operator.rayclient.errors import RayError
from ray_operator.rayclient.http import PodEndpoint
from ray_operator.rayclient.jobs import JobInfo
from ray_operator.rayclient.nodes import Node
from ray_operator.rayclient.polling import until_next_poll

log = logging.getLogger(__name__)

_REPEAT_SECONDS = 4.0  # Ray gives a driver 3 s to stop.
_DRIVER_CHECK_SECONDS = 15.0


class JobPoller:
    """Losing one in a restart starts its timeouts again. `clock` is the one that decisions use."""

    def __init__(self, ray: RayClient, clock: Callable[[], float]) -> None:
        self._ray = ray
        self._clock = clock
        self._dashboard = Dashboard()
        self._failing: Failing | None = None
        self._submit_failing: Failing | None = None
        self._running: SubmitJob | StopJob | None = None
        self._next_call = -math.inf
        self._next_driver_check = -math.inf
        self._driver_is_dead = False
        self._headless_since: float | None = None

    async def poll(self, client: Client, observed: Observed) -> RayAnswer:
        assert observed.cluster is not None, "Ray is asked only if there is a cluster"
        self._headless_since = None if observed.head_lives else self._headless_since or self._clock()
        # Taken before asking, since a write may end while the answer is on its way.
        before = RayAnswer(
            submitting=isinstance(self._running, SubmitJob),
            may_call=self._running is None and self._clock() >= self._next_call,
            submit_failing=self._submit_failing,
        )
        try:
            answer = await self._dashboard.ask(
                client,
                observed.cluster,
                observed.head,
                partial(self._ask, observed, before),
                spec_is_valid=observed.cluster_is_valid,
                # A sidecar's exit makes the head unready, and Ray has the result only then.
                even_if_unready=True,
            )
        except RayError as error:
            self._failing = self._failed_again(self._failing, error)
            return replace(before, failing=self._failing, headless_since=self._headless_since)
        self._failing = None
        return answer

    def watch(self, observed: Observed, answer: RayAnswer) -> Callable[[], Coroutine[Any, Any, None]]:
        """Returns a call that ends when Ray no longer gives this answer, which the last poll returned."""
        dashboard = self._dashboard.endpoint
        assert dashboard is not None, "the answer came from the dashboard"

        async def until_it_changes() -> None:
            with suppress(RayError):  # The reconcile that follows asks again, and counts the failure.
                async with self._ray.keeping_connection(dashboard) as connected:
                    while True:
                        await until_next_poll(POLL_SECONDS)
                        if await self._ask(observed, answer, connected) != answer:
                            return

        return until_it_changes

    def send(self, call: SubmitJob | StopJob, record: Callable[[Event], None]) -> Coroutine[Any, Any, None]:
        """Returns the write to Ray. It counts as on its way before that is awaited."""
        self._running = call
        return self._send(call, self._dashboard.endpoint, record)

    async def _ask(self, observed: Observed, before: RayAnswer, dashboard: PodEndpoint) -> RayAnswer:
        job = await self._ray.job(dashboard, observed.job_id)
        if job is None:
            # This also shows that the 404 came from Ray, and not from a proxy in front of it.
            return replace(before, job=None, session=await self._ray.session_name(dashboard))
        if job.status == rayjob.JOB_FAILED:
            nodes = await self._nodes(dashboard)
            alive = {each.node_ip for each in nodes if each.state != "DEAD"}
            return replace(before, job=job, dead_addresses=frozenset(each.node_ip for each in nodes) - alive)
        may_be_orphaned = observed.job_survives_head and job.status == rayjob.JOB_RUNNING
        dead = may_be_orphaned and await self._driver_node_is_dead(dashboard, job)
        return replace(before, job=job, driver_node_is_dead=dead)

    async def _driver_node_is_dead(self, dashboard: PodEndpoint, job: JobInfo) -> bool:
        """Whether the node of a running job's driver has died.

        A head that restarted with GCS fault tolerance calls a job RUNNING whose driver died with it.
        """
        if not self._driver_is_dead and self._clock() >= self._next_driver_check:
            self._next_driver_check = self._clock() + _DRIVER_CHECK_SECONDS
            dead = {each.node_id for each in await self._nodes(dashboard) if each.state == "DEAD"}
            self._driver_is_dead = job.driver_node_id in dead
        return self._driver_is_dead

    async def _nodes(self, dashboard: PodEndpoint) -> list[Node]:
        """Returns none if they cannot be listed, which must not hide Ray's answer about the job."""
        with suppress(RayError):
            return await self._ray.nodes(dashboard)
        return []

    async def _send(
        self, call: SubmitJob | StopJob, dashboard: PodEndpoint | None, record: Callable[[Event], None]
    ) -> None:
        assert dashboard is not None, "a write follows only an answer from the dashboard"
        try:
            if isinstance(call, SubmitJob):
                await self._ray.submit_job(dashboard, call.request)
                self._submit_failing = None
                event = Event("SubmittedJob", "Create", f"Submitted the job to Pod {dashboard.pod.name}")
            else:
                await self._ray.stop_job(dashboard, call.job_id)
                event = Event("StoppingJob", "Update", "Told Ray to stop the job")
        except RayError as error:
            if isinstance(call, SubmitJob):
                self._submit_failing = self._failed_again(self._submit_failing, error)
            log.warning(
                "could not %s the job: %s", "submit" if isinstance(call, SubmitJob) else "stop", error
            )
        else:
            log.info("%s", event.note)
            record(event)
        finally:
            self._running, self._next_call = None, self._clock() + _REPEAT_SECONDS

    def _failed_again(self, before: Failing | None, error: RayError) -> Failing:
        return Failing(before.since if before else self._clock(), str(error), error.status, error.quote)
