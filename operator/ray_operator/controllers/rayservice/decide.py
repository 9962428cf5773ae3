"""Decides what to do about one RayService. It is pure: the driver acts on the result.

An upgrade takes these steps, each in a reconcile of its own: name the pending cluster in status, create it,
send it the Serve config, record that it may have traffic, point the serve Service at it, make it the active
cluster in status, mark the old cluster as retired, and delete that. The operator saves its progress after
each step, so it can continue after a restart. Under the incremental strategy, `incremental` takes the place
of the serve Service, and moves the traffic in steps.
"""

import math
from collections.abc import Mapping

from msgspec.structs import replace

from ray_api.annotations import SERVICE_FINALIZER
from ray_operator.controllers.rayservice import teardown
from ray_operator.controllers.rayservice.clusters.records import initial_record, store_records
from ray_operator.controllers.rayservice.drain.decide import retire
from ray_operator.controllers.rayservice.incremental import roles as incremental
from ray_operator.controllers.rayservice.incremental.backends import left_by_kuberay
from ray_operator.controllers.rayservice.incremental.decide import GatewayPlan, decide_gateway
from ray_operator.controllers.rayservice.model import (
    STEADY_POLL_SECONDS,
    ClusterPlan,
    DecisionContext,
    ManagedCluster,
    Observed,
    Phase,
    Roles,
    ServiceDecision,
)
from ray_operator.controllers.rayservice.sync_cluster import sync_cluster
from ray_operator.controllers.rayservice.traffic import switch
from ray_operator.controllers.rayservice.traffic.services import selected_cluster, sync_services
from ray_operator.controllers.rayservice.upgrade import timeouts
from ray_operator.controllers.rayservice.upgrade.new_cluster import PendingPlan, decide_pending
from ray_operator.controllers.rayservice.upgrade.roles import assign_roles
from ray_operator.controllers.rayservice.upgrade.stage import Stage, stage_of
from ray_operator.kube.kinds import RAY_SERVICE
from ray_operator.kube.pod_health import ray_status
from ray_operator.kube.times import seconds, start_of_wait
from ray_operator.reconcile.conditions import unsupported
from ray_operator.reconcile.optional_kinds import RECHECK_SECONDS
from ray_operator.reconcile.ownership import Owner
from ray_operator.reconcile.plan import Blocker, Plan, RequeueAfter
from ray_operator.reconcile.reasons import Reason
from ray_operator.reconcile.takeover import after_edit, is_awaiting_edit, with_applied, written_by_kuberay
from ray_operator.settings import Settings
from ray_operator.state import stored
from ray_operator.state.stored import ClusterRecord, ServiceState, Takeover

# Ray sends no events, so it is polled.
_POLL_WHILE_STEADY, _POLL_WHILE_CHANGING = RequeueAfter(STEADY_POLL_SECONDS), RequeueAfter(2.0)
_POLL_WHILE_STARTING, _STARTING_SECONDS = RequeueAfter(0.5), 30.0
_RECHECK = RequeueAfter(RECHECK_SECONDS)  # A CRD or a permission that is missing may be added.


def decide(observed: Observed, settings: Settings) -> ServiceDecision:
    service = observed.service
    if service.metadata.deletion_timestamp:
        plan, keep_finalizer = teardown.finalize(observed)
        return ServiceDecision(plan=plan, finalizers={SERVICE_FINALIZER: keep_finalizer})
    if observed.undecodable_cluster:
        message = f"{observed.undecodable_cluster}; fix or delete that RayCluster"
        return ServiceDecision(plan=Plan.of(Blocker(Reason.NOT_ACCEPTED, message)))
    supported = not unsupported(observed.validated.problems)
    if supported and (suspension := teardown.suspend(observed)):
        plan, phase = suspension
        cleared = ServiceState(v=1, gateway=observed.gateway is not None and phase is Phase.SUSPENDING)
        return ServiceDecision(plan=plan, state=cleared, finalizers={SERVICE_FINALIZER: True}, phase=phase)
    state = _current_state(observed)
    ctx = DecisionContext(
        observed=observed,
        settings=settings,
        owner=Owner.of(RAY_SERVICE, service, state.takeover),
        clusters={name: each for name, each in observed.clusters.items() if not each.deleted},
        suspends_clusters=state.suspends_clusters and supported,
    )
    records = {
        name: _with_plausible_time(record, each, observed.now)
        for name, each in ctx.clusters.items()
        if (record := each.stored_record() or (initial_record(ctx, each) if supported else None))
    }
    if not supported:
        return _decide_clusters(ctx, records, state, Phase.UNSUPPORTED, Plan.of(_RECHECK))
    timeout = timeouts.initializing_timeout(observed)
    return _decide_clusters(
        ctx, records, state, Phase.TIMED_OUT if timeout.expired else Phase.RUNNING, timeout.plan
    )


