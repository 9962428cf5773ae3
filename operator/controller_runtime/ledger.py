"""Remembers what one owner knows and the cache does not yet show: mostly its own writes."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from controller_runtime.informer import Informer
from controller_runtime.objects import Object, Request, key_of, version_of

# Long enough that a busy watch is waited out: live lists would add to the load that slows it.
_WAIT_SECONDS = 20.0

_Shows = Callable[[Object, "_Expectation"], bool]


class _Expectation(NamedTuple):
    informer: Informer[Any]
    key: Request
    uid: str
    version: int
    shows: _Shows
    deadline: float

    def met(self) -> bool:
        """It compares states, not events, so it holds when the event came before the reply."""
        if self.informer.version < self.version:
            return False  # Until then, an object's absence may only mean that it has yet to arrive.
        cached = self.informer.store.objects.get(self.key)
        return cached is None or cached.metadata.uid != self.uid or self.shows(cached, self)


class Ledger:
    def __init__(self) -> None:
        self._expected: list[_Expectation] = []
        self.doubts: set[tuple[Informer[Any], Request]] = set()
        """Objects whose state only the API server knows, since a write may or may not have been applied."""

    def exists(self, informer: Informer[Any], obj: Object) -> None:
        """The API server has shown `obj`."""
        self._expect(informer, obj, lambda cached, expected: True)

    def outdated(self, informer: Informer[Any], obj: Object) -> None:
        """The API server has moved on from `obj`, to a state that it did not show."""
        self._expect(informer, obj, lambda cached, expected: version_of(cached) > expected.version)

    def deleted(self, informer: Informer[Any], obj: Object) -> None:
        self._expect(informer, obj, lambda cached, expected: bool(cached.metadata.deletion_timestamp))

    def lagging(self) -> set[Informer[Any]]:
        """The informers that are known to be behind."""
        self._expected = [expected for expected in self._expected if not expected.met()]
        return {expected.informer for expected in self._expected}

    async def catch_up(self) -> None:
        """Wait until the cache shows all that is expected, or until that is overdue."""
        for expected in self._expected:
            if not expected.met():
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(expected.deadline):
                        while not expected.met():
                            await expected.informer.changed(expected.key)

    def _expect(self, informer: Informer[Any], obj: Object, shows: _Shows) -> None:
        deadline = asyncio.get_running_loop().time() + _WAIT_SECONDS
        self._expected.append(
            _Expectation(informer, key_of(obj), obj.metadata.uid, version_of(obj), shows, deadline)
        )
