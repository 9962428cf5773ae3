"""Says when a terminating Pod should have been gone, and whether it stays because its node is lost.

An overdue worker no longer keeps its place. A stranded Pod is overdue and not ready, and nothing waits for
it. Only its kubelet confirms that a Pod has ended, so such a Pod stays until its Node is deleted. The
operator may not read Nodes, and goes by the Pod: Kubernetes marks those of a silent node as not ready.
"""

import math
from collections.abc import Iterable

from ray_api import labels
from ray_operator.kube.pod_health import condition, has_stopped
from ray_operator.kube.times import seconds
from ray_operator.kube.views import Pod

# A kubelet kills a Pod at the end of its grace period. This leaves a busy one the time to report that.
_KUBELET_SECONDS = 15.0
_USUAL_GRACE_SECONDS = 30


def overdue_at(pod: Pod) -> float:
    """Returns the time from which the Pod is overdue if nothing changes, which may be never."""
    if not pod.terminating:
        return math.inf
    # The deletion timestamp is the end of the grace period.
    due = seconds(pod.metadata.deletion_timestamp) + _KUBELET_SECONDS
    if labels.SERVE in pod.metadata.labels and _node_is_silent(pod):
        # A RayService's long grace period is for serving, and must not delay the repair of a lost node.
        due -= max(pod.spec.termination_grace_period_seconds - _USUAL_GRACE_SECONDS, 0)
    return due


def is_stranded(pod: Pod, now: float) -> bool:
    if not pod.terminating or overdue_at(pod) > now or has_stopped(pod):
        return False
    ready = condition(pod, "Ready")
    # If it is ready, nobody has missed its node, so it may well be running.
    return not (ready and ready.status == "True")


def without_stranded(pods: Iterable[Pod], now: float) -> list[Pod]:
    return [pod for pod in pods if not is_stranded(pod, now)]


def until_next_overdue(pods: Iterable[Pod], now: float) -> float | None:
    """Returns the seconds until one of the Pods becomes overdue, which no event announces."""
    return min((due - now for due in map(overdue_at, pods) if now < due < math.inf), default=None)


def _node_is_silent(pod: Pod) -> bool:
    """Whether somebody other than its kubelet has marked the Pod as not ready, which Kubernetes does."""
    ready = condition(pod, "Ready")
    # The kubelet gives a reason of its own, such as ContainersNotReady.
    return ready is not None and ready.status == "False" and ready.reason in ("", "NodeNotReady")
