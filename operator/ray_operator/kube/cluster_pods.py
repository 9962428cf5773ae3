"""The Pods that carry a cluster's label, sorted by role and by owner."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field

from controller_runtime.objects import controller_of
from ray_api import labels
from ray_api.queries import ray_container
from ray_api.raycluster import RayCluster
from ray_operator.kube.views import Pod


@dataclass(slots=True)
class ClusterPods:
    """Pods without an owner count as the cluster's own. Every list is oldest first."""

    heads: list[Pod] = field(default_factory=list)
    """Includes terminating heads, because two heads must not overlap."""
    workers: dict[str, list[Pod]] = field(default_factory=dict)
    """By group, without the terminating ones."""
    terminating_workers: dict[str, list[Pod]] = field(default_factory=dict)
    """By group."""
    terminating: list[Pod] = field(default_factory=list)
    active: list[Pod] = field(default_factory=list)
    """Heads and workers that are not terminating."""
    orphans: list[Pod] = field(default_factory=list)
    """The active Pods that have no owner."""
    foreign: list[Pod] = field(default_factory=list)
    """Pods that belong to another owner."""

    @classmethod
    def of(cls, cluster: RayCluster, pods: Iterable[Pod]) -> "ClusterPods":
        found, ray_names = cls(), _ray_container_names(cluster)
        with_ray_first = (pod.with_first(ray_names.get(pod.group)) for pod in pods)
        for pod in sorted(
            with_ray_first, key=lambda pod: (pod.metadata.creation_timestamp, pod.metadata.name)
        ):
            node_type, owner = pod.node_type, controller_of(pod)
            if node_type not in (labels.HEAD, labels.WORKER):
                continue
            if owner and owner.uid != cluster.metadata.uid:
                found.foreign.append(pod)
                continue
            if node_type == labels.HEAD:
                found.heads.append(pod)
            if pod.terminating:
                found.terminating.append(pod)
                if node_type == labels.WORKER:
                    found.terminating_workers.setdefault(pod.group, []).append(pod)
                continue
            found.active.append(pod)
            if node_type == labels.WORKER:
                found.workers.setdefault(pod.group, []).append(pod)
            if owner is None:
                found.orphans.append(pod)
        return found

    @property
    def head(self) -> Pod | None:
        """The oldest head that is not terminating."""
        return next((pod for pod in self.heads if not pod.terminating), None)

    @property
    def empty(self) -> bool:
        return not self.active and not self.terminating


def _ray_container_names(cluster: RayCluster) -> dict[str, str]:
    """Returns the name of Ray's container in each group's template."""
    templates = {group.group_name: group.template for group in cluster.spec.worker_group_specs}
    names = {}
    for group, template in {**templates, labels.HEAD_GROUP: cluster.spec.head_group_spec.template}.items():
        with suppress(LookupError, TypeError):  # The spec may be invalid.
            names[group] = ray_container(template)["name"]
    return names
