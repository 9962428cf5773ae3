"""Creates clusters with large Pod templates: half is environment variables, and half a download script."""

import time

from hack.bench import manifests
from hack.bench.clusters import Figures
from hack.bench.report import Row
from hack.bench.stage import Stage
from hack.bench.wire import RAY_CLUSTERS, Json, for_each

_CLUSTERS = 100

ROWS = (
    Row("seconds", f"{_CLUSTERS} clusters of 4 Pods, all ready", "s", 1),
    Row("cpu", "Operator CPU for each", "ms", 1),
    Row("memory", "Memory for each", "KiB"),
)


def ray_cluster(name: str, kilobytes: int) -> Json:
    """Return a RayCluster whose two templates have about that size each, and are its own."""
    cluster = manifests.ray_cluster(name)
    for group in (cluster["spec"]["headGroupSpec"], *cluster["spec"]["workerGroupSpecs"]):
        pod, lines = group["template"]["spec"], range(kilobytes * 7)
        [ray] = pod["containers"]
        script = "".join(
            f"fetch --retries 5 models/{name}/model-{n:05}.safetensors /weights\n" for n in lines
        )
        pod["initContainers"] = [{"name": "weights", "image": ray["image"], "command": ["sh", "-c", script]}]
        ray["env"] = [{"name": f"ENGINE_OPTION_{n}", "value": f"/etc/engine/{name}/{n}.json"} for n in lines]
    return cluster


async def create(stage: Stage, names: list[str], kilobytes: int) -> float:
    """Return the time at which the last cluster became ready."""
    await for_each(names, lambda name: stage.write("POST", RAY_CLUSTERS, ray_cluster(name, kilobytes)))
    return await stage.until_ready(names)


async def measure(stage: Stage, kilobytes: int) -> Figures:
    cpu, memory, started = stage.subject.cpu_seconds(), stage.subject.memory_mib(), time.monotonic()
    ready = await create(stage, [f"model-{number}" for number in range(_CLUSTERS)], kilobytes)
    await stage.settle()
    return {
        "seconds": ready - started,
        "cpu": (stage.subject.cpu_seconds() - cpu) * 1000 / _CLUSTERS,
        "memory": (stage.subject.memory_mib() - memory) * 1024 / _CLUSTERS,
    }
