"""Runs controllers on one shared cache while this process is the leader. A standby keeps it filled."""

import asyncio
import logging
import os
import signal
import socket
import uuid
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any

from prometheus_client import Metric
from prometheus_client.registry import Collector

from controller_runtime import servers, tracing
from controller_runtime.api import Api
from controller_runtime.barrier import Barrier
from controller_runtime.cache import Cache
from controller_runtime.controller import Controller, ControllerOptions, Shared
from controller_runtime.credentials import Credentials
from controller_runtime.election import Elector
from controller_runtime.election_thread import ElectionThread
from controller_runtime.errors import FatalError, first_of
from controller_runtime.events import Recorder
from controller_runtime.lease import ApiLeaseLock
from controller_runtime.limits import RateLimit
from controller_runtime.metrics import REGISTRY
from controller_runtime.objects import Kind
from controller_runtime.reconcile import Reconciler
from controller_runtime.tasks import alongside, unless
from controller_runtime.transport import Transport

log = logging.getLogger(__name__)

_GRACE_SECONDS = 30.0
_EVENT_FLUSH_SECONDS = 2.0
# A process that finds the Lease free has it by then, and so lists only once.
_STANDBY_AFTER_SECONDS = 0.5

_Condition = Callable[[], Coroutine[Any, Any, None]]


@dataclass(frozen=True, kw_only=True)
class ManagerOptions:
    user_agent: str
    kubeconfig: str | None = None
    namespaces: Sequence[str] = ()
    """The namespaces to watch. Empty means all."""
    lease_name: str | None = None
    """None turns leader election off."""
    lease_namespace: str | None = None
    """Defaults to the Pod's namespace, or to that of the kubeconfig context."""
    barrier: Barrier | None = None
    """Without one, a standby lists everything again when it takes over."""
    metrics_address: str = ":8080"
    probe_address: str = ":8082"
    qps: float | None = None
    """Requests per second. With None, only the number of concurrent requests is limited."""
    burst: int = 200


@dataclass(eq=False)
class _Gated(Collector):
    collector: Collector
    is_open: Callable[[], bool]

    def collect(self) -> Iterable[Metric]:
        return self.collector.collect() if self.is_open() else ()


