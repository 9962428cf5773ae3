"""The lifecycle keeps its invariants through random edits, failures and restarts, and then converges."""

import os

import pytest
from hypothesis import HealthCheck, Phase, example, given, settings
from hypothesis import strategies as st

from tests.support.gateways import strategy
from tests.support.kube import condition
from tests.support.manifests import cluster_spec, group, head, ray_service
from tests.support.ray_services import serve_config
from tests.unit.rayservice.model import (
    DELAY,
    DRAIN_TIMEOUT,
    EXITED,
    SERVE_SERVICE,
    Model,
    build_of,
    build_template,
    run,
)

# The same ones on every run, unless NEW_HISTORIES is set. HISTORIES says how many.
HISTORIES = settings(
    max_examples=int(os.environ.get("HISTORIES", 300)),
    derandomize="NEW_HISTORIES" not in os.environ,
    deadline=None,
    database=None,
    phases=[Phase.explicit, Phase.generate, Phase.shrink],
    suppress_health_check=list(HealthCheck),
)
CONFIGS = {
    "a": serve_config("a"),
    "b": serve_config("b"),
    "bad": serve_config("bad"),
    "refused": serve_config("refused", replicas=0),
    "failing": serve_config("failing", import_path="missing:app"),
    "invalid": "[",
}


STRATEGIES = {
    "NewCluster": {"type": "NewCluster", "clusterUpgradeOptions": None},
    "None": {"type": "None"},
    "small steps": strategy(surge=40, step=20),
    "large steps": strategy(surge=100, step=60),
}


def cluster(build="1", most=1):
    pods = build_template(build)
    return cluster_spec(
        head=head(template=pods), groups=[group(maxReplicas=most)], enableInTreeAutoscaling=True
    )


def new_model(first_strategy=None):
    annotations = {"operator.ray.io/drain-timeout": f"{DRAIN_TIMEOUT}s"}
    fields = {"serveConfigV2": CONFIGS["a"], "rayClusterDeletionDelaySeconds": DELAY}
    fields["excludeHeadPodFromServeSvc"] = True
    fields["upgradeStrategy"] = STRATEGIES.get(first_strategy)
    model = Model(ray_service(cluster=cluster(), annotations=annotations, **fields))
    model.rate = 10
    return model


def disturb(model, what, index):
    if not model.running:
        return
    name = list(model.running)[index % len(model.running)]
    match what:
        case "lose the head":
            model.running[name].lose_head()
        case "delete":
            model.remove_cluster(name)
        case "progress":
            model.running[name].progress()
        case "sidecar":
            model.running[name].sidecar = None if model.running[name].sidecar else EXITED
        case "hung" | "busy" | "scrapable":
            setattr(model.running[name], what, not getattr(model.running[name], what))


def crash(model, at):
    model.reconcile(crash_at=at)
    model.deliver()
    model.restart()


def promote(model, index):
    if names := list(model.clusters):
        model.annotate("operator.ray.io/promote", names[index % len(names)])


def remove_what_holds_a_release(model):
    for running in model.running.values():
        running.hung, running.busy, running.sidecar = False, False, None
    model.gateway.answers, model.error_share = True, {}
    for key in ("upgrade-timeout", "promotion"):
        model.annotate(f"operator.ray.io/{key}", None)


def wait(model, seconds):
    model.now += seconds


_DISTURBANCES = st.sampled_from(
    ["lose the head", "delete", "progress", "hung", "busy", "sidecar", "scrapable"]
)
MOVES = {
    "cluster": (
        lambda m, *a: m.edit(rayClusterConfig=cluster(*a)),
        st.sampled_from(["1", "2", "3", "bad"]),
        st.integers(1, 2),
    ),
    "config": (lambda m, name: m.edit(serveConfigV2=CONFIGS[name]), st.sampled_from(list(CONFIGS))),
    "suspend": (lambda m, value: m.edit(suspend=value), st.sampled_from([False, False, True])),
    "exclude": (lambda m, value: m.edit(excludeHeadPodFromServeSvc=value), st.booleans()),
    "strategy": (lambda m, name: m.edit(upgradeStrategy=STRATEGIES[name]), st.sampled_from(list(STRATEGIES))),
    "lose a backend": (
        lambda m, name: m.services.pop(f"demo-{name}-svc", None),
        st.sampled_from(["blue", "green"]),
    ),
    "lose the route": (lambda m: m.gateway.routes.clear(),),
    "Gateway answers": (
        lambda m, value: setattr(m.gateway, "answers", value),
        st.sampled_from([True, True, False]),
    ),
    "timeout": (
        lambda m, t: m.annotate("operator.ray.io/upgrade-timeout", t),
        st.sampled_from([None, "10s"]),
    ),
    "promotion": (
        lambda m, how: m.annotate("operator.ray.io/promotion", how),
        st.sampled_from(["Manual", None]),
    ),
    "promote": (promote, st.integers(0, 2)),
    "lose the Service": (lambda m: m.services.pop(SERVE_SERVICE, None),),
    "restore": (Model.restore,),
    "disturb": (disturb, _DISTURBANCES, st.integers(0, 2)),
    "fail": (lambda m, lost: m.reconcile(lost=lost), st.sets(st.integers(0, 3), max_size=2)),
    "crash": (crash, st.integers(0, 3)),
    "wait": (wait, st.sampled_from([1, DELAY, DRAIN_TIMEOUT])),
    "run": (run, st.sampled_from([12, 1, 2, 3, 5, 8]), st.sampled_from([2, 20])),
}
# Most lifecycle states occur a few reconciles after an edit.
_LIKELIER = ["run"] * 4 + ["cluster", "cluster", "config", "disturb", "fail", "crash"]
moves = st.sampled_from([*MOVES, *_LIKELIER]).flatmap(lambda name: st.tuples(st.just(name), *MOVES[name][1:]))


