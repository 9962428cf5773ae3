"""Reads the metrics port of many Pods of one cluster, a few at a time and within one deadline."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import TypeVar

from ray_api.raycluster import RayCluster
from ray_operator.kube.views import Pod
from ray_operator.rayclient.http import PodEndpoint
from ray_operator.resources import ports

SCRAPE_SECONDS = 10.0
_AT_ONCE = 32

_Answer = TypeVar("_Answer")


async def scrape(
    cluster: RayCluster, pods: Sequence[Pod], token: str, read: Callable[[PodEndpoint], Awaitable[_Answer]]
) -> dict[str, _Answer]:
    """Returns what `read` made of each Pod that it reached in time, by the Pod's UID."""
    groups: dict[str, ports.Group] = {each.group_name: each for each in cluster.spec.worker_group_specs}
    answers: dict[str, _Answer] = {}
    at_once = asyncio.Semaphore(_AT_ONCE)

    async def scrape_one(pod: Pod) -> None:
        port = ports.metrics(groups.get(pod.group, cluster.spec.head_group_spec))
        async with at_once:
            answers[pod.metadata.uid] = await read(PodEndpoint(pod, port, token=token))

    with suppress(TimeoutError):
        async with asyncio.timeout(SCRAPE_SECONDS), asyncio.TaskGroup() as tasks:
            for pod in pods:
                tasks.create_task(scrape_one(pod))
    return answers
