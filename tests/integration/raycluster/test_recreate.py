"""`upgradeStrategy.type: Recreate`."""

import pytest

from tests.support.manifests import NO_AUTH, group, ray_container, template
from tests.support.neighbours import token_secret
from tests.support.objects import annotations_of, image_of, name_of
from tests.support.ray_clusters import NEW_IMAGE, RECREATE

HASH = "ray.io/upgrade-strategy-recreate-hash"


@pytest.mark.crds("ours", "kuberay")
def test_an_edit_that_changes_a_pod_restarts_all_once_the_old_head_is_gone(cluster):
    before = cluster.start(upgradeStrategy=RECREATE, groups=[group("a"), group("b")]).names()
    old = cluster.head()
    cluster.hold(name_of(old))
    with cluster.kube.watch("Pod", cluster.selector) as pods:
        cluster.set_image(NEW_IMAGE).reaches("Ready", "False")
        assert not cluster.reconcile_again().pods()
        cluster.release(name_of(old))
        cluster.settled()
    assert len(cluster.names() - before) == len(pods.names("ADDED")) == 3
    assert image_of(cluster.pods("a")[0]) == NEW_IMAGE
    assert annotations_of(cluster.head())[HASH] != annotations_of(old)[HASH]


def test_edits_that_change_no_running_pod_restart_nothing(cluster):
    cluster.start(upgradeStrategy=RECREATE, groups=[group("a"), group("b"), group("empty", 0)])
    kept = cluster.names() - cluster.names("b")
    cluster.patch(
        suspend=False,
        authOptions=NO_AUTH,
        headServiceAnnotations={"a": "1"},
        headServiceCustomLabels={"a": "1"},
        headGroupSpec={"serviceType": "NodePort", "enableIngress": True, "rayStartParams": {}},
        autoscalerOptions={"idleTimeoutSeconds": 5},
    ).settled()
    cluster.edit_group(1, suspend=True).edit_group(replicas=2, maxReplicas=5, idleTimeoutSeconds=5).settled()
    cluster.set_image(NEW_IMAGE, 2).edit(
        lambda spec: spec["workerGroupSpecs"].insert(0, group("c"))
    ).settled()
    respelt = {"limits": {"cpu": "1000m", "memory": "1024Mi"}}
    cluster.edit(
        lambda spec: ray_container(spec["headGroupSpec"]).update(resources=respelt, env=[])
    ).settled()
    cluster.edit_group(1, template=template(pod={"tolerations": [{"operator": "Exists"}]})).seen()
    assert kept <= cluster.reconcile_again().names()


def test_nothing_is_deleted_for_a_template_that_the_server_would_refuse(cluster):
    before = cluster.start(upgradeStrategy=RECREATE).names()
    cluster.edit_group(template=template(volumeMounts=[{"name": "missing", "mountPath": "/data"}]))
    cluster.reaches("UpToDate", "False", saying=["missing"])
    assert cluster.edit_group(template=template()).settled().names() == before


def test_choosing_recreate_applies_an_edit_that_was_only_reported(cluster):
    before = cluster.start().names()
    cluster.patch(rayVersion="2.61.0").reaches("UpToDate", "False", saying=["Recreate"])
    assert cluster.names() == before
    assert not cluster.patch(upgradeStrategy=RECREATE).settled().names() & before


def test_an_edit_made_while_the_operator_is_down_takes_effect(own_site, own_cluster):
    own_site.operator.start()
    before = own_cluster.start(upgradeStrategy=RECREATE).names()
    own_site.operator.kill()
    own_cluster.set_image(NEW_IMAGE)
    own_site.operator.start()
    assert not own_cluster.settled().names() & before


def test_nothing_is_deleted_until_the_token_that_new_pods_need_exists(cluster):
    before, name = cluster.start(upgradeStrategy=RECREATE).names(), f"{cluster.name}-mine"
    cluster.patch(authOptions={"mode": "token", "secretName": name}).reaches(
        "UpToDate", "False", saying=[name]
    )
    assert cluster.reconcile_again().names() == before
    cluster.kube.create(token_secret(name))
    generated = cluster.reconcile_again().settled().names()
    assert not generated & before
    assert not cluster.patch(authOptions={"secretName": None}).settled().names() & generated


@pytest.mark.parametrize("workers", [0, 1])
def test_nothing_is_deleted_for_a_renamed_head_service_that_cannot_be_created(cluster, workers):
    before = cluster.start(upgradeStrategy=RECREATE, groups=[group(replicas=workers)]).names()
    refused = {"metadata": {"name": f"{cluster.name}-front"}, "spec": {"ports": [{"port": 99999}]}}
    cluster.patch(headGroupSpec={"headService": refused}).reaches("UpToDate", "False", saying=["99999"])
    assert cluster.reconcile_again().names() == before
    assert cluster.selected_by() == cluster.names("headgroup")
    cluster.patch(headGroupSpec={"headService": {"spec": None}}).settled()
    assert not cluster.kube.find("Service", cluster.head_service)


def test_a_head_that_must_not_restart_is_kept_and_the_advice_says_so(cluster):
    pinned = {"ray.io/disable-provisioned-head-restart": "true"}
    before = cluster.start(upgradeStrategy=RECREATE, annotations=pinned).names()
    cluster.patch(headGroupSpec={"template": template(image=NEW_IMAGE)}).reaches(
        "UpToDate", "False", saying=pinned
    )
    assert cluster.names() == before
