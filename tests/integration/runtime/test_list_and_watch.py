"""The store follows the API server, whatever happens to the connection."""

import json
import logging

import pytest

from controller_runtime import api, cache, informer, transport
from controller_runtime.errors import DecodeError, FatalError
from controller_runtime.objects import Undecodable
from hack.process import free_port
from tests.support.loopback import fetch
from tests.support.planes import new_namespace
from tests.support.toys import POD, TOY, edit, pod, toy
from tests.support.waiting import consistently, eventually


@pytest.fixture(autouse=True)
def quick_backoff(monkeypatch):
    monkeypatch.setattr(informer, "_FIRST_BACKOFF", 0.05)


def announced(runtime):
    return [
        ("add" if c.old is None else "delete" if c.new is None else "update", (c.new or c.old).metadata.name)
        for c in list(runtime.changes)
    ]


def watching(proxy):
    return eventually(lambda: proxy.open_watches("configmaps"))[0]


def test_a_list_is_paged_current_and_the_start_of_the_watch(kube, proxy, run_toys, monkeypatch):
    monkeypatch.setattr(api, "_PAGE_SIZE", 2)
    newest = [kube.create(toy(name)) for name in "abcde"][-1]
    runtime = run_toys()
    assert sorted(runtime.cached(TOY)) == list("abcde")
    pages = proxy.calls("list", "configmaps")
    assert ["continue" in page.query for page in pages] == [False, True, True]
    assert not any("resourceVersion" in page.query for page in pages)
    query = watching(proxy).query
    assert int(query["resourceVersion"]) >= int(newest["metadata"]["resourceVersion"])
    assert query["allowWatchBookmarks"] == "true"
    assert 30 <= int(query["timeoutSeconds"]) <= 60


def test_an_expired_page_token_restarts_the_list_and_keeps_none_of_it(kube, proxy, run_toys, monkeypatch):
    monkeypatch.setattr(api, "_PAGE_SIZE", 2)
    for name in "abc":
        kube.create(toy(name))
    proxy.when("list", "configmaps", skip=1, times=1).refuse(410)
    restart = proxy.when("list", "configmaps", skip=1, times=1).hold()
    runtime = run_toys(wait=False)
    eventually(lambda: restart.calls)
    assert "continue" not in restart.calls[0].query
    assert runtime.cached(TOY) == {}
    kube.delete("ConfigMap", "a")
    restart.release()
    eventually(lambda: announced(runtime), [("add", "b"), ("add", "c")])


def test_the_server_filters_by_label_and_a_relabelled_object_leaves(kube, run_toys):
    kube.create(pod("foreign", labels={}))
    kube.create(pod("ours"))
    runtime = run_toys()
    assert list(runtime.cached(POD)) == ["ours"]
    kube.create(pod("foreign-too", labels={}))
    kube.patch("Pod", "ours", {"metadata": {"labels": None}})
    eventually(lambda: announced(runtime), [("add", "ours"), ("delete", "ours")])


def test_controllers_share_one_watch_per_kind_and_namespace(kube, plane, proxy, run_toys):
    other = new_namespace(plane.kube)
    runtime = run_toys(
        namespaces=[kube.namespace, other.namespace],
        setup=lambda manager, controller: controller.watches(POD, lambda obj: ()),
    )
    kube.create(toy("here"))
    other.create(toy("there"))
    eventually(lambda: sorted(run.name for run in runtime.reconciler.runs), ["here", "there"])
    eventually(lambda: len(proxy.open_watches()), 4)
    assert len({(call.namespace, call.resource) for call in proxy.calls("watch")}) == 4


def test_a_bookmark_moves_the_resume_version_and_calls_no_handler(kube, proxy, run_toys):
    # The server sends a bookmark two seconds before a watch's time is up, if a change came during that watch.
    proxy.when("watch", "configmaps").before(lambda call: call.query.update(timeoutSeconds="4"))
    runtime = run_toys()
    unseen = kube.create({**toy("unlabelled"), "metadata": {"name": "unlabelled"}})

    def resumed_at():
        edit(kube, "unlabelled")
        return int(proxy.calls("watch", "configmaps")[-1].query["resourceVersion"])

    eventually(lambda: resumed_at() >= int(unseen["metadata"]["resourceVersion"]))

    lines = [line for call in proxy.calls("watch", "configmaps") for line in call.lines]
    assert {json.loads(line)["type"] for line in lines} == {"BOOKMARK"}
    assert runtime.changes == []
    assert len(proxy.calls("list", "configmaps")) == 1


