"""A standby takes over a fleet that is too large to list again."""

import pytest

from tests.support.manifests import ray_cluster
from tests.support.waiting import eventually


@pytest.mark.parametrize("warm", [True, False], ids=["standby", "restart"])
def test_a_cluster_that_lost_a_pod_is_repaired_before_the_others_are_looked_at(
    world, make_operator, make_proxy, warm
):
    names = [f"c{number:02}" for number in range(30)]
    leader, own = world.operator, make_proxy()
    leader.leader_election = True
    leader.restart()
    for name in names:
        world.kube.create(ray_cluster(name))
    for name in names:
        world.settle(name)
    successor = make_operator("--reconcile-concurrency=1", kubeconfig=own.kubeconfig, leader_election=True)
    if warm:
        successor.start()
    leader.kill()
    world.kube.delete("Pod", *world.live(names[-1], "worker"))
    with own.when("create", "pods").hold() as repair:
        world.kube.patch("Lease", "ray-operator-leader", {"spec": {"holderIdentity": ""}})
        if not warm:
            successor.start()
        eventually(lambda: repair.calls)
        assert successor.metric("controller_runtime_reconcile_total", controller="raycluster") == 0
    world.settle(names[-1])


def test_a_large_kind_is_not_listed_again_and_no_foreign_object_is_touched(kube, node, make_operator, proxy):
    leader = make_operator(leader_election=True).start()
    for number in range(501):
        spec = {"type": "ExternalName", "externalName": "example.test"}
        kube.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": f"a{number}"}, "spec": spec})
    kube.create(ray_cluster())
    before = eventually(lambda: kube.get("Service", "demo-head-svc"))
    standby = make_operator(kubeconfig=proxy.kubeconfig, leader_election=True).start()
    listed = len(proxy.calls("list", "services"))
    leader.stop()
    eventually(lambda: "reconciling" in standby.log())
    assert len(proxy.calls("list", "services")) == listed
    assert [call.name for call in proxy.calls("write", "services")] == ["demo-head-svc"] * 2
    annotations = kube.get("Service", "demo-head-svc")["metadata"].get("annotations")
    assert annotations == before["metadata"].get("annotations")


def test_a_cluster_does_not_wait_for_the_list_of_submitter_pods(kube, node, make_operator, proxy):
    def lists_submitters(call):
        return "originated-from-crd" in call.query["labelSelector"]

    leader = make_operator(leader_election=True).start()
    make_operator(kubeconfig=proxy.kubeconfig, leader_election=True).start()
    eventually(lambda: list(filter(lists_submitters, proxy.calls("list", "pods"))))
    with proxy.when("list", "pods", where=lists_submitters).hold() as held:
        leader.stop()
        eventually(lambda: held.calls)
        kube.create(ray_cluster())
        eventually(lambda: len(kube.names("Pod")), 2)
