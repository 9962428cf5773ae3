"""The head, serve and worker Services, and the Ingress."""

import pytest

from tests.support.manifests import NO_AUTH, group, head, template
from tests.support.objects import annotations_of, env_of, labels_of, name_of, ports_of
from tests.support.waiting import eventually

APP_NAME = "app.kubernetes.io/name"
SERVE_SERVICE = {"ray.io/enable-serve-service": "true"}
OF_A_SERVICE = {"ray.io/originated-from-crd": "RayService"}


def default_labels(cluster):
    return {
        "ray.io/cluster": cluster.name,
        "ray.io/node-type": "head",
        "ray.io/identifier": f"{cluster.name}-head",
        APP_NAME: "kuberay",
        "app.kubernetes.io/created-by": "kuberay-operator",
    }


def declaring(**ports):
    return template(ports=[{"name": name, "containerPort": number} for name, number in ports.items()])


@pytest.mark.crds("ours", "kuberay")
def test_the_head_stays_reachable_through_a_change_of_its_labels(cluster):
    old = name_of(cluster.start(head=head(template=template(labels={APP_NAME: "before"}))).head())
    overrides = {APP_NAME: "after", "ray.io/identifier": "mine", "app.kubernetes.io/created-by": "me"}
    cluster.patch(headGroupSpec={"template": template(labels=overrides)}).seen()
    assert cluster.selected_by() == {old}

    cluster.kube.delete("Service", cluster.head_service)
    eventually(cluster.selected_by, {old})

    cluster.kube.delete("Pod", old)
    new = eventually(cluster.head)
    assert overrides.items() <= labels_of(new).items()
    assert cluster.selected_by() == {name_of(new)}


def test_a_selector_on_labels_that_users_can_override_is_repaired(cluster):
    cluster.start()
    cluster.kube.patch("Service", cluster.head_service, {"spec": {"selector": {APP_NAME: "stale"}}})
    eventually(lambda: cluster.service()["spec"]["selector"], cluster.selector | {"ray.io/node-type": "head"})


def test_users_label_the_head_service_without_touching_its_selector_or_default_labels(cluster):
    hijack = dict.fromkeys(default_labels(cluster), "mine")
    given = {
        "metadata": {"labels": {"team": "a", "tier": "base", **hijack}},
        "spec": {"selector": {"team": "a"}},
    }
    cluster.start(head=head(headService=given), headServiceCustomLabels={"tier": "custom", **hijack})
    assert labels_of(cluster.service()) == default_labels(cluster) | {"team": "a", "tier": "custom"}
    assert cluster.service()["spec"]["selector"] == cluster.selector | {"ray.io/node-type": "head"}


def test_custom_labels_are_added_and_removed_on_a_head_service_that_stays_headless(cluster):
    uid = cluster.start().service()["metadata"]["uid"]
    cluster.kube.patch("Service", cluster.head_service, {"metadata": {"labels": {"theirs": "x"}}})
    for given, expected in (({"team": "a"}, {"team": "a"}), ({"team": "b"}, {"team": "b"}), (None, {})):
        service = cluster.patch(headServiceCustomLabels=given).settled().service()
        assert labels_of(service) == default_labels(cluster) | {"theirs": "x"} | expected
        assert (service["metadata"]["uid"], service["spec"]["clusterIP"]) == (uid, "None")
        assert service["spec"]["publishNotReadyAddresses"]


