"""An evicted head serves on while a copy of its cluster takes over, on the model."""

import pytest
from msgspec.structs import replace

from ray_operator.kube.times import timestamp
from ray_operator.state import stored
from tests.support.gateways import strategy
from tests.support.kube import condition
from tests.support.ray_services import serve_config
from tests.unit.rayservice.model import build_of
from tests.unit.rayservice.test_incremental_steps import Service, cluster

LET_GO = "ray-operator-let-head-go"


class Evictable(Service):
    def __init__(self, **fields):
        self.evicted, self.lingers, self.no_room, self.old = {}, True, False, None
        super().__init__(**{"upgradeStrategy": None} | fields)

    def evict(self, name=None):
        self.evicted[name or self.old] = self.now + 600

    def end_grace_period(self):
        self.running[self.old].lose_head()
        self.evicted.clear()

    def pods(self, name):
        pods = super().pods(name)
        if self.no_room and name not in (self.old, self.new):
            self.running[name].lose_head()
            return []
        if pods and name in self.evicted:
            metadata = replace(
                pods[0].metadata,
                deletion_timestamp=timestamp(self.evicted[name]),
                annotations={stored.LINGERS: stored.EMPTY_RECORD} if self.lingers else {},
            )
            pods[0] = replace(pods[0], metadata=metadata)
        return pods

    def word(self):
        return "old" if self.old in self.evicted.keys() & self.clusters.keys() else super().word()

    def send(self, call):
        """A copy is sent what ran on its original."""
        self.running[call.cluster].has_run.append("old")
        super().send(call)

    def until_replaced(self):
        """Return the copy, in the second in which it has become the active cluster."""
        for _ in range(200):
            if self.role("active") != self.old:
                return self.role("active")
            self.wait(1)
        pytest.fail(self.up_to_date())

    def runs(self, name):
        return build_of(self.clusters[name]["spec"]), self.running[name].words()


@pytest.mark.parametrize("upgrades", [None, strategy()], ids=["at once", "in steps"])
def test_a_copy_takes_over_while_the_head_serves(upgrades):
    service = Evictable(upgradeStrategy=upgrades)
    service.evict()
    service.wait(2)
    assert service.up_to_date().startswith(f"ReplacingHead: the head of RayCluster {service.old} was evicted")
    copy = service.until_replaced()
    service.wait(40)
    assert (list(service.clusters), service.runs(copy)) == ([copy], ("1", ["old"]))
    assert service.up_to_date().startswith("InEffect")
    assert [each.reason for each in service.events].count("ReplacingHead") == 1
    assert LET_GO not in service.jobs


def test_a_crash_after_any_write_still_makes_one_copy():
    """Each operator lives for one write, apart from one that has a Serve config on its way."""
    service = Evictable()
    service.evict()
    created = set()
    for _ in range(60):
        service.now += 1
        for running in service.running.values():
            running.progress()
        service.reconcile(crash_at=1)
        if any(each.sending for each in service.running.values()):
            service.deliver()
        else:
            service.restart()
        created |= service.clusters.keys()
    [copy] = created - {service.old}
    assert (service.role("active"), service.selected, service.runs(copy)) == (copy, copy, ("1", ["old"]))


def release_with_errors(service, **spec):
    service.rate = 10
    service.wait(4)
    service.edit(**spec)
    while not service.up_to_date().startswith("ReleaseRolledBack"):
        service.wait(1)
    service.wait(40)


HELD = {
    "rolled back cluster": lambda service: release_with_errors(service, rayClusterConfig=cluster("bad")),
    "rolled back config": lambda service: release_with_errors(service, serveConfigV2=serve_config("bad")),
    "invalid": lambda service: service.edit(rayClusterConfig=cluster("2"), serveConfigV2="["),
    "failed in place": lambda service: service.edit(
        serveConfigV2=serve_config("new", import_path="missing:app")
    ),
    "timed out": lambda service: (
        service.annotate("operator.ray.io/upgrade-timeout", "3s"),
        service.edit(
            rayClusterConfig=cluster("2"), serveConfigV2=serve_config("new", import_path="missing:app")
        ),
    ),
}


