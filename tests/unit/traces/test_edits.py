"""The spans that a sequence of statuses gives, on a virtual clock."""

import types

import msgspec
import pytest

from controller_runtime import store, tracing
from controller_runtime.objects import Request
from controller_runtime.spans import RecordingTracer
from ray_operator.kube.kinds import POD, RAY_CLUSTER, RAY_CRON_JOB, RAY_JOB, RAY_SERVICE
from ray_operator.kube.times import timestamp
from ray_operator.reconcile.plan import Blocker, Stuck
from ray_operator.reconcile.reconciler import StatusUpdate
from ray_operator.reconcile.transitions import new_failures
from ray_operator.state import stored
from ray_operator.traces import tracer
from ray_operator.traces.progress import STALLED_SECONDS
from tests.support.manifests import ray_cluster, ray_cron_job, ray_job, ray_service

CREATED = 1_800_000_000
PULLING = "head: Pod h is starting"
BAD_IMAGE = "head: Pod h cannot run container ray: ErrImagePull"
UNSCHEDULED = "group gpu: 0 of 1 ready; Pod w is not scheduled: SchedulingGated"
GATED_POD = {
    "metadata": {"name": "w"},
    "spec": {"containers": [{"name": "ray"}]},
    "status": {"conditions": [{"type": "PodScheduled", "status": "False"}]},
}
QUOTE = ": swordfish"


class World(RecordingTracer):
    """One resource, the cache, and the exporter. Times count from the resource's creation."""

    def __init__(self, monkeypatch, kind, manifest):
        self.kind, self.exported, self.now = kind, [], 0
        self.stores = {each: store.Store() for each in (RAY_CLUSTER, RAY_SERVICE, RAY_JOB)}
        self.pods = []
        self.manifest = manifest | {"status": {}}
        self.manifest["metadata"] |= {"uid": "u", "namespace": "ns", "generation": 1}
        self.manifest["metadata"]["creationTimestamp"] = timestamp(CREATED)
        self.drops_conditions = False
        monkeypatch.setattr(tracing, "_tracer", self)
        monkeypatch.setattr(tracer, "time", types.SimpleNamespace(time=lambda: CREATED + self.now))
        self.restart()

    def export(self, trace_id, span):
        self.exported.append((trace_id, span))

    def is_sampled(self, trace_id):
        return True

    async def shutdown(self):
        pass

    def informer(self, kind, namespace):
        pods = types.SimpleNamespace(select=lambda index: self.pods)
        return types.SimpleNamespace(store=pods if kind is POD else self.stores[kind])

    def restart(self):
        self.tracer, self.causes = tracer.EditTracer(self), {}

    def edit(self, **metadata):
        self.manifest["metadata"] |= {"generation": self.manifest["metadata"]["generation"] + 1, **metadata}

    def typed(self):
        return msgspec.convert(self.manifest, self.kind.type)

    def reconcile(self, at, conditions=None, **status):
        """Write this status, if there is one. `conditions` maps types to (status, reason, message)."""
        self.now, old = at, self.typed()
        with self.root("reconcile", {}, ()) as recording:
            recording.span.start = CREATED + at
            self.tracer.saw(self.kind, old)
            if conditions is not None:
                self._write(conditions, status)
                new = self.typed().status
                causes = {
                    type_: Blocker(
                        reason,
                        message.removesuffix(QUOTE),
                        stuck=Stuck.FOR_GOOD if message == BAD_IMAGE else Stuck.NO,
                    )
                    for type_, (holds, reason, message) in conditions.items()
                    if not holds
                }
                unscheduled = any(each.message == UNSCHEDULED for each in causes.values())
                self.pods = [msgspec.convert(GATED_POD, POD.type)] if unscheduled else []
                turned_bad = new_failures(old.status.conditions, self.causes, new.conditions, causes)
                self.causes, update = causes, StatusUpdate(old=old.status, new=new, causes=causes)
                self.tracer.reported(self.kind, old, update, turned_bad)
                recording.keep()
                if self.drops_conditions:
                    del self.manifest["status"]["conditions"]
        return recording

    def _write(self, conditions, status):
        generation, now = self.manifest["metadata"]["generation"], timestamp(CREATED + self.now)
        before = {
            (each["type"], each["status"]): each["lastTransitionTime"]
            for each in self.manifest["status"].get("conditions", ())
        }
        listed = [
            {"type": type_, "status": str(holds), "reason": reason, "message": message}
            | {"observedGeneration": generation, "lastTransitionTime": before.get((type_, str(holds)), now)}
            for type_, (holds, reason, message) in ({"Accepted": (True, "Valid", "")} | conditions).items()
        ]
        stamps = {"observedGeneration": generation, "lastUpdateTime": now}
        self.manifest["status"] = {"conditions": listed, **stamps, **status}

    def spans(self):
        """The edits' and phases' spans as (name, start, end, reason of the error or else result)."""
        return [
            (span.name, span.start - CREATED, span.end - CREATED, outcome)
            for _, span in self.exported
            if {"edit.phase", "edit.result"} & span.attributes.keys()
            for outcome in [span.attributes.get("condition.reason") or span.attributes.get("edit.result")]
        ]

    def assert_whole(self, traces=1):
        ids = [(trace_id, span.span_id) for trace_id, span in self.exported]
        assert len(set(ids)) == len(ids)
        parents = [(trace_id, span.parent_id) for trace_id, span in self.exported]
        assert [each for each in parents if each[1] and each not in ids] == []
        assert len({trace_id for trace_id, _ in ids}) == [each[1] for each in parents].count(0) == traces


