"""Deletes the Pods of groups that have left the spec, but not before their replacements are ready.

A group that has no Pod yet when another leaves replaces that one, as in a rename. With no such group,
the Pods are deleted at once. A group with a new `numOfHosts` replaces its own replicas in the same way.
"""

import math
import re
from collections.abc import Mapping, Sequence
from itertools import chain

from ray_api import annotations
from ray_api.labels import REPLICA_NAME
from ray_api.queries import max_unavailable, target_replicas
from ray_api.raycluster import RayCluster, WorkerGroupSpec
from ray_operator.controllers.raycluster import takeover
from ray_operator.controllers.raycluster.model import DecisionContext, PodPlan
from ray_operator.controllers.raycluster.pods.busy import can_have_work
from ray_operator.controllers.raycluster.pods.replicas import (
    HealthCheck,
    Replica,
    as_replicas,
    delete_replicas,
    is_multi_host,
)
from ray_operator.controllers.raycluster.steps import ClusterStep
from ray_operator.kube.cluster_pods import ClusterPods
from ray_operator.kube.pod_health import condition, is_ready, is_stuck, why_stuck
from ray_operator.kube.times import seconds
from ray_operator.kube.views import Pod
from ray_operator.reconcile.plan import Blocker, Part, Plan, RequeueAfter, Step, Stuck
from ray_operator.reconcile.reasons import Reason
from ray_operator.reconcile.wording import count, listing
from ray_operator.state.stored import REPLICA_SIZE, Replacement, ReplicaSize, read

# Only the scheduler's message tells a full node, where a deletion helps, from one that never matches.
_NO_ROOM = re.compile("insufficient|too many pods|free ports|anti-affinity", re.IGNORECASE)
_NEW_NODE_SECONDS = 120.0  # A node autoscaler gets this long to make room.


def pods_to_delete(ctx: DecisionContext) -> list[Pod]:
    """Returns the Pods that are deleted, now or once they are replaced."""
    left = (name for name in _removed(ctx) if not takeover.holds_size(ctx.state, name))
    replicas = (each for group in ctx.cluster.spec.worker_group_specs for each in resized(ctx, group))
    return [*chain(*(ctx.pods.workers[name] for name in left), *replicas)]


def resized(ctx: DecisionContext, group: WorkerGroupSpec) -> list[Replica]:
    """Returns the group's replicas that are complete, but were created for another `numOfHosts`."""
    if group.suspend or takeover.holds_size(ctx.state, group.group_name):
        return []
    pods, hosts = ctx.pods.workers.get(group.group_name, ()), group.num_of_hosts
    replicas = as_replicas(pod for pod in pods if hosts > 1 or REPLICA_NAME in pod.metadata.labels)
    assumed = ctx.state.replica_sizes.get(group.group_name, hosts)
    return [each for each in replicas if len(each) != hosts and len(each) >= (_size(each) or assumed)]


def assumed_sizes(cluster: RayCluster, pods: ClusterPods, before: Mapping[str, int]) -> dict[str, int]:
    """Returns, for each group with Pods that do not record their size, its `numOfHosts` when first seen."""
    sizes = {group.group_name: group.num_of_hosts for group in cluster.spec.worker_group_specs} | dict(before)
    unrecorded = (name for name, own in pods.workers.items() if not all(_size([pod]) for pod in own))
    return {name: sizes[name] for name in unrecorded if name in sizes}


def _size(replica: Replica) -> int | None:
    """Returns how many Pods the replica was created with. KubeRay and version 0.1 did not record that."""
    if not is_multi_host(replica):
        return 1
    size = read(replica[0].metadata.annotations, REPLICA_SIZE, ReplicaSize)
    return size.hosts if size else None


def decide(ctx: DecisionContext, named: frozenset[str]) -> PodPlan:
    """`named` are the Pods in `workersToDelete`, which wait for nothing."""
    held = [_held(ctx, name) for name in _removed(ctx) if takeover.holds_size(ctx.state, name)]
    old = as_replicas(pods_to_delete(ctx))
    if not old:
        return PodPlan(Plan.of(*held))
    working = [each for each in old if all(can_have_work(pod) and pod.name not in named for pod in each)]
    working.sort(key=lambda replica: not all(map(is_ready, replica)))
    record = ctx.state.replacement or Replacement()
    replacing = {*record.groups, *(each[0].group for each in old)}
    new = [
        group
        for group in filter(target_replicas, ctx.cluster.spec.worker_group_specs)
        if group.group_name in replacing or group.group_name not in ctx.pods.workers
    ]
    record = Replacement(
        groups=tuple(group.group_name for group in new), replicas=max(record.replicas, len(working))
    )
    if ctx.observed.validated.problems:  # The group that replaces them may be the invalid one.
        return PodPlan(Plan.of(*held), replacement=record)
    needed, patience = _still_needed(ctx, new, record.replicas)
    kept = working[:needed]
    waiting = Plan.of(_waiting(ctx, kept, new), patience) if kept else None
    return PodPlan(Plan.of(*held, *_delete(ctx, old, kept), waiting), replacement=record if kept else None)


