"""Creates the pending cluster, waits until it can serve, and then lets it take the traffic."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from msgspec.structs import replace

from controller_runtime.events import Event
from ray_operator.controllers.rayservice.clusters.records import create_cluster
from ray_operator.controllers.rayservice.model import ClusterPlan, DecisionContext, ManagedCluster
from ray_operator.controllers.rayservice.reasons import ServiceReason
from ray_operator.controllers.rayservice.spec import DesiredCluster
from ray_operator.controllers.rayservice.traffic import services, switch
from ray_operator.controllers.rayservice.upgrade.roles import shared_storage
from ray_operator.controllers.rayservice.upgrade.timeouts import upgrade_timeout
from ray_operator.reconcile.plan import Blocker, Plan, Step
from ray_operator.reconcile.reasons import Reason
from ray_operator.state.stored import ClusterRecord, TimedOutUpgrade

# Waiting does not fix these, so status shows them as the reason, and not Upgrading or Initializing.
_NEEDS_THE_USER = (
    ServiceReason.SERVE_CONFIG_FAILED,
    ServiceReason.NO_SERVE_PORT,
    ServiceReason.SHARED_STORAGE,
    Reason.SUSPENDING,
)


@dataclass(frozen=True, slots=True, kw_only=True)
class PendingPlan:
    """The defaults stand for a service with no pending cluster."""

    plan: Plan = field(default_factory=Plan)
    cluster_plan: ClusterPlan | None = None
    """For a pending cluster that exists."""
    blocker: Blocker | None = None
    """What the pending cluster waits for."""
    problem: Blocker | None = None
    traffic_target: ManagedCluster | None = None
    """The pending cluster, once the serve Service is to select it."""
    timed_out: TimedOutUpgrade | None = None
    """Set in the reconcile in which the upgrade times out."""


def decide_pending(
    ctx: DecisionContext,
    name: str,
    synced: ClusterPlan | None,
    active: ManagedCluster | None,
    records: Mapping[str, ClusterRecord],
) -> PendingPlan:
    """`synced` is what `sync_cluster` decided about the pending cluster, or None if that does not exist."""
    if not name or ctx.desired is None:
        return PendingPlan(cluster_plan=synced)
    creation, record = None, synced.record if synced else None
    if synced and record:
        problem = synced.problem or _why_not_ready(ctx, ctx.clusters[name], record, active)
    else:
        creation, problem = _create(ctx, ctx.desired, name, records)
    blocker = _blocker(name, problem, upgrading=active is not None)
    # Giving up would leave no cluster that runs, if the active one is suspended.
    timeout = upgrade_timeout(ctx.observed, name) if active and not active.cluster.spec.suspend else None
    plan = Plan.of(creation, timeout.plan if timeout else None)
    if timeout and timeout.expired:
        note = f"Gave up the upgrade to RayCluster {name}; the UpToDate condition says why"
        return PendingPlan(
            plan=Plan.of(plan, Event("UpgradeTimedOut", "Reconcile", note, warning=True)),
            cluster_plan=synced,
            blocker=blocker,
            problem=problem,
            timed_out=TimedOutUpgrade(spec_digest=ctx.observed.validated.digest, cause=blocker.text),
        )
    if problem or not synced or not record:
        return PendingPlan(plan=plan, cluster_plan=synced, blocker=blocker, problem=problem)
    # `served` is stored one reconcile before the switch, so a cluster that had traffic is always drained.
    return PendingPlan(
        plan=plan,
        cluster_plan=synced._replace(record=replace(record, served=True)),
        blocker=blocker,
        traffic_target=ctx.clusters[name] if record.served else None,
    )


def _blocker(name: str, problem: Blocker | None, *, upgrading: bool) -> Blocker:
    waiting = ServiceReason.UPGRADING if upgrading else ServiceReason.INITIALIZING
    if problem is None:
        return Blocker(waiting, f"RayCluster {name} is about to get the traffic")
    reason = problem.reason if problem.reason in _NEEDS_THE_USER else waiting
    return problem._replace(reason=reason).about(f"RayCluster {name}")


def _waiting(message: str) -> Blocker:
    return Blocker(ServiceReason.UPGRADING, message)


def _why_not_ready(
    ctx: DecisionContext, pending: ManagedCluster, record: ClusterRecord, active: ManagedCluster | None
) -> Blocker | None:
    if services.desired_serve_service(ctx, pending) is None:
        return services.NO_SERVE_PORT
    if active and (mismatch := switch.port_mismatch(ctx, pending, record)):
        return mismatch
    details = pending.serve.details
    why = (
        switch.why_not_ready_for_traffic(ctx, pending, details, active)
        if details
        else "Ray has not answered yet"
    )
    return _waiting(why) if why else None


def _create(
    ctx: DecisionContext, desired: DesiredCluster, name: str, records: Mapping[str, ClusterRecord]
) -> tuple[Step | None, Blocker]:
    """Returns the step that creates the pending cluster, unless that must wait, and what to report."""
    observed = ctx.observed
    if name in observed.clusters:
        return None, _waiting("it is being deleted, and will be created again")
    if other := next((each.name for each in observed.clusters.values() if shared_storage(ctx, each)), None):
        message = f"it waits for RayCluster {other} to be deleted, which keeps its state in the same place"
        return None, Blocker(ServiceReason.SHARED_STORAGE, message)
    # An earlier pending cluster may be using the very resources that this one needs.
    never_served = {each for each, record in records.items() if not record.served}
    if dropped := never_served - {services.selected_cluster(observed.service, observed.services)}:
        return None, _waiting(f"it waits for RayCluster {min(dropped)} to be deleted")
    in_status = name == observed.service.status.pending_service_status.ray_cluster_name
    return create_cluster(observed.service, desired, name) if in_status else None, _waiting(
        "it is being created"
    )
