"""What the operator owns of a Gateway and an HTTPRoute, and what it leaves to others."""

import copy

import pytest

from controller_runtime.errors import ApiError
from tests.support.gateways import backends, shares, strategy
from tests.support.kube import condition
from tests.support.manifests import head, template
from tests.support.ray_services import serve_config
from tests.unit.rayservice.gateway_model import GATEWAY, ROUTE
from tests.unit.rayservice.test_incremental_steps import ALONE, Service

SHARED = {
    "operator.ray.io/gateway": "edge/public/https",
    "operator.ray.io/hostnames": "a.example, *.b.example",
}
HOSTNAMES = "operator.ray.io/hostnames"
HEADER = {"type": "RequestHeaderModifier", "requestHeaderModifier": {"remove": ["cookie"]}}


def test_what_a_user_adds_survives_an_upgrade():
    service = Service()
    gateway, route = service.gateway.gateways[GATEWAY]["spec"], service.gateway.route["spec"]
    gateway["listeners"][0]["hostname"] = "a.example"
    gateway["listeners"].append({"name": "https", "protocol": "HTTPS", "port": 443})
    route["hostnames"] = ["a.example"]
    route["parentRefs"] = [route["parentRefs"][0] | {"sectionName": "https"}, {"name": "internal"}]
    route["rules"][0] |= {"timeouts": {"request": "5s"}, "filters": [HEADER]}
    route["rules"][0]["backendRefs"][0]["filters"] = [HEADER]
    docs = {"matches": [{"path": {"value": "/docs"}}], "backendRefs": [{"name": "docs", "port": 80}]}
    route["rules"] += [docs, copy.deepcopy(route["rules"][0]) | {"matches": [{"method": "POST"}]}]
    expected = copy.deepcopy((gateway, route))
    for rule in (0, 2):
        expected[1]["rules"][rule]["backendRefs"][0]["name"] = "demo-green-svc"

    service.upgrade((100, 40, 20))
    assert backends(service.gateway.route, 2) == {"demo-blue-svc": 80, "demo-green-svc": 20}
    service.until(ALONE)
    assert (service.gateway.gateways[GATEWAY]["spec"], service.gateway.route["spec"]) == expected


def test_direct_edits_of_the_operators_own_fields_are_undone():
    service = Service(interval=100)
    service.upgrade((100, 40, 20))
    before = copy.deepcopy((service.gateway.gateways[GATEWAY]["spec"], service.gateway.route["spec"]))
    service.gateway.gateways[GATEWAY]["spec"] = {
        "gatewayClassName": "x",
        "listeners": [{"name": "http", "port": 1}],
    }
    del service.gateway.route["spec"]["rules"][0]["backendRefs"][0]
    service.wait(1)
    assert (service.gateway.gateways[GATEWAY]["spec"], service.gateway.route["spec"]) == before

    service.gateway.routes.clear()
    service.wait(1)
    assert service.gateway.route["spec"] == before[1]


def test_the_route_moves_to_a_shared_gateway_and_back():
    service = Service()
    own = copy.deepcopy(service.gateway.route["spec"])
    service.gateway.answers = False
    for key, value in SHARED.items():
        service.annotate(key, value)
    service.wait(3)
    spec = service.gateway.route["spec"]
    assert spec["parentRefs"] == [{"namespace": "edge", "name": "public", "sectionName": "https"}]
    assert spec["hostnames"] == ["a.example", "*.b.example"]
    assert service.up_to_date().startswith(
        "GatewayNotReady: for Gateway edge/public, HTTPRoute demo-httproute"
    )
    assert GATEWAY in service.gateway.gateways

    service.gateway.answers = True
    service.upgrade(ALONE)
    assert service.gateway.gateways == {}

    for key in SHARED:
        service.annotate(key, None)
    service.wait(3)
    own["rules"][0]["backendRefs"][0]["name"] = "demo-green-svc"
    assert (service.gateway.route["spec"], list(service.gateway.gateways)) == (own, [GATEWAY])


