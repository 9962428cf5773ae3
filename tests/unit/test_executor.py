"""How the executor runs a step's writes."""

import asyncio
from types import SimpleNamespace

import pytest

from ray_operator.kube.kinds import POD, RAY_CLUSTER
from ray_operator.reconcile.children import ChildStep
from ray_operator.reconcile.executor import Executor
from ray_operator.reconcile.plan import Create, Step


def creating(count, create):
    actions = [Create(POD, {"metadata": {"name": str(each)}}) for each in range(count)]
    executor = Executor(SimpleNamespace(client=SimpleNamespace(create=create)), RAY_CLUSTER, None)
    return executor.run([Step(ChildStep.SYNC.key("Pod", "a"), "Create", "", actions)], {})


async def test_a_single_write_costs_no_task():
    tasks = []

    async def create(kind, manifest):
        tasks.append(asyncio.current_task())

    await creating(1, create)
    assert tasks == [asyncio.current_task()]


async def test_cancelling_ends_every_write_in_flight_and_starts_no_other():
    started, ended, in_flight = [], [], asyncio.Event()

    async def create(kind, manifest):
        started.append(name := manifest["metadata"]["name"])
        try:
            if name != "0":
                in_flight.set()
                await asyncio.Event().wait()
        finally:
            ended.append(name)

    running = asyncio.create_task(creating(7, create))
    await in_flight.wait()
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert started == ended == ["0", "1", "2"]
