"""Runs as a job on a terminating head, under the user's Python. It ends with the requests now in flight.

Later ones are not waited for, since a client that keeps its connection may never stop sending them.
"""

from __future__ import annotations

import asyncio
import gc
import importlib
import time
from typing import Any

# The coroutines in which uvicorn and gRPC run one request.
HANDLERS = ("run_asgi", "_handle_rpc", "_schedule_rpc_coro")


def unfinished(proxy: Any) -> int:
    """Inside a proxy: return how many are left of the requests that were in flight at the first call."""
    if not hasattr(proxy, "_last_requests"):
        # Ray makes this call outside the event loop. The search pauses the proxy for a moment.
        tasks = [each for each in gc.get_objects() if type(each) is asyncio.Task]
        proxy._last_requests = [
            each for each in tasks if getattr(each.get_coro(), "__name__", "") in HANDLERS
        ]
    return sum(not task.done() for task in proxy._last_requests)


def main() -> None:
    ray = importlib.import_module("ray")
    ray.init(address="auto", log_to_driver=False)
    controller = ray.get_actor("SERVE_CONTROLLER_ACTOR", namespace="serve")
    proxies = list(ray.get(controller.get_proxies.remote(), timeout=10).values())

    def is_busy(proxy: Any) -> bool:
        try:
            return bool(ray.get(proxy.__ray_call__.remote(unfinished), timeout=30))
        except (ray.exceptions.RayActorError, ray.exceptions.GetTimeoutError):
            return False  # It has left with its worker, or it hangs.

    while proxies := list(filter(is_busy, proxies)):
        time.sleep(0.5)


if __name__ == "__main__":
    main()
