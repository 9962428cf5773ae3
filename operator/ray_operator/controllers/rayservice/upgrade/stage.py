"""Names how far a RayService has come with replacing its cluster.

It is derived from what is stored, so the controller, its traces and `plan` agree, also after a restart.
"""

from collections.abc import Mapping
from enum import Enum, auto

from ray_api import conditions as types
from ray_api.rayservice import RayServiceStatus
from ray_operator.reconcile.conditions import is_true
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
    SHIFTING = auto()
    """Traffic moves to it."""
    ROLLING_BACK = auto()
    """Traffic returns to the active cluster."""
    DRAINING = auto()
    """A retired cluster is finishing its requests."""

    @property
    def has_pending(self) -> bool:
        return self not in (Stage.STEADY, Stage.DRAINING)


def stage_of(
    status: RayServiceStatus, state: ServiceState | None, records: Mapping[str, ClusterRecord]
) -> Stage:
    """Returns the stage that a status, the service's stored state and its clusters' records describe."""
    active, pending = status.active_service_status, status.pending_service_status
    if not pending.ray_cluster_name:
        retired = any(each.served and name != active.ray_cluster_name for name, each in records.items())
        return Stage.DRAINING if retired else Stage.STEADY
    step = state.incremental if state else None
    if step and step.rolling_back and step.pending == pending.ray_cluster_name:
        return Stage.ROLLING_BACK
    record = records.get(pending.ray_cluster_name)
    if record and record.served:
        return Stage.SHIFTING
    if not (pending.ray_cluster_status and is_true(pending.ray_cluster_status.conditions, types.READY)):
        return Stage.CREATING
    running = {each.status for each in pending.application_statuses.values()} == {"RUNNING"}
    # Raising `min_replicas` makes an application DEPLOYING again.
    return Stage.WARMING if running or (record and record.min_replicas) else Stage.DEPLOYING
