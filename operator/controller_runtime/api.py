"""Typed, uncached calls to the API server."""

import asyncio
import re
from collections.abc import Mapping
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import msgspec

from controller_runtime.errors import ApiError, DecodeError, TooLargeError
from controller_runtime.nesting import cut_short
from controller_runtime.objects import Json, Kind, Object, T, Undecodable, can_name_an_object
from controller_runtime.transport import Transport

_PAGE_SIZE = 500
_LIST_TIMEOUT = 60.0
_LIST_RESTARTS = 3
_MERGE_PATCH = "application/merge-patch+json"


Item_co = TypeVar("Item_co", covariant=True)


class Decoder(Protocol[Item_co]):
    def decode(self, raw: msgspec.Raw) -> Item_co: ...

    def decode_cut(self, raw: msgspec.Raw) -> Item_co:
        """Decode an item from a page that `cut_short` has truncated."""
        ...


class _PageMetadata(msgspec.Struct, rename="camel"):
    resource_version: str
    next_page: str = msgspec.field(name="continue", default="")


class _Page(msgspec.Struct):
    metadata: _PageMetadata
    items: list[msgspec.Raw] | None = None


class _Served(msgspec.Struct):
    name: str


class _Discovery(msgspec.Struct):
    resources: list[_Served] = []


class Listing(NamedTuple, Generic[T]):
    items: list[T | Undecodable]
    version: int


def decoded(kind: Kind[T], obj: T | Undecodable) -> T:
    if isinstance(obj, Undecodable):
        raise DecodeError(kind, obj)
    return obj


class Api:
    """A typed client for the API server.

    Failed requests raise RequestError. There is no PUT, because it would erase the fields that our types do
    not model.
    """

    def __init__(self, transport: Transport) -> None:
        self.transport = transport

    async def served(self, api_version: str) -> set[str]:
        """Return the plural names of the resources that the server offers in an API group version."""
        try:
            reply = await self.transport.request("GET", f"/apis/{api_version}")
        except ApiError as error:
            if error.not_found:
                return set()
            raise
        return {resource.name for resource in msgspec.json.decode(reply, type=_Discovery).resources}

    async def get(self, kind: Kind[T], namespace: str, name: str) -> T | Undecodable | None:
        if not can_name_an_object(name):
            return None
        try:
            return kind.decode(await self.transport.request("GET", kind.path(namespace, name)))
        except ApiError as error:
            if error.not_found:
                return None
            raise

    async def list(
        self, kind: Kind[T], namespace: str | None, selector: str | None = None, *, name: str | None = None
    ) -> Listing[T]:
        query = {}
        if selectors := ",".join(filter(None, (kind.selector, selector))):
            query["labelSelector"] = selectors
        if name is not None:
            query["fieldSelector"] = "metadata.name=" + re.sub(r"[\\,=]", r"\\\g<0>", name)
        return Listing(*await list_all(self.transport, kind.path(namespace), query, kind))

    async def create(self, kind: Kind[T], manifest: Json, *, dry_run: bool = False) -> T | Undecodable:
        reply = await self.transport.request(
            "POST",
            kind.path(manifest["metadata"]["namespace"]),
            query={"dryRun": "All"} if dry_run else None,
            body=msgspec.json.encode(manifest),
        )
        return kind.decode(reply)

    async def patch(
        self, kind: Kind[T], namespace: str, name: str, patch: Json, *, subresource: str = ""
    ) -> T | Undecodable:
        """Apply a JSON merge patch."""
        path = kind.path(namespace, name) + (f"/{subresource}" if subresource else "")
        body = msgspec.json.encode(patch)
        return kind.decode(await self.transport.request("PATCH", path, body=body, content_type=_MERGE_PATCH))

    async def delete(self, kind: Kind[Any], obj: Object, *, unchanged: bool = False) -> None:
        """Delete the object by UID, so that a newer object with the same name is never deleted.

        With `unchanged`, delete it only if it has not changed since it was read.
        """
        metadata = obj.metadata
        preconditions = {"uid": metadata.uid}
        if unchanged:
            preconditions["resourceVersion"] = metadata.resource_version
        body = msgspec.json.encode({"preconditions": preconditions, "propagationPolicy": "Background"})
        try:
            await self.transport.request("DELETE", kind.path(metadata.namespace, metadata.name), body=body)
        except ApiError as error:
            if not (error.not_found or (error.conflict and not unchanged)):
                raise


async def list_all(
    transport: Transport, path: str, query: Mapping[str, str], decoder: Decoder[Item_co]
) -> tuple[list[Item_co], int]:
    """Return the items and the resourceVersion of a consistent, current list.

    The list restarts if a continue token expires.
    """
    # Send no resourceVersion, because even "0" allows a stale reply.
    first = {"limit": str(_PAGE_SIZE), **query}
    for _ in range(_LIST_RESTARTS):
        try:
            return await _pages(transport, path, first, decoder)
        except ApiError as error:
            if not error.expired:
                raise
    return await _pages(transport, path, first, decoder)


async def _pages(
    transport: Transport, path: str, query: Mapping[str, str], decoder: Decoder[Item_co]
) -> tuple[list[Item_co], int]:
    items: list[Item_co] = []
    while True:
        try:
            reply = await transport.request("GET", path, query=query, timeout=_LIST_TIMEOUT)
        except TooLargeError:
            # Anyone who may create objects can make a page of 500 take a gigabyte.
            if query["limit"] == "1":
                raise
            query = {**query, "limit": str(max(int(query["limit"]) // 4, 1))}
            continue
        try:
            page, decode = msgspec.json.decode(reply, type=_Page), decoder.decode
        except RecursionError:
            page, decode = msgspec.json.decode(cut_short(reply), type=_Page), decoder.decode_cut
        items.extend(map(decode, page.items or ()))
        if not page.metadata.next_page:
            return items, int(page.metadata.resource_version)
        query = {**query, "continue": page.metadata.next_page}
        del page, reply  # Free these megabytes before fetching the next page.
        await asyncio.sleep(0)
