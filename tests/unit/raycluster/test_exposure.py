"""The ports that run code are published only with a token, or if the user has disabled authentication."""

import json

import pytest
from msgspec.structs import replace

from ray_operator.kube.kinds import POD
from tests.support.kube import condition
from tests.support.manifests import cluster_spec, group, head, ray_cluster, ray_job, ray_service, template
from tests.support.ray_services import serve_config
from tests.unit.raycluster.test_redis_storage import CONDITION
from tests.unit.rayservice.model import Model, run
from tests.unit.schedulers.planning import Namespace, reasons, writes

TOKEN, DISABLED = {"authOptions": {"mode": "token"}}, {"authOptions": {"mode": "disabled"}}
NEW_RAY, OWN_IMAGE = template(image="rayproject/ray:2.61.0"), template(image="example.com/app")
BALANCER = {"serviceType": "LoadBalancer"}
WAYS = {
    "LoadBalancer": BALANCER,
    "NodePort": {"headService": {"spec": {"type": "NodePort", "externalTrafficPolicy": "Local"}}},
    "externalIPs": {"headService": {"spec": {"externalIPs": ["192.0.2.1"]}}},
    "Ingress": {"enableIngress": True},
    "Route": {"enableIngress": True},
}


def declaring(**ports):
    return template(ports=[{"name": name, "containerPort": number} for name, number in ports.items()])


def published(space):
    specs = [each["spec"] for each in space.all("Service")]
    outside = [each for each in specs if each["type"] != "ClusterIP" or "externalIPs" in each]
    return [*outside, *space.all("Ingress"), *space.all("Route")]


def numbers(spec):
    return {port["port"] for port in spec["ports"]}


@pytest.mark.parametrize("way", WAYS)
def test_a_cluster_without_a_token_runs_unpublished_until_that_is_waived(way):
    space = Namespace(ray_cluster(head=head(**WAYS[way])), openshift=way == "Route")
    [blocker] = space.reconcile().blockers
    assert blocker.reason == "NotPublished" and "authOptions" in blocker.message
    assert not published(space) and len(space.all("Pod")) == 2
    assert numbers(space.one("Service")["spec"]) >= {6379, 8265}
    assert "externalTrafficPolicy" not in space.one("Service")["spec"]
    space.edit(spec=DISABLED)
    space.reconcile()
    assert not reasons(space.reconcile()) and published(space)


@pytest.mark.parametrize("way", WAYS)
def test_what_is_published_already_stays_and_plan_lists_it(way):
    space = Namespace(
        ray_cluster(head=head(**WAYS[way])), openshift=way == "Route", default_auth_mode="disabled"
    )
    space.reconcile()
    del space.settings["default_auth_mode"]
    for pod in space.all("Pod"):
        pod["spec"]["containers"][0]["env"] = []
    forecast = space.reconcile()
    assert published(space) and not any(writes(forecast, kind) for kind in ("Service", "Ingress", "Route"))
    assert not forecast.blockers
    assert any("stays published" in each and "authOptions" in each for each in forecast.remarks)


@pytest.mark.parametrize(
    ("pods", "fields", "settings", "is_published"),
    [
        (template(), TOKEN, {}, True),
        (NEW_RAY, {}, {}, True),
        (OWN_IMAGE, {"rayVersion": "2.61.0"}, {}, True),
        (template(), {}, {"default_auth_mode": "token"}, True),
        (template(), {}, {"default_auth_mode": "disabled"}, True),
        (template(env=[{"name": "RAY_AUTH_MODE", "value": "token"}]), {}, {}, True),
        (template(env=[{"name": "RAY_AUTH_MODE", "value": "disabled"}]), {}, {}, True),
        (template(), {"rayVersion": "2.61.0"}, {}, False),
        (OWN_IMAGE, {"rayVersion": None}, {}, False),
        (template(image="rayproject/ray:2.50.0"), {}, {"default_auth_mode": "token"}, False),
    ],
)
def test_only_a_token_that_ray_will_demand_or_an_explicit_waiver_counts(pods, fields, settings, is_published):
    space = Namespace(ray_cluster(head=head(template=pods, **BALANCER), **fields), **settings)
    for _ in "before", "after the head exists":
        space.reconcile()
        assert bool(published(space)) == is_published


