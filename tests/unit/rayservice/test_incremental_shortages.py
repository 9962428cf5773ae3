"""An incremental upgrade sends no cluster more traffic than it has replicas for, unless the other is down."""

import pytest
import yaml

from ray_operator.controllers.rayservice.upgrade.health import WAIT_SECONDS
from ray_operator.controllers.rayservice.upgrade.pacing import GIVE_UP_SECONDS
from tests.support.gateways import shares
from tests.support.ray_services import autoscaled_config, serve_config
from tests.unit.rayservice.model import run
from tests.unit.rayservice.test_incremental_steps import ALONE, STEPS, Service, cluster


def with_second_application(config, replicas=1):
    data = yaml.safe_load(config)
    deployment = {"name": "Other", "num_replicas": replicas, "user_config": {"word": "other"}}
    data["applications"].append(
        {"name": "other", "route_prefix": "/other", "import_path": "other:app", "deployments": [deployment]}
    )
    return yaml.safe_dump(data)


@pytest.mark.parametrize("second_application", [False, True])
def test_a_long_wait_for_room_neither_moves_traffic_nor_stops_replicas_that_have_some(second_application):
    config = autoscaled_config(max_replicas=20)
    service = Service(config=config)
    service.running[service.old].serve.autoscale(10)
    new_config = with_second_application(config, replicas=10) if second_application else config
    service.upgrade((100, 40, 40), serveConfigV2=new_config)
    serve = service.running[service.new].serve
    serve.room, serving = len(serve.placement({})), serve.replicas()
    service.until((60, 80, 40))

    run(service, 16, seconds=WAIT_SECONDS / 4)
    assert (shares(service.service), serve.replicas()) == ((60, 80, 40), serving)
    assert "echo/Echo has 4 of 8" in service.up_to_date()
    serve.room = 20
    service.until(ALONE)
    assert service.replicas(service.new) == 10


@pytest.mark.parametrize("external", [False, True], ids=["in code", "external scaler"])
def test_each_step_has_its_share_of_a_count_that_the_config_does_not_give(external):
    config = serve_config("old", app={"external_scaler_enabled": external})
    code = {} if external else {"Echo": {"autoscaling_config": {"max_replicas": 20}}}
    service = Service(config=config)
    old = service.running[service.old].serve
    old.in_code, old.applications["echo"].status = code, "DEPLOYING"
    old.settle()
    old.scale(10)
    service.upgrade((100, 0, 0), serveConfigV2=config)
    service.wait(1)
    service.running[service.new].serve.in_code = code
    service.until((60, 80, 60))
    assert (service.replicas(service.old) >= 6, service.replicas(service.new)) == (True, 8)
    service.until((0, 100, 100))
    warmed = service.running[service.new].serve.replicas()
    service.wait(45)
    assert (len(warmed), service.running[service.new].serve.replicas()) == (10, warmed)


def test_one_broken_application_in_the_old_cluster_does_not_cut_the_steps_short():
    config = with_second_application(serve_config("old", replicas=10))
    service = Service(config=config)
    serve = service.running[service.old].serve
    serve.room, serve.applications["other"].deployments["Other"].replicas = 0, []
    assert service.upgrade(ALONE, serveConfigV2=config) == STEPS


def test_an_application_that_is_added_midway_is_no_failure_while_it_starts():
    service = Service(interval=30)
    service.upgrade((60, 80, 60))
    service.running[service.new].serve.room = 8
    service.edit(serveConfigV2=with_second_application(serve_config("new", replicas=10)))
    service.wait(15)
    assert service.gateway.traffic() == {service.old: 40, service.new: 60}


@pytest.mark.parametrize("recovers", [True, False])
def test_an_old_cluster_that_has_failed_gets_its_traffic_back_only_with_its_replicas(recovers):
    service = Service(interval=30)
    service.upgrade((100, 40, 20))
    restart = service.stop(service.old)
    service.until((100, 100, 100))
    service.running[service.old].serve.room = 1
    restart()
    service.wait(10)
    assert (service.replicas(service.old), service.gateway.traffic()) == (1, {service.new: 100})

    if recovers:
        service.running[service.old].serve.room = 10
        service.wait(2)
        assert service.gateway.traffic() == {service.old: 80, service.new: 20}
    else:
        run(service, 4, seconds=GIVE_UP_SECONDS / 2)
        assert service.role("active") == service.new


def test_a_revert_ends_an_upgrade_that_a_broken_gateway_has_kept_from_starting():
    service = Service()
    service.gateway.answers = False
    del service.gateway.gateways["demo-gateway"]["status"]
    service.upgrade((100, 0, 0))
    service.wait(12)
    assert shares(service.service) == (100, 0, 0)
    service.revert()
    service.wait(3)
    assert not service.role("pending")


def test_asking_for_fewer_replicas_ends_a_rollback_to_a_cluster_that_cannot_grow_again():
    service = Service()
    service.upgrade((60, 80, 80))
    service.running[service.old].serve.room = 8
    service.revert()
    service.until((100, 40, 40))
    service.wait(10)
    assert shares(service.service) == (100, 40, 40)
    service.edit(serveConfigV2=serve_config("old", replicas=8))
    service.until(ALONE)
    assert service.role("active") == service.old


def test_an_application_that_stays_down_in_the_old_cluster_delays_a_rollback_but_not_for_ever():
    config = with_second_application(serve_config("old", replicas=10))
    service = Service(config=config)
    serve = service.running[service.old].serve
    serve.room, serve.applications["other"].deployments["Other"].replicas = 0, []
    service.upgrade((100, 40, 20), serveConfigV2=config)
    service.edit(rayClusterConfig=cluster("3"))
    run(service, 4, seconds=WAIT_SECONDS / 5)
    assert service.gateway.traffic() == {service.old: 80, service.new: 20}

    service.now += WAIT_SECONDS
    service.until(ALONE)
    assert service.role("active") not in (service.old, service.new)
