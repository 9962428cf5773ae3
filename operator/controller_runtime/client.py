"""What one reconcile reads and writes through."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from controller_runtime import store
from controller_runtime.api import Api, decoded
from controller_runtime.cache import Cache
from controller_runtime.errors import ApiError, RequestError
from controller_runtime.ledger import Ledger
from controller_runtime.objects import Json, Kind, Object, Request, T, Undecodable, key_of


class Client:
    """Reads come from the cache, unless that may lack this owner's earlier writes: then they are live.

    A read that meets an undecodable object raises DecodeError. Failed requests raise RequestError.
    """

    def __init__(
        self,
        api: Api,
        cache: Cache,
        ledger: Ledger,
        *,
        on_write: Callable[[Kind[Any], Request], None] = lambda kind, key: None,
    ) -> None:
        self._api = api
        self._cache = cache
        self._ledger = ledger
        self._on_write = on_write
        self._stale = ledger.stale()
        self._live: dict[tuple[Kind[Any], str, str | None], store.Store[Any]] = {}

    async def get(self, kind: Kind[T], namespace: str, name: str, *, live: bool = False) -> T | None:
        """A kind that nobody watches is always read live, by name."""
        if live or self._cache.informer(kind, namespace) is None:
            obj = await self._api.get(kind, namespace, name)
        else:
            obj = (await self._store(kind, namespace)).objects.get(Request(namespace, name))
        return None if obj is None else decoded(kind, obj)

    async def owned(self, kind: Kind[T], owner: Object) -> list[T]:
        """The objects that `owner` controls, by UID."""
        return await self._select(kind, owner.metadata.namespace, store.by_owner(owner.metadata.uid))

    async def labelled(self, kind: Kind[T], namespace: str, value: str) -> list[T]:
        """The objects whose index label has this value, whoever owns them."""
        return await self._select(
            kind, namespace, store.by_label(namespace, value), f"{kind.index_label}={value}"
        )

    def everywhere(self, kind: Kind[T]) -> Iterator[T]:
        """All cached objects of a kind, with no promise that they show this owner's writes."""
        return self._cache.objects(kind)

    async def create(self, kind: Kind[T], manifest: Json) -> T:
        key = Request(manifest["metadata"]["namespace"], manifest["metadata"]["name"])
        with self._writing(kind, key):
            return self._wrote(kind, await self._api.create(kind, manifest))

    async def try_create(self, kind: Kind[Any], manifest: Json) -> None:
        """A dry run: raises what `create` would, and stores nothing."""
        await self._api.create(kind, manifest, dry_run=True)

    async def patch(self, kind: Kind[T], obj: Object, patch: Json, *, unchanged: bool = True) -> T:
        """Merge-patch `obj`. Unless `unchanged` is off, a change since it was read is a conflict."""
        return await self._patch(kind, obj, patch, unchanged=unchanged)

    async def patch_status(self, kind: Kind[T], obj: Object, status: Json) -> T:
        return await self._patch(kind, obj, {"status": status}, unchanged=True, subresource="status")

    async def delete(self, kind: Kind[Any], obj: Object, *, unchanged: bool = False) -> None:
        """Deleting what is already gone, or replaced by a namesake, succeeds and does nothing."""
        with self._writing(kind, key_of(obj)):
            await self._api.delete(kind, obj, unchanged=unchanged)
        if informer := self._cache.informer(kind, obj.metadata.namespace):
            self._ledger.deleted(informer, obj)

    async def _patch(
        self, kind: Kind[T], obj: Object, patch: Json, *, unchanged: bool, subresource: str = ""
    ) -> T:
        guard = {"resourceVersion": obj.metadata.resource_version} if unchanged else {"uid": obj.metadata.uid}
        patch = {**patch, "metadata": {**patch.get("metadata", {}), **guard}}
        key = key_of(obj)
        with self._writing(kind, key):
            return self._wrote(kind, await self._api.patch(kind, *key, patch, subresource=subresource))

    @contextmanager
    def _writing(self, kind: Kind[Any], key: Request) -> Iterator[None]:
        self._on_write(kind, key)
        try:
            yield
        except BaseException as error:
            refused = isinstance(error, RequestError) and not error.outcome_unknown
            collided = isinstance(error, ApiError) and error.already_exists
            if (collided or not refused) and (informer := self._cache.informer(kind, key.namespace)):
                self._ledger.doubt(informer)
            raise

    def _wrote(self, kind: Kind[T], reply: T | Undecodable) -> T:
        if informer := self._cache.informer(kind, reply.metadata.namespace):
            self._ledger.wrote(informer, reply)
        return decoded(kind, reply)

    async def _select(
        self, kind: Kind[T], namespace: str, bucket: Hashable, selector: str | None = None
    ) -> list[T]:
        return [decoded(kind, obj) for obj in (await self._store(kind, namespace, selector)).select(bucket)]

    async def _store(self, kind: Kind[T], namespace: str, selector: str | None = None) -> store.Store[T]:
        """The cache's store, or a live copy of the part that the caller needs."""
        informer = self._cache.informer(kind, namespace)
        if informer is None:
            raise LookupError(f"no controller watches {kind.plural} in namespace {namespace}")
        if informer not in self._stale:
            return informer.store
        scope = (kind, namespace, selector)
        if scope not in self._live:
            items, version = await self._api.list(kind, namespace, selector)
            bucket = (
                store.by_label(namespace, selector.partition("=")[2])
                if selector
                else store.by_namespace(namespace)
            )
            # A quiet kind's informer reaches the list's version only with the next bookmark.
            agree = _versions(items) == _versions(informer.store.select(bucket))
            self._ledger.read_live(informer, 0 if agree else version)
            self._live[scope] = _as_store(kind, items)
        return self._live[scope]


def _versions(objects: Iterable[Object]) -> set[str]:
    return {obj.metadata.resource_version for obj in objects}


def _as_store(kind: Kind[T], items: Sequence[T | Undecodable]) -> store.Store[T]:
    result: store.Store[T] = store.Store(kind.index_label)
    for item in items:
        result.put(item)
    return result
