"""What a promotion, a revert and a rollback need from the API server, the Pods' ports and `plan`."""

import asyncio

import pytest

from ray_operator.plan import live_files
from tests.integration.test_plan_live import plan_with_ray_in_reach, workers, write
from tests.support.manifests import cluster_spec, ray_service
from tests.support.ray_services import serve_config

KEPT = {"rayClusterDeletionDelaySeconds": 3600}


@pytest.mark.long
def test_a_promoted_cluster_is_reverted_as_plan_says(world, tmp_path, capsys):
    def fields(build):
        cluster, annotations = cluster_spec(groups=workers(1, build)), {"operator.ray.io/promotion": "Manual"}
        return {"cluster": cluster, "annotations": annotations, "serveConfigV2": serve_config(), **KEPT}

    def plan(build):
        path = write(tmp_path / "service.yaml", [ray_service(service.name, **fields(build))])
        live_files.show_text(*asyncio.run(plan_with_ray_in_reach(world.kube, path)))
        return capsys.readouterr().out

    service = world.serving(**fields("1"))
    old, said = service.active(), plan("2")
    assert "gets no traffic until operator.ray.io/promote names it" in said
    assert f"over 50% of an application's requests get a 5xx, until RayCluster {old} is deleted" in said
    service.edit_group(**workers(1, "2")[0])
    new = service.wait_for_pending()
    service.wait_for("UpToDate", "False", "AwaitingPromotion", f"http://{new}-head-svc.")
    assert service.target() == old
    service.annotate({"operator.ray.io/promote": new})
    service.wait(lambda: list(world.ray.cluster(old).jobs), ["ray-operator-close-connections"])

    said = plan("1")
    assert f"moves the traffic back to RayCluster {old}, which still runs" in said
    service.edit_group(**workers(1, "1")[0])
    service.wait(service.target, old)
    service.wait(lambda: "ray-operator-keep-connections-1" in world.ray.cluster(old).jobs)
    assert service.clusters() == sorted([old, new])


@pytest.mark.long
def test_errors_on_metrics_ports_that_want_the_token_roll_back_a_cluster_and_a_config(
    own_world, make_operator
):
    world = own_world
    world.ray.defaults = {"requests_per_scrape": 50, "version": (2, 61)}
    world.operator = make_operator("--enable-metrics").start()
    service = world.serving(cluster=cluster_spec(authOptions={"mode": "token"}), **KEPT)
    old = service.active()

    service.set_build("broken")
    service.wait_for("UpToDate", "False", "ReleaseRolledBack", f"traffic stays with RayCluster {old}")
    assert service.target() == old
    service.wait(lambda: "ReleaseRolledBack" in service.event_reasons())

    service.set_build(None, serveConfigV2=serve_config("broken"))
    found = service.wait_for("UpToDate", "False", "ReleaseRolledBack", "the last good config is kept")
    assert world.words(old) == ["hello"]
    assert "answered 100 of 100 requests" in found["message"]
    labels = {"name": service.name, "application": "echo", "errors": "100", "requests": "100"}
    assert world.operator.metric("ray_operator_release_rolled_back", **labels) == 1
