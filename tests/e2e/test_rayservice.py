"""A RayService on real Ray: serving, and edits that go wrong."""

import json

import pytest

from tests.e2e.serve.harness import Load, answer, create_echo, echo_cluster
from tests.support.planes import kubernetes_proxy_patch
from tests.support.ray_services import serve_config
from tests.support.real_ray import needs_ray

SERVE_PATH = "/api/serve/applications/"
SERVE_API = f"http://echo-head-svc:8265{SERVE_PATH}"


def replicas(client):
    app = client.dashboard("echo-head-svc", SERVE_PATH).json()["applications"]["echo"]
    return [replica["replica_id"] for replica in app["deployments"]["Echo"]["replicas"]]


@pytest.mark.short
def test_a_rayservice_answers_through_its_services_from_pods_with_a_healthy_proxy(kube, client):
    with kube.watch("Pod", {"ray.io/node-type": "head"}) as heads:
        service = create_echo(kube)
        service.wait_until_settled()
    service.wait(lambda: service.status()["numServeEndpoints"], 2)
    service.wait(lambda: answer(client), "hello 1")
    assert heads.events[0][1]["metadata"]["labels"]["ray.io/serve"] == "false"
    assert service.head_label() == "true"

    before = replicas(client)
    service.patch(serveConfigV2=serve_config("edited"))
    service.wait_until_settled()
    assert (answer(client), replicas(client)) == ("edited 1", before)

    # Pause them rather than kill them, because Serve would replace them before the operator noticed.
    with kube.watch("Pod", {"ray.io/cluster": service.active()}) as pods:
        for pod in service.pods():
            kube.exec(pod["metadata"]["name"], "python", "-", "STOP", stdin=_SIGNAL_PROXY)
        service.wait_for("Ready", "False", "ZeroServeEndpoints")
        assert service.head_label() == "false"
        for pod in service.pods():
            kube.exec(pod["metadata"]["name"], "python", "-", "CONT", stdin=_SIGNAL_PROXY)
        service.wait(lambda: service.status()["numServeEndpoints"], 2)
    assert pods.names("DELETED") == []
    service.wait(lambda: answer(client), "edited 1")


_SIGNAL_PROXY = """
import os, pathlib, signal, sys
for command in pathlib.Path("/proc").glob("[0-9]*/cmdline"):
    try:
        if command.read_bytes().startswith(b"ray::ProxyActor"):
            os.kill(int(command.parent.name), signal.Signals["SIG" + sys.argv[1]])
    except OSError:
        pass
"""


def test_a_typo_is_reported_and_the_old_config_serves_even_after_the_head_dies(kube, client):
    service = create_echo(kube)
    service.wait_until_settled()
    service.wait(lambda: answer(client), "hello 1")

    load = Load(client, {"fresh": 1})
    service.annotate(
        {"operator.ray.io/serve-updates": "InPlace"}
    )  # Before Ray 2.60 it would get a new cluster.
    service.patch(serveConfigV2=serve_config("new", replicas=-1))
    service.wait_for("UpToDate", "False", "num_replicas")
    service.patch(serveConfigV2=serve_config("new", import_path="missing:app"))
    service.wait_for("UpToDate", "False", "No module named 'missing'")
    service.wait(
        lambda: client.dashboard("echo-head-svc", SERVE_PATH).json()["applications"]["echo"]["status"],
        "RUNNING",
    )
    totals = load.stop()["fresh"]
    assert (list(totals["answers"]), totals["lost"]) == (["hello 1"], 0), totals

    before = replicas(client)
    service.kill_head()
    service.wait(lambda: replicas(client) not in ([], before))
    service.wait(lambda: answer(client), "hello 1")
    service.wait_for("UpToDate", "False", "No module named 'missing'")


