"""An HTTP server that a peer cannot exhaust, and the health and metrics endpoints."""

import asyncio
import socket
import ssl
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, suppress

from aiohttp import web
from prometheus_client import generate_latest

from controller_runtime.errors import FatalError, first_of
from controller_runtime.metrics import REGISTRY
from controller_runtime.tasks import alongside

Routes = Mapping[str, Callable[[web.BaseRequest], Awaitable[web.Response]]]

MOST_CONNECTIONS = 128
"""For each port. One more closes the one that has gone longest without a new request."""
CONNECTION_SECONDS = 20.0
"""A connection is closed this long after it was opened, or after its latest request began."""
_SCRAPES_AT_ONCE = 4
_ACCEPT_PAUSE = 0.1


def health(problem: Callable[[], str | None]) -> Routes:
    """`/readyz` fails with the text of `problem` while there is one.

    `/healthz` always passes, because a restart cannot fix an API outage.
    """

    async def alive(request: web.BaseRequest) -> web.Response:
        return web.Response(text="ok")

    async def ready(request: web.BaseRequest) -> web.Response:
        text = problem()
        return web.Response(status=503, text=text) if text else await alive(request)

    return {"/healthz": alive, "/readyz": ready}


def metrics() -> Routes:
    scrapes = asyncio.Semaphore(_SCRAPES_AT_ONCE)

    async def scrape(request: web.BaseRequest) -> web.Response:
        # A large fleet's reply has megabytes, which stay in memory until the peer has read them.
        async with scrapes:
            headers = {"Content-Type": "text/plain; version=0.0.4"}
            response = web.Response(body=generate_latest(REGISTRY), headers=headers)
            with suppress(ConnectionError):
                await response.prepare(request)
                await response.write_eof()
        response.body = None
        return response

    return {"/metrics": scrape}


class _Connection(web.RequestHandler):
    def __init__(self, server: web.Server, deadline: asyncio.Timeout) -> None:
        loop = asyncio.get_running_loop()
        limits = {"max_headers": 48, "max_field_size": 4096, "read_bufsize": 2**16}
        super().__init__(server, loop=loop, access_log=None, auto_decompress=False, **limits)  # type: ignore[arg-type]
        self.deadline = deadline
        self.lost = asyncio.Event()

    def connection_lost(self, exc: BaseException | None) -> None:
        super().connection_lost(exc)
        self.lost.set()


class _Port:
    """Accepts its own connections, since aiohttp limits neither their number nor their time."""

    def __init__(self, routes: Routes, method: str, tls: ssl.SSLContext | None) -> None:
        self._routes = routes
        self._method = method
        self._tls = tls
        self._server = web.Server(self._answer, handler_cancellation=True)
        self._deadlines: set[asyncio.Timeout] = set()
        self._loop = asyncio.get_running_loop()

    async def run(self, listener: socket.socket) -> None:
        async with asyncio.TaskGroup() as tasks:
            while True:
                try:
                    peer, _ = await self._loop.sock_accept(listener)
                except OSError:
                    await asyncio.sleep(_ACCEPT_PAUSE)
                    continue
                # Refusing the newest instead would let idle connections fail the kubelet's probes.
                if len(self._deadlines) >= MOST_CONNECTIONS:
                    oldest = min(self._deadlines, key=lambda each: each.when() or 0)
                    self._move(oldest, 0)
                    self._deadlines.remove(oldest)
                tasks.create_task(self._serve(peer))
                await asyncio.sleep(0)  # Accepting does not suspend while peers are waiting.

    async def _serve(self, peer: socket.socket) -> None:
        with suppress(OSError):  # A timeout, a reset or a failed TLS handshake.
            async with asyncio.timeout(CONNECTION_SECONDS) as deadline:
                self._deadlines.add(deadline)
                transport, connection = None, _Connection(self._server, deadline)
                try:
                    transport, _ = await self._loop.connect_accepted_socket(
                        lambda: connection, peer, ssl=self._tls
                    )
                    await connection.lost.wait()
                finally:
                    self._deadlines.discard(deadline)
                    if transport:
                        transport.abort()  # Closing would wait for the peer to read.

    def _move(self, deadline: asyncio.Timeout, seconds: float) -> None:
        if deadline in self._deadlines and not deadline.expired():
            deadline.reschedule(self._loop.time() + seconds)

    async def _answer(self, request: web.BaseRequest) -> web.Response:
        assert isinstance(request.protocol, _Connection)
        self._move(request.protocol.deadline, CONNECTION_SECONDS)
        if request.path not in self._routes:
            raise web.HTTPNotFound
        if request.method != self._method:
            raise web.HTTPMethodNotAllowed(request.method, [self._method])
        return await self._routes[request.path](request)


@asynccontextmanager
async def serving(
    address: str, routes: Routes, *, method: str = "GET", tls: ssl.SSLContext | None = None
) -> AsyncIterator[None]:
    """Serve on `host:port`. An empty host means all interfaces; "0" or "" turns the server off."""
    if address in ("", "0"):
        yield
        return
    try:
        listener = _listen(address)
    except (OSError, ValueError, OverflowError) as error:
        what = " and ".join(routes)
        raise FatalError(f"cannot serve {what} on {address}: {error}; choose another host:port") from None
    with listener:
        try:
            async with alongside(_Port(routes, method, tls).run(listener)):
                yield
        except BaseExceptionGroup as group:
            raise first_of(group) from None


def _listen(address: str) -> socket.socket:
    host, _, port = address.rpartition(":")
    both = not host and socket.has_dualstack_ipv6()
    family = socket.AF_INET6 if both or ":" in host else socket.AF_INET
    listener = socket.create_server((host.strip("[]"), int(port)), family=family, dualstack_ipv6=both)
    listener.setblocking(False)
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
