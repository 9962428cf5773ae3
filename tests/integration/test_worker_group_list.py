"""`workerGroupSpecs` as a map list: for objects that were stored before, and for Ray's autoscaler."""

import pytest

from tests.support.crd_variants import install, our_crd, with_atomic_groups
from tests.support.kube import ApiError
from tests.support.manifests import group, ray_cluster, template
from tests.support.ray_clusters import Cluster
from tests.support.waiting import eventually


def scale_as_ray(kube, name, index, replicas, doomed=()):
    path = f"/spec/workerGroupSpecs/{index}"
    patch = [
        {"op": "replace", "path": f"{path}/replicas", "value": replicas},
        {"op": "replace", "path": f"{path}/scaleStrategy", "value": {"workersToDelete": list(doomed)}},
    ]
    return kube.patch("RayCluster", name, patch, manager="python-requests")["spec"]["workerGroupSpecs"]


def in_git(name, *groups, image="a"):
    specs = [{"groupName": each, "template": template(image=image)} for each in groups]
    return ray_cluster(name, groups=specs, enableInTreeAutoscaling=True)


def apply_unforced(kube, manifest):
    path = kube.path("RayCluster", manifest["metadata"]["name"])
    headers = {"Content-Type": "application/apply-patch+yaml"}
    reply = kube.request("PATCH", path, json=manifest, headers=headers, params={"fieldManager": "git"})
    return {each["groupName"]: each for each in reply.json()["spec"]["workerGroupSpecs"]}


def test_a_server_side_apply_keeps_what_ray_wrote_and_can_remove_a_group_that_ray_scaled(kube):
    apply_unforced(kube, in_git("demo", "a", "b"))
    scale_as_ray(kube, "demo", 1, 4, ["pod"])

    groups = apply_unforced(kube, in_git("demo", "a", "b", image="new"))
    assert (groups["b"]["replicas"], groups["b"]["scaleStrategy"]) == (4, {"workersToDelete": ["pod"]})
    assert groups["b"]["template"] == template(image="new")
    assert list(apply_unforced(kube, in_git("demo", "a"))) == ["a"]


def test_two_new_groups_of_one_name_are_refused(kube):
    with pytest.raises(ApiError, match="Duplicate value"):
        kube.create(ray_cluster(groups=[group(), group()]))


@pytest.mark.other_crds
@pytest.mark.private_plane
def test_clusters_that_were_stored_under_an_atomic_list_go_on_working(kube, node, make_operator):
    install(kube, with_atomic_groups())
    twins = Cluster(kube, node, "twins").create(groups=[group("a"), group("a")])
    kube.create(ray_cluster("doomed", groups=[group("a"), group("a")]))
    kube.patch(
        "RayCluster", "doomed", {"metadata": {"finalizers": ["ray.io/gcs-ft-redis-cleanup-finalizer"]}}
    )
    for name in ("scaled", "unapplied"):
        apply_unforced(kube, in_git(name, "a", "b"))
    scale_as_ray(kube, "scaled", 0, 2)
    before = {each["metadata"]["name"]: each["spec"] for each in kube.list("RayCluster")}

    install(kube, our_crd("rayclusters"))
    assert {each["metadata"]["name"]: each["spec"] for each in kube.list("RayCluster")} == before
    make_operator().start()

    # With two groups of one name, it still takes a status, Ray's patches, a repair and a deletion.
    twins.reaches("Accepted", "False", saying=["workerGroupSpecs[1].groupName"])
    assert [each["replicas"] for each in scale_as_ray(kube, "twins", 1, 3)] == [1, 3]
    assert len(twins.edit_group(1, groupName="b").ready().names("b")) == 3
    kube.delete("RayCluster", "doomed")
    eventually(lambda: kube.find("RayCluster", "doomed") is None)

    assert apply_unforced(kube, in_git("scaled", "a", "b"))["a"]["replicas"] == 2
    assert list(apply_unforced(kube, in_git("scaled", "b"))) == ["b"]
    # Nobody owns a single group until it has been applied once more, so the first apply removes none.
    assert sorted(apply_unforced(kube, in_git("unapplied", "a"))) == ["a", "b"]
