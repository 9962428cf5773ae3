"""Follows a RayCluster's decision to its end: which Pods go, which are replaced, and which are added."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from ray_api import labels
from ray_api.meta import Json
from ray_api.queries import target_replicas
from ray_api.raycluster import RayCluster
from ray_operator.controllers.raycluster.model import ClusterDecision, Observed
from ray_operator.controllers.raycluster.steps import ClusterStep
from ray_operator.kube import kinds
from ray_operator.kube.cluster_pods import ClusterPods
from ray_operator.kube.pod_health import has_ended
from ray_operator.kube.views import Pod
from ray_operator.plan.quota import PodChange
from ray_operator.reconcile.plan import Delete, Step
from ray_operator.resources.pods.build import head_pod, worker_prototype
from ray_operator.resources.pods.context import PodContext
from ray_operator.settings import Settings

_REPLACING = (ClusterStep.RECREATE, ClusterStep.ROLL_WORKERS, ClusterStep.DELETE_WRONG_SIZE_REPLICAS)


@dataclass(frozen=True, kw_only=True)
class PodChanges:
    cluster: RayCluster
    pods: ClusterPods
    deleted: Sequence[Pod] = ()
    replaced: Sequence[Pod] = ()
    created: Sequence[PodChange] = field(default=())
    """The replacements too."""
    added_workers: int = 0
    """Without the replacements."""

    def for_quota(self, live_specs: Mapping[str, Json]) -> list[PodChange]:
        """Returns the changes that a quota counts. `live_specs` has each Pod's whole spec, by name."""
        leaving = (live_specs.get(pod.name) for pod in (*self.deleted, *self.replaced))
        return [*self.created, *(PodChange(spec, -1) for spec in leaving if spec)]


def of_deletion(cluster: RayCluster, pods: ClusterPods) -> PodChanges:
    return PodChanges(cluster=cluster, pods=pods, deleted=[pod for pod in pods.active if not has_ended(pod)])


def of_decision(
    observed: Observed, decision: ClusterDecision, steps: Sequence[Step], settings: Settings
) -> PodChanges:
    """Returns the Pods that an edit creates, deletes and replaces.

    `decision` is the first after the edit, and `steps` are those of all the reconciles that were run.
    """
    cluster, pods = observed.cluster, decision.pods
    going = {
        action.target.metadata.name: step.key.type in _REPLACING
        for step in steps
        for action in step.actions
        if isinstance(action, Delete) and action.kind is kinds.POD
    }
    runs = not (observed.validated.problems or decision.suspended or cluster.metadata.deletion_timestamp)
    going = dict.fromkeys(decision.to_replace, True) | going
    live = [pod for pod in pods.active if not has_ended(pod)]
    replaced = [pod for pod in live if going.get(pod.name)]
    staying = Counter(
        pod.group if pod.node_type == labels.WORKER else None for pod in live if pod.name not in going
    )
    created, workers = [], 0
    if runs:
        context = PodContext.of(cluster, settings)
        if not staying[None]:
            created.append(PodChange(head_pod(context, "head")["spec"], 1))
        for group in cluster.spec.worker_group_specs:
            if (missing := target_replicas(group) * group.num_of_hosts - staying[group.group_name]) > 0:
                created.append(PodChange(worker_prototype(context, group)["spec"], missing))
                workers += missing
    return PodChanges(
        cluster=cluster,
        pods=pods,
        deleted=[pod for pod in live if going.get(pod.name) is False],
        replaced=replaced,
        created=created,
        added_workers=max(workers - sum(pod.node_type == labels.WORKER for pod in replaced), 0),
    )
