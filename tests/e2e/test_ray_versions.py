"""What must work on every version of Ray: `make e2e RAY=2.46.0 ARGS="-m versions"`.

The tests share one RayService with autoscaling, since starting one takes most of the time.
"""

import json
import time

import msgspec
import pytest
import yaml

from ray_operator.rayclient.nodes import NodeList
from tests.e2e.serve.harness import Load, answer, create_echo, echo_cluster
from tests.support.client_pod import ClientPod
from tests.support.objects import name_of
from tests.support.real_ray import RAY_VERSION
from tests.support.waiting import consistently

pytestmark = pytest.mark.versions

CLIENTS = {"fresh": 1, "keep-alive": 2}
DELETION_DELAY = 10
# The job that closes connections has to start and end, and then Ray must report its gauges up to three times.
DRAIN_SECONDS = 90
ON_THE_HEAD = {"num_cpus": 0, "resources": {"node:__internal_head__": 0.001}}

RUN_A_FAILING_APPLICATION = f"""
from ray import serve

@serve.deployment(ray_actor_options={ON_THE_HEAD})
class Broken:
    def __init__(self):
        raise RuntimeError("broken")

try:
    serve.run(Broken.bind(), name="by-hand", route_prefix="/by-hand")
except RuntimeError:
    pass
"""


def config(word="hello", *, unused="echo:app", echo=True, **options):
    """The application `echo` needs a worker. The application `unused` never gets a request."""

    def application(name, route, import_path, **deployment):
        deployments = [{"name": "Echo", **deployment}]
        return {"name": name, "route_prefix": route, "import_path": import_path, "deployments": deployments}

    applications = [application("unused", "/unused", unused, ray_actor_options=ON_THE_HEAD)]
    if echo:
        applications.append(application("echo", "/", "echo:app", user_config={"word": word}, **options))
    return yaml.safe_dump({"applications": applications})


@pytest.fixture(scope="module")
def shared(fresh_namespace):
    with fresh_namespace() as kube:
        small = {"requests": {"cpu": "100m", "memory": "256Mi"}}
        options = {"resources": small, "idleTimeoutSeconds": 10}
        cluster = echo_cluster(kube, enableInTreeAutoscaling=True, autoscalerOptions=options)
        cluster["workerGroupSpecs"][0] |= {
            "replicas": 0,
            "minReplicas": 0,
            "rayStartParams": {},
            "labels": {"pool": "small"},
        }
        service = create_echo(
            kube, cluster=cluster, serveConfigV2=config(), rayClusterDeletionDelaySeconds=DELETION_DELAY
        )
        yield service, ClientPod(kube)


@pytest.fixture
def service(shared, explain_failure):
    service, client = shared
    explain_failure(service.kube)
    service.patch(serveConfigV2=config())
    service.wait_until_settled()
    service.wait(lambda: answer(client).startswith("hello"))
    return service


@pytest.fixture
def client(shared):
    return shared[1]


def applications(client):
    return client.dashboard("echo-head-svc", "/api/serve/applications/").json()["applications"]


def echo(client):
    """Return the limit that is in force for the deployment Echo, and its replicas."""
    deployment = applications(client)["echo"]["deployments"]["Echo"]
    replicas = [replica["replica_id"] for replica in deployment["replicas"]]
    return deployment["deployment_config"]["max_ongoing_requests"], replicas


def lost(load):
    return [cause for totals in load.totals().values() for cause in totals["causes"]]


def test_the_autoscaler_adds_the_worker_that_the_application_needs(service, client):
    assert client.dashboard("echo-head-svc", "/api/version").json()["ray_version"] == RAY_VERSION
    [group] = service.kube.get("RayCluster", service.active())["spec"]["workerGroupSpecs"]
    assert (group["replicas"], group["rayStartParams"]) == (1, {})
    [worker] = service.pods(node_type="worker")

    reply = client.dashboard("echo-head-svc", "/api/v0/nodes?limit=10000").json()
    nodes = {(node.node_ip, node.state, node.is_head_node) for node in msgspec.convert(reply, NodeList).nodes}
    head = service.head()
    assert nodes == {(head["status"]["podIP"], "ALIVE", True), (worker["status"]["podIP"], "ALIVE", False)}


def test_edits_and_a_rollback_take_full_effect_and_restart_no_replica(service, client):
    in_code, replicas = echo(client)
    load = Load(client, {"fresh": 1})

    service.annotate({"operator.ray.io/serve-updates": "InPlace"})
    service.patch(serveConfigV2=config("bad", unused="missing:app", max_ongoing_requests=7))
    service.wait_for("UpToDate", "False", "No module named 'missing'", "the last config that ran is kept")
    service.wait(lambda: {app["status"] for app in applications(client).values()}, {"RUNNING"})
    assert echo(client) == (in_code, replicas)
    assert answer(client).startswith("hello")

    head = name_of(service.head())
    service.kube.exec(head, "python", "-", container="ray", stdin=RUN_A_FAILING_APPLICATION)
    assert applications(client)["by-hand"]["status"] == "DEPLOY_FAILED"
    service.patch(serveConfigV2=config("edited", max_ongoing_requests=8))
    service.wait_until_settled()
    assert echo(client) == (8, replicas)
    assert answer(client).startswith("edited")

    service.patch(serveConfigV2=config("edited"))
    service.wait_until_settled()
    assert echo(client) == (in_code, replicas)
    assert lost(load) == []
    load.stop()


def test_an_upgrade_loses_no_request_and_the_old_cluster_goes_soon_after_its_delay(service, client):
    old, load = service.active(), Load(client, CLIENTS)
    service.wait(lambda: all(load.answers(kind, "hello 1") for kind in CLIENTS))

    service.set_build("2")
    new = service.wait_for_pending()
    service.wait(service.target, new)
    switched = time.monotonic()
    service.wait(service.clusters, [new])
    lived = time.monotonic() - switched
    service.wait(lambda: service.pods(old), [])

    # This is longer than a client waits for an answer, so a request to a dead address is counted.
    consistently(lambda: lost(load), [], duration=17, interval=4)
    totals = load.stop()
    print(json.dumps({"ray": RAY_VERSION, "old cluster lived": round(lived), "totals": totals}))
    assert all(totals[kind]["answers"].get("hello 2") for kind in CLIENTS)
    assert DELETION_DELAY - 1 <= lived <= DELETION_DELAY + DRAIN_SECONDS


def test_the_autoscaler_removes_the_worker_once_it_is_idle(service):
    service.patch(serveConfigV2=config(echo=False))
    service.wait(lambda: service.pods(node_type="worker"), [])
    service.wait_until_settled()
