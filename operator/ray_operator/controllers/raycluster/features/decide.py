"""Joins the decisions of a RayCluster's optional features, and makes new Pods wait for them."""

from collections.abc import Sequence
from dataclasses import replace

from ray_operator.controllers.raycluster import redis_storage
from ray_operator.controllers.raycluster.features.feature import Feature, FeaturePlan
from ray_operator.controllers.raycluster.features.registry import FEATURES
from ray_operator.controllers.raycluster.model import DecisionContext, FeatureObjects, Observed
from ray_operator.reconcile.optional_kinds import RECHECK_SECONDS
from ray_operator.reconcile.plan import Blocker, Plan, Remark, RequeueAfter, failed_read
from ray_operator.reconcile.wording import listing


def decide_features(ctx: DecisionContext, *, suspended: bool) -> FeaturePlan:
    parts = [_decide(ctx, name, found, suspended=suspended) for name, found in ctx.observed.features.items()]
    if not suspended:
        parts.append(redis_storage.decide(ctx.observed))
    planned = {step.key for part in parts for step in part.plan.steps}
    return FeaturePlan(
        Plan.of(*(part.plan for part in parts)),
        [key for part in parts for key in part.pods_after if key in planned],
        any(part.pods_wait for part in parts),
        {group: each for part in parts for group, each in part.scheduling.items()},
        held_steps=[key for part in parts for key in part.held_steps],
    )


def hold_new_pods(pods: Plan, features: FeaturePlan) -> Plan:
    """Returns the plan for Pods, with its creates left out or made to depend on the features' steps."""
    if features.pods_wait:
        return replace(pods, steps=[step for step in pods.steps if step.verb != "Create"])
    if features.held_steps:
        # The key that creates a group's Pods can have further names after the group's.
        kept = (step for step in pods.steps if (step.key.type, step.key.names[:1]) not in features.held_steps)
        pods = replace(pods, steps=list(kept))
    if not features.pods_after:
        return pods
    steps = [
        replace(step, after=[*step.after, *features.pods_after]) if step.verb == "Create" else step
        for step in pods.steps
    ]
    return replace(pods, steps=steps)


def features_to_store(observed: Observed, stored: Sequence[str]) -> tuple[str, ...]:
    """Returns the features whose objects may exist, so that these are deleted even after a restart."""

    def may_exist(name: str, found: FeatureObjects) -> bool:
        if found.unavailable or found.read_error:
            return name in stored
        uid = observed.cluster.metadata.uid
        owners = (owner for obj in found.objects.values() for owner in obj.metadata.owner_references)
        return (found.wanted and bool(FEATURES[name].feature.kinds)) or any(
            owner.uid == uid for owner in owners
        )

    return tuple(name for name, found in observed.features.items() if may_exist(name, found))


def recheck_unavailable(observed: Observed) -> RequeueAfter | None:
    """Asks for another reconcile while a CRD or permission is missing, since no event announces one."""
    waits = any(found.wanted and found.unavailable for found in observed.features.values())
    return RequeueAfter(RECHECK_SECONDS) if waits else None


def _decide(ctx: DecisionContext, name: str, found: FeatureObjects, *, suspended: bool) -> FeaturePlan:
    feature = FEATURES[name].feature
    if found.unavailable and found.wanted:
        blocker = Blocker(feature.reason_if_unavailable, f"{FEATURES[name].field}: {found.unavailable}")
        return FeaturePlan(Plan.of(blocker, RequeueAfter(RECHECK_SECONDS)))
    if found.unavailable:
        left = Remark(f"any {_kinds(feature)} of this cluster cannot be deleted, since {found.unavailable}")
        return FeaturePlan(Plan.of(left if name in ctx.state.features else None))
    if found.read_error:
        plan = failed_read(f"the {_kinds(feature)}", found.read_error)
        return FeaturePlan(plan, pods_wait=found.wanted and feature.needed_by_pods)
    return feature.decide(ctx, found, suspended=suspended)


def _kinds(feature: Feature) -> str:
    return listing([kind.name for kind in feature.kinds])
