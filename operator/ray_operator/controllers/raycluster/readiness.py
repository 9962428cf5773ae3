"""Computes a RayCluster's Ready and HeadPodReady conditions, with the cause when they are false."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from ray_api import conditions as types
from ray_api import labels
from ray_api.queries import image_ray_version, made_by_service, target_replicas
from ray_api.versions import TOKEN_BY_DEFAULT, at_least
from ray_operator.controllers.raycluster.idle import is_why_suspended
from ray_operator.controllers.raycluster.model import ClusterDecision, Observed
from ray_operator.controllers.raycluster.pods.replicas import HealthCheck
from ray_operator.controllers.raycluster.steps import ClusterStep
from ray_operator.kube.cluster_pods import ClusterPods
from ray_operator.kube.pod_health import (
    condition,
    has_ended,
    is_ready,
    is_stuck,
    ray_status,
    startup_progress,
    why_stuck,
)
from ray_operator.kube.views import Pod
from ray_operator.reconcile.cluster_readiness import how_stuck
from ray_operator.reconcile.conditions import combined, describe, unsupported
from ray_operator.reconcile.executor import StepFailure
from ray_operator.reconcile.plan import Blocker, StepKey, Stuck
from ray_operator.reconcile.wording import count, listing
from ray_operator.resources.pods.auth_mode import mode_in, token_in
from ray_operator.state.stored import AuthMode, CrashBackoff

_CRASHES_TO_STALL = 3


class Readiness(NamedTuple):
    status: bool | None
    reason: str
    message: str = ""


def head_ready(pod: Pod | None) -> Readiness:
    """Returns HeadPodReady, with KubeRay's reasons."""
    if pod is None:
        return Readiness(False, types.HEAD_POD_NOT_FOUND, "There is no head Pod")
    ready = condition(pod, "Ready")
    if ready is None:
        return Readiness(False, types.UNKNOWN)
    status = {"True": True, "False": False}.get(ready.status)
    reason = ready.reason or (types.HEAD_POD_RUNNING_AND_READY if status else types.UNKNOWN)
    if reason == "ContainersNotReady":
        for container in pod.status.container_statuses:
            if (state := container.state.waiting or container.state.terminated) and state.reason:
                return Readiness(status, state.reason, f"{ready.message}; {container.name}: {state.message}")
    return Readiness(status, reason, ready.message)


def why_not_ready(
    observed: Observed, decision: ClusterDecision, pods: ClusterPods, failures: Mapping[StepKey, StepFailure]
) -> Blocker | None:
    """Returns why the cluster is not ready, with a line for the head and for each group that lacks Pods."""
    if observed.cluster.metadata.deletion_timestamp:
        waits = [*(each.message for each in failures.values()), *_cleanup_progress(observed, pods)]
        return Blocker("Deleting", "; ".join(["The cluster is being deleted", *waits]))
    if decision.suspended:
        left = [*pods.terminating, *pods.active]
        waiting = f"; {count(len(left), 'Pod')} must still be deleted: {_describe(left)}" if left else ""
        why = " for being idle, until spec.idleSuspend is false" if is_why_suspended(observed.cluster) else ""
        return Blocker("Suspended", f"The cluster is suspended{why}{waiting}")
    lines: list[Blocker] = []
    heads = [pod.name for pod in pods.heads if not pod.terminating and not has_ended(pod)]
    head_is_ready = pods.head is not None and is_ready(pods.head) and len(heads) == 1
    if len(heads) > 1:
        lines.append(Blocker("", f"head: workers may join any of {listing(heads)}; delete all but one"))
    elif not head_is_ready:
        cause = _cause(
            pods.heads,
            failures.get(ClusterStep.CREATE_HEAD.key()),
            decision.state.failures.get(labels.HEAD_GROUP),
        )
        cause = cause or _why_no_pod(observed, decision)
        lines.append(cause._replace(message=f"head: {cause.message}{_token_advice(observed, decision)}"))
    if observed.validated.usable:
        lines += _groups_not_ready(observed, decision, pods, failures)
    else:
        lines += _workers_not_ready(observed, pods)
    if not lines:
        return None
    if problems := observed.validated.problems:
        reason = types.UNSUPPORTED if unsupported(problems) else types.INVALID_SPEC
        return combined([*lines, Blocker("", describe(problems))])._replace(reason=reason)
    return combined(lines)._replace(reason="WorkersNotReady" if head_is_ready else "HeadNotReady")


