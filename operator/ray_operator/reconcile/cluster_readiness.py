"""Tells the owner of a RayCluster what that cluster waits for."""

from collections.abc import Iterable

from ray_api import conditions as types
from ray_api import labels
from ray_api.raycluster import RayCluster
from ray_operator.kube.pod_health import is_stuck, why_stuck
from ray_operator.kube.views import Pod
from ray_operator.reconcile.conditions import find, is_true
from ray_operator.reconcile.plan import Blocker
from ray_operator.state import stored


def why_not_ready(cluster: RayCluster, pods: Iterable[Pod]) -> Blocker | None:
    """Returns why the cluster says that it is not accepted or not ready, and whether waiting will help."""
    conditions = cluster.status.conditions
    found = (find(conditions, kind) for kind in (types.ACCEPTED, types.READY))
    bad = next((each for each in found if each and each.status == "False"), None)
    if bad is None:
        return None
    if bad.type == types.ACCEPTED or bad.reason in ("Deleting", "Suspended"):
        return Blocker(bad.reason, bad.message)
    # The cluster's status may not name this Pod yet.
    if pod := min(filter(is_stuck, pods), key=lambda each: (each.node_type, each.name), default=None):
        role = "head" if pod.node_type == labels.HEAD else f"group {pod.group}"
        return Blocker(bad.reason, f"{role}: Pod {pod.name} {why_stuck(pod)}", stuck=True)
    state = stored.read(cluster.metadata.annotations, stored.STATE, stored.ClusterState)
    keeps_failing = is_true(conditions, types.REPLICA_FAILURE) or bool(state and state.failures)
    return Blocker(bad.reason, bad.message, stuck=keeps_failing)
