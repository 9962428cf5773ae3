"""Swapping operators, in both directions, disturbs nothing."""

import contextlib

import pytest
import yaml

from tests.integration.rayservice.left_behind import THEIR_HASH, cluster_objects, service_objects
from tests.support import recorded
from tests.support.manifests import cluster_spec, group, head, ray_cluster, ray_service, template
from tests.support.objects import is_ready
from tests.support.ray_clusters import Cluster
from tests.support.ray_services import RayService, serve_config
from tests.support.waiting import eventually

HASH = "ray.io/hash-without-replicas-and-workers-to-delete"
GROUPS = "ray.io/num-worker-groups"
VERSION = "ray.io/kuberay-version"
RECREATE_HASH = "ray.io/upgrade-strategy-recreate-hash"

both_crds = pytest.mark.crds("ours", "kuberay")


def built(build, **fields):
    pods = template(env=[{"name": "BUILD", "value": build}])
    return cluster_spec(head=head(template=pods), groups=[group(template=pods, **fields)])


def manifest(spec, name="s", word="hello", **fields):
    return ray_service(name, cluster=spec, serveConfigV2=serve_config(word), **fields)


def restore(world, objects, running):
    """Bring the objects back with no operator, and with Serve running the config of each named cluster."""
    recorded.restore(world.kube, objects)
    eventually(lambda: all(pod["status"]["phase"] == "Running" for pod in world.kube.list("Pod")))
    for cluster, config in running.items():
        world.ray.cluster(cluster).deploy(yaml.safe_load(config))
        eventually(lambda name=cluster: all(map(is_ready, world.kube.list("Pod", {"ray.io/cluster": name}))))


def addresses(world):
    """What clients of each Service depend on."""
    return {
        each["metadata"]["name"]: (
            each["metadata"]["uid"],
            each["metadata"].get("annotations"),
            {key: each["spec"][key] for key in ("type", "clusterIP", "ports")},
        )
        for each in world.kube.list("Service")
    }


@contextlib.contextmanager
def undisturbed(world):
    """Fail if a Pod or cluster is created or deleted, a Service changes for its clients,
    or Ray gets a PUT.
    """
    before = addresses(world)
    with world.kube.watch("Pod") as pods, world.kube.watch("RayCluster") as clusters:
        yield
    assert [name for w in (pods, clusters) for type_ in ("ADDED", "DELETED") for name in w.names(type_)] == []
    assert addresses(world) == before
    assert [put for cluster in world.ray.clusters.values() for put in cluster.puts] == []


def steady(source):
    return (
        recorded.takeover("rayservice-steady")
        if source == "recorded"
        else service_objects(manifest(built("1")))
    )


def upgrading(source):
    if source == "recorded":
        return recorded.takeover("rayservice-upgrading")
    return service_objects(manifest(built("2"), word="new"), active=built("1"), pending=built("2"))


def roles(objects):
    status = next(obj for obj in objects if obj["kind"] == "RayService")["status"]
    return [status[f"{role}ServiceStatus"].get("rayClusterName") for role in ("active", "pending")]


@both_crds
@pytest.mark.parametrize("source", ["own", "recorded"])
def test_a_steady_service_is_taken_over_without_disruption(own_world, source):
    world, objects = own_world, steady(source)
    active, _ = roles(objects)
    restore(world, objects, {active: serve_config()})
    service = RayService(world.kube, "s")

    with undisturbed(world):
        world.operator.start()
        assert service.wait_until_settled() == active
        eventually(lambda: world.kube.get("Secret", f"{active}-serve-config"))
    assert (service.target(), service.status()["numServeEndpoints"]) == (active, 2)

    service.kill_head()
    service.wait(lambda: world.words(active), ["hello"])


@both_crds
@pytest.mark.parametrize("source", ["own", "recorded"])
def test_an_upgrade_under_way_finishes_and_the_old_cluster_is_kept_serving_meanwhile(own_world, source):
    world, objects = own_world, upgrading(source)
    active, pending = roles(objects)
    world.ray.cluster(pending).set(deploying=True)
    restore(world, objects, {active: serve_config("old")})
    service = RayService(world.kube, "s")
    before, pods = addresses(world), service.pod_names(active) + service.pod_names(pending)

    world.operator.start()
    eventually(lambda: world.kube.get("Secret", f"{active}-serve-config"))
    service.wait(lambda: world.ray.cluster(pending).puts)
    assert world.ray.cluster(active).puts == []
    assert set(world.kube.names("Pod")) >= set(pods)

    world.ray.cluster(active).forget()
    service.wait(lambda: world.words(active), ["old"])

    world.ray.cluster(pending).set(deploying=False)
    assert service.wait_until_settled() == pending
    assert service.clusters() == sorted([active, pending])
    assert addresses(world).items() >= before.items()


