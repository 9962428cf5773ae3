"""Upgrades on real Ray, under load. With `-s`, the first test prints the figures in docs/performance.md."""

import json
import time

from tests.e2e.serve.harness import Load, answer, create_echo, hold_a_request, release
from tests.support.waiting import consistently

CLIENTS = {"fresh": 2, "keep-alive": 4, "seldom": 2}
BUSY_CLIENTS = ("fresh", "keep-alive")
LEAST_REQUESTS = 1000
# Longer than load.py waits for an answer, so that a request sent to a dead address is counted.
AFTERMATH_SECONDS = 20


def answered(load):
    return {kind: sum(totals["answers"].values()) for kind, totals in load.totals().items()}


def answered_since(load, before):
    return {kind: count - before[kind] for kind, count in answered(load).items()}


def is_enough(counts):
    return all(counts[kind] >= LEAST_REQUESTS for kind in BUSY_CLIENTS)


def upgrade(service, load, build, meanwhile):
    """Return the requests answered, by kind of client, from the edit until the old Pods are gone."""
    old, before, began = service.active(), answered(load), time.monotonic()
    service.set_build(build)
    new = service.wait_for_pending()
    meanwhile(new)
    assert service.wait_until_settled() == new
    switched = time.monotonic()
    service.wait(lambda: (service.clusters(), service.pods(old)), ([new], []))
    figures = answered_since(load, before)
    figures |= {"switch": round(switched - began), "gone": round(time.monotonic() - began)}
    # How many requests fit into an upgrade depends on the machine, so wait until there are enough.
    service.wait(lambda: is_enough(answered_since(load, before)))
    return figures


def test_three_upgrades_lose_no_request_though_the_operator_is_killed(kube, client, deployed):
    service = create_echo(kube, excludeHeadPodFromServeSvc=True, rayClusterDeletionDelaySeconds=5)
    service.wait_until_settled()
    service.wait(lambda: answer(client), "hello 1")
    load = Load(client, CLIENTS)
    service.wait(lambda: all(load.answers(kind, "hello 1") for kind in CLIENTS))

    def kill_the_operator_twice(new):
        service.wait(lambda: service.status()["pendingServiceStatus"]["applicationStatuses"])
        deployed.kill_leader()
        service.wait(service.target, new)
        deployed.kill_leader()

    def include_the_head(_):
        service.patch(excludeHeadPodFromServeSvc=False)

    plan = {"2": lambda _: None, "3": kill_the_operator_twice, "4": include_the_head}
    figures = [upgrade(service, load, build, meanwhile) for build, meanwhile in plan.items()]
    service.wait(lambda: load.answers("seldom", "hello 4"))
    lost = lambda: {kind: totals["causes"] for kind, totals in load.totals().items()}  # noqa: E731
    print(json.dumps({"upgrades": figures, "totals": load.totals()}))

    consistently(lost, {kind: [] for kind in CLIENTS}, duration=AFTERMATH_SECONDS, interval=5)
    totals = load.stop()
    for kind in BUSY_CLIENTS:
        assert sorted(totals[kind]["answers"]) == [f"hello {build}" for build in "1234"]
        assert min(each[kind] for each in figures) > 0


def test_a_request_that_outlasts_the_deletion_delay_completes(kube, client):
    service = create_echo(kube, rayClusterDeletionDelaySeconds=1)
    old = service.wait_until_settled()
    service.wait(lambda: answer(client), "hello 1")
    held = hold_a_request(client)

    service.set_build("2")
    new = service.wait_until_settled()
    service.wait(lambda: answer(client), "hello 2")
    # An idle cluster is gone well within this time.
    consistently(lambda: old in service.clusters(), duration=75, interval=1)

    release(kube, service.pods(old, "worker")[0])
    assert held.wait() == "hello 1\n"
    service.wait(service.clusters, [new])
