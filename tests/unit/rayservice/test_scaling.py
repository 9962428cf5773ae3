"""A cluster runs its own Serve config at the capacity that its record gives."""

import json

import pytest

from ray_api.serve_config import convert_serve_config
from ray_operator.controllers.rayservice import decide
from ray_operator.controllers.rayservice.model import ManagedCluster
from ray_operator.controllers.rayservice.serve import last_good, scaling
from ray_operator.kube import kinds
from ray_operator.state import stored
from ray_operator.state.stored import ClusterRecord
from tests.support.manifests import cluster_spec, head, ray_service
from tests.support.ray_services import serve_config
from tests.unit.rayservice.model import Model, build_template, run


@pytest.fixture(autouse=True)
def _keep_capacities(monkeypatch):
    """These tests put a capacity in the record themselves. Outside an upgrade it would be removed."""
    monkeypatch.setattr(decide, "with_capacities", lambda records, roles: records)


def cluster(build):
    return cluster_spec(head=head(template=build_template(build)))


def serving(**options):
    model = Model(ray_service(cluster=cluster("1"), serveConfigV2=serve_config(replicas=10, **options)))
    run(model, 12)
    return model, model.selected


def record_of(model, name):
    return ManagedCluster(cluster=model.read(kinds.RAY_CLUSTER, name)).stored_record()


def set_record(model, name, **fields):
    annotations = model.clusters[name]["metadata"]["annotations"]
    record = json.loads(annotations[stored.CLUSTER_RECORD]) | fields
    annotations[stored.CLUSTER_RECORD] = json.dumps(record)


def stall_an_upgrade(model):
    model.edit(rayClusterConfig=cluster("2"), serveConfigV2=serve_config("new", import_path="missing:app"))
    run(model, 6)


def saved(model, name):
    secret = model.read(kinds.SECRET, f"{name}-serve-config")
    return json.loads(last_good.read(secret, model.read(kinds.RAY_CLUSTER, name)).json)


@pytest.mark.parametrize(
    ("own", "percent", "sent"),
    [(None, 40, 40), (50, 40, 20), ("50", 40, 20), (None, 0, 0), (150, 40, 150), ("much", 40, "much")],
)
def test_a_capacity_scales_the_configs_own_unless_ray_would_refuse_that(own, percent, sent):
    config = convert_serve_config(serve_config(target_capacity=own))
    scaled = scaling.scaled(config, ClusterRecord(v=1, capacity=percent))
    assert json.loads(scaled.json) == json.loads(config.json) | {"target_capacity": sent}
    assert scaling.scaled(config, ClusterRecord(v=1)) is config


@pytest.mark.parametrize("outdated", [False, True])
@pytest.mark.parametrize(("options", "full"), [({}, 10), ({"target_capacity": 50}, 5)])
def test_a_cluster_goes_down_and_up_again_with_its_own_config(outdated, options, full):
    model, name = serving(**options)
    running, own = model.running[name], saved(model, name)
    if outdated:
        stall_an_upgrade(model)
    for percent, replicas in ((40, full * 2 // 5), (0, 0), (100, full), (None, full)):
        set_record(model, name, capacity=percent)
        model.restart()
        run(model, 4)
        assert (running.words(), len(running.serve.replicas())) == (["hello"], replicas)
        in_force = scaling.capacity_in_force(running.report(), record_of(model, name))
        assert in_force == (100 if percent is None else percent)
        assert saved(model, name) == own
    assert running.serve.target_capacity == options.get("target_capacity")


def test_a_new_head_gets_the_capacity_that_the_old_one_had():
    model, name = serving()
    stall_an_upgrade(model)
    set_record(model, name, capacity=40)
    run(model, 4)
    model.running[name].lose_head()
    run(model, 6)
    assert len(model.running[name].serve.replicas()) == 4


def test_the_capacity_that_another_operator_set_is_not_taken_for_the_configs_own():
    model, name = serving()
    stall_an_upgrade(model)
    running = model.running[name]
    running.serve.apply(saved(model, name) | {"target_capacity": 60})
    del model.secrets[f"{name}-serve-config"]
    set_record(model, name, capacity=60, sent="", echo="", own="", ownEcho="")
    model.restart()
    run(model, 4)
    assert running.put is None
    set_record(model, name, capacity=40)
    run(model, 4)
    assert running.serve.target_capacity == 40


def test_a_cluster_is_warm_for_a_capacity_once_ray_has_it_and_its_replicas_run():
    def why_not(capacity):
        return scaling.why_not_warm(model.running[name].report(), record_of(model, name), capacity)

    model, name = serving()
    set_record(model, name, capacity=20)
    run(model, 4)
    assert (why_not(20), why_not(40)) == (None, "Ray has a target capacity of 20%, and not yet 40%")
    model.running[name].serve.room = 3
    set_record(model, name, capacity=40)
    run(model, 4)
    assert why_not(40) == "replicas are starting: echo/Echo has 3 of 4"
    model.running[name].serve.room = 4
    run(model, 1)
    assert why_not(40) is None


def test_only_the_same_config_at_another_percentage_counts_as_a_change_of_capacity():
    def digest(config, capacity, **fields):
        return scaling.scaled_digest(config, ClusterRecord(v=1, capacity=capacity, **fields))

    later = [digest("a", 0), digest("b", 60), digest("a", None), digest("a", 40, min_replicas={"x": 2})]
    assert [scaling.new_capacity(digest("a", 40), each) for each in later] == [0, None, None, None]
