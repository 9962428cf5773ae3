"""Runs leader election on a thread of its own, so that a busy event loop cannot cost the Lease."""

import asyncio
import threading
from collections.abc import AsyncIterator, Coroutine
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from typing import Any, TypeVar

from controller_runtime.election import Elector
from controller_runtime.errors import LeaseLostError
from controller_runtime.tasks import alongside

# A leader whose event loop has not run for this long is hung and not busy, so a standby must take over.
_HUNG_SECONDS = 60.0
_CHECKS_PER_PERIOD = 10

_Result = TypeVar("_Result")


class ElectionThread:
    """Has the methods of Elector, for use on the main event loop."""

    def __init__(self, elector: Elector, loop: asyncio.AbstractEventLoop) -> None:
        self._elector = elector
        self._loop = loop

    @classmethod
    @asynccontextmanager
    async def start(cls, connect: AbstractAsyncContextManager[Elector]) -> AsyncIterator["ElectionThread"]:
        """Run the elector on a new thread. `connect` must share no connection or lock with this one."""
        async with _loop_on_a_thread() as loop:
            stack = AsyncExitStack()
            try:
                yield cls(await _run_on(loop, stack.enter_async_context(connect)), loop)
            finally:
                await _run_on(loop, stack.aclose())

    def check(self) -> None:
        """Raise unless the lease is still held. It reads only a deadline, so any thread may call it."""
        self._elector.check()

    async def acquire(self) -> None:
        await _run_on(self._loop, self._elector.acquire())

    async def hold(self) -> None:
        await _run_on(self._loop, self._hold(asyncio.get_running_loop()))

    async def release(self) -> None:
        await _run_on(self._loop, self._elector.release())

    async def _hold(self, main_loop: asyncio.AbstractEventLoop) -> None:
        async with alongside(_fail_if_hung(main_loop)):
            await self._elector.hold()


async def _fail_if_hung(loop: asyncio.AbstractEventLoop) -> None:
    while True:
        await asyncio.sleep(_HUNG_SECONDS / _CHECKS_PER_PERIOD)
        try:
            async with asyncio.timeout(_HUNG_SECONDS):
                await _run_on(loop, asyncio.sleep(0))
        except TimeoutError:
            raise LeaseLostError(f"gave up the lease: the operator hung for {_HUNG_SECONDS:g} s") from None


async def _run_on(loop: asyncio.AbstractEventLoop, call: Coroutine[Any, Any, _Result]) -> _Result:
    """Run `call` on another thread's loop. Cancelling the caller cancels it there too."""
    return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(call, loop))


@asynccontextmanager
async def _loop_on_a_thread() -> AsyncIterator[asyncio.AbstractEventLoop]:
    def run() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.run(stop.wait())
        ended.set_result(None)

    # Not uvloop: its clock stands still between two turns of the loop, and `check` reads it at any time.
    loop, stop, ended = asyncio.SelectorEventLoop(), asyncio.Event(), Future[None]()
    ended.set_running_or_notify_cancel()
    threading.Thread(target=run, name="election", daemon=True).start()
    try:
        yield loop
    finally:
        loop.call_soon_threadsafe(stop.set)
        await asyncio.wrap_future(ended)
