"""The measurements on RayClusters. Each returns its figures under the keys that `report` uses."""

import asyncio
import statistics
import time
from collections.abc import Collection
from dataclasses import dataclass

from hack.bench import manifests, sample
from hack.bench.stage import Stage
from hack.bench.subject import control_plane_cpu_seconds
from hack.bench.wire import RAY_CLUSTERS, for_each

Figures = dict[str, float]

_PROBES = 15
_BETWEEN_PROBES = 0.1


@dataclass(frozen=True, kw_only=True)
class Scale:
    """The size of a run. All other sizes are proportional to the number of clusters."""

    clusters: int
    idle_seconds: float

    @property
    def fleet_pods(self) -> int:
        return self.clusters * manifests.PODS_PER_CLUSTER

    @property
    def most_clusters(self) -> int:
        return self.clusters * 20

    @property
    def neighbour_pods(self) -> int:
        return self.clusters * 2

    @property
    def services(self) -> int:
        return max(self.clusters * 2 // 5, 2)

    @property
    def hung(self) -> int:
        return max(self.services // 10, 1)

    @property
    def jobs(self) -> int:
        return max(self.clusters, 2)

    @property
    def hung_jobs(self) -> int:
        return max(self.jobs // 10, 1)

    @property
    def finished_jobs(self) -> int:
        return self.clusters * 10


async def warm_up(stage: Stage) -> sample.Sample:
    """Create and delete one cluster, to confirm that the measured process has started.

    Returns the objects that it created.
    """
    await stage.create_cluster(sample.NAME)
    await stage.until_ready([sample.NAME])
    made = await sample.take(stage.api)
    await stage.delete_clusters([sample.NAME])
    return made


async def measure(stage: Stage, scale: Scale, parts: Collection[str]) -> Figures:
    """Run the chosen parts. Their order gives each part the number of Pods that its table row states."""
    figures = {"idle_memory": stage.subject.memory_mib()}
    if "latency" in parts:
        figures |= await _first_pod_when_idle(stage)
    if {"fleet", "neighbour", "restart"} & set(parts):
        figures |= await fleet(stage, scale.clusters)
    if "neighbour" in parts or "restart" in parts:
        figures |= await _first_pod_beside_neighbour(stage, scale.neighbour_pods)
    if "restart" in parts:
        figures |= await _restart(stage)
    return figures


async def fleet(stage: Stage, size: int) -> Figures:
    """Create `size` clusters and measure the cost.

    CPU and writes are counted until the measured process stops writing, which may be after the last cluster
    is ready.
    """
    names = [f"fleet-{number}" for number in range(size)]
    before = await stage.settle()
    cpu, server_cpu = stage.subject.cpu_seconds(), control_plane_cpu_seconds()
    started = time.monotonic()
    await for_each(names, stage.create_cluster)
    ready = await stage.until_ready(names)
    written = (await stage.settle()).since(before)
    return {
        "fleet_seconds": ready - started,
        "fleet_cpu": stage.subject.cpu_seconds() - cpu,
        "server_cpu": control_plane_cpu_seconds() - server_cpu,
        "fleet_memory": stage.subject.memory_mib(),
        "writes": written.writes / size,
        "events": written.events / size,
    }


async def _first_pod(stage: Stage, name: str) -> float:
    """Return the milliseconds from creating a RayCluster to seeing its first Pod."""
    sent = time.monotonic()
    await stage.create_cluster(name)
    await stage.until(lambda: name in stage.first_pod_at, f"the first Pod of {name}")
    return (stage.first_pod_at[name] - sent) * 1000


async def _first_pod_when_idle(stage: Stage) -> Figures:
    waits = {}
    for name in (f"idle-{number}" for number in range(_PROBES)):
        await asyncio.sleep(_BETWEEN_PROBES)
        waits[name] = await _first_pod(stage, name)
        await stage.until_ready([name])
    await stage.delete_clusters(list(waits))
    return {"first_pod": statistics.median(waits.values())}


async def _first_pod_beside_neighbour(stage: Stage, added: int) -> Figures:
    neighbour, before = "fleet-0", manifests.PODS_PER_CLUSTER
    await stage.write("PATCH", f"{RAY_CLUSTERS}/{neighbour}", manifests.resized(manifests.WORKERS + added))
    await stage.until(lambda: stage.pod_counts[neighbour] > before, "the neighbour to grow")
    waits: dict[str, float] = {}
    # Sample throughout the scale-up, because the load is lower at its start than in its middle.
    for number in range(_PROBES):
        mark = before + added * number // _PROBES
        await stage.until(lambda: stage.pod_counts[neighbour] > mark, "the neighbour to grow")  # noqa: B023
        if waits and stage.pod_counts[neighbour] == before + added:
            break
        waits[f"beside-{number}"] = await _first_pod(stage, f"beside-{number}")
    await stage.until_ready([neighbour])
    await stage.delete_clusters(list(waits))
    return {"beside_neighbour": statistics.median(waits.values())}


async def _restart(stage: Stage) -> Figures:
    name = "while-down"
    await stage.settle()
    stage.subject.stop()
    await stage.create_cluster(name)
    started = time.monotonic()
    stage.subject.start()
    await stage.until_ready([name])
    await stage.until_idle()
    return {"restart": stage.first_pod_at[name] - started, "restart_memory": stage.subject.memory_mib()}


async def until_memory_is_steady(stage: Stage) -> None:
    """Wait until memory stops changing. After a restart, it grows until every cluster is reconciled."""
    for _ in range(30):
        before = stage.subject.memory_mib()
        await asyncio.sleep(1)
        if abs(stage.subject.memory_mib() - before) < 0.1:
            return