def test_edits_that_kuberay_ignored_are_reported_and_take_effect_with_the_next_edit(own_world):
    world = own_world
    serve_service = {"metadata": {"annotations": {"ignored": "so far"}}, "spec": {"type": "NodePort"}}
    wanted = manifest(built("1", replicas=2), serveService=serve_service)
    stuck = manifest(built("2"), "none", upgradeStrategy={"type": "None"})
    objects = service_objects(wanted, active=built("1")) + service_objects(stuck, active=built("1"))
    restore(world, objects, dict.fromkeys(["s-active", "none-active"], serve_config()))
    service, other = RayService(world.kube, "s"), RayService(world.kube, "none")

    with undisturbed(world):
        world.operator.start()
        service.wait_for("UpToDate", "False", "replicas", "s-serve-svc")
        other.wait_for("UpToDate", "False", "None")
        world.operator.restart(graceful=False)
        world.wait_for_polls("s-active", 1)

    service.patch(rayClusterDeletionDelaySeconds=30)
    assert service.wait_until_settled() == "s-active"
    service.wait(lambda: len(service.pods()), 3)
    assert world.kube.get("Service", "s-serve-svc")["spec"]["type"] == "NodePort"


@pytest.mark.long
def test_an_edit_made_between_the_two_operators_takes_effect(own_world):
    world = own_world
    objects = service_objects(manifest(built("1"))) + service_objects(manifest(built("1"), "t"))
    restore(world, objects, dict.fromkeys(["s-active", "t-active"], serve_config()))
    rebuilt, reconfigured = RayService(world.kube, "s"), RayService(world.kube, "t")
    rebuilt.set_build("2", serveConfigV2=serve_config("new"))
    reconfigured.patch(serveConfigV2=serve_config("new"))

    world.operator.start()
    assert rebuilt.wait_until_settled() != "s-active"
    assert reconfigured.wait_until_settled() == "t-active"
    assert (world.words("s-active"), world.words("t-active")) == (["hello"], ["new"])


def test_a_cluster_that_kuberay_had_replaced_is_drained_like_ours(own_world):
    world = own_world
    objects = service_objects(manifest(built("2"), rayClusterDeletionDelaySeconds=3600), retired=built("1"))
    restore(world, objects, dict.fromkeys(["s-active", "s-retired"], serve_config()))
    service = RayService(world.kube, "s")

    with undisturbed(world):
        world.operator.start()
        service.wait_until_settled()
        world.wait_for_polls("s-active", 1)
    service.annotate({"operator.ray.io/drain-timeout": "0s"})
    service.patch(rayClusterDeletionDelaySeconds=0)
    service.wait(service.clusters, ["s-active"])


@both_crds
def test_plain_and_recreate_clusters_are_taken_over_and_can_be_handed_back_to_kuberay(own_world):
    world = own_world
    clusters = [ray_cluster("plain"), ray_cluster("recreate", upgradeStrategy={"type": "Recreate"})]
    restore(world, [obj for cluster in clusters for obj in cluster_objects(cluster)], {})

    with undisturbed(world):
        world.operator.start()
        for name in ("plain", "recreate"):
            Cluster(world.kube, world.node, name).settled()
    assert_fit_for_kuberay(world)

    def heads():
        return world.kube.list("Pod", {"ray.io/cluster": "recreate", "ray.io/node-type": "head"})

    world.kube.patch("RayCluster", "recreate", {"spec": built("2")})
    eventually(lambda: heads()[0]["metadata"]["annotations"][RECREATE_HASH] != THEIR_HASH)
    assert_fit_for_kuberay(world)


def assert_fit_for_kuberay(world):
    """Assert that KubeRay would restart nothing.

    It acts on a changed hash only if the version annotation is its own.
    """
    for kind, key in (("RayCluster", HASH), ("Pod", RECREATE_HASH)):
        for obj in world.kube.list(kind):
            annotations = obj["metadata"].get("annotations", {})
            if annotations.get(key, THEIR_HASH) != THEIR_HASH:
                assert annotations[VERSION] not in ("", "v1.7.0"), obj["metadata"]["name"]


@pytest.mark.long
@both_crds
def test_kuberay_would_find_what_it_needs_at_each_stage_of_an_upgrade(own_world):
    world = own_world
    restore(world, steady("own"), {"s-active": serve_config()})
    service = RayService(world.kube, "s")

    def stamps(name):
        return world.kube.get("RayCluster", name)["metadata"]["annotations"]

    world.operator.start()

    service.edit_cluster(lambda config: config["workerGroupSpecs"].append(group("added")))
    service.wait(lambda: stamps("s-active")[GROUPS], "2")
    assert stamps("s-active")[HASH] != THEIR_HASH
    assert_fit_for_kuberay(world)

    world.ray.defaults = {"deploying": True}
    service.set_build("2")
    pending = service.wait_for_pending()
    # KubeRay trusts a pending cluster's hash, and replaces the cluster unless the count is missing.
    assert GROUPS not in stamps(pending)
    assert stamps(pending)[HASH] not in ("", stamps("s-active")[HASH])
    service.wait_for("UpgradeInProgress", "True")

    world.ray.cluster(pending).set(deploying=False)
    assert service.wait_until_settled() == service.target() == pending
    service.wait(lambda: stamps(pending)[GROUPS], "2")
    assert service.get()["metadata"]["finalizers"] == ["ray.io/rayservice-finalizer"]
    head_service = world.kube.get("Service", f"{pending}-head-svc")
    assert "dashboard" in [port["name"] for port in head_service["spec"]["ports"]]
    assert_fit_for_kuberay(world)
