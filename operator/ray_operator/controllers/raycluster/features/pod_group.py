"""Keeps a cluster's own PodGroup. No Pod is created before it exists."""

from collections.abc import Iterable

from ray_operator.controllers.raycluster.features.feature import Feature, FeaturePlan
from ray_operator.controllers.raycluster.model import DecisionContext, FeatureObjects, Observed
from ray_operator.kube.pod_health import is_scheduled
from ray_operator.reconcile.children import ChildKey
from ray_operator.reconcile.plan import Plan
from ray_operator.resources.schedulers.gang import gang_of
from ray_operator.resources.schedulers.pod_groups import PodGroupScheduler, can_be_joined
from ray_operator.settings import Settings


class PodGroupFeature(Feature):
    def __init__(self, scheduler: PodGroupScheduler) -> None:
        self.scheduler, self.kinds = scheduler, (scheduler.pod_group.kind,)

    def names(self, observed: Observed, settings: Settings) -> Iterable[ChildKey]:
        return [self._key(observed)]

    def decide(self, ctx: DecisionContext, found: FeatureObjects, *, suspended: bool) -> FeaturePlan:
        scheduler, metadata = self.scheduler, ctx.cluster.metadata
        live = found.objects.get(self._key(ctx.observed))
        members = [pod for pod in ctx.pods.active if scheduler.is_member(metadata, pod)]
        if not found.wanted:
            return FeaturePlan(scheduler.pod_group.remove(ctx.owner, live, members))
        if suspended:
            return FeaturePlan(
                Plan.of(scheduler.pod_group.release(ctx.owner, live, "the cluster is suspended"))
            )
        gang = gang_of(ctx.pod_context, scheduler.outside_gang(metadata, ctx.pods))
        plan = scheduler.sync(ctx.owner, gang, live, members)
        # A gang starts with the size and queue that it finds. One that runs is repaired in any case.
        runs = live is not None and any(map(is_scheduled, members))
        return FeaturePlan(
            plan,
            pods_after=[] if runs else [step.key for step in plan.steps],
            pods_wait=live is not None and not can_be_joined(ctx.owner, live),
        )

    def _key(self, observed: Observed) -> ChildKey:
        return self.scheduler.pod_group.kind, self.scheduler.pod_group_name(observed.cluster.metadata.name)
