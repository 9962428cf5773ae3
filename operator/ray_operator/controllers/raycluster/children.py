"""Syncs a cluster's RBAC, Services and Ingress with its spec, and deletes those that it no longer needs."""

from collections.abc import Mapping, Sequence
from typing import Any

from controller_runtime.events import Event
from controller_runtime.objects import Kind, is_controlled_by
from ray_api import labels
from ray_operator.controllers.raycluster.model import DecisionContext
from ray_operator.controllers.raycluster.reasons import ClusterReason
from ray_operator.kube import kinds
from ray_operator.kube.views import Child
from ray_operator.reconcile.children import ChildKey, Desired, can_manage, delete_children, sync_child
from ray_operator.reconcile.ownership import belongs_to
from ray_operator.reconcile.plan import Blocker, Plan, RequeueAfter
from ray_operator.reconcile.reasons import Reason
from ray_operator.resources.pods.autoscaler import users_account

_ACCOUNT_POLL_SECONDS = 5.0


def has_name_conflict(ctx: DecisionContext, desired: Desired) -> bool:
    live = ctx.observed.children.get(desired.key)
    return live is not None and not can_manage(desired, live, ctx.cluster)


def exists(ctx: DecisionContext, desired: Desired, found: Mapping[ChildKey, Child]) -> bool:
    """Whether the child exists, is the cluster's, and is not being deleted."""
    live = found.get(desired.key)
    return (
        live is not None and not live.metadata.deletion_timestamp and can_manage(desired, live, ctx.cluster)
    )


def sync_all(ctx: DecisionContext, desired: Sequence[Desired]) -> Plan:
    readable = (each for each in desired if each.kind not in ctx.observed.unread_children)
    return Plan.of(*(sync_child(ctx.owner, each, ctx.observed.children.get(each.key)) for each in readable))


def sync_rbac(ctx: DecisionContext, desired: Sequence[Desired]) -> Plan:
    conflicts = {
        each.kind: ctx.observed.children[each.key] for each in desired if has_name_conflict(ctx, each)
    }
    skipped = set()
    if (account := conflicts.get(kinds.SERVICE_ACCOUNT)) and not account.metadata.owner_references:
        skipped.add(kinds.SERVICE_ACCOUNT)  # The user created it. The head uses it, and it stays theirs.
    if kinds.ROLE in conflicts or kinds.ROLE in ctx.observed.unread_children:
        skipped.add(kinds.ROLE_BINDING)  # Binding somebody else's Role could grant any permission.
    plan = sync_all(ctx, [each for each in desired if each.kind not in skipped])
    if not ctx.observed.account_missing:
        return plan
    message = (
        f"spec.headGroupSpec.template.spec.serviceAccountName: ServiceAccount "
        f"{users_account(ctx.pod_context)} does not exist; create it, or remove the field"
    )
    return Plan.of(
        plan,
        Blocker(ClusterReason.AUTOSCALER_ACCOUNT_NOT_FOUND, message),
        Event("AutoscalerServiceAccountNotFound", "Validate", message, warning=True),
        RequeueAfter(_ACCOUNT_POLL_SECONDS),
    )


def delete_others(ctx: DecisionContext, desired: Sequence[Desired], *, head_service: Desired) -> Plan:
    """Returns the plan that deletes the children which are not in `desired`, once no Pod needs them."""
    needed = {each.key for each in desired}
    unwanted, blockers = [], []
    has_head_service = exists(ctx, head_service, ctx.observed.children)
    for key, live in ctx.observed.children.items():
        kind, name = key
        # An Ingress that must be withdrawn is not in `desired`, so nothing else adopts it.
        is_ours = is_controlled_by(live, ctx.cluster) or (
            kind is kinds.INGRESS and belongs_to(live, ctx.cluster, {labels.CLUSTER: ctx.pod_context.name})
        )
        if key in needed or not is_ours or not _created_by_operator(kind, live):
            continue
        if (
            kind is kinds.SERVICE
            and labels.SERVE in live.metadata.labels
            and ctx.pod_context.belongs_to_service
        ):
            continue  # The Gateway of one of KubeRay's incremental upgrades may route to it.
        if kind is kinds.SERVICE and is_head_service(live) and not has_head_service:
            message = f"Service {name} stays until Service {head_service.name} is created"
            blockers.append(Blocker(Reason.REPLACING, message))
        elif _still_in_use(ctx, kind, live):
            message = f"{kind.name} {name} stays until the Pods that use it are replaced"
            blockers.append(Blocker(ClusterReason.OUTDATED_PODS, message))
        else:
            unwanted.append((kind, live))
    return Plan.of(delete_children(ctx.owner, unwanted), *blockers)


def is_head_service(service: Child) -> bool:
    found = service.metadata.labels
    return found.get(labels.NODE_TYPE) == labels.HEAD and labels.IDENTIFIER in found


def _created_by_operator(kind: Kind[Any], live: Child) -> bool:
    """Checks labels, since users also add owner references, to have their objects deleted with a cluster."""
    found = live.metadata.labels
    if kind is kinds.SERVICE:
        return is_head_service(live) or labels.HEADLESS_WORKER_SERVICE in found or labels.SERVE in found
    return found.get(labels.CREATED_BY) == labels.DEFAULT_CREATED_BY


def _still_in_use(ctx: DecisionContext, kind: Kind[Any], live: Child) -> bool:
    if kind is kinds.SERVICE and is_head_service(live):
        # A worker looks the head up by the name that it was started with.
        return any(
            pod.name in ctx.outdated.need_restart for pods in ctx.pods.workers.values() for pod in pods
        )
    if kind is kinds.SERVICE and labels.HEADLESS_WORKER_SERVICE in live.metadata.labels:
        return any(labels.REPLICA_NAME in pod.metadata.labels for pod in ctx.pods.active)
    head = ctx.pods.head
    in_use = head is not None and head.spec.service_account_name == live.metadata.name
    return kind is kinds.SERVICE_ACCOUNT and in_use