@pytest.mark.crds("ours", "kuberay")
def test_type_and_annotations_follow_the_spec_and_keep_what_was_allocated_or_added(cluster):
    pods = cluster.start(headServiceAnnotations={"a": "1", "b": "1"}, authOptions=NO_AUTH).names()
    before = cluster.patch(headGroupSpec={"serviceType": "NodePort"}).settled().service()
    assert before["spec"]["type"] == "NodePort"
    node_ports = {port["name"]: str(port["nodePort"]) for port in before["spec"]["ports"]}
    eventually(lambda: cluster.status()["endpoints"], node_ports)
    assert cluster.status()["head"]["serviceIP"] == before["spec"]["clusterIP"]

    theirs = {"metadata": {"annotations": {"theirs": "x"}}, "spec": {"sessionAffinity": "ClientIP"}}
    cluster.kube.patch("Service", cluster.head_service, theirs)
    cluster.patch(headGroupSpec={"serviceType": "LoadBalancer"}, headServiceAnnotations={"a": "2", "b": None})
    after = cluster.settled().service()
    assert (after["spec"]["type"], after["spec"]["sessionAffinity"]) == ("LoadBalancer", "ClientIP")
    assert {key: value for key, value in annotations_of(after).items() if "/" not in key} == {
        "a": "2",
        "theirs": "x",
    }
    assert [after["spec"][key] for key in ("clusterIP", "ports")] == [
        before["spec"][key] for key in ("clusterIP", "ports")
    ]

    assert (
        cluster.patch(headGroupSpec={"serviceType": None}).settled().service()["spec"]["clusterIP"] == "None"
    )
    assert cluster.names() == pods


def test_a_service_is_not_deleted_for_a_replacement_that_the_server_would_refuse(cluster):
    uid = cluster.start().service()["metadata"]["uid"]
    cluster.patch(headGroupSpec={"serviceType": "Nodeport"}).reaches("UpToDate", "False", saying=["Nodeport"])
    assert cluster.service()["metadata"]["uid"] == uid
    cluster.patch(headGroupSpec={"serviceType": None}).settled()


def test_a_renamed_head_service_exists_for_new_workers_and_the_old_one_stays_for_old_ones(cluster):
    [old] = cluster.start().names("small")
    renamed = f"{cluster.name}-front"
    cluster.patch(headGroupSpec={"headService": {"metadata": {"name": renamed}}}).edit_group(
        replicas=2
    ).ready()
    [new] = cluster.names("small") - {old}
    assert env_of(cluster.kube.get("Pod", new))["RAY_IP"] == renamed
    assert cluster.selected_by(renamed) == cluster.selected_by() == cluster.names("headgroup")
    assert cluster.status()["head"]["serviceName"] == renamed
    cluster.kube.delete("Pod", old)
    eventually(lambda: cluster.kube.names("Service", cluster.selector), [renamed])


def test_a_users_ports_win_by_name_and_by_number_and_the_list_is_sorted(cluster):
    ports = [{"name": "web", "port": 8265}, {"name": "client", "port": 80}, {"name": "prom", "port": 8080}]
    service = cluster.start(head=head(headService={"spec": {"ports": ports}})).service()
    assert [(port["name"], port["port"], port["targetPort"]) for port in service["spec"]["ports"]] == [
        ("client", 80, 10001),
        ("gcs-server", 6379, 6379),
        ("prom", 8080, 8080),
        ("serve", 8000, 8000),
        ("web", 8265, 8265),
    ]
    assert service["spec"]["clusterIP"] != "None"


def test_ports_follow_the_start_parameters(cluster):
    parameters = {"port": "7000", "dashboard-port": "7001", "metrics-export-port": "7002"}
    cluster.start(head=head(rayStartParams=parameters, template=declaring(extra=9000)))
    assert ports_of(cluster.service()) == {
        "gcs-server": 7000,
        "dashboard": 7001,
        "metrics": 7002,
        "extra": 9000,
    }


def test_a_load_balancer_waits_for_a_token_and_then_outlasts_it(cluster):
    spec = {
        "type": "LoadBalancer",
        "externalTrafficPolicy": "Local",
        "loadBalancerSourceRanges": ["10.0.0.0/8"],
    }
    cluster.start(head=head(headService={"spec": spec}))
    cluster.reaches("UpToDate", "False", reason="NotPublished", saying=["authOptions"])
    assert cluster.service()["spec"]["type"] == "ClusterIP"

    published = cluster.patch(authOptions=NO_AUTH).settled().service()
    assert published["spec"].items() >= spec.items()

    cluster.patch(authOptions=None).reaches("UpToDate", "True", saying=["stays published"])
    assert cluster.event("PublishedWithoutToken")["type"] == "Warning"
    assert cluster.service() == published


