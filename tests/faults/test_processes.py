"""The operator's process, or the API server's, is stopped, frozen or cut off. Timings are the real ones."""

import signal
import time

import pytest

from tests.faults.objects import uid_of
from tests.support.manifests import group, ray_cluster
from tests.support.waiting import consistently, eventually

LEASE = "ray-operator-leader"
RENEW_DEADLINE = 10


def holder(kube):
    return kube.get("Lease", LEASE)["spec"].get("holderIdentity")


@pytest.fixture
def world(idle_world):
    """Its operator holds the lease."""
    idle_world.operator.leader_election = True
    idle_world.operator.start()
    eventually(lambda: holder(idle_world.kube))
    return idle_world


@pytest.fixture
def standby(world, make_operator, make_proxy):
    """The proxy of a second operator, which waits for the lease."""
    own = make_proxy()
    make_operator(kubeconfig=own.kubeconfig, leader_election=True).start()
    return own


@pytest.mark.parametrize("mishap", ["killed", "cut off", "frozen"])
def test_a_leader_in_trouble_writes_nothing_past_its_deadline_and_the_standby_finishes(
    world, standby, mishap
):
    proxy, leader = world.proxy, world.operator
    # Slow creates keep the leader writing for as long as it believes that it may.
    proxy.when("create", "pods").delay(2)
    world.kube.create(ray_cluster(groups=[group(replicas=80)]))
    eventually(lambda: len(proxy.calls("create", "pods")) > 1)
    if mishap == "cut off":
        proxy.when(resource="leases").hold()
    else:
        leader.send_signal(signal.SIGKILL if mishap == "killed" else signal.SIGSTOP)
    eventually(lambda: standby.calls("write"), timeout=60)
    if mishap == "frozen":
        leader.send_signal(signal.SIGCONT)
    assert leader.wait() != 0
    world.settle()
    renewed = [call for call in proxy.calls(resource="leases") if call.verb != "get" and call.applied][-1]
    claimed = standby.calls("update", "leases")[0]
    assert 15 <= claimed.received - renewed.received <= 25
    # A write that passed the check just in time takes a moment to arrive.
    assert proxy.calls("write")[-1].received < renewed.received + RENEW_DEADLINE + 2
    assert standby.calls("delete") == []


def test_a_lease_from_a_clock_an_hour_behind_is_respected_and_one_an_hour_ahead_runs_out(idle_world):
    def renew(skew):
        moment = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(time.time() + skew))
        spec = {"holderIdentity": "other", "leaseDurationSeconds": 6}
        spec["renewTime"] = f"{moment}.{time.time_ns() // 1000 % 10**6:06}Z"
        kube.apply({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", **named, "spec": spec})

    kube, proxy, named = idle_world.kube, idle_world.proxy, {"metadata": {"name": LEASE}}
    idle_world.operator.leader_election = True
    with proxy.when("get", "leases").before(lambda call: renew(-3600)):
        idle_world.operator.start()
        eventually(lambda: len(proxy.calls("get", "leases")) > 4)
        eventually(lambda: proxy.calls("get", "leases")[4].status)
    assert proxy.calls(resource="leases", where=lambda call: call.verb not in ("get", "watch")) == []
    renew(3600)
    eventually(lambda: holder(kube) != "other")


def test_sigterm_under_load_releases_the_lease_after_the_last_write_and_restarts_nothing(world, standby):
    proxy, names = world.proxy, [f"load-{number}" for number in range(10)]
    proxy.when("create", "pods").delay(0.3)
    for name in names:
        world.kube.create(ray_cluster(name, groups=[group(replicas=4)]))
    eventually(lambda: proxy.calls("create", "pods"))
    assert world.operator.stop() == 0
    release = proxy.calls("update", "leases")[-1]
    assert release.json["spec"]["holderIdentity"] == ""
    assert all(call.answered < release.received for call in proxy.calls("write"))
    for name in names:
        world.settle(name)
    assert len(proxy.calls("create", "pods") + standby.calls("create", "pods")) == 50


def test_a_second_signal_ends_the_process_at_once(world):
    stuck = world.proxy.when("create", "pods").hold()
    world.kube.create(ray_cluster())
    eventually(lambda: stuck.calls)
    world.operator.send_signal(signal.SIGTERM)
    eventually(lambda: "stopping" in world.operator.log())
    world.operator.send_signal(signal.SIGTERM)
    assert world.operator.wait(timeout=15) == 1


@pytest.mark.private_plane
def test_an_api_server_restart_restarts_no_pod(idle_world, control_plane):
    world = idle_world
    world.operator.start()
    world.run_cluster()
    before = set(map(uid_of, world.pods()))
    control_plane.stop_api_server()
    consistently(lambda: world.operator.probe("/healthz"), 200, duration=1)
    control_plane.start_api_server()
    world.scale(2)
    world.settle()
    assert before < set(map(uid_of, world.pods()))
    assert (len(world.applied("create", "pods")), world.applied("delete", "pods")) == (3, [])


@pytest.mark.private_plane
def test_an_outage_that_outlasts_the_lease_ends_the_leader_and_the_next_restarts_no_pod(world, control_plane):
    world.run_cluster()
    before, leader = set(map(uid_of, world.pods())), holder(world.kube)
    control_plane.stop_api_server()
    assert world.operator.wait() == 1
    assert "lost the lease" in world.operator.log()
    control_plane.start_api_server()
    world.scale(2)
    world.operator.start()
    world.settle()
    assert holder(world.kube) != leader and before < set(map(uid_of, world.pods()))


def test_a_rotated_token_costs_neither_the_lease_nor_a_pod(world, plane):
    world.run_cluster()
    proxy, leader = world.proxy, holder(world.kube)
    fresh = plane.kube.within("ray-system").kubectl("create", "token", "ray-operator").strip()
    proxy.set_token(fresh)
    revoked = proxy.when(where=lambda call: fresh not in call.headers["Authorization"]).refuse(401)
    proxy.cut_watches()
    world.scale(2)
    world.settle()
    eventually(lambda: proxy.calls("update", "leases")[-1].received > revoked.calls[-1].received)
    assert (holder(world.kube), world.applied("delete", "pods")) == (leader, [])
