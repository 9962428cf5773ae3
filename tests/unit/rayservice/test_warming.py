"""An upgrade starts as many autoscaled replicas as are serving before it moves the traffic."""

import pytest
import yaml

from ray_operator.controllers.rayservice.serve.warming import HOLD_SECONDS
from tests.support.kube import condition
from tests.support.manifests import cluster_spec, head, ray_service
from tests.support.ray_services import autoscaled_config, serve_config
from tests.unit.rayservice.model import Model, build_template, each_crash, run

IN_CODE = serve_config(app={"deployments": [{"name": "Echo", "user_config": {"word": "hello"}}]})
AUTO = serve_config(replicas="auto")
BOUNDS = {"max_replicas": 10, "downscale_delay_s": 7, "policy": {"policy_function": "mine:policy"}}
CODE = {"Echo": {"autoscaling_config": BOUNDS}}
VERSIONS = [(2, 41), (2, 46), (2, 52), (2, 61)]


def cluster(build):
    return cluster_spec(head=head(template=build_template(build)))


class Upgrade:
    """A service that has scaled to `replicas`, and whose new cluster has just been created."""

    def __init__(self, config=None, new_config=None, *, replicas=4, annotations=None, **rays):
        config = config or autoscaled_config()
        self.model = Model(ray_service(cluster=cluster("1"), serveConfigV2=config, annotations=annotations))
        self.old_name, self.old = self._next_cluster(**{k: rays[k] for k in rays.keys() - {"room"}})
        run(self.model, 12)
        self.old.scale(replicas)
        self.model.edit(rayClusterConfig=cluster("2"), serveConfigV2=new_config or config)
        self.new_name, self.new = self._next_cluster(**rays)

    def _next_cluster(self, **fields):
        known = set(self.model.running)
        while not (added := self.model.running.keys() - known):
            run(self.model, 1)
        [name] = added
        vars(self.model.running[name].serve).update(fields)
        return name, self.model.running[name].serve

    @property
    def switched(self):
        return self.model.selected == self.new_name

    @property
    def bounds(self):
        return self.new.running()[0]["deployments"][0]["autoscaling_config"]

    @property
    def verdict(self):
        return "{reason}: {message}".format(**condition(self.model.service, "UpToDate"))

    def promote(self):
        self.model.annotate("operator.ray.io/promote", self.new_name)

    def warnings(self):
        return [(each.reason, each.note) for each in self.model.events if each.warning]

    def switch(self):
        """Return the new cluster's replicas at the moment when it gets the traffic."""
        for _ in range(20):
            run(self.model, 1)
            if self.switched:
                return self.new.replicas()
        raise AssertionError(self.verdict)

    def finish(self):
        run(self.model, 8, seconds=HOLD_SECONDS / 3)
        assert self.verdict.startswith("InEffect")


def test_the_new_cluster_is_warm_at_the_switch_and_later_scales_down_with_no_restart():
    upgrade = Upgrade()
    warmed = upgrade.switch()
    assert len(warmed) == 4
    run(upgrade.model, 4)
    upgrade.new.autoscale(1)
    assert upgrade.new.replicas() == warmed
    assert "keeps its replicas until the traffic has moved" in upgrade.verdict

    upgrade.finish()
    assert upgrade.new.running() == yaml.safe_load(autoscaled_config())["applications"]
    assert upgrade.new.replicas() == warmed
    upgrade.new.autoscale(1)
    assert upgrade.new.replicas() == warmed[:1]
    assert upgrade.warnings() == []


@pytest.mark.parametrize(
    ("new_config", "replicas"),
    [
        (autoscaled_config(max_replicas=3), 3),
        (autoscaled_config(min_replicas=6), 6),
        (autoscaled_config(min_replicas=0), 4),
        (autoscaled_config(config={"target_capacity": 50}), 4),
        (autoscaled_config(config={"target_capacity": 30}), 3),
        (
            autoscaled_config(options={"num_replicas": "auto", "autoscaling_config": {"upscale_delay_s": 1}}),
            4,
        ),
        (autoscaled_config(options={"gang_scheduling_config": {"gang_size": 3}}, min_replicas=3), 6),
        (serve_config(replicas=2), 2),
    ],
)
def test_the_count_stays_within_the_new_bounds(new_config, replicas):
    assert len(Upgrade(new_config=new_config).switch()) == replicas


