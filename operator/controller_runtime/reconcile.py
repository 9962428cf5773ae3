"""The contract between a controller and its reconciler."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from controller_runtime.client import Client
from controller_runtime.events import Event
from controller_runtime.objects import Object, Request


class Result(NamedTuple):
    """With neither field set, the key runs again on its next event or resync."""

    requeue: bool = False
    """Run again after the key's growing retry delay."""
    requeue_after: float | None = None
    """Run again in this many seconds at the latest. Without `requeue`, it resets the retry delay."""


class Slot:
    """One of a controller's places for a running reconcile."""

    def __init__(self, slots: asyncio.Semaphore) -> None:
        self._slots = slots
        self._held = True
        self._loans = 0

    def release(self) -> None:
        """Give the place up for good."""
        self._loans += 1
        if self._held:
            self._held = False
            self._slots.release()

    @asynccontextmanager
    async def lent(self) -> AsyncIterator[None]:
        """Let another key run meanwhile. This key stays taken. Loans may overlap, or outlast the run."""
        self.release()
        try:
            yield
        except Exception:
            await self._end_loan()
            raise
        await self._end_loan()

    async def _end_loan(self) -> None:
        if self._loans == 1:
            await self._slots.acquire()
            if self._loans == 1:
                self._held = True
            else:
                self._slots.release()
        self._loans -= 1


@dataclass(frozen=True, slots=True, kw_only=True)
class Context:
    """What a reconcile works with."""

    client: Client
    slot: Slot
    """Lend it while waiting on anything but the API server, so that a hung peer delays no other key."""
    record: Callable[[Object, Event], None]
    """Write an event on the reconciled object."""
    spawn: Callable[[Coroutine[Any, Any, None]], None]
    """Run a slow call beyond this reconcile, and wake the key when it ends. A stop may cut it off."""
    note_failure: Callable[[str], None] = lambda description: None
    """Have this reconcile count as an error, although it goes on. Its result still decides on the retry."""
    clock: Callable[[], float] = time.time
    """Seconds since the epoch, to compare with timestamps. Measure durations on the event loop's clock."""


class Reconciler(Protocol):
    async def reconcile(self, request: Request, context: Context) -> Result:
        """Move one object toward its spec, from whatever state it is in. It may no longer exist.

        A TerminalError is not retried. A conflict is retried quietly, and any other exception is
        logged and retried, with a delay that doubles per key.
        """
        ...
