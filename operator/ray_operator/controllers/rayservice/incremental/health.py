"""Says whether a cluster can answer requests, and whether it is ready for more of them."""

from typing import NamedTuple

from ray_api.queries import fault_tolerant
from ray_operator.controllers.rayservice.incremental.backends import has_endpoint
from ray_operator.controllers.rayservice.model import DecisionContext, ManagedCluster
from ray_operator.controllers.rayservice.serve import scaling
from ray_operator.controllers.rayservice.serve.warming import WAIT_SECONDS
from ray_operator.kube.pod_health import ray_is_ready
from ray_operator.rayclient.serve import Application
from ray_operator.state.stored import ClusterRecord, IncrementalUpgrade


class Health(NamedTuple):
    exists: bool = True
    has_endpoint: bool = True
    failure: str | None = None
    """Why requests that it gets would fail."""
    not_ready: str | None = None
    """Why its share of the traffic cannot grow to its capacity yet."""
    has_capacity: bool = True
    """False while its Ray answers, and has another capacity than the one planned."""


_GONE = Health(exists=False, has_endpoint=False, failure="it is gone", not_ready="it does not exist yet")


def health_of(
    ctx: DecisionContext, upgrade: IncrementalUpgrade, name: str, record: ClusterRecord | None
) -> Health:
    managed, is_active = ctx.clusters.get(name), name == upgrade.active
    capacity = upgrade.active_capacity if is_active else upgrade.pending_capacity
    if managed is None or record is None:
        return _GONE
    details, reachable = managed.serve.details, has_endpoint(ctx.observed, managed)
    failure = _failure(managed, ctx.clusters[upgrade.active]) or (
        None if reachable else "it has no ready endpoint"
    )
    failure = failure if capacity else "it has no capacity"
    not_ready: str | None = "Ray does not answer"
    if details:
        # An application may have been down since before the upgrade, which was to mend it.
        stalled = upgrade.rolling_back and 0 < upgrade.routed_at <= ctx.observed.now - WAIT_SECONDS
        down = [key for key, app in details.applications.items() if _why_down(key, app)]
        not_ready = scaling.why_not_warm(
            details, record, capacity, without=down if is_active and stalled else ()
        )
    # A cluster with no saved config cannot be sent another capacity, so nothing waits for that.
    can_be_scaled = details and details.applications and record.last_good_config
    return Health(
        has_endpoint=reachable,
        failure=failure,
        not_ready=not_ready or failure,
        has_capacity=not (details and can_be_scaled)
        or scaling.capacity_in_force(details, record) == capacity,
    )


def _failure(managed: ManagedCluster, active: ManagedCluster) -> str | None:
    """Endpoints do not show all failures: the head's proxy stays ready when every replica is gone."""
    cluster, head, details = managed.cluster, managed.pods.head, managed.serve.details
    if not (head and ray_is_ready(head)) and not fault_tolerant(cluster.spec, cluster.metadata.annotations):
        return "its head is not ready"
    if details is None:
        return None
    if not details.applications:
        return "it runs no application"
    down = {name: _why_down(name, app) for name, app in details.applications.items() if app.deployments}
    if managed is active:
        # Its other applications would overload a new cluster that has only the capacity of a step.
        return next(iter(down.values()), None) if all(down.values()) else None
    # The old cluster could not answer for an application that an edit adds. One that replaces another counts.
    old = active.serve.details.applications if active.serve.details else details.applications
    only_adds = old.keys() <= details.applications.keys()
    starting = {name for name, app in details.applications.items() if app.status == "DEPLOYING"}
    added = starting - old.keys() if old and only_adds else ()
    return next((why for name, why in down.items() if why and name not in added), None)


def _why_down(application: str, app: Application) -> str | None:
    for name, each in app.deployments.items():
        # Its status alone would not do: a config that is sent again turns DEPLOY_FAILED into UPDATING.
        needs_one = each.deployment_config.least or each.status in ("UNHEALTHY", "DEPLOY_FAILED")
        if needs_one and not each.running:
            return f"deployment {application}/{name} has no running replica"
    return None
