"""What a peer can make the operator hold. The operator runs under caps on its memory and its files."""

import asyncio
import contextlib
import gzip
import json
import resource
import socket
import ssl
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPSConnection

import msgspec
import psutil
import pytest
import uvloop

from controller_runtime import servers
from hack.certificates import write_self_signed
from hack.process import free_port
from ray_operator.kube.views import Pod
from ray_operator.rayclient.client import RayClient
from ray_operator.rayclient.http import PodEndpoint
from ray_operator.webhooks.server import CERTIFICATE_FOLDER
from tests.support.loopback import fetch
from tests.support.manifests import ray_cluster, ray_job
from tests.support.waiting import eventually

MIB = 2**20
PATH = "/validate-ray-io-v1-raycluster"


def cap(operator, *, more_mib):
    """Make an allocation fail that takes the process this far past what it has now."""
    most = psutil.Process(operator.pid).memory_info().data + more_mib * MIB
    resource.prlimit(operator.pid, resource.RLIMIT_DATA, (most, most))


class Ports:
    def __init__(self, make_operator, folder):
        self.metrics, self.probes, self.webhooks = free_port(), free_port(), free_port()
        certificates = folder / CERTIFICATE_FOLDER
        certificates.mkdir(parents=True)
        write_self_signed(
            certificates / "tls.crt", certificates / "tls.key", addresses=["127.0.0.1"], names=[]
        )
        self.tls = ssl.create_default_context(cafile=certificates / "tls.crt")
        self.operator = make_operator(
            f"--metrics-addr=127.0.0.1:{self.metrics}",
            f"--health-probe-bind-address=127.0.0.1:{self.probes}",
            f"--webhook-addr=127.0.0.1:{self.webhooks}",
            env={"ENABLE_WEBHOOKS": "true", "TMPDIR": str(folder)},
        ).start(wait=False)
        eventually(lambda: "reconciling" in self.operator.log(), timeout=60)
        cap(self.operator, more_mib=256)

    def post(self, body, **headers):
        connection = HTTPSConnection("127.0.0.1", self.webhooks, context=self.tls, timeout=60)
        with contextlib.closing(connection):
            connection.request("POST", PATH, body, headers)
            reply = connection.getresponse()
            return reply.status, reply.read()


@pytest.fixture
def ports(make_operator, tmp_path):
    ports = Ports(make_operator, tmp_path)
    yield ports
    assert ports.operator.running
    assert "MemoryError" not in ports.operator.log()


def review(namespace, empty_objects):
    cluster = ray_cluster() | {"padding": [{}] * empty_objects}
    return msgspec.json.encode({"request": {"uid": "1", "namespace": namespace, "object": cluster}})


def test_32_large_reviews_at_once_are_answered_within_the_cap(ports, namespace):
    with ThreadPoolExecutor(32) as threads:
        replies = list(threads.map(ports.post, [review(namespace, 490_000)] * 32))
    assert [json.loads(text)["response"]["allowed"] for _, text in replies] == [True] * 32


def test_a_review_that_is_too_costly_compressed_or_unfinished_is_not_decoded(ports, namespace):
    _, text = ports.post(review(namespace, 2_500_000))
    assert "too many values" in json.loads(text)["response"]["warnings"][0]
    assert ports.post(gzip.compress(review(namespace, 1)), **{"Content-Encoding": "gzip"})[0] == 400
    assert ports.post(b"[" * 300 + b'"' + b'\\"' * (3 * MIB))[0] == 400
    assert ports.post(b" " * (8 * MIB + 1))[0] == 413


def is_closed(peer):
    try:
        while peer.recv(2**16, socket.MSG_DONTWAIT):
            pass
    except BlockingIOError:
        return False
    except ConnectionError:
        pass
    return True


