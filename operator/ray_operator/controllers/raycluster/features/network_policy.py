"""Keeps a NetworkPolicy for the head and each group: before their Pods start, and until those are gone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from controller_runtime.events import Event
from ray_api import labels
from ray_operator.controllers.raycluster import children, faults
from ray_operator.controllers.raycluster.features.feature import Feature, FeaturePlan
from ray_operator.controllers.raycluster.model import DecisionContext, FeatureObjects, Observed
from ray_operator.controllers.raycluster.steps import ClusterStep
from ray_operator.kube.kinds import POD
from ray_operator.kube.views import Child, Pod
from ray_operator.reconcile.children import ChildKey, Desired, can_manage, delete_children, sync_child
from ray_operator.reconcile.ownership import plain_reference
from ray_operator.reconcile.plan import Part, Patch, Plan, Step, StepKey, StepType
from ray_operator.resources.network_policies import NETWORK_POLICY, for_cluster
from ray_operator.settings import Settings

# Bounds the policy's size, and the writes for a large group. All of its Pods have the same grace period.
_MOST_OWNING_PODS = 10


class PolicyStep(StepType):
    ADD_OWNERS = "make its Pods owners of NetworkPolicy {}"


class NetworkPolicies(Feature):
    kinds = (NETWORK_POLICY,)

    def names(self, observed: Observed, settings: Settings) -> Iterator[ChildKey]:
        return (each.key for each in for_cluster(observed.cluster))

    def decide(self, ctx: DecisionContext, found: FeatureObjects, *, suspended: bool) -> FeaturePlan:
        desired, pods = for_cluster(ctx.cluster), _pods_by_group(ctx)
        if ctx.observed.validated.refuses(faults.NETWORK_POLICY):
            # The last valid policies stay as they are, and only the groups that have one get Pods.
            bare = (each for each in desired if not children.exists(ctx, each, found.objects))
            return FeaturePlan(held_steps=[_creation_of(each.labels[labels.GROUP]) for each in bare])
        parts: list[Part] = []
        first, held = [], []
        for policy in desired:
            live, group = found.objects.get(policy.key), policy.labels[labels.GROUP]
            sync = sync_child(ctx.owner, policy, live)
            parts.append(sync)
            if live is None and policy.step_key not in ctx.observed.failing:
                first.append(policy.step_key)
            elif live is None or live.metadata.deletion_timestamp:
                held.append(_creation_of(group))
            elif not can_manage(policy, live, ctx.cluster):
                held.append(_creation_of(group))
                parts.append(
                    Event("NetworkPolicyNameCollision", "Create", sync.blockers[0].message, warning=True)
                )
            elif not sync.steps:
                parts.append(_add_owners(live, pods[group]))
        unwanted = (
            (NETWORK_POLICY, live)
            for live in _others(found, desired)
            if not (found.wanted and pods[live.metadata.labels.get(labels.GROUP, "")])
        )
        return FeaturePlan(Plan.of(*parts, delete_children(ctx.owner, unwanted)), first, held_steps=held)


def _pods_by_group(ctx: DecisionContext) -> defaultdict[str, list[Pod]]:
    pods = defaultdict(list)
    for pod in (*ctx.pods.active, *ctx.pods.terminating):
        pods[labels.HEAD_GROUP if pod.node_type == labels.HEAD else pod.group].append(pod)
    return pods


def _creation_of(group: str) -> StepKey:
    return (
        ClusterStep.CREATE_HEAD.key() if group == labels.HEAD_GROUP else ClusterStep.CREATE_WORKERS.key(group)
    )


def _others(found: FeatureObjects, desired: Sequence[Desired]) -> Iterator[Child]:
    """Checks the label, since users also add owner references, to have policies deleted with a cluster."""
    names = {each.name for each in desired}
    for live in found.of(NETWORK_POLICY):
        metadata = live.metadata
        if metadata.name not in names and metadata.labels.get(labels.CREATED_BY) == labels.DEFAULT_CREATED_BY:
            yield live


def _add_owners(live: Child, pods: Sequence[Pod]) -> Step | None:
    """Makes the Pods owners of the policy.

    Kubernetes deletes an object only once all its owners are gone, so the policy outlives these Pods.

    Otherwise a deleted cluster's Pods would be open while they terminate. A finalizer would need a running
    operator, and would block deletion after a switch back to KubeRay.
    """
    owners = live.metadata.owner_references
    owning = {each.uid for each in owners if each.kind == POD.name}
    candidates = [pod for pod in pods if pod.metadata.uid not in owning and not pod.terminating]
    # The garbage collector removes the references to Pods that are gone.
    added = candidates[: max(_MOST_OWNING_PODS - len(owning), 0)]
    if not added:
        return None
    patch = {"metadata": {"ownerReferences": [*owners, *(plain_reference(POD, pod) for pod in added)]}}
    key, why = PolicyStep.ADD_OWNERS.key(live.metadata.name), "it must outlive its Pods"
    return Step(key, "Update", "", [Patch(NETWORK_POLICY, live, patch)], why=why)
