"""What the operator and its other tests assume of Ray, checked on a plain cluster."""

import base64
import functools

import requests

from ray_operator.controllers.rayservice.jobs.requests import close_connections, closing_id
from tests.e2e.serve.harness import Load, echo_cluster, hold_a_request, release
from tests.support.kube import condition
from tests.support.manifests import ray_cluster
from tests.support.ray_contract import APP, ROOM, Head, check_contract, check_replica_counts
from tests.support.ray_stand_in import JOBS_PATH
from tests.support.real_ray import needs_ray
from tests.support.waiting import eventually

pytestmark = needs_ray("2.60.0", "what the stand-in does by default")

patiently = functools.partial(eventually, timeout=180, interval=1)


def start_head(kube, cpus=0):
    """Return a lone head with token auth, and its Pod."""
    spec = echo_cluster(kube, workers=0, authOptions={"mode": "token"})
    spec["headGroupSpec"]["rayStartParams"]["num-cpus"] = str(cpus)
    kube.create(ray_cluster("c") | {"spec": spec})
    patiently(lambda: condition(kube.get("RayCluster", "c"), "Ready")["status"], "True")
    [pod] = kube.list("Pod", {"ray.io/cluster": "c"})

    def send(port, method, path, **options):
        url = kube.server + kube.path("Pod", f"{pod['metadata']['name']}:{port}", "proxy") + path
        reply = kube.session.request(method, url, timeout=120, **options)
        if "error trying to reach service" in reply.text:
            raise requests.ConnectionError(reply.text)
        return reply

    return Head(send, base64.b64decode(kube.get("Secret", "c")["data"]["auth_token"]).decode()), pod


def test_real_ray_answers_as_the_stand_in_does(kube):
    head, pod = start_head(kube)
    check_contract(head, address=pod["status"]["podIP"], pod_name=pod["metadata"]["name"])


def test_real_ray_counts_replicas_as_the_stand_in_does(kube):
    check_replica_counts(start_head(kube, cpus=ROOM)[0])


def test_the_job_closes_keep_alive_connections_and_spares_a_request_in_flight(kube, client):
    head, pod = start_head(kube)
    head.put(APP)
    head.wait_for("RUNNING")
    held = hold_a_request(client, "c-head-svc")
    patiently(lambda: head.series("ray_serve_replica_processing_queries"), [1])
    load = Load(client, {"keep-alive": 4, "seldom": 1}, "c-head-svc")
    patiently(lambda: load.answers("keep-alive", "hello 1") > 200)
    assert load.totals()["keep-alive"]["connections"] == 4

    assert head.dashboard("POST", JOBS_PATH, json=close_connections(due=0)).ok
    job = JOBS_PATH + closing_id()
    patiently(lambda: head.dashboard("GET", job).json()["status"] in ("SUCCEEDED", "FAILED"))
    assert head.dashboard("GET", job).json()["status"] == "SUCCEEDED", head.dashboard(
        "GET", f"{job}/logs"
    ).text
    patiently(lambda: load.totals()["seldom"]["connections"] > 1)

    totals = load.stop()
    assert totals["keep-alive"]["connections"] > 200
    assert (totals["keep-alive"]["lost"], totals["seldom"]["lost"]) == (0, 0), totals
    release(kube, pod)
    assert held.wait() == "hello 1\n"