@pytest.fixture
def cluster(monkeypatch):
    return World(monkeypatch, RAY_CLUSTER, ray_cluster())


@pytest.fixture
def service(monkeypatch):
    return World(monkeypatch, RAY_SERVICE, ray_service())


@pytest.fixture
def job(monkeypatch):
    return World(monkeypatch, RAY_JOB, ray_job())


def waits(message):
    return {"UpToDate": (True, "InEffect", ""), "Ready": (False, "HeadNotReady", message)}


def outdated(reason, message=""):
    return {"UpToDate": (False, reason, message), "Ready": (True, "AllPodsReady", "")}


SETTLED = {"UpToDate": (True, "InEffect", ""), "Ready": (True, "AllPodsReady", "")}
STARTING = [(0, waits(UNSCHEDULED)), (5, waits(PULLING)), (9, None), (20, SETTLED)]


def test_a_new_cluster_is_scheduled_and_then_starts(cluster):
    for step in STARTING:
        cluster.reconcile(*step)
    assert cluster.spans() == [
        ("scheduling", 0, 5, None),
        ("image pull and start", 5, 20, None),
        ("edit RayCluster", 0, 20, "in_effect"),
    ]
    assert [span.name for _, span in cluster.exported].count("reconcile") == 3
    cluster.assert_whole()


@pytest.mark.parametrize("restart_before", range(1, len(STARTING) + 1))
def test_a_restart_at_any_point_leaves_the_same_trace(cluster, restart_before):
    for number, step in enumerate([*STARTING, (30, None)]):
        if number == restart_before:
            cluster.restart()
        cluster.reconcile(*step)
    assert [(name, end) for name, _, end, _ in cluster.spans()] == [
        ("scheduling", 5),
        ("image pull and start", 20),
        ("edit RayCluster", 20),
    ]
    assert [start for _, start, _, _ in cluster.spans()] == pytest.approx([0, 5, 0], abs=1)
    cluster.assert_whole()


@pytest.mark.parametrize("restarts", [False, True])
def test_a_failure_is_exported_at_once_and_a_recovery_joins_its_trace(cluster, restarts):
    cluster.reconcile(0, waits(PULLING))
    cluster.reconcile(4, waits(BAD_IMAGE))
    cluster.reconcile(6, waits(BAD_IMAGE))
    assert cluster.spans()[-2:] == [
        ("image pull and start", 0, 4, "HeadNotReady"),
        ("edit RayCluster", 0, 4, "HeadNotReady"),
    ]
    [marker] = [span for _, span in cluster.exported if span.name == "Ready: HeadNotReady"]
    assert marker.error == f"HeadNotReady: {BAD_IMAGE}"
    cluster.assert_whole()
    if restarts:
        cluster.restart()
        cluster.reconcile(7, waits(BAD_IMAGE))
    cluster.reconcile(50, waits(PULLING))
    cluster.reconcile(60, SETTLED)
    assert cluster.spans()[-3:] == [
        ("image pull and start", 6 if restarts else 4, 50, "HeadNotReady"),
        ("image pull and start", 50, 60, None),
        ("in effect", 60, 60, "in_effect"),
    ]
    cluster.assert_whole()


def test_a_failure_is_put_down_to_the_phase_that_its_status_shows(cluster):
    cluster.reconcile(0, waits(UNSCHEDULED))
    cluster.reconcile(4, waits(BAD_IMAGE))
    assert cluster.spans()[:2] == [("scheduling", 0, 4, None), ("image pull and start", 4, 4, "HeadNotReady")]
    cluster.assert_whole()