@pytest.mark.parametrize("edit", [TOKEN, {"headGroupSpec": {"template": NEW_RAY}}])
def test_a_token_counts_only_once_the_running_head_has_it(edit):
    space = Namespace(ray_cluster(groups=[]))
    space.reconcile()
    space.edit(spec=edit)
    space.edit(spec={"headGroupSpec": {"enableIngress": True}})
    space.reconcile()
    assert not published(space)
    del space.objects["Pod", space.one("Pod")["metadata"]["name"]]
    space.reconcile()
    assert published(space)


def test_a_published_service_gains_no_port_that_runs_code_and_keeps_its_address():
    space = Namespace(ray_cluster(head=head(template=declaring(serve=8000), **BALANCER)))
    assert not reasons(space.reconcile())
    space.edit(spec={"headGroupSpec": {"template": declaring(serve=8000, other=9000, ui=8265)}})
    assert "NotPublished" in reasons(space.reconcile())
    [spec] = published(space)
    assert (spec["type"], numbers(spec)) == ("LoadBalancer", {8000, 8080, 9000})


def test_a_node_port_without_a_token_does_not_become_a_load_balancer():
    space = Namespace(ray_cluster(head=head(serviceType="NodePort"), **DISABLED))
    space.reconcile()
    space.edit(spec={"authOptions": None, "headGroupSpec": BALANCER})
    assert "NotPublished" in reasons(space.reconcile())
    [spec] = published(space)
    assert spec["type"] == "NodePort" and 8265 in numbers(spec)


def test_a_proxy_in_front_of_the_dashboard_may_be_published():
    space = Namespace(ray_cluster(head=head(template=declaring(dashboard=8443), enableIngress=True)))
    assert not reasons(space.reconcile()) and published(space)


@pytest.mark.parametrize(("fields", "kind"), [({}, "ClusterIP"), (TOKEN, "LoadBalancer")])
def test_the_head_service_of_a_rayjob(fields, kind):
    space = Namespace(ray_job(cluster=cluster_spec(head=head(**BALANCER), **fields)))
    space.reconcile()
    name = space.one("RayCluster")["metadata"]["name"]
    space.edit(status={"jobDeploymentStatus": "Running", "rayClusterName": name, "jobId": "id"})
    space.reconcile()
    assert space.one("Service")["spec"]["type"] == kind


def test_a_rayservice_publishes_its_applications_and_nothing_that_runs_code():
    listed = [{"name": "serve", "port": 8000}, {"name": "admin", "port": 80, "targetPort": 8265}]
    config = cluster_spec(head=head(**BALANCER))
    model = Model(
        ray_service(cluster=config, serveConfigV2=serve_config("a"), serveService={"spec": {"ports": listed}})
    )
    run(model, 12)
    serve, own = (model.services[f"demo-{name}-svc"]["spec"] for name in ("serve", "head"))
    assert (serve["type"], numbers(serve), own["type"]) == ("LoadBalancer", {8000}, "ClusterIP")
    model.edit(rayClusterConfig=config | TOKEN)
    for _ in range(15):
        now = model.services.get("demo-head-svc", {"spec": own})["spec"]
        assert now["type"] == "ClusterIP" or now["selector"] != own["selector"]
        run(model, 1)
    model.edit(rayClusterConfig=config | DISABLED)
    run(model, 15)
    assert model.services["demo-head-svc"]["spec"]["type"] == "LoadBalancer"


def test_waiting_for_a_head_without_a_token_to_terminate_stalls_nothing():
    space = Namespace(ray_cluster(groups=[], head=head(**BALANCER)))
    space.reconcile()
    space.edit(spec=TOKEN)
    space.one("Pod")["metadata"]["deletionTimestamp"] = "2999-01-01T00:00:00Z"
    assert reasons(space.reconcile()) == ["Replacing"] and not published(space)


