"""Keeping the right Serve config on a cluster that is serving."""

import pytest
import yaml

from tests.support.manifests import cluster_spec
from tests.support.node import UNREADY
from tests.support.ray_services import serve_config

TYPOS = {
    "refused": (serve_config("new", replicas=-1), "num_replicas"),
    "failed": (serve_config("new", import_path="missing:app"), "No module named 'missing'"),
    "failed and renamed": (
        serve_config("new", import_path="missing:app", app={"name": "other"}),
        "No module named 'missing'",
    ),
}


def test_a_config_edit_is_one_put_and_a_cosmetic_edit_is_none(world):
    service = world.serving()
    cluster, pods = service.active(), service.pod_names()
    ray = world.ray.cluster(cluster)

    ray.set(deploying=True)
    service.patch(serveConfigV2=serve_config("new"))
    service.wait(lambda: len(ray.puts), 2)
    service.wait_for("UpToDate", "False")
    assert service.state("Ready")[0] == "True"
    ray.set(deploying=False)
    service.wait_until_settled()

    service.patch(serveConfigV2="# A comment\n" + serve_config("new"))
    service.wait_until_settled()
    assert (world.words(cluster), len(ray.puts)) == (["new"], 2)
    assert (service.clusters(), service.pod_names()) == ([cluster], pods)


@pytest.mark.long
@pytest.mark.parametrize("typo", TYPOS)
def test_a_typo_is_reported_and_the_old_config_serves_even_after_the_head_dies(world, typo):
    config, reason = TYPOS[typo]
    service = world.serving()
    cluster = service.active()

    service.patch(serveConfigV2=config)
    service.wait_for("UpToDate", "False", reason)
    service.wait(lambda: world.words(cluster), ["hello"])

    service.kill_head()
    service.wait(lambda: world.words(cluster), ["hello"])
    service.wait_for("Ready", "True")
    service.wait_for("UpToDate", "False", reason)

    service.patch(serveConfigV2=serve_config("mended"))
    assert world.words(service.wait_until_settled()) == ["mended"]
    assert service.clusters() == [cluster]


def test_a_first_config_that_fails_says_why_and_is_tried_again_after_any_edit(world):
    service = world.create(serveConfigV2=serve_config(import_path="missing:app"))
    service.wait_for("UpToDate", "False", "No module named 'missing'")
    assert service.state("Ready") == ("False", "Initializing")
    assert world.kube.names("Service", service.origin) == []
    cluster = service.pending()

    service.patch(serveConfigV2=serve_config(import_path="missing:app") + "# Try again\n")
    service.wait(lambda: len(world.ray.cluster(cluster).puts), 2)
    service.patch(serveConfigV2=serve_config())
    assert service.wait_until_settled() == cluster


@pytest.mark.long
def test_a_config_changed_or_lost_in_ray_is_restored(world):
    service = world.serving()
    ray = world.ray.cluster(service.active())

    ray.deploy(yaml.safe_load(serve_config("by hand")))
    service.wait(lambda: world.words(ray.name), ["hello"])
    service.wait_until_settled()
    ray.forget()
    service.wait(lambda: world.words(ray.name), ["hello"])


def test_a_head_that_recovers_from_redis_is_sent_nothing(world):
    service = world.serving(cluster=cluster_spec(gcsFaultToleranceOptions={"redisAddress": "redis:6379"}))
    ray = world.ray.cluster(service.active())

    service.kill_head()
    service.wait(service.head_label, "true")
    service.wait_until_settled()
    assert len(ray.puts) == 1


def test_options_that_ray_fixes_at_its_start_are_reported(world):
    service = world.serving()
    service.patch(serveConfigV2=serve_config(http_options={"request_timeout_s": 5}))
    service.wait_for("UpToDate", "False", "http_options")
    assert service.state("Ready")[0] == "True"


def test_status_follows_the_endpoints_while_the_dashboard_fails(world):
    service = world.serving(excludeHeadPodFromServeSvc=True)
    world.ray.cluster(service.active()).set(dashboard=503)
    service.patch(serveConfigV2=serve_config("new"))
    service.wait_for("UpToDate", "False", "503")
    assert service.state("Ready")[0] == "True"

    world.node.set(service.pods(node_type="worker")[0], UNREADY)
    service.wait_for("Ready", "False", "ZeroServeEndpoints")
    assert not service.status().keys() & {"serviceStatus", "numServeEndpoints"}
