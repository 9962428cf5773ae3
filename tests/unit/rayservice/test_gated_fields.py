"""Which edits of TLS, the network policy and the GCS's volume give a RayService a new cluster."""

import pytest

from tests.support.kube import condition
from tests.support.manifests import cluster_spec, ray_service
from tests.support.ray_services import serve_config
from tests.unit.api.test_gated_fields import DNS, TLS, rocksdb
from tests.unit.rayservice.model import run
from tests.unit.rayservice.test_every_field import replace_spec, serving


def edited(before, after):
    """Return the service after the edit, and whether its first cluster still serves."""
    model = serving(ray_service(cluster=cluster_spec(**before), serveConfigV2=serve_config())["spec"])
    first = model.selected
    replace_spec(model, model.spec | {"rayClusterConfig": cluster_spec(**after)})
    return model, model.selected == first


@pytest.mark.parametrize(
    ("before", "after", "in_place"),
    [
        ({}, {"networkPolicy": {}}, True),
        ({"networkPolicy": {}}, {"networkPolicy": {"worker": DNS}}, True),
        ({"networkPolicy": {}}, {}, True),
        (rocksdb(), rocksdb(storage={"size": "2Gi"}), True),
        (rocksdb(), rocksdb(storage={"storageClassName": "fast"}), False),
        ({}, rocksdb(storage={"size": "2Gi"}), False),
        ({}, TLS, False),
    ],
)
def test_an_edit_reaches_the_cluster_that_serves(before, after, in_place):
    model, is_same_cluster = edited(before, after)
    spec = model.clusters[model.selected]["spec"]
    assert is_same_cluster == in_place
    assert {key: spec.get(key) for key in before | after} == dict.fromkeys(before) | after


def test_two_clusters_never_share_a_folder_of_the_users_claim():
    mine = rocksdb(storage={"claimName": "mine"})
    model, is_same_cluster = edited(mine, mine | TLS)
    found = condition(model.service, "UpToDate")
    assert is_same_cluster and found["reason"] == "SharedStorage" and "mine" in found["message"]
    assert not edited(mine, rocksdb(storage={"claimName": "mine", "subPath": "new"}) | TLS)[1]


@pytest.mark.parametrize(
    "more", [{"rayClusterConfig": TLS}, {"suspend": True}], ids=["upgrade", "suspension"]
)
def test_retain_reaches_a_cluster_that_the_same_edit_deletes(more):
    model = serving(ray_service(cluster=cluster_spec(**rocksdb()), serveConfigV2=serve_config())["spec"])
    old, last_seen = model.selected, None
    model.running[old].busy = False
    model.edit(rayClusterConfig=rocksdb(storage={"deletionPolicy": "Retain"}))
    model.edit(**more)
    for _ in range(30):
        last_seen = model.clusters.get(old) or last_seen
        run(model, 1, seconds=5)
    assert old not in model.clusters
    assert last_seen["spec"]["gcsFaultToleranceOptions"]["storage"] == {"deletionPolicy": "Retain"}
