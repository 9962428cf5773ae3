"""Decides the next step for a RayService that has, or had, a Gateway."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from msgspec import structs

from ray_operator.controllers.rayservice.incremental import progress, routing
from ray_operator.controllers.rayservice.incremental.backends import own_backends
from ray_operator.controllers.rayservice.incremental.health import health_of
from ray_operator.controllers.rayservice.incremental.roles import Assignment, uses_gateway
from ray_operator.controllers.rayservice.incremental.route import live_route, traffic_percentages
from ray_operator.controllers.rayservice.model import DecisionContext, GatewayObjects, Phase
from ray_operator.controllers.rayservice.reasons import ServiceReason
from ray_operator.controllers.rayservice.upgrade.new_cluster import PendingPlan
from ray_operator.reconcile.plan import Blocker, Plan, RequeueAfter
from ray_operator.state.stored import ClusterRecord, IncrementalUpgrade, ServiceState


@dataclass(frozen=True, slots=True, kw_only=True)
class GatewayPlan:
    """The defaults stand for a service that has nothing to do with a Gateway."""

    pending: PendingPlan
    """The decision about the pending cluster, with the upgrade's progress as its blocker."""
    plan: Plan = field(default_factory=Plan)
    upgrade: IncrementalUpgrade | None = None
    routes_traffic: bool = False
    """Requests go through the Gateway, so there is to be no serve Service."""
    remembered: bool = False
    """The value of `ServiceState.gateway`: the strategy is in use, or has left something to undo."""
    routed_clusters: frozenset[str] = frozenset()
    """The clusters that the route sends requests to just now."""


def decide_gateway(
    ctx: DecisionContext,
    assignment: Assignment,
    pending: PendingPlan,
    records: Mapping[str, ClusterRecord],
    state: ServiceState,
    phase: Phase,
) -> GatewayPlan:
    observed, roles, objects = ctx.observed, assignment.roles, ctx.observed.gateway
    if phase is not Phase.RUNNING:
        upgrade = state.incremental if phase is Phase.UNSUPPORTED else None
        return GatewayPlan(pending=pending, remembered=state.gateway, upgrade=upgrade)
    if objects is None:
        return GatewayPlan(pending=pending, remembered=state.gateway and _is_scaled(ctx, assignment))
    shares = traffic_percentages(observed, live_route(observed))
    decided = GatewayPlan(
        pending=pending,
        routes_traffic=True,
        remembered=True,
        routed_clusters=frozenset(name for name, share in shares.items() if share),
    )
    if assignment.upgrade:
        return _decide_upgrade(ctx, objects, assignment.upgrade, decided, records)
    if uses_gateway(ctx):
        routed = routing.sync_routing(ctx, objects, {roles.active: 100} if roles.active else {})
        waiting = Blocker(ServiceReason.UPDATING, "the HTTPRoute is being updated")
        blocker = routed.problem or (None if routed.is_current or not roles.active else waiting)
        plan = Plan.of(routed.plan, None if routed.plan.blockers else blocker, assignment.event)
        return replace(decided, pending=replace(pending, traffic_target=None), plan=plan)
    return replace(
        decided,
        plan=Plan.of(routing.remove_routing(ctx), assignment.event),
        routes_traffic=False,
        remembered=bool(routing.owned_objects(observed) or own_backends(observed))
        or _is_scaled(ctx, assignment),
    )


def _is_scaled(ctx: DecisionContext, assignment: Assignment) -> bool:
    """Whether a cluster that stays still has the capacity of a step in its stored record."""
    clusters = filter(None, map(ctx.clusters.get, assignment.roles[:2]))
    return any((record := each.stored_record()) and record.capacity is not None for each in clusters)


def _decide_upgrade(
    ctx: DecisionContext,
    objects: GatewayObjects,
    before: IncrementalUpgrade,
    decided: GatewayPlan,
    records: Mapping[str, ClusterRecord],
) -> GatewayPlan:
    pending_plan, record = decided.pending, records.get(before.pending)
    active = health_of(ctx, before, before.active, records.get(before.active))
    pending = health_of(ctx, before, before.pending, record)
    if pending_plan.traffic_target is None:
        # The checks that any strategy makes before it moves traffic.
        pending = pending._replace(not_ready=pending.not_ready or "it is about to get traffic")
    active = progress.until_recovered(before, active, pending, ctx.observed.now)
    stored = ctx.clusters[before.pending].stored_record() if record else None
    served = bool(stored and stored.served) or bool(record and before.pending_weight)

    def route_for(upgrade: IncrementalUpgrade) -> tuple[int, routing.Routing]:
        weight = progress.routed_weight(upgrade, active, pending, served=served)
        return weight, routing.sync_routing(
            ctx, objects, {before.active: 100 - weight, before.pending: weight}
        )

    weight, routed = route_for(before)
    is_routed = routed.is_current and weight == before.pending_weight
    situation = progress.Situation(active, pending, served, is_routed, ctx.observed.now)
    step = progress.advance(before, situation, may_step=ctx.desired is not None)
    upgrade = step.upgrade
    if upgrade.pending_weight != before.pending_weight:
        weight, routed = route_for(upgrade)
    blocker = _blocker(step, weight, routed, pending_plan, situation)
    timed_out = pending_plan.timed_out and structs.replace(pending_plan.timed_out, cause=blocker.text)
    return replace(
        decided,
        pending=replace(pending_plan, blocker=blocker, traffic_target=None, timed_out=timed_out),
        plan=Plan.of(routed.plan, _requeue(before, upgrade)),
        upgrade=upgrade,
    )


def _blocker(
    step: progress.Progress,
    weight: int,
    routed: routing.Routing,
    pending: PendingPlan,
    seen: progress.Situation,
) -> Blocker:
    """Says how far the upgrade has got, and what it waits for."""
    upgrade, doing = step.upgrade, step.doing
    reason: str = ServiceReason.ROLLING_BACK if upgrade.rolling_back else ServiceReason.UPGRADING
    own = pending.blocker if pending.traffic_target is None else None
    if step.awaits == upgrade.pending and own:
        reason, doing = own.reason, pending.problem.message if pending.problem else own.message
    elif step.awaits:
        health = seen.active if step.awaits == upgrade.active else seen.pending
        doing = health.not_ready or "its capacity is being raised"
        doing = doing if step.awaits == upgrade.pending else f"it waits for RayCluster {step.awaits}: {doing}"
    if upgrade.failing_since or progress.is_held_back(upgrade, seen.now):
        reason = ServiceReason.CLUSTER_FAILED
    elif routed.problem:
        doing = routed.problem.message
        reason = reason if routed.problem.reason == ServiceReason.UPDATING else routed.problem.reason
    return Blocker(
        reason,
        f"RayCluster {upgrade.pending} has {weight}% of the traffic and a capacity of "
        f"{upgrade.pending_capacity}%; {doing}",
        stuck=bool(own and step.awaits == upgrade.pending and own.stuck),
        quote=own.quote if own and step.awaits == upgrade.pending else "",
    )


def _requeue(before: IncrementalUpgrade, after: IncrementalUpgrade) -> RequeueAfter | None:
    """A step is stored first. The next reconcile sends the new capacity to Ray, or ends the upgrade."""
    changed = (before.active_capacity, before.pending_capacity, before.finished) != (
        after.active_capacity,
        after.pending_capacity,
        after.finished,
    )
    return RequeueAfter(0) if changed else None
