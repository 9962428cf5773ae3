"""Finds the step that an incremental upgrade has reached, and gives its clusters their capacities."""

from msgspec.structs import replace

from ray_api.rayservice import ClusterServeStatus
from ray_operator.controllers.rayservice.model import DecisionContext, Records, Roles, named_in
from ray_operator.controllers.rayservice.serve import scaling
from ray_operator.controllers.rayservice.traffic.route.route import Route
from ray_operator.controllers.rayservice.upgrade.pacing import is_under_way
from ray_operator.reconcile.takeover import written_by_kuberay
from ray_operator.state.stored import ClusterRecord, IncrementalUpgrade, Warming


def until_status_follows(
    ctx: DecisionContext, stored: IncrementalUpgrade | None
) -> IncrementalUpgrade | None:
    """Keeps a finished upgrade while status names both clusters. After a crash it would otherwise resume."""
    named = named_in(ctx.service.status)
    return stored if stored and stored.finished and (stored.active, stored.pending) == named else None


def with_capacities(records: Records, roles: Roles) -> dict[str, ClusterRecord]:
    """Gives the active and the pending cluster their planned capacities, or none outside an upgrade."""
    upgrade, updated = roles.incremental, dict(records)
    if upgrade is None:
        in_use = records.keys() & roles.both
        return updated | {name: replace(records[name], capacity=None) for name in in_use}
    if pending := records.get(upgrade.pending):
        served = pending.served or upgrade.pending_weight > 0
        updated[upgrade.pending] = replace(pending, capacity=upgrade.pending_capacity, served=served)
    active = records[upgrade.active]
    # Until its first cut it is sent nothing, unless its capacity is KubeRay's and so no part of its config.
    if upgrade.active_capacity < 100 or active.capacity is not None or not active.sent_config:
        updated[upgrade.active] = _with_counts(replace(active, capacity=upgrade.active_capacity), pending)
    return updated


def _with_counts(active: ClusterRecord, pending: ClusterRecord | None) -> ClusterRecord:
    """Gives the active cluster the replica counts that were taken from it, so that it can grow back to them.

    They apply to the deployments that both Serve configs have alike. `serve.warming` removes them at the end.
    """
    if active.warming or not (pending and pending.served and pending.warming and pending.min_replicas):
        return active
    return replace(
        active,
        min_replicas=active.min_replicas | pending.min_replicas,
        warming=Warming(afterwards=active.min_replicas | pending.warming.afterwards),
    )


def current_step(
    ctx: DecisionContext,
    records: Records,
    roles: Roles,
    stored: IncrementalUpgrade | None,
) -> IncrementalUpgrade | None:
    """Returns the step that has been reached, or None unless the traffic of these clusters moves in steps."""
    if not (roles.active and roles.pending):
        return None
    route = Route(ctx)
    routed = route.shares().get(roles.pending, 0) if route.live else None
    status = ctx.service.status
    by_kuberay = written_by_kuberay(status.conditions, status.observed_generation)
    is_stored = stored and (stored.active, stored.pending) == roles.both and not by_kuberay
    upgrade = stored if stored and is_stored else _as_found(ctx, records, roles, routed)
    if not route.is_wanted:
        # After a change of strategy, an upgrade that has moved traffic ends first, at the pace that it had.
        return upgrade if route.live and (routed or is_under_way(upgrade)) else None
    strategy = ctx.service.spec.upgrade_strategy
    if ctx.desired and strategy and (options := strategy.cluster_upgrade_options):
        surge, step, interval = options.max_surge_percent, options.step_size_percent, options.interval_seconds
        return replace(upgrade, surge=surge, step=step, interval=interval)
    return upgrade


def _as_found(ctx: DecisionContext, records: Records, roles: Roles, routed: int | None) -> IncrementalUpgrade:
    """Returns a new upgrade, or the one that KubeRay began. Its status can be a step behind route and Ray."""
    status = ctx.service.status
    active, pending = status.active_service_status, status.pending_service_status

    def capacity(name: str, reported: ClusterServeStatus, default: int) -> int:
        if name not in records:
            return default
        record, details = records[name], ctx.clusters[name].serve.details
        if record.capacity is not None:
            return record.capacity
        if details and details.applications:
            return scaling.capacity_in_force(details, record)
        return _percent(reported.target_capacity, default)

    weight = _percent(pending.traffic_routed_percent, 0) if routed is None else routed
    weight = weight if roles.pending in records else 0
    return IncrementalUpgrade(
        active=roles.active,
        pending=roles.pending,
        active_capacity=max(capacity(roles.active, active, 100), 100 - weight),
        pending_capacity=max(capacity(roles.pending, pending, 0), weight),
        pending_weight=weight,
    )


def _percent(value: int | None, default: int) -> int:
    return default if value is None else min(max(value, 0), 100)