def _removed(ctx: DecisionContext) -> list[str]:
    listed = {group.group_name for group in ctx.observed.cluster.spec.worker_group_specs}
    return [name for name in ctx.pods.workers if name not in listed]


def _held(ctx: DecisionContext, name: str) -> Blocker:
    message = (
        f"group {name} has {count(len(ctx.pods.workers[name]), 'Pod')} but is not in the spec, as at the "
        "takeover; delete those Pods, or put the group back"
    )
    return Blocker(Reason.AWAITING_EDIT, message)


def _still_needed(ctx: DecisionContext, new: Sequence[WorkerGroupSpec], at_first: int) -> tuple[int, Part]:
    """Returns how many of the old replicas stay: the same share as the new groups lack."""
    if not new:
        return 0, None
    target = sum(map(target_replicas, new))
    missing = sum(max(target_replicas(group) - _ready_replicas(ctx, group), 0) for group in new)
    wait = min(_until_room_is_made(ctx, group) for group in new)
    if wait > 0:
        return math.ceil(at_first * missing / target), RequeueAfter(wait) if wait < math.inf else None
    # There is no room for both. As in a rolling update, a bad template then costs only the first replicas.
    may_be_down = max_unavailable(ctx.cluster.metadata.annotations, target)
    return at_first * max(missing - may_be_down, 0) // target, None


def _ready_replicas(ctx: DecisionContext, group: WorkerGroupSpec) -> int:
    health = HealthCheck.of(group, belongs_to_service=ctx.pod_context.belongs_to_service)
    replicas = as_replicas(ctx.pods.workers.get(group.group_name, ()))
    return sum(len(each) == group.num_of_hosts and all(map(health.passes, each)) for each in replicas)


def _until_room_is_made(ctx: DecisionContext, group: WorkerGroupSpec) -> float:
    """Returns how soon old Pods are to make room for the group's. Infinite if room is not what they lack."""
    name = group.group_name
    refused = (key.names[0] for key in ctx.observed.over_quota if key.type is ClusterStep.CREATE_WORKERS)
    if name in refused:
        return 0.0
    waiting = filter(_lacks_room, ctx.pods.workers.get(name, ()))
    since = (seconds(pod.metadata.creation_timestamp) for pod in waiting)
    return min(since, default=math.inf) + _NEW_NODE_SECONDS - ctx.observed.now


def _lacks_room(pod: Pod) -> bool:
    scheduled = condition(pod, "PodScheduled")
    return scheduled is not None and scheduled.status == "False" and bool(_NO_ROOM.search(scheduled.message))


def _delete(ctx: DecisionContext, old: Sequence[Replica], kept: Sequence[Replica]) -> list[Step]:
    staying = {replica[0].name for replica in kept}
    by_group: dict[str, list[Replica]] = {}
    for replica in old:
        if replica[0].name not in staying:
            by_group.setdefault(replica[0].group, []).append(replica)
    why = dict.fromkeys(_removed(ctx), "the group was removed from the spec")
    return [
        delete_replicas(ClusterStep.DELETE_GROUP.key(name), each, why.get(name, "numOfHosts was changed"))
        for name, each in by_group.items()
    ]


def _waiting(ctx: DecisionContext, kept: Sequence[Replica], new: Sequence[WorkerGroupSpec]) -> Blocker:
    old_names, new_names = sorted({each[0].group for each in kept}), [each.group_name for each in new]
    what = (
        f"group {listing(old_names)} keeps {count(len(kept), 'replica')} that the spec no longer has, "
        f"until the new ones of group {listing(new_names)} are ready"
    )
    pods = (pod for name in new_names for pod in ctx.pods.workers.get(name, ()))
    if pod := next((pod for pod in pods if is_stuck(pod) and not _lacks_room(pod)), None):
        message = f"{what}, but Pod {pod.name} {why_stuck(pod)}; fix or revert the edit"
        return Blocker(Reason.REPLACING, message, stuck=Stuck.FOR_GOOD)
    remedy = f"if they need more room, delete old Pods, or raise the annotation {annotations.MAX_UNAVAILABLE}"
    return Blocker(Reason.REPLACING, f"{what}; {remedy}")
