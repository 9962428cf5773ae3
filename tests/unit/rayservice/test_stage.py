"""The stages that an upgrade passes through, as its status and its clusters' records show them."""

import itertools

import pytest

from ray_operator.controllers.rayservice.model import ManagedCluster
from ray_operator.controllers.rayservice.upgrade.stage import stage_of
from ray_operator.kube import kinds
from ray_operator.state import stored
from tests.support.gateways import strategy
from tests.unit.rayservice.model import DELAY
from tests.unit.rayservice.test_incremental_steps import Service, cluster


def stages(service, seconds):
    found = []
    for _ in range(seconds):
        service.wait(1)
        clusters = (ManagedCluster(cluster=each) for each in service.read_all(kinds.RAY_CLUSTER))
        records = {each.name: each.stored_record() for each in clusters}
        resource = service.read(kinds.RAY_SERVICE, "demo")
        state = stored.read(resource.metadata.annotations, stored.STATE, stored.ServiceState)
        found.append(stage_of(resource.status, state, records).name)
    return [name for name, _ in itertools.groupby(found)]


@pytest.mark.parametrize("upgrade_strategy", [None, strategy(surge=100, step=100)])
def test_both_strategies_take_the_same_stages(upgrade_strategy):
    service = Service(upgradeStrategy=upgrade_strategy)
    service.edit(rayClusterConfig=cluster("2"))
    assert stages(service, DELAY + 40) == [
        "CREATING",
        "DEPLOYING",
        "WARMING",
        "SHIFTING",
        "DRAINING",
        "STEADY",
    ]


def test_a_revert_rolls_back_and_drains():
    service = Service(upgradeStrategy=strategy())
    service.upgrade((100, 50, 50))
    service.revert()
    assert stages(service, DELAY + 40) == ["ROLLING_BACK", "DRAINING", "STEADY"]
