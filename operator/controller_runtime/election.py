"""Leader election.

It relies only on this process's monotonic clock; the Lease's timestamps are informational.
"""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from controller_runtime import metrics
from controller_runtime.errors import ApiError, FatalError, LeaseLostError, RequestError
from controller_runtime.lease import Lease, LeaseLock, LeaseRecord
from controller_runtime.limits import jittered
from controller_runtime.objects import micro_time
from controller_runtime.transport import describe

log = logging.getLogger(__name__)

_CONFLICT_PAUSE = 0.1
_REFUSED_SECONDS = 30.0  # A Role that was applied together with the operator needs a moment to take effect.


@dataclass(frozen=True, kw_only=True)
class Timing:
    lease: int = 15
    renew_deadline: float = 10.0
    retry: float = 2.0
    request: float = 5.0


class Elector:
    def __init__(
        self,
        lock: LeaseLock,
        identity: str,
        *,
        timing: Timing | None = None,
        wall_clock: Callable[[], float] = time.time,
    ) -> None:
        self._lock = lock
        self._identity = identity
        self._timing = timing or Timing()
        self._wall_clock = wall_clock
        self._clock = asyncio.get_running_loop().time
        self._seen: Lease | None = None
        self._refusal: ApiError | None = None
        self._changed_at = 0.0
        self._deadline = float("-inf")
        self._leading = metrics.LEADING.labels(lock.name)

    def check(self) -> None:
        """Raise LeaseLostError unless this process is the leader.

        The API server does not block a former leader's writes, so every write calls this first.
        """
        if self._clock() >= self._deadline:
            raise LeaseLostError(f"lost the lease {self._lock.name}: it was not renewed in time")

    async def acquire(self) -> None:
        """Wait until this process is the leader.

        Raises FatalError if the API server keeps refusing the Lease requests, which would otherwise look like
        a healthy standby.
        """
        log.info("waiting for the lease %s", self._lock.name)
        if not await self._attempt():
            changed = asyncio.Event()
            watch = asyncio.create_task(self._lock.watch(changed))
            try:
                await self._keep_trying(changed)
            finally:
                watch.cancel()
        self._leading.set(1)
        log.info("acquired the lease %s as %s", self._lock.name, self._identity)

    async def _keep_trying(self, changed: asyncio.Event) -> None:
        """Try at intervals, and at once when the Lease changes, since the leader may have released it."""
        allowed_at = self._clock()
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(jittered(self._timing.retry, 0.2)):
                    await changed.wait()
            changed.clear()
            if await self._attempt():
                return
            if self._refusal is None:
                allowed_at = self._clock()
            elif self._clock() - allowed_at >= _REFUSED_SECONDS:
                raise FatalError(
                    f"cannot take the lease {self._lock.name}: {self._refusal}; "
                    "check that --leader-election-namespace exists, and that a Role there allows Leases"
                )

    async def hold(self) -> None:
        """Renew the lease until cancelled. Raises LeaseLostError as soon as another process may hold it."""
        try:
            while True:
                async with asyncio.timeout_at(self._deadline):
                    await asyncio.sleep(self._timing.retry)
                    self.check()
                    # The write is conditional, so the record is read only when that fails.
                    renewed = await self._attempt(read_first=False) or await self._attempt()
                if not renewed and self._holder() not in (self._identity, None):
                    raise LeaseLostError(f"lost the lease {self._lock.name} to {self._holder()}")
        except TimeoutError:
            self._step_down()
            self.check()
        except LeaseLostError:
            self._step_down()
            raise

    async def release(self) -> None:
        """Release the lease, so that a standby need not wait for it to expire.

        Call this after the last write.
        """
        self._step_down()
        try:
            async with asyncio.timeout(self._timing.request):
                while not await self._vacate():
                    await asyncio.sleep(_CONFLICT_PAUSE)
        except (RequestError, TimeoutError) as error:
            log.warning("could not release the lease %s: %s", self._lock.name, describe(error))

    async def _vacate(self) -> bool:
        """Clear the holder. Returns False on a conflict, which a cancelled renewal can still cause."""
        lease = await self._lock.read()
        if lease and lease.spec.holder_identity == self._identity:
            try:
                await self._lock.write(
                    replace(lease.spec, holder_identity="", lease_duration_seconds=1), lease
                )
            except ApiError as error:
                if not error.conflict:
                    raise
                return False
        return True

    def _step_down(self) -> None:
        self._deadline = float("-inf")
        self._leading.set(0)

    def _holder(self) -> str | None:
        return (self._seen.spec.holder_identity or None) if self._seen else None

    async def _attempt(self, *, read_first: bool = True) -> bool:
        self._refusal = None
        try:
            if read_first:
                async with asyncio.timeout(self._timing.request):
                    self._observe(await self._lock.read())
            if not self._available():
                return False
            sent_at = self._clock()
            async with asyncio.timeout(self._timing.request):
                self._observe(await self._lock.write(self._claim(), self._seen))
        except (RequestError, TimeoutError) as error:
            log.warning("lease %s: %s", self._lock.name, describe(error))
            if isinstance(error, ApiError) and error.status in (403, 404):
                self._refusal = error
            return False
        # Other processes time the lease from when they see the change, which is after we sent it.
        self._deadline = sent_at + self._timing.renew_deadline
        return True

    def _observe(self, lease: Lease | None) -> None:
        if (lease and lease.spec) != (self._seen and self._seen.spec):
            self._changed_at = self._clock()
        self._seen = lease

    def _available(self) -> bool:
        if self._seen is None or self._holder() in (self._identity, None):
            return True
        return self._clock() - self._changed_at >= (
            self._seen.spec.lease_duration_seconds or self._timing.lease
        )

    def _claim(self) -> LeaseRecord:
        now = micro_time(self._wall_clock())
        if self._seen is None:
            return LeaseRecord(self._identity, self._timing.lease, now, now, 0)
        if self._holder() == self._identity:
            return replace(self._seen.spec, renew_time=now)
        return LeaseRecord(
            self._identity, self._timing.lease, now, now, (self._seen.spec.lease_transitions or 0) + 1
        )