def _with_plausible_time(record: ClusterRecord, managed: ManagedCluster, now: float) -> ClusterRecord:
    """Corrects a time of retirement that came from a wrong clock or a backup."""
    if not record.retired_at:
        return record
    created = seconds(managed.cluster.metadata.creation_timestamp)
    return replace(record, retired_at=math.ceil(start_of_wait(record.retired_at, now, created=created)))


def _current_state(observed: Observed) -> ServiceState:
    """Returns the stored state, updated with a new takeover or a new edit."""
    service, digest = observed.service, observed.validated.digest
    state = stored.read(service.metadata.annotations, stored.STATE, ServiceState) or ServiceState(v=1)
    takeover, timed_out, status = state.takeover, state.timed_out_upgrade, service.status
    recorded = takeover and takeover.status_time == status.last_update_time
    if written_by_kuberay(status.conditions, status.observed_generation) and not recorded:
        takeover = Takeover(status_time=status.last_update_time, spec_digest=digest)
    takeover = takeover and after_edit(takeover, digest)
    # KubeRay and release 0.1 ignored the field. What they left running is stopped only by the next edit.
    edited = status.observed_generation != service.metadata.generation and not is_awaiting_edit(takeover)
    return replace(
        state,
        takeover=takeover,
        suspends_clusters=bool(service.spec.ray_cluster_config.suspend)
        and (state.suspends_clusters or edited),
        timed_out_upgrade=timed_out if timed_out and timed_out.spec_digest == digest else None,
    )


def _decide_clusters(
    ctx: DecisionContext,
    records: Mapping[str, ClusterRecord],
    state: ServiceState,
    phase: Phase,
    timeout: Plan,
) -> ServiceDecision:
    """Decides the next step for the active, pending and retired clusters, and for the Services."""
    assignment = _assign_roles(ctx, records, state, phase)
    roles = assignment.roles
    if phase is Phase.RUNNING and (ctx.observed.gateway or state.gateway):
        records = incremental.with_capacities(records, assignment)
    active = ctx.clusters[roles.active] if roles.active in records else None
    in_use = {active.name: _sync_active(ctx, roles, active, records[active.name])} if active else {}
    records = _updated(records, in_use)
    pending = _sync_pending(ctx, assignment, active, records)
    gateway = decide_gateway(ctx, assignment, pending, records, state, phase)
    pending = gateway.pending
    if pending.cluster_plan:
        in_use[roles.pending] = pending.cluster_plan
    traffic, takeover = Plan(), state.takeover
    if phase is Phase.RUNNING and (target := pending.traffic_target or active):
        traffic, takeover = _route_traffic(ctx, target, active, takeover, gateway)
    retired = _retire_others(ctx, roles, records, gateway, timed_out=phase is Phase.TIMED_OUT)
    cluster_plans = in_use | retired
    records = _updated(records, cluster_plans)
    updates = {name: each.update for name, each in in_use.items() if each.update}
    cluster_writes = store_records(ctx, records, updates, active=roles.active)
    plan = Plan.of(
        # The first blocker gives UpToDate its reason, and these two are the most useful.
        roles.blocker,
        pending.blocker,
        timeout,
        # Records are stored before any step that depends on them.
        *cluster_writes.steps,
        *(each.plan for each in in_use.values()),
        pending.plan,
        traffic,
        gateway.plan,
        *(each.plan for each in retired.values()),
    )
    ray_calls = [call for each in cluster_plans.values() for call in each.ray_calls]
    stage = stage_of(ctx.service.status, records)
    poll = _poll(ctx, roles, stage)
    watching = poll == _POLL_WHILE_STEADY and not ray_calls and _is_at_rest(ctx.observed, plan)
    return ServiceDecision(
        plan=plan if watching else Plan.of(plan, poll),
        state=replace(
            state,
            takeover=takeover,
            timed_out_upgrade=pending.timed_out or state.timed_out_upgrade,
            gateway=gateway.remembered,
            incremental=gateway.upgrade or incremental.until_status_follows(ctx, state.incremental),
        ),
        finalizers={} if phase is Phase.UNSUPPORTED else {SERVICE_FINALIZER: True},
        before_status=cluster_writes.first_records,
        phase=phase,
        stage=stage,
        active=roles.active,
        pending=roles.pending,
        records=records,
        routes_traffic=gateway.routes_traffic,
        incremental=gateway.upgrade,
        ray_calls=ray_calls,
        watching=watching,
    )


def _is_at_rest(observed: Observed, plan: Plan) -> bool:
    """Whether it serves from one cluster and waits for nothing, so that time alone changes no decision."""
    if plan.steps or plan.blockers or plan.requeue_after is not None or observed.validated.problems:
        return False
    if len(observed.clusters) != 1 or not observed.endpoints:
        return False
    # A backend that KubeRay made belongs to the cluster, so a change of its endpoints triggers no reconcile.
    [managed] = observed.clusters.values()
    return left_by_kuberay(observed, managed) is None