def test_a_stream_cut_mid_line_resumes_from_the_last_whole_event(kube, proxy, run_toys):
    runtime = run_toys()
    watching(proxy)
    whole = kube.create(toy("whole"))
    eventually(lambda: runtime.cached(TOY))
    proxy.cut_watches("configmaps", mid_line=True)
    kube.create(toy("cut"))
    eventually(lambda: announced(runtime), [("add", "whole"), ("add", "cut")])
    resumed = proxy.calls("watch", "configmaps")[1]
    assert resumed.query["resourceVersion"] == whole["metadata"]["resourceVersion"]
    assert len(proxy.calls("list", "configmaps")) == 1


def test_a_silent_watch_is_replaced_with_nothing_lost(kube, proxy, run_toys, monkeypatch):
    monkeypatch.setattr(transport, "WATCH_IDLE_SECONDS", 1.0)
    runtime = run_toys()
    watching(proxy)
    proxy.silence_watches("configmaps")
    kube.create(toy("meanwhile"))
    eventually(lambda: announced(runtime), [("add", "meanwhile")], timeout=15)
    assert len(proxy.calls("list", "configmaps")) == 1


@pytest.mark.parametrize("how", ["event", "status", "too large"])
def test_an_expired_watch_relists_and_reports_only_the_difference(kube, proxy, run_toys, how):
    for name in ("kept", "edited", "gone", "reborn"):
        kube.create(toy(name, state="old"))
    runtime = run_toys()
    watching(proxy)
    runtime.changes.clear()
    if how == "status":
        proxy.when("watch", "configmaps", times=1).refuse(410)
    elif how == "too large":
        proxy.when("watch", "configmaps", times=1).refuse(504, message="Too large resource version: 9")
    with proxy.when("watch", "configmaps").hold():
        kube.patch("ConfigMap", "edited", {"data": {"state": "new"}})
        kube.delete("ConfigMap", "gone")
        kube.delete("ConfigMap", "reborn")
        kube.create(toy("reborn"))
        (proxy.expire_watches if how == "event" else proxy.cut_watches)("configmaps")
        expected = [("delete", "gone"), ("update", "edited"), ("delete", "reborn"), ("add", "reborn")]
        eventually(lambda: announced(runtime), expected)
    assert runtime.changes[0].old.data == {"state": "old"}
    assert sorted(runtime.cached(TOY)) == ["edited", "kept", "reborn"]


def test_a_list_from_a_server_that_is_behind_never_moves_the_store_back(kube, proxy, run_toys):
    past = kube.create(toy("old"))["metadata"]["resourceVersion"]
    kube.create(toy("new"))
    runtime = run_toys()
    watching(proxy)
    proxy.when("list", "configmaps", times=2).before(
        lambda call: call.query.update(resourceVersion=past, resourceVersionMatch="Exact")
    )
    proxy.expire_watches("configmaps")
    eventually(lambda: [call.status for call in proxy.calls("list", "configmaps")], [200] * 4)
    watching(proxy)
    assert announced(runtime) == [("add", "new"), ("add", "old")]


def test_a_watch_that_replays_the_past_never_moves_the_store_back(kube, proxy, run_toys):
    past = kube.create(toy("a", step=1))["metadata"]["resourceVersion"]
    for step in "23":
        kube.patch("ConfigMap", "a", {"data": {"step": step}})
    proxy.when("watch", "configmaps").before(lambda call: call.query.update(resourceVersion=past))
    runtime = run_toys()
    kube.create(toy("b"))
    eventually(lambda: announced(runtime), [("add", "a"), ("add", "b")])


def test_a_server_that_stays_behind_ends_the_process(kube, proxy, run_toys, monkeypatch):
    monkeypatch.setattr(informer, "_STALE_LISTS_ALLOWED", 1)
    past = kube.create(toy("old"))["metadata"]["resourceVersion"]
    kube.create(toy("new"))
    runtime = run_toys()
    watching(proxy)
    proxy.when("list", "configmaps").before(
        lambda call: call.query.update(resourceVersion=past, resourceVersionMatch="Exact")
    )
    proxy.expire_watches("configmaps")
    with pytest.raises(FatalError, match="earlier version"):
        runtime.wait()


