"""Simulated nodes: a process that marks each Pod ready as soon as it appears.

Usage: python -m hack.bench.nodes KUBECONFIG
"""

import asyncio
import ipaddress
import itertools
import sys
from datetime import UTC, datetime
from pathlib import Path

import msgspec

from hack.bench import views
from hack.bench.wire import PODS, Api, Json, Mirror, RefusedError

# Pods get loopback addresses, so that a simulated dashboard can listen on a head's address.
_FIRST_ADDRESS = ipaddress.ip_address("127.252.0.1")
_AT_ONCE = 16
_CONDITIONS = ("PodScheduled", "PodReadyToStartContainers", "Initialized", "ContainersReady", "Ready")


class _Container(msgspec.Struct):
    name: str
    image: str


class _Spec(msgspec.Struct):
    containers: list[_Container]


class _Pod(views.Pod, kw_only=True):
    spec: _Spec


def _running(pod: _Pod, address: str) -> Json:
    now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    state = {"ready": True, "started": True, "restartCount": 0, "state": {"running": {"startedAt": now}}}
    return {
        "phase": "Running",
        "podIP": address,
        "podIPs": [{"ip": address}],
        "startTime": now,
        "conditions": [{"type": each, "status": "True", "lastTransitionTime": now} for each in _CONDITIONS],
        "containerStatuses": [
            {"name": each.name, "image": each.image, "imageID": "", **state} for each in pod.spec.containers
        ],
    }


async def main(kubeconfig: Path) -> None:
    waiting: asyncio.Queue[_Pod] = asyncio.Queue()
    numbers = itertools.count()

    def notice(old: _Pod | None, new: _Pod | None) -> None:
        if old is None and new and not new.ready and views.LEFT_PENDING not in new.metadata.labels:
            waiting.put_nowait(new)

    async def start_pods(api: Api) -> None:
        while True:
            pod = await waiting.get()
            status = _running(pod, str(_FIRST_ADDRESS + next(numbers)))
            try:
                await api.call("PATCH", f"{PODS}/{pod.metadata.name}/status", {"status": status})
            except RefusedError as error:
                if error.status != 404:
                    raise

    async with Api(kubeconfig) as api, asyncio.TaskGroup() as tasks:
        tasks.create_task(Mirror(api, PODS, _Pod, notice).run())
        for _ in range(_AT_ONCE):
            tasks.create_task(start_pods(api))


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1])))
