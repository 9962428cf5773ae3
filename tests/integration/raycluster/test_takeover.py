"""Taking a running cluster over from KubeRay, and handing it back."""

import re

import pytest

from tests.integration.raycluster.left_by_kuberay import THEIR_HASH, leave
from tests.support import recorded
from tests.support.manifests import NO_AUTH, group, head, template
from tests.support.node import failed
from tests.support.objects import annotations_of, env_of, image_of, name_of
from tests.support.ray_clusters import NEW_IMAGE, RECREATE, ROLLING
from tests.support.waiting import eventually

HASH, VERSION = "ray.io/upgrade-strategy-recreate-hash", "ray.io/kuberay-version"
MULTIKUEUE = "kueue.x-k8s.io/multikueue"


@pytest.fixture
def take_over(cluster):
    """Builds a cluster as KubeRay left it, out of the operator's sight, then lets the operator have it."""

    def take(**fields):
        leave(cluster, **fields, managedBy=MULTIKUEUE)
        found = {"pods": cluster.names(), "service": cluster.service()}
        cluster.patch(managedBy=None).reaches("UpToDate", None)
        return found

    return take


def without_selector(service):
    return service["metadata"]["uid"], annotations_of(service), service["spec"] | {"selector": None}


@pytest.mark.crds("ours", "kuberay")
def test_a_takeover_restarts_nothing_and_then_writes_nothing(own_site, proxy):
    tuned = template(
        env=[
            {"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
            {"name": "B", "value": ""},
        ],
        resources={"limits": {"cpu": "1000m", "memory": "1024Mi"}},
    )
    variants = {
        "plain": {"groups": [group(replicas=2, template=tuned)]},
        "recreate": {"upgradeStrategy": RECREATE},
        "rolling": {"annotations": ROLLING},
        "published": {
            "head": head(serviceType="NodePort", enableIngress=True),
            "headServiceAnnotations": {"a": "1"},
        },
        "autoscaled": {"enableInTreeAutoscaling": True, "upgradeStrategy": RECREATE},
    }
    clusters = [own_site.cluster(name) for name in variants]
    for cluster in clusters:
        leave(cluster, **variants[cluster.name])
    services = [without_selector(cluster.service()) for cluster in clusters]
    with own_site.kube.watch("Pod") as pods:
        own_site.operator.start()
        for cluster in clusters:
            assert cluster.settled().status()["stateTransitionTimes"] == {"ready": "2025-01-01T00:00:00Z"}
        own_site.operator.kubeconfig = proxy.kubeconfig
        own_site.operator.restart()
        eventually(lambda: own_site.operator.metric("controller_runtime_reconcile_total") >= len(clusters))
        own_site.operator.stop()  # It sends the events that still wait.
        assert proxy.writes_and_events() == []
    assert pods.names("ADDED") == pods.names("DELETED") == []
    assert [without_selector(cluster.service()) for cluster in clusters] == services
    assert not annotations_of(own_site.kube.get("Ingress", "published-head-ingress"))
    assert own_site.kube.get("Role", "autoscaled")["rules"][-1]["resourceNames"] == ["autoscaled"]


@pytest.mark.crds("ours", "kuberay")
def test_edits_that_kuberay_ignored_are_reported_and_take_effect_with_the_next_edit_but_for_deletions(
    cluster, take_over
):
    found = take_over(
        head=head(enableIngress=True),
        authOptions=NO_AUTH,
        groups=[group("old")],
        since={
            "head": head(serviceType="NodePort"),
            "groups": [group("new")],
            "headServiceAnnotations": {"a": "1"},
        },
    )
    cluster.reaches(
        "UpToDate", "False", reason="AwaitingEdit", saying=["old", "Ingress", cluster.head_service]
    )
    assert found["pods"] <= cluster.names()
    assert without_selector(cluster.service()) == without_selector(found["service"])
    assert cluster.kube.names("Ingress", cluster.selector)

    cluster.edit_group(replicas=2).ready().reaches("UpToDate", "False", saying=["old"])
    assert found["pods"] <= cluster.reconcile_again().names()
    cluster.kube.delete("Pod", *cluster.names("old"))
    assert not cluster.settled().kube.names("Ingress", cluster.selector)
    assert (cluster.service()["spec"]["type"], annotations_of(cluster.service())["a"]) == ("NodePort", "1")
    assert cluster.names("headgroup") <= found["pods"]


def test_the_autoscalers_edits_are_carried_out_but_do_not_apply_changes_awaiting_an_edit(cluster, take_over):
    found = take_over(enableInTreeAutoscaling=True, since={"headServiceAnnotations": {"a": "1"}})
    [worker] = cluster.names("small")
    cluster.edit_group(replicas=2, scaleStrategy={"workersToDelete": [worker]}).ready()
    assert len(cluster.names("small") - {worker}) == 2
    cluster.reaches("UpToDate", "False", reason="AwaitingEdit")
    assert without_selector(cluster.service()) == without_selector(found["service"])


def test_an_annotation_that_kuberay_put_on_a_service_can_be_removed_later(cluster, take_over):
    take_over(headServiceAnnotations={"a": "1"})
    assert "a" not in annotations_of(cluster.patch(headServiceAnnotations=None).settled().service())


def test_a_selector_that_matches_no_pod_is_repaired_at_once(cluster, take_over):
    take_over(head=head(template=template(labels={"app.kubernetes.io/name": "renamed"})))
    eventually(cluster.selected_by, cluster.names("headgroup"))


def test_a_cluster_that_kuberay_kept_suspended_resumes_only_with_the_next_edit(cluster, take_over):
    take_over(suspended=True)
    cluster.reaches("UpToDate", "False", reason="AwaitingEdit", saying=["suspend"])
    assert not cluster.pods() and cluster.status()["state"] == "suspended"
    assert len(cluster.edit_group(replicas=2).settled().pods()) == 3


@pytest.mark.parametrize(
    "change",
    [{"image": NEW_IMAGE}, {"env": [{"name": "A", "value": "1"}]}, {"resources": {"limits": {"cpu": "2"}}}],
    ids=lambda change: next(iter(change)),
)
@pytest.mark.parametrize(
    "strategy", [{"annotations": ROLLING}, {"upgradeStrategy": RECREATE}], ids=["Rolling", "Recreate"]
)
def test_pods_that_differ_from_their_template_are_replaced_only_after_an_edit_of_it(
    cluster, take_over, strategy, change
):
    found = take_over(**strategy, since={"groups": [group(template=template(**change))]})
    cluster.ready().reaches("UpToDate", "False", saying=["small"])
    cluster.reconcile_again().reaches("UpToDate", "False", reason="AwaitingEdit", saying=["small"])
    assert cluster.names() == found["pods"]
    assert not cluster.set_image("example.com/ray:newer").settled().names("small") & found["pods"]


def test_a_later_edit_restarts_a_recreate_cluster_only_if_it_changes_pods(cluster, take_over):
    found = take_over(upgradeStrategy=RECREATE)
    assert cluster.reconcile_again().settled().names() == found["pods"]
    assert not cluster.edit_group(rayStartParams={"num-cpus": "3"}).settled().names() & found["pods"]


def test_workers_that_do_not_fit_num_of_hosts_run_on_until_it_is_edited(cluster, take_over):
    found = take_over(groups=[group(replicas=2)], since={"groups": [group(numOfHosts=2)]})
    cluster.reaches("UpToDate", "False", reason="AwaitingEdit", saying=["numOfHosts"])
    assert cluster.reconcile_again().names() == found["pods"]
    assert len(cluster.edit_group(numOfHosts=3).settled().names("small") - found["pods"]) == 3


def test_dead_pods_are_replaced_while_other_changes_await_an_edit(cluster, take_over):
    found = take_over(since={"groups": [group(template=template(image=NEW_IMAGE))]})
    cluster.node.set(*cluster.pods("small"), failed())
    eventually(lambda: [image_of(pod) for pod in cluster.pods("small")], [NEW_IMAGE])
    assert cluster.settled().names("headgroup") <= found["pods"]


def test_new_workers_of_a_cluster_awaiting_an_edit_use_the_head_service_that_exists(cluster, take_over):
    take_over(since={"head": head(headService={"metadata": {"name": f"{cluster.name}-renamed"}})})
    assert cluster.kube.names("Service", cluster.selector) == [cluster.head_service]
    [old] = cluster.names("small")
    cluster.kube.delete("Pod", old)
    [new] = eventually(lambda: cluster.pods("small"))
    assert env_of(new)["RAY_IP"] == cluster.head_service


def test_an_open_cluster_with_empty_auth_options_is_reported_and_repaired_as_it_runs(cluster, take_over):
    found = take_over(authOptions={})
    cluster.reaches("Accepted", "False", saying=["authOptions.mode"])
    cluster.node.set(*cluster.pods("small"), failed())
    eventually(lambda: cluster.names("small") - found["pods"])
    assert "RAY_AUTH_MODE" not in env_of(*cluster.pods("small"))


def test_a_serve_service_found_beside_a_rayservices_cluster_is_kept(cluster, take_over):
    take_over(labels={"ray.io/originated-from-crd": "RayService"})
    owners = cluster.service()["metadata"]["ownerReferences"]
    metadata = {
        "name": f"{cluster.name}-serve-svc",
        "ownerReferences": owners,
        "labels": {"ray.io/serve": "x"},
    }
    theirs = cluster.kube.create(
        {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"ports": [{"port": 1}]}}
    )
    assert cluster.reconcile_again().reconcile_again().service(name_of(theirs)) == theirs


