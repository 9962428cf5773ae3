"""A proxy in front of a real API server that misbehaves on request, for synchronous tests.

    operator = make_operator(kubeconfig=proxy.kubeconfig).start()
    proxy.when("create", "pods", times=1).lose_reply()
    with proxy.when("watch", "pods").hold():  # the cache lags until the block ends
        ...
    assert len(proxy.calls("create", "pods")) == 3

`when(verb, resource, name, where=, times=, skip=)` picks calls, and `calls(verb, resource, name, where=)`
lists those seen so far (see `Call`). Every part is optional. `verb` is get, list, watch, create, update,
patch, delete, or write (any change but to Leases and Events); `resource` is a plural, which covers its
subresources, or one such as "rayclusters/status"; `where` takes a `Call`. The first `skip` matches pass.

Give `when` one of the actions of `Rule`. The first rule that matches a call takes it. A rule lasts until
`release()` or the end of its `with` block; its `calls` are those that it took.
`cut_watches`, `expire_watches` and `silence_watches` act once, on the watches open at that moment.

To crash a client after its third write: `proxy.when("write", skip=2, times=1).after(operator.kill)`.
"""

import asyncio
import contextlib
import json
import ssl
import threading
import time

import aiohttp
from aiohttp import web

from hack.controlplane import write_kubeconfig
from tests.support.calls import Call

_FORWARDED = ("Accept", "Authorization", "Content-Type", "User-Agent")
_REASONS = {401: "Unauthorized", 403: "Forbidden", 409: "Conflict", 410: "Expired", 429: "TooManyRequests"}


def _status(code, message):
    reason = _REASONS.get(code, "InternalError")
    return {"kind": "Status", "status": "Failure", "code": code, "reason": reason, "message": message}


class _Dropped(Exception):
    """The client's connection is to be cut without an answer."""


class Rule:
    """Each action puts the rule in force and returns it."""

    def __init__(self, proxy, selector, times, skip):
        self.calls = []
        self._proxy, self._selector, self._times, self._skip = proxy, selector, times, skip
        self._released = asyncio.Event()
        self._act = self._pace = None

    def refuse(self, status, *, retry_after=None, message="refused by the proxy"):
        """Answer with a failure. The API server never sees the call."""

        async def act(call, forward):
            headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
            return web.json_response(_status(status, message), status=status, headers=headers)

        return self._start(act)

    def reset(self):
        """Drop the connection. The API server never sees the call."""

        async def act(call, forward):
            raise _Dropped

        return self._start(act)

    def delay(self, seconds):
        """Pass the call on that much later. On a watch, even an open one, every event lags that much."""
        return self._slow(lambda since: self._wait(since + seconds - time.monotonic()))

    def hold(self):
        """Pass the call on at `release`, even if its sender has died. On a watch, events wait until then."""
        return self._slow(lambda since: self._wait(None))

    def hold_reply(self):
        """Apply the call now, and answer at `release`."""

        async def act(call, forward):
            response = await forward()
            await self._wait(None)
            return response

        return self._start(act)

    def lose_reply(self):
        """Apply the call, then drop the connection. aiohttp may resend a GET, PUT or DELETE once."""
        return self.after(lambda: None)

    def after(self, hook):
        """Apply the call, run `hook()` (it may block), and lose the reply."""

        async def act(call, forward):
            await forward()
            await asyncio.to_thread(hook)
            raise _Dropped

        return self._start(act)

    def deliver_late(self):
        """Answer 504 now, and apply the call at `release` all the same."""

        async def apply_on_release(forward):
            await self._wait(None)
            await forward()

        async def act(call, forward):
            self._proxy._spawn(apply_on_release(forward))
            return web.json_response(_status(504, "timed out in the proxy"), status=504)

        return self._start(act)

    def before(self, hook):
        """Run `hook(call)`, which may block or edit `call.query`, then pass the call on."""

        async def act(call, forward):
            await asyncio.to_thread(hook, call)
            return await forward()

        return self._start(act)

    def release(self):
        with contextlib.suppress(ValueError):
            self._proxy._rules.remove(self)
        self._proxy._loop.call_soon_threadsafe(self._released.set)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.release()

    def _slow(self, pace):
        async def act(call, forward):
            if call.verb != "watch":
                await pace(call.received)
            return await forward()

        self._pace = pace
        return self._start(act)

    def _start(self, act):
        self._act = act
        self._proxy._rules.append(self)
        return self

    def _takes(self, call):
        if len(self.calls) == self._times or not call.matches(*self._selector):
            return False
        if self._skip:
            self._skip -= 1
            return False
        self.calls.append(call)
        return True

    async def _wait(self, seconds):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._released.wait()


