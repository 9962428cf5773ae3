"""Lists and watches one kind, in one namespace or all, and keeps a store up to date."""

import asyncio
import logging
import math
from collections.abc import Callable
from contextlib import aclosing, suppress
from typing import Generic, NamedTuple

import msgspec

from controller_runtime.api import Api, Listing
from controller_runtime.barrier import Barrier
from controller_runtime.errors import ApiError, FatalError, RequestError
from controller_runtime.limits import doubling, jittered
from controller_runtime.nesting import cut_short
from controller_runtime.objects import (
    Kind,
    Object,
    PartialObject,
    Request,
    T,
    Undecodable,
    key_of,
    version_of,
)
from controller_runtime.store import Store
from controller_runtime.transport import api_error

log = logging.getLogger(__name__)

_FIRST_BACKOFF, _LONGEST_BACKOFF = 0.8, 30.0
_SHORTEST_WATCH = 1.0
# Each is up to twice as long. Until a bookmark shows that the server sends them, only a watch's end tells
# a quiet one from a dead one.
_WATCH_SECONDS, _WATCH_SECONDS_WITHOUT_BOOKMARKS = 300, 30
# Reading buffered events never suspends, so yield regularly to let lease renewal run on the same loop.
_YIELD_EVERY = 100
# An API server that keeps listing older versions than the cache has was restored from a backup. The process
# must then restart.
_STALE_LISTS_ALLOWED = 10
# A working watch sends a bookmark or ends once a minute. After this long without either, we list again.
_UNCONFIRMED_SECONDS = 120.0
# As at the start, the process exits if it is refused a list for this long.
_REFUSED_SECONDS = 120.0
# Up to this many objects take one request to list again.
_QUICKLY_LISTED = 500
_CATCH_UP_SECONDS = 20
_SETTLED_CHECK_SECONDS = 0.5


class Change(NamedTuple):
    """A change to one object.

    An add has no `old`, and a delete has no `new`. Changes can be missed or merged, so act on the current
    state rather than on the change.
    """

    old: Object | None
    new: Object | None
    initial: bool = False


Handler = Callable[[Change], None]


class _Event(msgspec.Struct, gc=False):
    type: str
    object: msgspec.Raw


_decode_event = msgspec.json.Decoder(_Event).decode


class _StaleListError(RequestError):
    """The API server returned a list that is older than the store."""


def _is_refusal(error: Exception) -> bool:
    """Return whether the error means a missing permission or kind, which retrying does not fix."""
    return isinstance(error, ApiError) and error.status in (403, 404, 405)


def _now() -> float:
    return asyncio.get_running_loop().time()


