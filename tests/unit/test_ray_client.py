"""Calls to Ray, against a server that answers oddly."""

import asyncio
import contextlib
from types import SimpleNamespace
from unittest.mock import AsyncMock

import msgspec
import pytest
from aiohttp import web

from controller_runtime.transport import Reply
from ray_api.raycluster import RayCluster
from ray_operator.controllers.rayservice.drain import monitor
from ray_operator.controllers.rayservice.model import DrainProgress, ManagedCluster
from ray_operator.controllers.rayservice.scrape import SCRAPE_SECONDS
from ray_operator.kube.cluster_pods import ClusterPods
from ray_operator.kube.views import Pod
from ray_operator.rayclient.client import RayClient
from ray_operator.rayclient.errors import RayError, summarize
from ray_operator.rayclient.http import PodEndpoint
from ray_operator.rayclient.nodes import Load
from tests.support.manifests import ray_cluster

RAY = RayClient(relay=None, fence=lambda: None)


@contextlib.asynccontextmanager
async def answering(*replies, address="127.0.0.1", connections=None):
    """Yield a port that gives these (status, text) replies in turn, and then the last again."""
    waiting = list(replies)

    async def answer(request):
        if connections is not None and request.transport not in connections:
            connections.append(request.transport)
        status, text = waiting.pop(0) if waiting[1:] else waiting[0]
        return web.Response(status=status, text=text, headers={"Location": "/moved"})

    runner = web.ServerRunner(web.Server(answer))
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, address, 0).start()
        except OSError:
            pytest.skip(f"this machine has no {address}")
        pod = {"metadata": {"name": "head"}, "spec": {"containers": []}, "status": {"podIP": address}}
        yield PodEndpoint(msgspec.convert(pod, Pod), runner.addresses[0][1])
    finally:
        await runner.cleanup()


async def test_a_pod_with_an_ipv6_address_is_reached():
    async with answering((200, "success"), address="::1") as port:
        assert await RAY.proxy_is_healthy(port)


async def test_polling_keeps_one_connection_replaces_it_if_closed_and_closes_it_at_the_end():
    connections = []
    async with answering((404, ""), connections=connections) as port:
        async with RAY.keeping_connection(port) as connected:
            for _ in range(3):
                await RAY.job(connected, "job")
            (first,) = connections
            first.close()
            assert await RAY.job(connected, "job") is None
        await until_closed(connections[1])


async def test_no_connection_to_a_proxy_stays_open():
    connections = []
    async with answering((200, "success"), connections=connections) as port:
        assert await RAY.proxy_is_healthy(port)
        await until_closed(connections[0])


async def test_kept_connections_take_at_most_half_of_the_spare_files():
    ray = RayClient(relay=None, fence=lambda: None, open_files=532)
    async with answering((404, "")) as port:
        for _ in range(2):
            async with contextlib.AsyncExitStack() as stack:
                endpoints = [await stack.enter_async_context(ray.keeping_connection(port)) for _ in range(11)]
                assert [each.session is not None for each in endpoints] == [True] * 10 + [False]
                assert await ray.job(endpoints[10], "job") is None


@pytest.mark.looptime
async def test_calls_that_hang_are_bounded_and_delay_no_other_namespace():
    hanging = []

    async def send(method, path, **options):
        if "/slow/" in path:
            hanging.append(path)
            await asyncio.Event().wait()
        return Reply(404, b"")

    def head_in(namespace):
        pod = {"metadata": {"name": "head", "namespace": namespace}, "spec": {"containers": []}}
        return PodEndpoint(msgspec.convert(pod, Pod), 8265)

    ray = RayClient(relay=SimpleNamespace(send=send), fence=lambda: None, open_files=80)
    polls = asyncio.gather(*(ray.job(head_in("slow"), "job") for _ in range(110)))
    await asyncio.sleep(1)
    assert await asyncio.wait_for(ray.job(head_in("other"), "job"), 1) is None
    assert len(hanging) == 6
    polls.cancel()
    await asyncio.wait([polls])
    polls.exception()


async def until_closed(connection):
    async with asyncio.timeout(30):
        while not connection.is_closing():
            await asyncio.sleep(0.01)


async def test_a_redirect_is_not_followed():
    async with answering((307, ""), (200, "success")) as port:
        assert not await RAY.proxy_is_healthy(port)


