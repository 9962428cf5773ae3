"""Size and time. With SOAK_SECONDS set, as by `make soak`, both are larger."""

import itertools
import os
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.faults.scenarios import quick_service
from tests.support.collector import Collector
from tests.support.manifests import ray_cluster, template
from tests.support.waiting import consistently, eventually

SOAK = "SOAK_SECONDS" in os.environ
PODS, IDLE_SECONDS = (10_000, 330) if SOAK else (1_500, 12)


@pytest.mark.private_plane
def test_relisting_thousands_of_pods_delays_no_renewal(kube, proxy, make_operator):
    def make(number):
        metadata = {"name": f"pod-{number}", "labels": {"ray.io/cluster": f"absent-{number // 10}"}}
        kube.create({"apiVersion": "v1", "kind": "Pod", **template(), "metadata": metadata})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(make, range(PODS)))
    operator = make_operator(kubeconfig=proxy.kubeconfig, leader_election=True).start()
    for watches in (1, 2, 3):
        eventually(lambda n=watches: len(proxy.calls("watch", "pods")) >= n, timeout=120)
        eventually(lambda: proxy.open_watches("pods"))
        proxy.expire_watches("pods")
    kube.create(ray_cluster())
    eventually(lambda: len(proxy.calls("create", "pods")), 2, timeout=120)
    assert len(proxy.calls("list", "pods")) >= 3 * PODS // 500
    renewals = eventually(lambda: proxy.calls("update", "leases")[1:] and proxy.calls("update", "leases"))
    # Measured from the last answer, so that a slow server is not held against the operator.
    assert max(later.received - earlier.answered for earlier, later in itertools.pairwise(renewals)) < 5
    assert operator.running


def test_an_idle_operator_with_a_hung_collector_writes_nothing_and_gathers_nothing(idle_world):
    def held():
        return len(process.net_connections()), process.num_threads()

    def reconciles():
        return operator.metric("controller_runtime_reconcile_total", controller="raycluster")

    world, operator = idle_world, idle_world.operator
    with Collector(hang=True) as hung:
        operator.env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": hung.url,
            "OTEL_BSP_SCHEDULE_DELAY": "100",
            "RAYCLUSTER_DEFAULT_REQUEUE_SECONDS_ENV": "1",
            "no_proxy": "127.0.0.1",
        }
        operator.start()
        world.kube.create(quick_service("served"))
        world.run_cluster(enableInTreeAutoscaling=True)
        world.settle_service("served")
        eventually(lambda: hung.posts)
        operator.restart(graceful=False)
        eventually(lambda: reconciles() > 4)
        process, writes, passes = psutil.Process(operator.pid), len(world.proxy.calls("write")), reconciles()
        (sockets, threads), memory = held(), process.memory_info().rss
        consistently(lambda: len(world.proxy.calls("write")), writes, duration=IDLE_SECONDS, interval=0.5)
        assert reconciles() > passes
        # The exporter's queue of 2,048 spans fills up meanwhile.
        assert not SOAK or process.memory_info().rss - memory < 16 * 2**20
        # Connections to Ray come and go with each poll.
        eventually(lambda: held()[0] <= sockets and held()[1] <= threads)
        assert operator.stop(timeout=20) == 0
