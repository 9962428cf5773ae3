"""An owner never acts on a cache that lacks its own writes, and no write hits the wrong object."""

import asyncio

import pytest

from controller_runtime import ledger
from controller_runtime.client import Client
from controller_runtime.errors import ApiError
from controller_runtime.ledger import Ledger
from tests.support.neighbours import owned_by
from tests.support.toys import POD, TOY, edit, keep_replicas, pod, toy
from tests.support.waiting import consistently, eventually


def client_of(runtime, notes=None):
    return Client(runtime.manager.api, runtime.manager.cache, notes or Ledger())


def live_reads(proxy):
    return proxy.calls("list", "pods")[1:]


def test_an_owner_waits_until_the_cache_shows_its_creates(kube, proxy, run_toys):
    runtime = run_toys(keep_replicas, controller={"concurrency": 1})
    with proxy.when("watch", "pods").hold():
        kube.create(toy("a", replicas=3))
        eventually(lambda: len(kube.names("Pod")) >= 3)
        edit(kube, "a")
        kube.create(toy("bystander", replicas=0))
        eventually(lambda: runtime.reconciler.count("bystander"))
        assert runtime.reconciler.count("a") == 1
    eventually(lambda: runtime.reconciler.count("a") > 1, timeout=10)
    runtime.settle(kube)
    assert len(proxy.calls("create", "pods")) == 3
    assert live_reads(proxy) == []


def test_an_owner_waits_until_the_cache_shows_its_deletes_if_only_as_terminating(kube, proxy, run_toys):
    owner = kube.create(toy("a", replicas=2))
    kube.create(pod("goes", ownerReferences=owned_by(owner)))
    kube.create(pod("lingers", ownerReferences=owned_by(owner), finalizers=["example.com/keep"]))
    runtime = run_toys(keep_replicas, controller={"concurrency": 1})
    eventually(lambda: runtime.reconciler.count("a"))
    with proxy.when("watch", "pods").hold():
        edit(kube, "a", replicas=0)
        eventually(lambda: [call.status for call in proxy.calls("delete")], [200, 200])
        edit(kube, "a")
        kube.create(toy("bystander", replicas=0))
        eventually(lambda: runtime.reconciler.count("bystander"))
        assert runtime.reconciler.count("a") == 2
    eventually(lambda: runtime.reconciler.count("a") > 2, timeout=10)
    assert len(proxy.calls("delete")) == 2


def test_an_event_that_beats_the_reply_causes_no_wait(kube, proxy, run_toys):
    runtime = run_toys(keep_replicas)
    with proxy.when("create", "pods").hold_reply():
        kube.create(toy("a", replicas=1))
        eventually(lambda: runtime.cached(POD))
    eventually(lambda: runtime.reconciler.count("a"), 2, timeout=10)
    assert live_reads(proxy) == []


def test_when_the_wait_is_overdue_the_owner_reads_live_until_the_cache_is_back(
    kube, proxy, run_toys, monkeypatch
):
    monkeypatch.setattr(ledger, "_WAIT_SECONDS", 0.2)
    runtime = run_toys(keep_replicas)
    with proxy.when("watch", "pods").hold():
        kube.create(toy("a", replicas=2))
        for replicas in (2, 3, 1, 2):
            edit(kube, "a", replicas=replicas)
            eventually(lambda: len(kube.names("Pod")), replicas)
    runtime.settle(kube)
    reads, runs = len(live_reads(proxy)), runtime.reconciler.count("a")
    edit(kube, "a")
    eventually(lambda: runtime.reconciler.count("a") > runs)
    runtime.settle(kube)
    assert (len(proxy.calls("create", "pods")), len(proxy.calls("delete"))) == (4, 2)
    assert len(live_reads(proxy)) == reads > 0


def test_a_create_whose_reply_is_lost_is_not_repeated(kube, proxy, run_toys):
    runtime = run_toys(keep_replicas)
    proxy.when("create", "pods", times=1).lose_reply()
    with proxy.when("watch", "pods").hold():
        kube.create(toy("a", replicas=2))
        eventually(lambda: len(kube.names("Pod")) >= 2)
    runtime.settle(kube)
    assert len(proxy.calls("create", "pods")) == 2


def test_a_write_that_never_took_effect_costs_one_read_by_name_and_no_list(kube, proxy, run_toys):
    run_toys(keep_replicas)
    failed = proxy.when("create", "pods", times=1).refuse(500)
    kube.create(toy("a", replicas=1))
    eventually(lambda: len(kube.names("Pod")), 1)
    asked = [call.query.get("fieldSelector") for call in live_reads(proxy)]
    assert asked == [f"metadata.name={failed.calls[0].name}"]


def test_a_live_read_of_one_label_does_not_resolve_an_unknown_write_under_another(kube, proxy, run_toys):
    seen = []

    async def make_second(request, context):
        await context.client.labelled(POD, request.namespace, "first")
        seen.append(len(await context.client.labelled(POD, request.namespace, "second")))
        if len(seen) == 1:
            await context.client.create(POD, pod("p", "second", namespace=request.namespace))

    run_toys(make_second)
    proxy.when("create", "pods").lose_reply()
    proxy.when("watch", "pods").hold()
    kube.create(toy("a"))
    eventually(lambda: seen, [0, 1])


