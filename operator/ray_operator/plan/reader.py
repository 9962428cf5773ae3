"""Reads whole objects of any kind from a cluster. It can only read."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

import msgspec

from controller_runtime.api import Api
from controller_runtime.credentials import Credentials
from controller_runtime.errors import ApiError, FatalError
from controller_runtime.transport import Transport
from ray_api.meta import Json
from ray_operator.command.discovery import explained
from ray_operator.command.version import USER_AGENT

_PAGE_SIZE = "500"


class Reader:
    def __init__(self, api: Api) -> None:
        self.api = api

    @classmethod
    @asynccontextmanager
    async def connect(cls, kubeconfig: str | None) -> AsyncIterator["Reader"]:
        """A request that fails inside the block ends it with a FatalError."""
        credentials = Credentials(kubeconfig)
        await credentials.load()
        api = Api(Transport(credentials, user_agent=USER_AGENT, fence=refuse_writes))
        try:
            with explained(api):
                yield cls(api)
        finally:
            await api.transport.close()

    async def get(self, path: str, query: dict[str, str] | None = None) -> Json | None:
        try:
            return msgspec.json.decode(await self.api.transport.request("GET", path, query=query), type=Json)
        except RecursionError:
            raise FatalError(
                f"an object at {path} is nested too deeply to be read; mend or delete it"
            ) from None
        except ApiError as error:
            if error.not_found:
                return None
            raise

    async def every(
        self, api_version: str, plural: str, namespaces: Sequence[str] = (), selector: str = ""
    ) -> list[Json]:
        """In these namespaces, or else in all. There are none of a kind that is not served."""
        root = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
        items: list[Json] = []
        for prefix in [f"{root}/namespaces/{namespace}" for namespace in namespaces] or [root]:
            query = {"limit": _PAGE_SIZE, "labelSelector": selector}
            while page := await self.get(f"{prefix}/{plural}", query):
                items += page.get("items") or ()
                if not page["metadata"].get("continue"):
                    break
                query["continue"] = page["metadata"]["continue"]
        return items


def refuse_writes() -> None:
    raise FatalError("plan tried to write to the cluster, and was stopped; please report this")
