"""Decides about a cluster's Pods as a whole, such as for Recreate, and then calls `head` and `workers`."""

from collections.abc import Sequence

from ray_api import annotations, labels
from ray_api import conditions as types
from ray_api.queries import target_replicas
from ray_operator.controllers.raycluster import takeover
from ray_operator.controllers.raycluster.model import DecisionContext, PodPlan
from ray_operator.controllers.raycluster.pods import head, removed_groups, rolling_update, workers
from ray_operator.controllers.raycluster.pods.replicas import dry_run_pod
from ray_operator.controllers.raycluster.reasons import ClusterReason
from ray_operator.controllers.raycluster.steps import ClusterStep
from ray_operator.kube.kinds import POD
from ray_operator.kube.views import Pod
from ray_operator.reconcile.plan import Blocker, Create, Delete, Part, Plan, Step, StepKey
from ray_operator.reconcile.undone import changed_pod_labels
from ray_operator.reconcile.wording import listing


def decide_pods(ctx: DecisionContext, *, head_after: Sequence[StepKey], may_add_workers: bool) -> PodPlan:
    """Plans the head and the workers. The steps in `head_after` must succeed before the head is created."""
    if head.restart_is_disabled(ctx.cluster) and not ctx.pods.heads:
        message = f"the head is gone; remove the annotation {annotations.DISABLE_HEAD_RESTART} for a new one"
        return PodPlan(Plan.of(Blocker(ClusterReason.HEAD_RESTART_DISABLED, message)))
    recreates = _uses_recreate(ctx)
    recreation: Part = None
    if recreates and _changed_groups(ctx) and ctx.may_replace_outdated:
        recreation = _recreate(ctx)
        # While the API server refuses the new Pods, the old ones keep running and are still repaired.
        if ClusterStep.RECREATE.key() not in ctx.observed.failing:
            return PodPlan(recreation)
    elif recreates:
        recreation = head.annotate_for_kuberay(ctx)
    after = [ClusterStep.CREATE_TOKEN.key()]
    sound = ctx.observed.validated.sound
    # New workers would join the head that is terminating.
    old_head_remains = recreates and bool(ctx.pods.heads) and ctx.pods.head is None
    return PodPlan.join(
        PodPlan(Plan.of(recreation)),
        head.decide_head(ctx, after=[*after, *head_after]) if sound and sound.builds_head else PodPlan(),
        workers.decide_workers(ctx, after=after, may_create=may_add_workers and not old_head_remains),
        # Last, because the first blocker gives UpToDate its reason.
        PodPlan(Plan.of(rolling_update.outdated_head(ctx))),
    )


def pods_to_replace(ctx: DecisionContext) -> frozenset[str]:
    """Returns the Pods that an update replaces, now or after a wait, such as for a new token."""
    if not ctx.follows_spec:
        return frozenset()
    if _uses_recreate(ctx) and _changed_groups(ctx):
        return frozenset(pod.name for pod in ctx.pods.active)
    rolled = rolling_update.pods_to_roll(ctx) if ctx.outdated.names else ()
    return frozenset(pod.name for pod in (*rolled, *removed_groups.pods_to_delete(ctx)))


def _changed_groups(ctx: DecisionContext) -> list[str]:
    """Returns the groups whose Pods need a restart, but for those that already did at a takeover."""
    outdated = (pod for pod in ctx.pods.active if pod.name in ctx.outdated.need_restart)
    groups = {pod.group or labels.HEAD_GROUP for pod in outdated}
    return sorted(group for group in groups if not takeover.holds_pods(ctx.state, group))


def _uses_recreate(ctx: DecisionContext) -> bool:
    """Whether Recreate applies. It does not while the head may not restart, as it would never return."""
    strategy = ctx.cluster.spec.upgrade_strategy
    return strategy is not None and strategy.type == "Recreate" and not head.restart_is_disabled(ctx.cluster)


def _recreate(ctx: DecisionContext) -> Plan:
    # The outdated Pods are deleted last: if the operator restarts, they show that the work is not finished.
    pods = sorted(ctx.pods.active, key=lambda pod: pod.name in ctx.outdated.need_restart)
    groups = [group for group in ctx.cluster.spec.worker_group_specs if target_replicas(group)]
    replacements = [head.creation(ctx), *(dry_run_pod(ctx, group) for group in groups)]
    why = f"the strategy is Recreate, and the Pods of {listing(_changed_groups(ctx))} have changed"
    return Plan.of(
        delete_all(ClusterStep.RECREATE, pods, why, dry_run_first=replacements),
        Blocker(ClusterReason.RECREATING, f"all Pods are being replaced, since {why}"),
    )


def delete_all(
    step: ClusterStep,
    pods: Sequence[Pod],
    why: str,
    *,
    dry_run_first: Sequence[Create] = (),
    unchanged: bool = False,
) -> Step:
    return Step(
        step.key(),
        "Delete",
        "Pod",
        [Delete(POD, pod, unchanged=unchanged) for pod in pods],
        why=why,
        dry_run_first=dry_run_first,
        check=changed_pod_labels,
        failed_subject="PodCollection",
        replica_failure=types.FAILED_DELETE_ALL_PODS,
    )
