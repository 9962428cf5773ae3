"""Says how far an edit has come, and what it waits for.

A phase comes from what is stored, which is status, the clusters' records and the Pods. So a new leader finds
the very phase that the old one left open.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from ray_api import conditions as types
from ray_api import rayjob
from ray_api.meta import Condition
from ray_api.raycluster import RayCluster, RayClusterStatus
from ray_api.raycronjob import RayCronJobStatus
from ray_api.rayjob import RayJobStatus
from ray_api.rayservice import RayServiceStatus
from ray_operator.controllers.raycluster.reasons import ClusterReason
from ray_operator.controllers.rayservice.reasons import ServiceReason
from ray_operator.controllers.rayservice.upgrade.stage import Stage, stage_of
from ray_operator.kube.pod_health import condition
from ray_operator.kube.times import seconds
from ray_operator.kube.views import Pod
from ray_operator.reconcile.cluster_readiness import is_suspended
from ray_operator.reconcile.conditions import Causes, find, is_true, reason_of
from ray_operator.reconcile.reasons import IN_PROGRESS, Reason
from ray_operator.reconcile.reconciler import HasConditions
from ray_operator.reconcile.transitions import Failure, failures, is_in_effect
from ray_operator.state import stored
from ray_operator.state.stored import ClusterRecord

STALLED_SECONDS = {types.UP_TO_DATE: 1800.0, types.READY: 900.0}
"""An edit counts as failed once this condition has been false for so long. The alerts wait just as long."""

SCHEDULING, STARTING, DEPLOYING = "scheduling", "image pull and start", "Serve deploy"
WARMING, SWITCH, ROLLING_BACK = "warming", "switch", "rolling back"
PROMOTION, WATCH, DRAIN, DELETION = "awaiting promotion", "watch", "drain", "deletion"
SUBMISSION, RUN = "submission", "run"

# Any other reason that stands for progress gives a phase of its own name, in lower case.
_PHASE_OF_REASON: dict[str, str] = {
    ServiceReason.APPLICATION_UNHEALTHY: DEPLOYING,
    ServiceReason.DEPLOYING: DEPLOYING,
    ServiceReason.SERVE_CONFIG_FAILED: DEPLOYING,
    ClusterReason.ROLL_HALTED: "rolling update",
    ClusterReason.ROLLING: "rolling update",
}


class Phase(NamedTuple):
    name: str
    cluster: str = ""
    """The RayCluster that it waits for, unless that is the resource itself."""
    since: float = 0.0
    """A time by which it had certainly begun, or 0. It is used only if nobody saw the phase begin."""


class Progress(NamedTuple):
    phases: Sequence[Phase] = ()
    """What is waited for now. Each is a part of the one before it."""
    done: bool = False
    """The edit is in effect, or its job has ended. A drain may still follow."""
    failure: Failure | None = None
    failed_attempt: Failure | None = None
    """Why the attempt that has just ended failed, if another follows."""


class Related(NamedTuple):
    """What is stored beside a status."""

    annotations: Mapping[str, str]
    clusters: Sequence[RayCluster]
    """Those that the resource owns."""
    pods: Callable[[str], Sequence[Pod]]
    """Returns the Pods of the cluster of that name, or for "" those of the resource itself."""


def progress(status: HasConditions, generation: int, causes: Causes, related: Related) -> Progress:
    """Returns how far the edit that made `generation` has come. `status` must describe that generation."""
    conditions = status.conditions
    failure = next(iter(failures(conditions, causes)), None)
    if isinstance(status, RayJobStatus):
        return _of_job(status, failure, causes, related)
    if reason_of(conditions, types.UP_TO_DATE) == Reason.NOT_ACCEPTED:
        return Progress(failure=failure)
    if status == type(status)():
        return Progress([Phase(SCHEDULING)] if isinstance(status, RayClusterStatus) else ())
    if isinstance(status, RayCronJobStatus) or not find(conditions, types.ACCEPTED):
        # It has no UpToDate, or KubeRay wrote the status.
        return Progress(done=failure is None, failure=failure)
    done = is_in_effect(conditions, generation)
    phase = None
    if isinstance(status, RayServiceStatus):
        state = stored.read(related.annotations, stored.STATE, stored.ServiceState)
        stage = stage_of(status, state, _records(related.clusters))
        phase = _aftermath(status, stage) if done else _of_service(status, stage, related)
    elif isinstance(status, RayClusterStatus) and not done:
        phase = _of_cluster(status, related)
    return Progress([phase] if phase else (), done, failure)


def evicted_cluster(status: HasConditions | None) -> str:
    """Returns the cluster that a RayService is replacing because of its head, or ""."""
    if not isinstance(status, RayServiceStatus):
        return ""
    replacing = reason_of(status.conditions, types.UP_TO_DATE) == ServiceReason.REPLACING_HEAD
    return status.active_service_status.ray_cluster_name if replacing else ""


def waiting_since(conditions: Sequence[Condition]) -> float:
    """Returns when the resource was last up to date and ready, or 0 if it still is."""
    waiting = _waiting(conditions)
    if waiting is None:
        return 0.0
    # An upgrade may have overtaken an edit that never took effect.
    upgrade = find(conditions, types.UPGRADE_IN_PROGRESS)
    began = [waiting, upgrade] if upgrade and upgrade.status == "True" else [waiting]
    return max(seconds(each.last_transition_time) for each in began)


def with_stall(
    found: Progress, conditions: Sequence[Condition], causes: Causes, began: float, now: float
) -> Progress:
    """Adds a failure if the edit that `began` then has been waited for too long."""
    waiting = None if found.done or found.failure else _waiting(conditions)
    if waiting is None:
        return found
    if now - max(began, seconds(waiting.last_transition_time)) < STALLED_SECONDS[waiting.type]:
        return found
    return found._replace(failure=Failure.of(waiting.type, "Stalled", causes.get(waiting.type)))


def _waiting(conditions: Sequence[Condition]) -> Condition | None:
    found = (find(conditions, kind) for kind in (types.UP_TO_DATE, types.READY))
    return next((each for each in found if each and each.status == "False"), None)


def _by_reason(conditions: Sequence[Condition], cluster: str, since: float) -> Phase | None:
    reason = reason_of(conditions, types.UP_TO_DATE)
    name = _PHASE_OF_REASON.get(reason) or (_in_words(reason) if reason in IN_PROGRESS else "")
    return Phase(name, cluster, since) if name else None


def _in_words(reason: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", reason).lower()


def _pods(status: RayClusterStatus | None, cluster: str, related: Related) -> Phase | None:
    """Returns what a cluster's Pods wait for. None if they are ready."""
    ready = find(status.conditions, types.READY) if status else None
    if status and is_suspended(status):
        return Phase(_in_words(Reason.SUSPENDING), cluster, seconds(status.last_update_time))
    if status is None or ready is None:
        return Phase(SCHEDULING, cluster)
    if ready.status == "True":
        return None
    since = seconds(status.last_update_time)
    # A head that no kubelet has reported on has the reason Unknown.
    no_head = reason_of(status.conditions, types.HEAD_POD_READY) in (types.HEAD_POD_NOT_FOUND, types.UNKNOWN)
    placements = (condition(pod, "PodScheduled") for pod in related.pods(cluster))
    no_node = any(each and each.status == "False" for each in placements)
    if no_head or no_node or is_true(status.conditions, types.REPLICA_FAILURE):
        return Phase(SCHEDULING, cluster, seconds(ready.last_transition_time))
    return Phase(STARTING, cluster, since)


