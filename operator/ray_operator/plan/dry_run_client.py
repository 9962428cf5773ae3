"""A client whose writes stay in memory, so that a reconcile can run without changing anything."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, cast

import msgspec

from controller_runtime.api import decoded
from controller_runtime.client import Client
from controller_runtime.objects import Json, Kind, Object, Request, T, is_controlled_by, key_of
from controller_runtime.patches import apply_merge_patch


class DryRunClient(Client):
    """Reads show `source` with this client's writes on top. Without a source, the cluster is empty.

    It overrides every method of `Client`, and has no connection of its own. Every write succeeds.
    """

    def __init__(self, source: Client | None, existing: Iterable[tuple[Kind[Any], Object]] = ()) -> None:
        self._source = source
        # None stands for an object that was deleted.
        self._written = defaultdict[Kind[Any], dict[Request, Object | None]](dict)
        for kind, obj in existing:
            self.assume(kind, obj)

    def assume(self, kind: Kind[Any], obj: Object) -> None:
        """Makes later reads show this object."""
        self._written[kind][key_of(obj)] = obj

    async def get(self, kind: Kind[T], namespace: str, name: str, *, live: bool = False) -> T | None:
        key = Request(namespace, name)
        if key in self._written[kind] or self._source is None:
            return cast(T | None, self._written[kind].get(key))
        return await self._source.get(kind, namespace, name, live=live)

    async def owned(self, kind: Kind[T], owner: Object) -> list[T]:
        found = await self._source.owned(kind, owner) if self._source else []
        return self._with_writes(kind, found, lambda obj: is_controlled_by(obj, owner))

    async def labelled(self, kind: Kind[T], namespace: str, value: str) -> list[T]:
        found = await self._source.labelled(kind, namespace, value) if self._source else []
        return self._with_writes(
            kind, found, lambda obj: obj.metadata.labels.get(kind.index_label or "") == value
        )

    async def in_namespace(self, kind: Kind[T], namespace: str) -> list[T]:
        found = await self._source.in_namespace(kind, namespace) if self._source else []
        return self._with_writes(kind, found, lambda obj: True)

    def everywhere(self, kind: Kind[T]) -> Iterator[T]:
        found = list(self._source.everywhere(kind)) if self._source else []
        return iter(self._with_writes(kind, found, lambda obj: True))

    async def create(self, kind: Kind[T], manifest: Json) -> T:
        return self._store(kind, manifest)

    async def try_create(self, kind: Kind[Any], manifest: Json) -> None:
        return None

    async def patch(self, kind: Kind[T], obj: Object, patch: Json, *, unchanged: bool = True) -> T:
        current = self._written[kind].get(key_of(obj)) or obj
        return self._store(kind, apply_merge_patch(msgspec.json.decode(msgspec.json.encode(current)), patch))

    async def patch_status(self, kind: Kind[T], obj: Object, status: Json) -> T:
        return await self.patch(kind, obj, {"status": status})

    async def delete(self, kind: Kind[Any], obj: Object, *, unchanged: bool = False) -> None:
        self._written[kind][key_of(obj)] = None

    def _store(self, kind: Kind[T], data: Json) -> T:
        obj = decoded(kind, kind.decode(msgspec.json.encode(data)))
        self._written[kind][key_of(obj)] = obj
        return obj

    def _with_writes(self, kind: Kind[T], found: list[T], selects: Callable[[Object], bool]) -> list[T]:
        """Return the objects with this client's writes applied.

        A reconcile writes in only one namespace, so `selects` need not check the namespace.
        """
        written = [obj for obj in self._written[kind].values() if obj and selects(obj)]
        return [*(obj for obj in found if key_of(obj) not in self._written[kind]), *cast(list[T], written)]
