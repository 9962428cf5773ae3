"""Tests with many objects or a long duration. SOAK_SECONDS, which `make soak` sets, increases both."""

import asyncio
import gc
import itertools
import logging
import os
import random
import socket
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from controller_runtime.controller import ControllerOptions
from ray_operator.controllers.definition import Dependencies
from ray_operator.controllers.rayservice.serve.poller import ServePoller
from ray_operator.controllers.registry import CONTROLLERS
from ray_operator.controllers.startup import add_controller
from ray_operator.rayclient.client import RayClient
from ray_operator.reconcile.reconciler import ResourceReconciler
from ray_operator.settings import Settings
from tests.faults.scenarios import quick_service
from tests.support.collector import Collector
from tests.support.manifests import ray_cluster, template
from tests.support.toys import Runtime, idle
from tests.support.waiting import consistently, eventually

SOAK = "SOAK_SECONDS" in os.environ
PODS, IDLE_SECONDS = (10_000, 330) if SOAK else (1_500, 12)


@pytest.mark.private_plane
def test_relisting_thousands_of_pods_delays_no_renewal(kube, proxy, make_operator):
    def make(number):
        metadata = {"name": f"pod-{number}", "labels": {"ray.io/cluster": f"absent-{number // 10}"}}
        kube.create({"apiVersion": "v1", "kind": "Pod", **template(), "metadata": metadata})

    def of_clusters(call):
        """The Pods of RayJobs' submitters have a watch of their own."""
        return call.query.get("labelSelector") == "ray.io/cluster"

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(make, range(PODS)))
    operator = make_operator(kubeconfig=proxy.kubeconfig, leader_election=True).start()
    for watches in (1, 2, 3):
        eventually(lambda n=watches: len(proxy.calls("watch", "pods", where=of_clusters)) >= n, timeout=120)
        eventually(lambda: any(map(of_clusters, proxy.open_watches("pods"))))
        proxy.expire_watches("pods")
    kube.create(ray_cluster())
    eventually(lambda: len(proxy.calls("create", "pods")), 2, timeout=120)
    assert len(proxy.calls("list", "pods")) >= 3 * PODS // 500
    renewals = eventually(lambda: proxy.calls("update", "leases")[1:] and proxy.calls("update", "leases"))
    # Measure from the last reply, so that a slow API server does not count against the operator.
    assert max(later.received - earlier.answered for earlier, later in itertools.pairwise(renewals)) < 5
    assert operator.running


def test_an_idle_operator_with_a_hung_collector_writes_nothing_and_leaks_nothing(idle_world):
    def sockets_and_threads():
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
        process, writes, reconciles_before = (
            psutil.Process(operator.pid),
            len(world.proxy.calls("write")),
            reconciles(),
        )
        (sockets, threads), memory = sockets_and_threads(), process.memory_info().rss
        consistently(lambda: len(world.proxy.calls("write")), writes, duration=IDLE_SECONDS, interval=0.5)
        assert reconciles() > reconciles_before
        assert not SOAK or process.memory_info().rss - memory < 16 * 2**20
        # Connections to Ray come and go with each poll.
        eventually(lambda: sockets_and_threads()[0] <= sockets and sockets_and_threads()[1] <= threads)
        assert operator.stop(timeout=20) == 0


def test_a_collector_that_refuses_connections_delays_no_cluster_and_no_shutdown(idle_world):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))  # Ours, but not listening.
        idle_world.operator.env = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{closed.getsockname()[1]}",
            "OTEL_BSP_SCHEDULE_DELAY": "100",
            "no_proxy": "127.0.0.1",
        }
        idle_world.operator.start()
        idle_world.run_cluster()
        eventually(lambda: "opentelemetry.exporter" in idle_world.operator.log())
        idle_world.scale(2)
        idle_world.settle()
        assert idle_world.operator.stop(timeout=20) == 0


def test_deleted_clusters_and_services_leave_no_reconciler_and_no_task(idle_world, plane, caplog):
    def register(manager, controller):
        ray = RayClient(relay=None, fence=manager.check_lease)
        for definition in CONTROLLERS:
            add_controller(
                manager, definition, Dependencies(Settings(), ray, random.Random()), ControllerOptions()
            )

    async def kept():
        gc.collect()
        remembered = (*ResourceReconciler.__subclasses__(), ServePoller)
        return sum(type(each) in remembered for each in gc.get_objects()), len(asyncio.all_tasks())

    caplog.set_level(logging.INFO)
    world, optional = idle_world, [each.name for each in CONTROLLERS if not each.required]
    runtime = Runtime(
        idle, setup=register, kubeconfig=str(plane.kubeconfig), namespaces=[world.kube.namespace]
    )
    runtime.start()
    try:
        runtime.settle(world.kube)
        eventually(lambda: all(f"the {name} controller has started" in caplog.text for name in optional))
        _, tasks = runtime.call(kept())
        world.kube.create(quick_service("served"))
        world.run_cluster()
        world.settle_service("served")
        assert runtime.call(kept())[0] == 4
        world.kube.delete("RayCluster", "demo")
        world.kube.delete("RayService", "served")
        eventually(lambda: (now := runtime.call(kept()))[0] == 0 and now[1] <= tasks, interval=0.5)
    finally:
        runtime.kill()
