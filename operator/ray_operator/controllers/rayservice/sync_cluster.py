"""Syncs the active or the pending cluster: its head's serve label, its Serve config and in-place edits."""

from ray_operator.controllers.rayservice.clusters import suspend
from ray_operator.controllers.rayservice.clusters.in_place import update_in_place
from ray_operator.controllers.rayservice.model import ClusterPlan, DecisionContext, ManagedCluster, Roles
from ray_operator.controllers.rayservice.reasons import ServiceReason
from ray_operator.controllers.rayservice.serve import warming
from ray_operator.controllers.rayservice.serve.config import sync_config
from ray_operator.controllers.rayservice.traffic.services import label_head
from ray_operator.reconcile.cluster_readiness import why_not_ready
from ray_operator.reconcile.plan import Blocker, Plan
from ray_operator.reconcile.reasons import Reason
from ray_operator.state.stored import ClusterRecord


def sync_cluster(
    ctx: DecisionContext, roles: Roles, managed: ManagedCluster, record: ClusterRecord
) -> ClusterPlan:
    """Only the cluster that is `roles.target` follows the spec. The other keeps its last good config."""
    desired, is_active = ctx.desired if managed.name == roles.target else None, managed.name == roles.active
    record, holding = warming.end_warming(ctx, roles, managed, record) if is_active else (record, Plan())
    config = sync_config(ctx, managed, suspend.noting_suspension(ctx, managed, record), desired)
    if desired and not is_active:
        config = warming.warm_up(ctx, roles, managed, config)
    plan = Plan.of(label_head(ctx, managed), config.plan, holding)
    suspension = suspend.suspend(ctx, managed, config.record, active=is_active)
    if desired is None:
        return ClusterPlan(plan, config.record, config.ray_calls, suspension)
    update, report = update_in_place(ctx, desired, managed, config.record, active=is_active)
    # Pods start only after the other edits, such as the tolerations that come with an admission.
    update = suspension or update or suspend.resume(ctx, managed, config.record, active=is_active)
    # For a pending cluster, what blocks its config matters more than an in-place edit that is under way.
    if config.problem and not is_active:
        report = Plan(remarks=report.remarks)
    problem = config.problem and _with_cluster_cause(managed, config.problem)
    if suspension or managed.cluster.spec.suspend:
        problem = Blocker(Reason.SUSPENDING, suspend.why_suspended(ctx, config.record))
    return ClusterPlan(Plan.of(plan, report), config.record, config.ray_calls, update, problem)


def _with_cluster_cause(managed: ManagedCluster, problem: Blocker) -> Blocker:
    """Adds what the cluster's Pods wait for, since Serve only says that it waits for them."""
    cause = why_not_ready(managed.cluster, managed.pods.active)
    if cause is None or problem.reason == ServiceReason.SERVE_CONFIG_FAILED:
        return problem
    return problem.adding(cause.message)._replace(stuck=problem.stuck or cause.stuck)
