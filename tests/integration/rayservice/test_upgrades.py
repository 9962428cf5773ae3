"""Replacing the cluster: when the switch happens, and every way in which an upgrade ends without one."""

import pytest

from tests.support.manifests import cluster_spec, group, ray_container
from tests.support.node import unschedulable
from tests.support.ray_services import serve_config


def begin_upgrade(world, service, build="2", config=None, **behaviour):
    """Return the new cluster's stand-in once it has been sent a config."""
    before = service.pending()
    world.ray.defaults = behaviour
    service.set_build(build, **({"serveConfigV2": config} if config else {}))
    ray = world.ray.cluster(service.wait_for_pending(other_than=before))
    service.wait(lambda: ray.puts)
    return ray


@pytest.mark.crds("ours", "kuberay")
def test_the_switch_waits_for_ready_endpoints(world):
    service = world.serving(excludeHeadPodFromServeSvc=True)
    old = world.ray.cluster(service.active())
    address = world.kube.get("Service", service.serve_service)["spec"]["clusterIP"]

    new = begin_upgrade(world, service, config=serve_config("new"), probes_pass=False)
    service.wait(lambda: world.words(new.name), ["new"])
    world.wait_for_polls(new.name)
    assert (service.target(), service.active(), service.pending()) == (old.name, old.name, new.name)
    assert service.state("UpgradeInProgress") == ("True", "BothActivePendingClustersExist")
    assert service.status()["activeServiceStatus"]["applicationStatuses"]["echo"]["status"] == "RUNNING"
    service.wait_for("UpToDate", "False", new.name)

    with world.kube.watch("EndpointSlice", {"kubernetes.io/service-name": service.serve_service}) as slices:
        new.set(probes_pass=True)
        assert service.wait_until_settled() == new.name
        service.wait(lambda: slices.events)
    assert all(any(e["conditions"]["ready"] for e in each["endpoints"]) for _, each in slices.events)
    assert world.kube.get("Service", service.serve_service)["spec"]["clusterIP"] == address
    assert world.kube.get("Service", service.head_service)["spec"]["selector"]["ray.io/cluster"] == new.name
    assert (service.target(), len(old.puts)) == (new.name, 1)
    assert old.name in service.clusters()


def test_the_switch_waits_for_the_current_config_and_the_head_label(world):
    service = world.serving()
    old = service.active()
    new = begin_upgrade(world, service, probes_pass=False)
    service.wait(lambda: world.words(new.name), ["hello"])

    new.set(holding_puts=True)
    service.patch(serveConfigV2=serve_config("newer"))
    service.wait(lambda: len(new.puts), 2)
    new.set(probes_pass=True, deploying=True, holding_puts=False)
    world.wait_for_polls(new.name)
    assert service.target() == old

    at_switch = []

    def look(_, obj):
        if obj["spec"]["selector"]["ray.io/cluster"] == new.name:
            at_switch.append((world.words(new.name), service.head_label(new.name)))

    with world.kube.watch("Service", {"ray.io/serve": f"{service.name}-serve"}, on_event=look):
        new.set(deploying=False)
        service.wait(lambda: at_switch[0], (["newer"], "true"))
    assert world.words(old) == ["hello"]


@pytest.mark.long
@pytest.mark.parametrize("case", ["a spare worker", "HeadOnly"])
def test_workers_without_a_proxy_neither_delay_an_upgrade_nor_read_as_a_fault(world, case):
    behaviour = {"spare": lambda pod: pod["metadata"]["labels"]["ray.io/group"] == "spare"}
    config = serve_config(**({"proxy_location": "HeadOnly"} if case == "HeadOnly" else {}))
    world.ray.defaults = behaviour
    service = world.serving(cluster=cluster_spec(groups=[group(), group("spare")]), serveConfigV2=config)

    new = begin_upgrade(world, service, **behaviour)
    assert service.wait_until_settled() == new.name
    service.wait(lambda: service.status()["numServeEndpoints"], 1 if case == "HeadOnly" else 2)

    def conditions():
        return world.kube.get("RayCluster", new.name)["status"]["conditions"]

    service.wait(lambda: [each["status"] for each in conditions() if each["type"] == "Ready"], ["True"])


@pytest.mark.long
def test_a_second_edit_replaces_the_pending_cluster_and_a_revert_drops_it_at_once(world):
    service = world.serving(rayClusterDeletionDelaySeconds=3600)
    old, pods = service.active(), service.pod_names()

    with world.kube.watch("RayCluster", service.origin) as clusters:
        second = begin_upgrade(world, service, "2", deploying=True)
        third = begin_upgrade(world, service, "3", deploying=True)
        service.wait(service.clusters, sorted([old, third.name]))

        service.set_build(None)
        assert service.wait_until_settled() == old
        service.wait(service.clusters, [old])
    assert clusters.names("ADDED") == [second.name, third.name]
    assert (service.target(), service.pending(), service.pod_names()) == (old, None, pods)


def test_an_upgrade_that_cannot_start_says_why_and_yields_to_a_fixed_spec(world):
    service = world.serving()
    old = service.active()

    def set_priority(name):
        service.edit_cluster(lambda c: c["headGroupSpec"]["template"]["spec"].update(priorityClassName=name))

    set_priority("no-such-class")
    service.wait_for("UpToDate", "False", "no-such-class")
    stuck = service.pending()
    set_priority("system-cluster-critical")
    assert service.wait_until_settled() not in (old, stuck)
    assert stuck not in service.clusters()


