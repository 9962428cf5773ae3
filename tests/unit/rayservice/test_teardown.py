"""A deletion or a suspension lets the requests in flight end, within a bound."""

import pytest
from msgspec.structs import replace

from controller_runtime.errors import ApiError
from ray_operator.kube.times import timestamp
from ray_operator.state import stored
from tests.support.gateways import strategy
from tests.support.kube import condition
from tests.unit.rayservice.test_eviction import LET_GO
from tests.unit.rayservice.test_incremental_steps import Service


class Lingering(Service):
    """Its head has the drain hook, and stays terminating in a suspended cluster."""

    def pods(self, name):
        pods = super().pods(name)
        if pods:
            ends = timestamp(self.now + 600) if self.clusters[name]["spec"].get("suspend") else None
            hook = {stored.LINGERS: stored.EMPTY_RECORD}
            metadata = replace(pods[0].metadata, deletion_timestamp=ends, annotations=hook)
            pods[0] = replace(pods[0], metadata=metadata)
        return pods

    def stay_busy(self, seconds):
        for _ in range(seconds // 10):
            self.now += 10
            self.restart()
            self.reconcile()


def suspend(service):
    service.edit(suspend=True)


def delete(service):
    service.service["metadata"]["deletionTimestamp"] = timestamp(service.now)


either = pytest.mark.parametrize("end", [suspend, delete])


@either
@pytest.mark.parametrize("upgrades", [None, strategy()], ids=["Service", "Gateway"])
def test_nothing_is_deleted_until_the_head_has_finished_its_requests(end, upgrades):
    service = Lingering(upgradeStrategy=upgrades)
    end(service)
    service.stay_busy(60)
    assert (list(service.clusters), service.shares()) == ([service.old], {service.old: 100})
    assert (service.running[service.old].head_label, service.jobs) == ("false", {LET_GO})
    assert service.service["metadata"]["finalizers"]

    service.running[service.old].lose_head()
    service.stay_busy(20)
    assert not service.clusters
    if end is suspend:
        assert not service.services and condition(service.service, "Suspended")["status"] == "True"
    else:
        assert not service.service["metadata"].get("finalizers")


@either
def test_the_drain_timeout_ends_the_wait(end):
    service = Lingering(annotations={"operator.ray.io/drain-timeout": "45s"})
    end(service)
    service.stay_busy(40)
    assert service.clusters
    service.stay_busy(20)
    assert not service.clusters


@either
def test_a_cluster_that_cannot_be_suspended_is_deleted(end):
    service = Lingering()
    apply = service.apply

    def refuse_suspension(action):
        if "suspend" in getattr(action, "patch", {}).get("spec", {}):
            raise ApiError(403, "Forbidden", "a policy refuses it")
        apply(action)

    service.apply = refuse_suspension
    end(service)
    for _ in range(3):
        service.reconcile()
    assert not service.clusters


def test_a_cluster_that_never_served_is_not_waited_for():
    service = Lingering(upgradeStrategy=None, annotations={"operator.ray.io/promotion": "Manual"})
    service.upgrade((None, None, None))
    service.wait(3)
    delete(service)
    service.reconcile()
    assert list(service.clusters) == [service.old]
