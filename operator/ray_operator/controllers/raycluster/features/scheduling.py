"""Gives a cluster's new Pods to the batch scheduler. Running Pods are never changed or replaced for that."""

from ray_operator.controllers.raycluster.features.feature import Feature, FeaturePlan
from ray_operator.controllers.raycluster.model import DecisionContext, FeatureObjects
from ray_operator.reconcile.plan import Blocker, Plan, Remark
from ray_operator.reconcile.reasons import Reason
from ray_operator.reconcile.wording import count
from ray_operator.resources.pods.context import group_name
from ray_operator.resources.schedulers.gang import gang_of
from ray_operator.resources.schedulers.registry import scheduler_in_use
from ray_operator.resources.schedulers.scheduler import Scheduler


class BatchScheduling(Feature):
    kinds = ()

    def decide(self, ctx: DecisionContext, found: FeatureObjects, *, suspended: bool) -> FeaturePlan:
        scheduler, metadata = scheduler_in_use(ctx.pod_context.settings), ctx.cluster.metadata
        if scheduler is None or suspended:
            return FeaturePlan()
        groups = [group_name(group) for group in ctx.pod_context.groups]
        edited = _edited_label(ctx, scheduler)
        if not scheduler.forms_gang(metadata):
            return FeaturePlan(Plan.of(edited), scheduling=dict.fromkeys(groups, scheduler.alone(metadata)))
        outside = scheduler.outside_gang(metadata, ctx.pods)
        remark = Remark(f"the gang leaves out {count(len(outside), 'Pod')} from before the cluster had one")
        scheduling = scheduler.in_gang(metadata, gang_of(ctx.pod_context, outside), groups)
        return FeaturePlan(Plan.of(edited, remark if outside else None), scheduling=scheduling)


def _edited_label(ctx: DecisionContext, scheduler: Scheduler) -> Blocker | None:
    """Reports an edit that the scheduler will not see, because it reads a Pod's labels only once."""
    if not scheduler.reads_pod_labels:
        return None
    its_pods = [pod for pod in ctx.pods.active if pod.spec.scheduler_name == scheduler.scheduler_name]
    for key, value in scheduler.alone(ctx.cluster.metadata).labels.items():
        if behind := sum(pod.metadata.labels.get(key) != value for pod in its_pods):
            message = (
                f"the label {scheduler.copied_labels[key]} has changed since the creation of "
                f"{count(behind, 'Pod')}; suspend and resume the cluster to apply it"
            )
            return Blocker(Reason.QUEUE_CHANGED, message)
    return None
