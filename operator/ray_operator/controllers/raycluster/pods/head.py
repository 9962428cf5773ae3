"""Keeps exactly one head Pod."""

from collections.abc import Sequence

from ray_api import annotations, labels
from ray_api import conditions as types
from ray_api.queries import gcs_storage
from ray_api.raycluster import RayCluster
from ray_operator.controllers.raycluster.model import DecisionContext, Observed, PodPlan
from ray_operator.controllers.raycluster.pods.backoff import check_backoff
from ray_operator.controllers.raycluster.pods.outdated import has_fingerprint
from ray_operator.controllers.raycluster.reasons import ClusterReason
from ray_operator.controllers.raycluster.steps import ClusterStep
from ray_operator.kube.cluster_pods import ClusterPods
from ray_operator.kube.kinds import POD
from ray_operator.kube.pod_health import failure_cause, has_ended, was_disrupted
from ray_operator.kube.views import Pod
from ray_operator.reconcile.conditions import is_true
from ray_operator.reconcile.plan import Blocker, Create, Delete, Part, Patch, Plan, Step, StepKey, target_name
from ray_operator.reconcile.reasons import Reason
from ray_operator.reconcile.undone import changed_pod_labels
from ray_operator.reconcile.wording import listing
from ray_operator.resources import names
from ray_operator.resources.pods.build import head_pod, kuberay_annotations
from ray_operator.state import stored
from ray_operator.state.digests import exact_digest


def decide_head(ctx: DecisionContext, *, after: Sequence[StepKey]) -> PodPlan:
    active = [pod for pod in ctx.pods.heads if not pod.terminating]
    ended = [pod for pod in active if has_ended(pod)]
    alive = [pod for pod in active if not has_ended(pod)]
    backoff = check_backoff(ctx, labels.HEAD_GROUP, [pod for pod in ended if not was_disrupted(pod)], alive)
    parts: list[Part] = [_unlist_stranded(ctx)]
    if ended and backoff.may_replace:
        parts.append(_delete(ClusterStep.DELETE_ENDED_HEAD, ended, failure_cause(ended[0])))
    if not ctx.pods.heads and not ctx.observed.account_missing:
        parts.append(_create(ctx, after))
    if extra := [pod for pod in alive[1:] if has_fingerprint(pod)]:
        parts.append(_delete(ClusterStep.DELETE_SECOND_HEAD, extra, "the cluster already has a head"))
    elif len(alive) > 1:
        message = f"there are several head Pods, {listing([pod.name for pod in alive])}; delete all but one"
        parts.append(Blocker(ClusterReason.SEVERAL_HEADS, message))
    return PodPlan.join(backoff.pod_plan, PodPlan(Plan.of(*parts)))


def next_name_seed(observed: Observed, pods: ClusterPods, seed: str) -> str:
    """Returns the seed for the head's name. It changes once a head of that name has existed and is gone.

    The seed is stored, so a create that takes effect late collides with its retry, even after a restart.
    """
    name = _generated_name(observed.cluster, seed)
    in_status = observed.cluster.status.head
    taken = (*observed.stranded, *(pod.name for pod in pods.foreign))
    used = name in (observed.last_head, in_status.pod_name if in_status else "", *taken)
    return exact_digest(name) if used and not any(pod.name == name for pod in pods.heads) else seed


def creation(ctx: DecisionContext) -> Create:
    fixed = (ctx.cluster.spec.head_group_spec.template.get("metadata") or {}).get("name")
    if not fixed and ctx.pod_context.settings.deterministic_head_name:
        fixed = names.head_prefix(ctx.pod_context.name).rstrip("-")
    name = fixed or _generated_name(ctx.cluster, ctx.state.head_name_seed)
    return Create(POD, head_pod(ctx.pod_context, name))


def restart_is_disabled(cluster: RayCluster) -> bool:
    disabled = cluster.metadata.annotations.get(annotations.DISABLE_HEAD_RESTART) == "true"
    return disabled and is_true(cluster.status.conditions, types.PROVISIONED)


def annotate_for_kuberay(ctx: DecisionContext) -> Step | None:
    """Replaces KubeRay's hash on the head. After a switch back, a stale one would restart every Pod."""
    head = ctx.pods.head
    if head is None or head.metadata.annotations.get(annotations.KUBERAY_VERSION) == stored.KUBERAY_VERSION:
        return None
    patch = {"metadata": {"annotations": kuberay_annotations(ctx.observed.validated.template_hashes)}}
    return Step(ClusterStep.ANNOTATE_HEAD.key(), "Update", "", [Patch(POD, head, patch, unchanged=False)])


def _unlist_stranded(ctx: DecisionContext) -> Step | None:
    """Relabels a stranded head. The head Service publishes unready addresses, so it would stay in DNS."""
    patch = {"metadata": {"labels": {labels.NODE_TYPE: labels.STRANDED_HEAD}}}
    heads = ClusterPods.of(ctx.cluster, ctx.observed.stranded.values()).heads
    actions = [Patch(POD, pod, patch, unchanged=False) for pod in heads]
    why = "its node does not answer, so it leaves the head Service"
    return Step(ClusterStep.UNLIST_HEAD.key(), "Update", "", actions, why=why) if actions else None


def _why_stranded_head_blocks(ctx: DecisionContext, new_name: str) -> tuple[str, str] | None:
    """Returns a stranded head that must be gone before a new one starts, and what it still holds."""
    storage = gcs_storage(ctx.cluster.spec)
    # Kubernetes keeps a second node from attaching a ReadWriteOnce volume, but not any other.
    shares_database = storage.claim_name or "ReadWriteMany" in storage.access_modes
    for name, pod in ctx.observed.stranded.items():
        if name == new_name:
            return name, "has the head's fixed name"
        if shares_database and pod.node_type in (labels.HEAD, labels.STRANDED_HEAD):
            return name, "may still be writing to the head's volume"
    return None


def _create(ctx: DecisionContext, after: Sequence[StepKey]) -> Part:
    new = creation(ctx)
    if blocking := _why_stranded_head_blocks(ctx, target_name(new)):
        name, holds = blocking
        message = (
            f"Pod {name} is on a node that does not answer, and {holds}; "
            f"if that node is gone, delete the Node, or run `kubectl delete pod {name} --force`"
        )
        return Blocker(Reason.NAME_CONFLICT, message)
    key, failure = ClusterStep.CREATE_HEAD.key(), types.FAILED_CREATE_HEAD_POD
    return Step(
        key, "Create", "HeadPod", [new], after=after, check=changed_pod_labels, replica_failure=failure
    )


def _generated_name(cluster: RayCluster, seed: str) -> str:
    return names.head_prefix(cluster.metadata.name) + names.derived_suffix(cluster.metadata.uid, seed)


def _delete(step: ClusterStep, pods: Sequence[Pod], why: str) -> Step:
    actions = [Delete(POD, pod) for pod in pods]
    return Step(
        step.key(), "Delete", "HeadPod", actions, why=why, replica_failure=types.FAILED_DELETE_HEAD_POD
    )
