"""The API server refuses, or the connection breaks."""

import itertools
import random

import pytest

from tests.faults.scenarios import NEW_IMAGE, quick_service
from tests.support.kube import condition
from tests.support.manifests import NO_AUTH, group, head, merged, ray_cluster
from tests.support.waiting import consistently, eventually

FAILURES = {
    "409": lambda rule: rule.refuse(409),
    "429": lambda rule: rule.refuse(429),
    "500": lambda rule: rule.refuse(500),
    "reset": lambda rule: rule.reset(),
}


def errors(world, controller="raycluster"):
    return world.operator.metric("controller_runtime_reconcile_errors_total", controller=controller)


def up_to_date(world):
    return condition(world.kube.get("RayCluster", "demo"), "UpToDate")


@pytest.mark.parametrize("failure", FAILURES)
def test_writes_that_all_fail_back_off_and_then_converge(world, failure):
    with FAILURES[failure](world.proxy.when("write")) as failing:
        world.kube.create(ray_cluster(groups=[group(replicas=20)]))
        eventually(lambda: failing.calls)
        # Four steps, whose delays double from 5 ms at the least, have room for 11 attempts each.
        consistently(lambda: len(failing.calls) <= 44, duration=5)
    world.settle()
    assert (len(world.applied("create", "pods")), world.applied("delete", "pods")) == (21, [])


def test_no_write_is_repeated_before_its_retry_after(world):
    with world.proxy.when("create", "pods").refuse(429, retry_after=2) as throttled:
        world.kube.create(ray_cluster(groups=[]))
        eventually(lambda: throttled.calls)
        world.kube.patch("RayCluster", "demo", {"metadata": {"labels": {"wake": "up"}}})
        eventually(lambda: len(throttled.calls) > 1)
    world.settle()
    attempts = world.proxy.calls("create", "pods")
    assert all(later.received - earlier.received >= 2 for earlier, later in itertools.pairwise(attempts))


def test_a_service_deploys_and_upgrades_while_a_fifth_of_all_requests_fail(world):
    dice = random.Random(0)
    for failure in ("429", "500", "reset"):
        FAILURES[failure](world.proxy.when(where=lambda call: dice.random() < 0.07))
    world.kube.create(quick_service())
    world.settle_service()
    world.upgrade(NEW_IMAGE)
    world.settle_service()
    assert len(world.applied("create", "rayclusters")) == 2
    assert len(world.applied("create", "pods")) == 4


@pytest.mark.parametrize(
    ("manifest", "controller", "child"),
    [(ray_cluster(groups=[]), "raycluster", "pods"), (quick_service(), "rayservice", "rayclusters")],
    ids=["cluster", "service"],
)
def test_each_refused_step_counts_as_one_failed_reconcile(world, manifest, controller, child):
    with world.proxy.when("create", child, times=2).refuse(403):
        world.kube.create(manifest)
        eventually(lambda: world.applied("create", child))
    assert errors(world, controller) == 2


@pytest.mark.parametrize("decodable", [True, False])
@pytest.mark.parametrize("manifest", [ray_cluster(), quick_service()], ids=["cluster", "service"])
def test_a_resource_deleted_just_before_its_status_is_written_is_no_error(world, manifest, decodable):
    def remove(call):
        world.kube.patch(kind, "demo", {"metadata": {"finalizers": None}})
        world.kube.delete(kind, "demo")

    kind, controller = manifest["kind"], manifest["kind"].lower()
    last = world.proxy.when("patch", f"{controller}s/status", times=1).before(remove)
    world.kube.create_unchecked(manifest if decodable else merged(manifest, {"spec": {"suspend": "perhaps"}}))
    eventually(lambda: last.calls and last.calls[0].status, 404)
    eventually(lambda: world.operator.metric("controller_runtime_active_workers", controller=controller), 0)
    assert errors(world, controller) == 0


@pytest.mark.parametrize("resource", ["serviceaccounts", "roles", "rolebindings", "ingresses"])
def test_a_child_that_cannot_be_read_is_reported_and_the_pods_are_still_managed(world, resource):
    world.run_cluster()
    with world.proxy.when("get", resource).refuse(403):
        edit = {
            "authOptions": NO_AUTH,
            "enableInTreeAutoscaling": True,
            "headGroupSpec": head(enableIngress=True),
        }
        world.kube.patch("RayCluster", "demo", {"spec": edit})
        world.scale(2)
        eventually(lambda: len(world.live(role="worker")), 2)
        eventually(lambda: "could not read" in up_to_date(world)["message"])
        assert up_to_date(world)["reason"] == "StepFailed"
        eventually(lambda: errors(world))
        # The Role might belong to someone else and grant permissions that this cluster should not have.
        assert resource != "roles" or not world.kube.list("RoleBinding")
    eventually(lambda: all(map(world.kube.list, ("Role", "RoleBinding", "Ingress"))))
    eventually(lambda: "could not read" not in up_to_date(world)["message"])


def test_a_child_whose_create_and_list_both_fail_delays_no_pod(world):
    world.run_cluster()
    with (
        world.proxy.when("create", "ingresses").refuse(500),
        world.proxy.when("list", "ingresses").refuse(500),
    ):
        world.kube.patch(
            "RayCluster",
            "demo",
            {"spec": {"authOptions": NO_AUTH, "headGroupSpec": head(enableIngress=True)}},
        )
        eventually(lambda: "could not read the Ingress" in up_to_date(world)["message"])
        world.scale(3)
        eventually(lambda: len(world.live(role="worker")), 3)
    world.settle()
    assert len(world.kube.list("Ingress")) == 1


def test_a_refused_step_counts_although_the_status_write_then_meets_a_conflict(world):
    def relabel(call):
        world.kube.patch("RayCluster", "demo", {"metadata": {"labels": {"new": "label"}}})

    world.proxy.when("create", "pods", times=1).refuse(403)
    overtaken = world.proxy.when("patch", "rayclusters/status", times=1).before(relabel)
    world.run_cluster(groups=[])
    assert (overtaken.calls[0].status, errors(world)) == (409, 1)


def test_a_serve_config_secret_that_cannot_be_read_counts_as_an_error(world):
    # The RayCluster controller reads that Secret too, so refusing only the first read is not enough.
    with world.proxy.when("get", "secrets").refuse(403):
        world.kube.create(quick_service())
        eventually(lambda: errors(world, "rayservice") >= 1)
    world.settle_service()
