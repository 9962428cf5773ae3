"""Edits one large cluster as Ray's autoscaler does, one worker at a time, and then changes its Pods."""

import asyncio
import statistics
import time
from collections.abc import Sequence

from hack.bench import manifests
from hack.bench.clusters import Figures
from hack.bench.report import Row
from hack.bench.stage import Stage
from hack.bench.wire import PODS, RAY_CLUSTERS

_NAME, _EDITS = "large", 5
_IDLE_MILLICORES = 15
_EVENTS, _EVENTS_A_SECOND = 100, 20

ROWS = (
    Row("growth_cpu", "Operator CPU for each Pod, until all are ready", "ms", 1),
    Row("created", "An edit of `replicas` to the new Pod, median", "ms"),
    Row("deleted", "An edit of `workersToDelete` to the Pod's deletion, median", "ms"),
    Row("edit_cpu", "Operator CPU for each edit, and all that follows from it", "ms"),
    Row("event_cpu", "Operator CPU for one Pod event", "ms"),
    Row("stream_cpu", f"Operator CPU under {_EVENTS_A_SECOND} Pod events a second", "millicores"),
)


async def measure(stage: Stage, size: int) -> Figures:
    return await grow(stage, size) | await edit(stage, size) | await pod_events(stage)


async def grow(stage: Stage, size: int) -> Figures:
    cluster, cpu = manifests.ray_cluster(_NAME), stage.subject.cpu_seconds()
    cluster["spec"] |= manifests.resized(size)["spec"] | {"enableInTreeAutoscaling": True}
    await stage.write("POST", RAY_CLUSTERS, cluster)
    await stage.until_ready([_NAME])
    return {"growth_cpu": (await _cpu_once_idle(stage) - cpu) * 1000 / size}


async def edit(stage: Stage, size: int) -> Figures:
    created, deleted, cpu = [], [], await _cpu_once_idle(stage)
    for worker in _workers(stage)[:_EDITS]:
        created.append(await _scale(stage, size + 1, []))
        deleted.append(await _scale(stage, size, [worker]))
    return {
        "created": statistics.median(created),
        "deleted": statistics.median(deleted),
        "edit_cpu": (await _cpu_once_idle(stage) - cpu) * 1000 / (2 * _EDITS),
    }


async def pod_events(stage: Stage) -> Figures:
    """Each event changes an annotation of a Pod, which calls for no write."""
    workers, cpu = _workers(stage), await _cpu_once_idle(stage)

    async def touch(name: str) -> None:
        await stage.write("PATCH", f"{PODS}/{name}", {"metadata": {"annotations": {"at": str(time.time())}}})

    for name in workers[:_EDITS]:
        await touch(name)
        alone = await _cpu_once_idle(stage)
    started = time.monotonic()
    for number, name in enumerate(workers[:_EVENTS]):
        await asyncio.sleep(started + number / _EVENTS_A_SECOND - time.monotonic())
        await touch(name)
    stream = (stage.subject.cpu_seconds() - alone) / (time.monotonic() - started)
    return {"event_cpu": (alone - cpu) * 1000 / _EDITS, "stream_cpu": stream * 1000}


async def _scale(stage: Stage, replicas: int, to_delete: Sequence[str]) -> float:
    """Return the milliseconds until the cluster has that many workers."""
    patch, sent = manifests.resized(replicas), time.monotonic()
    patch["spec"]["workerGroupSpecs"][0]["scaleStrategy"] = {"workersToDelete": to_delete}
    await stage.write("PATCH", f"{RAY_CLUSTERS}/{_NAME}", patch)
    await stage.until(lambda: stage.pod_counts[_NAME] == 1 + replicas, f"{replicas} workers")
    waited = stage.resized_at[_NAME] - sent
    await stage.until_ready([_NAME])
    await _cpu_once_idle(stage)
    return waited * 1000


def _workers(stage: Stage) -> list[str]:
    return [name for name, pod in stage.pods.objects.items() if pod.cluster == _NAME and not pod.is_head]


async def _cpu_once_idle(stage: Stage) -> float:
    """The operator gathers the updates of 5,000 Pods for half a second, so a shorter pause says nothing."""
    while await stage.millicores(0.7) > _IDLE_MILLICORES:
        pass
    return stage.subject.cpu_seconds()
