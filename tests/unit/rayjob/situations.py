"""Builds what one reconcile of a RayJob sees, and decides about it."""

import msgspec

from ray_api import rayjob
from ray_operator.controllers.rayjob import spec, status
from ray_operator.controllers.rayjob.decide import decide, needs_ray
from ray_operator.controllers.rayjob.disruption import DO_NOT_DISRUPT
from ray_operator.controllers.rayjob.model import Failing, Observed, RayAnswer
from ray_operator.kube import kinds
from ray_operator.kube.times import timestamp
from ray_operator.rayclient.jobs import JobInfo
from ray_operator.reconcile.executor import Outcome
from ray_operator.reconcile.transitions import new_failures
from ray_operator.settings import Settings
from ray_operator.state import stored
from tests.support.manifests import cluster_spec, merged, ray_job

START = 1_800_000_000
NOW = START + 100
CLUSTER, JOB_ID, SESSION = "demo-abcde", "demo-fghij", "session_1"
SHARED = {"clusterSelector": {"ray.io/cluster": CLUSTER}}
NO_JOB = RayAnswer(session=SESSION)
SEEN = {"jobStatus": "RUNNING", "rayJobInfo": {"startTime": timestamp(START + 10)}}
_DEFAULT = object()


def decode(kind, obj):
    return kind.decode(msgspec.json.encode(obj))


def metadata(name, owner="job-uid", **more):
    reference = {
        "apiVersion": "ray.io/v1",
        "kind": "RayJob",
        "name": "demo",
        "uid": owner,
        "controller": True,
    }
    owners = [reference] if owner else []
    return {"name": name, "namespace": "default", "uid": f"{name}-uid", "ownerReferences": owners, **more}


def cluster(*, ready=True, owner="job-uid", conditions=(), meta=None, **fields):
    state = {"state": "ready" if ready else "", "conditions": conditions}
    obj = {
        "metadata": metadata(CLUSTER, owner, **meta or {}),
        "spec": cluster_spec(**fields),
        "status": state,
    }
    return decode(kinds.RAY_CLUSTER, obj)


def pod(name="head", *, sidecar=None, meta=None, **state):
    """A ready head, unless `state` says otherwise. `sidecar` is the state of that container."""
    containers = [{"name": "ray-job-submitter", "state": sidecar}] if sidecar else []
    ready = [{"type": "Ready", "status": "True"}]
    # As if from its template, so that no plan has a step for them.
    usual = {"labels": {"ray.io/node-type": "head"}, "annotations": DO_NOT_DISRUPT}
    obj = {
        "metadata": metadata(name, None, **usual | (meta or {})),
        "spec": {"containers": [{"name": "ray"}]},
        "status": {"phase": "Running", "conditions": ready, "containerStatuses": containers, **state},
    }
    return decode(kinds.POD, obj)


def worker(name, *, meta=None, **state):
    labels = {"ray.io/cluster": CLUSTER, "ray.io/node-type": "worker", "ray.io/group": "small"}
    return pod(name, meta={"labels": labels, **(meta or {})}, **state)


def submitter(end=None, *, owner="job-uid"):
    conditions = [{"type": end, "status": "True", "reason": "BackoffLimitExceeded"}] if end else []
    return decode(
        kinds.SUBMITTER, {"metadata": metadata("demo", owner), "status": {"conditions": conditions}}
    )


def says(job_status, *, started=START + 10, ended=NOW - 1, **fields):
    """Ray's answer about a job that it has."""
    end = ended * 1000 if job_status in rayjob.ENDED_JOB_STATUSES else None
    return RayAnswer(job=JobInfo(status=job_status, start_time=started * 1000, end_time=end, **fields))


def silent(seconds=1):
    return RayAnswer(failing=Failing(NOW - seconds, "connection refused"))


