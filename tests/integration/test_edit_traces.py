"""What a real Jaeger shows of edits, with a stand-in for Ray."""

import pytest

from tests.support import situations
from tests.support.jaeger import Jaeger, orphans, phases, traces_in
from tests.support.manifests import ray_service
from tests.support.node import PENDING
from tests.support.objects import labels_of
from tests.support.ray_services import RayService, serve_config
from tests.support.ray_stand_in import RayStandIn
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def jaeger(tmp_path_factory):
    with Jaeger(tmp_path_factory.mktemp("jaeger")) as running:
        yield running


@pytest.fixture
def ray(kube, node):
    with RayStandIn(kube, node) as running:
        yield running


def latest_trace(kube, kind, name):
    """Follow `kubectl describe` to a trace, as a user would."""
    return eventually(lambda: traces_in(kube.kubectl("describe", kind, name))[-1])


def whole(jaeger, trace_id):
    """Return the trace's root and all of its spans, once no span lacks its parent."""

    def exported():
        spans = jaeger.trace(trace_id)
        assert spans and not orphans(spans), spans
        return spans

    spans = eventually(exported)
    [root] = [span for span in spans if span.parent is None]
    assert len({span.id for span in spans}) == len(spans)
    return root, spans


@pytest.mark.long
def test_the_cause_of_each_failure_is_found_by_searching_for_errors(kube, node, ray, jaeger, make_operator):
    operator = make_operator(env=jaeger.env).start()
    with operator.without_tracebacks():
        kube.create_unchecked(ray_service("unreadable", excludeHeadPodFromServeSvc="yes"))
        found = situations.all_at_once(kube, node, ray)

    told = operator.log() + str(kube.events())
    unreadable = situations.Situation("RayService", "unreadable", "excludeHeadPodFromServeSvc")
    for kind, name, cause in (*found.values(), unreadable):
        trace_id = jaeger.errors(kube.namespace, name, cause)[0].trace_id
        root, spans = whole(jaeger, trace_id)
        assert (root.name, root.failed, root.tags["edit.result"]) == (f"edit {kind}", True, "failed")
        assert cause in root.tags["condition.message"]
        assert trace_id in operator.log() or name == "unreadable"
        eventually(lambda: latest_trace(kube, kind, name), trace_id)  # noqa: B023
        told += str(spans)
    assert situations.PASSWORD not in told and "its last line" not in told

    # An edit that recovers goes on in the same trace.
    trace_id = latest_trace(kube, "RayService", "stalled-upgrade")
    node.policy = ray.policy
    eventually(lambda: {"switch", "in effect"} <= {span.name for span in jaeger.trace(trace_id)})


@pytest.mark.long
def test_an_upgrade_is_one_trace_although_its_leader_is_killed(kube, node, ray, jaeger, make_operator):
    operator = make_operator(env=jaeger.env).start()
    annotations = {"operator.ray.io/drain-timeout": "1s"}
    fields = {"serveConfigV2": serve_config(), "rayClusterDeletionDelaySeconds": 0}
    kube.create(ray_service(annotations=annotations, **fields))
    service = RayService(kube, "demo")
    old = service.wait_until_settled()
    creation = latest_trace(kube, "RayService", "demo")

    ray.defaults = {"deploying": True}
    node.policy = lambda pod: ray.policy(pod) if labels_of(pod)["ray.io/cluster"] == old else PENDING
    service.set_build("2")
    new = service.wait_for_pending()
    upgrade = eventually(lambda: (found := latest_trace(kube, "RayService", "demo")) != creation and found)

    def has_ended(phase):
        return phase in (span.name for span in jaeger.trace(upgrade))

    eventually(lambda: has_ended("scheduling"))
    # The Pods start while no operator runs, so the next one must end a phase that it has not seen.
    operator.kill()
    node.policy = ray.policy
    eventually(lambda: {pod["status"]["phase"] for pod in service.pods(new)}, {"Running"})
    with operator.without_tracebacks():
        operator.start()
        eventually(lambda: has_ended("image pull and start") and ray.cluster(new).puts)
        ray.cluster(new).set(deploying=False, probes_pass=False)
        eventually(lambda: has_ended("Serve deploy"))
        ray.cluster(new).set(probes_pass=True)
        eventually(lambda: has_ended("drain"))

    root, spans = whole(jaeger, upgrade)
    assert (root.name, root.tags["edit.result"]) == ("edit RayService", "in_effect")
    assert root.tags["k8s.resource.generation"] == "2"
    names = ["scheduling", "image pull and start", "Serve deploy", "warming", "switch", "drain"]
    assert [(span.name, span.parent) for span in phases(spans)] == [(name, root.id) for name in names]
    assert [span for span in spans if span.failed] == []
    by_id = {span.id: span for span in spans}

    def above(name):
        [call, *_] = [span for span in spans if span.name == name]
        return by_id[call.parent].name, by_id[by_id[call.parent].parent].name

    assert above("POST pods") == ("reconcile RayCluster", "scheduling")
    assert above("DELETE rayclusters") == ("reconcile RayService", "drain")
    assert latest_trace(kube, "RayCluster", new) == upgrade