def _of_cluster(status: RayClusterStatus, related: Related) -> Phase | None:
    return _by_reason(status.conditions, "", waiting_since(status.conditions)) or _pods(status, "", related)


def _of_service(status: RayServiceStatus, stage: Stage, related: Related) -> Phase | None:
    pending, since = status.pending_service_status, seconds(status.last_update_time)
    name, cluster = pending.ray_cluster_name, pending.ray_cluster_status
    match stage:
        case Stage.CREATING:
            return _pods(cluster, name, related)
        case Stage.DEPLOYING:
            ready = find(cluster.conditions, types.READY) if cluster else None
            return Phase(DEPLOYING, name, seconds(ready.last_transition_time) if ready else 0.0)
        case Stage.WARMING:
            return Phase(WARMING, name, since)
        case Stage.AWAITING_PROMOTION:
            return Phase(PROMOTION, name, since)
        case Stage.SHIFTING:
            return Phase(SWITCH, name, since)
        case Stage.ROLLING_BACK | Stage.RETURNING:
            return Phase(ROLLING_BACK, name, waiting_since(status.conditions))
        case Stage.STEADY | Stage.DRAINING | Stage.WATCHING:
            return _of_edit_in_place(status, related)


def _of_edit_in_place(status: RayServiceStatus, related: Related) -> Phase | None:
    active, since = status.active_service_status, seconds(status.last_update_time)
    name = active.ray_cluster_name
    if phase := _by_reason(status.conditions, name, since):
        return phase
    if is_true(status.conditions, types.UP_TO_DATE):
        return Phase(SWITCH, name, since)  # The serve Service has no endpoint yet.
    return _pods(active.ray_cluster_status, name, related) if name else None


