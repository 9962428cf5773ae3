"""What triggers a reconcile, in which order reconciles run, and what each outcome causes."""

import asyncio
import threading

import pytest

from controller_runtime.errors import TerminalError
from controller_runtime.objects import Request
from controller_runtime.reconcile import Result
from tests.support.neighbours import owned_by
from tests.support.planes import new_namespace
from tests.support.toys import POD, TOY, edit, keep_replicas, pod, toy
from tests.support.waiting import consistently, eventually


async def opened(gate):
    while not gate.is_set():
        await asyncio.sleep(0.005)


def reconciled_names(runtime, kube):
    """The names reconciled since the last call."""
    runtime.settle(kube)
    names = [run.name for run in runtime.reconciler.runs if not run.name.startswith("marker")]
    runtime.reconciler.runs.clear()
    return sorted(set(names))


def test_a_child_enqueues_its_controlling_owner_by_group_and_kind(kube, run_toys):
    owners = {name: kube.create(toy(name)) for name in ("plain", "version", "group", "kind", "adviser")}
    runtime = run_toys()
    eventually(lambda: len(runtime.reconciler.runs), 5)
    runtime.reconciler.runs.clear()
    differences = {
        "plain": {},
        "version": {"apiVersion": "v2"},
        "group": {"apiVersion": "example.com/v1"},
        "kind": {"kind": "Secret"},
        "adviser": {"controller": False},
    }
    for name, difference in differences.items():
        kube.create(pod(name, ownerReferences=owned_by(owners[name], **difference)))
    assert reconciled_names(runtime, kube) == ["plain", "version"]


def test_a_childs_status_new_owner_and_deletion_all_trigger_a_reconcile(kube, run_toys):
    first, second = kube.create(toy("first")), kube.create(toy("second"))
    kube.create(pod("child", ownerReferences=owned_by(first)))
    runtime = run_toys()
    eventually(lambda: len(runtime.reconciler.runs), 2)
    runtime.reconciler.runs.clear()
    kube.set_status("Pod", "child", {"phase": "Running"})
    assert reconciled_names(runtime, kube) == ["first"]
    kube.patch("Pod", "child", {"metadata": {"ownerReferences": owned_by(second)}})
    assert reconciled_names(runtime, kube) == ["first", "second"]
    kube.delete("Pod", "child")
    assert reconciled_names(runtime, kube) == ["second"]


def test_only_the_updates_of_many_children_wait_for_each_other(kube, run_toys, monkeypatch):
    monkeypatch.setattr("controller_runtime.controller._MANY_CHILDREN", 2)
    monkeypatch.setattr("controller_runtime.controller._SECONDS_PER_CHILD", 1000)
    monkeypatch.setattr("controller_runtime.controller._LONGEST_GATHERING", 1000)
    for owner, size in ((kube.create(toy("few")), 1), (kube.create(toy("many")), 3)):
        for number in range(size):
            kube.create(pod(f"{owner['metadata']['name']}-{number}", ownerReferences=owned_by(owner)))
    runtime = run_toys()
    eventually(lambda: len(runtime.reconciler.runs), 2)
    runtime.reconciler.runs.clear()
    kube.set_status("Pod", "many-0", {"phase": "Running"})
    kube.set_status("Pod", "few-0", {"phase": "Running"})
    assert reconciled_names(runtime, kube) == ["few"]
    kube.delete("Pod", "many-2")
    assert reconciled_names(runtime, kube) == ["many"]
    monkeypatch.setattr("controller_runtime.controller._LONGEST_GATHERING", 0.01)
    kube.set_status("Pod", "many-1", {"phase": "Running"})
    eventually(lambda: [run.name for run in runtime.reconciler.runs], ["many"])


def test_ownership_is_by_uid_and_namespace_and_labels_find_the_rest(kube, plane, run_toys):
    seen = []

    async def look(request, context):
        if request == (kube.namespace, "a"):
            owner = await context.client.get(TOY, *request)
            owned = await context.client.owned(POD, owner)
            labelled = await context.client.labelled(POD, request.namespace, "a")
            seen.append([sorted(p.metadata.name for p in pods) for pods in (owned, labelled)])

    owner = kube.create(toy("a"))
    stays = ["example.com/keep"]  # The garbage collector would delete a Pod whose owner it cannot find.
    kube.create(pod("mine", "a", ownerReferences=owned_by(owner)))
    kube.create(pod("namesakes", "a", ownerReferences=owned_by(owner, uid="earlier"), finalizers=stays))
    kube.create(pod("orphan", "a"))
    new_namespace(plane.kube).create(pod("abroad", "a", ownerReferences=owned_by(owner), finalizers=stays))
    run_toys(look, namespaces=[])
    assert eventually(lambda: seen[0]) == [["mine"], ["mine", "namesakes", "orphan"]]


