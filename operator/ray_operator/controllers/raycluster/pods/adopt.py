"""Handles Pods that carry a cluster's label but that it does not own, or that another operator made."""

from ray_api import annotations, labels
from ray_operator.controllers.raycluster.pods.outdated import has_fingerprint
from ray_operator.controllers.raycluster.reasons import ClusterReason
from ray_operator.controllers.raycluster.steps import ClusterStep
from ray_operator.kube.cluster_pods import ClusterPods
from ray_operator.kube.kinds import POD
from ray_operator.reconcile.ownership import Owner, adoption_patch
from ray_operator.reconcile.plan import Blocker, Patch, Plan, Step
from ray_operator.reconcile.wording import listing


def adopt_orphans(owner: Owner, pods: ClusterPods) -> Plan:
    """Adopts the Pods that a restore or `--cascade=orphan` left, and reports those of another owner."""
    adoption = blocker = None
    if pods.orphans:
        actions = [Patch(POD, pod, {"metadata": adoption_patch(owner, pod)}) for pod in pods.orphans]
        adoption = Step(ClusterStep.ADOPT_PODS.key(), "Update", "", actions, why="adopted", check_owner=True)
    if foreign := [pod.name for pod in pods.foreign if not pod.terminating]:
        message = (
            f"Pod {listing(foreign)} has this cluster's label but another owner, so it is left alone, "
            f"yet Services may select it; remove its label {labels.CLUSTER}"
        )
        blocker = Blocker(ClusterReason.FOREIGN_PODS, message)
    return Plan.of(adoption, blocker, _other_operator(pods))


def _other_operator(pods: ClusterPods) -> Blocker | None:
    """Reports a head that was created for the cluster while it had one of ours."""
    owned = (pod for pod in pods.heads if not pod.terminating and pod.metadata.owner_references)
    theirs = next((pod for pod in owned if not has_fingerprint(pod)), None)
    if theirs is None or pods.head is None or not has_fingerprint(pods.head):
        return None
    version = theirs.metadata.annotations.get(annotations.KUBERAY_VERSION, "")
    message = (
        f"another operator created the second head Pod {theirs.name}: KubeRay {version[:20]}".rstrip()
        + " is probably running too, under another Lease; stop one of the operators, and delete that Pod"
    )
    return Blocker(ClusterReason.OTHER_OPERATOR, message)
