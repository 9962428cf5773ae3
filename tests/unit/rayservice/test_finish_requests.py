"""What the job on a terminating head waits for. tests/e2e runs it on Ray."""

import asyncio
from types import SimpleNamespace

from ray_operator.controllers.rayservice.jobs.finish_requests import unfinished


async def test_it_counts_only_the_requests_of_its_first_call_from_outside_the_event_loop():
    async def run_asgi(answered):
        await answered.wait()

    proxy, first, later = SimpleNamespace(), asyncio.Event(), asyncio.Event()
    async with asyncio.TaskGroup() as tasks:
        request = tasks.create_task(run_asgi(first))
        assert await asyncio.to_thread(unfinished, proxy) == 1
        tasks.create_task(run_asgi(later))
        first.set()
        await request
        assert await asyncio.to_thread(unfinished, proxy) == 0
        later.set()
