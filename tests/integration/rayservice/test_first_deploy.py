"""From a new RayService to endpoints that take traffic."""

import json
import math
import re
from functools import partial

import pytest
import yaml

from tests.support.manifests import cluster_spec, group, head, ray_cluster, template
from tests.support.ray_services import serve_config
from tests.support.waiting import consistently, eventually


@pytest.mark.crds("ours", "kuberay")
def test_a_rayservice_gets_a_cluster_then_its_config_then_two_services(world):
    world.ray.defaults = {"deploying": True}
    service = world.create(labels={"team": "search"}, annotations={"note": "kept"})
    name = service.wait_for_pending()

    def applications(role):
        return service.status()[role]["applicationStatuses"]

    service.wait(lambda: applications("pendingServiceStatus")["echo"]["status"], "DEPLOYING")
    assert service.state("Ready") == service.state("UpgradeInProgress") == ("False", "Initializing")
    assert service.condition("UpToDate")["status"] == "False"
    assert world.kube.names("Service", service.origin) == []

    world.ray.cluster(name).set(deploying=False)
    assert service.wait_until_settled() == name
    service.wait(lambda: service.status()["numServeEndpoints"], 2)

    assert re.fullmatch(rf"{service.name}-[bcdfghjklmnpqrstvwxz2456789]{{5}}", name)
    cluster, owner = world.kube.get("RayCluster", name), service.get()
    assert cluster["spec"] == owner["spec"]["rayClusterConfig"]
    assert cluster["metadata"]["labels"] == {"team": "search", **service.origin}
    assert cluster["metadata"]["annotations"]["note"] == "kept"
    assert cluster["metadata"]["ownerReferences"][0]["uid"] == owner["metadata"]["uid"]
    assert world.ray.cluster(name).puts == [yaml.safe_load(serve_config())]

    serve, head_ = (world.kube.get("Service", each) for each in (service.serve_service, service.head_service))
    assert serve["spec"]["selector"] == {"ray.io/cluster": name, "ray.io/serve": "true"}
    assert [(port["name"], port["port"]) for port in serve["spec"]["ports"]] == [("serve", 8000)]
    assert serve["metadata"]["labels"] == {**service.origin, "ray.io/serve": f"{service.name}-serve"}
    assert head_["spec"]["selector"] == {"ray.io/cluster": name, "ray.io/node-type": "head"}
    assert head_["spec"]["clusterIP"] == "None"
    assert head_["spec"]["ports"] == world.kube.get("Service", f"{name}-head-svc")["spec"]["ports"]

    assert owner["status"]["serviceStatus"] == "Running"
    assert owner["status"]["observedGeneration"] == owner["metadata"]["generation"]
    assert service.pending() is None
    assert service.state("Ready") == ("True", "NonZeroServeEndpoints")
    assert service.state("UpgradeInProgress") == ("False", "NoPendingCluster")
    assert applications("activeServiceStatus") == {
        "echo": {"status": "RUNNING", "serveDeploymentStatuses": {"Echo": {"status": "HEALTHY"}}}
    }
    eventually(
        lambda: service.event_reasons() >= {"CreatedRayCluster", "CreatedService", "UpdatedServeApplications"}
    )
    for metric, value in (("ready", "true"), ("upgrade_in_progress", "false")):
        series = {"name": service.name, "uid": owner["metadata"]["uid"], "condition": value}
        eventually(partial(world.operator.metric, f"kuberay_service_condition_{metric}", **series), 1)


@pytest.mark.long
def test_the_head_takes_traffic_only_while_its_proxy_is_healthy(world):
    claims = template(labels={"ray.io/serve": "true"})
    with world.kube.watch("Pod", {"ray.io/node-type": "head"}) as heads:
        service = world.serving(cluster=cluster_spec(head=head(template=claims)))
        ray = world.ray.cluster(service.active())

        def history():
            own = [pod for _, pod in heads.events if pod["metadata"]["name"].startswith(ray.name)]
            labels = [pod["metadata"]["labels"]["ray.io/serve"] for pod in own]
            return [label for index, label in enumerate(labels) if labels[index - 1 : index] != [label]]

        ray.set(head_proxy_misses=1)
        enough = ray.head_checks + 2
        service.wait(lambda: ray.head_checks >= enough)
        assert history() == ["false", "true"], "one missed check took the head out"

        ray.set(head_proxy_misses=math.inf)
        service.wait(service.head_label, "false")
        ray.set(head_proxy_misses=0)
        service.wait(history, ["false", "true", "false", "true"])


