"""Incremental upgrades on real Ray, through Traefik, under load and a quota.

With `-s`, the tests print the figures in docs/performance.md.
"""

import itertools
import json
import time

import pytest

from tests.e2e.serve import traefik
from tests.e2e.serve.harness import Load, answer, create_echo, echo_cluster
from tests.support.client_pod import ClientPod
from tests.support.gateways import backends, shares, strategy
from tests.support.kube import condition
from tests.support.objects import name_of
from tests.support.ray_services import serve_config

CLIENTS = {"fresh": 1, "keep-alive": 2}
# A full cluster is a head and two workers. With Traefik and the client, two of those would be 8 Pods.
MOST_PODS = 7
_BUILDS = map(str, itertools.count(2))


@pytest.fixture(scope="module")
def serving(fresh_namespace):
    with fresh_namespace() as kube:
        quota = {"metadata": {"name": "pods"}, "spec": {"hard": {"pods": MOST_PODS}}}
        kube.create({"apiVersion": "v1", "kind": "ResourceQuota"} | quota)
        client = ClientPod(kube)
        cluster = echo_cluster(
            kube, enableInTreeAutoscaling=True, autoscalerOptions={"idleTimeoutSeconds": 10}
        )
        cluster["workerGroupSpecs"][0] |= {"replicas": 2, "minReplicas": 0}
        with traefik.running(kube):
            service = create_echo(
                kube,
                cluster=cluster,
                serveConfigV2=serve_config(replicas=2),
                upgradeStrategy=strategy(surge=50, step=25, interval=3, gateway_class=traefik.NAME),
                rayClusterDeletionDelaySeconds=5,
            )
            service.timeout = 420
            yield service, client


class Run:
    """One upgrade of the shared service, with requests going through Traefik from start to end."""

    def __init__(self, service, client, watch):
        self.service, self.old, self._watch = service, service.wait_until_settled(), watch
        self.old_answer = service.wait(
            lambda: (text := answer(client, traefik.NAME)).startswith("hello") and text
        )
        self.load = Load(client, CLIENTS, traefik.NAME)
        service.wait(lambda: self.answers(self.old_answer))
        build, self._began = next(_BUILDS), time.monotonic()
        self.new_answer = f"hello {build}"
        service.set_build(build)
        self.new = service.wait_for_pending()

    def answers(self, text):
        return sum(each["answers"].get(text, 0) for each in self.load.totals().values())

    def lost(self):
        return sum(each["lost"] for each in self.load.totals().values())

    def steps(self):
        found = (shares(obj) for _, obj in list(self._watch.events))
        return [step for step, _ in itertools.groupby(found) if step[1] is not None]

    def wait_until_half_way(self):
        """The old cluster has given up half its capacity, and the new one waits for the room."""
        self.service.wait(lambda: (50, 100, 50) in self.steps())
        assert self.answers(self.new_answer)

    def wait_for_answers(self, text, count=300):
        enough = self.answers(text) + count
        self.service.wait(lambda: self.answers(text) >= enough)

    def revert(self):
        self.service.set_build(self.old_answer.split()[1])

    def end_with(self, cluster, text):
        """Wait until only this cluster is left, at its full size. Return the causes of lost requests."""
        service, gone = self.service, self.old if cluster == self.new else self.new
        service.wait(lambda: (service.clusters(), service.pods(gone)), ([cluster], []))
        assert service.wait_until_settled() == cluster
        took = round(time.monotonic() - self._began)
        assert len(service.pods(cluster, "worker")) == 2
        assert list(backends(service.kube.get("HTTPRoute", "echo-httproute")).values()) == [100]
        self.wait_for_answers(text)
        totals = self.load.stop()
        print(json.dumps({"seconds": took, "steps": self.steps(), "totals": totals}))
        return [cause for each in totals.values() for cause in each["causes"]]


@pytest.fixture
def run(serving, explain_failure, show_on_failure):
    service, client = serving
    explain_failure(service.kube)
    show_on_failure("Traefik", lambda: service.kube.logs(traefik.NAME))

    def show_progress(_, obj):
        print(
            time.strftime("%X"), shares(obj), condition(obj, "UpToDate").get("message", "")[:300], flush=True
        )

    with service.kube.watch("RayService", on_event=show_progress) as watch:
        started = Run(service, client, watch)
        show_on_failure("requests", lambda: json.dumps(started.load.totals()))
        yield started


def test_an_upgrade_fits_the_quota_and_loses_no_request_though_the_operator_is_killed(run, deployed):
    run.service.wait(lambda: (100, 50, 25) in run.steps())
    deployed.kill_leader()
    run.wait_until_half_way()
    deployed.kill_leader()

    assert run.end_with(run.new, run.new_answer) == []
    middle = [(100, 50, 25), (100, 50, 50), (50, 50, 50), (50, 100, 50), (50, 100, 75), (50, 100, 100)]
    assert [step for step in run.steps() if step[2]] == [*middle, (0, 100, 100)]


def test_a_rollback_loses_no_request_though_the_operator_is_killed(run, deployed):
    run.wait_until_half_way()
    run.revert()
    run.service.wait_for("RollbackInProgress", "True", "DesiredClusterSpecChanged")
    run.service.wait(lambda: run.steps()[-1][0], 100)
    deployed.kill_leader()

    assert run.end_with(run.old, run.old_answer) == []
    assert run.service.condition("RollbackInProgress") == {}


def test_traffic_returns_unasked_when_the_new_cluster_fails_though_the_operator_is_killed(run, deployed):
    service = run.service
    run.wait_until_half_way()
    assert run.lost() == 0

    # Its head stays a ready endpoint, so only Ray can tell that it has no replica left.
    no_more = [{"op": "replace", "path": "/spec/workerGroupSpecs/0/maxReplicas", "value": 0}]
    service.kube.patch("RayCluster", run.new, no_more)
    for pod in service.pods(run.new, "worker"):
        service.kube.delete("Pod", name_of(pod), grace=0, missing_ok=True)
    failed_at = time.monotonic()
    service.wait(lambda: run.steps()[-1][2], 0)
    print(f"traffic returned after {time.monotonic() - failed_at:.0f} s")
    deployed.kill_leader()
    service.wait(lambda: run.steps()[-1], (100, 50, 0))
    # A request that was sent to a dead Pod is counted once it has timed out, and its client goes on.
    for kind in CLIENTS:
        enough = run.load.answers(kind, run.old_answer) + 200
        service.wait(lambda kind=kind, enough=enough: run.load.answers(kind, run.old_answer) >= enough)
    lost_in_the_failure = run.lost()

    service.annotate({"operator.ray.io/upgrade-timeout": "1s"})
    service.wait(service.clusters, [run.old])
    service.wait_for("UpToDate", "False", "UpgradeTimedOut")
    assert run.lost() == lost_in_the_failure
    run.revert()
    service.annotate({"operator.ray.io/upgrade-timeout": None})
    run.end_with(run.old, run.old_answer)
    assert "ClusterFailed" in service.event_reasons()
