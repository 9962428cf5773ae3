"""The harness itself: other tests prove nothing if it does not behave as a cluster would."""

import signal
import subprocess
import sys

import psutil
import pytest

from hack.paths import REPO
from tests.support import node as states
from tests.support.kube import ApiError, Kube, condition
from tests.support.neighbours import another_owner
from tests.support.waiting import eventually


def pod(name, **metadata):
    spec = {"containers": [{"name": "main", "image": "none"}, {"name": "side", "image": "none"}]}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, **metadata}, "spec": spec}


def test_the_node_readies_each_pod_on_its_own_loopback_address(kube, node):
    for name in "ab":
        kube.create(pod(name))
    eventually(lambda: [condition(p, "Ready")["status"] for p in kube.list("Pod")], ["True", "True"])
    addresses = {p["status"]["podIP"] for p in kube.list("Pod")}
    assert len(addresses) == 2
    assert all(address.startswith("127.") for address in addresses)


def test_the_node_puts_a_pod_through_the_states_that_a_test_asks_for(kube, node):
    node.policy = lambda _: states.unschedulable()
    kube.create(pod("a"))
    eventually(lambda: condition(kube.get("Pod", "a"), "PodScheduled")["reason"], "Unschedulable")

    def first_container():
        return kube.get("Pod", "a")["status"]["containerStatuses"][0]

    node.set("a", states.waiting("ErrImagePull"))
    eventually(lambda: first_container()["state"]["waiting"]["reason"], "ErrImagePull")
    node.set("a", states.crash_looping(3))
    eventually(lambda: first_container()["lastState"]["terminated"]["exitCode"], 3)
    node.set("a", states.READY)
    eventually(lambda: first_container()["state"]["running"]["startedAt"])
    node.set("a", states.failed(137, "OOMKilled"))
    eventually(lambda: first_container()["state"]["terminated"]["reason"], "OOMKilled")


def test_endpoint_slices_follow_readiness(kube, node):
    kube.create(pod("a", labels={"app": "x"}))
    metadata = {"name": "serve", "labels": {"ray.io/serve": "x"}}
    spec = {"selector": {"app": "x"}, "ports": [{"port": 8000}]}
    kube.create({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})

    def endpoints():
        found = kube.list("EndpointSlice", {"kubernetes.io/service-name": "serve", "ray.io/serve": "x"})[0]
        return [(e["targetRef"]["name"], e["conditions"]["ready"]) for e in found["endpoints"] or ()]

    eventually(endpoints, [("a", True)])
    node.set("a", states.UNREADY)
    eventually(endpoints, [("a", False)])
    kube.delete("Pod", "a")
    eventually(endpoints, [])


def test_children_are_collected_with_their_owner(kube):
    [owner] = another_owner(kube)
    with kube.watch("Pod") as pods:
        kube.create(pod("child", ownerReferences=[owner]))
        kube.delete("ConfigMap", owner["name"])
        eventually(lambda: pods.names("DELETED"), ["child"])


def test_the_operators_account_may_list_pods_but_not_secrets(plane, namespace):
    as_operator = Kube(plane.operator_kubeconfig, namespace)
    assert as_operator.list("Pod") == []
    with pytest.raises(ApiError, match="403"):
        as_operator.list("Secret")


@pytest.mark.crds("bare")
@pytest.mark.long
def test_a_watch_outlives_a_restart_of_the_api_server(control_plane, kube):
    with kube.watch("Pod") as pods:
        kube.create(pod("before"))
        control_plane.restart_api_server()
        kube.create(pod("after"))
        eventually(lambda: sorted(pods.names("ADDED")), ["after", "before"])


def test_a_watch_has_the_changes_made_just_before_its_end(kube):
    for number in range(10):
        with kube.watch("Pod") as pods:
            kube.create(pod(f"p{number}"))
        assert pods.names("ADDED") == [f"p{number}"]


def test_a_daemon_dies_with_a_parent_that_is_killed(tmp_path):
    code = (
        "import pathlib, sys; from hack.process import Daemon;"
        "daemon = Daemon(['sleep', '300'], pathlib.Path(sys.argv[1])); print(daemon.pid, flush=True); input()"
    )
    command = [sys.executable, "-c", code, tmp_path / "log"]
    with subprocess.Popen(command, cwd=REPO, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        parent.send_signal(signal.SIGKILL)

    def ended():
        try:
            return child.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(ended)


def test_a_check_that_finds_nothing_does_not_pass():
    with pytest.raises(AssertionError, match="last seen: None"):
        eventually(lambda: None, timeout=0)