def test_an_object_deleted_before_the_cache_saw_it_does_not_come_back(kube, proxy, run_toys):
    runtime, notes = run_toys(), Ledger()
    with proxy.when("watch", "pods").hold():
        kube.create(pod("p"))
        client = client_of(runtime, notes)
        runtime.call(client.delete(POD, runtime.call(client.get(POD, kube.namespace, "p", live=True))))
        assert notes.lagging() == {runtime.informer(POD)}
    eventually(notes.lagging, set())


def test_a_collision_makes_the_next_read_live(kube, proxy, run_toys):
    found = []

    async def ensure(request, context):
        if await context.client.get(POD, request.namespace, "fixed"):
            found.append(True)
        else:
            await context.client.create(POD, pod("fixed", namespace=request.namespace))

    run_toys(ensure)
    proxy.when("watch", "pods").hold()
    kube.create(pod("fixed"))
    kube.create(toy("a"))
    eventually(lambda: found)
    assert [call.status for call in proxy.calls("create")] == [409]


def test_a_conflict_is_decided_afresh_once_the_cache_has_the_other_edit(kube, proxy, run_toys, caplog):
    async def copy(request, context):
        obj = await context.client.get(TOY, *request)
        await context.client.patch(TOY, obj, {"data": {"copy": obj.data["value"]}})

    kube.create(toy("a", value="old"))
    with proxy.when("watch", "configmaps").hold():
        with proxy.when("patch").hold() as first:
            run_toys(copy)
            eventually(lambda: first.calls)
            kube.patch("ConfigMap", "a", {"data": {"value": "new"}})
        eventually(lambda: first.calls[0].status, 409)
        consistently(lambda: len(proxy.calls("patch")), 1, duration=0.3)
    eventually(lambda: kube.get("ConfigMap", "a")["data"]["copy"], "new", timeout=10)
    assert "reconcile failed" not in caplog.text


def test_a_delete_or_patch_never_hits_a_new_object_of_the_same_name(kube, run_toys):
    kube.create(pod("p"))
    runtime = run_toys()
    client, old = client_of(runtime), runtime.cached(POD)["p"]
    kube.delete("Pod", "p")
    runtime.call(client.delete(POD, old))
    new = kube.create(pod("p"))
    runtime.call(client.delete(POD, old))
    with pytest.raises(ApiError):
        runtime.call(client.patch(POD, old, {"metadata": {"labels": {"a": "b"}}}, unchanged=False))
    assert kube.get("Pod", "p") == new


def test_guarded_writes_conflict_with_an_edit_and_patches_keep_unmodelled_fields(kube, run_toys):
    kube.create(pod("p"))
    runtime = run_toys()
    client, old = client_of(runtime), runtime.cached(POD)["p"]
    edited = kube.patch("Pod", "p", {"metadata": {"labels": {"theirs": "1"}}})
    for write in (
        client.patch_status(POD, old, {"phase": "Running"}),
        client.patch(POD, old, {"metadata": {"finalizers": ["example.com/keep"]}}),
        client.delete(POD, old, unchanged=True),
    ):
        with pytest.raises(ApiError) as raised:
            runtime.call(write)
        assert raised.value.conflict
    patched = runtime.call(client.patch(POD, old, {"metadata": {"labels": {"ours": "1"}}}, unchanged=False))
    runtime.call(client.patch_status(POD, patched, {"phase": "Running"}))
    stored = kube.get("Pod", "p")
    assert stored["metadata"]["labels"] == {"toy": "", "theirs": "1", "ours": "1"}
    assert (stored["spec"], stored["status"]["phase"]) == (edited["spec"], "Running")


def test_a_dry_run_is_judged_and_not_stored(kube, run_toys):
    runtime = run_toys()
    runtime.call(client_of(runtime).try_create(POD, pod("fine", namespace=kube.namespace)))
    with pytest.raises(ApiError, match="Invalid value"):
        runtime.call(client_of(runtime).try_create(POD, pod("NOT_FINE", namespace=kube.namespace)))
    assert kube.names("Pod") == []


def test_one_owners_burst_of_writes_leaves_room_for_the_others(kube, proxy, run_toys):
    async def burst(request, context):
        if request.name == "small":
            await keep_replicas(request, context)
            return
        manifests = (pod(f"large-{n}", namespace=request.namespace) for n in range(100))
        await asyncio.gather(*(context.client.create(POD, manifest) for manifest in manifests))

    run_toys(burst)
    stuck = proxy.when("create", where=lambda call: call.name.startswith("large")).hold()
    kube.create(toy("large"))
    eventually(lambda: stuck.calls)
    kube.create(toy("small", replicas=1))
    eventually(lambda: len(kube.names("Pod")), 1, timeout=10)


@pytest.mark.parametrize("finalizers", [[], ["example.com/keep"]])
def test_a_reconcile_creates_nothing_more_once_its_owners_deletion_is_seen(kube, proxy, run_toys, finalizers):
    async def make_three(request, context):
        if request.name == "a" and runtime.reconciler.count("a") == 1:
            for name in "xyz":
                await context.client.create(POD, pod(name, namespace=request.namespace))

    runtime, owner = run_toys(make_three), toy("a")
    owner["metadata"]["finalizers"] = finalizers
    with proxy.when("create", "pods").hold() as first:
        kube.create(owner)
        eventually(lambda: first.calls)
        kube.delete("ConfigMap", "a")
        runtime.settle(kube)
    eventually(lambda: runtime.reconciler.count("a") > 1)
    assert [call.name for call in proxy.calls("create", "pods")] == ["x"]