def test_the_users_initial_replicas_does_not_pull_the_count_down_until_that_deployment_is_edited():
    upgrade = Upgrade(autoscaled_config(initial_replicas=2))
    warmed = upgrade.switch()
    upgrade.finish()
    assert upgrade.bounds == {"min_replicas": 1, "max_replicas": 10}
    upgrade.model.edit(serveConfigV2=autoscaled_config(initial_replicas=2, config={"logging_config": {}}))
    upgrade.finish()
    assert upgrade.new.replicas() == warmed

    upgrade.model.edit(serveConfigV2=autoscaled_config("edited", initial_replicas=2))
    upgrade.finish()
    assert (upgrade.bounds["initial_replicas"], len(upgrade.new.replicas())) == (2, 2)


def test_the_count_follows_the_load_while_the_upgrade_waits():
    upgrade = Upgrade(room=3)
    run(upgrade.model, 12)
    assert not upgrade.switched
    assert upgrade.verdict.startswith("Upgrading")
    assert "echo/Echo has 3 of 4" in upgrade.verdict
    assert "Deployment 'Echo' has 1 replicas that have taken" in upgrade.verdict
    upgrade.old.autoscale(7)
    run(upgrade.model, 3)
    assert "echo/Echo has 3 of 7" in upgrade.verdict
    running = upgrade.new.replicas()
    upgrade.old.autoscale(2)
    assert upgrade.switch() == running
    assert upgrade.bounds["max_replicas"] == 10
    assert upgrade.warnings() == []


def test_without_room_the_upgrade_waits_and_names_the_remedies_until_it_is_promoted():
    upgrade = Upgrade(room=2)
    run(upgrade.model, 10)
    running = upgrade.new.replicas()
    upgrade.model.restart()
    upgrade.model.annotate("operator.ray.io/promote", "demo-stale")
    run(upgrade.model, 5, seconds=86400)
    assert not upgrade.switched
    assert "raise a worker group's replicas or maxReplicas" in upgrade.verdict
    assert f"operator.ray.io/promote to {upgrade.new_name}" in upgrade.verdict
    upgrade.promote()
    assert upgrade.switch() == running
    upgrade.finish()
    assert upgrade.bounds == {"min_replicas": 1, "max_replicas": 10}


def test_warmed_replicas_give_way_to_a_deployment_that_has_no_room_for_its_minimum():
    upgrade = Upgrade(room=4)
    run(upgrade.model, 4)
    data = yaml.safe_load(autoscaled_config())
    data["applications"][0]["deployments"].append({"name": "Other"})
    upgrade.model.edit(serveConfigV2=yaml.safe_dump(data))
    run(upgrade.model, 10)
    assert "waits for room" in upgrade.verdict
    upgrade.promote()
    assert len(upgrade.switch()) == 1


def test_with_an_upgrade_timeout_traffic_never_moves_to_too_few_replicas():
    upgrade = Upgrade(room=2, annotations={"operator.ray.io/upgrade-timeout": "1h"})
    run(upgrade.model, 29, seconds=120)
    assert "echo/Echo has 2 of 4" in upgrade.verdict
    run(upgrade.model, 5, seconds=120)
    assert upgrade.verdict.startswith("UpgradeTimedOut")
    assert (upgrade.model.selected, list(upgrade.model.clusters)) == (upgrade.old_name, [upgrade.old_name])


def test_a_serving_cluster_that_does_not_answer_is_waited_for_until_the_promotion():
    upgrade = Upgrade()
    upgrade.model.running[upgrade.old_name].hung = True
    run(upgrade.model, 15, seconds=600)
    assert "waits to learn how many replicas" in upgrade.verdict
    upgrade.promote()
    assert len(upgrade.switch()) == 1


