"""Leading, stopping and dying."""

import asyncio
import functools
import re
import socket
import threading
import time

import pytest

from controller_runtime import controller, election, informer, manager
from controller_runtime.barrier import Barrier
from controller_runtime.errors import FatalError, LeaseLostError
from controller_runtime.events import Event
from hack.process import free_port
from tests.support.loopback import fetch
from tests.support.planes import new_namespace
from tests.support.toys import POD, TOY, keep_replicas, pod, toy
from tests.support.waiting import consistently, eventually


@pytest.fixture
def timing(monkeypatch):
    """Elections retry quickly, but run out only where a test says so."""
    real = election.Timing

    def use(**changes):
        monkeypatch.setattr(election, "Timing", functools.partial(real, retry=0.1, **changes))

    use()
    return use


@pytest.fixture
def elect(run_toys, timing):
    return functools.partial(run_toys, lease_name="toys")


def holder(kube):
    return kube.get("Lease", "toys")["spec"].get("holderIdentity")


def test_a_standby_is_healthy_and_idle_and_lists_again_when_it_wins(kube, elect, make_proxy, admin_token):
    leader = elect()
    first = kube.get("Lease", "toys")["spec"]
    assert re.fullmatch(re.escape(socket.gethostname()) + r"_[-0-9a-f]{36}", first["holderIdentity"])
    assert (first["leaseDurationSeconds"], first["leaseTransitions"]) == (15, 0)
    own, port = make_proxy(token=admin_token), free_port()
    listing = own.when("list", "pods").hold()
    standby = elect(wait=False, kubeconfig=own.kubeconfig, probe_address=f"127.0.0.1:{port}")
    kube.create(toy("a"))
    eventually(lambda: listing.calls)
    assert [fetch(port, path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
    listing.release()
    eventually(lambda: fetch(port, "/readyz").status_code, 200)
    eventually(lambda: "a" in standby.cached(TOY))
    assert (own.calls("write"), standby.reconciler.runs, len(standby.controller.queue)) == ([], [], 0)
    leader.ask_to_stop()
    leader.wait()
    eventually(lambda: standby.reconciler.count("a"), timeout=10)
    assert own.calls("list", "pods")[-1].received > own.calls("update", "leases")[0].answered
    assert kube.get("Lease", "toys")["spec"]["leaseTransitions"] == 1


@pytest.mark.parametrize("may_annotate", [True, False])
def test_a_standby_that_lags_does_not_act_until_it_has_the_old_leaders_writes(
    kube, elect, make_proxy, admin_token, monkeypatch, may_annotate
):
    monkeypatch.setattr(informer, "_QUICKLY_LISTED", 0)
    leader, own = elect(keep_replicas), make_proxy(token=admin_token)
    for name in ("foreign", "ours"):
        kube.create(pod(name))
    barrier = Barrier("barrier", lambda obj: obj.metadata.name == "ours")
    standby = elect(keep_replicas, kubeconfig=own.kubeconfig, barrier=barrier)
    lagging = own.when("watch", "pods").hold()
    kube.create(toy("a", replicas=2))
    eventually(lambda: len(kube.names("Pod")), 4)
    if not may_annotate:
        own.when("patch", "pods").refuse(403)
    leader.ask_to_stop()
    if may_annotate:
        eventually(lambda: len(own.calls("watch", "pods")) > 1)
        consistently(lambda: standby.reconciler.runs, [], duration=0.3)
        lagging.release()
    eventually(lambda: standby.reconciler.count("a"))
    lagging.release()
    standby.settle(kube)
    assert {(call.verb, call.name) for call in own.calls("write")} == {("patch", "ours")}
    assert len(own.calls("list", "pods")) == (1 if may_annotate else 2)
    assert "annotations" not in kube.get("Pod", "ours")["metadata"]


def test_a_stop_does_not_wait_for_a_reconcile_that_has_lent_its_slot(kube, elect):
    async def hang(request, context):
        async with context.slot.lent():
            await asyncio.Event().wait()

    kube.create(toy("a"))
    runtime = elect(hang)
    eventually(lambda: runtime.reconciler.runs)
    runtime.ask_to_stop()
    runtime.wait(timeout=20)
    assert holder(kube) == ""


def test_a_namespace_that_refuses_the_operator_stops_no_other(kube, plane, proxy, run_toys):
    closed = new_namespace(plane.kube)
    closed.create(toy("there"))
    kube.create(toy("here"))
    with proxy.when("list", where=lambda call: call.namespace == closed.namespace).refuse(403):
        runtime = run_toys(namespaces=[kube.namespace, closed.namespace])
        eventually(lambda: runtime.reconciler.count("here"))
    eventually(lambda: runtime.reconciler.count("there"))


def test_an_api_outage_does_not_fail_the_probes(proxy, elect):
    refused, port = proxy.when().reset(), free_port()
    runtime = elect(wait=False, probe_address=f"127.0.0.1:{port}")
    eventually(lambda: len(refused.calls) > 2)
    assert fetch(port, "/healthz").status_code == 200
    runtime.ask_to_stop()
    runtime.wait()


def test_a_leader_that_cannot_renew_cancels_its_workers_and_fails(kube, proxy, elect, timing):
    cancelled = threading.Event()

    async def hang(request, context):
        try:
            await asyncio.Event().wait()
        finally:
            cancelled.set()

    timing(renew_deadline=2)
    kube.create(toy("a"))
    runtime = elect(hang)
    eventually(lambda: runtime.reconciler.runs)
    proxy.when(resource="leases").hold()
    with pytest.raises(LeaseLostError, match="not renewed in time"):
        runtime.wait(timeout=10)
    assert cancelled.is_set()


def test_a_leader_whose_lease_is_taken_fails_and_leaves_it_alone(kube, elect):
    runtime = elect()
    kube.patch("Lease", "toys", {"spec": {"holderIdentity": "other"}})
    with pytest.raises(LeaseLostError, match="to other"):
        runtime.wait()
    assert holder(kube) == "other"


def test_the_lease_is_renewed_while_a_reconcile_blocks_the_event_loop(kube, proxy, elect):
    async def block_then_write(request, context):
        renewals = len(proxy.calls("update", "leases"))
        eventually(lambda: len(proxy.calls("update", "leases")) > renewals + 2, timeout=10)
        await keep_replicas(request, context)

    elect(block_then_write)
    kube.create(toy("a", replicas=1))
    eventually(lambda: kube.names("Pod"))


def test_a_leader_whose_event_loop_hangs_stops_renewing_and_fails(kube, elect, monkeypatch):
    async def hang(request, context):
        eventually(gave_up.is_set)

    async def hold(elector):
        try:
            await real_hold(elector)
        finally:
            gave_up.set()

    gave_up, real_hold = threading.Event(), election.Elector.hold
    monkeypatch.setattr(election.Elector, "hold", hold)
    monkeypatch.setattr("controller_runtime.election_thread._HUNG_SECONDS", 2)
    kube.create(toy("a"))
    with pytest.raises(LeaseLostError, match="hung for 2 s"):
        elect(hang, wait=False).wait()


def test_a_leader_cut_off_and_frozen_past_its_deadline_sends_no_write(kube, proxy, elect, timing):
    outcome = []

    async def freeze_then_write(request, context):
        await context.client.get(TOY, *request, live=True)  # Leaves a connection ready for the write.
        proxy.when(resource="leases").hold()
        time.sleep(2.1)  # noqa: ASYNC251
        try:
            await context.client.create(POD, pod("late", namespace=request.namespace))
        except BaseException as error:
            outcome.append(type(error))
            raise

    timing(renew_deadline=2)
    runtime = elect(freeze_then_write)
    kube.create(toy("a"))
    with pytest.raises(LeaseLostError):
        runtime.wait()
    assert (outcome, proxy.calls("write")) == ([LeaseLostError], [])


def test_a_stop_lets_reconciles_end_while_renewing_and_then_releases(kube, proxy, elect):
    async def reconcile(request, context):
        await keep_replicas(request, context)
        context.record(await context.client.get(TOY, *request), Event("Done", "Test", "done"))

    runtime = elect(reconcile)
    with proxy.when("create", "pods").hold() as first:
        kube.create(toy("a", replicas=2))
        eventually(lambda: first.calls)
        runtime.ask_to_stop()
        renewals = len(proxy.calls("update", "leases"))
        eventually(lambda: len(proxy.calls("update", "leases")) > renewals + 2)
        kube.create(toy("late", replicas=1))
        eventually(lambda: "late" in runtime.cached(TOY))
        assert holder(kube)
    runtime.wait()
    assert [run.name for run in runtime.reconciler.runs] == ["a"]
    assert (len(kube.names("Pod")), len(kube.events(reason="Done")), holder(kube)) == (2, 1, "")
    assert proxy.calls("update", "leases")[-1].received > proxy.calls("write")[-1].answered
    eventually(proxy.open_watches, [])


def test_a_stop_does_not_wait_for_a_cache_that_lags(kube, proxy, elect):
    runtime = elect(keep_replicas)
    proxy.when("watch", "pods").hold()
    kube.create(toy("a", replicas=1))
    eventually(lambda: kube.names("Pod"))
    kube.patch("ConfigMap", "a", {"metadata": {"labels": {"a": "b"}}})
    eventually(lambda: any(slot.is_lent for slot in list(runtime.controller._running.values())))
    runtime.ask_to_stop()
    runtime.wait(timeout=10)
    assert runtime.reconciler.count("a") == 1


def test_a_reconcile_that_outlasts_the_grace_is_cut_off_and_the_lease_is_kept(
    kube, proxy, elect, monkeypatch
):
    monkeypatch.setattr(manager, "_GRACE_SECONDS", 0.2)
    runtime = elect(keep_replicas)
    in_flight = proxy.when("create", "pods").hold()
    kube.create(toy("a", replicas=1))
    eventually(lambda: in_flight.calls)
    runtime.ask_to_stop()
    with pytest.raises(FatalError, match="cancelled the reconciles"):
        runtime.wait()
    assert holder(kube)


def test_a_stop_before_the_cache_is_filled_releases_the_lease(kube, proxy, elect):
    listing = proxy.when("list").hold()
    runtime = elect(wait=False)
    eventually(lambda: listing.calls)
    runtime.ask_to_stop()
    runtime.wait()
    assert holder(kube) == ""


def test_a_dead_informer_ends_the_manager(kube, run_toys):
    runtime = run_toys(setup=lambda manager, controller: controller.watches(POD, lambda obj: 1 / 0))
    consistently(lambda: runtime.running, duration=0.1)
    kube.create(pod("p"))
    with pytest.raises(ZeroDivisionError):
        runtime.wait()


def test_a_port_in_use_gives_one_line(run_toys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        with pytest.raises(FatalError, match=f"^cannot serve /metrics on {address}: .*$"):
            run_toys(metrics_address=address)


def test_a_hung_background_call_neither_fails_a_stop_nor_keeps_the_lease(kube, elect, monkeypatch):
    async def start(request, context):
        context.spawn(asyncio.Event().wait())

    monkeypatch.setattr(controller, "_BACKGROUND_GRACE_SECONDS", 0.2)
    kube.create(toy("a"))
    runtime = elect(start)
    eventually(lambda: runtime.reconciler.runs)
    runtime.ask_to_stop()
    runtime.wait(timeout=20)
    assert holder(kube) == ""
