"""Decides what to do about one RayCluster. It is pure: the driver acts on the result."""

import dataclasses
import math
from collections.abc import Sequence

from msgspec.structs import replace

from controller_runtime.objects import is_controlled_by
from ray_api import conditions as types
from ray_api.annotations import IDLE_FINALIZER, REDIS_CLEANUP_FINALIZER
from ray_api.raycluster import RayCluster
from ray_operator.controllers.raycluster import (
    auth_token,
    children,
    desired,
    faults,
    idle,
    redis_cleanup,
    restore,
    takeover,
)
from ray_operator.controllers.raycluster.features.decide import (
    decide_features,
    features_to_store,
    hold_new_pods,
    recheck_unavailable,
)
from ray_operator.controllers.raycluster.model import (
    ClusterDecision,
    DecisionContext,
    Observed,
    OutdatedPods,
    PodPlan,
)
from ray_operator.controllers.raycluster.pods import head, removed_groups
from ray_operator.controllers.raycluster.pods.adopt import adopt_orphans
from ray_operator.controllers.raycluster.pods.decide import decide_pods, delete_all, pods_to_replace
from ray_operator.controllers.raycluster.pods.outdated import find_outdated
from ray_operator.controllers.raycluster.steps import ClusterStep
from ray_operator.kube.cluster_pods import ClusterPods
from ray_operator.kube.kinds import RAY_CLUSTER, SERVICE, SERVICE_ACCOUNT
from ray_operator.kube.overdue import until_next_overdue
from ray_operator.reconcile.children import ChildStep, Desired
from ray_operator.reconcile.conditions import is_true, unsupported
from ray_operator.reconcile.ownership import Owner
from ray_operator.reconcile.plan import Blocker, Plan, RequeueAfter, Step, failed_read
from ray_operator.reconcile.reasons import Reason
from ray_operator.reconcile.takeover import awaiting_edit, is_awaiting_edit, with_applied
from ray_operator.resources import names
from ray_operator.resources.pods.context import PodContext
from ray_operator.resources.pods.fingerprint import fingerprints
from ray_operator.settings import Settings
from ray_operator.state.stored import AuthMode, ClusterState, Takeover


def decide(observed: Observed, settings: Settings) -> ClusterDecision:
    decision = _decide(observed, settings)
    if wait := until_next_overdue(decision.pods.terminating, observed.now):
        return dataclasses.replace(decision, plan=Plan.of(decision.plan, RequeueAfter(wait)))
    return decision


def _decide(observed: Observed, settings: Settings) -> ClusterDecision:
    cluster, validated = observed.cluster, observed.validated
    pods = observed.own_pods
    if cluster.metadata.deletion_timestamp:
        plan, keep_finalizer = redis_cleanup.decide(observed, pods, settings)
        finalizers = {REDIS_CLEANUP_FINALIZER: keep_finalizer, IDLE_FINALIZER: False}
        plan = Plan.of(idle.deletion_event(cluster), plan)
        return ClusterDecision(
            plan=plan, pods=pods, state=takeover.stored_state(cluster), finalizers=finalizers
        )
    state = observed.state
    state = replace(
        state,
        head_name_seed=head.next_name_seed(observed, pods, state.head_name_seed),
        storage=restore.inherited_storage(observed, pods, state.storage),
        # A time in the future, from a leader whose clock was ahead, would hold a back-off until then.
        failures={
            group: replace(each, at=min(each.at, math.ceil(observed.now)))
            for group, each in state.failures.items()
        },
    )
    if unsupported(validated.problems):
        suspended = pods.empty and is_true(cluster.status.conditions, types.CLUSTER_SUSPENDED)
        return ClusterDecision(
            plan=Plan.of(recheck_unavailable(observed)), pods=pods, state=state, suspended=suspended
        )
    suspension = _suspension(observed, pods, state)
    has_started = bool(pods.active) or is_true(cluster.status.conditions, types.PROVISIONED)
    sound = observed.sound_cluster
    if sound is None or (validated.problems and not has_started):
        return ClusterDecision(plan=suspension or Plan(), pods=pods, state=state, suspended=bool(suspension))
    return _sync(_context(observed, sound, state, settings), suspension)