def _token_advice(observed: Observed, decision: ClusterDecision) -> str:
    """Returns what to set if the head keeps exiting, and may be a Ray that lacks the token it needs."""
    cluster, head = observed.cluster, decision.pods.head
    ray, tagged = ray_status(head) if head else None, image_ray_version(cluster.spec)
    exited = labels.HEAD_GROUP in decision.state.failures or (
        ray and (ray.state.terminated or ray.last_state.terminated)
    )
    if not head or not exited or (tagged and not at_least(tagged, TOKEN_BY_DEFAULT)):
        return ""
    if token_in(head, cluster.metadata.name) or mode_in(head, cluster.metadata.name) is AuthMode.DISABLED:
        return ""
    return (
        ". It has no token, without which Ray 2.61 and later exit: if its log says so, "
        "set authOptions.mode to token or disabled, set rayVersion, and delete the Pods"
    )


def _cleanup_progress(observed: Observed, pods: ClusterPods) -> list[str]:
    """Returns what the Redis clean-up of a deleted cluster waits for, if it has one."""
    if observed.cleanup_job is None:
        return [f"the head {_describe(pods.heads)}"] if pods.heads else []
    name = observed.cleanup_job.metadata.name
    if own := [pod for pod in observed.pods if pod.node_type == labels.REDIS_CLEANUP]:
        return [f"it waits for the Redis clean-up Job {name}, whose {_describe(own)}"]
    return [f"the Redis clean-up Job {name} has no Pod yet; `kubectl describe job {name}` says why"]


def _groups_not_ready(
    observed: Observed, decision: ClusterDecision, pods: ClusterPods, failures: Mapping[StepKey, StepFailure]
) -> list[Blocker]:
    lines = []
    for group in observed.cluster.spec.worker_group_specs:
        name, desired = group.group_name, target_replicas(group) * group.num_of_hosts
        health = HealthCheck.of(group, belongs_to_service=made_by_service(observed.cluster.metadata))
        group_pods = pods.workers.get(name, ())
        unready = [pod for pod in group_pods if not health.passes(pod)]
        if (ready := len(group_pods) - len(unready)) < desired:
            cause = _cause(
                unready or pods.terminating_workers.get(name, ()),
                _failed_create(failures, name),
                decision.state.failures.get(name),
            )
            cause = cause or _why_no_pod(observed, decision)
            lines.append(cause._replace(message=f"group {name}: {ready} of {desired} ready; {cause.message}"))
    return lines


def _failed_create(failures: Mapping[StepKey, StepFailure], group: str) -> StepFailure | None:
    creates = (each for each in failures.values() if each.key.type is ClusterStep.CREATE_WORKERS)
    return next((each for each in creates if each.key.names[0] == group), None)


def _workers_not_ready(observed: Observed, pods: ClusterPods) -> list[Blocker]:
    """Reports missing workers under an invalid spec, by the last valid total, which status still has."""
    health = HealthCheck(made_by_service(observed.cluster.metadata))
    ready = sum(health.passes(pod) for group_pods in pods.workers.values() for pod in group_pods)
    desired = observed.cluster.status.desired_worker_replicas
    return (
        [Blocker("", f"workers: {ready} of {desired} ready; what is invalid is not repaired")]
        if ready < desired
        else []
    )


def _cause(
    unready: Sequence[Pod], failed_step: StepFailure | None, failure: CrashBackoff | None
) -> Blocker | None:
    parts = [failed_step.message] if failed_step else []
    if unready:
        parts.append(_describe(unready))
    stuck = max(map(how_stuck, unready), default=Stuck.NO)
    if failure:
        parts.append(f"replaced {count(failure.count, 'time')} in a row, last because {failure.cause}")
        stuck = max(stuck, Stuck.FOR_GOOD if failure.count >= _CRASHES_TO_STALL else Stuck.FOR_NOW)
    return Blocker("", "; ".join(parts), stuck=stuck) if parts else None


def _describe(group_pods: Sequence[Pod]) -> str:
    for pod in (*filter(is_stuck, group_pods), *group_pods):
        if problem := why_stuck(pod):
            return f"Pod {pod.name} {problem}"
    return f"Pod {group_pods[0].name} {startup_progress(group_pods[0])}"


def _why_no_pod(observed: Observed, decision: ClusterDecision) -> Blocker:
    if observed.validated.problems:
        return Blocker("", "no Pod is created until the spec is accepted")
    blockers = decision.plan.blockers
    return Blocker("", blockers[0].message if blockers else "a Pod is about to be created")
