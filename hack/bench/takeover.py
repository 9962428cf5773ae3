"""The measurements of an operator that takes over a large fleet: from a cold start, and as a standby."""

import asyncio
import signal
import statistics
import time
from contextlib import ExitStack, suppress

import aiohttp
import psutil

from hack.bench import clones, manifests
from hack.bench.clusters import Figures
from hack.bench.report import Row
from hack.bench.stage import Stage
from hack.bench.views import Lease
from hack.bench.wire import LEASES, PODS, Mirror

_PROBE_FLAG, _PROBE_SECONDS = "--health-probe-bind-address=", 1.0

TAKEOVER_ROWS = (
    Row("cold", "Starting with no standby, to replacing a lost Pod", "s", 1),
    Row("after_crash", "Taking the Lease after a crash to replacing a lost Pod, median", "s", 2, most=3),
    Row("after_crash_slowest", "The same, slowest", "s", 2),
    Row("planned", "SIGTERM to the leader, to the standby replacing a lost Pod, median", "s", 2, most=2),
    Row("planned_slowest", "The same, slowest", "s", 2),
    Row("leader_cpu", "CPU of the leader, once it has looked at every cluster", "millicores"),
    Row("leader_memory", "Memory of the leader", "MiB", most=450),
    Row("standby_memory", "Memory of a standby", "MiB"),
)


async def takeover(stage: Stage, *, size: int, rounds: int) -> Figures:
    """The Pod is lost from the cluster that is listed last."""
    handovers: list[float] = []

    def on_lease(old: Lease | None, new: Lease | None) -> None:
        if old and new and old.spec.holder_identity != new.spec.holder_identity:
            handovers.append(time.monotonic())

    await stage.follow(Mirror(stage.api, LEASES, Lease, on_lease))
    await clones.fleet(stage, size)
    started, last = time.monotonic(), clones.name(size - 1)
    stage.subject.start()
    figures = {"cold": await _lose_a_pod(stage, last) - started}
    await stage.until_idle()
    figures |= {"leader_cpu": await stage.millicores(10), "leader_memory": stage.subject.memory_mib()}
    waits = {"after_crash": list[float](), "planned": list[float]()}
    for case in (*waits,) * rounds:
        with ExitStack() as stack:
            leader = stage.subject.daemon
            stack.callback(leader.kill)
            stage.subject.start()
            await _until_ready(stage)
            figures["standby_memory"] = stage.subject.memory_mib()
            handovers.clear()
            signalled = time.monotonic()
            leader.send_signal(signal.SIGTERM if case == "planned" else signal.SIGKILL)
            if case == "planned":  # Until then the old leader could still do the repair.
                await stage.until(lambda: handovers, "the Lease to be released")
            repaired = await _lose_a_pod(stage, last)
            waits[case].append(repaired - (signalled if case == "planned" else handovers[0]))
    for case, seconds in waits.items():
        figures |= {case: statistics.median(seconds), f"{case}_slowest": max(seconds)}
    return figures


async def _until_ready(stage: Stage) -> None:
    """Wait for the standby's readiness probe, as a rollout does."""
    command = psutil.Process(stage.subject.daemon.pid).cmdline()
    [address] = (word.partition("=")[2] for word in command if word.startswith(_PROBE_FLAG))
    async with aiohttp.ClientSession() as session:
        while True:
            stage.subject.daemon.raise_if_exited()
            with suppress(aiohttp.ClientConnectionError):
                async with session.get(f"http://{address}/readyz") as reply:
                    if reply.ok:
                        return
            await asyncio.sleep(_PROBE_SECONDS)


async def _lose_a_pod(stage: Stage, cluster: str) -> float:
    """Delete one of the cluster's workers, and return the time at which its replacement appears."""
    pods = stage.pods.objects
    lost = next(name for name, pod in pods.items() if pod.cluster == cluster and "worker" in name)
    await stage.write("DELETE", f"{PODS}/{lost}")
    await stage.until(
        lambda: lost not in stage.pods.objects and stage.pod_counts[cluster] == manifests.PODS_PER_CLUSTER,
        f"Pod {lost} to be replaced",
    )
    return time.monotonic()
