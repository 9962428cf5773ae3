"""The job in a retired cluster reports that Serve is idle only if it is. Each test runs it on a lone head."""

import functools
import json
import time
import uuid

import pytest

from ray_operator.controllers.rayservice.jobs.close_connections import IDLE_EXIT_CODE
from ray_operator.controllers.rayservice.jobs.requests import close_connections
from tests.e2e.serve.harness import answer, echo_cluster, release
from tests.support.client_pod import ClientPod
from tests.support.kube import condition
from tests.support.manifests import ray_cluster
from tests.support.ray_contract import APP
from tests.support.waiting import eventually

pytestmark = pytest.mark.versions
patiently = functools.partial(eventually, timeout=180, interval=0.5)

HOST = "c-head-svc"
CALL_THROUGH_A_HANDLE = """
from types import SimpleNamespace
from ray import serve
serve.get_app_handle("echo").remote(SimpleNamespace(query_params={"hold": "/tmp/released"})).result()
"""
WAIT_FOR_THE_CALL = """
import ray
ray.init(address="auto")
names = [each["name"] for each in ray.util.list_named_actors(True) if "SERVE_REPLICA" in each["name"]]
while not ray.get(ray.get_actor(names[0], "serve").get_num_ongoing_requests.remote()):
    pass
"""


class Head:
    def __init__(self, kube):
        kube.create(ray_cluster("c") | {"spec": echo_cluster(kube, workers=0)})
        self.kube, self.client = kube, ClientPod(kube)
        patiently(lambda: condition(kube.get("RayCluster", "c"), "Ready")["status"], "True")
        [self.pod] = kube.list("Pod", {"ray.io/cluster": "c"})

    def send(self, path, method="GET", body=None):
        options = {"headers": {"Content-Type": "application/json"}, "body": body and json.dumps(body)}
        return self.client.dashboard(HOST, f"/api/{path}", method=method, timeout=90, **options)

    def serve(self, **config):
        self.send("serve/applications/", "PUT", {"applications": [APP], **config})
        patiently(lambda: answer(self.client, HOST), "hello 1")
        patiently(
            lambda: self.send("serve/applications/").json()["applications"]["echo"]["status"], "RUNNING"
        )

    def submit(self, request):
        name = uuid.uuid4().hex
        assert self.send("jobs/", "POST", request | {"submission_id": name}).status == 200
        return name

    def log(self, job):
        return self.send(f"jobs/{job}/logs").json()["logs"]

    def result(self, job):
        """Return the job's exit code, and all that it has printed."""
        patiently(lambda: self.send(f"jobs/{job}").json()["status"] in ("SUCCEEDED", "FAILED"))
        return self.send(f"jobs/{job}").json()["driver_exit_code"], self.log(job)


@pytest.fixture(scope="module")
def shared(fresh_namespace):
    with fresh_namespace() as kube:
        yield Head(kube)


@pytest.fixture
def head(shared):
    shared.serve()
    return shared


def test_a_cluster_that_gets_only_health_checks_is_reported_idle_once_its_delay_ends(head):
    due = time.time() + 15
    job = head.submit(close_connections(due))
    patiently(lambda: "Watching" in head.log(job))
    assert head.client.request(f"http://{HOST}:8000/-/healthz").status == 200
    code, log = head.result(job)
    assert code == IDLE_EXIT_CODE, log
    assert head.send(f"jobs/{job}").json()["end_time"] / 1000 >= due


def test_one_short_request_during_the_delay_prevents_the_report(head):
    job = head.submit(close_connections(time.time() + 60))
    patiently(lambda: "Watching" in head.log(job))
    assert answer(head.client, HOST) == "hello 1"
    code, log = head.result(job)
    assert (code, "may still have clients" in log) == (0, True), log


def test_a_call_through_a_handle_prevents_the_report(head):
    caller = head.submit({"entrypoint": f"python -c '{CALL_THROUGH_A_HANDLE}'"})
    assert head.result(head.submit({"entrypoint": f"python -c '{WAIT_FOR_THE_CALL}'"}))[0] == 0
    code, log = head.result(head.submit(close_connections(due=0)))
    assert (code, "may still have clients" in log) == (0, True), log
    release(head.kube, head.pod)
    assert head.result(caller)[0] == 0


def test_a_grpc_proxy_prevents_the_report(shared):
    # Serve reads these options only when it starts.
    assert shared.send("serve/applications/", "DELETE").status == 200
    servicer = "ray.serve.generated.serve_pb2_grpc.add_UserDefinedServiceServicer_to_server"
    shared.serve(grpc_options={"grpc_servicer_functions": [servicer]})
    code, log = shared.result(shared.submit(close_connections(due=0)))
    assert (code, "gRPC" in log) == (0, True), log