def _assign_roles(
    ctx: DecisionContext, records: Mapping[str, ClusterRecord], state: ServiceState, phase: Phase
) -> incremental.Assignment:
    if phase is Phase.TIMED_OUT:
        return incremental.Assignment(Roles("", ""))
    if ctx.observed.gateway:
        return incremental.assign_roles(ctx, records, state)
    return incremental.Assignment(assign_roles(ctx, records, state.timed_out_upgrade))


def _updated(
    records: Mapping[str, ClusterRecord], plans: Mapping[str, ClusterPlan]
) -> dict[str, ClusterRecord]:
    """Returns the records as the plans leave them, without those of the clusters that they delete."""
    merged = {**records, **{name: each.record for name, each in plans.items()}}
    return {name: record for name, record in merged.items() if record is not None}


def _sync_active(
    ctx: DecisionContext, roles: Roles, active: ManagedCluster, record: ClusterRecord
) -> ClusterPlan:
    synced = sync_cluster(ctx, roles, active, replace(record, served=True, retired_at=0))
    problem = synced.problem
    if problem is None and synced.record and active.name == roles.target:
        problem = switch.port_mismatch(ctx, active, synced.record)
    blocker = problem and problem.about(f"RayCluster {active.name}")
    return synced._replace(plan=Plan.of(synced.plan, blocker))


def _sync_pending(
    ctx: DecisionContext,
    assignment: incremental.Assignment,
    active: ManagedCluster | None,
    records: Mapping[str, ClusterRecord],
) -> PendingPlan:
    roles, synced = assignment.roles, None
    if roles.pending in records:
        record = replace(records[roles.pending], retired_at=0)
        synced = sync_cluster(ctx, roles, ctx.clusters[roles.pending], record)
    if assignment.upgrade and assignment.upgrade.rolling_back:
        return PendingPlan(cluster_plan=synced)
    return decide_pending(ctx, roles.pending, synced, active, records)


def _route_traffic(
    ctx: DecisionContext,
    target: ManagedCluster,
    active: ManagedCluster | None,
    takeover: Takeover | None,
    gateway: GatewayPlan,
) -> tuple[Plan, Takeover | None]:
    """Returns the plan for the Services, and the takeover record until they match an edited spec."""
    if gateway.routes_traffic:
        routing, desired = switch.route_beside_gateway(ctx, target)
    else:
        routing, desired = switch.route(ctx, target, active)
    if desired is None:
        return routing, takeover
    syncing, status = sync_services(ctx, desired), ctx.service.status
    by_kuberay = written_by_kuberay(status.conditions, status.observed_generation)
    if not syncing.steps and not ctx.owner.awaiting_edit and not by_kuberay:
        takeover = None
    return Plan.of(routing, syncing), with_applied(takeover, {each.title: each.applied for each in desired})


def _retire_others(
    ctx: DecisionContext,
    roles: Roles,
    records: Mapping[str, ClusterRecord],
    gateway: GatewayPlan,
    *,
    timed_out: bool,
) -> dict[str, ClusterPlan]:
    """Retires each cluster that status, the serve Service and the route no longer name."""
    status = ctx.service.status
    in_use = {
        roles.active,
        roles.pending,
        status.active_service_status.ray_cluster_name,
        status.pending_service_status.ray_cluster_name,
        *gateway.routed_clusters,
    }
    if not timed_out:
        in_use.add(selected_cluster(ctx.service, ctx.observed.services))
    # A service that timed out never had an endpoint, so there is nothing to drain.
    return {
        name: retire(ctx, ctx.clusters[name], replace(record, served=False) if timed_out else record)
        for name, record in records.items()
        if name not in in_use
    }


def _poll(ctx: DecisionContext, roles: Roles, stage: Stage) -> RequeueAfter | None:
    if _first_cluster_just_started(ctx, roles):
        return _POLL_WHILE_STARTING
    if stage.has_pending:
        return _POLL_WHILE_CHANGING
    if (active := ctx.clusters.get(roles.active)) is None:
        return None
    details = active.serve.details
    head_is_labelled = active.serve.head_proxy_healthy or ctx.service.spec.exclude_head_pod_from_serve_svc
    return (
        _POLL_WHILE_STEADY if details and details.all_running and head_is_labelled else _POLL_WHILE_CHANGING
    )


def _first_cluster_just_started(ctx: DecisionContext, roles: Roles) -> bool:
    """Whether a service that has no active cluster has a pending one whose Ray has only just started."""
    pending = None if roles.active else ctx.clusters.get(roles.pending)
    head = pending.pods.head if pending and pending.serve.details else None
    ray = ray_status(head) if head else None
    running = ray.state.running if ray else None
    return running is not None and abs(ctx.observed.now - seconds(running.started_at)) < _STARTING_SECONDS