def test_an_edit_of_the_route_that_is_refused_does_not_keep_traffic_on_a_failed_cluster():
    service = Service(interval=30)
    service.upgrade((100, 40, 20))
    apply = service.apply

    def refuse_hostnames(action):
        if "hostnames" in getattr(action, "patch", {}).get("spec", {}):
            raise ApiError(403, "Forbidden", "a policy refuses it")
        apply(action)

    service.apply = refuse_hostnames
    service.annotate("operator.ray.io/hostnames", "a.example")
    service.wait(5)
    assert "a policy refuses it" in service.up_to_date()
    service.stop(service.new)
    service.wait(1)
    assert service.gateway.traffic() == {service.old: 100}


def test_a_route_that_the_gateway_refuses_holds_the_upgrade_and_says_why():
    service = Service()
    service.upgrade((100, 40, 20))
    service.wait(1)
    service.gateway.answers = False
    refusal = {"status": "False", "reason": "NotAllowedByListeners", "message": "no"}
    service.gateway.route["status"]["parents"][0]["conditions"][0] |= refusal
    service.wait(30)
    assert shares(service.service) == (100, 40, 20)
    assert service.up_to_date().startswith("GatewayNotReady")
    assert "has Accepted=False (NotAllowedByListeners: no)" in service.up_to_date()


@pytest.mark.parametrize("name", [GATEWAY, ROUTE])
def test_somebody_elses_object_is_neither_changed_nor_deleted(name):
    service = Service(upgradeStrategy=None)
    table = service.gateway.gateways if name == GATEWAY else service.gateway.routes
    spec = {"parentRefs": [], "rules": [{"backendRefs": []}]}
    kind = "Gateway" if name == GATEWAY else "HTTPRoute"
    table[name] = {"kind": kind, "metadata": {"name": name, "namespace": "ns", "generation": 1}, "spec": spec}

    service.edit(upgradeStrategy=strategy())
    service.wait(5)
    assert f"{name} was not created for this resource" in service.up_to_date()
    assert service.selected == service.old
    service.edit(suspend=True)
    service.wait(5)
    assert (list(table), table[name]["spec"]) == ([name], spec)


def test_somebody_elses_service_is_never_a_backend():
    service = Service()
    theirs = {"metadata": {"name": "demo-green-svc", "namespace": "ns"}, "spec": {"selector": {"app": "x"}}}
    service.services["demo-green-svc"] = copy.deepcopy(theirs)
    service.upgrade((100, 40, 0))
    service.wait(20)
    assert "Service demo-green-svc was not created for this resource" in service.up_to_date()
    assert (backends(service.gateway.route), service.services["demo-green-svc"]) == (
        {"demo-blue-svc": 100},
        theirs,
    )


def test_the_backends_are_never_load_balancers_and_take_turns():
    service = Service()
    config = service.spec["rayClusterConfig"]
    service.edit(
        rayClusterConfig={"headGroupSpec": config["headGroupSpec"] | {"serviceType": "LoadBalancer"}}
    )
    service.upgrade(ALONE)
    service.revert()
    service.until((100, 40, 20))
    assert backends(service.gateway.route) == {"demo-green-svc": 80, "demo-blue-svc": 20}
    assert {service.services[name]["spec"]["type"] for name in backends(service.gateway.route)} == {
        "ClusterIP"
    }


def referring(**ref):
    found = strategy(surge=40, step=20, gateway_class=None)
    return found | {"clusterUpgradeOptions": found["clusterUpgradeOptions"] | {"gatewayRef": ref}}


def add_gateway(service, name):
    metadata = {"name": name, "namespace": "edge", "generation": 1}
    service.gateway.gateways[name] = {"kind": "Gateway", "metadata": metadata, "spec": {"listeners": []}}
    service.gateway.progress()
    return copy.deepcopy(service.gateway.gateways[name])