def test_nothing_is_waited_for_while_the_service_is_down():
    upgrade = Upgrade(room=2)
    run(upgrade.model, 10)
    old = upgrade.model.running[upgrade.old_name]
    old.lose_head()
    old.progress = lambda: None
    assert len(upgrade.switch()) == 2


def test_the_bounds_are_put_back_even_if_the_next_upgrade_has_begun():
    upgrade = Upgrade()
    upgrade.switch()
    failing = serve_config("next", import_path="missing:app")
    upgrade.model.edit(rayClusterConfig=cluster("3"), serveConfigV2=failing)
    run(upgrade.model, 8, seconds=HOLD_SECONDS / 3)
    assert (upgrade.bounds["min_replicas"], len(upgrade.new.replicas())) == (1, 4)


@pytest.mark.parametrize("version", VERSIONS)
@pytest.mark.parametrize("config", [IN_CODE, AUTO], ids=["code", "auto"])
def test_autoscaling_in_the_code_is_warmed_and_no_later_edit_restarts_a_replica(config, version):
    upgrade = Upgrade(config, in_code=CODE, version=version)
    warmed = upgrade.switch()
    upgrade.finish()
    upgrade.model.edit(serveConfigV2=config.replace("hello", "edited"))
    upgrade.finish()
    assert (len(warmed), upgrade.new.replicas(), upgrade.switched) == (4, warmed, True)
    assert upgrade.bounds == BOUNDS | {"min_replicas": 1, "initial_replicas": None}
    upgrade.new.autoscale(1)
    assert upgrade.new.replicas() == warmed[:1]


def test_the_bounds_are_those_of_the_new_code():
    upgrade = Upgrade(IN_CODE, in_code=CODE)
    upgrade.new.in_code = {"Echo": {"autoscaling_config": {"max_replicas": 3}}}
    assert len(upgrade.switch()) == 3


def test_a_service_at_its_minimum_is_sent_its_config_as_it_is():
    upgrade = Upgrade(IN_CODE, in_code=CODE, replicas=1)
    upgrade.switch()
    assert upgrade.new.running() == yaml.safe_load(IN_CODE)["applications"]


def test_the_copy_ends_with_the_code_that_it_came_from():
    upgrade = Upgrade(IN_CODE, in_code=CODE)
    upgrade.switch()
    upgrade.finish()
    upgrade.model.edit(serveConfigV2=IN_CODE.replace("echo:app", "other:app"))
    upgrade.finish()
    assert "autoscaling_config" not in upgrade.new.running()[0]["deployments"][0]
    assert len(upgrade.new.replicas()) == 4


@pytest.mark.parametrize("version", [(2, 52), (2, 61)])
def test_an_external_scalers_count_is_carried_through_two_upgrades(version):
    upgrade = Upgrade(serve_config(app={"external_scaler_enabled": True}), version=version)
    warmed = upgrade.switch()
    upgrade.finish()
    assert (len(warmed), upgrade.new.replicas()) == (4, warmed)
    upgrade.model.edit(rayClusterConfig=cluster("3"))
    upgrade.new_name, upgrade.new = upgrade._next_cluster(version=version)
    assert len(upgrade.switch()) == 4


@pytest.mark.long
@pytest.mark.parametrize(
    ("config", "room"), [(IN_CODE, 4), (autoscaled_config(), 2)], ids=["code", "promoted"]
)
def test_a_crash_before_any_write_or_call_to_ray_changes_nothing(config, room):
    for crash in each_crash(more_than=15):
        upgrade, at_switch = Upgrade(config, room=room, in_code=CODE), None
        for turn in range(30):
            if turn == 15:
                upgrade.promote()
            run(upgrade.model, 1, seconds=10, crash=crash)
            at_switch = at_switch or (upgrade.new.replicas() if upgrade.switched else None)
        assert (len(at_switch), upgrade.new.replicas()) == (room, at_switch), crash.after
        assert (upgrade.bounds["min_replicas"], upgrade.bounds["max_replicas"]) == (1, 10), crash.after
        assert upgrade.verdict.startswith("InEffect"), crash.after