def test_the_head_can_be_kept_out_of_the_serve_service(world):
    service = world.serving(excludeHeadPodFromServeSvc=True)
    cluster = service.active()
    assert (service.head_label(), service.status()["numServeEndpoints"]) == ("false", 1)

    for excluded, endpoints in ((False, 2), (True, 1)):
        service.patch(excludeHeadPodFromServeSvc=excluded)
        service.wait(lambda: service.status()["numServeEndpoints"], endpoints)
    assert service.clusters() == [cluster]


@pytest.mark.parametrize(
    ("options", "scheme"),
    [({"port": 8100}, "HTTP"), ({"port": 8100, "ssl_certfile": "/c", "ssl_keyfile": "/k"}, "HTTPS")],
)
def test_workers_and_the_head_are_checked_where_serve_listens(world, options, scheme):
    ports = [{"name": "serve", "containerPort": 8100}, {"name": "dashboard", "containerPort": 8265}]
    spec = cluster_spec(
        head=head(template=template(ports=ports)),
        groups=[group(template=template(labels={"ray.io/serve": "false"}))],
    )
    service = world.serving(cluster=spec, serveConfigV2=serve_config(http_options=options))

    [worker] = service.pods(node_type="worker")
    probe = worker["spec"]["containers"][0]["readinessProbe"]
    assert worker["metadata"]["labels"]["ray.io/serve"] == "true"
    assert probe["httpGet"] == {"path": "/-/healthz", "port": 8100, "scheme": scheme}
    assert (probe["periodSeconds"], probe["failureThreshold"]) == (1, 3)
    assert "/-/healthz" not in json.dumps(service.head()["spec"])


def test_only_a_standalone_cluster_gets_a_serve_service_of_its_own(world):
    asks = {"ray.io/enable-serve-service": "true"}
    world.kube.create(ray_cluster("alone", annotations=asks))
    service = world.serving(annotations=asks)

    assert eventually(lambda: world.kube.get("Service", "alone-serve-svc"))["spec"]["selector"] == {
        "ray.io/cluster": "alone"
    }
    worker = eventually(lambda: service.pods("alone", "worker")[0])
    assert "/-/healthz" not in json.dumps(worker["spec"])
    assert world.kube.get("RayCluster", service.active())["metadata"]["annotations"].items() >= asks.items()
    assert world.kube.find("Service", f"{service.active()}-serve-svc") is None


def test_the_config_reaches_ray_as_kubernetes_reads_yaml(world):
    args = "{a: y, b: 1.0, c: 1e3, d: 0o17, e: 1:30, f: 2024-01-02, g: '1.0', on: 3.10}"
    service = world.serving(
        serveConfigV2=f"applications:\n- import_path: echo:app\n  args: {args}\n---\nx: 1"
    )

    [sent] = world.ray.cluster(service.active()).puts
    assert json.dumps(sent, separators=(",", ":")) == (
        '{"applications":[{"args":{"a":true,"b":1,"c":1000,"d":15,"e":"1:30","f":"2024-01-02","g":"1.0",'
        '"true":3.1},"import_path":"echo:app"}]}'
    )
    assert list(service.status()["activeServiceStatus"]["applicationStatuses"]) == ["default"]


@pytest.mark.long
def test_a_slow_first_put_is_neither_cut_off_nor_repeated(world):
    world.ray.defaults = {"holding_puts": True}
    service = world.create()
    ray = world.ray.cluster(service.wait_for_pending())
    service.wait(lambda: len(ray.puts), 1)
    consistently(lambda: len(ray.puts), 1, duration=6)

    ray.set(holding_puts=False)
    service.wait_until_settled()
    assert len(ray.puts) == 1
