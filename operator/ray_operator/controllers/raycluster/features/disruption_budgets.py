"""A PodDisruptionBudget for each worker group, so that a node drain takes a few replicas at a time.

A RayCluster has no scale subresource, so Kubernetes can work only with a whole number in `minAvailable`.
With any other kind of budget it refuses every eviction. The head gets none, which would block a drain.
"""

from collections.abc import Sequence

from controller_runtime.objects import is_controlled_by
from ray_api import annotations, labels
from ray_api.queries import max_unavailable, target_replicas
from ray_api.raycluster import WorkerGroupSpec
from ray_operator.controllers.raycluster.features.feature import Feature, FeaturePlan
from ray_operator.controllers.raycluster.model import DecisionContext, FeatureObjects
from ray_operator.controllers.raycluster.pods.replicas import HealthCheck
from ray_operator.controllers.raycluster.reasons import ClusterReason
from ray_operator.kube.pod_health import is_ready, ray_status
from ray_operator.kube.times import seconds
from ray_operator.kube.views import Pod
from ray_operator.reconcile.children import ChildStep, can_manage, delete_children, sync_child
from ray_operator.reconcile.plan import Blocker, Delete, Plan, RequeueAfter, Step
from ray_operator.resources import names
from ray_operator.resources.disruption_budget import (
    DISRUPTION_BUDGET,
    UNHEALTHY_POLICY,
    DesiredDisruptionBudget,
    DisruptionBudget,
)

_LOOK_FOR_OTHERS_SECONDS = 30.0  # A change to somebody else's budget triggers no reconcile.
_PROXY_START_SECONDS = 60.0


class DisruptionBudgets(Feature):
    kinds = (DISRUPTION_BUDGET,)
    reads_whole_namespace = True
    needed_by_pods = False
    reason_if_unavailable = ClusterReason.DISRUPTION_BUDGET_NOT_MANAGED

    def decide(self, ctx: DecisionContext, found: FeatureObjects, *, suspended: bool) -> FeaturePlan:
        budgets = found.of(DISRUPTION_BUDGET)
        groups = ctx.cluster.spec.worker_group_specs if found.wanted else ()
        wanted = {names.disruption_budget(ctx.pod_context.name, each.group_name): each for each in groups}
        by_name = {each.metadata.name: each for each in budgets}
        owned = {name for name, each in by_name.items() if is_controlled_by(each, ctx.cluster)}
        others = [each for name, each in by_name.items() if name not in owned and name not in wanted]
        unwanted = [(DISRUPTION_BUDGET, by_name[name]) for name in sorted(owned - wanted.keys())]
        return FeaturePlan(
            Plan.of(
                delete_children(ctx.owner, unwanted),
                *(
                    _decide_group(ctx, group, name, by_name.get(name), others)
                    for name, group in wanted.items()
                ),
                RequeueAfter(_LOOK_FOR_OTHERS_SECONDS) if wanted else None,
            )
        )


def _decide_group(
    ctx: DecisionContext,
    group: WorkerGroupSpec,
    name: str,
    live: DisruptionBudget | None,
    others: Sequence[DisruptionBudget],
) -> Plan:
    pods = ctx.pods.workers.get(group.group_name, ())
    budget = _desired(ctx, group, name, pods)
    other = next((each for each in others if any(each.covers(pod.metadata.labels) for pod in pods)), None)
    if other is None:
        return sync_child(ctx.owner, budget, live)
    why = (
        f"PodDisruptionBudget {other.metadata.name} already covers Pods of group {group.group_name}, "
        "and Kubernetes refuses to evict a Pod that has two"
    )
    remedy = f"delete that one, or remove the annotation {annotations.DISRUPTION_BUDGET}"
    step = None
    if live and can_manage(budget, live, ctx.cluster) and not live.metadata.deletion_timestamp:
        key = ChildStep.DELETE.key(DISRUPTION_BUDGET.name, name)
        step = Step(key, "Delete", DISRUPTION_BUDGET.name, [Delete(DISRUPTION_BUDGET, live)], why=why)
    return Plan.of(step, Blocker(ClusterReason.OTHER_DISRUPTION_BUDGET, f"{why}; {remedy}"))


def _desired(
    ctx: DecisionContext, group: WorkerGroupSpec, name: str, pods: Sequence[Pod]
) -> DesiredDisruptionBudget:
    identity = {labels.CLUSTER: ctx.pod_context.name, labels.GROUP: group.group_name}
    return DesiredDisruptionBudget(
        name=name,
        labels={**identity, labels.CREATED_BY: labels.DEFAULT_CREATED_BY},
        identity=(*identity, labels.CREATED_BY),
        body={
            "spec": {
                "selector": {"matchLabels": {**identity, labels.NODE_TYPE: labels.WORKER}},
                "minAvailable": _min_available(ctx, group, pods),
                UNHEALTHY_POLICY: "AlwaysAllow",
            }
        },
    )


def _min_available(ctx: DecisionContext, group: WorkerGroupSpec, pods: Sequence[Pod]) -> int:
    """Returns how many of the group's Pods evictions must leave.

    Evicting one Pod takes its whole replica down, so each replica of the budget allows one Pod.
    """
    replicas = target_replicas(group)
    allowed = max_unavailable(ctx.cluster.metadata.annotations, replicas, key=annotations.DISRUPTION_BUDGET)
    if allowed >= replicas:
        return 0
    health = HealthCheck.of(group, belongs_to_service=ctx.pod_context.belongs_to_service)
    # A RayService's worker without a Serve proxy never becomes ready, and a drain must not wait for it.
    spare = sum(health.passes(pod) and not is_ready(pod) and _had_time_to_start(ctx, pod) for pod in pods)
    return max(replicas * group.num_of_hosts - spare - allowed, 0)


def _had_time_to_start(ctx: DecisionContext, pod: Pod) -> bool:
    ray = ray_status(pod)
    started = seconds(ray.state.running.started_at) if ray and ray.state.running else 0.0
    return ctx.observed.now - started >= _PROXY_START_SECONDS
