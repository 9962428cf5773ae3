"""Replaces outdated workers a few at a time if the user opted in, and otherwise reports outdated Pods."""

from collections.abc import Sequence

from ray_api import annotations, labels
from ray_api.queries import max_unavailable, ray_container, target_replicas, version_in_tag
from ray_api.raycluster import WorkerGroupSpec
from ray_api.versions import parse_version
from ray_operator.controllers.raycluster import takeover
from ray_operator.controllers.raycluster.model import DecisionContext, PodPlan
from ray_operator.controllers.raycluster.pods import busy
from ray_operator.controllers.raycluster.pods.head import restart_is_disabled
from ray_operator.controllers.raycluster.pods.outdated import built_from, is_from_earlier_spec
from ray_operator.controllers.raycluster.pods.replicas import (
    HealthCheck,
    Replica,
    delete_replicas,
    dry_run_pod,
)
from ray_operator.controllers.raycluster.pods.terminating import still_terminating
from ray_operator.controllers.raycluster.reasons import ClusterReason
from ray_operator.controllers.raycluster.steps import ClusterStep
from ray_operator.kube.pod_health import condition, has_ended, is_ready, startup_progress, why_stuck
from ray_operator.kube.times import seconds
from ray_operator.kube.views import Pod
from ray_operator.reconcile.plan import Blocker, Plan, RequeueAfter, Step, Stuck
from ray_operator.reconcile.reasons import Reason
from ray_operator.reconcile.takeover import awaiting_edit
from ray_operator.reconcile.wording import count, listing

_SCHEDULING_SECONDS = 600.0  # A Deployment's default progress deadline.
_USE_RECREATE = "set spec.upgradeStrategy.type to Recreate"


def is_on(ctx: DecisionContext) -> bool:
    return _is_asked_for(ctx) and ctx.may_replace_outdated


def _is_asked_for(ctx: DecisionContext) -> bool:
    asked = ctx.cluster.metadata.annotations.get(annotations.WORKER_UPDATES) == annotations.ROLLING
    return asked and not ctx.pod_context.belongs_to_service


def is_outdated(ctx: DecisionContext, replica: Replica) -> bool:
    return bool(ctx.outdated.names) and any(pod.name in ctx.outdated.names for pod in replica)


def pods_to_roll(ctx: DecisionContext) -> list[Pod]:
    groups = ctx.cluster.spec.worker_group_specs if _is_asked_for(ctx) else ()
    rolled = (each.group_name for each in groups if not _cannot_join(ctx, each))
    pods = (ctx.pods.workers.get(name, ()) for name in rolled if not takeover.holds_pods(ctx.state, name))
    return [pod for each in pods for pod in each if pod.name in ctx.outdated.names]


def outdated_head(ctx: DecisionContext) -> Blocker | None:
    """Reports an outdated head. A rolling update never replaces it."""
    head = ctx.pods.head
    if head is None or head.name not in ctx.outdated.names:
        return None
    what = f"the head Pod {head.name} is outdated"
    if not ctx.pod_context.autoscaling and any(each.name == "autoscaler" for each in head.spec.containers):
        what += ", and its autoscaler has lost its RBAC permissions"
    if _is_held(ctx, labels.HEAD_GROUP):
        return _held(what)
    remedy = "delete it" if ctx.pod_context.belongs_to_service else f"delete it, or {_USE_RECREATE}"
    if restart_is_disabled(ctx.cluster):
        remedy = f"remove the annotation {annotations.DISABLE_HEAD_RESTART} and then {remedy}"
    return _not_replaced(ctx, what, remedy)


def decide_group(
    ctx: DecisionContext, group: WorkerGroupSpec, replicas: Sequence[Replica], health: HealthCheck
) -> PodPlan:
    name, plan, is_choice = group.group_name, Plan(), False
    if outdated := [replica for replica in replicas if is_outdated(ctx, replica)]:
        step, is_choice = _delete_next(ctx, group, replicas, health) if is_on(ctx) else (None, False)
        plan = _replace_outdated(ctx, group, replicas, outdated, health, step)
    elif name in ctx.state.rolling and _is_asked_for(ctx):
        plan = _await_end(ctx, group, replicas, health)
    goes_on = plan.steps or (plan.blockers and name in ctx.state.rolling)
    return PodPlan(plan, rolling=(name,) if goes_on else (), chooses_workers=is_choice and bool(plan.steps))