class _Stream:
    """An open watch. `ending` is a future for the coroutine function that ends it early."""

    def __init__(self, call, request):
        self.call, self.request = call, request
        self.response = web.StreamResponse(headers={"Content-Type": "application/json"})
        self.ending = asyncio.get_running_loop().create_future()
        self.cut_next_line = False


class Proxy:
    """A context manager. `kubeconfig` leads through it with `token`, by default the operator's."""

    def __init__(self, plane, kubeconfig, *, token=None):
        self.kubeconfig = kubeconfig
        self._plane = plane
        self._token = token or plane.operator_token
        self._calls, self._rules, self._streams, self._tasks, self._errors = [], [], [], set(), []
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, name="proxy", daemon=True)

    def __enter__(self):
        self._thread.start()
        self._run(self._open())
        write_kubeconfig(
            self.kubeconfig, server=self.url, certificate=self._plane.certificate, token=self._token
        )
        return self

    def __exit__(self, *_):
        self._run(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        if self._errors:
            raise self._errors[0]

    def when(self, verb=None, resource=None, name=None, *, where=None, times=None, skip=0):
        return Rule(self, (verb, resource, name, where), times, skip)

    def calls(self, verb=None, resource=None, name=None, *, where=None):
        return [call for call in list(self._calls) if call.matches(verb, resource, name, where)]

    def writes_and_events(self):
        return self.calls(where=lambda call: call.write or call.resource == "events")

    def open_watches(self, resource=None):
        return [stream.call for stream in self._open_streams(resource)]

    def set_token(self, token):
        """Change the kubeconfig in one step: hooks run in threads, and the client may be reading it."""
        config = json.loads(self.kubeconfig.read_text())
        config["users"][0]["user"]["token"] = token
        draft = self.kubeconfig.with_suffix(f".{threading.get_ident()}")
        draft.write_text(json.dumps(config))
        draft.replace(self.kubeconfig)

    def cut_watches(self, resource=None, *, mid_line=False):
        """Drop their connections: now, or with `mid_line` halfway through the next event."""

        async def cut(stream):
            raise _Dropped

        if not mid_line:
            self._run(self._end_watches(resource, cut))
            return
        for stream in self._open_streams(resource):
            stream.cut_next_line = True

    def expire_watches(self, resource=None):
        """End them with a 410 event. Events that a rule was holding back are lost."""

        async def expire(stream):
            event = {"type": "ERROR", "object": _status(410, "too old resource version")}
            await stream.response.write(json.dumps(event).encode() + b"\n")

        self._run(self._end_watches(resource, expire))

    def silence_watches(self, resource=None):
        """Keep their connections open, and never send on them again."""
        self._run(self._end_watches(resource, lambda stream: asyncio.Event().wait()))

    def _open_streams(self, resource):
        return [s for s in list(self._streams) if s.call.matches(resource=resource) and not s.ending.done()]

    async def _end_watches(self, resource, ending):
        for stream in self._open_streams(resource):
            stream.ending.set_result(ending)

    def _run(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    def _spawn(self, coroutine):
        task = asyncio.create_task(coroutine)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _open(self):
        trust = ssl.create_default_context(cafile=self._plane.certificate)
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, ssl=trust),
            timeout=aiohttp.ClientTimeout(),
            skip_auto_headers=("Accept-Encoding", "Content-Type"),
        )
        identity = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        identity.load_cert_chain(self._plane.certificate, self._plane.key)
        server = web.Server(self._handle, handler_cancellation=True, access_log=None)
        self._runner = web.ServerRunner(server, shutdown_timeout=0.01)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=identity).start()
        self.url = f"https://127.0.0.1:{self._runner.addresses[0][1]}"

    async def _close(self):
        for connection in self._runner.server.connections:
            if connection.transport:
                connection.transport.abort()
        await self._runner.cleanup()
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        await asyncio.gather(*others, return_exceptions=True)
        await self._session.close()

    async def _handle(self, request):
        headers = {name: request.headers[name] for name in _FORWARDED if name in request.headers}
        call = Call(request.method, request.path, dict(request.query), headers, await request.content.read())
        self._calls.append(call)
        if call.verb == "watch":
            return await self._answer(call, request, lambda: self._relay(call, request))
        # Like a real network, it delivers what was sent even when the sender has gone.
        return await asyncio.shield(self._spawn(self._answer(call, request, lambda: self._forward(call))))

    async def _answer(self, call, request, forward):
        try:
            rule = next((rule for rule in list(self._rules) if rule._takes(call)), None)
            return await (rule._act(call, forward) if rule else forward())
        except (_Dropped, aiohttp.ClientError, ConnectionError):
            pass
        except Exception as error:
            self._errors.append(error)
        if request.transport:
            request.transport.abort()
        return web.Response(status=502)

    def _send(self, call):
        url = self._plane.url + call.path
        return self._session.request(
            call.method, url, params=call.query, headers=call.headers, data=call.body or None
        )

    async def _forward(self, call):
        async with self._send(call) as upstream:
            return await self._copy(call, upstream)

    async def _copy(self, call, upstream):
        body = await upstream.read()
        call.answered, call.status = time.monotonic(), upstream.status
        # Lists are left out: a long run would keep every page.
        call.reply = None if call.verb == "list" else body
        headers = {k: upstream.headers[k] for k in ("Content-Type", "Retry-After") if k in upstream.headers}
        return web.Response(status=upstream.status, body=body, headers=headers)

    async def _relay(self, call, request):
        async with self._send(call) as upstream:
            if upstream.status != 200:
                return await self._copy(call, upstream)
            call.answered, call.status = time.monotonic(), 200
            stream, lines = _Stream(call, request), asyncio.Queue()
            await stream.response.prepare(request)
            self._streams.append(stream)
            reader = asyncio.create_task(_read_lines(upstream, lines))
            writer = asyncio.create_task(self._write_lines(stream, lines))
            try:
                await asyncio.wait([writer, stream.ending], return_when=asyncio.FIRST_COMPLETED)
            finally:
                self._streams.remove(stream)
                reader.cancel()
                writer.cancel()
        await (stream.ending.result()(stream) if stream.ending.done() else writer)
        return stream.response

    async def _write_lines(self, stream, lines):
        while item := await lines.get():
            since, line = item
            for rule in list(self._rules):
                if rule._pace and stream.call.matches(*rule._selector):
                    await rule._pace(since)
            if stream.ending.done():
                return
            if stream.cut_next_line:
                await stream.response.write(line[: len(line) // 2])
                await asyncio.sleep(0.05)  # A reset that came with the bytes could make the client drop them.
                raise _Dropped
            await stream.response.write(line + b"\n")
            stream.call.lines.append(line)


async def _read_lines(upstream, lines):
    pending = b""
    with contextlib.suppress(aiohttp.ClientError):
        async for chunk in upstream.content.iter_any():
            *whole, pending = (pending + chunk).split(b"\n")
            for line in whole:
                lines.put_nowait((time.monotonic(), line))
    lines.put_nowait(None)
