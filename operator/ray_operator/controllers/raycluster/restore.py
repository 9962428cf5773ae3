"""Carries on with what a cluster of the same name left, after a restore or a delete with `--cascade=orphan`.

The cluster then has a new UID and no status. Its Pods, and the children that its spec asks for, are adopted
where they are synced.
"""

import dataclasses
from collections.abc import Mapping

from msgspec.structs import replace

from controller_runtime.objects import controller_of
from ray_api import annotations, labels
from ray_operator.controllers.raycluster.model import DecisionContext, Observed
from ray_operator.controllers.raycluster.pods.outdated import built_from
from ray_operator.controllers.raycluster.steps import ClusterStep
from ray_operator.kube.cluster_pods import ClusterPods
from ray_operator.kube.views import Pod
from ray_operator.reconcile.ownership import adoption_patch
from ray_operator.reconcile.plan import Patch, Plan, Step
from ray_operator.resources.pods import redis
from ray_operator.resources.pods.context import PodContext
from ray_operator.resources.pods.fingerprint import fingerprint
from ray_operator.state.stored import Fingerprint, InheritedStorage


def inherited_storage(
    observed: Observed, pods: ClusterPods, known: InheritedStorage | None
) -> InheritedStorage | None:
    """Returns the Redis storage namespace to store for later heads, if it is an earlier cluster's."""
    cluster = observed.cluster
    if redis.configured_namespace(cluster):
        return None
    head = pods.head or next(iter(pods.heads), None)
    in_use = _storage_namespace_of(head)
    if head is None or in_use is None:
        return known
    if in_use == cluster.metadata.uid:
        return None
    # An outdated head of our own may have a namespace that the user has since removed from the spec.
    current, built = observed.validated.template_hashes.get(labels.HEAD_GROUP), built_from(head, {})
    if controller_of(head) is None or (current and built and built.pod == current.pod):
        return InheritedStorage(namespace=in_use, cluster=redis.full_name(cluster))
    return known


def template_hashes(
    pod_context: PodContext, pods: ClusterPods, current: Mapping[str, Fingerprint]
) -> Mapping[str, Fingerprint]:
    """Returns the fingerprints to compare the running Pods with.

    A fingerprint leaves out a storage namespace that equals the cluster's UID. If the spec names the UID from
    before a restore, the head from that time is still up to date.
    """
    cluster, head = pod_context.cluster, pods.head
    in_use = _storage_namespace_of(head)
    if head is None or in_use is None or in_use != redis.configured_namespace(cluster):
        return current
    built = built_from(head, {})
    if built is None or built.pod == current[labels.HEAD_GROUP].pod:
        return current
    earlier = replace(cluster, metadata=replace(cluster.metadata, uid=in_use))
    as_before = fingerprint(dataclasses.replace(pod_context, cluster=earlier), cluster.spec.head_group_spec)
    return {**current, labels.HEAD_GROUP: as_before} if built.pod == as_before.pod else current


def adopt_others(ctx: DecisionContext) -> Plan:
    """Adopts the orphans that nothing else syncs, so that they are deleted with the cluster or before it."""
    return Plan.of(
        *(
            Step(
                ClusterStep.ADOPT.key(kind.name, orphan.metadata.name),
                "Update",
                "",
                [Patch(kind, orphan, {"metadata": adoption_patch(ctx.owner, orphan)})],
                why="adopted",
                check_owner=True,
            )
            for kind, orphan in ctx.observed.orphans
        )
    )


def _storage_namespace_of(head: Pod | None) -> str | None:
    return head.metadata.annotations.get(annotations.EXTERNAL_STORAGE_NAMESPACE) or None if head else None
