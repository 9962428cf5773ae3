"""The queue's rules, on a virtual clock."""

import asyncio
import random

import pytest

from controller_runtime.metrics import REGISTRY
from controller_runtime.objects import Request
from controller_runtime.workqueue import Priority, WorkQueue

pytestmark = pytest.mark.looptime

A, B, C = (Request("default", name) for name in "abc")


@pytest.fixture
async def queue():
    return WorkQueue("unit")


def drain(queue):
    keys = [queue.pop().key for _ in range(len(queue))]
    for key in keys:
        queue.done(key)
    return keys


async def next_after(queue):
    """Return how long it takes until a key is ready, and process that key."""
    clock = asyncio.get_running_loop().time
    started = clock()
    await queue.wait()
    queue.done(queue.pop().key)
    return pytest.approx(clock() - started, abs=1e-4)


async def test_a_key_waits_once_and_keeps_its_place_and_first_cause(queue):
    for key, cause in ((A, "first"), (B, ""), (A, "second")):
        queue.add(key, cause)
    assert len(queue) == 2
    item = queue.pop()
    assert (item.key, item.cause) == (A, "first")


async def test_a_delayed_add_raises_the_priority_of_a_key_that_waits(queue):
    queue.add(A, priority=Priority.LOW)
    queue.add(B, priority=Priority.LOW)
    queue.add_after(B, 10)
    assert drain(queue) == [B, A]


async def test_a_key_added_while_it_runs_waits_and_runs_once_more(queue):
    queue.add(A)
    queue.pop()
    queue.add(A)
    queue.add(A)
    assert len(queue) == 0
    queue.done(A)
    assert drain(queue) == [A]
    assert len(queue) == 0


async def test_adds_from_before_the_holder_began_to_read_are_absorbed(queue):
    queue.add(A)
    queue.pop()
    queue.add(A)
    queue.absorb(A)
    queue.done(A)
    assert len(queue) == 0


async def test_a_fresh_edit_overtakes_low_priority_and_is_never_demoted(queue):
    for key in (A, B, C):
        queue.add(key, priority=Priority.LOW)
    queue.add(C)
    queue.add(C, priority=Priority.LOW)
    assert drain(queue) == [C, A, B]


@pytest.mark.parametrize("delays", [(5, 60), (60, 5)])
async def test_of_two_delays_the_earlier_wins_and_the_other_is_dropped(queue, delays):
    for delay in delays:
        queue.add_after(A, delay)
    assert await next_after(queue) == 5
    await asyncio.sleep(100)
    assert len(queue) == 0


async def test_an_add_ends_a_delay_and_a_waiting_key_is_not_delayed(queue):
    queue.add_after(A, 60)
    queue.add(A)
    queue.add_after(A, 30)
    assert await next_after(queue) == 0
    await asyncio.sleep(100)
    assert len(queue) == 0


async def test_a_delay_that_ends_while_the_key_runs_is_not_lost(queue):
    queue.add(A)
    queue.pop()
    queue.add_after(A, 1)
    await asyncio.sleep(2)
    assert len(queue) == 0
    queue.done(A)
    assert drain(queue) == [A]


async def test_retries_double_from_5_ms_to_1000_s(queue):
    for failures in range(20):
        queue.retry(A)
        assert await next_after(queue) == min(0.005 * 2**failures, 1000)


async def test_thousands_of_failures_do_not_overflow_the_delay(queue):
    for _ in range(2000):
        queue.retry(A)
        queue.add(A)
        drain(queue)
    queue.retry(A)
    assert await next_after(queue) == 1000


async def test_failures_are_counted_per_key_until_forgotten(queue):
    for _ in range(5):
        queue.retry(A)
        await next_after(queue)
    queue.retry(B)
    assert await next_after(queue) == 0.005
    queue.forget(A)
    queue.retry(A)
    assert await next_after(queue) == 0.005


async def test_gauges_tell_the_depth_and_the_age_of_running_keys(queue):
    def gauge(name, **labels):
        return REGISTRY.get_sample_value(
            f"workqueue_{name}", {"name": "unit", "controller": "unit", **labels}
        )

    queue.add(C, priority=Priority.LOW)
    for key in (A, B):
        queue.add(key)
        queue.pop()
        await asyncio.sleep(10)
    assert (gauge("depth", priority="0"), gauge("depth", priority="-100")) == (0, 1)
    assert gauge("unfinished_work_seconds") == pytest.approx(30)
    assert gauge("longest_running_processor_seconds") == pytest.approx(20)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(5))
async def test_under_random_use_no_add_is_lost_and_no_key_runs_twice_at_a_time(queue, seed):
    dice, owed, running = random.Random(seed), set(), set()

    async def work():
        while True:
            await queue.wait()
            key = queue.pop().key
            assert key not in running
            running.add(key)
            owed.discard(key)
            await asyncio.sleep(dice.random())
            running.remove(key)
            queue.done(key)

    async with asyncio.TaskGroup() as tasks:
        workers = [tasks.create_task(work()) for _ in range(3)]
        for _ in range(300):
            key, priority = Request("default", dice.choice("abcdef")), dice.choice(list(Priority))
            owed.add(key)
            if dice.random() < 0.5:
                queue.add(key, priority=priority)
            else:
                queue.add_after(key, dice.random() * 3, priority=priority)
            await asyncio.sleep(dice.random() / 3)
        await asyncio.sleep(60)
        for worker in workers:
            worker.cancel()
    assert (owed, len(queue)) == (set(), 0)


async def test_a_backlog_in_one_namespace_does_not_delay_another(queue):
    other = Request("other", "a")
    for key in (A, B, C, other):
        queue.add(key)
    assert drain(queue) == [A, other, B, C]
