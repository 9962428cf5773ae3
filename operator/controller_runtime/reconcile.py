"""The contract between a controller and its reconciler."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from controller_runtime.client import Client
from controller_runtime.events import Event
from controller_runtime.fairness import Share
from controller_runtime.objects import Kind, Object, Request

_Mapper = Callable[[Object], Iterable[Request]]


class Result(NamedTuple):
    """Says when to reconcile again. By default, that is on the next event or resync."""

    requeue: bool = False
    """Reconcile again after the key's exponential backoff."""
    requeue_after: float | None = None
    """Reconcile again in this many seconds at the latest. Without `requeue`, this resets the backoff."""
    requeue_when: Callable[[], Coroutine[Any, Any, None]] | None = None
    """Reconcile again when this returns. It runs in the background, until the next reconcile cancels it."""
    resync: bool = True
    """False leaves out the resync, for an object that only an event can give more work."""


class Slot:
    """One unit of a controller's concurrency limit. Each running reconcile takes one."""

    def __init__(self, slots: asyncio.Semaphore | Share) -> None:
        self._slots = slots
        self._held = True
        self._releases = 0

    @property
    def is_lent(self) -> bool:
        return self._releases > 0

    def release(self) -> None:
        """Release the slot permanently."""
        self._releases += 1
        if self._held:
            self._held = False
            self._slots.release()

    @asynccontextmanager
    async def lent(self) -> AsyncIterator[None]:
        """Release the slot during the block, so that another key can be reconciled.

        The current key still counts as running. Blocks may overlap, and may continue after the reconcile has
        ended.
        """
        self.release()
        try:
            yield
        except Exception:
            await self._reacquire()
            raise
        await self._reacquire()

    async def _reacquire(self) -> None:
        if self._releases == 1:
            await self._slots.acquire()
            if self._releases == 1:
                self._held = True
            else:
                self._slots.release()
        self._releases -= 1


@dataclass(frozen=True, slots=True, kw_only=True)
class Context:
    """The client and callbacks that a reconcile uses."""

    client: Client
    slot: Slot
    """Use `slot.lent()` while waiting on anything but the API server, so a hung call delays no other key."""
    record: Callable[[Object, Event], None]
    """Write an event on the reconciled object."""
    spawn: Callable[[Coroutine[Any, Any, None]], None]
    """Run a slow call in the background and reconcile the key when it ends. Shutdown may cancel it."""
    note_failure: Callable[[str], None] = lambda description: None
    """Count this reconcile as an error without ending it. Its Result still decides whether it is retried."""
    clock: Callable[[], float] = time.time
    """Seconds since the epoch, to compare with timestamps. Measure durations on the event loop's clock."""
    watch: Callable[[Kind[Any], _Mapper | None], None] = lambda kind, mapper: None
    """Start to watch an optional kind, if it is new. Without a mapper, its changes reconcile the owner."""


class Reconciler(Protocol):
    async def reconcile(self, request: Request, context: Context) -> Result:
        """Move one object toward its spec, from whatever state it is in. It may no longer exist.

        A TerminalError is not retried. A conflict is retried quietly, and any other exception is
        logged and retried, with a delay that doubles per key.
        """
        ...