def test_a_referenced_gateway_gets_the_route_and_is_never_written():
    service = Service(annotations={HOSTNAMES: "a.example"})
    theirs = add_gateway(service, "public")
    service.edit(upgradeStrategy=referring(name="public", namespace="edge", sectionName="https", port=443))
    service.upgrade(ALONE)
    parent = {"namespace": "edge", "name": "public"}
    assert service.gateway.route["spec"]["parentRefs"] == [parent | {"sectionName": "https", "port": 443}]

    for ref, listener in (({"sectionName": None, "port": 80}, {"port": 80}), ({"port": None}, {})):
        service.edit(upgradeStrategy=referring(**ref))
        service.wait(3)
        assert service.gateway.route["spec"]["parentRefs"] == [parent | listener]
        assert service.up_to_date().startswith("InEffect")
    service.edit(suspend=True)
    service.wait(3)
    assert (service.gateway.routes, service.gateway.gateways) == ({}, {"public": theirs})


@pytest.mark.parametrize("before", [None, strategy()], ids=["a new route", "a route that moves"])
def test_no_route_takes_all_requests_to_a_gateway_in_another_namespace(before):
    service = Service(upgradeStrategy=before)
    add_gateway(service, "public")
    routes = copy.deepcopy(service.gateway.routes)
    service.edit(upgradeStrategy=referring(name="public", namespace="edge"))
    service.wait(5)
    assert service.gateway.routes == routes and (GATEWAY in service.gateway.gateways) == bool(before)
    assert service.up_to_date().startswith("NotPublished") and HOSTNAMES in service.up_to_date()

    service.annotate(HOSTNAMES, "a.example")
    service.wait(5)
    assert service.up_to_date().startswith("InEffect")

    service.annotate(HOSTNAMES, None)
    service.upgrade(ALONE)
    service.wait(5)
    assert service.gateway.route["spec"]["hostnames"] == ["a.example"]
    assert service.up_to_date().startswith("NotPublished")


@pytest.mark.parametrize(
    ("namespace", "route"),
    [
        ("ns", {}),
        ("edge", {"parentRefs": [{"namespace": "edge", "name": "public"}]}),
        ("edge", {"hostnames": ["a.example"]}),
    ],
    ids=["its own namespace", "attached already", "the user's hostnames"],
)
def test_a_route_that_takes_nothing_from_others_needs_no_annotation(namespace, route):
    service = Service()
    add_gateway(service, "public")
    service.gateway.route["spec"] |= route
    service.edit(upgradeStrategy=referring(name="public", namespace=namespace))
    service.wait(5)
    assert service.gateway.route["spec"]["parentRefs"] == [{"namespace": namespace, "name": "public"}]
    assert service.up_to_date().startswith("InEffect")


def test_a_suspension_spares_a_referenced_gateway_that_the_operator_once_created():
    service = Service()
    service.edit(upgradeStrategy=referring(name=GATEWAY), suspend=True)
    service.wait(3)
    assert (service.clusters, list(service.gateway.gateways)) == ({}, [GATEWAY])
    assert service.up_to_date().startswith("InEffect")


def test_a_referenced_gateway_that_is_missing_is_reported_and_holds_the_upgrade():
    service = Service(annotations={"operator.ray.io/hostnames": "a.example"})
    service.edit(upgradeStrategy=referring(name="public"))
    service.wait(2)
    assert service.up_to_date().startswith("GatewayNotReady: Gateway ns/public does not exist; create it")
    assert {event.reason for event in service.events if event.warning} == {"FailedToGetGateway"}
    service.upgrade((100, 0, 0))
    service.wait(20)
    assert (shares(service.service), list(service.gateway.gateways)) == ((100, 0, 0), [GATEWAY])

    add_gateway(service, "public")
    service.until(ALONE)
    assert service.gateway.route["spec"]["parentRefs"] == [{"namespace": "ns", "name": "public"}]


def test_both_clusters_are_told_to_let_their_replicas_finish_before_a_capacity_is_lowered():
    service = Service(annotations={"operator.ray.io/drain-timeout": "2m"})
    assert not service.jobs
    service.upgrade((100, 40, 0))
    assert service.jobs == {"ray-operator-patient-stops-120"}


def test_the_timeout_is_removed_for_a_gateway_that_has_none():
    service = Service()
    service.gateway.answers = False
    refusal = {"status": "False", "reason": "UnsupportedValue"}
    service.gateway.route["status"]["parents"][0]["conditions"][0] |= refusal
    service.wait(1)
    service.gateway.answers = True
    service.wait(2)
    assert "timeouts" not in service.gateway.route["spec"]["rules"][0]
    assert service.up_to_date().startswith("InEffect")


