"""Tells an eviction or a lost node from a bug, and asks node autoscalers to leave a job's head alone."""

from typing import NamedTuple

from msgspec.structs import replace

from ray_api import labels, rayjob
from ray_api.rayjob import RayJobStatus
from ray_operator.controllers.rayjob.loss import head_crash
from ray_operator.controllers.rayjob.model import Observed
from ray_operator.controllers.rayjob.steps import JobStep
from ray_operator.kube.kinds import POD
from ray_operator.kube.pod_health import condition, has_stopped, ray_status
from ray_operator.kube.views import Pod
from ray_operator.reconcile.plan import Patch, Step
from ray_operator.state import stored

DO_NOT_DISRUPT = {
    "karpenter.sh/do-not-disrupt": "true",
    "cluster-autoscaler.kubernetes.io/safe-to-evict": "false",
}
# A kubelet gives these to a Pod that it ends itself, and before Kubernetes 1.26 no condition.
_KUBELET_REASONS = ("Evicted", "Terminated", "Preempting")
_CLUSTERS_KEPT = 1000


class _Eviction(NamedTuple):
    seen_at: float
    message: str


class Evictions:
    """The latest eviction in each cluster. A deleted node's Pod is gone before a reconcile can see it."""

    def __init__(self) -> None:
        self._latest: dict[tuple[str, str], _Eviction] = {}

    def note(self, pod: Pod, now: float) -> bool:
        """Returns whether the Pod was evicted."""
        if not (message := _eviction(pod)):
            return False
        key = pod.metadata.namespace, pod.metadata.labels.get(labels.CLUSTER, "")
        self._latest.pop(key, None)
        self._latest[key] = _Eviction(now, message)
        if len(self._latest) > _CLUSTERS_KEPT:
            del self._latest[next(iter(self._latest))]
        return True

    def since(self, time: float, namespace: str, cluster: str) -> str:
        found = self._latest.get((namespace, cluster))
        return found.message if found and found.seen_at >= time else ""


def with_disruption(observed: Observed, record: stored.JobState) -> stored.JobState:
    """Notes the first Pod that was evicted or lost. What happens once the job has ended does not count."""
    if record.disruption or observed.job_has_ended:
        return record
    found = (_eviction(pod) or _silent_node(observed, pod) for pod in observed.pods)
    cause = next(filter(None, found), "") or observed.eviction or _missing_head(observed)
    return replace(record, disruption=cause)


def shield_head(observed: Observed, status: RayJobStatus) -> Step | None:
    """Annotates the head while its job runs, and removes what it added afterwards.

    The Pod is patched and its template left alone, so no Pod becomes outdated.
    """
    head = observed.head
    if observed.live_own_cluster is None or head is None or head.terminating:
        return None
    present = head.metadata.annotations
    applied = stored.read(present, stored.APPLIED, stored.Applied)
    added = [key for key in DO_NOT_DISRUPT if applied and key in applied.annotations]
    runs = status.job_status in (rayjob.JOB_PENDING, rayjob.JOB_RUNNING) and not status.end_time
    missing = {key: value for key, value in DO_NOT_DISRUPT.items() if key not in present}
    if runs and missing and not applied:
        changes = {**missing, stored.APPLIED: stored.write(stored.Applied(v=1, annotations=tuple(missing)))}
    elif added and not runs:
        changes = dict.fromkeys([*added, stored.APPLIED])
    else:
        return None
    patch = Patch(POD, head, {"metadata": {"annotations": changes}}, unchanged=False)
    why = "node autoscalers are to leave it alone only while the job runs"
    return Step(JobStep.ANNOTATE_HEAD.key(), "Update", "", [patch], why=why)


def _eviction(pod: Pod) -> str:
    target = condition(pod, "DisruptionTarget")
    # The condition comes before the deletion, which may still fail.
    if target and target.status == "True" and (pod.terminating or has_stopped(pod)):
        return f"Pod {pod.name} was evicted ({target.reason})"
    reason = pod.status.reason
    return f"Pod {pod.name} was evicted ({reason})" if reason in _KUBELET_REASONS else ""


def _silent_node(observed: Observed, pod: Pod) -> str:
    """Ray gives up on a node that has lost power, and fails the job, before Kubernetes misses that node."""
    ray = ray_status(pod)
    seems_well = ray and ray.ready and not ray.last_state.terminated and not pod.terminating
    is_dead = observed.answer and pod.status.pod_ip in observed.answer.dead_addresses
    return f"Pod {pod.name} was lost: its node no longer answers Ray" if seems_well and is_dead else ""


def _missing_head(observed: Observed) -> str:
    cluster, head, uid = observed.live_cluster, observed.head, observed.record.head
    if cluster is None or cluster.spec.suspend or not uid:
        return ""
    is_there = head is not None and head.metadata.uid == uid and not head.terminating
    return "" if is_there or head_crash(observed) else "The head Pod was deleted or lost"