class Informer(Generic[T]):
    """Updates the store before it calls handlers, and never to an older version.

    Handlers must only enqueue. `works_elsewhere` says whether another namespace's informer can list the kind.
    """

    def __init__(
        self,
        api: Api,
        kind: Kind[T],
        namespace: str | None,
        works_elsewhere: Callable[[], bool] = lambda: False,
    ) -> None:
        self.kind = kind
        self.store: Store[T] = Store(kind.index_label)
        self.version = 0
        self.synced = asyncio.Event()
        """Set while the store can be acted on. Clear it before a `run` that must prove that afresh."""
        self.handlers: list[Handler] = []
        self.last_error = ""
        self._api = api
        self._namespace = namespace
        self._works_elsewhere = works_elsewhere
        self._was_filled = self._is_refused = False
        self._waiters: dict[Request, list[asyncio.Future[None]]] = {}
        self._stale_lists = 0
        self._confirmed_at = 0.0
        self._gets_bookmarks = False
        self._list_error = ""
        self._refused_since: float | None = None

    @property
    def has_listed(self) -> bool:
        """Whether the store has been filled, and the latest list succeeded."""
        return self.synced.is_set() and not self._list_error

    @property
    def is_settled(self) -> bool:
        """Whether there is nothing to wait for. A namespace that refuses the operator stops no other."""
        return self.synced.is_set() or self._is_shut_out()

    async def settled(self) -> None:
        while not self.is_settled:
            with suppress(TimeoutError):
                async with asyncio.timeout(_SETTLED_CHECK_SECONDS):
                    await self.synced.wait()

    def problem(self) -> str | None:
        """Return why the store is out of date, if neither a watch nor a list has worked for a while."""
        if self._list_error and self._is_unconfirmed() and not (self.kind.optional or self._is_shut_out()):
            return f"cannot list {self.kind.plural}: {self._list_error}"
        return None

    async def changed(self, key: Request) -> None:
        """Wait for an event on `key`, or for a bookmark or relist, which may have skipped such an event."""
        future = asyncio.get_running_loop().create_future()
        waiters = self._waiters.setdefault(key, [])
        waiters.append(future)
        try:
            await future
        finally:
            waiters.remove(future)
            if not waiters:
                del self._waiters[key]

    async def run(self, barrier: Barrier | None = None) -> None:
        clock = asyncio.get_running_loop().time
        failures = 0
        must_list = not (barrier and await self._catch_up(barrier))
        while True:
            must_list = must_list or self._is_unconfirmed()
            started, version = clock(), self.version
            try:
                if must_list:
                    await self._list()
                    must_list = False
                    started, version = clock(), self.version
                seconds = _WATCH_SECONDS if self._gets_bookmarks else _WATCH_SECONDS_WITHOUT_BOOKMARKS
                await self._watch(int(jittered(seconds, 1.0)))
            except (RequestError, msgspec.DecodeError) as error:
                expired = isinstance(error, ApiError) and error.expired
                # While the watch is refused, listing at each retry keeps the store current.
                must_list = must_list or expired or _is_refusal(error)
                self.last_error = str(error)
                log.log(
                    logging.DEBUG if expired else logging.WARNING, "watching %s: %s", self.kind.plural, error
                )
                worked = self.version > version or clock() - started > _LONGEST_BACKOFF
            else:
                worked = self.version > version or clock() - started >= _SHORTEST_WATCH
            failures = 0 if worked else failures + 1
            if failures:
                await asyncio.sleep(
                    jittered(doubling(_FIRST_BACKOFF, _LONGEST_BACKOFF / 1.25, failures), 0.25)
                )

    async def _catch_up(self, barrier: Barrier) -> bool:
        """Bring a large store from an earlier run up to date without a list. Return whether that worked."""
        if len(self.store.objects) <= _QUICKLY_LISTED:
            return False
        latest = await barrier.write(self._api, self.kind, self.store.objects.values())
        # A lower version means that the API server was restored from a backup.
        if latest is not None and latest > self.version:
            with suppress(RequestError, msgspec.DecodeError, TimeoutError):
                async with asyncio.timeout(_CATCH_UP_SECONDS):
                    await self._watch(_CATCH_UP_SECONDS, until=latest)
            if self.version >= latest:
                self._confirm()
                return True
        log.info("listing %s again, since the cache could not be shown to be current", self.kind.plural)
        return False

    def _confirm(self) -> None:
        self._confirmed_at, self._list_error, self._refused_since = _now(), "", None
        self._was_filled, self._is_refused = True, False
        self.synced.set()
        self._notify_waiters(*self._waiters)

    def _is_shut_out(self) -> bool:
        return self._is_refused and self._works_elsewhere()

    def _is_unconfirmed(self) -> bool:
        return self._was_filled and _now() - self._confirmed_at > _UNCONFIRMED_SECONDS

    async def _list(self) -> None:
        try:
            await self._replace(await self._api.list(self.kind, self._namespace))
        except (RequestError, msgspec.DecodeError) as error:
            self._list_error, self._is_refused = str(error), _is_refusal(error)
            if self._is_shut_out():
                self.synced.clear()
                self._refused_since = None
                await self._replace(Listing([], self.version))
            elif not self._is_refused or not self._was_filled or self.kind.optional:
                self._refused_since = None
            elif self._refused_since is None:
                self._refused_since = _now()
            elif _now() - self._refused_since > _REFUSED_SECONDS:
                raise FatalError(
                    f"could not list {self.kind.plural} for {_REFUSED_SECONDS:.0f} s: "
                    f"{error}; check the operator's RBAC and the CRDs"
                ) from None
            raise
        self._confirm()

    async def _replace(self, listing: Listing[T]) -> None:
        if listing.version < self.version:
            self._stale_lists += 1
            message = f"the API server lists {self.kind.plural} as of an earlier version than it has shown"
            raise (FatalError if self._stale_lists > _STALE_LISTS_ALLOWED else _StaleListError)(message)
        self._stale_lists = 0
        fresh: Store[T] = Store(self.kind.index_label)
        for count, obj in enumerate(listing.items, 1):
            fresh.put(obj)
            if count % _YIELD_EVERY == 0:
                await asyncio.sleep(0)
        previous, self.store, self.version = self.store, fresh, listing.version
        initial = not self._was_filled
        vanished = [key for key in previous.objects if key not in fresh.objects]
        for count, key in enumerate((*vanished, *fresh.objects), 1):
            self._call_handlers(previous.objects.get(key), fresh.objects.get(key), initial=initial)
            if count % _YIELD_EVERY == 0:
                await asyncio.sleep(0)

    async def _watch(self, seconds: int, *, until: float = math.inf) -> None:
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": str(self.version),
            "timeoutSeconds": str(seconds),
        }
        if self.kind.selector:
            query["labelSelector"] = self.kind.selector
        count, ends_at, self._gets_bookmarks = 0, _now() + seconds, False
        async with aclosing(self._api.transport.stream(self.kind.path(self._namespace), query)) as batches:
            async for lines in batches:
                for line in filter(None, lines):
                    self._apply(line)
                    count += 1
                    if count % _YIELD_EVERY == 0:
                        await asyncio.sleep(0)
                self._confirmed_at = _now()
                if self.version >= until:
                    return
        if _now() > ends_at - _SHORTEST_WATCH:
            self._confirmed_at = _now()

    def _apply(self, line: bytes) -> None:
        try:
            event, decode = _decode_event(line), self.kind.decode
        except RecursionError:
            event, decode = _decode_event(cut_short(line)), self.kind.decode_cut
        if event.type == "ERROR":
            raise api_error(event.object)
        if event.type == "BOOKMARK":
            self._gets_bookmarks = True
            self.version = max(
                self.version, version_of(msgspec.json.decode(event.object, type=PartialObject))
            )
            self._notify_waiters(*self._waiters)
            return
        obj = decode(event.object)
        version = version_of(obj)
        if version <= self.version:
            return
        self.version = version
        key = key_of(obj)
        if event.type == "DELETED":
            self._call_handlers(self.store.remove(key) or obj, None)
        else:
            self._call_handlers(self.store.put(obj), obj)
        self._notify_waiters(key)

    def _call_handlers(self, old: Object | None, new: Object | None, *, initial: bool = False) -> None:
        changes = [Change(old, new, initial)]
        if old is not None and new is not None:
            if old.metadata.uid != new.metadata.uid:
                changes = [Change(old, None), Change(None, new)]
            elif old.metadata.resource_version == new.metadata.resource_version:
                return
        if isinstance(new, Undecodable):
            log.warning("%s %s/%s cannot be decoded: %s", self.kind.name, *key_of(new), new.error)
        for change in changes:
            for handler in self.handlers:
                handler(change)

    def _notify_waiters(self, *keys: Request) -> None:
        for key in keys:
            for future in self._waiters.get(key, ()):
                if not future.done():
                    future.set_result(None)