def _suspension(observed: Observed, pods: ClusterPods, state: ClusterState) -> Plan | None:
    """Returns the plan for a cluster that is to have no Pods, and None for any other."""
    conditions = observed.cluster.status.conditions
    given = [
        each for each in (observed.cluster.spec.suspend, idle.asks_to_suspend(observed)) if each is not None
    ]
    asked = any(given) if given else None
    begun, done = is_true(conditions, types.CLUSTER_SUSPENDING), is_true(conditions, types.CLUSTER_SUSPENDED)
    blocker = None
    if asked is None and done and is_awaiting_edit(state.takeover):
        blocker = awaiting_edit("the cluster is suspended although spec.suspend is not set")
    elif not asked and not begun:
        return None
    elif not asked or not pods.empty:
        blocker = Blocker(Reason.SUSPENDING, "a suspension has begun, and ends once every Pod is gone")
    # Pods are deleted only after status says Suspending, so a suspension finishes even if it is reverted.
    if pods.active and (begun or done):
        why = "the cluster is idle" if idle.is_why_suspended(observed.cluster) else "the cluster is suspended"
        return Plan.of(blocker, delete_all(ClusterStep.SUSPEND, pods.active, why))
    return Plan.of(blocker)


def _context(
    observed: Observed, cluster: RayCluster, state: ClusterState, settings: Settings
) -> DecisionContext:
    pods, auth = observed.own_pods, observed.auth
    owner, pod_context = Owner.of(RAY_CLUSTER, cluster, state.takeover), PodContext.of(cluster, settings)
    token_auth = cluster.spec.auth_options if auth.mode is AuthMode.TOKEN else None
    if token_auth and token_auth.mode == "disabled":
        token_auth = None  # The running head still has a token that no `authOptions` asked for.
    pod_context = dataclasses.replace(pod_context, chosen_auth=auth.mode, token_auth=token_auth)
    hashes, bad_name = observed.validated.template_hashes, observed.validated.refuses(faults.SERVICE_NAME)
    keeps_name = owner.awaiting_edit or bad_name
    if keeps_name and (found := _head_service_of_another_name(observed, pod_context.head_service)):
        pod_context = dataclasses.replace(pod_context, head_service=found)
    hashes = restore.template_hashes(pod_context, pods, fingerprints(pod_context) if bad_name else hashes)
    outdated, baselines = find_outdated(pod_context, pods, hashes, state.baselines)
    if not observed.validated.usable:
        baselines = state.baselines | baselines  # Those of the faulty groups are needed again after the fix.
    sizes = removed_groups.assumed_sizes(cluster, pods, state.replica_sizes)
    return DecisionContext(
        observed=observed,
        pods=pods,
        pod_context=pod_context,
        owner=owner,
        state=replace(state, baselines=baselines, auth=auth.record, replica_sizes=sizes),
        outdated=OutdatedPods(outdated.names | auth.outdated, outdated.need_restart | auth.outdated),
    )


def _head_service_of_another_name(observed: Observed, name: str) -> str | None:
    if (SERVICE, name) in observed.children:
        return None
    owned = (
        live
        for (kind, _), live in observed.children.items()
        if kind is SERVICE and is_controlled_by(live, observed.cluster)
    )
    return next((live.metadata.name for live in owned if children.is_head_service(live)), None)