def test_a_load_balancer_goes_with_the_token_that_protected_it(cluster):
    cluster.start(head=head(serviceType="LoadBalancer"), authOptions={"mode": "token"})
    assert cluster.service()["spec"]["type"] == "LoadBalancer"
    cluster.patch(authOptions=None).reaches("UpToDate", "False", saying=["will be withdrawn"])
    assert cluster.service()["spec"]["type"] == "LoadBalancer"
    for pod in cluster.kube.list("Pod", {"ray.io/cluster": cluster.name}):
        cluster.kube.delete("Pod", pod["metadata"]["name"])
    eventually(
        lambda: (cluster.kube.find("Service", cluster.head_service) or {}).get("spec", {}).get("type"),
        "ClusterIP",
    )
    cluster.reaches("UpToDate", "False", saying=["does not publish", "authOptions"])


def test_what_stays_published_is_warned_of_once_although_something_else_is_not_in_effect(cluster):
    cluster.start(head=head(serviceType="NodePort"), authOptions=NO_AUTH)
    cluster.patch(authOptions=None, rayVersion="2.50.1").reaches("UpToDate", "False")
    cluster.event("PublishedWithoutToken")

    # Warnings are sent in order, so a repeat of the first would arrive before this one.
    cluster.patch(headGroupSpec={"template": declaring(serve=8000)}).event("QuestionableRayClusterSpec")
    [warning] = cluster.kube.events(cluster.name, reason="PublishedWithoutToken")
    assert "series" not in warning


def test_undeclared_ports_are_reported_rather_than_published(cluster):
    cluster.start(head=head(serviceType="NodePort", template=declaring(serve=8000)))
    assert ports_of(cluster.service()) == {"metrics": 8080, "serve": 8000}
    cluster.reaches("Accepted", "True", saying=["6379", "8265"])


def test_a_name_that_is_taken_is_reported_and_no_worker_joins_through_it(cluster):
    metadata, spec = {"name": cluster.head_service}, {"ports": [{"port": 80}]}
    theirs = cluster.kube.create({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})
    cluster.create().reaches("UpToDate", "False", reason="NameConflict", saying=[cluster.head_service])
    assert cluster.names() == {name_of(cluster.head())}
    assert cluster.service() == theirs
    cluster.kube.delete("Service", cluster.head_service)
    assert cluster.reconcile_again().settled().selected_by() == cluster.names("headgroup")


@pytest.mark.crds("ours", "kuberay")
def test_a_standalone_clusters_serve_service_selects_every_pod_and_no_probe_checks_serve(cluster):
    name = f"{cluster.name}-serve-svc"
    service = cluster.start(annotations=SERVE_SERVICE).service(name)
    assert service["spec"]["selector"] == cluster.selector
    assert ports_of(service) == {"serve": 8000} and service["spec"]["clusterIP"] != "None"
    assert labels_of(service) == {
        "ray.io/originated-from-cr-name": cluster.name,
        "ray.io/originated-from-crd": "RayCluster",
        "ray.io/serve": f"{cluster.name}-serve",
    }
    for pod in cluster.pods():
        assert "ray.io/serve" not in labels_of(pod)
        assert "/-/healthz" not in str(pod["spec"])
    cluster.annotate(dict.fromkeys(SERVE_SERVICE))
    eventually(lambda: cluster.kube.find("Service", name), None)


@pytest.mark.crds("ours", "kuberay")
def test_a_rayservices_cluster_gets_no_serve_service_even_with_the_annotation(cluster):
    claiming = template(labels={"ray.io/serve": "maybe"})
    cluster.create(
        labels=OF_A_SERVICE,
        annotations=SERVE_SERVICE,
        head=head(template=claiming),
        groups=[group(template=claiming)],
    ).settled()
    assert not cluster.kube.find("Service", f"{cluster.name}-serve-svc")
    [worker] = cluster.pods("small")
    assert [labels_of(pod)["ray.io/serve"] for pod in (cluster.head(), worker)] == ["false", "true"]
    probe = worker["spec"]["containers"][0]["readinessProbe"]
    assert (probe["httpGet"]["path"], probe["httpGet"]["port"], probe["failureThreshold"]) == (
        "/-/healthz",
        8000,
        3,
    )