def restarts_under_kuberay(the_head, its_hash):
    """KubeRay's rule for `Recreate`, given the hash that it computes of the current spec."""
    notes = annotations_of(the_head)
    return notes.get(VERSION, "") in ("", "v1.7.0") and notes.get(HASH, "") not in ("", its_hash)


def test_a_cluster_of_ours_is_left_so_that_kuberay_would_find_it_and_restart_nothing(cluster):
    the_head = cluster.start(upgradeStrategy=RECREATE).head()
    assert re.fullmatch("[0-9A-V]{32}", annotations_of(the_head)[HASH])
    assert not restarts_under_kuberay(the_head, "any")
    its_lookup = cluster.selector | {"ray.io/node-type": "head", "ray.io/identifier": f"{cluster.name}-head"}
    assert cluster.kube.names("Service", its_lookup) == [cluster.head_service]


def test_kuberay_would_not_restart_its_own_head_for_an_edit_made_under_us(cluster, take_over):
    found = take_over(upgradeStrategy=RECREATE)
    assert not restarts_under_kuberay(cluster.settled().head(), THEIR_HASH)
    assert not restarts_under_kuberay(cluster.reconcile_again().head(), "one that covers the edit")
    assert cluster.names() == found["pods"]


def test_a_second_takeover_defers_what_kuberay_ignored_meanwhile(own_site, own_cluster):
    cluster = own_cluster
    own_site.operator.start()
    before = cluster.start().names()
    own_site.operator.stop()
    cluster.patch(workerGroupSpecs=[group("renamed", 0)])
    cluster.kube.set_status(
        "RayCluster", cluster.name, {"observedGeneration": 2, "lastUpdateTime": "2099-01-01T00:00:00Z"}
    )
    own_site.operator.start()
    cluster.reaches("UpToDate", "False", reason="AwaitingEdit", saying=["small"])
    assert cluster.names() == before


@pytest.mark.crds("kuberay")
def test_no_recorded_cluster_loses_a_pod_or_reads_as_outdated(own_site):
    kube, clusters = own_site.kube, {}
    for sample in map(recorded.sample, recorded.sample_names("ray-cluster")):
        given, made = sample["given"], sample["made"]
        if name_of(given) in clusters or max(made["podCounts"].values()) > 1:
            continue
        recorded.provide_for(kube, sample)
        given["metadata"]["uid"] = made["pods"][0]["metadata"]["ownerReferences"][0]["uid"]
        given["spec"]["upgradeStrategy"] = RECREATE
        recorded.restore(kube, recorded.objects(made | {"rayclusters": [given | {"status": made["status"]}]}))
        clusters[name_of(given)] = own_site.cluster(name_of(given))
    services = [without_selector(service) for service in kube.list("Service")]
    with kube.watch("Pod") as pods:
        own_site.operator.start()
        for cluster in clusters.values():
            cluster.ready().reaches("UpToDate", None)
        assert [without_selector(service) for service in kube.list("Service")] == services
        for cluster in clusters.values():
            cluster.reconcile_again().settled()
    assert len(clusters) > 10
    assert pods.names("ADDED") == pods.names("DELETED") == []