def test_the_upgrade_that_brings_a_token_is_not_stalled():
    config = cluster_spec(head=head(**BALANCER))
    model = Model(ray_service(cluster=config, serveConfigV2=serve_config("a")))
    run(model, 12)
    assert condition(model.service, "Stalled")["reason"] == "NotPublished"
    model.edit(rayClusterConfig=config | TOKEN)
    run(model, 2)
    assert condition(model.service, "Reconciling") and not condition(model.service, "Stalled")


def test_a_new_token_has_not_changed_for_pods_that_never_read_it():
    space = Namespace(ray_cluster(groups=[]))
    space.reconcile()
    started = {"name": "ray", "state": {"running": {"startedAt": "2020-01-01T00:00:00Z"}}}
    space.one("Pod")["status"] = {"phase": "Running", "containerStatuses": [started]}
    space.edit(spec=TOKEN)
    space.reconcile()
    space.one("Secret")["metadata"]["creationTimestamp"] = "2021-01-01T00:00:00Z"
    assert reasons(space.reconcile()) == ["OutdatedPods"]


def lose_the_head(space):
    del space.objects["Pod", space.one("Pod")["metadata"]["name"]]


def forget_records(space):
    """Leaves the objects as another operator would have made them."""
    for obj in space.objects.values():
        obj["metadata"].get("annotations", {}).pop("operator.ray.io/applied", None)


@pytest.mark.parametrize("way", WAYS)
def test_what_was_published_with_a_token_is_withdrawn_before_a_head_starts_without(way):
    space = Namespace(ray_cluster(groups=[], head=head(**WAYS[way]), **TOKEN), openshift=way == "Route")
    space.reconcile()
    lose_the_head(space)
    space.edit(spec={"authOptions": None})
    created = [(type(each).__name__, each.kind.name) for each in space.reconcile().actions]
    assert not published(space)
    space.reconcile()
    assert reasons(space.reconcile()) == ["NotPublished"] and space.all("Pod") and not published(space)
    withdrawn = next(at for at, (_, kind) in enumerate(created) if kind in ("Service", "Ingress", "Route"))
    assert ("Create", "Pod") not in created[:withdrawn]


@pytest.mark.parametrize("way", ["LoadBalancer", "Ingress", "Route"])
@pytest.mark.parametrize("recorded", [False, True])
def test_an_address_stays_for_as_long_as_the_running_head_demands_a_token(way, recorded):
    space = Namespace(ray_cluster(groups=[], head=head(**WAYS[way]), **TOKEN), openshift=way == "Route")
    space.reconcile()
    if not recorded:
        forget_records(space)
    space.edit(spec={"authOptions": None})
    assert any("will be withdrawn" in each.message for each in space.reconcile().blockers)
    assert published(space)
    lose_the_head(space)
    space.reconcile()
    assert not published(space)


def test_a_token_of_the_users_own_keeps_its_address_although_ray_version_is_stale():
    secret = {"secretKeyRef": {"name": "demo", "key": "auth_token"}}
    env = [{"name": "RAY_AUTH_MODE", "value": "token"}, {"name": "RAY_AUTH_TOKEN", "valueFrom": secret}]
    own = head(template=template(image="example.com/app", env=env), **BALANCER)
    space = Namespace(ray_cluster(groups=[], head=own, rayVersion="2.46.0"), default_auth_mode="disabled")
    space.reconcile()
    del space.settings["default_auth_mode"]
    forget_records(space)
    space.reconcile()
    lose_the_head(space)
    space.reconcile()
    assert published(space)


@pytest.mark.parametrize("way", ["Ingress", "Route"])
@pytest.mark.parametrize("obstacle", ["a faulty group", "no owner"])
def test_nothing_keeps_an_ingress_for_which_the_head_waits(way, obstacle):
    space = Namespace(ray_cluster(groups=[], head=head(**WAYS[way]), **TOKEN), openshift=way == "Route")
    space.reconcile()
    lose_the_head(space)
    has_run = [CONDITION | {"type": each} for each in ("Accepted", "RayClusterProvisioned")]
    space.edit(spec={"authOptions": None}, status={"conditions": has_run})
    if obstacle == "no owner":
        del space.one(way)["metadata"]["ownerReferences"]
    else:
        space.edit(spec={"workerGroupSpecs": [group(minReplicas=3, maxReplicas=1)]})
    for _ in "withdraw", "start":
        space.reconcile()
    assert not published(space) and space.all("Pod")


