"""Manual promotion, reverts and rollbacks on the model, under both strategies."""

import re

import pytest

from ray_operator.rayclient.replies import Tally
from tests.support.gateways import strategy
from tests.support.kube import condition
from tests.support.ray_services import autoscaled_config, serve_config
from tests.unit.rayservice.model import each_crash, run
from tests.unit.rayservice.test_incremental_steps import Service, cluster

PROMOTION, PROMOTE = "operator.ray.io/promotion", "operator.ray.io/promote"
LIMIT = "operator.ray.io/max-error-percent"
IN_STEPS = strategy(surge=50, step=50, interval=1)
both_strategies = pytest.mark.parametrize("way", [None, IN_STEPS], ids=["at once", "in steps"])


class Busy(Service):
    """A service that gets ten requests a second. Each round takes two seconds."""

    def __init__(self, way=None, config=None, **annotations):
        super().__init__(upgradeStrategy=way, config=config or serve_config("old"), annotations=annotations)
        self.edit(rayClusterDeletionDelaySeconds=None)
        self.rate = 10
        self.wait(2)

    def wait(self, seconds):
        for _ in range(0, seconds, 2):
            run(self, 1)
            for running in self.running.values():
                running.busy = False

    def wait_for(self, check, within=200):
        began = self.now
        while not check():
            assert self.now - began < within, self.up_to_date()
            self.wait(2)

    def release(self, build, **spec):
        self.edit(rayClusterConfig=cluster(build), **spec)
        self.wait(2)
        self.new = self.role("pending")

    def has_all(self, name):
        return lambda: (
            self.shares() == {name: 100} and self.role("active") == name and not self.role("pending")
        )

    def says(self, reason):
        return lambda: self.up_to_date().startswith(f"{reason}:")

    def notes(self, reason):
        return [each.note for each in self.events if each.reason == reason]

    def words(self):
        return self.running[self.role("active")].words()


@both_strategies
def test_a_ready_cluster_gets_no_traffic_until_it_is_promoted(way):
    service = Busy(way, **{PROMOTION: "Manual", PROMOTE: "demo-stale"})
    service.release("2")
    service.wait_for(service.says("AwaitingPromotion"))
    service.wait(20)
    assert service.shares() == {service.old: 100}
    assert f"http://{service.new}-head-svc.ns.svc:8000;" in service.up_to_date()
    assert service.up_to_date().endswith(f"rayservice demo {PROMOTE}={service.new}")
    assert len(service.notes("AwaitingPromotion")) == 1
    assert not any(each.warning for each in service.events)

    service.annotate(PROMOTE, service.new)
    service.wait_for(service.has_all(service.new))


def short_of_room(way, room, **annotations):
    service = Busy(way, autoscaled_config("old"), **annotations)
    service.running[service.old].serve.autoscale(8)
    service.release("2")
    service.wait_for(lambda: service.new in service.running)
    service.running[service.new].serve.room = room
    return service


@both_strategies
def test_a_promoted_cluster_gets_the_traffic_with_too_few_replicas_but_not_with_none(way):
    service = short_of_room(way, 0)
    service.annotate(PROMOTE, service.new)
    service.wait(30)
    assert service.shares() == {service.old: 100}

    service.running[service.new].serve.room = 2
    service.wait_for(service.has_all(service.new), within=60)


def test_approving_a_ready_cluster_does_not_let_a_later_step_overload_it():
    service = short_of_room(IN_STEPS, 4, **{PROMOTION: "Manual"})
    service.wait_for(service.says("AwaitingPromotion"))
    service.annotate(PROMOTE, service.new)
    service.wait(50)
    assert service.shares() == {service.old: 50, service.new: 50}

    for value in (None, service.new):
        service.annotate(PROMOTE, value)
        service.wait(2)
    service.wait_for(service.has_all(service.new), within=40)


@both_strategies
def test_a_revert_goes_back_to_the_old_cluster_which_then_keeps_connections_and_can_drain_again(way):
    service = Busy(way)
    service.release("2", serveConfigV2=serve_config("new"))
    old = service.running[service.old]
    service.wait_for(lambda: old.closing)

    both = set(service.clusters)
    service.annotate(PROMOTION, "Manual")
    service.release("1", serveConfigV2=serve_config("old"))
    service.wait_for(lambda: service.shares() == {service.old: 100}, within=30 if way else 2)
    service.wait_for(service.has_all(service.old))
    service.wait(4)
    assert (service.clusters.keys(), old.closing) == (both, False)

    service.release("2", serveConfigV2=serve_config("new"))
    service.wait_for(lambda: old.closing)
    assert old.jobs == {("close", 0), ("keep", 1), ("close", 1)}