def test_a_failure_after_the_edit_is_a_trace_of_its_own(cluster):
    edit = cluster.reconcile(0, SETTLED)
    later = cluster.reconcile(99, waits(BAD_IMAGE))
    assert later.trace_id != edit.trace_id
    assert [(span.name, bool(span.error)) for trace, span in cluster.exported if trace == later.trace_id] == [
        ("reconcile", False),
        ("Ready: HeadNotReady", True),
    ]


@pytest.mark.parametrize("restarts", [False, True])
def test_a_second_edit_ends_the_first_and_a_deletion_the_last(cluster, restarts):
    cluster.reconcile(0, SETTLED)
    cluster.edit()
    cluster.reconcile(10, outdated("Rolling"))
    cluster.edit()
    if restarts:
        cluster.restart()
    cluster.reconcile(15, outdated("AwaitingAutoscaler"))
    cluster.edit(deletionTimestamp=timestamp(CREATED + 20))
    cluster.reconcile(20)
    cluster.now = 25
    cluster.tracer.gone(RAY_CLUSTER, Request("ns", "demo"))
    assert cluster.spans()[-6:] == [
        ("rolling update", 10, 15, None),
        ("edit RayCluster", 10, 15, "superseded"),
        ("awaiting autoscaler", 15, 20, None),
        ("edit RayCluster", 15, 20, "superseded"),
        ("deletion", 20, 25, None),
        ("edit RayCluster", 20, 25, "deleted"),
    ]
    cluster.assert_whole(traces=4)


def test_an_edit_that_only_waits_is_marked_as_stalled_once_without_rays_message(service):
    waiting = outdated("Deploying", "application echo is DEPLOYING" + QUOTE)
    service.reconcile(0, waiting)
    limit = STALLED_SECONDS["UpToDate"]
    service.reconcile(limit - 1)
    assert service.spans() == []
    service.reconcile(limit + 1)
    service.restart()
    service.reconcile(limit + 3)
    end = limit + 1
    assert service.spans() == [("Serve deploy", 0, end, "Stalled"), ("edit RayService", 0, end, "Stalled")]
    assert "application echo is DEPLOYING" in service.exported[-1][1].error
    assert "swordfish" not in str(service.exported)


def test_a_clusters_reconcile_joins_its_owners_edit_even_if_it_comes_first_after_a_restart(service):
    pending = {"pendingServiceStatus": {"rayClusterName": "demo-a"}}
    owners = service.reconcile(0, outdated("Initializing"), **pending)
    service.stores[RAY_SERVICE].put(service.typed())
    service.restart()
    owner = {"apiVersion": "ray.io/v1", "kind": "RayService", "name": "demo", "uid": "u", "controller": True}
    manifest = ray_cluster("demo-a")
    manifest["metadata"] |= {"namespace": "ns", "uid": "c", "generation": 1, "ownerReferences": [owner]}
    with service.root("reconcile", {}, ()) as its:
        service.tracer.saw(RAY_CLUSTER, msgspec.convert(manifest, RAY_CLUSTER.type))
    assert (its.trace_id, its.span.parent_id) == (owners.trace_id, owners.span.parent_id)


def test_warming_and_an_incremental_switch_are_read_from_the_pending_clusters_record(service):
    owner = {"apiVersion": "ray.io/v1", "kind": "RayService", "name": "demo", "uid": "u", "controller": True}
    ready = {"type": "Ready", "status": "True", "reason": "r", "message": "", "lastTransitionTime": ""}
    pending = {
        "rayClusterName": "demo-b",
        "rayClusterStatus": {"conditions": [ready]},
        "applicationStatuses": {"echo": {"status": "DEPLOYING"}},
    }
    steps = [
        ("Upgrading", {}),
        ("Upgrading", {"min_replicas": {"echo/Echo": 3}}),
        ("Upgrading", {"served": True}),
        ("RollingBack", {"served": True}),
    ]
    for at, (reason, record) in enumerate(steps):
        annotations = {stored.CLUSTER_RECORD: stored.write(stored.ClusterRecord(v=1, proxy_port=1, **record))}
        manifest = ray_cluster("demo-b", annotations=annotations)
        manifest["metadata"] |= {"namespace": "ns", "ownerReferences": [owner]}
        service.stores[RAY_CLUSTER].put(msgspec.convert(manifest, RAY_CLUSTER.type))
        step = stored.IncrementalUpgrade(
            active="demo-a", pending="demo-b", rolling_back=reason == "RollingBack"
        )
        state = stored.write(stored.ServiceState(v=1, incremental=step))
        service.manifest["metadata"]["annotations"] = {stored.STATE: state}
        service.reconcile(at, outdated(reason), pendingServiceStatus=pending)
    service.reconcile(9, SETTLED)
    assert service.spans() == [
        ("Serve deploy", 0, 1, None),
        ("warming", 1, 2, None),
        ("switch", 2, 3, None),
        ("rolling back", 3, 9, None),
        ("edit RayService", 0, 9, "in_effect"),
    ]