def test_only_a_spec_or_metadata_change_triggers_a_reconcile(kube, run_toys):
    names = ("labels", "annotations", "finalizers", "data")
    for name in names:
        kube.create(toy(name))
    runtime = run_toys()
    eventually(lambda: len(runtime.reconciler.runs), 4)
    runtime.reconciler.runs.clear()
    kube.patch("ConfigMap", "labels", {"metadata": {"labels": {"a": "b"}}})
    kube.patch("ConfigMap", "annotations", {"metadata": {"annotations": {"a": "b"}}})
    kube.patch("ConfigMap", "finalizers", {"metadata": {"finalizers": ["example.com/keep"]}})
    kube.patch("ConfigMap", "data", {"data": {"a": "b"}})  # Like a status, it leaves the generation alone.
    assert reconciled_names(runtime, kube) == ["annotations", "finalizers", "labels"]
    kube.delete("ConfigMap", "finalizers")
    assert reconciled_names(runtime, kube) == ["finalizers"]


def test_a_predicate_belongs_to_one_watch(kube, run_toys):
    def setup(manager, controller):
        for name, when in (("picky", lambda old, new: False), ("eager", lambda old, new: True)):
            controller.watches(
                POD,
                lambda obj, name=name: [Request(kube.namespace, name)] * (obj.metadata.name == "p"),
                when=when,
            )

    runtime = run_toys(setup=setup)
    kube.create(pod("p"))
    assert reconciled_names(runtime, kube) == ["eager", "picky"]
    kube.set_status("Pod", "p", {"phase": "Running"})
    assert reconciled_names(runtime, kube) == ["eager"]


def test_a_fresh_edit_overtakes_the_backlog_of_a_restart(kube, run_toys):
    gate = threading.Event()
    for name in "abcde":
        kube.create(toy(name))
    runtime = run_toys(lambda request, context: opened(gate), controller={"concurrency": 1})
    eventually(lambda: runtime.reconciler.runs)
    edit(kube, "d")
    kube.create(toy("z"))
    eventually(lambda: "z" in runtime.cached(TOY))
    gate.set()
    eventually(lambda: "".join(run.name for run in runtime.reconciler.runs), "adzbce")


def test_what_was_asked_for_during_a_restart_overtakes_its_backlog(kube, run_toys):
    for obj in (toy("a"), toy("b") | {"binaryData": {"unreadable": ""}}, toy("c", waiting=True)):
        kube.create(obj)
    runtime = run_toys(
        setup=lambda manager, controller: controller.first(lambda obj: "waiting" in obj.data),
        controller={"concurrency": 1},
    )
    eventually(lambda: "".join(run.name for run in runtime.reconciler.runs), "cab")


def test_a_key_edited_while_it_runs_runs_once_more_and_never_twice_at_a_time(kube, run_toys):
    gate = threading.Event()
    runtime = run_toys(lambda request, context: opened(gate))
    kube.create(toy("a"))
    eventually(lambda: runtime.reconciler.count("a"))
    for _ in range(3):
        edit(kube, "a")
    runtime.settle(kube)
    assert runtime.reconciler.count("a") == 1
    gate.set()
    eventually(lambda: runtime.reconciler.count("a"), 2)
    runtime.settle(kube)
    assert runtime.reconciler.count("a") == 2


def test_errors_are_retried_ever_more_slowly_and_terminal_ones_are_not(kube, run_toys):
    async def fail(request, context):
        raise TerminalError("hopeless") if request.name == "terminal" else ZeroDivisionError

    runtime = run_toys(fail, controller={"concurrency": 1})
    kube.create(toy("terminal"))
    kube.create(toy("crashing"))
    eventually(lambda: runtime.reconciler.count("crashing") >= 8)
    times = [run.at for run in runtime.reconciler.runs if run.name == "crashing"]
    assert times[7] - times[6] >= 0.005 * 2**6
    assert runtime.reconciler.count("terminal") == 1
    edit(kube, "terminal")
    eventually(lambda: runtime.reconciler.count("terminal"), 2)


def test_a_reconcile_that_hangs_is_cut_off_and_retried(kube, run_toys, caplog):
    runtime = run_toys(lambda request, context: asyncio.Event().wait(), controller={"timeout": 0.1})
    kube.create(toy("a"))
    eventually(lambda: runtime.reconciler.count("a") >= 2)
    assert "did not end within" in caplog.text


