"""A resource that is invalid, unsupported or unreadable harms nothing."""

import pytest

from tests.support.fields import ZONE
from tests.support.manifests import group, head, ray_cluster, template
from tests.support.node import failed
from tests.support.objects import name_of
from tests.support.waiting import eventually

GROUP = "spec.workerGroupSpecs[0]"
INVALID = {
    f"{GROUP}.groupName": {"groups": [group("headgroup")]},
    f"{GROUP}.numOfHosts": {"groups": [group(numOfHosts=0)]},
    f"{GROUP}.minReplicas": {"groups": [group(minReplicas=2, maxReplicas=1)]},
    f"{GROUP}.resources[CPU]": {"groups": [group(resources={"CPU": "lots"})]},
    f"{GROUP}.template": {"groups": [group(template={})]},
    "spec.headGroupSpec.template.spec.containers": {"head": head(template={"spec": {"containers": []}})},
    "spec.authOptions.mode": {"authOptions": {}},
    "operator.ray.io/max-unavailable": {"annotations": {"operator.ray.io/max-unavailable": "some"}},
}
UNSUPPORTED = {
    "tlsOptions": {"enabled": True},
    "networkPolicy": {},
    "historyServerOptions": {},
    "gcsFaultToleranceOptions": {"backend": "rocksdb"},
}


@pytest.mark.parametrize("field", INVALID)
def test_an_invalid_cluster_is_not_started_and_its_status_names_the_field_and_a_remedy(cluster, field):
    cluster.create(**INVALID[field]).reaches("Accepted", "False", reason="InvalidSpec", saying=[field, "; "])
    cluster.reaches("Ready", "False")
    cluster.reaches("UpToDate", "False")
    assert not cluster.pods()


def test_a_name_that_no_service_can_have_is_reported(site):
    cluster = site.cluster(f"{site.cluster().name}.dotted").create()
    cluster.reaches("Accepted", "False", saying=["metadata.name"])
    cluster.event("InvalidRayClusterMetadata")


@pytest.mark.crds("ours", "kuberay")
def test_an_invalid_edit_leaves_the_pods_running_and_the_head_is_still_repaired(site, cluster):
    before = cluster.start().names()
    cluster.patch(workerGroupSpecs=[group(minReplicas=3, maxReplicas=2)]).reaches("Accepted", "False")
    assert cluster.event("InvalidRayClusterSpec")["type"] == "Warning"
    site.cluster().start()
    assert cluster.names() == before

    old = name_of(cluster.head())
    cluster.node.set(old, failed())
    eventually(lambda: cluster.names("headgroup") - {old})
    assert cluster.reaches("HeadPodReady", "True") and cluster.names("small") == before - {old}
    cluster.patch(workerGroupSpecs=[group()]).settled().reaches("Accepted", "True")


@pytest.mark.crds("ours", "kuberay")
@pytest.mark.parametrize("field", UNSUPPORTED)
def test_a_cluster_is_never_run_without_a_feature_that_it_asks_for(cluster, field):
    cluster.create(**{field: UNSUPPORTED[field]}).reaches(
        "Accepted", "False", reason="Unsupported", saying=[field]
    )
    assert not cluster.pods() and not cluster.kube.find("Service", cluster.head_service)
    cluster.kube.delete("RayCluster", cluster.name)
    eventually(lambda: cluster.kube.find("RayCluster", cluster.name), None)


@pytest.mark.parametrize(
    ("fields", "gate"),
    [
        ({"groups": [group(labelRefs=[ZONE])]}, "NodeLabelDelivery"),
        ({"gcsFaultToleranceOptions": {"activePassiveHeadOptions": {"enabled": True}}}, "ActivePassiveHead"),
    ],
)
def test_kuberays_newest_alpha_features_are_unsupported(cluster, fields, gate):
    cluster.create(**fields).reaches("Accepted", "False", reason="Unsupported", saying=[gate])
    assert not cluster.pods()


def test_a_running_cluster_that_asks_for_an_unsupported_feature_is_left_as_it_is(cluster):
    before = cluster.start().names()
    cluster.patch(tlsOptions={"enabled": True}).edit_group(replicas=3).reaches("Accepted", "False")
    assert cluster.names() == before


@pytest.mark.crds("ours", "kuberay")
def test_a_resource_without_a_spec_is_reported_while_its_pods_and_others_carry_on(site, cluster):
    before = cluster.start().names()
    cluster.kube.patch("RayCluster", cluster.name, [{"op": "remove", "path": "/spec"}])
    cluster.reaches("Accepted", "False", reason="InvalidSpec", saying=["spec", "add it"])
    assert cluster.event("InvalidRayClusterSpec")["type"] == "Warning"
    site.cluster().start()
    assert cluster.names() == before
    assert cluster.patch(**ray_cluster()["spec"]).settled().names() == before


def test_a_resource_that_cannot_be_decoded_does_not_stop_the_operator_from_starting(own_site, own_cluster):
    unreadable = ray_cluster("unreadable")
    del unreadable["spec"]
    unreadable["metadata"]["finalizers"] = ["ray.io/gcs-ft-redis-cleanup-finalizer"]
    own_site.kube.create(unreadable)
    own_site.operator.start()
    own_cluster.start()
    own_site.cluster(name_of(unreadable)).reaches("Accepted", "False", saying=["spec"])
    own_site.kube.delete("RayCluster", name_of(unreadable))
    eventually(lambda: own_site.kube.names("RayCluster"), [own_cluster.name])


def test_a_questionable_spec_runs_with_a_warning(cluster):
    own_start = template(command=["sh", "-c", "ray start --head --block"])
    cluster.start(head=head(template=own_start)).reaches("Accepted", "True", saying=["ray start"])
    assert cluster.head()["spec"]["containers"][0]["command"] == ["sh", "-c", "ray start --head --block"]
    eventually(lambda: [each for each in cluster.kube.events(cluster.name) if "ray start" in each["message"]])
