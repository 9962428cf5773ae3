"""Runs the measured process on a fresh control plane, creates resources and watches the results."""

import asyncio
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, TypeVar

from hack.bench import manifests, traffic
from hack.bench.subject import Subject
from hack.bench.traffic import Traffic
from hack.bench.views import Pod, RayCluster
from hack.bench.wire import PODS, RAY_CLUSTERS, Api, Json, Mirror, RefusedError, for_each
from hack.controlplane import ControlPlane
from hack.process import Daemon, ToolError

T = TypeVar("T")

_POLL_SECONDS = 0.02
_STALL_SECONDS = 180
# Longer than an operator is likely to delay a status write.
_QUIET_SECONDS = 1.5
_IDLE_MILLICORES = 20


class Stage:
    """One benchmark run. Times are recorded as watch events arrive, so they do not depend on polling."""

    def __init__(
        self, api: Api, etcd_url: str, subject: Subject, nodes: Daemon, tasks: asyncio.TaskGroup
    ) -> None:
        self.api = api
        self.etcd_url = etcd_url
        self.subject = subject
        self.first_pod_at: dict[str, float] = {}
        self.ready_at: dict[str, float] = {}
        self.resized_at: dict[str, float] = {}
        self.pod_counts: Counter[str] = Counter()
        self.pods = Mirror(api, PODS, Pod, self._on_pod)
        self.clusters = Mirror(api, RAY_CLUSTERS, RayCluster, self._on_cluster)
        self._nodes = nodes
        self._tasks = tasks
        self._background: list[asyncio.Task[None]] = []
        self._own_writes = 0
        self._changed_at = time.monotonic()

    def alongside(self, call: Coroutine[Any, Any, None]) -> None:
        """Run a long-lived call in the background until `close`."""
        self._background.append(self._tasks.create_task(call))

    async def follow(self, mirror: Mirror[Any]) -> None:
        self.alongside(mirror.run())
        await mirror.synced.wait()

    def close(self) -> None:
        for task in self._background:
            task.cancel()

    async def write(self, method: str, path: str, body: Json | None = None) -> bytes:
        """Send a write that `traffic` does not attribute to the measured process."""
        self._own_writes += 1
        return await self.api.call(method, path, body)

    async def create_cluster(self, name: str) -> None:
        await self.write("POST", RAY_CLUSTERS, manifests.ray_cluster(name))

    async def until_ready(self, names: Sequence[str]) -> float:
        """Wait until these clusters are ready, and return the time at which the last one became ready."""
        for name in names:
            await self.until(lambda: name in self.ready_at, f"RayCluster {name} to be ready")  # noqa: B023
        return max(self.ready_at[name] for name in names)

    async def delete_clusters(self, names: Sequence[str]) -> None:
        await self.until_ready(names)
        await for_each(names, lambda name: self.write("DELETE", f"{RAY_CLUSTERS}/{name}"))
        await self.until(lambda: not any(self.pod_counts[name] for name in names), "Pods to be deleted")

    async def until(self, condition: Callable[[], object], what: str) -> None:
        """Wait for a condition.

        It times out only after no Pod has changed for a long time, to suit any scale.
        """
        started = time.monotonic()
        while not condition():
            self.subject.daemon.raise_if_exited()
            self._nodes.raise_if_exited()
            if time.monotonic() - max(started, self._changed_at) > _STALL_SECONDS:
                log = self.subject.daemon.log.read_text(errors="replace")[-3000:]
                raise ToolError(
                    f"gave up waiting for {what}; the log of the measured process ends with:\n{log}"
                )
            await asyncio.sleep(_POLL_SECONDS)

    async def traffic(self) -> Traffic:
        """Return the writes of the measured process and the garbage collector so far."""
        total = traffic.count((await self.api.call("GET", "/metrics")).decode())
        return total.since(Traffic(writes=self._own_writes, events=0))

    async def settle(self) -> Traffic:
        """Wait until the measured process stops writing, and return `traffic`."""
        deadline = time.monotonic() + _STALL_SECONDS
        latest = await self.traffic()
        while time.monotonic() < deadline:
            await asyncio.sleep(_QUIET_SECONDS)
            before, latest = latest, await self.traffic()
            if latest == before:
                return latest
        raise ToolError(f"{self.subject.daemon.name} was still writing after {_STALL_SECONDS} s")

    async def millicores(self, seconds: float) -> float:
        """Return the CPU use of the measured process during the next `seconds`."""
        before = self.subject.cpu_seconds()
        await asyncio.sleep(seconds)
        return (self.subject.cpu_seconds() - before) / seconds * 1000

    async def until_idle(self) -> None:
        """Wait until the measured process has done the work of its start, or has stayed busy for long."""
        deadline = time.monotonic() + _STALL_SECONDS
        while await self.millicores(2 * _QUIET_SECONDS) > _IDLE_MILLICORES and time.monotonic() < deadline:
            pass

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        self._changed_at = time.monotonic()
        if (pod := old or new) and not (old and new):
            self.resized_at[pod.cluster] = self._changed_at
        if old is not None:
            self.pod_counts[old.cluster] -= 1
        if new is not None:
            self.pod_counts[new.cluster] += 1
            self.first_pod_at.setdefault(new.cluster, self._changed_at)

    def _on_cluster(self, old: RayCluster | None, new: RayCluster | None) -> None:
        if new is not None and new.ready:
            self.ready_at.setdefault(new.metadata.name, time.monotonic())
        elif old is not None:
            self.ready_at.pop(old.metadata.name, None)


def perform(command: Sequence[str], crds: Sequence[Path], scenario: Callable[[Stage], Awaitable[T]]) -> T:
    """Run a scenario against `command`, then remove all its processes and files."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-")))
        plane = stack.enter_context(ControlPlane(folder, crds=crds))
        kubeconfig = plane.kubeconfig
        nodes = Daemon([sys.executable, "-m", "hack.bench.nodes", kubeconfig], folder / "nodes.log")
        stack.callback(nodes.kill)
        subject = Subject(command, kubeconfig, folder / "subject.log")
        stack.callback(lambda: subject.daemon.kill())
        try:
            return asyncio.run(_perform(plane, subject, nodes, scenario))
        except ExceptionGroup as group:
            raise _explained(group) from None


async def _perform(
    plane: ControlPlane, subject: Subject, nodes: Daemon, scenario: Callable[[Stage], Awaitable[T]]
) -> T:
    async with Api(plane.kubeconfig) as api, asyncio.TaskGroup() as tasks:
        stage = Stage(api, plane.etcd_url, subject, nodes, tasks)
        await stage.follow(stage.pods)
        await stage.follow(stage.clusters)
        result = await scenario(stage)
        stage.close()
    return result


def _explained(error: Exception) -> Exception:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    return ToolError(str(error)) if isinstance(error, RefusedError) else error
