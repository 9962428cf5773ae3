"""Scrapes Serve's request counters from one cluster's Pods, in the background and only when told to."""

from collections.abc import Callable, Coroutine, Mapping
from dataclasses import replace
from typing import Any

from ray_operator.controllers.rayservice.model import ManagedCluster
from ray_operator.controllers.rayservice.release.counts import Counts, add_scrape
from ray_operator.controllers.rayservice.scrape import scrape
from ray_operator.kube.pod_health import ray_is_ready
from ray_operator.rayclient.client import RayClient
from ray_operator.rayclient.errors import RayError
from ray_operator.rayclient.http import PodEndpoint
from ray_operator.rayclient.replies import Counters


class ReplyMonitor:
    def __init__(self, ray: RayClient, clock: Callable[[], float]) -> None:
        self._ray = ray
        self._clock = clock
        self.counts = Counts()

    def count(self, managed: ManagedCluster, period: str, token: str) -> Coroutine[Any, Any, None]:
        """Returns the call that adds a scrape to `counts`. It is under way before that is awaited."""
        self.counts = replace(self.counts, reading=True)
        return self._count(managed, period, token)

    async def _count(self, managed: ManagedCluster, period: str, token: str) -> None:
        # A worker is ready only while it has a proxy. Those that hang must not use up the others' time.
        pods = [pod for pod in managed.pods.active if ray_is_ready(pod) and pod.status.pod_ip]
        pods.sort(key=lambda pod: pod.metadata.uid not in self.counts.counters)
        try:
            answers = await scrape(managed.cluster, pods, token, self._read)
        finally:
            self.counts = replace(self.counts, reading=False)
        read = {uid: each for uid, each in answers.items() if not isinstance(each, str)}
        uids = {pod.name: pod.metadata.uid for pod in pods}
        unread = {name: answers.get(uid, "timed out") for name, uid in uids.items() if uid not in read}
        why = _describe(managed, unread, len(pods)) if unread else ""
        scraped = {uid: read.get(uid) for uid in uids.values()}
        self.counts = add_scrape(self.counts, period, scraped, self._clock(), why)

    async def _read(self, metrics: PodEndpoint) -> Counters | str:
        """Returns a Pod's counters, or why there are none."""
        try:
            return await self._ray.replies(metrics)
        except RayError as error:
            return f"port {metrics.port}: {error}"


def _describe(managed: ManagedCluster, unread: Mapping[str, object], pods: int) -> str:
    """Says how many of the Pods could not be read, and why not for one of them."""
    example = f"{min(unread)}: {unread[min(unread)]}"
    why = f"the metrics of {len(unread)} of the {pods} Pods of RayCluster {managed.name} cannot be read"
    policy = managed.cluster.spec.network_policy
    remedy = (
        "; check that networkPolicy admits the operator's Pods to that port on the head and the workers, "
        "or the API server under --use-kubernetes-proxy"
    )
    return f"{why} (Pod {example}){remedy if policy and policy.restricts_ingress else ''}"