def _sync(ctx: DecisionContext, suspension: Plan | None) -> ClusterDecision:
    rbac = desired.rbac(ctx.pod_context, ctx.pods.head)
    networking, cannot_create = desired.networking(ctx)
    head_service, token = networking[0], auth_token.decide(ctx)
    can_start = token.usable and children.exists(ctx, head_service, ctx.observed.children)
    features = decide_features(ctx, suspended=bool(suspension))
    held = features.pods_wait or bool(features.pods_after or features.held_steps)
    pod_context = dataclasses.replace(ctx.pod_context, scheduling=features.scheduling)
    ctx = dataclasses.replace(ctx, pod_context=pod_context, replacements_can_start=can_start and not held)
    pod_plan = PodPlan()
    if not suspension and not token.blocks_pods:
        pod_plan = decide_pods(
            ctx,
            head_after=[each.step_key for each in rbac if each.kind is SERVICE_ACCOUNT],
            # Through somebody else's Service, workers would join another cluster.
            may_add_workers=not children.has_name_conflict(ctx, head_service),
        )
    services = Plan.of(
        children.sync_all(ctx, networking),
        children.delete_others(ctx, [*rbac, *networking], head_service=head_service),
        *cannot_create,
    )
    if any(each.reason == Reason.UNPUBLISHING for each in (*services.blockers, *features.plan.blockers)):
        # The next head has no token, and could still be reached from outside.
        features = dataclasses.replace(
            features, held_steps=[*features.held_steps, ClusterStep.CREATE_HEAD.key()]
        )
    # Pods come before Services: they are the slow part of a start, and need the Service only later.
    plan = Plan.of(
        suspension,
        _renamed_head_service(ctx),
        *(failed_read(f"the {kind.name}", error) for kind, error in ctx.observed.unread_children.items()),
        adopt_orphans(ctx.owner, ctx.pods),
        restore.adopt_others(ctx),
        children.sync_rbac(ctx, rbac),
        token.plan,
        auth_token.ray_is_too_old(ctx),
        features.plan,
        hold_new_pods(pod_plan.plan, features),
        services,
    )
    plan = dataclasses.replace(plan, steps=[each for each in plan.steps if not _waits_for_fix(ctx, each)])
    holds_pods = any(each.reason == Reason.AWAITING_EDIT for each in pod_plan.plan.blockers)
    in_sync = not (services.steps or ctx.observed.unread_children or holds_pods) and ctx.follows_spec
    state = replace(
        ctx.state,
        takeover=_remaining_takeover(ctx, networking, in_sync=in_sync),
        failures=dict(pod_plan.failures),
        rolling=pod_plan.rolling,
        replacement=pod_plan.replacement,
        token_auth=token.in_use,
        features=features_to_store(ctx.observed, ctx.state.features),
    )
    cleans_up = ctx.pod_context.uses_redis and ctx.pod_context.settings.redis_cleanup
    return ClusterDecision(
        plan=plan,
        pods=ctx.pods,
        state=state,
        finalizers={REDIS_CLEANUP_FINALIZER: True} if cleans_up else {},
        suspended=bool(suspension),
        to_replace=frozenset() if suspension else pods_to_replace(ctx),
        head_service=ctx.pod_context.head_service,
        chooses_workers=pod_plan.chooses_workers,
        reserved_names=pod_plan.reserved_names,
    )


def _waits_for_fix(ctx: DecisionContext, step: Step) -> bool:
    """Whether the step deletes what a faulty group may need, or changes a Service with a faulty name."""
    if step.key == ChildStep.SYNC.key(SERVICE.name, ctx.pod_context.head_service):
        return step.verb != "Create" and ctx.observed.validated.refuses(faults.SERVICE_NAME)
    if ctx.observed.validated.usable or step.subject in ("Ingress", "Route"):
        return False
    return step.key.type in (ChildStep.DELETE, ClusterStep.DELETE_TOKEN)


def _renamed_head_service(ctx: DecisionContext) -> Blocker | None:
    found, asked = ctx.pod_context.head_service, names.head_service(ctx.cluster)
    waits = ctx.owner.awaiting_edit and found != asked
    return awaiting_edit(f"the head Service is named {found}, not {asked}") if waits else None


def _remaining_takeover(
    ctx: DecisionContext, networking: Sequence[Desired], *, in_sync: bool
) -> Takeover | None:
    """Returns the takeover record to store, or None once it is no longer needed."""
    record = ctx.state.takeover
    if record and in_sync and takeover.is_over(ctx.cluster, ctx.pods):
        return None
    return with_applied(record, {each.title: each.applied for each in networking})
