"""HTTP requests to the API server, with timeouts, server-requested retries and watch streams."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from typing import NamedTuple
from urllib.parse import urlsplit

import aiohttp
import msgspec

from controller_runtime import metrics, tracing
from controller_runtime.bodies import MIB, buffer, read_up_to
from controller_runtime.credentials import Credentials
from controller_runtime.errors import ApiError, TooLargeError, TransportError
from controller_runtime.fairness import FairLimit
from controller_runtime.limits import RateLimit

_MAX_RETRIES = 10
_REQUEST_TIMEOUT = 30.0
_LONGEST_RETRY_AFTER = 60.0
LARGEST_REPLY = 32 * MIB
"""Also of one event of a watch. The API server takes no object over 3 MiB."""
_BUSY_REQUESTS = 4
# Events and access reviews change nothing that a leader acts on, so any replica may send them.
_UNFENCED = ("/apis/events.k8s.io/", "/apis/authorization.k8s.io/")
# aiohttp cannot ping the server. A watch gets a bookmark or ends within a minute, so a longer silence means
# that the connection is dead.
WATCH_IDLE_SECONDS = 70.0
_READ_BUFFER = 2**16
_NO_TIMEOUT = aiohttp.ClientTimeout()  # The caller sets one for the whole request.
# A refusal can quote a whole object, and is kept in memory and logged at every retry.
_LONGEST_MESSAGE = 4096


class Reply(NamedTuple):
    status: int
    body: bytes
    retry_after: float | None = None


class _Cause(msgspec.Struct):
    reason: str = ""


class _Details(msgspec.Struct):
    causes: list[_Cause] | None = None


class _Status(msgspec.Struct):
    code: int = 500
    reason: str = ""
    message: str = ""
    details: _Details | None = None


def api_error(body: bytes | msgspec.Raw, status: int | None = None) -> ApiError:
    """Return the ApiError for a Status object, or for a proxy's plain-text reply."""
    try:
        decoded = msgspec.json.decode(body, type=_Status)
    except (msgspec.DecodeError, RecursionError):
        decoded = _Status(message=bytes(body)[:200].decode(errors="replace").strip())
    code = status or decoded.code
    cause = decoded.details.causes[0].reason if decoded.details and decoded.details.causes else ""
    message = decoded.message[:_LONGEST_MESSAGE] or f"the API server answered {code}"
    return ApiError(code, decoded.reason, message, cause=cause)


async def _read(response: aiohttp.ClientResponse) -> bytes:
    with buffer() as received:
        if not await read_up_to(LARGEST_REPLY, response.content, received):
            raise TooLargeError(f"{response.url.path}: the reply is larger than {LARGEST_REPLY // MIB} MiB")
        return bytes(received)


