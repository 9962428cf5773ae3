"""HTTP requests to Ray's Pods: straight to their addresses, or through the API server's proxy."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial

import aiohttp
from aiohttp.connector import Connection
from yarl import URL

from controller_runtime import tracing
from controller_runtime.errors import TransportError
from controller_runtime.fairness import FairLimit
from controller_runtime.transport import Reply, Transport, describe
from ray_operator.kube.kinds import POD
from ray_operator.kube.views import Pod
from ray_operator.rayclient.errors import RayError, summarize
from ray_operator.rayclient.limits import LARGE_REPLIES_AT_ONCE, Connections, read_reply
from ray_operator.resources.pods.probes import SERVE_HEALTH_PATH

_READ_SECONDS, _RELAYED_SECONDS = 5.0, 10.0


@dataclass(frozen=True, slots=True)
class PodEndpoint:
    pod: Pod
    port: int
    tls: bool = False
    token: str = field(default="", repr=False)
    session: aiohttp.ClientSession | None = field(default=None, repr=False)
    """Holds an open connection. Without it, each request has a connection of its own."""


class RayHttp:
    """`relay` sends requests through the API server. `fence` runs before each write, and may raise."""

    def __init__(self, *, relay: Transport | None, fence: Callable[[], None], open_files: int) -> None:
        self.relay = relay
        self._fence = fence
        self._large_replies = FairLimit(LARGE_REPLIES_AT_ONCE)
        self._most = Connections.within(open_files)
        self._calls = FairLimit(self._most.calling)
        self._kept_connections = 0

    @asynccontextmanager
    async def keeping_connection(self, dashboard: PodEndpoint) -> AsyncIterator[PodEndpoint]:
        """Yields an endpoint whose requests share one connection, until the block ends.

        Use it only to read: a request is repeated if the connection turns out to be closed. Never use it for
        a Serve proxy, which counts an idle connection as a client.
        """
        if self.relay or self._kept_connections >= self._most.kept:
            yield dashboard
            return
        self._kept_connections += 1
        try:
            async with _new_session() as session:
                yield replace(dashboard, session=session)
        finally:
            self._kept_connections -= 1

    async def request(
        self,
        endpoint: PodEndpoint,
        method: str,
        path: str,
        *,
        query: Mapping[str, str] | None = None,
        body: bytes | None = None,
        timeout: float = _READ_SECONDS,
    ) -> bytes:
        """Returns the body of a 200 reply, and raises RayError for anything else. `path` is URL-encoded.

        `timeout` counts from the call's turn, so that a wait behind hung Pods does not blame a healthy one.
        """
        async with self._calls.share(endpoint.pod.metadata.namespace):
            return await self._send(endpoint, method, path, query=query, body=body, timeout=timeout)

    async def _send(
        self,
        endpoint: PodEndpoint,
        method: str,
        path: str,
        *,
        query: Mapping[str, str] | None,
        body: bytes | None,
        timeout: float,
    ) -> bytes:
        headers = {"Content-Type": "application/json"} if body is not None else {}
        if endpoint.token:
            # The API server's proxy consumes the standard Authorization header.
            headers["X-Ray-Authorization"] = f"Bearer {endpoint.token}"
        if method != "GET":
            self._fence()
        read = partial(read_reply, self._large_replies.share(endpoint.pod.metadata.namespace))
        with tracing.client_span(method, path, name=f"Ray {method} {path}") as span:
            span.set({"k8s.pod.name": endpoint.pod.name})
            if path == SERVE_HEALTH_PATH:
                span.expect_failure()  # A new cluster's proxy fails it until Serve has started.
            try:
                if self.relay:
                    relayed, timeout = _proxy_path(endpoint, path), max(timeout, _RELAYED_SECONDS)
                    reply = await self.relay.send(
                        method, relayed, query=query, body=body, headers=headers, timeout=timeout, read=read
                    )
                else:
                    async with asyncio.timeout(timeout):
                        url = _url(endpoint, path).with_query(query)
                        reply = await _direct(endpoint.session, method, url, body, headers, read)
            except aiohttp.ClientResponseError as error:
                raise RayError(
                    "its answer is not HTTP", quote=summarize(error.message), transient=True
                ) from None
            except (aiohttp.ClientError, OSError, TransportError, ValueError) as error:
                raise RayError(describe(error), transient=not isinstance(error, TimeoutError)) from None
            span.set_http_status(reply.status)
        if reply.status != 200:
            said = summarize(reply.body[:100_000].decode(errors="replace"))
            raise RayError(f"HTTP {reply.status}", reply.status, quote=said, transient=reply.status >= 500)
        return reply.body


def _proxy_path(endpoint: PodEndpoint, path: str) -> str:
    target = f"{'https:' if endpoint.tls else ''}{endpoint.pod.name}:{endpoint.port}"
    return f"{POD.path(endpoint.pod.metadata.namespace)}/{target}/proxy{path}"


def _url(endpoint: PodEndpoint, path: str) -> URL:
    scheme = "https" if endpoint.tls else "http"
    origin = URL.build(scheme=scheme, host=endpoint.pod.status.pod_ip, port=endpoint.port)
    return origin.with_path(path, encoded=True)


class _Response(aiohttp.ClientResponse):
    """Reads its connection only until `stop_reading`. aiohttp would keep all that an idle one is sent."""

    async def start(self, connection: Connection) -> aiohttp.ClientResponse:
        assert connection.transport is not None
        self.stop_reading = connection.transport.pause_reading
        connection.transport.resume_reading()
        return await super().start(connection)


def _new_session() -> aiohttp.ClientSession:
    return aiohttp.ClientSession(
        trust_env=False,
        timeout=aiohttp.ClientTimeout(),
        cookie_jar=aiohttp.DummyCookieJar(),
        response_class=_Response,
        read_bufsize=2**16,
        max_headers=48,
    )


async def _direct(
    kept: aiohttp.ClientSession | None,
    method: str,
    url: URL,
    body: bytes | None,
    headers: Mapping[str, str],
    read: Callable[[aiohttp.ClientResponse], Awaitable[bytes]],
) -> Reply:
    # Like the kubelet's probes it checks no certificate, since none names a Pod's address.
    async with (
        nullcontext(kept) if kept else _new_session() as session,
        session.request(
            method, url, data=body, headers=headers, allow_redirects=False, ssl=False
        ) as response,
    ):
        reply = Reply(response.status, await read(response))
        if kept:
            assert isinstance(response, _Response)
            with suppress(RuntimeError):  # The connection is already closed.
                response.stop_reading()
        return reply