def situation(state, *, status=None, record=_DEFAULT, meta=None, settings=None, seen=None, **fields):
    """Returns a RayJob in that state, with what a healthy one has there.

    `fields` are of its spec, and `seen` of `Observed`. `record` is the stored state or has fields of it, or
    is None for a RayJob that KubeRay left.
    """
    manifest = ray_job(**fields)
    mode, shared = fields.get("submissionMode", "K8sJobMode"), "clusterSelector" in fields
    begun = state not in ("", "Suspended", "ValidationFailed")
    submitted = begun and state != "Initializing"
    usual = {"jobDeploymentStatus": state}
    if begun:
        usual |= {"rayClusterName": CLUSTER, "jobId": JOB_ID, "startTime": timestamp(START)}
    if submitted:
        usual["dashboardURL"] = "head:8265"
    if state in rayjob.FINISHED_STATES:
        usual["endTime"] = timestamp(NOW - 10)
    manifest["status"] = merged(usual, status or {})
    manifest["metadata"] |= {"namespace": "default", "uid": "job-uid", "generation": 1}
    if begun:
        manifest["metadata"]["finalizers"] = ["ray.io/rayjob-finalizer"]
    if isinstance(record, stored.JobState):
        manifest["metadata"].setdefault("annotations", {})[stored.STATE] = stored.write(record) or "{}"
    elif record is not None:
        attempt = "/".join(manifest["status"].get(key, "") for key in ("rayClusterName", "startTime"))
        values = {"attempt": attempt, "mode": mode, "shared": shared}
        values |= {"session": SESSION, "head": "head-uid"} if submitted and state != "Waiting" else {}
        values |= {} if record is _DEFAULT else record
        text = stored.write(stored.JobState(v=1, **values))
        manifest["metadata"].setdefault("annotations", {})[stored.STATE] = text
    manifest["metadata"] |= meta or {}
    job = decode(kinds.RAY_JOB, manifest)
    objects = (
        {"named_cluster": cluster(owner=None if shared else "job-uid"), "pods": [pod()]} if begun else {}
    )
    if submitted and mode == "K8sJobMode":
        objects["named_submitter"] = submitter()
    values = {"now": NOW, **objects, **(seen or {})}
    return Observed(job=job, validated=spec.validate(job, settings or Settings()), **values)


class Result:
    """Decides about a situation. `ray` is Ray's answer, which must be given exactly if it is asked for."""

    def __init__(self, state, ray=None, *, seen=None, settings=None, **fields):
        self.observed = situation(state, seen={"answer": ray, **(seen or {})}, settings=settings, **fields)
        assert needs_ray(self.observed) == (ray is not None)
        self.decision = decide(self.observed, settings or Settings())
        self.status, self.causes = status.compute(self.observed, self.decision, Outcome())
        self.state, self.call, self.record = (
            self.status.job_deployment_status,
            self.decision.call,
            self.decision.state,
        )
        if self.record and (text := stored.write(self.record)):
            assert stored.read({stored.STATE: text}, stored.STATE, stored.JobState) == self.record
        self.outcome = (self.state, self.status.reason)
        self.steps = [step.key.type.name for step in self.decision.plan.steps]
        self.update = status.update(self.observed, self.decision, self.status, self.causes)
        turned_bad = new_failures(self.update.old.conditions, {}, self.status.conditions, self.causes)
        self.may_wait = self.update.may_wait and not turned_bad
        self.warnings = [each.event for each in turned_bad if each.event]
        self.events = [*self.decision.plan.events, *self.update.events]
        self.reasons = [event.reason for event in self.events]
        self.conditions = {each.type: each for each in self.status.conditions}

    def then(self, ray=None, **given):
        """Decides again, once this decision's record and status are stored."""
        unset = dict.fromkeys(("rayClusterName", "jobId", "startTime", "dashboardURL", "endTime"))
        written = unset | msgspec.json.decode(msgspec.json.encode(self.status))
        return Result(
            self.state, ray, status=written, record=self.record or self.observed.annotation, **given
        )

    def written(self, step):
        """Returns the manifest or the patch of a step."""
        [action] = self.decision.plan.steps[self.steps.index(step)].actions
        return action.manifest if hasattr(action, "manifest") else action.patch