def test_requeue_after_and_resync_enqueue_a_key_without_an_event(kube, run_toys):
    async def later(request, context):
        return Result(requeue_after=0.1)

    kube.create(toy("a"))
    for runtime in (run_toys(later), run_toys(controller={"resync": 0.1})):
        runs = runtime.reconciler.runs
        eventually(lambda runs=runs: len(runs) >= 3)
        assert runs[2].at - runs[1].at >= 0.1


def test_a_key_can_do_without_the_resync(kube, run_toys):
    async def finish_one(request, context):
        return Result(resync=request.name != "finished")

    for name in ("finished", "live"):
        kube.create(toy(name))
    runtime = run_toys(finish_one, controller={"resync": 0.05})
    eventually(lambda: runtime.reconciler.count("live") >= 5)
    assert runtime.reconciler.count("finished") == 1


def test_requeue_when_enqueues_a_key_unless_another_reconcile_or_the_stop_cancels_it(kube, run_toys):
    changed, ends = threading.Event(), []

    async def wait():
        try:
            await opened(changed)
        except asyncio.CancelledError:
            ends.append("cancelled")
            raise
        changed.clear()
        ends.append("returned")

    async def watch(request, context):
        return Result(requeue_when=wait)

    kube.create(toy("a"))
    runtime = run_toys(watch)
    changed.set()
    eventually(lambda: (runtime.reconciler.count("a"), ends), (2, ["returned"]))
    edit(kube, "a")
    eventually(lambda: (runtime.reconciler.count("a"), ends), (3, ["returned", "cancelled"]))
    runtime.ask_to_stop()
    runtime.wait()
    assert runtime.reconciler.count("a") == 3


@pytest.mark.parametrize("timer", [0.05, 600])
def test_a_key_that_asks_for_a_retry_and_a_timer_runs_at_the_sooner(kube, run_toys, timer):
    async def both(request, context):
        return Result(requeue=True, requeue_after=timer)

    runtime = run_toys(both)
    kube.create(toy("a"))
    # Retry delays alone would take most of an hour to allow twenty runs, and the long timer allows one.
    eventually(lambda: runtime.reconciler.count("a") >= (20 if timer < 1 else 3))


def test_a_released_slot_lets_other_keys_run(kube, run_toys):
    async def hang(request, context):
        async with context.slot.lent():
            await asyncio.Event().wait()

    runtime = run_toys(hang, controller={"concurrency": 1})
    for name in "abc":
        kube.create(toy(name))
    eventually(lambda: len(runtime.reconciler.runs), 3)


def test_a_background_call_enqueues_its_key_when_it_ends_even_by_crashing(kube, run_toys):
    gate = threading.Event()

    async def crash_later():
        await opened(gate)
        raise ZeroDivisionError

    async def start(request, context):
        if not gate.is_set():
            context.spawn(crash_later())

    runtime = run_toys(start)
    kube.create(toy("a"))
    eventually(lambda: runtime.reconciler.count("a"))
    consistently(lambda: runtime.reconciler.count("a"), 1, duration=0.2)
    gate.set()
    eventually(lambda: runtime.reconciler.count("a"), 2)


def test_nothing_is_kept_about_a_deleted_owner(kube, proxy, run_toys):
    runtime = run_toys(keep_replicas)
    proxy.when("create", "pods", skip=1).refuse(500)
    kube.create(toy("a", replicas=2))
    eventually(lambda: len(proxy.calls("create", "pods")) > 2)
    kube.delete("ConfigMap", "a")
    controller, queue = runtime.controller, runtime.controller.queue
    eventually(lambda: runtime.cached(POD), {})
    eventually(lambda: (controller._ledgers, queue._delayed, queue._failures, queue._running), ({},) * 4)
    assert runtime.informer(POD).store.buckets == runtime.informer(POD)._waiters == {}


@pytest.mark.parametrize("result", [Result(), Result(requeue_after=600)])
def test_a_reconcile_that_ends_well_resets_the_retry_delay(kube, run_toys, result):
    async def fail_thrice(request, context):
        if runtime.reconciler.count("a") <= 3:
            raise ZeroDivisionError
        return result

    runtime = run_toys(fail_thrice)
    kube.create(toy("a"))
    eventually(lambda: (runtime.reconciler.count("a"), runtime.controller.queue._failures), (4, {}))


def test_reconciles_and_their_background_calls_leave_no_task_behind(kube, run_toys):
    async def spawn(request, context):
        if runtime.reconciler.count("a") < 100:
            context.spawn(asyncio.sleep(0))

    async def tasks():
        return len(asyncio.all_tasks())

    runtime = run_toys(spawn)
    runtime.settle(kube)
    before = runtime.call(tasks())
    kube.create(toy("a"))
    eventually(lambda: runtime.reconciler.count("a") >= 100)
    eventually(lambda: runtime.call(tasks()) <= before)
