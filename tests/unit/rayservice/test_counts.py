"""Reading Serve's counters, and what a series of scrapes says about an application."""

import asyncio
from types import SimpleNamespace
from unittest.mock import AsyncMock

import msgspec
import pytest

from controller_runtime.transport import Reply
from ray_api.raycluster import RayCluster
from ray_operator.controllers.rayservice.jobs import close_connections as job
from ray_operator.controllers.rayservice.model import ManagedCluster
from ray_operator.controllers.rayservice.release.counts import Counts, add_scrape
from ray_operator.controllers.rayservice.release.monitor import ReplyMonitor
from ray_operator.kube.cluster_pods import ClusterPods
from ray_operator.kube.views import Pod
from ray_operator.rayclient.client import RayClient
from ray_operator.rayclient.errors import RayError
from ray_operator.rayclient.replies import Tally, read_counters
from tests.support.manifests import ray_cluster


def line(code, count, application="echo", worker="w1", name="num_http_requests_total", route="/"):
    labels = f'WorkerId="{worker}",application="{application}",route="{route}",status_code="{code}"'
    return f"ray_serve_{name}{{{labels}}} {count}\n"


def text(*lines):
    return "".join(["# TYPE ray_serve_num_http_requests_total counter\n", *lines]).encode()


def test_only_an_applications_5xx_are_errors():
    metrics = text(
        *(line(code, "1.0") for code in ("200", "404", "408", "499", "5000", "timeout")),
        line("500", "2.0"),
        line("503", "1e+06", worker="w2"),
        line("503", "9.0", application=""),
        line("500", "9.0", name="num_http_error_requests_total"),
        line("200", "3.0", application="b", route=r"/{id} \",application=\"echo"),
    )
    assert read_counters(metrics) == {
        ("echo", "w1"): Tally(8, 2),
        ("echo", "w2"): Tally(10**6, 10**6),
        ("b", "w1"): Tally(3, 0),
    }


@pytest.mark.parametrize(
    "metrics",
    [
        text(line("200", "1e")),
        text(*[line("200", "1")] * 10_001),
        text(*(line("200", "1", worker=n) for n in range(600))),
    ],
    ids=["no number", "many series", "many processes"],
)
def test_an_answer_that_is_wrong_or_too_costly_is_not_read(metrics):
    with pytest.raises(RayError):
        read_counters(metrics)


def after(*scrapes, seconds=2):
    """Each scrape has (requests, errors) by Pod, or None for a Pod that did not answer."""
    counts = Counts()
    for number, pods in enumerate(scrapes):
        scraped = {uid: each and {("echo", "w"): Tally(*each)} for uid, each in pods.items()}
        counts = add_scrape(counts, "period", scraped, number * seconds)
    return counts.recent("echo")


@pytest.mark.parametrize(
    ("scrapes", "expected"),
    [
        pytest.param([{"a": (1000, 0), "b": (10, 1)}, {"b": (30, 3)}], (20, 2), id="a Pod is scaled down"),
        pytest.param([{"a": (0, 0)}, {"a": (20, 0), "b": (90, 90)}], (20, 0), id="a Pod's past"),
        pytest.param([{"a": (10, 0)}, {"a": None}, {"a": (30, 5)}], (20, 5), id="a scrape fails"),
        pytest.param([{"a": (100, 0)}, {"a": (40, 30)}, {"a": (60, 31)}], (20, 1), id="a series vanishes"),
    ],
)
def test_only_what_a_known_process_has_added_counts(scrapes, expected):
    assert after(*scrapes) == expected


def test_a_good_start_hides_no_later_errors_and_few_requests_are_collected_for_longer():
    good = [{"a": (1000 * n, 0)} for n in range(10)]
    assert after(*good, *({"a": (9000 + n, n)} for n in (10, 20, 30)), seconds=10) == (30, 30)
    assert after(*({"a": (n, n)} for n in range(40)), seconds=60) == (20, 20)


def managed(count, **spec):
    status = {"phase": "Running", "podIP": "192.0.2.1", "conditions": [{"type": "Ready", "status": "True"}]}
    pod = {"spec": {"containers": [{"name": "ray"}]}, "status": status}
    pods = [pod | {"metadata": {"name": f"p{n:03}", "uid": str(n), "namespace": "ns"}} for n in range(count)]
    cluster = msgspec.convert(ray_cluster(**spec), RayCluster)
    return ManagedCluster(cluster=cluster, pods=ClusterPods(active=msgspec.convert(pods, list[Pod])))


@pytest.mark.looptime
async def test_two_hundred_pods_are_read_a_few_at_a_time_and_those_that_hang_are_named():
    in_flight = []

    async def replies(port):
        in_flight.append((in_flight[-1] if in_flight else 0) + 1)
        await asyncio.sleep(3600 if port.pod.name == "p007" else 0.1)
        in_flight.append(in_flight[-1] - 1)
        return {("echo", "w"): Tally(1, 0)}

    monitor = ReplyMonitor(SimpleNamespace(replies=replies), asyncio.get_running_loop().time)
    await monitor.count(managed(200, networkPolicy={"mode": "DenyAll"}), "period", "")
    assert (max(in_flight), monitor.counts.earlier, monitor.counts.reading) == (32, {"echo": (199, 0)}, False)
    assert "1 of the 200 Pods" in monitor.counts.unread
    assert "(Pod p007: timed out); check that networkPolicy admits" in monitor.counts.unread


async def test_the_api_server_relays_a_scrape_with_the_token():
    relay = SimpleNamespace(send=AsyncMock(return_value=Reply(200, text(line("500", "4.0")))))
    monitor = ReplyMonitor(RayClient(relay=relay, fence=lambda: None), lambda: 0)
    await monitor.count(managed(1), "period", "secret")
    assert relay.send.call_args.args == ("GET", "/api/v1/namespaces/ns/pods/p000:8080/proxy/metrics")
    assert relay.send.call_args.kwargs["headers"] == {"X-Ray-Authorization": "Bearer secret"}
    assert monitor.counts.earlier == {"echo": (4, 4)}


@pytest.mark.parametrize(
    ("jobs", "closes"),
    [
        ([("close", 0), ("keep", 1)], False),
        ([("keep", 1), ("close", 0)], False),
        ([("close", 0), ("keep", 1), ("close", 0), ("close", 1)], True),
        ([("close", 0), ("close", 1), ("keep", 1)], True),
        ([("close", 0), ("keep", 2), ("close", 1)], False),
    ],
)
def test_the_latest_of_a_clusters_jobs_decides_whether_a_proxy_closes_connections_in_any_order(jobs, closes):
    server = SimpleNamespace(
        config=SimpleNamespace(encoded_headers=[]), server_state=SimpleNamespace(connections=[])
    )
    proxy = SimpleNamespace(
        _start_http_server_task=SimpleNamespace(result=lambda: (None, server)), http_proxy=None
    )
    for verb, returns in jobs:
        {"close": job.add_close_header, "keep": job.remove_close_header}[verb](proxy, returns)
    assert server.config.encoded_headers == [job.CLOSE] * closes
