"""A RayService with no option set, under traffic, while its Pods are evicted, suspended and deleted."""

import contextlib
import copy
import time

import pytest

from tests.e2e.serve import traefik
from tests.e2e.serve.harness import Load, answer, create_echo, echo_cluster, hold_a_request, release
from tests.e2e.test_nodes import HOST, node_of, nodes  # noqa: F401
from tests.support.client_pod import ClientPod
from tests.support.gateways import strategy
from tests.support.objects import name_of
from tests.support.waiting import consistently, eventually

CLIENTS = {"fresh": 1, "keep-alive": 1}
# Half of the grace period, so a Pod that only waited for its end would fail the test.
DRAIN_SECONDS, DELETE_SECONDS = 300, 45
STAYS = "example.com/stays"
_SMALL = {"resources": {"requests": {"cpu": "50m", "memory": "128Mi"}}}
AUTOSCALED = {"enableInTreeAutoscaling": True, "autoscalerOptions": _SMALL}


def default_cluster(kube, head=(), worker=(), **fields):
    """Return a cluster without grace periods. The head and the worker prefer those nodes, in that order."""
    spec = echo_cluster(kube, **fields)
    for group, preferred in ((spec["headGroupSpec"], head), (spec["workerGroupSpecs"][0], worker)):
        group["template"] = copy.deepcopy(group["template"])
        del group["template"]["spec"]["terminationGracePeriodSeconds"]
        wishes = [
            {
                "weight": 100 // rank,
                "preference": {"matchExpressions": [{"key": HOST, "operator": "In", "values": [node]}]},
            }
            for rank, node in enumerate(preferred, 1)
        ]
        affinity = {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": wishes}}
        group["template"]["spec"]["affinity"] = affinity
    return spec


def start_load(service, client):
    service.wait_until_settled()
    # By address, since kind runs both of its DNS servers on one node.
    address = service.kube.get("Service", service.serve_service)["spec"]["clusterIP"]
    service.wait(lambda: answer(client, address), "hello 1")
    return Load(client, CLIENTS, address)


def lost(load):
    return [f"{kind}: {cause}" for kind, totals in load.totals().items() for cause in totals["causes"]]


@contextlib.contextmanager
def timed(what):
    began = time.monotonic()
    yield
    print(f"{time.strftime('%H:%M:%S')} {what}: {time.monotonic() - began:.0f} s", flush=True)


def drain(kube, node):
    options = ("--ignore-daemonsets", "--delete-emptydir-data", f"--timeout={DRAIN_SECONDS}s")
    try:
        with timed(f"drain of {node}"):
            kube.kubectl("drain", node, f"--pod-selector=!{STAYS}", *options)
    finally:
        kube.kubectl("uncordon", node)


def ray_pods(kube):
    return kube.list("Pod", {"ray.io/is-ray-node": "yes"})


def test_draining_each_node_in_turn_loses_no_request(nodes, kube):  # noqa: F811
    """The first drain evicts the DNS servers, the second the worker, and the third the head and the worker.

    The operator's replicas are evicted like any other Pod. Only the client stays.
    """
    client = ClientPod(kube)
    kube.patch("Pod", client.name, {"metadata": {"labels": {STAYS: "true"}}})
    service = create_echo(kube, cluster=default_cluster(kube, head=nodes[2:3], worker=nodes[1:3]))
    with timed("start"):
        load = start_load(service, client)
    old = service.active()
    for node in nodes:
        print(node, "runs", [name_of(pod) for pod in ray_pods(kube) if node_of(pod) == node], flush=True)
        drain(kube, node)
        assert not [pod for pod in ray_pods(kube) if node_of(pod) == node]
        assert lost(load) == []
    assert service.clusters() == [service.wait_until_settled()] != [old]
    assert {"ReplacingHead", "SwitchedTraffic"} <= service.event_reasons()
    # Longer than load.py waits for an answer, so that a request sent to a dead address is counted.
    consistently(lambda: lost(load), [], duration=16, interval=4)
    print(load.totals())

    with timed("deletion"):
        kube.delete("RayService", service.name)
        eventually(lambda: ray_pods(kube), [], timeout=DELETE_SECONDS)


def test_keep_alive_clients_leave_an_evicted_worker(kube, client):
    service = create_echo(kube, cluster=default_cluster(kube))
    service.wait_until_settled()
    service.wait(lambda: service.status()["numServeEndpoints"], 2)
    [worker] = kube.list("Pod", {"ray.io/node-type": "worker"})
    service.wait(lambda: answer(client), "hello 1")
    load = Load(client, {"keep-alive": 8})  # Each stays with one Pod, so some are on the worker.
    service.wait(lambda: load.answers("keep-alive", "hello 1") > 100)

    kube.evict(name_of(worker))
    service.wait(lambda: kube.find("Pod", name_of(worker)), None)
    consistently(lambda: lost(load), [], duration=16, interval=4)
    print(load.totals())
    assert load.totals()["keep-alive"]["connections"] > 8


def test_an_autoscaled_service_outlives_its_head(kube, client):
    cluster = default_cluster(kube, **AUTOSCALED)
    service = create_echo(kube, cluster=cluster, rayClusterDeletionDelaySeconds=5)
    with timed("start"):
        load = start_load(service, client)
    old = service.active()
    with timed("replacement"):
        kube.evict(name_of(service.head()))
        service.wait_for("UpToDate", "False", "ReplacingHead")
        service.wait(lambda: service.pods(old), [])
    consistently(lambda: lost(load), [], duration=16, interval=4)
    print(load.totals())


@pytest.mark.parametrize("end", [pytest.param("suspension", marks=pytest.mark.versions), "deletion"])
def test_its_end_answers_what_is_in_flight_and_waits_for_no_later_request(kube, client, end):
    service = create_echo(kube, cluster=default_cluster(kube))
    start_load(service, client)
    [worker] = service.pods(service.wait_until_settled(), "worker")
    held = hold_a_request(client)
    consistently(held.output, "", duration=3)
    if end == "deletion":
        kube.delete("RayService", service.name)
    else:
        service.edit_cluster(lambda config: config.update(suspend=True))
    # Longer than Serve and Kubernetes would give the request.
    consistently(lambda: (held.output(), len(ray_pods(kube))), ("", 2), duration=40, interval=5)
    release(kube, worker)
    assert held.wait().strip() == "hello 1"
    with timed(f"{end} after the last answer"):
        eventually(lambda: ray_pods(kube), [], timeout=DELETE_SECONDS)


def test_a_long_request_outlives_the_incremental_step_that_stops_its_replica(kube, client):
    cluster = echo_cluster(kube, workers=0, **AUTOSCALED)
    cluster["headGroupSpec"]["rayStartParams"]["num-cpus"] = "1"
    steps = strategy(surge=100, step=100, gateway_class=traefik.NAME)
    with traefik.running(kube):
        service = create_echo(kube, cluster=cluster, upgradeStrategy=steps, rayClusterDeletionDelaySeconds=5)
        old_head = service.head(service.wait_until_settled())
        service.wait(lambda: answer(client, traefik.NAME), "hello 1")
        held = hold_a_request(client, traefik.NAME)
        service.set_build("2")
        service.wait(lambda: "SwitchedTraffic" in service.event_reasons())
        # Serve would kill the replica after 20 s.
        consistently(held.output, "", duration=30, interval=5)
        release(kube, old_head)
        assert held.wait().strip() == "hello 1"
