"""Remembers one owner's writes until the cache shows them."""

import asyncio
from contextlib import suppress
from typing import Any, NamedTuple

from controller_runtime.informer import Informer
from controller_runtime.objects import Object, Request, key_of, version_of

# Long enough that a busy watch is waited out: live lists would add to the load that slows it.
WAIT_SECONDS = 20.0


class _Write(NamedTuple):
    informer: Informer[Any]
    key: Request
    deadline: float
    version: int = 0
    deleted_uid: str = ""

    def shown(self) -> bool:
        """It compares states, not events, so it holds when the event came before the reply."""
        if not self.deleted_uid:
            return self.informer.version >= self.version
        obj = self.informer.store.objects.get(self.key)
        return obj is None or obj.metadata.uid != self.deleted_uid or bool(obj.metadata.deletion_timestamp)


class Ledger:
    def __init__(self) -> None:
        self._writes: list[_Write] = []
        # The version from which each informer can be trusted again; None until a live read sets it.
        self._doubts: dict[Informer[Any], int | None] = {}

    def wrote(self, informer: Informer[Any], reply: Object) -> None:
        self._writes.append(_Write(informer, key_of(reply), self._deadline(), version=version_of(reply)))

    def deleted(self, informer: Informer[Any], obj: Object) -> None:
        self._writes.append(_Write(informer, key_of(obj), self._deadline(), deleted_uid=obj.metadata.uid))

    def doubt(self, informer: Informer[Any]) -> None:
        """A write's outcome is unknown, or showed the cache to be wrong: read this kind live."""
        self._doubts[informer] = None

    def read_live(self, informer: Informer[Any], version: int) -> None:
        """Live data as of `version` was used, so the cache is of no use until it gets there."""
        self._doubts[informer] = version

    @property
    def waiting(self) -> bool:
        self._writes = [write for write in self._writes if not write.shown()]
        return bool(self._writes)

    @property
    def empty(self) -> bool:
        return not self.waiting and not self.stale()

    async def catch_up(self) -> None:
        """Wait until the cache shows every write, or until it is overdue."""
        for write in self._writes:
            with suppress(TimeoutError):
                async with asyncio.timeout_at(write.deadline):
                    while not write.shown():
                        await write.informer.changed(write.key)

    def stale(self) -> set[Informer[Any]]:
        """The informers that must not be read now."""
        self._doubts = {
            informer: version
            for informer, version in self._doubts.items()
            if version is None or informer.version < version
        }
        return {*self._doubts, *(write.informer for write in self._writes if not write.shown())}

    @staticmethod
    def _deadline() -> float:
        return asyncio.get_running_loop().time() + WAIT_SECONDS