def test_failing_watches_back_off(proxy, run_toys):
    refused = proxy.when("watch", "configmaps", times=5).refuse(500)
    run_toys()
    eventually(lambda: len(refused.calls), 5)
    assert refused.calls[4].received - refused.calls[3].received >= 0.4


def test_watches_that_end_empty_at_once_back_off(proxy, run_toys, monkeypatch):
    monkeypatch.setattr(informer, "_SHORTEST_WATCH", 30)
    monkeypatch.setattr(informer, "_FIRST_BACKOFF", 0.5)
    # To the informer, an answer of 200 with no whole line is a watch that ended at once.
    empty = proxy.when("watch", "configmaps", times=2).refuse(200)
    run_toys()
    eventually(lambda: len(empty.calls), 2)
    assert empty.calls[1].received - empty.calls[0].received >= 0.5


def test_an_event_of_several_megabytes_arrives_whole(kube, proxy, run_toys):
    runtime = run_toys()
    watch = watching(proxy)
    text = "<" * 450_000  # The server escapes each of these to six bytes.
    kube.create(toy("large", text=text))
    eventually(lambda: runtime.cached(TOY)["large"].data["text"] == text)
    assert len(watch.lines[0]) > 2_500_000


def test_an_undecodable_object_is_reported_and_never_looks_deleted(kube, run_toys, caplog):
    errors = []

    async def read(request, context):
        try:
            await context.client.get(TOY, *request)
        except DecodeError as error:
            errors.append(str(error))

    kube.create({**toy("listed"), "binaryData": {"x": "eA=="}})
    kube.create(toy("broken"))
    runtime = run_toys(read)
    eventually(lambda: runtime.reconciler.count("broken"))
    kube.patch("ConfigMap", "broken", {"binaryData": {"x": "eA=="}})
    kube.create(toy("later"))
    eventually(lambda: runtime.reconciler.count("later") and len(errors) == 2)
    assert "/broken cannot be decoded" in errors[1]
    assert "binaryData" in errors[1]
    assert isinstance(runtime.cached(TOY)["broken"], Undecodable)
    assert not [change for change in runtime.changes if change.new is None]
    assert any(r.levelno == logging.WARNING and "listed" in r.getMessage() for r in caplog.records)
    kube.patch("ConfigMap", "broken", {"binaryData": None})
    eventually(lambda: runtime.reconciler.count("broken"), 3)


def test_the_store_changes_before_handlers_run(kube, run_toys):
    found = []

    def setup(manager, controller):
        def look(change):
            found.append(list(manager.cache.objects(TOY)) == ([change.new] if change.new else []))

        manager.cache.subscribe(TOY, look)

    kube.create(toy("a"))
    run_toys(setup=setup)
    kube.patch("ConfigMap", "a", {"data": {"x": "y"}})
    kube.delete("ConfigMap", "a")
    eventually(lambda: found, [True] * 3)


def test_no_worker_starts_before_every_kind_is_listed(kube, proxy, run_toys):
    kube.create(toy("a"))
    with proxy.when("list", "pods").hold():
        runtime = run_toys(wait=False)
        eventually(lambda: runtime.cached(TOY))
        consistently(lambda: runtime.reconciler.runs, [], duration=0.3)
    eventually(lambda: runtime.reconciler.count("a"), 1)


def test_a_kind_that_cannot_be_listed_ends_the_process_by_name(proxy, run_toys, monkeypatch):
    monkeypatch.setattr(cache, "_SYNC_TIMEOUT", 2)
    proxy.when("list", "pods").refuse(403, message="pods is forbidden")
    with pytest.raises(FatalError, match="could not list pods in 2 s: pods is forbidden"):
        run_toys(wait=False).wait()


def test_readiness_fails_while_a_kind_can_be_neither_watched_nor_listed(proxy, run_toys, monkeypatch):
    def probes():
        return [fetch(port, path).status_code for path in ("/healthz", "/readyz")]

    monkeypatch.setattr(informer, "_UNCONFIRMED_SECONDS", 0.1)
    port = free_port()
    run_toys(probe_address=f"127.0.0.1:{port}")
    watching(proxy)
    with proxy.when(resource="configmaps").refuse(500):
        proxy.cut_watches("configmaps")
        eventually(probes, [200, 503])
    eventually(probes, [200, 200])
