"""The runtime in this process, with small reconcilers over ConfigMaps and Pods, for synchronous tests."""

import asyncio
import contextlib
import threading
import time
from concurrent.futures import Future
from typing import NamedTuple

import msgspec

from controller_runtime.controller import ControllerOptions
from controller_runtime.manager import Manager, ManagerOptions
from controller_runtime.objects import Kind, PartialObject, owner_reference
from controller_runtime.reconcile import Result
from tests.support.waiting import eventually


class Toy(PartialObject, frozen=True):
    """A ConfigMap. One with `binaryData` does not fit this type."""

    data: dict[str, str] = msgspec.field(default_factory=dict)
    binary_data: None = msgspec.field(name="binaryData", default=None)


TOY = Kind(api_version="v1", name="ConfigMap", plural="configmaps", type=Toy, selector="toy")
POD = Kind(api_version="v1", name="Pod", plural="pods", type=PartialObject, selector="toy", index_label="toy")


def toy(name, **data):
    metadata = {"name": name, "labels": {"toy": name}}
    return {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": metadata,
        "data": {key: str(value) for key, value in data.items()},
    }


def edit(kube, name, **data):
    """Change a toy to trigger a reconcile. A ConfigMap has no generation, so this changes an annotation."""
    annotations = {"edit": str(time.monotonic_ns())}
    data = {key: str(value) for key, value in data.items()}
    return kube.patch("ConfigMap", name, {"metadata": {"annotations": annotations}, "data": data})


def pod(name, label="", **metadata):
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"toy": label}, **metadata},
        "spec": {"containers": [{"name": "main", "image": "none"}]},
    }


async def idle(request, context):
    pass


async def keep_replicas(request, context):
    """Keeps `data.replicas` Pods under generated names, so a stale read shows as a surplus create."""
    client = context.client
    owner = await client.get(TOY, *request)
    if owner is None:
        return
    pods = [p for p in await client.owned(POD, owner) if not p.metadata.deletion_timestamp]
    wanted = int(owner.data["replicas"])
    for surplus in pods[wanted:]:
        await client.delete(POD, surplus)
    for _ in range(wanted - len(pods)):
        name = f"{request.name}-{time.monotonic_ns():x}"
        references = [owner_reference(TOY, owner)]
        await client.create(
            POD, pod(name, request.name, namespace=request.namespace, ownerReferences=references)
        )


class Run(NamedTuple):
    name: str
    at: float


class Recording:
    """Wraps a function as a reconciler, and records each call."""

    def __init__(self, function):
        self.runs = []
        self._function = function

    def count(self, name):
        return sum(run.name == name for run in list(self.runs))

    async def reconcile(self, request, context):
        self.runs.append(Run(request.name, time.monotonic()))
        return await self._function(request, context) or Result()


class Runtime:
    """A manager on a loop and thread of its own, whose controller owns Pods.

    `setup(manager, controller)` may add to it. `changes` holds what the informers announced.
    """

    def __init__(self, function, *, setup=None, controller=None, **options):
        self.reconciler = Recording(function)
        self.changes = []
        self.manager = None
        self._options = ManagerOptions(
            **{"user_agent": "toys", "metrics_address": "0", "probe_address": "0", **options}
        )
        self._controller_options = ControllerOptions(**(controller or {}))
        self._setup = setup
        self._ready = threading.Event()
        self._ended = Future()
        self._thread = threading.Thread(target=self._run, name="runtime", daemon=True)

    def start(self, *, wait=True):
        """With `wait`, return once both kinds are listed."""
        self._thread.start()
        self._ready.wait()
        if wait:
            eventually(lambda: self._ended.done() or self._synced(), interval=0.01)
            if self._ended.done():
                self.wait()
        return self

    def informer(self, kind):
        return self.manager.cache.informer(kind, next(iter(self._options.namespaces), ""))

    def cached(self, kind):
        """The store's objects by name."""
        return {key.name: obj for key, obj in dict(self.informer(kind).store.objects).items()}

    def call(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result(60)

    def settle(self, kube):
        """Return once every earlier event has been seen and the reconciles that they
        triggered have started.
        """
        name = f"marker-{time.monotonic_ns():x}"
        kube.create(pod(name))
        eventually(lambda: name in self.cached(POD), interval=0.01)
        kube.create(toy(name, replicas=0))
        eventually(lambda: self.reconciler.count(name), interval=0.01)

    def ask_to_stop(self):
        self._loop.call_soon_threadsafe(self._stop.set)

    def wait(self, timeout=30):
        """Wait for the manager to end, and raise what it raised."""
        error, self._ended = self._ended.result(timeout), Future()
        self._ended.set_result(None)
        if error:
            raise error

    @property
    def running(self):
        return not self._ended.done()

    def kill(self):
        with contextlib.suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._task.cancel)
        self.wait()

    def _synced(self):
        return all(self.informer(kind).synced.is_set() for kind in (TOY, POD))

    def _run(self):
        error = None
        try:
            asyncio.run(self._main())
        except asyncio.CancelledError:
            pass
        except Exception as raised:
            error = raised
        self._ended.set_result(error)
        self._ready.set()

    async def _main(self):
        self._loop, self._task = asyncio.get_running_loop(), asyncio.current_task()
        self._stop = asyncio.Event()
        async with Manager.connect(self._options) as self.manager:
            self.controller = self.manager.controller(TOY, self.reconciler, self._controller_options)
            self.controller.owns(POD)
            for kind in (TOY, POD):
                self.manager.cache.subscribe(kind, self.changes.append)
            if self._setup:
                self._setup(self.manager, self.controller)
            self._ready.set()
            await self.manager.run(self._stop)
