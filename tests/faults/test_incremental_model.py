"""On the model, the operator crashes at each write and each call to Ray in turn, and nothing changes."""

import itertools

import pytest

from tests.support.gateways import backends, strategy
from tests.support.kube import condition
from tests.unit.rayservice import test_releases as releases
from tests.unit.rayservice.model import each_crash, run
from tests.unit.rayservice.test_incremental_steps import Service, cluster

SECONDS = 6  # For each reconcile, so that a wait takes few of them.


def upgrade(service):
    service.edit(rayClusterConfig=cluster("2"))


def rollback(service):
    service.upgrade((50, 100, 50))
    service.revert()


def failure(service):
    """The timeout ends the upgrade once the old cluster has its traffic and capacity back."""
    service.upgrade((50, 100, 50))
    service.stop(service.new)
    service.annotate("operator.ray.io/upgrade-timeout", "60s")


def outcome(begin, crash):
    """Return the old cluster's weights and the end state."""
    service = Service(upgradeStrategy=strategy(surge=50, step=50))
    begin(service)
    weights, targets = [], []
    while len(weights) < 4 or len(service.clusters) > 1 or len(service.services) > 2:
        assert len(weights) < 100
        for running in service.running.values():
            running.busy = False
        run(service, 1, SECONDS, crash)
        weights.append(service.gateway.traffic().get(service.old, 0))
        head_target = service.services["demo-head-svc"]["spec"]["selector"]["ray.io/cluster"]
        targets.append((head_target, *backends(service.gateway.route)))
    changes = [each for each, _ in itertools.groupby(targets)]
    assert len(changes) == len(set(changes)), "the route or the head Service went back to a cluster"
    service.wait(3)
    [(name, running)] = service.running.items()
    end = (name == service.old, running.words(), service.replicas(name), running.serve.target_capacity)
    steps = [weight for weight, _ in itertools.groupby(weights)]
    return (steps, *end, condition(service.service, "UpToDate")["reason"])


@pytest.mark.parametrize(
    ("begin", "expected"),
    [
        (upgrade, ([100, 50, 0], False, ["old"], 10, None, "InEffect")),
        (rollback, ([50, 100], True, ["old"], 10, None, "InEffect")),
        (failure, ([100], True, ["old"], 10, None, "UpgradeTimedOut")),
    ],
)
def test_a_crash_at_any_write_changes_nothing(begin, expected):
    for crash in each_crash(more_than=15):
        found = outcome(begin, crash)
        # A crash before the first write of the route leaves the old weights for one more reconcile.
        assert (found[0][-len(expected[0]) :], *found[1:]) == expected, crash.after
        assert len(found[0]) <= len(expected[0]) + (begin is failure)


@pytest.mark.parametrize(
    "begin", [releases.promotion, releases.revert, releases.bad_cluster, releases.bad_config]
)
def test_a_crash_at_any_write_of_a_promotion_a_revert_or_a_rollback_changes_nothing(begin):
    releases.sweep(releases.IN_STEPS, begin)
