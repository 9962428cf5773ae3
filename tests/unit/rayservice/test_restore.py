"""A RayService that is restored, or created again after `--cascade=orphan`, goes on with its clusters."""

import copy

import pytest

from tests.support.kube import condition
from tests.support.ray_services import serve_config
from tests.unit.rayservice.model import SERVE_SERVICE, run
from tests.unit.rayservice.test_state_machine import cluster, new_model


def upgrading(reconciles):
    model = new_model()
    run(model, 12)
    model.edit(rayClusterConfig=cluster("2"))
    run(model, reconciles)
    return model


def deploying(reconciles):
    model = new_model()
    run(model, reconciles)
    return model


def owners(model):
    return {
        each["uid"]
        for obj in model.clusters.values()
        for each in obj["metadata"].get("ownerReferences", [{"uid": None}])
    }


def finishes_with_its_newest_cluster(model):
    before = list(model.clusters)
    for running in model.running.values():
        running.busy = False
    for _ in range(20):
        run(model, 1, seconds=5)
        assert set(model.clusters) <= set(before), "another cluster was created"
    assert list(model.clusters) == [model.selected] == before[-1:]
    assert owners(model) == {model.service["metadata"]["uid"]}
    assert condition(model.service, "UpToDate")["status"] == "True"


@pytest.mark.long
@pytest.mark.parametrize("services", ["kept", "lost"])
@pytest.mark.parametrize(
    ("stage", "reconciles"),
    [*((deploying, n) for n in (2, 4, 5, 6, 12)), *((upgrading, n) for n in range(2, 13))],
)
def test_a_restore_at_any_step_creates_no_cluster_and_leaves_none_behind(stage, reconciles, services):
    model = stage(reconciles)
    model.restore()
    if services == "lost":
        model.services.clear()
    finishes_with_its_newest_cluster(model)


@pytest.mark.parametrize("write", range(5))
def test_a_crash_while_adopting_loses_no_cluster(write):
    model = upgrading(3)
    model.restore()
    model.reconcile(crash_at=write)
    model.restart()
    finishes_with_its_newest_cluster(model)


def test_a_pending_cluster_that_is_restored_after_its_service_is_still_used():
    model = upgrading(3)
    model.restore()
    name, late = model.clusters.popitem()
    model.reconcile()
    model.clusters[name] = late
    finishes_with_its_newest_cluster(model)


def test_an_invalid_spec_adopts_both_clusters_and_deletes_neither():
    model = upgrading(3)
    model.edit(serveConfigV2="[")
    model.restore()
    run(model, 3)
    assert (len(model.clusters), owners(model)) == (2, {model.service["metadata"]["uid"]})
    model.edit(serveConfigV2=serve_config("a"))
    finishes_with_its_newest_cluster(model)


def test_a_service_that_is_restored_as_suspended_deletes_every_cluster():
    model = upgrading(3)
    model.edit(suspend=True)
    model.restore()
    run(model, 4)
    assert model.clusters == {}


def test_the_initializing_timeout_spares_a_restored_service_whose_pods_are_starting():
    model = deploying(12)
    model.annotate("ray.io/initializing-timeout", "10s")
    model.restore()
    model.running[model.selected].lose_head()
    for _ in range(4):
        model.now += 10
        model.reconcile()
    assert condition(model.service, "Ready")["reason"] == "ZeroServeEndpoints"
    assert model.selected in model.clusters


@pytest.mark.parametrize(("name", "annotated"), [("demo-for-debugging", True), ("demo-mine2", False)])
def test_a_users_cluster_with_the_services_labels_is_left_alone(name, annotated):
    model = deploying(12)
    model.restore()
    theirs = copy.deepcopy(model.clusters[model.selected])
    theirs["metadata"] |= {"name": name, "uid": name} | ({} if annotated else {"annotations": {}})
    model.clusters[name] = copy.deepcopy(theirs)
    run(model, 5)
    assert model.clusters[name] == theirs
    assert SERVE_SERVICE in model.services