def _aftermath(status: RayServiceStatus, stage: Stage) -> Phase | None:
    """Returns what follows an edit that is in effect."""
    name = {Stage.DRAINING: DRAIN, Stage.WATCHING: WATCH}.get(stage)
    up_to_date = find(status.conditions, types.UP_TO_DATE)
    return Phase(name, since=seconds(up_to_date.last_transition_time)) if name and up_to_date else None


def _records(clusters: Sequence[RayCluster]) -> dict[str, ClusterRecord]:
    return {
        each.metadata.name: record
        for each in clusters
        if not each.metadata.deletion_timestamp
        and (record := stored.read(each.metadata.annotations, stored.CLUSTER_RECORD, ClusterRecord))
    }


def _of_job(status: RayJobStatus, failure: Failure | None, causes: Causes, related: Related) -> Progress:
    """Returns a RayJob's progress by its state, since KubeRay's CRD drops a RayJob's conditions."""
    state, cluster = status.job_deployment_status, status.ray_cluster_name
    if state in (rayjob.FAILED, rayjob.RETRYING):
        cause = Failure.of(types.FAILED, status.reason or rayjob.APP_FAILED, causes.get(types.FAILED))
        if state == rayjob.FAILED:
            return Progress(done=True, failure=cause)
        return Progress([Phase(_in_words(state), cluster)], failure=failure, failed_attempt=cause)
    if state in (rayjob.COMPLETE, rayjob.SUSPENDED):
        return Progress(done=True, failure=failure)
    if state in (rayjob.NEW, rayjob.VALIDATION_FAILED):
        return Progress(failure=failure)
    attempt = Phase(f"attempt {status.failed + 1}", cluster, seconds(status.start_time))
    return Progress([attempt, _of_attempt(status, related)], failure=failure)


def _of_attempt(status: RayJobStatus, related: Related) -> Phase:
    state, cluster, pods = status.job_deployment_status, status.ray_cluster_name, status.ray_cluster_status
    if state == rayjob.SUSPENDING:
        return Phase(_in_words(state), cluster)
    if status.job_status:
        return Phase(RUN, cluster, seconds(status.ray_job_info.start_time) if status.ray_job_info else 0.0)
    if state == rayjob.INITIALIZING and (phase := _pods(pods, cluster, related)):
        return phase
    return Phase(SUBMISSION, cluster, seconds(pods.last_update_time) if pods else 0.0)