@pytest.mark.parametrize("left", [8, 1])
def test_a_revert_warms_the_old_cluster_only_if_it_has_scaled_down(left):
    service = short_of_room(None, 8)
    service.wait_for(lambda: service.running[service.old].closing)
    old, new = service.running[service.old].serve, service.new
    old.autoscale(left)
    old.room, sent = left, old.applications["echo"].config
    service.release("1")
    service.wait(2 if left == 8 else 10)
    if left == 1:
        assert service.shares() == {new: 100}
        old.room = 8
        service.wait_for(service.has_all(service.old), within=10)
    assert (service.shares(), len(old.replicas())) == ({service.old: 100}, 8)
    assert (old.applications["echo"].config == sent) == (left == 8)


def test_a_revert_to_a_cluster_that_has_lost_its_applications_waits_for_them():
    service = Busy()
    service.release("2")
    service.wait_for(service.has_all(service.new))
    service.running[service.old].lose_head()
    new = service.new
    service.release("1")
    assert service.shares() == {new: 100}
    service.wait_for(service.has_all(service.old))


@both_strategies
def test_a_cluster_that_answers_500_is_rolled_back_until_the_next_edit(way):
    service = Busy(way)
    service.release("bad")
    service.wait_for(lambda: service.new in service.shares())
    service.wait_for(service.has_all(service.old), within=30)

    [note] = service.notes("ReleaseRolledBack")
    assert re.search(
        rf"RayCluster {service.new} is rolled back: application echo answered (\d+) of \1 requests", note
    )
    service.annotate(PROMOTE, service.new)  # That is no edit.
    service.wait_for(lambda: list(service.clusters) == [service.old])
    service.wait(10)
    assert service.says("ReleaseRolledBack")() and condition(service.service, "Stalled")["status"] == "True"
    assert (list(service.clusters), service.running[service.old].closing) == ([service.old], False)

    service.release("3")
    service.wait_for(service.has_all(service.new))


def test_errors_that_begin_after_the_last_step_bring_the_old_cluster_back():
    service = Busy(strategy(surge=50, step=10, interval=4))
    service.release("2")
    service.wait_for(service.has_all(service.new))
    service.error_share["2"] = 1
    service.wait_for(service.says("ReleaseRolledBack"), within=20)
    assert condition(service.service, "RollbackInProgress")["reason"] == "ReleaseRolledBack"
    service.wait_for(service.has_all(service.old), within=50)
    assert service.replicas(service.old) == 1


@both_strategies
def test_an_edit_in_place_that_answers_500_is_rolled_back_each_time(way):
    service = Busy(way)
    for attempt in range(2):  # The errors of the first must not count as those of the version before.
        service.edit(serveConfigV2=serve_config("bad") + f"# {attempt}\n")
        service.wait_for(lambda: service.words() == ["bad"])
        service.wait_for(lambda: service.words() == ["old"], within=30)
        service.wait_for(lambda: "the last good config is kept" in service.up_to_date())
    assert service.says("ReleaseRolledBack")()

    service.running[service.old].lose_head()
    service.wait(10)
    assert service.words() == ["old"]
    service.annotate(LIMIT, "100")
    service.wait(40)
    assert (service.words(), service.says("InEffect")()) == (["bad"], True)


def test_an_edit_that_overtakes_a_bad_one_is_rolled_back_to_the_config_before_both():
    service = Busy()
    service.error_share["worse"] = 1
    for word in ("bad", "worse"):
        service.edit(serveConfigV2=serve_config(word))
        service.wait(8)
    service.wait_for(lambda: service.words() == ["old"], within=30)


def test_errors_that_ray_reports_late_do_not_roll_back_the_edit_that_mends_them():
    service = Busy()
    service.wait(20)
    service.edit(serveConfigV2=serve_config("mended"))
    service.wait(10)
    running = service.running[service.old]
    running.answered = running.answered.plus(Tally(500, 500))
    service.wait(30)
    assert service.words() == ["mended"]