def test_connections_are_bounded_in_number_and_in_time_and_the_probes_still_pass(ports):
    process = psutil.Process(ports.operator.pid)
    files = process.num_fds()
    halves = {ports.metrics: b"GET /metrics HTTP/1.1\r\nHo", ports.probes: b"", ports.webhooks: b"\x16\x03"}
    with contextlib.ExitStack() as stack:
        peers = []
        for port, half in halves.items():
            for _ in range(2 * servers.MOST_CONNECTIONS):
                peers.append(stack.enter_context(socket.create_connection(("127.0.0.1", port))))
                peers[-1].sendall(half)
        assert fetch(ports.probes, "/healthz").status_code == 200
        assert fetch(ports.metrics, "/metrics").status_code == 200
        assert process.num_fds() <= files + 3 * servers.MOST_CONNECTIONS + 10
        eventually(lambda: all(map(is_closed, peers)), timeout=servers.CONNECTION_SECONDS + 10)
    eventually(lambda: process.num_fds() <= files + 10)


def test_a_peer_that_never_reads_is_cut_off(ports):
    with socket.create_connection(("127.0.0.1", ports.metrics)) as peer:
        peer.sendall(b"GET /metrics HTTP/1.1\r\nHost: a\r\n\r\n" * 1000)
        ours = psutil.Process(ports.operator.pid).net_connections

        def is_open():
            return any(each.raddr == peer.getsockname() for each in ours())

        eventually(is_open)
        eventually(is_open, False, timeout=3 * servers.CONNECTION_SECONDS, interval=1)


def test_objects_that_make_a_page_too_large_are_listed_in_smaller_pages(kube, node, make_operator):
    container = {"name": "main", "image": "none", "args": ["x" * 1_200_000]}
    for number in range(60):
        metadata = {"name": f"large-{number}", "labels": {"ray.io/cluster": "none"}}
        kube.create(
            {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {"containers": [container]}}
        )
    operator = make_operator().start(wait=False)
    resource.prlimit(operator.pid, resource.RLIMIT_DATA, (190 * MIB, 190 * MIB))
    eventually(lambda: "reconciling" in operator.log() or not operator.running, timeout=90)
    assert operator.running


def test_110_jobs_on_a_hung_dashboard_leave_files_for_the_api_server(idle_world):
    def states():
        return [job.get("status", {}).get("jobDeploymentStatus") for job in world.kube.list("RayJob")]

    world, operator = idle_world, idle_world.operator
    operator.command = ["prlimit", "--nofile=80:80", *operator.command]
    operator.start()
    world.run_cluster()
    shared = {"rayClusterSpec": None, "clusterSelector": {"ray.io/cluster": "demo"}}
    for number in range(110):
        world.kube.create(
            ray_job(f"job-{number}", submissionMode="HTTPMode", entrypoint="sleep 999", **shared)
        )
    eventually(states, ["Running"] * 110, timeout=120, interval=2)
    world.ray.cluster("demo").set(dashboard="hung")
    eventually(lambda: "no answer in time" in json.dumps(world.kube.list("RayJob")), timeout=180, interval=3)
    world.run_cluster("other")
    assert not operator.metric("rest_client_requests_total", code="<error>")
    assert "Too many open files" not in operator.log()


def test_what_ray_sends_between_two_polls_is_not_read():
    reply = b"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n"

    async def poll_once():
        stalled = asyncio.get_running_loop().create_future()

        async def keep_answering(reader, writer):
            await reader.readuntil(b"\r\n\r\n")
            writer.write(reply)
            await polled.wait()
            try:
                for _ in range(500):
                    writer.write(reply * 1000)
                    await asyncio.wait_for(writer.drain(), 2)
                stalled.set_result(False)
            except TimeoutError:
                stalled.set_result(True)
            writer.transport.abort()

        polled, ray = asyncio.Event(), RayClient(relay=None, fence=lambda: None)
        pod = {"metadata": {"name": "head"}, "spec": {"containers": []}, "status": {"podIP": "127.0.0.1"}}
        async with await asyncio.start_server(keep_answering, "127.0.0.1") as server:
            head = PodEndpoint(msgspec.convert(pod, Pod), server.sockets[0].getsockname()[1])
            async with ray.keeping_connection(head) as connected:
                await ray.job(connected, "job")
                polled.set()
                return await stalled

    assert uvloop.run(poll_once())
