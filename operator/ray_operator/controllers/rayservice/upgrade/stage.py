"""Names how far a RayService has come with replacing its cluster.

It is derived from what is stored, so the controller, its traces and `plan` agree, also after a restart.
"""

from collections.abc import Mapping
from enum import Enum, auto

from ray_api import conditions as types
from ray_api.rayservice import RayServiceStatus
from ray_operator.controllers.rayservice.reasons import ServiceReason
from ray_operator.reconcile.conditions import is_true, reason_of
from ray_operator.state.stored import ClusterRecord, ServiceState


class Stage(Enum):
    """In the order of an upgrade. A first deployment takes the same stages, and has nothing to drain."""

    STEADY = auto()
    """There is at most one cluster. It may be taking an edit in place."""
    CREATING = auto()
    """The pending cluster is named, and its Pods are not ready."""
    DEPLOYING = auto()
    """Its Serve applications are not running."""
    WARMING = auto()
    """It is starting the replicas and proxies that the traffic needs."""
    AWAITING_PROMOTION = auto()
    """It is ready, and waits for the user."""
    SHIFTING = auto()
    """Traffic moves to it."""
    ROLLING_BACK = auto()
    """Traffic returns to the active cluster."""
    RETURNING = auto()
    """Traffic returns to a cluster that was retired, and is now the pending one."""
    DRAINING = auto()
    """A retired cluster is finishing its requests. Until it is deleted, the new one is watched for errors."""
    WATCHING = auto()
    """A Serve config that was applied in place is watched for errors."""

    @property
    def has_pending(self) -> bool:
        return self not in (Stage.STEADY, Stage.DRAINING, Stage.WATCHING)


def stage_of(
    status: RayServiceStatus, state: ServiceState | None, records: Mapping[str, ClusterRecord]
) -> Stage:
    """Returns the stage that a status, the service's stored state and its clusters' records describe."""
    active, pending = status.active_service_status, status.pending_service_status
    if not pending.ray_cluster_name:
        retired = any(each.served and name != active.ray_cluster_name for name, each in records.items())
        release = state.release if state else None
        watched = release and release.previous_config and not release.rolled_back
        return Stage.DRAINING if retired else Stage.WATCHING if watched else Stage.STEADY
    step = state.incremental if state else None
    if step and step.rolling_back and step.pending == pending.ray_cluster_name:
        return Stage.ROLLING_BACK
    record = records.get(pending.ray_cluster_name)
    if record and record.served:
        return Stage.RETURNING if record.returns or record.retired_at else Stage.SHIFTING
    if record and reason_of(status.conditions, types.UP_TO_DATE) == ServiceReason.AWAITING_PROMOTION:
        return Stage.AWAITING_PROMOTION
    if not (pending.ray_cluster_status and is_true(pending.ray_cluster_status.conditions, types.READY)):
        return Stage.CREATING
    running = {each.status for each in pending.application_statuses.values()} == {"RUNNING"}
    # Raising `min_replicas` makes an application DEPLOYING again.
    return Stage.WARMING if running or (record and record.min_replicas) else Stage.DEPLOYING
