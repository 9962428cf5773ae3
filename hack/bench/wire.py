"""A minimal client for the API server. It shares no code with the operator that it measures."""

import asyncio
import base64
import json
import ssl
from collections.abc import Awaitable, Callable, Iterable
from pathlib import Path
from typing import Any, Generic, Self, TypeVar

import aiohttp
import msgspec

Json = dict[str, Any]

NAMESPACE = "default"
PODS = f"/api/v1/namespaces/{NAMESPACE}/pods"
SERVICES = f"/api/v1/namespaces/{NAMESPACE}/services"
SECRETS = f"/api/v1/namespaces/{NAMESPACE}/secrets"
JOBS = f"/apis/batch/v1/namespaces/{NAMESPACE}/jobs"
LEASES = f"/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases"
SLICES = f"/apis/discovery.k8s.io/v1/namespaces/{NAMESPACE}/endpointslices"
RAY_CLUSTERS = f"/apis/ray.io/v1/namespaces/{NAMESPACE}/rayclusters"
RAY_JOBS = f"/apis/ray.io/v1/namespaces/{NAMESPACE}/rayjobs"
RAY_SERVICES = f"/apis/ray.io/v1/namespaces/{NAMESPACE}/rayservices"


class Metadata(msgspec.Struct, rename="camel", gc=False):
    name: str = ""
    uid: str = ""
    resource_version: str = ""
    labels: dict[str, str] = {}
    next_page: str = msgspec.field(name="continue", default="")


class Resource(msgspec.Struct, gc=False):
    metadata: Metadata


class _Page(Resource):
    items: list[msgspec.Raw]


class _Event(msgspec.Struct, gc=False):
    type: str
    object: msgspec.Raw


R = TypeVar("R", bound=Resource)
T = TypeVar("T")


class RefusedError(Exception):
    def __init__(self, request: str, status: int, reply: bytes) -> None:
        super().__init__(f"{request} answered {status}: {reply[:500].decode(errors='replace')}")
        self.status = status


class Api:
    """A client for a kubeconfig from `hack.controlplane`. Use it as a context manager."""

    def __init__(self, kubeconfig: Path) -> None:
        config = json.loads(kubeconfig.read_text())
        cluster = config["clusters"][0]["cluster"]
        authority = base64.b64decode(cluster["certificate-authority-data"]).decode()
        self.session = aiohttp.ClientSession(
            cluster["server"],
            connector=aiohttp.TCPConnector(ssl=ssl.create_default_context(cadata=authority)),
            headers={
                "Authorization": f"Bearer {config['users'][0]['user']['token']}",
                "Accept-Encoding": "identity",
            },
            timeout=aiohttp.ClientTimeout(total=300),
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.session.close()

    async def call(self, method: str, path: str, body: Json | bytes | None = None, **query: str) -> bytes:
        """Send a request and return the reply's body. A PATCH is sent as a merge patch."""
        data = msgspec.json.encode(body) if isinstance(body, dict) else body
        headers = {"Content-Type": f"application/{'merge-patch+json' if method == 'PATCH' else 'json'}"}
        async with self.session.request(method, path, data=data, params=query, headers=headers) as response:
            reply = await response.read()
        if not response.ok:
            raise RefusedError(f"{method} {path}", response.status, reply)
        return reply


class Mirror(Generic[R]):
    """A local copy of the objects at a path, by name. It calls `on_change(old, new)` after each change."""

    def __init__(
        self,
        api: Api,
        path: str,
        view: type[R],
        on_change: Callable[[R | None, R | None], None] = lambda old, new: None,
    ) -> None:
        self.objects: dict[str, R] = {}
        self.synced = asyncio.Event()
        self._api = api
        self._path = path
        self._decode = msgspec.json.Decoder(view).decode
        self._on_change = on_change

    async def run(self) -> None:
        while True:
            version: str | None = await self._list()
            self.synced.set()
            while version:
                version = await self._watch(version)

    async def _list(self) -> str:
        vanished, query = set(self.objects), {"limit": "500"}
        while True:
            page = msgspec.json.decode(await self._api.call("GET", self._path, None, **query), type=_Page)
            for obj in map(self._decode, page.items):
                vanished.discard(obj.metadata.name)
                self._put(obj)
            if not page.metadata.next_page:
                break
            query["continue"] = page.metadata.next_page
        for name in vanished:
            self._on_change(self.objects.pop(name), None)
        return page.metadata.resource_version

    async def _watch(self, version: str) -> str | None:
        """Watch for changes. Return the resourceVersion to resume from, or None if it has expired."""
        query = {"watch": "true", "resourceVersion": version, "timeoutSeconds": "240"}
        decode_event = msgspec.json.Decoder(_Event).decode
        async with self._api.session.get(self._path, params=query, raise_for_status=True) as response:
            rest = b""
            async for chunk in response.content.iter_any():
                *lines, rest = (rest + chunk).split(b"\n")
                for event in map(decode_event, lines):
                    if event.type == "ERROR":
                        return None
                    obj = self._decode(event.object)
                    version = obj.metadata.resource_version
                    if event.type == "DELETED":
                        self._on_change(self.objects.pop(obj.metadata.name, None), None)
                    else:
                        self._put(obj)
        return version

    def _put(self, obj: R) -> None:
        old = self.objects.get(obj.metadata.name)
        self.objects[obj.metadata.name] = obj
        self._on_change(old, obj)


async def for_each(items: Iterable[T], action: Callable[[T], Awaitable[object]], *, at_once: int = 8) -> None:
    remaining = iter(items)

    async def work() -> None:
        for item in remaining:
            await action(item)

    async with asyncio.TaskGroup() as tasks:
        for _ in range(at_once):
            tasks.create_task(work())