class Manager:
    def __init__(
        self, options: ManagerOptions, api: Api, elector: Elector | ElectionThread | None, identity: str
    ) -> None:
        self.api = api
        self.cache = Cache(api, options.namespaces)
        self.namespaces = options.namespaces
        self._options = options
        self._deferred: list[tuple[_Condition, Callable[[], Controller]]] = []
        self._elector = elector
        self._is_leading = False
        self._shared = Shared(api=api, cache=self.cache, recorder=Recorder(api, identity), controllers={})

    @classmethod
    @asynccontextmanager
    async def connect(cls, options: ManagerOptions) -> AsyncIterator["Manager"]:
        """Connect to the API server and yield a manager. Raises FatalError if no credentials are usable."""
        credentials = Credentials(options.kubeconfig)
        await credentials.load()
        identity = f"{socket.gethostname()}_{uuid.uuid4()}"
        async with AsyncExitStack() as stack:
            elector = None
            if options.lease_name:
                connect = _connect_elector(options, options.lease_name, identity)
                elector = await stack.enter_async_context(ElectionThread.start(connect))
            transport = Transport(
                credentials,
                user_agent=options.user_agent,
                rate=RateLimit(options.qps, options.burst) if options.qps else None,
                fence=elector.check if elector else lambda: None,
            )
            stack.push_async_callback(transport.close)
            yield cls(options, Api(transport), elector, identity)

    def controller(
        self, kind: Kind[Any], reconciler: Reconciler, options: ControllerOptions | None = None
    ) -> Controller:
        """Register `reconciler` for every object of `kind`. Chain `owns` and `watches` on the result."""
        controller = Controller(self._shared, kind, reconciler, options or ControllerOptions())
        self._shared.controllers[kind] = controller
        return controller

    def controller_when(self, condition: _Condition, register: Callable[[], Controller]) -> None:
        """Call `register` and run its controller once `condition` returns."""
        self._deferred.append((condition, register))

    def export(self, collector: Collector) -> None:
        """Add metrics that are read from the cache. A standby omits them, so that none counts twice."""
        REGISTRY.register(_Gated(collector, lambda: self._is_leading))

    def check_lease(self) -> None:
        """Raise unless this process is the leader. Call it before any write that bypasses the API server."""
        if self._elector:
            self._elector.check()

    async def run(self, stop: asyncio.Event) -> None:
        """Run until `stop` is set. If the lease is lost or a task fails, cancel the other tasks and raise."""
        async with (
            servers.serving(self._options.probe_address, servers.health(self._problem)),
            servers.serving(self._options.metrics_address, servers.metrics()),
        ):
            try:
                async with alongside(self._shared.recorder.run()):
                    if self._elector is None:
                        await self._lead(stop)
                    else:
                        await self._lead_when_elected(self._elector, stop)
                    with suppress(TimeoutError):
                        async with asyncio.timeout(_EVENT_FLUSH_SECONDS):
                            await self._shared.recorder.flush()
            except BaseExceptionGroup as group:
                raise first_of(group) from None
            finally:
                await tracing.shutdown()

    def _problem(self) -> str | None:
        """A standby is unready until it can take over, so that a rollout stops the leader no sooner."""
        return self.cache.problem() or (None if self._is_leading else self.cache.still_listing())

    async def _lead_when_elected(self, elector: Elector | ElectionThread, stop: asyncio.Event) -> None:
        async with alongside(self._stand_by()):
            won = await unless(stop, elector.acquire())
        if won:
            async with alongside(elector.hold()):
                await self._lead(stop)
        await elector.release()

    async def _stand_by(self) -> None:
        async def add(condition: _Condition, register: Callable[[], Controller]) -> None:
            await condition()
            self._deferred.remove((condition, register))
            register()

        await asyncio.sleep(_STANDBY_AFTER_SECONDS)
        async with alongside(*(add(*each) for each in self._deferred)):
            await self.cache.run()

    async def _lead(self, stop: asyncio.Event) -> None:
        # What was cached before now may lack the last writes of the earlier leader.
        self.cache.distrust()
        self._is_leading = True
        async with alongside(self.cache.run(self._options.barrier)):
            await self._reconcile_until(stop)

    async def _reconcile_until(self, stop: asyncio.Event) -> None:
        controllers = self._shared.controllers.values()
        async with asyncio.TaskGroup() as tasks:
            running = [tasks.create_task(controller.run()) for controller in controllers]
            if await unless(stop, self.cache.wait_for_sync()):
                running += [tasks.create_task(self._run_deferred(stop, *each)) for each in self._deferred]
                log.info("reconciling %s", " and ".join(kind.plural for kind in self._shared.controllers))
                await stop.wait()
            log.info("stopping: waiting for running reconciles to finish")
            for controller in controllers:
                controller.stop()
            _, overdue = await asyncio.wait(running, timeout=_GRACE_SECONDS)
            if overdue:
                # A cancelled write can still take effect, so let the lease expire instead of releasing it.
                raise FatalError(
                    f"cancelled the reconciles that were still running {_GRACE_SECONDS:g} s after the signal "
                    "to stop"
                )

    async def _run_deferred(
        self, stop: asyncio.Event, condition: _Condition, register: Callable[[], Controller]
    ) -> None:
        if await unless(stop, condition()):
            controller = register()
            if await unless(stop, self.cache.synced(controller.watched)):
                log.info("the %s controller has started", controller.name)
                await controller.run()


@asynccontextmanager
async def _connect_elector(options: ManagerOptions, lease_name: str, identity: str) -> AsyncIterator[Elector]:
    """Yield an elector with credentials and connections of its own, which belong to the running loop."""
    credentials = Credentials(options.kubeconfig)
    await credentials.load()
    transport = Transport(credentials, user_agent=options.user_agent)
    try:
        namespace = options.lease_namespace or credentials.namespace
        yield Elector(ApiLeaseLock(transport, namespace, lease_name), identity)
    finally:
        await transport.close()


def stop_on_signals() -> asyncio.Event:
    """Return an event that is set by the first SIGTERM or SIGINT. A second signal exits immediately."""
    stop = asyncio.Event()

    def handle() -> None:
        if stop.is_set():
            os._exit(1)
        stop.set()

    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, handle)
    return stop
