"""The one cache that all controllers share: an informer per kind and watched namespace."""

import asyncio
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from controller_runtime.api import Api
from controller_runtime.barrier import Barrier
from controller_runtime.errors import FatalError
from controller_runtime.informer import Change, Handler, Informer
from controller_runtime.objects import Kind, T, Undecodable
from controller_runtime.store import by_label

_SYNC_TIMEOUT = 120.0


class Cache:
    """Watches the given namespaces, or all if none are given. Cached objects are shared: never modify one."""

    def __init__(self, api: Api, namespaces: Sequence[str] = ()) -> None:
        self._api = api
        self._namespaces: Sequence[str | None] = namespaces or [None]
        self._informers: dict[Kind[Any], dict[str | None, Informer[Any]]] = {}
        self._kind_added = asyncio.Event()

    def subscribe(self, kind: Kind[Any], handler: Handler) -> None:
        """Call `handler` for every change to `kind`, starting with the objects that are already cached."""
        if kind not in self._informers:
            works = partial(self._works_somewhere, kind)
            self._informers[kind] = {
                scope: Informer(self._api, kind, scope, works) for scope in self._namespaces
            }
            self._kind_added.set()
        for informer in self._informers[kind].values():
            informer.handlers.append(handler)
            for obj in informer.store.objects.values():
                handler(Change(None, obj, initial=True))

    def informer(self, kind: Kind[T], namespace: str) -> Informer[T] | None:
        """Return the informer, or None if the kind is not watched and must be read from the API server."""
        informers = self._informers.get(kind, {})
        found = informers.get(None) or informers.get(namespace)
        return None if found and kind.optional and not found.has_listed else found

    def objects(self, kind: Kind[T]) -> Iterator[T]:
        """Yield every decodable object of a watched kind."""
        for informer in self._informers[kind].values():
            # Iterate over a copy, because the caller may await between objects.
            yield from [obj for obj in informer.store.objects.values() if not isinstance(obj, Undecodable)]

    def everything(self, kind: Kind[T]) -> list[T | Undecodable]:
        """Return every cached object, decodable or not. A kind that is not watched has none."""
        return [obj for each in self._informers.get(kind, {}).values() for obj in each.store.objects.values()]

    def labelled(self, kind: Kind[T], namespace: str, value: str) -> list[T]:
        """Return the decodable objects whose index label has this value."""
        informer = self.informer(kind, namespace)
        found = informer.store.select(by_label(namespace, value)) if informer else ()
        return [obj for obj in found if not isinstance(obj, Undecodable)]

    def distrust(self) -> None:
        """Count no informer as synced until the next `run` has shown it to be current."""
        for informer in self._all():
            informer.synced.clear()

    def still_listing(self) -> str | None:
        return next((f"listing {each.kind.plural}" for each in self._all() if not each.is_settled), None)

    def problem(self) -> str | None:
        """Return why the cache is out of date, or None if it is current or has not been started."""
        return next(filter(None, (informer.problem() for informer in self._all())), None)

    async def run(self, barrier: Barrier | None = None) -> None:
        """Run the informers, including those of kinds that are subscribed to later.

        With `barrier`, those that an earlier run has filled need not list again.
        """
        started: set[Informer[Any]] = set()
        async with asyncio.TaskGroup() as tasks:
            while True:
                self._kind_added.clear()
                for informer in self._all():
                    if informer not in started:
                        started.add(informer)
                        tasks.create_task(informer.run(barrier))
                await self._kind_added.wait()

    async def synced(self, kinds: Iterable[Kind[Any]]) -> None:
        """Wait, without a deadline, until these watched kinds have been listed."""
        for kind in kinds:
            for informer in self._informers[kind].values():
                await informer.settled()

    async def wait_for_sync(self) -> None:
        deadline = asyncio.get_running_loop().time() + _SYNC_TIMEOUT
        for informer in self._all():
            try:
                async with asyncio.timeout_at(deadline):
                    await informer.settled()
            except TimeoutError:
                cause = informer.last_error or "no answer"
                raise FatalError(
                    f"could not list {informer.kind.plural} in {_SYNC_TIMEOUT:.0f} s: {cause}"
                ) from None

    def _works_somewhere(self, kind: Kind[Any]) -> bool:
        return any(informer.has_listed for informer in self._informers[kind].values())

    def _all(self) -> list[Informer[Any]]:
        return [informer for informers in self._informers.values() for informer in informers.values()]
