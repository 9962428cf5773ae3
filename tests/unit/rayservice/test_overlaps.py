"""What happens when an eviction, a rollback, a revert and warming come together, on the model."""

import pytest

from tests.support.gateways import strategy
from tests.support.ray_services import serve_config
from tests.unit.rayservice.test_eviction import Evictable
from tests.unit.rayservice.test_releases import Busy, both_strategies
from tests.unit.rayservice.test_warming import CODE


class BusyAndEvictable(Busy, Evictable):
    def serves(self, *version):
        """Return a check that one cluster is left, and that it has this build and these words."""
        return lambda: [self.runs(name) for name in self.clusters] == [version] and not self.role("pending")


@pytest.mark.parametrize("evicted", ["old", "new"])
def test_a_bad_cluster_is_rolled_back_although_either_head_is_evicted(evicted):
    service = BusyAndEvictable()
    service.release("bad")
    service.wait_for(service.has_all(service.new))
    service.evict(getattr(service, evicted))
    service.no_room = True
    service.wait(70)
    service.no_room = False
    service.wait_for(lambda: service.clusters.keys().isdisjoint(service.evicted))
    service.wait_for(service.serves("1", ["old"]))


@pytest.mark.parametrize("judged", [False, True])
def test_the_copy_of_a_cluster_gets_the_config_from_before_a_bad_edit(judged):
    service = BusyAndEvictable()
    service.edit(serveConfigV2=serve_config("bad"))
    service.wait_for(service.is_rolled_back if judged else lambda: "is watched" in service.up_to_date())
    service.evict()
    service.no_room = True
    service.wait(30)
    service.no_room = False
    service.wait_for(lambda: service.old not in service.clusters)
    assert service.serves("1", ["old"])() and "the last good config is kept" in service.up_to_date()


def test_an_upgrade_in_steps_ends_before_the_old_clusters_evicted_head_does():
    service = BusyAndEvictable(strategy(surge=20, step=10, interval=100))
    service.release("2")
    service.wait_for(lambda: service.new in service.shares())
    service.evict()
    service.wait_for(service.has_all(service.new), within=60)


@both_strategies
def test_a_revert_takes_back_a_cluster_whose_serve_started_with_other_options(way):
    service, text = Busy(way), serve_config("old", http_options={"request_timeout_s": 5})
    service.edit(serveConfigV2=text)
    service.wait(10)
    service.release("2")
    service.wait_for(service.has_all(service.new))
    service.release("1")
    service.wait(2)
    assert service.role("pending") in (service.old, None)
    service.wait_for(service.has_all(service.old), within=60)


@both_strategies
def test_a_revert_warms_an_old_cluster_that_is_autoscaled_in_code(way):
    text = serve_config(app={"deployments": [{"name": "Echo", "user_config": {"word": "old"}}]})
    service = Busy(way, text)
    service.edit(rayClusterDeletionDelaySeconds=3600)
    old = service.running[service.old]
    old.lose_head()
    old.serve.in_code = CODE
    service.wait(10)
    old.serve.autoscale(8)
    service.release("2")
    service.wait_for(lambda: service.new in service.running)
    service.running[service.new].serve.in_code = CODE
    service.wait_for(lambda: old.closing)
    old.serve.autoscale(1)

    service.release("1")
    service.wait_for(lambda: service.shares() == {service.old: 100})
    assert service.replicas(service.old) == 8


def test_a_rollback_says_so_if_the_cluster_with_the_last_good_config_is_gone():
    service = Busy()
    service.edit(serveConfigV2=serve_config("bad"))
    service.wait_for(lambda: "the last good config is kept" in service.up_to_date())
    service.remove_cluster(service.old)
    service.wait(20)
    assert f"RayCluster {service.old} is gone, so revert the edit" in service.up_to_date()


@both_strategies
def test_a_cluster_that_was_rolled_back_does_not_return_without_a_promotion(way):
    service = Busy(way)
    service.release("bad")
    service.wait_for(lambda: service.running.get(service.new) and service.running[service.new].closing)
    service.annotate("operator.ray.io/promotion", "Manual")
    for _ in range(15):
        service.wait(2)
        assert service.shares() == {service.old: 100}
    assert service.says("AwaitingPromotion")()
