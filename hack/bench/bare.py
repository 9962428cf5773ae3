"""The baseline: a client that creates each cluster's Secret, Pods and Service, then writes one status.

It watches RayClusters and Pods, as any operator must. It validates nothing, holds no lease, records no events
and handles no failures.

Usage: python -m hack.bench.bare KUBECONFIG SAMPLE
"""

import asyncio
import sys
from collections import Counter
from pathlib import Path

import msgspec
import uvloop

from hack.bench.sample import Sample, fill
from hack.bench.views import Pod, RayCluster
from hack.bench.wire import PODS, RAY_CLUSTERS, SECRETS, SERVICES, Api, Mirror

_CLUSTERS_AT_ONCE = 16


class BareClient:
    def __init__(self, api: Api, sample: Sample) -> None:
        self._api = api
        self._sample = sample
        self._pods = Mirror(api, PODS, Pod, self._count)
        self._clusters = Mirror(api, RAY_CLUSTERS, RayCluster, self._on_cluster)
        self._existing: Counter[str] = Counter()
        self._ready: Counter[str] = Counter()
        self._all_ready: dict[str, tuple[int, asyncio.Event]] = {}
        self._slots = asyncio.Semaphore(_CLUSTERS_AT_ONCE)
        self._tasks = asyncio.TaskGroup()

    async def run(self) -> None:
        async with self._tasks:
            self._tasks.create_task(self._pods.run())
            self._tasks.create_task(self._clusters.run())

    def _on_cluster(self, old: RayCluster | None, new: RayCluster | None) -> None:
        if new is not None and not new.ready and (old is None or old.workers != new.workers):
            self._tasks.create_task(self._bring_up(new))

    def _count(self, old: Pod | None, new: Pod | None) -> None:
        for pod, step in ((old, -1), (new, 1)):
            if pod is not None:
                self._existing[pod.cluster] += step
                self._ready[pod.cluster] += step * pod.ready
        if new is not None and new.cluster in self._all_ready:
            wanted, event = self._all_ready[new.cluster]
            if self._ready[new.cluster] == wanted:
                event.set()

    async def _bring_up(self, cluster: RayCluster) -> None:
        name, uid, sample = cluster.metadata.name, cluster.metadata.uid, self._sample
        await self._pods.synced.wait()
        wanted, all_ready = self._all_ready[name] = 1 + cluster.workers, asyncio.Event()
        async with self._slots:
            existing = self._existing[name]
            if not existing:
                for secret in sample.secrets:
                    await self._api.call("POST", SECRETS, fill(secret, name=name, uid=uid))
                await self._api.call("POST", PODS, fill(sample.head, name=name, uid=uid))
                await self._api.call("POST", SERVICES, fill(sample.service, name=name, uid=uid))
            for number in range(existing or 1, wanted):
                await self._api.call("POST", PODS, fill(sample.worker, name=name, uid=uid, number=number))
        await all_ready.wait()
        del self._all_ready[name]
        status = sample.status | {"readyWorkerReplicas": cluster.workers}
        await self._api.call("PATCH", f"{RAY_CLUSTERS}/{name}/status", {"status": status})


async def main(kubeconfig: Path, sample: Sample) -> None:
    async with Api(kubeconfig) as api:
        await BareClient(api, sample).run()


if __name__ == "__main__":
    uvloop.run(main(Path(sys.argv[1]), msgspec.json.decode(Path(sys.argv[2]).read_bytes(), type=Sample)))
