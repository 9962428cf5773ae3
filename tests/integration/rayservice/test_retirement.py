"""What happens to a cluster after the switch."""

import time

import pytest

from ray_operator.controllers.rayservice.jobs import requests
from ray_operator.controllers.rayservice.jobs.close_connections import IDLE_EXIT_CODE
from tests.support import jobs_model
from tests.support.waiting import consistently

DRAIN_TIMEOUT = "operator.ray.io/drain-timeout"


def retire(world, service):
    """Upgrade, and return the old cluster's stand-in."""
    old = world.ray.cluster(service.active())
    service.set_build("2")
    assert service.wait_until_settled() != old.name
    return old


@pytest.mark.long
def test_the_deletion_delay_is_a_minimum_that_a_restart_does_not_renew(own_world):
    world = own_world
    world.operator.start()
    service = world.serving(rayClusterDeletionDelaySeconds=3600, annotations={DRAIN_TIMEOUT: "0s"})
    old = retire(world, service)
    service.wait(lambda: list(old.jobs), [requests.closing_id()])
    command, _, due = old.jobs[requests.closing_id()]["entrypoint"].rpartition(" ")
    assert command == requests.close_connections()["entrypoint"]
    assert float(due) == pytest.approx(time.time() + 3600, abs=120)
    assert world.ray.cluster(service.active()).jobs == {}
    consistently(lambda: old.name in service.clusters(), duration=4)

    # It has been draining for longer than this, so the first reconcile after the start deletes it.
    world.operator.kill()
    service.patch(rayClusterDeletionDelaySeconds=3)
    world.operator.start()
    service.wait_until_settled()
    assert old.name not in service.clusters()
    service.wait(lambda: world.kube.find("Secret", f"{old.name}-serve-config"), None)


@pytest.mark.long
def test_an_old_cluster_is_kept_until_its_requests_are_known_to_have_ended(world):
    services = {
        name: world.create(rayClusterDeletionDelaySeconds=0, annotations={DRAIN_TIMEOUT: "1h"})
        for name in ("idle", "busy", "blank", "refusing")
    }
    old = {name: world.ray.cluster(service.wait_until_settled()) for name, service in services.items()}
    old["busy"].set(in_flight=1)
    old["blank"].set(metrics="blank")
    old["refusing"].set(metrics="refusing")
    for service in services.values():
        service.set_build("2")

    def left():
        return {name for name, service in services.items() if old[name].name in service.clusters()}

    services["idle"].wait(lambda: "idle" not in left())
    consistently(left, {"busy", "blank", "refusing"}, duration=3)
    assert all(service.state("UpgradeInProgress")[0] == "False" for service in services.values())

    old["busy"].set(in_flight=0)
    services["busy"].wait(left, {"blank", "refusing"})


def test_a_cluster_that_the_job_reports_idle_is_deleted_without_its_gauges(world):
    service = world.serving(rayClusterDeletionDelaySeconds=0, annotations={DRAIN_TIMEOUT: "1h"})
    world.ray.cluster(service.active()).set(holding_jobs=True, metrics="refusing")
    old = retire(world, service)
    service.wait(lambda: list(old.jobs), [requests.closing_id()])
    assert old.name in service.clusters()

    jobs_model.end(old.jobs[requests.closing_id()], IDLE_EXIT_CODE)
    service.wait(lambda: old.name not in service.clusters())


@pytest.mark.long
def test_the_drain_timeout_bounds_the_wait_for_a_hung_dashboard(world):
    service = world.serving(rayClusterDeletionDelaySeconds=1, annotations={DRAIN_TIMEOUT: "3s"})
    world.ray.cluster(service.active()).set(dashboard="hung", metrics="refusing")
    began = time.monotonic()
    old = retire(world, service)

    service.wait(lambda: old.name not in service.clusters())
    assert time.monotonic() - began >= 3
    service.wait(lambda: "DeletedRayCluster" in service.event_reasons())