def _replace_outdated(
    ctx: DecisionContext,
    group: WorkerGroupSpec,
    replicas: Sequence[Replica],
    outdated: Sequence[Replica],
    health: HealthCheck,
    step: Step | None,
) -> Plan:
    what = f"group {group.group_name} has {count(sum(map(len, outdated)), 'outdated Pod')}"
    if _is_held(ctx, group.group_name):
        return Plan.of(_held(what))
    in_service = ctx.pod_context.belongs_to_service
    if not in_service and not ctx.owner.awaiting_edit and (refusal := _cannot_join(ctx, group)):
        message = f"{what}, which cannot be rolled: {refusal.message}; {_USE_RECREATE}"
        return Plan.of(Blocker(refusal.reason, message))
    if not is_on(ctx):
        opt_in = f"annotate the cluster with {annotations.WORKER_UPDATES}={annotations.ROLLING}"
        return Plan.of(
            _not_replaced(ctx, what, "delete them" if in_service else f"{opt_in}, or {_USE_RECREATE}")
        )
    if ctx.pods.head is None or not is_ready(ctx.pods.head):
        message = f"{what}; the rolling update waits for the head to be ready"
        return Plan.of(Blocker(ClusterReason.ROLL_HALTED, message))
    progress = f"{what}; the rolling update is in progress"
    if len(replicas) > target_replicas(group):
        progress = f"{what}; the rolling update waits while the group has more replicas than it needs"
    waiting = _await_new_pods(ctx, group, what, replicas, health)
    return Plan.of(step, waiting or Blocker(ClusterReason.ROLLING, progress))


def _delete_next(
    ctx: DecisionContext, group: WorkerGroupSpec, replicas: Sequence[Replica], health: HealthCheck
) -> tuple[Step | None, bool]:
    """Returns the deletion of the next outdated replicas, and whether they were chosen among others.

    Those that are down do not count toward the limit, so reverting a bad edit recovers.
    """
    up = [replica for replica in replicas if all(map(health.passes, replica))]
    down = [replica for replica in replicas if not all(map(health.passes, replica))]
    size = target_replicas(group)
    budget = max(max_unavailable(ctx.cluster.metadata.annotations, size) - (size - len(up)), 0)
    if len(replicas) > size:
        budget = 0  # They would not be replaced, and the autoscaler chooses which surplus replicas to delete.
    outdated_up = [replica for replica in up if is_outdated(ctx, replica)]
    outdated_up.sort(key=lambda replica: busy.amount(busy.work_of(ctx.observed.work, replica)))
    due = [replica for replica in down if is_outdated(ctx, replica)] + outdated_up[:budget]
    if not due:
        return None, False
    why = "rolling update"
    if is_choice := 0 < budget < len(outdated_up):
        why += f"; {busy.report(ctx.observed.work, [pod for replica in due for pod in replica])}"
    key = ClusterStep.ROLL_WORKERS.key(group.group_name)
    return delete_replicas(key, due, why, dry_run_first=[dry_run_pod(ctx, group)]), is_choice


def _await_end(
    ctx: DecisionContext, group: WorkerGroupSpec, replicas: Sequence[Replica], health: HealthCheck
) -> Plan:
    """Keeps an update going after its last deletion, until the new Pods are ready and the old are gone."""
    what = f"group {group.group_name} is being updated"
    if waiting := _await_new_pods(ctx, group, what, replicas, health):
        return waiting
    terminating = still_terminating(ctx, group.group_name)
    if old := [pod for pod in terminating if is_from_earlier_spec(ctx, pod)]:
        names = listing([pod.name for pod in old])
        message = f"{what}; the rolling update is waiting for the outdated Pod {names} to terminate"
        return Plan.of(Blocker(ClusterReason.ROLLING, message))
    if len(replicas) < target_replicas(group):
        return Plan.of(Blocker(ClusterReason.ROLLING, f"{what}; the rolling update is waiting for new Pods"))
    return Plan()


