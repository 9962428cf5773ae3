"""The Lease object behind leader election."""

import asyncio
from contextlib import aclosing
from typing import Protocol

import msgspec

from controller_runtime.errors import ApiError, RequestError
from controller_runtime.transport import Transport

_AFTER_END_SECONDS, _AFTER_FAILURE_SECONDS = 0.5, 30.0


class LeaseRecord(msgspec.Struct, frozen=True, rename="camel", omit_defaults=True):
    holder_identity: str | None = None
    lease_duration_seconds: int | None = None
    acquire_time: str | None = None
    renew_time: str | None = None
    lease_transitions: int | None = None


class Lease(msgspec.Struct, frozen=True):
    metadata: dict[str, object]
    spec: LeaseRecord = LeaseRecord()


class LeaseLock(Protocol):
    """Compare-and-swap storage for one lease record. Failed requests raise RequestError."""

    @property
    def name(self) -> str: ...

    async def read(self) -> Lease | None: ...

    async def write(self, record: LeaseRecord, previous: Lease | None) -> Lease:
        """Store `record` only if `previous` is still what is stored."""
        ...

    async def watch(self, changed: asyncio.Event) -> None:
        """Set `changed` whenever the record changes, until cancelled. It may miss some, and never fails."""
        ...


class ApiLeaseLock:
    """A LeaseLock on the API server. Give it its own transport, so renewals never queue behind reconciles."""

    def __init__(self, transport: Transport, namespace: str, name: str) -> None:
        self.name = name
        self._transport = transport
        self._collection = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"

    async def read(self) -> Lease | None:
        try:
            reply = await self._transport.request("GET", f"{self._collection}/{self.name}")
        except ApiError as error:
            if error.not_found:
                return None
            raise
        return msgspec.json.decode(reply, type=Lease)

    async def write(self, record: LeaseRecord, previous: Lease | None) -> Lease:
        if previous is None:
            method, path, lease = "POST", self._collection, Lease({"name": self.name}, record)
        else:
            method, path, lease = "PUT", f"{self._collection}/{self.name}", Lease(previous.metadata, record)
        reply = await self._transport.request(method, path, body=msgspec.json.encode(lease))
        return msgspec.json.decode(reply, type=Lease)

    async def watch(self, changed: asyncio.Event) -> None:
        query = {"watch": "true", "fieldSelector": f"metadata.name={self.name}"}
        while True:
            try:
                async with aclosing(self._transport.stream(self._collection, query)) as batches:
                    async for _ in batches:
                        changed.set()
                await asyncio.sleep(_AFTER_END_SECONDS)
            except RequestError:  # An older Role lacks the permission. Polling reports any other trouble.
                await asyncio.sleep(_AFTER_FAILURE_SECONDS)