@pytest.mark.long
def test_a_stuck_upgrade_ends_at_its_timeout_and_is_retried_only_after_an_edit(own_world):
    world = own_world
    world.operator.start()
    service = world.serving(annotations={"operator.ray.io/upgrade-timeout": "1h"})
    old = service.active()

    world.node.policy = lambda pod: (
        world.ray.policy(pod) if pod["metadata"]["labels"]["ray.io/cluster"] == old else unschedulable()
    )
    service.set_build("2")
    service.wait_for("UpToDate", "False", "Insufficient cpu")
    service.annotate({"operator.ray.io/upgrade-timeout": "2s"})
    service.wait(lambda: (service.clusters(), service.pending()), ([old], None))
    service.wait_for("UpToDate", "False", "upgrade-timeout", "Insufficient cpu")

    with world.kube.watch("RayCluster") as clusters:
        world.operator.restart(graceful=False)
        world.wait_for_polls(old, 2)
    assert clusters.names("ADDED") == []
    assert (service.target(), service.state("Ready")[0]) == (old, "True")

    world.node.policy = world.ray.policy
    service.annotate({"operator.ray.io/upgrade-timeout": "1h"})
    service.set_build("3")
    assert service.wait_until_settled() != old


def test_the_serving_cluster_gets_its_last_good_config_back_during_a_stuck_upgrade(own_world):
    world = own_world
    world.operator.start()
    service = world.serving()
    old = service.active()
    begin_upgrade(world, service, config=serve_config("new", import_path="missing:app"))
    service.wait_for("UpToDate", "False", "No module named 'missing'")

    service.kill_head(old)
    service.wait(lambda: world.words(old), ["hello"])

    world.operator.kill()
    for name in service.pod_names(old):
        world.kube.delete("Pod", name)
    service.wait(lambda: world.words(old), [])
    world.operator.start()
    service.wait(lambda: world.words(old), ["hello"])
    service.wait(lambda: service.head_label(old), "true")
    assert service.target() == old
    assert {put["applications"][0]["import_path"] for put in world.ray.cluster(old).puts} == {"echo:app"}


def test_strategy_none_reports_the_edit_and_goes_on_updating_serve(world):
    service = world.serving(upgradeStrategy={"type": "None"})
    old, pods = service.active(), service.pod_names()

    service.set_build("2", serveConfigV2=serve_config("new"))
    service.wait(lambda: world.words(old), ["new"])
    service.wait_for("UpToDate", "False", "None")
    assert (service.clusters(), service.pod_names()) == ([old], pods)

    service.patch(upgradeStrategy={"type": "NewCluster"})
    assert service.wait_until_settled() != old


def test_none_is_the_default_without_zero_downtime(own_world):
    own_world.operator.env["ENABLE_ZERO_DOWNTIME"] = "False"
    own_world.operator.start()
    service = own_world.serving()
    service.set_build("2")
    service.wait_for("UpToDate", "False", "None")
    assert (len(service.clusters()), service.pending()) == (1, None)


@pytest.mark.long
def test_a_fixed_redis_namespace_is_never_shared_by_two_clusters(world):
    options = {"redisAddress": "redis:6379", "externalStorageNamespace": "fixed"}
    service = world.serving(cluster=cluster_spec(gcsFaultToleranceOptions=options))
    old = service.active()

    service.set_build("2")
    service.wait_for("UpToDate", "False", "externalStorageNamespace")
    assert service.clusters() == [old]

    service.edit_cluster(lambda c: c["gcsFaultToleranceOptions"].update(externalStorageNamespace="other"))
    assert service.wait_until_settled() != old


def test_clusters_deleted_by_hand_are_recreated(world):
    service = world.serving(upgradeStrategy={"type": "None"})
    lost = service.active()
    world.ray.defaults = {"deploying": True}
    world.kube.delete("RayCluster", lost)
    pending = service.wait_for_pending(other_than=lost)

    uid = world.kube.get("RayCluster", pending)["metadata"]["uid"]
    world.kube.delete("RayCluster", pending)
    world.ray.defaults = {}
    world.ray.cluster(pending).set(deploying=False)
    service.wait(lambda: service.target() != lost)
    active = service.wait_until_settled()
    assert world.kube.get("RayCluster", active)["metadata"]["uid"] != uid
    assert (service.clusters(), world.words(active)) == ([active], ["hello"])


def test_a_new_serve_port_reaches_the_service_only_with_the_switch(world):
    service = world.serving()
    old = service.active()

    def route(found):
        return found["spec"]["selector"]["ray.io/cluster"], found["spec"]["ports"][0]["targetPort"]

    def move_port(obj):
        container = ray_container(obj["spec"]["rayClusterConfig"]["headGroupSpec"])
        container["ports"] = [{"name": "serve", "containerPort": 8100}]
        obj["spec"]["serveConfigV2"] = serve_config(http_options={"port": 8100})

    with world.kube.watch("Service", {"ray.io/serve": f"{service.name}-serve"}) as services:
        world.kube.edit("RayService", service.name, move_port)
        new = service.wait_until_settled()
        service.wait(lambda: route(services.events[-1][1]), (new, 8100))
    assert {route(found) for _, found in services.events} <= {(old, 8000), (new, 8100)}


@pytest.mark.long
@pytest.mark.parametrize("refused", ["a field", "a name"])
def test_a_serve_service_edit_that_cannot_be_applied_does_not_delay_the_switch(world, refused):
    service = world.serving()
    taken = {"metadata": {"name": f"{service.active()}-head-svc"}}
    service.set_build(
        "2", serveService=taken if refused == "a name" else {"spec": {"sessionAffinity": "Odd"}}
    )

    new = service.wait_for_pending()
    service.wait(lambda: (service.target(), service.active()), (new, new))
    service.wait_for("UpToDate", "False", taken["metadata"]["name"] if refused == "a name" else "Odd")
