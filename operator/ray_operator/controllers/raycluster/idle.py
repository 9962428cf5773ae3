"""Idle termination. Ray's autoscaler decides that a cluster is idle, and the operator carries that out."""

from controller_runtime.events import Event
from ray_api.annotations import IDLE_FINALIZER
from ray_api.conditions import CLUSTER_SUSPENDED
from ray_api.problems import Problem
from ray_api.raycluster import RayCluster
from ray_api.validation import idle_termination
from ray_operator.controllers.raycluster import faults
from ray_operator.controllers.raycluster.model import Observed
from ray_operator.reconcile.conditions import is_true


def asks_to_suspend(observed: Observed) -> bool | None:
    """Returns `idleSuspend`. Ray also sets it under options that were refused, and that must cost no Pod."""
    refused = observed.validated.refuses(faults.IDLE, "spec.idleSuspend")
    done = is_true(observed.cluster.status.conditions, CLUSTER_SUSPENDED)
    return None if refused and not done else observed.cluster.spec.idle_suspend


def is_why_suspended(cluster: RayCluster) -> bool:
    return bool(cluster.spec.idle_suspend) and not cluster.spec.suspend


def deletion_event(cluster: RayCluster) -> Event | None:
    if IDLE_FINALIZER not in cluster.metadata.finalizers:
        return None
    note = "Ray deleted the cluster because it was idle, as spec.idleTerminationOptions asks"
    return Event("DeletedIdleRayCluster", "Delete", note)


def serve_warnings(observed: Observed) -> list[Problem]:
    options = observed.cluster.spec.idle_termination_options
    if options is None or not observed.runs_serve:
        return []
    return [idle_termination.serve_warning(options, "runs Serve applications")]
