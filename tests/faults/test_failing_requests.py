"""The API server refuses, or the connection breaks."""

import itertools
import random

import pytest

from tests.faults.scenarios import NEW_IMAGE, quick_service
from tests.support.manifests import group, ray_cluster
from tests.support.waiting import consistently, eventually

FAILURES = {
    "409": lambda rule: rule.refuse(409),
    "429": lambda rule: rule.refuse(429),
    "500": lambda rule: rule.refuse(500),
    "reset": lambda rule: rule.reset(),
}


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
