"""A queue of names with two priorities, delays and per-key retry back-off. Namespaces take turns."""

import asyncio
from enum import IntEnum
from typing import NamedTuple

from controller_runtime.fairness import Eligible, RoundRobin, any_namespace
from controller_runtime.limits import doubling
from controller_runtime.metrics import QueueMetrics
from controller_runtime.objects import Request

_FIRST_RETRY, _LONGEST_RETRY = 0.005, 1000.0


class Priority(IntEnum):
    LOW = -100
    """Used for the initial list and resyncs, so that a new edit runs before the backlog after a restart."""
    NORMAL = 0


class Item(NamedTuple):
    key: Request
    priority: Priority
    cause: str
    """The event that first added the key to the queue."""
    since: float


class _Timer(NamedTuple):
    when: float
    """Kept here because, for a time in the past, uvloop returns a handle without `when()`."""
    handle: asyncio.Handle


class WorkQueue:
    """A key is queued only once however often it is added, and is never processed twice concurrently."""

    def __init__(self, name: str) -> None:
        self._loop = asyncio.get_running_loop()
        self._ready: dict[Priority, RoundRobin[Request, Item]] = {
            Priority.NORMAL: RoundRobin(),
            Priority.LOW: RoundRobin(),
        }
        self._delayed: dict[Request, _Timer] = {}
        self._running: dict[Request, float] = {}
        self._again: dict[Request, Item] = {}
        self._failures: dict[Request, int] = {}
        self._nonempty = asyncio.Event()
        self._metrics = QueueMetrics(name, self._ready, self._ages)

    def __len__(self) -> int:
        return sum(map(len, self._ready.values()))

    def add(self, key: Request, cause: str = "", priority: Priority = Priority.NORMAL) -> None:
        """Queue the key now, cancelling any delayed add. A key that is running will run once more."""
        self._cancel_delay(key)
        waiting = self._waiting(key)
        if waiting is None:
            self._metrics.adds.inc()
            self._place(Item(key, priority, cause, self._loop.time()))
        elif priority > waiting.priority:
            self._ready[waiting.priority].discard(key.namespace, key)
            self._place(Item(key, priority, cause, waiting.since))

    def add_after(
        self, key: Request, delay: float, cause: str = "", priority: Priority = Priority.NORMAL
    ) -> None:
        """Queue the key after `delay`, unless it is already queued or scheduled for an earlier time."""
        when = self._loop.time() + delay
        timer = self._delayed.get(key)
        if self._waiting(key):
            self.add(key, cause, priority)  # It may raise the priority.
        elif not timer or timer.when > when:
            self._cancel_delay(key)
            self._delayed[key] = _Timer(when, self._loop.call_at(when, self.add, key, cause, priority))

    def retry(self, key: Request, cause: str = "", priority: Priority = Priority.NORMAL) -> None:
        """Add the key after a delay that doubles with each call, until `forget`."""
        self._failures[key] = failures = self._failures.get(key, 0) + 1
        self._metrics.retries.inc()
        self.add_after(key, doubling(_FIRST_RETRY, _LONGEST_RETRY, failures), cause, priority)

    def forget(self, key: Request) -> None:
        self._failures.pop(key, None)

    async def wait(self, eligible: Eligible = any_namespace) -> None:
        """Wait until `pop` has a key to return. Call `wake` when a namespace becomes eligible."""
        while self._next(eligible) is None:
            self._nonempty.clear()
            await self._nonempty.wait()

    def wake(self) -> None:
        self._nonempty.set()

    def pop(self, eligible: Eligible = any_namespace) -> Item:
        """Take the next namespace's oldest key, at the highest priority. Call `done` for it afterwards."""
        if (found := self._next(eligible)) is None:
            raise KeyError("no key is ready")
        priority, namespace = found
        _, item = self._ready[priority].pop(namespace)
        self._running[item.key] = now = self._loop.time()
        self._metrics.queue_duration.observe(now - item.since)
        return item

    def absorb(self, key: Request) -> None:
        """Discard the adds of `key` since `pop`.

        Call this just before a reconcile starts reading, because it will see those changes.
        """
        self._again.pop(key, None)

    def done(self, key: Request) -> None:
        self._metrics.work_duration.observe(self._loop.time() - self._running.pop(key))
        if item := self._again.pop(key, None):
            self._place(item)

    def _next(self, eligible: Eligible) -> tuple[Priority, str] | None:
        for priority, keys in self._ready.items():
            if (namespace := keys.next_namespace(eligible)) is not None:
                return priority, namespace
        return None

    def _waiting(self, key: Request) -> Item | None:
        return (
            self._again.get(key)
            or self._ready[Priority.NORMAL].get(key.namespace, key)
            or self._ready[Priority.LOW].get(key.namespace, key)
        )

    def _place(self, item: Item) -> None:
        if item.key in self._running:
            self._again[item.key] = item
        else:
            self._ready[item.priority].put(item.key.namespace, item.key, item)
            self._nonempty.set()

    def _cancel_delay(self, key: Request) -> None:
        if timer := self._delayed.pop(key, None):
            timer.handle.cancel()

    def _ages(self) -> list[float]:
        now = self._loop.time()
        return [now - started for started in self._running.values()]
