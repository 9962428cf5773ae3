"""Bounds on how fast requests and retries go out."""

import asyncio
import random


class RateLimit:
    """A token bucket. Callers are served in order of arrival."""

    def __init__(self, qps: float, burst: int) -> None:
        self._interval = 1 / qps
        self._slack = (burst - 1) * self._interval
        self._next = float("-inf")

    async def wait(self) -> None:
        now = asyncio.get_running_loop().time()
        turn = max(self._next, now)
        self._next = turn + self._interval
        if turn - self._slack > now:
            await asyncio.sleep(turn - self._slack - now)


def doubling(first: float, limit: float, failures: int) -> float:
    """The delay after `failures` failures in a row: `first`, doubling up to `limit`."""
    return min(first * 2.0 ** min(failures - 1, 62), limit)


def jittered(seconds: float, fraction: float) -> float:
    """A time between `seconds` and `fraction` more, so that peers do not act in step."""
    return seconds * (1 + fraction * random.random())
