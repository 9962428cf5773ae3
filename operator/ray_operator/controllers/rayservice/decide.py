"""Decides what to do about one RayService. It is pure: the driver acts on the result.

An edit that needs a new cluster takes these steps, each stored before the next, so that a restart continues:
name the pending cluster in status, create it, send it the Serve config, record that it may have traffic, move
the traffic, make it the active cluster, and retire the old one. `_run` is one pass through all of that.

The two strategies differ only in the pace, and in what moves the traffic:

- NewCluster gives the pending cluster all traffic at once, with the serve Service's selector (`Selector`).
- NewClusterWithIncrementalUpgrade raises its capacity and its share in steps, and lowers the old cluster's,
  with the weights of an HTTPRoute (`Route`). A rollback is the same steps in the other direction.

Another way to move traffic is another `Traffic` in `traffic/`, chosen where `_run` chooses between these two.
`observe` must then read its objects, `upgrade/roles.py` ask it who has traffic, and `teardown` delete them.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace as updated

from msgspec.structs import replace

from ray_api.annotations import SERVICE_FINALIZER
from ray_api.rayservice import RayServiceStatus
from ray_operator.controllers.rayservice import teardown
from ray_operator.controllers.rayservice.clusters.in_place import retain_claim
from ray_operator.controllers.rayservice.clusters.records import initial_record, write_cluster
from ray_operator.controllers.rayservice.drain.decide import keep_connections, retire
from ray_operator.controllers.rayservice.eviction.decide import while_replacing
from ray_operator.controllers.rayservice.model import (
    STEADY_POLL_SECONDS,
    ClusterPlan,
    DecisionContext,
    ManagedCluster,
    Observed,
    Phase,
    RayCall,
    Records,
    Roles,
    ServiceDecision,
    named_in,
    stored_state,
)
from ray_operator.controllers.rayservice.release.watch import judge, watch
from ray_operator.controllers.rayservice.sync_cluster import sync_clusters
from ray_operator.controllers.rayservice.traffic.route.backends import left_by_kuberay
from ray_operator.controllers.rayservice.traffic.route.route import Route
from ray_operator.controllers.rayservice.traffic.selector import Selector
from ray_operator.controllers.rayservice.traffic.services import sync_head_service
from ray_operator.controllers.rayservice.traffic.way import Move, Traffic
from ray_operator.controllers.rayservice.upgrade import revert, timeouts
from ray_operator.controllers.rayservice.upgrade.advance import advance
from ray_operator.controllers.rayservice.upgrade.health import health_of, no_replicas
from ray_operator.controllers.rayservice.upgrade.promotion import with_promotion
from ray_operator.controllers.rayservice.upgrade.resume import until_status_follows, with_capacities
from ray_operator.controllers.rayservice.upgrade.roles import assign_roles
from ray_operator.controllers.rayservice.upgrade.stage import Stage, stage_of
from ray_operator.kube.kinds import RAY_SERVICE
from ray_operator.kube.pod_health import ray_status
from ray_operator.kube.times import seconds, start_of_wait
from ray_operator.kube.views import Pod
from ray_operator.reconcile.conditions import unsupported
from ray_operator.reconcile.optional_kinds import RECHECK_SECONDS
from ray_operator.reconcile.ownership import Owner
from ray_operator.reconcile.plan import Blocker, Plan, RequeueAfter
from ray_operator.reconcile.reasons import Reason
from ray_operator.reconcile.takeover import after_edit, is_awaiting_edit, with_applied, written_by_kuberay
from ray_operator.settings import Settings
from ray_operator.state.stored import ClusterRecord, ServiceState, Takeover

# Ray sends no events, so it is polled.
_POLL_WHILE_STEADY, _POLL_WHILE_CHANGING = RequeueAfter(STEADY_POLL_SECONDS), RequeueAfter(2.0)
_POLL_WHILE_STARTING = RequeueAfter(0.5)
_FIRST_HEAD_SECONDS, _LAST_REPLICAS_SECONDS = 30.0, 60.0  # For how long after Ray has started in a Pod.
_RECHECK = RequeueAfter(RECHECK_SECONDS)  # A CRD or a permission that is missing may be added.


def decide(observed: Observed, settings: Settings) -> ServiceDecision:
    """Deals with deletion, suspension and a spec that cannot run, and leaves the rest to `_run`."""
    service = observed.service
    if service.metadata.deletion_timestamp:
        return teardown.finalize(observed)
    if observed.undecodable_cluster:
        message = f"{observed.undecodable_cluster}; fix or delete that RayCluster"
        return ServiceDecision(plan=Plan.of(Blocker(Reason.NOT_ACCEPTED, message)))
    supported = not unsupported(observed.validated.problems)
    if supported and (suspension := teardown.suspend(observed)):
        return suspension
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
        return _hold(ctx, records, state)
    timeout = timeouts.initializing_timeout(observed)
    if timeout.expired:
        return _give_up(ctx, records, state, timeout.plan)
    return _run(while_replacing(ctx, records, state.release), records, state, timeout.plan)


def _run(ctx: DecisionContext, records: Records, state: ServiceState, timeout: Plan) -> ServiceDecision:
    """Takes a running service one step further, under either strategy."""
    # Has the last release had too many errors? Then the version before it overrules the spec.
    state = replace(state, release=judge(ctx, records, state.release))
    ctx = revert.with_previous_config(ctx, records, state.release)

    # Which cluster is active and which is pending? This starts an upgrade, turns it back and ends it.
    roles = assign_roles(ctx, records, state)
    records = revert.with_roles(records, roles, state.release)
    selector, route = Selector(ctx), Route(ctx)
    traffic, unused = (route, selector) if route.is_wanted or roles.incremental else (selector, route)

    # Give each of the two its Serve config, at the capacity of the current step, and see how it fares.
    synced = sync_clusters(ctx, roles, with_capacities(records, roles))
    active = health_of(ctx, roles, roles.active, synced, traffic)
    pending = health_of(ctx, roles, roles.pending, synced, traffic)

    # Decide who gets the traffic next, and move it there.
    pending, records = with_promotion(ctx, roles, pending, _records_after(records, synced))
    progress = advance(ctx, roles, active, pending, traffic)
    move = traffic.move(progress.shares)
    serving = ctx.clusters.get(roles.active)
    head = sync_head_service(ctx, serving) if serving else Move()
    busiest = max(progress.shares, key=progress.shares.__getitem__, default=roles.active)
    leaving = unused.leave(ctx.clusters.get(busiest), replaced=move.in_force)

    # Drain and delete each cluster that has neither a role nor traffic, and end the drain of one that has.
    retired = _retire_others(ctx, roles, records, (traffic, unused))
    reopened = {
        name: keep_connections(ctx.clusters[name], records[name]) for name in records.keys() & roles.both
    }

    records = _records_after(records, retired | reopened)
    if progress.pending_may_serve:
        records[roles.pending] = replace(records[roles.pending], served=True)

    # Count the errors of a new version, for the next reconcile to judge.
    watched = watch(ctx, roles, records, state.release)
    state = replace(
        state,
        release=watched.release,
        takeover=_takeover_after(ctx, state.takeover, move, head) if progress.shares else state.takeover,
        timed_out_upgrade=progress.timed_out or state.timed_out_upgrade,
        gateway=traffic is route or route.has_objects,
        incremental=progress.incremental or until_status_follows(ctx, state.incremental),
    )
    # The first blocker gives UpToDate its reason, and these are the most useful.
    reports = Plan.of(
        no_replicas(ctx, roles), roles.blocker, progress.plan, timeout, roles.event, watched.plan
    )
    moving = Plan.of(move.plan, head.plan, leaving, *(each.plan for each in reopened.values()))
    calls = [*watched.ray_calls, *(call for each in reopened.values() for call in each.ray_calls)]
    decision = _decision(ctx, roles, state, records, synced | retired, reports, moving, calls)
    return updated(decision, routes_traffic=traffic is route, incremental=progress.incremental)


def _hold(ctx: DecisionContext, records: Records, state: ServiceState) -> ServiceDecision:
    """Keeps the clusters serving, and the traffic where it is, while the spec is not supported."""
    roles = assign_roles(ctx, records, state)
    plans = sync_clusters(ctx, roles, records) | _retire_others(ctx, roles, records, [Selector(ctx)])
    decision = _decision(ctx, roles, state, _records_after(records, plans), plans, Plan.of(_RECHECK), Plan())
    return updated(decision, finalizers={}, phase=Phase.UNSUPPORTED, incremental=state.incremental)


def _give_up(ctx: DecisionContext, records: Records, state: ServiceState, timeout: Plan) -> ServiceDecision:
    """Deletes the clusters of a first deployment that timed out. They had no endpoint, so none is drained."""
    roles, unserved = Roles("", ""), {name: replace(each, served=False) for name, each in records.items()}
    plans = _retire_others(ctx, roles, unserved, ())
    decision = _decision(ctx, roles, state, _records_after(records, plans), plans, timeout, Plan())
    return updated(decision, phase=Phase.TIMED_OUT)


def _retire_others(
    ctx: DecisionContext, roles: Roles, records: Records, ways: Sequence[Traffic]
) -> dict[str, ClusterPlan]:
    """Retires each cluster that has no role, that status no longer names, and that gets no traffic."""
    in_use = {roles.active, roles.pending, *named_in(ctx.service.status)}
    in_use |= {name for way in ways for name, share in way.shares().items() if share}
    return {name: retire(ctx, ctx.clusters[name], records[name]) for name in records if name not in in_use}


def _records_after(records: Records, plans: Mapping[str, ClusterPlan]) -> dict[str, ClusterRecord]:
    """Returns the records as the plans leave them, without those of the clusters that they delete."""
    merged = {**records, **{name: each.record for name, each in plans.items()}}
    return {name: record for name, record in merged.items() if record is not None}


def _decision(
    ctx: DecisionContext,
    roles: Roles,
    state: ServiceState,
    records: Records,
    clusters: Mapping[str, ClusterPlan],
    reports: Plan,
    traffic: Plan,
    calls: Sequence[RayCall] = (),
) -> ServiceDecision:
    """Puts the plans in their order, with the records before what depends on them, and adds the poll."""
    updates = {name: retain_claim(ctx, name, record) for name, record in records.items()}
    updates |= {name: each.update for name, each in clusters.items() if each.update}
    writes = {
        name: step
        for name, record in records.items()
        if (step := write_cluster(ctx, name, record, updates.get(name), active=name == roles.active))
    }
    plan = Plan.of(reports, *writes.values(), *(each.plan for each in clusters.values()), traffic)
    ray_calls = [*calls, *(call for each in clusters.values() for call in each.ray_calls)]
    stage = stage_of(_naming(ctx.service.status, roles), state, records)
    poll = _poll(ctx, roles, stage)
    watching = poll == _POLL_WHILE_STEADY and not ray_calls and _is_at_rest(ctx.observed, plan)
    return ServiceDecision(
        plan=plan if watching else Plan.of(plan, poll),
        finalizers={SERVICE_FINALIZER: True},
        state=state,
        # A cluster's first record is derived from KubeRay's status.
        before_status=[step.key for name, step in writes.items() if not ctx.stored_record(name)],
        stage=stage,
        active=roles.active,
        pending=roles.pending,
        records=records,
        ray_calls=ray_calls,
        watching=watching,
    )


def _naming(status: RayServiceStatus, roles: Roles) -> RayServiceStatus:
    """Returns the status with the pending cluster that was just decided, which it names only afterwards."""
    pending = replace(status.pending_service_status, ray_cluster_name=roles.pending)
    return replace(status, pending_service_status=pending)


def _with_plausible_time(record: ClusterRecord, managed: ManagedCluster, now: float) -> ClusterRecord:
    """Corrects a time of retirement that came from a wrong clock or a backup."""
    if not record.retired_at:
        return record
    created = seconds(managed.cluster.metadata.creation_timestamp)
    return replace(record, retired_at=math.ceil(start_of_wait(record.retired_at, now, created=created)))


def _current_state(observed: Observed) -> ServiceState:
    """Returns the stored state, updated with a new takeover or a new edit."""
    service, digest = observed.service, observed.validated.digest
    state = stored_state(service)
    takeover, timed_out, status = state.takeover, state.timed_out_upgrade, service.status
    recorded = takeover and takeover.status_time == status.last_update_time
    if written_by_kuberay(status.conditions, status.observed_generation) and not recorded:
        takeover = Takeover(status_time=status.last_update_time, spec_digest=digest)
    takeover = takeover and after_edit(takeover, digest)
    # KubeRay and release 0.1 ignored the field. What they left running is stopped only by an edit of it.
    edited = status.observed_generation != service.metadata.generation and not is_awaiting_edit(takeover)
    asked = bool(service.spec.ray_cluster_config.suspend)
    suspends = asked and (state.suspends_clusters or (edited and not state.ignores_suspend))
    runs = any(not each.cluster.spec.suspend for each in observed.clusters.values())
    return replace(
        state,
        takeover=takeover,
        suspends_clusters=suspends,
        ignores_suspend=asked and runs and not suspends,
        timed_out_upgrade=timed_out if timed_out and timed_out.spec_digest == digest else None,
    )


def _takeover_after(ctx: DecisionContext, takeover: Takeover | None, *moves: Move) -> Takeover | None:
    """Keeps the record of a takeover until the Services and the route match an edited spec."""
    if ctx.desired is None:
        return takeover
    children, status = [each for move in moves for each in move.children], ctx.service.status
    syncing = {step.key for move in moves for step in move.plan.steps} & {each.step_key for each in children}
    by_kuberay = written_by_kuberay(status.conditions, status.observed_generation)
    if syncing or by_kuberay or ctx.owner.awaiting_edit:
        return with_applied(takeover, {each.title: each.applied for each in children})
    return None


def _poll(ctx: DecisionContext, roles: Roles, stage: Stage) -> RequeueAfter | None:
    """Returns when to ask Ray again."""
    if _is_about_to_serve(ctx, roles):
        return _POLL_WHILE_STARTING
    if stage.has_pending or stage is Stage.WATCHING:
        return _POLL_WHILE_CHANGING
    if (active := ctx.clusters.get(roles.active)) is None:
        return None
    details = active.serve.details
    head_is_labelled = active.serve.head_proxy_healthy or ctx.service.spec.exclude_head_pod_from_serve_svc
    settled = details and details.all_running and head_is_labelled
    return _POLL_WHILE_STEADY if settled else _POLL_WHILE_CHANGING


def _is_about_to_serve(ctx: DecisionContext, roles: Roles) -> bool:
    """Whether the pending cluster's last replicas are starting, or the Ray of a first one just has."""
    pending = ctx.clusters.get(roles.pending)
    if pending is None or (details := pending.serve.details) is None:
        return False
    apps = details.applications.values()
    deployments = [each for app in apps for each in app.deployments.values()]
    has_room = details.all_built and all(each.placed >= each.target_num_replicas for each in deployments)
    if has_room and any(app.status == "DEPLOYING" for app in apps):
        return any(_age(ctx, pod) < _LAST_REPLICAS_SECONDS for pod in pending.pods.active)
    head = None if roles.active else pending.pods.head
    return head is not None and _age(ctx, head) < _FIRST_HEAD_SECONDS


def _age(ctx: DecisionContext, pod: Pod) -> float:
    """Returns for how long Ray has run in the Pod. That is infinite if it does not run."""
    running = ray.state.running if (ray := ray_status(pod)) else None
    return abs(ctx.observed.now - seconds(running.started_at)) if running else math.inf


def _is_at_rest(observed: Observed, plan: Plan) -> bool:
    """Whether it serves from one cluster and waits for nothing, so that time alone changes no decision."""
    if plan.steps or plan.blockers or plan.requeue_after is not None or observed.validated.problems:
        return False
    if len(observed.clusters) != 1 or not observed.endpoints:
        return False
    # A backend that KubeRay made belongs to the cluster, so a change of its endpoints triggers no reconcile.
    [managed] = observed.clusters.values()
    return left_by_kuberay(observed, managed) is None
