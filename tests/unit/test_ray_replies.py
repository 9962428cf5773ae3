"""What a reply of Ray's may cost, whether it comes straight from the Pod or through the API server."""

import contextlib
import gc
import gzip
import tracemalloc
from types import SimpleNamespace
from unittest.mock import AsyncMock

import aiohttp
import msgspec
import pytest
from aiohttp import web

from controller_runtime.transport import Transport, api_error
from ray_operator.kube.views import Pod
from ray_operator.rayclient.client import RayClient
from ray_operator.rayclient.errors import RayError, summarize
from ray_operator.rayclient.http import PodEndpoint

MIB = 2**20
POD = msgspec.convert(
    {"metadata": {"name": "head"}, "spec": {"containers": []}, "status": {"podIP": "127.0.0.1"}}, Pod
)


@pytest.fixture(params=["direct", "relayed"])
def ask(request):
    """`await ask(body, **headers)` asks a dashboard that answers with this body about Serve."""

    async def ask(body, **headers):
        async def answer(_):
            return web.Response(body=body, headers=headers)

        async with contextlib.AsyncExitStack() as stack:
            runner = web.ServerRunner(web.Server(answer), shutdown_timeout=0.01)
            await runner.setup()
            stack.push_async_callback(runner.cleanup)
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            port, relay = runner.addresses[0][1], None
            if request.param == "relayed":
                credentials = SimpleNamespace(
                    server=f"http://127.0.0.1:{port}",
                    open_pool=aiohttp.ClientSession,
                    authorization=AsyncMock(return_value=None),
                    configuration=SimpleNamespace(proxy=None, tls_server_name=None),
                    impersonation={},
                )
                relay = Transport(credentials, user_agent="test")
                stack.push_async_callback(relay.close)
            return await RayClient(relay=relay, fence=lambda: None).serve_details(PodEndpoint(POD, port))

    return ask


@contextlib.contextmanager
def allocating_at_most(size):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < size
    finally:
        tracemalloc.stop()


def with_args(text):
    return b'{"applications":{"app":{"deployed_app_config":{"args":[%s]}}}}' % text


async def test_a_reply_past_the_size_limit_is_refused(ask):
    with pytest.raises(RayError, match="larger than the limit of 32 MiB"):
        await ask(with_args(b" " * 32 * MIB))


async def test_a_compressed_reply_is_not_expanded_past_the_size_limit(ask):
    body = gzip.compress(b" " * 10 * MIB) * 30
    with allocating_at_most(64 * MIB), pytest.raises(RayError, match="larger than the limit of 32 MiB"):
        await ask(body, **{"Content-Encoding": "gzip"})


@pytest.mark.parametrize("mib", [8, 40], ids=["undecodable", "too large"])
async def test_a_refused_reply_is_freed_without_waiting_for_the_garbage_collector(ask, mib):
    body = gzip.compress(b"x" * MIB) * mib
    gc.disable()
    try:
        with allocating_at_most(64 * MIB):
            with pytest.raises(RayError, match="its answer is"):
                await ask(body, **{"Content-Encoding": "gzip"})
            assert tracemalloc.get_traced_memory()[0] < 4 * MIB
    finally:
        gc.enable()


async def test_a_small_reply_that_would_decode_to_too_much_is_refused(ask):
    body = gzip.compress(with_args(b"{}," * MIB + b"{}"))
    with pytest.raises(RayError, match="memory limit of 200 MiB"):
        await ask(body, **{"Content-Encoding": "gzip"})


async def test_the_largest_serve_config_can_be_reported_twice_over(ask):
    details = await ask(gzip.compress(with_args(b"1," * MIB + b"1")), **{"Content-Encoding": "gzip"})
    assert len(details.app_configs["app"]["args"]) == MIB + 1


def test_only_the_start_of_a_huge_error_is_summarized():
    assert "end" not in summarize("start\n" * 100_000 + "end")


def test_a_huge_refusal_by_the_api_server_is_cut():
    assert len(str(api_error(msgspec.json.encode({"code": 422, "message": "x" * MIB})))) == 4096
