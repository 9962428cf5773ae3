"""Incremental upgrades on a real API server. They install CRDs, so they have a control plane of their own."""

import pytest

from tests.integration.rayservice.left_behind import incremental_objects
from tests.integration.rayservice.test_takeover import built, manifest, restore
from tests.integration.test_plan import plan
from tests.support import gateways
from tests.support.gateways import backends, shares, strategy
from tests.support.ray_services import RayService, serve_config

OLD, NEW = "s-aaaaa", "s-bbbbb"


def autoscaled(build):
    return built(build) | {"enableInTreeAutoscaling": True}


@pytest.mark.crds("platform")
def test_the_life_of_two_services_from_a_missing_crd_and_a_takeover_to_their_end(own_world):
    world, kube = own_world, own_world.kube
    world.operator.start()
    fresh = world.serving(cluster=autoscaled("1"))
    first = fresh.active()
    fresh.patch(upgradeStrategy=strategy(surge=100, step=100))
    fresh.wait_for("Accepted", "False", "Unsupported", "gateways.gateway.networking.k8s.io", "install")
    assert (fresh.clusters(), fresh.target(), fresh.state("Ready")[0]) == ([first], first, "True")

    world.operator.stop()
    gateways.install_crds(kube)
    wanted = manifest(autoscaled("2"), word="new", upgradeStrategy=strategy())
    objects = incremental_objects(wanted, {OLD: autoscaled("1"), NEW: autoscaled("2")}, (50, 100, 50))
    running = {OLD: serve_config("old", target_capacity=50), NEW: serve_config("new", target_capacity=100)}
    restore(world, objects, running)
    taken_over = RayService(kube, "s")
    planned = plan(kube).stdout
    assert f"RayCluster {NEW} has 50% of the traffic and a capacity of 100%" in planned
    assert f"Gateway {fresh.name}-gateway" in planned

    with gateways.gateway_controller(kube) as routes:
        world.operator.start()
        fresh.wait(lambda: kube.find("HTTPRoute", f"{fresh.name}-httproute"))
        fresh.wait_until_settled()
        fresh.set_build("2")
        assert taken_over.wait_until_settled() == NEW
        second = fresh.wait_until_settled()
        assert fresh.target() == second
        assert (shares(fresh.get()), fresh.status()["numServeEndpoints"]) == ((100, None, None), 1)

        def weights(name):
            found = [
                backends(obj) for _, obj in routes.events if obj["metadata"]["name"] == f"{name}-httproute"
            ]
            return [each for index, each in enumerate(found) if each not in found[:index]]

        blue, green = (f"{fresh.name}-{colour}-svc" for colour in ("blue", "green"))
        assert weights(fresh.name) == [
            {blue: 100},
            {blue: 100, green: 0},
            {blue: 0, green: 100},
            {green: 100},
        ]
        old, new = f"{OLD}-serve-svc", f"{NEW}-serve-svc"
        assert weights("s") == [{old: 50, new: 50}, {old: 0, new: 100}, {new: 100}]
        assert (world.words(OLD), world.ray.cluster(OLD).serve.target_capacity) == (["old"], 0)
        assert not any(kube.find("Service", f"{name}-serve-svc") for name in (first, second))

        fresh.annotate({"operator.ray.io/gateway": "edge/public", "operator.ray.io/hostnames": "a.example"})
        fresh.wait(lambda: kube.names("Gateway"), ["s-gateway"])
        assert not [reason for reason in fresh.event_reasons() if "Failed" in reason]

        fresh.annotate({"operator.ray.io/gateway": None, "operator.ray.io/hostnames": None})
        ref = {"name": "public", "sectionName": "web", "port": 8080}
        fresh.patch(upgradeStrategy={"clusterUpgradeOptions": {"gatewayClassName": None, "gatewayRef": ref}})
        fresh.wait_for("UpToDate", "False", f"Gateway {kube.namespace}/public does not exist")
        fresh.wait(lambda: "FailedToGetGateway" in fresh.event_reasons())
        spec = {"gatewayClassName": "test", "listeners": [{"name": "web", "protocol": "HTTP", "port": 8080}]}
        kind = {"apiVersion": f"{gateways.GROUP}/v1", "kind": "Gateway"}
        kube.create(kind | {"metadata": {"name": "public"}, "spec": spec})
        fresh.wait_for("UpToDate", "True")
        [parent] = kube.get("HTTPRoute", f"{fresh.name}-httproute")["spec"]["parentRefs"]
        assert ref.items() <= parent.items()

        fresh.patch(upgradeStrategy=None)
        taken_over.patch(suspend=True)
        taken_over.wait_for("Suspended", "True")
        fresh.wait_for("UpToDate", "True", f"HTTPRoute {fresh.name}-httproute")
        kube.delete("HTTPRoute", f"{fresh.name}-httproute")
        fresh.wait(lambda: kube.names("Gateway") + kube.names("HTTPRoute"), ["public"])
        fresh.wait(lambda: kube.find("Service", green), None)
    assert fresh.target() == second
    assert {
        "CreatedGateway",
        "UpdatedHTTPRoute",
        "DeletedGateway",
    } <= fresh.event_reasons()
    failed = {reason for reason in fresh.event_reasons() | taken_over.event_reasons() if "Failed" in reason}
    assert failed == {"FailedToGetGateway"}