def test_a_serve_service_from_before_this_strategy_stays_and_follows_the_larger_share():
    service = Service(upgradeStrategy=None)
    uid = service.services["demo-serve-svc"]["metadata"]["uid"]
    service.edit(upgradeStrategy=strategy(surge=40, step=20))
    service.wait(5)
    service.upgrade((60, 80, 40))
    assert service.selected == service.old
    service.until((60, 80, 60))
    assert service.selected == service.new
    assert (20, 100, 80) in service.until(ALONE)
    assert (service.selected, service.services["demo-serve-svc"]["metadata"]["uid"]) == (service.new, uid)


@pytest.mark.parametrize(
    ("name", "exists"), [("demo-large-serve-svc", False), ("demo-gpt4x-serve-svc", True)]
)
def test_a_rule_for_the_service_of_a_neighbour_with_a_longer_name_is_kept(name, exists):
    service = Service()
    if exists:
        service.services[name] = {"metadata": {"name": name, "namespace": "ns"}, "spec": {}}
    rule = {"matches": [{"path": {"value": "/large"}}], "backendRefs": [{"name": name, "port": 8000}]}
    service.gateway.route["spec"]["rules"].append(copy.deepcopy(rule))
    service.upgrade((100, 40, 20))
    assert service.gateway.route["spec"]["rules"][1] == rule


INVALID = [
    {"serveConfigV2": "["},
    {"upgradeStrategy": strategy(step=0)},
    {"upgradeStrategy": strategy(gateway_class="No Class")},
    {"upgradeStrategy": {"type": "Typo"}},
]


@pytest.mark.parametrize("edit", INVALID, ids=["config", "step", "class", "type"])
def test_a_route_that_is_deleted_under_an_invalid_spec_returns_at_its_step(edit):
    service = Service()
    service.upgrade((60, 80, 60))
    service.edit(**edit)
    service.wait(2)
    before = copy.deepcopy(service.gateway.route["spec"])
    service.gateway.routes.clear()
    service.wait(5)
    assert (service.gateway.route["spec"], shares(service.service)) == (before, (60, 80, 60))
    assert [service.replicas(each) for each in (service.old, service.new)] == [6, 8]


def test_a_route_whose_shared_gateway_the_spec_no_longer_names_waits_and_is_not_ready():
    service = Service(annotations=SHARED)
    service.upgrade((60, 80, 60))
    service.annotate("operator.ray.io/hostnames", None)
    service.gateway.routes.clear()
    service.wait(5)
    assert (service.gateway.routes, service.gateway.gateways) == ({}, {})
    assert condition(service.service, "Ready")["status"] == "False"
    service.annotate("operator.ray.io/hostnames", "a.example")
    service.wait(1)
    assert service.gateway.traffic() == {service.old: 40, service.new: 60}


@pytest.mark.parametrize("controller", ["example.com/removed", "example.com/test"])
def test_a_stale_entry_in_the_routes_status_holds_nothing_up(controller):
    service = Service()
    stale = copy.deepcopy(service.gateway.route["status"]["parents"][0]) | {"controllerName": controller}
    if controller.endswith("removed"):
        stale["conditions"][0]["status"] = "False"
    progress = service.gateway.progress

    def keep_it():
        progress()
        service.gateway.route["status"]["parents"].insert(0, stale)

    service.gateway.progress = keep_it
    service.upgrade(ALONE)


@pytest.mark.parametrize("port", [True, False])
def test_accepted_says_that_grpc_has_no_route(port):
    service = Service()
    ports = [{"name": "serve", "containerPort": 8000}, {"name": "serve-grpc", "containerPort": 9000}]
    if port:
        service.edit(rayClusterConfig={"headGroupSpec": head(template=template(ports=ports))})
    else:
        service.edit(serveConfigV2=serve_config("old", grpc_options={"grpc_servicer_functions": ["a.b"]}))
    service.reconcile()
    assert "has no route" in condition(service.service, "Accepted")["message"]