@pytest.mark.parametrize("edit", [{"rayClusterConfig": cluster("2")}, {"serveConfigV2": serve_config("new")}])
@pytest.mark.parametrize(
    ("rate", "old", "new"), [(10, 0.1, 0.1), (10, 0, 0.5), (10, 0.9, 1), (0, 0, 1)], ids=str
)
def test_steady_errors_and_an_idle_service_roll_nothing_back_and_the_watch_ends(edit, rate, old, new):
    service = Busy()
    service.rate, service.error_share = rate, {"1": old, "2": new, "new": new}
    service.wait(10)
    service.edit(**edit)
    service.wait_for(lambda: "is watched" in service.up_to_date())
    service.wait_for(lambda: "is watched" not in service.up_to_date(), within=90)
    assert service.notes("ReleaseRolledBack") == []

    [running] = service.running.values()
    scrapes = running.scrapes
    service.wait(4)
    assert (running.scrapes, service.result.requeue_when is not None) == (scrapes, True)


def test_an_old_version_that_has_only_begun_to_fail_is_not_brought_back():
    service = Busy(**{PROMOTION: "Manual"})
    service.running[service.old].answered = Tally(1_000_000, 0)
    service.release("bad")
    service.error_share["1"] = 1
    service.wait(30)
    service.restart()
    service.annotate(PROMOTE, service.new)
    service.wait(40)
    assert service.has_all(service.new)()


@pytest.mark.parametrize("unread", ["old", "new"])
def test_counts_that_cannot_be_read_roll_nothing_back_and_are_reported_once(unread):
    service = Busy()
    service.running[service.old].scrapable = unread != "old"
    service.release("bad")
    service.wait_for(lambda: service.new in service.running)
    service.running[service.new].scrapable = unread != "new"
    service.wait(50)
    assert service.has_all(service.new)()
    assert "the metrics cannot be read" in service.up_to_date()
    assert len(service.notes("RequestsNotCounted")) == 1


@pytest.mark.parametrize(
    ("key", "value"),
    [(PROMOTION, "manual"), *((LIMIT, each) for each in ("0", "101", "50%", "\u0665", "9" * 5000))],
)
def test_a_wrong_annotation_is_named(key, value):
    service = Busy()
    service.annotate(key, value)
    service.wait(2)
    assert key in condition(service.service, "Accepted")["message"]
    assert service.shares() == {service.old: 100}


def test_a_deletion_delay_that_is_too_short_to_count_errors_gets_a_warning():
    service = Busy()
    for delay, limit, warns in ((29, None, True), (30, None, False), (0, "100", False)):
        service.edit(rayClusterDeletionDelaySeconds=delay)
        service.annotate(LIMIT, limit)
        service.wait(2)
        assert ("nothing is rolled back" in condition(service.service, "Accepted")["message"]) == warns


def promotion(service):
    service.annotate(PROMOTION, "Manual")
    service.release("2")
    service.wait_for(service.says("AwaitingPromotion"))
    service.annotate(PROMOTE, service.new)
    return service.new, "InEffect"


def revert(service):
    service.release("2")
    service.wait_for(lambda: service.running[service.old].closing)
    service.edit(rayClusterConfig=cluster("1"))
    return service.old, "InEffect"


def bad_cluster(service):
    service.release("bad")
    service.wait_for(lambda: service.new in service.shares())
    return service.old, "ReleaseRolledBack"


def bad_config(service):
    service.edit(serveConfigV2=serve_config("bad"))
    return service.old, "ReleaseRolledBack"


def crash_once(way, begin, crash):
    """Assert that it ends as it does without a crash."""
    service = Busy(way)
    (expected, reason), shares = begin(service), []

    def is_over():
        running = service.running[expected]
        settled = (
            service.has_all(expected)()
            and service.says(reason)()
            and "being restored" not in service.up_to_date()
        )
        return settled and running.words() == ["old"] and not running.closing

    while len(shares) < 3 or not is_over():
        assert len(shares) < 40, (crash.after, service.up_to_date())
        run(service, 1, seconds=4, crash=crash)
        shares.append(service.shares().get(expected, 0))
    lowest = shares.index(min(shares))
    assert shares[lowest:] == sorted(shares[lowest:]), "the traffic went back and forth"
    assert service.clusters.keys() <= {service.old, service.new}


def sweep(way, begin):
    for crash in each_crash(more_than=3):
        crash_once(way, begin, crash)


@pytest.mark.long
@pytest.mark.parametrize("begin", [promotion, revert, bad_cluster, bad_config])
def test_a_crash_at_any_write_changes_nothing(begin):
    sweep(None, begin)
