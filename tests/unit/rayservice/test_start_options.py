"""The options that Serve reads only at its start, and that Ray does not report."""

import json

import pytest

from ray_operator.state.stored import CLUSTER_RECORD
from tests.support.ray_services import serve_config
from tests.unit.rayservice.test_incremental_steps import Service, cluster

OPTIONS = {
    "tracing_config": ({"enabled": False}, {"enabled": True}),
    "controller_options": (None, {"runtime_env": {"env_vars": {"A": "b"}}}),
}


@pytest.mark.parametrize("from_earlier_release", [False, True])
@pytest.mark.parametrize("option", OPTIONS)
def test_a_change_is_reported_and_holds_up_no_application(option, from_earlier_release):
    before, after = OPTIONS[option]
    service = Service(upgradeStrategy=None, config=serve_config("old", **{option: before}))
    running = service.running[service.old]
    running.serve.version = (2, 61)
    if from_earlier_release:
        annotations = service.clusters[service.old]["metadata"]["annotations"]
        record = json.loads(annotations[CLUSTER_RECORD])
        del record["startedWith"]
        annotations[CLUSTER_RECORD] = json.dumps(record, separators=(",", ":"))
        service.restart()
        assert service.reconcile() == 0

    service.edit(serveConfigV2=serve_config("new", **{option: after}))
    service.wait(6)
    assert (running.words(), getattr(running.serve, option)) == (["new"], before)
    assert service.up_to_date().startswith(f"NotApplied: spec.serveConfigV2: Serve reads {option} only when")

    running.lose_head()
    service.wait(8)
    assert (getattr(running.serve, option), service.up_to_date().split(":")[0]) == (after, "InEffect")


@pytest.mark.parametrize("option", OPTIONS)
def test_a_change_replaces_a_pending_cluster(option):
    service = Service(upgradeStrategy=None)
    service.edit(rayClusterConfig=cluster("2"))
    service.wait(4)
    first = service.role("pending")
    service.edit(serveConfigV2=serve_config("new", **{option: OPTIONS[option][1]}))
    service.wait(20)
    assert service.selected not in (service.old, first)
    assert getattr(service.running[service.selected].serve, option) == OPTIONS[option][1]