def _await_new_pods(
    ctx: DecisionContext, group: WorkerGroupSpec, what: str, replicas: Sequence[Replica], health: HealthCheck
) -> Plan | None:
    current = (pod for each in replicas if not is_outdated(ctx, each) for pod in each)
    awaited = [pod for pod in current if not health.passes(pod)]
    patience = {pod.name: _patience(ctx, pod) for pod in awaited}
    halted, remedy = f"{what}; the rolling update is halted", "fix or revert the template"
    for pod in awaited:
        if patience[pod.name] <= 0 and (problem := why_stuck(pod)):
            message = f"{halted}, since Pod {pod.name} {problem}; {remedy}"
            return Plan.of(Blocker(ClusterReason.ROLL_HALTED, message, stuck=Stuck.FOR_GOOD))
    failure = ctx.state.failures.get(group.group_name)
    if failure and failure.count > 1 and (awaited or len(replicas) < target_replicas(group)):
        message = f"{halted}, since new Pods fail: {failure.cause}; {remedy}"
        return Plan.of(Blocker(ClusterReason.ROLL_HALTED, message, stuck=Stuck.FOR_GOOD))
    if not awaited:
        return None
    pod = awaited[0]
    progress = "has no node yet" if patience[pod.name] > 0 else startup_progress(pod)
    message = f"{what}; the rolling update is waiting for Pod {pod.name}: it {progress}"
    requeues = (RequeueAfter(left) for left in patience.values() if left > 0)
    return Plan.of(Blocker(ClusterReason.ROLLING, message), *requeues)


def _patience(ctx: DecisionContext, pod: Pod) -> float:
    """Returns how much longer it is normal for the Pod to have no node.

    It may need the room of an old Pod, or a node that is still being added.
    """
    scheduled = condition(pod, "PodScheduled")
    if scheduled is None or scheduled.status != "False" or has_ended(pod):
        return 0.0
    old_pods_leave = (seconds(each.metadata.deletion_timestamp) for each in still_terminating(ctx, pod.group))
    # The whole grace period counts even after the old Pod is gone, or its leaving would halt the update.
    drain_ends = seconds(pod.metadata.creation_timestamp) + pod.spec.termination_grace_period_seconds
    since = max([drain_ends, *old_pods_leave])
    return since + _SCHEDULING_SECONDS - ctx.observed.now


def _is_held(ctx: DecisionContext, group: str) -> bool:
    """Whether a takeover keeps the Pods. A RayService's cluster has no strategy that would replace them."""
    return takeover.holds_pods(ctx.state, group) and not ctx.pod_context.belongs_to_service


def _held(what: str) -> Blocker:
    remedy = "delete the Pods, or edit their template or the update strategy"
    return Blocker(Reason.AWAITING_EDIT, f"{what}, as at the takeover; {remedy}")


def _not_replaced(ctx: DecisionContext, what: str, remedy: str) -> Blocker:
    if ctx.owner.awaiting_edit:
        return awaiting_edit(what)
    if not ctx.replacements_can_start:
        remedy = "new Pods could not start yet, since an object that they need is not in place"
    return Blocker(ClusterReason.OUTDATED_PODS, f"{what}; {remedy}")


def _cannot_join(ctx: DecisionContext, group: WorkerGroupSpec) -> Blocker | None:
    """Returns why the running head would refuse the group's new Pods, if it would."""
    head, desired = ctx.pods.head, ctx.observed.validated.template_hashes[group.group_name]
    if head is None:
        return None
    running = built_from(head, ctx.state.baselines) or desired
    declared = (parse_version(running.ray), parse_version(desired.ray))
    images = (head.ray_container.image, ray_container(group.template).get("image") or "")
    tagged = tuple(parse_version(version_in_tag(each, any_publisher=True)) for each in images)
    if any(old and new and old[:3] != new[:3] for old, new in (declared, tagged)):
        return Blocker(ClusterReason.RAY_VERSION_CHANGED, "all nodes must run the same Ray version")
    if running.join != desired.join or ctx.observed.auth.changes:
        return Blocker(
            ClusterReason.OUTDATED_PODS, "the running head has another GCS port, token or TLS setting"
        )
    return None
