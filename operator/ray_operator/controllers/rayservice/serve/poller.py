"""Polls one cluster's Ray, sends it Serve configs, and remembers the results between reconciles."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from controller_runtime.client import Client
from controller_runtime.errors import DecodeError, RequestError
from controller_runtime.events import Event
from ray_api.meta import Json
from ray_api.rayservice import RayService
from ray_api.serve_config import ServeConfig
from ray_operator.controllers.rayservice.drain.decide import deletion_delay
from ray_operator.controllers.rayservice.drain.monitor import DrainMonitor
from ray_operator.controllers.rayservice.model import (
    STEADY_POLL_SECONDS,
    DeployAttempt,
    ManagedCluster,
    SendConfig,
    ServeObservation,
    stored_state,
)
from ray_operator.controllers.rayservice.serve.last_good import to_restore
from ray_operator.controllers.rayservice.serve.scaling import new_capacity, scaled_digest
from ray_operator.kube import kinds
from ray_operator.kube.pod_health import is_running
from ray_operator.rayclient.client import RayClient
from ray_operator.rayclient.dashboard import Dashboard
from ray_operator.rayclient.errors import RayError
from ray_operator.rayclient.http import PodEndpoint
from ray_operator.rayclient.polling import until_next_poll
from ray_operator.rayclient.serve import ServeDetails, has_config
from ray_operator.resources import names
from ray_operator.resources.pods.probes import serve_proxy
from ray_operator.state.stored import ClusterRecord

log = logging.getLogger(__name__)

_SECRET_CHECK_SECONDS = 300.0
_REPEAT_SECONDS = 120.0  # Sending the same config again within this time backs off.
# How long the head's proxy must fail its checks to count as unhealthy. Checks can follow each other at once.
_UNHEALTHY_SECONDS = 1.5


class _FailingSince(NamedTuple):
    head_uid: str
    time: float


class _Unconfirmed(NamedTuple):
    """A config that was sent, after which Ray has not said what it has."""

    config: ServeConfig
    deployed_hash_before: str


class ServePoller:
    """Talks to one cluster. After a restart it at most repeats a call. `clock` is the one of the deciders."""

    def __init__(self, ray: RayClient, clock: Callable[[], float]) -> None:
        self._ray = ray
        self._clock = clock
        self._dashboard = Dashboard()
        self._attempt: DeployAttempt | None = None
        self._unconfirmed: _Unconfirmed | None = None
        self._deployed_hash = self._sent_digest = ""
        self._proxy_failing: _FailingSince | None = None
        self._secret_due = -math.inf
        self._generation = 0
        self._jobs: set[tuple[str, str]] = set()
        self._drain = DrainMonitor(ray, clock)

    @property
    def token(self) -> str:
        return self._dashboard.token

    async def poll(self, client: Client, service: RayService, managed: ManagedCluster) -> ServeObservation:
        attempt, record = self._attempt, managed.stored_record()
        self._sent_digest = record.sent_config if record else ""
        if record and record.started_with is None and service.metadata.generation != self._generation:
            # Only the Secret shows whether the edit changes an option that Serve started with.
            self._secret_due, self._generation = -math.inf, service.metadata.generation
        if to_restore(stored_state(service).release, record):
            self._secret_due = -math.inf
        if record and record.returns != self._drain.returns:
            self._drain = DrainMonitor(self._ray, self._clock, record.returns)
        if record and record.retired_at:
            details, *_ = await self._details(client, managed, self._ray.full_serve_details)
            due = record.retired_at + deletion_delay(service)
            return ServeObservation(
                drain=await self._drain.poll(managed, self._dashboard.endpoint, details, due=due)
            )
        async with asyncio.TaskGroup() as tasks:
            healthy = tasks.create_task(self._head_proxy_is_healthy(service, managed))
            details, error, quote = await self._details(client, managed, self._ray.serve_details)
        if attempt and attempt is self._attempt and attempt.outcome != "running":
            attempt = self._attempt = self._corrected(attempt, details)
        if details:
            self._deployed_hash = details.deployed_hash
        serve = ServeObservation(
            details=details, error=error, quote=quote, attempt=attempt, head_proxy_healthy=healthy.result()
        )
        if record and record.closes_connections:
            serve = replace(serve, drain=await self._drain.poll_reopening(managed, self._dashboard.endpoint))
        if details is None or self._runs_last_good_config(record, details, attempt):
            return serve
        try:
            name = names.serve_config_secret(managed.name)
            secret = await client.get(kinds.SECRET, service.metadata.namespace, name)
        except RequestError as failure:
            return replace(serve, details=None, error=f"its last good Serve config cannot be read: {failure}")
        self._secret_due = _monotonic() + _SECRET_CHECK_SECONDS
        return replace(serve, secret_read=True, secret=secret)

    async def until_change(self, client: Client, service: RayService, managed: ManagedCluster) -> None:
        """Polls a service at rest, and returns when anything differs from the last reconcile."""
        seen, dashboard = managed.serve, self._dashboard.endpoint
        assert seen.details and dashboard, "a service is at rest only if its dashboard has answered"
        if not self._runs_last_good_config(managed.stored_record(), seen.details, seen.attempt):
            await until_next_poll(STEADY_POLL_SECONDS)  # Each poll has to read the Secret.
            return
        async with self._ray.keeping_connection(dashboard) as connected:

            def ask_once(_: PodEndpoint) -> Awaitable[ServeDetails]:
                # After a quick failure, the reconcile asks again. It reports a timeout as it is.
                return self._ray.serve_details(connected, retry=False)

            await until_next_poll(STEADY_POLL_SECONDS)
            while (
                _monotonic() <= self._secret_due
                and await _is_unchanged(client, service)
                and await self._head_proxy_is_healthy(service, managed) == seen.head_proxy_healthy
                and await self._details(client, managed, ask_once) == (seen.details, "", "")
            ):
                await until_next_poll(STEADY_POLL_SECONDS)

    def send(self, call: SendConfig, record_event: Callable[[Event], None]) -> Coroutine[Any, Any, None]:
        """Returns the call that sends a config. The attempt counts as running before that is awaited."""
        last, repeats = self._attempt, 1
        if last and last.digest == call.config.digest and self._clock() - last.ended_at < _REPEAT_SECONDS:
            repeats = last.repeats + 1
        self._attempt = DeployAttempt(call.config.digest, call.text_digest, repeats=repeats)
        self._unconfirmed = _Unconfirmed(call.config, self._deployed_hash)
        return self._send(call, self._attempt, self._dashboard.endpoint, record_event)

    def submit_drain_job(self, managed: ManagedCluster) -> Coroutine[Any, Any, None]:
        return self._drain.submit_job(self._dashboard.endpoint, managed.stored_record())

    async def run_job(self, request: Json) -> None:
        if (dashboard := self._dashboard.endpoint) is None:
            return
        job = dashboard.pod.metadata.uid, request["submission_id"]
        with suppress(RayError):  # The next reconcile asks again.
            if job not in self._jobs and await self._ray.job(dashboard, job[1]) is None:
                await self._ray.submit_job(dashboard, request)
            self._jobs.add(job)

    async def _details(
        self, client: Client, managed: ManagedCluster, call: Callable[[PodEndpoint], Awaitable[ServeDetails]]
    ) -> tuple[ServeDetails | None, str, str]:
        """Returns what the dashboard says about Serve, or else the error and its quote."""
        try:
            details = await self._dashboard.ask(
                client, managed.cluster, managed.pods.head, call, spec_is_valid=managed.valid
            )
        except RayError as error:
            return None, str(error), error.quote
        return details, "", ""

    async def _send(
        self,
        call: SendConfig,
        attempt: DeployAttempt,
        dashboard: PodEndpoint | None,
        record_event: Callable[[Event], None],
    ) -> None:
        assert dashboard is not None, "a config is sent only after the dashboard has answered"
        what = f"the {'' if call.text_digest else 'last good '}Serve config to RayCluster {call.cluster}"
        sent, failed = "UpdatedServeApplications", "FailedToUpdateServeApplications"
        if (capacity := new_capacity(self._sent_digest, call.config.digest)) is not None:
            what = f"a target capacity of {capacity}% to RayCluster {call.cluster}"
            sent, failed = "UpdatedServeTargetCapacity", "FailedToUpdateTargetCapacity"
        attempt = attempt._replace(outcome="failed")
        try:
            if call.first:
                await self._ray.deploy(dashboard, call.first)
            await self._ray.deploy(dashboard, call.config.json)
            attempt = attempt._replace(outcome="accepted")
            # Sending it again would cancel its build, so the PUT counts even if this GET fails.
            with suppress(RayError):
                details = await self._ray.serve_details(dashboard)
                attempt, self._unconfirmed = attempt._replace(deployed_hash=details.deployed_hash), None
            event = Event(sent, "Update", f"Sent {what}")
        except RayError as error:
            attempt = attempt._replace(
                outcome="refused" if error.status == 400 else "failed", error=str(error), quote=error.quote
            )
            event = Event(failed, "Update", f"Could not send {what}: {error}", warning=True)
        finally:
            self._attempt = attempt._replace(ended_at=self._clock())
        log.log(logging.WARNING if event.warning else logging.INFO, "%s", event.note)
        record_event(event)

    def _corrected(self, attempt: DeployAttempt, details: ServeDetails | None) -> DeployAttempt:
        """Returns the ended attempt, with what Ray's first answer after it shows about its outcome."""
        attempt = attempt._replace(ended_at=min(attempt.ended_at, self._clock()))  # A clock can be set back.
        sent = self._unconfirmed
        if details is None or sent is None:
            return attempt
        self._unconfirmed = None
        if attempt.outcome == "accepted":
            arrived = bool(details.app_configs)  # Otherwise the head has restarted, and lost it.
        else:
            changed = details.deployed_hash != sent.deployed_hash_before
            arrived = attempt.outcome == "failed" and changed and has_config(details, sent.config)
        if arrived:
            return attempt._replace(
                outcome="accepted", deployed_hash=details.deployed_hash, error="", quote=""
            )
        return attempt

    async def _head_proxy_is_healthy(self, service: RayService, managed: ManagedCluster) -> bool | None:
        head = managed.pods.head
        if service.spec.exclude_head_pod_from_serve_svc or not managed.valid or head is None:
            return None
        if not is_running(head) or not head.status.pod_ip:
            return False
        healthy = await self._ray.proxy_is_healthy(PodEndpoint(head, *serve_proxy(managed.cluster)))
        if healthy is not False:
            self._proxy_failing = None
            return healthy
        if self._proxy_failing is None or self._proxy_failing.head_uid != head.metadata.uid:
            self._proxy_failing = _FailingSince(head.metadata.uid, _monotonic())
        return False if _monotonic() - self._proxy_failing.time > _UNHEALTHY_SECONDS else None

    def _runs_last_good_config(
        self, record: ClusterRecord | None, details: ServeDetails, attempt: DeployAttempt | None
    ) -> bool:
        """Whether Ray is known to run the config that is in the Secret, which then need not be read."""
        if record is None or details.deploy_failed or _monotonic() > self._secret_due:
            return False
        sent = attempt.digest if attempt and attempt.outcome == "accepted" else record.sent_config
        wanted = scaled_digest(record.last_good_config, record)
        return (
            record.last_good_deployed_hash == details.deployed_hash
            and (sent or record.last_good_config) == wanted
        )


async def _is_unchanged(client: Client, service: RayService) -> bool:
    """Whether the RayService is as it was. A write to status triggers no reconcile, whoever makes it."""
    try:
        cached = await client.get(kinds.RAY_SERVICE, service.metadata.namespace, service.metadata.name)
    except (DecodeError, RequestError):
        return False
    return cached is not None and cached.metadata.resource_version == service.metadata.resource_version


def _monotonic() -> float:
    return asyncio.get_running_loop().time()