class Transport:
    """A connection pool. `fence` is called just before each write is sent, and can raise to prevent it."""

    def __init__(
        self,
        credentials: Credentials,
        *,
        user_agent: str,
        max_in_flight: int = 32,
        rate: RateLimit | None = None,
        fence: Callable[[], None] = lambda: None,
    ) -> None:
        self._credentials = credentials
        self._session = credentials.open_pool()
        self._headers = {
            "User-Agent": user_agent,
            "Accept": "application/json",
            "Accept-Encoding": "identity",
        }
        self._in_flight = FairLimit(max_in_flight)
        self._rate = rate
        self._fence = fence
        self.server = credentials.server
        self._host = urlsplit(self.server).netloc

    @property
    def is_busy(self) -> bool:
        return self._in_flight.in_use >= _BUSY_REQUESTS

    async def close(self) -> None:
        await self._session.close()

    async def request(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str] | None = None,
        body: bytes | None = None,
        content_type: str = "application/json",
        timeout: float = _REQUEST_TIMEOUT,
    ) -> bytes:
        """Send a request and return the body of a successful reply.

        It retries only when the server asks it to. The work queue handles all other retries.
        """
        headers = {"Content-Type": content_type} if body is not None else {}
        reloaded = failed = False
        for retries_left in reversed(range(_MAX_RETRIES + 1)):
            async with self._in_flight.share(_namespace_in(path)):
                if self._rate:
                    await self._rate.wait()
                reply = await self.send(
                    method, path, query=query, body=body, headers=headers, timeout=timeout
                )
            if reply.status < 300:
                if not reply.body.startswith(b"{"):
                    raise TransportError(f"{method} {path}: the reply is not JSON; is this an API server?")
                return reply.body
            if reply.status == 401 and not reloaded:
                reloaded = True
                await self._credentials.authorization(reload=True)
            elif reply.retry_after is not None and retries_left:
                failed = failed or reply.status >= 500
                await asyncio.sleep(reply.retry_after)
            else:
                break
        error = api_error(reply.body, reply.status)
        error.after_failed_attempt = failed
        raise error

    async def send(
        self,
        method: str,
        path: str,
        *,
        query: Mapping[str, str] | None = None,
        body: bytes | None = None,
        headers: Mapping[str, str],
        timeout: float,
        read: Callable[[aiohttp.ClientResponse], Awaitable[bytes]] = _read,
    ) -> Reply:
        """Send a request once, bypassing the rate and concurrency limits, and return the reply even if it
        failed.

        Use this for calls that the API server only proxies, and pass a `read` with limits of their own.
        """
        with tracing.client_span(method, path) as span:
            try:
                async with asyncio.timeout(timeout):
                    async with await self._open(method, path, query, body, headers) as response:
                        reply = Reply(response.status, await read(response), _retry_after(response))
            except (aiohttp.ClientError, OSError) as error:
                metrics.count_request("<error>", method, self._host)
                raise TransportError(f"{method} {path}: {describe(error)}") from error
            span.set_http_status(reply.status)
        metrics.count_request(str(reply.status), method, self._host)
        return reply

    async def stream(self, path: str, query: Mapping[str, str]) -> AsyncGenerator[list[bytes], None]:
        """Yield the complete lines of a watch in batches as they arrive. A truncated line is dropped."""
        try:
            async with asyncio.timeout(_REQUEST_TIMEOUT):
                response = await self._open("GET", path, query, None, {}, idle=WATCH_IDLE_SECONDS)
            async with response:
                metrics.count_request(str(response.status), "GET", self._host)
                if response.status != 200:
                    raise await self._refused(response)
                with buffer() as pending:
                    while chunk := await response.content.readany():
                        pending += chunk
                        if b"\n" in chunk:
                            *lines, rest = bytes(pending).split(b"\n")
                            pending[:] = rest
                            yield lines
                        elif len(pending) > LARGEST_REPLY:
                            raise TooLargeError(f"watch {path}: an event has no end")
        except (aiohttp.ClientError, OSError) as error:
            raise TransportError(f"watch {path}: {describe(error)}") from error

    async def _refused(self, response: aiohttp.ClientResponse) -> ApiError:
        async with asyncio.timeout(_REQUEST_TIMEOUT):
            error = api_error(await _read(response), response.status)
        if error.status == 401:
            await self._credentials.authorization(reload=True)
        await asyncio.sleep(_retry_after(response) or 0)
        return error

    async def _open(
        self,
        method: str,
        path: str,
        query: Mapping[str, str] | None,
        body: bytes | None,
        headers: Mapping[str, str],
        *,
        idle: float | None = None,
    ) -> aiohttp.ClientResponse:
        all_headers = {**self._headers, **headers}
        if authorization := await self._credentials.authorization():
            all_headers["Authorization"] = authorization
        if method != "GET" and not path.startswith(_UNFENCED):
            self._fence()
        configuration = self._credentials.configuration
        return await self._session.request(
            method,
            self.server + path,
            params=query,
            data=body,
            headers=all_headers,
            allow_redirects=False,
            proxy=configuration.proxy,
            server_hostname=configuration.tls_server_name,
            timeout=aiohttp.ClientTimeout(sock_read=idle) if idle else _NO_TIMEOUT,
            read_bufsize=_READ_BUFFER,
        )


def describe(error: BaseException) -> str:
    """Return a description of a network error. Timeouts have no message, so this supplies one."""
    if isinstance(error, aiohttp.ServerDisconnectedError):
        return "the server closed the connection"  # Its own text repeats what the server had sent.
    return "no answer in time" if isinstance(error, TimeoutError) else str(error) or type(error).__name__


def _namespace_in(path: str) -> str:
    return path.partition("/namespaces/")[2].partition("/")[0]


def _retry_after(response: aiohttp.ClientResponse) -> float | None:
    if response.status != 429 and response.status < 500:
        return None
    value = response.headers.get("Retry-After", "")
    return min(float(value), _LONGEST_RETRY_AFTER) if value.isdecimal() else None
