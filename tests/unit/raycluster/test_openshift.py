"""On OpenShift, `enableIngress` creates a Route."""

import re

import pytest

from tests.support.manifests import NO_AUTH, head, ray_cluster
from tests.unit.schedulers.planning import Namespace, reasons, writes

LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def published(name="demo", namespace="ns", annotations=None, others=(), **fields):
    cluster = ray_cluster(
        name, annotations=annotations, head=head(enableIngress=True, **fields), authOptions=NO_AUTH
    )
    space = Namespace(cluster, namespace, openshift=True)
    for obj in others:
        space.add(obj)
    space.first = space.reconcile()
    return space


def edit(space, **fields):
    space.edit(spec={"headGroupSpec": fields})
    return space.reconcile()


def test_the_route_is_like_kuberays():
    space = published(annotations={"a": "b", LAST_APPLIED: "{}"})
    route = space.one("Route")
    assert route["spec"] == {
        "to": {"kind": "Service", "name": "demo-head-svc", "weight": 100},
        "port": {"targetPort": 8265},
        "wildcardPolicy": "None",
    }
    ingress = Namespace(space.resource, openshift=True, ingress_on_openshift=True)
    ingress.reconcile()
    assert route["metadata"]["labels"] == ingress.one("Ingress")["metadata"]["labels"]
    assert (route["metadata"]["name"], route["metadata"]["annotations"]["a"]) == ("demo-head-route", "b")
    assert LAST_APPLIED not in route["metadata"]["annotations"]
    assert not space.all("Ingress") and not ingress.all("Route")


@pytest.mark.parametrize(("target", "expected"), [(9000, 9000), ("web", "dashboard")])
def test_it_leads_to_the_port_behind_the_services(target, expected):
    service = {"spec": {"ports": [{"name": "dashboard", "port": 80, "targetPort": target}]}}
    assert published(headService=service).one("Route")["spec"]["port"] == {"targetPort": expected}


def test_it_follows_edits_and_is_deleted_when_switched_off():
    space = published()
    edit(space, ingressOptions={"host": "ray.test", "path": "/ray", "tls": [{"hosts": ["ray.test"]}]})
    spec = space.one("Route")["spec"]
    assert (spec["host"], spec["path"], spec["tls"]["termination"]) == ("ray.test", "/ray", "edge")
    edit(space, ingressOptions={"path": None, "tls": None})
    assert space.one("Route")["spec"].keys() == {"to", "port", "wildcardPolicy", "host"}
    assert writes(edit(space, ingressOptions=None), "Route") == ["Delete"]
    assert writes(space.reconcile(), "Route") == ["Create"]
    assert writes(edit(space, enableIngress=False), "Route") == ["Delete"]


def test_the_host_that_openshift_chose_and_tls_added_by_hand_stay():
    space = published()
    space.one("Route")["spec"] |= {"host": "demo.apps.test", "tls": {"termination": "edge"}}
    assert not space.reconcile().actions


@pytest.mark.parametrize(
    ("options", "named"),
    [({"tls": [{"secretName": "mine"}]}, "secretName"), ({"pathType": "Exact"}, "pathType")],
)
def test_what_a_route_cannot_do_is_refused_and_the_cluster_still_runs(options, named):
    space = published(ingressOptions=options)
    [blocker] = space.first.blockers
    assert blocker.reason == "RouteNotManaged" and named in blocker.message
    assert not space.all("Route") and len(space.all("Pod")) == 2

    space = published()
    forecast = edit(space, ingressOptions=options)
    assert not forecast.actions and "is left as it is" in forecast.blockers[0].message


def test_a_route_of_the_users_takes_its_place_and_is_never_touched():
    mine = published().one("Route")
    mine["metadata"] |= {"name": "mine", "ownerReferences": []}
    space = published(others=[mine])
    assert not writes(space.first, "Route") and not space.first.blockers
    assert not writes(edit(space, enableIngress=False), "Route")


def test_two_clusters_whose_names_are_cut_alike_get_a_route_each():
    namespace = "n" * 40
    first = published("experiment1-a", namespace).one("Route")
    assert first["metadata"]["name"] == "experiment1"
    first["metadata"]["ownerReferences"][0]["uid"] = "another"
    space = published("experiment1-b", namespace, others=[first])
    assert len(space.all("Route")) == 2 and not space.first.blockers
    del space.objects["Route", "experiment1"]
    assert not space.reconcile().actions


@pytest.mark.parametrize("length", [1, 36, 41, 46, 50, 51, 55, 56, 57])
def test_the_name_and_the_namespace_make_a_dns_label(length):
    name = published(namespace="n" * length).one("Route")["metadata"]["name"]
    assert re.fullmatch("[a-z0-9]([-a-z0-9]*[a-z0-9])?", name) and len(name) + 1 + length <= 63


def test_a_namespace_too_long_for_that_needs_a_host():
    space = published(namespace="n" * 63)
    assert "ingressOptions.host" in space.first.blockers[0].message
    assert writes(edit(space, ingressOptions={"host": "ray.test"}), "Route") == ["Create"]


def test_a_takeover_changes_nothing_that_clients_see_until_the_next_edit():
    space = published()
    space.one("Route")["metadata"]["annotations"] = {LAST_APPLIED: "{}"}
    before = space.one("Route")["spec"]
    space.edit(status={"observedGeneration": 1, "lastUpdateTime": "2025-01-01T00:00:00Z"})
    assert reasons(edit(space, ingressOptions={"host": "ray.test"})) == ["AwaitingEdit"]
    assert (space.one("Route")["spec"], space.one("Route")["metadata"]["annotations"]) == (before, {})
    assert reasons(edit(space, enableIngress=False)) == ["AwaitingEdit"] and space.all("Route")


def test_a_route_that_every_router_rejects_is_reported():
    space = published()
    no = {"conditions": [{"type": "Admitted", "status": "False", "reason": "HostAlreadyClaimed"}]}
    space.one("Route")["status"] = {"ingress": [no]}
    [blocker] = space.reconcile().blockers
    assert blocker.reason == "RouteNotAdmitted" and "HostAlreadyClaimed" in blocker.message
    space.one("Route")["status"]["ingress"].append({"conditions": [{"type": "Admitted", "status": "True"}]})
    assert not space.reconcile().blockers


def test_a_new_route_with_a_token_serves_https_beside_http_and_a_live_one_is_left_as_it_is():
    space = Namespace(
        ray_cluster(head=head(enableIngress=True), authOptions={"mode": "token"}), openshift=True
    )
    space.reconcile()
    tls = space.one("Route")["spec"]["tls"]
    assert tls == {"termination": "edge", "insecureEdgeTerminationPolicy": "Allow"}
    assert not writes(space.reconcile(), "Route")
    del space.one("Route")["spec"]["tls"]
    assert not writes(space.reconcile(), "Route")


def test_asking_for_tls_ends_the_plain_http_of_a_route_that_served_both():
    space = Namespace(
        ray_cluster(head=head(enableIngress=True), authOptions={"mode": "token"}), openshift=True
    )
    space.reconcile()
    space.one("Route")["spec"]["tls"]["insecureEdgeTerminationPolicy"] = "Allow"
    space.edit(spec={"headGroupSpec": {"ingressOptions": {"tls": [{"hosts": ["a.example.com"]}]}}})
    space.reconcile()
    assert space.one("Route")["spec"]["tls"]["insecureEdgeTerminationPolicy"] == "Redirect"