def assert_one_cluster_serves_the_spec(model):
    [(name, running)] = model.running.items()
    wanted, live = model.spec["rayClusterConfig"], model.clusters[name]["spec"]
    assert model.service["status"]["activeServiceStatus"]["rayClusterName"] == name
    assert (build_of(live), running.words()) == (build_of(wanted), ["last"])
    assert running.serve.target_capacity is None
    assert not running.closing
    assert live["workerGroupSpecs"][0]["maxReplicas"] == wanted["workerGroupSpecs"][0]["maxReplicas"]
    assert [condition(model.service, each)["status"] for each in ("Ready", "UpToDate")] == ["True", "True"]
    assert condition(model.service, "RollbackInProgress") == {}
    model.restart()
    assert model.reconcile() == 0
    return name


@pytest.mark.long
@settings(HISTORIES, max_examples=HISTORIES.max_examples // 4)  # Each is four times as long.
@given(
    rounds=st.integers(1, 40),
    history=st.lists(moves, min_size=4, max_size=30),
    last=st.sampled_from(["large steps", "NewCluster"]),
)
@example(
    rounds=9,
    history=[("lose a backend", "blue"), ("cluster", "1", 1), ("disturb", "lose the head", 0)],
    last="large steps",
)
@example(rounds=3, history=[("cluster", "1", 1), ("restore",), ("disturb", "delete", 0)], last="large steps")
def test_no_history_that_begins_in_an_incremental_upgrade_breaks_an_invariant(rounds, history, last):
    model = new_model("small steps")
    run(model, 12)
    model.edit(rayClusterConfig=cluster("2"))
    run(model, rounds, seconds=4)
    for name, *arguments in history:
        MOVES[name][0](model, *arguments)

    remove_what_holds_a_release(model)
    model.edit(suspend=False, upgradeStrategy=STRATEGIES[last], serveConfigV2=serve_config("last"))
    for _ in range(20):
        if run(model, 5, seconds=60) == 0 and condition(model.service, "UpToDate")["status"] == "True":
            break
    run(model, 8, seconds=DRAIN_TIMEOUT)

    name = assert_one_cluster_serves_the_spec(model)
    # What another strategy left leads to the same cluster.
    selects = last == "NewCluster" or SERVE_SERVICE in model.services
    routes = last != "NewCluster" or bool(model.gateway.route)
    assert model.selected == (name if selects else None)
    assert model.gateway.traffic() == ({name: 100} if routes else {})
    assert last == "NewCluster" or len(model.gateway.gateways) == 1
    assert len(model.services) == 1 + selects + routes


@pytest.mark.long
@HISTORIES
@given(head_start=st.sampled_from([12, 12, 1]), history=st.lists(moves, min_size=8, max_size=40))
@example(head_start=12, history=[("cluster", "2", 1), ("run", 2), ("cluster", "3", 1), ("run", 3)])
@example(head_start=12, history=[("cluster", "bad", 1), ("run", 12), ("crash", 1), ("run", 3), ("restore",)])
@example(head_start=12, history=[("config", "bad"), ("run", 9), ("cluster", "2", 1), ("run", 12)])
def test_no_history_breaks_an_invariant_or_keeps_the_service_from_converging(head_start, history):
    model = new_model()
    run(model, head_start)
    for name, *arguments in history:
        MOVES[name][0](model, *arguments)

    remove_what_holds_a_release(model)
    model.edit(suspend=False, upgradeStrategy=None, serveConfigV2=serve_config("last"))
    if "incremental" in model.service["metadata"]["annotations"].get("operator.ray.io/state", ""):
        run(model, 60, seconds=60)
    assert run(model, 25, seconds=20) == 0

    assert model.selected == assert_one_cluster_serves_the_spec(model)


@pytest.mark.long
@HISTORIES
@given(
    history=st.lists(moves.filter(lambda move: move[0] != "suspend" and "delete" not in move), max_size=25)
)
def test_a_service_that_has_served_comes_back_after_its_heads_die_whatever_was_edited(history):
    model = new_model()
    run(model, 12)
    for name, *arguments in history:
        MOVES[name][0](model, *arguments)

    for running in model.running.values():
        running.hung = False
        running.lose_head()
    model.gateway.answers = True
    model.restart()
    run(model, 15, seconds=20)
    active = model.service["status"]["activeServiceStatus"]["rayClusterName"]
    routed = model.gateway.traffic()
    for name in routed or [active]:
        assert model.running[name].words() in (["a"], ["b"], ["bad"])
        assert model.endpoints(name)
    assert routed or model.selected == active or model.spec["serveConfigV2"] == CONFIGS["invalid"]
