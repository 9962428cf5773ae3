"""Detects a RayCluster that KubeRay ran before, and the user's first edit of it after the takeover."""

from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from ray_api import labels
from ray_api.annotations import WORKER_UPDATES
from ray_api.raycluster import RayCluster
from ray_operator.controllers.raycluster.pods.outdated import has_fingerprint
from ray_operator.kube.cluster_pods import ClusterPods
from ray_operator.reconcile.takeover import (
    after_edit,
    is_awaiting_edit,
    spec_digest,
    without_autoscaler_fields,
    written_by_kuberay,
)
from ray_operator.state import stored
from ray_operator.state.digests import digest
from ray_operator.state.stored import STATE, ClusterState, Fingerprint, Takeover


def stored_state(cluster: RayCluster) -> ClusterState:
    return stored.read(cluster.metadata.annotations, STATE, ClusterState) or ClusterState(v=1)


def current_state(cluster: RayCluster, pods: ClusterPods, hashes: Mapping[str, Fingerprint]) -> ClusterState:
    """Returns the stored state, updated with a new takeover or with the edits since one."""
    state = _with_takeover(cluster, pods)
    if (record := state.takeover) is None:
        return state
    now = dict(_costly_fields(cluster, pods, hashes))
    if not is_awaiting_edit(record):
        # A digest is empty while its part of the spec is invalid, and says nothing about an edit then.
        before = record.unedited
        now = {key: now[key] or was for key, was in before.items() if key in now and _agree(was, now[key])}
    return replace(state, takeover=replace(record, unedited=now))


def holds_size(state: ClusterState, group: str) -> bool:
    """Whether the group's `numOfHosts`, or its absence from the spec, is still as at a takeover."""
    return state.takeover is not None and f"size/{group}" in state.takeover.unedited


def holds_pods(state: ClusterState, group: str) -> bool:
    """Whether what the group's Pods are built from, and how they are updated, is still as at a takeover."""
    return state.takeover is not None and f"pods/{group}" in state.takeover.unedited


def _costly_fields(
    cluster: RayCluster, pods: ClusterPods, hashes: Mapping[str, Fingerprint]
) -> Iterator[tuple[str, str]]:
    spec = cluster.spec
    hosts = {group.group_name: str(group.num_of_hosts) for group in spec.worker_group_specs}
    shared = [spec.upgrade_strategy, cluster.metadata.annotations.get(WORKER_UPDATES), spec.auth_options]
    for group in pods.workers:
        yield f"size/{group}", hosts.get(group, "absent")
    for group in (*pods.workers, *([labels.HEAD_GROUP] if pods.head else [])):
        yield f"pods/{group}", digest([hashes[group], *shared]) if group in hashes else ""


def _agree(first: str, second: str) -> bool:
    return first == second or not first or not second


def _with_takeover(cluster: RayCluster, pods: ClusterPods) -> ClusterState:
    annotations, status = cluster.metadata.annotations, cluster.status
    read = stored.read(annotations, STATE, ClusterState)
    state = read or ClusterState(v=1)
    status_time = status.last_update_time or ""
    if written_by_kuberay(status.conditions, status.observed_generation):
        is_new = state.takeover is None or state.takeover.status_time != status_time
    else:
        # A restored cluster has no status. An unreadable state may have recorded a takeover.
        unreadable = read is None and STATE in annotations
        is_new = state.takeover is None and (unreadable or not all(map(has_fingerprint, pods.active)))
    if not is_new and not is_awaiting_edit(state.takeover):
        return state
    current = spec_digest(without_autoscaler_fields(cluster.spec), annotations)
    if is_new or state.takeover is None:
        return replace(state, takeover=Takeover(status_time=status_time, spec_digest=current), baselines={})
    return replace(state, takeover=after_edit(state.takeover, current))


def is_over(cluster: RayCluster, pods: ClusterPods) -> bool:
    """Whether no status or Pod of KubeRay's remains that would trigger another takeover."""
    status = cluster.status
    ours = not written_by_kuberay(status.conditions, status.observed_generation)
    return ours and all(map(has_fingerprint, pods.active))
