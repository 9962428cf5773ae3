"""Rollbacks, reverts and manual promotion on real Ray, under traffic. With `-s`, each prints its times.

The tests share one service, and each leaves it answering "hello 1".
"""

import os
import re
import subprocess
import time
from typing import NamedTuple

import pytest

from hack.paths import REPO
from hack.tools import program
from tests.e2e.serve.harness import Timeline, answer, create_echo
from tests.support.client_pod import ClientPod
from tests.support.ray_services import RayService, serve_config

KINDS = ("fresh", "keep-alive")
ROLLBACK_SECONDS, REVERT_SECONDS = 30, 5
# Enough that a close header, which uvicorn takes up once a second, would show.
REUSES = 10


class Scene(NamedTuple):
    service: RayService
    client: ClientPod
    timeline: Timeline

    def first(self, kind, text, since):
        """Wait until that kind of client gets this answer, and return when it sent the request."""
        times = lambda: [each["sent"] for each in self.timeline.replies(kind, since) if each["text"] == text]  # noqa: E731
        return self.service.wait(times)[0]

    def wait_until_connections_are_kept(self, text):
        since = time.time()

        def latest():
            return [
                (each["text"], each["reused"])
                for each in self.timeline.replies("keep-alive", since)[-REUSES:]
            ]

        self.service.wait(latest, [(text, True)] * REUSES)

    def failures(self, since):
        return [
            each for kind in KINDS for each in self.timeline.replies(kind, since) if each["status"] != 200
        ]

    def seconds_until_rolled_back(self, bad, since):
        """Return for each kind of client how long after the first bad answer it had a good one for good."""
        began = self.first("fresh", bad, since)
        print(self.service.wait_for("UpToDate", "False", "ReleaseRolledBack", "with 5xx")["message"])
        for kind in KINDS:
            self.first(kind, "hello 1", time.time())
        self.wait_until_connections_are_kept("hello 1")
        failures = self.failures(since)
        assert {each["text"] for each in failures} == {bad}
        last = {
            kind: max((f["sent"] for f in failures if f["kind"] == kind), default=began) for kind in KINDS
        }
        return {kind: round(self.first(kind, "hello 1", last[kind]) - began, 1) for kind in KINDS}


@pytest.fixture(scope="module")
def shared(fresh_namespace):
    with fresh_namespace() as kube:
        service, client = create_echo(kube), ClientPod(kube)
        service.wait_until_settled()
        service.wait(lambda: answer(client), "hello 1")
        yield Scene(service, client, Timeline(client))


@pytest.fixture
def scene(shared, explain_failure):
    explain_failure(shared.service.kube)
    shared.wait_until_connections_are_kept("hello 1")
    return shared


def promote_by_the_manual(service, folder):
    kube = service.kube
    [script] = re.findall(r"```sh\n(# promote.sh.*?)```", (REPO / "docs/rayservice.md").read_text(), re.S)
    kubectl = f'kubectl() {{ "{program("kubectl")}" --namespace={kube.namespace} "$@"; }}\n'
    environment = {"PATH": os.defpath, "HOME": str(folder), "KUBECONFIG": str(kube.kubeconfig)}
    command = ["/bin/sh", "-c", kubectl + script.replace("/model", f"/{service.name}")]
    return subprocess.run(
        command, env=environment, check=True, stdout=subprocess.PIPE, text=True, timeout=300
    ).stdout


def test_a_cluster_is_promoted_by_hand_and_a_revert_takes_seconds(scene, tmp_path):
    service, old, began = scene.service, scene.service.active(), time.time()
    service.annotate({"operator.ray.io/promotion": "Manual"})
    service.set_build("2")
    held = service.wait_for("UpToDate", "False", "AwaitingPromotion")
    [address] = re.findall(r"http://[^;]+", held["message"])
    assert scene.client.request(address).text == "hello 2"
    assert {each["text"] for kind in KINDS for each in scene.timeline.replies(kind, began)} == {"hello 1"}

    promoted = time.time()
    assert "hello 2" in promote_by_the_manual(service, tmp_path)
    seconds = {kind: round(scene.first(kind, "hello 2", began) - promoted, 1) for kind in KINDS}
    print(f"Seconds from the start of the recipe to the new cluster: {seconds}")

    # The kept connection has moved, so the old cluster's proxies are closing theirs.
    clusters, reverted = service.clusters(), time.time()
    service.set_build("1")
    seconds = {kind: round(scene.first(kind, "hello 1", reverted) - reverted, 1) for kind in KINDS}
    scene.wait_until_connections_are_kept("hello 1")
    replies = scene.timeline.replies("keep-alive", reverted)
    kept = next(each["sent"] for each in replies if each["reused"] and each["text"] == "hello 1") - reverted
    print(f"Seconds from the revert to the old cluster: {seconds}, and until it kept connections: {kept:.1f}")
    service.annotate({"operator.ray.io/promotion": None})
    assert service.wait_until_settled() == old
    assert set(service.clusters()) <= set(clusters)
    assert scene.failures(began) == []
    assert seconds["fresh"] < REVERT_SECONDS


def test_a_new_cluster_that_answers_500_is_rolled_back(scene):
    service, old, began = scene.service, scene.service.active(), time.time()
    service.set_build("broken")
    seconds = scene.seconds_until_rolled_back("hello broken", began)
    print(f"Seconds from the switch to the old cluster: {seconds}")
    assert service.target() == old
    service.set_build("1")
    assert service.wait_until_settled() == old
    assert max(seconds.values()) < ROLLBACK_SECONDS


def test_a_serve_config_that_answers_500_is_rolled_back(scene):
    service, began = scene.service, time.time()
    service.patch(serveConfigV2=serve_config("broken"))
    seconds = scene.seconds_until_rolled_back("broken 1", began)
    print(f"Seconds from the first 500 to the last good config: {seconds}")
    service.patch(serveConfigV2=serve_config())
    service.wait_until_settled()
    assert max(seconds.values()) < ROLLBACK_SECONDS
