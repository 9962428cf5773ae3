"""A read-only client that returns whole objects of any kind."""

from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from typing import Generic, TypeVar

import msgspec

from controller_runtime.api import Api, list_all
from controller_runtime.credentials import Credentials
from controller_runtime.errors import ApiError, FatalError
from controller_runtime.nesting import cut_short
from controller_runtime.transport import Transport
from ray_api.meta import Json
from ray_operator.command.discovery import explained
from ray_operator.command.version import USER_AGENT

T = TypeVar("T")


def _whole(raw: bytes | msgspec.Raw) -> Json:
    """Decode an object to a dict, dropping parts that are too deep to decode. `plan` never needs those."""
    try:
        return msgspec.json.decode(raw, type=Json)
    except RecursionError:
        return msgspec.json.decode(cut_short(bytes(raw)), type=Json)


class _Converting(Generic[T]):
    def __init__(self, convert: Callable[[Json], T]) -> None:
        self._convert = convert

    def decode(self, raw: bytes | msgspec.Raw) -> T:
        return self._convert(_whole(raw))

    decode_cut = decode


class Reader:
    def __init__(self, credentials: Credentials) -> None:
        self.api = Api(Transport(credentials, user_agent=USER_AGENT, fence=refuse_writes))
        self.namespace = credentials.namespace
        """The namespace of the kubeconfig's context."""
        # Connections of their own, so that the others can go on refusing all but GET.
        self._dry_runs = Transport(credentials, user_agent=USER_AGENT)

    @classmethod
    @asynccontextmanager
    async def connect(cls, kubeconfig: str | None) -> AsyncIterator["Reader"]:
        """Connect to the API server. A request that fails inside the block raises FatalError."""
        credentials = Credentials(kubeconfig)
        await credentials.load()
        reader = cls(credentials)
        try:
            with explained(reader.api):
                yield reader
        finally:
            await reader.api.transport.close()
            await reader._dry_runs.close()

    async def get(self, path: str, query: dict[str, str] | None = None) -> Json | None:
        try:
            return _whole(await self.api.transport.request("GET", path, query=query))
        except ApiError as error:
            if error.not_found:
                return None
            raise

    async def dry_run(self, method: str, path: str, body: Json) -> Json:
        """Return what the API server would store for this POST or merge patch. It stores nothing."""
        reply = await self._dry_runs.request(
            method,
            path,
            query={"dryRun": "All", "fieldValidation": "Strict"},
            body=msgspec.json.encode(body),
            content_type="application/merge-patch+json" if method == "PATCH" else "application/json",
        )
        return _whole(reply)

    async def every(
        self, api_version: str, plural: str, namespaces: Sequence[str] = (), selector: str = ""
    ) -> list[Json]:
        """List the objects in these namespaces, or in all. A kind that is not served has none."""
        return await self.each(api_version, plural, lambda obj: obj, namespaces, selector)

    async def each(
        self,
        api_version: str,
        plural: str,
        convert: Callable[[Json], T],
        namespaces: Sequence[str] = (),
        selector: str = "",
    ) -> list[T]:
        """As `every`, but keep only what `convert` makes of each object, so that a large list fits."""
        root = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
        items: list[T] = []
        query = {"labelSelector": selector}
        for prefix in [f"{root}/namespaces/{namespace}" for namespace in namespaces] or [root]:
            try:
                found, _ = await list_all(
                    self.api.transport, f"{prefix}/{plural}", query, _Converting(convert)
                )
            except ApiError as error:
                if not error.not_found:
                    raise
            else:
                items += found
        return items


def refuse_writes() -> None:
    raise FatalError("plan tried to write to the cluster, and was stopped; please report this")
