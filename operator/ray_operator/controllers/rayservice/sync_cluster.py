"""Creates the pending cluster, and syncs it and the active one: head, Serve config and in-place edits."""

from msgspec.structs import replace

from ray_operator.controllers.rayservice.clusters import edits, suspend
from ray_operator.controllers.rayservice.clusters.in_place import update_in_place
from ray_operator.controllers.rayservice.clusters.records import create_cluster
from ray_operator.controllers.rayservice.drain.decide import drain_timeout
from ray_operator.controllers.rayservice.eviction import decide as eviction
from ray_operator.controllers.rayservice.jobs import requests
from ray_operator.controllers.rayservice.model import (
    ClusterPlan,
    DecisionContext,
    ManagedCluster,
    Records,
    Roles,
    RunJob,
)
from ray_operator.controllers.rayservice.reasons import ServiceReason
from ray_operator.controllers.rayservice.serve import updates, warming
from ray_operator.controllers.rayservice.serve.config import sync_config
from ray_operator.controllers.rayservice.spec import DesiredCluster
from ray_operator.controllers.rayservice.traffic.services import label_head, port_mismatch, selected_cluster
from ray_operator.controllers.rayservice.upgrade.roles import shared_storage
from ray_operator.reconcile.cluster_readiness import why_not_ready
from ray_operator.reconcile.plan import Blocker, Plan, RequeueAfter
from ray_operator.reconcile.reasons import Reason
from ray_operator.state.stored import ClusterRecord


def sync_clusters(ctx: DecisionContext, roles: Roles, records: Records) -> dict[str, ClusterPlan]:
    """Returns the plans for the active and the pending cluster, by name."""
    plans = {}
    if record := records.get(roles.active):
        active = ctx.clusters[roles.active]
        fits = ctx.desired and ctx.desired.fits(record)
        why = updates.why_new_cluster(ctx, active.name, record) if fits else None
        outgrown = active.name != roles.target and (record.outgrown or why is not None)
        record = replace(record, served=True, retired_at=0, outgrown=outgrown)
        synced = _sync(ctx, roles, active, eviction.inherited(ctx, record, records))
        problem = synced.problem
        if problem is None and synced.record and active.name == roles.target:
            problem = port_mismatch(ctx, active, synced.record)
        blocker = problem and problem.about(f"RayCluster {active.name}")
        if why:
            message = f"the edit of spec.serveConfigV2 needs a new cluster: {why}; {updates.REMEDY}"
            blocker = Blocker(ServiceReason.UPGRADING, message)
        plans[active.name] = synced._replace(plan=Plan.of(synced.plan, blocker))
    if record := records.get(roles.pending):
        plans[roles.pending] = _sync(ctx, roles, ctx.clusters[roles.pending], replace(record, retired_at=0))
    elif ctx.desired and roles.pending and roles.pending == roles.target:
        plans[roles.pending] = _create(ctx, ctx.desired, roles, records)
    return {name: _with_patient_stops(ctx, roles, name, plan) for name, plan in plans.items()}


def _with_patient_stops(ctx: DecisionContext, roles: Roles, name: str, plan: ClusterPlan) -> ClusterPlan:
    """Has a cluster whose capacity a step may lower let its replicas finish their requests."""
    details = ctx.clusters[name].serve.details if roles.incremental and name in ctx.clusters else None
    if not (details and details.applications):
        return plan
    job = RunJob(name, requests.patient_stops(drain_timeout(ctx.service)))
    return plan._replace(ray_calls=[*plan.ray_calls, job])


def _create(ctx: DecisionContext, desired: DesiredCluster, roles: Roles, records: Records) -> ClusterPlan:
    """Creates the pending cluster once status names it and nothing is in its way."""
    observed, name = ctx.observed, roles.pending
    step, reason, why = None, ServiceReason.UPGRADING, "it is being created"
    never_served = {each for each, record in records.items() if not record.served}
    if name in observed.clusters:
        why = "it is being deleted, and will be created again"
    elif other := next((each.name for each in observed.clusters.values() if shared_storage(ctx, each)), None):
        reason = ServiceReason.SHARED_STORAGE if other == roles.active else reason  # Any other is leaving.
        why = f"it waits for RayCluster {other} to be deleted, which keeps its state in the same place"
    elif dropped := never_served - {roles.active, selected_cluster(ctx.service, observed.services)}:
        # An earlier pending cluster may be using the very resources that this one needs.
        why = f"it waits for RayCluster {min(dropped)} to be deleted"
    elif name == ctx.service.status.pending_service_status.ray_cluster_name:
        step = create_cluster(ctx.service, desired, name)
    event = eviction.started_event(desired.replaces, name) if step and desired.replaces else None
    return ClusterPlan(Plan.of(event, step), None, problem=Blocker(reason, why))


def _sync(ctx: DecisionContext, roles: Roles, managed: ManagedCluster, record: ClusterRecord) -> ClusterPlan:
    """Syncs one cluster. Only `roles.target` follows the spec; the other keeps its last good config."""
    if eviction.lets_head_go(ctx, roles, managed, record):
        return _let_head_go(ctx, managed, record)
    desired, is_active = ctx.desired if managed.name == roles.target else None, managed.name == roles.active
    record, holding = warming.end_warming(ctx, roles, managed, record) if is_active else (record, Plan())
    record = edits.noting_held(ctx, desired, managed.cluster, record) if desired else record
    config = sync_config(ctx, managed, suspend.noting_suspension(ctx, managed, record), desired)
    if desired and not is_active:
        config = warming.warm_up(ctx, roles, config)
    plan = Plan.of(label_head(ctx.service, managed), config.plan, holding)
    suspension = suspend.suspend(ctx, config.record)
    if desired is None:
        return ClusterPlan(plan, config.record, config.ray_calls, suspension)
    update, report = update_in_place(ctx, desired, managed, config.record)
    # Pods start only after the other edits, such as the tolerations that come with an admission.
    update = suspension or update or suspend.resume(ctx, managed, config.record)
    # For a pending cluster, what blocks its config matters more than an in-place edit that is under way.
    if config.problem and not is_active:
        report = Plan(remarks=report.remarks)
    problem = config.problem and _with_cluster_cause(managed, config.problem)
    if suspension or managed.cluster.spec.suspend:
        problem = Blocker(Reason.SUSPENDING, suspend.why_suspended(ctx, config.record))
    return ClusterPlan(Plan.of(plan, report), config.record, config.ray_calls, update, problem)


def _let_head_go(ctx: DecisionContext, managed: ManagedCluster, record: ClusterRecord) -> ClusterPlan:
    """Has a terminating head finish its requests and stop. Any edit waits for the next head."""
    stopping = eviction.is_stopping(ctx, managed)
    reason = Reason.SUSPENDING if stopping else ServiceReason.UPDATING
    problem = Blocker(reason, "its head is terminating, and stops once the requests in flight have ended")
    plan = Plan.of(label_head(ctx.service, managed, leaves=stopping), RequeueAfter(2))
    return ClusterPlan(
        plan, record, [RunJob(managed.name, requests.let_head_go())], suspend.suspend(ctx, record), problem
    )


def _with_cluster_cause(managed: ManagedCluster, problem: Blocker) -> Blocker:
    """Adds what the cluster's Pods wait for, since Serve only says that it waits for them."""
    cause = why_not_ready(managed.cluster, managed.pods.active)
    if cause is None or problem.reason == ServiceReason.SERVE_CONFIG_FAILED:
        return problem
    return problem.caused_by(cause)
