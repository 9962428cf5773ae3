"""The two timeouts that a user can set: on the first deployment, and on an upgrade."""

from typing import NamedTuple

from controller_runtime.events import Event
from ray_api import annotations
from ray_api import conditions as types
from ray_api.meta import Condition
from ray_api.rayservice import RayService, RayServiceStatus
from ray_operator.controllers.rayservice.model import DecisionContext, Observed, Roles
from ray_operator.controllers.rayservice.reasons import ServiceReason
from ray_operator.controllers.rayservice.spec import duration
from ray_operator.kube.times import seconds, start_of_wait
from ray_operator.reconcile.cluster_readiness import is_suspended
from ray_operator.reconcile.conditions import find, is_true, reason_of
from ray_operator.reconcile.plan import Blocker, Plan, RequeueAfter

INITIALIZING_TIMED_OUT = (
    f"The service had no endpoint within {annotations.INITIALIZING_TIMEOUT}; to try again, set spec.suspend "
    "to true and then to false, or delete it and create it again"
)


class Timeout(NamedTuple):
    expired: bool
    plan: Plan
    """Requeues for the deadline, or reports that it has passed."""


_NOT_COUNTING = Timeout(False, Plan())


def initializing_timeout(observed: Observed) -> Timeout:
    """Checks the first deployment's timeout. Once expired, it stays so until the service is suspended."""
    ready = find(observed.service.status.conditions, types.READY)
    blocker = Blocker(ServiceReason.INITIALIZING_TIMEOUT, INITIALIZING_TIMED_OUT)
    if ready and ready.reason == types.INITIALIZING_TIMEOUT:
        return Timeout(True, Plan.of(blocker))
    if ready is None or observed.endpoints or not _is_initializing(observed.service.status, ready.reason):
        return _NOT_COUNTING
    if observed.service.spec.ray_cluster_config.suspend or was_just_admitted(observed.service):
        return _NOT_COUNTING  # Time in a queue is not time spent starting.
    timeout = _check(observed, annotations.INITIALIZING_TIMEOUT, ready)
    return Timeout(True, Plan.of(blocker)) if timeout.expired else timeout


def was_just_admitted(service: RayService) -> bool:
    """Whether the spec has been edited since status showed its first cluster as suspended."""
    cluster = service.status.pending_service_status.ray_cluster_status
    suspended = cluster is not None and is_suspended(cluster)
    return suspended and service.status.observed_generation != service.metadata.generation


def initializing_timeout_events(old: RayServiceStatus, new: RayServiceStatus) -> list[Event]:
    """Returns the event if `new` is the first status to report the timeout. Only that makes it final."""
    before, after = (reason_of(each.conditions, types.READY) for each in (old, new))
    if after != types.INITIALIZING_TIMEOUT or before == after:
        return []
    return [Event("RayServiceInitializingTimeout", "Reconcile", INITIALIZING_TIMED_OUT, warning=True)]


def _is_initializing(status: RayServiceStatus, ready_reason: str) -> bool:
    """Whether the first cluster is starting. It goes on doing so under an invalid edit."""
    return ready_reason == types.INITIALIZING or (
        ready_reason == types.VALIDATION_FAILED
        and reason_of(status.conditions, types.UPGRADE_IN_PROGRESS) == types.INITIALIZING
        and bool(status.pending_service_status.ray_cluster_name)
    )


def upgrade_timeout(ctx: DecisionContext, roles: Roles) -> Timeout:
    """Checks the upgrade's timeout, which starts again for each new cluster and after a rollback."""
    status, active = ctx.service.status, ctx.clusters.get(roles.active)
    upgrade = find(status.conditions, types.UPGRADE_IN_PROGRESS)
    if (
        upgrade is None
        or upgrade.status != "True"
        or not roles.target == roles.pending == status.pending_service_status.ray_cluster_name
        or is_true(status.conditions, types.ROLLBACK_IN_PROGRESS)
        or active is None
        or active.cluster.spec.suspend  # Giving up would leave no cluster that runs.
    ):
        return _NOT_COUNTING
    return _check(ctx.observed, annotations.UPGRADE_TIMEOUT, upgrade)


def _check(observed: Observed, annotation: str, since: Condition) -> Timeout:
    limit = duration(observed.service, annotation)
    if not limit:
        return _NOT_COUNTING
    created = seconds(observed.service.metadata.creation_timestamp)
    started = start_of_wait(seconds(since.last_transition_time), observed.now, created=created)
    remaining = started + 1 + limit - observed.now  # Timestamps are rounded down to the second.
    return Timeout(remaining <= 0, Plan.of(RequeueAfter(remaining) if remaining > 0 else None))