def test_a_stuck_upgrade_leaves_the_serving_cluster_maintained_and_a_revert_ends_it(kube, client, deployed):
    service = create_echo(kube)
    old = service.wait_until_settled()

    with kube.watch("RayCluster") as clusters:
        service.set_build("2", serveConfigV2=serve_config("new", import_path="missing:app"))
        stuck = service.wait_for_pending()
        service.wait_for("UpToDate", "False", "No module named 'missing'")

        pods = service.pod_names(old)
        deployed.kill_leader()
        for name in pods:
            kube.delete("Pod", name)
        service.wait(lambda: not set(pods) & set(service.pod_names(old)))
        service.wait(lambda: answer(client), "hello 1")
        assert (service.target(), service.pending()) == (old, stuck)

        pods = service.pod_names(old)
        service.set_build("1", serveConfigV2=serve_config(), rayClusterDeletionDelaySeconds=3600)
        assert service.wait_until_settled() == old
        service.wait(service.clusters, [old])
    assert (clusters.names("ADDED"), service.pod_names(old)) == ([stuck], pods)
    service.wait(lambda: answer(client), "hello 1")


def test_bounds_and_services_change_in_place_and_the_autoscalers_count_stays(kube, client):
    small = {"resources": {"requests": {"cpu": "100m", "memory": "256Mi"}}}
    cluster = echo_cluster(kube, enableInTreeAutoscaling=True, autoscalerOptions=small)
    service = create_echo(kube, cluster=cluster, serveConfigV2=serve_config(replicas=2))
    name = service.wait_until_settled()
    live = lambda: kube.get("RayCluster", name)["spec"]["workerGroupSpecs"][0]  # noqa: E731
    assert live()["replicas"] == 2
    pods = service.pod_names()

    service.edit_group(maxReplicas=3)
    service.patch(serveService={"spec": {"ports": [{"name": "serve", "port": 80}]}})
    service.wait_until_settled()
    assert (live()["maxReplicas"], live()["replicas"]) == (3, 2)
    service.wait(lambda: client.request("http://echo-serve-svc/", timeout=5).text, "hello 1")

    service.patch(serveConfigV2=serve_config(replicas=3))
    service.wait_until_settled()
    assert (live()["replicas"], service.clusters()) == (3, [name])
    assert set(service.pod_names()) > set(pods)


@pytest.fixture
def through_the_api_server(deployed):
    """The deployed operator, with --use-kubernetes-proxy."""

    def patch(role, deployment):
        deployed.kube.patch("ClusterRole", "ray-operator", role)
        deployed.kube.patch("Deployment", "ray-operator", deployment)
        deployed.kube.kubectl("rollout", "status", "deployment/ray-operator", "--timeout=180s")

    rules = deployed.kube.get("ClusterRole", "ray-operator")["rules"]
    template = deployed.kube.get("Deployment", "ray-operator")["spec"]["template"]
    try:
        patch(kubernetes_proxy_patch("ClusterRole"), kubernetes_proxy_patch("Deployment"))
        yield
    finally:
        patch({"rules": rules}, [{"op": "replace", "path": "/spec/template", "value": template}])


def proxied_calls(admin):
    lines = admin.request("GET", "/metrics").text.splitlines()
    counts = [line for line in lines if line.startswith("apiserver_request_total{")]
    return sum(float(line.split()[-1]) for line in counts if 'subresource="proxy"' in line)


@needs_ray("2.52.0", "token auth")
def test_a_cluster_with_token_auth_is_run_and_drained_through_the_api_server(
    kube, client, admin, through_the_api_server
):
    calls_before = proxied_calls(admin)
    cluster = echo_cluster(kube, authOptions={"mode": "token"})
    service = create_echo(kube, cluster=cluster, rayClusterDeletionDelaySeconds=0)
    service.wait_until_settled()
    service.wait(service.head_label, "true")
    service.wait(lambda: answer(client), "hello 1")
    assert client.request(SERVE_API).status == 401
    assert client.request(SERVE_API, method="PUT", body=json.dumps({"applications": []})).status == 401

    load = Load(client, {"keep-alive": 2})
    service.set_build("2")
    new = service.wait_until_settled()
    service.wait(service.clusters, [new])
    service.wait(lambda: load.answers("keep-alive", "hello 2"))
    totals = load.stop()["keep-alive"]
    assert totals["lost"] == 0, totals
    assert proxied_calls(admin) >= calls_before + 20
