"""Passes a change of `rayClusterConfig.suspend` on to a cluster. Kueue admits and evicts a service that way.

Only a change is passed on, so a cluster that somebody else suspended or resumed stays as it is. The exception
is a service in one of Kueue's queues: Kueue suspends its clusters too, and never resumes them.
"""

from msgspec.structs import replace

from ray_api import labels
from ray_operator.controllers.rayservice.clusters.admission import find_admission
from ray_operator.controllers.rayservice.model import ClusterUpdate, DecisionContext, ManagedCluster
from ray_operator.state.stored import ClusterRecord


def noting_suspension(ctx: DecisionContext, managed: ManagedCluster, record: ClusterRecord) -> ClusterRecord:
    """Returns the record of a cluster that Kueue, KubeRay or an earlier release may have suspended."""
    ours_to_resume = ctx.service.spec.ray_cluster_config.suspend or (
        _is_queued(ctx) and not ctx.owner.awaiting_edit
    )
    return replace(record, suspended=True) if ours_to_resume and managed.cluster.spec.suspend else record


def _is_queued(ctx: DecisionContext) -> bool:
    return labels.KUEUE_QUEUE in ctx.service.metadata.labels


def suspend(ctx: DecisionContext, record: ClusterRecord) -> ClusterUpdate | None:
    """Returns the update that suspends the cluster, if that is due."""
    return _set(replace(record, suspended=True)) if ctx.suspends_clusters and not record.suspended else None


def resume(ctx: DecisionContext, managed: ManagedCluster, record: ClusterRecord) -> ClusterUpdate | None:
    """Returns the next update toward resuming the cluster, if one is due. It must have the in-place edits."""
    if admission := find_admission(ctx, managed, record):
        return admission if managed.pods.empty else None  # A resumed cluster would keep an old Pod.
    due = record.suspended and not ctx.service.spec.ray_cluster_config.suspend
    return _set(replace(record, suspended=False)) if due else None


def why_suspended(ctx: DecisionContext, record: ClusterRecord) -> str:
    if ctx.service.spec.ray_cluster_config.suspend:
        return "it is suspended, since spec.rayClusterConfig.suspend is true"
    if record.suspended:
        return "it is suspended, and resumes once it has the rest of the spec"
    if _is_queued(ctx):
        return "it was suspended before the takeover, and resumes when the spec is next edited"
    return "it is suspended; set the RayCluster's own spec.suspend to false"


def _set(record: ClusterRecord) -> ClusterUpdate:
    why = f"rayClusterConfig.suspend is {str(record.suspended).lower()}"
    return ClusterUpdate({"spec": {"suspend": record.suspended}}, record, why)