@pytest.mark.long
@pytest.mark.parametrize("hold", HELD.values(), ids=HELD)
def test_the_copy_takes_up_no_spec_that_is_held_back(hold):
    service = Evictable()
    hold(service)
    service.wait(20)
    reason = condition(service.service, "UpToDate")["reason"]
    service.evict()
    copy = service.until_replaced()
    sent = service.running[copy].put
    service.wait(40)
    assert (list(service.clusters), service.runs(copy)) == ([copy], ("1", ["old"]))
    assert service.running[copy].put == sent
    assert "missing:app" not in str(service.running[copy].report())
    assert condition(service.service, "UpToDate")["reason"] == reason


def test_an_upgrade_that_has_no_traffic_yet_starts_again_after_the_copy():
    service = Evictable()
    service.edit(rayClusterConfig=cluster("2"))
    service.wait(3)
    service.evict()
    assert service.runs(service.until_replaced()) == ("1", ["old"])
    service.wait(60)
    assert list(map(service.runs, service.clusters)) == [("2", ["old"])]


def test_the_copy_needs_no_promotion_and_the_held_release_is_held_again():
    service = Evictable(annotations={"operator.ray.io/promotion": "Manual"})
    service.edit(rayClusterConfig=cluster("2"))
    service.wait(15)
    assert service.up_to_date().startswith("AwaitingPromotion")
    service.evict()
    copy = service.until_replaced()
    service.wait(20)
    assert (service.selected, service.runs(copy)) == (copy, ("1", ["old"]))
    assert service.up_to_date().startswith("AwaitingPromotion")


def test_a_copy_without_room_is_dropped_once_the_old_cluster_serves_again():
    service = Evictable()
    service.no_room = True
    service.evict()
    service.wait(20)
    service.end_grace_period()
    service.reconcile()
    assert service.role("pending")
    service.wait(20)
    assert (list(service.clusters), service.up_to_date()[:8]) == ([service.old], "InEffect")


def test_a_head_without_the_hook_starts_no_upgrade():
    service = Evictable()
    service.lingers = False
    service.evict()
    service.wait(5)
    assert (list(service.clusters), service.jobs) == ([service.old], set())


def test_without_upgrades_the_head_is_let_go():
    service = Evictable(upgradeStrategy={"type": "None"})
    service.evict()
    service.wait(5)
    assert (list(service.clusters), service.jobs) == ([service.old], {LET_GO})


def test_a_suspension_takes_the_head_out_of_the_service_and_lets_it_go():
    service = Evictable()
    service.edit(rayClusterConfig={"suspend": True})
    for _ in range(2):
        service.reconcile()
    service.evict()
    service.reconcile()
    assert (list(service.clusters), service.jobs) == ([service.old], {LET_GO})
    assert service.running[service.old].head_label == "false"


def test_a_pending_cluster_whose_head_is_leaving_gets_no_traffic():
    service = Evictable()
    service.edit(rayClusterConfig=cluster("2"))
    service.wait(3)
    service.evict(service.role("pending"))
    service.wait(20)
    assert (service.selected, service.jobs) == (service.old, {LET_GO})


def test_a_rollback_lasts_on_the_copy():
    service = Evictable()
    service.rate = 50
    service.edit(rayClusterConfig=cluster("bad"))
    service.wait(15)
    assert service.up_to_date().startswith("ReleaseRolledBack") and service.role("active") == service.old
    service.evict()
    copy = service.until_replaced()
    service.wait(40)
    assert (list(service.clusters), service.runs(copy)) == ([copy], ("1", ["old"]))
    assert f"traffic stays with RayCluster {copy}" in service.up_to_date()