def test_a_rollback_during_the_watch_is_a_failure_in_the_edits_trace_with_the_counts(service):
    release = stored.Release(cluster="demo-a", config="new", previous_cluster="demo-a", previous_config="old")
    state = stored.write(stored.ServiceState(v=1, release=release))
    service.manifest["metadata"]["annotations"] = {stored.STATE: state}
    service.reconcile(0, outdated("Deploying"))
    service.reconcile(5, SETTLED)
    service.reconcile(25, outdated("ReleaseRolledBack", "echo answered 20 of 21 requests with 5xx"))
    assert service.spans()[1:] == [
        ("edit RayService", 0, 5, "in_effect"),
        ("rolled back", 25, 25, "ReleaseRolledBack"),
        ("watch", 5, 25, "ReleaseRolledBack"),
    ]
    [span] = [span for _, span in service.exported if span.name == "rolled back"]
    assert "20 of 21" in span.attributes["condition.message"]
    service.assert_whole()


def test_what_kuberay_left_running_is_no_edit(service):
    ready = {"type": "Ready", "status": "True", "reason": "r", "message": "", "lastTransitionTime": ""}
    service.manifest["status"] = {"observedGeneration": 1, "conditions": [ready]}
    service.reconcile(500, SETTLED)
    assert service.spans() == []


@pytest.mark.parametrize("drops_conditions", [False, True])
@pytest.mark.parametrize("restarts", [False, True])
def test_each_attempt_of_a_job_has_its_phases_and_its_result(job, drops_conditions, restarts):
    job.drops_conditions = drops_conditions
    ready = {"type": "Ready", "status": "True", "reason": "r", "message": "", "lastTransitionTime": ""}
    failed = {"failed": 1, "reason": "AppFailed", "message": "exit code 3\nits output", "jobStatus": "FAILED"}
    steps = [
        (0, "Initializing", {}),
        (10, "Initializing", {"rayClusterStatus": {"conditions": [ready]}}),
        (12, "Running", {"jobStatus": "RUNNING"}),
        (2000, "Retrying", failed),
        (2010, "Initializing", {"failed": 1}),
        (2020, "Running", {"failed": 1, "jobStatus": "RUNNING"}),
        (2030, "Complete", {"failed": 1}),
    ]
    for at, state, fields in steps:
        if restarts:
            job.restart()
        job.reconcile(at, {"UpToDate": (True, "InEffect", "")}, jobDeploymentStatus=state, **fields)
    assert [(name, end, outcome) for name, _, end, outcome in job.spans()] == [
        ("scheduling", 10, None),
        ("submission", 12, None),
        ("attempt 1", 2000, "AppFailed"),
        ("run", 2000, "AppFailed"),
        ("retrying", 2010, None),
        ("scheduling", 2020, None),
        ("attempt 2", 2030, None),
        ("run", 2030, None),
        ("edit RayJob", 2030, "in_effect"),
    ]
    assert "its output" not in str(job.exported)
    job.assert_whole()


def test_a_cron_jobs_edit_ends_with_its_first_status(monkeypatch):
    cron = World(monkeypatch, RAY_CRON_JOB, ray_cron_job())
    cron.reconcile(0, {"Accepted": (False, "InvalidSpec", "spec.schedule: has 4 fields")})
    cron.edit()
    cron.reconcile(7, {})
    assert cron.spans() == [("edit RayCronJob", 0, 0, "InvalidSpec"), ("edit RayCronJob", 7, 7, "in_effect")]
    cron.assert_whole(traces=2)


@pytest.mark.parametrize("restarts", [False, True])
def test_the_replacement_of_an_evicted_head_is_a_trace_of_its_own(service, restarts):
    old, new = ({"rayClusterName": name} for name in ("old", "new"))
    service.reconcile(0, SETTLED, activeServiceStatus=old)
    service.reconcile(100, outdated("ReplacingHead"), activeServiceStatus=old, pendingServiceStatus=new)
    if restarts:
        service.restart()
    service.reconcile(140, SETTLED, activeServiceStatus=new)
    assert service.spans()[-2:] == [
        ("scheduling", 100, 140, None),
        ("replace head of RayService", 100, 140, "in_effect"),
    ]
    service.assert_whole(traces=2)