@pytest.mark.parametrize(("status", "healthy"), [(200, True), (503, False), (429, None), (403, None)])
async def test_a_refusal_by_the_api_server_says_nothing_about_a_proxy(status, healthy):
    relay = SimpleNamespace(send=AsyncMock(return_value=Reply(status, b"")))
    async with answering((200, "")) as port:
        assert await RayClient(relay=relay, fence=lambda: None).proxy_is_healthy(port) is healthy


@pytest.mark.looptime
async def test_scrapes_that_hang_share_one_deadline():
    pods = [
        {
            "metadata": {"name": f"p{n}"},
            "spec": {"containers": []},
            "status": {"phase": "Running", "podIP": f"{n}"},
        }
        for n in range(100)
    ]
    found = ClusterPods(active=msgspec.convert(pods, list[Pod]))
    managed = ManagedCluster(cluster=msgspec.convert(ray_cluster(), RayCluster), pods=found)
    never_answers = SimpleNamespace(load=lambda port: asyncio.Event().wait())
    clock = asyncio.get_running_loop().time
    began = clock()
    assert await monitor.DrainMonitor(never_answers, clock).poll(managed, None, None, due=0) == DrainProgress(
        idle_for=0
    )
    assert clock() - began == pytest.approx(SCRAPE_SECONDS)


@pytest.mark.parametrize(
    ("reply", "in_spec", "submitted"),
    [
        ((200, '{"ray_version": "2.37.0"}'), "2.60.0", False),
        ((200, '{"ray_version": "2.38.0"}'), "2.20.0", True),
        ((200, '{"ray_version": "2.10.0"}'), None, True),
        ((404, ""), "2.11.0", False),
        ((404, ""), "2.60.0", True),
        ((503, ""), "2.60.0", False),
    ],
)
async def test_the_closing_job_runs_only_where_it_cannot_hang_the_agent(reply, in_spec, submitted):
    managed = ManagedCluster(cluster=msgspec.convert(ray_cluster(rayVersion=in_spec), RayCluster))
    async with answering(reply, (404, "no such job")) as port:
        progress = await monitor.DrainMonitor(RAY, lambda: 100.0).poll(managed, port, None, due=1000)
    assert progress.needs_job is submitted


@pytest.mark.parametrize(
    "text", ["<html>", "{}", '{"applications": []}', pytest.param('{"x":' + "[" * 9000, id="deep")]
)
async def test_an_answer_that_is_no_description_is_an_error_and_not_an_empty_serve(text):
    async with answering((200, text)) as port:
        with pytest.raises(RayError, match="not a description of Serve"):
            await RAY.serve_details(port)


@pytest.mark.parametrize(
    ("text", "load"),
    [
        ('ray_serve_replica_processing_queries{a="} 3",replica="r"} 0.0\n', Load(False, {"r"})),
        ('ray_serve_replica_processing_queries{replica="r"} 1e+06\n', Load(True, set(), {"r"})),
        ("ray_serve_num_ongoing_grpc_requests 2.0\n", Load(busy=True)),
        ('ray_serve_deployment_queued_queries{handle="h"} 1.0\n', Load(busy=True)),
        ('ray_serve_deployment_queued_queries{replica="r"} 0.0\n', Load(busy=False)),
        ("# HELP ray_serve_replica_processing_queries 1\n", Load(busy=False)),
    ],
)
async def test_requests_in_flight_are_read_from_the_gauges(text, load):
    async with answering((200, text)) as port:
        assert await RAY.load(port) == load


def test_the_summary_of_an_error_has_no_stack_frame_and_no_input():
    text = (
        "\x1b[36mray::build()\x1b[39m\nTraceback (most recent call last):\n"
        '  File "a.py", line 1\n    key = "secret"\nValueError: bad\n'
        "applications.0\n  Field required [type=missing, input_value={'key': 'secret'}, input_type=dict]\n"
    )
    assert summarize(text) == "ray::build() ValueError: bad applications.0 Field required"


async def test_a_reply_that_breaks_off_is_not_repeated_in_the_error():
    async def break_off(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.1 500 hunter2\r\nA: hunter2\r\nB: b\r\n")
        writer.close()

    async with await asyncio.start_server(break_off, "127.0.0.1") as server:
        pod = {"metadata": {"name": "head"}, "spec": {"containers": []}, "status": {"podIP": "127.0.0.1"}}
        with pytest.raises(RayError, match=r"^the server closed the connection$"):
            await RAY.version(PodEndpoint(msgspec.convert(pod, Pod), server.sockets[0].getsockname()[1]))