def test_only_the_crd_label_makes_a_cluster_a_rayservices(cluster):
    labels = {"ray.io/originated-from-cr-name": "some-service", "ray.io/originated-from-crd": "RayJob"}
    cluster.start(labels=labels, annotations=SERVE_SERVICE)
    assert cluster.selected_by(f"{cluster.name}-serve-svc") == cluster.names()
    assert not any("ray.io/serve" in labels_of(pod) for pod in cluster.pods())


def test_a_serve_service_without_a_serve_port_is_reported_and_pods_still_run(cluster):
    cluster.start(annotations=SERVE_SERVICE, head=head(template=declaring(gcs=6379)))
    cluster.reaches("UpToDate", "False", reason="NoServePort", saying=["serve"])
    assert not cluster.kube.find("Service", f"{cluster.name}-serve-svc")


@pytest.mark.crds("ours", "kuberay")
def test_the_ingress_follows_the_spec_and_is_deleted_when_switched_off(cluster):
    name = f"{cluster.name}-head-ingress"
    annotations = {
        "kubernetes.io/ingress.class": "nginx",
        "example.com/rewrite": "/",
        "kubectl.kubernetes.io/last-applied-configuration": "a password",
        "operator.ray.io/max-unavailable": "2",
    }
    cluster.start(annotations=annotations, head=head(enableIngress=True), authOptions=NO_AUTH)
    ingress = cluster.kube.get("Ingress", name)
    backend = {"service": {"name": cluster.head_service, "port": {"number": 8265}}}
    assert ingress["spec"] == {
        "ingressClassName": "nginx",
        "rules": [{"http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}],
    }
    assert annotations_of(ingress).keys() & annotations.keys() == {"example.com/rewrite"}

    cluster.kube.patch("Ingress", name, {"metadata": {"annotations": {"theirs": "x"}}})
    options = {"host": "ray.example.com", "path": "/d", "pathType": "Exact", "tls": [{"secretName": "tls"}]}
    cluster.annotate({"example.com/rewrite": None}).patch(headGroupSpec={"ingressOptions": options}).settled()
    ingress = cluster.kube.get("Ingress", name)
    assert ingress["spec"]["tls"] == options["tls"]
    assert ingress["spec"]["rules"] == [
        {
            "host": "ray.example.com",
            "http": {"paths": [{"path": "/d", "pathType": "Exact", "backend": backend}]},
        }
    ]
    assert annotations_of(ingress).keys() & {"theirs", "example.com/rewrite"} == {"theirs"}

    cluster.patch(headGroupSpec={"enableIngress": None}).settled()
    assert not cluster.kube.find("Ingress", name)


def test_an_ingress_that_the_server_refuses_is_reported_and_pods_still_run(cluster):
    cluster.start(head=head(enableIngress=True, ingressOptions={"host": "Not A Host"}), authOptions=NO_AUTH)
    cluster.reaches("UpToDate", "False", saying=["Ingress", "Not A Host"])
    assert cluster.event("FailedToCreateIngress")["type"] == "Warning"
    cluster.patch(headGroupSpec={"ingressOptions": None}).settled()


def test_somebody_elses_ingress_is_neither_changed_nor_deleted(cluster):
    name = f"{cluster.name}-head-ingress"
    spec = {"defaultBackend": {"service": {"name": "theirs", "port": {"number": 80}}}}
    theirs = cluster.kube.create(
        {"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", "metadata": {"name": name}, "spec": spec}
    )
    cluster.start(head=head(enableIngress=True), authOptions=NO_AUTH).reaches(
        "UpToDate", "False", reason="NameConflict", saying=[name]
    )
    cluster.event("FailedToCreateIngress")
    cluster.patch(headGroupSpec={"enableIngress": False}).settled()
    assert cluster.kube.get("Ingress", name) == theirs


def test_unnamed_ports_that_differ_only_in_protocol_are_both_kept(cluster):
    cluster.start(head=head(headService={"spec": {"ports": [{"port": 53}, {"port": 53, "protocol": "UDP"}]}}))
    assert ports_of(cluster.service()).items() >= {"53-port": 53, "53-udp": 53}.items()
