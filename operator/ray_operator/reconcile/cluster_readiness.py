"""Tells the owner of a RayCluster what that cluster waits for."""

from collections.abc import Iterable

from ray_api import conditions as types
from ray_api import labels
from ray_api.meta import Condition
from ray_api.raycluster import RayCluster, RayClusterStatus
from ray_operator.kube.pod_health import cannot_run, is_stuck, why_stuck
from ray_operator.kube.views import Pod
from ray_operator.reconcile.conditions import find, is_true, reason_of
from ray_operator.reconcile.plan import Blocker, Stuck
from ray_operator.reconcile.reasons import Reason
from ray_operator.state import stored


def is_suspended(status: RayClusterStatus) -> bool:
    """Whether the cluster is suspended, or is losing its Pods to become so."""
    return any(
        is_true(status.conditions, each) for each in (types.CLUSTER_SUSPENDING, types.CLUSTER_SUSPENDED)
    )


def how_stuck(pod: Pod) -> Stuck:
    if cannot_run(pod):
        return Stuck.FOR_GOOD
    return Stuck.FOR_NOW if is_stuck(pod) else Stuck.NO


def passed_on(cluster: RayCluster, condition: Condition) -> Blocker:
    """Returns one of the cluster's false conditions as a blocker, which stalls only if the cluster does."""
    stalled = reason_of(cluster.status.conditions, types.STALLED) == condition.reason
    stuck = Stuck.FOR_NOW if condition.reason == Reason.STEP_FAILED else Stuck.NO
    return Blocker(condition.reason, condition.message, stuck=Stuck.FOR_GOOD if stalled else stuck)


def why_not_ready(cluster: RayCluster, pods: Iterable[Pod]) -> Blocker | None:
    """Returns why the cluster says that it is not accepted or not ready, and whether waiting will help."""
    conditions = cluster.status.conditions
    found = (find(conditions, kind) for kind in (types.ACCEPTED, types.READY))
    bad = next((each for each in found if each and each.status == "False"), None)
    if bad is None:
        return Blocker("Suspended", "The cluster is suspended") if is_suspended(cluster.status) else None
    if bad.type == types.ACCEPTED or bad.reason in ("Deleting", "Suspended"):
        return Blocker(bad.reason, bad.message)
    reported = Stuck.FOR_GOOD if is_true(conditions, types.STALLED) else Stuck.NO
    # The cluster's status may not name this Pod yet.
    if stuck := list(filter(is_stuck, pods)):
        pod = min(stuck, key=lambda each: (not cannot_run(each), each.node_type, each.name))
        role = "head" if pod.node_type == labels.HEAD else f"group {pod.group}"
        message = f"{role}: Pod {pod.name} {why_stuck(pod)}"
        return Blocker(bad.reason, message, stuck=max(reported, how_stuck(pod)))
    state = stored.read(cluster.metadata.annotations, stored.STATE, stored.ClusterState)
    keeps_failing = is_true(conditions, types.REPLICA_FAILURE) or bool(state and state.failures)
    return Blocker(bad.reason, bad.message, stuck=max(reported, Stuck.FOR_NOW if keeps_failing else Stuck.NO))