def test_an_ingress_that_leads_to_the_dashboard_among_other_paths_stays():
    space = Namespace(ray_cluster(groups=[], head=head(enableIngress=True), **DISABLED))
    space.reconcile()
    space.edit(spec={"authOptions": None})
    serve = {"path": "/app", "backend": {"service": {"name": "demo-head-svc", "port": {"number": 8000}}}}
    space.one("Ingress")["spec"]["rules"][0]["http"]["paths"].insert(0, serve)
    space.reconcile()
    assert published(space)


def test_a_rayjobs_service_is_withdrawn_when_its_cluster_loses_the_token():
    space = Namespace(ray_job(cluster=cluster_spec(head=head(**BALANCER), **TOKEN)))
    space.reconcile()
    name = space.one("RayCluster")["metadata"]["name"]
    space.edit(status={"jobDeploymentStatus": "Running", "rayClusterName": name, "jobId": "id"})
    space.reconcile()
    del space.one("RayCluster")["spec"]["authOptions"]
    space.reconcile()
    assert not published(space)


@pytest.mark.parametrize("way", WAYS)
def test_disabling_the_token_withdraws_nothing(way):
    space = Namespace(ray_cluster(groups=[], head=head(**WAYS[way]), **TOKEN), openshift=way == "Route")
    space.reconcile()
    space.edit(spec=DISABLED)
    lose_the_head(space)
    space.reconcile()
    assert published(space) and space.all("Pod")


@pytest.mark.parametrize("openshift", [False, True])
@pytest.mark.parametrize("recorded", [False, True])
def test_a_live_ingress_is_not_moved_from_a_proxy_to_the_dashboard(openshift, recorded):
    proxied = head(template=declaring(dashboard=8443), enableIngress=True)
    space = Namespace(ray_cluster(head=proxied), openshift=openshift)
    space.reconcile()
    if not recorded:
        forget_records(space)
    space.edit(spec={"headGroupSpec": {"template": declaring(dashboard=8265)}})
    space.reconcile()
    assert not published(space) and "NotPublished" in reasons(space.reconcile())


def test_the_dashboard_is_not_moved_to_a_port_that_is_published():
    space = Namespace(ray_cluster(head=head(template=declaring(web=9000), **BALANCER)))
    space.reconcile()
    space.edit(spec={"headGroupSpec": {"rayStartParams": {"dashboard-port": "9000"}}})
    space.reconcile()
    assert not published(space)


class ModelWithTokens(Model):
    def pods(self, name):
        """Gives the Pods the mode of their cluster, as the RayCluster controller does."""
        mode = (self.clusters[name]["spec"].get("authOptions") or {}).get("mode", "")
        ray = {"name": "ray", "env": [{"name": "RAY_AUTH_MODE", "value": mode}]}
        spec = POD.decode(json.dumps({"metadata": {}, "spec": {"containers": [ray]}}).encode()).spec
        return [replace(pod, spec=spec) for pod in super().pods(name)]


def test_a_rayservice_that_loses_its_token_publishes_only_its_applications():
    config = cluster_spec(head=head(**BALANCER))
    model = ModelWithTokens(ray_service(cluster=config | TOKEN, serveConfigV2=serve_config("a")))
    run(model, 12)
    before = model.services["demo-head-svc"]["spec"]
    assert before["type"] == "LoadBalancer"
    model.edit(rayClusterConfig=config | {"authOptions": None})
    for _ in range(15):
        run(model, 1)
        now = model.services.get("demo-head-svc", {"spec": before})["spec"]
        assert now["type"] == "ClusterIP" or now["selector"] == before["selector"]
    serve, own = (model.services[f"demo-{name}-svc"]["spec"] for name in ("serve", "head"))
    assert (serve["type"], own["type"]) == ("LoadBalancer", "ClusterIP")
